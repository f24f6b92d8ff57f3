//! Failures by the application's own table of runs, which also has the runs that succeed.

use jiff::SignedDuration;
use jiff::tz::Offset;

use super::rule::{EXPECTED, Failed, FailureCause, READ_TABLE, RESUME, RULE, TaskName};
use crate::diagnosis::evidence::snapshot_view::span_of;
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::pace::LEAST_IN_A_ROW;
use crate::sources::application::stack::is_same_task;
use crate::sources::snapshot::{Snapshot, TaskRuns};
use crate::wording::join_present;

/// A task that has not run for this long, nor for two of its usual gaps, has been paused or removed. This allows for a
/// weekend, and for the table's unknown time zone.
const RETIRED_AFTER: SignedDuration = SignedDuration::from_hours(4 * 24);

/// A run may be late by a gap or two, and the gaps of a schedule need not be even.
const STOPPED_AFTER_GAPS: i32 = 3;

/// Adds to the findings from the log where they are about the same task.
pub fn add(claims: &mut Claims, evidence: &Evidence) {
    let Some((snapshot, tasks)) =
        evidence.snapshots.iter().rev().find_map(|snapshot| Some((snapshot, snapshot.runs.as_ref()?)))
    else {
        return;
    };
    let span = span_of(snapshot);
    for runs in tasks {
        let subject = subject(evidence, runs);
        if has_recovered(runs) && snapshot.damage.is_none() {
            let is_sound = |other: &TaskRuns| other.task != runs.task || has_recovered(other);
            let summary = Observation::in_snapshot(Failed::Succeeds { task: runs.task.clone() }, span);
            claims.proofs.extend(
                tasks
                    .iter()
                    .all(is_sound)
                    .then(|| Proof::new(&RULE, subject.clone(), summary, TimeScope::UntilChanged)),
            );
        }
        if runs.sums.failures == 0 {
            continue;
        }
        let pause = pause_after_failure(runs, tasks, snapshot);
        let is_problem = (keeps_failing(runs) || pause.is_some()) && !is_retired(runs, snapshot);
        let severity = if is_problem { Severity::Warning } else { Severity::Info };
        let resume = pause.as_ref().map(|_| boxed(RESUME));
        let facts = [fact(runs)].into_iter().chain(pause).map(|fact| Observation::in_snapshot(fact, span));
        let is_its = |finding: &&mut Finding| {
            finding.subject.may_be(&subject)
                && finding.subject.task.as_ref().is_some_and(|task| is_same_task(task, &runs.task))
        };
        if let Some(finding) = claims.findings.iter_mut().find(is_its) {
            finding.severity = finding.severity.max(severity);
            finding.evidence.extend(facts);
            finding.remedy.extend(resume);
            continue;
        }
        let task = subject.task.clone().map_or(TaskName::Unknown, |task| TaskName::Known { task });
        let summary = match resume {
            Some(_) => Failed::LastRun { task },
            None => Failed::Recorded { task, failures: runs.sums.failures, runs: runs.sums.runs },
        };
        claims.findings.push(Finding {
            severity,
            time_scope: TimeScope::UntilChanged,
            periods: vec![span],
            evidence: facts.collect(),
            remedy: [boxed(READ_TABLE)].into_iter().chain(resume).collect(),
            expected: Some(EXPECTED),
            ..Finding::new(
                &RULE,
                Some(FailureCause::Exception.cause()),
                subject,
                Observation::in_snapshot(summary, span),
            )
        });
    }
}

/// The table of runs belongs to the Quartz tables of its database, or else to the only ones in use.
fn subject(evidence: &Evidence, runs: &TaskRuns) -> Subject {
    let in_use: Vec<&TableSet> = evidence.sets.iter().filter(|set| set.is_in_use()).collect();
    let set = in_use.iter().find(|set| set.database == runs.database).or(in_use.first().filter(|_| in_use.len() == 1));
    let schedulers = set.and_then(|set| set.snapshots.last()).into_iter().flat_map(|view| &view.tables.schedulers);
    Subject {
        schedulers: schedulers.map(|scheduler| scheduler.name.clone()).filter(|name| !name.is_empty()).collect(),
        task: Some(runs.task.clone()).filter(|task| !task.is_empty()),
        ..set.map_or_else(|| evidence.unknown_tables(), |set| set.subject())
    }
}

fn in_a_row(runs: &TaskRuns, has_failed: bool) -> u64 {
    runs.recent_failures.iter().take_while(|&&outcome| outcome == has_failed).count() as u64
}

fn has_recovered(runs: &TaskRuns) -> bool {
    in_a_row(runs, false) >= LEAST_IN_A_ROW
}

fn keeps_failing(runs: &TaskRuns) -> bool {
    let failures = runs.recent_failures.iter().filter(|&&has_failed| has_failed).count();
    let are_most = failures as u64 >= LEAST_IN_A_ROW && 2 * failures > runs.recent_failures.len();
    in_a_row(runs, true) >= LEAST_IN_A_ROW || (are_most && !has_recovered(runs))
}

fn usual_gap(runs: &TaskRuns) -> Option<SignedDuration> {
    Some(runs.last?.duration_since(runs.first?).div_f64((runs.sums.runs - 1).max(1) as f64))
}

/// Some applications pause a job at its first failure, so it never fails again. The table's other tasks give the time now,
/// in the table's own zone.
fn pause_after_failure(runs: &TaskRuns, tasks: &[TaskRuns], snapshot: &Snapshot) -> Option<Failed> {
    let schedulers = snapshot.sets.iter().flat_map(|tables| &tables.schedulers);
    let paused = schedulers.map(Scheduler::paused_triggers).fold(0, u64::saturating_add);
    let beside = tasks.iter().filter(|other| (&other.database, &other.table) == (&runs.database, &runs.table));
    let silence = beside.filter_map(|other| other.last).max()?.duration_since(runs.last?);
    let gap = usual_gap(runs).filter(SignedDuration::is_positive)?;
    let micros = |length: SignedDuration| Micros::from_ms(length.as_millis() as i64);
    (paused > 0 && in_a_row(runs, true) > 0 && silence > gap * STOPPED_AFTER_GAPS).then(|| Failed::Stopped {
        silence: micros(silence),
        gap: micros(gap),
        paused,
    })
}

fn is_retired(runs: &TaskRuns, snapshot: &Snapshot) -> bool {
    let now = jiff::Timestamp::from_millisecond(snapshot.ended_ms).ok().map(|now| Offset::UTC.to_datetime(now));
    let Some(((last, gap), now)) = runs.last.zip(usual_gap(runs)).zip(now) else { return false };
    now.duration_since(last) > RETIRED_AFTER.max(gap * 2)
}

fn fact(runs: &TaskRuns) -> Failed {
    Failed::InTable {
        table: runs.table.clone(),
        name: join_present(&[&runs.task, &runs.method], "."),
        failures: runs.sums.failures,
        runs: runs.sums.runs,
        streak: Count {
            value: in_a_row(runs, true),
            is_lower_bound: runs.recent_failures.iter().all(|&has_failed| has_failed)
                && runs.sums.runs > runs.recent_failures.len() as u64,
        },
        last: runs.last.map(|last| last.strftime("%F %T").to_string()).unwrap_or_default(),
    }
}
