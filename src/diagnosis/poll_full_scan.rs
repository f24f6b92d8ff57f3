use super::cause::Cause;
use super::evidence::episodes::{Basis, Diagnosis};
use super::evidence::{Evidence, TableSet};
use super::finding::{Confidence, Finding, Outcome};
use super::rule::Rule;
use super::sentences::polls::{CountCost, PollProof, PollRemedy};
use super::sentences::{Observation, boxed};
use super::shared::advice;
use super::shared::polls::{self, CostlyPolling};
use super::sql::ddl;
use crate::lang::Text;
use crate::quartz::{Fit, Table};

pub static RULE: Rule = Rule {
    id: "poll-full-scan",
    title: Text("The trigger poll scans the whole table", "触发器轮询发生全表扫描"),
    detects: Text(
        "Quartz's poll on TRIGGER_STATE and NEXT_FIRE_TIME reads the whole TRIGGERS table, and an index would prevent that. The rule uses rows examined, and not the server's full-scan flag, because MySQL does not set that flag when it reads every trigger through the primary key. Without row counts, the rule compares the poll's time with that of a key lookup. A snapshot confirms it: the table has --scan-rows triggers or more, and no index that can serve the poll.",
        "Quartz 按 TRIGGER_STATE 和 NEXT_FIRE_TIME 轮询时扫描了整张 TRIGGERS 表，而加索引可以解决。判断依据是扫描行数，而不是服务器自己的标志：MySQL 会沿主键读完所有触发器，却不把它记为全表扫描。日志没有行数时，则把耗时与主键查询相比较。快照可以直接确认：表中的触发器不少于 --scan-rows 个，却没有可供轮询使用的索引。",
    ),
    hurts: Text(
        "Every node polls once for each batch that it fires. So the scan delays every firing, holds a pooled connection meanwhile, and gets slower with each trigger added.",
        "每个节点每触发一批就轮询一次。全表扫描因此拖慢每一次触发，期间一直占用连接，而且触发器越多越慢。",
    ),
    remedy: Text(
        "Add a composite index on (SCHED_NAME, TRIGGER_STATE, NEXT_FIRE_TIME). For Java on PostgreSQL the last part must be the expression (NEXT_FIRE_TIME::numeric). Do not run Quartz's table script again to get its indexes: it drops the tables first.",
        "建立 (SCHED_NAME, TRIGGER_STATE, NEXT_FIRE_TIME) 复合索引。Java 配合 PostgreSQL 时，最后一列必须写成表达式 (NEXT_FIRE_TIME::numeric)。不要为了补索引而重跑 Quartz 的建表脚本：它会先删表。",
    ),
    causes: &[Cause::MissingIndex, Cause::NumericCast, Cause::ScanOrBacklog],
};

pub const EXPECTED: Text = Text(
    "Each poll reads only the triggers that are due, however large the table grows.",
    "每次轮询只读取到期的触发器，与表的大小无关。",
);

pub fn check(evidence: &Evidence) -> Outcome {
    let mut outcome = Outcome::default();
    for set in &evidence.sets {
        let unindexed = if set.poll_index(set.client()).casts() { Cause::NumericCast } else { Cause::MissingIndex };
        for (diagnosis, cause) in [(Diagnosis::Unindexed, unindexed), (Diagnosis::Undetermined, Cause::ScanOrBacklog)] {
            outcome
                .findings
                .extend(CostlyPolling::of(set, diagnosis).map(|costly| finding(&costly, cause, set, evidence)));
        }
        outcome.health.extend(polls::health(&RULE, set, evidence));
    }
    outcome
}

