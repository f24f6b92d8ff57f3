//! A node: the processes that followed each other in one place, with all that their files show.

use std::collections::{BTreeMap, BTreeSet};

use super::file_names::{home, shared_depth, stem};
use super::identity::{instance_name, instances};
use super::process::{self, Process, Run, RunState};
use super::series::LogSeries;
use super::{merging, pools};
use crate::limits::{MAX_APPLICATION_BURSTS, MAX_APPLICATION_MOMENTS};
use crate::measures::{Merge, SECOND_US, Span, grow};
use crate::sources::application::config::Layers;
use crate::sources::application::log::{
    BURST_GAP_US, Burst, Counted, Dating, PoolLevel, Records, Sign, Stream, WIDTHS_US, floor,
};
use crate::sources::application::pool::PoolKind;
use crate::sources::application::threads::Dump;
use crate::sources::slow_log::digest::Position;
use crate::topology::names::only;
use crate::topology::places::Folder;

/// Every scheduler outside a cluster has this id, so it tells no node from another.
pub const UNCLUSTERED_ID: &str = "NON_CLUSTERED";

#[derive(Default)]
pub struct Node {
    /// Its container's name, or else what its files' names have in common. Its folder is added where that is needed.
    pub label: String,
    pub folder: Folder,
    /// Two nodes are known to share a database only if they have the same number here.
    pub environment: usize,
    pub files: Vec<Position>,
    /// These are oldest first, and there is always one.
    pub processes: Vec<Process>,
    pub log: NodeLog,
    /// It has a log, and not only thread dumps.
    pub has_log: bool,
    /// Its times can be compared with those of another node.
    pub is_dated: bool,
    /// Empty where no file, or more than one application's, could be its configuration.
    pub configuration: Layers,
    /// What ended before this time was reported by an earlier run, or lies before `--since`.
    news_from_us: i64,
    period_start_us: i64,
    /// Each `scheduler-id` that its files show.
    instances: BTreeSet<String>,
}

/// What a node's log has that this run is to report: its records in the chosen period that no earlier run has read.
#[derive(Debug, Default)]
pub struct NodeLog {
    pub span: Span,
    pub signs: BTreeMap<Sign, Vec<Burst>>,
    /// Each moment of the signs that are judged by their pace, oldest first. Those of earlier nights are among them.
    pub moments: BTreeMap<Sign, Vec<Burst>>,
    pub fullest_pool: Option<PoolLevel>,
    /// The shortest time for which a thread waited before its pool timed out.
    pub pool_wait_ms: Option<u32>,
    pub pool: Option<PoolKind>,
    /// It has several pools, and nothing tells whether Quartz or a job uses one that timed out.
    pub may_time_out_elsewhere: bool,
    /// The sizes that its pools have logged at their starts, also on earlier nights.
    pub pool_sizes: BTreeSet<u64>,
    /// By the start of a bucket of time. No rule reads these.
    pub buckets: BTreeMap<(i64, Counted), u64>,
    pub bucket_width_us: i64,
    /// A limit was reached, or a part of a file could not be read.
    pub is_partial: bool,
}

fn add_burst(bursts: &mut Vec<Burst>, burst: Burst) {
    let is_full = bursts.len() == MAX_APPLICATION_BURSTS;
    match bursts.last_mut() {
        Some(last) if is_full || burst.span.first().is_none() || last.span.is_near(burst.span, BURST_GAP_US) => {
            last.merge(&burst)
        }
        _ => bursts.push(burst),
    }
}

impl NodeLog {
    /// The time for which the pool was empty, given that of its timeouts. The first thread had waited before it timed out.
    pub fn empty_pool_span(&self, timeouts: Span) -> Span {
        let wait_us = i64::from(self.pool_wait_ms.unwrap_or(0)) * 1000;
        timeouts.bounds().map_or(timeouts, |(first_us, last_us)| Span::between(first_us - wait_us, last_us))
    }

    fn add(&mut self, sign: &Sign, burst: Burst) {
        add_burst(self.signs.entry(sign.clone()).or_default(), burst);
        let Some((counted, at_us)) = sign.counted().zip(burst.span.first()) else { return };
        grow(self.buckets.entry((floor(at_us, self.bucket_width_us), counted)).or_default(), burst.count);
        let wider_us = WIDTHS_US.into_iter().find(|&width_us| width_us > self.bucket_width_us);
        if let Some(width_us) = wider_us.filter(|_| self.buckets.len() > MAX_APPLICATION_MOMENTS) {
            self.bucket_width_us = width_us;
            for ((at_us, counted), count) in std::mem::take(&mut self.buckets) {
                grow(self.buckets.entry((floor(at_us, width_us), counted)).or_default(), count);
            }
        }
    }
}

