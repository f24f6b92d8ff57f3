//! A scheduler in standby, by its own log, and workers that are all taken, by thread dumps.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::rule::{EXPECTED, NodeStall, RULE, StallCause, StallRemedy};
use crate::diagnosis::evidence::cluster::{dumps_up_to, span_of};
use crate::diagnosis::evidence::progress::IDLE_POLL_MS;
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::application::CodePlace;
use crate::diagnosis::shared::jobs::LISTED;
use crate::diagnosis::shared::tasks::{self, SAME_VISIT_US};
use crate::sources::application::threads::{Dump, RunningJob, Wait};
use crate::topology::{Node, Run, RunState};

/// Spring pauses the scheduler first when it shuts down, and then gives each further phase 30 s by default.
const LEAST_STANDBY_US: i64 = 60 * SECOND_US;
/// A slow shutdown can take a few minutes from its pause.
const LEAST_ENDED_STANDBY_US: u64 = 300 * SECOND_US.unsigned_abs();
/// As in a snapshot, workers that are all busy for less than one idle poll are ordinary.
pub const LEAST_STUCK_US: i64 = IDLE_POLL_MS * 1000;
/// Misfires are handled once a minute, so those of a stall are logged within this time of any moment in it.
const MISFIRE_GAP_US: i64 = 120 * SECOND_US;

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for cluster in evidence.clusters() {
        for scheduler in cluster.subject().schedulers {
            let subject = Subject { schedulers: [scheduler.clone()].into(), ..cluster.subject() };
            let found = [
                standby(&cluster, &scheduler, &mut claims).or_else(|| ended_standby(&cluster, &scheduler)),
                busy_workers(evidence, &cluster, &scheduler),
            ];
            claims.findings.extend(found.into_iter().flatten().map(|finding| Finding {
                subject: Subject { task: finding.subject.task.clone(), ..subject.clone() },
                expected: Some(EXPECTED),
                check_sql: cluster.set.map(probes::schedulers).unwrap_or_default(),
                ..finding
            }));
        }
    }
    claims
}

fn standby(cluster: &Cluster, scheduler: &str, claims: &mut Claims) -> Option<Finding> {
    let runs = || cluster.runs(scheduler);
    let paused =
        || runs().filter(|(node, run)| run.state == RunState::Standby && node.is_in_period(run.standby.last()));
    let (lasting, recent): (Vec<_>, Vec<_>) = paused()
        .map(|(node, run)| (node.name().to_owned(), run.standby))
        .partition(|(_, span)| span.length_us() >= LEAST_STANDBY_US.unsigned_abs());
    // A node that is kept in reserve, or is about to be replaced, is no fault while another one fires.
    let is_stood_in_for = |(node, paused): (&Node, &Run)| {
        let is_working = |(peer, run): (&Node, &Run)| {
            peer.environment == node.environment
                && run.state == RunState::Started
                && run.firing.last() >= paused.since_us
        };
        runs().any(is_working) || cluster.was_seen_firing_after(scheduler, paused.since_us)
    };
    let has_working_node = paused().all(is_stood_in_for);
    if let Some((node, span)) = recent.into_iter().next().filter(|_| lasting.is_empty() && !has_working_node) {
        let why = Observation::in_application_log(NodeStall::JustPaused { node }, span);
        claims.doubts.push(Caveat {
            rule: &RULE,
            subject: cluster.subject(),
            why,
            time_scope: TimeScope::UntilChanged,
        });
    }
    let nodes = lasting.iter().take(LISTED).map(|(node, _)| node.clone()).collect();
    let span = Span::sum(lasting.iter().map(|(_, span)| span));
    let summary = NodeStall::Standby { name: scheduler.to_owned(), nodes, since: At { epoch_us: span.first()? } };
    let fact = |(node, span): (String, Span)| {
        let fact = NodeStall::Paused { node, at: At { epoch_us: span.first()? }, length: span.length_us().into() };
        Some(Observation::in_application_log(fact, span))
    };
    let summary = Observation::in_application_log(summary, span);
    let severity = match () {
        () if has_working_node => Severity::Info,
        // A node that logs little may still be firing, and one that was killed logs no end either.
        () if runs().any(|(_, run)| run.state == RunState::Started) => Severity::Warning,
        () => Severity::Critical,
    };
    Some(Finding {
        severity,
        time_scope: TimeScope::UntilChanged,
        evidence: lasting.into_iter().take(LISTED).filter_map(fact).collect(),
        remedy: vec![boxed(StallRemedy::LeaveStandby)],
        ..cluster.finding(&RULE, Some(StallCause::Standby.cause()), Some(Table::Triggers), summary)
    })
}

