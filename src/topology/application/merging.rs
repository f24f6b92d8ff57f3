//! Makes one stream of a node's files. A record that stands in several of them counts once.

use std::collections::{BTreeMap, BTreeSet};

use super::identity::is_precise;
use crate::measures::{Merge, SECOND_US, Span};
use crate::sources::application::log::{
    Burst, Level, Lifecycle, Moment, Records, Sign, SignCounts, Step, Stream, Timed, floor,
};
use crate::sources::application::threads::Dump;

/// The messages of all the files. Those of one file keep its order, even where its clock was set back.
pub fn lifecycle(streams: &[&Stream]) -> Vec<Timed<Lifecycle>> {
    let mut streams = streams.to_vec();
    // A console without times repeats what a file has with them.
    let has_times = |stream: &&Stream| stream.lifecycle.iter().any(|message| message.at_us.is_some());
    if streams.iter().any(has_times) {
        streams.retain(has_times);
    }
    streams.sort_by_key(|stream| (stream.is_imprecise, std::cmp::Reverse(stream.lifecycle.len())));
    let second = |message: &Timed<Lifecycle>| message.at_us.map(|at_us| at_us.div_euclid(SECOND_US));
    let mut seen = BTreeSet::new();
    let mut all = Vec::new();
    for stream in streams {
        let mut latest_us = None;
        for message in &stream.lifecycle {
            latest_us = latest_us.max(message.at_us);
            all.extend((!seen.contains(&(&message.fact, second(message)))).then_some((latest_us, message)));
        }
        seen.extend(stream.lifecycle.iter().map(|message| (&message.fact, second(message))));
    }
    all.sort_by_key(|(latest_us, _)| *latest_us);
    all.into_iter().map(|(_, message)| message.clone()).collect()
}

/// These are oldest first.
pub fn process_ids(streams: &[&Stream]) -> Vec<(u32, Span)> {
    let mut all: Vec<(u32, Span)> = streams.iter().flat_map(|stream| &stream.process_ids).copied().collect();
    all.sort_by_key(|(_, span)| span.bounds());
    all.dedup_by(|later, earlier| {
        let is_same = later.0 == earlier.0;
        if is_same {
            earlier.1.merge(&later.1);
        }
        is_same
    });
    all
}

/// These are oldest first.
pub fn dumps(streams: &[&Stream]) -> Vec<Dump> {
    let mut all: Vec<&Dump> = streams.iter().flat_map(|stream| &stream.dumps).collect();
    all.sort_by_key(|dump| (dump.at_us, dump.at_us.map(|_| &dump.scheduler), !dump.is_known));
    all.dedup_by(|later, earlier| {
        later.at_us.is_some() && later.at_us == earlier.at_us && later.may_be_of_same_scheduler(earlier)
    });
    all.into_iter().cloned().collect()
}

/// The records that one file has of one sign in one moment.
#[derive(Clone, Copy)]
struct Sighting<'a> {
    file: usize,
    sign: &'a Sign,
    is_precise: bool,
    moment: Moment,
    records: &'a Records,
}

