//! Makes one stream of a node's files. A record that stands in several of them counts once.

use std::collections::{BTreeMap, BTreeSet};

use super::identity::is_precise;
use crate::measures::{Merge, SECOND_US, Span};
use crate::sources::application::log::{
    Burst, Level, Lifecycle, Moment, Records, Sign, SignCounts, Stream, Timed, floor,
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
    is_precise: bool,
    moment: Moment,
    records: &'a Records,
}

/// The records of each sign, oldest first, and the width of the moments that they are summed by.
pub fn signs<'a>(streams: &[&'a Stream]) -> (BTreeMap<&'a Sign, Vec<Records>>, i64) {
    let width_us = streams.iter().map(|stream| stream.counts.width_us()).fold(SECOND_US, i64::max);
    let mut by_sign = BTreeMap::<&Sign, Vec<(usize, &SignCounts)>>::new();
    for (file, stream) in streams.iter().enumerate() {
        stream.counts.signs().iter().for_each(|(sign, counts)| by_sign.entry(sign).or_default().push((file, counts)));
    }
    let merged = |files: Vec<(usize, &'a SignCounts)>| {
        let summed = files
            .iter()
            .map(|(_, counts)| counts.summed)
            .max_by_key(|summed| (summed.span.last(), summed.count))
            .unwrap_or_default();
        let mut by_start = BTreeMap::<Option<i64>, Vec<Sighting>>::new();
        for (file, counts) in files {
            for (&moment, records) in
                counts.moments.iter().filter(|(_, records)| !records.all.span.is_near(summed.span, 0))
            {
                let sighting = Sighting { file, is_precise: is_precise(streams[file]), moment, records };
                by_start.entry(moment.start_us.map(|start_us| floor(start_us, width_us))).or_default().push(sighting);
            }
        }
        let mut all: Vec<Records> = by_start.values().map(|sightings| distinct_records(sightings)).collect();
        all.extend(
            summed
                .span
                .last()
                .filter(|_| summed.count > 0)
                .map(|last_us| Records { known: summed.count, ..Records::new(summed.count, Some(last_us), "") }),
        );
        all.sort_by_key(|records| records.all.span.first());
        discount_untimed(&mut all);
        all
    };
    (by_sign.into_iter().map(|(sign, files)| (sign, merged(files))).collect(), width_us)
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
        let mut by_millisecond = BTreeMap::<Option<i64>, u64>::new();
        for sighting in sightings().filter(|sighting| sighting.is_precise) {
            let most = by_millisecond.entry(sighting.moment.start_us).or_default();
            *most = count(sighting.records).max(*most);
        }
        most_in_one_file(&mut sightings()).max(by_millisecond.into_values().sum())
    };
    let levels: BTreeSet<Level> = sightings.iter().filter_map(|sighting| sighting.moment.level).collect();
    most_in_one_file(&mut sightings.iter()).max(levels.into_iter().map(of_level).sum())
}
