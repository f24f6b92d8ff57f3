//! Scans by statements other than the poll: which rule each belongs to, and the measurements that they all report.

use super::{advice, doubts};
use crate::diagnosis::evidence::episodes::{Diagnosis, Episode};
use crate::diagnosis::evidence::timing::{are_representative, rules_out_scan, suggests_scan};
use crate::diagnosis::evidence::{Evidence, TableSet};
use crate::diagnosis::finding::{Confidence, Figure, Finding, Outcome, Proof, Severity};
use crate::diagnosis::rule::Rule;
use crate::diagnosis::sentences::scans::{ScanFact, ScanKind, ScanRemedy};
use crate::diagnosis::sentences::{self, Observation, boxed};
use crate::diagnosis::sql::{ddl, probes};
use crate::lang::Text;
use crate::measures::{Merge, Span};
use crate::quartz::{Columns, Fit, IndexSpec, Operation, Statement, Table};
use crate::sources::slow_log::digest::{CLEARLY_SLOW_US, Class};
use crate::sql::Verb;

/// Fewer scans than this are someone at a console, and no reason to carry an index.
pub const LEAST_REPEATS: u64 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Filter {
    JobData,
    JobGroup,
    CronExpression,
    Other,
}

impl Filter {
    pub fn subject(self) -> ScanKind {
        match self {
            Self::JobData => ScanKind::JobData,
            Self::JobGroup => ScanKind::JobGroup,
            Self::CronExpression => ScanKind::CronExpression,
            Self::Other => ScanKind::Other,
        }
    }

    pub fn of(statement: &Statement) -> Self {
        let filtered = statement.filtered;
        match statement.table {
            _ if filtered.has(Columns::JOB_DATA) => Self::JobData,
            Table::CronTriggers if filtered.has(Columns::CRON_EXPRESSION) => Self::CronExpression,
            Table::JobDetails | Table::Triggers | Table::FiredTriggers
                if filtered.has(Columns::JOB_GROUP) && !filtered.has(Columns::JOB_NAME) =>
            {
                Self::JobGroup
            }
            _ => Self::Other,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Suspect<'a> {
    pub class: &'a Class,
    pub statement: &'a Statement,
    /// Executions that scanned, by their rows or else by their time.
    pub scans: u64,
}

impl Suspect<'_> {
    pub fn is_repeated(&self) -> bool {
        self.scans >= LEAST_REPEATS
    }

    fn figures(&self) -> Vec<Figure> {
        let class = self.class;
        let rows = class.sums.rows_examined.map(|rows| Figure::rows_per_call(rows, class.sums.measured_calls));
        rows.into_iter().chain([Figure::ms_per_call(class.sums.time_us, class.sums.calls)]).collect()
    }
}

/// The index that would serve a statement: the shipped one that Quartz relies on, or one on the column that it tests.
pub fn wanted_index(statement: &Statement) -> Option<IndexSpec> {
    let columns = match (Filter::of(statement), statement.operation) {
        (Filter::JobData, _) => return None,
        (Filter::JobGroup, _) => Columns::JOB_GROUP,
        (Filter::CronExpression, _) => Columns::CRON_EXPRESSION,
        (_, Operation::TriggersForJob | Operation::JobTriggersStateUpdate | Operation::FiredByJob) => Columns::JOB_KEY,
        (_, Operation::FiredByTrigger) => Columns::TRIGGER_KEY,
        (_, Operation::FiredByInstance | Operation::FiredPurge) => Columns::INSTANCE_NAME,
        (_, Operation::ListTriggers) if statement.filtered.has(Columns::CALENDAR_NAME) => Columns::CALENDAR_NAME,
        (_, Operation::ListTriggers | Operation::GroupStateUpdate) => Columns::TRIGGER_GROUP,
        _ => return None,
    };
    let after_sched_name = statement.pinned.has(Columns::SCHED_NAME);
    statement.pinned.has(columns).then(|| IndexSpec { after_sched_name, ..IndexSpec::on(columns) })
}

fn schema_lacks_index(statement: &Statement, set: &TableSet) -> bool {
    wanted_index(statement).and_then(|index| set.fit(statement.table, &index)).is_some_and(|fit| fit != Fit::Serves)
}

/// MySQL does not log how many rows a write changed, and a write to a whole group may well change all that it reads.
fn may_need_all_rows(class: &Class, statement: &Statement) -> bool {
    let is_keyed = [Columns::JOB_KEY, statement.table.facts().key].into_iter().any(|key| statement.pinned.has(key));
    statement.verb == Verb::Other || (statement.verb != Verb::Select && !class.sums.shows_changes && !is_keyed)
}

/// The set's classes that these rules judge, heaviest first.
fn candidates<'a>(set: &TableSet<'a>) -> impl Iterator<Item = Suspect<'a>> {
    let is_reported =
        |episode: &Episode| episode.cause != Diagnosis::Undetermined || episode.costs.counts.runs().calls > 0;
    let (lookups, polling_is_reported) = (&set.polling.lookups, set.polling.episodes.iter().any(is_reported));
    let is_elsewhere = move |operation: Operation| {
        operation == Operation::AcquireTriggers || (operation.is_polling() && polling_is_reported)
    };
    let judged =
        set.classes.iter().filter(move |(class, statement)| class.sums.calls > 0 && !is_elsewhere(statement.operation));
    judged.map(move |&(class, statement)| {
        let (filter, median_us) = (Filter::of(statement), class.sums.percentiles_us()[0].unwrap_or(0));
        // A write or a lookup by key is slow because it waits. So is any outlier that crosses a log's threshold.
        let time_tells = statement.verb == Verb::Select
            && !statement.pinned.has(statement.table.facts().key)
            && statement.table != Table::Locks
            && (filter != Filter::Other || are_representative(lookups, class.sums.calls));
        let scans = match class.sums.measured_calls {
            0 if median_us >= CLEARLY_SLOW_US && schema_lacks_index(statement, set) => class.sums.calls,
            0 if time_tells && suggests_scan(class.sums.calls, median_us, lookups) => class.sums.calls,
            _ if filter == Filter::Other
                && may_need_all_rows(class, statement)
                && !schema_lacks_index(statement, set) =>
            {
                0
            }
            _ => class.sums.scan_calls,
        };
        Suspect { class, statement, scans }
    })
}

