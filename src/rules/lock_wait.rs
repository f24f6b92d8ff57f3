use super::evidence::{Evidence, TableSet};
use super::shared::waiting::{Cause, LEAST_LONG_WAITS, Waiting};
use super::shared::{advice, probes};
use super::{Assessment, Confidence, Figure, Finding, Health, Rule, Severity};
use crate::digest::{Class, Holder, LONG_WAIT_US, Merge, NameId, Timings, Waits};
use crate::engine::Engine;
use crate::lang::{Text, say};
use crate::quartz::{Client, Operation, Table};
use crate::wording::{count, counted, duration, percent};

pub static RULE: Rule = Rule {
    id: "lock-wait",
    title: Text("Nodes wait for Quartz's lock", "Quartz 锁等待"),
    detects: Text(
        "Waits for the rows of the LOCKS table are long enough to delay firing: two of 0.5 s or more, or waiting that fills half of ten seconds. The waiting statement is the victim. The cause is what the lock's holder did meanwhile.",
        "对 LOCKS 表行锁的等待已足以延迟触发：出现两次 0.5 秒以上的等待，或十秒内一半时间都在等待。等锁的语句只是受害者，原因要看持锁者当时在做什么。",
    ),
    hurts: Text(
        "One lock serves the whole cluster, so nothing fires while it is held. Each waiting thread holds a pooled connection too.",
        "整个集群共用一把锁，锁被占用期间任何任务都无法触发。每个等锁的线程还各占用一个连接。",
    ),
    remedy: Text(
        "Shorten what the holder does. An index on LOCKS changes nothing, and more nodes only lengthen the queue.",
        "缩短持锁时间。给 LOCKS 表加索引没有用，增加节点只会让队列更长。",
    ),
    causes: &[
        (
            "long-transaction",
            Text(
                "A transaction held the lock while it ran nothing of Quartz's. Usually the application called the scheduler inside a transaction of its own, and went on with other work.",
                "某个事务持有锁却没有执行 Quartz 的语句。通常是应用在自己的事务里调用了调度器，之后又继续做别的事。",
            ),
        ),
        ("slow-holder", Text("A slow statement ran while Quartz held the lock.", "Quartz 持锁期间执行了慢语句。")),
        (
            "saturation",
            Text(
                "No one holds the lock for long, but more turns are asked for than it can give.",
                "每次持锁时间都不长，但加锁请求太多，锁已饱和。",
            ),
        ),
        ("undetermined", Text("This log does not show what the holder did.", "这份日志看不出持锁者当时在做什么。")),
    ],
    check,
};

/// A fifth of InnoDB's lock timeout, and longer than the 7.5 s after which a silent node counts as failed.
const CRITICAL_WAIT_US: u64 = 10_000_000;

fn check(evidence: &Evidence, assessment: &mut Assessment) {
    for set in &evidence.sets {
        let all = Waits::sum(evidence.digest.waits.values(&set.ids));
        let is_reported_elsewhere =
            |waiting: &&Waiting| set.polling.episodes.iter().any(|episode| waiting.is_effect_of(episode));
        assessment.findings.extend(
            set.waiting
                .iter()
                .filter(|waiting| !is_reported_elsewhere(waiting))
                .map(|waiting| finding(waiting, &all, set, evidence)),
        );
        if !set.waiting.is_empty() {
            continue;
        }
        // `log_lock_waits` reports waits even where no duration is logged.
        let reported = Timings::sum(set.ids.iter().filter_map(|id| evidence.digest.reported_waits.get(id)));
        if reported.calls >= LEAST_LONG_WAITS && reported.max_us >= LONG_WAIT_US && all.long_calls == 0 {
            let waits = Waits { attempts: reported.calls, waited: reported, ..Waits::default() };
            let waiting = Waiting { cause: Cause::Undetermined, waits, periods: vec![reported.span], slowest: None };
            assessment.findings.push(finding(&waiting, &waits, set, evidence));
        } else if all.attempts > 2 * all.waited.calls {
            let (attempts, longest) = (
                count(all.attempts),
                duration(set.class(Operation::RowLock).and_then(|class| class.sums.worst).map_or(0, |(us, _)| us)),
            );
            let summary = say!(
                evidence.lang,
                "{attempts} row locks waited {longest} at most",
                "{attempts} 次加锁最长只等待了 {longest}"
            );
            assessment.health.push(Health {
                rule: &RULE,
                scope: set.scope(),
                query_id: None,
                figures: figures(&all),
                summary,
            });
        }
    }
}

fn figures(all: &Waits) -> Vec<Figure> {
    vec![Figure::ms_per_call(all.waited.time_us, all.attempts)]
}

