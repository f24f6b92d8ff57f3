use super::evidence::Evidence;
use super::shared::scans::{self, Filter, Suspect};
use super::{Assessment, Rule};
use crate::lang::{Text, say};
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
    statement.verb == Verb::Other || (statement.verb != Verb::Select && !suspect.class.shows_changes && !is_keyed)
}

fn check(evidence: &Evidence, assessment: &mut Assessment) {
    let lang = evidence.lang;
    for set in &evidence.sets {
        let mut suspects = scans::suspects(Filter::Other, &RULE, set, assessment);
        suspects.retain(|suspect| !may_need_all_rows(suspect));
        let subject = say!(lang, "calls of one statement", "同类语句");
        assessment.findings.extend(scans::indexable(&RULE, &subject, &suspects, shipped_index, set, evidence));
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::{Log, READ};

    #[test]
    fn fires_for_a_detail_table_read_without_its_key_and_offers_no_index() {
        let log =
            Log::mysql().every_second("SELECT * FROM QRTZ_SIMPLE_TRIGGERS WHERE TRIGGER_NAME = 'a'", 0..5, 20_000, 1);
        assert_eq!(log.findings(), ["table-scan confirmed"]);
        assert!(log.assess().findings[0].fixes.is_empty());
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
