//! How the server names a running statement without printing it. Only a word from these lists can reach the output.

use crate::quartz::Operation;

/// The start of a statement in upper case, and the word that `record::StatementKind` reads.
const KINDS: [(&str, &str); 22] = [
    ("SELECT", "select"),
    ("WITH", "select"),
    ("INSERT", "insert"),
    ("REPLACE", "insert"),
    ("UPDATE", "update"),
    ("DELETE", "delete"),
    ("COMMIT", "commit"),
    ("ALTER", "alter"),
    ("CREATE", "create"),
    ("DROP", "drop"),
    ("RENAME", "rename"),
    ("TRUNCATE", "truncate"),
    ("LOCK", "lock"),
    ("FLUSH", "flush"),
    ("BACKUP", "backup"),
    ("OPTIMIZE", "optimize"),
    ("ANALYZE", "analyze"),
    ("VACUUM", "vacuum"),
    ("CLUSTER", "cluster"),
    ("REINDEX", "reindex"),
    ("COPY", "copy"),
    // MariaDB's driver puts this before a query whose rows it limits.
    ("SET STATEMENT%FOR SELECT", "select"),
];

/// The operations that show a running scheduler or can be slow under its lock. The first `LIKE` pattern that fits counts.
/// The server cuts a long statement, so one that can carry JOB_DATA is known by its start.
const OPERATIONS: [(&str, Operation); 16] = [
    ("SELECT%LOCKS%LOCK_NAME%FOR UPDATE%", Operation::RowLock),
    ("UPDATE%LOCKS SET LOCK_NAME%", Operation::RowLock),
    ("UPDATE%SCHEDULER_STATE SET LAST_CHECKIN_TIME%", Operation::ClusterCheckin),
    ("INSERT INTO%FIRED_TRIGGERS%ENTRY_ID%", Operation::FiredInsert),
    ("UPDATE%FIRED_TRIGGERS SET%WHERE%ENTRY_ID =%", Operation::FiredUpdate),
    ("DELETE FROM%FIRED_TRIGGERS WHERE%ENTRY_ID =%", Operation::FiredDelete),
    ("SELECT * FROM%FIRED_TRIGGERS WHERE%JOB_NAME =%", Operation::FiredByJob),
    ("UPDATE%JOB_DETAILS SET JOB_DATA =%", Operation::JobDataUpdate),
    ("SELECT * FROM%JOB_DETAILS WHERE%JOB_NAME =%JOB_GROUP =%", Operation::JobRead),
    ("%SELECT%TRIGGER_NAME%WHERE%TRIGGER_STATE =%NEXT_FIRE_TIME <%NEXT_FIRE_TIME >=%", Operation::AcquireTriggers),
    ("SELECT COUNT%WHERE%MISFIRE_INSTR%NEXT_FIRE_TIME <%TRIGGER_STATE =%", Operation::MisfireCount),
    ("%SELECT TRIGGER_NAME%WHERE%MISFIRE_INSTR%NEXT_FIRE_TIME <%TRIGGER_STATE =%ORDER BY%", Operation::MisfireScan),
    ("UPDATE%TRIGGERS SET TRIGGER_STATE =%WHERE%TRIGGER_NAME =%", Operation::TriggerStateUpdate),
    ("UPDATE%TRIGGERS SET TRIGGER_STATE =%WHERE%JOB_NAME =%", Operation::JobTriggersStateUpdate),
    ("UPDATE%TRIGGERS SET%NEXT_FIRE_TIME =%TRIGGER_STATE =%", Operation::TriggerUpdate),
    ("SELECT%TRIGGER_NAME%FROM%TRIGGERS WHERE%JOB_NAME =%JOB_GROUP =%", Operation::TriggersForJob),
];

/// An expression over the column `statement`.
pub fn kind_case() -> String {
    let branches = KINDS.map(|(start, kind)| format!("WHEN statement LIKE '{start}%' THEN '{kind}'"));
    let lines: Vec<String> = branches.chunks(3).map(|chunk| chunk.join(" ")).collect();
    format!("CASE {}\n        WHEN statement <> '' THEN 'other' END", lines.join("\n        "))
}

/// An expression over the column `statement`.
pub fn operation_case() -> String {
    let branches =
        OPERATIONS.map(|(pattern, operation)| format!("WHEN statement LIKE '{pattern}' THEN '{}'", operation.id()));
    format!("CASE {} END", branches.join("\n        "))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use regex::Regex;

    use super::*;

    fn is_like(text: &str, pattern: &str) -> bool {
        let pattern = regex::escape(pattern).replace('_', ".").replace('%', ".*");
        Regex::new(&format!("^{pattern}$")).unwrap().is_match(text)
    }

    #[test]
    fn the_patterns_agree_with_the_classifier() {
        let mut used = BTreeSet::new();
        let examples = include_str!("../../../../tests/fixtures/operations.txt");
        for line in examples.lines().filter(|line| !line.starts_with('#')) {
            let (expected, template) = line.split_once(' ').unwrap();
            let sql = template
                .replace("{P}", "QRTZ_")
                .replace("{S}", "SCHED_NAME = 'main'")
                .replace("{TKEY}", "TRIGGER_NAME = ? AND TRIGGER_GROUP = ?")
                .replace("{JKEY}", "JOB_NAME = ? AND JOB_GROUP = ?")
                .to_uppercase();
            if let Some((pattern, operation)) = OPERATIONS.iter().find(|(pattern, _)| is_like(&sql, pattern)) {
                assert_eq!(operation.id(), expected, "{sql}");
                used.insert(pattern);
            }
        }
        assert_eq!(used.len(), OPERATIONS.len());
    }
}
