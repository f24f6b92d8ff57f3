//! Scans by statements other than the poll: which rule each belongs to, and the measurements that they all report.

use super::episodes::Cause;
use super::timing::{are_representative, rules_out_scan, suggests_scan};
use super::{advice, ddl, probes};
use crate::digest::{Class, Merge, Span};
use crate::lang::say;
use crate::quartz::{Columns, Fit, IndexSpec, Operation, Statement, Table};
use crate::rules::evidence::{Evidence, TableSet};
use crate::rules::{Assessment, Confidence, Figure, Finding, Health, Rule, Severity};
use crate::sql::Verb;
use crate::wording::{count, counted, duration};

/// Fewer scans than this are someone at a console, and no reason to carry an index.
const LEAST_REPEATS: u64 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Filter {
    JobData,
    JobGroup,
    CronExpression,
    Other,
}

impl Filter {
    fn of(statement: &Statement) -> Self {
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

/// The set's classes with this filter, heaviest first. Those that were seen not to scan are noted as healthy.
pub fn suspects<'a>(
    filter: Filter,
    rule: &'static Rule,
    set: &TableSet<'a>,
    assessment: &mut Assessment,
) -> Vec<Suspect<'a>> {
    let lookups = &set.polling.lookups;
    let polling_is_reported = set
        .polling
        .episodes
        .iter()
        .any(|episode| episode.cause != Cause::Undetermined || episode.costs.counts.runs().calls > 0);
    let is_elsewhere = |statement: &Statement| {
        statement.operation == Operation::AcquireTriggers || (statement.operation.is_polling() && polling_is_reported)
    };
    let mut suspects = Vec::new();
    for &(class, statement) in set.classes.iter().filter(|(class, statement)| {
        class.sums.calls > 0 && Filter::of(statement) == filter && !is_elsewhere(statement)
    }) {
        let median_us = class.sums.percentiles_us()[0].unwrap_or(0);
        // A write or a lookup by key is slow because it waits. So is any outlier that crosses a log's threshold.
        let time_tells = statement.verb == Verb::Select
            && !statement.pinned.has(statement.table.facts().key)
            && statement.table != Table::Locks
            && (filter != Filter::Other || are_representative(lookups, class.sums.calls));
        let scans = match class.sums.measured_calls {
            0 if time_tells && suggests_scan(class.sums.calls, median_us, lookups) => class.sums.calls,
            _ => class.sums.scan_calls,
        };
        let suspect = Suspect { class, statement, scans };
        let was_quick = rules_out_scan(class.sums.calls, median_us, lookups) && are_representative(lookups, 0);
        if scans > 0 || filter == Filter::JobData {
            suspects.push(suspect);
        } else if class.sums.measured_calls > 0 || was_quick {
            assessment.health.push(Health {
                rule,
                scope: set.scope(),
                query_id: Some(class.query_id),
                figures: suspect.figures(),
                summary: String::new(),
            });
        }
    }
    suspects
}

