//! Digests one log on every core.
//!
//! A worker reads and parses a block, resolves it in turn, tallies it, and hands its runs on in turn. The steps in
//! turn are short, and they are all that knows the order of the file.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use bumpalo::Bump;

use super::turnstile::Turnstile;
use crate::digest::{self, Batch, Digest, Ledger, PoolWatch, Position, Sequence, Tally, Totals};
use crate::input::{Block, Blocks, Buffer};
use crate::parse::{self, Caches, Carry, Event, Grammar, Parsing, Skip};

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

/// Each step has its own turns, so that they run beside each other and only the longest limits the number of cores.
struct Turns<'s> {
    resolving: Turnstile<'s, ReadProgress>,
    sequencing: Turnstile<'s, Sequence<'s>>,
    pooling: Turnstile<'s, PoolWatch>,
}

/// A worker's memory for one block.
struct Workspace<'o> {
    buffer: Buffer,
    arena: Bump,
    caches: Caches<'o>,
    expected_events: usize,
}

/// A block that waits to be resolved.
struct Parsed<'w> {
    block: Block,
    events: Vec<Event<'w>>,
    lines: u64,
    records: u64,
    assumed_zone: bool,
    arena: &'w Bump,
}

impl Job<'_> {
    pub fn run(&self, carry: Carry, sequence: Sequence) -> (Digest, Totals, ReadProgress) {
        let progress = ReadProgress {
            carry,
            bytes: 0,
            records: 0,
            has_unfinished_record: false,
            assumed_zone: false,
            error: None,
        };
        let turns = Turns {
            resolving: Turnstile::new(progress),
            sequencing: Turnstile::new(sequence),
            pooling: Turnstile::new(PoolWatch::default()),
        };
        let (ledger, totals) = (Ledger::default(), Mutex::new(Totals::default()));
        let new_tally = || Tally::new(self.digest_settings, self.grammar.engine, self.log, &ledger);
        let work = || match catch_unwind(AssertUnwindSafe(|| self.work(new_tally(), &turns))) {
            Ok(own) => totals.lock().unwrap_or_else(PoisonError::into_inner).merge(own),
            Err(panic) => {
                turns.abandon();
                resume_unwind(panic)
            }
        };
        // Threads that are busy with other files take these up only when they are free.
        rayon::in_place_scope(|scope| {
            (1..rayon::current_num_threads().min(self.blocks.most_workers())).for_each(|_| scope.spawn(|_| work()));
            work();
        });

        let (mut progress, mut last) = (turns.resolving.into_inner(), new_tally());
        let (mut sequence, mut pool) = (turns.sequencing.into_inner(), turns.pooling.into_inner());
        last.add(&progress.carry.finish(&Bump::new()), |batch| {
            sequence.advance(batch);
            pool.advance(&batch.runs);
        });
        let mut totals = totals.into_inner().unwrap_or_else(PoisonError::into_inner);
        totals.merge(last.finish());
        let mut digest = ledger.finish();
        digest.merge(sequence.finish());
        digest.merge(pool.finish());
        (digest, totals, progress)
    }

    fn work(&self, mut tally: Tally, turns: &Turns) -> Totals {
        let [mut usual, mut spare] = [(); 2].map(|()| Workspace {
            buffer: Buffer::default(),
            arena: Bump::new(),
            caches: Caches::new(self.parse_options),
            expected_events: 0,
        });
        while let Some(first) = self.parse_next(&mut usual) {
            // Cores differ in speed. One that only waited for its turn would be held to the pace of the slowest.
            let second = turns.resolving.is_early(first.block.index).then(|| self.parse_next(&mut spare)).flatten();
            for parsed in [Some(first), second].into_iter().flatten() {
                let ticket = parsed.block.index;
                tally.add(&parsed.resolve_in_order(&turns.resolving), |batch| turns.hand_on(batch, ticket));
            }
        }
        tally.finish()
    }

    fn parse_next<'w>(&self, workspace: &'w mut Workspace) -> Option<Parsed<'w>> {
        let Workspace { buffer, arena, caches, expected_events } = workspace;
        let block = self.blocks.next(buffer)?;
        arena.reset();
        let mut parsing = Parsing::new(arena, caches, *expected_events);
        let lines = (self.grammar.parse)(buffer.text(&block), &mut parsing);
        if block.dropped_lines.is_some() {
            parsing.skip(lines, Skip::TooLarge);
        }
        let Parsing { events, records, caches, arena } = parsing;
        *expected_events = events.capacity();
        let lines = lines + block.dropped_lines.unwrap_or(0);
        Some(Parsed { block, events, lines, records, assumed_zone: caches.assumed_zone(), arena })
    }
}

impl<'w> Parsed<'w> {
    fn resolve_in_order(mut self, resolving: &Turnstile<ReadProgress>) -> Vec<Event<'w>> {
        resolving.pass(self.block.index, |progress| {
            progress.carry.resolve(&mut self.events, self.lines, self.arena);
            progress.bytes += self.block.source_bytes;
            progress.records += self.records;
            progress.has_unfinished_record |= self.block.has_unfinished_record;
            progress.assumed_zone |= self.assumed_zone;
            progress.error = progress.error.take().or(self.block.error);
        });
        self.events
    }
}

impl Turns<'_> {
    fn hand_on(&self, batch: &mut Batch, ticket: u64) {
        let runs = Arc::clone(&batch.runs);
        if batch.needs_answer() {
            self.sequencing.pass(ticket, |sequence| sequence.advance(batch));
        } else {
            let mut batch = std::mem::take(batch);
            self.sequencing.pass_or_leave(ticket, move |sequence| sequence.advance(&mut batch));
        }
        self.pooling.pass_or_leave(ticket, move |pool| pool.advance(&runs));
    }

    fn abandon(&self) {
        self.resolving.abandon();
        self.sequencing.abandon();
        self.pooling.abandon();
    }
}
