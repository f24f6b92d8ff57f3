use crate::diagnosis::evidence::cluster::{self, dumps_up_to, span_of};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::jobs::LISTED;
use crate::sources::application::log::{Burst, Shortage};
use crate::sources::application::threads::Dump;
use crate::topology::Node;

pub static RULE: Rule = Rule {
    id: "jvm-pressure",
    title: Text("The JVM is short of memory", "JVM 内存不足"),
    detects: Text(
        "The JVM has run out of memory, or spends its time on garbage collection.",
        "JVM 内存耗尽，或把时间都花在了垃圾回收上。",
    ),
    thresholds: &[
        Threshold {
            source: Source::ApplicationLog,
            measure: Text("Times that an OutOfMemoryError was thrown", "抛出 OutOfMemoryError 的次数"),
            value: Text("1", "1 次"),
        },
        Threshold {
            source: Source::ApplicationLog,
            measure: Text(
                "The heap in use after each of three full collections close together, in a GC log",
                "GC 日志中，接连三次 Full GC 之后堆的占用",
            ),
            value: Text("85%", "85%"),
        },
        Threshold {
            source: Source::ApplicationLog,
            measure: Text(
                "The time in full collections within one minute, in a GC log",
                "GC 日志中，一分钟内 Full GC 的时间",
            ),
            value: Text("30 s", "30 秒"),
        },
        Threshold {
            source: Source::ThreadDump,
            measure: Text("The share of the time for which the collector's threads ran", "GC 线程运行的时间占比"),
            value: Text("50%", "50%"),
        },
        Threshold {
            source: Source::ThreadDump,
            measure: Text(
                "The heap in use, in the summary that `kill -3` prints",
                "`kill -3` 输出的堆摘要中，堆的占用",
            ),
            value: Text("97%", "97%"),
        },
    ],
    notes: &[
        Text(
            "The GC logs of the Serial, Parallel, CMS and G1 collectors are read.",
            "可以读取 Serial、Parallel、CMS 和 G1 的 GC 日志。",
        ),
        Text("A GC log goes to the node in whose folder it lies.", "GC 日志归属于所在目录的节点。"),
    ],
    example: Text(
        "The heap of app1 was still nearly full after each of 53 full collections",
        "app1 的堆在 53 次 Full GC 之后仍然接近占满",
    ),
    hurts: Text(
        "The process stands still, so jobs and check-ins come late. An OutOfMemoryError can also end the scheduler's thread, which Quartz never starts again.",
        "进程会长时间停顿，任务和心跳都会延迟。OutOfMemoryError 还可能使调度线程终止，而 Quartz 不会重新启动它。",
    ),
    remedy: Text(
        "Take a heap dump (jcmd PID GC.heap_dump FILE) to see what fills the heap, and then restart the node. Raising -Xmx helps only if the application needs all that it keeps. With -XX:+ExitOnOutOfMemoryError a node ends at once, so that the others take over.",
        "先导出堆转储（jcmd PID GC.heap_dump FILE）查明是什么占满了堆，再重启节点。只有这些数据确实都需要保留时，调大 -Xmx 才有用。加上 -XX:+ExitOnOutOfMemoryError 可以让节点立即退出，由其他节点接管。",
    ),
    effects: &[(
        &["jvm-pressure"],
        &[
            "scheduler-stalled:thread-died",
            "scheduler-stalled:not-firing",
            "scheduler-stalled:silent-node",
            "scheduler-stalled:no-node",
            "scheduler-stalled:workers-busy",
            "unsafe-cluster:false-failover",
            "lock-wait:frozen-node",
            "lock-wait:undetermined",
            "statement-failure:error",
            "job-failure:out-of-memory",
            "missed-firings",
            "misfires",
        ],
    )],
    check_title: Some(Text("The JVM has memory to spare", "JVM 内存充足")),
    checked_by: Source::ThreadDump,
    refuted_by: &["job-failure:out-of-memory"],
    checks: &[check],
    ..Rule::DEFAULTS
};

