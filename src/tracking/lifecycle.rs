//! Follows a problem over many runs, and decides when it is news.
//!
//! A problem keeps the figures with which it was last reported, so that slow growth adds up.

use std::slice;

use super::absence::{days_apart, is_over, long_absence, quiet_days};
use super::change::{Change, Status};
use super::problem::{Lifecycle, StoredFigure, TrackedProblem, stored_figures, value_of};
use super::times::EvidenceTimes;
use crate::diagnosis::{Finding, Measure, Proof, STALE_INPUT};
use crate::measures::{DAY_US, Merge, SECOND_US, Span};

/// A figure that has not fallen to half may only have slipped under a threshold.
const CLEAR_FIX_RATIO: f64 = 2.0;
/// Such a problem, and one that has come back before, is fixed once it has stayed away for a whole working cycle.
const PROBATION_US: i64 = 7 * DAY_US;
/// A working day can have several times the load of a Sunday, so only a larger step in a day's harm is news.
const FAR_MORE_RATIO: f64 = 10.0;
/// Below a minute, or this many failures, in a day, even that step is chance: one wait becomes ten.
const LEAST_DAILY_HARM: f64 = 60.0;

/// What the logs show a problem to cost in a day. A snapshot's few seconds tell nothing of that.
fn daily_harm(finding: &Finding, problem: &TrackedProblem) -> Option<StoredFigure> {
    let days = (Span::sum(&finding.periods).length_us() as f64 / DAY_US as f64).max(1.0);
    let (measure, total) = match finding.time_us {
        _ if problem.is_only_in_snapshot => return None,
        Some(time_us) => (Measure::SecondsPerDay, time_us as f64 / SECOND_US as f64),
        None => (Measure::FailuresPerDay, finding.calls? as f64),
    };
    Some(StoredFigure {
        name: measure.id().to_owned(),
        value: total / days,
        source: problem.measures.first().map_or(Some(finding.summary.source), |figure| figure.source),
    })
}

fn is_far_more(before: &StoredFigure, after: &StoredFigure) -> bool {
    before.is_measured_like(after) && after.value >= LEAST_DAILY_HARM && after.value >= before.value * FAR_MORE_RATIO
}

/// This run's input, if the finding's periods show when in it the problem was absent. A finding that does not count the
/// problem's statements has only the worst moment or the newest snapshot as its period.
fn inputs_around(finding: &Finding, problem: &TrackedProblem, times: &EvidenceTimes) -> Vec<i64> {
    if finding.calls.is_some() && !problem.is_only_in_snapshot { times.of_inputs(problem) } else { Vec::new() }
}

fn noted_quiet_days(problem: &TrackedProblem) -> &[i64] {
    problem.lifecycle.as_ref().and_then(|lifecycle| lifecycle.quiet_days_us.as_deref()).unwrap_or_default()
}

/// Whether the open problem has stayed away for so long that its return would be news.
pub fn has_gone_quiet(problem: &TrackedProblem) -> bool {
    is_over(noted_quiet_days(problem))
}

/// How a finding stands to the problem's past.
pub enum Episode {
    First {
        has_relapsed: bool,
    },
    Continued,
    /// The problem stayed away from `seen_us` until `back_us`.
    Returned {
        seen_us: i64,
        back_us: i64,
    },
    /// The finding's records are from before the problem was fixed.
    AlreadyFixed,
}

/// `new` is made from `finding`. `old` is the open problem that it matches, and `fixed_us` is when it was last fixed.
pub fn episode(
    finding: &Finding,
    new: &TrackedProblem,
    old: Option<&TrackedProblem>,
    fixed_us: Option<i64>,
    times: &EvidenceTimes,
) -> Episode {
    let [first_us, last_us] = times.of_finding(finding);
    let Some(old) = old else {
        return match fixed_us {
            Some(fixed_us) if last_us < fixed_us => Episode::AlreadyFixed,
            _ => Episode::First { has_relapsed: fixed_us.is_some() },
        };
    };
    let inputs_us = inputs_around(finding, new, times);
    let at_once = [Span::between(first_us, last_us)];
    let periods = if inputs_us.is_empty() { &at_once[..] } else { &finding.periods };
    // A source that has never shown the problem does not tell when it was absent.
    let is_same_watcher = !old.is_only_in_snapshot && (old.sources.is_empty() || new.sources.is_subset(&old.sources));
    let inputs_us = if is_same_watcher { &inputs_us[..] } else { &[] };
    let seen_us = old.last_seen_us.filter(|_| old.rule != STALE_INPUT);
    let absence = seen_us.and_then(|seen_us| long_absence(seen_us, noted_quiet_days(old), inputs_us, periods));
    absence.map_or(Episode::Continued, |(seen_us, back_us)| Episode::Returned { seen_us, back_us })
}

