use super::cause::Cause;
use super::evidence::Evidence;
use super::finding::{Confidence, Figure, Finding, Outcome, Proof, Severity};
use super::inspection::{Examination, micros};
use super::rule::Rule;
use super::sentences::boxed;
use super::sentences::schedulers::{Stall, StallRemedy};
use super::sentences::snapshots::Reservation;
use super::sql::probes;
use crate::lang::Text;
use crate::quartz::{Operation, Table};
use crate::sources::snapshot::{Activity, OVERDUE_MS, Scheduler};

pub static RULE: Rule = Rule {
    id: "scheduler-stalled",
    title: Text("The scheduler is not firing", "调度器已停止触发"),
    detects: Text(
        "In a snapshot: triggers are overdue and no node is working on them, or a node has stopped checking in. A scheduler that is not clustered never checks in, so only its triggers are judged. A scheduler that has been silent for a day, while another runs in the same tables, is assumed to have been renamed, and is only `info`.",
        "快照显示：触发器已逾期却没有节点处理，或某个节点停止了心跳。非集群调度器从不写心跳，因此只根据其触发器判断。若某个调度器已超过一天没有活动，而同一套表中另有调度器在运行，则视为改名前的遗留数据，级别为 info。",
    ),
    hurts: Text(
        "Jobs do not run, and no slow log shows that: a scheduler that has stopped sends nothing.",
        "任务不再执行，而慢日志看不出来：停止的调度器不会发出任何语句。",
    ),
    remedy: Text(
        "Find out why the application is down, in standby, or out of worker threads, and start it. Quartz then catches up by itself.",
        "查明应用为何停止、处于 standby 或工作线程耗尽，然后恢复它。Quartz 会自行处理错过的触发。",
    ),
    causes: &[Cause::NoNode, Cause::NotFiring, Cause::SilentNode, Cause::LeftBehind],
};

/// A running scheduler takes a late trigger within a misfire threshold, a misfire check and an idle poll: 60, 60 and 30 s.
pub const LONG_OVERDUE_MS: i64 = 150_000;
/// An outage is noticed within a day. Rows that are older, beside a scheduler that runs, are those of an old name.
const LEFT_BEHIND_MS: i64 = 86_400_000;

pub fn check(evidence: &Evidence) -> Outcome {
    let mut outcome = Outcome::default();
    for exam in Examination::newest(&RULE, &evidence.sets) {
        let (tables, schedulers) = (exam.seen.tables, exam.schedulers());
        let can_tell = tables.was_read(Table::FiredTriggers) && tables.was_read(Table::SchedulerState);
        let found = schedulers.iter().filter(|_| can_tell).filter_map(|scheduler| finding(&exam, scheduler)).collect();
        let unseen = schedulers.iter().find(|own| own.last.waiting().total > 0 && !is_running(&exam, own));
        let is_missing_node = |own: &Scheduler| own.live_nodes() > 0 && !own.silent_nodes().is_empty();
        let skew = schedulers.iter().find_map(Scheduler::clock_skew_ms).map(micros);
        let reservation = exam.lacks_counts().or(match unseen {
            _ if !can_tell => Some(Reservation::NotRead),
            _ if schedulers.iter().any(is_missing_node) => Some(Reservation::MissedCheckin),
            _ if skew.is_some() => skew.map(|skew| Reservation::ClocksDiffer { skew }),
            Some(scheduler) => Some(Reservation::NoSignOfLife { name: scheduler.name.clone() }),
            None => (!schedulers.iter().any(|own| is_running(&exam, own))).then_some(Reservation::Unused),
        });
        let nodes = schedulers.iter().map(Scheduler::live_nodes).sum::<usize>() as u64;
        let summary = if nodes > 0 { Stall::CheckingIn { nodes } } else { Stall::RunningAlone };
        let health = Proof { is_notable: true, ..exam.health(summary, vec![figure(0)]) };
        exam.conclude(&mut outcome, found, reservation, health);
    }
    outcome
}

fn figure(overdue: u64) -> Figure {
    Figure { measure: "overdue_triggers", value: overdue as f64 }
}

/// A poll does not show whose it is, so it is a sign of life only where the tables have one scheduler.
fn is_running(exam: &Examination, scheduler: &Scheduler) -> bool {
    let polls =
        [Operation::AcquireTriggers, Operation::MisfireCount].map(|operation| exam.seen.cost_of(operation).calls);
    scheduler.activity() > Activity::Unseen || (exam.schedulers().len() == 1 && polls != [0, 0])
}