/// A standby that is over needs nothing done, but may be why jobs were late.
fn ended_standby(cluster: &Cluster, scheduler: &str) -> Option<Finding> {
    let ended = cluster.runs(scheduler).filter(|(node, run)| {
        run.state == RunState::Ended && run.standby.length_us() >= LEAST_ENDED_STANDBY_US && node.is_news(run.since_us)
    });
    let (node, run) = ended.max_by_key(|(_, run)| run.standby.last())?;
    let summary = NodeStall::StandbyEnded {
        name: scheduler.to_owned(),
        node: node.name_during(run.standby).to_owned(),
        since: At { epoch_us: run.standby.first()? },
        end: At { epoch_us: run.since_us? },
    };
    let summary = Observation::in_application_log(summary, run.standby);
    Some(Finding {
        severity: Severity::Info,
        remedy: vec![boxed(NodeStall::FindWhoPaused)],
        ..cluster.finding(&RULE, Some(StallCause::Standby.cause()), Some(Table::Triggers), summary)
    })
}

/// Workers that wait for a connection, for Quartz's lock or to record their job's end are the victims of another rule's problem.
fn has_no_free_worker(dump: &Dump) -> bool {
    let victims = dump.jobs.iter().filter(|job| job.wait.is_some_and(Wait::is_victims)).count();
    let started = dump.jobs.iter().filter(|job| !tasks::is_queued(job)).count();
    dump.scheduler_wait == Some(Wait::Worker) && 2 * victims < started
}

/// `None` unless a dump shows what the scheduler's workers wait for.
pub fn remedies_by_wait(evidence: &Evidence, scheduler: &str, client: Client) -> Option<Vec<Box<dyn Sentence>>> {
    let dumps = evidence.clusters().into_iter().flat_map(|cluster| cluster.newest_dumps());
    let full = dumps.filter(|(_, dump)| dump.scheduler == scheduler && has_no_free_worker(dump));
    let jobs: Vec<&RunningJob> = full.flat_map(|(_, dump)| &dump.jobs).collect();
    (!jobs.is_empty()).then(|| remedies(&jobs, client))
}

fn remedies(jobs: &[&RunningJob], client: Client) -> Vec<Box<dyn Sentence>> {
    let threads = Setting { name: "threadPool.threadCount", client };
    let more = (!jobs.iter().any(|job| tasks::is_queued(job))).then_some(StallRemedy::MoreWorkers { threads });
    let last_steps = [StallRemedy::FreeWorkers].into_iter().chain(more).map(boxed);
    tasks::wait_remedies(jobs.iter().copied()).into_iter().chain(last_steps).collect()
}

/// For how long before its `newest` dump no worker of the node has moved. `None` if there is nothing to compare with.
fn unmoved_us(cluster: &Cluster, node: &Node, newest: &Dump) -> Option<i64> {
    let stacks = |dump: &Dump| dump.jobs.iter().map(|job| job.stack_hash).collect::<BTreeSet<_>>();
    let mut earlier =
        dumps_up_to(node, newest).filter(|dump| dump.at_us.is_some() && dump.at_us < newest.at_us).peekable();
    earlier.peek()?;
    let start_us = last_start_us(cluster, newest);
    let is_alike = |dump: &&Dump| stacks(dump) == stacks(newest) && dump.at_us >= start_us;
    Some(newest.at_us? - earlier.take_while(is_alike).last().unwrap_or(newest).at_us?)
}

