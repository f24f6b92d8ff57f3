//! A backlog or a misfire storm in a log, by what the polling statements cost.

use super::rule::{BacklogCause, BacklogHarm, BacklogProof, BacklogRemedy, FEW_DUE, NO_MISFIRES, RULE};
use crate::diagnosis::evidence::episodes::{Basis, Diagnosis};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::polls::{CostlyPolling, CountCost, PollCost};

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for set in &evidence.sets {
        let costly = |diagnosis| CostlyPolling::of(set, evidence, diagnosis);
        claims.findings.extend(costly(Diagnosis::Misfired).map(|costly| storm(&costly, set, evidence)));
        claims.findings.extend(costly(Diagnosis::Due).map(|costly| backlog(&costly, set, evidence)));
        claims.proofs.extend(polls::proof(&RULE, set, evidence));
    }
    claims
}

fn why(costly: &CostlyPolling, scan_rows: u64) -> Observation {
    costly.saw(match costly.basis {
        Basis::IndexInSchema => return Observation::in_schema(BacklogProof::IndexInSchema),
        Basis::IndexInPlan => BacklogProof::IndexInPlan,
        Basis::ManyMatched => BacklogProof::ManyDue { rows: scan_rows },
        Basis::CheapCount(rows) if costly.costs.polls.has_rows() => {
            BacklogProof::CheapCount { cost: CountCost::Rows { rows } }
        }
        Basis::CheapCount(time_us) => BacklogProof::CheapCount { cost: CountCost::Time { time: time_us.into() } },
        Basis::IndexListed => BacklogProof::IndexListed,
        Basis::IndexForced => BacklogProof::IndexForced,
        Basis::CheapBeforeAndAfter => BacklogProof::CheapBeforeAndAfter,
        _ => BacklogProof::CountsUnlogged,
    })
}

fn backlog(costly: &CostlyPolling, set: &TableSet, evidence: &Evidence) -> Finding {
    let client = set.client();
    let is_in_schema = set.fit(Table::Triggers, &set.poll_index(client)) == Some(Fit::Serves);
    let confidence = match costly.basis {
        Basis::IndexInPlan | Basis::ManyMatched => Confidence::Confirmed,
        Basis::CheapCount(_) if is_in_schema => Confidence::Confirmed,
        // These rest on a statement's absence, and a log with a threshold leaves statements out.
        Basis::CountsUnlogged | Basis::CountsLate => Confidence::Possible,
        _ => Confidence::Likely,
    };
    let lacks_index = set.polling.episodes.iter().any(|episode| episode.cause == Diagnosis::Unindexed);
    let no_index = (!lacks_index && confidence > Confidence::Possible).then(|| boxed(BacklogRemedy::NoIndex));
    let threads = BacklogRemedy::MoreThreads { threads: Setting { name: "threadPool.threadCount", client } };
    let harm = if confidence == Confidence::Possible { BacklogHarm::MayQueue } else { BacklogHarm::Queue };
    Finding {
        confidence,
        harm: Some(costly.saw(harm)),
        remedy: no_index.into_iter().chain([advice::fire_in_batches(client), boxed(threads)]).collect(),
        expected: Some(FEW_DUE),
        ..costly.finding(&RULE, BacklogCause::Due.cause(), vec![why(costly, evidence.settings.scan_rows)])
    }
}

fn storm(costly: &CostlyPolling, set: &TableSet, evidence: &Evidence) -> Finding {
    // Java's default misfireThreshold. A storm that outlasts it makes the triggers that wait behind it misfire too.
    const SELF_FEEDING_US: u64 = 60_000_000;
    let scans = &costly.costs.scans;
    let runs = costly.costs.scans.runs();
    let length_us: u64 = costly.episodes.iter().map(|episode| episode.span.length_us()).sum();
    let calls = runs.calls;
    let length = length_us.into();
    let summary = match scans.heavy.mean_sent() {
        sent if sent >= evidence.settings.scan_rows => PollCost::StormRows { calls, length, sent },
        _ => PollCost::StormRate { calls, length },
    };
    let cost = costly.saw(PollCost::StormScan { mean: runs.mean_us().into() });
    let batch = Setting { name: "jobStore.maxMisfiresToHandleAtATime", client: set.client() };
    Finding {
        harm: Some(costly.saw(BacklogHarm::Missed)),
        severity: costly.severity(length_us >= SELF_FEEDING_US),
        confidence: if costly.basis == Basis::ManyMatched { Confidence::Confirmed } else { Confidence::Likely },
        query_id: set.class(Operation::MisfireScan).map(|class| class.query_id),
        calls: Some(runs.calls),
        time_us: Some(runs.time_us),
        figures: polls::figures(scans),
        summary: costly.saw(summary),
        evidence: [cost].into_iter().chain(costly.context()).collect(),
        remedy: vec![boxed(BacklogRemedy::ClearMisfires { batch })],
        expected: Some(NO_MISFIRES),
        ..costly.finding(&RULE, BacklogCause::Misfired.cause(), Vec::new())
    }
}
