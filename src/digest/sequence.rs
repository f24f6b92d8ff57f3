//! The part of the digest that must see a file's events in order.

use std::sync::Arc;

use foldhash::HashSet;

use super::admission::{Admission, SlotRequest};
use super::class::SetId;
use super::executions::{Execution, ExecutionSink, Listing};
use super::locks::LockWatch;
use super::{Digest, NameId};
use crate::quartz::Operation;

/// What the sequence needs of one event.
#[derive(Clone, Copy)]
pub struct StatementRun {
    pub end_us: Option<i64>,
    /// The log gave the fraction of the second.
    pub is_exact: bool,
    pub duration_us: u64,
    pub is_call: bool,
    pub has_failed: bool,
    pub session: u64,
    pub client: NameId,
    /// `None` is the end of a transaction.
    pub quartz: Option<(SetId, Operation)>,
    /// Set where the statement takes a row lock.
    pub lock: Option<Lock>,
}

#[derive(Clone, Copy)]
pub struct Lock {
    /// The scheduler and the lock's name.
    pub id: u64,
    pub name: NameId,
    pub user: NameId,
}

/// One block's worth, from a `Tally`.
#[derive(Default)]
pub struct Batch {
    /// The `PoolWatch` reads them too, in a turn of its own.
    pub runs: Arc<Vec<StatementRun>>,
    pub(super) executions: Vec<Execution>,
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

pub struct Sequence<'s> {
    admission: Admission,
    locks: LockWatch,
    listing: Listing<'s>,
}

impl<'s> Sequence<'s> {
    pub fn new(sink: ExecutionSink<'s>) -> Self {
        Self { admission: Admission::default(), locks: LockWatch::default(), listing: Listing::new(sink) }
    }

    pub fn advance(&mut self, batch: &mut Batch) {
        batch.admitted = batch.slot_requests.drain(..).map(|class| self.admission.admits(class)).collect();
        batch.final_ids = self.admission.final_ids();
        batch.runs.iter().filter(|run| run.is_call).for_each(|run| self.locks.add(run));
        batch.executions.drain(..).for_each(|execution| self.listing.add(execution));
    }

    pub fn finish(self) -> Digest {
        self.listing.finish();
        self.locks.finish()
    }
}
