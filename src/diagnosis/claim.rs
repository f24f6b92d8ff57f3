//! What the checks conclude from one source each, before anything is weighed against anything else.

use std::collections::BTreeSet;

use super::finding::{Figure, Finding, TimeScope};
use super::rule::Rule;
use super::sentences::{Observation, Sentence};
use crate::measures::Span;
use crate::topology::Subject;

/// Evidence that what a rule looks for is absent. A log that merely lacks a statement gives none.
pub struct Proof {
    pub rule: &'static Rule,
    pub subject: Subject,
    pub figures: Vec<Figure>,
    pub summary: Observation,
    pub time_scope: TimeScope,
    /// The ids of the other rules that need no proof of their own for a healthy verdict, as long as this one stands.
    pub covers: &'static [&'static str],
    /// A proof with this speaks of one cause, and says nothing of the rule as a whole.
    pub only: Option<Cleared>,
    /// The sentence for a healthy verdict that rests on this proof.
    pub headline: Option<Observation>,
    /// Whether its summary is worth a line beside the checklist.
    pub is_notable: bool,
    /// False for a proof that is enough for the checklist, but too weak to call an earlier problem fixed.
    pub clears_problems: bool,
    /// The resolver sets this where nothing suggests that the proof comes from a scheduler that does no work.
    pub(super) is_of_working_scheduler: bool,
}

/// Where one of a rule's separate causes is seen to be absent.
pub struct Cleared {
    pub cause: &'static str,
    /// These are named as the `grounds` of a finding are.
    pub grounds: BTreeSet<String>,
    /// The input has no place where the cause could not be judged.
    pub is_everywhere: bool,
}

impl Cleared {
    /// Earlier releases stored no grounds, so their problem may have been anywhere.
    pub fn covers(&self, cause: &str, grounds: &BTreeSet<String>) -> bool {
        self.cause == cause && if grounds.is_empty() { self.is_everywhere } else { grounds.is_subset(&self.grounds) }
    }
}

impl Proof {
    pub fn new(rule: &'static Rule, subject: Subject, summary: Observation, time_scope: TimeScope) -> Self {
        Self {
            rule,
            subject,
            figures: Vec::new(),
            summary,
            time_scope,
            covers: &[],
            only: None,
            headline: None,
            is_notable: false,
            clears_problems: true,
            is_of_working_scheduler: false,
        }
    }

    /// Whether it can show that an earlier problem of its rule is over. A few quiet seconds do not show that of a
    /// problem which went on at another time of day, and a scan is over only when the same statement is seen to be cheap.
    pub fn can_clear(&self, was_seen_at_moments_only: bool) -> bool {
        self.clears_problems
            && self.is_of_working_scheduler
            && (self.time_scope != TimeScope::Moment || was_seen_at_moments_only)
            && (self.subject.statement_id().is_some() || !self.rule.is_about_statements)
    }
}

/// Why a source shows neither a rule's problem nor its absence.
pub struct Caveat {
    pub rule: &'static Rule,
    pub subject: Subject,
    /// A clause that can follow "cannot tell:".
    pub why: Observation,
    pub time_scope: TimeScope,
}

#[derive(Default)]
pub struct Claims {
    pub findings: Vec<Finding>,
    pub proofs: Vec<Proof>,
    /// Evidence of something wrong that is too weak, or too unspecific, to be a finding. It defeats a proof.
    pub doubts: Vec<Caveat>,
    /// What a source could not see. Another source may still prove it.
    pub unknowns: Vec<Caveat>,
}

impl Claims {
    pub fn and(mut self, more: Self) -> Self {
        self.findings.extend(more.findings);
        self.proofs.extend(more.proofs);
        self.doubts.extend(more.doubts);
        self.unknowns.extend(more.unknowns);
        self
    }

    /// Adds a doubt, if there is one, about something that happened in the logs.
    pub fn doubt_in_log(&mut self, rule: &'static Rule, subject: Subject, why: Option<impl Sentence + 'static>) {
        let why = why.map(|why| Observation::in_log(why, Span::default()));
        self.doubts.extend(why.map(|why| Caveat { rule, subject, why, time_scope: TimeScope::Period }));
    }
}
