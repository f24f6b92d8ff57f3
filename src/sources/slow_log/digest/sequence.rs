//! The part of the digest that must see a file's events in order.

use std::sync::Arc;

use foldhash::HashSet;

use super::classes::admission::{Admission, SlotRequest};
use super::classes::class::{Role, SetId};
use super::collections::names::NameId;
use super::executions::Execution;
use super::load::usage::BlockUsage;
use super::locks::holders::LockWatch;
use super::merged::Digest;
use super::polls::costs::PollRun;
use super::polls::history::PollWatch;
use super::runs::{RunKind, StatementRun};

pub(super) struct Poll {
    /// How many of the batch's runs came before it.
    pub position: usize,
    pub set: SetId,
    pub scheduler: NameId,
    pub run: PollRun,
}

/// One block's worth, from a `Tally`.
#[derive(Default)]
pub struct Batch {
    pub runs: Arc<Vec<StatementRun>>,
    pub usage: BlockUsage,
    pub executions: Vec<Execution>,
    pub(super) polls: Vec<Poll>,
    pub(super) slot_requests: Vec<SlotRequest>,
    /// Whether each of `slot_requests` got a slot.
    pub(super) admitted: Vec<bool>,
    pub(super) final_ids: Option<Arc<HashSet<u64>>>,
}

impl Batch {
    /// Its worker cannot go on until it knows which of its new classes were admitted.
    pub fn needs_answer(&self) -> bool {
        !self.slot_requests.is_empty()
    }
}

#[derive(Default)]
pub struct Sequence {
    admission: Admission,
    polls: PollWatch,
    locks: LockWatch,
}

impl Sequence {
    pub fn advance(&mut self, batch: &mut Batch) {
        batch.admitted = batch.slot_requests.drain(..).map(|class| self.admission.admits(class)).collect();
        batch.final_ids = self.admission.final_ids();
        let mut done = 0;
        for poll in &batch.polls {
            self.add_runs(&batch.runs[std::mem::replace(&mut done, poll.position)..poll.position]);
            self.polls.add_poll(poll.set, poll.scheduler, &poll.run);
        }
        self.add_runs(&batch.runs[done..]);
    }

    fn add_runs(&mut self, runs: &[StatementRun]) {
        for run in runs.iter().filter(|run| run.kind != RunKind::Step) {
            self.locks.add(run);
            if let Role::Quartz(set, operation) = run.role
                && run.kind == RunKind::Call
                && operation.is_key_lookup()
            {
                self.polls.add_lookup(set, run.duration_us, run.end_us);
            }
        }
    }

    pub fn finish(self) -> Digest {
        Digest { polls: self.polls.finish().into(), locks: self.locks.finish().into(), ..Digest::default() }
    }
}
