use super::cause::Cause;
use super::evidence::waiting::{self, Waiting, waits_matter};
use super::evidence::{Evidence, TableSet};
use super::finding::{Confidence, Figure, Finding, Outcome, Proof};
use super::rule::Rule;
use super::sentences::locks::{LockFact, LockRemedy};
use super::sentences::{Observation, Sentence, Share, Statement, boxed};
use super::shared::{advice, doubts};
use super::sql::probes;
use crate::engine::Engine;
use crate::lang::Text;
use crate::measures::{Merge, Timings};
use crate::quartz::{Client, Operation, Table};
use crate::sources::slow_log::digest::{Digest, Holder, HolderSource, Waits};

pub static RULE: Rule = Rule {
    id: "lock-wait",
    title: Text("Nodes wait for Quartz's lock", "Quartz 锁等待"),
    detects: Text(
        "Waits for rows of the LOCKS table, or of any other Quartz table, are long enough to delay firing. That means two waits of 0.5 s or more, 5 s of waiting within 10 s, or waits of 0.1 s or more that add up to 10% of a minute. On PostgreSQL it includes waits that have not ended. The waiting statement is the victim. The cause is what the lock's holder did meanwhile. A snapshot names the holder. In a snapshot the rule needs two waits of 0.5 s, one of 2 s, one of 1 s behind an idle holder, or waits in half of the samples.",
        "对 LOCKS 表或其他 Quartz 表的行锁等待已足以延迟触发：出现两次 0.5 秒以上的等待，或十秒内一半时间都在等待，或 0.1 秒以上的等待持续一分钟、占到 10% 的时间。PostgreSQL 上尚未结束的等待也包括在内。等锁的语句只是被阻塞的一方，根因要看持锁者当时在做什么。快照能指出持锁者，其判断标准是两次 0.5 秒以上的等待、一次 2 秒以上的等待、一次被空闲持锁者阻塞 1 秒以上的等待，或半数采样中都有等待。",
    ),
    hurts: Text(
        "One lock serves the whole cluster, so nothing fires while it is held. Each waiting thread holds a pooled connection too.",
        "整个集群共用一把锁，锁被占用期间任何任务都无法触发。每个等锁的线程还各占用一个连接。",
    ),
    remedy: Text(
        "Shorten what the holder does. An index on LOCKS changes nothing, and more nodes only lengthen the queue.",
        "缩短持锁时间。给 LOCKS 表加索引没有用，增加节点只会让队列更长。",
    ),
    causes: &[Cause::LongTransaction, Cause::SlowHolder, Cause::Saturation, Cause::OtherRows, Cause::UnknownHolder],
};

pub const EXPECTED: Text = Text(
    "The lock is granted within milliseconds, and the pool's level falls with the waits.",
    "加锁在几毫秒内完成，连接池水位随之下降。",
);

pub fn check(evidence: &Evidence) -> Outcome {
    let mut outcome = Outcome::default();
    for set in &evidence.sets {
        let is_own = |waiting: &&Waiting| !set.polling.episodes.iter().any(|episode| waiting.is_effect_of(episode));
        outcome
            .findings
            .extend(set.locks.waiting.iter().filter(is_own).map(|waiting| finding(waiting, set, evidence.digest)));
        if !set.polling.episodes.iter().any(|episode| set.locks.row_waits_are_effect_of(episode)) {
            outcome.findings.extend(on_other_rows(set, evidence.digest));
        }
        outcome.health.extend(health(set));
    }
    outcome
}

fn health(set: &TableSet) -> Option<Proof> {
    let (all, class) = (&set.locks.all, set.class(Operation::RowLock)?);
    let has_no_objection =
        set.locks.waiting.is_empty() && doubts::against_locks(set).is_none() && set.locks.on_rows.calls == 0;
    // A log with a threshold has only the attempts that waited.
    (has_no_objection && all.attempts > 2 * all.waited.calls && !set.may_have_threshold()).then(|| {
        let fact = LockFact::NoLongWait { attempts: all.attempts, longest: class.sums.longest_us().into() };
        Proof {
            summary: Some(Observation::in_log(fact, class.sums.span)),
            ..Proof::new(&RULE, set.subject(), figures(all))
        }
    })
}

fn figures(all: &Waits) -> Vec<Figure> {
    vec![Figure::ms_per_call(all.waited.time_us, all.attempts)]
}

