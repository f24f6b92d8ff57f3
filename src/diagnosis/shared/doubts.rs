//! Evidence against "healthy" and "fixed" that is too weak, or too unspecific, to be a finding.

use crate::diagnosis::evidence::timing::{CRAWLING_US, LEAST_SCANS, LEAST_TIMED_CALLS};
use crate::diagnosis::evidence::waiting::CRITICAL_WAIT_US;
use crate::diagnosis::evidence::{Evidence, TableSet};
use crate::diagnosis::sentences::At;
use crate::diagnosis::sentences::verdicts::Doubt;
use crate::diagnosis::statement_failure::LEAST_ERRORS;
use crate::quartz::{Operation, Statement};
use crate::sources::slow_log::digest::{CLEARLY_SLOW_US, Class, Costs, EventKind, LONG_WAIT_US};
use crate::sources::slow_log::parse::Failure;

/// Any server has outliers. One execution in this many is more than that.
const OUTLIER_SHARE: u64 = 100;

/// A running scheduler polls at least twice a minute. But after MySQL's threshold is raised, a pool's connections keep the old
/// one until they are replaced, usually within half an hour, so a shorter silence proves nothing.
const SILENCE_US: i64 = 3_600_000_000;

/// Quartz.NET probes for columns that may not exist, and nodes race to insert a lock's row. Both fail by design.
pub fn may_fail(statement: &Statement, failure: Failure) -> bool {
    failure == Failure::Other && matches!(statement.operation, Operation::SchemaProbe | Operation::LockInsert)
}

pub fn has_failed(class: &Class, statement: &Statement) -> bool {
    Failure::ALL.into_iter().any(|failure| class.sums.failed(failure).0 > 0 && !may_fail(statement, failure))
}

/// Quartz's statements take a millisecond or so. One that takes half a second delays firings, and so do many slow ones.
pub fn was_slow(class: &Class) -> bool {
    let (sums, slow_calls) = (&class.sums, class.sums.calls_taking(CRAWLING_US..));
    sums.longest_us().max(sums.longest_step_us) >= LONG_WAIT_US
        || (slow_calls >= LEAST_TIMED_CALLS && slow_calls * OUTLIER_SHARE >= sums.calls)
        || (sums.calls >= LEAST_TIMED_CALLS && sums.step_us / sums.calls >= CLEARLY_SLOW_US)
}

fn has_slow_minority(polls: &Costs) -> bool {
    let is_common = |calls: u64| calls >= LEAST_SCANS && calls * OUTLIER_SHARE >= polls.runs().calls;
    polls.heavy.runs.calls > 0 || (!polls.has_rows() && is_common(polls.clearly_slow_calls))
}

pub fn against_polls(set: &TableSet) -> Option<Doubt> {
    let mut classes = set.classes.iter().filter(|(_, statement)| statement.operation == Operation::AcquireTriggers);
    match () {
        () if classes.clone().any(|(class, statement)| has_failed(class, statement)) => Some(Doubt::Failures),
        () if classes.any(|(class, _)| was_slow(class)) => Some(Doubt::SlowPolls),
        () if set.polling.totals.values().any(|total| has_slow_minority(&total.polls)) => Some(Doubt::SlowPolls),
        () => set.polling.has_overflow.then_some(Doubt::Incomplete),
    }
}

pub fn against_locks(set: &TableSet) -> Option<Doubt> {
    let mut classes = set.classes.iter().filter(|(_, statement)| statement.operation == Operation::RowLock);
    match () {
        () if classes.clone().any(|(class, statement)| has_failed(class, statement)) => Some(Doubt::Failures),
        () if classes.any(|(class, _)| was_slow(class)) || set.locks.has_other_waits => Some(Doubt::LockWaits),
        () => None,
    }
}

/// Quartz holds its lock until it has committed, so slow commits delay every firing. A COMMIT names no table, and under a
/// threshold nothing shows whose it was, so those of the whole database count. A few short ones may end large transactions.
fn against_commits(set: &TableSet, evidence: &Evidence) -> Option<Doubt> {
    [set.database.as_str(), ""].into_iter().find_map(|database| {
        let sums = &evidence.digest.class_with_text(set.engine, database, "commit")?.sums;
        // Under a threshold every logged commit is slow, so their share says nothing.
        let are_common = !set.may_have_threshold() && sums.calls_taking(CRAWLING_US..) * OUTLIER_SHARE >= sums.calls;
        let least_us = if are_common { CRAWLING_US } else { LONG_WAIT_US };
        [(least_us, LEAST_TIMED_CALLS), (CRITICAL_WAIT_US, 1)].into_iter().find_map(|(least_us, least_calls)| {
            let calls = sums.calls_taking(least_us..);
            (calls >= least_calls).then(|| Doubt::SlowCommits { calls, least: least_us.into() })
        })
    })
}