/// Gives `new`, which is made from `finding`, its lifecycle. `old` is the problem that it continues. `told` is what the
/// user last heard of it, and is `None` if the problem is news.
pub fn found(
    finding: &Finding,
    new: &mut TrackedProblem,
    episode: &Episode,
    (old, told): (Option<&TrackedProblem>, Option<&TrackedProblem>),
    may_be_news: bool,
    times: &EvidenceTimes,
) -> Change {
    let [first_us, last_us] = times.of_finding(finding);
    let inputs_us = inputs_around(finding, new, times);
    let mut lifecycle = match (old, episode) {
        (Some(old), _) => old.lifecycle_so_far(times.now_us),
        (None, Episode::Returned { back_us, .. }) => Lifecycle { has_relapsed: true, ..new.new_lifecycle(*back_us) },
        (None, Episode::First { has_relapsed: true }) => {
            Lifecycle { has_relapsed: true, ..new.new_lifecycle(first_us) }
        }
        (None, _) => new.new_lifecycle(first_us),
    };
    let harm = daily_harm(finding, new);
    let mut change = match told {
        Some(told) => since_last_report(told, new, lifecycle.daily_harm.as_ref().zip(harm.as_ref())),
        None => Change::new(Status::New, new, &[], &new.measures),
    };
    let is_reportable = matches!(change.status, Status::New | Status::Worse);
    change.is_news = is_reportable && may_be_news;
    if let (Episode::Returned { seen_us, back_us }, None) = (episode, told) {
        change.absent_days = Some(days_apart(*seen_us, *back_us) as u64);
    }
    if old.is_some() {
        lifecycle.first_seen_us = lifecycle.first_seen_us.min(first_us);
    }
    lifecycle.last_reported_us = change.is_news.then_some(last_us).or(lifecycle.last_reported_us);
    lifecycle.daily_harm = if is_reportable { harm.or(lifecycle.daily_harm) } else { lifecycle.daily_harm.or(harm) };
    let noted_us = lifecycle.quiet_days_us.unwrap_or_default();
    lifecycle.quiet_days_us = Some(quiet_days(new.last_seen_us.unwrap_or(last_us), &noted_us, &inputs_us));
    new.lifecycle = Some(lifecycle);
    change
}

/// Compares a problem that is found again with its last report, whose figures `new` keeps unless it is worse.
/// `harm` is the daily harm at that report and now.
fn since_last_report(
    old: &TrackedProblem,
    new: &mut TrackedProblem,
    harm: Option<(&StoredFigure, &StoredFigure)>,
) -> Change {
    let mut change = Change::between(old, new);
    if let Some((before, after)) =
        harm.filter(|(before, after)| change.status != Status::Worse && is_far_more(before, after))
    {
        change = Change::new(Status::Worse, new, slice::from_ref(before), slice::from_ref(after));
    }
    if new.severity > old.severity {
        change.status = Status::Worse;
    }
    if new.last_seen_us < old.last_seen_us {
        change = Change { status: Status::Unchanged, after: None, ..change };
        let mut kept = TrackedProblem {
            server: new.server.clone(),
            is_muted: new.is_muted,
            is_effect: new.is_effect,
            ..old.clone()
        };
        kept.complete_key(new);
        kept.sources.extend(&new.sources);
        *new = kept;
    } else if change.status != Status::Worse {
        let added =
            new.measures.iter().filter(|figure| !old.measures.iter().any(|known| known.is_measured_like(figure)));
        new.measures = old.measures.iter().chain(added).cloned().collect();
    }
    new.severity = new.severity.max(old.severity);
    change
}

fn is_clear_fix(reported: &[StoredFigure], healthy: &[StoredFigure]) -> bool {
    // An index cures a scan and leaves the table as large as it was.
    let mut costs = reported.iter().filter(|figure| figure.name != "triggers");
    let shared = costs.find_map(|before| Some((before.value, value_of(healthy, &before.name)?)));
    shared.is_none_or(|(before, after)| after * CLEAR_FIX_RATIO <= before)
}

/// Brings up to date the lifecycle of a problem that this run did not find. It is fixed, or else not seen.
pub fn absent(old: &mut TrackedProblem, proof: Option<&Proof>, times: &EvidenceTimes) -> Change {
    let seen_us = old.last_seen_us.unwrap_or(i64::MIN);
    let proof = proof.filter(|proof| times.of_proof(proof) > seen_us);
    let figures = proof.map(|proof| stored_figures(&proof.figures)).unwrap_or_default();
    let mut lifecycle = old.lifecycle_so_far(times.now_us);
    // Input that arrives leaves no doubt that an outage is over, however many came before.
    let is_clear = old.rule == STALE_INPUT || (!lifecycle.has_relapsed && is_clear_fix(&old.measures, &figures));
    let healthy_us = proof.map(|proof| times.of_proof(proof));
    lifecycle.fixed_us = healthy_us.filter(|at_us| is_clear || at_us.saturating_sub(seen_us) >= PROBATION_US);
    // A finding names only the worst of several statements, so one that still runs may only have been overtaken.
    let may_be_hidden = proof.is_none() && old.is_about_statement() && times.has_statement_of(old);
    let inputs_us = if may_be_hidden { Vec::new() } else { times.of_inputs(old) };
    lifecycle.quiet_days_us = old.last_seen_us.map(|seen_us| quiet_days(seen_us, noted_quiet_days(old), &inputs_us));
    let is_fixed = lifecycle.fixed_us.is_some();
    let is_news = is_fixed && lifecycle.last_reported_us.is_some() && !old.is_muted;
    old.lifecycle = Some(lifecycle);
    Change {
        is_news,
        ..Change::new(if is_fixed { Status::Fixed } else { Status::NotSeen }, old, &old.measures, &figures)
    }
}
