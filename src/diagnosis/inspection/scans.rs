//! The four rules on scans by other statements than the poll, from the server's statement statistics.

use super::{Examination, poll};
use crate::diagnosis::evidence::inspection::Cost;
use crate::diagnosis::evidence::timing::CRAWLING_US;
use crate::diagnosis::evidence::{Evidence, Inspection, TableSet};
use crate::diagnosis::finding::{Clears, Confidence, Finding, Outcome, Proof, Severity};
use crate::diagnosis::rule::Rule;
use crate::diagnosis::sentences::scans::ScanFact;
use crate::diagnosis::sentences::snapshots::{Reservation, ScanSeen};
use crate::diagnosis::sentences::{self, boxed};
use crate::diagnosis::shared::scans::{self, Filter, LEAST_REPEATS};
use crate::diagnosis::sql::probes;
use crate::diagnosis::{cron_expression_scan, job_data_filter, job_group_scan, table_scan};
use crate::lang::Text;
use crate::quartz::{Columns, Operation, Table};
use crate::sources::snapshot::StatementCost;
use crate::sql::{Verb, query_id};

pub static RULES: [(&Rule, Filter); 4] = [
    (&job_data_filter::RULE, Filter::JobData),
    (&job_group_scan::RULE, Filter::JobGroup),
    (&cron_expression_scan::RULE, Filter::CronExpression),
    (&table_scan::RULE, Filter::Other),
];

pub fn check(evidence: &Evidence) -> Outcome {
    let (mut outcome, scan_rows) = (Outcome::default(), evidence.settings.scan_rows);
    for (rule, filter) in RULES {
        for exam in Examination::all(rule, &evidence.sets) {
            let is_own = |cost: &&StatementCost| Filter::of(&cost.statement) == filter;
            let suspects: Vec<_> = suspects(exam.seen, scan_rows).filter(is_own).collect();
            let calls = Cost::of(exam.seen.ran().filter(is_own)).calls;
            let is_slow = |cost: &StatementCost| {
                cost.statement.operation != Operation::RowLock && cost.time_us / cost.calls >= CRAWLING_US
            };
            let earlier =
                exam.seen.statements.iter().flatten().copied().find(is_own).filter(|_| filter == Filter::JobData);
            let reservation = match exam.seen.ran().filter(is_own).find(|cost| is_slow(cost)) {
                Some(slow) => Some(Reservation::SlowStatement { longest: (slow.time_us / slow.calls).into() }),
                None if exam.seen.statements.is_none() => Some(Reservation::NoStatistics),
                None if !suspects.is_empty() => Some(Reservation::RareScan),
                None => earlier.map(|_| Reservation::RanEarlier),
            };
            let length = super::micros(exam.seen.snapshot.length_ms());
            let summary =
                if calls == 0 { ScanSeen::NoneRan { length } } else { ScanSeen::NoneScanned { calls, length } };
            // Only the same statement, seen to be cheap, clears a scan. That it did not run in these seconds clears nothing.
            let health = Proof { clears: Clears::Nothing, ..exam.health(summary, Vec::new()) };
            if reservation.is_none() && !exam.seen.is_outdated && exam.seen.snapshot.damage.is_none() {
                outcome.health.extend(exam.seen.ran().filter(is_own).filter_map(|cost| cheap(&exam, cost, scan_rows)));
            }
            exam.conclude(&mut outcome, Vec::from_iter(finding(&exam, filter, &suspects)), reservation, health);
        }
    }
    outcome
}

fn cost_of(statement: &StatementCost) -> Cost {
    Cost::of([statement].into_iter())
}

fn cheap(exam: &Examination, cost: &StatementCost, scan_rows: u64) -> Option<Proof> {
    (exam.seen.scans(&cost_of(cost), cost.statement.table, scan_rows) == Some(false)).then(|| Proof {
        query_id: Some(query_id(&cost.text)),
        clears: Clears::ProblemOfSnapshot,
        ..Proof::new(exam.rule, exam.set.subject(), poll::figures(&cost_of(cost)))
    })
}

/// The statements that scan, costliest first. Those of polling belong to the rules on the poll.
fn suspects<'a>(seen: &Inspection<'a>, scan_rows: u64) -> impl Iterator<Item = &'a StatementCost> {
    seen.ran().filter(move |cost| {
        let statement = &cost.statement;
        // PostgreSQL counts the pages that a write changes, in each index too.
        let is_measurable = statement.verb != Verb::Insert
            && (cost.pages.is_none() || !statement.pinned.has(statement.table.facts().key));
        Filter::of(statement) == Filter::JobData
            || (!statement.operation.is_polling()
                && is_measurable
                && seen.scans(&cost_of(cost), statement.table, scan_rows) == Some(true))
    })
}

/// The indexes that these rules offer, so that the audit need not offer them again.
pub fn offered_indexes(set: &TableSet, scan_rows: u64) -> Vec<(Table, Columns)> {
    let repeated =
        set.inspections.iter().flat_map(|seen| suspects(seen, scan_rows)).filter(|cost| cost.calls >= LEAST_REPEATS);
    repeated.filter_map(|cost| Some((cost.statement.table, scans::wanted_index(&cost.statement)?.equal))).collect()
}

fn finding(exam: &Examination, filter: Filter, suspects: &[&StatementCost]) -> Option<Finding> {
    const LISTED: usize = 5;
    let repeated = || suspects.iter().filter(|cost| cost.calls >= LEAST_REPEATS);
    let worst = repeated().next().or(suspects.first())?;
    let (set, cost, table) = (exam.set, cost_of(worst), worst.statement.table);
    let summary = ScanSeen::Scanned {
        subject: filter.subject(),
        read: poll::reading(&cost)?,
        table: set.shown_name(table),
        calls: cost.calls,
    };
    let describe = |cost: &&StatementCost| {
        let text = sentences::Statement::quoted(&cost.text);
        exam.seen.saw(ScanFact::Class { calls: cost.calls, total: cost.time_us.into(), text })
    };
    let all = Cost::of(suspects.iter().copied());
    let mut finding = Finding {
        severity: if cost.calls >= LEAST_REPEATS || filter == Filter::JobData {
            Severity::Warning
        } else {
            Severity::Info
        },
        // Pages are not rows: an index that finds scattered rows can read as many.
        confidence: if cost.rows.is_some() || filter == Filter::JobData {
            Confidence::Confirmed
        } else {
            Confidence::Likely
        },
        table: Some(table),
        query_id: Some(query_id(&worst.text)),
        calls: Some(all.calls),
        time_us: Some(all.time_us),
        figures: poll::figures(&cost),
        evidence: suspects.iter().take(LISTED).map(describe).collect(),
        remedy: vec![boxed(exam.rule.remedy)],
        expected: Some(Text("Each call reads only the rows that match.", "每次查询只读取匹配的行。")),
        check_sql: probes::indexes(set, table),
        ..exam.finding(None, None, summary)
    };
    scans::offer_indexes(&mut finding, repeated().map(|cost| &cost.statement).collect(), set);
    Some(finding)
}
