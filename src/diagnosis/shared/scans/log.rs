//! Scans in a log, by their row counts or else by their time.

use super::filter::{LEAST_REPEATS, offer_indexes, wanted_index};
use super::text::{Filter, ScanFact};
use crate::diagnosis::evidence::episodes::{Diagnosis, Episode};
use crate::diagnosis::evidence::server::Checked;
use crate::diagnosis::evidence::timing::{are_representative, rules_out_scan, suggests_scan};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::slowness::{has_failed, was_slow};
use crate::quartz::Columns;
use crate::sources::slow_log::digest::{CLEARLY_SLOW_US, Class};
use crate::sql::Verb;

pub type Adjust = fn(Finding, &[Suspect], &TableSet) -> Finding;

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
    let lookups = &set.polling.lookups;
    let polling_is_reported = set.polling.episodes.iter().any(is_reported);
    let is_elsewhere = move |operation: Operation| {
        operation == Operation::AcquireTriggers || (operation.is_polling() && polling_is_reported)
    };
    let judged =
        set.classes.iter().filter(move |(class, statement)| class.sums.calls > 0 && !is_elsewhere(statement.operation));
    judged.map(move |&(class, statement)| {
        let filter = Filter::of(statement);
        let median_us = class.sums.percentiles().p50_us.unwrap_or(0);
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

fn cheap(rule: &'static Rule, suspect: &Suspect, set: &TableSet, evidence: &Evidence) -> Option<Proof> {
    let class = suspect.class;
    let lookups = &set.polling.lookups;
    let is_cheap = match class.sums.measured_calls {
        0 => {
            rules_out_scan(class.sums.calls, class.sums.percentiles().p50_us?, lookups)
                && are_representative(lookups, 0)
        }
        _ => class.sums.scan_calls == 0,
    };
    let summary = Observation::in_log(Checked::NotInLog, class.sums.span);
    let subject = Subject { about: About::Statement { id: class.query_id }, ..set.subject() };
    let proof = Proof { figures: suspect.figures(), ..evidence.log_proof(rule, subject, summary)? };
    (is_cheap && !was_slow(class) && !has_failed(class, suspect.statement)).then_some(proof)
}

pub fn check(rule: &'static Rule, filter: Filter, evidence: &Evidence, adjust: Adjust) -> Claims {
    let mut claims = Claims::default();
    for set in &evidence.sets {
        let with_filter = candidates(set).filter(|suspect| Filter::of(suspect.statement) == filter);
        let (suspects, others): (Vec<_>, Vec<_>) =
            with_filter.partition(|suspect| suspect.scans > 0 || filter == Filter::JobData);
        claims.findings.extend(finding(rule, filter, &suspects, set).map(|finding| adjust(finding, &suspects, set)));
        claims.proofs.extend(others.iter().filter_map(|suspect| cheap(rule, suspect, set, evidence)));
        // A log without a threshold has every statement, so it would show a scan.
        if suspects.is_empty() && !set.may_have_threshold() {
            claims.proofs.extend(evidence.nothing_in_log(rule, set));
        }
    }
    claims
}

fn finding(rule: &'static Rule, filter: Filter, suspects: &[Suspect], set: &TableSet) -> Option<Finding> {
    const LISTED: usize = 5;
    let worst = suspects.iter().find(|suspect| suspect.is_repeated()).or(suspects.first())?;
    let sums = &worst.class.sums;
    let table = set.shown_name(worst.statement.table);
    let summary = match sums.scan_rows.checked_div(sums.scan_calls) {
        Some(rows) => ScanFact::Rows { subject: filter, scans: sums.scan_calls, calls: sums.calls, rows, table },
        None => ScanFact::Time { subject: filter, calls: sums.calls, mean: (sums.time_us / sums.calls).into(), table },
    };
    let describe = |Suspect { class, .. }: &Suspect| {
        let calls = class.sums.calls;
        let total = class.sums.time_us.into();
        Observation::in_log(ScanFact::Class { calls, total, text: Quoted::of(class) }, class.sums.span)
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
    finding.subject.about = About::Statement { id: worst.class.query_id };
    let repeated = suspects.iter().filter(|suspect| suspect.is_repeated());
    offer_indexes(&mut finding, repeated.map(|suspect| suspect.statement).collect(), set);
    Some(finding)
}
