//! The table `snapshots`: what each snapshot counted in each database.

use std::collections::BTreeMap;

use rusqlite::params;

use super::file::{History, HistoryError, loaded, stored};
use crate::measures::DAY_US;
use crate::sources::snapshot::{PollTotals, SetTotals, Tables};
use crate::topology::Server;

pub struct SnapshotCounts {
    pub server: String,
    pub database: String,
    pub taken_us: i64,
    pub triggers: Option<u64>,
    pub overdue_triggers: Option<u64>,
    pub polls: Option<PollTotals>,
    /// The most that a job started after its time, among those that the snapshot saw start.
    pub start_lateness_ms: Option<u64>,
}

/// What this run read, in the order of server, database and time. An incomplete snapshot may have counted too few.
pub fn snapshot_counts(servers: &[Server]) -> Vec<SnapshotCounts> {
    let mut all = BTreeMap::new();
    for server in servers {
        for (_, snapshot) in server.snapshots.iter().filter(|(_, snapshot)| snapshot.damage.is_none()) {
            let mut by_database = BTreeMap::<&str, Vec<_>>::new();
            for (tables, totals) in snapshot.sets.iter().zip(snapshot.totals()) {
                by_database.entry(&tables.database).or_default().push((tables, totals));
            }
            let taken_us = snapshot.ended_ms.saturating_mul(1000);
            // A second copy of a snapshot replaces the first.
            for (database, sets) in by_database {
                all.insert((&server.name, database, taken_us), of_database(&server.name, database, taken_us, &sets));
            }
        }
    }
    all.into_values().collect()
}

fn of_database(server: &str, database: &str, taken_us: i64, sets: &[(&Tables, SetTotals)]) -> SnapshotCounts {
    let sum = |of: fn(&SetTotals) -> Option<u64>| {
        sets.iter().try_fold(0, |sum: u64, (_, totals)| Some(sum.saturating_add(of(totals)?)))
    };
    let schedulers = sets.iter().flat_map(|(tables, _)| &tables.schedulers);
    SnapshotCounts {
        server: server.to_owned(),
        database: database.to_owned(),
        taken_us,
        triggers: sum(|totals| totals.triggers),
        overdue_triggers: sum(|totals| totals.overdue_triggers),
        polls: sets.iter().filter_map(|(_, totals)| totals.polls).reduce(PollTotals::plus),
        start_lateness_ms: schedulers.filter_map(|scheduler| scheduler.firing()?.start_lateness_ms).max().map(loaded),
    }
}

/// A snapshot from a clock that runs years ahead must not hide all the real ones, so `?1` is now.
const RECENT: &str = "
SELECT server, database, taken_us, triggers, overdue_triggers, counted_since_s, polls, poll_us, poll_rows,
  start_lateness_ms
FROM snapshots WHERE taken_us > min(?1, (SELECT max(taken_us) FROM snapshots)) - ?2 ORDER BY server, database, taken_us";

impl History {
    pub fn add_snapshots(&self, snapshots: &[SnapshotCounts]) -> Result<(), HistoryError> {
        let mut add = self.connection.prepare("REPLACE INTO snapshots VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        for SnapshotCounts { server, database, taken_us, triggers, overdue_triggers, polls, start_lateness_ms } in
            snapshots
        {
            add.execute(params![
                server,
                database,
                taken_us,
                triggers.map(stored),
                overdue_triggers.map(stored),
                polls.and_then(|polls| polls.since_s),
                polls.map(|polls| stored(polls.calls)),
                polls.map(|polls| stored(polls.time_us)),
                polls.and_then(|polls| polls.rows_examined).map(stored),
                start_lateness_ms.map(stored),
            ])?;
        }
        Ok(())
    }

    /// Those of up to `days` days that end with the newest one, in the order of server, database and time.
    pub fn recent_snapshots(&self, now_us: i64, days: u32) -> Result<Vec<SnapshotCounts>, HistoryError> {
        let mut select = self.connection.prepare(RECENT)?;
        let snapshots = select.query_and_then(params![now_us, i64::from(days) * DAY_US], |row| {
            let number = |column: usize| row.get::<_, Option<i64>>(column).map(|number| number.map(loaded));
            let since_s = row.get(5)?;
            let rows_examined = number(8)?;
            let polls = number(6)?.zip(number(7)?);
            Ok(SnapshotCounts {
                server: row.get(0)?,
                database: row.get(1)?,
                taken_us: row.get(2)?,
                triggers: number(3)?,
                overdue_triggers: number(4)?,
                polls: polls.map(|(calls, time_us)| PollTotals { calls, time_us, rows_examined, since_s }),
                start_lateness_ms: number(9)?,
            })
        })?;
        snapshots.collect()
    }
}
