//! From the results of the earlier stages to the report's model.

use rayon::prelude::*;

use super::advice::Advice;
use super::document::{Report, ServerRow};
use super::forecasts::ForecastRow;
use super::load::LoadOverTime;
use super::queries::Queries;
use super::review::Review;
use super::{application, checklist, findings, inputs, jobs, schedule, servers, tables};
use crate::diagnosis::{Assessment, Verdict};
use crate::topology::Analysis;
use crate::tracking::Tracked;
use crate::wording::Wording;

/// `assessments` has one for each of the analysis' servers.
pub fn build<'a>(
    analysis: &'a Analysis,
    assessments: &[Assessment],
    tracked: &'a Tracked<'a>,
    wording: &'a Wording,
) -> Report<'a> {
    let Tracked { statements, comparison, next_baseline, .. } = tracked;
    let queries = Queries::new(statements, analysis, wording);
    let (review, timelines) = rayon::join(
        || Review::new(statements, &analysis.servers, wording),
        || analysis.servers.par_iter().map(LoadOverTime::of).collect(),
    );
    let servers: Vec<ServerRow> = servers::rows(analysis, assessments, wording);
    let advice = Advice::new(tracked.advice, analysis, wording);
    let has_quartz = servers::with_quartz(analysis, assessments, statements);
    let has_advice = |server: &str| {
        tracked.advice.iter().any(|advice| advice.server.name == server && !advice.statements.is_empty())
    };
    // Where nothing shows Quartz, the advice's own step is the one that leads somewhere.
    let asks_for_more = analysis
        .servers
        .iter()
        .zip(&has_quartz)
        .map(|(server, has_quartz)| *has_quartz || (server.snapshots.is_empty() && !has_advice(&server.name)));
    let of_quartz = assessments.iter().zip(asks_for_more).filter_map(|(assessment, asks)| asks.then_some(assessment));
    let next_steps = [findings::next_steps(of_quartz, wording), advice.next_steps.clone()].concat();
    let mut findings = findings::rows(&tracked.findings, comparison.as_ref(), wording);
    super::tasks::add_advice(&mut findings, &advice, wording.lang);
    Report {
        leads_with_statements: !has_quartz.contains(&true) && !statements.families.is_empty(),
        advice,
        statement_events: &tracked.statement_events,
        notifies_statements: tracked.notifies_statements,
        baseline_statements: &next_baseline.statements,
        family_trends: tracked.trend.as_ref(),
        wording: wording.clone(),
        verdict: servers.first().map_or(Verdict::CannotTell, |worst| worst.verdict),
        headline: servers::headline(&servers, wording.lang),
        coverage: inputs::coverage(&analysis.logs, queries.entries, wording),
        servers,
        findings,
        healthy: findings::healthy(assessments, wording),
        checklist: checklist::rows(analysis, assessments, wording),
        snapshots: checklist::snapshots(&analysis.servers, wording),
        pools: checklist::pools(&analysis.servers, wording),
        jobs: application::with_logged_jobs(jobs::job_rows(&analysis.servers), &analysis.servers),
        tasks: super::tasks::rows(&analysis.servers),
        nodes: application::with_logged_nodes(jobs::node_rows(&analysis.servers, wording), &analysis.servers),
        weeks: schedule::weeks(&analysis.servers),
        next_steps,
        changes: comparison.as_ref().map(|comparison| &comparison.changes[..]),
        tables: tables::quartz_tables(queries.entries),
        clients: tables::clients(&analysis.servers, wording),
        inputs: inputs::rows(analysis, wording),
        queries,
        review,
        query_changes: tracked.query_changes.as_deref(),
        timelines,
        baseline: &next_baseline.problems,
        baseline_queries: &next_baseline.queries,
        recently_fixed: &next_baseline.recently_fixed,
        last_records: &next_baseline.last_records,
        locations: Some(&next_baseline.locations).filter(|locations| comparison.is_some() && !locations.is_empty()),
        trend: tracked.trend.as_ref().filter(|trend| trend.has_history).map(|trend| &trend.series[..]),
        task_days: tracked.trend.as_ref().map_or(&[], |trend| &trend.task_days),
        forecasts: tracked.forecasts.iter().map(|forecast| ForecastRow::new(forecast, wording.lang)).collect(),
    }
}
