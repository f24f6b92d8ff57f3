//! A scheduler's jobs, by class.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::in_ms;
use super::record::{ClassTotal, Data, JobName, OfClass, Running, Stopped};
use super::script::MAX_CLASSES;

/// They are read once, after the last count of the triggers. Ages are at that moment.
#[derive(Debug)]
pub struct Jobs {
    /// The classes are sorted by name.
    pub classes: Vec<JobClass>,
    /// False where the tables have more triggers than the script looks up. Each class then has at least `triggers`.
    pub counts_all_triggers: bool,
    pub cut: CutLists,
}

/// The lists by class that reached a bound of the script. The counts that come from such a list are lower bounds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CutLists {
    /// It gives `triggers`.
    pub totals: bool,
    /// It gives `in_error` and `blocked`.
    pub stopped: bool,
    pub running: bool,
}

impl CutLists {
    /// The schedulers of one set of tables share the bounds.
    pub(super) fn of(schedulers: &[&ClassRecords], max_triggers: u64) -> Self {
        let is_cut = |counts: Vec<u64>| {
            counts.len() >= MAX_CLASSES || counts.into_iter().fold(0, u64::saturating_add) >= max_triggers
        };
        let records = || schedulers.iter();
        Self {
            totals: records().map(|records| records.totals.len()).sum::<usize>() >= MAX_CLASSES,
            stopped: is_cut(records().flat_map(|records| &records.stopped).map(|row| row.value.triggers).collect()),
            running: is_cut(records().flat_map(|records| &records.running).map(|row| row.value.jobs).collect()),
        }
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct JobClass {
    /// As JOB_CLASS_NAME has it.
    pub name: String,
    pub triggers: u64,
    /// Whether any of its jobs may not overlap itself.
    pub is_nonconcurrent: bool,
    /// Longest-running first.
    pub running: Vec<RunningJobs>,
    pub in_error: u64,
    /// Triggers that wait for their own job to end.
    pub blocked: u64,
    /// How long the earliest of those has been due. Negative if it is not due yet.
    pub blocked_late_ms: Option<i64>,
    /// `None` if none of its jobs was measured: only those that fired last, and those that run, are.
    pub largest_data: Option<JobData>,
    /// Empty without `snapshot --job-names`. Reports may show them only with `--show-literals`.
    pub names: Vec<JobName>,
}

/// The jobs of one class on one node.
#[derive(Debug, PartialEq)]
pub struct RunningJobs {
    pub node: String,
    pub jobs: u64,
    pub oldest_ms: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobData {
    pub bytes: u64,
    /// Whether the job stores its data again after each run.
    pub is_rewritten: bool,
}

impl JobClass {
    pub fn running_jobs(&self) -> u64 {
        self.running.iter().fold(0, |sum, node| node.jobs.saturating_add(sum))
    }

    pub fn oldest_running_ms(&self) -> Option<i64> {
        self.running.first().map(|node| node.oldest_ms)
    }
}

/// The records about one scheduler's classes.
#[derive(Default)]
pub(super) struct ClassRecords {
    pub totals: Vec<OfClass<ClassTotal>>,
    pub stopped: Vec<OfClass<Stopped>>,
    pub running: Vec<OfClass<Running>>,
    pub data: Vec<OfClass<Data>>,
    pub names: Vec<OfClass<JobName>>,
}

fn class_of<'a, T>(classes: &'a mut BTreeMap<String, JobClass>, row: &OfClass<T>) -> &'a mut JobClass {
    let class = classes.entry(row.class.clone()).or_default();
    class.name.clone_from(&row.class);
    class.is_nonconcurrent |= row.is_nonconcurrent;
    class
}

impl Jobs {
    pub(super) fn new(records: ClassRecords, at_ms: i64, cut: CutLists) -> Self {
        let age_ms = |stored: i64| at_ms.saturating_sub(in_ms(stored));
        let mut classes = BTreeMap::new();
        for row in records.totals {
            class_of(&mut classes, &row).triggers = row.value.triggers;
        }
        for row in records.stopped {
            let class = class_of(&mut classes, &row);
            if row.value.state == "ERROR" {
                class.in_error = row.value.triggers;
            } else {
                class.blocked = row.value.triggers;
                class.blocked_late_ms = row.value.next_fire.map(age_ms);
            }
        }
        for row in records.running {
            let oldest_ms = age_ms(row.value.oldest_start);
            class_of(&mut classes, &row).running.push(RunningJobs {
                node: row.value.node,
                jobs: row.value.jobs,
                oldest_ms,
            });
        }
        for row in records.data {
            let class = class_of(&mut classes, &row);
            let data = JobData { bytes: row.value.bytes, is_rewritten: row.rewrites_data };
            class.largest_data = class.largest_data.max(Some(data));
        }
        for row in records.names {
            class_of(&mut classes, &row).names.push(row.value);
        }
        for class in classes.values_mut() {
            class.triggers = class.triggers.max(class.in_error.saturating_add(class.blocked));
            class.running.sort_by_key(|node| Reverse(node.oldest_ms));
            class.names.sort();
            class.names.dedup();
        }
        Self { classes: classes.into_values().collect(), counts_all_triggers: true, cut }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::Engine;
    use crate::sources::snapshot::testing::{END_MS, Script};

    fn jobs(script: Script) -> Option<Jobs> {
        script.read().sets.remove(0).schedulers.remove(0).jobs
    }

    #[test]
    fn the_records_of_a_class_are_joined() {
        let script = Script::firing(Engine::MySql)
            .running("app.Rollup", "a", 1, 70_000)
            .in_set(json!({"qrtz": "stopped", "class": "app.Rollup", "state": "BLOCKED", "triggers": 2, "next_fire": END_MS - 65_000,
                "is_nonconcurrent": 1}))
            .in_set(json!({"qrtz": "data", "class": "app.Rollup", "bytes": 3_000_000, "rewrites_data": 1}))
            .in_set(json!({"qrtz": "data", "class": "app.Rollup", "bytes": 20, "rewrites_data": 0}));
        let class = jobs(script).unwrap().classes.remove(0);
        assert_eq!(
            (class.triggers, class.blocked, class.blocked_late_ms, class.is_nonconcurrent),
            (2, 2, Some(65_000), true)
        );
        assert_eq!(class.oldest_running_ms(), Some(70_000));
        assert_eq!(class.largest_data, Some(JobData { bytes: 3_000_000, is_rewritten: true }));
    }

    #[test]
    fn a_list_that_reached_a_bound_is_cut() {
        let in_error = |classes: usize, triggers: u64| {
            let row = |class| json!({"qrtz": "stopped", "class": format!("app.J{class}"), "state": "ERROR", "triggers": triggers});
            jobs((0..classes).map(row).fold(Script::firing(Engine::MySql), Script::in_set)).unwrap().cut
        };
        let stopped = CutLists { stopped: true, ..CutLists::default() };
        assert_eq!(in_error(MAX_CLASSES - 1, 2), CutLists::default());
        assert_eq!([in_error(MAX_CLASSES, 2), in_error(2, 50_000)], [stopped; 2]);
    }

    #[test]
    fn what_was_not_read_is_not_zero() {
        assert!(jobs(Script::healthy(Engine::MySql)).is_none());
        assert!(jobs(Script::firing(Engine::MySql)).unwrap().counts_all_triggers);
        let bounded = Script::firing(Engine::MySql).change(json!({"qrtz": "jobs"}), json!({"max_triggers": 100}));
        assert!(!jobs(bounded).unwrap().counts_all_triggers);
    }
}
