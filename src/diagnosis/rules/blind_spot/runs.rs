//! What stays unknown without the application's table of runs.

use super::rule::{SpotCause, Unseen};
use crate::diagnosis::evidence::snapshot_view::span_of;
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::pace;

pub fn check(evidence: &Evidence) -> Claims {
    let newest = evidence.snapshots.last().filter(|snapshot| snapshot.runs.as_ref().is_some_and(Vec::is_empty));
    let summary = newest.map(|snapshot| Observation::in_snapshot(Unseen::NoRuns, span_of(snapshot)));
    let finding = summary.map(|summary| SpotCause::NoRuns.finding(evidence.subject(), summary, Unseen::NameRunsTable));
    let untraced = evidence.clusters().into_iter().filter_map(|cluster| untraced_errors(evidence, &cluster));
    Claims { findings: finding.into_iter().chain(untraced).collect(), ..Claims::default() }
}

fn untraced_errors(evidence: &Evidence, cluster: &Cluster) -> Option<Finding> {
    let errors = pace::unexplained_errors(evidence, cluster)?;
    let summary = Observation::in_application_log(Unseen::Errors { errors: errors.count }, errors.span);
    Some(SpotCause::UntracedErrors.finding(cluster.subject(), summary, Unseen::ReadErrors))
}
