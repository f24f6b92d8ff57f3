//! A scheduler whose own thread has died or waits, by thread dumps.

use super::application::LEAST_STUCK_US;
use super::rule::{EXPECTED, RULE, StallCause};
use crate::diagnosis::evidence::cluster::{dumps_up_to, span_of};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::tasks::SAME_VISIT_US;
use crate::sources::application::threads::{Dump, Wait};
use crate::topology::Node;

sentences! {
    enum ThreadSeen {
        Died { name: String, node: String } =>
            "On {node} the scheduler thread of \"{name}\" (QuartzSchedulerThread) has died, so that node fires nothing",
            "{node} 上调度器“{name}”的调度线程（QuartzSchedulerThread）已经终止，该节点不再触发任务";
        WaitsForIdle { name: String, node: String, workers: u64 } =>
            "On {node} the scheduler thread of \"{name}\" waited for a free worker, though all {workers} were idle",
            "{node} 上调度器“{name}”的调度线程在等待空闲的工作线程，而 {workers} 个工作线程全都空闲";
        WaitsForUnseen { name: String, node: String } =>
            "On {node} the scheduler thread of \"{name}\" waited for a free worker, and the threads that were copied show no job",
            "{node} 上调度器“{name}”的调度线程在等待空闲的工作线程，而摘录的线程中没有正在执行的任务";
        Deadlocked { name: String, node: String } =>
            "On {node} the scheduler thread of \"{name}\" is in a Java deadlock",
            "{node} 上调度器“{name}”的调度线程陷入了 Java 死锁";
        Waits { name: String, node: String, wait: Text, length: Micros } =>
            "On {node} the scheduler thread of \"{name}\" waited for {wait} in dumps {length} apart, while every worker was idle",
            "在相隔 {length} 的转储中，{node} 上调度器“{name}”的调度线程一直在等待{wait}，而工作线程全都空闲";
        Completing { name: String, node: String, workers: u64 } =>
            "On {node} the scheduler \"{name}\" had no free worker, as {workers} of them had ended their jobs and could not record that",
            "{node} 上的调度器“{name}”没有空闲的工作线程：其中 {workers} 个的任务已经结束，却无法记录到任务存储中";
    }
}

const THREAD_WAITS: Text = Text(
    "One thread fires all of a node's triggers, and it does not get to do so.",
    "一个节点的所有触发器都由同一个线程触发，而这个线程无法继续工作。",
);
const RESTART: Text = Text(
    "Restart the node, as nothing else brings its scheduler back. Look in its log, its standard error and its GC log for an OutOfMemoryError or another Error.",
    "请重启该节点，这是恢复其调度器的唯一办法。并在它的日志、标准错误输出和 GC 日志中查找 OutOfMemoryError 或其他 Error。",
);
const LOOK_AT_DATABASE: Text = Text(
    "Take a snapshot to see whether the database is reachable, and who holds its locks and the pool's connections. If the server has no session that waits, the connection has died unnoticed: restart the node, and give the driver a socketTimeout.",
    "请采集快照，确认数据库是否可达，以及锁和连接池的连接被谁占用。若服务器上没有正在等待的会话，说明连接已在不知不觉中断开：请重启节点，并给驱动设置 socketTimeout。",
);
const GIVE_WHOLE_DUMP: Text = Text(
    "Give two whole dumps, 30 s apart. They show what each worker does, and whether it moves.",
    "请提供两份间隔 30 秒的完整线程转储，以确认每个工作线程在做什么、是否有进展。",
);
const LOOK_AT_DUMP: Text = Text(
    "Look at the stack of QuartzSchedulerThread in the dump, and at the thread that it waits for. Restarting the node ends the wait.",
    "请查看线程转储中 QuartzSchedulerThread 的堆栈，以及它所等待的线程。重启节点可以结束这次等待。",
);

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for cluster in evidence.clusters() {
        let dumps = cluster.newest_dumps();
        claims.findings.extend(dumps.iter().filter_map(|(node, dump)| finding(&cluster, node, dump)));
    }
    claims
}

/// For how long before `newest` the scheduler's thread has been at one place, with every worker idle.
fn unmoved_us(node: &Node, newest: &Dump) -> Option<i64> {
    let is_alike = |dump: &&Dump| dump.scheduler_stack_hash == newest.scheduler_stack_hash && dump.jobs.is_empty();
    Some(newest.at_us? - dumps_up_to(node, newest).take_while(is_alike).last()?.at_us?)
}

