//! What snapshots show for the rules that also read logs. `join` then makes one finding of what both show.

pub mod backlog;
pub mod blind_spots;
pub mod failures;
pub mod join;
pub mod locks;
pub mod poll;
pub mod pool;
pub mod scans;
#[cfg(test)]
mod tests;

use super::cause::Cause;
use super::evidence::{Inspection, TableSet};
use super::finding::{Clears, Figure, Finding, Outcome, Proof, Subject, Unproven};
use super::rule::Rule;
use super::sentences::snapshots::Reservation;
use super::sentences::{Micros, Sentence};
use crate::sources::snapshot::Scheduler;

pub fn micros(ms: i64) -> Micros {
    ms.max(0).unsigned_abs().saturating_mul(1000).into()
}

/// A rule at work on one set of tables in one snapshot.
pub struct Examination<'a> {
    pub rule: &'static Rule,
    pub set: &'a TableSet<'a>,
    pub seen: &'a Inspection<'a>,
}

impl<'a> Examination<'a> {
    /// For a state of the tables, of which only the newest snapshot tells.
    pub fn newest(rule: &'static Rule, sets: &'a [TableSet]) -> impl Iterator<Item = Self> {
        sets.iter().filter_map(move |set| Some(Self { rule, set, seen: set.inspections.last()? }))
    }

    /// For events, which a later snapshot does not undo. The newest comes first.
    pub fn all(rule: &'static Rule, sets: &'a [TableSet]) -> impl Iterator<Item = Self> {
        sets.iter().flat_map(move |set| set.inspections.iter().rev().map(move |seen| Self { rule, set, seen }))
    }

    /// On a replica, lag makes every trigger look late and every node look dead.
    pub fn schedulers(&self) -> &'a [Scheduler] {
        if self.seen.snapshot.server.is_read_only { &[] } else { &self.seen.tables.schedulers }
    }

    fn subject_of<'s>(&self, schedulers: impl IntoIterator<Item = &'s Scheduler>) -> Subject {
        let names = schedulers.into_iter().map(|scheduler| scheduler.name.clone()).filter(|name| !name.is_empty());
        Subject { schedulers: names.collect(), ..self.set.subject() }
    }

    pub fn finding(
        &self,
        cause: Option<Cause>,
        scheduler: Option<&Scheduler>,
        summary: impl Sentence + 'static,
    ) -> Finding {
        Finding {
            periods: vec![self.seen.span()],
            ..Finding::new(self.rule, cause, self.subject_of(scheduler), self.seen.saw(summary))
        }
    }

    /// Health of the moment. `join` drops it where anything speaks against it.
    pub fn health(&self, summary: impl Sentence + 'static, figures: Vec<Figure>) -> Proof {
        Proof {
            summary: Some(self.seen.saw(summary)),
            is_notable: false,
            clears: Clears::ProblemOfSnapshot,
            ..Proof::new(self.rule, self.subject_of(&self.seen.tables.schedulers), figures)
        }
    }

    pub fn unproven(&self, why: Reservation) -> Unproven {
        Unproven { rule: self.rule, subject: self.set.subject(), why, span: self.seen.span() }
    }

    /// Why the triggers' counts show nothing, if that is so.
    pub fn lacks_counts(&self) -> Option<Reservation> {
        match () {
            () if self.seen.snapshot.server.is_read_only => Some(Reservation::ReadOnly),
            () if !self.seen.tables.is_counted => Some(Reservation::NotRead),
            () => None,
        }
    }

    pub fn lacks_sessions(&self) -> Option<Reservation> {
        match () {
            () if self.seen.snapshot.server.is_read_only => Some(Reservation::ReadOnly),
            () if self.seen.snapshot.sample_count() == 0 => Some(Reservation::NoSessions),
            () => None,
        }
    }

    /// Adds the findings, or else the reservation, or else the health.
    pub fn conclude(
        &self,
        outcome: &mut Outcome,
        found: Vec<Finding>,
        reservation: Option<Reservation>,
        health: Proof,
    ) {
        let is_sick = found.iter().any(Finding::is_problem);
        let reservation = reservation
            .or(self.seen.snapshot.damage.as_ref().map(|_| Reservation::Incomplete))
            .or(self.seen.is_outdated.then_some(Reservation::Outdated));
        outcome.findings.extend(found);
        // An older snapshot can speak against health, but what it lacks does not matter.
        let is_newest = self.set.inspections.last().is_some_and(|newest| std::ptr::eq(newest, self.seen));
        match reservation {
            _ if is_sick => {}
            Some(why) if is_newest || why.is_contrary() => outcome.unproven.push(self.unproven(why)),
            None if is_newest => outcome.health.push(health),
            _ => {}
        }
    }
}
