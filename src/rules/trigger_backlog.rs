use super::evidence::{Evidence, TableSet};
use super::shared::advice;
use super::shared::episodes::{Basis, Cause, has_rows};
use super::shared::polls::{self, CostlyPolling};
use super::{Assessment, Confidence, Finding, Health, Rule, Severity};
use crate::lang::{Text, say};
use crate::quartz::{Fit, Operation, Table};
use crate::wording::{count, duration};

pub static RULE: Rule = Rule {
    id: "trigger-backlog",
    title: Text("Triggers are piling up", "触发器积压"),
    detects: Text(
        "Polling reads many rows because many triggers are waiting to fire. The index exists: misfire-count is cheap while the poll scans, or the plan uses it. In a misfire storm, misfire-scan runs again and again.",
        "轮询读取大量行，是因为等待触发的触发器本来就很多。索引是存在的：轮询扫描期间 misfire-count 开销很小，或者执行计划已经用上了索引。发生 misfire 风暴时，misfire-scan 会反复执行。",
    ),
    hurts: Text(
        "Jobs start late. Each poll sorts the whole backlog to take a few triggers from it, so the backlog slows its own clearing.",
        "任务延迟启动。每次轮询都要把整个积压排序，却只取走几个，积压越多消化得越慢。",
    ),
    remedy: Text(
        "No index helps. Fire in batches, give the scheduler enough worker threads, and spread the fire times.",
        "加索引没有用。应改为批量触发、配足工作线程，并把触发时间错开。",
    ),
    causes: &[
        (
            "due",
            Text(
                "Many triggers are due at once, and the scheduler fires them more slowly than they come due.",
                "大量触发器同时到期，调度器来不及触发。",
            ),
        ),
        (
            "misfired",
            Text(
                "Many triggers have missed their time, usually after an outage. Quartz works them off 20 at a time while it holds the lock.",
                "大量触发器错过了触发时间（多见于停机之后）。Quartz 持锁处理它们，每轮只处理 20 个。",
            ),
        ),
    ],
    check,
};

fn check(evidence: &Evidence, assessment: &mut Assessment) {
    for set in &evidence.sets {
        assessment.findings.extend(CostlyPolling::of(set, Cause::Misfired).map(|costly| storm(&costly, set, evidence)));
        assessment.findings.extend(CostlyPolling::of(set, Cause::Due).map(|costly| backlog(&costly, set, evidence)));
        assessment
            .health
            .extend(polls::health(&RULE, set, evidence).map(|health| Health { summary: String::new(), ..health }));
    }
}

