//! Gives the streams that lack a date or a zone those that the files beside them show.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::file_names::differ_only_in_numbers;
use super::identity::{hash_of, instances, precise_records};
use super::series::{LogSeries, Piece};
use crate::measures::{DAY_US, SECOND_US};
use crate::sources::application::log::{DISORDER_US, Dating, Lifecycle, Phase, Stream, Timed, ZONE_STEP, floor};
use crate::topology::places::Folder;

const HOUR_US: i64 = 3600 * SECOND_US;
const ZONE_STEP_US: i64 = ZONE_STEP.as_micros() as i64;
/// No zone is further from UTC than this.
const EASTERNMOST_US: i64 = 14 * HOUR_US;
/// A log that ends this long before a dump is still that day's, and not the next day's.
const QUIET_US: i64 = 6 * HOUR_US;
/// A file's time of modification follows its last record within this time, unless the file was copied.
const FLUSH_US: i64 = 5 * SECOND_US;
/// This many of a stream's records are looked for in the other files.
const PROBES: usize = 16;

#[derive(Clone)]
pub struct TimeSettings {
    /// The zone of `--timezone`.
    pub zone: Option<TimeZone>,
    /// The time between `--since` and `--until`.
    pub period: Range<i64>,
    pub now_us: i64,
}

/// The times of the snapshots in each folder.
pub type SnapshotTimes = BTreeMap<Folder, i64>;

pub fn date(pieces: &mut [Piece], known: &mut [LogSeries], snapshots: &SnapshotTimes, settings: &TimeSettings) {
    let zone = settings.zone.as_ref();
    pieces.sort_by(|one, other| one.home().cmp(other.home()));
    for beside in pieces.chunk_by_mut(|one, other| one.home() == other.home()) {
        let is_uncertain = |piece: &Piece| {
            piece.stream.clock.dating == Dating::Missing || (zone.is_none() && lacks_zone(&piece.stream))
        };
        align(beside, is_uncertain, |_| true);
    }
    if zone.is_none() {
        adopt_zones(pieces, known);
    }
    for beside in pieces.chunk_by_mut(|one, other| one.home() == other.home()) {
        let home = beside[0].home().to_vec();
        let known: Vec<&LogSeries> = known.iter().filter(|series| series.home() == home).collect();
        let snapshot_us = (0..=home.len()).rev().find_map(|depth| snapshots.get(&home[..depth]));
        infer_days(beside, &known, snapshot_us.or(snapshots.values().max()).copied(), zone);
        align_with_longest(beside);
        place_repeated_hours(beside, &known);
    }
}

fn lacks_zone(stream: &Stream) -> bool {
    stream.clock.has_assumed_zone && stream.clock.offset_us.is_none()
}

/// What a record says, and its time within a quarter of an hour, which is the same in every zone.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trace {
    Millisecond(u64, i64),
    /// Only a scheduler's start or stop is rare enough to be known by its second.
    Second(u64, i64),
}

/// Each trace has the time that it was made from.
fn traces(stream: &Stream, is_by_second: bool) -> Vec<(Trace, i64)> {
    let by_millisecond = |(hash, at_us): (u64, i64)| (Trace::Millisecond(hash, at_us.rem_euclid(ZONE_STEP_US)), at_us);
    let by_second = |message: &Timed<Lifecycle>| {
        let at_us = floor(message.at_us?, SECOND_US);
        Some((Trace::Second(hash_of(&message.fact), at_us.rem_euclid(ZONE_STEP_US)), at_us))
    };
    match is_by_second {
        true => stream.lifecycle.iter().filter_map(by_second).collect(),
        false => precise_records(stream).map(by_millisecond).collect(),
    }
}

/// Moves each stream that `is_uncertain` to where one that `is_reference` has the same records, as another file of its
/// process does.
fn align(pieces: &mut [Piece], is_uncertain: impl Fn(&Piece) -> bool, is_reference: impl Fn(&Piece) -> bool) {
    let (uncertain, others): (Vec<_>, Vec<_>) = pieces.iter_mut().partition(|piece| is_uncertain(piece));
    if uncertain.is_empty() {
        return;
    }
    let mut times = BTreeMap::<_, Vec<_>>::new();
    // Two logs in whole seconds have one layout, and so one zone.
    for Piece { stream, .. } in others.into_iter().filter(|piece| is_reference(piece) && !piece.stream.is_imprecise) {
        for (trace, at_us) in [false, true].into_iter().flat_map(|is_by_second| traces(stream, is_by_second)) {
            times.entry(trace).or_default().push((at_us, stream.clock));
        }
    }
    for Piece { stream, .. } in uncertain {
        let has_date = stream.clock.dating <= Dating::AssumedOrder;
        let mut probes = traces(stream, stream.is_imprecise);
        probes.truncate(PROBES);
        let mut votes = BTreeMap::new();
        for (trace, at_us) in &probes {
            for &(other_us, clock) in times.get(trace).into_iter().flatten() {
                votes.entry(other_us - at_us).or_insert((0, clock)).0 += 1;
            }
        }
        votes.retain(|shift_us, (votes, _)| {
            2 * *votes > probes.len() && (!has_date || shift_us.abs() <= EASTERNMOST_US)
        });
        let Some((shift_us, (_, clock))) = votes.into_iter().max_by_key(|(_, (votes, _))| *votes) else { continue };
        stream.move_times(|at_us| at_us + shift_us);
        let ahead_us = (EASTERNMOST_US + shift_us).rem_euclid(DAY_US);
        stream.clock.offset_us = stream.clock.offset_us.or(clock.offset_us.map(|_| EASTERNMOST_US - ahead_us));
        stream.clock.has_assumed_zone &= clock.has_assumed_zone;
        stream.clock.dating = if has_date { stream.clock.dating } else { clock.dating };
    }
}

