//! Makes one finding of several that show the same problem, or a cause and its effects.

use std::sync::Arc;

use super::finding::{Confidence, Finding, Severity, TimeScope};
use super::sentences::{At, Observation, sentences};
use super::settings::Mute;
use crate::measures::{Merge, Span};
use crate::sources::slow_log::digest::EPISODE_GAP_US;
use crate::topology::Subject;

/// A folder can hold the snapshots of many nights. Past this many sentences, each adds only its summary.
const MAX_EVIDENCE: usize = 6;

sentences! {
    enum Consequence {
        Effect { effect: Observation } =>
            "As a result: {effect}.",
            "由此导致：{effect}。";
        Ended { state: Observation, end: At } =>
            "{state}. That ended at {end}",
            "{state}。该状态已于 {end} 结束";
    }
}

pub fn merge(findings: Vec<Finding>, mutes: &[Mute]) -> Vec<Finding> {
    // Findings of one rule are joined first, so that a guess which a direct look confirms is not replaced by another rule.
    let findings = absorb_where(findings, is_same_problem, join);
    let mut findings = absorb_where(findings, corrects, join);
    for finding in &mut findings {
        finding.muted = mutes.iter().find(|mute| mute.applies_to(finding)).map(|mute| mute.reason.clone());
    }
    findings.iter_mut().for_each(put_in_order_of_time);
    let mut findings = absorb_where(findings, is_cause_of, add_effect);
    findings.iter_mut().for_each(tell_end);
    let problems = findings.iter().filter(|finding| finding.severity > Severity::Info);
    let explained: Vec<Subject> = problems.map(|finding| finding.subject.clone()).collect();
    findings.retain(|finding| {
        let is_last_resort = finding.rule.last_resort.is_some_and(|cause| finding.has_cause(cause));
        !(is_last_resort && explained.iter().any(|subject| subject.has_same_tables(&finding.subject)))
    });
    findings
}

/// A state that is over needs nobody to be woken.
fn tell_end(finding: &mut Finding) {
    let Some(epoch_us) = finding.ended_us else { return };
    finding.severity = finding.severity.min(Severity::Warning);
    finding.effects.iter_mut().for_each(|effect| effect.severity = effect.severity.min(Severity::Warning));
    finding.summary.fact = Arc::new(Consequence::Ended { state: finding.summary.clone(), end: At { epoch_us } });
}

/// Whether there is evidence of the finding from after this time.
fn outlasts(finding: &Finding, end_us: i64) -> bool {
    Span::sum(&finding.periods).last().is_none_or(|last_us| last_us > end_us)
}

/// Evidence of several kinds of source is one story, which is told as it happened. What has no time comes last.
fn put_in_order_of_time(finding: &mut Finding) {
    let is_story = finding.evidence.iter().any(|seen| seen.source.is_applications());
    if is_story {
        finding.evidence.sort_by_key(|seen| seen.span.first().unwrap_or(i64::MAX));
    }
}

/// Lets each finding that rests on a direct look absorb the others that are `is_related` to it.
fn absorb_where(
    findings: Vec<Finding>,
    is_related: fn(&Finding, &Finding) -> bool,
    absorb: fn(Finding, Finding) -> Finding,
) -> Vec<Finding> {
    let mut slots: Vec<Option<Finding>> = findings.into_iter().map(Some).collect();
    for position in 0..slots.len() {
        let Some(mut direct) = slots[position].take_if(|finding| finding.time_scope != TimeScope::Period) else {
            continue;
        };
        for slot in &mut slots {
            if let Some(other) =
                slot.take_if(|other| direct.subject.may_be(&other.subject) && is_related(&direct, other))
            {
                direct = absorb(direct, other);
            }
        }
        slots[position] = Some(direct);
    }
    slots.into_iter().flatten().collect()
}

fn is_same_problem(direct: &Finding, other: &Finding) -> bool {
    has_same_target(direct, other) && (direct.cause_id() == other.cause_id() || replaces_guess(direct, other))
}

/// Only then can the figures of one finding stand beside the words of the other.
fn has_same_target(one: &Finding, other: &Finding) -> bool {
    // An event that the application logs does not name the table of its statement.
    let names_no_table = |finding: &Finding| finding.time_scope == TimeScope::Events && finding.table.is_none();
    one.rule.id == other.rule.id
        && (one.table == other.table || names_no_table(one) || names_no_table(other))
        && one.subject.may_be_about_same(&other.subject)
}

fn corrects(direct: &Finding, other: &Finding) -> bool {
    // A guess that still has a fix to offer names a fault that may be there as well.
    let is_mistaken = other.is_any_of(direct.rule.mistaken_for) && other.fixes.is_empty();
    is_mistaken && replaces_guess(direct, other) && is_simultaneous(direct, other)
}

/// A muted cause must not silence its effect, and a muted effect must not raise the severity of its cause.
fn is_cause_of(direct: &Finding, other: &Finding) -> bool {
    let is_listed = direct.rule.explains(direct.cause_id(), other.rule.id, other.cause_id());
    // What came due in the meantime is handled after a restart, so only a state must not outlast its cause.
    let goes_on_without =
        other.time_scope != TimeScope::Events && direct.ended_us.is_some_and(|end_us| outlasts(other, end_us));
    is_listed
        && !other.has_own_cause
        && !goes_on_without
        && direct.is_problem()
        && other.is_problem()
        && is_simultaneous(direct, other)
}

