use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::scans::{self, Filter};

pub static RULE: Rule = Rule {
    id: "cron-expression-scan",
    title: Text("A filter on CRON_EXPRESSION scans the table", "按 CRON_EXPRESSION 过滤导致全表扫描"),
    detects: Text(
        "A statement that filters on CRON_EXPRESSION scans CRON_TRIGGERS. Quartz never filters on it, so the SQL is the application's.",
        "按 CRON_EXPRESSION 过滤的语句扫描了 CRON_TRIGGERS。Quartz 自己从不按它过滤，因此这条 SQL 来自应用。",
    ),
    thresholds: &[Threshold { source: Source::Log, measure: Text("Scans", "扫描次数"), value: Text("3", "3 次") }],
    example: Text(
        "A filter on CRON_EXPRESSION read 20,004 rows of QRTZ_CRON_TRIGGERS in 18 of 18 calls",
        "18 次按 CRON_EXPRESSION 过滤的查询中有 18 次扫描了 QRTZ_CRON_TRIGGERS 的 20,004 行",
    ),
    hurts: Text(
        "The table ships with only its primary key, so each such statement reads every cron trigger.",
        "该表自带的索引只有主键，这类语句每次都要读完所有 cron 触发器。",
    ),
    remedy: Text(
        "If it runs often and compares for equality, index CRON_EXPRESSION. Do not add an index for a rare query, or for a pattern that starts with %.",
        "若执行频繁且为等值条件，就给 CRON_EXPRESSION 建索引。偶尔的查询或以 % 开头的模糊匹配不值得建索引。",
    ),
    check_title: Some(Text("No repeated scan for CRON_EXPRESSION", "没有反复按 CRON_EXPRESSION 扫描")),
    is_about_statements: true,
    checks: &[check],
    ..Rule::DEFAULTS
};

fn check(evidence: &Evidence) -> Claims {
    scans::check(&RULE, Filter::CronExpression, evidence, |finding, _, _| finding)
}

#[cfg(test)]
mod tests {

    use crate::diagnosis::testing::*;

    const BY_EXPRESSION: &str = "SELECT COUNT(*) FROM QRTZ_CRON_TRIGGERS c WHERE c.CRON_EXPRESSION = '0 0 2 * * ?'";

    #[test]
    fn fires_when_repeated() {
        assert_eq!(
            Inputs::mysql().every_second(BY_EXPRESSION, 0..5, 20_000, 1).findings(),
            ["cron-expression-scan confirmed"]
        );
    }

    #[test]
    fn once_at_a_console_is_no_reason_for_an_index() {
        let log = Inputs::mysql().rows(BY_EXPRESSION, 0, 20_000, 1);
        assert!(log.findings().is_empty());
        assert!(log.assess().findings.iter().all(|finding| finding.fixes.is_empty()));
    }
}
