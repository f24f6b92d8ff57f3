//! `poll-full-scan` from the indexes, the size of the table, and the poll's cost in the server's statistics.

use super::Examination;
use crate::diagnosis::cause::Cause;
use crate::diagnosis::evidence::inspection::Cost;
use crate::diagnosis::evidence::timing::{CRAWLING_US, LEAST_SCANS};
use crate::diagnosis::evidence::{Evidence, TableSet};
use crate::diagnosis::finding::{Clears, Confidence, Figure, Finding, Outcome, Proof, Severity};
use crate::diagnosis::poll_full_scan::{EXPECTED, RULE};
use crate::diagnosis::sentences::boxed;
use crate::diagnosis::sentences::snapshots::{PollSeen, Reading, Reservation};
use crate::diagnosis::shared::{advice, doubts, polls};
use crate::diagnosis::sql::{ddl, probes};
use crate::lang::Text;
use crate::quartz::{Fit, Operation, Table};

/// The script's own count reads PostgreSQL's table twice, and the statistics may show that late.
const UNEXPLAINED_TABLE_READS: u64 = 4;

pub fn check(evidence: &Evidence) -> Outcome {
    let (mut outcome, scan_rows) = (Outcome::default(), evidence.settings.scan_rows);
    for exam in Examination::newest(&RULE, &evidence.sets) {
        let (set, seen) = (exam.set, exam.seen);
        let (cost, triggers) = (seen.cost_of(Operation::AcquireTriggers), seen.tables.triggers());
        let (scans, fit) = (seen.scans(&cost, Table::Triggers, scan_rows), fit(&exam));
        let has_backlog = seen
            .tables
            .schedulers
            .iter()
            .any(|own| own.first.waiting().due.max(own.last.waiting().due) >= scan_rows / 2);
        let found = match fit {
            _ if is_unindexed(set, scan_rows) => Some(unindexed(&exam, &cost)),
            Some(Fit::Serves) if scans == Some(true) && cost.calls >= LEAST_SCANS && !has_backlog => {
                Some(unexplained(&exam, &cost))
            }
            _ => None,
        };
        let rows_read = seen.tables.usage.get(&Table::Triggers).map_or(0, |usage| usage.rows_read);
        let is_read_often = triggers >= scan_rows && rows_read / UNEXPLAINED_TABLE_READS > triggers;
        let reservation = match () {
            () if scans == Some(true) || cost.mean_us() >= CRAWLING_US => Some(Reservation::CostlyPolls),
            () if is_read_often && seen.statements.is_none() => Some(Reservation::TableReadOften),
            () if doubts::against_polls(set).is_some() => Some(Reservation::LogDisagrees),
            () if fit == Some(Fit::Serves) || scans == Some(false) => None,
            () if fit.is_some() && seen.tables.is_counted => Some(Reservation::NoIndex),
            () => Some(Reservation::NotRead),
        };
        let summary = match reading(&cost) {
            Some(read) => PollSeen::Cheap { polls: cost.calls, read, mean: cost.mean_us().into() },
            None => PollSeen::Indexed { columns: set.poll_index(set.client()).column_list() },
        };
        // An index is there for good, so it also clears a problem that a log showed.
        let health = Proof { clears: Clears::AnyProblem, is_notable: true, ..exam.health(summary, figures(&cost)) };
        exam.conclude(&mut outcome, Vec::from_iter(found), reservation, health);
    }
    outcome
}

fn fit(Examination { set, seen, .. }: &Examination) -> Option<Fit> {
    Some(set.poll_index(set.client()).best_of(&seen.tables.definitions.get(&Table::Triggers)?.indexes).0)
}

/// Whether the newest snapshot shows a large table without the poll's index, and no measurement shows cheap polls.
pub fn is_unindexed(set: &TableSet, scan_rows: u64) -> bool {
    let Some(seen) = set.inspections.last() else { return false };
    let is_cheap = seen.scans(&seen.cost_of(Operation::AcquireTriggers), Table::Triggers, scan_rows) == Some(false);
    let is_cheap_since =
        polls::proof_of_health(set).is_some() && polls::total(set).runs().span.last() > seen.span().first();
    fit(&Examination { rule: &RULE, set, seen }).is_some_and(|fit| fit != Fit::Serves)
        && seen.tables.triggers() >= scan_rows
        && !is_cheap
        && !is_cheap_since
}