fn finding(cluster: &Cluster, node: &Node, dump: &Dump) -> Option<Finding> {
    let span = span_of(dump);
    let name = dump.scheduler.clone();
    let node_name = node.name_during(span).to_owned();
    let has_fired = cluster.was_seen_firing_after(&name, dump.at_us.map(|at_us| at_us - SAME_VISIT_US));
    let completing = dump.jobs.iter().filter(|job| job.wait == Some(Wait::Completion)).count();
    let (summary, confidence, remedy) = match dump.scheduler_wait {
        _ if dump.has_lost_scheduler_thread => {
            (ThreadSeen::Died { name, node: node_name }, Confidence::Confirmed, RESTART)
        }
        Some(Wait::Deadlock) => (ThreadSeen::Deadlocked { name, node: node_name }, Confidence::Confirmed, LOOK_AT_DUMP),
        // A single worker may have become free at that very moment.
        Some(Wait::Worker) if dump.jobs.is_empty() && dump.workers > 1 => {
            (ThreadSeen::WaitsForIdle { name, node: node_name, workers: dump.workers }, Confidence::Likely, RESTART)
        }
        Some(Wait::Worker) if dump.jobs.is_empty() && dump.is_excerpt && !has_fired => {
            (ThreadSeen::WaitsForUnseen { name, node: node_name }, Confidence::Possible, GIVE_WHOLE_DUMP)
        }
        Some(Wait::Worker) if 2 * completing > dump.jobs.len() && !has_fired => {
            let summary = ThreadSeen::Completing { name, node: node_name, workers: completing as u64 };
            (summary, Confidence::Possible, LOOK_AT_DATABASE)
        }
        // A scheduler that fires spends much of its time on its lock and its statements too.
        Some(Wait::Lock | Wait::Connection | Wait::Database) if has_fired => return None,
        wait => {
            let length_us = unmoved_us(node, dump).filter(|&length_us| length_us >= LEAST_STUCK_US)?;
            let is_in_jvm = matches!(wait?, Wait::Monitor | Wait::Socket | Wait::Worker);
            let length = length_us.unsigned_abs().into();
            let summary = ThreadSeen::Waits { name, node: node_name, wait: wait?.text(), length };
            (summary, Confidence::Likely, if is_in_jvm { LOOK_AT_DUMP } else { LOOK_AT_DATABASE })
        }
    };
    let cause = if dump.has_lost_scheduler_thread { StallCause::ThreadDied } else { StallCause::NotFiring };
    let is_critical = !has_fired && confidence == Confidence::Confirmed;
    let mut finding = Finding {
        severity: if is_critical { Severity::Critical } else { Severity::Warning },
        confidence,
        time_scope: TimeScope::Moment,
        ended_us: node.process_of(dump).end_after(dump),
        reason: if dump.has_lost_scheduler_thread { cause.cause().text } else { THREAD_WAITS },
        remedy: vec![boxed(remedy)],
        expected: Some(EXPECTED),
        ..cluster.finding(&RULE, Some(cause.cause()), Some(Table::Triggers), Observation::in_thread_dump(summary, span))
    };
    finding.subject.schedulers = [dump.scheduler.clone()].into();
    Some(finding)
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::*;
    use crate::sources::application::testing::*;

    const IN_DRIVER: &str = "com.mysql.cj.NativeSession.execSQL(NativeSession.java:657)";
    const COMPLETING: [&str; 2] = [
        "java.lang.Thread.sleep(Native Method)",
        "org.quartz.impl.jdbcjobstore.JobStoreSupport.triggeredJobComplete(JobStoreSupport.java:3190)",
    ];

    fn without_scheduler_thread(dump: &str) -> String {
        dump.split_inclusive("\n\n").filter(|thread| !thread.contains("QuartzSchedulerThread")).collect()
    }

    #[test]
    fn a_dump_without_the_schedulers_thread_is_a_stall_unless_it_is_cut_or_shows_a_shutdown() {
        let lost = without_scheduler_thread(&dump(0, IDLE, &[]));
        assert_eq!(Inputs::application(&lost).findings(), ["scheduler-stalled:thread-died confirmed"]);
        let stopping =
            format!("{lost}\"main\" #1\n\tat org.quartz.core.QuartzScheduler.shutdown(QuartzScheduler.java:700)\n");
        let (cut, _) = lost.split_once("\"QuartzScheduler_").unwrap();
        for text in [&stopping, cut] {
            assert!(Inputs::application(&(started(0, "a") + text)).findings().is_empty());
        }
    }

    #[test]
    fn a_thread_that_died_of_a_full_heap_is_the_effect_of_that() {
        let error = logged(0, "Failed\njava.lang.OutOfMemoryError: Java heap space");
        let inputs = Inputs::application(&(error + &without_scheduler_thread(&dump(3600, IDLE, &[]))));
        assert_eq!(inputs.findings(), ["jvm-pressure confirmed"]);
        assert!(inputs.evidence().contains("has died"));
    }

    #[test]
    fn a_scheduler_that_waits_beside_idle_workers_is_stalled() {
        let twice = |frame| Inputs::application(&(dump(0, frame, &[]) + &dump(35, frame, &[])));
        assert_eq!(twice(IN_DRIVER).findings(), ["scheduler-stalled:not-firing likely"]);
        assert!(twice(IDLE).findings().is_empty());
        assert!(Inputs::application(&dump(0, IN_DRIVER, &[])).findings().is_empty());
        assert_eq!(Inputs::application(&dump(0, FOR_WORKER, &[])).findings(), ["scheduler-stalled:not-firing likely"]);
    }

    #[test]
    fn workers_that_retry_their_completion_are_victims() {
        let inputs = Inputs::application(&dump(0, FOR_WORKER, &COMPLETING));
        assert_eq!(inputs.findings(), ["scheduler-stalled:not-firing possible"]);
        assert!(!inputs.remedy().contains("DisallowConcurrentExecution"));
    }

    #[test]
    fn what_the_workers_wait_for_decides_the_advice() {
        const JOB: &str = "shop.SyncJob.execute(SyncJob.java:8)";
        let socket = Inputs::application(&dump(0, FOR_WORKER, &[IN_SOCKET, JOB]));
        assert!(socket.evidence().contains("socket") && socket.remedy().contains("a timeout"));
        let deadlock = dump(0, FOR_WORKER, &[JOB])
            + "Found one Java-level deadlock:\n===\n\"main_Worker-1\":\n  waiting to lock monitor 0x1,\n\"main_Worker-2\":\n";
        let deadlock = Inputs::application(&deadlock);
        assert_eq!(deadlock.findings(), ["scheduler-stalled:workers-busy confirmed"]);
        assert!(deadlock.remedy().contains("same order") && !deadlock.remedy().contains("timeout"));
    }
}