/// What two streams can have in common that suggests one zone, the surest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Kinship {
    Series(Folder, String, String),
    Instance(String),
    Stem(Folder, String),
    Home(Folder),
}

fn kinships(home: &[String], name: &str, stem: String, stream: &Stream) -> Vec<Kinship> {
    let mut all = vec![Kinship::Series(home.to_vec(), name.to_owned(), stream.sender.clone())];
    all.extend(instances(stream).into_keys().map(Kinship::Instance));
    all.extend([Kinship::Stem(home.to_vec(), stem), Kinship::Home(home.to_vec())]);
    all
}

/// jstack and many layouts write the local time without its zone, which another file of the node may have.
fn adopt_zones(pieces: &mut [Piece], known: &mut [LogSeries]) {
    let of_pieces = pieces
        .iter_mut()
        .map(|piece| (kinships(piece.home(), &piece.name, piece.stem(), &piece.stream), &mut piece.stream));
    let of_known = known
        .iter_mut()
        .map(|series| (kinships(series.home(), &series.name, series.stem(), &series.stream), &mut series.stream));
    let (without, mut with): (Vec<_>, Vec<_>) = of_pieces.chain(of_known).partition(|(_, stream)| lacks_zone(stream));
    // The offset changes with summer time, so the newest one wins.
    with.sort_by_key(|(_, stream)| stream.span.last());
    let mut offsets_us = BTreeMap::new();
    for (kinships, stream) in with {
        offsets_us.extend(kinships.into_iter().filter_map(|kinship| Some((kinship, stream.clock.offset_us?))));
    }
    for (kinships, stream) in without {
        let Some((kinship, &offset_us)) = kinships.iter().find_map(|kinship| offsets_us.get_key_value(kinship)) else {
            continue;
        };
        stream.move_times(|at_us| at_us - offset_us);
        stream.clock.offset_us = Some(offset_us);
        stream.clock.has_assumed_zone = matches!(kinship, Kinship::Home(_));
    }
}

/// The shift by whole days that brings `at_us` as close before `limit_us` as it can get.
fn days_up_to(at_us: i64, limit_us: i64) -> i64 {
    (limit_us - at_us).div_euclid(DAY_US) * DAY_US
}

/// What can date one stream. All are read on that stream's clock.
struct Hints {
    modified_us: Option<i64>,
    /// The start of the next file of the same series.
    next_us: Option<i64>,
    /// When the files were collected, by the dumps and snapshots beside it.
    collected_us: Option<i64>,
    knows_zone: bool,
}

impl Hints {
    fn shift_us(&self, first_us: i64, last_us: i64) -> Option<i64> {
        let by_modification = self.modified_us.map(|modified_us| {
            let step_us = if self.knows_zone { DAY_US } else { ZONE_STEP_US };
            // A file system may round the time down to the second, and a zip archive to two.
            let is_kept = (modified_us - last_us + FLUSH_US / 2).rem_euclid(step_us) <= FLUSH_US;
            let slack_us = if is_kept && !self.knows_zone { EASTERNMOST_US } else { 0 };
            (is_kept, days_up_to(last_us, modified_us + slack_us + FLUSH_US))
        });
        let by_next = self.next_us.map(|next_us| days_up_to(last_us, next_us + DISORDER_US));
        let by_collection = self.collected_us.map(|collected_us| {
            let before_us = days_up_to(last_us, collected_us);
            let goes_past = first_us + before_us + DAY_US <= collected_us + HOUR_US;
            let is_next_day = collected_us - (last_us + before_us) > QUIET_US && goes_past;
            before_us + if is_next_day { DAY_US } else { 0 }
        });
        let surely = by_modification.filter(|(is_kept, _)| *is_kept).map(|(_, shift_us)| shift_us);
        surely.or(by_next).or(by_collection).or(by_modification.map(|(_, shift_us)| shift_us))
    }
}

fn wall_us(at_us: i64, zone: Option<&TimeZone>) -> i64 {
    let offset = zone.zip(Timestamp::from_microsecond(at_us).ok()).map(|(zone, at)| zone.to_offset(at));
    at_us + i64::from(offset.unwrap_or(Offset::UTC).seconds()) * SECOND_US
}

