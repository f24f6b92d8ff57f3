//! Which families of statements changed since the baseline. The time of one call decides, so a busier night is no change.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::change::NOTABLE_RATIO;
use super::watch::{EventKind, StatementEvent};
use crate::topology::Server;
use crate::wording::{brief, family_id_text, name, printable};
use crate::workload::family::Family;

/// Fewer calls than this tell too little about a statement's usual time.
const LEAST_CALLS: u64 = 5;
/// Nobody acts on a smaller change in the time of one call.
const NOTABLE_US: u64 = 1000;
/// A family with this share of its server's time is news even with few calls.
const NOTABLE_SHARE: u64 = 20;
/// The families of each server that the baseline keeps, costliest first.
const REMEMBERED: usize = 500;
const QUOTED_CHARS: usize = 200;

/// One server's families as the next run needs to know them. This is a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct RememberedQueries {
    pub server: String,
    /// The log's threshold was no higher.
    shortest_us: u64,
    /// The total time of the costliest family that is not in the list, or 0 if all are.
    omitted_us: u64,
    families: Vec<RememberedFamily>,
}

#[derive(Clone, Serialize, Deserialize)]
struct RememberedFamily {
    family_id: String,
    calls: u64,
    total_time_us: u64,
    p50_us: u64,
    query: String,
}

impl RememberedFamily {
    fn of(family: &Family) -> Self {
        let p50_us = family.percentiles.p50_us.unwrap_or(0);
        let query = brief(&family.query(), QUOTED_CHARS);
        Self { family_id: family_id_text(family.id), calls: family.calls, total_time_us: family.time_us, p50_us, query }
    }

    fn mean_us(&self) -> u64 {
        self.total_time_us / self.calls.max(1)
    }

