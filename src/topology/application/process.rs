//! A node's processes, and the timeline of each of their schedulers, from the messages with which those start, pause and stop.

use std::collections::BTreeMap;

use super::identity::instance_name;
use crate::measures::{SECOND_US, Span};
use crate::sources::application::log::{Burst, Lifecycle, Phase, Sign, Timed};
use crate::sources::application::threads::Dump;

/// A scheduler that starts handles at once what came due while it was down. What has not misfired by then can still
/// do so one threshold later, and is found by the next pass: 60 s each by default.
const CATCH_UP_US: i64 = 120 * SECOND_US;
/// The first pass needs only a count and a lock. If it found no misfire, later ones are of the running scheduler.
const FIRST_PASS_US: i64 = 10 * SECOND_US;
/// A statement that was under way at the end of a shutdown fails within a pool's timeout, which is 30 s by default.
const AFTER_STOP_US: i64 = 60 * SECOND_US;
/// A shutdown that has not ended by then was cut short or hangs, and excuses nothing more.
const LONGEST_SHUTDOWN_US: i64 = 600 * SECOND_US;

/// One run of a JVM or a .NET program.
#[derive(Clone, Debug, Default)]
pub struct Process {
    /// It is `None` for the first process of a log, which may have started long before.
    pub start_us: Option<i64>,
    /// When the next process of its node started.
    pub replaced_us: Option<i64>,
    /// The time of its last record. Without process ids, only a scheduler's own message is surely not the next process's.
    pub last_us: Option<i64>,
    /// These are in the order of their starts.
    pub runs: Vec<Run>,
    /// These are oldest first, and include some that earlier runs have read.
    pub dumps: Vec<Dump>,
    /// What the leak detector has reported in its whole life, earlier nights included.
    pub leaks: BTreeMap<Sign, Vec<Burst>>,
}

/// One scheduler from one start to the next.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub scheduler: String,
    pub node: String,
    /// These come from the banner, which a rotated log may lack.
    pub version: Option<String>,
    pub workers: Option<u64>,
    pub is_persistent: Option<bool>,
    pub is_clustered: Option<bool>,
    pub is_dotnet: bool,
    pub state: RunState,
    /// When it came into that state.
    pub since_us: Option<i64>,
    /// While it was certainly firing.
    pub firing: Span,
    /// From its pause to what followed that, or to the last record of its process.
    pub standby: Span,
    /// While errors of its job store come from its shutdown.
    shutdown: Span,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RunState {
    #[default]
    Created,
    Started,
    Standby,
    /// It was shut down, or a later run has taken its place.
    Ended,
}

/// The processes that followed each other on one node. There is always one. `last_us` is the time of the node's last record.
pub fn timeline(lifecycle: &[Timed<Lifecycle>], process_ids: &[(u32, Span)], last_us: Option<i64>) -> Vec<Process> {
    let mut processes = vec![Process::default()];
    let mut changes = process_ids.windows(2).map(|pair| (pair[0].1.last(), pair[1].1.first())).peekable();
    for Timed { at_us, fact } in lifecycle {
        while let Some((last_us, start_us)) = changes.next_if(|(_, start_us)| start_us <= at_us) {
            replace_last(&mut processes, last_us, start_us);
        }
        if processes.last().is_some_and(|process| process.is_replaced_by(fact)) {
            replace_last(&mut processes, None, *at_us);
        }
        processes.last_mut().into_iter().for_each(|process| process.add(fact, *at_us));
    }
    changes.for_each(|(last_us, start_us)| replace_last(&mut processes, last_us, start_us));
    processes.last_mut().into_iter().for_each(|process| process.live_until(last_us));
    processes
}

fn replace_last(processes: &mut Vec<Process>, last_us: Option<i64>, start_us: Option<i64>) {
    if let Some(process) = processes.last_mut() {
        process.live_until(last_us);
        process.replaced_us = start_us;
        process.runs.iter_mut().for_each(|run| run.end(start_us));
    }
    processes.push(Process { start_us, ..Process::default() });
}

impl Process {
    /// The instance id of its scheduler with a job store.
    pub fn id(&self) -> Option<&String> {
        let logged = self.runs.iter().rfind(|run| run.is_persistent != Some(false)).map(|run| &run.node);
        logged.or_else(|| self.dumps.iter().rev().find_map(|dump| dump.node.as_ref()))
    }

    fn last_run(&self, is_wanted: impl Fn(&Run) -> bool) -> Option<usize> {
        self.runs.iter().rposition(is_wanted)
    }

    /// A scheduler is created once in a process. Only one that was shut down beside a running one can be created again.
    fn is_replaced_by(&self, message: &Lifecycle) -> bool {
        let Some(run) = self.last_run(|run| run.scheduler == message.scheduler).map(|index| &self.runs[index]) else {
            return false;
        };
        let is_new = match message.phase {
            Phase::Created { .. } => true,
            Phase::Started => run.node != message.node || matches!(run.state, RunState::Started | RunState::Ended),
            _ => false,
        };
        is_new && (run.state != RunState::Ended || self.runs.iter().all(|run| run.state == RunState::Ended))
    }