fn from_wall_us(wall_us: i64, zone: Option<&TimeZone>) -> i64 {
    let in_zone =
        |zone: &TimeZone| zone.to_timestamp(Offset::UTC.to_datetime(Timestamp::from_microsecond(wall_us).ok()?)).ok();
    zone.and_then(in_zone).map_or(wall_us, Timestamp::as_microsecond)
}

/// `pieces` and `known` are those of one folder.
fn infer_days(pieces: &mut [Piece], known: &[&LogSeries], snapshot_us: Option<i64>, zone: Option<&TimeZone>) {
    let is_dated = |piece: &&Piece| piece.stream.clock.dating != Dating::Missing;
    let dump_us =
        pieces.iter().filter(is_dated).flat_map(|piece| &piece.stream.dumps).filter_map(|dump| dump.at_us).max();
    let mut next_us = BTreeMap::new();
    pieces.sort_by_key(|piece| {
        (piece.rotation_number, Reverse(piece.modified_us), Reverse(piece.stream.span.length_us()))
    });
    let undated: Vec<usize> = (0..pieces.len()).filter(|&index| !is_dated(&&pieces[index])).collect();
    for &index in &undated {
        let Piece { name, modified_us, is_resumed, rotation_number, stream, .. } = &mut pieces[index];
        let Some((first_us, last_us)) = stream.span.bounds() else { continue };
        let zone = zone.filter(|_| stream.clock.offset_us.is_none());
        let key = (name.clone(), stream.sender.clone());
        let newer = next_us.get(&key).filter(|(number, _)| *number < *rotation_number);
        let hints = Hints {
            modified_us: modified_us.map(|at_us| wall_us(at_us, zone)),
            next_us: newer.map(|&(_, at_us)| at_us),
            collected_us: dump_us.or(snapshot_us).map(|at_us| wall_us(at_us, zone)),
            knows_zone: zone.is_some() || stream.clock.offset_us.is_some(),
        };
        let Some(mut shift_us) = hints.shift_us(first_us, last_us) else { continue };
        let earlier =
            known.iter().filter(|series| *is_resumed && (&series.name, &series.stream.sender) == (&key.0, &key.1));
        if let Some(read_until_us) = earlier.filter_map(|series| series.stream.span.last()).max() {
            shift_us = shift_us.max(days_up_to(first_us, wall_us(read_until_us, zone) - DISORDER_US) + DAY_US);
        }
        next_us.insert(key, (*rotation_number, first_us + shift_us));
        stream.move_times(|at_us| from_wall_us(at_us + shift_us, zone));
        stream.clock.dating = Dating::Inferred;
    }
}

/// A file of errors can end days before the file with all levels does, and so be dated wrongly by itself. And a process can
/// write two files in two zones without naming either.
fn align_with_longest(pieces: &mut [Piece]) {
    let is_uncertain = |piece: &Piece| piece.stream.clock.dating == Dating::Inferred || lacks_zone(&piece.stream);
    let dated = pieces.iter().filter(|piece| piece.stream.clock.dating != Dating::Missing && is_uncertain(piece));
    let longest = dated.max_by_key(|piece| (!piece.stream.is_imprecise, piece.stream.span.length_us()));
    let Some((name, stem)) = longest.map(|piece| (piece.name.clone(), piece.stem())) else { return };
    let may_be_its_copy = |piece: &Piece| piece.name != name && !differ_only_in_numbers(&piece.stem(), &stem);
    align(pieces, |piece| is_uncertain(piece) && may_be_its_copy(piece), |piece| piece.name == name);
}

/// A stream that starts in the hour that occurs twice was put into the first. It is in the second if it follows a stream that
/// ends later in the first: one of its own series, or one whose scheduler shut down there and has the same id.
fn place_repeated_hours(pieces: &mut [Piece], known: &[&LogSeries]) {
    for index in 0..pieces.len() {
        let Piece { name, stream, .. } = &pieces[index];
        let Some((hour, first_us)) = stream.repeated_hour.clone().zip(stream.span.first()) else { continue };
        let length_us = hour.end - hour.start;
        let is_before = |(other_name, other): (&String, &Stream)| {
            let ends_later = other
                .span
                .last()
                .is_some_and(|last_us| (first_us + DISORDER_US..hour.end + length_us).contains(&last_us));
            let stop = other.lifecycle.last().map(|message| &message.fact).filter(|last| last.phase == Phase::Stopped);
            let start = stream.lifecycle.first().map(|message| &message.fact).filter(|first| first.phase.is_start());
            let is_restarted = stop
                .zip(start)
                .is_some_and(|(stop, start)| (&stop.scheduler, &stop.node) == (&start.scheduler, &start.node));
            let is_same_series = (other_name, &other.sender) == (name, &stream.sender);
            ends_later && other.span.first() < Some(hour.start) && (is_same_series || is_restarted)
        };
        let mut others = pieces
            .iter()
            .map(|piece| (&piece.name, &piece.stream))
            .chain(known.iter().map(|series| (&series.name, &series.stream)));
        if others.any(is_before) {
            pieces[index].stream.move_times(|at_us| at_us + if hour.contains(&at_us) { length_us } else { 0 });
        }
    }
}
