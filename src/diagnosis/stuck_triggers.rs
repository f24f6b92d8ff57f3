use super::cause::Cause;
use super::evidence::Evidence;
use super::finding::{Confidence, Figure, Finding, Outcome};
use super::inspection::{Examination, micros};
use super::rule::Rule;
use super::scheduler_stalled::{self, LONG_OVERDUE_MS};
use super::sentences::boxed;
use super::sentences::schedulers::{Stuck, StuckRemedy};
use super::sentences::snapshots::Reservation;
use super::sql::repairs;
use crate::lang::Text;
use crate::quartz::Table;
use crate::sources::snapshot::Scheduler;

pub static RULE: Rule = Rule {
    id: "stuck-triggers",
    title: Text("Triggers are stuck", "触发器卡住"),
    detects: Text(
        "In a snapshot: triggers are in ERROR, are BLOCKED or ACQUIRED with nothing running at both its start and its end, lack their detail row, or have been blocked for an hour by a job that has not ended.",
        "快照显示：触发器处于 ERROR 状态；或在快照开始和结束时都处于 BLOCKED、ACQUIRED 状态却没有对应的执行记录；或缺少明细行；或被一个尚未结束的任务阻塞了一小时以上。",
    ),
    hurts: Text(
        "Quartz polls only for WAITING triggers. These never fire again, and nothing reports it.",
        "Quartz 只轮询 WAITING 状态的触发器。这些触发器再也不会触发，也没有任何报错。",
    ),
    remedy: Text(
        "List them with the check SQL, remove the cause, and then reset them through Quartz's API. SQL that changes Quartz's data is offered only as a comment.",
        "用检查 SQL 列出它们，消除原因后通过 Quartz 的 API 重置。修改 Quartz 数据的 SQL 只以注释形式提供。",
    ),
    causes: &[Cause::InError, Cause::Blocked, Cause::Acquired, Cause::NoDetailRow, Cause::LongRunningJob],
};

/// Jobs may run for long, but one that has kept its own trigger waiting for an hour deserves a look.
const LONG_BLOCKED_MS: i64 = 3_600_000;

pub fn check(evidence: &Evidence) -> Outcome {
    let mut outcome = Outcome::default();
    for exam in Examination::newest(&RULE, &evidence.sets) {
        let of =
            |scheduler| RULE.causes.iter().filter_map(|&cause| finding(&exam, scheduler, cause)).collect::<Vec<_>>();
        let tables = exam.seen.tables;
        let unread = (!tables.not_granted.is_empty() || !tables.not_safe.is_empty()).then_some(Reservation::NotRead);
        let health = exam.health(Stuck::Nothing { triggers: tables.triggers() }, vec![figure(0)]);
        exam.conclude(
            &mut outcome,
            exam.schedulers().iter().flat_map(of).collect(),
            exam.lacks_counts().or(unread),
            health,
        );
    }
    outcome
}

fn figure(stuck: u64) -> Figure {
    Figure { measure: "stuck_triggers", value: stuck as f64 }
}

/// How many triggers are stuck in this way, and the state that they are in.
fn count(scheduler: &Scheduler, cause: Cause) -> (u64, &'static str) {
    let late_ms = |state| scheduler.lasting(|counts| counts.lateness_ms(state));
    let running_ms = scheduler.last.firings.oldest.map_or(0, |time| scheduler.last.age_ms(time));
    // A stalled scheduler's own firings are the effect of that, and its next start recovers them.
    let is_stalled = scheduler_stalled::cause(scheduler).is_some();
    let unless = |is_fine: bool, state| if is_fine || is_stalled { 0 } else { scheduler.last.in_state(state).overdue };
    match cause {
        Cause::InError => (scheduler.last.in_state("ERROR").total, "ERROR"),
        Cause::Blocked => (scheduler.lasting(|counts| counts.unattended.blocked), "BLOCKED"),
        Cause::Acquired => {
            // A trigger that fires as a misfire is acquired late, but not for long.
            let is_held =
                scheduler.first.in_state("ACQUIRED").next_fire == scheduler.last.in_state("ACQUIRED").next_fire;
            let held =
                unless(late_ms("ACQUIRED") < LONG_OVERDUE_MS || !is_held || scheduler.watched_ms() == 0, "ACQUIRED");
            (scheduler.lasting(|counts| counts.unattended.acquired).max(held), "ACQUIRED")
        }
        Cause::LongRunningJob => (unless(late_ms("BLOCKED").min(running_ms) < LONG_BLOCKED_MS, "BLOCKED"), "BLOCKED"),
        _ => (scheduler.orphans, ""),
    }
}

fn finding(exam: &Examination, scheduler: &Scheduler, cause: Cause) -> Option<Finding> {
    let ((stuck @ 1.., state), name) = (count(scheduler, cause), scheduler.name.clone()) else { return None };
    let (summary, remedy) = match cause {
        Cause::InError => (Stuck::InError { stuck, name }, StuckRemedy::ResetErrors),
        Cause::NoDetailRow => (Stuck::NoDetailRow { stuck, name }, StuckRemedy::Reschedule),
        Cause::LongRunningJob => (Stuck::BehindJob { stuck, name }, StuckRemedy::LookAtJob),
        _ => (Stuck::Unattended { stuck, name, state }, StuckRemedy::Release),
    };
    let lateness_ms = scheduler.last.lateness_ms(state);
    let late = (lateness_ms > 0).then(|| Stuck::Lateness { state, lateness: micros(lateness_ms) });
    let facts = [Stuck::Among { triggers: scheduler.triggers() }].into_iter().chain(late);
    Some(Finding {
        confidence: if cause == Cause::LongRunningJob { Confidence::Possible } else { Confidence::Confirmed },
        table: Some(Table::Triggers),
        figures: vec![figure(stuck)],
        evidence: facts.map(|fact| exam.seen.saw(fact)).collect(),
        remedy: vec![boxed(remedy)],
        expected: Some(Text("The check SQL no longer lists any trigger.", "检查 SQL 不再列出任何触发器。")),
        check_sql: repairs::list_stuck(exam.set, &scheduler.name, cause),
        fixes: Vec::from_iter(repairs::release_stuck(exam.set, &scheduler.name, cause)),
        ..exam.finding(Some(cause), Some(scheduler), summary)
    })
}