impl Node {
    pub fn new(all: &[LogSeries], period_start_us: i64) -> Self {
        let streams: Vec<&Stream> = all.iter().map(|series| &series.stream).collect();
        let last_us = Span::sum(streams.iter().map(|stream| &stream.span)).last();
        let is_dated = streams.iter().all(|stream| stream.clock.dating != Dating::Missing);
        let period_start_us = if is_dated { period_start_us } else { i64::MIN };
        let known_until_us = all.iter().filter_map(|series| series.known_until_us).max();
        let main = all.iter().max_by_key(|series| {
            (
                series.stream.has_log,
                !series.stem().is_empty(),
                !series.stream.sender.is_empty(),
                series.stream.lifecycle.len(),
                std::cmp::Reverse(series.stem()),
            )
        });
        let mut node = Self {
            label: main.map(label).unwrap_or_default(),
            folder: main.map(|series| series.folder.clone()).unwrap_or_default(),
            files: BTreeSet::from_iter(all.iter().flat_map(|series| series.files.clone())).into_iter().collect(),
            processes: process::timeline(&merging::lifecycle(&streams), &merging::process_ids(&streams), last_us),
            log: NodeLog {
                span: Span::sum(all.iter().map(|series| &series.new_span)).within(&(period_start_us..i64::MAX)),
                fullest_pool: streams.iter().filter_map(|stream| stream.fullest_pool).max(),
                pool_wait_ms: streams.iter().filter_map(|stream| stream.pool_wait_ms).min(),
                pool: streams.iter().find_map(|stream| stream.pool),
                pool_sizes: streams.iter().flat_map(|stream| &stream.pool_sizes).map(|size| size.fact).collect(),
                bucket_width_us: SECOND_US,
                is_partial: streams.iter().any(|stream| stream.is_partial),
                ..NodeLog::default()
            },
            has_log: streams.iter().any(|stream| stream.has_log),
            is_dated,
            news_from_us: known_until_us.map_or(i64::MIN, |until_us| until_us + 1).max(period_start_us),
            period_start_us,
            instances: streams.iter().flat_map(|stream| instances(stream).into_keys()).collect(),
            ..Self::default()
        };
        for dump in merging::dumps(&streams) {
            node.process_at_mut(placing_time_us(&dump)).dumps.push(dump);
        }
        let (mut signs, width_us) = merging::signs(&streams);
        merging::discount_rethrown(&mut signs, width_us);
        merging::discount_unset_errors(&mut signs);
        node.log.may_time_out_elsewhere = pools::attribute_timeouts(&mut signs);
        if node.log.may_time_out_elsewhere || signs.keys().any(|sign| matches!(sign, Sign::TimeoutOf { .. })) {
            // These two may describe another pool than Quartz's.
            node.log.fullest_pool = None;
            node.log.pool = None;
        }
        node.log.bucket_width_us = width_us;
        for (sign, moments) in signs {
            moments.iter().for_each(|records| node.add_records(sign, records));
        }
        node
    }

    fn index_of_process_at(&self, at_us: Option<i64>) -> usize {
        self.processes[1..].partition_point(|process| process.start_us <= at_us)
    }

    fn process_at_mut(&mut self, at_us: Option<i64>) -> &mut Process {
        let index = self.index_of_process_at(at_us);
        &mut self.processes[index]
    }

    pub fn process_at(&self, at_us: Option<i64>) -> &Process {
        &self.processes[self.index_of_process_at(at_us)]
    }

    pub fn process_of(&self, dump: &Dump) -> &Process {
        self.process_at(placing_time_us(dump))
    }

    pub fn last_process(&self) -> &Process {
        self.process_at(Some(i64::MAX))
    }

    fn add_records(&mut self, sign: &Sign, Records { all, known, owner }: &Records) {
        if sign.is_judged_by_pace() && all.count > 0 {
            self.log.moments.entry(sign.clone()).or_default().push(*all);
        }
        let process = self.process_at_mut(all.span.first());
        if sign.is_about_leak() {
            add_burst(process.leaks.entry(sign.clone()).or_default(), *all);
        }
        let sign = match sign {
            _ if *known >= all.count => return,
            Sign::StoreFailed { error, .. } if !error.is_permanent() && process.was_stopping(owner, all.span) => return,
            Sign::Misfires if process.was_catching_up(owner, all.span) => &Sign::MisfiresAtStart,
            sign => sign,
        };
        self.log.add(sign, Burst { count: all.count - known, ..*all });
    }

    pub fn home(&self) -> &[String] {
        home(&self.folder)
    }

    /// Whether something that lasted until this time is still to be reported.
    pub fn is_news(&self, at_us: Option<i64>) -> bool {
        at_us.is_none_or(|at_us| at_us >= self.news_from_us)
    }

    /// Whether this time is not before `--since`.
    pub fn is_in_period(&self, at_us: Option<i64>) -> bool {
        at_us.is_none_or(|at_us| at_us >= self.period_start_us)
    }

