use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::evidence::{Evidence, TableSet};
use super::finding::{Confidence, Figure, Finding, Outcome, Proof, Severity};
use super::rule::Rule;
use super::sentences::pool::{PoolFact, PoolPart, PoolRemedy};
use super::sentences::{At, Observation, Share, boxed};
use super::shared::advice;
use super::sql::probes;
use crate::lang::Text;
use crate::measures::{SECOND_US, Span};
use crate::quartz::{Client, Operation};
use crate::sources::slow_log::digest::{LEAST_SCAN_US, NameId, PoolLevel};

pub static RULE: Rule = Rule {
    id: "pool-pressure",
    title: Text("Connections are running out", "连接池水位过高"),
    detects: Text(
        "With --pool-size: one client host's statements in flight, the application's included, fill 80% of the pool for a second or more. That is a lower bound, as a log shows neither idle connections nor statements under its threshold. Connections that the server refuses are reported too. A snapshot gives the real level for each user and host. Without --pool-size, it reports a host that has five or more connections open and keeps nearly all of them in use, and a server that is at 90% of its connection limit.",
        "指定 --pool-size 后：某台客户端主机上正在执行的语句（包括应用的语句）占到连接池的 80%，并持续一秒以上。这只是下限，因为日志看不到空闲连接和低于阈值的语句。服务器拒绝连接时也会报告。快照能给出每个用户和主机的真实水位；即使不指定 --pool-size，若五个以上已打开的连接几乎一直全部占用，或连接数达到服务器上限的 90%，也会报告。",
    ),
    hurts: Text(
        "A thread that finds the pool empty waits inside the application, where no log shows it. Check-ins can come so late that the node counts as failed, and where the pool is shared, the application stalls too.",
        "连接池耗尽后，线程会在应用内排队，日志中看不到。心跳可能晚到让节点被判为失效；若与应用共用连接池，业务请求也会卡住。",
    ),
    remedy: Text(
        "First fix what keeps the connections busy, which is usually lock waits or scans. Then give Quartz a pool of its own, with at least three connections more than it has worker threads.",
        "先解决占用连接的根源，通常是锁等待或全表扫描。再给 Quartz 单独的连接池，大小至少为工作线程数加 3。",
    ),
    causes: &[],
};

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