fn confidence(waiting: &Waiting) -> Confidence {
    let waits = &waiting.burst.waits;
    match (waiting.cause, waiting.holder().map(|holder| holder.source)) {
        (Cause::LongTransaction, Some(HolderSource::Seen)) => Confidence::Confirmed,
        (Cause::LongTransaction, Some(HolderSource::Reported)) => Confidence::Likely,
        // Silence under the lock is no proof where a threshold hides the holder's statements.
        (Cause::LongTransaction, _) if !waits.are_complete() => Confidence::Possible,
        (Cause::SlowHolder | Cause::Saturation, _) if waits.are_complete() && waits.untimed_us == 0 => {
            Confidence::Confirmed
        }
        (Cause::UnknownHolder, _) => Confidence::Possible,
        _ => Confidence::Likely,
    }
}

fn finding(waiting: &Waiting, set: &TableSet, digest: &Digest) -> Finding {
    let waited = &waiting.burst.waits.waited;
    let name =
        waiting.burst.lock_names.iter().max_by_key(|(_, waits)| waits.time_us).map(|(name, _)| digest.name(*name));
    let lock = name.filter(|name| !name.is_empty()).map_or(set.shown_name(Table::Locks), str::to_owned);
    let summary =
        LockFact::Waits { waits: waited.calls, lock, longest: waited.max_us.into(), total: waited.time_us.into() };
    let holder = match waiting.cause {
        Cause::SlowHolder => Vec::new(),
        Cause::Saturation => Vec::from_iter(commits(set, digest)),
        _ => holder(waiting.holder(), digest),
    };
    let facts = [unfinished(&waiting.unfinished).unwrap_or_else(|| meanwhile(waiting))].into_iter().chain(holder);
    let has_durations = set.locks.all.waited.calls > 0;
    Finding {
        severity: waiting::severity(waited),
        confidence: confidence(waiting),
        table: Some(Table::Locks),
        query_id: set.class(Operation::RowLock).map(|class| class.query_id),
        calls: Some(waited.calls),
        time_us: Some(waited.time_us),
        periods: waiting.periods.clone(),
        figures: figures(if has_durations { &set.locks.all } else { &waiting.burst.waits }),
        evidence: facts
            .map(|fact| Observation::in_log(fact, waited.span))
            .chain(advice::when(&waiting.periods))
            .collect(),
        remedy: remedy(waiting, set),
        expected: Some(EXPECTED),
        check_sql: probes::lock_holders(set),
        ..Finding::new(&RULE, Some(waiting.cause), set.subject(), Observation::in_log(summary, waited.span))
    }
}

fn on_other_rows(set: &TableSet, digest: &Digest) -> Option<Finding> {
    const LISTED: usize = 3;
    let (ended, open) = (set.by_class(&digest.row_waits), waiting::unfinished(&set.locks.unfinished_on_rows));
    let waited = Timings::sum(ended.iter().map(|(_, waits)| waits).chain([&open.waits.waited]));
    let worst = ended.first().map(|(class, _)| *class).or(set.locks.unfinished_on_rows.first().map(|wait| wait.class));
    let class = digest.class(worst.filter(|_| waits_matter(&waited, waited.calls))?)?;
    let table = class.statement()?.table;
    let (waits, longest, total) = (waited.calls, waited.max_us.into(), waited.time_us.into());
    let summary = LockFact::RowWaits { waits, table: set.shown_name(table), longest, total };
    let waiters = ended.iter().take(LISTED).filter_map(|(class, waits)| {
        Some(LockFact::Waiter {
            statement: Statement::briefly(digest.class(*class)?),
            waits: waits.calls,
            total: waits.time_us.into(),
        })
    });
    let facts = waiters.chain(unfinished(&open.waits.waited)).chain(holder(open.holders.into_keys().next(), digest));
    Some(Finding {
        severity: waiting::severity(&waited),
        table: Some(table),
        query_id: Some(class.query_id),
        calls: Some(waited.calls),
        time_us: Some(waited.time_us),
        periods: vec![waited.span],
        figures: vec![Figure::ms_per_call(waited.time_us, waited.calls)],
        evidence: facts
            .map(|fact| Observation::in_log(fact, waited.span))
            .chain(advice::when(&[waited.span]))
            .collect(),
        remedy: vec![boxed(LockRemedy::EndOtherTransaction)],
        expected: Some(Text("These statements no longer wait.", "这些语句不再等锁。")),
        check_sql: probes::lock_holders(set),
        ..Finding::new(&RULE, Some(Cause::OtherRows), set.subject(), Observation::in_log(summary, waited.span))
    })
}

