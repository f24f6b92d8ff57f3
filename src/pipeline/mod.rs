//! Joins the stages: files to blocks, blocks to events, events to one digest for each server.

mod application;
mod assess;
mod log;
mod snapshots;

use std::sync::Mutex;

use encoding_rs::Encoding;
use rayon::prelude::*;

use crate::input::{Found, OpenError, Opener, Progress, Source};
use crate::limits::MAX_RECORD_BYTES;
use crate::sources::outcome::{Log, Problem};
use crate::sources::slow_log::digest::{self, Execution, Position};
use crate::sources::slow_log::parse::{self, Format};
use crate::state::{Bookmarks, InputPlace};
use crate::topology::places::Place;
use crate::topology::series::AllSeries;
use crate::topology::{Analysis, Naming, identify};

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
    pub naming: &'a Naming,
    pub progress: Progress<'a>,
    /// With bookmarks only what is new is read, and they move on.
    pub bookmarks: Option<&'a Mutex<Bookmarks>>,
    /// Takes each Quartz execution with the name of its log, if the digest's settings list them.
    pub on_execution: &'a (dyn Fn(&str, Execution) + Sync),
}

/// The logs that have been read so far.
#[derive(Default)]
struct Reading {
    series: AllSeries,
    logs: Vec<(Log, Place)>,
}

fn input_place(place: &Place) -> InputPlace {
    InputPlace::new(&place.sorted_under().0, &place.series)
}

impl Pipeline<'_> {
    /// Runs on the current rayon pool.
    pub fn run(&self, files: Vec<Found>) -> Analysis {
        // Files are read side by side, in rounds that bound the digests held at once. Two copies of one log must see
        // each other's bookmarks, and executions are listed in order, so those runs take one file at a time.
        const FILES_PER_THREAD: usize = 8;
        let is_ordered = self.bookmarks.is_some() || self.settings.digest.lists_executions;
        let round_size = if is_ordered { 1 } else { FILES_PER_THREAD * rayon::current_num_threads() };
        // Reading in the order of the paths makes the result the same for any order on the command line.
        let mut files: Vec<(u32, Found)> = (0..).zip(files).collect();
        files.sort_by(|(_, a), (_, b)| a.path.cmp(&b.path));
        if let Some(known_places) = self.marks().map(|marks| marks.known_places()) {
            files.sort_by_cached_key(|(_, found)| !known_places.contains(&self.place_of(found)));
        }
        let (mut all, mut files) = (Reading::default(), files.into_iter().peekable());
        while files.peek().is_some() {
            let round: Vec<_> = files.by_ref().take(round_size).collect();
            let parts: Vec<_> =
                round.into_par_iter().with_max_len(1).map(|(index, found)| self.file(index, found)).collect();
            for part in parts {
                all.series.merge(part.series);
                all.logs.extend(part.logs);
            }
        }
        self.finish(all)
    }

    /// Reads inputs that are already open, as if they were files of one folder.
    pub fn run_on(&self, sources: Vec<Source>) -> Analysis {
        let mut reading = Reading::default();
        for (file, source) in (0..).zip(sources) {
            let log = Log::new("log", Position { file, ..Position::default() }, true);
            let place = Place::of(&log.name, None);
            self.add(&mut reading, Ok(source), log, place);
        }
        self.finish(reading)
    }

    fn place_of(&self, found: &Found) -> InputPlace {
        input_place(&self.naming.place(&found.path.to_string_lossy(), found.root.as_deref()))
    }

    fn file(&self, index: u32, found: Found) -> Reading {
        let (mut reading, is_named, root) = (Reading::default(), found.is_named, found.root.clone());
        Opener { encoding: self.settings.encoding, progress: self.progress }.open(
            found,
            &mut |name, is_member, source| {
                let position = Position { file: index, member: reading.logs.len() as u32, line: 0 };
                let log = Log::new(name, position, is_named && !is_member);
                self.add(&mut reading, source, log, self.naming.place(name, root.as_deref()));
            },
        );
        reading
    }

    fn add(&self, reading: &mut Reading, source: Result<Source, OpenError>, mut log: Log, place: Place) {
        if let Some(mut marks) = self.marks() {
            marks.start_input(input_place(&place));
        }
        match source.map_err(Problem::from).and_then(|source| self.log(source, &mut log)) {
            Ok(hosts) => hosts.into_iter().for_each(|host| reading.series.add(&log, &place, host)),
            Err(problem) => log.problems.push(problem),
        }
        reading.logs.push((log, place));
    }

    fn finish(&self, Reading { series, mut logs }: Reading) -> Analysis {
        logs.sort_by_key(|(log, _)| log.position);
        identify(series, logs, self.naming)
    }
}