/// The indexes that these rules offer, so that the audit need not offer them again.
pub fn offered_indexes(set: &TableSet) -> Vec<(Table, Columns)> {
    let repeated = candidates(set).filter(Suspect::is_repeated);
    repeated.filter_map(|suspect| Some((suspect.statement.table, wanted_index(suspect.statement)?.equal))).collect()
}

fn health(rule: &'static Rule, suspect: &Suspect, set: &TableSet) -> Option<Proof> {
    let (class, lookups) = (suspect.class, &set.polling.lookups);
    let is_cheap = match class.sums.measured_calls {
        0 => {
            rules_out_scan(class.sums.calls, class.sums.percentiles_us()[0]?, lookups) && are_representative(lookups, 0)
        }
        _ => class.sums.scan_calls == 0,
    };
    (is_cheap && !doubts::was_slow(class) && !doubts::has_failed(class, suspect.statement))
        .then(|| Proof { query_id: Some(class.query_id), ..Proof::new(rule, set.subject(), suspect.figures()) })
}

/// A finding for each set in which statements with this filter scan. `adjust` adds what is particular to the rule.
pub fn check(
    rule: &'static Rule,
    filter: Filter,
    evidence: &Evidence,
    adjust: impl Fn(Finding, &[Suspect], &TableSet) -> Finding,
) -> Outcome {
    let mut outcome = Outcome::default();
    for set in &evidence.sets {
        let own = candidates(set).filter(|suspect| Filter::of(suspect.statement) == filter);
        let (suspects, others): (Vec<_>, Vec<_>) =
            own.partition(|suspect| suspect.scans > 0 || filter == Filter::JobData);
        outcome.findings.extend(finding(rule, filter, &suspects, set).map(|finding| adjust(finding, &suspects, set)));
        outcome.health.extend(others.iter().filter_map(|suspect| health(rule, suspect, set)));
    }
    outcome
}

