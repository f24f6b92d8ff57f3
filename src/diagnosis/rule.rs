//! A rule as data: its id, its explanation, and how it bears on other rules. `explain` and `docs/rules.md` print it.

use super::claim::Claims;
use super::evidence::server::Evidence;
use super::sentences::Source;
use crate::engine::Engine;
use crate::lang::Text;

/// Other rules are named by a label: a rule's id, or `rule:cause` for one of its causes.
pub struct Rule {
    pub id: &'static str,
    pub title: Text,
    pub detects: Text,
    /// Reaching any one of these makes a finding.
    pub thresholds: &'static [Threshold],
    /// What does not count, what changes the severity, and what else a reader should know.
    pub notes: &'static [Text],
    /// The summary of a typical finding.
    pub example: Text,
    pub hurts: Text,
    pub remedy: Text,
    pub causes: &'static [Cause],
    /// What makes its claims. A rule in a folder has a check for each source.
    pub checks: &'static [fn(&Evidence) -> Claims],
    /// Its row in the checklist, as the statement that holds when the check is passed.
    pub check_title: Option<Text>,
    /// The source to collect where no input settles its check.
    pub checked_by: Source,
    /// The labels of other rules' problems that show the statement of its check to be false.
    pub refuted_by: &'static [&'static str],
    /// The checklist has no such row on the other engine.
    pub only_on: Option<Engine>,
    /// The check fails even for a finding that is only `info`.
    pub fails_on_info: bool,
    /// A healthy verdict needs a proof of this rule for every set of tables. The others only need to find nothing, as
    /// they rest on statistics that many servers do not keep.
    pub needs_proof: bool,
    /// It tells whether the scheduler works at all. One that does not has no waits, failures or scans either, so nothing
    /// counts as fixed beside a problem or a doubt of this rule.
    pub is_symptom: bool,
    /// Its findings say what happened to jobs. A report tells such an effect before its cause.
    pub tells_of_jobs: bool,
    /// What its problems can do to jobs, if that is something else than to make them late.
    pub risk: Option<Text>,
    /// Those of its findings that name no tables are about the whole server, and not about tables that are unknown.
    pub is_about_servers: bool,
    /// Its findings and proofs are about single statements.
    pub is_about_statements: bool,
    /// Only a proof about the same task shows that one of its problems is fixed.
    pub is_about_tasks: bool,
    /// The other rules whose proofs do not hold beside a problem or a doubt of this one.
    pub contradicts: &'static [&'static str],
    /// The labels of some of its own findings, each with those of the findings that are their effects. An effect is told
    /// under its cause, and not beside it.
    pub effects: &'static [(&'static [&'static str], &'static [&'static str])],
    /// The findings that weaker evidence gives for this rule's problem. A direct look replaces such a guess.
    pub mistaken_for: &'static [&'static str],
    /// The findings of an earlier run, on the same table, that are the same problem as this rule's and not a second one.
    pub continues: &'static [&'static str],
    /// Each cause is a kind of problem with a fix of its own, and not another explanation of the same problem.
    pub has_separate_causes: bool,
    /// The ids of the causes that leave the reason open. Such a finding is the same problem as one that gives a reason.
    pub vague_causes: &'static [&'static str],
    /// A cause that says only that no rule knows the reason. It is dropped where another finding gives one.
    pub last_resort: Option<Cause>,
}

impl Rule {
    /// The values of the fields that a rule leaves out.
    pub const DEFAULTS: Self = Self {
        id: "",
        title: Text("", ""),
        detects: Text("", ""),
        thresholds: &[],
        notes: &[],
        example: Text("", ""),
        hurts: Text("", ""),
        remedy: Text("", ""),
        causes: &[],
        checks: &[],
        check_title: None,
        checked_by: Source::Snapshot,
        refuted_by: &[],
        only_on: None,
        fails_on_info: false,
        needs_proof: false,
        is_symptom: false,
        tells_of_jobs: false,
        risk: None,
        is_about_servers: false,
        is_about_statements: false,
        is_about_tasks: false,
        contradicts: &[],
        effects: &[],
        mistaken_for: &[],
        continues: &[],
        has_separate_causes: false,
        vague_causes: &[],
        last_resort: None,
    };

    /// Whether its finding with `cause` can have a finding of `other_rule` with `other_cause` as its effect.
    pub fn explains(&self, cause: &str, other_rule: &str, other_cause: &str) -> bool {
        self.effects
            .iter()
            .any(|(causes, effects)| has_label(causes, self.id, cause) && has_label(effects, other_rule, other_cause))
    }
}

pub struct Threshold {
    pub source: Source,
    pub measure: Text,
    pub value: Text,
}

pub fn has_label(labels: &[&str], rule: &str, cause: &str) -> bool {
    labels.iter().any(|&label| label == rule || label.split_once(':') == Some((rule, cause)))
}

/// Why a rule fired. The id is unique within its rule. It is in reports, baselines and mutes, so it never changes.
#[derive(Clone, Copy)]
pub struct Cause {
    pub id: &'static str,
    pub text: Text,
}

/// Declares a rule's causes as an enum, each with its id and its explanation in English and Chinese.
macro_rules! causes {
    (enum $name:ident { $($variant:ident = $id:literal => $english:literal, $chinese:literal;)* }) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum $name { $($variant),* }

        impl $name {
            pub const ALL: &[$crate::diagnosis::rule::Cause] =
                &[$($crate::diagnosis::rule::Cause { id: $id, text: $crate::lang::Text($english, $chinese) }),*];

            pub const fn cause(self) -> $crate::diagnosis::rule::Cause {
                Self::ALL[self as usize]
            }
        }
    };
}
pub(super) use causes;
