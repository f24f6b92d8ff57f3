//! Scans by the poll in a log.

use super::rule::{EXPECTED, PollCause, PollProof, PollRemedy, PollSeen, RULE};
use crate::diagnosis::evidence::episodes::{Basis, Diagnosis};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::polls::{CostlyPolling, CountCost};

/// The rules that cheap polls which keep coming vouch for. A scheduler polls only when it runs and has a free worker, a
/// backlog makes the polls costly, and a log without a threshold would show waits for the lock.
const COVERED_BY_CHEAP_POLLS: &[&str] =
    &["scheduler-stalled", "trigger-backlog", "lock-wait", "stuck-triggers", "pool-pressure"];

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for set in &evidence.sets {
        for (diagnosis, cause) in
            [(Diagnosis::Unindexed, lack_of_index(set)), (Diagnosis::Undetermined, PollCause::ScanOrBacklog)]
        {
            let found = CostlyPolling::of(set, evidence, diagnosis).map(|costly| finding(&costly, cause, set));
            claims.findings.extend(found.map(|finding| with_newer_index(finding, set)));
        }
        claims.doubt_in_log(&RULE, set.subject(), polls::doubt(set));
        claims.proofs.extend(polls::proof(&RULE, set, evidence).map(|proof| Proof {
            covers: if set.may_have_threshold() { &[] } else { COVERED_BY_CHEAP_POLLS },
            headline: Some(proof.summary.clone()),
            is_notable: true,
            ..proof
        }));
    }
    claims
}

pub fn lack_of_index(set: &TableSet) -> PollCause {
    if set.poll_index(set.client()).casts() { PollCause::NumericCast } else { PollCause::MissingIndex }
}

fn finding(costly: &CostlyPolling, cause: PollCause, set: &TableSet) -> Finding {
    let index = set.poll_index(set.client());
    let confidence = match costly.basis {
        Basis::NoIndexInPlan | Basis::NoIndexInSchema => Confidence::Confirmed,
        Basis::Nothing | Basis::Intermittent | Basis::CountsAmbiguous => Confidence::Possible,
        _ => Confidence::Likely,
    };
    let columns = index.column_list();
    let remedy = match set.fit(Table::Triggers, &index) {
        Some(Fit::Serves) => boxed(PollRemedy::IndexExists { columns }),
        Some(_) if confidence == Confidence::Confirmed => advice::add_index(set, Table::Triggers, &index),
        _ if confidence == Confidence::Possible => boxed(PollRemedy::CheckFirst { columns }),
        _ if costly.stopped_at.is_some() => boxed(PollRemedy::MayBeFixed { columns }),
        _ => advice::add_index(set, Table::Triggers, &index),
    };
    Finding {
        confidence,
        remedy: vec![remedy],
        expected: Some(EXPECTED),
        fixes: ddl::add_index(set, Table::Triggers, &index).into_iter().collect(),
        ..costly.finding(&RULE, cause.cause(), why(costly, index.casts()))
    }
}

fn why(costly: &CostlyPolling, casts: bool) -> Vec<Observation> {
    let counts = &costly.costs.counts;
    let cost = match counts.has_rows() {
        true => CountCost::Rows { rows: counts.heavy.mean_examined() },
        false => CountCost::Time { time: counts.slow.typical_us().into() },
    };
    let counted = (counts.scanning().calls > 0)
        .then(|| Observation::in_log(PollProof::CountScansToo { cost }, counts.scanning().span));
    let proof = match costly.basis {
        Basis::NoIndexInSchema => Observation::in_schema(PollProof::NoIndexInSchema),
        Basis::NoIndexInPlan if casts => costly.saw(PollProof::CastInPlan),
        Basis::NoIndexInPlan => costly.saw(PollProof::NoIndexInPlan),
        Basis::Nothing => costly.saw(PollProof::NoCount),
        Basis::CountsAmbiguous => costly.saw(PollProof::CountsAmbiguous),
        Basis::Intermittent => costly.saw(PollProof::Intermittent),
        _ if costly.costs.polls.flags.none_matched => costly.saw(PollProof::NothingDue),
        _ => costly.saw(PollProof::OldBacklogIsAlike),
    };
    counted.into_iter().chain([proof]).collect()
}

/// An index that exists today does not overrule last week's log, but the reader must know of it.
fn with_newer_index(mut finding: Finding, set: &TableSet) -> Finding {
    let has_index = set.fit(Table::Triggers, &set.poll_index(set.client())) == Some(Fit::Serves);
    let Some(view) = set.snapshots.last().filter(|view| has_index && !view.is_outdated) else { return finding };
    finding.evidence.push(view.saw(PollSeen::IndexNow { at: At { epoch_us: view.snapshot.started_ms * 1000 } }));
    // Polls that scanned both before and after the snapshot did so with the index there.
    let scanned = Span::sum(&finding.periods);
    let scanned_with_index = scanned.first() < view.span().first() && scanned.last() > view.span().last();
    if scanned_with_index && finding.confidence < Confidence::Confirmed {
        let cause = PollCause::ScanOrBacklog.cause();
        return Finding { cause: Some(cause), confidence: Confidence::Possible, reason: cause.text, ..finding };
    }
    finding
}