sentences! {
    enum Pressure {
        OutOfMemory { node: String, shortage: Text, times: u64 } =>
            "The JVM of {node} ran out of {shortage}, and logged an OutOfMemoryError {times:+}",
            "{node} 的 JVM 耗尽了{shortage}，记录了 {times} 次 OutOfMemoryError";
        FullHeap { node: String, collections: u64 } =>
            "The heap of {node} was still nearly full after each of {collections} full collections",
            "{node} 的堆在 {collections} 次 Full GC 之后仍然接近占满";
        Paused { node: String, pause: Micros } =>
            "Full collections stopped {node} for {pause} within about a minute",
            "约一分钟内，Full GC 使 {node} 停顿了 {pause}";
        Collecting { node: String, share: Share, length: Micros } =>
            "The collector of {node} ran for {share} of {length}",
            "在 {length} 内，{node} 有 {share} 的时间在做 GC";
        DumpedFull { node: String, percent: u64 } =>
            "The heap of {node} was {percent}% full",
            "{node} 的堆已占用 {percent}%";
        LittleCollecting { share: Share } =>
            "The busiest node's collector ran for {share} of the time",
            "GC 最频繁的节点也只有 {share} 的时间在做 GC";
        NotMeasured =>
            "not every node has a dump that shows its collector's time, which Java prints since version 11",
            "并非每个节点的线程转储都带有 GC 线程的耗时（Java 11 起才会输出）";
        MuchCollecting { share: Share } =>
            "a collector ran for {share} of the time",
            "有节点的 GC 占用了 {share} 的时间";
    }
}

const NO_MEMORY: Text =
    Text("The JVM has too little memory for what the application keeps.", "JVM 的内存不足以容纳应用保留的数据。");
const OTHER_SHORTAGE: Text = Text(
    "Read the OutOfMemoryError's message in the log for the limit that was reached, find what uses it up, and restart the node. A larger heap does not raise that limit.",
    "请根据日志中 OutOfMemoryError 的信息确认达到了哪项上限，查明是什么耗尽了它，再重启节点。调大堆内存不会提高这项上限。",
);
const EXPECTED: Text =
    Text("Full collections are rare, and each frees much of the heap.", "Full GC 很少发生，且每次都能回收大量内存。");

/// A load can peak during one or two collections, and pass.
const LEAST_FULL_HEAPS: u64 = 3;
const WINDOW_US: i64 = 60 * SECOND_US;
/// A sound heap is this full only for a moment before a collection.
const FULL_DUMP_PERCENT: u64 = 97;
/// One ordinary collection can fill a shorter time between two dumps.
const LEAST_COMPARED_MS: u64 = 10_000;
/// G1 sizes its heap so that collection takes less than about this part of the time.
const SOUND_COLLECTOR_PERCENT: u64 = 10;

fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for cluster in evidence.clusters() {
        match finding(&cluster) {
            Some(finding) => claims.findings.push(finding),
            None => judge_collectors(&cluster, &mut claims),
        }
    }
    claims
}

/// A log without an OutOfMemoryError proves nothing, so the check passes only by the collector's time on every node.
fn judge_collectors(cluster: &Cluster, claims: &mut Claims) {
    let dumps = cluster.newest_dumps();
    if dumps.is_empty() {
        return;
    }
    let span = Span::sum(&dumps.iter().map(|(_, dump)| span_of(dump)).collect::<Vec<_>>());
    let share_of = |node: &&Node| collector_share(node, node.dumps().next_back()?);
    let shares: Option<Vec<Share>> = cluster.nodes.iter().map(share_of).collect();
    let percent = |share: &Share| share.part.saturating_mul(100) / share.whole;
    let subject = cluster.subject();
    let why = match shares.and_then(|shares| shares.into_iter().max_by_key(percent)) {
        Some(share) if percent(&share) < SOUND_COLLECTOR_PERCENT => {
            let summary = Observation::in_thread_dump(Pressure::LittleCollecting { share }, span);
            // After a restart, a heap that leaks is sound for a while.
            let proof = Proof { clears_problems: false, ..Proof::new(&RULE, subject, summary, TimeScope::Moment) };
            return claims.proofs.push(proof);
        }
        Some(share) => Pressure::MuchCollecting { share },
        None => Pressure::NotMeasured,
    };
    let why = Observation::in_thread_dump(why, span);
    claims.unknowns.push(Caveat { rule: &RULE, subject, why, time_scope: TimeScope::Moment });
}

