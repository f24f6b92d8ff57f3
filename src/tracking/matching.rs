//! Which earlier problem a finding continues, and which proof shows an earlier problem to be fixed.

use std::collections::{BTreeMap, BTreeSet};

use strum::IntoEnumIterator;

use super::problem::TrackedProblem;
use crate::diagnosis::{self, Assessment, Proof, has_label};
use crate::topology::Server;
use crate::wording::{name, query_id_text};

/// Better evidence can move a problem to another rule: a scan turns out to be a backlog, or a gap starts to hurt.
fn becomes(from: &TrackedProblem, to: &TrackedProblem) -> bool {
    let continued = diagnosis::named(&to.rule).map_or(&[][..], |rule| rule.continues);
    from.table == to.table && has_label(continued, &from.rule, &from.cause)
}

/// Problems of other tables, or of another scheduler, job class or statement, each need a fix of their own.
fn are_about_different_things(old: &TrackedProblem, new: &TrackedProblem) -> bool {
    let has_schedulers = !old.schedulers.is_empty() && !new.schedulers.is_empty();
    let has_other_id = !old.query_id.is_empty() && !new.query_id.is_empty() && old.query_id != new.query_id;
    (old.engine, &old.table_prefix) != (new.engine, &new.table_prefix)
        || (has_schedulers && !old.schedulers.iter().any(|own| new.schedulers.contains(own)))
        || old.job_class.iter().zip(&new.job_class).any(|(old, new)| old != new)
        || ((old.table != new.table || has_other_id) && new.is_about_statement())
}

/// Surest first.
#[derive(Clone, Copy, PartialEq, strum::EnumIter)]
enum Likeness {
    CauseAndTable,
    Cause,
    Rule,
    RelatedRule,
}

/// `None` if two problems in one database cannot be the same.
fn likeness(old: &TrackedProblem, new: &TrackedProblem) -> Option<Likeness> {
    match () {
        () if are_about_different_things(old, new) => None,
        () if old.rule != new.rule => (becomes(old, new) || becomes(new, old)).then_some(Likeness::RelatedRule),
        () if old.cause != new.cause => Some(Likeness::Rule),
        () if old.table != new.table => Some(Likeness::Cause),
        () => Some(Likeness::CauseAndTable),
    }
}

/// Items by server and database, so that a fleet with thousands of tenants does not compare each with every other.
struct ByDatabase<T>(BTreeMap<String, BTreeMap<String, Vec<T>>>);

impl<T: Copy> ByDatabase<T> {
    fn new(items: impl Iterator<Item = (String, String, T)>) -> Self {
        let mut all = BTreeMap::<_, BTreeMap<_, Vec<T>>>::new();
        items.for_each(|(server, database, item)| {
            all.entry(server).or_default().entry(database).or_default().push(item)
        });
        Self(all)
    }

    /// A slice of MySQL's log may not name its database, so `is_loose` lets an empty name match any other.
    fn find(&self, server: &str, database: &str, is_loose: bool) -> impl Iterator<Item = T> {
        self.0.get(server).into_iter().flat_map(move |own| {
            let any = own.values().take_while(move |_| database.is_empty());
            let loose = own.get("").into_iter().chain(any).take_while(move |_| is_loose);
            own.get(database).into_iter().chain(loose).flatten().copied()
        })
    }
}

/// For each current problem, the index in `old` of the problem that it continues.
pub fn predecessors(old: &[TrackedProblem], current: &[TrackedProblem]) -> Vec<Option<usize>> {
    let indexes = ByDatabase::new((0..).zip(old).map(|(index, old)| (old.server.clone(), old.database.clone(), index)));
    let mut found = vec![None; current.len()];
    let mut taken = BTreeSet::new();
    for wanted in Likeness::iter() {
        for (new, found) in current.iter().zip(&mut found).filter(|(_, found)| found.is_none()) {
            // A problem from before servers had names can continue on each of several.
            let nearby = [&new.server, ""].into_iter().flat_map(|server| indexes.find(server, &new.database, true));
            let mut alike = nearby.filter(|&index: &usize| likeness(&old[index], new) == Some(wanted));
            *found = alike.find(|&index| taken.insert((index, &new.server)));
        }
    }
    found
}

/// The health of another scheduler in the same tables, or of another statement, clears nothing.
fn clears(proof: &Proof, old: &TrackedProblem) -> bool {
    let Proof { rule, subject, query_id, .. } = proof;
    rule.id == old.rule
        && proof.can_clear(old.is_only_in_snapshot)
        && (subject.engine, &name(&subject.prefix)) == (old.engine, &old.table_prefix)
        && old.schedulers.iter().all(|own| subject.schedulers.iter().any(|healthy| name(healthy) == *own))
        && query_id.is_none_or(|query_id| query_id_text(query_id) == old.query_id)
}

/// This run's evidence of health, on all servers.
pub struct Proofs<'a> {
    servers: &'a [Server],
    proofs: ByDatabase<&'a Proof>,
}

impl<'a> Proofs<'a> {
    pub fn new(servers: &'a [Server], assessments: &'a [Assessment]) -> Self {
        let all = assessments.iter().flat_map(|assessment| &assessment.proofs);
        let keyed = all.map(|proof| (name(&proof.subject.server), name(&proof.subject.database), proof));
        Self { servers, proofs: ByDatabase::new(keyed) }
    }

    /// The evidence that `old` is fixed.
    pub fn clearing(&self, old: &TrackedProblem) -> Option<&'a Proof> {
        let on =
            |server: &str| self.proofs.find(server, &old.database, old.is_only_database).find(|own| clears(own, old));
        if !old.server.is_empty() || self.servers.iter().any(|server| server.name.is_empty()) {
            return on(&old.server);
        }
        // The problem was on one of the servers of its engine, so each of them must show health.
        let possible = self.servers.iter().filter(|own| own.engine.zip(old.engine).is_none_or(|(own, old)| own == old));
        possible.map(|server| on(&name(&server.name))).collect::<Option<Vec<_>>>()?.first().copied()
    }
}
