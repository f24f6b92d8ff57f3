//! What a rule concludes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::cause::Cause;
use super::rule::Rule;
use super::sentences::snapshots::Reservation;
use super::sentences::{Observation, Sentence};
use crate::engine::Engine;
use crate::lang::Text;
use crate::measures::Span;
use crate::quartz::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

impl Severity {
    pub fn id(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    Possible,
    Likely,
    /// The log, the schema or a snapshot shows it.
    Confirmed,
}

/// A set of Quartz tables on a server. What concerns the whole server leaves the rest empty.
/// With the rule, the server, database and prefix are a finding's key, which stays the same from night to night.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subject {
    pub server: String,
    pub engine: Option<Engine>,
    pub database: String,
    pub prefix: String,
    /// No other database in the logs has such tables, so a log that names none means this one.
    pub is_only_database: bool,
    /// Those that it concerns, where that is known.
    pub schedulers: BTreeSet<String>,
}

/// How bad something is for each call, so that a busy night and a quiet one compare.
#[derive(Clone, Copy, Debug)]
pub struct Figure {
    /// Names the unit, as a CSV column would.
    pub measure: &'static str,
    pub value: f64,
}

impl Figure {
    pub fn rows_per_call(rows: u64, calls: u64) -> Self {
        Self { measure: "rows_per_call", value: rows as f64 / calls.max(1) as f64 }
    }

    pub fn ms_per_call(time_us: u64, calls: u64) -> Self {
        Self { measure: "ms_per_call", value: time_us as f64 / 1e3 / calls.max(1) as f64 }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fix {
    /// The one statement that the fix comes down to, without its checks. Empty where `sql` is as plain.
    pub statement: String,
    pub sql: String,
    pub undo_sql: String,
}

pub struct Finding {
    pub rule: &'static Rule,
    pub cause: Option<Cause>,
    pub severity: Severity,
    pub confidence: Confidence,
    pub subject: Subject,
    pub table: Option<Table>,
    /// The statement class that it is about, or the worst of several.
    pub query_id: Option<u64>,
    pub calls: Option<u64>,
    pub time_us: Option<u64>,
    pub periods: Vec<Span>,
    /// The first that two runs share is compared.
    pub figures: Vec<Figure>,
    pub summary: Observation,
    pub evidence: Vec<Observation>,
    pub reason: Text,
    pub remedy: Vec<Box<dyn Sentence>>,
    /// What the remedy should bring about.
    pub expected: Option<Text>,
    pub check_sql: String,
    pub fixes: Vec<Fix>,
    /// The user's reason for muting it.
    pub muted: Option<String>,
}

impl Finding {
    pub(super) fn new(rule: &'static Rule, cause: Option<Cause>, subject: Subject, summary: Observation) -> Self {
        Self {
            rule,
            cause,
            severity: Severity::Warning,
            confidence: Confidence::Confirmed,
            subject,
            table: None,
            query_id: None,
            calls: None,
            time_us: None,
            periods: Vec::new(),
            figures: Vec::new(),
            summary,
            evidence: Vec::new(),
            reason: cause.map_or(rule.hurts, Cause::text),
            remedy: vec![Box::new(rule.remedy)],
            expected: None,
            check_sql: String::new(),
            fixes: Vec::new(),
            muted: None,
        }
    }

    pub fn cause_id(&self) -> &'static str {
        self.cause.map_or("", Cause::id)
    }

    pub fn is_problem(&self) -> bool {
        self.severity > Severity::Info && self.muted.is_none()
    }
}

/// Evidence that what a rule looks for is absent. A log that merely lacks a statement gives none.
pub struct Proof {
    pub rule: &'static Rule,
    pub subject: Subject,
    /// Where it holds for one statement class only.
    pub query_id: Option<u64>,
    pub figures: Vec<Figure>,
    pub summary: Option<Observation>,
    /// Whether its summary is worth a line beside the checklist.
    pub is_notable: bool,
    pub clears: Clears,
}

/// Which earlier problems of its rule a piece of health shows to be fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clears {
    AnyProblem,
    /// A few quiet seconds do not show that what a log found at another time of day is over.
    ProblemOfSnapshot,
    Nothing,
}

/// Why a snapshot shows neither a rule's problem nor health.
pub struct Unproven {
    pub rule: &'static Rule,
    pub subject: Subject,
    pub why: Reservation,
    pub span: Span,
}

impl Proof {
    pub(super) fn new(rule: &'static Rule, subject: Subject, figures: Vec<Figure>) -> Self {
        Self { rule, subject, query_id: None, figures, summary: None, is_notable: true, clears: Clears::AnyProblem }
    }
}

/// What one rule's check returns.
#[derive(Default)]
pub struct Outcome {
    pub findings: Vec<Finding>,
    pub health: Vec<Proof>,
    pub unproven: Vec<Unproven>,
}