fn backlog(costly: &CostlyPolling, set: &TableSet, evidence: &Evidence) -> Finding {
    let (lang, client) = (evidence.lang, set.client());
    let why = match costly.basis {
        Basis::IndexInPlan => say!(
            lang,
            "The plan uses the index, and still finds that many rows.",
            "执行计划已经用上索引，匹配的行仍然这么多。"
        ),
        Basis::ManyMatched => say!(
            lang,
            "Over {rows} triggers really were due.",
            "确实有超过 {rows} 个触发器到期。",
            rows = count(evidence.settings.scan_rows)
        ),
        Basis::CheapCount(cost) => {
            let cost = match has_rows(&costly.costs.polls) {
                true => say!(lang, "read {rows} rows", "只读了 {rows} 行", rows = count(cost)),
                false => say!(lang, "took {time}", "只用了 {time}", time = duration(cost)),
            };
            say!(
                lang,
                "At the same time misfire-count {cost}, so the index exists.",
                "同一时段的 misfire-count {cost}，可见索引是存在的。"
            )
        }
        Basis::IndexListed => say!(
            lang,
            "The plan lists the index, and passes it over as too many rows match.",
            "执行计划列出了该索引，但因匹配的行太多而没有选用。"
        ),
        Basis::IndexForced => say!(
            lang,
            "The poll forces the index with a hint, so the index exists.",
            "轮询语句用 FORCE INDEX 指定了该索引，可见索引是存在的。"
        ),
        Basis::IndexInSchema => say!(
            lang,
            "The schema has the index. This holds if it had it at the time of the log.",
            "表结构中已有该索引；此结论以日志期间索引就已存在为前提。"
        ),
        Basis::CheapBeforeAndAfter => say!(
            lang,
            "Polls were cheap before and after, so the index exists.",
            "此前和此后的轮询开销都很小，可见索引是存在的。"
        ),
        _ => say!(
            lang,
            "For over a minute of this no misfire-count was slow enough to be logged. Without the index it is as slow as the poll.",
            "其间一分多钟都没有 misfire-count 慢到被记入日志；如果缺少索引，它会和轮询一样慢。"
        ),
    };
    let is_in_schema = set.fit(Table::Triggers, &set.poll_index(client)) == Some(Fit::Serves);
    let threads = advice::setting("threadPool.threadCount", client, lang);
    Finding {
        cause: "due",
        confidence: match costly.basis {
            Basis::IndexInPlan | Basis::ManyMatched => Confidence::Confirmed,
            Basis::CheapCount(_) if is_in_schema => Confidence::Confirmed,
            Basis::CountsUnlogged => Confidence::Possible,
            _ => Confidence::Likely,
        },
        reason: RULE.causes[0].1.get(lang).to_owned(),
        remedy: lang.sentences(&[
            say!(lang, "Add no index.", "不需要加索引。"),
            advice::fire_in_batches(client, lang),
            say!(
                lang,
                "If all workers are busy, raise {threads}, and the pool with it. Spread fire times over the minute.",
                "若工作线程全忙，调大 {threads}并相应扩大连接池。同时把触发时间错开。"
            ),
        ]),
        expected: say!(
            lang,
            "The check's `due` falls to a few, and polls are cheap again.",
            "检查 SQL 中的 due 降到个位数，轮询恢复正常。"
        ),
        ..costly.finding(&RULE, set, evidence, vec![why])
    }
}