    /// One outlier moves the mean, and a few more quick calls move the median, so both must agree.
    fn is_slower_than(&self, other: &Self) -> bool {
        let exceeds = |own_us: u64, other_us: u64| {
            own_us as f64 > other_us as f64 * NOTABLE_RATIO && own_us - other_us >= NOTABLE_US
        };
        exceeds(self.mean_us(), other.mean_us()) && exceeds(self.p50_us, other.p50_us)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum QueryStatus {
    Worse,
    New,
    Better,
    Gone,
}

#[derive(Serialize)]
pub struct QueryChange {
    pub status: QueryStatus,
    pub server: String,
    pub family_id: String,
    /// The mean time of one call.
    pub before_us: Option<u64>,
    pub after_us: Option<u64>,
    pub calls_before: Option<u64>,
    pub calls_after: Option<u64>,
    pub query: String,
}

impl QueryChange {
    /// How much time it adds or saves.
    fn weight_us(&self) -> u64 {
        let difference_us = self.after_us.unwrap_or(0).abs_diff(self.before_us.unwrap_or(0));
        difference_us.saturating_mul(self.calls_after.or(self.calls_before).unwrap_or(0))
    }
}

/// Returns the changes, and what the next run should compare itself with.
pub fn compare(
    baseline: Option<&[RememberedQueries]>,
    families: &[Family],
    servers: &[Server],
    events: &[StatementEvent],
) -> (Option<Vec<QueryChange>>, Vec<RememberedQueries>) {
    let mut by_server = BTreeMap::<&str, Vec<&Family>>::new();
    for family in families.iter().filter(|family| family.calls > 0) {
        by_server.entry(&family.server.name).or_default().push(family);
    }
    // A server that logged nothing tonight keeps what was known of it.
    let mut remembered: BTreeMap<String, RememberedQueries> =
        baseline.into_iter().flatten().map(|old| (old.server.clone(), old.clone())).collect();
    let mut changes = Vec::<QueryChange>::new();
    for (server, families) in servers.iter().filter_map(|server| Some((server, by_server.get(server.name.as_str())?))) {
        let mut new = RememberedQueries {
            server: name(&server.name),
            shortest_us: shortest_us(server),
            omitted_us: families.get(REMEMBERED).map_or(0, |family| family.time_us),
            families: families.iter().take(REMEMBERED).map(|family| RememberedFamily::of(family)).collect(),
        };
        if let Some(old) = remembered.get(&new.server).or_else(|| remembered.get("").filter(|_| servers.len() == 1)) {
            changes.extend(changes_of(old, &new, families));
            keep_better_samples(old, &mut new);
        }
        remembered.insert(new.server.clone(), new);
    }
    // A statement with few calls in each run is compared with its own earlier runs.
    for event in events {
        let EventKind::Regression { before, after } = event.kind else { continue };
        let is_same = |change: &QueryChange| change.server == event.server && change.family_id == event.family_id;
        if !changes.iter().any(|change| is_same(change) && change.status == QueryStatus::Worse) {
            changes.retain(|change| !is_same(change));
            changes.push(QueryChange {
                status: QueryStatus::Worse,
                server: event.server.clone(),
                family_id: event.family_id.clone(),
                before_us: Some(before.time_us),
                after_us: Some(after.time_us),
                calls_before: Some(before.calls),
                calls_after: Some(after.calls),
                query: event.query.clone(),
            });
        }
    }
    changes.sort_by_key(|change| (change.status, Reverse(change.weight_us())));
    (baseline.map(|_| changes), remembered.into_values().collect())
}

pub fn shortest_us(server: &Server) -> u64 {
    server.parts.iter().filter_map(|part| part.totals.shortest_us).min().unwrap_or(0)
}

fn by_id(queries: &RememberedQueries) -> BTreeMap<&str, &RememberedFamily> {
    queries.families.iter().map(|family| (family.family_id.as_str(), family)).collect()
}

/// A night with too few calls must not replace a figure that can be compared.
fn keep_better_samples(old: &RememberedQueries, new: &mut RememberedQueries) {
    let earlier = by_id(old);
    for family in new.families.iter_mut().filter(|family| family.calls < LEAST_CALLS) {
        if let Some(&better) = earlier.get(family.family_id.as_str()).filter(|earlier| earlier.calls >= LEAST_CALLS) {
            *family = better.clone();
        }
    }
}

/// The time under which a statement's figures cannot be compared, because the log's threshold was moved. With few
/// families the shortest statement says nothing of the threshold.
pub fn incomparable_below_us(old: &RememberedQueries, shortest_us: u64, families: usize) -> u64 {
    const LEAST_FAMILIES: usize = 5;
    const MOVED_RATIO: u64 = 3;
    let lower_us = old.shortest_us.min(shortest_us);
    let higher_us = old.shortest_us.max(shortest_us);
    let was_moved = higher_us / MOVED_RATIO > lower_us && old.families.len().max(families) >= LEAST_FAMILIES;
    if was_moved { higher_us } else { 0 }
}

fn changes_of(old: &RememberedQueries, new: &RememberedQueries, all: &[&Family]) -> Vec<QueryChange> {
    let earlier = by_id(old);
    let floor_us = incomparable_below_us(old, new.shortest_us, new.families.len());
    let total_us = all.iter().map(|family| family.time_us).fold(0, u64::saturating_add);
    let change = |status, before: Option<&RememberedFamily>, after: Option<&RememberedFamily>| {
        let family = after.or(before)?;
        before.iter().chain(&after).all(|family| family.p50_us >= floor_us).then(|| QueryChange {
            status,
            server: new.server.clone(),
            family_id: printable(&family.family_id),
            before_us: before.map(RememberedFamily::mean_us),
            after_us: after.map(RememberedFamily::mean_us),
            calls_before: before.map(|family| family.calls),
            calls_after: after.map(|family| family.calls),
            query: printable(&family.query),
        })
    };
    let present = new.families.iter().filter_map(|after| {
        let before = earlier.get(after.family_id.as_str()).copied();
        let is_notable = after.calls >= LEAST_CALLS || after.total_time_us >= total_us / NOTABLE_SHARE;
        let status = match before {
            // One that costs about as much as those which the baseline left out may have been among them.
            None if is_notable && after.total_time_us / 2 >= old.omitted_us => QueryStatus::New,
            Some(before) if before.calls.min(after.calls) < LEAST_CALLS => return None,
            Some(before) if after.is_slower_than(before) => QueryStatus::Worse,
            Some(before) if before.is_slower_than(after) => QueryStatus::Better,
            _ => return None,
        };
        change(status, before, Some(after))
    });
    let mut absent = earlier.clone();
    all.iter().for_each(|family| _ = absent.remove(family_id_text(family.id).as_str()));
    let gone = absent.into_values().filter(|before| before.calls >= LEAST_CALLS);
    present.chain(gone.filter_map(|before| change(QueryStatus::Gone, Some(before), None))).collect()
}
