use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::scans::{self, Filter};

pub static RULE: Rule = Rule {
    id: "table-scan",
    title: Text("A statement scans a Quartz table", "语句扫描了 Quartz 的表"),
    detects: Text(
        "Any other statement reads far more rows of a Quartz table than it returns or changes, such as a detail table read without its key.",
        "其他语句扫描 Quartz 表的行数远多于返回或修改的行数，例如不带主键查询明细表。",
    ),
    thresholds: &[
        Threshold {
            source: Source::Log,
            measure: Text("The rows that a call examines", "一次执行扫描的行数"),
            value: Text(
                "--scan-rows, and 10 times those that it returns or changes",
                "--scan-rows，且达到返回或修改行数的 10 倍",
            ),
        },
        Threshold {
            source: Source::Log,
            measure: Text("Scans, for a warning", "级别为警告所需的扫描次数"),
            value: Text("3", "3 次"),
        },
    ],
    example: Text(
        "A statement in QRTZ_TRIGGERS took 74 ms on average, in 12 calls",
        "QRTZ_TRIGGERS 上的 12 次同类语句平均耗时 74 ms",
    ),
    hurts: Text(
        "No index serves the statement's filter. Its cost grows with the table, and if it runs under Quartz's lock, every node waits for it.",
        "语句的过滤条件没有可用的索引。开销随表增长；若它在 Quartz 的锁内执行，所有节点都要等它。",
    ),
    remedy: Text(
        "Filter on the whole primary key, SCHED_NAME included; the detail tables need no other index. Run counts and listings less often.",
        "按包含 SCHED_NAME 在内的完整主键过滤，明细表不需要其他索引。统计和列表类查询应降低执行频率。",
    ),
    check_title: Some(Text(
        "Other statements, and the detail tables, use the primary key",
        "其他语句和明细表都按键访问",
    )),
    is_about_statements: true,
    checks: &[check],
    ..Rule::DEFAULTS
};

sentences! {
    enum TableScanRemedy {
        MisfireSearch =>
            "Run the check SQL. If there is no index on TRIGGER_STATE and NEXT_FIRE_TIME, see `qrtz-digest explain poll-full-scan`. If many triggers are late, see `qrtz-digest explain trigger-backlog`. Quartz.NET 4 uses a better index hint.",
            "先执行检查 SQL。若没有 TRIGGER_STATE 和 NEXT_FIRE_TIME 的复合索引，见 `qrtz-digest explain poll-full-scan`；若错过的触发器很多，见 `qrtz-digest explain trigger-backlog`。Quartz.NET 4 已改用更合适的索引。";
    }
}

const MISFIRE_SEARCH: Text = Text(
    "The search for late triggers lacks the poll's index, or many triggers are late. Some Quartz.NET 3 releases also force it onto an index that serves it badly.",
    "查找错过的触发器时缺少轮询所需的索引，或者错过的触发器很多。部分 Quartz.NET 3 版本还会强制它使用不合适的索引。",
);

fn check(evidence: &Evidence) -> Claims {
    scans::check(&RULE, Filter::Other, evidence, |finding, suspects, set| {
        if !suspects.iter().all(|suspect| suspect.statement.operation.is_polling()) {
            return finding;
        }
        // The search for misfires scans, and no poll was seen to. Its SQL is Quartz's, so the usual advice does not fit.
        Finding {
            reason: MISFIRE_SEARCH,
            remedy: vec![boxed(TableScanRemedy::MisfireSearch)],
            check_sql: probes::poll(set, ""),
            ..finding
        }
    })
}

#[cfg(test)]
mod tests {

    use crate::diagnosis::testing::*;

    #[test]
    fn fires_for_a_detail_table_read_without_its_key_and_offers_no_index() {
        let log = Inputs::mysql().every_second(
            "SELECT * FROM QRTZ_SIMPLE_TRIGGERS WHERE TRIGGER_NAME = 'a'",
            0..5,
            20_000,
            1,
        );
        assert_eq!(log.findings(), ["table-scan confirmed"]);
        assert!(log.assess().findings[0].fixes.is_empty());
    }

    #[test]
    fn no_one_is_told_to_rewrite_the_search_for_misfires() {
        let log = Inputs::mysql().every_second(COUNT, 0..5, 20_000, 1);
        assert!(
            log.remedy().starts_with("Run the check")
                && log.assess().findings[0].check_sql.contains("over_a_minute_late")
        );
    }

    #[test]
    fn offers_the_shipped_index_that_quartz_relies_on() {
        let sql = "UPDATE QRTZ_TRIGGERS SET TRIGGER_STATE = 'BLOCKED' WHERE SCHED_NAME = 'main' AND JOB_NAME = 'a' AND JOB_GROUP = 'b'";
        assert!(
            Inputs::mysql().every_second(sql, 0..5, 20_000, 0).assess().findings[0].fixes[0]
                .sql
                .contains("(SCHED_NAME, JOB_NAME, JOB_GROUP)")
        );
    }

    #[test]
    fn pausing_a_large_group_and_slow_lookups_by_key_are_no_scans() {
        let pause =
            "UPDATE QRTZ_TRIGGERS SET TRIGGER_STATE = 'PAUSED' WHERE SCHED_NAME = 'main' AND TRIGGER_GROUP = 'b'";
        assert!(Inputs::mysql().every_second(pause, 0..5, 20_000, 0).findings().is_empty());
        assert!(
            (0..9).fold(Inputs::postgres(), |log, second| log.timed(READ, second.into(), 80.0)).findings().is_empty()
        );
    }

    #[test]
    fn a_slow_statement_and_a_schema_that_lacks_its_index_make_a_finding_with_a_fix() {
        let sql = "SELECT TRIGGER_NAME FROM QRTZ_TRIGGERS WHERE SCHED_NAME = 'main' AND CALENDAR_NAME = 'a'";
        let log = || (0..3).fold(Inputs::mysql(), |log, _| log.raw(&format!("# Query_time: 0.09\n{sql};\n")));
        assert!(log().findings().is_empty());
        let log = log().with_triggers_keys(", KEY k (TRIGGER_STATE, NEXT_FIRE_TIME)");
        assert_eq!(log.findings(), ["table-scan likely"]);
        assert!(log.assess().findings[0].fixes[0].sql.contains("(SCHED_NAME, CALENDAR_NAME)"));
    }
}
