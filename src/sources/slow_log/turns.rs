//! The steps that take a log's tallied blocks in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::digest::{
    Batch, BusiestWatch, CLASS_SHARDS, ClassRecorder, Digest, Listing, PoolWatch, Sequence, Usage, calls_by_shard,
    notable_runs,
};
use super::turnstile::Turnstile;

/// A file can mix the logs of several servers, which are digested apart. The key is `Event::host`.
pub type ByHost<T> = BTreeMap<u16, T>;

struct Sequences<'s> {
    by_host: ByHost<Sequence>,
    listing: Listing<'s>,
}

impl Sequences<'_> {
    fn advance(&mut self, batches: &mut ByHost<Batch>) {
        for (host, batch) in batches {
            self.by_host.entry(*host).or_default().advance(batch);
            batch.executions.drain(..).for_each(|execution| self.listing.add(execution));
        }
    }
}

/// Each step has its own turns, so that they run beside each other and only the longest limits the number of cores.
pub struct Turns<'s> {
    sequences: Turnstile<'s, Sequences<'s>>,
    pools: Turnstile<'s, ByHost<PoolWatch>>,
    usage: Turnstile<'s, ByHost<Usage>>,
    busiest: Turnstile<'s, ByHost<BusiestWatch>>,
    classes: [Turnstile<'s, ByHost<ClassRecorder>>; CLASS_SHARDS],
}

/// Gives each host's part of a block to that host's `T`, now or when the block's turn comes.
fn enter<'s, T: Default, P: Send + 's>(
    turnstile: &Turnstile<'s, ByHost<T>>,
    ticket: u64,
    parts: Vec<(u16, P)>,
    advance: impl Fn(&mut T, &P) + Send + 's,
) {
    turnstile.pass_or_leave(ticket, move |all| {
        parts.iter().for_each(|(host, part)| advance(all.entry(*host).or_default(), part))
    });
}

impl<'s> Turns<'s> {
    pub fn new(listing: Listing<'s>) -> Self {
        Self {
            sequences: Turnstile::new(Sequences { by_host: ByHost::new(), listing }),
            pools: Turnstile::new(ByHost::new()),
            usage: Turnstile::new(ByHost::new()),
            busiest: Turnstile::new(ByHost::new()),
            classes: std::array::from_fn(|_| Turnstile::new(ByHost::new())),
        }
    }

    /// Each ticket from 0 on must come exactly once.
    pub fn hand_on(&self, batches: &mut ByHost<Batch>, ticket: u64) {
        let runs: Vec<_> = batches.iter().map(|(host, batch)| (*host, Arc::clone(&batch.runs))).collect();
        let sums = batches.iter_mut().map(|(host, batch)| (*host, std::mem::take(&mut batch.usage))).collect();
        if batches.values().any(Batch::needs_answer) {
            self.sequences.pass(ticket, |sequences| sequences.advance(batches));
        } else {
            let mut batches = std::mem::take(batches);
            self.sequences.pass_or_leave(ticket, move |sequences| sequences.advance(&mut batches));
        }
        let notable = runs.iter().map(|(host, runs)| (*host, notable_runs(runs))).collect();
        let mut calls: Vec<_> = runs.iter().map(|(host, runs)| (*host, calls_by_shard(runs))).collect();
        enter(&self.pools, ticket, runs, |pool, runs| pool.advance(runs));
        enter(&self.usage, ticket, sums, Usage::advance);
        enter(&self.busiest, ticket, notable, |busiest, runs| busiest.advance(runs));
        for (shard, turnstile) in self.classes.iter().enumerate() {
            let of_shard = calls.iter_mut().map(|(host, shards)| (*host, std::mem::take(&mut shards[shard]))).collect();
            enter(turnstile, ticket, of_shard, |recorder, calls| recorder.advance(calls));
        }
    }

    /// The ticket after the last one that has come.
    pub fn next_ticket(&self) -> u64 {
        self.sequences.turn()
    }

    pub fn abandon(&self) {
        self.sequences.abandon();
        self.pools.abandon();
        self.usage.abandon();
        self.busiest.abandon();
        self.classes.iter().for_each(Turnstile::abandon);
    }

    pub fn finish(self) -> ByHost<Digest> {
        let Sequences { by_host, listing } = self.sequences.into_inner();
        listing.finish();
        let mut pools = self.pools.into_inner();
        let mut usage = self.usage.into_inner();
        let mut busiest = self.busiest.into_inner();
        let mut shards = self.classes.map(Turnstile::into_inner);
        let digests = by_host.into_iter().map(|(host, sequence)| {
            let classes = shards.iter_mut().filter_map(|shard| shard.remove(&host)).collect();
            let mut digest = sequence.finish();
            let (levels, load) = pools.remove(&host).unwrap_or_default().finish();
            digest.pools = levels;
            digest.load = load.into();
            let busiest = busiest.remove(&host).unwrap_or_default().finish().into();
            digest.usage = Usage { classes, busiest, ..usage.remove(&host).unwrap_or_default() };
            (host, digest)
        });
        digests.collect()
    }
}
