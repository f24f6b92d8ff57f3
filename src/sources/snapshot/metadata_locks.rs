//! Which of MySQL's metadata locks keep each other waiting. The server lists the locks, but not who blocks whom.

use super::record::{Lock, StatementKind};

/// The locks that `pending` waits behind: those that are granted, or failing that the stronger ones in the queue.
pub(super) fn blockers<'a>(pending: &Lock, locks: &'a [Lock]) -> Vec<&'a Lock> {
    let rivals = locks.iter().filter(|other| {
        other.object == pending.object && other.owner.id != pending.owner.id && conflict(pending, other)
    });
    let (granted, queued): (Vec<_>, Vec<_>) = rivals.partition(|other| other.is_granted);
    if granted.is_empty() {
        queued.into_iter().filter(|other| strength(other) > strength(pending)).collect()
    } else {
        granted
    }
}

/// The statement that takes such a lock and keeps it after it has ended.
pub(super) fn taken_by(lock: &Lock) -> Option<StatementKind> {
    match (lock.scope.as_str(), mode(lock)) {
        ("TABLE", "SHARED_READ_ONLY" | "SHARED_NO_READ_WRITE") => Some(StatementKind::Lock),
        ("GLOBAL" | "COMMIT", "SHARED") | ("BACKUP", "BACKUP_FTWRL1" | "BACKUP_FTWRL2") => Some(StatementKind::Flush),
        _ => None,
    }
}

fn mode(lock: &Lock) -> &str {
    lock.mode.as_deref().unwrap_or_default()
}

/// A waiting lock keeps out only weaker ones.
fn strength(lock: &Lock) -> u8 {
    match mode(lock) {
        "EXCLUSIVE" => 4,
        "SHARED_NO_READ_WRITE" => 3,
        "SHARED_NO_WRITE" => 2,
        "SHARED" if lock.scope != "TABLE" => 1,
        mode if stops_writers(mode) => 1,
        _ => 0,
    }
}

/// MariaDB has one lock for FLUSH TABLES WITH READ LOCK and BACKUP STAGE, with modes of its own.
fn stops_writers(mode: &str) -> bool {
    ["BACKUP_FTWRL", "BACKUP_FLUSH", "BACKUP_WAIT_"].iter().any(|start| mode.starts_with(start))
}

fn conflict(one: &Lock, other: &Lock) -> bool {
    let modes = (mode(one), mode(other));
    match one.scope.as_str() {
        "TABLE" => excludes(modes.0, modes.1) || excludes(modes.1, modes.0),
        "BACKUP" => stops_writers(modes.0) != stops_writers(modes.1),
        // Writers share the intention lock, and FLUSH TABLES WITH READ LOCK the shared one.
        _ => modes.0 != modes.1 || modes.0 == "EXCLUSIVE",
    }
}

/// Whether the first mode of a table's lock keeps out the second, which is no stronger.
fn excludes(strong: &str, weak: &str) -> bool {
    let writes = matches!(weak, "SHARED_WRITE" | "SHARED_WRITE_LOW_PRIO");
    match strong {
        "EXCLUSIVE" => true,
        "SHARED_NO_READ_WRITE" => !matches!(weak, "SHARED" | "SHARED_HIGH_PRIO"),
        "SHARED_NO_WRITE" => writes || matches!(weak, "SHARED_UPGRADABLE" | "SHARED_NO_WRITE"),
        "SHARED_READ_ONLY" => writes,
        "SHARED_UPGRADABLE" => weak == "SHARED_UPGRADABLE",
        _ => false,
    }
}
