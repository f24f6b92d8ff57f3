//! The table `family_days`: what each costly family of statements cost on each day.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use rusqlite::params;

use super::file::{History, HistoryError, loaded, stored};
use crate::limits::MAX_FOLLOWED_FAMILIES;
use crate::sources::slow_log::digest::day_of;
use crate::wording::family_id_text;
use crate::workload::family::Family;

pub struct FamilyDay {
    pub day: Date,
    pub calls: u64,
    pub time_us: u64,
    /// The calls whose rows are known.
    pub measured_calls: u64,
    pub rows_read: u64,
}

pub(super) const CREATE: &str = "
CREATE TABLE family_days (
  server TEXT NOT NULL,
  family_id TEXT NOT NULL,
  day TEXT NOT NULL,
  calls INTEGER NOT NULL,
  time_us INTEGER NOT NULL,
  measured_calls INTEGER NOT NULL,
  rows_read INTEGER NOT NULL,
  PRIMARY KEY (server, family_id, day)
) WITHOUT ROWID";

const OR_ADD: &str = "
ON CONFLICT DO UPDATE SET
  calls = calls + excluded.calls,
  time_us = time_us + excluded.time_us,
  measured_calls = measured_calls + excluded.measured_calls,
  rows_read = rows_read + excluded.rows_read";

impl History {
    /// Adds each server's costliest families. The calls that one run read count on the day of the last of them.
    pub fn add_families(&self, families: &[Family], zone: &TimeZone) -> Result<(), HistoryError> {
        let mut add =
            self.connection.prepare(&format!("INSERT INTO family_days VALUES (?, ?, ?, ?, ?, ?, ?) {OR_ADD}"))?;
        let mut counts = BTreeMap::<&str, usize>::new();
        for family in families.iter().filter(|family| family.calls > 0) {
            let count = counts.entry(&family.server.name).or_default();
            *count += 1;
            if *count > MAX_FOLLOWED_FAMILIES {
                continue;
            }
            let sums = || family.classes.iter().map(|class| &class.sums);
            let Some(day) = sums().filter_map(|sums| sums.span.last()).max().and_then(|us| day_of(us, zone)) else {
                continue;
            };
            add.execute(params![
                family.server.name,
                family_id_text(family.id),
                day.to_string(),
                stored(family.calls),
                stored(family.time_us),
                stored(sums().map(|sums| sums.measured_calls).sum()),
                stored(sums().filter_map(|sums| sums.rows_examined).fold(0, u64::saturating_add)),
            ])?;
        }
        Ok(())
    }

    pub(super) fn move_families(&self, old: &str, new: &str) -> Result<(), HistoryError> {
        let columns = "family_id, day, calls, time_us, measured_calls, rows_read";
        let copy = format!("INSERT INTO family_days SELECT ?2, {columns} FROM family_days WHERE server = ?1 {OR_ADD}");
        self.connection.execute(&copy, [old, new])?;
        self.connection.execute("DELETE FROM family_days WHERE server = ?", [old])?;
        Ok(())
    }

    /// The family's newest `number` days, the oldest first.
    pub fn family_days(&self, family: &Family, number: u32) -> Result<Vec<FamilyDay>, HistoryError> {
        let mut select = self.connection.prepare(
            "SELECT day, calls, time_us, measured_calls, rows_read FROM family_days
             WHERE server = ? AND family_id = ? ORDER BY day DESC LIMIT ?",
        )?;
        let days = select.query_and_then(params![family.server.name, family_id_text(family.id), number], |row| {
            let sum = |column: usize| row.get(column).map(loaded);
            let day = row.get::<_, String>(0)?.parse().map_err(|_| HistoryError::Damaged)?;
            Ok(FamilyDay { day, calls: sum(1)?, time_us: sum(2)?, measured_calls: sum(3)?, rows_read: sum(4)? })
        })?;
        let mut days = days.collect::<Result<Vec<_>, HistoryError>>()?;
        days.reverse();
        Ok(days)
    }
}
