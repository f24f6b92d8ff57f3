//! Scans by the poll in a snapshot: from the indexes, the size of the table, and the server's statistics.

use super::log::lack_of_index;
use super::rule::{EXPECTED, INDEX_NOT_USED, PollCause, PollCaveat, PollRemedy, PollSeen, RULE};
use crate::diagnosis::evidence::snapshot_view::Cost;
use crate::diagnosis::evidence::timing::{CRAWLING_US, LEAST_SCANS};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::polls::PollDoubt;
use crate::diagnosis::shared::snapshot_context::{cost_figures, read_per_call};

/// The script's own count reads PostgreSQL's table twice, and the statistics may show that late.
const UNEXPLAINED_TABLE_READS: u64 = 4;

pub fn check(evidence: &Evidence) -> Claims {
    let scan_rows = evidence.settings.scan_rows;
    let mut claims = Claims::default();
    for context in SnapshotContext::newest(&RULE, &evidence.sets) {
        let SnapshotContext { set, view, .. } = context;
        let cost = view.cost_of(Operation::AcquireTriggers);
        let found = match polls::is_unindexed(set, scan_rows) {
            true => Some(unindexed(&context, &cost)),
            false => scans_despite_index(&context, &cost, scan_rows).then(|| unexplained(&context, &cost)),
        };
        let summary = match read_per_call(&cost) {
            Some(read) => PollSeen::Cheap { polls: cost.calls, read, mean: cost.mean_us().into() },
            None if polls::fit_in(view, set) != Some(Fit::Serves) => {
                PollSeen::Small { triggers: view.tables.triggers() }
            }
            None => PollSeen::Indexed { columns: set.poll_index(set.client()).column_list() },
        };
        let proof = Proof {
            time_scope: TimeScope::UntilChanged,
            is_notable: true,
            ..context.proof(summary, cost_figures(&cost))
        };
        context.conclude(&mut claims, Vec::from_iter(found), inconclusive(&context, &cost, scan_rows), proof);
    }
    claims
}

fn scans_despite_index(SnapshotContext { set, view, .. }: &SnapshotContext, cost: &Cost, scan_rows: u64) -> bool {
    let most_due = |scheduler: &Scheduler| scheduler.first.waiting().due.max(scheduler.last.waiting().due);
    polls::fit_in(view, set) == Some(Fit::Serves)
        && view.scans(cost, Table::Triggers, scan_rows) == Some(true)
        && cost.calls >= LEAST_SCANS
        && view.tables.schedulers.iter().all(|scheduler| most_due(scheduler) < scan_rows / 2)
}

fn inconclusive(
    SnapshotContext { set, view, .. }: &SnapshotContext,
    cost: &Cost,
    scan_rows: u64,
) -> Option<Inconclusive> {
    let scans = view.scans(cost, Table::Triggers, scan_rows);
    let fit = polls::fit_in(view, set);
    let rows_read = view.tables.usage.get(&Table::Triggers).map_or(0, |usage| usage.rows_read);
    let is_read_often = (scan_rows..rows_read / UNEXPLAINED_TABLE_READS).contains(&view.tables.triggers());
    let has_failed = view.ran().any(|cost| cost.statement.operation == Operation::AcquireTriggers && cost.errors > 0);
    match () {
        () if has_failed => Some(Inconclusive::doubt(PollDoubt::Failures)),
        () if polls::is_rejected(set) => Some(Inconclusive::doubt(PollCaveat::NoIndex)),
        () if scans == Some(true) || cost.mean_us() >= CRAWLING_US => {
            Some(Inconclusive::doubt(PollCaveat::CostlyPolls))
        }
        () if is_read_often && view.statements.is_none() => Some(Inconclusive::doubt(PollCaveat::TableReadOften)),
        () if fit == Some(Fit::Serves) || scans == Some(false) => None,
        () if fit.is_some() && polls::few_triggers(set, scan_rows).is_some() => None,
        () if fit.is_some() && view.tables.is_counted => Some(Inconclusive::unknown(PollCaveat::NoIndex)),
        () => Some(Inconclusive::unknown(SnapshotLimit::NotRead)),
    }
}

fn measured(context: &SnapshotContext, cause: PollCause, cost: &Cost, summary: PollSeen) -> Finding {
    let largest = context.view.tables.schedulers.iter().max_by_key(|scheduler| scheduler.triggers());
    let size = Figure { measure: Measure::Triggers, value: context.view.tables.triggers() as f64 };
    Finding {
        severity: if cost.mean_us() >= CRAWLING_US { Severity::Critical } else { Severity::Warning },
        table: Some(Table::Triggers),
        time_scope: TimeScope::UntilChanged,
        calls: Some(cost.calls).filter(|&calls| calls > 0),
        time_us: Some(cost.time_us).filter(|_| cost.calls > 0),
        figures: cost_figures(cost).into_iter().chain([size]).collect(),
        evidence: Vec::from_iter(polls::measured(context.view)),
        expected: Some(EXPECTED),
        check_sql: probes::poll(context.set, largest.map_or("", |scheduler| &scheduler.name)),
        ..context.finding(Some(cause.cause()), None, summary)
    }
}

fn unindexed(context: &SnapshotContext, cost: &Cost) -> Finding {
    let set = context.set;
    let view = context.view;
    let index = set.poll_index(set.client());
    let summary = PollSeen::Unindexed { table: set.shown_name(Table::Triggers), triggers: view.tables.triggers() };
    let mut finding = measured(context, lack_of_index(set), cost, summary);
    let lack = match ddl::invisible_index(set, Table::Triggers, &index) {
        Some(name) => PollSeen::Invisible { name: name.to_owned() },
        None => PollSeen::Lacks { columns: index.column_list() },
    };
    let client = (index.casts() && view.tables.client().is_some()).then_some(PollSeen::JavaTimes);
    finding.evidence.extend([lack].into_iter().chain(client).map(|fact| view.saw(fact)));
    Finding {
        confidence: if index.casts() && !set.knows_client() { Confidence::Likely } else { Confidence::Confirmed },
        remedy: vec![advice::add_index(set, Table::Triggers, &index)],
        fixes: Vec::from_iter(ddl::add_index(set, Table::Triggers, &index)),
        ..finding
    }
}

fn unexplained(context: &SnapshotContext, cost: &Cost) -> Finding {
    Finding {
        confidence: Confidence::Possible,
        reason: INDEX_NOT_USED,
        remedy: vec![boxed(PollRemedy::AnalyzeTable { table: context.set.shown_name(Table::Triggers) })],
        ..measured(context, PollCause::ScanOrBacklog, cost, PollSeen::CostlyWithIndex)
    }
}