fn storm(costly: &CostlyPolling, set: &TableSet, evidence: &Evidence) -> Finding {
    // Java's default misfireThreshold. A storm that outlasts it makes the triggers that wait behind it misfire too.
    const SELF_FEEDING_US: u64 = 60_000_000;
    let (lang, scans) = (evidence.lang, &costly.costs.scans);
    let (runs, length_us) = (scans.runs(), costly.episodes.iter().map(|episode| episode.span.length_us()).sum());
    let (calls, length, mean) = (count(runs.calls), duration(length_us), duration(runs.mean_us()));
    let summary = match scans.heavy.mean_sent() {
        sent if sent >= evidence.settings.scan_rows => {
            let sent = count(sent);
            say!(
                lang,
                "misfire-scan ran {calls} times in {length} and fetched {sent} late triggers each time",
                "misfire-scan 在 {length} 内执行了 {calls} 次，每次取回 {sent} 个错过的触发器"
            )
        }
        _ => say!(
            lang,
            "misfire-scan ran {calls} times in {length}, where once a minute is the most in health",
            "misfire-scan 在 {length} 内执行了 {calls} 次，正常情况下每分钟最多一次"
        ),
    };
    let cost = say!(
        lang,
        "Each took {mean}. With so many late rows the poll and misfire-count can scan with or without an index, so this says nothing of indexes.",
        "每次耗时 {mean}。错过的触发器这么多时，有没有索引，轮询和 misfire-count 都可能扫描全表，因此无法据此判断索引。"
    );
    let batch = advice::setting("jobStore.maxMisfiresToHandleAtATime", set.client(), lang);
    let base = costly.finding(&RULE, set, evidence, Vec::new());
    Finding {
        cause: "misfired",
        severity: if length_us >= SELF_FEEDING_US { Severity::Critical } else { Severity::Warning },
        confidence: if costly.basis == Basis::ManyMatched { Confidence::Confirmed } else { Confidence::Likely },
        query_id: set.class(Operation::MisfireScan).map(|class| class.query_id),
        calls: Some(runs.calls),
        time_us: Some(runs.time_us),
        figures: polls::figures(scans),
        summary,
        evidence: [cost].into_iter().chain(costly.context(set, evidence, &base.periods)).collect(),
        reason: RULE.causes[1].1.get(lang).to_owned(),
        remedy: say!(
            lang,
            "No index ends this. Find out why the scheduler stopped or fell behind. To clear a large backlog in fewer scans, raise {batch} from 20 to a few hundred; each pass then holds the lock longer. Only a log from after the storm can show whether the poll lacks its index.",
            "加索引解决不了这个问题。先查明调度器为何停止或落后。若想用更少的扫描消化积压，可把 {batch}从 20 调到几百，代价是每轮持锁时间变长。轮询是否缺少索引，要等风暴过后再分析日志才能判断。"
        ),
        expected: say!(
            lang,
            "The check's `over_a_minute_late` falls to 0, and misfire-scan stops.",
            "检查 SQL 中的 over_a_minute_late 降到 0，misfire-scan 不再执行。"
        ),
        ..base
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::{COUNT, Log, POLL, SCAN};

    #[test]
    fn fires_when_the_count_is_cheap_while_the_poll_scans() {
        let log = Log::mysql().rows(COUNT, 0, 0, 1).every_second(POLL, 1..20, 20_000, 1);
        assert_eq!(log.findings(), ["trigger-backlog:due likely"]);
        assert!(log.assess().findings[0].fixes.is_empty());
    }

    #[test]
    fn an_old_backlog_is_known_by_its_first_minute() {
        let log =
            Log::mysql().rows(COUNT, 2, 3800, 1).rows(COUNT, 62, 100_000, 1).every_second(POLL, 1..130, 100_000, 1);
        assert_eq!(log.findings(), ["trigger-backlog:due likely"]);
    }

    #[test]
    fn a_cheap_count_from_before_the_index_was_dropped_is_no_backlog() {
        let healthy = Log::mysql().rows(COUNT, 0, 0, 1).every_second(POLL, 1..5, 9, 1);
        let log = healthy.every_second(POLL, 6..90, 20_000, 1).rows(COUNT, 60, 20_000, 1);
        assert_eq!(log.findings(), ["poll-full-scan:missing-index likely"]);
    }

    #[test]
    fn a_poll_that_forces_the_index_has_it() {
        let hinted = |sql: &str| sql.replace("TRIGGERS", "TRIGGERS t FORCE INDEX (IDX_QRTZ_T_NFT_ST)");
        let log = Log::mysql().rows(&hinted(COUNT), 0, 20_000, 1).every_second(&hinted(POLL), 1..20, 20_000, 1);
        assert_eq!(log.findings(), ["trigger-backlog:due likely"]);
    }

    #[test]
    fn a_burst_between_cheap_polls_is_a_backlog() {
        let log = Log::mysql().every_second(POLL, 0..20, 9, 1).every_second(POLL, 20..40, 20_000, 1).every_second(
            POLL,
            40..60,
            9,
            1,
        );
        assert_eq!(log.findings(), ["trigger-backlog:due likely"]);
    }

    #[test]
    fn a_storm_is_found_even_where_the_poll_is_cheap() {
        let log = Log::mysql()
            .every_second(SCAN, 0..20, 26_000, 6000)
            .every_second(COUNT, 0..20, 20_000, 1)
            .every_second(POLL, 0..20, 9, 1);
        assert_eq!(log.findings(), ["trigger-backlog:misfired confirmed"]);
    }

    #[test]
    fn a_storm_does_not_hide_the_missing_index_after_it() {
        let log = Log::mysql()
            .every_second(SCAN, 0..20, 26_000, 6000)
            .every_second(POLL, 0..200, 20_000, 1)
            .rows(COUNT, 80, 20_000, 1);
        assert_eq!(log.findings(), ["poll-full-scan:missing-index likely", "trigger-backlog:misfired confirmed"]);
    }

    #[test]
    fn a_few_misfires_each_minute_are_no_storm() {
        let log =
            (0..30).fold(Log::mysql(), |log, minute| log.rows(SCAN, minute * 60, 3, 3).rows(POLL, minute * 60, 9, 1));
        assert!(log.findings().is_empty());
    }
}
