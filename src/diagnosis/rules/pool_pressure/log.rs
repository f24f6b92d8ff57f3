//! A full pool in a log, by the statements that were in flight together.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::rule::{
    APPLICATION, LOCK_WAITS, LOWER_PEAK, NO_REFUSALS, PoolFact, PoolPart, PoolRemedy, REFUSALS, RULE, SLOW_STATEMENTS,
};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::pools;
use crate::sources::slow_log::digest::{LEAST_SCAN_US, NameId, PoolLevel};

/// Longer than a node may miss its check-in.
const CRITICAL_SECONDS: u64 = 10;
/// Times are rounded, so a full pool can read this much above its size.
const ROUNDING_RATIO: f64 = 1.05;
const LISTED: usize = 3;

/// A client host whose pool was full.
struct FullPool<'a> {
    host: &'a str,
    level: &'a PoolLevel,
    full_seconds: u64,
    /// The figure may be the sum of several pools.
    is_mixed: bool,
}

impl FullPool<'_> {
    fn severity(&self) -> Severity {
        if self.full_seconds >= CRITICAL_SECONDS && !self.is_mixed { Severity::Critical } else { Severity::Warning }
    }
}

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims { findings: Vec::from_iter(refused(evidence)), ..Claims::default() };
    let (Some(pool_size), pools) = (evidence.pool_size, &evidence.digest.pools) else { return claims };
    let mut sets_by_host = BTreeMap::<NameId, Vec<usize>>::new();
    for (position, set) in evidence.sets.iter().enumerate() {
        set.ids
            .iter()
            .flat_map(|&id| pools.hosts_of(id))
            .for_each(|host| sets_by_host.entry(host).or_default().push(position));
    }
    // A host has one pool, which is reported with the tables that were busiest. `None` has hosts that ran none of Quartz.
    let mut full = BTreeMap::<Option<usize>, Vec<FullPool>>::new();
    for (host, level) in pools.hosts.iter().filter(|(_, level)| level.full_seconds(pool_size) > 0) {
        let time_us =
            |position: &&usize| evidence.sets[**position].classes.first().map(|(class, _)| class.sums.time_us);
        let set = sets_by_host.get(host).and_then(|positions| positions.iter().max_by_key(time_us)).copied();
        let is_mixed = set.is_none()
            || pools.users_as_hosts.contains(host)
            || connections(level) > pool_size as f64 * ROUNDING_RATIO;
        let pool = FullPool {
            host: evidence.digest.name(*host),
            level,
            full_seconds: level.full_seconds(pool_size),
            is_mixed,
        };
        full.entry(set).or_default().push(pool);
    }
    // With no threshold the log would show Quartz on any host that runs it.
    if evidence.shortest_us() < Some(LEAST_SCAN_US) && evidence.logged_sets().all(|set| !set.may_have_threshold()) {
        full.remove(&None);
    }
    for (position, mut hosts) in full {
        hosts.sort_by_key(|pool| Reverse((pool.severity(), pool.full_seconds, pool.level.peak_us)));
        claims.findings.extend(filled(&hosts, pool_size, position.map(|position| &evidence.sets[position]), evidence));
    }
    for set in evidence.sets.iter().filter(|set| set.polling.lookups.calls > 0 && !set.may_have_threshold()) {
        let levels = set.ids.iter().flat_map(|&id| pools.hosts_of(id)).filter_map(|host| pools.hosts.get(&host));
        let highest = levels.max_by_key(|level| level.peak_us).filter(|level| level.full_seconds(pool_size) == 0);
        let proof = evidence.nothing_in_log(&RULE, set).zip(highest);
        claims.proofs.extend(proof.map(|(proof, level)| Proof { figures: vec![figure(level)], ..proof }));
    }
    claims
}

fn connections(level: &PoolLevel) -> f64 {
    level.peak_us as f64 / SECOND_US as f64
}

fn figure(level: &PoolLevel) -> Figure {
    Figure { measure: Measure::PeakConnections, value: connections(level) }
}

