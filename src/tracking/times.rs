//! When evidence was seen. Problems are followed by these times and not by that of the run, so that a log which
//! arrives late neither fixes a problem nor brings one back.

use std::collections::{BTreeMap, BTreeSet};

use super::problem::TrackedProblem;
use crate::diagnosis::{Finding, Proof, STALE_INPUT, Source};
use crate::measures::{DAY_US, Merge, Span};
use crate::sources::slow_log::digest::Class;
use crate::topology::{Analysis, Server};
use crate::wording::{name, query_id_text};

pub struct EvidenceTimes<'a> {
    /// The key is the server's name as a stored problem has it.
    servers: BTreeMap<String, &'a Server>,
    /// For each server, the sorted times at which each source was watching.
    inputs_us: BTreeMap<String, BTreeMap<Source, Vec<i64>>>,
    with_lost_input: BTreeSet<String>,
    pub now_us: i64,
}

/// The sources whose silence shows that a problem stays away: the logs that have shown it, or else the snapshots if
/// those have. A snapshot's few seconds say little of what a log saw at another time of day.
fn watchers(problem: &TrackedProblem) -> Vec<Source> {
    let logs = [Source::Log, Source::ApplicationLog];
    let showing =
        |sources: &[Source]| sources.iter().copied().filter(|source| problem.sources.contains(source)).collect();
    match () {
        // Releases up to 84efffd stored no sources.
        () if problem.sources.is_empty() && problem.is_from_application() => Vec::new(),
        () if problem.sources.is_empty() && problem.is_only_in_snapshot => vec![Source::Snapshot],
        () if problem.sources.is_empty() => logs.into(),
        () if logs.iter().any(|log| problem.sources.contains(log)) => showing(&logs),
        () => showing(&[Source::Snapshot]),
    }
}

impl<'a> EvidenceTimes<'a> {
    pub fn new(analysis: &'a Analysis, now_us: i64) -> Self {
        let servers = || analysis.servers.iter().map(|server| (name(&server.name), server));
        Self {
            servers: servers().collect(),
            inputs_us: servers().map(|(name, server)| (name, input_times(server, now_us))).collect(),
            with_lost_input: analysis.servers_with_lost_input().map(|server| name(&server.name)).collect(),
            now_us,
        }
    }

    pub fn has_lost_input(&self, server: &str) -> bool {
        self.with_lost_input.contains(server)
    }

    pub fn of_source(&self, server: &str, source: Source) -> &[i64] {
        self.inputs_us.get(server).and_then(|sources| sources.get(&source)).map_or(&[], Vec::as_slice)
    }

    /// When this run has input that would have shown the problem, in the order of time.
    pub fn of_inputs(&self, problem: &TrackedProblem) -> Vec<i64> {
        if self.has_lost_input(&problem.server) {
            return Vec::new();
        }
        let of_watchers = watchers(problem).into_iter().flat_map(|source| self.of_source(&problem.server, source));
        let mut all_us: Vec<i64> = of_watchers.copied().collect();
        all_us.sort_unstable();
        all_us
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

fn input_times(server: &Server, now_us: i64) -> BTreeMap<Source, Vec<i64>> {
    /// Input is counted in days, so this is fine enough.
    const HOUR_US: i64 = DAY_US / 24;
    let whole = server.snapshots.iter().filter(|(_, snapshot)| snapshot.damage.is_none());
    let of_snapshots: Vec<i64> =
        whole.map(|(_, snapshot)| snapshot.ended_ms.saturating_mul(1000).min(now_us)).collect();
    let logged = server.application.nodes.iter().flat_map(|node| [node.log.span.first(), node.log.span.last()]);
    let mut of_application: Vec<i64> = logged.flatten().map(|at_us| at_us.min(now_us)).collect();
    of_application.sort_unstable();
    let mut of_slow_log: Vec<i64> =
        server.digest.load.get().cells_by_period(HOUR_US).map(|(start_us, _)| start_us.min(now_us)).collect();
    // A slow log with a threshold has no record on a good day. The other sources then show that the day has passed.
    if !server.parts.is_empty() {
        of_slow_log.extend(of_snapshots.iter().chain(&of_application));
    }
    of_slow_log.sort_unstable();
    of_slow_log.dedup();
    [(Source::Log, of_slow_log), (Source::Snapshot, of_snapshots), (Source::ApplicationLog, of_application)].into()
}
