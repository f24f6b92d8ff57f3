use super::evidence::{Evidence, TableSet};
use super::shared::episodes::{Basis, Cause, has_rows, split};
use super::shared::polls::{self, CostlyPolling};
use super::shared::{advice, ddl};
use super::{Assessment, Confidence, Finding, Rule};
use crate::lang::{Lang, Text, say};
use crate::quartz::{Fit, Table};
use crate::wording::{count, duration};

pub static RULE: Rule = Rule {
    id: "poll-full-scan",
    title: Text("The trigger poll scans the whole table", "触发器轮询发生全表扫描"),
    detects: Text(
        "Quartz's poll on TRIGGER_STATE and NEXT_FIRE_TIME reads the whole TRIGGERS table, and an index would end that. It goes by rows examined, never by the server's own flag: MySQL reads every trigger through the primary key, and calls that no scan. Without row counts it goes by time, against that of a key lookup.",
        "Quartz 按 TRIGGER_STATE 和 NEXT_FIRE_TIME 轮询时扫描了整张 TRIGGERS 表，而加索引可以解决。判断依据是扫描行数，而不是服务器自己的标志：MySQL 会沿主键读完所有触发器，却不把它记为全表扫描。日志没有行数时，则把耗时与主键查询相比较。",
    ),
    hurts: Text(
        "Every node polls once for each batch that it fires. So the scan delays every firing, holds a pooled connection meanwhile, and gets slower with each trigger added.",
        "每个节点每触发一批就轮询一次。全表扫描因此拖慢每一次触发，期间一直占用连接，而且触发器越多越慢。",
    ),
    remedy: Text(
        "Add a composite index on (SCHED_NAME, TRIGGER_STATE, NEXT_FIRE_TIME). For Java on PostgreSQL the last part must be the expression (NEXT_FIRE_TIME::numeric). Do not run Quartz's table script again to get its indexes: it drops the tables first.",
        "建立 (SCHED_NAME, TRIGGER_STATE, NEXT_FIRE_TIME) 复合索引。Java 配合 PostgreSQL 时，最后一列必须写成表达式 (NEXT_FIRE_TIME::numeric)。不要为了补索引而重跑 Quartz 的建表脚本：它会先删表。",
    ),
    causes: &[
        (
            "missing-index",
            Text(
                "No index has TRIGGER_STATE and then NEXT_FIRE_TIME.",
                "缺少先 TRIGGER_STATE 后 NEXT_FIRE_TIME 的复合索引。",
            ),
        ),
        (
            "numeric-cast",
            Text(
                "Java Quartz binds fire times as numeric, so PostgreSQL casts NEXT_FIRE_TIME in every row, and no shipped index can serve the poll.",
                "Java 版 Quartz 以 numeric 类型绑定触发时间，PostgreSQL 只能逐行转换 NEXT_FIRE_TIME，自带的索引全都用不上。",
            ),
        ),
        (
            "undetermined",
            Text(
                "This log cannot tell a missing index from a backlog of due triggers. Both make the poll read the whole table.",
                "仅凭这份日志无法区分是缺少索引，还是到期触发器积压：两者都会让轮询扫描全表。",
            ),
        ),
    ],
    check,
};

fn check(evidence: &Evidence, assessment: &mut Assessment) {
    let mut healthy_sets = 0;
    for set in &evidence.sets {
        for cause in [Cause::Unindexed, Cause::Undetermined] {
            assessment
                .findings
                .extend(CostlyPolling::of(set, cause).map(|costly| finding(&costly, cause, set, evidence)));
        }
        if let Some(health) = polls::health(&RULE, set, evidence) {
            assessment.health.push(health);
            healthy_sets += 1;
        }
    }
    assessment.polls_are_healthy =
        healthy_sets > 0 && healthy_sets == evidence.sets.iter().filter(|set| !set.classes.is_empty()).count();
}

fn finding(costly: &CostlyPolling, cause: Cause, set: &TableSet, evidence: &Evidence) -> Finding {
    let (lang, index) = (evidence.lang, set.poll_index(set.client()));
    let (cause, reason) = RULE.causes[if cause == Cause::Undetermined { 2 } else { usize::from(index.casts()) }];
    let confidence = match costly.basis {
        Basis::NoIndexInPlan | Basis::NoIndexInSchema => Confidence::Confirmed,
        Basis::Nothing => Confidence::Possible,
        _ => Confidence::Likely,
    };
    let columns = index.column_list();
    let remedy = match set.fit(Table::Triggers, &index) {
        Some(Fit::Serves) => say!(
            lang,
            "None now: the schema already has an index on ({columns}).",
            "目前无需处理：表结构中已经有 ({columns}) 索引。"
        ),
        Some(Fit::Unusable) if !index.casts() => say!(
            lang,
            "An index on ({columns}) exists, but the planner cannot use it. Make it visible, or add a plain one.",
            "({columns}) 索引虽然存在，但优化器用不上。请把它设为可见，或另建一个普通索引。"
        ),
        _ if confidence == Confidence::Possible => say!(
            lang,
            "Run the check. If no index has ({columns}), run the fix. If one has, see `qrtz-digest explain trigger-backlog`.",
            "先执行检查 SQL。若没有 ({columns}) 索引，就执行修复 SQL；若已有，请看 `qrtz-digest explain trigger-backlog`。"
        ),
        _ if costly.stopped_at.is_some() => say!(
            lang,
            "The index may have been added since. If not, add one on ({columns}); the fix does nothing where it exists.",
            "索引可能已经补上。若还没有，请在 ({columns}) 上建索引；索引已存在时修复 SQL 不做任何事。"
        ),
        _ => advice::add_index(set, Table::Triggers, &columns, lang),
    };
    Finding {
        cause,
        confidence,
        reason: reason.get(lang).to_owned(),
        remedy,
        expected: say!(
            lang,
            "Each poll reads only the triggers that are due, however large the table grows.",
            "每次轮询只读取到期的触发器，与表的大小无关。"
        ),
        fixes: ddl::add_index(set, Table::Triggers, &index).into_iter().collect(),
        ..costly.finding(&RULE, set, evidence, why(costly, index.casts(), lang))
    }
}

