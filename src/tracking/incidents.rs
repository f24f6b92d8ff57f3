//! Keeps a cause and its effects together from night to night, so that they make one alert.
//!
//! Which of them a night shows depends on its sources: a snapshot sees a stall, and the application's log the leak behind
//! it. Each has a key and a lifecycle of its own. The one that was reported first is the incident's head, and the others
//! are stored as its `related` problems.

use super::key::Key;
use super::lifecycle::has_gone_quiet;
use super::matching::{ByDatabase, are_twins};
use super::problem::TrackedProblem;
use crate::diagnosis::Finding;
use crate::measures::{Merge, Span};
use crate::sources::slow_log::digest::EPISODE_GAP_US;

/// The earlier problems in one list, in which each head is followed by its related problems.
pub struct Incidents {
    pub problems: Vec<TrackedProblem>,
    /// For each problem, the index of its head. That of a head is its own.
    pub heads: Vec<usize>,
    has_lifecycles: bool,
}

impl Incidents {
    pub fn new(stored: &[TrackedProblem], has_lifecycles: bool) -> Self {
        let mut incidents = Self { problems: Vec::new(), heads: Vec::new(), has_lifecycles };
        for mut head in stored.iter().cloned() {
            let index = incidents.problems.len();
            let related = std::mem::take(&mut head.related);
            incidents.problems.push(head);
            incidents.problems.extend(related);
            incidents.heads.resize(incidents.problems.len(), index);
        }
        incidents
    }

    /// A run without lifecycles reports every head, whether it is muted or not.
    pub fn was_reported(&self, index: usize) -> bool {
        let is_head = self.heads[index] == index;
        let problem = &self.problems[index];
        problem.was_reported() || (is_head && !(self.has_lifecycles && problem.lifecycle.is_some()))
    }

    pub fn members(&self, head: usize) -> impl Iterator<Item = usize> {
        (head..self.heads.len()).take_while(move |&index| self.heads[index] == head)
    }
}

/// What has become of an earlier problem tonight.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Found,
    /// It was found, and is muted now.
    Muted,
    NotSeen,
    /// It is fixed, or its episode has ended and another has begun.
    Closed,
}

/// Finds the open incident that a finding belongs to, whose alert then stands for the finding too.
pub struct OpenIncidents<'a> {
    earlier: &'a Incidents,
    fates: &'a [Fate],
    /// The key of each earlier problem, with what tonight has added to it.
    keys: Vec<Key>,
    by_database: ByDatabase<usize>,
}

impl<'a> OpenIncidents<'a> {
    pub fn new(earlier: &'a Incidents, fates: &'a [Fate], keys: Vec<Key>) -> Self {
        Self { earlier, fates, by_database: ByDatabase::of_keys(keys.iter()), keys }
    }

    /// The head of the problem's incident, if the user has heard of it and it is still open.
    pub fn reported_head(&self, index: usize) -> Option<usize> {
        let head = self.earlier.heads[index];
        let is_open = match self.fates[head] {
            Fate::Found => true,
            Fate::NotSeen => !self.earlier.problems[head].is_muted,
            Fate::Muted | Fate::Closed => false,
        };
        (is_open && self.earlier.was_reported(head)).then_some(head)
    }

    /// `problem` is made from `finding`, and `effects` are the earlier problems that the finding's effects continue.
    pub fn head_for(&self, finding: &Finding, problem: &TrackedProblem, effects: &[usize]) -> Option<usize> {
        let key = problem.key();
        let is_unexplained = |&index: &usize| {
            let mut others = self
                .earlier
                .members(self.earlier.heads[index])
                .filter(|other| *other != index && !effects.contains(other));
            !others.any(|other| self.earlier.problems[other].explains(&self.earlier.problems[index]))
        };
        let is_same_incident = |&index: &usize| {
            let old = &self.earlier.problems[index];
            let old_key = &self.keys[index];
            let goes_on =
                self.fates[index] == Fate::Found || (self.fates[index] == Fate::NotSeen && !has_gone_quiet(old));
            // With both in tonight's input, the diagnosis has already weighed whether one explains the other.
            let may_be_linked = self.fates[index] == Fate::NotSeen && old_key.scope.overlaps(&key.scope);
            // Releases up to 84efffd stored no effects, so any effect of such a problem may have been reported with it.
            let is_effect = old.explains(problem)
                && !finding.has_own_cause
                && (old.scope.is_none() || is_simultaneous(finding, old));
            let is_cause = problem.explains(old) && is_simultaneous(finding, old) && is_unexplained(&index);
            let lacks_reason = finding.rule.last_resort.is_some_and(|cause| finding.has_cause(cause));
            goes_on
                && (are_twins((old, old_key), (problem, &key))
                    || (may_be_linked && (is_effect || is_cause || lacks_reason)))
        };
        // An effect that has another cause already does not make this one known.
        let explained = effects.iter().copied().filter(is_unexplained);
        explained
            .chain(self.by_database.near(&key).filter(is_same_incident))
            .find_map(|index| self.reported_head(index))
    }
}

/// Whether the finding falls into the time in which the earlier problem was seen, so that one run over the files of both
/// nights would have joined them.
fn is_simultaneous(finding: &Finding, old: &TrackedProblem) -> bool {
    let Some(last_us) = old.last_seen_us else { return false };
    let first_us = old.lifecycle.as_ref().map_or(last_us, |lifecycle| lifecycle.first_seen_us.min(last_us));
    Span::sum(&finding.periods).is_near(Span::between(first_us, last_us), EPISODE_GAP_US)
}
