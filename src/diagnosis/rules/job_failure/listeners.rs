//! Listeners that throw, by the application's log.

use super::rule::{CATCH_IN_LISTENER, Failed, FailureCause, RULE};
use crate::diagnosis::evidence::cluster::{self, Logged};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::application::{CodePlace, when};
use crate::diagnosis::shared::failures::ERRORS_STOP;
use crate::diagnosis::shared::jobs::LISTED;

/// After a job no run is lost, so as for a task, only three failures make a problem.
const LEAST_FAILURES_AFTER_JOBS: u64 = 3;

pub fn check(evidence: &Evidence) -> Claims {
    Claims { findings: evidence.clusters().iter().filter_map(finding).collect(), ..Claims::default() }
}

fn has_job_run(logged: &Logged) -> bool {
    matches!(logged.sign, Sign::ListenerFailed { has_job_run: true, .. })
}

fn thrown(logged: &Logged) -> Option<Observation> {
    let Sign::ListenerFailed { code, exception, .. } = logged.sign else { return None };
    let total = logged.total();
    let fact = Failed::Threw { exception: exception.clone()?, code: CodePlace::of(code), failures: total.count };
    Some(Observation::in_application_log(fact, total.span))
}

fn finding(cluster: &Cluster) -> Option<Finding> {
    let mut logged = cluster.logged(|sign| matches!(sign, Sign::ListenerFailed { .. }));
    logged.sort_by_key(has_job_run);
    let first = logged.first()?;
    let node = first.node_name();
    let failures = first.total().count;
    let summary =
        if has_job_run(first) { Failed::AfterRun { node, failures } } else { Failed::NotRun { node, failures } };
    let total = cluster::total(&logged);
    let is_problem = !has_job_run(first) || total.count >= LEAST_FAILURES_AFTER_JOBS;
    let periods = cluster::periods(&logged);
    let summary = Observation::in_application_log(summary, first.total().span);
    Some(Finding {
        severity: if is_problem { Severity::Warning } else { Severity::Info },
        calls: Some(total.count),
        evidence: logged.iter().filter_map(thrown).take(LISTED).chain(when(&periods)).collect(),
        periods,
        remedy: vec![boxed(CATCH_IN_LISTENER)],
        expected: Some(ERRORS_STOP),
        ..cluster.finding(&RULE, Some(FailureCause::Listener.cause()), None, summary)
    })
}
