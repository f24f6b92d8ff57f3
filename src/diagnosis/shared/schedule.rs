//! What the rules on the schedule say of the triggers whose times they do not know.

use crate::diagnosis::prelude::*;

sentences! {
    enum Gap {
        NotRead =>
            "the snapshot has no schedule, because its script is older or could not read those tables",
            "快照中没有调度计划：脚本版本较旧，或未能读取相关的表";
        LeftOut { triggers: u64, unread: u64, not_evaluated: u64 } =>
            "the times of {triggers} trigger{triggers:#} are not known: {unread} past the snapshot's limit or neither cron nor simple, and {not_evaluated} with an expression or time zone that could not be evaluated",
            "有 {triggers} 个触发器的计划时间未知：{unread} 个超出了快照的上限或不是 cron、simple 类型，{not_evaluated} 个的表达式或时区无法计算";
        Note { gap: Observation } =>
            "There may be more, as {gap}.",
            "实际可能更多，因为{gap}。";
    }
}

pub fn known_triggers(context: &SnapshotContext) -> u64 {
    let schedules = context.schedulers().iter().filter_map(|scheduler| scheduler.schedule.as_ref());
    schedules.fold(0, |sum, schedule| schedule.triggers().saturating_add(sum))
}

/// The triggers that may have skipped a run without the snapshot showing it, if there are any.
pub fn unjudged_triggers(context: &SnapshotContext) -> Option<u64> {
    let schedules = context.schedulers().iter().filter_map(|scheduler| scheduler.schedule.as_ref());
    Some(schedules.fold(0, |sum, schedule| schedule.unjudged_triggers().saturating_add(sum))).filter(|&sum| sum > 0)
}

fn gap(scheduler: &Scheduler) -> Option<Gap> {
    let Some(schedule) = &scheduler.schedule else { return Some(Gap::NotRead) };
    let unread = schedule.unread;
    let not_evaluated = schedule.not_evaluated;
    let triggers = unread.saturating_add(not_evaluated);
    (triggers > 0).then_some(Gap::LeftOut { triggers, unread, not_evaluated })
}

/// The note goes into a finding's evidence.
pub fn note_on_gap(view: &SnapshotView, scheduler: &Scheduler) -> Option<Observation> {
    gap(scheduler).map(|gap| view.saw(Gap::Note { gap: view.saw(gap) }))
}

/// Why the schedule cannot show that nothing is wrong, if that is so.
pub fn lacks_schedule(context: &SnapshotContext) -> Option<Inconclusive> {
    context.lacks_counts().or_else(|| context.schedulers().iter().find_map(gap).map(Inconclusive::unknown))
}