fn finding(costly: &CostlyPolling, cause: Cause, set: &TableSet, evidence: &Evidence) -> Finding {
    let index = set.poll_index(set.client());
    let confidence = match costly.basis {
        Basis::NoIndexInPlan | Basis::NoIndexInSchema => Confidence::Confirmed,
        Basis::Nothing | Basis::Intermittent | Basis::CountsAmbiguous => Confidence::Possible,
        _ => Confidence::Likely,
    };
    let columns = index.column_list();
    let remedy = match set.fit(Table::Triggers, &index) {
        Some(Fit::Serves) => boxed(PollRemedy::IndexExists { columns }),
        Some(_) if confidence == Confidence::Confirmed => advice::add_index(set, Table::Triggers, &index),
        _ if confidence == Confidence::Possible => boxed(PollRemedy::CheckFirst { columns }),
        _ if costly.stopped_at.is_some() => boxed(PollRemedy::MayBeFixed { columns }),
        _ => advice::add_index(set, Table::Triggers, &index),
    };
    Finding {
        confidence,
        remedy: vec![remedy],
        expected: Some(EXPECTED),
        fixes: ddl::add_index(set, Table::Triggers, &index).into_iter().collect(),
        ..costly.finding(&RULE, cause, set, evidence, why(costly, index.casts()))
    }
}

