//! Makes one finding where a log and a snapshot show the same problem, and lets each refute the other's health.

use crate::diagnosis::cause::Cause;
use crate::diagnosis::evidence::{Evidence, TableSet};
use crate::diagnosis::finding::{Clears, Confidence, Finding, Outcome, Proof, Severity, Subject};
use crate::diagnosis::sentences::snapshots::PollSeen;
use crate::diagnosis::sentences::{At, Source};
use crate::measures::{Merge, Span};
use crate::quartz::{Fit, Table};
use crate::sources::slow_log::digest::EPISODE_GAP_US;

/// A folder can hold the snapshots of many nights. Past this many sentences, each adds only its summary.
const MAX_EVIDENCE: usize = 6;

fn same_tables(one: &Subject, other: &Subject) -> bool {
    (&one.database, &one.prefix) == (&other.database, &other.prefix)
}

fn is_from_snapshot(finding: &Finding) -> bool {
    finding.summary.source == Source::Snapshot
}

/// A snapshot describes its own moment, so it can change a cause only if the problem went on at that time and no other.
fn is_at(finding: &Finding, span: Span, gap_us: i64) -> bool {
    !finding.periods.is_empty() && finding.periods.iter().all(|period| period.is_near(span, gap_us))
}

/// Whether `other` is the problem that the snapshot's finding `seen` shows, or only an effect of it.
fn explains(seen: &Finding, other: &Finding, all: &[Finding]) -> bool {
    use Cause::{
        Due, LongTransaction, Misfired, MissingIndex, NotFiring, NumericCast, Saturation, ScanOrBacklog, SlowHolder,
        UnknownHolder,
    };

    let (own, theirs) = (&seen.subject.schedulers, &other.subject.schedulers);
    if !same_tables(&seen.subject, &other.subject) || !(own.is_empty() || theirs.is_empty() || !own.is_disjoint(theirs))
    {
        return false;
    }
    let is_then = is_at(other, Span::sum(&seen.periods), EPISODE_GAP_US);
    let is_guess = other.confidence < Confidence::Confirmed && !is_from_snapshot(other);
    let has_backlog = || {
        all.iter().any(|own| {
            is_from_snapshot(own)
                && same_tables(&own.subject, &seen.subject)
                && matches!(own.cause, Some(Due | Misfired))
        })
    };
    match (seen.cause, other.cause) {
        // The audit's findings are the same for any source, and each blind spot has its own text.
        _ if seen.periods.is_empty() => false,
        (own, theirs) if own == theirs && seen.rule.id == other.rule.id => true,
        (Some(MissingIndex | NumericCast), Some(ScanOrBacklog)) => true,
        (Some(MissingIndex | NumericCast), Some(Due)) => is_then && is_guess && !has_backlog(),
        // The log's fix is gone where the snapshot has the index.
        (Some(Due | Misfired), Some(MissingIndex | NumericCast | ScanOrBacklog)) => {
            is_then && is_guess && other.fixes.is_empty()
        }
        (Some(Misfired), Some(Saturation | SlowHolder | UnknownHolder)) | (Some(LongTransaction), Some(NotFiring)) => {
            is_then
        }
        _ => seen.rule.id == other.rule.id && is_then && is_guess && seen.confidence >= other.confidence,
    }
}

/// The surer of two findings of one rule gives the cause. The log gives the totals, as it covers the longer time.
fn absorb(seen: Finding, other: Finding) -> Finding {
    let is_same_rule = seen.rule.id == other.rule.id;
    let other_leads = is_same_rule
        && (other.confidence, other.severity) > (seen.confidence, seen.severity)
        && seen.cause == other.cause;
    let (mut kept, gone) = if other_leads { (other, seen) } else { (seen, other) };
    if is_same_rule && !is_from_snapshot(&gone) {
        (kept.calls, kept.time_us, kept.query_id) = (gone.calls, gone.time_us, gone.query_id);
        kept.figures.splice(..0, gone.figures);
    }
    kept.severity = kept.severity.max(gone.severity);
    kept.subject.schedulers.extend(gone.subject.schedulers);
    kept.periods.extend(gone.periods);
    kept.periods.sort_by_key(|period| period.bounds());
    kept.periods.dedup();
    let new_fixes: Vec<_> = gone.fixes.into_iter().filter(|fix| is_same_rule && !kept.fixes.contains(fix)).collect();
    kept.fixes.extend(new_fixes);
    // What the log offered as proof of another cause, or in place of one, no longer holds.
    let still_holds =
        kept.cause == gone.cause && gone.confidence == Confidence::Confirmed && kept.evidence.len() < MAX_EVIDENCE;
    kept.evidence.push(gone.summary.into_sentence());
    kept.evidence.extend(gone.evidence.into_iter().filter(|_| still_holds));
    kept.evidence.truncate(2 * MAX_EVIDENCE);
    kept
}

