//! `pool-pressure` from the connections that each client really had in use.

use super::Examination;
use crate::diagnosis::evidence::Evidence;
use crate::diagnosis::evidence::inspection::span_of;
use crate::diagnosis::finding::{Confidence, Figure, Finding, Outcome};
use crate::diagnosis::pool_pressure::RULE;
use crate::diagnosis::sentences::pool::{PoolFact, PoolRemedy};
use crate::diagnosis::sentences::snapshots::PoolSeen;
use crate::diagnosis::sentences::{Observation, boxed};
use crate::diagnosis::sql::probes;
use crate::lang::Text;
use crate::quartz::Client;
use crate::sources::snapshot::{PoolLevel, Snapshot};

/// As for a log: a pool is full from 80% on.
const FULL_SHARE: f64 = 0.8;
/// This many samples in a row are about a second.
const LEAST_FULL_SAMPLES: usize = 8;
/// Without `--pool-size` only a pool that never has a connection to spare counts, and a few busy connections are no pool.
const EXHAUSTED_SHARE: f64 = 0.9;
const LEAST_POOL_SIZE: u32 = 5;
/// The rest of the server's limit is gone after one more pool starts.
const SERVER_FULL_SHARE: f64 = 0.9;

pub fn check(evidence: &Evidence) -> Outcome {
    let findings = evidence.snapshots.iter().rev().filter_map(|snapshot| server_limit(snapshot, evidence)).collect();
    let mut outcome = Outcome { findings, ..Outcome::default() };
    let levels: Vec<_> = evidence.snapshots.iter().map(|&snapshot| (snapshot, snapshot.pool_levels())).collect();
    let mut reported = Vec::<&PoolLevel>::new();
    for exam in Examination::all(&RULE, &evidence.sets) {
        let all =
            levels.iter().filter(|(own, _)| std::ptr::eq(*own, exam.seen.snapshot)).flat_map(|(_, levels)| levels);
        // A session in another database can reach these tables only on MySQL, by their full name.
        let is_elsewhere =
            |level: &PoolLevel| exam.seen.snapshot.sets.iter().any(|set| level.databases.contains(&set.database));
        let own: Vec<&PoolLevel> = all
            .filter(|level| {
                level.databases.contains(&exam.seen.tables.database) || (level.runs_quartz && !is_elsewhere(level))
            })
            .collect();
        let full = own.iter().find_map(|&level| Some((level, filled(&exam, level, evidence.settings.pool_size)?)));
        // One pool may serve the tables of many tenants.
        if let Some((level, finding)) = full {
            if !reported.iter().any(|&other| std::ptr::eq(other, level)) {
                reported.push(level);
                outcome.findings.push(finding);
            }
            continue;
        }
        let busiest = own.iter().find(|level| level.runs_quartz).or(own.first());
        let health = match busiest {
            Some(level) => exam.health(described(level), vec![figure(level)]),
            None => exam.health(PoolSeen::NoClient, Vec::new()),
        };
        exam.conclude(&mut outcome, Vec::new(), exam.lacks_sessions(), health);
    }
    outcome
}

fn figure(level: &PoolLevel) -> Figure {
    Figure { measure: "peak_connections", value: level.peak_in_use.into() }
}

fn described(level: &PoolLevel) -> PoolSeen {
    let (client, open, peak) = (format!("{}@{}", level.user, level.host), level.open.into(), level.peak_in_use.into());
    PoolSeen::Level { client, mean: level.mean_in_use, peak, open }
}

fn filled(exam: &Examination, level: &PoolLevel, pool_size: Option<u64>) -> Option<Finding> {
    let (limit, confidence) = match pool_size {
        Some(size) => {
            let mut runs = level.in_use.split(|&in_use| f64::from(in_use) < FULL_SHARE * size as f64);
            let is_one_pool = u64::from(level.open) <= size;
            runs.any(|run| run.len() >= LEAST_FULL_SAMPLES).then_some(match is_one_pool && level.runs_quartz {
                true => (PoolSeen::OfSize { size }, Confidence::Confirmed),
                false => (PoolSeen::MayBeOtherPools { size }, Confidence::Possible),
            })?
        }
        None => (level.open >= LEAST_POOL_SIZE && level.mean_in_use >= EXHAUSTED_SHARE * f64::from(level.open))
            .then_some((PoolSeen::SizeUnknown, Confidence::Possible))?,
    };
    let size = if exam.set.client() == Client::Java { PoolRemedy::JavaSize } else { PoolRemedy::DotNetSize };
    Some(Finding {
        confidence,
        figures: vec![figure(level)],
        evidence: [limit, PoolSeen::Waiting { waiting: level.mean_waiting }].map(|fact| exam.seen.saw(fact)).into(),
        reason: Text(
            "A connection stays in use while it runs a statement, waits for a lock, or is idle inside a transaction.",
            "连接在执行语句、等锁或停在未结束的事务中时，都处于占用状态。",
        ),
        remedy: vec![boxed(RULE.remedy), boxed(size)],
        expected: Some(Text(
            "mean_in_use in pools.csv stays well under the pool's size.",
            "pools.csv 中的 mean_in_use 明显低于连接池大小。",
        )),
        check_sql: probes::connections(exam.set.engine),
        ..exam.finding(None, None, described(level))
    })
}

fn server_limit(snapshot: &Snapshot, evidence: &Evidence) -> Option<Finding> {
    let (span, limit) = (span_of(snapshot), snapshot.server.max_connections);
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
        evidence: Vec::from_iter(largest.map(|fact| Observation::in_snapshot(fact, span))),
        reason: Text(
            "All clients together hold nearly as many connections as the server allows.",
            "所有客户端占用的连接总数已接近服务器上限。",
        ),
        remedy: vec![boxed(PoolRemedy::StayBelowLimit)],
        expected: Some(Text("No connection is refused.", "不再有连接被拒绝。")),
        check_sql: probes::connections(snapshot.engine),
        ..Finding::new(&RULE, None, evidence.subject(), summary)
    })
}
