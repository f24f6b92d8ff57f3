//! Lock waits in a log, divided by what the lock's holder did meanwhile.

use super::rule::{EXPECTED, LockCause, LockDoubt, LockFact, LockHarm, LockRemedy, NO_ROW_WAITS, RULE};
use crate::diagnosis::evidence::waiting::{self, HolderState, Waiting, waits_matter};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::slowness::{any_class, has_failed, was_slow};
use crate::sources::slow_log::digest::{Digest, Holder, HolderSource, Waits};

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for set in &evidence.sets {
        let is_own = |waiting: &&Waiting| !set.polling.episodes.iter().any(|episode| waiting.is_effect_of(episode));
        let found = set.locks.waiting.iter().filter(is_own);
        claims.findings.extend(found.map(|waiting| finding(waiting, set, evidence.digest)));
        if !set.polling.episodes.iter().any(|episode| set.locks.row_waits_are_effect_of(episode)) {
            claims.findings.extend(on_other_rows(set, evidence.digest));
        }
        claims.doubt_in_log(&RULE, set.subject(), doubt(set));
        claims.proofs.extend(proof(set, evidence));
    }
    claims
}

fn doubt(set: &TableSet) -> Option<LockDoubt> {
    let is_slow = any_class(set, Operation::RowLock, |class, _| was_slow(class)) || set.locks.has_other_waits;
    any_class(set, Operation::RowLock, has_failed)
        .then_some(LockDoubt::Failures)
        .or(is_slow.then_some(LockDoubt::LockWaits))
}

fn proof(set: &TableSet, evidence: &Evidence) -> Option<Proof> {
    let all = &set.locks.all;
    let sums = &set.class(Operation::RowLock)?.sums;
    let has_no_waits = set.locks.waiting.is_empty() && set.locks.on_rows.calls == 0;
    // A log with a threshold has only the attempts that waited.
    let has_every_attempt = all.attempts > 2 * all.waited.calls && !set.may_have_threshold();
    let summary = Observation::in_log(
        LockFact::NoLongWait { attempts: all.attempts, longest: sums.longest_us().into() },
        sums.span,
    );
    let proof = evidence.log_proof(&RULE, set.subject(), summary).filter(|_| has_no_waits && has_every_attempt)?;
    Some(Proof { figures: figures(all), is_notable: true, ..proof })
}

fn cause(waiting: &Waiting) -> LockCause {
    match waiting.cause {
        HolderState::Silent => LockCause::LongTransaction,
        HolderState::SlowStatement => LockCause::SlowHolder,
        HolderState::QuickTurns => LockCause::Saturation,
        HolderState::Unknown => LockCause::UnknownHolder,
    }
}

fn figures(all: &Waits) -> Vec<Figure> {
    vec![Figure::ms_per_call(all.waited.time_us, all.attempts)]
}

fn confidence(waiting: &Waiting) -> Confidence {
    let waits = &waiting.burst.waits;
    match (cause(waiting), waiting.holder().map(|holder| holder.source)) {
        (LockCause::LongTransaction, Some(HolderSource::Seen)) => Confidence::Confirmed,
        (LockCause::LongTransaction, Some(HolderSource::Reported)) => Confidence::Likely,
        // Silence under the lock is no proof where a threshold hides the holder's statements.
        (LockCause::LongTransaction, _) if !waits.are_complete() => Confidence::Possible,
        (LockCause::SlowHolder | LockCause::Saturation, _) if waits.are_complete() && waits.untimed_us == 0 => {
            Confidence::Confirmed
        }
        (LockCause::UnknownHolder, _) => Confidence::Possible,
        _ => Confidence::Likely,
    }
}

/// The part of a finding that is the same for Quartz's lock and for other rows.
fn of_waits(
    cause: LockCause,
    waited: &Timings,
    periods: &[Span],
    summary: LockFact,
    facts: impl Iterator<Item = LockFact>,
    set: &TableSet,
) -> Finding {
    let saw = |fact| Observation::in_log(fact, Span::sum(periods));
    Finding {
        severity: waiting::severity(waited),
        harm: Some(Observation::in_log(LockHarm::HeldUp { longest: waited.max_us.into() }, waited.span)),
        calls: Some(waited.calls),
        time_us: Some(waited.time_us),
        periods: periods.to_vec(),
        evidence: facts.map(saw).chain(advice::when(periods)).collect(),
        check_sql: probes::lock_holders(set),
        ..Finding::new(&RULE, Some(cause.cause()), set.subject(), saw(summary))
    }
}

fn finding(waiting: &Waiting, set: &TableSet, digest: &Digest) -> Finding {
    let waited = &waiting.burst.waits.waited;
    let name =
        waiting.burst.lock_names.iter().max_by_key(|(_, waits)| waits.time_us).map(|(name, _)| digest.name(*name));
    let lock = name.filter(|name| !name.is_empty()).map_or(set.shown_name(Table::Locks), str::to_owned);
    let summary =
        LockFact::Waits { waits: waited.calls, lock, longest: waited.max_us.into(), total: waited.time_us.into() };
    let holder = match cause(waiting) {
        LockCause::SlowHolder => Vec::new(),
        LockCause::Saturation => {
            commits(set, digest).into_iter().chain(set.may_have_threshold().then_some(LockFact::MayBeStorm)).collect()
        }
        _ => holder(waiting.holder(), digest),
    };
    let facts = [unfinished(&waiting.unfinished).unwrap_or_else(|| meanwhile(waiting))].into_iter().chain(holder);
    let has_durations = set.locks.all.waited.calls > 0;
    Finding {
        confidence: confidence(waiting),
        table: Some(Table::Locks),
        query_id: set.class(Operation::RowLock).map(|class| class.query_id),
        figures: figures(if has_durations { &set.locks.all } else { &waiting.burst.waits }),
        remedy: remedy(waiting, set),
        expected: Some(EXPECTED),
        ..of_waits(cause(waiting), waited, &waiting.periods, summary, facts, set)
    }
}

