//! What one run hands to the next: the bookmarks, the baseline and the servers. `problems` shows the baseline to people.

use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::file::{History, HistoryError};
use crate::tracking::baseline::Baseline;
use crate::tracking::problem::TrackedProblem;
use crate::tracking::state::State;
use crate::wording::name;

const BOOKMARKS: &str = "bookmarks";
const BASELINE: &str = "baseline";
const LOCATIONS: &str = "locations";
const UNDELIVERED: &str = "undelivered";

impl History {
    pub(super) fn document<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, HistoryError> {
        let json: Option<String> = self
            .connection
            .query_row("SELECT json FROM documents WHERE name = ?", [name], |row| row.get(0))
            .optional()?;
        json.map(|json| serde_json::from_str(&json).map_err(|_| HistoryError::Damaged)).transpose()
    }

    pub(super) fn save_document(&self, name: &str, document: &impl Serialize) -> Result<(), HistoryError> {
        let json = serde_json::to_string(document).map_err(std::io::Error::from)?;
        self.connection.execute("REPLACE INTO documents VALUES (?, ?)", [name, &json])?;
        Ok(())
    }

    /// `None` on the first night.
    pub fn load(&self) -> Result<Option<(State, Baseline)>, HistoryError> {
        let has_days: bool = self.connection.query_row("SELECT EXISTS (SELECT * FROM days)", [], |row| row.get(0))?;
        match (self.document(BOOKMARKS)?, self.document(BASELINE)?) {
            (Some(logs), Some(baseline)) => {
                let mut select = self.connection.prepare("SELECT server, last_record_us FROM servers")?;
                let servers = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?;
                let locations = self.document(LOCATIONS)?.unwrap_or_default();
                Ok(Some((State { logs, servers, locations, processes: self.processes()? }, baseline)))
            }
            (None, None) if !has_days => Ok(None),
            // Without its bookmarks, the days would be counted again.
            _ => Err(HistoryError::Damaged),
        }
    }

    pub fn save(&self, state: &State, baseline: &Baseline) -> Result<(), HistoryError> {
        self.save_document(BOOKMARKS, &state.logs)?;
        self.save_document(BASELINE, baseline)?;
        self.save_document(LOCATIONS, &state.locations)?;
        self.save_processes(&state.processes)?;
        self.connection.execute("DELETE FROM servers", [])?;
        let mut add = self.connection.prepare("INSERT INTO servers VALUES (?, ?)")?;
        state.servers.iter().try_for_each(|(server, last_us)| add.execute(params![server, last_us]).map(drop))?;
        // Those that are still open are written again below.
        self.connection.execute("UPDATE problems SET status = 'forgotten' WHERE status IN ('open', 'muted')", [])?;
        let related = baseline.problems.iter().flat_map(|problem| &problem.related);
        let reported = related.filter(|problem| problem.was_reported());
        baseline
            .problems
            .iter()
            .chain(reported)
            .chain(&baseline.recently_fixed)
            .try_for_each(|problem| self.save_problem(problem))
    }

    /// The notices that earlier runs could not print. Empty if there are none.
    pub fn undelivered(&self) -> Result<String, HistoryError> {
        Ok(self.document(UNDELIVERED)?.unwrap_or_default())
    }

    pub fn set_undelivered(&self, text: &str) -> Result<(), HistoryError> {
        self.save_document(UNDELIVERED, &text)
    }

    /// Releases up to b4d77db left a server that has only snapshots out of `servers`.
    pub fn servers_with_snapshots(&self) -> Result<Vec<String>, HistoryError> {
        let mut select = self.connection.prepare("SELECT DISTINCT server FROM snapshots WHERE server <> ''")?;
        Ok(select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    pub fn rename_server(&self, old: &str, new: &str) -> Result<(), HistoryError> {
        self.move_days(old, new)?;
        self.move_application_days(old, new)?;
        self.move_families(old, new)?;
        self.connection.execute("UPDATE OR REPLACE snapshots SET server = ?2 WHERE server = ?1", [old, new])?;
        self.connection
            .execute("UPDATE OR REPLACE problems SET server = ?2 WHERE server = ?1", [name(old), name(new)])?;
        Ok(())
    }

    fn save_problem(&self, problem: &TrackedProblem) -> Result<(), HistoryError> {
        let Some(lifecycle) = &problem.lifecycle else { return Ok(()) };
        let status = match lifecycle.fixed_us {
            Some(_) => "fixed",
            None if problem.is_muted => "muted",
            None => "open",
        };
        let measure = problem.measures.first();
        self.connection.execute(
            "REPLACE INTO problems VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                lifecycle.id,
                problem.server,
                problem.database,
                problem.table_prefix,
                problem.rule,
                problem.cause,
                problem.severity.id(),
                status,
                lifecycle.first_seen_us,
                problem.last_seen_us,
                lifecycle.last_reported_us,
                lifecycle.fixed_us,
                measure.map(|measure| &measure.name),
                measure.map(|measure| measure.value),
            ],
        )?;
        Ok(())
    }
}
