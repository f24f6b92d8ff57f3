//! One finding for each task that has failed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::rule::{EXPECTED, FIND_HOLDER, Failed, FailureCause, RULE, TaskName};
use crate::diagnosis::evidence::cluster::{self, Logged};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::application::{CodePlace, when};
use crate::diagnosis::shared::jobs::LISTED;
use crate::diagnosis::shared::{pace, tasks};
use crate::sources::application::log::{Burst, Hindrance, JobTrace};
use crate::sources::snapshot::Group;

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    let clusters = evidence.clusters();
    for cluster in &clusters {
        let mut by_task = BTreeMap::<&str, Vec<Logged>>::new();
        for logged in cluster.logged(|sign| sign.failed_task().is_some()) {
            by_task.entry(logged.sign.failed_task().unwrap_or_default()).or_default().push(logged);
        }
        claims.findings.extend(by_task.iter().filter_map(|(task, logged)| logged_finding(cluster, task, logged)));
    }
    super::recorded::add(&mut claims, evidence);
    claims.findings.iter_mut().for_each(|finding| add_slow_statement(finding, evidence, &clusters));
    claims
}

/// A driver's or a transaction's timeout ends a statement that is too slow, and the task with it.
fn add_slow_statement<'a>(finding: &mut Finding, evidence: &'a Evidence, clusters: &[Cluster<'a>]) {
    let Some(task) = &finding.subject.task else { return };
    let mut clusters = clusters.iter().filter(|cluster| cluster.subject().may_be(&finding.subject));
    let Some((worker, statement)) = clusters.find_map(|cluster| tasks::in_slow_statement(evidence, cluster, task))
    else {
        return;
    };
    finding.evidence.extend([worker.fact(), tasks::statement_fact(statement)]);
    finding.query_id = Some(statement.query_id);
}

/// How often the task failed in each way, the commonest first.
fn ways<'a>(logged: &[Logged<'a>]) -> Vec<((Option<&'a String>, JobTrace), Burst)> {
    let mut ways = BTreeMap::<_, Burst>::new();
    for failures in logged {
        let Sign::JobFailed { class, trace } = failures.sign else { continue };
        let way = (class.as_ref(), JobTrace { is_caught: false, ..trace.clone() });
        ways.entry(way).or_default().merge(&failures.total());
    }
    let mut ways = Vec::from_iter(ways);
    ways.sort_by_key(|(_, total)| Reverse(total.count));
    ways
}

/// The triggers of the job class in the newest snapshot.
fn groups_of<'a>(cluster: &Cluster<'a>, class: Option<&String>) -> Vec<&'a Group> {
    let schedulers =
        cluster.set.and_then(|set| set.snapshots.last()).into_iter().flat_map(|view| &view.tables.schedulers);
    let groups = schedulers.flat_map(|scheduler| &scheduler.schedule).flat_map(|schedule| &schedule.groups);
    groups.filter(|group| Some(&group.class) == class).collect()
}

fn period_us(group: &Group) -> Option<i64> {
    Some((group.next_ms - group.previous_ms?.0) * 1000).filter(|&period_us| period_us > 0)
}

/// What shows that the task keeps failing.
fn persistence(cluster: &Cluster, task: &str, class: Option<&String>) -> Option<Failed> {
    let signs = cluster.nodes.iter().flat_map(|node| &node.log.moments);
    let mut moments: Vec<Burst> =
        signs.filter(|(sign, _)| sign.failed_task() == Some(task)).flat_map(|(_, moments)| moments).copied().collect();
    moments.sort_by_key(|moment| moment.span.first());
    let groups = groups_of(cluster, class);
    let scheduled: Option<Vec<i64>> = groups.iter().map(|group| period_us(group)).collect();
    let mut periods_us =
        scheduled.filter(|periods| !periods.is_empty()).unwrap_or_else(|| pace::usual_periods_us().collect());
    periods_us.sort_unstable();
    periods_us.dedup();
    if let Some(streak) = pace::streak(&moments, &periods_us) {
        return Some(Failed::AtPace { failures: streak.failures, period: streak.period_us.unsigned_abs().into() });
    }
    // The triggers of a class that is its own task tell how many runs a minute can have.
    let runs_in_a_minute = |group: &&Group| {
        let runs = period_us(group).map_or(1, |period_us| (60 * SECOND_US / period_us).max(1));
        group.triggers.saturating_mul(runs.unsigned_abs())
    };
    let most_runs =
        groups.iter().filter(|group| group.class == task).map(runs_in_a_minute).fold(0, u64::saturating_add);
    pace::crowd(&moments).filter(|&failures| failures > most_runs / 2).map(|failures| Failed::InOneMinute { failures })
}

fn logged_finding(cluster: &Cluster, task: &str, logged: &[Logged]) -> Option<Finding> {
    let ways = ways(logged);
    let ((class, main_trace), _) = ways.first()?;
    let total = cluster::total(logged);
    let cause = match main_trace.hindrance {
        None => FailureCause::Exception,
        Some(Hindrance::PoolTimeout) => FailureCause::PoolTimeout,
        Some(Hindrance::Unreachable) => FailureCause::NoConnection,
        Some(Hindrance::LockTimeout) => FailureCause::LockTimeout,
        Some(Hindrance::OutOfMemory) => FailureCause::OutOfMemory,
    };
    let threw = |((_, trace), total): &((_, JobTrace), Burst)| {
        let exception = trace.exception.clone()?;
        let fact = Failed::Threw { exception, code: CodePlace::of(&trace.code), failures: total.count };
        Some(Observation::in_application_log(fact, total.span))
    };
    let persistence = persistence(cluster, task, *class);
    let severity = if persistence.is_some() { Severity::Warning } else { Severity::Info };
    let periods = cluster::periods(logged);
    let pace = Observation::in_application_log(persistence.unwrap_or(Failed::Scattered), total.span);
    let name = if task.is_empty() { TaskName::Unknown } else { TaskName::Known { task: task.to_owned() } };
    let summary = Observation::in_application_log(Failed::Logged { task: name, failures: total.count }, total.span);
    let mut finding = Finding {
        severity,
        calls: Some(total.count),
        evidence: ways.iter().filter_map(threw).take(LISTED).chain([pace]).chain(when(&periods)).collect(),
        periods,
        remedy: vec![boxed(if cause == FailureCause::LockTimeout { FIND_HOLDER } else { RULE.remedy })],
        expected: Some(EXPECTED),
        ..cluster.finding(&RULE, Some(cause.cause()), None, summary)
    };
    finding.subject.task = Some(task.to_owned()).filter(|task| !task.is_empty());
    if let Some(class) = class {
        finding.subject.about = About::Task { job_class: (*class).clone() };
    }
    Some(finding)
}
