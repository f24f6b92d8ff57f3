//! A snapshot that was asked for the application's table of runs, and has none.

use super::rule::{SpotCause, Unseen};
use crate::diagnosis::evidence::snapshot_view::span_of;
use crate::diagnosis::prelude::*;

pub fn check(evidence: &Evidence) -> Claims {
    let newest = evidence.snapshots.last().filter(|snapshot| snapshot.runs.as_ref().is_some_and(Vec::is_empty));
    let summary = newest.map(|snapshot| Observation::in_snapshot(Unseen::NoRuns, span_of(snapshot)));
    let finding = summary.map(|summary| SpotCause::NoRuns.finding(evidence.subject(), summary, Unseen::NameRunsTable));
    Claims { findings: Vec::from_iter(finding), ..Claims::default() }
}