/// One finding for all of `suspects`, with the measurements. `subject` names them, as in "filters on JOB_GROUP".
pub fn finding(
    rule: &'static Rule,
    subject: &str,
    suspects: &[Suspect],
    set: &TableSet,
    evidence: &Evidence,
) -> Option<Finding> {
    const LISTED: usize = 5;
    const QUOTED_BYTES: usize = 200;
    let lang = evidence.lang;
    let worst = suspects.iter().find(|suspect| suspect.is_repeated()).or(suspects.first())?;
    let (class, table) = (worst.class, set.shown_name(worst.statement.table));
    let (calls, mean) = (count(class.sums.calls), duration(class.sums.time_us / class.sums.calls));
    let summary = match class.sums.scan_rows.checked_div(class.sums.scan_calls) {
        Some(rows) => {
            let (scans, rows) = (count(class.sums.scan_calls), count(rows));
            say!(
                lang,
                "{scans} of {calls} {subject} read {rows} rows of {table}",
                "{calls} 次{subject}中有 {scans} 次扫描了 {table} 的 {rows} 行"
            )
        }
        None => say!(
            lang,
            "{calls} {subject} in {table} took {mean} each",
            "{table} 上的 {calls} 次{subject}平均耗时 {mean}"
        ),
    };
    let describe = |suspect: &Suspect| {
        let class = suspect.class;
        let (calls, total) = (counted(class.sums.calls, "call", lang), duration(class.sums.time_us));
        let text = &class.text[..class.text.floor_char_boundary(QUOTED_BYTES)];
        let more = if text.len() < class.text.len() { "…" } else { "" };
        say!(lang, "{calls}, {total} in all: {text}{more}.", "{calls} 次，合计 {total}：{text}{more}。")
    };
    let periods = vec![Span::sum(suspects.iter().map(|suspect| &suspect.class.sums.span))];
    let unlisted = suspects.len().checked_sub(LISTED).filter(|&more| more > 0);
    let unlisted =
        unlisted.map(|more| say!(lang, "{more} more are in queries.csv.", "另有 {more} 类语句见 queries.csv。"));
    Some(Finding {
        severity: if worst.is_repeated() { Severity::Warning } else { Severity::Info },
        confidence: if class.sums.scan_calls > 0 { Confidence::Confirmed } else { Confidence::Likely },
        table: Some(worst.statement.table),
        query_id: Some(class.query_id),
        calls: Some(suspects.iter().map(|suspect| suspect.class.sums.calls).sum()),
        time_us: Some(suspects.iter().map(|suspect| suspect.class.sums.time_us).fold(0, u64::saturating_add)),
        figures: worst.figures(),
        evidence: suspects
            .iter()
            .take(LISTED)
            .map(describe)
            .chain(unlisted)
            .chain(advice::when(&periods, &evidence.settings.wording))
            .collect(),
        periods,
        reason: rule.hurts.get(lang).to_owned(),
        remedy: rule.remedy.get(lang).to_owned(),
        check_sql: probes::indexes(set, worst.statement.table),
        ..Finding::new(rule, set.scope(), summary)
    })
}

/// As `finding`, with an index on `columns` for each repeated suspect that tests them for equality.
pub fn indexable(
    rule: &'static Rule,
    subject: &str,
    suspects: &[Suspect],
    columns: impl Fn(&Statement) -> Option<Columns>,
    set: &TableSet,
    evidence: &Evidence,
) -> Option<Finding> {
    let mut finding = finding(rule, subject, suspects, set, evidence)?;
    let (lang, mut offered, mut remedy) = (evidence.lang, Vec::new(), Vec::new());
    // An index that does not lead with SCHED_NAME serves statements with and without it, so those come first.
    let mut repeated: Vec<_> = suspects.iter().filter(|suspect| suspect.is_repeated()).collect();
    repeated.sort_by_key(|suspect| suspect.statement.pinned.has(Columns::SCHED_NAME));
    for Suspect { statement, .. } in repeated {
        let Some(wanted) = columns(statement)
            .filter(|&wanted| statement.pinned.has(wanted) && !offered.contains(&(statement.table, wanted)))
        else {
            continue;
        };
        offered.push((statement.table, wanted));
        let index = IndexSpec { after_sched_name: statement.pinned.has(Columns::SCHED_NAME), ..IndexSpec::on(wanted) };
        let list = index.column_list();
        remedy.push(match set.fit(statement.table, &index) {
            Some(Fit::Serves) => say!(
                lang,
                "The schema has an index on ({list}), so the value matches many rows or the statistics are stale. Run ANALYZE on the table.",
                "表结构中已有 ({list}) 索引，说明该值匹配的行很多，或统计信息已过期。请对该表执行 ANALYZE。"
            ),
            _ => advice::add_index(set, statement.table, &list, lang),
        });
        finding.fixes.extend(ddl::add_index(set, statement.table, &index));
    }
    if !finding.fixes.is_empty() {
        finding.expected = say!(lang, "Each call reads only the rows that match.", "每次查询只读取匹配的行。");
    }
    if !remedy.is_empty() {
        finding.remedy = lang.sentences(&remedy);
    }
    Some(finding)
}
