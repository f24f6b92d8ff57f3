use super::cause::Cause;
use super::evidence::episodes::{Basis, Diagnosis};
use super::evidence::{Evidence, TableSet};
use super::finding::{Confidence, Finding, Outcome, Proof};
use super::rule::Rule;
use super::sentences::polls::{CountCost, PollCost, PollProof, PollRemedy};
use super::sentences::{Observation, Setting, boxed};
use super::shared::advice;
use super::shared::polls::{self, CostlyPolling};
use crate::lang::Text;
use crate::quartz::{Fit, Operation, Table};

pub static RULE: Rule = Rule {
    id: "trigger-backlog",
    title: Text("Triggers are piling up", "触发器积压"),
    detects: Text(
        "Polling reads many rows because many triggers are waiting to fire. The index exists: misfire-count is cheap while the poll scans, or the plan uses it. In a misfire storm, misfire-scan runs again and again. A snapshot shows a backlog if the scheduler is firing, and at both its start and its end at least --scan-rows triggers are due, or 20 are over a minute late.",
        "轮询读取大量行，是因为等待触发的触发器本来就很多。索引是存在的：轮询扫描期间 misfire-count 开销很小，或者执行计划已经用上了索引。发生 misfire 风暴时，misfire-scan 会反复执行。快照中的判断标准：调度器在工作，而快照开始和结束时都有至少 --scan-rows 个触发器到期，或有 20 个延迟一分钟以上。",
    ),
    hurts: Text(
        "Jobs start late. Each poll sorts the whole backlog to take a few triggers from it, so a larger backlog is cleared more slowly.",
        "任务延迟启动。每次轮询都要把整个积压排序，却只取走几个，积压越多消化得越慢。",
    ),
    remedy: Text(
        "An index will not help. Fire in batches, give the scheduler enough worker threads, and spread the fire times.",
        "加索引没有用。应改为批量触发、配足工作线程，并把触发时间错开。",
    ),
    causes: &[Cause::Due, Cause::Misfired],
};

pub fn check(evidence: &Evidence) -> Outcome {
    let mut outcome = Outcome::default();
    for set in &evidence.sets {
        outcome
            .findings
            .extend(CostlyPolling::of(set, Diagnosis::Misfired).map(|costly| storm(&costly, set, evidence)));
        outcome.findings.extend(CostlyPolling::of(set, Diagnosis::Due).map(|costly| backlog(&costly, set, evidence)));
        outcome.health.extend(polls::health(&RULE, set, evidence).map(|health| Proof { is_notable: false, ..health }));
    }
    outcome
}

fn why(costly: &CostlyPolling, scan_rows: u64) -> Observation {
    costly.saw(match costly.basis {
        Basis::IndexInSchema => return Observation::in_schema(PollProof::IndexInSchema),
        Basis::IndexInPlan => PollProof::IndexInPlan,
        Basis::ManyMatched => PollProof::ManyDue { rows: scan_rows },
        Basis::CheapCount(rows) if costly.costs.polls.has_rows() => {
            PollProof::CheapCount { cost: CountCost::Rows { rows } }
        }
        Basis::CheapCount(time_us) => PollProof::CheapCount { cost: CountCost::Time { time: time_us.into() } },
        Basis::IndexListed => PollProof::IndexListed,
        Basis::IndexForced => PollProof::IndexForced,
        Basis::CheapBeforeAndAfter => PollProof::CheapBeforeAndAfter,
        _ => PollProof::CountsUnlogged,
    })
}

