//! A task that may overlap itself, and whose time goes to a slow statement. It is a note, as no trigger waits for it.

use std::collections::BTreeSet;

use super::overrun::LEAST_SCANNING_MS;
use super::rule::{RULE, Stuck, StuckCause};
use crate::diagnosis::evidence::cluster::span_of;
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::tasks::{self, Sighting};

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for cluster in evidence.clusters() {
        let workers = tasks::sightings(&cluster.newest_dumps());
        let overlapping = workers.iter().filter(|worker| !holds_up_a_trigger(&cluster, worker));
        let names: BTreeSet<&String> = overlapping.filter_map(|worker| worker.job.task.as_ref()).collect();
        claims.findings.extend(names.into_iter().filter_map(|task| finding(evidence, &cluster, task)));
    }
    claims
}

/// Such a job is told as an overrun.
fn holds_up_a_trigger(cluster: &Cluster, worker: &Sighting) -> bool {
    let newest = cluster.set.and_then(|set| set.snapshots.last());
    let mut classes = newest.iter().flat_map(|view| &view.tables.schedulers).flat_map(jobs::classes);
    classes.any(|class| class.is_nonconcurrent && worker.job.class.as_ref() == Some(&class.name))
}

fn finding(evidence: &Evidence, cluster: &Cluster, task: &str) -> Option<Finding> {
    let (worker, statement) = tasks::in_slow_statement(evidence, cluster, task)?;
    let mean_us = statement.sums.time_us.checked_div(statement.sums.calls)?;
    if mean_us / 1000 < LEAST_SCANNING_MS.unsigned_abs() {
        return None;
    }
    let summary = Stuck::InStatement { task: task.to_owned(), mean: mean_us.into() };
    let summary = Observation::in_thread_dump(summary, span_of(worker.dump));
    let mut finding = Finding {
        severity: Severity::Info,
        confidence: Confidence::Likely,
        time_scope: TimeScope::Moment,
        query_id: Some(statement.query_id),
        evidence: vec![worker.fact(), tasks::statement_fact(statement)],
        reason: Text(
            "Each run keeps a worker and a connection for as long as its statement takes.",
            "语句执行多久，每次执行就占用一个工作线程和一个连接多久。",
        ),
        remedy: vec![boxed(tasks::SPEED_UP_STATEMENT)],
        ..cluster.finding(&RULE, Some(StuckCause::LongRunningJob.cause()), None, summary)
    };
    finding.subject.task = Some(task.to_owned());
    Some(finding)
}
