//! What a stream's own records say about who wrote them, and whether two streams can be one node's.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;

use super::node::UNCLUSTERED_ID;
use super::process::{self, Run};
use crate::measures::{Merge, SECOND_US, Span};
use crate::sources::application::log::{Stream, WIDTHS_US};
use crate::sources::application::threads::Dump;

/// Two files that follow each other overlap by a little, as threads write their lines out of order and times are rounded.
const HANDOVER_US: i64 = 3 * SECOND_US;

pub fn hash_of(fact: &impl Hash) -> u64 {
    FixedState::default().hash_one(fact)
}

/// As the names of Quartz's helper threads have it.
pub fn instance_name(scheduler: &str, id: &str) -> String {
    format!("{scheduler}-{id}")
}

/// Each `scheduler-id` that the stream shows, with the time in which it does. A node outside a cluster has no id.
pub fn instances(stream: &Stream) -> BTreeMap<String, Span> {
    let mut all = stream.instances.clone();
    let logged =
        stream.lifecycle.iter().map(|message| (&message.fact.scheduler, Some(&message.fact.node), message.at_us));
    let dumped = stream.dumps.iter().map(|dump| (&dump.scheduler, dump.node.as_ref(), dump.at_us));
    for (scheduler, id, at_us) in logged.chain(dumped) {
        id.into_iter().for_each(|id| all.entry(instance_name(scheduler, id)).or_default().add(at_us));
    }
    all.retain(|instance, _| !instance.ends_with(UNCLUSTERED_ID));
    all
}

/// A hash of what each known record says, with its time.
pub fn records(stream: &Stream) -> impl Iterator<Item = (u64, i64)> {
    let lifecycle = stream.lifecycle.iter().filter_map(|message| Some((hash_of(&message.fact), message.at_us?)));
    let signs = stream.counts.signs().iter().flat_map(|(sign, counts)| {
        let hash = hash_of(sign);
        counts.moments.values().filter_map(move |records| Some((hash, records.all.span.first()?)))
    });
    lifecycle.chain(signs)
}

pub fn is_precise(stream: &Stream) -> bool {
    !stream.is_imprecise && stream.counts.width_us() == WIDTHS_US[0]
}

/// Its records if they have their milliseconds, and otherwise none.
pub fn precise_records(stream: &Stream) -> impl Iterator<Item = (u64, i64)> {
    is_precise(stream).then(|| records(stream)).into_iter().flatten()
}

fn overlaps(one: Span, other: Span) -> bool {
    let shared_us =
        one.last().min(other.last()).zip(one.first().max(other.first())).map(|(last_us, first_us)| last_us - first_us);
    shared_us > Some(HANDOVER_US)
}

fn is_within(inner: Span, outer: Span) -> bool {
    inner
        .bounds()
        .zip(outer.bounds())
        .is_some_and(|((first_us, last_us), (from_us, to_us))| from_us < first_us && last_us < to_us)
}

/// From the start of a dump's scheduler, where the dump tells that, to the dump.
fn lifetime(dump: &Dump) -> Span {
    dump.at_us.map(|at_us| Span::between(at_us - dump.age_us.unwrap_or(0), at_us)).unwrap_or_default()
}

/// The evidence in one series' records.
pub struct Identity<'a> {
    pub stream: &'a Stream,
    pub instances: BTreeMap<String, Span>,
    runs: Vec<Run>,
}

impl<'a> Identity<'a> {
    pub fn of(stream: &'a Stream) -> Self {
        let processes = process::timeline(&stream.lifecycle, &stream.process_ids, stream.span.last());
        let runs: Vec<Run> = processes.into_iter().flat_map(|process| process.runs).collect();
        let mut instances = instances(stream);
        for run in &runs {
            instances
                .get_mut(&instance_name(&run.scheduler, &run.node))
                .into_iter()
                .for_each(|span| span.merge(&run.firing));
        }
        Self { stream, instances, runs }
    }