pub fn check(evidence: &Evidence) -> Outcome {
    let mut outcome = Outcome { findings: Vec::from_iter(refused(evidence)), ..Outcome::default() };
    let (Some(pool_size), pools) = (evidence.settings.pool_size, &evidence.digest.pools) else { return outcome };
    let mut sets_by_host = BTreeMap::<NameId, Vec<usize>>::new();
    for (place, set) in evidence.sets.iter().enumerate() {
        set.ids
            .iter()
            .flat_map(|&id| pools.hosts_of(id))
            .for_each(|host| sets_by_host.entry(host).or_default().push(place));
    }
    // A host has one pool, which is reported with the tables that were busiest. `None` has hosts that ran none of Quartz.
    let mut full = BTreeMap::<Option<usize>, Vec<FullPool>>::new();
    for (host, level) in pools.hosts.iter().filter(|(_, level)| level.full_seconds(pool_size) > 0) {
        let time_us = |place: &&usize| evidence.sets[**place].classes.first().map(|(class, _)| class.sums.time_us);
        let set = sets_by_host.get(host).and_then(|places| places.iter().max_by_key(time_us)).copied();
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
    for (place, mut hosts) in full {
        hosts.sort_by_key(|pool| Reverse((pool.severity(), pool.full_seconds, pool.level.peak_us)));
        outcome.findings.extend(filled(&hosts, pool_size, place.map(|place| &evidence.sets[place]), evidence));
    }
    for set in evidence.sets.iter().filter(|set| set.polling.lookups.calls > 0 && !set.may_have_threshold()) {
        let levels = set.ids.iter().flat_map(|&id| pools.hosts_of(id)).filter_map(|host| pools.hosts.get(&host));
        let highest = levels.max_by_key(|level| level.peak_us).filter(|level| level.full_seconds(pool_size) == 0);
        outcome.health.extend(highest.map(|level| Proof::new(&RULE, set.subject(), vec![figure(level)])));
    }
    outcome
}

fn connections(level: &PoolLevel) -> f64 {
    level.peak_us as f64 / SECOND_US as f64
}

fn figure(level: &PoolLevel) -> Figure {
    Figure { measure: "peak_connections", value: connections(level) }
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
    let (level, peak, parts) = (worst.level, connections(worst.level), parts(worst.level));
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
    let (main, period) = (parts.first()?.0, Span::between(level.peak_at_us, level.peak_at_us + SECOND_US));
    let size = set.map(|set| if set.client() == Client::Java { PoolRemedy::JavaSize } else { PoolRemedy::DotNetSize });
    Some(Finding {
        severity: worst.severity(),
        confidence: if worst.is_mixed { Confidence::Possible } else { Confidence::Confirmed },
        query_id: main.zip(set).and_then(|(operation, set)| set.class(operation)).map(|class| class.query_id),
        periods: vec![period],
        figures: vec![figure(level)],
        evidence: facts.into_iter().map(|fact| Observation::in_log(fact, period)).collect(),
        reason: match main {
            Some(Operation::RowLock) => Text(
                "Each thread that waits for Quartz's lock holds a connection.",
                "每个等待 Quartz 锁的线程都占着一个连接。",
            ),
            Some(_) => Text("Slow statements hold their connections for a long time.", "慢语句长时间占用连接。"),
            None => Text(
                "The application's statements hold the connections, and Quartz usually shares their pool.",
                "连接被应用的语句占用，而 Quartz 通常与应用共用连接池。",
            ),
        },
        remedy: [boxed(RULE.remedy)].into_iter().chain(size.map(boxed)).collect(),
        expected: Some(Text(
            "peak_host_connections in timeline.csv stays well under the pool's size.",
            "timeline.csv 中的 peak_host_connections 明显低于连接池大小。",
        )),
        check_sql: probes::connections(evidence.engine?),
        ..Finding::new(
            &RULE,
            None,
            set.map_or_else(|| evidence.subject(), TableSet::subject),
            Observation::in_log(summary, period),
        )
    })
}

fn refused(evidence: &Evidence) -> Option<Finding> {
    let refusals = Some(&evidence.digest.refused_connections).filter(|refusals| refusals.calls > 0)?;
    let summary = Observation::in_log(PoolFact::Refused { calls: refusals.calls }, refusals.span);
    Some(Finding {
        calls: Some(refusals.calls),
        periods: vec![refusals.span],
        evidence: advice::when(&[refusals.span]).into_iter().collect(),
        reason: Text(
            "All clients together asked for more connections than the server allows. The log does not tell whose they were.",
            "所有客户端申请的连接总数超过了服务器上限，日志看不出是谁占用的。",
        ),
        remedy: vec![boxed(PoolRemedy::StayBelowLimit)],
        expected: Some(Text("No connection is refused.", "不再有连接被拒绝。")),
        check_sql: probes::connections(evidence.engine?),
        ..Finding::new(&RULE, None, evidence.subject(), summary)
    })
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::{Log, UPDATE};

    fn nine_in_flight() -> Log {
        (1..10).fold(Log::mysql(), |log, session| log.by(session, "scheduler").timed(UPDATE, 5.0, 3000.0))
    }

    #[test]
    fn fires_when_one_host_fills_its_pool() {
        let log = nine_in_flight().with_pool_size(10);
        assert_eq!(log.findings(), ["pool-pressure confirmed"]);
        assert_eq!(log.summary(), "Statements from 192.0.2.1 used at least 9.0 of 10 connections");
    }

    #[test]
    fn a_larger_pool_or_no_known_size_is_no_finding() {
        assert!(nine_in_flight().with_pool_size(12).findings().is_empty());
        assert!(nine_in_flight().findings().is_empty());
    }

    #[test]
    fn fires_when_the_server_refuses_connections() {
        assert_eq!(
            Log::postgres().error("sorry, too many clients already", "").findings(),
            ["pool-pressure confirmed"]
        );
    }

    #[test]
    fn the_applications_statements_count_and_ten_full_seconds_are_critical() {
        let log = |ms| {
            (1..10).fold(Log::mysql().timed(UPDATE, 0.0, 1.0), |log, session| {
                log.by(session, "web").timed("SELECT 1", 20.0, ms)
            })
        };
        assert_eq!([9000.0, 10_000.0].map(|ms| log(ms).with_pool_size(10).is_critical()), [false, true]);
        assert!(log(9000.0).with_pool_size(10).evidence().contains("the application's statements 100%"));
    }

    #[test]
    fn mariadb_stamps_a_record_with_its_start() {
        let log = |version| {
            (0..9).fold(Log::mysql().on_version(version), |log, session| {
                log.started(UPDATE, 10 * session, f64::from(90 - 10 * session) * 1e3)
            })
        };
        assert_eq!(log("10.11.9-MariaDB").with_pool_size(10).findings(), ["pool-pressure confirmed"]);
        assert!(log("10.11.6-MariaDB").with_pool_size(10).findings().is_empty());
    }
}
