//! The lives of a node's schedulers, from the messages with which they start, pause and stop.

use super::log::{Lifecycle, NodeLog, Phase};
use crate::measures::Span;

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
    /// While it was certainly firing. A process that was killed logs no end, so its span has only its start.
    pub firing: Span,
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

/// In the order of their starts.
pub fn of(log: &NodeLog) -> Vec<Run> {
    let mut runs = Vec::<Run>::new();
    for (at_us, Lifecycle { scheduler, node, phase }) in &log.lifecycle {
        let earlier = runs.iter().rposition(|run| run.scheduler == *scheduler);
        let same = earlier.filter(|&place| runs[place].node == *node && !matches!(phase, Phase::Created { .. }));
        let goes_on = same.filter(|&place| *phase != Phase::Started || runs[place].state == RunState::Created);
        let place = goes_on.unwrap_or_else(|| {
            let banner = same.map(|place| runs[place].clone()).unwrap_or_default();
            earlier.into_iter().for_each(|place| runs[place].state = RunState::Ended);
            let state = RunState::Created;
            runs.push(Run {
                scheduler: scheduler.clone(),
                node: node.clone(),
                state,
                firing: Span::default(),
                ..banner
            });
            runs.len() - 1
        });
        runs[place].enter(phase, *at_us);
    }
    for run in runs.iter_mut().filter(|run| run.state == RunState::Started && run.since_us.is_some()) {
        run.firing.add(log.span.last());
    }
    runs
}

impl Run {
    fn enter(&mut self, phase: &Phase, at_us: Option<i64>) {
        if self.state == RunState::Started || *phase == Phase::Started {
            self.firing.add(at_us);
        }
        self.state = match phase {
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
            Phase::Paused if self.state != RunState::Ended => RunState::Standby,
            Phase::Paused | Phase::Stopped => RunState::Ended,
        };
        self.since_us = at_us;
    }
}