fn on_other_rows(set: &TableSet, digest: &Digest) -> Option<Finding> {
    const LISTED: usize = 3;
    let ended = set.by_class(&digest.row_waits);
    let open = waiting::unfinished(&set.locks.unfinished_on_rows);
    let waited = Timings::sum(ended.iter().map(|(_, waits)| waits).chain([&open.waits.waited]));
    let worst = ended.first().map(|(class, _)| *class).or(set.locks.unfinished_on_rows.first().map(|wait| wait.class));
    let class = digest.class(worst.filter(|_| waits_matter(&waited, waited.calls))?)?;
    let table = class.statement()?.table;
    let waits = waited.calls;
    let longest = waited.max_us.into();
    let total = waited.time_us.into();
    let summary = LockFact::RowWaits { waits, table: set.shown_name(table), longest, total };
    let waiters = ended.iter().take(LISTED).filter_map(|(class, waits)| {
        Some(LockFact::Waiter {
            statement: Quoted::briefly(digest.class(*class)?),
            waits: waits.calls,
            total: waits.time_us.into(),
        })
    });
    let facts = waiters.chain(unfinished(&open.waits.waited)).chain(holder(open.holders.into_keys().next(), digest));
    Some(Finding {
        table: Some(table),
        query_id: Some(class.query_id),
        figures: vec![Figure::ms_per_call(waited.time_us, waited.calls)],
        remedy: vec![boxed(LockRemedy::EndOtherTransaction)],
        expected: Some(NO_ROW_WAITS),
        ..of_waits(LockCause::OtherRows, &waited, &[waited.span], summary, facts, set)
    })
}

fn unfinished(waits: &Timings) -> Option<LockFact> {
    (waits.calls > 0).then(|| LockFact::Unfinished { waits: waits.calls, longest: waits.max_us.into() })
}

fn meanwhile(waiting: &Waiting) -> LockFact {
    let waits = &waiting.burst.waits;
    let share = |part| Share { part, whole: waits.waited.time_us };
    match (cause(waiting), waiting.slowest()) {
        (LockCause::LongTransaction, _) if waits.behind_silence_us < waits.untimed_us => {
            LockFact::FewWaited { waited: waits.waited.calls, attempts: waits.attempts }
        }
        (LockCause::LongTransaction, _) => LockFact::Silence { share: share(waits.behind_silence_us) },
        (LockCause::SlowHolder, Some(operation)) => LockFact::SlowStatement {
            share: share(waits.behind_slow_us),
            name: operation.map_or("COMMIT", Operation::id),
        },
        (LockCause::Saturation, _) => LockFact::Queue {
            share: Share { part: waits.waited.calls, whole: waits.attempts },
            mean: waits.waited.mean_us().into(),
        },
        _ => LockFact::Hidden,
    }
}

fn commits(set: &TableSet, digest: &Digest) -> Option<LockFact> {
    let sums = &digest.class_with_text(set.engine, &set.database, "commit")?.sums;
    Some(LockFact::Commits { mean: sums.time_us.checked_div(sums.calls)?.into() })
}

fn holder(holder: Option<Holder>, digest: &Digest) -> Vec<LockFact> {
    let Some(Holder { source, user, client, session, statement }) = holder else { return vec![LockFact::NoHolder] };
    let names: Vec<&str> =
        [digest.name(user), digest.name(client)].into_iter().filter(|part| !part.is_empty()).collect();
    let account = if names.is_empty() { String::new() } else { format!(" ({})", names.join("@")) };
    let session = session.to_string();
    match (source, statement.and_then(|class| digest.class(class)).map(Quoted::of)) {
        (HolderSource::Timing, Some(statement)) => vec![LockFact::EndedWithWait { session, account, statement }],
        (HolderSource::Timing, None) => vec![LockFact::NoHolder],
        (_, Some(statement)) => vec![LockFact::Holder { session, account }, LockFact::HolderRan { statement }],
        (_, None) => vec![LockFact::Holder { session, account }],
    }
}

fn remedy(waiting: &Waiting, set: &TableSet) -> Vec<Box<dyn Sentence>> {
    match (cause(waiting), waiting.slowest()) {
        (LockCause::SlowHolder, Some(Some(operation))) => vec![boxed(LockRemedy::SpeedUp { name: operation.id() })],
        (LockCause::SlowHolder, _) => vec![boxed(LockRemedy::StalledCommits)],
        (LockCause::LongTransaction, _) if confidence(waiting) == Confidence::Possible => {
            [boxed(LockRemedy::CatchHolder)].into_iter().chain(LockCause::LongTransaction.remedy(set)).collect()
        }
        (cause, _) => cause.remedy(set),
    }
}