/// What filled the busiest second, most first. `None` is the application.
fn parts(level: &PoolLevel) -> Vec<(Option<Operation>, u64)> {
    let mut parts: Vec<_> =
        level.peak_operations.iter().map(|&(operation, busy_us)| (Some(operation), busy_us)).collect();
    parts.push((None, level.peak_us.saturating_sub(parts.iter().map(|(_, busy_us)| busy_us).sum())));
    parts.retain(|&(_, busy_us)| busy_us > 0);
    parts.sort_by_key(|&(_, busy_us)| Reverse(busy_us));
    parts
}

/// `hosts` are worst first.
fn filled(hosts: &[FullPool], pool_size: u64, set: Option<&TableSet>, evidence: &Evidence) -> Option<Finding> {
    let (worst, others) = hosts.split_first()?;
    let level = worst.level;
    let peak = connections(worst.level);
    let parts = parts(worst.level);
    let summary = match worst.host {
        "" => PoolFact::FullWithoutHost { peak, pool_size },
        host => PoolFact::Full { host: host.to_owned(), peak, pool_size },
    };
    let part = |&(operation, part): &(Option<Operation>, u64)| {
        let share = Share { part, whole: level.peak_us };
        operation
            .map_or(PoolPart::Application { share }, |operation| PoolPart::Quartz { operation: operation.id(), share })
    };
    let shares = parts.iter().take(LISTED).map(part).collect();
    let mut facts = vec![PoolFact::Peak { at: At { epoch_us: level.peak_at_us }, shares, seconds: worst.full_seconds }];
    facts.extend(worst.is_mixed.then_some(if set.is_some() {
        PoolFact::SeveralPools
    } else {
        PoolFact::NoQuartzOnHost
    }));
    facts.extend(others.iter().take(LISTED).map(|pool| PoolFact::OtherHost {
        host: pool.host.to_owned(),
        peak: connections(pool.level),
        seconds: pool.full_seconds,
    }));
    facts.extend((others.len() > LISTED).then(|| PoolFact::MoreHosts { more: (others.len() - LISTED) as u64 }));
    let main = parts.first()?.0;
    let period = Span::between(level.peak_at_us, level.peak_at_us + SECOND_US);
    let size = set.map(|set| pools::size(set.client(), evidence));
    let clients = hosts.iter().map(|pool| pool.host.to_owned()).collect();
    let subject =
        Subject { about: About::Pool { clients }, ..set.map_or_else(|| evidence.subject(), TableSet::subject) };
    Some(Finding {
        severity: worst.severity(),
        confidence: if worst.is_mixed { Confidence::Possible } else { Confidence::Confirmed },
        query_id: main.zip(set).and_then(|(operation, set)| set.class(operation)).map(|class| class.query_id),
        periods: vec![period],
        figures: vec![figure(level)],
        evidence: facts.into_iter().map(|fact| Observation::in_log(fact, period)).collect(),
        reason: match main {
            Some(Operation::RowLock) => LOCK_WAITS,
            Some(_) => SLOW_STATEMENTS,
            None => APPLICATION,
        },
        remedy: [boxed(RULE.remedy)].into_iter().chain(size).collect(),
        expected: Some(LOWER_PEAK),
        check_sql: probes::connections(evidence.engine?),
        ..Finding::new(&RULE, None, subject, Observation::in_log(summary, period))
    })
}

fn refused(evidence: &Evidence) -> Option<Finding> {
    let refusals = Some(&evidence.digest.refused_connections).filter(|refusals| refusals.calls > 0)?;
    let summary = Observation::in_log(PoolFact::Refused { calls: refusals.calls }, refusals.span);
    Some(Finding {
        calls: Some(refusals.calls),
        periods: vec![refusals.span],
        evidence: advice::when(&[refusals.span]).into_iter().collect(),
        reason: REFUSALS,
        remedy: vec![boxed(PoolRemedy::StayBelowLimit)],
        expected: Some(NO_REFUSALS),
        check_sql: probes::connections(evidence.engine?),
        ..Finding::new(&RULE, None, evidence.subject(), summary)
    })
}