    /// These are in the order of their starts.
    pub fn runs(&self) -> impl DoubleEndedIterator<Item = &Run> + Clone {
        self.processes.iter().flat_map(|process| &process.runs)
    }

    /// The dumps that this run is to report, oldest first.
    pub fn dumps(&self) -> impl DoubleEndedIterator<Item = &Dump> + Clone {
        self.all_dumps().filter(|dump| !dump.is_known)
    }

    fn all_dumps(&self) -> impl DoubleEndedIterator<Item = &Dump> + Clone {
        self.processes.iter().flat_map(|process| &process.dumps)
    }

    /// The run that tells most of it. A helper that keeps its jobs in memory often starts after the scheduler that matters.
    pub fn main_run(&self) -> Option<&Run> {
        self.runs().rfind(|run| run.is_persistent != Some(false)).or_else(|| self.runs().next_back())
    }

    /// The scheduler that it is running, if none of its last process has a job store in a database.
    pub fn run_in_memory(&self) -> Option<&Run> {
        let process = self.last_process();
        let run =
            process.runs.iter().rfind(|run| run.state == RunState::Started && run.is_persistent == Some(false))?;
        // Without process ids, a start under another name is not known to be a new process.
        let ran_beside = |other: &Run| other.state != RunState::Ended || other.since_us > run.since_us;
        let has_store = process.runs.iter().any(|other| other.is_persistent != Some(false) && ran_beside(other))
            || process.dumps.iter().any(|dump| dump.node.is_some() && dump.at_us >= run.since_us);
        (!has_store).then_some(run)
    }

    /// The node's newest instance id, or else its label.
    pub fn name(&self) -> &str {
        let logged = self.main_run().map(|run| &run.node);
        let id = logged.or_else(|| self.all_dumps().rev().find_map(|dump| dump.node.as_ref()));
        id.filter(|id| *id != UNCLUSTERED_ID).unwrap_or(&self.label)
    }

    /// The instance id that it had for all of this time, or else its label. A generated id changes with each start.
    pub fn name_during(&self, span: Span) -> &str {
        let Some((first_us, last_us)) = span.bounds().filter(|_| self.processes.len() > 1) else { return self.name() };
        let processes =
            &self.processes[self.index_of_process_at(Some(first_us))..=self.index_of_process_at(Some(last_us))];
        let ids: BTreeSet<Option<&String>> = processes.iter().map(Process::id).collect();
        only(ids).flatten().filter(|id| *id != UNCLUSTERED_ID).unwrap_or(&self.label)
    }

    pub fn has_ids(&self) -> bool {
        !self.instances.is_empty()
    }

    pub fn has_instance(&self, scheduler: &str, id: &str) -> bool {
        self.instances.contains(&instance_name(scheduler, id))
    }

    pub fn ids(&self) -> BTreeSet<&str> {
        let dumped = self.all_dumps().filter_map(|dump| dump.node.as_deref());
        self.runs().map(|run| run.node.as_str()).chain(dumped).filter(|id| *id != UNCLUSTERED_ID).collect()
    }

    pub fn schedulers(&self) -> BTreeSet<&str> {
        let dumped = self.all_dumps().map(|dump| dump.scheduler.as_str());
        self.runs().map(|run| run.scheduler.as_str()).chain(dumped).collect()
    }
}

/// A dump without its time is taken to be the newest process's.
fn placing_time_us(dump: &Dump) -> Option<i64> {
    dump.at_us.or(Some(i64::MAX))
}

fn label(series: &LogSeries) -> String {
    let first_part = || series.name.split('.').next().unwrap_or_default().to_owned();
    Some(series.stem()).filter(|stem| !stem.is_empty()).unwrap_or_else(first_part)
}

/// Nodes often have a folder each, and logs of the same name. `nodes` are in the order of their folders.
pub fn tell_labels_apart(nodes: &mut [&mut Node]) {
    let mut uses = BTreeMap::<String, usize>::new();
    nodes.iter().for_each(|node| *uses.entry(node.label.clone()).or_default() += 1);
    let [first, .., last] = &*nodes else { return };
    let shared = shared_depth(first.home(), last.home());
    let is_only_a_kind = |label: &str| stem(label).is_empty();
    let mut taken = BTreeSet::new();
    for node in nodes.iter_mut().filter(|node| uses[&node.label] > 1 || is_only_a_kind(&node.label)) {
        let mut path = node.home().get(shared..).unwrap_or_default().to_vec();
        if path.is_empty() || !is_only_a_kind(&node.label) {
            path.push(node.label.clone());
        }
        let label = path.join("/");
        let mut labels = [label.clone()].into_iter().chain((2..).map(|number| format!("{label}#{number}")));
        node.label = labels.find(|label| taken.insert(label.clone())).unwrap_or_default();
    }
}