/// When a snapshot last saw a job start on the node before this dump. Runs that follow each other can have the same stack.
fn last_start_us(cluster: &Cluster, dump: &Dump) -> Option<i64> {
    let views = cluster.set.into_iter().flat_map(|set| &set.snapshots);
    let schedulers = views.flat_map(|view| &view.tables.schedulers).filter(|known| known.name == dump.scheduler);
    let starts_us = schedulers.flat_map(|scheduler| {
        let running = jobs::classes(scheduler).iter().flat_map(|class| &class.running);
        let on_node = running.filter(|running| Some(&running.node) == dump.node.as_ref());
        on_node.map(|running| (scheduler.last.at_ms - running.oldest_ms) * 1000)
    });
    // A dump has its time in whole seconds.
    starts_us.filter(|&start_us| Some(start_us) < dump.at_us).max().map(|start_us| start_us - SECOND_US)
}

/// The place that most of the dumps' workers are at, and how many are. Those in an executor's queue are not yet at any.
fn commonest_place<'a>(dumps: impl Iterator<Item = &'a Dump>) -> Option<(CodePlace, u64)> {
    let started = dumps.flat_map(|dump| &dump.jobs).filter(|job| !tasks::is_queued(job));
    let (code, jobs) = tasks::commonest(started.map(|job| &job.code))?;
    Some((CodePlace::of(code), jobs))
}

fn workers_fact(cluster: &Cluster, node: &Node, dump: &Dump) -> Option<Observation> {
    let (code, jobs) = commonest_place([dump].into_iter())?;
    let name = node.name_during(span_of(dump)).to_owned();
    let fact = match unmoved_us(cluster, node, dump) {
        None => NodeStall::NoFreeWorker { node: name, workers: dump.jobs.len() as u64, jobs, code },
        Some(0) => NodeStall::Moving { node: name },
        Some(length_us) => NodeStall::Unmoved { node: name, jobs, code, length: length_us.unsigned_abs().into() },
    };
    Some(Observation::in_thread_dump(fact, span_of(dump)))
}

/// When the process of a dump stopped its scheduler, or was replaced.
fn end_after(node: &Node, dump: &Dump) -> Option<i64> {
    node.process_of(dump).end_after(dump)
}

