//! What each client host did: whether it worked at all, and whether it ran a scheduler.

use std::collections::{BTreeMap, BTreeSet};

use super::attribution::Mention;
use super::model::{Snapshot, Tables};
use super::record::Session;
use crate::quartz::Operation;

/// Only a started scheduler runs these. An application that merely schedules jobs runs many of the others.
const SCHEDULER_OPERATIONS: [Operation; 4] =
    [Operation::AcquireTriggers, Operation::FiredInsert, Operation::FiredUpdate, Operation::FiredDelete];

/// The connections of one host, or of one user on it.
#[derive(Debug, Default, PartialEq)]
pub struct ClientActivity {
    /// These three are from the last sample.
    pub open: u32,
    /// Those that wait for a lock. `Snapshot::lock_chains` says behind whom.
    pub waiting: u32,
    pub idle_in_transaction: u32,
    /// In how many samples any of them ran a statement without waiting for a lock.
    pub working_samples: usize,
    /// At the last sample, each connection that did not wait had been idle for at least this long. It is 0 if one was
    /// working, and `None` if all waited or before revision 1. A pool's new or tested connection starts again from 0.
    pub idle_ms: Option<i64>,
}

/// A client that was seen to poll for triggers or to fire them.
#[derive(Debug, PartialEq)]
pub struct SchedulerClient {
    pub user: String,
    pub host: String,
    pub operations: BTreeSet<Operation>,
    /// When it first and last began one of them, by the server's clock. The first can be long before the snapshot.
    pub first_ms: i64,
    pub last_ms: i64,
}

impl Snapshot {
    /// With `user`, only that user's connections. `None` if the host had none in the last sample.
    pub fn client_activity(&self, host: &str, user: Option<&str>) -> Option<ClientActivity> {
        let is_clients = |session: &&Session| {
            session.host.as_deref() == Some(host) && (user.is_none() || session.user.as_deref() == user)
        };
        let is_working = |session: &Session| session.is_running && !session.is_waiting;
        let samples = self.full_samples();
        let last: Vec<&Session> = samples.last()?.sessions.iter().filter(is_clients).collect();
        let count = |test: fn(&Session) -> bool| {
            last.iter().filter(|session| test(session)).fold(0, |sum, session| session.connections.saturating_add(sum))
        };
        let idle_ms = last.iter().filter(|session| !session.is_waiting).map(|session| match session.is_running {
            true => Some(0),
            false => session.newest_state_ms.map(|age_ms| self.certain_ms(Some(age_ms))),
        });
        let working = samples.iter().filter(|sample| sample.sessions.iter().filter(is_clients).any(is_working));
        (!last.is_empty()).then(|| ClientActivity {
            open: count(|_| true),
            waiting: count(|session| session.is_waiting),
            idle_in_transaction: count(|session| session.id.is_some() && !session.is_running),
            working_samples: working.count(),
            idle_ms: idle_ms.min().flatten(),
        })
    }

    /// The clients that were seen to run a scheduler on these tables, though not which scheduler. Others may do so unseen:
    /// MySQL keeps each connection's last statements, but MariaDB by default and PostgreSQL show only what a sample catches.
    /// `None` before revision 1, without the sessions of others, and where the statements could be another schema's.
    pub fn scheduler_clients(&self, set: &Tables) -> Option<Vec<SchedulerClient>> {
        let is_namesake = |other: &&Tables| other.database == set.database && other.prefix == set.prefix;
        if self.revision == 0 || !self.server.sees_sessions || self.sets.iter().filter(is_namesake).count() > 1 {
            return None;
        }
        let mut clients = BTreeMap::new();
        for session in self.samples.iter().flat_map(|sample| &sample.sessions) {
            if session.operation.is_some() && self.table_of(session, set).is_some() {
                let began_ms = session.at_ms.saturating_sub(session.state_ms.unwrap_or(0));
                note(&mut clients, (&session.user, &session.host), session.operation, began_ms);
            }
        }
        for ran in &self.history {
            let mention =
                Mention { name: &ran.table, database: ran.database.as_deref(), qualifier: ran.qualifier.as_deref() };
            if self.mentioned(mention, set).is_some() {
                note(&mut clients, (&ran.user, &ran.host), ran.operation, ran.at_ms.saturating_sub(ran.ms_ago));
            }
        }
        Some(clients.into_values().collect())
    }
}

type UserAndHost<'a> = (&'a Option<String>, &'a Option<String>);

fn note<'a>(
    clients: &mut BTreeMap<UserAndHost<'a>, SchedulerClient>,
    key: UserAndHost<'a>,
    operation: Option<Operation>,
    began_ms: i64,
) {
    let Some(operation) = operation.filter(|operation| SCHEDULER_OPERATIONS.contains(operation)) else { return };
    let client = clients.entry(key).or_insert_with(|| SchedulerClient {
        user: key.0.clone().unwrap_or_default(),
        host: key.1.clone().unwrap_or_default(),
        operations: BTreeSet::new(),
        first_ms: began_ms,
        last_ms: began_ms,
    });
    client.operations.insert(operation);
    client.first_ms = client.first_ms.min(began_ms);
    client.last_ms = client.last_ms.max(began_ms);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::Engine;
    use crate::sources::snapshot::testing::{START_MS, Script};

    #[test]
    fn a_host_that_only_schedules_jobs_runs_no_scheduler() {
        let ran = |host: &str, operation: &str| {
            json!({"qrtz": "ran", "at_ms": START_MS, "user": "quartz", "host": host, "database": "app", "table": "QRTZ_TRIGGERS",
                "operation": operation, "ms_ago": 500})
        };
        let snapshot = Script::firing(Engine::MySql)
            .with(ran("web", "trigger-update"))
            .with(ran("worker", "acquire-triggers"))
            .session(3..4, json!({"id": 5, "table": "QRTZ_FIRED_TRIGGERS", "operation": "fired-delete"}))
            .read();
        let hosts: Vec<_> =
            snapshot.scheduler_clients(&snapshot.sets[0]).unwrap().into_iter().map(|client| client.host).collect();
        assert_eq!(hosts, ["node", "worker"]);
    }

    #[test]
    fn a_host_is_idle_for_as_long_as_its_newest_connection() {
        let snapshot = Script::firing(Engine::Postgres)
            .change(json!({"qrtz": "session"}), json!({"newest_state_ms": 30_000}))
            .session(0..40, json!({"id": 1, "is_running": 0, "newest_state_ms": 25_000}))
            .wait(0..40, 2, 1)
            .read();
        let expected =
            ClientActivity { open: 10, waiting: 1, idle_in_transaction: 1, working_samples: 0, idle_ms: Some(25_000) };
        assert_eq!(snapshot.client_activity("node", None), Some(expected));
        assert_eq!(snapshot.client_activity("node", Some("other")), None);
    }
}
