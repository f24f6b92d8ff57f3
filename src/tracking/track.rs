//! The stage as a whole: from this run's diagnosis and the memory of earlier runs to what changed and what is kept.

use std::collections::BTreeMap;

use super::baseline::{Baseline, ServerName};
use super::comparison::{Comparison, compare};
use super::forecast::{self, Forecast};
use super::memory::Memory;
use super::query_changes::{self, QueryChange};
use super::statements::Statements;
use super::trend::Trend;
use crate::diagnosis::{self, Assessment, Ranked};
use crate::topology::Analysis;
use crate::wording::name;

#[derive(Default)]
pub struct Settings {
    /// The time of the run, where problems are followed over many nights and not only compared with the last.
    pub follows_at_us: Option<i64>,
    /// `--pool-size`, which also holds for a server that has no input tonight.
    pub pool_size: Option<u64>,
}

pub struct Tracked<'a> {
    /// The findings of all servers, worst first. The comparison refers to them by their index.
    pub findings: Vec<Ranked<'a>>,
    pub statements: Statements<'a>,
    /// `None` without a baseline, as is `query_changes`.
    pub comparison: Option<Comparison>,
    pub query_changes: Option<Vec<QueryChange>>,
    /// `None` unless the days were counted, for a history or for metrics.
    pub trend: Option<Trend>,
    pub forecasts: Vec<Forecast>,
    /// What the next run compares itself with. Both the history and `report.json` store it.
    pub next_baseline: Baseline,
}

/// `assessments` has one for each of the analysis' servers.
pub fn track<'a>(
    analysis: &'a Analysis,
    assessments: &'a [Assessment],
    memory: &Memory,
    trend: Option<Trend>,
    settings: &Settings,
) -> Tracked<'a> {
    let baseline = memory.baseline.as_ref();
    let findings = diagnosis::ranked(&analysis.servers, assessments);
    let (comparison, problems) =
        compare(baseline.unwrap_or(&Baseline::default()), &findings, (analysis, assessments), settings.follows_at_us);
    let statements = Statements::new(&analysis.servers);
    let earlier_queries = baseline.map(|baseline| &baseline.queries[..]);
    let (query_changes, queries) = query_changes::compare(earlier_queries, &statements.families, &analysis.servers);
    let next_baseline = Baseline {
        problems: problems.open,
        recently_fixed: problems.recently_fixed,
        queries,
        last_records: memory.last_records.clone(),
        locations: memory.locations.clone(),
        servers: analysis.servers.iter().map(|server| ServerName { server: name(&server.name) }).collect(),
    };
    Tracked {
        findings,
        statements,
        comparison: baseline.map(|_| comparison),
        query_changes,
        forecasts: trend.as_ref().map(|trend| forecasts(trend, analysis, assessments, settings)).unwrap_or_default(),
        trend,
        next_baseline,
    }
}

fn forecasts(trend: &Trend, analysis: &Analysis, assessments: &[Assessment], settings: &Settings) -> Vec<Forecast> {
    let assessed = analysis.servers.iter().zip(assessments);
    let pool_sizes: BTreeMap<String, u64> =
        assessed.filter_map(|(server, assessment)| Some((name(&server.name), assessment.pool_size?))).collect();
    forecast::all(&trend.series, |server| settings.pool_size.or_else(|| pool_sizes.get(server).copied()))
}
