//! How many of each client's connections were in use.

use std::collections::BTreeMap;

use super::model::Snapshot;

/// The connections of one user from one host. One that runs a statement or is inside a transaction is in use, which is
/// what the pool's own gauge counts.
#[derive(Debug, Default, PartialEq)]
pub struct PoolLevel {
    pub user: String,
    pub host: String,
    /// Where its connections are, in order.
    pub databases: Vec<String>,
    /// The most that were open at once. A pool that grows on demand may have a higher limit.
    pub open: u32,
    pub mean_in_use: f64,
    pub peak_in_use: u32,
    /// Of those in use, how many were waiting for a lock.
    pub mean_waiting: f64,
    /// Whether it was seen with a statement on Quartz's tables.
    pub runs_quartz: bool,
    /// How many were in use in each sample that shows this client.
    pub in_use: Vec<u32>,
}

impl Snapshot {
    /// Busiest first. Empty where the user could not see the sessions of others.
    pub fn pool_levels(&self) -> Vec<PoolLevel> {
        let (mut levels, share) = (BTreeMap::<_, PoolLevel>::new(), 1.0 / self.sample_count().max(1) as f64);
        for sample in self.full_samples() {
            let mut now = BTreeMap::<_, (u32, u32)>::new();
            for session in &sample.sessions {
                let client = (session.user.as_deref().unwrap_or_default(), session.host.as_deref().unwrap_or_default());
                let (level, (open, in_use)) = (levels.entry(client).or_default(), now.entry(client).or_default());
                *open = open.saturating_add(session.connections);
                *in_use += u32::from(session.id.is_some());
                level.mean_waiting += if session.is_waiting { share } else { 0.0 };
                level.runs_quartz = level.runs_quartz || self.names_any_set(session);
                if let Some(database) = &session.database
                    && let Err(position) = level.databases.binary_search(database)
                {
                    level.databases.insert(position, database.clone());
                }
            }
            for (client, (open, in_use)) in now {
                let level = levels.entry(client).or_default();
                level.open = level.open.max(open);
                level.peak_in_use = level.peak_in_use.max(in_use);
                level.mean_in_use += f64::from(in_use) * share;
                level.in_use.push(in_use);
            }
        }
        let named =
            |((user, host), level): ((&str, &str), _)| PoolLevel { user: user.into(), host: host.into(), ..level };
        let mut levels: Vec<_> = levels.into_iter().map(named).collect();
        levels.sort_by(|one, other| other.mean_in_use.total_cmp(&one.mean_in_use));
        levels
    }

    /// The most connections that all clients together had open.
    pub fn peak_open_connections(&self) -> Option<u64> {
        let samples = self.full_samples().iter();
        samples.map(|sample| sample.sessions.iter().map(|session| u64::from(session.connections)).sum()).max()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::engine::Engine;
    use crate::sources::snapshot::testing::Script;

    #[test]
    fn a_connection_that_idles_inside_a_transaction_is_in_use() {
        let script = Script::healthy(Engine::Postgres)
            .session(0..40, json!({"id": 1, "is_running": 0}))
            .session(0..20, json!({"id": 2}));
        let level = script.read().pool_levels().remove(0);
        assert_eq!((level.open, level.peak_in_use, (level.mean_in_use * 100.0).round()), (10, 2, 150.0));
        assert!(script.change(json!({"qrtz": "server"}), json!({"sees_sessions": 0})).read().pool_levels().is_empty());
    }
}