pub fn reading(cost: &Cost) -> Option<Reading> {
    cost.rows.map(|rows| Reading::Rows { rows }).or(cost.pages.map(|pages| Reading::Pages { pages }))
}

/// Nights are compared by the first figure that both have. What was read comes first, as the time of a few calls varies with the load.
pub fn figures(cost: &Cost) -> Vec<Figure> {
    let rows = cost.rows.map(|rows| Figure::rows_per_call(rows, 1));
    let pages = cost.pages.map(|pages| Figure { measure: "pages_per_call", value: pages as f64 });
    let time = (cost.calls > 0).then(|| Figure::ms_per_call(cost.time_us, cost.calls));
    [rows, pages, time].into_iter().flatten().collect()
}

fn measured(exam: &Examination, cause: Cause, cost: &Cost, summary: PollSeen) -> Finding {
    let largest = exam.seen.tables.schedulers.iter().max_by_key(|scheduler| scheduler.triggers());
    let size = Figure { measure: "triggers", value: exam.seen.tables.triggers() as f64 };
    let polls = reading(cost).map(|read| PollSeen::Cost { polls: cost.calls, read, mean: cost.mean_us().into() });
    Finding {
        severity: if cost.mean_us() >= CRAWLING_US { Severity::Critical } else { Severity::Warning },
        table: Some(Table::Triggers),
        calls: Some(cost.calls).filter(|&calls| calls > 0),
        time_us: Some(cost.time_us).filter(|_| cost.calls > 0),
        figures: figures(cost).into_iter().chain([size]).collect(),
        evidence: Vec::from_iter(polls.map(|fact| exam.seen.saw(fact))),
        expected: Some(EXPECTED),
        check_sql: probes::poll(exam.set, largest.map_or("", |scheduler| &scheduler.name)),
        ..exam.finding(Some(cause), None, summary)
    }
}

fn unindexed(exam: &Examination, cost: &Cost) -> Finding {
    let (set, seen) = (exam.set, exam.seen);
    let index = set.poll_index(set.client());
    let cause = if index.casts() { Cause::NumericCast } else { Cause::MissingIndex };
    let summary = PollSeen::Unindexed { table: set.shown_name(Table::Triggers), triggers: seen.tables.triggers() };
    let mut finding = measured(exam, cause, cost, summary);
    let lack = match ddl::invisible_index(set, Table::Triggers, &index) {
        Some(name) => PollSeen::Invisible { name: name.to_owned() },
        None => PollSeen::Lacks { columns: index.column_list() },
    };
    let client = (index.casts() && seen.tables.client().is_some()).then_some(PollSeen::JavaTimes);
    finding.evidence.extend([lack].into_iter().chain(client).map(|fact| seen.saw(fact)));
    Finding {
        confidence: if index.casts() && !set.knows_client() { Confidence::Likely } else { Confidence::Confirmed },
        remedy: vec![advice::add_index(set, Table::Triggers, &index)],
        fixes: Vec::from_iter(ddl::add_index(set, Table::Triggers, &index)),
        ..finding
    }
}

fn unexplained(exam: &Examination, cost: &Cost) -> Finding {
    Finding {
        confidence: Confidence::Possible,
        reason: Text(
            "The index exists and few triggers are due. Either the planner does not use the index, or many triggers come due within the poll's 30 s look-ahead.",
            "索引存在，到期的触发器也不多。要么是优化器没有使用该索引，要么是在轮询的 30 秒预取窗口内有大量触发器到期。",
        ),
        remedy: vec![boxed(PollSeen::AnalyzeTable { table: exam.set.shown_name(Table::Triggers) })],
        ..measured(exam, Cause::ScanOrBacklog, cost, PollSeen::CostlyWithIndex)
    }
}
