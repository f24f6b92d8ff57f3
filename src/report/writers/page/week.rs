//! The page's chart of the coming week: one for each scheduler, with a bar for each hour's fullest minute.
//!
//! It counts triggers, as `crowded-schedule` does, so that the two give one figure for one minute.

use super::plot::{Chart, ChartGroup, Plot};
use crate::lang::say;
use crate::report::model::document::Report;
use crate::report::model::schedule::Week;
use crate::sources::snapshot::Minute;
use crate::wording::{Wording, count, join_present};

/// This keeps the page small. `schedule.csv` has the rest.
const MAX_GROUPS: usize = 12;
/// The plot is at least this high, so that a few triggers do not look like a crowd. Ten workers start as many jobs of a second each.
const LEAST_TOP: u64 = 600;
/// It is also at least this many times as high as the average bar, so that an even load does not fill it.
const LEAST_TOP_TO_MEAN: u64 = 3;

pub fn groups(report: &Report) -> Vec<ChartGroup> {
    report.weeks.iter().filter_map(|week| group(week, &report.wording)).take(MAX_GROUPS).collect()
}

fn fullest<'a>(minutes: &[Minute<'a>]) -> Option<Minute<'a>> {
    minutes.iter().rev().max_by_key(|minute| minute.triggers).copied()
}

fn group(week: &Week, wording: &Wording) -> Option<ChartGroup> {
    let lang = wording.lang;
    let hours: Vec<Minute> = week.schedule.week().chunks(60).filter_map(fullest).collect();
    let peak = fullest(&hours).filter(|peak| peak.triggers > 0)?;
    let time = |minute: &Minute| wording.time_as("%m-%d %H:%M", minute.start_ms * 1000);
    let heights: Vec<u64> = hours.iter().map(|minute| minute.triggers).collect();
    let mean = heights.iter().map(|triggers| triggers / heights.len() as u64).sum::<u64>();
    let most = format!("{}{}", if week.schedule.is_partial() { "≥ " } else { "" }, count(peak.triggers));
    let chart = Chart {
        title: lang.pick("Triggers due in the fullest minute of each hour", "每小时最繁忙一分钟内到期的触发器数"),
        reading: say!(lang, "Peak {most} at {time}", "峰值 {most}（{time}）", time = time(&peak)),
        peak_position: hours.iter().position(|minute| minute.start_ms == peak.start_ms)?,
        plot: Plot::new(&heights, LEAST_TOP.max(mean.saturating_mul(LEAST_TOP_TO_MEAN)), None, count),
        marks: String::new(),
        values: heights.iter().map(|&triggers| count(triggers)).collect::<Vec<_>>().join("|"),
    };
    Some(ChartGroup {
        label: join_present(&[&week.of.server, &week.of.database, &week.of.scheduler], " / "),
        note: say!(
            lang,
            "It covers {triggers} triggers, with times in {zone}. schedule.csv has every minute.",
            "共 {triggers} 个触发器，时区为 {zone}。每分钟的数值见 schedule.csv。",
            triggers = count(week.schedule.triggers()),
            zone = wording.zone_at(peak.start_ms * 1000)
        ),
        times: hours.iter().map(time).collect(),
        charts: vec![chart],
    })
}
