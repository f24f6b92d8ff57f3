//! Scans in the server's statement statistics.

use super::filter::{LEAST_REPEATS, offer_indexes, wanted_index};
use super::text::{EXPECTED, Filter, ScanFact, ScanSeen};
use crate::diagnosis::evidence::snapshot_view::Cost;
use crate::diagnosis::evidence::timing::CRAWLING_US;
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::snapshot_context::{cost_figures, read_per_call};
use crate::quartz::Columns;
use crate::sources::snapshot::StatementCost;
use crate::sql::{Verb, query_id};

pub fn check(rule: &'static Rule, filter: Filter, evidence: &Evidence) -> Claims {
    let scan_rows = evidence.settings.scan_rows;
    let is_own = |cost: &&StatementCost| Filter::of(&cost.statement) == filter;
    let mut claims = Claims::default();
    for context in SnapshotContext::all(rule, &evidence.sets) {
        let suspects: Vec<_> = suspects(context.view, scan_rows).filter(is_own).collect();
        let inconclusive = inconclusive(&context, filter, &suspects);
        if inconclusive.is_none() && context.general_limit().is_none() {
            claims.proofs.extend(context.view.ran().filter(is_own).filter_map(|cost| cheap(&context, cost, scan_rows)));
        }
        let proof = context.proof(summary(context.view, Cost::of(context.view.ran().filter(is_own)).calls), Vec::new());
        context.conclude(&mut claims, Vec::from_iter(finding(&context, filter, &suspects)), inconclusive, proof);
    }
    claims
}

fn summary(view: &SnapshotView, calls: u64) -> ScanSeen {
    let length = Micros::from_ms(view.snapshot.length_ms());
    if calls == 0 { ScanSeen::NoneRan { length } } else { ScanSeen::NoneScanned { calls, length } }
}

fn inconclusive(context: &SnapshotContext, filter: Filter, suspects: &[&StatementCost]) -> Option<Inconclusive> {
    let is_own = |cost: &StatementCost| Filter::of(&cost.statement) == filter;
    let view = context.view;
    let timed = view.ran().filter(|cost| is_own(cost) && cost.statement.operation != Operation::RowLock);
    let ran_earlier = filter == Filter::JobData && view.statements.iter().flatten().copied().any(is_own);
    match timed.map(|cost| cost.time_us / cost.calls).find(|&mean_us| mean_us >= CRAWLING_US) {
        Some(mean_us) => Some(Inconclusive::doubt(SnapshotLimit::SlowStatement { longest: mean_us.into() })),
        None if !suspects.is_empty() => Some(Inconclusive::unknown(ScanSeen::RareScan)),
        None => ran_earlier.then(|| Inconclusive::unknown(ScanSeen::RanEarlier)).or_else(|| context.lacks_statements()),
    }
}

fn cost_of(statement: &StatementCost) -> Cost {
    Cost::of([statement].into_iter())
}

fn cheap(context: &SnapshotContext, statement: &StatementCost, scan_rows: u64) -> Option<Proof> {
    let cost = cost_of(statement);
    (context.view.scans(&cost, statement.statement.table, scan_rows) == Some(false)).then(|| {
        let mut proof = context.proof(summary(context.view, cost.calls), cost_figures(&cost));
        proof.subject.about = About::Statement { id: query_id(&statement.text) };
        proof
    })
}

/// The statements that scan, costliest first. Those of polling belong to the rules on the poll.
fn suspects<'a>(view: &SnapshotView<'a>, scan_rows: u64) -> impl Iterator<Item = &'a StatementCost> {
    view.ran().filter(move |cost| {
        let statement = &cost.statement;
        // PostgreSQL counts the pages that a write changes, in each index too.
        let is_measurable = statement.verb != Verb::Insert
            && (cost.pages.is_none() || !statement.pinned.has(statement.table.facts().key));
        Filter::of(statement) == Filter::JobData
            || (!statement.operation.is_polling()
                && is_measurable
                && view.scans(&cost_of(cost), statement.table, scan_rows) == Some(true))
    })
}

/// The indexes that these rules offer, so that the audit need not offer them again.
pub fn offered_indexes(set: &TableSet, scan_rows: u64) -> Vec<(Table, Columns)> {
    let repeated =
        set.snapshots.iter().flat_map(|view| suspects(view, scan_rows)).filter(|cost| cost.calls >= LEAST_REPEATS);
    repeated.filter_map(|cost| Some((cost.statement.table, wanted_index(&cost.statement)?.equal))).collect()
}

fn finding(context: &SnapshotContext, filter: Filter, suspects: &[&StatementCost]) -> Option<Finding> {
    const LISTED: usize = 5;
    let repeated = || suspects.iter().filter(|cost| cost.calls >= LEAST_REPEATS);
    let worst = repeated().next().or(suspects.first())?;
    let set = context.set;
    let cost = cost_of(worst);
    let table = worst.statement.table;
    let summary = ScanSeen::Scanned {
        subject: filter,
        read: read_per_call(&cost)?,
        table: set.shown_name(table),
        calls: cost.calls,
    };
    let describe = |cost: &&StatementCost| {
        let text = Quoted::text(&cost.text);
        context.view.saw(ScanFact::Class { calls: cost.calls, total: cost.time_us.into(), text })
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
        figures: cost_figures(&cost),
        evidence: suspects.iter().take(LISTED).map(describe).collect(),
        expected: Some(EXPECTED),
        check_sql: probes::indexes(set, table),
        ..context.finding(None, None, summary)
    };
    finding.subject.about = About::Statement { id: query_id(&worst.text) };
    offer_indexes(&mut finding, repeated().map(|cost| &cost.statement).collect(), set);
    Some(finding)
}
