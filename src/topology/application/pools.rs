//! Which of a process's pools are Quartz's. An application often has others, for reports or a second database.

use std::collections::{BTreeMap, BTreeSet};

use crate::sources::application::log::{Borrower, PoolId, Records, Sign};

/// Whether nothing shows the two to be different pools.
fn may_be_same(one: &PoolId, other: &PoolId) -> bool {
    one.kind.zip(other.kind).is_none_or(|(one, other)| one == other)
        && one.name_hash.zip(other.name_hash).is_none_or(|(one, other)| one == other)
}

/// Turns the timeouts of each pool that Quartz or its jobs may use into `Sign::PoolTimeout`. Says whether those may all be
/// of other pools, as the process has several and nothing tells which one is Quartz's.
pub fn attribute_timeouts<'a>(signs: &mut BTreeMap<&'a Sign, Vec<Records>>) -> bool {
    let seen = signs.keys().filter_map(|&sign| match sign {
        Sign::TimeoutOf { pool, borrower } => Some((pool, *borrower)),
        Sign::PoolStarted(pool) => Some((pool, Borrower::Other)),
        _ => None,
    });
    let seen: Vec<(&'a PoolId, Borrower)> = seen.collect();
    let pools_where = |is_wanted: &dyn Fn(&PoolId, Borrower) -> bool| -> BTreeSet<&'a PoolId> {
        seen.iter().filter(|&&(pool, borrower)| is_wanted(pool, borrower)).map(|&(pool, _)| pool).collect()
    };
    let of_store = pools_where(&|pool, borrower| borrower == Borrower::JobStore || pool.is_named_after_quartz);
    let of_jobs = pools_where(&|_, borrower| borrower == Borrower::Job);
    let is_related = |pool| of_store.is_empty() || of_store.union(&of_jobs).any(|used| may_be_same(used, pool));
    signs.retain(|sign, _| !matches!(sign, Sign::PoolStarted(_)));
    let related = signs.extract_if(.., |sign, _| matches!(sign, Sign::TimeoutOf { pool, .. } if is_related(pool)));
    let timeouts: Vec<Records> = related.flat_map(|(_, records)| records).collect();
    if !timeouts.is_empty() {
        let all = signs.entry(&Sign::PoolTimeout).or_default();
        all.extend(timeouts);
        all.sort_by_key(|records| records.all.span.first());
    }
    let has_several = seen.first().is_some_and(|(first, _)| seen.iter().any(|(pool, _)| !may_be_same(first, pool)));
    has_several && of_store.is_empty() && of_jobs.is_empty()
}
