//! The nodes that use one set of Quartz tables, as their own logs and thread dumps show them.

use std::collections::BTreeSet;

use super::table_set::TableSet;
use crate::diagnosis::finding::{Finding, TimeScope};
use crate::diagnosis::rule::{Cause, Rule};
use crate::diagnosis::sentences::Observation;
use crate::measures::{Merge, Span};
use crate::quartz::{Client, Table};
use crate::sources::application::log::{Burst, Sign};
use crate::sources::application::threads::Dump;
use crate::topology::{Node, Run, Subject};

pub struct Cluster<'a> {
    /// `None` where no other source shows the tables. The subject is then the whole server.
    pub set: Option<&'a TableSet<'a>>,
    pub nodes: Vec<&'a Node>,
    pub(super) subject: Subject,
}

/// The times at which one node logged one sign.
pub struct Logged<'a> {
    pub node: &'a Node,
    pub sign: &'a Sign,
    pub bursts: &'a [Burst],
}

impl Logged<'_> {
    pub fn total(&self) -> Burst {
        Burst::sum(self.bursts)
    }

    pub fn node_name(&self) -> String {
        self.node.name_during(self.total().span).to_owned()
    }
}

pub fn total(logged: &[Logged]) -> Burst {
    Burst::sum(logged.iter().flat_map(|records| records.bursts))
}

/// The periods are in the order of time.
pub fn periods(logged: &[Logged]) -> Vec<Span> {
    let spans = logged.iter().flat_map(|records| records.bursts).map(|burst| burst.span);
    let bounds: BTreeSet<(i64, i64)> = spans.filter_map(Span::bounds).collect();
    bounds.into_iter().map(|(first, last)| Span::between(first, last)).collect()
}

pub fn span_of(dump: &Dump) -> Span {
    dump.at_us.map(|at_us| Span::between(at_us, at_us)).unwrap_or_default()
}

/// The dumps of the same scheduler in the same process, from `newest` backwards.
pub fn dumps_up_to<'a>(node: &'a Node, newest: &'a Dump) -> impl Iterator<Item = &'a Dump> {
    let dumps = node.process_of(newest).dumps.iter().rev();
    dumps.filter(|dump| dump.at_us <= newest.at_us && dump.may_be_of_same_scheduler(newest))
}

impl<'a> Cluster<'a> {
    pub fn subject(&self) -> Subject {
        let schedulers = self.nodes.iter().flat_map(|node| node.schedulers()).map(str::to_owned).collect();
        Subject { schedulers, ..self.subject.clone() }
    }

    pub fn client(&self) -> Client {
        let is_dotnet = |node: &&Node| node.configuration.is_dotnet() || node.runs().any(|run| run.is_dotnet);
        if self.nodes.iter().any(is_dotnet) { Client::DotNet } else { self.set.map_or(Client::Java, TableSet::client) }
    }

    /// The earliest comes first.
    pub fn logged(&self, is_wanted: impl Fn(&Sign) -> bool) -> Vec<Logged<'a>> {
        let signs = self.nodes.iter().flat_map(|&node| node.log.signs.iter().map(move |sign| (node, sign)));
        let mut logged: Vec<Logged> = signs
            .filter(|(_, (sign, _))| is_wanted(sign))
            .map(|(node, (sign, bursts))| Logged { node, sign, bursts })
            .collect();
        logged.sort_by_key(|records| records.total().span.first());
        logged
    }

    /// The newest dump of each scheduler on each node.
    pub fn newest_dumps(&self) -> Vec<(&'a Node, &'a Dump)> {
        let of_node = |node: &'a Node| {
            let mut seen = BTreeSet::new();
            node.dumps().rev().filter(move |dump| seen.insert(&dump.scheduler)).map(move |dump| (node, dump))
        };
        self.nodes.iter().copied().flat_map(of_node).collect()
    }

    /// The runs of one scheduler on all nodes.
    pub fn runs(&self, scheduler: &str) -> impl Iterator<Item = (&'a Node, &'a Run)> + Clone {
        let all = self.nodes.iter().flat_map(|&node| node.runs().map(move |run| (node, run)));
        all.filter(move |(_, run)| run.scheduler == scheduler)
    }

    /// Whether a snapshot that began after this time saw the scheduler fire.
    pub fn was_seen_firing_after(&self, scheduler: &str, at_us: Option<i64>) -> bool {
        let newest = self.set.and_then(|set| set.snapshots.last()).filter(|view| view.span().first() >= at_us);
        let mut schedulers = newest.iter().flat_map(|view| &view.tables.schedulers);
        schedulers.any(|known| known.name == scheduler && super::progress::Progress::of(known).has_fired)
    }

    /// A finding about events that the nodes have logged. `table` is named only where the tables are known.
    pub fn finding(
        &self,
        rule: &'static Rule,
        cause: Option<Cause>,
        table: Option<Table>,
        summary: Observation,
    ) -> Finding {
        Finding {
            table: table.filter(|_| self.set.is_some()),
            periods: Vec::from_iter(summary.span.first().map(|_| summary.span)),
            time_scope: TimeScope::Events,
            ..Finding::new(rule, cause, self.subject(), summary)
        }
    }
}
