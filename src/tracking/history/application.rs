//! The table `application_days`: the pool timeouts, misfires and failed jobs that the application logged on each day.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use rusqlite::params;

use super::file::{History, HistoryError, loaded, stored};
use crate::measures::grow;
use crate::sources::application::log::Counted;
use crate::sources::slow_log::digest::day_of;
use crate::topology::Server;

pub struct ApplicationDay {
    pub server: String,
    pub day: Date,
    pub counted: Counted,
    pub count: u64,
}

/// What this run read.
pub fn application_days(servers: &[Server], zone: &TimeZone) -> Vec<ApplicationDay> {
    let mut days = BTreeMap::<_, u64>::new();
    for server in servers {
        for ((start_us, counted), count) in server.application.nodes.iter().flat_map(|node| &node.log.buckets) {
            if let Some(day) = day_of(*start_us, zone) {
                grow(days.entry((&server.name, day, counted)).or_default(), *count);
            }
        }
    }
    let day = |((server, day, counted), count): ((&String, Date, &Counted), u64)| ApplicationDay {
        server: server.clone(),
        day,
        counted: counted.clone(),
        count,
    };
    days.into_iter().map(day).collect()
}

pub(super) const CREATE: &str = "
CREATE TABLE application_days (
  server TEXT NOT NULL,
  day TEXT NOT NULL,
  measure TEXT NOT NULL,
  job_class TEXT NOT NULL,
  count INTEGER NOT NULL,
  PRIMARY KEY (server, day, measure, job_class)
) WITHOUT ROWID";

const OR_ADD: &str = "ON CONFLICT DO UPDATE SET count = count + excluded.count";

/// A record from a clock that runs years ahead must not hide all the real days, so `?1` is today.
const RECENT: &str = "
SELECT server, day, measure, job_class, count FROM application_days
WHERE day > date(min(?1, (SELECT max(day) FROM application_days)), '-' || ?2 || ' days')";

impl History {
    pub fn add_application_days(&self, days: &[ApplicationDay]) -> Result<(), HistoryError> {
        let mut add =
            self.connection.prepare(&format!("INSERT INTO application_days VALUES (?, ?, ?, ?, ?) {OR_ADD}"))?;
        for ApplicationDay { server, day, counted, count } in days {
            let (measure, job_class) = match counted {
                Counted::PoolTimeouts => ("pool_timeouts", ""),
                Counted::Misfires => ("misfires", ""),
                Counted::Failures { job_class } => ("job_failures", job_class.as_str()),
            };
            add.execute(params![server, day.to_string(), measure, job_class, stored(*count)])?;
        }
        Ok(())
    }

    pub(super) fn move_application_days(&self, old: &str, new: &str) -> Result<(), HistoryError> {
        let rows = "SELECT ?2, day, measure, job_class, count FROM application_days WHERE server = ?1";
        self.connection.execute(&format!("INSERT INTO application_days {rows} {OR_ADD}"), [old, new])?;
        self.connection.execute("DELETE FROM application_days WHERE server = ?", [old])?;
        Ok(())
    }

    /// Up to `number` days that end with the newest one.
    pub fn recent_application_days(&self, today: Date, number: u32) -> Result<Vec<ApplicationDay>, HistoryError> {
        let mut select = self.connection.prepare(RECENT)?;
        let days = select.query_and_then(params![today.to_string(), number], |row| {
            let counted = match row.get::<_, String>(2)?.as_str() {
                "pool_timeouts" => Counted::PoolTimeouts,
                "misfires" => Counted::Misfires,
                "job_failures" => Counted::Failures { job_class: row.get(3)? },
                _ => return Err(HistoryError::Damaged),
            };
            let day = row.get::<_, String>(1)?.parse().map_err(|_| HistoryError::Damaged)?;
            Ok(ApplicationDay { server: row.get(0)?, day, counted, count: loaded(row.get(4)?) })
        })?;
        days.collect()
    }
}