fn busy_workers<'a>(evidence: &'a Evidence, cluster: &Cluster<'a>, scheduler: &str) -> Option<Finding> {
    let mut all = cluster.newest_dumps();
    all.retain(|(_, dump)| dump.scheduler == scheduler);
    let (over, ongoing): (Vec<_>, Vec<_>) = all
        .iter()
        .copied()
        .filter(|(_, dump)| has_no_free_worker(dump))
        .partition(|(node, dump)| end_after(node, dump).is_some());
    let mut dumps = if ongoing.is_empty() { over } else { ongoing };
    let end_us = dumps.iter().filter_map(|(node, dump)| end_after(node, dump)).max();
    let is_free = |node: &Node, (peer, dump): &(&Node, &Dump)| {
        peer.environment == node.environment
            && !has_no_free_worker(dump)
            && (end_us.is_some() || end_after(peer, dump).is_none())
    };
    let has_free_node = dumps.iter().all(|(node, _)| all.iter().any(|peer| is_free(node, peer)));
    let (code, jobs) = commonest_place(dumps.iter().map(|(_, dump)| *dump))?;
    let span = Span::sum(&dumps.iter().map(|(_, dump)| span_of(dump)).collect::<Vec<_>>());
    // The nodes that have been stuck for longest are the ones to list.
    dumps.sort_by_cached_key(|(node, dump)| Reverse(unmoved_us(cluster, node, dump)));
    let all_jobs = || dumps.iter().flat_map(|(_, dump)| &dump.jobs);
    let is_stuck = dumps.iter().any(|(node, dump)| unmoved_us(cluster, node, dump) >= Some(LEAST_STUCK_US))
        || all_jobs().any(|job| job.wait == Some(Wait::Deadlock));
    let places = dumps.iter().take(LISTED).filter_map(|(node, dump)| workers_fact(cluster, node, dump));
    let facts = places.chain(tasks::wait_facts(all_jobs(), span)).collect();
    let misfires = cluster.logged(|sign| matches!(sign, Sign::Misfires | Sign::MisfiresAtStart));
    let has_misfires =
        misfires.iter().flat_map(|logged| logged.bursts).any(|burst| burst.span.is_near(span, MISFIRE_GAP_US));
    let is_harmless =
        has_free_node || cluster.was_seen_firing_after(scheduler, span.last().map(|at_us| at_us - SAME_VISIT_US));
    let (severity, confidence) = match () {
        () if is_stuck && is_harmless => (Severity::Warning, Confidence::Confirmed),
        () if is_stuck => (Severity::Critical, Confidence::Confirmed),
        () if is_harmless => (Severity::Info, Confidence::Possible),
        () if has_misfires => (Severity::Critical, Confidence::Likely),
        () => (Severity::Warning, Confidence::Possible),
    };
    let workers = dumps.iter().map(|(_, dump)| dump.jobs.len() as u64).sum();
    let summary = NodeStall::WorkersAt { name: scheduler.to_owned(), workers, jobs, code };
    let have_moved = dumps.iter().all(|(node, dump)| unmoved_us(cluster, node, dump) == Some(0));
    let is_open = confidence == Confidence::Possible && end_us.is_none() && !have_moved;
    let again = is_open.then_some(StallRemedy::DumpAgain);
    let summary = Observation::in_thread_dump(summary, span);
    let waits_for_database =
        all_jobs().filter_map(|job| job.wait).any(|wait| wait.is_victims() || wait == Wait::Database);
    let mut finding = Finding {
        severity,
        confidence,
        time_scope: TimeScope::Moment,
        ended_us: end_us,
        has_own_cause: is_stuck && !waits_for_database,
        evidence: facts,
        remedy: remedies(&Vec::from_iter(all_jobs()), cluster.client()).into_iter().chain(again.map(boxed)).collect(),
        ..cluster.finding(&RULE, Some(StallCause::WorkersBusy.cause()), Some(Table::Triggers), summary)
    };
    finding.subject.task = tasks::of_main_task(tasks::sightings(&dumps)).first().and_then(|main| main.job.task.clone());
    let slow = finding.subject.task.as_ref().and_then(|task| tasks::in_slow_statement(evidence, cluster, task));
    if let Some((_, statement)) = slow {
        finding.evidence.push(tasks::statement_fact(statement));
        finding.query_id = Some(statement.query_id);
    }
    Some(finding)
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::*;
    use crate::sources::application::testing::*;

    const JOB: [&str; 2] = [IN_SOCKET, "shop.SyncJob.execute(SyncJob.java:9)"];

    fn paused(until_s: i64) -> String {
        [started(0, "a"), changed(100, "a", "paused"), logged(until_s, "Served a request")].concat()
    }

    #[test]
    fn a_pause_is_a_standby_once_the_log_has_gone_on_for_a_minute() {
        let standby = Inputs::application(&paused(160));
        assert_eq!(
            (standby.findings(), standby.is_critical()),
            (vec!["scheduler-stalled:standby confirmed".into()], true)
        );
        assert!(Inputs::application(&paused(159)).findings().is_empty());
        for next in ["started", "shutting down"] {
            assert!(Inputs::application(&(paused(160) + &changed(170, "a", next))).findings().is_empty(), "{next}");
        }
    }

    #[test]
    fn only_a_snapshot_from_after_a_pause_shows_that_jobs_still_fire() {
        let firing = Script::firing(MySql);
        for until_s in [110, 500] {
            let is_healthy =
                |start_s| Inputs::application(&paused(until_s)).with_snapshot(start_s, &firing).is_healthy();
            assert_eq!([50, 600].map(is_healthy), [false, true], "{until_s}");
        }
    }

    #[test]
    fn a_node_in_reserve_is_no_problem_while_another_runs() {
        let with_peer_until = |until_s| {
            let peer = started(3, "b") + &logged(until_s, "Served a request");
            Inputs::application(&in_container("a", &paused(500))).with_application(&in_container("b", &peer))
        };
        assert!(with_peer_until(500).findings().is_empty());
        assert_eq!((with_peer_until(50).findings().len(), with_peer_until(50).is_critical()), (1, false));
    }

    #[test]
    fn two_dumps_tell_stuck_workers_from_busy_ones() {
        let first = || Inputs::application(&dump(0, FOR_WORKER, &JOB));
        assert_eq!(first().findings(), ["scheduler-stalled:workers-busy possible"]);
        assert!(first().summary().ends_with("2 of 2 were in shop.SyncJob.execute(SyncJob.java:9)"));

        let stuck = first().with_application(&dump(30, FOR_WORKER, &JOB));
        assert_eq!(
            (stuck.findings(), stuck.is_critical()),
            (vec!["scheduler-stalled:workers-busy confirmed".into()], true)
        );
        let moved = first().with_application(&dump(30, FOR_WORKER, &JOB).replace("SyncJob.java:9", "SyncJob.java:12"));
        assert_eq!(moved.findings(), ["scheduler-stalled:workers-busy possible"]);
        assert!(moved.evidence().contains("have moved"));
        assert!(first().with_application(&dump(30, IDLE, &[])).findings().is_empty());
    }

    #[test]
    fn misfires_are_listed_under_the_workers_that_cause_them() {
        let log = started(0, "a") + &logged(300, MISFIRES);
        let inputs = Inputs::application(&log).with_application(&dump(310, FOR_WORKER, &JOB));
        assert_eq!(inputs.findings(), ["scheduler-stalled:workers-busy likely"]);
        assert!(inputs.evidence().contains("As a result: The log shows 7 misfires"));
    }

    #[test]
    fn a_job_that_started_between_two_dumps_shows_that_the_workers_move() {
        let with_jobs_of = |age_s: i64| {
            let script = Script::firing(MySql).running("shop.SyncJob", "a", 2, age_s * 1000);
            let dumps = dump(80, FOR_WORKER, &JOB) + &dump(115, FOR_WORKER, &JOB);
            Inputs::application(&dumps).with_snapshot(100, &script)
        };
        assert_eq!(with_jobs_of(60).findings(), ["scheduler-stalled:workers-busy confirmed"]);
        let moving = with_jobs_of(8);
        assert!(moving.findings().is_empty() && !moving.remedy().contains("two dumps"));
    }

    #[test]
    fn a_task_on_an_executor_gets_the_advice_for_its_own_wait_and_none_for_more_workers() {
        let inputs = Inputs::application(&(handed_over(0, &[IN_SOCKET], 5) + &handed_over(30, &[IN_SOCKET], 5)));
        assert_eq!(inputs.findings(), ["scheduler-stalled:workers-busy confirmed"]);
        assert!(inputs.summary().ends_with("1 of 2 were in shop.StockTask.sync(StockTask.java:7)"));
        let remedy = inputs.remedy();
        assert!(remedy.contains("a timeout") && remedy.contains("core threads") && !remedy.contains("threadCount"));

        let woken = Inputs::application(&(handed_over(0, &[IN_SOCKET], 5) + &handed_over(30, &[IN_SOCKET], 9)));
        assert_eq!(woken.findings(), ["scheduler-stalled:workers-busy possible"]);
        assert!(Inputs::application(&handed_over(0, &[FOR_CONNECTION], 5)).findings().is_empty());
    }
}
