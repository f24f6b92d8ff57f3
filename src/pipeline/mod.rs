//! Joins the stages: files to blocks, blocks to events, events to one digest.

mod log;
mod outcome;
mod turnstile;
mod workers;

use std::sync::Mutex;

use encoding_rs::Encoding;
use rayon::prelude::*;

pub use outcome::{Content, Log, Problem};

use crate::digest::{self, Digest, Execution, Position};
use crate::input::{Found, OpenError, Opener, Progress, Source};
use crate::limits::MAX_RECORD_BYTES;
use crate::parse::{self, Format};
use crate::rules::{self, Evidence, LogFacts};
use crate::state::Bookmarks;

pub struct Settings {
    pub encoding: Option<&'static Encoding>,
    /// Overrides detection.
    pub format: Option<&'static Format>,
    pub parse: parse::Options,
    pub digest: digest::Settings,
    pub block_bytes: usize,
    pub max_record_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        // A block and its events fit in a core's second-level cache.
        const BLOCK_BYTES: usize = 256 << 10;
        let (parse, digest) = Default::default();
        Self {
            encoding: None,
            format: None,
            parse,
            digest,
            block_bytes: BLOCK_BYTES,
            max_record_bytes: MAX_RECORD_BYTES,
        }
    }
}

pub struct Pipeline<'a> {
    pub settings: &'a Settings,
    pub progress: Progress<'a>,
    /// With bookmarks only what is new is read, and they move on.
    pub bookmarks: Option<&'a Mutex<Bookmarks>>,
    /// Takes each Quartz execution with the name of its log, if the digest's settings list them.
    pub on_execution: &'a (dyn Fn(&str, Execution) + Sync),
}

#[derive(Default)]
pub struct Analysis {
    pub digest: Digest,
    /// In the order of the inputs.
    pub logs: Vec<Log>,
}

impl Analysis {
    pub fn log_at(&self, position: Position) -> Option<&Log> {
        let index = self.logs.binary_search_by_key(&Position { line: 0, ..position }, |log| log.position);
        index.ok().map(|index| &self.logs[index])
    }

    pub fn evidence<'a>(&'a self, settings: &'a rules::Settings) -> Evidence<'a> {
        let facts = |log: &'a Log| {
            Some(LogFacts { engine: log.engine?, server_version: &log.server_version, totals: &log.totals })
        };
        Evidence::new(&self.digest, self.logs.iter().filter_map(facts).collect(), settings)
    }

    fn add(&mut self, other: Self) {
        if self.logs.is_empty() {
            self.digest = other.digest;
        } else {
            self.digest.add_file(other.digest);
        }
        self.logs.extend(other.logs);
    }
}

impl Pipeline<'_> {
    /// Runs on the current rayon pool.
    pub fn run(&self, files: Vec<Found>) -> Analysis {
        // Files are read side by side, in rounds that bound the digests held at once. Two copies of one log must see
        // each other's bookmarks, and executions are listed in order, so those runs take one file at a time.
        const FILES_PER_THREAD: usize = 8;
        let is_ordered = self.bookmarks.is_some() || self.settings.digest.lists_executions;
        let round_size = if is_ordered { 1 } else { FILES_PER_THREAD * rayon::current_num_threads() };
        let (mut all, mut files) = (Analysis::default(), (0..).zip(files).peekable());
        while files.peek().is_some() {
            let round: Vec<_> = files.by_ref().take(round_size).collect();
            let parts: Vec<_> =
                round.into_par_iter().with_max_len(1).map(|(index, found)| self.file(index, found)).collect();
            parts.into_iter().for_each(|part| all.add(part));
        }
        all
    }

    fn file(&self, index: u32, found: Found) -> Analysis {
        let (mut analysis, is_named) = (Analysis::default(), found.is_named);
        Opener { encoding: self.settings.encoding, progress: self.progress }.open(
            found,
            &mut |name, is_member, source| {
                let position = Position { file: index, member: analysis.logs.len() as u32, line: 0 };
                analysis.add(self.source(source, Log::new(name, position, is_named && !is_member)));
            },
        );
        analysis
    }

    pub fn source(&self, source: Result<Source, OpenError>, mut log: Log) -> Analysis {
        let digest =
            source.map_err(Problem::from).and_then(|source| self.log(source, &mut log)).unwrap_or_else(|problem| {
                log.problems.push(problem);
                Digest::default()
            });
        Analysis { digest, logs: vec![log] }
    }
}