/// What is wrong with a scheduler, taken alone.
pub fn cause(scheduler: &Scheduler) -> Option<Cause> {
    let lateness_ms = scheduler.lasting(|counts| counts.lateness_ms("WAITING"));
    let has_peers = scheduler.live_nodes() > 0;
    // Peers remove a dead node's row within seconds, so with peers it takes longer to be sure.
    let has_silent_node = scheduler.silent_nodes().iter().any(|node| match has_peers {
        true => scheduler.last.age_ms(node.checked_in) >= node.interval_ms.saturating_add(OVERDUE_MS),
        false => !scheduler.fired_after(node),
    });
    let may_be_busy = has_peers || (scheduler.last.firings.executing > 0 && !has_silent_node);
    match scheduler.activity() {
        Activity::Unseen if lateness_ms >= OVERDUE_MS && !may_be_busy => Some(Cause::NoNode),
        Activity::Unseen | Activity::CheckingIn if lateness_ms >= LONG_OVERDUE_MS => Some(Cause::NotFiring),
        _ => has_silent_node.then_some(Cause::SilentNode),
    }
}

fn finding(exam: &Examination, scheduler: &Scheduler) -> Option<Finding> {
    const LISTED: usize = 3;
    let (last, name, silent) = (&scheduler.last, scheduler.name.clone(), scheduler.silent_nodes());
    let (overdue, lateness_ms) = (last.waiting().overdue, last.lateness_ms("WAITING"));
    let has_successor = scheduler.activity() == Activity::Unseen
        && exam.schedulers().iter().any(|other| other.activity() > Activity::Unseen);
    let is_long_gone = scheduler.triggers() == 0 || scheduler.silent_ms().unwrap_or(lateness_ms) >= LEFT_BEHIND_MS;
    let cause = match cause(scheduler)? {
        _ if has_successor && is_long_gone => Cause::LeftBehind,
        Cause::NoNode if is_running(exam, scheduler) => (lateness_ms >= LONG_OVERDUE_MS).then_some(Cause::NotFiring)?,
        // It polls without checking in, so it has left its cluster.
        Cause::SilentNode if scheduler.live_nodes() == 0 && is_running(exam, scheduler) => return None,
        cause => cause,
    };
    // A node whose clock is behind looks silent too, until it is seen to miss a check-in.
    let missed_checkin = silent.iter().any(|node| scheduler.watched_ms() > node.interval_ms);
    let (severity, confidence, remedy) = match cause {
        Cause::LeftBehind => (Severity::Info, Confidence::Likely, StallRemedy::RemoveOldName),
        _ if has_successor => (Severity::Warning, Confidence::Likely, StallRemedy::StartOrRemove),
        Cause::NoNode if lateness_ms >= LONG_OVERDUE_MS => {
            (Severity::Critical, Confidence::Confirmed, StallRemedy::Start)
        }
        Cause::NoNode => (Severity::Critical, Confidence::Likely, StallRemedy::Start),
        Cause::NotFiring => (Severity::Critical, Confidence::Likely, StallRemedy::LookAtThreads),
        _ if scheduler.live_nodes() > 0 => (Severity::Warning, Confidence::Likely, StallRemedy::LookAtPeers),
        _ => (
            Severity::Warning,
            if missed_checkin { Confidence::Confirmed } else { Confidence::Likely },
            StallRemedy::Start,
        ),
    };
    let summary = match cause {
        Cause::LeftBehind => Stall::LeftBehind { name, triggers: scheduler.triggers() },
        Cause::SilentNode => Stall::Silent { name, silent: silent.len() as u64, nodes: last.nodes.len() as u64 },
        _ => Stall::Overdue { name, overdue, lateness: micros(lateness_ms) },
    };
    let fired = scheduler.fired_ms_ago().map_or(Stall::NeverFired, |ago| Stall::LastFired { ago: micros(ago) });
    let nodes = silent.iter().take(LISTED).map(|node| Stall::LastCheckin {
        node: node.name.clone(),
        ago: micros(last.age_ms(node.checked_in)),
        interval: micros(node.interval_ms),
    });
    let now = Stall::Now { nodes: scheduler.live_nodes() as u64, executing: last.firings.executing };
    Some(Finding {
        severity,
        confidence,
        table: Some(if cause == Cause::SilentNode { Table::SchedulerState } else { Table::Triggers }),
        figures: vec![figure(overdue)],
        evidence: [fired].into_iter().chain(nodes).chain([now]).map(|fact| exam.seen.saw(fact)).collect(),
        remedy: vec![boxed(remedy)],
        expected: Some(Text(
            "In the next snapshot no trigger is overdue, and every node checks in.",
            "下一次快照中不再有逾期的触发器，各节点心跳正常。",
        )),
        check_sql: probes::schedulers(exam.set),
        ..exam.finding(Some(cause), Some(scheduler), summary)
    })
}
