//! `trigger-backlog` from the number of triggers that are due while the scheduler works.

use super::{Examination, micros, poll};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::evidence::Evidence;
use crate::diagnosis::finding::{Confidence, Figure, Finding, Outcome, Severity};
use crate::diagnosis::scheduler_stalled::{self, LONG_OVERDUE_MS};
use crate::diagnosis::sentences::polls::PollRemedy;
use crate::diagnosis::sentences::snapshots::{BacklogSeen, PollSeen, Reservation};
use crate::diagnosis::sentences::{Setting, boxed};
use crate::diagnosis::shared::advice;
use crate::diagnosis::sql::probes;
use crate::diagnosis::trigger_backlog::RULE;
use crate::lang::Text;
use crate::quartz::{Operation, Table};
use crate::sources::snapshot::{Activity, Scheduler};

/// Quartz handles this many misfires in one pass, so fewer are no storm.
const LEAST_OVERDUE: u64 = 20;
/// Quartz acquires a trigger ahead of its time. One that still waits this long after it is being held up.
const LATE_MS: i64 = 10_000;
/// Jobs that start ten minutes late have missed their purpose on most schedules.
const CRITICAL_LATENESS_MS: i64 = 600_000;

pub fn check(evidence: &Evidence) -> Outcome {
    let (mut outcome, scan_rows) = (Outcome::default(), evidence.settings.scan_rows);
    for exam in Examination::newest(&RULE, &evidence.sets) {
        let found = exam.schedulers().iter().filter(|own| has_backlog(own, scan_rows)).map(|own| finding(&exam, own));
        let readings = || exam.schedulers().iter().flat_map(|own| [&own.first, &own.last]);
        let lateness_ms = readings().map(|counts| counts.lateness_ms("WAITING")).max().unwrap_or(0);
        let due = readings().map(|counts| counts.waiting().due).max().unwrap_or(0);
        let late = (lateness_ms >= LATE_MS || due >= scan_rows)
            .then(|| Reservation::Late { due, lateness: micros(lateness_ms) });
        let (triggers, lateness) = (exam.seen.tables.triggers(), micros(lateness_ms));
        let summary =
            if due == 0 { BacklogSeen::NoneDue { triggers } } else { BacklogSeen::OnTime { due, triggers, lateness } };
        let health = exam.health(summary, vec![figure(due)]);
        exam.conclude(&mut outcome, found.collect(), exam.lacks_counts().or(late), health);
    }
    outcome
}

fn figure(due: u64) -> Figure {
    Figure { measure: "due_triggers", value: due as f64 }
}

/// Late triggers that nothing works on are `scheduler-stalled`.
fn has_backlog(scheduler: &Scheduler, scan_rows: u64) -> bool {
    let is_working = match scheduler.activity() {
        Activity::Firing => true,
        _ => scheduler.last.firings.executing > 0 && scheduler_stalled::cause(scheduler).is_none(),
    };
    is_working
        && (scheduler.lasting(|counts| counts.waiting().due) >= scan_rows
            || scheduler.lasting(|counts| counts.waiting().overdue) >= LEAST_OVERDUE
            || scheduler.lasting(|counts| counts.lateness_ms("WAITING")) >= LONG_OVERDUE_MS)
}

fn finding(exam: &Examination, scheduler: &Scheduler) -> Finding {
    let (seen, client, name) = (exam.seen, exam.set.client(), scheduler.name.clone());
    let (now, lateness_ms) = (scheduler.last.waiting(), scheduler.last.lateness_ms("WAITING"));
    let (is_storm, lateness) = (now.misfired >= LEAST_OVERDUE.max(now.due / 2), micros(lateness_ms));
    let (cause, summary, remedy) = if is_storm {
        let batch = Setting { name: "jobStore.maxMisfiresToHandleAtATime", client };
        let summary = BacklogSeen::Misfired { misfired: now.misfired, triggers: scheduler.triggers(), lateness };
        (Cause::Misfired, summary, vec![boxed(BacklogSeen::ClearMisfires { batch })])
    } else {
        let threads = PollRemedy::MoreThreads { threads: Setting { name: "threadPool.threadCount", client } };
        let summary = BacklogSeen::Due { due: now.due, triggers: scheduler.triggers(), lateness };
        (Cause::Due, summary, vec![advice::fire_in_batches(client), boxed(threads)])
    };
    let trend = BacklogSeen::Trend {
        name,
        before: scheduler.first.waiting().due,
        after: now.due,
        length: micros(scheduler.watched_ms()),
        executing: scheduler.last.firings.executing,
    };
    let ignoring = now.overdue.saturating_sub(now.misfired);
    let facts = [trend].into_iter().chain((ignoring > 0).then_some(BacklogSeen::NeverMisfire { ignoring }));
    let cost = seen.cost_of(Operation::AcquireTriggers);
    let polls =
        poll::reading(&cost).map(|read| PollSeen::Cost { polls: cost.calls, read, mean: cost.mean_us().into() });
    Finding {
        severity: if lateness_ms >= CRITICAL_LATENESS_MS { Severity::Critical } else { Severity::Warning },
        // A few triggers can also be late because no node may take them.
        confidence: if now.due >= LEAST_OVERDUE { Confidence::Confirmed } else { Confidence::Possible },
        table: Some(Table::Triggers),
        figures: [figure(now.due)].into_iter().chain(poll::figures(&cost)).collect(),
        evidence: facts.map(|fact| seen.saw(fact)).chain(polls.map(|fact| seen.saw(fact))).collect(),
        remedy,
        expected: Some(Text("In the next snapshot no trigger is overdue.", "下一次快照中不再有逾期的触发器。")),
        check_sql: probes::poll(exam.set, &scheduler.name),
        ..exam.finding(Some(cause), Some(scheduler), summary)
    }
}
