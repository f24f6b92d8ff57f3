//! What a log shows against a running scheduler. It is never enough for a finding, as a scheduler that has stopped sends nothing.

use super::rule::{RULE, StallCaveat};
use crate::diagnosis::evidence::progress::SURELY_LATE_MS;
use crate::diagnosis::prelude::*;
use crate::sources::slow_log::digest::EventKind;

/// After MySQL's threshold is raised, a pool's connections keep the old one until they are replaced, usually within half an
/// hour. So another pool's quick statements prove nothing until the polls have been missing for longer than that.
const OTHER_POOLS_SILENCE_US: i64 = 3_600_000_000;
/// A scheduler with a long `idleWaitTime` is silent for one of its usual gaps, and Quartz never lengthens a gap.
const MISSED_POLLS: i64 = 2;

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    let has_crashed =
        evidence.digest.events.keys().any(|key| matches!(key.kind, EventKind::Crash | EventKind::CrashRecovery));
    claims.doubt_in_log(&RULE, evidence.subject(), has_crashed.then_some(StallCaveat::Crash));
    claims.doubts.extend(evidence.sets.iter().filter_map(polls_stop));
    claims
}

/// The polls end, while the other quick statements of their database are still logged.
fn polls_stop(set: &TableSet) -> Option<Caveat> {
    // Only a log that has the cheap polls can show that they stop.
    polls::cheap_polls(set)?;
    let polls = set.polling.totals.values().map(|total| total.polls.runs());
    let (last_poll_us, silent) = polls
        .filter_map(|polls| Some((polls.span.last()?, silence(set, &polls)?)))
        .min_by_key(|(last_us, _)| *last_us)?;
    let length = silent.last()?.abs_diff(last_poll_us).into();
    let why = Observation::in_log(StallCaveat::Silence { since: At { epoch_us: last_poll_us }, length }, silent);
    Some(Caveat { rule: &RULE, subject: set.subject(), why, time_scope: TimeScope::UntilChanged })
}

/// The time in which the log would surely have had another of one scheduler's `polls`.
fn silence(set: &TableSet, polls: &Timings) -> Option<Span> {
    let last_poll_us = polls.span.last()?;
    let after = |wait_us: i64, last_quick_us: Option<i64>| {
        let due_us = last_poll_us.saturating_add(wait_us);
        last_quick_us.filter(|&quick_us| quick_us >= due_us).map(|quick_us| Span::between(due_us, quick_us))
    };
    let mean_gap_us = (last_poll_us - polls.span.first()?) / (polls.calls as i64 - 1).max(1);
    let overdue_us = mean_gap_us.saturating_mul(MISSED_POLLS).max(SURELY_LATE_MS * 1000);
    after(OTHER_POOLS_SILENCE_US, set.last_quick_us).or_else(|| after(overdue_us, last_quick_at_own_threshold_us(set)))
}

/// The last quick statement that had the same threshold as the polls. PostgreSQL changes that for all sessions at once.
/// On MySQL only Quartz's own statements share the polls' connections, and its check-ins go on while every worker hangs.
fn last_quick_at_own_threshold_us(set: &TableSet) -> Option<i64> {
    match set.engine {
        Engine::Postgres => set.last_quick_us,
        Engine::MySql => set.classes.iter().map(|(class, _)| class.sums.last_quick_us).max(),
    }
}
