//! An incident's events from all sources, in the order of the clock.
//!
//! The problems of one set of tables that went on at about the same time are one incident. Its events are read from the
//! evidence around that time, and decide nothing.

mod application;
mod snapshot;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use super::prelude::*;
use crate::sources::slow_log::digest::EPISODE_GAP_US;

/// A server with hundreds of tenants has the same incident in each, and a report tells only the first few in full.
const MAX_INCIDENTS: usize = 12;
/// More events than this no longer fit on a screen.
const MAX_EVENTS: usize = 16;
/// A single event is no story, and its finding gives its time.
const LEAST_EVENTS: usize = 2;

/// Where an event happened, in the order in which the lanes are drawn.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// The triggers and jobs of all nodes.
    Jobs,
    Node(String),
    Database,
}

pub struct Event {
    pub lane: Lane,
    /// Its span is never empty.
    pub seen: Observation,
}

pub struct Timeline {
    /// The oldest event comes first.
    pub events: Vec<Event>,
    /// The number of further events, for which there was no room.
    pub left_out: usize,
}

sentences! {
    enum Problem {
        Seen { title: Text } => "{title}", "{title}";
    }

    enum ServerEvent {
        Started =>
            "The database server started",
            "数据库服务器启动";
    }
}

/// Findings of several sources are joined later, and their periods then no longer tell which source saw which.
pub fn note_sightings(finding: &mut Finding) {
    let Observation { source, span: seen, .. } = finding.summary;
    // A snapshot can show what was over before it began, such as a skipped run.
    let is_earlier = |period: &Span| period.last() < seen.last();
    let spans = match source {
        Source::Log => finding.periods.clone(),
        Source::Snapshot if !finding.periods.iter().any(is_earlier) => vec![seen],
        Source::Snapshot => finding.periods.clone(),
        _ => Vec::new(),
    };
    finding.sightings = spans.into_iter().map(|span| (source, span)).collect();
}

/// Gives the worst finding of each incident its timeline. `findings` are worst first.
pub fn add(findings: &mut [Finding], evidence: &Evidence) {
    let spans: Vec<Span> = findings.iter().map(span_with_effects).collect();
    let mut untold: Vec<usize> = (0..findings.len()).filter(|&index| findings[index].is_problem()).collect();
    untold.retain(|&index| spans[index].first().is_some());
    for _ in 0..MAX_INCIDENTS {
        let Some(&worst) = untold.first() else { return };
        let subject = &findings[worst].subject;
        let is_part = |index: &mut usize| {
            spans[*index].is_near(spans[worst], EPISODE_GAP_US) && concerns(subject, &findings[*index].subject)
        };
        let members: Vec<usize> = untold.extract_if(.., is_part).collect();
        let span = Span::sum(members.iter().map(|&index| &spans[index]));
        let problems = members.iter().flat_map(|&index| findings[index].with_effects());
        let mut events = events_around(span, subject, evidence);
        events.extend(problems.flat_map(sighting_events));
        findings[worst].timeline = in_order(events);
    }
}

fn span_with_effects(finding: &Finding) -> Span {
    Span::sum(finding.with_effects().flat_map(|part| &part.periods))
}

/// A claim that names no tables can be about any.
fn concerns(one: &Subject, other: &Subject) -> bool {
    let names_none = |subject: &Subject| subject.database.is_empty() && subject.prefix.is_empty();
    one.has_same_tables(other) || names_none(one) || names_none(other)
}

fn sighting_events(finding: &Finding) -> impl Iterator<Item = Event> {
    let lane = if finding.rule.tells_of_jobs || finding.rule.risk.is_some() { Lane::Jobs } else { Lane::Database };
    finding.sightings.iter().map(move |&(source, span)| {
        let fact = std::sync::Arc::new(Problem::Seen { title: finding.rule.title });
        Event { lane: lane.clone(), seen: Observation { fact, source, span } }
    })
}

fn events_around(span: Span, subject: &Subject, evidence: &Evidence) -> Vec<Event> {
    let is_near = |other: Span| other.is_near(span, EPISODE_GAP_US);
    let mut events: Vec<Event> = (evidence.server_starts_us().into_iter())
        .map(|start_us| Observation::in_snapshot(ServerEvent::Started, moment(start_us)))
        .map(|seen| Event { lane: Lane::Database, seen })
        .collect();
    let clusters = evidence.clusters().into_iter().filter(|cluster| concerns(subject, &cluster.subject()));
    let nodes: Vec<_> = clusters.flat_map(|cluster| cluster.nodes).collect();
    for node in &nodes {
        let lane = Lane::Node(node.name_during(span).to_owned());
        events.extend(application::events(node).into_iter().map(|seen| Event { lane: lane.clone(), seen }));
    }
    events.retain(|event| is_near(event.seen.span));
    // A node gets a new instance id at each start, and still has one lane.
    let lane_of = |id: &str| {
        let node = nodes.iter().find(|node| node.ids().contains(id));
        Lane::Node(node.map_or(id, |node| node.name_during(span)).to_owned())
    };
    // What a snapshot of that time shows may have begun long before, and is then the incident's start.
    for set in evidence.sets.iter().filter(|set| concerns(subject, &set.subject())) {
        let newest = set.snapshots.iter().rfind(|view| is_near(view.span()));
        events.extend(newest.into_iter().flat_map(|view| snapshot::events(view, &lane_of)));
    }
    events
}

fn moment(at_us: i64) -> Span {
    Span::between(at_us, at_us)
}

/// Where there are too many events, the first of each kind is kept, then the first of each kind in each lane, and then
/// the earliest.
fn in_order(mut events: Vec<Event>) -> Option<Timeline> {
    events.retain(|event| event.seen.span.first().is_some());
    let text = |event: &Event| event.seen.fact.data().to_string();
    events.sort_by_cached_key(|event| (event.seen.span.bounds(), event.lane.clone(), text(event)));
    events
        .dedup_by(|one, other| one.seen.span == other.seen.span && one.lane == other.lane && text(one) == text(other));
    let mut kinds = BTreeSet::new();
    let mut kinds_in_lanes = BTreeSet::new();
    let mut ranked = Vec::new();
    for (index, event) in events.into_iter().enumerate() {
        let data = event.seen.fact.data();
        let kind = (event.seen.source, data["kind"].to_string(), data["title"].to_string());
        let is_repeated = !kinds.insert(kind.clone());
        let is_repeated_in_lane = !kinds_in_lanes.insert((kind, event.lane.clone()));
        ranked.push(((is_repeated, is_repeated_in_lane), index, event));
    }
    ranked.sort_by_key(|(repetition, ..)| *repetition);
    let left_out = ranked.len().saturating_sub(MAX_EVENTS);
    ranked.truncate(MAX_EVENTS);
    ranked.sort_by_key(|(_, index, _)| *index);
    let mut events: Vec<Event> = ranked.into_iter().map(|(.., event)| event).collect();
    events.shrink_to_fit();
    (events.len() >= LEAST_EVENTS).then_some(Timeline { events, left_out })
}