/// The records of each sign, oldest first, and the width of the moments that they are summed by.
pub fn signs<'a>(streams: &[&'a Stream]) -> (BTreeMap<&'a Sign, Vec<Records>>, i64) {
    let width_us = streams.iter().map(|stream| stream.counts.width_us()).fold(SECOND_US, i64::max);
    let mut by_kind = BTreeMap::<Sign, Vec<(usize, &Sign, &SignCounts)>>::new();
    for (file, stream) in streams.iter().enumerate() {
        stream
            .counts
            .signs()
            .iter()
            .for_each(|(sign, counts)| by_kind.entry(sign.kind()).or_default().push((file, sign, counts)));
    }
    let mut merged = BTreeMap::<&Sign, Vec<Records>>::new();
    for of_kind in by_kind.into_values() {
        let summed = summed_records(&of_kind);
        let summed_span = Span::sum(summed.iter().map(|(_, burst)| &burst.span));
        for (sign, Burst { count, span }) in summed.into_iter().filter(|(_, burst)| burst.count > 0) {
            merged.entry(sign).or_default().push(Records { known: count, ..Records::new(count, span.last(), "") });
        }
        let mut by_start = BTreeMap::<Option<i64>, Vec<Sighting>>::new();
        for (file, sign, counts) in of_kind {
            for (&moment, records) in
                counts.moments.iter().filter(|(_, records)| !records.all.span.is_near(summed_span, 0))
            {
                let sighting = Sighting { file, sign, is_precise: is_precise(streams[file]), moment, records };
                by_start.entry(moment.start_us.map(|start_us| floor(start_us, width_us))).or_default().push(sighting);
            }
        }
        for (sign, records) in by_start.into_values().flat_map(share_out) {
            merged.entry(sign).or_default().push(records);
        }
    }
    for all in merged.values_mut() {
        all.sort_by_key(|records| records.all.span.first());
        discount_untimed(all);
    }
    (merged, width_us)
}

/// A dispatcher that logs an exception and throws it again makes Quartz log the same failure in the same moment.
pub fn discount_rethrown(signs: &mut BTreeMap<&Sign, Vec<Records>>, width_us: i64) {
    let is_caught = |sign: &Sign| matches!(sign, Sign::JobFailed { trace, .. } if trace.is_caught);
    let moment = |records: &Records| records.all.span.first().map(|at_us| floor(at_us, width_us));
    let mut by_quartz = BTreeMap::<_, u64>::new();
    for (&sign, all) in signs.iter().filter(|(sign, _)| !is_caught(sign)) {
        let Some(task) = sign.failed_task() else { continue };
        all.iter().for_each(|records| *by_quartz.entry((task, moment(records))).or_default() += records.all.count);
    }
    for (&sign, all) in signs.iter_mut().filter(|(sign, _)| is_caught(sign)) {
        for records in all {
            let Some(left) = by_quartz.get_mut(&(sign.failed_task().unwrap_or_default(), moment(records))) else {
                continue;
            };
            let repeated = records.all.count.min(*left);
            *left -= repeated;
            records.all.count -= repeated;
            records.known = records.known.saturating_sub(repeated);
        }
    }
}

/// Quartz says that it puts a trigger into ERROR before it tries to. Each failure to do so takes the record before it back.
pub fn discount_unset_errors(signs: &mut BTreeMap<&Sign, Vec<Records>>) {
    /// The attempt can wait for a lock, which InnoDB gives up after 50 s by default.
    const LONGEST_ATTEMPT_US: i64 = 60 * SECOND_US;
    let failures = signs.iter().filter(|(sign, _)| matches!(sign, Sign::StoreFailed { step: Step::SetError, .. }));
    let failures: Vec<Burst> = failures.flat_map(|(_, all)| all).map(|records| records.all).collect();
    let announcements = signs
        .iter_mut()
        .filter(|(sign, _)| matches!(sign, Sign::JobUnloadable { .. } | Sign::StoreFailed { step: Step::LoadJob, .. }));
    let mut announcements: Vec<&mut Records> = announcements.flat_map(|(_, all)| all).collect();
    announcements.sort_by_key(|records| records.all.span.first());
    for Burst { mut count, span } in failures {
        let earlier = announcements.partition_point(|records| records.all.span.first() <= span.last());
        let oldest_us = span.first().map(|at_us| at_us - LONGEST_ATTEMPT_US);
        for records in
            announcements[..earlier].iter_mut().rev().take_while(|records| records.all.span.last() >= oldest_us)
        {
            let taken_back = records.all.count.min(count);
            count -= taken_back;
            records.all.count -= taken_back;
            records.known = records.known.min(records.all.count);
        }
    }
}

