use super::evidence::{Evidence, TableSet};
use super::shared::probes;
use super::shared::scans::{self, Filter, Suspect};
use super::{Assessment, Finding, Rule};
use crate::lang::{Lang, Text, say};
use crate::quartz::{Columns, Operation, Statement};
use crate::sql::Verb;

pub static RULE: Rule = Rule {
    id: "table-scan",
    title: Text("A statement scans a Quartz table", "语句扫描了 Quartz 的表"),
    detects: Text(
        "Any other statement reads far more rows of a Quartz table than it returns or changes, such as a detail table read without its key. It is a warning from three scans on.",
        "其他语句扫描 Quartz 表的行数远多于返回或修改的行数，例如不带主键查询明细表。出现三次以上时为警告。",
    ),
    hurts: Text(
        "No index serves the statement's filter. Its cost grows with the table, and if it runs under Quartz's lock, every node waits for it.",
        "语句的过滤条件没有可用的索引。开销随表增长；若它在 Quartz 的锁内执行，所有节点都要等它。",
    ),
    remedy: Text(
        "Filter on the whole primary key, SCHED_NAME included; the detail tables need no other index. Run counts and listings less often.",
        "按包含 SCHED_NAME 在内的完整主键过滤，明细表不需要其他索引。统计和列表类查询应降低执行频率。",
    ),
    causes: &[],
    check,
};

/// The shipped index that one of Quartz's own statements relies on.
fn shipped_index(statement: &Statement) -> Option<Columns> {
    match statement.operation {
        Operation::TriggersForJob | Operation::JobTriggersStateUpdate | Operation::FiredByJob => Some(Columns::JOB_KEY),
        Operation::FiredByTrigger => Some(Columns::TRIGGER_KEY),
        Operation::FiredByInstance | Operation::FiredPurge => Some(Columns::INSTANCE_NAME),
        Operation::ListTriggers if statement.filtered.has(Columns::CALENDAR_NAME) => Some(Columns::CALENDAR_NAME),
        Operation::ListTriggers | Operation::GroupStateUpdate => Some(Columns::TRIGGER_GROUP),
        _ => None,
    }
}

/// MySQL does not log how many rows a write changed, and a write to a whole group may well change all that it reads.
fn may_need_all_rows(suspect: &Suspect) -> bool {
    let statement = suspect.statement;
    let is_keyed = [Columns::JOB_KEY, statement.table.facts().key].into_iter().any(|key| statement.pinned.has(key));
    statement.verb == Verb::Other || (statement.verb != Verb::Select && !suspect.class.sums.shows_changes && !is_keyed)
}

fn check(evidence: &Evidence, assessment: &mut Assessment) {
    let lang = evidence.lang;
    for set in &evidence.sets {
        let mut suspects = scans::suspects(Filter::Other, &RULE, set, assessment);
        suspects.retain(|suspect| !may_need_all_rows(suspect));
        let subject = say!(lang, "calls of one statement", "同类语句");
        let finding = scans::indexable(&RULE, &subject, &suspects, shipped_index, set, evidence);
        let is_of_misfires =
            !suspects.is_empty() && suspects.iter().all(|suspect| suspect.statement.operation.is_polling());
        assessment
            .findings
            .extend(finding.map(|found| if is_of_misfires { of_misfires(found, set, lang) } else { found }));
    }
}

/// The search for misfires scans, and no poll was seen to. Its SQL is Quartz's, so the usual advice does not fit.
fn of_misfires(finding: Finding, set: &TableSet, lang: Lang) -> Finding {
    Finding {
        reason: say!(
            lang,
            "The search for late triggers lacks the poll's index, or many triggers are late. Some Quartz.NET 3 releases also force it onto an index that serves it badly.",
            "查找错过的触发器时缺少轮询所需的索引，或者错过的触发器很多。部分 Quartz.NET 3 版本还会强制它使用不合适的索引。"
        ),
        remedy: say!(
            lang,
            "Run the check. With no index on TRIGGER_STATE and NEXT_FIRE_TIME see `qrtz-digest explain poll-full-scan`, and with many late triggers `qrtz-digest explain trigger-backlog`. Quartz.NET 4 forces a better index.",
            "先执行检查 SQL。若没有 TRIGGER_STATE 和 NEXT_FIRE_TIME 的复合索引，见 `qrtz-digest explain poll-full-scan`；若错过的触发器很多，见 `qrtz-digest explain trigger-backlog`。Quartz.NET 4 已改用更合适的索引。"
        ),
        check_sql: probes::poll(set, ""),
        ..finding
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::{COUNT, Log, READ};

    #[test]
    fn fires_for_a_detail_table_read_without_its_key_and_offers_no_index() {
        let log =
            Log::mysql().every_second("SELECT * FROM QRTZ_SIMPLE_TRIGGERS WHERE TRIGGER_NAME = 'a'", 0..5, 20_000, 1);
        assert_eq!(log.findings(), ["table-scan confirmed"]);
        assert!(log.assess().findings[0].fixes.is_empty());
    }

    #[test]
    fn no_one_is_told_to_rewrite_the_search_for_misfires() {
        let finding = Log::mysql().every_second(COUNT, 0..5, 20_000, 1).assess().findings.remove(0);
        assert!(finding.remedy.starts_with("Run the check") && finding.check_sql.contains("over_a_minute_late"));
    }

    #[test]
    fn offers_the_shipped_index_that_quartz_relies_on() {
        let sql = "UPDATE QRTZ_TRIGGERS SET TRIGGER_STATE = 'BLOCKED' WHERE SCHED_NAME = 'main' AND JOB_NAME = 'a' AND JOB_GROUP = 'b'";
        assert!(
            Log::mysql().every_second(sql, 0..5, 20_000, 0).assess().findings[0].fixes[0]
                .sql
                .contains("(SCHED_NAME, JOB_NAME, JOB_GROUP)")
        );
    }

    #[test]
    fn pausing_a_large_group_and_slow_lookups_by_key_are_no_scans() {
        let pause =
            "UPDATE QRTZ_TRIGGERS SET TRIGGER_STATE = 'PAUSED' WHERE SCHED_NAME = 'main' AND TRIGGER_GROUP = 'b'";
        assert!(Log::mysql().every_second(pause, 0..5, 20_000, 0).findings().is_empty());
        assert!((0..9).fold(Log::postgres(), |log, second| log.timed(READ, second.into(), 80.0)).findings().is_empty());
    }
}
