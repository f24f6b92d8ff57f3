//! Which of this run's proofs shows an earlier problem to be fixed.

use std::collections::BTreeMap;

use super::key::{Scope, Tables};
use super::matching::ByDatabase;
use super::problem::TrackedProblem;
use super::times::EvidenceTimes;
use crate::diagnosis::{Assessment, Proof, STALE_INPUT, Source, TimeScope};
use crate::sources::application::stack::is_same_task;
use crate::topology::{Server, Subject};
use crate::wording::name;

/// This run's evidence of health, on all servers.
pub struct Proofs<'a> {
    servers: &'a [Server],
    times: &'a EvidenceTimes<'a>,
    proofs: ByDatabase<&'a Proof>,
    tables_in_use: BTreeMap<String, &'a [Subject]>,
}

fn tables_of(proof: &Proof) -> Tables {
    Tables::of(&proof.subject, proof.summary.source == Source::Log)
}

/// The server cannot see all that the application does, such as a leak. So its health clears a problem that the
/// application's files have shown only if it could have seen that problem too, or if the application's log agrees.
fn needs_application_log(proof: &Proof, old: &TrackedProblem) -> bool {
    let could_see = match proof.summary.source {
        Source::Log => old.sources.contains(&Source::Log),
        Source::Snapshot => old.is_only_in_snapshot,
        _ => true,
    };
    old.is_from_application() && !could_see && proof.time_scope != TimeScope::UntilChanged
}

/// The health of another scheduler in the same tables, or of another statement, clears nothing.
fn is_about(proof: &Proof, old: &TrackedProblem, scope: &Scope) -> bool {
    let healthy = &proof.subject.schedulers;
    // A source that names no scheduler speaks for all of them, but only about a problem that it has shown itself.
    let has_schedulers = (healthy.is_empty() && old.sources.contains(&proof.summary.source))
        || scope.schedulers().iter().all(|wanted| healthy.iter().any(|scheduler| name(scheduler) == *wanted));
    let tables = tables_of(proof);
    let has_tables =
        scope.tables().map_or(tables.prefix.is_none(), |wanted| tables.prefix.is_some() && wanted.may_be(&tables));
    let is_its_task =
        proof.subject.task.as_ref().zip(old.task.as_ref()).is_some_and(|(one, other)| is_same_task(one, other));
    has_tables
        && has_schedulers
        && (is_its_task || !proof.rule.is_about_tasks)
        && scope.has_statement_of(&proof.subject)
}

impl<'a> Proofs<'a> {
    pub fn new(servers: &'a [Server], assessments: &'a [Assessment], times: &'a EvidenceTimes<'a>) -> Self {
        let all = assessments.iter().flat_map(|assessment| &assessment.proofs);
        let keyed =
            all.map(|proof| (name(&proof.subject.server), tables_of(proof).database.unwrap_or_default(), proof));
        let in_use = servers
            .iter()
            .zip(assessments)
            .map(|(server, assessment)| (name(&server.name), &assessment.tables_in_use[..]));
        Self { servers, times, proofs: ByDatabase::new(keyed), tables_in_use: in_use.collect() }
    }

    /// The evidence that `old` is fixed.
    pub fn clearing(&self, old: &TrackedProblem) -> Option<&'a Proof> {
        if !old.server.is_empty() || self.servers.iter().any(|server| server.name.is_empty()) {
            return self.on_server(&old.server, old);
        }
        // The problem was on one of the servers of its engine, so each of them must show health.
        let possible = self
            .servers
            .iter()
            .filter(|server| server.engine.zip(old.engine).is_none_or(|(engine, old)| engine == old));
        possible.map(|server| self.on_server(&name(&server.name), old)).collect::<Option<Vec<_>>>()?.first().copied()
    }

    fn on_server(&self, server: &str, old: &TrackedProblem) -> Option<&'a Proof> {
        // What was lost could hold the very problem. It cannot undo that other input has arrived, though.
        if self.times.has_lost_input(server) && old.rule != STALE_INPUT {
            return None;
        }
        let has_application_log = !self.times.of_source(server, Source::ApplicationLog).is_empty();
        let can_clear = |proof: &&Proof| {
            proof.rule.id == old.rule
                && proof.only.as_ref().is_none_or(|cleared| cleared.covers(&old.cause, &old.grounds))
                && proof.can_clear(old.is_only_in_snapshot)
                && (has_application_log || !needs_application_log(proof, old))
        };
        let scope = old.key().scope;
        let has_unknown_tables = scope.tables().is_some_and(|tables| tables.prefix.is_none());
        if has_unknown_tables {
            // The problem was in one of the server's sets of tables, so each of them must show health.
            let is_healthy = |set: &Subject| {
                let database = Tables::of(set, false).database.unwrap_or_default();
                self.proofs
                    .find(server, &database, false)
                    .filter(can_clear)
                    .any(|proof| proof.subject.has_same_tables(set))
            };
            self.tables_in_use.get(server).filter(|sets| sets.iter().all(is_healthy))?;
        }
        let proofs = self.proofs.find(server, scope.database(), old.is_only_database || has_unknown_tables);
        proofs.filter(can_clear).find(|proof| is_about(proof, old, &scope))
    }
}