fn finding(rule: &'static Rule, filter: Filter, suspects: &[Suspect], set: &TableSet) -> Option<Finding> {
    const LISTED: usize = 5;
    let worst = suspects.iter().find(|suspect| suspect.is_repeated()).or(suspects.first())?;
    let (sums, table) = (&worst.class.sums, set.shown_name(worst.statement.table));
    let subject = filter.subject();
    let summary = match sums.scan_rows.checked_div(sums.scan_calls) {
        Some(rows) => ScanFact::Rows { subject, scans: sums.scan_calls, calls: sums.calls, rows, table },
        None => ScanFact::Time { subject, calls: sums.calls, mean: (sums.time_us / sums.calls).into(), table },
    };
    let describe = |Suspect { class, .. }: &Suspect| {
        let (calls, total) = (class.sums.calls, class.sums.time_us.into());
        Observation::in_log(ScanFact::Class { calls, total, text: sentences::Statement::of(class) }, class.sums.span)
    };
    let span = Span::sum(suspects.iter().map(|suspect| &suspect.class.sums.span));
    let unlisted = suspects.len().checked_sub(LISTED).filter(|&more| more > 0);
    let unlisted = unlisted.map(|more| Observation::in_log(ScanFact::More { more: more as u64 }, span));
    let mut finding = Finding {
        severity: if worst.is_repeated() { Severity::Warning } else { Severity::Info },
        confidence: if sums.scan_calls > 0 { Confidence::Confirmed } else { Confidence::Likely },
        table: Some(worst.statement.table),
        query_id: Some(worst.class.query_id),
        calls: Some(suspects.iter().map(|suspect| suspect.class.sums.calls).sum()),
        time_us: Some(suspects.iter().map(|suspect| suspect.class.sums.time_us).fold(0, u64::saturating_add)),
        figures: worst.figures(),
        evidence: suspects.iter().take(LISTED).map(describe).chain(unlisted).chain(advice::when(&[span])).collect(),
        periods: vec![span],
        check_sql: probes::indexes(set, worst.statement.table),
        ..Finding::new(rule, None, set.subject(), Observation::in_log(summary, sums.span))
    };
    let repeated = suspects.iter().filter(|suspect| suspect.is_repeated());
    offer_indexes(&mut finding, repeated.map(|suspect| suspect.statement).collect(), set);
    Some(finding)
}

pub fn offer_indexes(finding: &mut Finding, mut repeated: Vec<&Statement>, set: &TableSet) {
    let (mut offered, mut remedy) = (Vec::new(), Vec::new());
    // An index that does not lead with SCHED_NAME serves statements with and without it, so those come first.
    repeated.sort_by_key(|statement| statement.pinned.has(Columns::SCHED_NAME));
    for statement in repeated {
        let table = statement.table;
        let Some(index) = wanted_index(statement).filter(|index| !offered.contains(&(table, index.equal))) else {
            continue;
        };
        offered.push((table, index.equal));
        let (columns, fit) = (index.column_list(), set.fit(table, &index));
        if fit.is_some_and(|fit| fit != Fit::Serves) {
            let lack = ScanFact::NoIndex { table: set.shown_name(table), columns: columns.clone() };
            finding.evidence.push(set.in_schema(lack));
        }
        remedy.push(match fit {
            Some(Fit::Serves) => boxed(ScanRemedy::Analyze { list: columns }),
            _ => advice::add_index(set, table, &index),
        });
        finding.fixes.extend(ddl::add_index(set, table, &index));
    }
    if !finding.fixes.is_empty() {
        finding.expected = Some(Text("Each call reads only the rows that match.", "每次查询只读取匹配的行。"));
    }
    if !remedy.is_empty() {
        finding.remedy = remedy;
    }
}