    fn add(&mut self, Lifecycle { scheduler, node, phase }: &Lifecycle, at_us: Option<i64>) {
        self.last_us = at_us.or(self.last_us);
        let same = self
            .last_run(|run| run.scheduler == *scheduler && run.node == *node)
            .filter(|_| !matches!(phase, Phase::Created { .. }));
        let goes_on = same.filter(|&index| *phase != Phase::Started || self.runs[index].state == RunState::Created);
        let index = goes_on.unwrap_or_else(|| {
            let run = same.map_or_else(Run::default, |index| {
                self.runs[index].live_until(at_us);
                self.runs[index].end(at_us);
                self.runs[index].with_banner_only()
            });
            self.runs.push(Run { scheduler: scheduler.clone(), node: node.clone(), ..run });
            self.runs.len() - 1
        });
        self.runs[index].enter(phase, at_us);
    }

    fn live_until(&mut self, last_us: Option<i64>) {
        self.last_us = last_us.or(self.last_us);
        self.runs.iter_mut().for_each(|run| run.live_until(self.last_us));
    }

    /// When the dump's scheduler stopped after the dump, or else when the process was replaced. A shutdown can hang for
    /// the same reason as the jobs did, so what is seen after its start goes on.
    pub fn end_after(&self, dump: &Dump) -> Option<i64> {
        let ends_us = self
            .runs
            .iter()
            .filter(|run| run.scheduler == dump.scheduler)
            .map(|run| run.since_us.filter(|_| run.state == RunState::Ended));
        let stop_us = ends_us.collect::<Option<Vec<i64>>>().and_then(|all| all.into_iter().max());
        stop_us.filter(|&stop_us| Some(stop_us) > dump.at_us).or(self.replaced_us)
    }

    /// The runs of the scheduler that a thread belongs to. A thread without a name can be that of any with a job store.
    fn runs_of(&self, owner: &str) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(move |run| match owner {
            "" => run.is_persistent != Some(false),
            owner => run.scheduler.ends_with(owner) || instance_name(&run.scheduler, &run.node).ends_with(owner),
        })
    }

    /// Whether the scheduler whose thread logged an error was shutting down. The pool is often closed under its last statements.
    pub fn was_stopping(&self, owner: &str, span: Span) -> bool {
        let Some((first_us, last_us)) = span.bounds() else {
            return self
                .runs_of(owner)
                .last()
                .is_some_and(|run| run.state == RunState::Ended && run.since_us.is_none());
        };
        let is_stopping =
            |run: &Run| run.shutdown.bounds().is_some_and(|(from_us, to_us)| from_us <= first_us && last_us <= to_us);
        let was_running = |run: &Run| {
            run.firing.first() <= Some(first_us) && (run.state != RunState::Ended || run.since_us > Some(last_us))
        };
        self.runs_of(owner).any(is_stopping) && !self.runs_of(owner).any(|run| !is_stopping(run) && was_running(run))
    }

    /// Whether the scheduler whose thread handled misfires had only just started.
    pub fn was_catching_up(&self, owner: &str, span: Span) -> bool {
        let start_us = |run: &Run| run.firing.first().or(run.since_us.filter(|_| run.state == RunState::Created));
        // A scheduler that is not clustered handles them before it says that it has started.
        let is_after = |start_us: i64| {
            span.first() >= self.start_us
                && span.last().is_some_and(|last_us| (last_us - start_us).abs() <= CATCH_UP_US)
        };
        let begins_at_once = |run: &&Run| {
            run.firing.first().is_none_or(|start_us| span.first() <= Some(start_us.saturating_add(FIRST_PASS_US)))
        };
        self.runs_of(owner).filter(begins_at_once).filter_map(start_us).any(is_after)
    }
}

impl Run {
    fn with_banner_only(&self) -> Self {
        let Self { version, workers, is_persistent, is_clustered, is_dotnet, .. } = self.clone();
        Self { version, workers, is_persistent, is_clustered, is_dotnet, ..Self::default() }
    }

    fn live_until(&mut self, at_us: Option<i64>) {
        match self.state {
            RunState::Started if self.since_us.is_some() => self.firing.add(at_us),
            RunState::Standby if self.since_us.is_some() => self.standby.add(at_us),
            _ => {}
        }
    }

    fn end(&mut self, at_us: Option<i64>) {
        if self.state != RunState::Ended {
            self.state = RunState::Ended;
            self.since_us = at_us;
        }
    }

    fn enter(&mut self, phase: &Phase, at_us: Option<i64>) {
        self.live_until(at_us);
        let state = match phase {
            Phase::Created { version, workers, is_persistent, is_clustered, is_dotnet } => {
                self.version = Some(version.clone());
                self.workers = *workers;
                self.is_persistent = *is_persistent;
                self.is_clustered = *is_clustered;
                self.is_dotnet = *is_dotnet;
                RunState::Created
            }
            Phase::Started => RunState::Started,
            // A shutdown logs that it has begun, and then that the scheduler is paused.
            Phase::Paused if matches!(self.state, RunState::Ended | RunState::Standby) => return,
            Phase::Paused => RunState::Standby,
            Phase::Stopping | Phase::Stopped => {
                let length_us = if *phase == Phase::Stopping { LONGEST_SHUTDOWN_US } else { AFTER_STOP_US };
                // A layout may round its times down to the second.
                let start_us = self.shutdown.first().or(at_us.map(|at_us| at_us - at_us.rem_euclid(SECOND_US)));
                self.shutdown = start_us
                    .zip(at_us)
                    .map(|(start_us, at_us)| Span::between(start_us, at_us + length_us))
                    .unwrap_or_default();
                return self.end(at_us);
            }
        };
        self.state = state;
        self.since_us = at_us;
        self.live_until(at_us);
    }
}
