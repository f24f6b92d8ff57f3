//! From the application's files as they were read, and what earlier runs knew of them, to nodes and configurations.

use std::collections::{BTreeMap, BTreeSet};

use super::configurations::{self, Configuration};
use super::dating::{self, SnapshotTimes, TimeSettings};
use super::file_names::{home, may_be_databases, rotation_number};
use super::node::{Node, tell_labels_apart};
use super::series::{self, LogSeries, Piece};
use super::{environments, joining};
use crate::measures::{Merge, Span};
use crate::sources::application::ApplicationFile;
use crate::sources::application::log::{Dating, Stream};
use crate::sources::application::threads::Dump;
use crate::sources::outcome::Input;
use crate::topology::names::only;
use crate::topology::naming::KnownFolders;
use crate::topology::places::{Folder, Place};

pub struct FoundNode {
    pub node: Node,
    pub series: Vec<LogSeries>,
}

pub struct Gathered {
    /// These are in the order of their folders.
    pub nodes: Vec<FoundNode>,
    pub configurations: Vec<Configuration>,
    /// The series of earlier runs whose nodes have no file in this one.
    pub absent: Vec<LogSeries>,
}

impl FoundNode {
    /// None of its files has ever had a known message.
    pub fn is_quiet(&self) -> bool {
        !self.series.iter().any(|series| series.stream.has_shown_quartz)
    }

    pub fn is_applications(&self) -> bool {
        self.series.iter().any(|series| series.stream.is_applications)
    }
}

/// An empty or unreadable file shows no format. Among the application's files it is one of them, and not a server's log.
pub fn adopt_silent_files(logs: &mut [(Input, Place)], known: &KnownFolders) {
    let homes = |is_wanted: fn(&Input) -> bool| -> BTreeSet<Folder> {
        logs.iter().filter(|(log, _)| is_wanted(log)).map(|(_, place)| home(&place.sorted_under().0).to_vec()).collect()
    };
    let of_applications = homes(|log| log.application.is_some());
    let of_databases = homes(|log| log.engine.is_some());
    for (log, place) in logs.iter_mut().filter(|(log, _)| log.engine.is_none() && log.application.is_none()) {
        let (folder, _) = place.sorted_under();
        let is_servers = of_databases.contains(home(&folder))
            || known
                .get(&folder[..])
                .is_some_and(|servers| servers.iter().any(|(_, location)| location.engine.is_some()));
        if of_applications.contains(home(&folder)) && !is_servers && !may_be_databases(&place.series) {
            let is_empty = log.was_read().then(|| ApplicationFile::Log(Vec::new()));
            log.application = log.lost_input().then_some(ApplicationFile::Lost).or(is_empty);
        }
    }
}

pub fn gather(logs: &mut [(Input, Place)], known: &[LogSeries], settings: &TimeSettings) -> Gathered {
    let mut files = BTreeMap::<(Folder, &str), Vec<_>>::new();
    let mut pieces = take_pieces(logs);
    for (log, place) in logs.iter().filter(|(log, _)| log.was_read()) {
        files.entry((place.sorted_under().0, &place.series)).or_default().push(log.position);
    }
    let homes: BTreeSet<&[String]> = files.keys().map(|(folder, _)| home(folder)).collect();
    let mut known = known.to_vec();
    follow_moved_folders(&mut known, logs, &homes);
    let (mut present, mut absent): (Vec<_>, Vec<_>) =
        known.into_iter().partition(|series| homes.contains(series.home()));
    for series in &mut present {
        series.files = files.get(&(series.folder.clone(), &series.name)).cloned().unwrap_or_default();
    }
    dating::date(&mut pieces, &mut present, &snapshot_times(logs), settings);
    pieces.iter_mut().for_each(|piece| apply_period(&mut piece.stream, settings));
    note_times(logs, &pieces, settings);

    let all = series::chain(present, pieces);
    let groups = joining::join(&all);
    let mut all: Vec<Option<LogSeries>> = all.into_iter().map(Some).collect();
    let mut nodes = Vec::new();
    for group in groups {
        let series: Vec<LogSeries> = group.into_iter().filter_map(|index| all[index].take()).collect();
        let node = Node::new(&series, settings.period.start);
        if node.files.is_empty() { absent.extend(series) } else { nodes.push(FoundNode { node, series }) }
    }
    nodes.sort_by_cached_key(|FoundNode { node, .. }| {
        (node.home().to_vec(), node.label.clone(), node.name().to_owned())
    });
    let configurations = configurations::of_files(logs, nodes.iter().map(|found| &found.node));
    for FoundNode { node, .. } in &mut nodes {
        node.configuration = configurations::of_node(node, &configurations).cloned().unwrap_or_default();
    }
    tell_labels_apart(
        &mut nodes.iter_mut().filter(|found| !found.is_quiet()).map(|found| &mut found.node).collect::<Vec<_>>(),
    );
    environments::number(&mut nodes);
    Gathered { nodes, configurations, absent }
}