fn finding(cluster: &Cluster) -> Option<Finding> {
    let errors = cluster.logged(|sign| matches!(sign, Sign::OutOfMemory(_)));
    let mut periods = cluster::periods(&errors);
    let mut facts: Vec<Observation> = errors.iter().filter_map(out_of_memory).collect();
    let logged = facts.len();
    for logged in cluster.logged(|sign| *sign == Sign::FullHeap) {
        let lasting = Vec::from_iter(logged.bursts.iter().filter(|burst| burst.count >= LEAST_FULL_HEAPS));
        let Burst { count: collections @ 1.., span } = Burst::sum(lasting.iter().copied()) else { continue };
        periods.extend(lasting.iter().map(|burst| burst.span));
        let node = logged.node.name_during(span).to_owned();
        facts.push(Observation::in_application_log(Pressure::FullHeap { node, collections }, span));
    }
    let mut others: Vec<Observation> = cluster.nodes.iter().filter_map(|node| longest_pause(node)).collect();
    let dumps = cluster.newest_dumps();
    others.extend(dumps.iter().filter_map(|(node, dump)| collecting(node, dump)));
    let is_certain = !(facts.is_empty() && others.is_empty());
    others.extend(dumps.iter().filter_map(|(node, dump)| full_in_dump(node, dump)));
    periods.extend(others.iter().map(|fact| fact.span));
    // A thread that died of it stays dead, so the harm lasts until the dump that shows that.
    for (node, dump) in dumps.iter().filter(|(_, dump)| dump.has_lost_scheduler_thread) {
        let start_us = node.process_of(dump).start_us;
        let was_short = |sign: &Sign| matches!(sign, Sign::OutOfMemory(_) | Sign::FullHeap);
        let mut bursts = node.log.signs.iter().filter(|(sign, _)| was_short(sign)).flat_map(|(_, bursts)| bursts);
        periods.extend(
            bursts
                .any(|burst| burst.span.last().is_none_or(|last_us| Some(last_us) >= start_us))
                .then(|| span_of(dump)),
        );
    }
    periods.retain(|period| period.first().is_some());
    periods.sort_by_key(|period| period.bounds());
    facts.extend(others);
    let is_heap = facts.len() > logged || errors.iter().any(|logged| *logged.sign == Sign::OutOfMemory(Shortage::Heap));
    let (summary, evidence) = facts.split_first()?;
    Some(Finding {
        severity: if errors.is_empty() { Severity::Warning } else { Severity::Critical },
        confidence: if is_certain { Confidence::Confirmed } else { Confidence::Possible },
        periods,
        evidence: evidence.iter().take(LISTED).cloned().map(Observation::into_sentence).collect(),
        reason: NO_MEMORY,
        remedy: vec![boxed(if is_heap { RULE.remedy } else { OTHER_SHORTAGE })],
        expected: is_heap.then_some(EXPECTED),
        ..cluster.finding(&RULE, None, None, summary.clone())
    })
}

fn out_of_memory(logged: &cluster::Logged) -> Option<Observation> {
    let Sign::OutOfMemory(shortage) = logged.sign else { return None };
    let shortage = match shortage {
        Shortage::Heap => Text("heap space", "堆内存"),
        Shortage::Metaspace => Text("space for classes", "存放类的空间"),
        Shortage::Threads => Text("threads", "可创建的线程"),
        Shortage::Other => Text("memory", "内存"),
    };
    let total = logged.total();
    let fact = Pressure::OutOfMemory { node: logged.node_name(), shortage, times: total.count };
    Some(Observation::in_application_log(fact, total.span))
}

/// The minute in which full collections took longest, if they took half of it.
fn longest_pause(node: &Node) -> Option<Observation> {
    let pauses = node.log.moments.get(&Sign::CollectionPause)?;
    let window = |(index, last): (usize, &Burst)| {
        let start_us = last.span.first()? - WINDOW_US;
        let earlier = pauses[..=index].iter().rev().take_while(|pause| pause.span.first() > Some(start_us));
        let sum = Burst::sum(earlier);
        let pause_us = sum.count.saturating_mul(1000);
        let is_half = pause_us >= sum.span.length_us().max(WINDOW_US.unsigned_abs()) / 2;
        (is_half && node.is_news(sum.span.last())).then_some((pause_us, sum.span))
    };
    let (pause_us, span) = pauses.iter().enumerate().filter_map(window).max_by_key(|&(pause_us, _)| pause_us)?;
    let fact = Pressure::Paused { node: node.name_during(span).to_owned(), pause: pause_us.into() };
    Some(Observation::in_application_log(fact, span))
}

