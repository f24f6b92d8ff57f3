//! An incident's timeline in words. The terminal, the ticket and the page all list these rows.

use serde::Serialize;

use super::findings::sentence;
use super::words::source_word;
use crate::diagnosis::{Lane, Source, Timeline};
use crate::lang::{Lang, say};
use crate::measures::{Merge, Span};
use crate::wording::{Wording, counted, name};

#[derive(Serialize)]
pub struct TimelineRows {
    /// The oldest event comes first.
    pub events: Vec<EventRow>,
    pub left_out: usize,
    /// The day and the time zone that the events' clock times are in.
    #[serde(skip)]
    pub caption: String,
    #[serde(skip)]
    pub span: Span,
    /// The clock times of the first and the last moment.
    #[serde(skip)]
    pub ends: [String; 2],
}

#[derive(Serialize)]
pub struct EventRow {
    pub first_seen: String,
    pub last_seen: String,
    pub source: Source,
    /// `None` for an event of the database, or of all nodes.
    pub node: Option<String>,
    pub summary: String,
    #[serde(skip)]
    pub lane: Lane,
    #[serde(skip)]
    pub bounds_us: (i64, i64),
    /// `14:19:13`, or `14:19:13-14:19:24`.
    #[serde(skip)]
    pub clock: String,
}

impl TimelineRows {
    pub fn new(timeline: &Timeline, wording: &Wording) -> Option<Self> {
        let span = Span::sum(timeline.events.iter().map(|event| &event.seen.span));
        let (start_us, end_us) = span.bounds()?;
        let [first_day, last_day] = [start_us, end_us].map(|at_us| wording.time_as("%F", at_us));
        let clock = |at_us| wording.time_as(if first_day == last_day { "%T" } else { "%m-%d %T" }, at_us);
        let events = timeline.events.iter().filter_map(|event| {
            let (first_us, last_us) = event.seen.span.bounds()?;
            let [first, last] = [first_us, last_us].map(clock);
            let is_one_day = wording.time_as("%F", first_us) == wording.time_as("%F", last_us);
            let end = if is_one_day { wording.time_as("%T", last_us) } else { last.clone() };
            Some(EventRow {
                first_seen: wording.iso(first_us),
                last_seen: wording.iso(last_us),
                source: event.seen.source,
                node: if let Lane::Node(node) = &event.lane { Some(name(node)) } else { None },
                summary: sentence(&*event.seen.fact, wording),
                lane: event.lane.clone(),
                bounds_us: (first_us, last_us),
                clock: if first == last { first } else { format!("{first}-{end}") },
            })
        });
        let days = match first_day == last_day {
            true => first_day.clone(),
            false => say!(wording.lang, "{first_day} to {last_day}", "{first_day} 至 {last_day}"),
        };
        Some(Self {
            events: events.collect(),
            left_out: timeline.left_out,
            caption: format!("{days} {}", wording.zone_at(end_us)),
            span,
            ends: [start_us, end_us].map(clock),
        })
    }

    pub fn left_out_note(&self, lang: Lang) -> Option<String> {
        let events = counted(self.left_out as u64, "further event", lang);
        (self.left_out > 0).then(|| say!(lang, "Not listed: {events}.", "另有 {events} 个事件未列出。"))
    }
}

impl EventRow {
    pub fn lane_name(&self, lang: Lang) -> &str {
        match (&self.node, &self.lane) {
            (Some(node), _) => node,
            (None, Lane::Jobs) => lang.pick("jobs", "任务"),
            (None, _) => lang.pick("database", "数据库"),
        }
    }

    /// What happened where, and which source shows it.
    pub fn line(&self, lang: Lang) -> String {
        say!(
            lang,
            "{lane}: {summary} ({source})",
            "{lane}：{summary}（{source}）",
            lane = self.lane_name(lang),
            summary = self.summary,
            source = source_word(self.source, lang)
        )
    }
}
