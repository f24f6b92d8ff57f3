//! What several rules say of job classes.

use std::cmp::Reverse;

use crate::diagnosis::prelude::*;
use crate::sources::snapshot::{CutLists, JobClass, NameReason, RunningJobs};

sentences! {
    enum JobFact {
        Running { class: String, node: String, jobs: u64, oldest: Micros } =>
            "The node {node} runs {jobs} job{jobs:#} of {class}, the oldest for {oldest}.",
            "节点 {node} 上有 {jobs} 个 {class} 任务在执行，最久的已运行 {oldest}。";
        Names { class: String, names: Vec<String> } =>
            "These jobs of {class} include {names}.",
            "{class} 的这些任务包括 {names}。";
    }
}

/// More would bury the rest of a finding. `jobs.csv` has every class.
pub const LISTED: usize = 4;

/// Empty where the snapshot did not read the jobs.
pub fn classes(scheduler: &Scheduler) -> &[JobClass] {
    scheduler.jobs.as_ref().map_or(&[], |jobs| &jobs.classes)
}

pub fn cut_lists(scheduler: &Scheduler) -> CutLists {
    scheduler.jobs.as_ref().map(|jobs| jobs.cut).unwrap_or_default()
}

/// Where the jobs of these classes run, most jobs first.
pub fn running<'a>(classes: impl IntoIterator<Item = &'a JobClass>) -> Vec<JobFact> {
    let mut all: Vec<_> =
        classes.into_iter().flat_map(|class| class.running.iter().map(move |on| (class, on))).collect();
    all.sort_by_key(|(_, on)| Reverse(on.jobs));
    let fact = |&(class, on): &(&JobClass, &RunningJobs)| JobFact::Running {
        class: class.name.clone(),
        node: on.node.clone(),
        jobs: on.jobs,
        oldest: Micros::from_ms(on.oldest_ms),
    };
    all.iter().take(LISTED).map(fact).collect()
}

/// Job names can be an application's data, so they need both `snapshot --job-names` and `--show-literals`.
pub fn names(class: &JobClass, reason: NameReason, evidence: &Evidence) -> Option<JobFact> {
    let shown = class.names.iter().filter(|job| job.reason == reason && evidence.settings.shows_literals);
    let names: Vec<String> = shown.take(LISTED).map(|job| format!("{}.{}", job.group, job.name)).collect();
    (!names.is_empty()).then(|| JobFact::Names { class: class.name.clone(), names })
}