/// A log whose start has been read, in a folder that is new, has moved there from the only other folder that had such a log.
fn follow_moved_folders(known: &mut [LogSeries], logs: &[(Input, Place)], present_homes: &BTreeSet<&[String]>) {
    let known_homes: BTreeSet<Folder> = known.iter().map(|series| series.home().to_vec()).collect();
    let resumed = logs.iter().filter(|(log, _)| log.is_resumed && log.application.is_some());
    let newcomers: BTreeSet<(Folder, &String)> =
        resumed.map(|(_, place)| (place.sorted_under().0, &place.series)).collect();
    for (folder, name) in newcomers.into_iter().filter(|(folder, _)| !known_homes.contains(home(folder))) {
        let left = known.iter().filter(|series| series.name == *name && !present_homes.contains(series.home()));
        let mut by_likeness = BTreeMap::<usize, BTreeSet<Folder>>::new();
        for series in left {
            let shared_names =
                series.folder.iter().rev().zip(folder.iter().rev()).take_while(|(one, other)| one == other);
            by_likeness.entry(shared_names.count()).or_default().insert(series.folder.clone());
        }
        let Some(old) = by_likeness.pop_last().and_then(|(_, folders)| only(folders)) else { continue };
        known.iter_mut().filter(|series| series.folder == old).for_each(|series| series.folder.clone_from(&folder));
    }
}

fn take_pieces(logs: &mut [(Input, Place)]) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (log, place) in logs {
        let Some(ApplicationFile::Log(streams)) = &mut log.application else { continue };
        let streams = std::mem::take(streams);
        pieces.extend(streams.into_iter().flat_map(by_process).map(|stream| Piece {
            folder: place.sorted_under().0,
            name: place.series.clone(),
            file: log.position,
            rotation_number: rotation_number(&log.file_name()),
            modified_us: log.modified_us,
            is_resumed: log.is_resumed,
            stream,
        }));
    }
    pieces
}

/// People paste the dumps of several processes into one file.
fn by_process(mut stream: Stream) -> Vec<Stream> {
    if !stream.has_only_dumps() {
        // A log whose layout has no level is a log all the same.
        stream.has_log |= !stream.has_shown_quartz && stream.span.first().is_some();
        return vec![stream];
    }
    let mut processes = Vec::<Vec<Dump>>::new();
    for dump in std::mem::take(&mut stream.dumps) {
        let is_same = |dumps: &Vec<Dump>| match dumps.iter().rfind(|other| other.scheduler == dump.scheduler) {
            Some(other) => other.may_be_of_same_scheduler(&dump),
            None => dumps.last().is_some_and(|other| other.at_us == dump.at_us),
        };
        match processes.iter().rposition(is_same) {
            Some(index) => processes[index].push(dump),
            None => processes.push(vec![dump]),
        }
    }
    let of_process = |dumps| Stream {
        sender: stream.sender.clone(),
        clock: stream.clock,
        is_partial: stream.is_partial,
        ..Stream::of_dumps(dumps)
    };
    processes.into_iter().map(of_process).collect()
}

fn snapshot_times(logs: &[(Input, Place)]) -> SnapshotTimes {
    let mut times = SnapshotTimes::new();
    for (log, place) in logs.iter().filter(|(log, _)| log.is_snapshot()) {
        if let Some(last_us) = log.totals.span.last() {
            times
                .entry(place.sorted_under().0)
                .and_modify(|newest_us| *newest_us = last_us.max(*newest_us))
                .or_insert(last_us);
        }
    }
    times
}

/// The reader has applied `--since` and `--until` to the records that had a date.
fn apply_period(stream: &mut Stream, TimeSettings { period, .. }: &TimeSettings) {
    if stream.clock.dating != Dating::Inferred {
        return;
    }
    let is_before_end = |at_us: Option<i64>| at_us.is_none_or(|at_us| at_us < period.end);
    stream.counts.change(|records| {
        if records.all.span.last().is_some_and(|last_us| last_us < period.start) {
            records.known = records.all.count;
        }
        is_before_end(records.all.span.first())
    });
    stream.lifecycle.retain(|message| is_before_end(message.at_us));
    stream.process_ids.retain(|(_, span)| is_before_end(span.first()));
    stream.span = stream.span.within(&(i64::MIN..period.end));
}

/// Tells each input the time that it covers, and what had to be assumed for that.
fn note_times(logs: &mut [(Input, Place)], pieces: &[Piece], settings: &TimeSettings) {
    let mut streams = BTreeMap::<_, Vec<&Stream>>::new();
    pieces.iter().for_each(|piece| streams.entry(piece.file).or_default().push(&piece.stream));
    for (log, _) in logs {
        let Some(streams) = streams.get(&log.position) else { continue };
        let dated = streams.iter().filter(|stream| stream.clock.dating != Dating::Missing);
        log.totals.span.merge(&Span::sum(dated.map(|stream| &stream.span)).within(&settings.period));
        log.assumed.zone |= streams.iter().any(|stream| stream.clock.has_assumed_zone);
        log.dating = streams.iter().map(|stream| stream.clock.dating).max().unwrap_or_default();
    }
}
