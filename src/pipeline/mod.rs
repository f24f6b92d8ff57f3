//! Joins the stages: files to blocks, blocks to events, events to one digest for each server.

mod application;
mod assess;
mod log;
mod snapshots;
mod visit;
mod wrapped;

use std::collections::BTreeSet;
use std::io;
use std::sync::{Mutex, PoisonError};

use encoding_rs::Encoding;
use rayon::prelude::*;

use self::visit::{Part, Visit};
use crate::input::{Found, OpenError, Opener, Progress, Source};
use crate::limits::MAX_RECORD_BYTES;
use crate::sources::outcome::{Input, Problem};
use crate::sources::slow_log::digest::{self, Execution, Position};
use crate::sources::slow_log::parse::{self, Format};
use crate::state::{Bookmarks, Exports, InputPlace, may_share_server};
use crate::topology::places::Place;
use crate::topology::series::AllSeries;
use crate::topology::{Analysis, Naming, TimeSettings, identify};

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
struct ReadLogs {
    series: AllSeries,
    logs: Vec<(Input, Place)>,
}

impl ReadLogs {
    fn merge(&mut self, other: Self) {
        self.series.merge(other.series);
        self.logs.extend(other.logs);
    }
}

/// A file with its place on the command line.
type NumberedFile = (u32, Found);

/// One text of a file or an archive.
struct NamedText<'a> {
    name: &'a str,
    /// The number of its file on the command line.
    file: u32,
    is_named: bool,
    place: Place,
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
        let mut read = ReadLogs::default();
        let exports = Mutex::default();
        for (file, source) in (0..).zip(sources) {
            let input = NamedText { name: "log", file, is_named: true, place: Place::of("log", None) };
            self.add(&mut read, Ok(source), &input, &mut Visit::new(input_place(&input.place), &exports, true));
        }
        self.finish(read)
    }

    fn place_of(&self, found: &Found) -> InputPlace {
        input_place(&self.naming.place(&found.path.to_string_lossy(), found.root.as_deref()))
    }

    fn in_order(&self, files: Vec<NumberedFile>, exports: &Mutex<Exports>) -> ReadLogs {
        let mut all = ReadLogs::default();
        files.into_iter().filter_map(|file| self.file(file, exports, true).ok()).for_each(|part| all.merge(part));
        all
    }

    /// Which of two exports counts their shared rows must not depend on the threads. So exports come after the other
    /// files, in order within each server's folder.
    fn side_by_side(&self, files: Vec<NumberedFile>, exports: &Mutex<Exports>) -> ReadLogs {
        let mut all = ReadLogs::default();
        let mut postponed = Vec::new();
        // A server's logs are mostly one folder's. Packing after the last of them keeps a round of large digests small.
        let changes_folder = |pair: &&[NumberedFile]| pair[0].1.path.parent() != pair[1].1.path.parent();
        let last_of_folders: BTreeSet<u32> = files.windows(2).filter(changes_folder).map(|pair| pair[0].0).collect();
        let read = |file: NumberedFile| {
            let is_last = last_of_folders.contains(&file.0);
            let mut part = self.file(file, exports, false)?;
            if is_last {
                part.series.pack();
            }
            Ok(part)
        };
        in_rounds(files, read, |result: Result<_, NumberedFile>| match result {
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
    fn file(&self, file: NumberedFile, exports: &Mutex<Exports>, is_in_order: bool) -> Result<ReadLogs, NumberedFile> {
        let (index, found) = file;
        let reopened = found.reopened();
        if reopened.is_none() && !is_in_order {
            return Err((index, found));
        }
        let mut read = ReadLogs::default();
        let mut is_postponed = false;
        let is_named = found.is_named;
        let root = found.root.clone();
        Opener { encoding: self.settings.encoding, progress: self.progress }.open(
            found,
            &mut |name, is_member, source| {
                if !is_postponed {
                    let place = self.naming.place(name, root.as_deref());
                    let mut visit = Visit::new(input_place(&place), exports, is_in_order);
                    let input = NamedText { name, file: index, is_named: is_named && !is_member, place };
                    self.add(&mut read, source, &input, &mut visit);
                    is_postponed = visit.is_postponed;
                }
            },
        );
        reopened.filter(|_| is_postponed).map_or(Ok(read), |found| Err((index, found)))
    }

    /// Reads one text, and reads it again for each further log that is mixed into it.
    fn add(&self, read: &mut ReadLogs, source: Result<Source, OpenError>, input: &NamedText, visit: &mut Visit) {
        let modified_us = source.as_ref().ok().and_then(|source| source.modified_us);
        let mut add_part = |source: Result<Source, Problem>, visit: &mut Visit| {
            let position = Position { file: input.file, member: read.logs.len() as u32, line: 0 };
            let mut log = Input { modified_us, ..Input::new(input.name, position, input.is_named) };
            match source.and_then(|source| self.log(source, visit, &mut log)) {
                Ok(_) if visit.part == Part::Databases && log.engine.is_none() => return,
                Ok(hosts) => hosts.into_iter().for_each(|host| read.series.add(&log, &input.place, host)),
                // Some lines only looked like those of such a log, and the file has another.
                Err(Problem::NotALog(_)) if visit.part != Part::First => return,
                Err(problem) => log.problems.push(problem),
            }
            read.logs.push((log, input.place.clone()));
        };
        add_part(source.map_err(Problem::from), visit);
        while let Some(text) = visit.next_part() {
            if text.read(|source| add_part(Ok(source), visit)).is_none() {
                add_part(Err(Problem::Unreadable(io::ErrorKind::NotFound.into())), visit);
            }
        }
    }

    fn finish(&self, ReadLogs { series, mut logs }: ReadLogs) -> Analysis {
        logs.sort_by_key(|(log, _)| log.position);
        let times = TimeSettings {
            zone: self.settings.parse.timezone.clone(),
            period: self.settings.digest.period.clone(),
            now_us: self.settings.parse.now.as_microsecond(),
        };
        identify(series, logs, self.naming, &times)
    }
}