fn unfinished(waits: &Timings) -> Option<LockFact> {
    (waits.calls > 0).then(|| LockFact::Unfinished { waits: waits.calls, longest: waits.max_us.into() })
}

fn meanwhile(waiting: &Waiting) -> LockFact {
    let waits = &waiting.burst.waits;
    let share = |part| Share { part, whole: waits.waited.time_us };
    match (waiting.cause, waiting.slowest()) {
        (Cause::LongTransaction, _) if waits.behind_silence_us < waits.untimed_us => {
            LockFact::FewWaited { waited: waits.waited.calls, attempts: waits.attempts }
        }
        (Cause::LongTransaction, _) => LockFact::Silence { share: share(waits.behind_silence_us) },
        (Cause::SlowHolder, Some(operation)) => LockFact::SlowStatement {
            share: share(waits.behind_slow_us),
            name: operation.map_or("COMMIT", Operation::id),
        },
        (Cause::Saturation, _) => LockFact::Queue {
            share: Share { part: waits.waited.calls, whole: waits.attempts },
            mean: waits.waited.mean_us().into(),
        },
        _ => LockFact::Hidden,
    }
}

fn commits(set: &TableSet, digest: &Digest) -> Option<LockFact> {
    let sums = &digest.class_with_text(set.engine, &set.database, "commit")?.sums;
    Some(LockFact::Commits { mean: sums.time_us.checked_div(sums.calls)?.into() })
}

fn holder(holder: Option<Holder>, digest: &Digest) -> Vec<LockFact> {
    let Some(Holder { source, user, client, session, statement }) = holder else { return vec![LockFact::NoHolder] };
    let names: Vec<&str> =
        [digest.name(user), digest.name(client)].into_iter().filter(|part| !part.is_empty()).collect();
    let account = if names.is_empty() { String::new() } else { format!(" ({})", names.join("@")) };
    let session = session.to_string();
    match (source, statement.and_then(|class| digest.class(class)).map(Statement::of)) {
        (HolderSource::Timing, Some(statement)) => vec![LockFact::EndedWithWait { session, account, statement }],
        (HolderSource::Timing, None) => vec![LockFact::NoHolder],
        (_, Some(statement)) => vec![LockFact::Holder { session, account }, LockFact::HolderRan { statement }],
        (_, None) => vec![LockFact::Holder { session, account }],
    }
}