fn why(costly: &CostlyPolling, casts: bool, lang: Lang) -> Vec<String> {
    let counts = &costly.costs.counts;
    let counted = (split(counts).0.calls > 0).then(|| {
        let cost = match has_rows(counts) {
            true => say!(lang, "read {rows} rows", "扫描了 {rows} 行", rows = count(counts.heavy.mean_examined())),
            false => say!(lang, "took {time}", "耗时 {time}", time = duration(counts.slow.typical_us())),
        };
        say!(
            lang,
            "At the same time misfire-count {cost} too. With the index it would be cheap.",
            "同一时段的 misfire-count 也{cost}；如果有索引，它的开销本应很小。"
        )
    });
    let proof = match costly.basis {
        Basis::NoIndexInSchema => {
            say!(lang, "The schema has no index that can serve the poll.", "表结构中没有可供轮询使用的索引。")
        }
        Basis::NoIndexInPlan if casts => say!(
            lang,
            "The plan tests (next_fire_time)::numeric row by row.",
            "执行计划显示逐行判断 (next_fire_time)::numeric。"
        ),
        Basis::NoIndexInPlan => say!(
            lang,
            "The logged plan has no index on these columns to choose from.",
            "日志中的执行计划显示这两列上没有可用索引。"
        ),
        _ if costly.basis != Basis::Nothing && costly.costs.polls.flags.none_matched => say!(
            lang,
            "Polls scanned even when they found nothing due, so it is no backlog.",
            "没有到期触发器时轮询照样扫描，因此不是积压。"
        ),
        Basis::Nothing => say!(
            lang,
            "No misfire-count from that time is in the log, and it is what tells the causes apart.",
            "日志中没有同一时段的 misfire-count，而它正是区分原因的依据。"
        ),
        _ => say!(
            lang,
            "A backlog that is over a minute old looks the same; the check tells them apart.",
            "持续一分钟以上的积压也会有同样的表现，可用检查 SQL 区分。"
        ),
    };
    counted.into_iter().chain([proof]).collect()
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::{COUNT, DOTNET_POLL, Log, POLL, READ};

    #[test]
    fn fires_when_the_count_scans_along_with_the_poll() {
        let log = Log::mysql().rows(COUNT, 0, 20_000, 1).every_second(POLL, 1..20, 20_000, 1);
        assert_eq!(log.findings(), ["poll-full-scan:missing-index likely"]);
    }

    #[test]
    fn an_old_backlog_is_ruled_out_only_by_a_poll_that_found_nothing() {
        let evidence = |sent| {
            let log = Log::mysql().rows(COUNT, 0, 20_000, 1).every_second(POLL, 1..20, 20_000, sent);
            log.assess().findings[0].evidence.concat()
        };
        assert!(evidence(1).contains("over a minute old looks the same"));
        assert!(evidence(0).contains("so it is no backlog"));
    }

    #[test]
    fn scans_that_are_hours_apart_are_not_called_healthy() {
        let log = |scans| {
            (1..=scans).fold(Log::mysql().every_second(POLL, 0..100, 9, 1), |log, hour| {
                log.rows(POLL, hour * 3600, 900_000, 1)
            })
        };
        assert_eq!(log(9).findings(), ["poll-full-scan:undetermined possible"]);
        assert!(log(2).findings().is_empty() && !log(2).assess().polls_are_healthy);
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
        assert!(log(50).findings().is_empty() && !log(50).assess().polls_are_healthy);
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
        assert!(log.assess().findings[0].evidence.concat().contains("stopped at 2025-03-04 00:00:23 UTC"));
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
        assert!(!log.assess().polls_are_healthy, "outliers over a threshold are no evidence of health either");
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
        let assessment =
            Log::mysql().rows(&hostile(COUNT), 0, 20_000, 1).every_second(&hostile(POLL), 1..20, 20_000, 1).assess();
        assert!(assessment.findings[0].fixes.is_empty() && assessment.findings[0].check_sql.is_empty());
        assert!(assessment.findings[0].remedy.contains("by hand"));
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
        assert!(polls(0.05).assess().polls_are_healthy);
        assert!(polls(0.5).findings().is_empty() && !polls(0.5).assess().polls_are_healthy);
    }
}
