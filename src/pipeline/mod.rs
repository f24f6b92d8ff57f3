//! Joins the stages: files to blocks, blocks to events, events to one digest for each server.

mod application;
mod assess;
mod log;
mod snapshots;
mod wrapped;

use std::sync::{Mutex, PoisonError};

use encoding_rs::Encoding;
use rayon::prelude::*;

use crate::engine::Engine;
use crate::input::{Found, OpenError, Opener, Progress, Source};
use crate::limits::MAX_RECORD_BYTES;
use crate::sources::outcome::{Log, Problem};
use crate::sources::slow_log::digest::{self, Execution, Position};
use crate::sources::slow_log::parse::{self, Format};
use crate::state::{Bookmarks, Exports, InputPlace, may_share_server};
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

impl Reading {
    fn merge(&mut self, other: Self) {
        self.series.merge(other.series);
        self.logs.extend(other.logs);
    }
}

/// A file with its place on the command line.
type NumberedFile = (u32, Found);

/// One reading of one input.
struct Visit<'a> {
    place: InputPlace,
    exports: &'a Mutex<Exports>,
    /// No other file of the same server is being read at the same time.
    is_in_order: bool,
    /// Set for the second reading of a syslog that two engines write to.
    second_engine: Option<Engine>,
    /// The input may repeat the rows of another export, so it was left until it can be read in order.
    is_postponed: bool,
    /// The input needs a second reading for this engine.
    unread_engine: Option<Engine>,
}

impl<'a> Visit<'a> {
    fn new(place: &Place, exports: &'a Mutex<Exports>, is_in_order: bool) -> Self {
        let place = input_place(place);
        Self { place, exports, is_in_order, second_engine: None, is_postponed: false, unread_engine: None }
    }
}

fn input_place(place: &Place) -> InputPlace {
    InputPlace::new(&place.sorted_under().0, &place.series)
}

/// Works on `items` side by side, in rounds that bound the digests held at once. `take` gets the results in order.
fn in_rounds<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync, mut take: impl FnMut(R)) {
    const ITEMS_PER_THREAD: usize = 8;
    let mut items = items.into_iter().peekable();
    while items.peek().is_some() {
        let round: Vec<T> = items.by_ref().take(ITEMS_PER_THREAD * rayon::current_num_threads()).collect();
        round.into_par_iter().with_max_len(1).map(&work).collect::<Vec<R>>().into_iter().for_each(&mut take);
    }
}