fn remedy(waiting: &Waiting, set: &TableSet) -> Vec<Box<dyn Sentence>> {
    let steps = match (waiting.cause, waiting.slowest()) {
        (Cause::LongTransaction, _) => vec![
            (confidence(waiting) == Confidence::Possible).then_some(LockRemedy::CatchHolder),
            Some(LockRemedy::CallAfterCommit),
            (set.client() == Client::Java).then_some(LockRemedy::SpringTransaction),
            (set.engine == Engine::Postgres).then_some(LockRemedy::IdleTimeout),
        ],
        (Cause::SlowHolder, Some(Some(operation))) => vec![Some(LockRemedy::SpeedUp { name: operation.id() })],
        (Cause::SlowHolder, _) => vec![Some(LockRemedy::StalledCommits)],
        (Cause::Saturation, _) => return vec![advice::fire_in_batches(set.client()), boxed(LockRemedy::NoMoreNodes)],
        _ => vec![Some(LockRemedy::CatchHolder)],
    };
    steps.into_iter().flatten().map(boxed).collect()
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::{COUNT, LOCK, Log, POLL, SCAN, UPDATE};

    /// Session 1 takes the lock at `start` and commits 2 s later, while session 2 waits.
    fn hold(log: Log, start: f64, statement_ms: f64) -> Log {
        let log = log
            .by(1, "shop")
            .timed(LOCK, start, 0.1)
            .timed(UPDATE, start + 0.001 + statement_ms / 1e3, statement_ms)
            .timed("COMMIT", start + 2.0, 0.1);
        log.by(2, "scheduler").timed(LOCK, start + 2.001, 1900.0).timed("COMMIT", start + 2.002, 0.1)
    }

    #[test]
    fn names_the_session_that_held_the_lock_and_did_nothing() {
        let log = hold(hold(Log::mysql(), 0.0, 0.1), 5.0, 0.1);
        assert_eq!(log.findings(), ["lock-wait:long-transaction confirmed"]);
        assert!(log.evidence().contains("session 1 (shop@192.0.2.1)"));
    }

    #[test]
    fn one_long_wait_is_not_enough() {
        assert!(hold(Log::mysql(), 0.0, 0.1).findings().is_empty());
    }

    #[test]
    fn blames_a_slow_statement_under_the_lock() {
        let log = hold(hold(Log::mysql(), 0.0, 1990.0), 5.0, 1990.0);
        assert_eq!(log.findings(), ["lock-wait:slow-holder confirmed"]);
        assert!(log.evidence().contains("trigger-update"));
    }

    #[test]
    fn a_slow_statement_of_another_session_is_not_the_holder() {
        let bystander = |log: Log, start: f64| {
            log.by(1, "shop")
                .timed(LOCK, start, 0.1)
                .by(3, "scheduler")
                .timed(UPDATE, start + 1.99, 1900.0)
                .by(2, "scheduler")
                .timed(LOCK, start + 2.0, 1900.0)
        };
        assert_eq!(bystander(bystander(Log::mysql(), 0.0), 5.0).findings(), ["lock-wait:long-transaction confirmed"]);
    }

    /// Ten sessions take turns of 30 ms.
    fn queue(log: Log, turns: std::ops::Range<u32>) -> Log {
        turns.fold(log, |log, turn| {
            log.by(u64::from(turn % 10) + 1, "scheduler").timed(LOCK, f64::from(turn) * 0.03, 270.0)
        })
    }

    #[test]
    fn a_queue_of_quick_turns_is_saturation() {
        assert_eq!(queue(Log::mysql(), 10..300).findings(), ["lock-wait:saturation likely"]);
    }

    #[test]
    fn a_queue_within_a_storm_is_its_effect_and_one_that_came_first_is_not() {
        let storm = |seconds| Log::mysql().every_second(SCAN, seconds, 26_000, 6000);
        let within = queue(storm(0..20), 10..300);
        assert_eq!(within.findings(), ["trigger-backlog:misfired confirmed"]);
        assert!(within.evidence().contains("290 lock waits"));
        assert_eq!(queue(storm(60..80), 10..2500).findings().len(), 2);
    }

    /// Session 2 waits again and again, behind a holder whose quick statements are under the log's threshold.
    fn victim_only(log: Log) -> Log {
        [10.0, 15.0, 20.0].into_iter().fold(log.by(2, "scheduler"), |log, end| log.timed(LOCK, end, 1900.0))
    }

    #[test]
    fn with_a_threshold_a_victim_is_not_named_as_the_holder() {
        let just_over_the_threshold = Log::mysql().timed(LOCK, 0.0, 6.0);
        let threshold_set_back = Log::mysql().timed(LOCK, 0.0, 0.1).timed("COMMIT", 0.001, 0.1);
        for log in [just_over_the_threshold, threshold_set_back].map(victim_only) {
            assert_eq!(log.findings(), ["lock-wait:long-transaction possible"]);
            assert!(log.evidence().contains("The holder is not in the log"));
        }
    }

    /// Four nodes of real Quartz on PostgreSQL 15, where each commit takes 30 ms.
    #[test]
    fn slow_commits_on_a_real_server_are_saturation() {
        let log = Log::captured(include_bytes!("../../tests/fixtures/postgres-saturation.log.gz"));
        assert_eq!(log.findings(), ["lock-wait:saturation confirmed"]);
    }

    #[test]
    fn a_wait_stamped_with_its_start_does_not_make_its_victim_the_holder() {
        let hold = |log: Log, start: u32| {
            let log = log.by(1, "shop").started(LOCK, start, 0.1).started("COMMIT", start + 5, 0.1);
            [2, 3].into_iter().fold(log, |log, session| {
                log.by(session, "scheduler").started(LOCK, start, 5000.0).started("COMMIT", start + 5, 0.1)
            })
        };
        let evidence = hold(hold(Log::mysql(), 0), 10).evidence();
        assert!(evidence.contains("session 1 (shop@192.0.2.1)"), "{evidence}");
    }

    #[test]
    fn a_holder_that_queued_for_a_moment_is_still_named() {
        let hold = |log: Log, start: f64| {
            let log = log.by(2, "scheduler").timed(LOCK, start, 0.1).timed("COMMIT", start + 0.009, 0.1);
            log.by(1, "shop").timed(LOCK, start + 0.01, 9.0).by(2, "scheduler").timed(LOCK, start + 2.0, 1900.0)
        };
        assert!(hold(hold(Log::mysql(), 0.0), 2.01).evidence().contains("session 1 (shop"));
    }

    #[test]
    fn a_wait_of_ten_seconds_is_critical_even_where_the_poll_reports_it() {
        let behind = |sql: &str, wait_ms: f64| {
            let log = Log::mysql().rows(COUNT, 0, 20_000, 1).every_second(POLL, 1..200, 20_000, 1).by(1, "scheduler");
            let log = log.timed(LOCK, 200.0 - wait_ms / 1e3, 0.1).record(sql, 200.0, wait_ms, (20_000, 1));
            log.by(2, "scheduler").timed(LOCK, 200.001, wait_ms - 10.0)
        };
        assert_eq!(behind(POLL, 10_100.0).findings(), ["poll-full-scan:missing-index likely"]);
        for sql in [POLL, UPDATE] {
            assert_eq!([9000.0, 10_100.0].map(|wait_ms| behind(sql, wait_ms).is_critical()), [false, true]);
        }
    }

    #[test]
    fn short_waits_matter_once_they_go_on_for_a_minute() {
        let log = |seconds| {
            (0..seconds).step_by(2).fold(Log::mysql(), |log, second: u32| log.timed(LOCK, second.into(), 450.0))
        };
        assert_eq!([40, 70].map(|seconds| log(seconds).findings().len()), [0, 1]);
    }

    fn still_waiting(second: u32, waiter: u32, holder: u32, sql: &str) -> String {
        let prefix = format!("2025-03-04 00:00:{second:02}.000 UTC [{waiter}] scheduler@jobs");
        format!(
            "{prefix} LOG:  process {waiter} still waiting for ShareLock on transaction 1 after 1000.100 ms\n\
             {prefix} DETAIL:  Process holding the lock: {holder}. Wait queue: {waiter}.\n{prefix} STATEMENT:  {sql}\n"
        )
    }

    #[test]
    fn waits_that_have_not_ended_are_reported_with_the_head_of_their_chain() {
        for (sql, finding) in [(LOCK, "lock-wait:undetermined possible"), (UPDATE, "lock-wait:other-rows confirmed")] {
            let waiting = || Log::postgres().raw(&still_waiting(2, 22, 21, sql)).raw(&still_waiting(3, 21, 20, sql));
            assert_eq!(waiting().findings(), [finding]);
            assert!(
                waiting().evidence().contains("2 waits had not ended") && waiting().evidence().contains("session 20")
            );
            assert!(
                waiting()
                    .by(21, "a")
                    .timed("COMMIT", 4.0, 0.1)
                    .by(22, "a")
                    .timed("COMMIT", 4.0, 0.1)
                    .findings()
                    .is_empty()
            );
        }
    }

    #[test]
    fn the_holders_own_statement_is_quoted_without_its_values() {
        let hold = |log: Log, end: u32| {
            let log = log.raw(&still_waiting(end - 1, 2, 1, LOCK)).by(1, "shop");
            log.timed("UPDATE ledger SET day = 'secret'", end.into(), 1990.0).by(2, "scheduler").timed(
                LOCK,
                f64::from(end) + 0.01,
                2000.0,
            )
        };
        let log = hold(hold(Log::postgres(), 5), 10);
        assert_eq!(log.findings(), ["lock-wait:long-transaction likely"]);
        assert!(
            log.evidence().contains("session 1 (shop).Meanwhile that session ran: update ledger set day = ?."),
            "{}",
            log.evidence()
        );
    }

    #[test]
    fn mysql_shows_waits_on_other_tables_as_lock_time() {
        let log = |lock_s: f64| {
            Log::mysql()
                .raw(&format!("# Query_time: 51.0  Lock_time: {lock_s} Rows_sent: 0  Rows_examined: 0\n{UPDATE};\n"))
        };
        assert_eq!(log(50.9).findings(), ["lock-wait:other-rows confirmed"]);
        assert!(log(50.9).is_critical() && log(0.001).findings().is_empty());
    }
}
