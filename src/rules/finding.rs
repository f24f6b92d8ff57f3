//! What a rule concludes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Rule;
use crate::digest::Span;
use crate::engine::Engine;
use crate::quartz::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    Possible,
    Likely,
    /// The log or the schema shows it.
    Confirmed,
}

/// A set of Quartz tables. What concerns a whole server or log leaves the rest empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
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
    pub sql: String,
    pub undo_sql: String,
}

pub struct Finding {
    pub rule: &'static Rule,
    pub cause: &'static str,
    pub severity: Severity,
    pub confidence: Confidence,
    pub scope: Scope,
    pub table: Option<Table>,
    /// The statement class that it is about, or the worst of several.
    pub query_id: Option<u64>,
    pub calls: Option<u64>,
    pub time_us: Option<u64>,
    pub periods: Vec<Span>,
    /// The first that two runs share is compared.
    pub figures: Vec<Figure>,
    pub summary: String,
    /// Whole sentences, as are the three after it.
    pub evidence: Vec<String>,
    pub reason: String,
    pub remedy: String,
    pub expected: String,
    pub check_sql: String,
    pub fixes: Vec<Fix>,
}

impl Finding {
    pub(super) fn new(rule: &'static Rule, scope: Scope, summary: String) -> Self {
        Self {
            rule,
            cause: "",
            severity: Severity::Warning,
            confidence: Confidence::Confirmed,
            scope,
            table: None,
            query_id: None,
            calls: None,
            time_us: None,
            periods: Vec::new(),
            figures: Vec::new(),
            summary,
            evidence: Vec::new(),
            reason: String::new(),
            remedy: String::new(),
            expected: String::new(),
            check_sql: String::new(),
            fixes: Vec::new(),
        }
    }
}

/// Evidence that what a rule looks for is absent. A log that merely lacks a statement gives none.
pub struct Health {
    pub rule: &'static Rule,
    pub scope: Scope,
    /// Where it holds for one statement class only.
    pub query_id: Option<u64>,
    pub figures: Vec<Figure>,
    /// Empty where it is not worth a line of the summary.
    pub summary: String,
}

#[derive(Default)]
pub struct Assessment {
    pub findings: Vec<Finding>,
    pub health: Vec<Health>,
    /// Every table set in the logs has polls that were seen to be cheap.
    pub polls_are_healthy: bool,
}
