//! Puts the streams of rotated files, and of successive nights, one after another.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::file_names::{home, stem};
use crate::measures::{DAY_US, Merge, SECOND_US, Span};
use crate::sources::application::log::Stream;
use crate::sources::slow_log::digest::Position;
use crate::topology::places::Folder;

/// A series whose files no run has met for this long is gone, as is a problem that no input has spoken of.
const KEPT_US: i64 = 30 * DAY_US;
/// Another file of the same process is seldom copied so much later that it shares more moments than these with earlier nights.
const KEPT_MOMENTS: usize = 1000;
/// A dump is compared only with those just before it.
const KEPT_DUMPS: usize = 4;
/// The run before the newest one tells when a state ended, and a few more cover a night of restarts.
const KEPT_LIFECYCLE_MESSAGES: usize = 60;
/// A program starts its pool within this time before its scheduler.
const STARTUP_US: i64 = 600 * SECOND_US;

/// What one sender wrote to a file and its rotated copies. The state and the history keep it from run to run, so that each
/// run knows what the earlier ones have read of a process. This is a stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LogSeries {
    pub folder: Folder,
    /// The name that the rotated copies share.
    pub name: String,
    pub stream: Stream,
    /// The server that its node belongs to. It is empty for a single server without a name.
    pub server: String,
    /// A snapshot of that server has shown the node's instance id.
    pub is_confirmed: bool,
    /// The time of the last run that met one of its files.
    pub met_us: i64,
    /// The time of the last record that an earlier run has read.
    pub known_until_us: Option<i64>,
    #[serde(skip)]
    pub files: Vec<Position>,
    /// The time that this run's records cover.
    #[serde(skip)]
    pub new_span: Span,
    /// When the last process of its node started, if that is known.
    #[serde(skip)]
    pub process_start_us: Option<i64>,
}

/// A stream of this run, with what is known of its file.
pub struct Piece {
    pub folder: Folder,
    /// As in `LogSeries`.
    pub name: String,
    pub file: Position,
    pub rotation_number: u16,
    pub modified_us: Option<i64>,
    /// An earlier run has read the start of its file.
    pub is_resumed: bool,
    pub stream: Stream,
}

fn stem_or_sender(name: &str, stream: &Stream) -> String {
    if stream.sender.is_empty() { stem(name) } else { stream.sender.clone() }
}

impl Piece {
    pub fn home(&self) -> &[String] {
        home(&self.folder)
    }

    pub fn stem(&self) -> String {
        stem_or_sender(&self.name, &self.stream)
    }
}

/// Whether both have a process id, and it is the same.
fn has_same_process_id(earlier: &Stream, later: &Stream) -> bool {
    earlier.process_ids.last().zip(later.process_ids.first()).is_some_and(|(one, other)| one.0 == other.0)
}

impl LogSeries {
    pub fn home(&self) -> &[String] {
        home(&self.folder)
    }

    pub fn stem(&self) -> String {
        stem_or_sender(&self.name, &self.stream)
    }

    /// One process writes one file at a time, so a piece that overlaps the series is a copy or another process's.
    fn is_continued_by(&self, piece: &Piece) -> bool {
        let earlier = &self.stream;
        let later = &piece.stream;
        if !earlier.has_log && !later.has_log {
            return earlier
                .dumps
                .last()
                .is_none_or(|last| later.dumps.iter().any(|dump| dump.may_be_of_same_scheduler(last)));
        }
        let has_other_id =
            !earlier.process_ids.is_empty() && !later.process_ids.is_empty() && !has_same_process_id(earlier, later);
        let goes_on = piece.is_resumed && !has_other_id && self.new_span.first().is_none();
        let is_copy = later.span == earlier.span && later.span.first().is_some();
        goes_on || (!is_copy && later.span.first().is_none_or(|first_us| earlier.span.last() <= Some(first_us)))
    }

    fn append(&mut self, piece: Piece) {
        self.files.push(piece.file);
        self.new_span.merge(&piece.stream.span);
        self.stream.append(piece.stream);
    }

    /// Reduces it to what later runs need.
    pub fn condense(&mut self, now_us: i64) {
        let process_start_us = self.process_start_us;
        let is_met = if self.stream.has_only_dumps() {
            self.stream.dumps.iter().any(|dump| !dump.is_known)
        } else {
            !self.files.is_empty()
        };
        if is_met {
            self.met_us = now_us;
        }
        let stream = &mut self.stream;
        self.known_until_us = stream.span.last();
        let oldest_us = stream.span.last().map(|last_us| last_us - KEPT_US);
        stream.counts.change(|records| {
            records.known = records.all.count;
            true
        });
        stream.counts.condense(KEPT_MOMENTS, process_start_us, oldest_us);
        stream.dumps.drain(..stream.dumps.len().saturating_sub(KEPT_DUMPS));
        stream.dumps.iter_mut().for_each(|dump| dump.is_known = true);
        let of_earlier_processes =
            stream.lifecycle.iter().take_while(|message| message.at_us < process_start_us).count();
        stream.lifecycle.drain(..of_earlier_processes.saturating_sub(KEPT_LIFECYCLE_MESSAGES));
        let first_kept_us = stream.lifecycle.first().and_then(|message| message.at_us).min(oldest_us);
        let last_id = stream.process_ids.last().map(|(_, span)| *span);
        stream.process_ids.retain(|(_, span)| span.last() >= first_kept_us.max(oldest_us) || Some(*span) == last_id);
        stream.instances.retain(|_, span| span.last() >= oldest_us.min(process_start_us));
        stream.pool_sizes.retain(|size| size.at_us.map(|at_us| at_us + STARTUP_US) >= process_start_us);
    }

    pub fn is_gone(&self, now_us: i64) -> bool {
        now_us.saturating_sub(self.met_us) > KEPT_US
    }
}

/// Adds each piece to the series that it continues, or else as a series of its own.
pub fn chain(mut all: Vec<LogSeries>, mut pieces: Vec<Piece>) -> Vec<LogSeries> {
    let mut by_name = BTreeMap::<_, Vec<usize>>::new();
    for (index, series) in all.iter().enumerate() {
        by_name
            .entry((series.folder.clone(), series.name.clone(), series.stream.sender.clone()))
            .or_default()
            .push(index);
    }
    pieces
        .sort_by_key(|piece| (piece.stream.span.bounds(), !piece.is_resumed, std::cmp::Reverse(piece.rotation_number)));
    for piece in pieces {
        let indexes =
            by_name.entry((piece.folder.clone(), piece.name.clone(), piece.stream.sender.clone())).or_default();
        let continued = indexes.iter().copied().filter(|&index| all[index].is_continued_by(&piece));
        let likeness =
            |&index: &usize| (has_same_process_id(&all[index].stream, &piece.stream), all[index].stream.span.last());
        let index = continued.max_by_key(likeness).unwrap_or_else(|| {
            let stream = Stream { sender: piece.stream.sender.clone(), ..Stream::default() };
            all.push(LogSeries {
                folder: piece.folder.clone(),
                name: piece.name.clone(),
                stream,
                ..LogSeries::default()
            });
            indexes.push(all.len() - 1);
            all.len() - 1
        });
        all[index].append(piece);
    }
    all
}
