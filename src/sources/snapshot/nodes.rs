//! What each node of a scheduler did during a snapshot.

use std::collections::{BTreeMap, BTreeSet};

use super::in_ms;
use super::scheduler::{Scheduler, Watched};

/// A node that has a row in SCHEDULER_STATE or FIRED_TRIGGERS. Ages are at the last reading.
#[derive(Debug, Default, PartialEq)]
pub struct NodeActivity {
    pub name: String,
    /// These two are `None` without a row in SCHEDULER_STATE, as outside a cluster.
    pub checked_in_ms_ago: Option<i64>,
    pub interval_ms: Option<i64>,
    /// It has a row, which did not change and is late enough for Quartz to take the node for dead.
    pub is_silent: bool,
    /// From each check-in that was seen to the next, in order. One JVM never checks in sooner than its interval, except
    /// once when it restarts. A step is negative where two writers' clocks differ.
    pub checkin_steps_ms: Vec<i64>,
    /// Jobs that it runs. `None` before revision 1, and for a node past the script's bound.
    pub running: Option<u64>,
    pub oldest_running_ms: Option<i64>,
    /// Since the newest start of a job that was caught running.
    pub started_job_ms_ago: Option<i64>,
    /// Since it was last seen to acquire a trigger, which only a poll does.
    pub acquired_ms_ago: Option<i64>,
}

impl Scheduler {
    /// The nodes are sorted by name.
    pub fn nodes(&self) -> Vec<NodeActivity> {
        let watched = self.watched.iter().flatten();
        let working = watched.filter(|(_, node)| !node.work.is_empty()).map(|(name, _)| name);
        let names: BTreeSet<&String> = self.last.nodes.iter().map(|node| &node.name).chain(working).collect();
        names.into_iter().map(|name| self.node_activity(name)).collect()
    }

    /// How many nodes the last reading lists with rows in FIRED_TRIGGERS.
    pub(super) fn working_nodes(&self) -> usize {
        self.watched.iter().flatten().filter(|(_, node)| node.work.contains_key(&self.last.at_ms)).count()
    }

    fn node_activity(&self, name: &str) -> NodeActivity {
        let unwatched = Watched::default();
        let watched = self.watched.as_ref().and_then(|nodes| nodes.get(name)).unwrap_or(&unwatched);
        let row = self.last.nodes.iter().find(|node| node.name == name);
        let work = watched.work.get(&self.last.at_ms);
        let age_ms = |stored: Option<i64>| stored.map(|time| self.last.age_ms(time));
        NodeActivity {
            name: name.to_owned(),
            checked_in_ms_ago: age_ms(row.map(|row| row.checked_in)),
            interval_ms: row.map(|row| row.interval_ms),
            is_silent: row.is_some_and(|row| !self.is_alive(row)),
            checkin_steps_ms: self.checkin_steps_ms(name, watched),
            running: work.map(|work| work.running).or((self.watched.is_some() && self.lists_all_work).then_some(0)),
            oldest_running_ms: age_ms(work.and_then(|work| work.oldest_start)),
            started_job_ms_ago: age_ms(watched.work.values().filter_map(|work| work.newest_start).max()),
            acquired_ms_ago: age_ms(watched.work.values().filter_map(|work| work.acquired).max()),
        }
    }

    fn checkin_steps_ms(&self, name: &str, watched: &Watched) -> Vec<i64> {
        let mut seen: BTreeMap<i64, i64> = watched.checkins.clone();
        for counts in [&self.first, &self.last] {
            seen.extend(
                counts.nodes.iter().filter(|node| node.name == name).map(|node| (counts.at_ms, node.checked_in)),
            );
        }
        let mut times_ms: Vec<i64> = seen.into_values().map(in_ms).collect();
        times_ms.dedup();
        times_ms.windows(2).map(|pair| pair[1] - pair[0]).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::engine::Engine;
    use crate::sources::snapshot::script::MAX_NODES;
    use crate::sources::snapshot::testing::Script;

    #[test]
    fn every_check_in_between_the_readings_is_a_step() {
        let steps = |script: Script| script.read().sets[0].schedulers[0].nodes().remove(0).checkin_steps_ms;
        assert_eq!(steps(Script::firing(Engine::Postgres).checkin(6600)), [7500]);
        assert_eq!(steps(Script::firing(Engine::Postgres).checkin(200).checkin(6600)), [1100, 6400]);
    }

    #[test]
    fn a_node_past_the_bound_is_not_said_to_run_nothing() {
        let running_on_a = |others: usize| {
            let add = |script: Script, node: usize| script.running("app.Sync", &format!("b{node}"), 1, 1000);
            (0..others).fold(Script::firing(Engine::MySql), add).read().sets[0].schedulers[0].nodes()[0].running
        };
        assert_eq!([running_on_a(MAX_NODES - 1), running_on_a(MAX_NODES)], [Some(0), None]);
    }

    #[test]
    fn only_the_last_reading_says_what_is_running() {
        let script = Script::firing(Engine::MySql)
            .running("app.Sync", "b", 5, 90_000)
            .in_set(json!({"qrtz": "work", "at_ms": 1, "node": "a", "running": 3}));
        let nodes = script.read().sets[0].schedulers[0].nodes();
        let seen: Vec<_> =
            nodes.iter().map(|node| (node.name.as_str(), node.running, node.oldest_running_ms)).collect();
        assert_eq!(seen, [("a", Some(0), None), ("b", Some(5), Some(90_000))]);
        assert_eq!(Script::healthy(Engine::MySql).read().sets[0].schedulers[0].nodes()[0].running, None);
    }
}