impl Pipeline<'_> {
    /// Runs on the current rayon pool.
    pub fn run(&self, files: Vec<Found>) -> Analysis {
        // Reading in the order of the paths makes the result the same for any order on the command line.
        let mut files: Vec<NumberedFile> = (0..).zip(files).collect();
        files.sort_by(|(_, a), (_, b)| a.path.cmp(&b.path));
        let mut exports = Exports::default();
        if let Some(mut marks) = self.marks() {
            let known_places = marks.known_places();
            files.sort_by_cached_key(|(_, found)| !known_places.contains(&self.place_of(found)));
            exports = std::mem::take(&mut marks.exports);
            exports.expect(files.iter().map(|(_, found)| self.place_of(found)));
        }
        let exports = Mutex::new(exports);
        // Two copies of one log must see each other's bookmarks, and executions are listed in order.
        let is_ordered = self.bookmarks.is_some() || self.settings.digest.lists_executions || files.len() == 1;
        let all = if is_ordered { self.in_order(files, &exports) } else { self.side_by_side(files, &exports) };
        if let Some(mut marks) = self.marks() {
            marks.exports = exports.into_inner().unwrap_or_else(PoisonError::into_inner);
        }
        self.finish(all)
    }

    /// Reads inputs that are already open, as if they were files of one folder.
    pub fn run_on(&self, sources: Vec<Source>) -> Analysis {
        let mut reading = Reading::default();
        let exports = Mutex::default();
        for (file, source) in (0..).zip(sources) {
            let log = Log::new("log", Position { file, ..Position::default() }, true);
            let place = Place::of(&log.name, None);
            self.add(&mut reading, Ok(source), log, &mut Visit::new(&place, &exports, true), place);
        }
        self.finish(reading)
    }

    fn place_of(&self, found: &Found) -> InputPlace {
        input_place(&self.naming.place(&found.path.to_string_lossy(), found.root.as_deref()))
    }

    fn in_order(&self, files: Vec<NumberedFile>, exports: &Mutex<Exports>) -> Reading {
        let mut all = Reading::default();
        files.into_iter().filter_map(|file| self.file(file, exports, true).ok()).for_each(|part| all.merge(part));
        all
    }

    /// Which of two exports counts their shared rows must not depend on the threads. So exports come after the other
    /// files, in order within each server's folder.
    fn side_by_side(&self, files: Vec<NumberedFile>, exports: &Mutex<Exports>) -> Reading {
        let mut all = Reading::default();
        let mut postponed = Vec::new();
        let read = |file| self.file(file, exports, false);
        in_rounds(files, read, |result| match result {
            Ok(part) => all.merge(part),
            Err(file) => postponed.push((self.place_of(&file.1).folder, file)),
        });
        postponed.sort_by(|(folder, _), (other, _)| folder.cmp(other));
        let mut servers = Vec::<(String, Vec<NumberedFile>)>::new();
        for (folder, file) in postponed {
            match servers.last_mut().filter(|(top_folder, _)| may_share_server(top_folder, &folder)) {
                Some((_, files)) => files.push(file),
                None => servers.push((folder, vec![file])),
            }
        }
        servers.iter_mut().for_each(|(_, files)| files.sort_by(|(_, a), (_, b)| a.path.cmp(&b.path)));
        in_rounds(servers, |(_, files)| self.in_order(files, exports), |part| all.merge(part));
        all
    }

    /// Gives the file back if it must be read in order, and `is_in_order` is not set.
    fn file(&self, file: NumberedFile, exports: &Mutex<Exports>, is_in_order: bool) -> Result<Reading, NumberedFile> {
        let (index, found) = file;
        let reopened = found.reopened();
        if reopened.is_none() && !is_in_order {
            return Err((index, found));
        }
        let mut reading = Reading::default();
        let first_visit = |place: &Place, earlier: &[Option<Visit>]| {
            let is_postponed =
                earlier.last().is_some_and(|visit| visit.as_ref().is_none_or(|visit| visit.is_postponed));
            (!is_postponed).then(|| Visit::new(place, exports, is_in_order))
        };
        let visits = self.open((index, found), &mut reading, first_visit);
        let Some(reopened) = reopened else { return Ok(reading) };
        if visits.iter().flatten().any(|visit| visit.is_postponed) {
            return Err((index, reopened));
        }
        if visits.iter().flatten().any(|visit| visit.unread_engine.is_some()) {
            self.open((index, reopened), &mut reading, |place, earlier| {
                let engine = visits.get(earlier.len())?.as_ref()?.unread_engine?;
                Some(Visit { second_engine: Some(engine), ..Visit::new(place, exports, true) })
            });
        }
        Ok(reading)
    }

    /// Reads each text of a file for which `plan` gives a visit. That gets the visits of the texts before it.
    fn open<'e>(
        &self,
        (index, found): NumberedFile,
        reading: &mut Reading,
        plan: impl Fn(&Place, &[Option<Visit>]) -> Option<Visit<'e>>,
    ) -> Vec<Option<Visit<'e>>> {
        let is_named = found.is_named;
        let root = found.root.clone();
        let mut visits = Vec::new();
        let opener = Opener { encoding: self.settings.encoding, progress: self.progress };
        opener.open(found, &mut |name, is_member, source| {
            let place = self.naming.place(name, root.as_deref());
            let mut visit = plan(&place, &visits);
            if let Some(visit) = &mut visit {
                let position = Position { file: index, member: reading.logs.len() as u32, line: 0 };
                self.add(reading, source, Log::new(name, position, is_named && !is_member), visit, place);
            }
            visits.push(visit);
        });
        visits
    }

    fn add(
        &self,
        reading: &mut Reading,
        source: Result<Source, OpenError>,
        mut log: Log,
        visit: &mut Visit,
        place: Place,
    ) {
        if let Some(mut marks) = self.marks() {
            marks.start_input(visit.place.clone(), visit.second_engine.is_some());
        }
        match source.map_err(Problem::from).and_then(|source| self.log(source, visit, &mut log)) {
            Ok(hosts) => hosts.into_iter().for_each(|host| reading.series.add(&log, &place, host)),
            // Some line only looked like a second engine's.
            Err(Problem::NotALog(_)) if visit.second_engine.is_some() => return,
            Err(problem) => log.problems.push(problem),
        }
        reading.logs.push((log, place));
    }

    fn finish(&self, Reading { series, mut logs }: Reading) -> Analysis {
        logs.sort_by_key(|(log, _)| log.position);
        identify(series, logs, self.naming)
    }
}
