//! Whether two snapshots are of one server.
//!
//! A copy of a data folder keeps the original's identifier, and a provider's PostgreSQL instances can all have the same.

use super::model::Snapshot;
use crate::engine::Engine;

/// Uptime is in whole seconds, and is read up to one slow statement before the snapshot's end.
const START_DOUBT_MS: i64 = 60_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    Same,
    Different,
    /// One server that was restarted in between, or a server and its clone. Only the files' names can tell.
    SameOrClone,
}

impl Snapshot {
    /// Equal for the snapshots of one server, and also for those of its clones: see `identity_with`.
    /// A PostgreSQL standby has its primary's identifier.
    pub fn instance(&self) -> (Engine, bool, [Option<&str>; 2]) {
        let names = match self.setting("server_uuid").or(self.setting("system_identifier")) {
            Some(id) => [Some(id), None],
            None => [self.setting("hostname"), self.setting("port")],
        };
        (self.engine, self.engine == Engine::Postgres && self.server.is_read_only, names)
    }

    pub fn identity_with(&self, other: &Self) -> Identity {
        if self.instance() != other.instance() || self.ran_beside(other) || other.ran_beside(self) {
            return Identity::Different;
        }
        let is_same = match (self.engine, self.server.started_us, other.server.started_us) {
            (Engine::MySql, ..) => ["hostname", "port"].iter().all(|name| self.setting(name) == other.setting(name)),
            (Engine::Postgres, Some(own_us), Some(other_us)) => own_us == other_us,
            // The first script has no exact start. Snapshots of different databases cannot hide each other.
            (Engine::Postgres, ..) => self.server.database != other.server.database,
        };
        if is_same { Identity::Same } else { Identity::SameOrClone }
    }

    /// When the server started, and how far off that may be.
    fn start_ms(&self) -> Option<(i64, i64)> {
        let by_uptime = || Some(self.ended_ms.saturating_sub(i64::try_from(self.uptime_s?).ok()?.saturating_mul(1000)));
        self.server
            .started_us
            .map(|us| (us / 1000, 0))
            .or_else(|| Some((by_uptime()?, START_DOUBT_MS + self.length_ms())))
    }

    /// Whether `other`'s server started after this one's, and before this snapshot found it still running.
    fn ran_beside(&self, other: &Self) -> bool {
        let (Some((own_ms, own_doubt_ms)), Some((other_ms, other_doubt_ms))) = (self.start_ms(), other.start_ms())
        else {
            return false;
        };
        other_ms.saturating_sub(own_ms) > own_doubt_ms + other_doubt_ms
            && other_ms.saturating_add(other_doubt_ms) < self.started_ms
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::sources::snapshot::testing::{START_MS, Script};

    #[test]
    fn the_start_of_a_server_tells_it_from_its_clone() {
        let started = |hours: Option<i64>| {
            let started_us = hours.map(|hours| (START_MS + hours * 3_600_000) * 1000);
            Script::healthy(Engine::Postgres)
                .change(json!({"qrtz": "server"}), json!({"started_us": started_us}))
                .read()
        };
        let identity = |one, other| started(one).identity_with(&started(other));
        assert_eq!(identity(Some(-5), Some(-5)), Identity::Same);
        assert_eq!(identity(Some(-5), Some(-2)), Identity::Different, "both were running at once");
        assert_eq!(identity(Some(-5), Some(2)), Identity::SameOrClone, "it may have been restarted");
        assert_eq!(identity(None, None), Identity::SameOrClone);
    }
}
