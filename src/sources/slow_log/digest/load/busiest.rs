//! The application's statements that took the most time, for each stretch of a log.

use crate::sources::slow_log::digest::classes::class::{ClassId, Role};
use crate::sources::slow_log::digest::collections::timeline::{Recorder, Timeline};
use crate::sources::slow_log::digest::collections::top::Top;
use crate::sources::slow_log::digest::runs::StatementRun;

/// Quicker statements seldom get in Quartz's way, and are not listed beside its incidents.
const NOTABLE_US: u64 = 50_000;
/// A long statement counts in at most this many buckets of the time that it ran.
const MAX_PIECES: i64 = 8;

pub type Busiest = Timeline<Top<ClassId, 4>>;

pub struct NotableRun {
    class: ClassId,
    end_us: i64,
    duration_us: u64,
}

pub fn notable_runs(runs: &[StatementRun]) -> Vec<NotableRun> {
    let notable = runs.iter().filter(|run| run.duration_us >= NOTABLE_US && run.role == Role::Other && run.is_timed());
    notable
        .filter_map(|run| Some(NotableRun { class: run.class, end_us: run.end_us?, duration_us: run.duration_us }))
        .collect()
}

#[derive(Default)]
pub struct BusiestWatch(Recorder<Top<ClassId, 4>>);

impl BusiestWatch {
    /// Takes the file's blocks in order, as a ranking of a few places depends on it.
    pub fn advance(&mut self, runs: &[NotableRun]) {
        for &NotableRun { class, end_us, duration_us } in runs {
            let pieces = (duration_us as i64 / self.0.width_us() + 1).min(MAX_PIECES);
            let piece_us = duration_us as i64 / pieces;
            for piece in (0..pieces).rev() {
                self.0.cell(end_us - piece * piece_us).add(class, piece_us as u64);
            }
        }
    }

    pub fn finish(self) -> Busiest {
        self.0.finish()
    }
}
