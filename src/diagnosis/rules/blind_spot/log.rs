//! What a log cannot show, and what it shows to be wrong without any rule knowing why.

use super::rule::{LogLimit, RULE, Spot, SpotCause, SpotRemedy};
use crate::diagnosis::evidence::timing::{CRAWLING_US, LEAST_TIMED_CALLS};
use crate::diagnosis::evidence::waiting::CRITICAL_WAIT_US;
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::slowness::{OUTLIER_SHARE, was_slow};
use crate::engine::{Product, Version};
use crate::sources::slow_log::digest::{LEAST_SCAN_US, LONG_WAIT_US};

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims { findings: spots(evidence), ..Claims::default() };
    let is_lost = evidence.logs.iter().any(|log| log.is_lost);
    claims.doubt_in_log(&RULE, evidence.subject(), is_lost.then_some(LogLimit::InputLost));
    for set in &evidence.sets {
        let slow = set.classes.iter().any(|(class, _)| was_slow(class)).then_some(LogLimit::SlowStatements);
        claims.doubt_in_log(&RULE, set.subject(), slow.or_else(|| slow_commits(set, evidence)));
    }
    let why = Observation::in_log(general_limit(evidence), Span::default());
    claims.unknowns.push(Caveat { rule: &RULE, subject: evidence.subject(), why, time_scope: TimeScope::Period });
    claims
}

/// Why the logs prove no health, should they prove none.
fn general_limit(evidence: &Evidence) -> LogLimit {
    let has_cheap_polls = evidence.logged_sets().all(|set| polls::cheap_polls(set).is_some());
    match () {
        () if evidence.logs.is_empty() => LogLimit::SchemaOnly,
        () if evidence.statements() == 0 && evidence.untimed_statements() > 0 => LogLimit::NoDurations,
        () if evidence.statements() == 0 => LogLimit::NoStatements,
        () if evidence.logged_sets().next().is_none() => LogLimit::NoProof,
        () if evidence.has_partial_log => LogLimit::Incomplete,
        () if has_cheap_polls => LogLimit::Threshold,
        () => LogLimit::NoProof,
    }
}

/// Quartz holds its lock until it has committed, so slow commits delay every firing. A COMMIT names no table, and under a
/// threshold nothing shows whose it was, so those of the whole database count. A few short ones may end large transactions.
fn slow_commits(set: &TableSet, evidence: &Evidence) -> Option<LogLimit> {
    [set.database.as_str(), ""].into_iter().find_map(|database| {
        let sums = &evidence.digest.class_with_text(set.engine, database, "commit")?.sums;
        // Under a threshold every logged commit is slow, so their share says nothing.
        let are_common = !set.may_have_threshold() && sums.calls_taking(CRAWLING_US..) * OUTLIER_SHARE >= sums.calls;
        let least_us = if are_common { CRAWLING_US } else { LONG_WAIT_US };
        [(least_us, LEAST_TIMED_CALLS), (CRITICAL_WAIT_US, 1)].into_iter().find_map(|(least_us, least_calls)| {
            let calls = sums.calls_taking(least_us..);
            (calls >= least_calls).then(|| LogLimit::SlowCommits { calls, least: least_us.into() })
        })
    })
}

/// A snapshot that counted the triggers shows what a log with a threshold hides of the poll.
fn has_snapshot(set: &TableSet) -> bool {
    set.snapshots.last().is_some_and(|view| view.tables.is_counted && !view.is_outdated)
}

fn spots(evidence: &Evidence) -> Vec<Finding> {
    let Some(engine) = evidence.engine.filter(|_| !evidence.logs.is_empty()) else { return Vec::new() };
    let needs_polls = evidence.sets.is_empty() || !evidence.sets.iter().all(has_snapshot);
    let of_server = [
        no_quartz(engine, evidence).filter(|_| needs_polls),
        no_plans(engine, evidence).filter(|_| needs_polls),
        unlogged_waits(engine, evidence),
        sampled(evidence),
        limits(evidence),
    ];
    let of_sets = evidence.logged_sets().flat_map(|set| [few_polls(set), slow_statements(set)]);
    let shortest_us = evidence.shortest_us();
    let with_context = |finding| Finding {
        evidence: Vec::from_iter(
            shortest_us.map(|us| Observation::in_log(Spot::Shortest { time: us.into() }, Span::default())),
        ),
        check_sql: probes::logging(engine),
        ..finding
    };
    let mut findings: Vec<Finding> = of_server.into_iter().chain(of_sets).flatten().map(with_context).collect();
    findings.sort_by_key(|finding| RULE.causes.iter().position(|&cause| finding.has_cause(cause)));
    findings
}

fn spot(cause: SpotCause, subject: Subject, summary: Spot, remedy: SpotRemedy) -> Finding {
    cause.finding(subject, Observation::in_log(summary, Span::default()), remedy)
}

