use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::scans::{self, Filter};

pub static RULE: Rule = Rule {
    id: "job-group-scan",
    title: Text("A filter on JOB_GROUP scans the table", "按 JOB_GROUP 过滤导致全表扫描"),
    detects: Text(
        "A statement that filters on JOB_GROUP without JOB_NAME reads far more rows than it returns.",
        "只按 JOB_GROUP 而不带 JOB_NAME 过滤的语句，扫描的行数远多于返回的行数。",
    ),
    thresholds: &[Threshold {
        source: Source::Log,
        measure: Text("The rows that a call examines", "一次执行扫描的行数"),
        value: Text("--scan-rows, and 10 times those that it returns", "--scan-rows，且达到返回行数的 10 倍"),
    }],
    example: Text(
        "A filter on JOB_GROUP read 20,008 rows of QRTZ_JOB_DETAILS in 18 of 18 calls",
        "18 次按 JOB_GROUP 过滤的查询中有 18 次扫描了 QRTZ_JOB_DETAILS 的 20,008 行",
    ),
    hurts: Text(
        "JOB_GROUP comes last in the primary key, which therefore cannot find a group. Quartz's own index starts with SCHED_NAME, so only statements that also filter on SCHED_NAME can use it.",
        "JOB_GROUP 位于主键的最后一列，无法靠主键定位。自带的二级索引以 SCHED_NAME 开头，只有同时带上该条件的语句才用得上。",
    ),
    remedy: Text(
        "Compare JOB_GROUP for equality, filter on SCHED_NAME too, and add a secondary index on the two columns. A pattern that starts with % can use no index.",
        "对 JOB_GROUP 使用等值条件，同时带上 SCHED_NAME，并在这两列上建二级索引。以 % 开头的模糊匹配无法使用索引。",
    ),
    check_title: Some(Text("Filters on JOB_GROUP use an index", "按 JOB_GROUP 过滤时使用索引")),
    is_about_statements: true,
    checks: &[check],
    ..Rule::DEFAULTS
};

fn check(evidence: &Evidence) -> Claims {
    scans::check(&RULE, Filter::JobGroup, evidence, |finding, _, _| finding)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::diagnosis::testing::*;

    const BY_GROUP: &str = "SELECT JOB_NAME FROM QRTZ_JOB_DETAILS WHERE JOB_GROUP = 'a'";

    #[test]
    fn offers_an_index_that_the_statement_can_use() {
        let log = Inputs::mysql().every_second(BY_GROUP, 0..5, 20_000, 40);
        assert_eq!(log.findings(), ["job-group-scan confirmed"]);
        assert!(log.assess().findings[0].fixes[0].sql.contains(" (JOB_GROUP)"));
    }

    #[test]
    fn a_pattern_gets_no_index() {
        assert!(
            Inputs::mysql().every_second(&BY_GROUP.replace('=', "LIKE"), 0..5, 20_000, 40).assess().findings[0]
                .fixes
                .is_empty()
        );
    }

    #[test]
    fn a_condition_that_no_index_serves_gets_none_from_any_rule() {
        for sql in [
            "SELECT * FROM QRTZ_JOB_DETAILS WHERE JOB_GROUP = 'a' OR DESCRIPTION LIKE '%x%'",
            "SELECT * FROM QRTZ_JOB_DETAILS WHERE NOT (JOB_GROUP = 'a')",
            "SELECT * FROM QRTZ_CRON_TRIGGERS WHERE CRON_EXPRESSION = 'a' OR TIME_ZONE_ID = 'b'",
            "SELECT * FROM QRTZ_TRIGGERS WHERE JOB_NAME = 'a' OR JOB_GROUP = 'b'",
            "SELECT * FROM QRTZ_TRIGGERS WHERE TRIGGER_STATE = 'ERROR' OR NEXT_FIRE_TIME <= 5",
        ] {
            let findings = Inputs::mysql().every_second(sql, 0..5, 20_000, 40).assess().findings;
            let scans = Vec::from_iter(findings.iter().filter(|finding| finding.rule.id.ends_with("-scan")));
            assert_eq!(scans.len(), 1, "{sql}");
            assert!(findings.iter().all(|finding| finding.fixes.is_empty()), "{sql}");
        }
    }

    #[test]
    fn an_or_gets_the_advice_to_rewrite_unless_each_side_names_a_group() {
        let with = |rest: &str| Inputs::mysql().every_second(&format!("{BY_GROUP} {rest}"), 0..5, 20_000, 40);
        let advice = with("OR DESCRIPTION = 'b'").assess().findings[0].remedy[0].text(&Default::default());
        assert!(advice.starts_with("Rewrite the statement so that it compares JOB_GROUP for equality"), "{advice}");
        for rest in ["OR JOB_GROUP = 'b'", "AND (DESCRIPTION = 'b' OR IS_DURABLE = 1)"] {
            assert!(with(rest).assess().findings[0].fixes[0].sql.contains(" (JOB_GROUP)"), "{rest}");
        }
    }

    #[test]
    fn returning_a_large_group_is_no_scan() {
        assert!(Inputs::mysql().every_second(BY_GROUP, 0..5, 20_000, 15_000).findings().is_empty());
    }

    #[test]
    fn statement_statistics_show_scans_and_errors() {
        let by_group = |rows: u64| {
            mysql().statement("SELECT * FROM QRTZ_TRIGGERS WHERE JOB_GROUP = ?", json!({"rows_examined": rows}))
        };
        assert_eq!(found(by_group(200_000)), ["job-group-scan confirmed"]);
        assert_eq!(verdict(by_group(100)), Verdict::Healthy);
        let by_data =
            mysql().statement("SELECT * FROM QRTZ_TRIGGERS WHERE JOB_DATA LIKE ?", json!({"rows_examined": 10}));
        assert_eq!(found(by_data), ["job-data-filter confirmed"]);
        let failing = |errors: u64| mysql().statement(POLL, json!({"rows_examined": 10, "errors": errors}));
        assert_eq!(found(failing(9)), ["statement-failure:error likely"]);
        assert_eq!(verdict(failing(1)), Verdict::CannotTell);
    }
}
