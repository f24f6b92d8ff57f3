//! The table `processes`: what has been read of each of the application's logs, so that the next run can go on from there.

use rusqlite::params;

use super::file::{History, HistoryError};
use crate::topology::LogSeries;

pub(super) const CREATE: &str = "
CREATE TABLE processes (
  server TEXT NOT NULL,
  log TEXT NOT NULL,
  last_record_us INTEGER,
  json TEXT NOT NULL
)";

impl History {
    pub(super) fn processes(&self) -> Result<Vec<LogSeries>, HistoryError> {
        let mut select = self.connection.prepare("SELECT json FROM processes ORDER BY rowid")?;
        let all = select.query_and_then([], |row| {
            serde_json::from_str(&row.get::<_, String>(0)?).map_err(|_| HistoryError::Damaged)
        })?;
        all.collect()
    }

    pub(super) fn save_processes(&self, all: &[LogSeries]) -> Result<(), HistoryError> {
        self.connection.execute("DELETE FROM processes", [])?;
        let mut add = self.connection.prepare("INSERT INTO processes VALUES (?, ?, ?, ?)")?;
        for series in all {
            let json = serde_json::to_string(series).map_err(std::io::Error::from)?;
            add.execute(params![series.server, series.name, series.stream.span.last(), json])?;
        }
        Ok(())
    }
}