fn finding(waiting: &Waiting, all: &Waits, set: &TableSet, evidence: &Evidence) -> Finding {
    let (lang, digest, Waits { waited, .. }) = (evidence.lang, evidence.digest, &waiting.waits);
    let names = set.part_of(&digest.waited_locks, NameId::default());
    let lock = names
        .first()
        .map(|(name, _)| digest.name(*name))
        .filter(|name| !name.is_empty())
        .map_or(set.shown_name(Table::Locks), str::to_owned);
    let (waits, longest, total) =
        (counted(waited.calls, "wait", lang), duration(waited.max_us), duration(waited.time_us));
    let summary = say!(
        lang,
        "{waits} for {lock} took up to {longest}, and {total} in all",
        "{lock} 上发生 {waits} 次锁等待，最长 {longest}，合计 {total}"
    );
    let (cause, reason) = RULE.causes[waiting.cause as usize];
    let (holder, is_seen_holding) = holder(waiting, set, evidence);
    Finding {
        cause,
        severity: if waited.max_us >= CRITICAL_WAIT_US { Severity::Critical } else { Severity::Warning },
        confidence: match waiting.cause {
            Cause::Undetermined => Confidence::Possible,
            Cause::LongTransaction if is_seen_holding => Confidence::Confirmed,
            Cause::SlowHolder | Cause::Saturation if waiting.waits.are_complete() && waiting.waits.untimed_us == 0 => {
                Confidence::Confirmed
            }
            _ => Confidence::Likely,
        },
        table: Some(Table::Locks),
        query_id: set.class(Operation::RowLock).map(|class| class.query_id),
        calls: Some(waited.calls),
        time_us: Some(waited.time_us),
        periods: waiting.periods.clone(),
        figures: figures(all),
        evidence: [
            Some(meanwhile(waiting, set, evidence)),
            holder,
            advice::when(&waiting.periods, &evidence.settings.wording),
        ]
        .into_iter()
        .flatten()
        .collect(),
        reason: reason.get(lang).to_owned(),
        remedy: remedy(waiting, set, evidence),
        expected: say!(
            lang,
            "The lock is granted within milliseconds, and the pool's level falls with the waits.",
            "加锁在几毫秒内完成，连接池水位随之下降。"
        ),
        check_sql: probes::lock_holders(set.engine),
        ..Finding::new(&RULE, set.scope(), summary)
    }
}

fn meanwhile(waiting: &Waiting, set: &TableSet, evidence: &Evidence) -> String {
    let (lang, waits) = (evidence.lang, &waiting.waits);
    let share = |part_us| percent(part_us, waits.waited.time_us);
    match (waiting.cause, waiting.slowest) {
        (Cause::LongTransaction, _) if waits.behind_silence_us < waits.untimed_us => say!(
            lang,
            "Only {waited} of {attempts} attempts waited, which points to a few long holds and not to a queue.",
            "{attempts} 次加锁中只有 {waited} 次发生等待，说明是少数几次长时间持锁，而不是排队。",
            waited = count(waits.waited.calls),
            attempts = count(waits.attempts),
        ),
        (Cause::LongTransaction, _) => say!(
            lang,
            "For {share} of that time the log shows no statement of Quartz's under the lock.",
            "其中 {share} 的时间里，日志中没有任何持锁执行的 Quartz 语句。",
            share = share(waits.behind_silence_us),
        ),
        (Cause::SlowHolder, Some((operation, _))) => say!(
            lang,
            "For {share} of that time the holder ran a slow statement, mostly {name}.",
            "其中 {share} 的时间里持锁者在执行慢语句，主要是 {name}。",
            share = share(waits.behind_slow_us),
            name = operation.map_or("COMMIT", Operation::id),
        ),
        (Cause::Saturation, _) => {
            let is_commit = |class: &Class| {
                (class.engine, &*class.database, &*class.text) == (set.engine, &set.database, "commit")
                    && class.sums.calls > 0
            };
            let commit = evidence.digest.classes(is_commit).first().copied();
            let commits = commit.map(|class| {
                say!(
                    lang,
                    " A commit took {mean} on average.",
                    "COMMIT 平均耗时 {mean}。",
                    mean = duration(class.sums.time_us / class.sums.calls)
                )
            });
            say!(
                lang,
                "{share} of the logged attempts waited, {mean} on average, while the lock passed from one quick turn to the next.{commits}",
                "日志中 {share} 的加锁请求需要等待，平均 {mean}，其间锁在各个短事务之间不断交接。{commits}",
                share = percent(waits.waited.calls, waits.attempts),
                mean = duration(waits.waited.mean_us()),
                commits = commits.unwrap_or_default(),
            )
        }
        _ => say!(
            lang,
            "The log's threshold, or its times in whole seconds, hide what ran meanwhile.",
            "日志设有阈值或时间只精确到秒，看不到其间执行了什么。"
        ),
    }
}

