//! Digests one log on every core.
//!
//! A worker reads and parses a block, resolves it in turn, tallies it, and hands its runs on in turn. The steps in
//! turn are short, and they are all that knows the order of the file.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, OnceLock, PoisonError};

use bumpalo::Bump;

use super::digest::{self, Batch, Digest, Ledger, Listing, Position, Tally, Totals};
use super::parse::{self, Caches, Carry, Event, Grammar, Parsing, Skip};
pub use super::turns::ByHost;
use super::turns::Turns;
use super::turnstile::Turnstile;
use crate::engine::Engine;
use crate::input::{Block, Blocks, Buffer};
use crate::limits::MAX_HOSTS_IN_LOG;

/// What a log holds of one server.
pub struct HostDigest {
    pub number: u16,
    /// The name is empty if the log does not name the host.
    pub name: String,
    pub digest: Digest,
    pub totals: Totals,
}

/// How far the reading got.
pub struct ReadProgress {
    pub carry: Carry,
    pub bytes: u64,
    pub records: u64,
    pub has_unfinished_record: bool,
    pub assumed_zone: bool,
    pub error: Option<io::Error>,
}

pub struct Job<'a> {
    pub blocks: Blocks<'a>,
    pub grammar: &'static Grammar,
    pub parse_options: &'a parse::Options,
    pub digest_settings: &'a digest::Settings,
    pub log: Position,
}

/// One worker's tallies.
struct Tallies<'j> {
    settings: &'j digest::Settings,
    engine: Engine,
    log: Position,
    ledgers: &'j [OnceLock<Box<Ledger>>],
    by_host: ByHost<Tally<'j>>,
}

impl Tallies<'_> {
    /// `in_order` hands the block's batches to the steps that need the file's order.
    fn add(&mut self, events: &mut [Event], in_order: impl FnOnce(&mut ByHost<Batch>)) {
        let host_of = |event: &Event| event.host.min(MAX_HOSTS_IN_LOG - 1);
        if !events.is_sorted_by_key(host_of) {
            events.sort_by_key(host_of);
        }
        let mut batches = ByHost::new();
        let mut rest = &events[..];
        while let Some(host) = rest.first().map(host_of) {
            let ledger = self.ledgers[usize::from(host)].get_or_init(Box::default);
            let tally = self.by_host.entry(host).or_insert_with(|| {
                Tally::new(self.settings, self.engine, self.log, ledger, rayon::current_num_threads())
            });
            let hosts_events;
            (hosts_events, rest) = rest.split_at(rest.partition_point(|event| host_of(event) == host));
            batches.insert(host, tally.add(hosts_events));
        }
        in_order(&mut batches);
        self.by_host.iter_mut().for_each(|(host, tally)| tally.end_block(batches.remove(host).unwrap_or_default()));
    }

    fn finish(self, totals: &Mutex<ByHost<Totals>>) {
        for (host, tally) in self.by_host {
            let hosts_totals = tally.finish();
            totals.lock().unwrap_or_else(PoisonError::into_inner).entry(host).or_default().merge(hosts_totals);
        }
    }
}

/// A worker's memory for one block.
struct Workspace<'o> {
    buffer: Buffer,
    arena: Bump,
    caches: Caches<'o>,
    /// Always empty. A new list for each block would wander through megabytes of memory that no cache holds.
    events: Vec<Event<'static>>,
}

/// A block that waits to be resolved.
struct Parsed<'w> {
    block: Block,
    events: Vec<Event<'w>>,
    lines: u64,
    records: u64,
    assumed_zone: bool,
    arena: &'w Bump,
    /// Where `events` goes back to.
    emptied_events: &'w mut Vec<Event<'static>>,
}

