//! A problem that a rule has found, or a remark that it has to make.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::measure::Measure;
use super::rule::{Cause, Rule, has_label};
use super::sentences::{Observation, Sentence, Source};
use super::timeline::Timeline;
use crate::lang::Text;
use crate::measures::Span;
use crate::quartz::Table;
use crate::topology::Subject;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum, strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

impl Severity {
    pub fn id(self) -> &'static str {
        self.into()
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

/// How much time a claim speaks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeScope {
    /// A direct look at the system, for a few seconds. It is certain about those, and says nothing of other times.
    Moment,
    /// A record of what ran over a stretch of time, from which the cause has to be inferred.
    Period,
    /// Single events, each stated outright by the one to whom it happened. A quiet moment later says nothing of them.
    Events,
    /// A state, such as an index that exists or a scheduler that has stopped. It holds until a newer claim differs.
    UntilChanged,
}

/// How bad something is for each call, so that a busy night and a quiet one compare.
#[derive(Clone, Copy, Debug)]
pub struct Figure {
    pub measure: Measure,
    pub value: f64,
}

impl Figure {
    pub fn rows_per_call(rows: u64, calls: u64) -> Self {
        Self { measure: Measure::RowsPerCall, value: rows as f64 / calls.max(1) as f64 }
    }

    pub fn ms_per_call(time_us: u64, calls: u64) -> Self {
        Self { measure: Measure::MsPerCall, value: time_us as f64 / 1e3 / calls.max(1) as f64 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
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
    pub time_scope: TimeScope,
    /// When the processes that were in this state stopped or restarted without it.
    pub ended_us: Option<i64>,
    /// The evidence shows why it happens, so it is no other problem's effect.
    pub has_own_cause: bool,
    /// It is only a note so far, and is followed from run to run as a problem is, until its fix has been applied.
    pub is_followed: bool,
    /// It is a note only because it may not apply, so it continues an earlier problem with its cause.
    pub is_conditional: bool,
    /// The parts of a configuration that it rests on. Only a run that sees them all can show it to be fixed.
    pub grounds: BTreeSet<String>,
    /// Two runs are compared by the first figure that both have.
    pub figures: Vec<Figure>,
    pub summary: Observation,
    /// What it did to jobs, where the rule can say that more plainly than in the summary.
    pub harm: Option<Observation>,
    /// What can be said of the jobs where it has no known effect on them.
    pub outlook: Option<Text>,
    pub evidence: Vec<Observation>,
    /// When a slow log or a snapshot showed it. The application's files date each of their events themselves.
    pub sightings: Vec<(Source, Span)>,
    /// The events of its incident. Of several findings about one incident, only the worst has them.
    pub timeline: Option<Timeline>,
    /// The findings of other rules, or of other causes, that it explains. They are told under it, and have no effects.
    pub effects: Vec<Finding>,
    /// The sources of the findings that were joined into this one.
    pub joined_sources: BTreeSet<Source>,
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
    pub fn new(rule: &'static Rule, cause: Option<Cause>, subject: Subject, summary: Observation) -> Self {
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
            time_scope: TimeScope::Period,
            ended_us: None,
            has_own_cause: false,
            is_followed: false,
            is_conditional: false,
            grounds: BTreeSet::new(),
            figures: Vec::new(),
            summary,
            harm: None,
            outlook: None,
            evidence: Vec::new(),
            sightings: Vec::new(),
            timeline: None,
            effects: Vec::new(),
            joined_sources: BTreeSet::new(),
            reason: cause.map_or(rule.hurts, |cause| cause.text),
            remedy: vec![Box::new(rule.remedy)],
            expected: None,
            check_sql: String::new(),
            fixes: Vec::new(),
            muted: None,
        }
    }

    pub fn cause_id(&self) -> &'static str {
        self.cause.map_or("", |cause| cause.id)
    }

    pub fn has_cause(&self, cause: Cause) -> bool {
        self.cause_id() == cause.id
    }

    pub fn is_any_of(&self, labels: &[&str]) -> bool {
        has_label(labels, self.rule.id, self.cause_id())
    }

    /// The rules that it shows to have a problem, muted or not, each with the sentence that says so.
    pub fn failed_rules(&self) -> impl Iterator<Item = (&'static Rule, &Observation)> {
        let itself = (self.severity > Severity::Info).then_some((self.rule, &self.summary));
        itself.into_iter().chain(self.effects.iter().map(|effect| (effect.rule, &effect.summary)))
    }

    /// The finding itself, and then its effects.
    pub fn with_effects(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::once(self).chain(&self.effects)
    }

    /// What it did to jobs, where the evidence shows that. A scheduler that stands still is the worst that can be said.
    pub fn effect_on_jobs(&self) -> Option<&Observation> {
        let told = || self.with_effects().filter(|finding| finding.rule.tells_of_jobs);
        // The harm of a state that has ended is no longer true in its own words.
        let ongoing = told().filter(|finding| self.ended_us.or(finding.ended_us).is_none());
        let standstill = ongoing.filter(|finding| finding.rule.is_symptom).find_map(|finding| finding.harm.as_ref());
        let first_told = told().next().map(|finding| match &finding.harm {
            Some(harm) if !finding.rule.is_symptom => harm,
            _ => &finding.summary,
        });
        standstill.or(first_told).or(self.harm.as_ref())
    }

    /// The sources that each showed the problem by itself. Others may have added evidence.
    pub fn sources(&self) -> BTreeSet<Source> {
        self.joined_sources.iter().copied().chain([self.summary.source]).collect()
    }

    /// Its cause was inferred from a log, and a direct look may show another.
    pub fn is_guess(&self) -> bool {
        self.time_scope == TimeScope::Period && self.confidence < Confidence::Confirmed
    }

    pub fn is_problem(&self) -> bool {
        self.severity > Severity::Info && self.muted.is_none()
    }
}