fn backlog(costly: &CostlyPolling, set: &TableSet, evidence: &Evidence) -> Finding {
    let client = set.client();
    let is_in_schema = set.fit(Table::Triggers, &set.poll_index(client)) == Some(Fit::Serves);
    let confidence = match costly.basis {
        Basis::IndexInPlan | Basis::ManyMatched => Confidence::Confirmed,
        Basis::CheapCount(_) if is_in_schema => Confidence::Confirmed,
        // These rest on a statement's absence, and a log with a threshold leaves statements out.
        Basis::CountsUnlogged | Basis::CountsLate => Confidence::Possible,
        _ => Confidence::Likely,
    };
    let lacks_index = set.polling.episodes.iter().any(|episode| episode.cause == Diagnosis::Unindexed);
    let no_index = (!lacks_index && confidence > Confidence::Possible).then(|| boxed(PollRemedy::NoIndex));
    let threads = PollRemedy::MoreThreads { threads: Setting { name: "threadPool.threadCount", client } };
    Finding {
        confidence,
        remedy: no_index.into_iter().chain([advice::fire_in_batches(client), boxed(threads)]).collect(),
        expected: Some(Text(
            "In the result of the check SQL, the number of due triggers falls to a few, and polls are cheap again.",
            "检查 SQL 中的 due 降到个位数，轮询恢复正常。",
        )),
        ..costly.finding(&RULE, Cause::Due, set, evidence, vec![why(costly, evidence.settings.scan_rows)])
    }
}

fn storm(costly: &CostlyPolling, set: &TableSet, evidence: &Evidence) -> Finding {
    // Java's default misfireThreshold. A storm that outlasts it makes the triggers that wait behind it misfire too.
    const SELF_FEEDING_US: u64 = 60_000_000;
    let (scans, runs) = (&costly.costs.scans, costly.costs.scans.runs());
    let length_us: u64 = costly.episodes.iter().map(|episode| episode.span.length_us()).sum();
    let (calls, length) = (runs.calls, length_us.into());
    let summary = match scans.heavy.mean_sent() {
        sent if sent >= evidence.settings.scan_rows => PollCost::StormRows { calls, length, sent },
        _ => PollCost::StormRate { calls, length },
    };
    let cost = costly.saw(PollCost::StormScan { mean: runs.mean_us().into() });
    let batch = Setting { name: "jobStore.maxMisfiresToHandleAtATime", client: set.client() };
    Finding {
        severity: costly.severity(length_us >= SELF_FEEDING_US),
        confidence: if costly.basis == Basis::ManyMatched { Confidence::Confirmed } else { Confidence::Likely },
        query_id: set.class(Operation::MisfireScan).map(|class| class.query_id),
        calls: Some(runs.calls),
        time_us: Some(runs.time_us),
        figures: polls::figures(scans),
        summary: costly.saw(summary),
        evidence: [cost].into_iter().chain(costly.context(set, evidence)).collect(),
        remedy: vec![boxed(PollRemedy::ClearMisfires { batch })],
        expected: Some(Text(
            "In the result of the check SQL, over_a_minute_late falls to 0, and misfire-scan stops.",
            "检查 SQL 中的 over_a_minute_late 降到 0，misfire-scan 不再执行。",
        )),
        ..costly.finding(&RULE, Cause::Misfired, set, evidence, Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::{COUNT, Log, POLL, SCAN};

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
            .rows(COUNT, 60, 20_000, 1);
        assert_eq!(log.findings(), ["poll-full-scan:missing-index likely", "trigger-backlog:misfired confirmed"]);
    }

    #[test]
    fn a_few_misfires_each_minute_are_no_storm() {
        let log =
            (0..30).fold(Log::mysql(), |log, minute| log.rows(SCAN, minute * 60, 3, 3).rows(POLL, minute * 60, 9, 1));
        assert!(log.findings().is_empty());
    }

    #[test]
    fn a_storm_of_a_minute_is_critical() {
        assert_eq!(
            [50, 70].map(|seconds| Log::mysql().every_second(SCAN, 0..seconds, 26_000, 6000).is_critical()),
            [false, true]
        );
    }

    #[test]
    fn a_count_that_a_threshold_may_have_hidden_gives_no_likely_cause() {
        let log = |count_s| Log::mysql().every_second(POLL, 0..120, 100_000, 1).rows(COUNT, count_s, 100_000, 1);
        assert_eq!(log(58).findings(), ["poll-full-scan:undetermined possible"]);
        assert_eq!(log(100).record(COUNT, 5000.0, 6.0, (9, 1)).findings(), ["trigger-backlog:due possible"]);
    }
}