fn lower_the_threshold(engine: Engine, is_tidb: bool) -> SpotRemedy {
    if is_tidb {
        return SpotRemedy::LowerTidbThreshold;
    }
    let setting = if engine == Engine::MySql { "long_query_time" } else { "log_min_duration_statement" };
    SpotRemedy::LowerThreshold { setting, name: engine.id() }
}

fn no_quartz(engine: Engine, evidence: &Evidence) -> Option<Finding> {
    if evidence.logged_sets().next().is_some() {
        return None;
    }
    let is_filtered = evidence.logs.iter().any(|log| log.is_resumed || log.totals.filtered_statements > 0);
    let (summary, hint) = match (evidence.statements(), evidence.untimed_statements()) {
        (0, 0) => (Spot::NoStatement, is_filtered.then_some(SpotRemedy::CheckFilters)),
        (0, statements) => (Spot::NoDurations { statements }, None),
        (statements, _) => (Spot::NoQuartz { statements }, Some(SpotRemedy::NamePrefix)),
    };
    let mut finding =
        spot(SpotCause::NoQuartzStatements, evidence.subject(), summary, lower_the_threshold(engine, evidence.is_tidb));
    finding.remedy.extend(hint.map(boxed));
    Some(finding)
}

fn few_polls(set: &TableSet) -> Option<Finding> {
    let calls = polls::total(set).runs().calls;
    (calls < LEAST_TIMED_CALLS && set.polling.episodes.is_empty() && !has_snapshot(set)).then(|| {
        spot(SpotCause::FewPolls, set.subject(), Spot::FewPolls { calls }, lower_the_threshold(set.engine, set.is_tidb))
    })
}

fn no_plans(engine: Engine, evidence: &Evidence) -> Option<Finding> {
    let mut polls = evidence.logged_sets().map(polls::total);
    (engine == Engine::Postgres && polls.any(|polls| polls.runs().calls > 0 && polls.measured_calls() == 0))
        .then(|| spot(SpotCause::NoPlans, evidence.subject(), Spot::NoRowCounts, SpotRemedy::LoadAutoExplain))
}

/// The product's name, if this version leaves lock time out of the threshold.
fn leaves_out_lock_time(version: &str) -> Option<&'static str> {
    match Version::of(version)? {
        Version { product: Product::MySql, numbers } if numbers < [8, 0, 28] => Some("MySQL"),
        Version { product: Product::MariaDb, numbers } if numbers < [10, 6, 0] => Some("MariaDB"),
        _ => None,
    }
}

fn unlogged_waits(engine: Engine, evidence: &Evidence) -> Option<Finding> {
    let may_have_threshold = evidence.shortest_us().is_none_or(|us| us >= LEAST_SCAN_US)
        || evidence.logged_sets().any(TableSet::may_have_threshold);
    let versions = || evidence.logs.iter().map(|log| log.server_version).filter(|version| !version.is_empty());
    let is_unknown =
        versions().next().is_none() && evidence.logged_sets().any(|set| set.class(Operation::RowLock).is_none());
    let (summary, confidence) = match versions().find_map(|version| Some((leaves_out_lock_time(version)?, version))) {
        _ if engine != Engine::MySql || !may_have_threshold => return None,
        Some((product, version)) => {
            (Spot::WaitsUnlogged { product, version: version.to_owned() }, Confidence::Confirmed)
        }
        None if is_unknown => (Spot::WaitsMayBeUnlogged, Confidence::Possible),
        None => return None,
    };
    Some(Finding {
        confidence,
        ..spot(SpotCause::LockWaitsUnlogged, evidence.subject(), summary, lower_the_threshold(engine, false))
    })
}

fn sampled(evidence: &Evidence) -> Option<Finding> {
    let is_sampled = evidence.logs.iter().any(|log| log.totals.is_sampled);
    is_sampled.then(|| spot(SpotCause::Sampled, evidence.subject(), Spot::Sampled, SpotRemedy::StopSampling))
}

fn limits(evidence: &Evidence) -> Option<Finding> {
    let misses_hosts = evidence.digest.pools.has_overflow && evidence.pool_size.is_some();
    (misses_hosts || evidence.sets.iter().any(|set| set.polling.has_overflow || set.locks.has_overflow))
        .then(|| spot(SpotCause::LimitReached, evidence.subject(), Spot::TooManyIncidents, SpotRemedy::AnalyzeLess))
}

fn slow_statements(set: &TableSet) -> Option<Finding> {
    let (class, statement) = set.classes.iter().find(|(class, _)| was_slow(class))?;
    let longest = class.sums.longest_us().max(class.sums.longest_step_us).into();
    let summary = Spot::Slow { name: statement.operation.id(), longest };
    Some(spot(SpotCause::SlowStatements, set.subject(), summary, SpotRemedy::LookAtServer))
}