    /// Whether the two have different containers, or different process ids at the same time.
    fn has_other_writer(&self, other: &Self) -> bool {
        let one = self.stream;
        let other = other.stream;
        let has_other_id = |&(id, span): &(u32, Span)| {
            let later =
                &other.process_ids[other.process_ids.partition_point(|(_, other)| other.last() < span.first())..];
            let mut meanwhile = later.iter().take_while(|(_, other)| other.first() <= span.last());
            meanwhile.any(|&(other_id, other)| {
                other_id != id && (overlaps(span, other) || is_within(span, other) || is_within(other, span))
            })
        };
        (!one.sender.is_empty() && !other.sender.is_empty() && one.sender != other.sender)
            || one.process_ids.iter().any(has_other_id)
    }

    /// Whether the records show two nodes.
    pub fn excludes(&self, other: &Self) -> bool {
        self.has_other_writer(other)
            || self.has_other_start(other)
            || self.has_other_instance(other)
            || self.has_other_jvm(other)
    }

    /// Two runs at the same time are two nodes' if neither file has the start of the other.
    fn has_other_start(&self, other: &Self) -> bool {
        let tolerance_us = if self.stream.is_imprecise || other.stream.is_imprecise { SECOND_US } else { 1 };
        let unshared = |identity: &Self, beside: &Self| -> Vec<(String, Span)> {
            let starts: BTreeSet<_> = beside
                .runs
                .iter()
                .filter_map(|run| Some((&run.node, run.firing.first()?.div_euclid(tolerance_us))))
                .collect();
            let is_shared = |run: &&Run| {
                run.firing.first().is_none_or(|at_us| starts.contains(&(&run.node, at_us.div_euclid(tolerance_us))))
            };
            identity.runs.iter().filter(|run| !is_shared(run)).map(|run| (run.scheduler.clone(), run.firing)).collect()
        };
        let others = unshared(other, self);
        unshared(self, other)
            .iter()
            .any(|(scheduler, span)| others.iter().any(|(name, other)| overlaps(*span, *other) && name == scheduler))
    }

    /// Two ids of one scheduler are one node's only if one followed the other. A dump does not show that its process ended.
    fn has_other_instance(&self, other: &Self) -> bool {
        if self.instances.keys().any(|instance| other.instances.contains_key(instance)) {
            return false;
        }
        let newest = |identity: &Self| {
            identity.instances.iter().max_by_key(|(_, span)| span.last()).map(|(name, span)| (name.clone(), *span))
        };
        let is_other = |(name, span): (String, Span), identity: &Self| {
            let scheduler = |name: &str| name.split('-').next().map(str::to_owned);
            let mut alike = identity.instances.iter().filter(|(other, _)| scheduler(other) == scheduler(&name));
            let is_dump = !self.stream.has_log || !other.stream.has_log;
            alike.any(|(_, other)| is_dump || span.is_near(*other, 0))
        };
        newest(self).is_some_and(|one| is_other(one, other)) || newest(other).is_some_and(|one| is_other(one, self))
    }

    /// Whether the dumps show two threads of one scheduler that lived at the same time.
    pub fn has_other_jvm(&self, other: &Self) -> bool {
        let ends = |stream: &'a Stream| stream.dumps.first().into_iter().chain(stream.dumps.last());
        let is_other = |one: &Dump, other: &Dump| {
            one.scheduler == other.scheduler
                && !one.may_be_of_same_scheduler(other)
                && lifetime(one).is_near(lifetime(other), 0)
        };
        ends(self.stream).any(|one| ends(other.stream).any(|other| is_other(one, other)))
    }

    /// Whether most of the records that one of the two has in their common time stand in the other too.
    pub fn shares_records(&self, other: &Self) -> bool {
        let one = self.stream;
        let other = other.stream;
        let least_us = if one.is_imprecise || other.is_imprecise { SECOND_US } else { 1 };
        let width_us = one.counts.width_us().max(other.counts.width_us()).max(least_us);
        let common = one.span.first().max(other.span.first()).unwrap_or(0) - width_us
            ..=one.span.last().min(other.span.last()).unwrap_or(0) + width_us;
        let moments = |stream| -> BTreeSet<(u64, i64)> {
            records(stream)
                .filter(|(_, at_us)| common.contains(at_us))
                .map(|(hash, at_us)| (hash, at_us.div_euclid(width_us)))
                .collect()
        };
        let one = moments(one);
        let other = moments(other);
        2 * one.intersection(&other).count() > one.len().min(other.len())
    }
}