fn replaces_guess(direct: &Finding, other: &Finding) -> bool {
    other.is_guess()
        && direct.confidence >= other.confidence
        && (direct.time_scope == TimeScope::UntilChanged || is_simultaneous(direct, other))
}

/// A direct look describes its own moment, so it can explain only a problem that went on at that time and no other.
fn is_simultaneous(direct: &Finding, other: &Finding) -> bool {
    let span = Span::sum(&direct.periods);
    !other.periods.is_empty() && other.periods.iter().all(|period| period.is_near(span, EPISODE_GAP_US))
}

/// The effect's own cause and advice no longer hold, so only its summary is told.
fn add_effect(mut cause: Finding, mut effect: Finding) -> Finding {
    cause.severity = cause.severity.max(effect.severity);
    let further_effects = std::mem::take(&mut effect.effects);
    for effect in [effect].into_iter().chain(further_effects) {
        if cause.effects.len() < MAX_EVIDENCE {
            let fact = Arc::new(Consequence::Effect { effect: effect.summary.clone() });
            cause.evidence.push(Observation { fact, ..effect.summary });
        }
        cause.effects.push(effect);
    }
    cause
}

/// The surer of two findings with one cause leads. The one about a period gives the totals, as it covers more time.
fn join(direct: Finding, other: Finding) -> Finding {
    let is_same_target = has_same_target(&direct, &other);
    let is_same_cause = is_same_target && direct.cause_id() == other.cause_id();
    let weight = |finding: &Finding| (finding.confidence, finding.severity, finding.time_scope != TimeScope::Events);
    let other_leads = is_same_cause && weight(&other) > weight(&direct);
    let ended_us =
        direct.ended_us.max(other.ended_us).filter(|&end_us| !outlasts(&direct, end_us) && !outlasts(&other, end_us));
    let (mut kept, mut gone) = if other_leads { (other, direct) } else { (direct, other) };
    kept.ended_us = ended_us;
    kept.joined_sources.extend(gone.sources());
    if is_same_target {
        take_costs_and_fixes(&mut kept, &mut gone);
    }
    if is_same_cause {
        take_target(&mut kept, &gone);
    }
    take_extent(&mut kept, &mut gone);
    take_evidence(&mut kept, gone, is_same_cause);
    kept
}

/// Only a record of a whole period can tell what the problem cost.
fn take_costs_and_fixes(kept: &mut Finding, gone: &mut Finding) {
    if gone.time_scope == TimeScope::Period {
        kept.calls = gone.calls;
        kept.time_us = gone.time_us;
        kept.query_id = gone.query_id;
        kept.figures.splice(..0, gone.figures.drain(..));
    }
    kept.harm = kept.harm.take().or(gone.harm.take());
    gone.fixes.retain(|fix| !kept.fixes.contains(fix));
    kept.fixes.append(&mut gone.fixes);
}

/// One source may know the table or the job class where the other does not.
fn take_target(kept: &mut Finding, gone: &Finding) {
    kept.table = kept.table.or(gone.table);
    if gone.subject.job_class().is_some() {
        kept.subject.about = gone.subject.about.clone();
    }
}

/// The problem is as severe, as wide and as long as either source saw it.
fn take_extent(kept: &mut Finding, gone: &mut Finding) {
    kept.has_own_cause |= gone.has_own_cause;
    kept.severity = kept.severity.max(gone.severity);
    kept.subject.extend(gone.subject.clone());
    kept.sightings.append(&mut gone.sightings);
    kept.periods.append(&mut gone.periods);
    kept.periods.sort_by_key(|period| period.bounds());
    kept.periods.dedup();
}

/// What was offered as proof of another cause, or in place of one, no longer holds.
fn take_evidence(kept: &mut Finding, gone: Finding, is_same_cause: bool) {
    let still_holds = is_same_cause && gone.confidence == Confidence::Confirmed && kept.evidence.len() < MAX_EVIDENCE;
    kept.evidence.push(gone.summary.into_sentence());
    kept.evidence.extend(gone.evidence.into_iter().filter(|_| still_holds));
    kept.evidence.truncate(2 * MAX_EVIDENCE);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::diagnosis::testing::*;

    #[test]
    fn scans_make_one_finding_only_if_they_are_of_the_same_statement() {
        let by_priority = "SELECT * FROM QRTZ_TRIGGERS WHERE PRIORITY = 5";
        let found = |logged: &str| {
            let snapshot = mysql().statement(by_priority, json!({"rows_examined": 200_000}));
            Inputs::mysql().every_second(logged, 0..5, 20_000, 1).with_snapshot(5, &snapshot).findings().len()
        };
        assert_eq!(found(by_priority), 1);
        assert_eq!(found(&by_priority.replace("QRTZ_", "QRTZ_FIRED_")), 2);
        assert_eq!(found(&by_priority.replace("PRIORITY", "END_TIME")), 2);
    }
}
