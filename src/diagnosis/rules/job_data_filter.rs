use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::scans::{self, Filter};

pub static RULE: Rule = Rule {
    id: "job-data-filter",
    title: Text("A query filters on JOB_DATA", "查询按 JOB_DATA 过滤"),
    detects: Text(
        "A WHERE clause tests the JOB_DATA blob. Quartz never does, so the SQL is the application's.",
        "WHERE 条件中用到了 JOB_DATA 大字段。Quartz 自己从不这样做，因此这条 SQL 来自应用。",
    ),
    example: Text(
        "A filter on JOB_DATA read 20,008 rows of QRTZ_JOB_DETAILS in 18 of 18 calls",
        "18 次按 JOB_DATA 过滤的查询中有 18 次扫描了 QRTZ_JOB_DETAILS 的 20,008 行",
    ),
    hurts: Text(
        "No index can serve a search inside a serialised blob, so the server reads the blob of every row that the other conditions match.",
        "序列化的大字段无法用索引检索，服务器只能把其他条件筛剩的每一行的大字段都读一遍。",
    ),
    remedy: Text(
        "Put the value that you search for into the job's name or group, or into an indexed table of the application's that maps it to the job's key.",
        "把要查找的值放进任务名或任务组，或者在应用自己的表里建立该值到任务主键的映射并加索引。",
    ),
    check_title: Some(Text("No query filters on JOB_DATA", "没有按 JOB_DATA 过滤的查询")),
    is_about_statements: true,
    checks: &[check],
    ..Rule::DEFAULTS
};

const EXPECTED: Text = Text("The application finds its jobs by key.", "应用改为按主键查找任务。");

fn check(evidence: &Evidence) -> Claims {
    scans::check(&RULE, Filter::JobData, evidence, |finding, _, _| Finding {
        severity: Severity::Warning,
        confidence: Confidence::Confirmed,
        expected: Some(EXPECTED),
        ..finding
    })
}

#[cfg(test)]
mod tests {

    use crate::diagnosis::testing::*;

    #[test]
    fn fires_on_a_test_of_the_blob() {
        let sql =
            "SELECT COUNT(*) FROM (SELECT 1 FROM QRTZ_JOB_DETAILS j WHERE CONVERT(j.JOB_DATA USING utf8) LIKE '%a%') n";
        assert_eq!(Inputs::mysql().rows(sql, 0, 50, 1).findings(), ["job-data-filter confirmed"]);
    }

    #[test]
    fn reading_or_writing_the_blob_is_no_filter() {
        let log = Inputs::mysql().rows(
            "SELECT JOB_DATA FROM QRTZ_JOB_DETAILS WHERE JOB_NAME = 'a' AND JOB_GROUP = 'JOB_DATA'",
            0,
            1,
            1,
        );
        assert!(
            log.rows("UPDATE QRTZ_JOB_DETAILS SET JOB_DATA = 'x' WHERE JOB_NAME = 'a' AND JOB_GROUP = 'b'", 1, 1, 0)
                .findings()
                .is_empty()
        );
    }
}
