//! From the digest and the rules' assessment to the report's model.

use super::document::{Report, ServerRow};
use super::queries::Queries;
use super::review::Review;
use super::{application, checklist, findings, inputs, jobs, schedule, servers, tables};
use crate::diagnosis::{Assessment, Verdict};
use crate::topology::{Analysis, LastRecords, Locations};
use crate::tracking::baseline::Baseline;
use crate::tracking::comparison::compare;
use crate::tracking::query_changes;
use crate::wording::Wording;

#[derive(Default)]
pub struct Settings {
    pub wording: Wording,
    pub baseline: Option<Baseline>,
    /// The time of the run, where problems are followed over many nights and not only compared with the last.
    pub tracks_at_us: Option<i64>,
    pub last_records: LastRecords,
    pub locations: Locations,
}

/// `assessments` has one for each of the analysis' servers.
pub fn build<'a>(analysis: &'a Analysis, assessments: &[Assessment], settings: &'a Settings) -> Report<'a> {
    let wording = &settings.wording;
    let (queries, timelines) = rayon::join(|| Queries::new(analysis, wording), || tables::timelines(&analysis.servers));
    let review = Review::new(&queries, &analysis.servers, wording);
    let baseline = settings.baseline.as_ref();
    let earlier = baseline.map(|baseline| &baseline.queries[..]);
    let (query_changes, baseline_queries) = query_changes::compare(earlier, &review.families, &analysis.servers);
    let servers: Vec<ServerRow> = servers::rows(analysis, assessments, wording);
    let ranked = findings::ranked(&analysis.servers, assessments);
    let found: Vec<_> = ranked.iter().map(|&(_, _, finding)| finding).collect();
    let comparison =
        compare(baseline.unwrap_or(&Baseline::default()), &found, (analysis, assessments), settings.tracks_at_us);
    Report {
        wording: wording.clone(),
        verdict: servers.first().map_or(Verdict::CannotTell, |worst| worst.verdict),
        headline: servers::headline(&servers, wording.lang),
        coverage: inputs::coverage(&analysis.logs, &queries.entries, wording),
        servers,
        findings: findings::rows(&ranked, baseline.map(|_| &comparison), wording),
        healthy: findings::healthy(assessments, wording),
        checklist: checklist::rows(analysis, assessments, wording),
        snapshots: checklist::snapshots(&analysis.servers, wording),
        pools: checklist::pools(&analysis.servers, wording),
        jobs: application::with_logged_jobs(jobs::job_rows(&analysis.servers), &analysis.servers),
        nodes: application::with_logged_nodes(jobs::node_rows(&analysis.servers, wording), &analysis.servers),
        weeks: schedule::weeks(&analysis.servers),
        next_steps: findings::next_steps(assessments, wording),
        changes: baseline.map(|_| comparison.changes),
        tables: tables::quartz_tables(&queries.entries),
        clients: tables::clients(&analysis.servers, wording),
        inputs: inputs::rows(analysis, wording),
        queries,
        review,
        query_changes,
        baseline_queries,
        timelines,
        baseline: comparison.open,
        recently_fixed: comparison.recently_fixed,
        last_records: settings.last_records.clone(),
        locations: baseline.map(|_| settings.locations.clone()).unwrap_or_default(),
        trend: None,
        forecasts: Vec::new(),
    }
}