/// These errors name no table. The application may share Quartz's user, so they are a doubt and not a finding.
fn against_sessions(set: &TableSet) -> Option<Doubt> {
    let count = |kind| set.session_failures.get(&kind).copied().filter(|&calls| calls >= LEAST_ERRORS);
    count(EventKind::FailedLogin)
        .map(|calls| Doubt::FailedLogins { calls })
        .or_else(|| count(EventKind::FailedCommit).map(|calls| Doubt::FailedCommits { calls }))
        .or_else(|| count(EventKind::IdleInTransactionTimeout).map(|calls| Doubt::IdleTimeouts { calls }))
}

/// A scheduler that has stopped sends nothing, while the other quick statements of its database are still logged.
fn polls_stop(set: &TableSet) -> Option<Doubt> {
    let last_poll_us = set.polling.totals.values().filter_map(|total| total.polls.runs().span.last()).min()?;
    let silence_us = set.last_quick_us? - last_poll_us;
    (silence_us >= SILENCE_US)
        .then(|| Doubt::Silence { since: At { epoch_us: last_poll_us }, length: (silence_us as u64).into() })
}

/// A threshold or a silence is worth naming only where the polls would otherwise prove health.
pub fn against_health(set: &TableSet, evidence: &Evidence, has_cheap_polls: bool) -> Option<Doubt> {
    let any =
        |test: fn(&Class, &Statement) -> bool| set.classes.iter().any(|(class, statement)| test(class, statement));
    (evidence.has_crashed.then_some(Doubt::Crash))
        .or_else(|| against_polls(set))
        .or_else(|| against_locks(set))
        .or_else(|| (any(has_failed) || set.deadlocks.calls > 0).then_some(Doubt::Failures))
        .or_else(|| any(|class, _| was_slow(class)).then_some(Doubt::SlowStatements))
        .or_else(|| against_commits(set, evidence))
        .or_else(|| against_sessions(set))
        .or_else(|| evidence.is_incomplete().then_some(Doubt::Incomplete))
        .or_else(|| (has_cheap_polls && set.may_have_threshold()).then_some(Doubt::Threshold))
        .or_else(|| polls_stop(set).filter(|_| has_cheap_polls))
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::Log;

    #[test]
    fn cheap_polls_are_not_health_if_they_stop_while_quick_statements_go_on() {
        let is_healthy = |database: &str, later_s: f64, ms: f64| {
            Log::healthy_postgres().in_database(database).timed("SELECT 1 FROM orders", later_s, ms).is_healthy()
        };
        assert!(!is_healthy("jobs", 7200.0, 0.1));
        assert!(is_healthy("jobs", 7200.0, 1500.0), "the threshold was raised again");
        assert!(is_healthy("jobs", 1800.0, 0.1) && is_healthy("shop", 7200.0, 0.1));
    }

    fn with_messages(times: usize, who: &str, lines: &[&str]) -> Log {
        let message: String =
            lines.iter().map(|line| format!("2025-03-04 00:00:30.000 UTC [9] {who}{line}\n")).collect();
        Log::healthy_postgres().raw(&message.repeat(times))
    }

    #[test]
    fn cheap_polls_are_not_health_if_the_server_crashed() {
        let is_healthy = |line| with_messages(1, "", &[line]).is_healthy();
        assert!(!is_healthy("LOG:  terminating any other active server processes"));
        assert!(!is_healthy("LOG:  database system was not properly shut down; automatic recovery in progress"));
        assert!(!is_healthy("日志:  中断任何其它已激活的服务器进程"));
        assert!(is_healthy("LOG:  database system was shut down at 2025-03-04 00:00:29 UTC"));
    }

    #[test]
    fn cheap_polls_are_not_health_if_sessions_of_their_user_keep_failing() {
        for lines in [
            &["FATAL:  password authentication failed for user \"scheduler\""][..],
            &["致命错误:  用户 \"scheduler\" Password 认证失败"],
            &["FATAL:  role \"scheduler\" is not permitted to log in"],
            &["FATAL:  terminating connection due to idle-in-transaction timeout"],
            &["ERROR:  could not extend file \"base/5/9\": No space left on device", "STATEMENT:  COMMIT"],
            &["ERROR:  could not serialize access due to read/write dependencies", "STATEMENT:  COMMIT"],
        ] {
            let is_healthy = |times, who| with_messages(times, who, lines).is_healthy();
            assert!(!is_healthy(3, "scheduler@jobs "), "{lines:?}");
            assert!(is_healthy(2, "scheduler@jobs "), "{lines:?}");
            assert!(is_healthy(3, "web@jobs ") && is_healthy(3, "scheduler@shop "), "{lines:?}");
        }
    }

    #[test]
    fn cheap_polls_are_not_health_while_commits_crawl() {
        let is_healthy = |slow: u32, ms: f64| {
            let commit = |log: Log, at: u32| log.timed("COMMIT", (60 + at).into(), if at < slow { ms } else { 1.0 });
            (0..1000).fold(Log::healthy_postgres(), commit).is_healthy()
        };
        assert!(is_healthy(0, 0.0) && is_healthy(9, 200.0) && is_healthy(4, 900.0));
        assert!(!is_healthy(10, 200.0) && !is_healthy(5, 900.0) && !is_healthy(1, 60_000.0));
    }
}
