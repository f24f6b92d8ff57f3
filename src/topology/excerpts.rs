//! Tells a piece of a log, as someone makes with `tail` or `grep`, from the log of another server.
//!
//! A quieter server with the same application could fit into the log too. So most of a piece must also match the log
//! to the microsecond: period by period if it is a slice, and statement by statement if it was filtered.

use std::collections::BTreeMap;

use super::series::Series;
use crate::sources::slow_log::digest::Digest;

/// A number of statements, and their time in microseconds.
type Work = (u64, u64);

fn by_period(digest: &Digest, width_us: i64) -> BTreeMap<i64, Work> {
    let timeline = digest.load.get();
    let periods = timeline.periods(width_us).filter(|(_, load)| load.statements > 0);
    periods.map(|(start_us, load)| (start_us, (load.statements, load.time_us))).collect()
}

/// A piece may not name its database, so that is left out.
fn by_statement(digest: &Digest) -> BTreeMap<u64, Work> {
    let mut all = BTreeMap::<u64, Work>::new();
    for class in digest.classes(|_| true) {
        let (calls, time_us) = all.entry(class.query_id).or_default();
        *calls += class.sums.calls;
        *time_us = time_us.saturating_add(class.sums.time_us);
    }
    all
}

fn is_mostly_identical<K: Ord>(piece: &BTreeMap<K, Work>, whole: &BTreeMap<K, Work>) -> bool {
    let identical = piece.iter().filter(|(key, work)| whole.get(key) == Some(work));
    let identical_us: u128 = identical.map(|(_, &(_, time_us))| u128::from(time_us)).sum();
    2 * identical_us > piece.values().map(|&(_, time_us)| u128::from(time_us)).sum()
}

pub fn is_excerpt(piece: &Series, whole: &Series) -> bool {
    let width_us = piece.digest.load.get().width_us().max(whole.digest.load.get().width_us());
    let all = by_period(&whole.digest, width_us);
    let mut of_piece = by_period(&piece.digest, width_us);
    // An earlier run may have read the start of `whole`, up to some moment in its first period.
    of_piece.retain(|start_us, _| all.keys().next().is_some_and(|first_us| start_us > first_us));
    let fits = |(start_us, work): (&i64, &Work)| {
        all.get(start_us).is_some_and(|all| work == all || (work.0 < all.0 && work.1 <= all.1))
    };
    !of_piece.is_empty()
        && of_piece.iter().all(fits)
        && (is_mostly_identical(&of_piece, &all)
            || is_mostly_identical(&by_statement(&piece.digest), &by_statement(&whole.digest)))
}
