//! Digests one log on every core.
//!
//! A worker reads and parses a block, settles it in turn, tallies it, and hands its ticks on in turn. The two steps in
//! turn are short, and they are all that knows the order of the file.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError};

use bumpalo::Bump;

use super::turnstile::Turnstile;
use crate::digest::{self, Batch, Digest, Position, Sequence, Tally, Totals};
use crate::input::{Blocks, Buffer};
use crate::parse::{self, Caches, Carry, Grammar, Parsing, Skip};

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

impl<'a> Job<'a> {
    pub fn run(&self, carry: Carry, sequence: Sequence) -> (Digest, Totals, Reach) {
        let reach =
            Reach { carry, bytes: 0, records: 0, has_unfinished_record: false, assumed_zone: false, error: None };
        let (settling, sequencing, tallies) = (Turnstile::new(reach), Turnstile::new(sequence), Mutex::new(Vec::new()));
        let work = || match catch_unwind(AssertUnwindSafe(|| self.work(&settling, &sequencing))) {
            Ok(tally) => tallies.lock().unwrap_or_else(PoisonError::into_inner).extend(tally.map(Tally::finish)),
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

        let (mut reach, mut sequence, mut last) = (settling.into_inner(), sequencing.into_inner(), self.tally());
        last.add(&reach.carry.finish(&Bump::new()), |batch| sequence.advance(batch));
        let (mut digest, mut totals) = (sequence.finish(), Totals::default());
        for (part, part_totals) in
            tallies.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().chain([last.finish()])
        {
            digest.merge(part);
            totals.merge(part_totals);
        }
        (digest, totals, reach)
    }

    fn tally(&self) -> Tally<'a> {
        Tally::new(self.digest_settings, self.grammar.engine, self.log)
    }

    /// `None` if every block was taken before this worker started.
    fn work(&self, settling: &Turnstile<Reach>, sequencing: &Turnstile<Sequence>) -> Option<Tally<'a>> {
        let (mut buffer, mut arena, mut caches) = (Buffer::default(), Bump::new(), Caches::new(self.parse_options));
        let (mut tally, mut expected_events) = (None, 0);
        while let Some(block) = self.blocks.next(&mut buffer) {
            arena.reset();
            let mut parsing = Parsing::new(&arena, &mut caches, expected_events);
            let lines = (self.grammar.parse)(buffer.text(&block), &mut parsing);
            if block.dropped_lines.is_some() {
                parsing.skip(lines, Skip::TooLarge);
            }
            let Parsing { mut events, records, caches, .. } = parsing;
            expected_events = events.capacity();
            settling.pass(block.index, |reach| {
                reach.carry.settle(&mut events, lines + block.dropped_lines.unwrap_or(0), &arena);
                reach.bytes += block.source_bytes;
                reach.records += records;
                reach.has_unfinished_record |= block.has_unfinished_record;
                reach.assumed_zone |= caches.assumed_zone();
                reach.error = reach.error.take().or(block.error);
            });
            let in_order = |batch: &mut Batch| {
                if batch.needs_answer() {
                    sequencing.pass(block.index, |sequence| sequence.advance(batch));
                } else {
                    let mut batch = batch.take();
                    sequencing.pass_or_leave(block.index, move |sequence| sequence.advance(&mut batch));
                }
            };
            tally.get_or_insert_with(|| self.tally()).add(&events, in_order);
        }
        tally
    }
}
