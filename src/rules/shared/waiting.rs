//! Finds the waits for Quartz's lock that matter, and what they waited behind.

use std::collections::BTreeMap;

use super::episodes::{self, Episode};
use crate::digest::{Digest, Merge, SECOND_US, Span, Timings, Waits};
use crate::quartz::Operation;
use crate::rules::evidence::TableSet;

const PERIOD_US: i64 = 10 * SECOND_US;
/// Waits further apart than this are judged separately.
const MAX_GAP_US: i64 = 300 * SECOND_US;
/// One long wait can be a hiccup of the disk or the network.
pub const LEAST_LONG_WAITS: u64 = 2;
/// Episodes that hold less than a fifth of the waiting are told with the main cause, and not as a second one.
const MINOR_SHARE: u64 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    LongTransaction,
    SlowHolder,
    Saturation,
    Undetermined,
}

/// All of a table set's waiting that has one cause.
pub struct Waiting {
    pub cause: Cause,
    pub waits: Waits,
    pub periods: Vec<Span>,
    /// What ran slowly under the lock. An operation of `None` is COMMIT.
    pub slowest: Option<(Option<Operation>, Timings)>,
}

impl Waiting {
    /// Then a polling rule reports it as evidence, and it is no finding of its own.
    pub fn is_effect_of(&self, episode: &Episode) -> bool {
        let Some(((first, last), (start, end))) = self.waits.waited.span.bounds().zip(episode.span.bounds()) else {
            return false;
        };
        let (start, end) = (start - PERIOD_US, end + PERIOD_US);
        match (self.cause, self.slowest) {
            (Cause::SlowHolder, Some((Some(operation), _))) if operation.is_polling() => first <= end && start <= last,
            // A storm takes the lock again and again. Saturation that came first, or outlasts it, may be its cause.
            (Cause::Saturation, _) => episode.cause == episodes::Cause::Misfired && start <= first && last <= end,
            _ => false,
        }
    }
}

fn cause(waits: &Waits) -> Cause {
    let (mut silence_us, mut turns_us) = (waits.behind_silence_us, waits.behind_turns_us);
    // Times in whole seconds hide short holds. If the log has every attempt, the share that waited tells instead:
    // in a queue nearly all do, and behind one long holder few.
    if waits.are_complete() {
        match waits.waited.calls * 4 / waits.attempts {
            0 => silence_us = silence_us.saturating_add(waits.untimed_us),
            1 => {}
            _ => turns_us = turns_us.saturating_add(waits.untimed_us),
        }
    }
    let shares = [
        (silence_us, Cause::LongTransaction),
        (waits.behind_slow_us, Cause::SlowHolder),
        (turns_us, Cause::Saturation),
    ];
    match shares.into_iter().max_by_key(|&(time_us, _)| time_us) {
        // A slow statement is followed by the quick ones of its turn, and their time is its doing too.
        Some((_, Cause::Saturation)) if waits.behind_slow_us >= turns_us / 2 => Cause::SlowHolder,
        Some((time_us, cause)) if time_us >= waits.waited.time_us / 3 => cause,
        _ => Cause::Undetermined,
    }
}

pub fn of(set: &TableSet, digest: &Digest) -> Vec<Waiting> {
    let (periods, width_us) =
        (digest.waits.periods(set.ids.iter().copied(), PERIOD_US), digest.waits.period_us(PERIOD_US));
    let has_enough_long = periods.values().map(|waits| waits.long_calls).sum::<u64>() >= LEAST_LONG_WAITS;
    let matters = |waits: &Waits| {
        let fills_half = waits.waited.time_us >= waits.waited.span.length_us().max(PERIOD_US as u64) / 2;
        (fills_half && waits.waited.span.bounds().is_some()) || (has_enough_long && waits.long_calls > 0)
    };
    let mut episodes = Vec::<(i64, Waits)>::new();
    for (&start, waits) in periods.iter().filter(|(_, waits)| matters(waits)) {
        match episodes.last_mut() {
            Some((last, episode)) if start - *last <= MAX_GAP_US + width_us => {
                *last = start;
                episode.merge(waits);
            }
            _ => episodes.push((start, *waits)),
        }
    }
    let all = Waits::sum(episodes.iter().map(|(_, waits)| waits));
    let time_of = |wanted| {
        Waits::sum(episodes.iter().map(|(_, waits)| waits).filter(|waits| cause(waits) == wanted)).waited.time_us
    };
    let known = [Cause::LongTransaction, Cause::SlowHolder, Cause::Saturation].map(|cause| (time_of(cause), cause));
    let main = known
        .into_iter()
        .max()
        .filter(|&(time_us, _)| time_us >= all.waited.time_us / MINOR_SHARE)
        .map_or(Cause::Undetermined, |(_, cause)| cause);
    let slowest = set.part_of(&digest.slow_holders, None).first().copied();
    let mut by_cause = BTreeMap::new();
    for (_, waits) in &episodes {
        let is_major =
            |&(time_us, known): &(u64, Cause)| known == cause(waits) && time_us >= all.waited.time_us / MINOR_SHARE;
        let cause = known.into_iter().find(is_major).map_or(main, |(_, cause)| cause);
        let waiting = by_cause.entry(cause).or_insert_with(|| Waiting {
            cause,
            waits: Waits::default(),
            periods: Vec::new(),
            slowest,
        });
        waiting.waits.merge(waits);
        waiting.periods.push(waits.waited.span);
    }
    by_cause.into_values().collect()
}
