//! The table `days`: what the logs show of each day, server and database.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use rusqlite::params;

use super::file::{History, HistoryError, loaded, stored};
use crate::measures::{Merge, SECOND_US};
use crate::sources::slow_log::digest::{DaySums, day_of};
use crate::topology::Server;

pub struct Day {
    pub server: String,
    pub database: String,
    pub day: Date,
    pub sums: DaySums,
    /// Of the busiest client host, whatever its databases. So it stands in the row whose database is empty.
    pub peak_connections: Option<f64>,
}

/// What this run read.
pub fn days_of(servers: &[Server], zone: &TimeZone) -> Vec<Day> {
    let mut all = Vec::new();
    for Server { name, digest, .. } in servers {
        let mut days = BTreeMap::<(&str, Date), (DaySums, u64)>::new();
        for ((day, database), sums) in &digest.days {
            days.entry((digest.name(*database), *day)).or_default().0.merge(sums);
        }
        let timeline = digest.load.get();
        for (start_us, load) in timeline.cells_by_period(0) {
            // A bucket that runs over midnight is left out. The peak is a lower bound, and so stays true.
            let day =
                day_of(start_us, zone).filter(|&day| day_of(start_us + timeline.width_us() - 1, zone) == Some(day));
            if let Some(day) = day.filter(|_| load.peak_host_us > 0) {
                let (_, peak_us) = days.entry(("", day)).or_default();
                *peak_us = load.peak_host_us.max(*peak_us);
            }
        }
        all.extend(days.into_iter().map(|((database, day), (sums, peak_us))| Day {
            server: name.clone(),
            database: database.to_owned(),
            day,
            sums,
            peak_connections: (peak_us > 0).then(|| peak_us as f64 / SECOND_US as f64),
        }));
    }
    all
}

const FIGURES: &str =
    "statements, time_us, quartz_statements, lock_wait_us, polls, poll_us, measured_polls, poll_rows, peak_connections";

const OR_ADD: &str = "
ON CONFLICT DO UPDATE SET
  statements = statements + excluded.statements,
  time_us = time_us + excluded.time_us,
  quartz_statements = quartz_statements + excluded.quartz_statements,
  lock_wait_us = lock_wait_us + excluded.lock_wait_us,
  polls = polls + excluded.polls,
  poll_us = poll_us + excluded.poll_us,
  measured_polls = measured_polls + excluded.measured_polls,
  poll_rows = poll_rows + excluded.poll_rows,
  peak_connections =
    coalesce(max(peak_connections, excluded.peak_connections), peak_connections, excluded.peak_connections)";

/// A record from a clock that runs years ahead must not hide all the real days, so `?1` is today.
const RECENT: &str = "
SELECT server, database, day, statements, time_us, quartz_statements, lock_wait_us, polls, poll_us, measured_polls,
  poll_rows, peak_connections
FROM days WHERE day > date(min(?1, (SELECT max(day) FROM days)), '-' || ?2 || ' days')";

impl History {
    pub fn add_days(&self, days: &[Day]) -> Result<(), HistoryError> {
        let mut add = self
            .connection
            .prepare(&format!("INSERT INTO days VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) {OR_ADD}"))?;
        for Day { server, database, day, sums, peak_connections } in days {
            add.execute(params![
                server,
                database,
                day.to_string(),
                stored(sums.statements),
                stored(sums.time_us),
                stored(sums.quartz_statements),
                stored(sums.lock_wait_us),
                stored(sums.polls),
                stored(sums.poll_us),
                stored(sums.measured_polls),
                stored(sums.poll_rows),
                peak_connections,
            ])?;
        }
        Ok(())
    }

    pub(super) fn move_days(&self, old: &str, new: &str) -> Result<(), HistoryError> {
        let copy = format!("INSERT INTO days SELECT ?2, database, day, {FIGURES} FROM days WHERE server = ?1 {OR_ADD}");
        self.connection.execute(&copy, [old, new])?;
        self.connection.execute("DELETE FROM days WHERE server = ?", [old])?;
        Ok(())
    }

    /// Up to `number` days that end with the newest one.
    pub fn recent_days(&self, today: Date, number: u32) -> Result<Vec<Day>, HistoryError> {
        let mut select = self.connection.prepare(RECENT)?;
        let days = select.query_and_then(params![today.to_string(), number], |row| {
            let sum = |column: usize| row.get(column).map(loaded);
            Ok(Day {
                server: row.get(0)?,
                database: row.get(1)?,
                day: row.get::<_, String>(2)?.parse().map_err(|_| HistoryError::Damaged)?,
                sums: DaySums {
                    statements: sum(3)?,
                    time_us: sum(4)?,
                    quartz_statements: sum(5)?,
                    lock_wait_us: sum(6)?,
                    polls: sum(7)?,
                    poll_us: sum(8)?,
                    measured_polls: sum(9)?,
                    poll_rows: sum(10)?,
                },
                peak_connections: row.get(11)?,
            })
        })?;
        days.collect()
    }
}