impl Job<'_> {
    pub fn run(&self, carry: Carry, listing: Listing) -> (ByHost<(Digest, Totals)>, ReadProgress) {
        let progress = ReadProgress {
            carry,
            bytes: 0,
            records: 0,
            has_unfinished_record: false,
            assumed_zone: false,
            error: None,
        };
        let resolving = Turnstile::new(progress);
        let turns = Turns::new(listing);
        let ledgers: Vec<_> = (0..MAX_HOSTS_IN_LOG).map(|_| OnceLock::new()).collect();
        let totals = Mutex::new(ByHost::new());
        let new_tallies = || Tallies {
            settings: self.digest_settings,
            engine: self.grammar.engine,
            log: self.log,
            ledgers: &ledgers,
            by_host: ByHost::new(),
        };
        let work =
            || match catch_unwind(AssertUnwindSafe(|| self.work(new_tallies(), &resolving, &turns).finish(&totals))) {
                Ok(()) => {}
                Err(panic) => {
                    resolving.abandon();
                    turns.abandon();
                    resume_unwind(panic)
                }
            };
        // Threads that are busy with other files take these up only when they are free.
        rayon::in_place_scope(|scope| {
            (1..rayon::current_num_threads().min(self.blocks.most_workers())).for_each(|_| scope.spawn(|_| work()));
            work();
        });

        let mut progress = resolving.into_inner();
        let mut last = new_tallies();
        last.add(&mut progress.carry.finish(&Bump::new()), |batches| turns.hand_on(batches, turns.next_ticket()));
        last.finish(&totals);
        let mut in_order = turns.finish();
        let mut totals = totals.into_inner().unwrap_or_else(PoisonError::into_inner);
        let hosts = (0..).zip(ledgers).filter_map(|(host, ledger)| {
            let digest = ledger.into_inner()?.finish(in_order.remove(&host)?);
            Some((host, (digest, totals.remove(&host)?)))
        });
        (hosts.collect(), progress)
    }

    fn work<'j>(&self, mut tallies: Tallies<'j>, resolving: &Turnstile<ReadProgress>, turns: &Turns) -> Tallies<'j> {
        let [mut usual, mut spare] = [(); 2].map(|()| Workspace {
            buffer: Buffer::default(),
            arena: Bump::new(),
            caches: Caches::new(self.parse_options),
            events: Vec::new(),
        });
        while let Some(first) = self.parse_next(&mut usual) {
            // Cores differ in speed. One that only waited for its turn would be held to the pace of the slowest.
            let second = resolving.is_early(first.block.index).then(|| self.parse_next(&mut spare)).flatten();
            for mut parsed in [Some(first), second].into_iter().flatten() {
                let ticket = parsed.block.index;
                parsed.resolve_in_order(resolving);
                tallies.add(&mut parsed.events, |batches| turns.hand_on(batches, ticket));
                parsed.give_back_events();
            }
        }
        tallies
    }

    fn parse_next<'w>(&self, workspace: &'w mut Workspace) -> Option<Parsed<'w>> {
        let Workspace { buffer, arena, caches, events: emptied_events } = workspace;
        let block = self.blocks.next(buffer)?;
        arena.reset();
        let mut parsing = Parsing::new(arena, caches, std::mem::take(emptied_events));
        let lines = (self.grammar.parse)(buffer.text(&block), &mut parsing);
        if block.dropped_lines.is_some() {
            parsing.skip(lines, Skip::TooLarge);
        }
        let Parsing { events, records, caches, arena } = parsing;
        let lines = lines + block.dropped_lines.unwrap_or(0);
        Some(Parsed { block, events, lines, records, assumed_zone: caches.assumed_zone(), arena, emptied_events })
    }
}

impl Parsed<'_> {
    fn resolve_in_order(&mut self, resolving: &Turnstile<ReadProgress>) {
        resolving.pass(self.block.index, |progress| {
            progress.carry.resolve(&mut self.events, self.lines, self.arena);
            progress.bytes += self.block.source_bytes;
            progress.records += self.records;
            progress.has_unfinished_record |= self.block.has_unfinished_record;
            progress.assumed_zone |= self.assumed_zone;
            progress.error = progress.error.take().or(self.block.error.take());
        });
    }

    fn give_back_events(mut self) {
        self.events.clear();
        // Collecting an empty list keeps its memory, and frees its type from the block's lifetime.
        *self.emptied_events = self.events.into_iter().map(|_| Event::default()).collect();
    }
}
