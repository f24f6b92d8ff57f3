//! The stage as a whole: from this run's diagnosis and the memory of earlier runs to what changed and what is kept.

use std::collections::BTreeMap;

use super::baseline::{Baseline, ServerName};
use super::comparison::{Comparison, compare};
use super::forecast::{self, Forecast};
use super::memory::Memory;
use super::query_changes::{self, QueryChange};
use super::trend::Trend;
use super::watch::{self, FollowedServer, Night, StatementEvent};
use crate::advice::ServerAdvice;
use crate::diagnosis::{self, Assessment, Ranked};
use crate::topology::Analysis;
use crate::wording::name;
use crate::workload::statements::Statements;

#[derive(Default)]
pub struct Settings {
    /// The time of the run, where problems are followed over many nights and not only compared with the last.
    pub follows_at_us: Option<i64>,
    /// `--pool-size`, which also holds for a server that has no input tonight.
    pub pool_size: Option<u64>,
    /// The notice tells of the application's statements too.
    pub notifies_statements: bool,
}

pub struct Tracked<'a> {
    /// The findings of all servers, worst first. The comparison refers to them by their index.
    pub findings: Vec<Ranked<'a>>,
    pub statements: &'a Statements<'a>,
    pub advice: &'a [ServerAdvice<'a>],
    /// `None` without a baseline, as is `query_changes`.
    pub comparison: Option<Comparison>,
    pub query_changes: Option<Vec<QueryChange>>,
    pub statement_events: Vec<StatementEvent>,
    pub notifies_statements: bool,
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
    (statements, advice): (&'a Statements<'a>, &'a [ServerAdvice<'a>]),
    memory: &Memory,
    trend: Option<Trend>,
    settings: &Settings,
) -> Tracked<'a> {
    let baseline = memory.baseline.as_ref();
    let findings = diagnosis::ranked(&analysis.servers, assessments);
    let (comparison, problems) =
        compare(baseline.unwrap_or(&Baseline::default()), &findings, (analysis, assessments), settings.follows_at_us);
    let (statement_events, followed) = follow_statements(baseline, analysis, statements, advice, settings);
    let earlier_queries = baseline.map(|baseline| &baseline.queries[..]);
    let (query_changes, queries) =
        query_changes::compare(earlier_queries, &statements.families, &analysis.servers, &statement_events);
    let next_baseline = Baseline {
        problems: problems.open,
        recently_fixed: problems.recently_fixed,
        queries,
        statements: followed,
        last_records: memory.last_records.clone(),
        locations: memory.locations.clone(),
        servers: analysis.servers.iter().map(|server| ServerName { server: name(&server.name) }).collect(),
    };
    Tracked {
        findings,
        statements,
        advice,
        statement_events,
        notifies_statements: settings.notifies_statements,
        comparison: baseline.map(|_| comparison),
        query_changes,
        forecasts: trend.as_ref().map(|trend| forecasts(trend, analysis, assessments, settings)).unwrap_or_default(),
        trend,
        next_baseline,
    }
}

/// A server that is not in this run keeps what was known of it.
fn follow_statements(
    baseline: Option<&Baseline>,
    analysis: &Analysis,
    statements: &Statements,
    advice: &[ServerAdvice],
    settings: &Settings,
) -> (Vec<StatementEvent>, Vec<FollowedServer>) {
    let earlier = baseline.iter().flat_map(|baseline| &baseline.statements);
    let mut followed: BTreeMap<String, FollowedServer> =
        earlier.map(|known| (known.server.clone(), known.clone())).collect();
    let advice: BTreeMap<&str, &ServerAdvice> =
        advice.iter().map(|advice| (advice.server.name.as_str(), advice)).collect();
    let families = statements.families_by_server();
    let queries: BTreeMap<&str, _> =
        baseline.iter().flat_map(|baseline| &baseline.queries).map(|old| (old.server.as_str(), old)).collect();
    let mut events = Vec::new();
    for server in analysis.servers.iter().filter(|server| !server.parts.is_empty()) {
        let families = families.get(server.name.as_str()).map_or(&[][..], Vec::as_slice);
        let shortest_us = query_changes::shortest_us(server);
        let compared = queries.get(name(&server.name).as_str());
        let night = Night {
            server,
            families,
            incomparable_below_us: compared
                .map_or(0, |old| query_changes::incomparable_below_us(old, shortest_us, families.len())),
            advice: advice.get(server.name.as_str()).copied(),
            tells_advice: settings.notifies_statements,
        };
        let unnamed = || followed.get("").filter(|_| analysis.servers.len() == 1);
        let (found, next) = watch::follow(followed.get(&name(&server.name)).or_else(unnamed), &night);
        events.extend(found);
        followed.insert(next.server.clone(), next);
    }
    (events, followed.into_values().collect())
}

fn forecasts(trend: &Trend, analysis: &Analysis, assessments: &[Assessment], settings: &Settings) -> Vec<Forecast> {
    let assessed = analysis.servers.iter().zip(assessments);
    let pool_sizes: BTreeMap<String, u64> =
        assessed.filter_map(|(server, assessment)| Some((name(&server.name), assessment.pool_size?))).collect();
    forecast::all(&trend.series, |server| settings.pool_size.or_else(|| pool_sizes.get(server).copied()))
}
