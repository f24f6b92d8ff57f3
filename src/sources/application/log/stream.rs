//! What is kept of the records that one sender wrote to one file. Which node and process that was is not decided here.
//!
//! The history stores streams, so these types are a stored format.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::counts::Counts;
use super::sign::{Lifecycle, PoolLevel};
use crate::limits::{MAX_DUMPS, MAX_LIFECYCLE_MESSAGES};
use crate::measures::{Merge, Span};
use crate::sources::application::pool::PoolKind;
use crate::sources::application::threads::Dump;

/// Where a stream's dates come from, the surest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Dating {
    /// Its records or its file's name have them.
    #[default]
    Stated,
    /// Its dates can be read with the day first or with the month first.
    AssumedOrder,
    /// The files beside it or its time of modification suggest them.
    Inferred,
    /// Its days are counted from 1 January 1970.
    Missing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    pub dating: Dating,
    /// How far the local time is ahead of UTC, where the stamps say so.
    pub offset_us: Option<i64>,
    /// Some stamps have no zone, and were read in that of `--timezone` or else in UTC.
    pub has_assumed_zone: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timed<T> {
    pub at_us: Option<i64>,
    pub fact: T,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stream {
    /// The container, or syslog's host and program. It is empty where the lines have no such prefix.
    pub sender: String,
    /// From its first record to its last, whether their messages are known or not.
    pub span: Span,
    pub clock: Clock,
    /// Some of its times are whole seconds, or a collector's.
    pub is_imprecise: bool,
    /// It starts in the hour that occurs twice, and its own records do not tell in which of the two.
    #[serde(skip)]
    pub repeated_hour: Option<Range<i64>>,
    /// Each process id that its records show, with the time that they cover, oldest first.
    pub process_ids: Vec<(u32, Span)>,
    /// The `scheduler-id` in the names of Quartz's helper threads, with the time in which each logged.
    pub instances: BTreeMap<String, Span>,
    /// These are in the file's order.
    pub lifecycle: Vec<Timed<Lifecycle>>,
    pub counts: Counts,
    pub dumps: Vec<Dump>,
    #[serde(skip)]
    pub fullest_pool: Option<PoolLevel>,
    /// The shortest time for which a thread waited before its pool timed out.
    #[serde(skip)]
    pub pool_wait_ms: Option<u32>,
    /// The kind of the last pool that timed out.
    #[serde(skip)]
    pub pool: Option<PoolKind>,
    /// Each size that a pool has logged at its start, with the last time that it did.
    pub pool_sizes: Vec<Timed<u64>>,
    /// It has a record of a logging library's, and not only thread dumps.
    pub has_log: bool,
    /// It has had a known message or a dump, even if none of them is kept.
    pub has_shown_quartz: bool,
    /// A known message or a logger's name shows that a Java or .NET program wrote it.
    pub is_applications: bool,
    /// A limit was reached, or a part of the file could not be read.
    #[serde(skip)]
    pub is_partial: bool,
}

impl Stream {
    pub fn of_dumps(dumps: impl IntoIterator<Item = Dump>) -> Self {
        let mut stream = Self { has_shown_quartz: true, is_applications: true, ..Self::default() };
        dumps.into_iter().for_each(|dump| stream.add_dump(dump));
        stream
    }

    pub fn has_only_dumps(&self) -> bool {
        !self.has_log && !self.dumps.is_empty()
    }

    /// The newest are kept, as they tell the scheduler's state.
    pub(super) fn add_lifecycle(&mut self, message: Timed<Lifecycle>) {
        if self.lifecycle.len() == MAX_LIFECYCLE_MESSAGES {
            self.lifecycle.remove(0);
            self.is_partial = true;
        }
        self.lifecycle.push(message);
    }

    pub(super) fn add_dump(&mut self, dump: Dump) {
        if self.dumps.len() == MAX_DUMPS {
            self.is_partial |= !self.dumps.remove(0).is_known;
        }
        self.span.add(dump.at_us);
        self.dumps.push(dump);
    }

    pub(super) fn add_pool_size(&mut self, size: Timed<u64>) {
        // One process has few pools, and any two sizes already leave the size of Quartz's unknown.
        const KEPT_SIZES: usize = 8;
        self.pool_sizes.retain(|known| known.fact != size.fact);
        self.pool_sizes.drain(..self.pool_sizes.len().saturating_sub(KEPT_SIZES - 1));
        self.pool_sizes.push(size);
    }

    pub(super) fn add_instance(&mut self, instance: &str, span: Span) {
        if self.instances.len() < MAX_LIFECYCLE_MESSAGES || self.instances.contains_key(instance) {
            self.instances.entry(instance.to_owned()).or_default().merge(&span);
        }
    }

    /// Adds the records that the same sender wrote later, to this file or to the next.
    pub fn append(&mut self, later: Self) {
        if later.span.first().is_some() {
            self.clock = Clock { offset_us: later.clock.offset_us.or(self.clock.offset_us), ..later.clock };
        }
        self.span.merge(&later.span);
        self.is_imprecise |= later.is_imprecise;
        self.has_log |= later.has_log;
        self.has_shown_quartz |= later.has_shown_quartz;
        self.is_applications |= later.is_applications;
        self.is_partial |= later.is_partial | !self.counts.append(&later.counts);
        self.fullest_pool = self.fullest_pool.max(later.fullest_pool);
        self.pool_wait_ms = self.pool_wait_ms.into_iter().chain(later.pool_wait_ms).min();
        self.pool = later.pool.or(self.pool);
        for (id, span) in later.process_ids {
            match self.process_ids.last_mut().filter(|(last_id, _)| *last_id == id) {
                Some((_, last_span)) => last_span.merge(&span),
                None => self.process_ids.push((id, span)),
            }
        }
        later.instances.iter().for_each(|(instance, span)| self.add_instance(instance, *span));
        later.pool_sizes.into_iter().for_each(|size| self.add_pool_size(size));
        later.lifecycle.into_iter().for_each(|message| self.add_lifecycle(message));
        later.dumps.into_iter().for_each(|dump| self.add_dump(dump));
    }

    /// Moves every time, as to another day or zone.
    pub fn move_times(&mut self, moved: impl Fn(i64) -> i64) {
        let move_span = |span: &mut Span| {
            *span = span.bounds().map_or(*span, |(first_us, last_us)| {
                let [first_us, last_us] = [first_us, last_us].map(&moved);
                Span::between(first_us.min(last_us), first_us.max(last_us))
            });
        };
        let spans = self.process_ids.iter_mut().map(|(_, span)| span).chain(self.instances.values_mut());
        spans.chain([&mut self.span]).for_each(move_span);
        self.counts.change(|records| {
            move_span(&mut records.all.span);
            true
        });
        let times = self.lifecycle.iter_mut().map(|message| &mut message.at_us);
        let times = times.chain(self.pool_sizes.iter_mut().map(|size| &mut size.at_us));
        let times = times.chain(self.dumps.iter_mut().map(|dump| &mut dump.at_us));
        times.flatten().for_each(|at_us| *at_us = moved(*at_us));
    }
}
