use super::cause::Cause;
use super::evidence::timing::LEAST_TIMED_CALLS;
use super::evidence::{Evidence, TableSet};
use super::finding::{Confidence, Finding, Outcome, Severity, Subject};
use super::rule::Rule;
use super::sentences::blind_spots::{Spot, SpotRemedy};
use super::sentences::{Observation, boxed};
use super::shared::{doubts, polls};
use super::sql::probes;
use crate::engine::{Engine, Product, Version};
use crate::lang::Text;
use crate::measures::Span;
use crate::quartz::Operation;
use crate::sources::slow_log::digest::LEAST_SCAN_US;

pub static RULE: Rule = Rule {
    id: "blind-spot",
    title: Text("The log or the snapshot cannot show everything", "日志或快照存在盲区"),
    detects: Text(
        "The server's settings keep something out of the log, or the user's privileges keep it out of a snapshot. It is always `info`.",
        "服务器的配置使某些情况不会记入日志，或用户的权限使快照看不到某些内容。级别始终为 info。",
    ),
    hurts: Text(
        "A problem of that kind would go unreported, so a report without findings does not prove that Quartz is healthy.",
        "没有记录不等于没有问题：这一类问题即使存在也不会被发现。",
    ),
    remedy: Text(
        "Take a snapshot, or change the setting or run the GRANT that the finding names. `qrtz-digest setup` prints the statements.",
        "采集一份快照，或按报告所说修改配置、授予权限。`qrtz-digest setup` 会给出相应的语句。",
    ),
    causes: &[
        Cause::NoQuartzStatements,
        Cause::FewPolls,
        Cause::NoPlans,
        Cause::LockWaitsUnlogged,
        Cause::Sampled,
        Cause::SlowStatements,
        Cause::LimitReached,
        Cause::NoQuartzTables,
        Cause::Privileges,
        Cause::NoStatistics,
        Cause::ReadOnlyServer,
        Cause::UnreadTables,
    ],
};

pub fn check(evidence: &Evidence) -> Outcome {
    let Some(engine) = evidence.engine.filter(|_| !evidence.logs.is_empty()) else { return Outcome::default() };
    let of_server = [
        no_quartz(engine, evidence),
        no_plans(engine, evidence),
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
    findings.sort_by_key(|finding| finding.cause);
    Outcome { findings, ..Outcome::default() }
}

fn spot<const N: usize>(cause: Cause, subject: Subject, summary: Spot, remedy: [SpotRemedy; N]) -> Finding {
    Finding {
        severity: Severity::Info,
        remedy: remedy.into_iter().map(boxed).collect(),
        ..Finding::new(&RULE, Some(cause), subject, Observation::in_log(summary, Span::default()))
    }
}

fn lower_the_threshold(engine: Engine, is_tidb: bool) -> SpotRemedy {
    if is_tidb {
        return SpotRemedy::LowerTidbThreshold;
    }
    let setting = if engine == Engine::MySql { "long_query_time" } else { "log_min_duration_statement" };
    SpotRemedy::LowerThreshold { setting, name: engine.id() }
}

fn no_quartz(engine: Engine, evidence: &Evidence) -> Option<Finding> {
    let (summary, hint) = match evidence.statements() {
        0 => (Spot::NoStatement, SpotRemedy::CheckFilters),
        statements => (Spot::NoQuartz { statements }, SpotRemedy::NamePrefix),
    };
    let has_none = evidence.logged_sets().next().is_none();
    has_none.then(|| {
        spot(
            Cause::NoQuartzStatements,
            evidence.subject(),
            summary,
            [lower_the_threshold(engine, evidence.is_tidb), hint],
        )
    })
}

fn few_polls(set: &TableSet) -> Option<Finding> {
    let calls = polls::total(set).runs().calls;
    (calls < LEAST_TIMED_CALLS && set.polling.episodes.is_empty()).then(|| {
        spot(Cause::FewPolls, set.subject(), Spot::FewPolls { calls }, [lower_the_threshold(set.engine, set.is_tidb)])
    })
}

fn no_plans(engine: Engine, evidence: &Evidence) -> Option<Finding> {
    let mut polls = evidence.logged_sets().map(polls::total);
    (engine == Engine::Postgres && polls.any(|polls| polls.runs().calls > 0 && polls.measured_calls() == 0))
        .then(|| spot(Cause::NoPlans, evidence.subject(), Spot::NoRowCounts, [SpotRemedy::LoadAutoExplain]))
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
        ..spot(Cause::LockWaitsUnlogged, evidence.subject(), summary, [lower_the_threshold(engine, false)])
    })
}

