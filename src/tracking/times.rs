//! When evidence was seen. Problems are followed by these times and not by that of the run, so that a log which
//! arrives late neither fixes a problem nor brings one back.

use std::collections::BTreeMap;

use super::problem::TrackedProblem;
use crate::diagnosis::{Finding, Proof, STALE_INPUT};
use crate::measures::{DAY_US, Merge, Span};
use crate::sources::slow_log::digest::Class;
use crate::topology::Server;
use crate::wording::{name, query_id_text};

pub struct EvidenceTimes<'a> {
    /// By the name that a stored problem has.
    servers: BTreeMap<String, &'a Server>,
    /// For each server, the times of its snapshots, and those of all its input. Both are sorted.
    inputs_us: BTreeMap<String, [Vec<i64>; 2]>,
    pub now_us: i64,
}

impl<'a> EvidenceTimes<'a> {
    pub fn new(servers: &'a [Server], now_us: i64) -> Self {
        let inputs_us = servers.iter().map(|server| (name(&server.name), input_times(server, now_us))).collect();
        Self { servers: servers.iter().map(|server| (name(&server.name), server)).collect(), inputs_us, now_us }
    }

    /// When this run has input on the problem's server. Logs say nothing of a problem that only snapshots have shown.
    pub fn of_inputs(&self, problem: &TrackedProblem) -> &[i64] {
        match self.inputs_us.get(&problem.server) {
            Some([of_snapshots, _]) if problem.is_only_in_snapshot => of_snapshots,
            Some([_, all]) => all,
            None => &[],
        }
    }

    /// Whether this run's logs have the statement that the problem is about.
    pub fn has_statement_of(&self, problem: &TrackedProblem) -> bool {
        let is_it = |class: &Class| {
            class.set().is_some()
                && query_id_text(class.query_id) == problem.query_id
                && name(&class.database) == problem.database
        };
        self.servers.get(&problem.server).is_some_and(|server| !server.digest.classes(is_it).is_empty())
    }

    /// Evidence without a time of its own, such as a schema dump, is as new as the server's newest input.
    /// A clock that runs ahead must not put a problem beyond the reach of every later fix.
    fn or_newest(&self, own_us: Option<i64>, rule: &str, server: &str) -> i64 {
        let at_us =
            own_us.or_else(|| self.servers.get(&name(server))?.last_record_us()).filter(|_| rule != STALE_INPUT);
        at_us.map_or(self.now_us, |at_us| at_us.min(self.now_us))
    }

    /// The newest input of any server.
    pub fn end_us(&self) -> Option<i64> {
        Some(self.servers.values().filter_map(|server| server.last_record_us()).max()?.min(self.now_us))
    }

    /// The first and the last time.
    pub fn of_finding(&self, finding: &Finding) -> [i64; 2] {
        let span = Span::sum(&finding.periods);
        [span.first(), span.last()].map(|own_us| self.or_newest(own_us, finding.rule.id, &finding.subject.server))
    }

    pub fn of_proof(&self, proof: &Proof) -> i64 {
        self.or_newest(proof.summary.span.last(), proof.rule.id, &proof.subject.server)
    }
}

fn input_times(server: &Server, now_us: i64) -> [Vec<i64>; 2] {
    /// Input is counted in days, so this is fine enough.
    const HOUR_US: i64 = DAY_US / 24;
    let whole = server.snapshots.iter().filter(|(_, snapshot)| snapshot.damage.is_none());
    let of_snapshots: Vec<i64> =
        whole.map(|(_, snapshot)| snapshot.ended_ms.saturating_mul(1000).min(now_us)).collect();
    let mut all: Vec<i64> =
        server.digest.load.cells_by_period((), HOUR_US).map(|(start_us, _)| start_us.min(now_us)).collect();
    all.dedup();
    all.extend(&of_snapshots);
    let logged = server.application.nodes.iter().flat_map(|node| [node.log.span.first(), node.log.span.last()]);
    all.extend(logged.flatten().map(|at_us| at_us.min(now_us)));
    all.sort_unstable();
    [of_snapshots, all]
}
