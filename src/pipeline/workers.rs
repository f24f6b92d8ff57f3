//! Digests one log on every core.
//!
//! A worker reads and parses a block, settles it in turn, tallies it, and hands its ticks on in turn. The two steps in
//! turn are short, and they are all that knows the order of the file.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError};

use bumpalo::Bump;

use super::turnstile::Turnstile;
use crate::digest::{self, Batch, Digest, Ledger, Position, Sequence, Tally, Totals};
use crate::input::{Block, Blocks, Buffer};
use crate::parse::{self, Caches, Carry, Event, Grammar, Parsing, Skip};

/// How far the reading got.
pub struct Reach {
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

/// A worker's memory for one block.
struct Workspace<'o> {
    buffer: Buffer,
    arena: Bump,
    caches: Caches<'o>,
    expected_events: usize,
}

/// A block that waits to be settled.
struct Parsed<'w> {
    block: Block,
    events: Vec<Event<'w>>,
    lines: u64,
    records: u64,
    assumed_zone: bool,
    arena: &'w Bump,
}

impl Job<'_> {
    pub fn run(&self, carry: Carry, sequence: Sequence) -> (Digest, Totals, Reach) {
        let reach =
            Reach { carry, bytes: 0, records: 0, has_unfinished_record: false, assumed_zone: false, error: None };
        let (settling, sequencing) = (Turnstile::new(reach), Turnstile::new(sequence));
        let (ledger, totals) = (Ledger::default(), Mutex::new(Totals::default()));
        let new_tally = || Tally::new(self.digest_settings, self.grammar.engine, self.log, &ledger);
        let work = || match catch_unwind(AssertUnwindSafe(|| self.work(new_tally(), &settling, &sequencing))) {
            Ok(own) => totals.lock().unwrap_or_else(PoisonError::into_inner).merge(own),
            Err(panic) => {
                settling.abandon();
                sequencing.abandon();
                resume_unwind(panic)
            }
        };
        // Threads that are busy with other files take these up only when they are free.
        rayon::in_place_scope(|scope| {
            (1..rayon::current_num_threads().min(self.blocks.most_workers())).for_each(|_| scope.spawn(|_| work()));
            work();
        });

        let (mut reach, mut sequence, mut last) = (settling.into_inner(), sequencing.into_inner(), new_tally());
        last.add(&reach.carry.finish(&Bump::new()), |batch| sequence.advance(batch));
        let mut totals = totals.into_inner().unwrap_or_else(PoisonError::into_inner);
        totals.merge(last.finish());
        let mut digest = ledger.finish();
        digest.merge(sequence.finish());
        (digest, totals, reach)
    }

    fn work(&self, mut tally: Tally, settling: &Turnstile<Reach>, sequencing: &Turnstile<Sequence>) -> Totals {
        let [mut usual, mut spare] = [(); 2].map(|()| Workspace {
            buffer: Buffer::default(),
            arena: Bump::new(),
            caches: Caches::new(self.parse_options),
            expected_events: 0,
        });
        while let Some(first) = self.parse_next(&mut usual) {
            // Cores differ in speed. One that only waited for its turn would be held to the pace of the slowest.
            let second = settling.is_early(first.block.index).then(|| self.parse_next(&mut spare)).flatten();
            for parsed in [Some(first), second].into_iter().flatten() {
                let ticket = parsed.block.index;
                tally.add(&parsed.settle(settling), |batch| hand_on(batch, ticket, sequencing));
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
    fn settle(mut self, settling: &Turnstile<Reach>) -> Vec<Event<'w>> {
        settling.pass(self.block.index, |reach| {
            reach.carry.settle(&mut self.events, self.lines, self.arena);
            reach.bytes += self.block.source_bytes;
            reach.records += self.records;
            reach.has_unfinished_record |= self.block.has_unfinished_record;
            reach.assumed_zone |= self.assumed_zone;
            reach.error = reach.error.take().or(self.block.error);
        });
        self.events
    }
}

fn hand_on(batch: &mut Batch, ticket: u64, sequencing: &Turnstile<Sequence>) {
    if batch.needs_answer() {
        sequencing.pass(ticket, |sequence| sequence.advance(batch));
    } else {
        let mut batch = batch.take();
        sequencing.pass_or_leave(ticket, move |sequence| sequence.advance(&mut batch));
    }
}
