//! A full pool in a snapshot, by the connections that each client really had in use.

use super::rule::{IN_USE, LOWER_MEAN, NO_REFUSALS, PoolFact, PoolRemedy, PoolSeen, RULE, SERVER_LIMIT};
use crate::diagnosis::evidence::snapshot_view::span_of;
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::pools;
use crate::sources::slow_log::digest::FULL_POOL_SHARE;
use crate::sources::snapshot::{PoolLevel, Snapshot};

/// This many samples in a row are about a second.
const LEAST_FULL_SAMPLES: usize = 8;
/// Without `--pool-size` only a pool that never has a connection to spare counts, and a few busy connections are no pool.
const EXHAUSTED_SHARE: f64 = 0.9;
const LEAST_POOL_SIZE: u32 = 5;
/// The rest of the server's limit is gone after one more pool starts.
const SERVER_FULL_SHARE: f64 = 0.9;

pub fn check(evidence: &Evidence) -> Claims {
    let findings = evidence.snapshots.iter().rev().filter_map(|snapshot| server_limit(snapshot, evidence)).collect();
    let mut claims = Claims { findings, ..Claims::default() };
    let levels: Vec<_> = evidence.snapshots.iter().map(|&snapshot| (snapshot, snapshot.pool_levels())).collect();
    let mut reported = Vec::<&PoolLevel>::new();
    for context in SnapshotContext::all(&RULE, &evidence.sets) {
        let all = levels
            .iter()
            .filter(|(snapshot, _)| std::ptr::eq(*snapshot, context.view.snapshot))
            .flat_map(|(_, levels)| levels);
        // A session in another database can reach these tables only on MySQL, by their full name.
        let is_elsewhere =
            |level: &PoolLevel| context.view.snapshot.sets.iter().any(|set| level.databases.contains(&set.database));
        let of_database: Vec<&PoolLevel> = all
            .filter(|level| {
                level.databases.contains(&context.view.tables.database) || (level.runs_quartz && !is_elsewhere(level))
            })
            .collect();
        let full = of_database.iter().find_map(|&level| Some((level, filled(&context, level, evidence)?)));
        // One pool may serve the tables of many tenants.
        if let Some((level, finding)) = full {
            if !reported.iter().any(|&other| std::ptr::eq(other, level)) {
                reported.push(level);
                claims.findings.push(finding);
            }
            continue;
        }
        let busiest = of_database.iter().find(|level| level.runs_quartz).or(of_database.first());
        let proof = match busiest {
            Some(level) => context.proof(described(level), vec![figure(level)]),
            None => context.proof(PoolSeen::NoClient, Vec::new()),
        };
        context.conclude(&mut claims, Vec::new(), context.lacks_sessions(), proof);
    }
    claims
}

fn figure(level: &PoolLevel) -> Figure {
    Figure { measure: Measure::PeakConnections, value: level.peak_in_use.into() }
}

fn described(level: &PoolLevel) -> PoolSeen {
    let client = format!("{}@{}", level.user, level.host);
    let open = level.open.into();
    let peak = level.peak_in_use.into();
    PoolSeen::Level { client, mean: level.mean_in_use, peak, open }
}

fn filled(context: &SnapshotContext, level: &PoolLevel, evidence: &Evidence) -> Option<Finding> {
    let (limit, confidence) = match evidence.pool_size {
        Some(size) => {
            let mut runs = level.in_use.split(|&in_use| f64::from(in_use) < FULL_POOL_SHARE * size as f64);
            let is_one_pool = u64::from(level.open) <= size;
            runs.any(|run| run.len() >= LEAST_FULL_SAMPLES).then_some(match is_one_pool && level.runs_quartz {
                true => (PoolSeen::OfSize { size }, Confidence::Confirmed),
                false => (PoolSeen::MayBeOtherPools { size }, Confidence::Possible),
            })?
        }
        None => (level.open >= LEAST_POOL_SIZE && level.mean_in_use >= EXHAUSTED_SHARE * f64::from(level.open))
            .then_some((PoolSeen::SizeUnknown, Confidence::Possible))?,
    };
    Some(Finding {
        subject: Subject {
            about: About::Pool { clients: [level.host.clone(), level.user.clone()].into() },
            ..context.set.subject()
        },
        confidence,
        figures: vec![figure(level)],
        evidence: [limit, PoolSeen::Waiting { waiting: level.mean_waiting }].map(|fact| context.view.saw(fact)).into(),
        reason: IN_USE,
        remedy: vec![boxed(RULE.remedy), pools::size(context.set.client(), evidence)],
        expected: Some(LOWER_MEAN),
        check_sql: probes::connections(context.set.engine),
        ..context.finding(None, None, described(level))
    })
}

fn server_limit(snapshot: &Snapshot, evidence: &Evidence) -> Option<Finding> {
    let span = span_of(snapshot);
    let limit = snapshot.server.max_connections;
    let open =
        snapshot.peak_open_connections().filter(|&open| limit > 0 && open as f64 >= SERVER_FULL_SHARE * limit as f64);
    let summary = match snapshot.refused_connections {
        Some(calls @ 1..) => Observation::in_snapshot(PoolFact::Refused { calls }, span),
        _ => Observation::in_snapshot(PoolSeen::NearLimit { open: open?, limit }, span),
    };
    let largest = snapshot.pool_levels().into_iter().max_by_key(|level| level.open);
    let largest = largest
        .map(|level| PoolSeen::Largest { client: format!("{}@{}", level.user, level.host), open: level.open.into() });
    Some(Finding {
        periods: vec![span],
        time_scope: TimeScope::Moment,
        evidence: Vec::from_iter(largest.map(|fact| Observation::in_snapshot(fact, span))),
        reason: SERVER_LIMIT,
        remedy: vec![boxed(PoolRemedy::StayBelowLimit)],
        expected: Some(NO_REFUSALS),
        check_sql: probes::connections(snapshot.engine),
        ..Finding::new(&RULE, None, evidence.subject(), summary)
    })
}
