//! Who waited for a lock on Quartz's tables, and who held it.

use std::collections::BTreeMap;

use super::model::{Snapshot, Tables};
use super::record::Session;
use crate::quartz::{Operation, Table};

/// Reading one row by its key never takes this long.
const SLOW_ROW_LOCK_MS: i64 = 1000;

#[derive(Debug, Default)]
pub struct LockWaits {
    /// Samples in which at least one statement waited.
    pub samples: usize,
    pub peak_waiters: usize,
    /// The waiters of all samples added up.
    pub waiter_samples: usize,
    /// The table that most of them named.
    pub table: Option<Table>,
    /// How long each wait that was seen lasted at least, longest first.
    pub lengths_ms: Vec<i64>,
    /// Longest first. Empty where the user could not see who blocks whom.
    pub holds: Vec<Hold>,
}

/// One transaction at the head of a chain of waiters.
#[derive(Debug, Default)]
pub struct Hold {
    pub session: u64,
    pub user: String,
    pub host: String,
    /// How long it was seen to keep others waiting.
    pub blocking_ms: i64,
    /// The age of its transaction when it was last seen.
    pub open_ms: Option<i64>,
    pub samples: usize,
    /// The samples in which the holder ran no statement.
    pub idle_samples: usize,
    /// Those in which it ran a statement on one of Quartz's tables.
    pub quartz_samples: usize,
    /// In how many of those it ran each of Quartz's operations. Empty before revision 1.
    pub operations: BTreeMap<Operation, usize>,
    first_seen_ms: i64,
}

impl Snapshot {
    /// The table of `set` on which a session is running a statement.
    fn running_on(&self, session: &Session, set: &Tables) -> Option<Table> {
        session.is_running.then(|| self.table_of(session, set))?
    }

    /// InnoDB's list of waits goes stale while another monitor keeps reading it, but a slow row lock can only be waiting.
    pub(super) fn awaited(&self, session: &Session, set: &Tables) -> Option<Table> {
        let is_slow = self.certain_ms(session.state_ms) >= SLOW_ROW_LOCK_MS;
        self.running_on(session, set).filter(|&table| session.is_waiting || (table == Table::Locks && is_slow))
    }

    /// The longest that a statement on `set` was seen to have run. The server's statistics lack it until it has ended.
    pub fn longest_running_ms(&self, set: &Tables) -> i64 {
        let sessions = self.full_samples().iter().flat_map(|sample| &sample.sessions);
        let running = sessions.filter(|session| self.running_on(session, set).is_some());
        running.map(|session| self.certain_ms(session.state_ms)).max().unwrap_or(0)
    }

    pub fn lock_waits(&self, set: &Tables) -> LockWaits {
        let mut waits = LockWaits::default();
        let (mut tables, mut holds) = (BTreeMap::<Table, usize>::new(), BTreeMap::<_, Hold>::new());
        // By waiting transaction: when it was first seen, and its position in `lengths_ms`.
        let mut under_way = BTreeMap::<_, (i64, usize)>::new();
        for sample in self.full_samples() {
            let (mut still_waiting, mut heads) = (BTreeMap::new(), BTreeMap::<_, (&Session, i64)>::new());
            for session in &sample.sessions {
                let Some(table) = self.awaited(session, set) else { continue };
                *tables.entry(table).or_default() += 1;
                let key = (session.id, &session.transaction);
                let (since_ms, position) = under_way.get(&key).copied().unwrap_or_else(|| {
                    waits.lengths_ms.push(0);
                    (sample.at_ms - self.certain_ms(session.state_ms), waits.lengths_ms.len() - 1)
                });
                waits.lengths_ms[position] = sample.at_ms - since_ms;
                still_waiting.insert(key, (since_ms, position));
                if let Some(head) = sample.path_from(session).named_head() {
                    // An idle holder has had the lock for as long as it has been idle.
                    let blocked_ms = if head.is_running { 0 } else { self.certain_ms(head.state_ms) };
                    let longest_ms = &mut heads.entry(head.id).or_insert((head, 0)).1;
                    *longest_ms = (*longest_ms).max(blocked_ms.min(sample.at_ms - since_ms));
                }
            }
            for (head, blocked_ms) in heads.into_values() {
                let hold = holds.entry((head.id, &head.transaction)).or_insert_with(|| Hold {
                    session: head.id.unwrap_or_default(),
                    user: head.user.clone().unwrap_or_default(),
                    host: head.host.clone().unwrap_or_default(),
                    first_seen_ms: sample.at_ms - blocked_ms,
                    ..Hold::default()
                });
                hold.blocking_ms = sample.at_ms - hold.first_seen_ms;
                hold.open_ms = head.transaction_ms;
                hold.samples += 1;
                hold.idle_samples += usize::from(!head.is_running);
                hold.quartz_samples += usize::from(head.is_running && head.table.is_some());
                if let Some(operation) = head.operation.filter(|_| head.is_running) {
                    *hold.operations.entry(operation).or_default() += 1;
                }
            }
            waits.samples += usize::from(!still_waiting.is_empty());
            waits.waiter_samples += still_waiting.len();
            waits.peak_waiters = waits.peak_waiters.max(still_waiting.len());
            under_way = still_waiting;
        }
        waits.table = tables.into_iter().max_by_key(|&(_, count)| count).map(|(table, _)| table);
        waits.lengths_ms.sort_by_key(|&length| std::cmp::Reverse(length));
        waits.holds = holds.into_values().collect();
        waits.holds.sort_by_key(|hold| std::cmp::Reverse(hold.blocking_ms));
        waits
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::Engine;
    use crate::sources::snapshot::testing::Script;

    fn waits(script: Script) -> LockWaits {
        let snapshot = script.read();
        snapshot.lock_waits(&snapshot.sets[0])
    }

    #[test]
    fn the_holder_is_at_the_head_of_the_chain() {
        let idle = json!({"id": 1, "user": "shop", "is_running": 0});
        let found = waits(Script::healthy(Engine::MySql).session(0..9, idle).wait(0..9, 2, 1).wait(4..9, 3, 2));
        assert_eq!((found.peak_waiters, found.lengths_ms), (2, vec![2000, 1000]));
        let holds: Vec<_> =
            found.holds.iter().map(|hold| (hold.user.as_str(), hold.blocking_ms, hold.idle_samples)).collect();
        assert_eq!(holds, [("shop", 2000, 9)]);
    }

    #[test]
    fn a_deadlock_has_no_head_and_other_tables_do_not_count() {
        let circle = || Script::healthy(Engine::Postgres).wait(0..3, 1, 2).wait(0..3, 2, 1);
        assert_eq!((waits(circle()).samples, waits(circle()).holds.len()), (3, 0));
        assert_eq!(waits(circle().change(json!({"is_waiting": 1}), json!({"table": null}))).samples, 0);
    }
}