fn why(costly: &CostlyPolling, casts: bool) -> Vec<Observation> {
    let counts = &costly.costs.counts;
    let cost = match counts.has_rows() {
        true => CountCost::Rows { rows: counts.heavy.mean_examined() },
        false => CountCost::Time { time: counts.slow.typical_us().into() },
    };
    let counted = (counts.scanning().calls > 0)
        .then(|| Observation::in_log(PollProof::CountScansToo { cost }, counts.scanning().span));
    let proof = match costly.basis {
        Basis::NoIndexInSchema => Observation::in_schema(PollProof::NoIndexInSchema),
        Basis::NoIndexInPlan if casts => costly.saw(PollProof::CastInPlan),
        Basis::NoIndexInPlan => costly.saw(PollProof::NoIndexInPlan),
        Basis::Nothing => costly.saw(PollProof::NoCount),
        Basis::CountsAmbiguous => costly.saw(PollProof::CountsAmbiguous),
        Basis::Intermittent => costly.saw(PollProof::Intermittent),
        _ if costly.costs.polls.flags.none_matched => costly.saw(PollProof::NothingDue),
        _ => costly.saw(PollProof::OldBacklogIsAlike),
    };
    counted.into_iter().chain([proof]).collect()
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::{COUNT, DOTNET_POLL, Log, POLL, READ};

    #[test]
    fn fires_when_the_count_scans_along_with_the_poll() {
        let log = Log::mysql().rows(COUNT, 0, 20_000, 1).every_second(POLL, 1..20, 20_000, 1);
        assert_eq!(log.findings(), ["poll-full-scan:missing-index likely"]);
    }

    #[test]
    fn an_old_backlog_is_ruled_out_only_by_a_poll_that_found_nothing() {
        let evidence = |sent| {
            let log = Log::mysql().rows(COUNT, 0, 20_000, 1).every_second(POLL, 1..20, 20_000, sent);
            log.evidence()
        };
        assert!(evidence(1).contains("over a minute old looks the same"));
        assert!(evidence(0).contains("so the cause is not a backlog"));
    }

    #[test]
    fn scans_that_are_hours_apart_are_not_called_healthy() {
        let log = |scans| {
            (1..=scans).fold(Log::mysql().every_second(POLL, 0..100, 9, 1), |log, hour| {
                log.rows(POLL, hour * 3600, 900_000, 1)
            })
        };
        assert_eq!(log(9).findings(), ["poll-full-scan:undetermined possible"]);
        let passing = Log::mysql().every_second(POLL, 0..100, 9, 1).rows(POLL, 100, 900_000, 1).every_second(
            POLL,
            101..200,
            9,
            1,
        );
        assert!(passing.findings().is_empty() && !passing.is_healthy());
    }

    #[test]
    fn polls_that_crawl_are_not_hidden_by_more_quick_ones() {
        let log = |every: u32| {
            (0..300).fold(Log::postgres(), |log, second| {
                log.timed(POLL, second.into(), if second % every == 0 { 300.0 } else { 0.05 }).timed(
                    READ,
                    second.into(),
                    0.03,
                )
            })
        };
        assert_eq!(log(3).findings().len(), 1);
        assert!(log(50).findings().is_empty() && !log(50).is_healthy());
    }

    #[test]
    fn a_scan_of_a_tiny_table_is_the_best_plan() {
        assert!(Log::mysql().rows(COUNT, 0, 28, 1).every_second(POLL, 1..20, 28, 1).findings().is_empty());
    }

    #[test]
    fn without_a_count_the_cause_is_undetermined() {
        assert_eq!(
            Log::mysql().every_second(POLL, 1..20, 20_000, 1).findings(),
            ["poll-full-scan:undetermined possible"]
        );
    }

    #[test]
    fn a_cheap_count_just_after_the_fix_is_no_backlog() {
        let before = Log::mysql().rows(COUNT, 0, 20_000, 1).every_second(POLL, 1..24, 20_000, 1);
        let log = before.rows(COUNT, 25, 0, 1).every_second(POLL, 26..60, 9, 1);
        assert_eq!(log.findings(), ["poll-full-scan:missing-index likely"]);
        assert!(log.evidence().contains("stopped at 2025-03-04 00:00:23 UTC"));
    }

    #[test]
    fn a_small_scheduler_in_the_same_tables_does_not_hide_a_large_one() {
        let (small_poll, small_count) = (POLL.replace("main", "small"), COUNT.replace("main", "small"));
        let log = Log::mysql().rows(COUNT, 0, 20_000, 1).every_second(POLL, 1..9, 20_000, 1);
        let log = log.rows(&small_count, 3, 20, 1).every_second(&small_poll, 1..200, 20, 1);
        assert_eq!(log.findings(), ["poll-full-scan:missing-index likely"]);
    }

    #[test]
    fn on_postgres_the_fix_depends_on_the_client() {
        let slow = |poll| {
            (1..20).fold(Log::postgres().timed(COUNT, 0.0, 7.0), |log, second| {
                log.timed(poll, second.into(), 7.0).timed(READ, second.into(), 0.03)
            })
        };
        assert_eq!(slow(POLL).findings(), ["poll-full-scan:numeric-cast likely"]);
        assert_eq!(slow(DOTNET_POLL).findings(), ["poll-full-scan:missing-index likely"]);
        assert!(!slow(DOTNET_POLL).assess().findings[0].fixes[0].sql.contains("numeric"));
    }

    #[test]
    fn polls_as_slow_as_everything_else_are_no_scan() {
        let log = (1..20)
            .fold(Log::postgres(), |log, second| log.timed(POLL, second.into(), 30.0).timed(READ, second.into(), 25.0));
        assert!(log.findings().is_empty());
        assert!(!log.is_healthy(), "outliers over a threshold are no evidence of health either");
    }

    #[test]
    fn the_schema_settles_the_cause() {
        let log = || Log::mysql().every_second(POLL, 1..20, 20_000, 1);
        assert_eq!(log().with_triggers_keys("").findings(), ["poll-full-scan:missing-index confirmed"]);
        assert_eq!(
            log().with_triggers_keys(", KEY k (TRIGGER_STATE, NEXT_FIRE_TIME)").findings(),
            ["trigger-backlog:due likely"]
        );
    }

    #[test]
    fn quartz_1_8_gets_an_index_without_sched_name() {
        let old = |sql: &str| sql.replace("SCHED_NAME = 'main' AND ", "");
        let assessment =
            Log::mysql().rows(&old(COUNT), 0, 20_000, 1).every_second(&old(POLL), 1..20, 20_000, 1).assess();
        assert!(assessment.findings[0].fixes[0].sql.contains("(TRIGGER_STATE, NEXT_FIRE_TIME)"));
        assert!(!assessment.findings[0].fixes[0].sql.contains("SCHED_NAME"));
    }

    #[test]
    fn a_name_that_is_not_plain_never_reaches_sql() {
        let hostile = |sql: &str| sql.replace("QRTZ_TRIGGERS", "`x'; DROP TABLE t; -- QRTZ_TRIGGERS`");
        let log = Log::mysql().rows(&hostile(COUNT), 0, 20_000, 1).every_second(&hostile(POLL), 1..20, 20_000, 1);
        let assessment = log.assess();
        assert!(assessment.findings[0].fixes.is_empty() && assessment.findings[0].check_sql.is_empty());
        assert!(log.remedy().contains("by hand"));
    }

    #[test]
    fn on_postgres_slow_polls_alone_may_be_a_backlog_on_a_fixed_table() {
        let log = (1..20).fold(Log::postgres(), |log, second| log.timed(POLL, second.into(), 17.0));
        assert_eq!(log.findings(), ["poll-full-scan:undetermined possible"]);
    }

    #[test]
    fn a_newer_dump_makes_no_backlog_of_polls_that_found_nothing_due() {
        let log = Log::mysql().rows(COUNT, 0, 20_000, 1).every_second(POLL, 1..20, 20_000, 0);
        let log = log.with_triggers_keys(", KEY k (TRIGGER_STATE, NEXT_FIRE_TIME)");
        assert_eq!(log.findings(), ["poll-full-scan:missing-index likely"]);
    }

    #[test]
    fn a_time_between_a_lookup_and_a_clear_scan_is_not_called_healthy() {
        let polls = |ms| {
            (1..20).fold(Log::postgres(), |log, second| {
                log.timed(POLL, second.into(), ms).timed(READ, second.into(), 0.02)
            })
        };
        assert!(polls(0.05).is_healthy());
        assert!(polls(0.5).findings().is_empty() && !polls(0.5).is_healthy());
    }

    #[test]
    fn polls_of_a_tenth_of_a_second_are_critical() {
        let log = |ms| (1..20).fold(Log::postgres(), |log, second| log.timed(POLL, second.into(), ms));
        assert_eq!([90.0, 110.0].map(|ms| log(ms).is_critical()), [false, true]);
    }

    #[test]
    fn a_slow_minority_is_a_problem_of_unknown_cause_or_at_least_no_health() {
        let log = |interval_s: u32, slow_in_ten: u32| {
            (0..200).fold(Log::postgres(), |log, poll| {
                let (at, ms) = (f64::from(poll * interval_s), if poll % 10 < slow_in_ten { 80.0 } else { 0.05 });
                log.timed(POLL, at, ms).timed(READ, at, 0.03).timed(COUNT, at, 0.05)
            })
        };
        for interval_s in [1, 25] {
            assert_eq!(log(interval_s, 4).findings(), ["poll-full-scan:undetermined possible"]);
            assert!(log(interval_s, 0).is_healthy() && !log(interval_s, 1).is_healthy());
        }
    }

    #[test]
    fn slow_bind_steps_and_rows_that_were_not_counted_defeat_health() {
        let bind =
            format!("2025-03-04 00:01:00.000 UTC [7] scheduler@jobs LOG:  duration: 300.000 ms  bind S_1: {POLL}\n");
        assert!(!Log::healthy_postgres().raw(&bind.repeat(5)).is_healthy());
        let uncounted = (0..9).fold(Log::mysql(), |log, poll| log.record(POLL, f64::from(poll * 6), 5000.0, (0, 1)));
        assert_eq!(uncounted.findings(), ["poll-full-scan:undetermined possible"]);
    }

    #[test]
    fn fire_times_tell_the_client_and_a_limit_does_not() {
        let cause = |poll: &str, time: &str| {
            let poll = poll.replace("<= 9", &format!("<= {time}"));
            (1..20)
                .fold(Log::postgres().timed(COUNT, 0.0, 7.0), |log, second| log.timed(&poll, second.into(), 7.0))
                .findings()
        };
        assert_eq!(cause(POLL, "638766432000000000"), ["poll-full-scan:missing-index likely"]);
        assert_eq!(cause(&format!("{POLL} LIMIT 1"), "1741046400000"), ["poll-full-scan:numeric-cast likely"]);
    }

    #[test]
    fn the_cast_and_a_backlog_are_both_reported() {
        let plan = |second| {
            format!(
                "2025-03-04 00:00:0{second}.000 UTC [7] scheduler@jobs LOG:  duration: 90.000 ms  plan:\n\tQuery Text: {POLL}\n\
             \tSeq Scan on qrtz_triggers  (cost=0..1 rows=1) (actual rows=5000 loops=1)\n\
             \t  Filter: ((next_fire_time)::numeric <= 9)\n\t  Rows Removed by Filter: 900000\n"
            )
        };
        let log = (0..5).fold(Log::postgres(), |log, second| log.raw(&plan(second)));
        assert_eq!(log.findings(), ["poll-full-scan:numeric-cast confirmed", "trigger-backlog:due confirmed"]);
    }
}