/// A sentence that names the holder, and whether the log shows it taking the lock.
fn holder(waiting: &Waiting, set: &TableSet, evidence: &Evidence) -> (Option<String>, bool) {
    let (lang, digest) = (evidence.lang, evidence.digest);
    let (seen, reported) = (
        set.part_of(&digest.idle_holders, Holder::default()),
        set.part_of(&digest.reported_holders, Holder::default()),
    );
    let sentence = match (waiting.cause, seen.first().or(reported.first())) {
        (Cause::SlowHolder | Cause::Saturation, _) => None,
        (_, Some((holder, _))) => {
            let (user, client, session) = (digest.name(holder.user), digest.name(holder.client), holder.session);
            let account = [user, client].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("@");
            let account = if account.is_empty() { account } else { format!(" ({account})") };
            Some(say!(lang, "The main holder was session {session}{account}.", "主要持锁者是会话 {session}{account}。"))
        }
        (_, None) => Some(say!(
            lang,
            "The holder is not in the log. Run the check while nodes wait: it lists the holder first.",
            "日志中没有持锁者。请在发生等待时执行检查 SQL，第一行就是持锁者。"
        )),
    };
    (sentence, !seen.is_empty())
}

fn remedy(waiting: &Waiting, set: &TableSet, evidence: &Evidence) -> String {
    let (lang, client) = (evidence.lang, set.client());
    match (waiting.cause, waiting.slowest) {
        (Cause::LongTransaction, _) => {
            let mut steps = vec![say!(
                lang,
                "Call the scheduler after the application's transaction commits, or as its last step.",
                "把对调度器的调用移到应用事务提交之后，或放在事务的最后一步。"
            )];
            steps.extend((client == Client::Java).then(|| {
                say!(
                    lang,
                    "With Spring Boot (spring.quartz.job-store-type=jdbc) a call inside @Transactional holds the lock until the commit. If the holder is a scheduler node itself, look for pauses in its JVM.",
                    "使用 Spring Boot（spring.quartz.job-store-type=jdbc）时，@Transactional 内的调用会一直持锁到提交。若持锁者就是调度器节点，请排查其 JVM 停顿。"
                )
            }));
            steps.extend((set.engine == Engine::Postgres).then(|| {
                say!(lang, "idle_in_transaction_session_timeout on the holder's role ends such a hold, and rolls its work back.", "为持锁者的角色设置 idle_in_transaction_session_timeout 可以强制结束这类事务，但事务会回滚。")
            }));
            lang.sentences(&steps)
        }
        (Cause::SlowHolder, Some((Some(operation), _))) => say!(
            lang,
            "Make {name} fast. queries.csv shows its rows and its own lock time, and `qrtz-digest explain {name}` what it does.",
            "优化 {name}。它的扫描行数和自身的锁等待见 queries.csv，用途见 `qrtz-digest explain {name}`。",
            name = operation.id(),
        ),
        (Cause::SlowHolder, _) => say!(
            lang,
            "Find out why commits stall: the disk, or a synchronous replica.",
            "排查提交变慢的原因：磁盘，或同步复制的备库。"
        ),
        (Cause::Saturation, _) => lang.sentences(&[
            advice::fire_in_batches(client, lang),
            say!(
                lang,
                "Each turn ends in a commit, so quicker commits help too. Do not add nodes: they join the same queue.",
                "每轮持锁都以提交结束，加快提交也有帮助。不要增加节点：它们排的是同一个队。"
            ),
        ]),
        (Cause::Undetermined, _) => say!(
            lang,
            "Catch the holder with the check, or log every statement for a few minutes while it happens (see `qrtz-digest setup`).",
            "用检查 SQL 当场抓出持锁者，或在问题发生时记录几分钟的全量日志（见 `qrtz-digest setup`）。"
        ),
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::{LOCK, Log, SCAN, UPDATE};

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
        assert!(log.assess().findings[0].evidence.concat().contains("session 1 (shop@192.0.2.1)"));
    }

    #[test]
    fn one_long_wait_is_not_enough() {
        assert!(hold(Log::mysql(), 0.0, 0.1).findings().is_empty());
    }

    #[test]
    fn blames_a_slow_statement_under_the_lock() {
        let log = hold(hold(Log::mysql(), 0.0, 1990.0), 5.0, 1990.0);
        assert_eq!(log.findings(), ["lock-wait:slow-holder confirmed"]);
        assert!(log.assess().findings[0].evidence[0].contains("trigger-update"));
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
        assert!(within.assess().findings[0].evidence.concat().contains("290 others waited"));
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
            assert_eq!(log.findings(), ["lock-wait:long-transaction likely"]);
            assert!(log.assess().findings[0].evidence.concat().contains("The holder is not in the log"));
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
        let evidence = hold(hold(Log::mysql(), 0), 10).assess().findings[0].evidence.concat();
        assert!(evidence.contains("session 1 (shop@192.0.2.1)"), "{evidence}");
    }

    #[test]
    fn a_holder_that_queued_for_a_moment_is_still_named() {
        let hold = |log: Log, start: f64| {
            let log = log.by(2, "scheduler").timed(LOCK, start, 0.1).timed("COMMIT", start + 0.009, 0.1);
            log.by(1, "shop").timed(LOCK, start + 0.01, 9.0).by(2, "scheduler").timed(LOCK, start + 2.0, 1900.0)
        };
        assert!(hold(hold(Log::mysql(), 0.0), 2.01).assess().findings[0].evidence.concat().contains("session 1 (shop"));
    }
}