pub fn join(outcome: &mut Outcome, evidence: &Evidence) {
    let findings = &mut outcome.findings;
    while let Some((seen, other)) = next_pair(findings) {
        let other_finding = findings.remove(other);
        let place = seen - usize::from(other < seen);
        let seen_finding = findings.remove(place);
        findings.insert(place, absorb(seen_finding, other_finding));
    }
    findings.iter_mut().for_each(|finding| note_index(finding, evidence));
    let is_covered = |finding: &Finding| {
        let mut sets = evidence
            .sets
            .iter()
            .filter(|set| finding.subject.prefix.is_empty() || same_tables(&set.subject(), &finding.subject));
        let is_seen =
            |set: &TableSet| set.inspections.last().is_some_and(|seen| seen.tables.is_counted && !seen.is_outdated);
        sets.clone().next().is_some() && sets.all(is_seen)
    };
    let is_answered = |cause| matches!(cause, Some(Cause::NoQuartzStatements | Cause::FewPolls | Cause::NoPlans));
    findings.retain(|finding| !(is_answered(finding.cause) && is_covered(finding)));

    let stands = |health: &Proof| {
        let is_seen = health.summary.as_ref().is_some_and(|summary| summary.source == Source::Snapshot)
            || health.clears != Clears::AnyProblem;
        let is_about = |rule: &str, subject: &Subject| {
            rule == health.rule.id && (subject.prefix.is_empty() || same_tables(subject, &health.subject))
        };
        let refutes = |finding: &Finding| {
            let has_snapshot =
                [&finding.summary].into_iter().chain(&finding.evidence).any(|seen| seen.source == Source::Snapshot);
            finding.severity > Severity::Info
                && is_about(finding.rule.id, &finding.subject)
                && (is_seen || has_snapshot)
        };
        !outcome.findings.iter().any(refutes)
            && !outcome.unproven.iter().any(|open| open.why.is_contrary() && is_about(open.rule.id, &open.subject))
    };
    outcome.health = std::mem::take(&mut outcome.health).into_iter().filter(stands).collect();
}

fn next_pair(findings: &[Finding]) -> Option<(usize, usize)> {
    let mut seen = findings.iter().enumerate().filter(|(_, finding)| is_from_snapshot(finding));
    seen.find_map(|(place, seen)| {
        let mut others = findings.iter().enumerate().filter(|&(other, _)| other != place);
        Some((place, others.find(|(_, other)| explains(seen, other, findings))?.0))
    })
}

/// An index that exists today does not overrule last week's log, but the reader must know of it.
fn note_index(finding: &mut Finding, evidence: &Evidence) {
    let blames_index = matches!(finding.cause, Some(Cause::MissingIndex | Cause::NumericCast | Cause::ScanOrBacklog));
    let Some(set) = evidence.sets.iter().find(|set| blames_index && same_tables(&set.subject(), &finding.subject))
    else {
        return;
    };
    let Some(seen) = set.inspections.last().filter(|seen| !seen.is_outdated && !is_from_snapshot(finding)) else {
        return;
    };
    let index = set.poll_index(set.client());
    if set.fit(Table::Triggers, &index) == Some(Fit::Serves) {
        finding.evidence.push(seen.saw(PollSeen::IndexNow { at: At { epoch_us: seen.snapshot.started_ms * 1000 } }));
        // Polls that scanned both before and after the snapshot did so with the index there.
        let scanned = Span::sum(&finding.periods);
        if scanned.first() < seen.span().first()
            && scanned.last() > seen.span().last()
            && finding.confidence < Confidence::Confirmed
        {
            (finding.cause, finding.confidence, finding.reason) =
                (Some(Cause::ScanOrBacklog), Confidence::Possible, Cause::ScanOrBacklog.text());
        }
    }
}
