//! What a log shows against a running scheduler. It is never enough for a finding, as a scheduler that has stopped sends nothing.

use super::rule::{RULE, StallCaveat};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::polls;
use crate::sources::slow_log::digest::EventKind;

/// A running scheduler polls at least twice a minute. But after MySQL's threshold is raised, a pool's connections keep the old
/// one until they are replaced, usually within half an hour, so a shorter silence proves nothing.
const SILENCE_US: i64 = 3_600_000_000;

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
    let last_poll_us = set.polling.totals.values().filter_map(|total| total.polls.runs().span.last()).min()?;
    let silent = Span::between(last_poll_us + SILENCE_US, set.last_quick_us?);
    let length = silent.last()?.abs_diff(last_poll_us).into();
    let why = Observation::in_log(StallCaveat::Silence { since: At { epoch_us: last_poll_us }, length }, silent);
    Some(Caveat { rule: &RULE, subject: set.subject(), why, lasts: Lasts::UntilChanged })
}