fn sampled(evidence: &Evidence) -> Option<Finding> {
    let is_sampled = evidence.logs.iter().any(|log| log.totals.is_sampled);
    is_sampled.then(|| spot(Cause::Sampled, evidence.subject(), Spot::Sampled, [SpotRemedy::StopSampling]))
}

fn limits(evidence: &Evidence) -> Option<Finding> {
    let misses_hosts = evidence.digest.pools.has_overflow && evidence.settings.pool_size.is_some();
    (misses_hosts || evidence.sets.iter().any(|set| set.polling.has_overflow || set.locks.has_overflow))
        .then(|| spot(Cause::LimitReached, evidence.subject(), Spot::TooManyIncidents, [SpotRemedy::AnalyzeLess]))
}

/// `merge` drops this where another rule explains the same tables.
fn slow_statements(set: &TableSet) -> Option<Finding> {
    let (class, statement) = set.classes.iter().find(|(class, _)| doubts::was_slow(class))?;
    let longest = class.sums.longest_us().max(class.sums.longest_step_us).into();
    let summary = Spot::Slow { name: statement.operation.id(), longest };
    Some(spot(Cause::SlowStatements, set.subject(), summary, [SpotRemedy::LookAtServer]))
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::{LOCK, Log, POLL, UPDATE};

    fn spots(log: Log) -> Vec<&'static str> {
        log.assess()
            .findings
            .iter()
            .filter(|finding| finding.rule.id == "blind-spot")
            .map(|finding| finding.cause_id())
            .collect()
    }

    #[test]
    fn says_what_each_log_cannot_show() {
        assert_eq!(spots(Log::mysql().timed("SELECT 1", 0.0, 2000.0)), ["no-quartz-statements"]);
        assert_eq!(
            spots(Log::mysql().on_version("5.7.44-log").timed(UPDATE, 0.0, 2000.0)),
            ["few-polls", "lock-waits-unlogged", "slow-statements"]
        );
        assert_eq!(
            spots((0..9).fold(Log::postgres(), |log, second| log.timed(POLL, second.into(), 0.05))),
            ["no-plans"]
        );
        assert!(
            spots(Log::mysql().timed("throttle: 12 'index not used' warning(s) suppressed.", 0.0, 1.0))
                .contains(&"sampled")
        );
    }

    fn updates(version: &str, calls: u32, ms: f64) -> Log {
        (0..calls).fold(Log::mysql().on_version(version), |log, second| log.timed(UPDATE, second.into(), ms))
    }

    #[test]
    fn old_mariadb_leaves_waits_out_too_and_one_quick_statement_proves_nothing() {
        for log in [updates("10.5.22-MariaDB", 5, 20.0), updates("5.7.44-log", 1, 0.1)] {
            assert_eq!(spots(log), ["few-polls", "lock-waits-unlogged"]);
        }
    }

    #[test]
    fn says_when_there_are_more_incidents_than_it_keeps() {
        let waits =
            |bursts| (0..bursts).fold(Log::mysql(), |log, burst: u32| log.timed(LOCK, f64::from(burst) * 400.0, 900.0));
        assert_eq!([2000, 2001].map(|bursts| spots(waits(bursts)).contains(&"limit-reached")), [false, true]);
    }

    #[test]
    fn a_newer_server_or_no_threshold_logs_its_waits() {
        for (version, shortest_ms) in
            [("8.0.28", 200.0), ("10.11.6-MariaDB", 200.0), ("8.0.11-TiDB-v7.5.0", 200.0), ("5.7.44-log", 0.1)]
        {
            assert_eq!(
                spots(updates(version, 5, shortest_ms)),
                ["few-polls", "slow-statements"][..1 + usize::from(shortest_ms > 1.0)],
                "{version}"
            );
        }
    }
}