/// The sums that earlier runs have made of one kind of sign, from the file whose sums reach furthest.
fn summed_records<'a>(of_kind: &[(usize, &'a Sign, &SignCounts)]) -> Vec<(&'a Sign, Burst)> {
    let furthest =
        of_kind.iter().max_by_key(|(_, sign, counts)| (counts.summed.span.last(), sign.details(), counts.summed.count));
    let of_file = of_kind.iter().filter(|(file, ..)| Some(file) == furthest.map(|(file, ..)| file));
    of_file.map(|&(_, sign, counts)| (sign, counts.summed)).collect()
}

/// Gives the records of one kind in one moment to their signs. Those with the most details come first, as the others may be
/// the same records without their stack traces.
fn share_out<'a>(mut sightings: Vec<Sighting<'a>>) -> Vec<(&'a Sign, Records)> {
    let mut left = distinct(&sightings, |records| records.all.count);
    let mut known_left = distinct(&sightings, |records| records.known);
    sightings.sort_by_key(|sighting| (std::cmp::Reverse(sighting.sign.details()), sighting.sign));
    let mut shares = Vec::new();
    for of_sign in sightings.chunk_by(|one, other| one.sign == other.sign) {
        let mut records = distinct_records(of_sign);
        records.all.count = records.all.count.min(left);
        records.known = records.known.min(records.all.count).min(known_left);
        left -= records.all.count;
        known_left -= records.known;
        shares.extend((records.all.count > 0).then_some((of_sign[0].sign, records)));
    }
    for (_, records) in &mut shares {
        let also_known = known_left.min(records.all.count - records.known);
        records.known += also_known;
        known_left -= also_known;
    }
    shares
}

/// The records without a time, which come first, may be those that another file has with one.
fn discount_untimed(all: &mut [Records]) {
    if let [untimed, timed @ ..] = all
        && untimed.all.span.first().is_none()
    {
        let timed = Records::sum(&*timed);
        untimed.all.count = untimed.all.count.saturating_sub(timed.all.count);
        untimed.known = untimed.known.saturating_sub(timed.known);
    }
}

fn distinct_records(sightings: &[Sighting]) -> Records {
    let has_precise = sightings.iter().any(|sighting| sighting.is_precise);
    let timed = sightings.iter().filter(|sighting| sighting.is_precise == has_precise);
    let owners = sightings.iter().map(|sighting| &sighting.records.owner);
    Records {
        all: Burst {
            count: distinct(sightings, |records| records.all.count),
            span: Span::sum(timed.map(|sighting| &sighting.records.all.span)),
        },
        known: distinct(sightings, |records| records.known),
        owner: owners.max_by_key(|owner| owner.len()).cloned().unwrap_or_default(),
    }
}

/// The least number of records that explains what the files show. Records differ if one file has both, or if their levels or
/// their milliseconds differ.
fn distinct(sightings: &[Sighting], count: fn(&Records) -> u64) -> u64 {
    if let [only] = sightings {
        return count(only.records);
    }
    let most_in_one_file = |sightings: &mut dyn Iterator<Item = &Sighting>| {
        let mut by_file = BTreeMap::<usize, u64>::new();
        sightings.for_each(|sighting| *by_file.entry(sighting.file).or_default() += count(sighting.records));
        by_file.into_values().max().unwrap_or(0)
    };
    let of_level = |level: Level| {
        let sightings = || sightings.iter().filter(|sighting| sighting.moment.level == Some(level));
        let mut precise: Vec<&Sighting> = sightings().filter(|sighting| sighting.is_precise).collect();
        precise.sort_by_key(|sighting| sighting.moment.start_us);
        let by_millisecond = precise.chunk_by(|one, other| one.moment.start_us == other.moment.start_us);
        most_in_one_file(&mut sightings())
            .max(by_millisecond.map(|alike| most_in_one_file(&mut alike.iter().copied())).sum())
    };
    let levels: BTreeSet<Level> = sightings.iter().filter_map(|sighting| sighting.moment.level).collect();
    most_in_one_file(&mut sightings.iter()).max(levels.into_iter().map(of_level).sum())
}