/// The milliseconds for which the collector ran since the dump before, or else since the JVM's start.
fn collector_share(node: &Node, newest: &Dump) -> Option<Share> {
    let (busy_ms, age_ms) = newest.memory.collector_ms?;
    let earlier = dumps_up_to(node, newest).filter_map(|dump| dump.memory.collector_ms).chain([(0, 0)]);
    let (part, whole) = earlier
        .filter_map(|(busy_before_ms, age_before_ms)| {
            busy_ms.checked_sub(busy_before_ms).zip(age_ms.checked_sub(age_before_ms))
        })
        .find(|&(_, length_ms)| length_ms >= LEAST_COMPARED_MS)?;
    Some(Share { part: part.min(whole), whole })
}

fn collecting(node: &Node, newest: &Dump) -> Option<Observation> {
    let share = collector_share(node, newest).filter(|share| 2 * share.part >= share.whole)?;
    let node = node.name_during(span_of(newest)).to_owned();
    let fact = Pressure::Collecting { node, share, length: (share.whole * 1000).into() };
    Some(Observation::in_thread_dump(fact, span_of(newest)))
}

fn full_in_dump(node: &Node, newest: &Dump) -> Option<Observation> {
    let percent = newest.memory.heap_used_percent.filter(|&percent| percent >= FULL_DUMP_PERCENT)?;
    let fact = Pressure::DumpedFull { node: node.name_during(span_of(newest)).to_owned(), percent };
    Some(Observation::in_thread_dump(fact, span_of(newest)))
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::*;
    use crate::sources::application::testing::*;

    /// A full collection in each of these seconds, which leaves `used` of 400 MB.
    fn gc_log(seconds: impl Iterator<Item = i64>, used: u32, pause_ms: u32) -> Inputs {
        let line = |at_s: i64| {
            let time = format!("2025-03-04T{:02}:{:02}:{:02}.100+0000", at_s / 3600, at_s / 60 % 60, at_s % 60);
            format!("[{time}][info][gc] GC(1) Pause Full (Allocation Failure) 399M->{used}M(400M) {pause_ms}.120ms\n")
        };
        Inputs::application(&seconds.map(line).collect::<String>())
    }

    #[test]
    fn collections_that_free_nothing_or_take_most_of_the_time_are_a_problem() {
        assert_eq!(gc_log(0..3, 398, 50).findings(), ["jvm-pressure confirmed"]);
        assert_eq!(gc_log(0..50, 200, 900).findings(), ["jvm-pressure confirmed"]);
    }

    #[test]
    fn ordinary_collections_are_none() {
        assert!(gc_log((0..20).map(|hour| hour * 3600), 120, 2500).findings().is_empty());
        assert!(gc_log(0..2, 398, 300).findings().is_empty());
        let young = "[0.004s][info][gc] Using G1\n[9.1s][info][gc] GC(0) Pause Young (Normal) 399M->390M(400M) 3.1ms\n";
        assert!(Inputs::application(young).with_snapshot(0, &mysql()).is_healthy());
    }

    #[test]
    fn a_gc_log_without_times_of_day_is_read() {
        let line = "[91.204s][info][gc] GC(7) Pause Full (G1 Compaction Pause) 399M->398M(400M) 80.120ms\n";
        assert_eq!(Inputs::application(&line.repeat(4)).findings(), ["jvm-pressure confirmed"]);
    }

    #[test]
    fn an_error_counts_and_the_jvms_flag_does_not() {
        let with = |message| Inputs::application(&(started(0, "a") + &logged(9, message)));
        assert!(with("Failed\njava.lang.OutOfMemoryError: Java heap space").remedy().contains("heap dump"));
        assert!(!with("Failed\njava.lang.OutOfMemoryError: Metaspace").remedy().contains("heap dump"));
        assert!(with("Arguments: -XX:+HeapDumpOnOutOfMemoryError").findings().is_empty());
    }

    #[test]
    fn two_dumps_show_how_long_the_collector_ran() {
        let with_collector = |at_s: i64, cpu_ms: i64| {
            dump(at_s, IDLE, &[])
                + &format!("\"VM Thread\" os_prio=0 cpu={cpu_ms}.39ms elapsed={}.36s runnable\n", 900 + at_s)
        };
        let found = |cpu_ms| Inputs::application(&(with_collector(0, 100) + &with_collector(30, cpu_ms))).findings();
        assert_eq!(found(28_000), ["jvm-pressure confirmed"]);
        assert!(found(900).is_empty());
    }
}
