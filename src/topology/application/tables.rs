//! Which of a server's sets of Quartz tables a node uses, and with which settings.

use std::collections::BTreeSet;

use super::model::Application;
use super::node::Node;
use crate::sources::application::config::{Key, Layers};
use crate::sources::snapshot::{Scheduler, Tables};
use crate::topology::names::only;
use crate::topology::tables::TableInputs;

/// How well a snapshot's tables fit a node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Scheduler,
    /// They have its instance id too.
    Node,
}

pub fn fit(tables: &Tables, node: &Node) -> Option<Fit> {
    let schedulers = node.schedulers();
    let of_scheduler = |scheduler: &Scheduler| {
        let has_node = scheduler.last.nodes.iter().any(|row| node.has_instance(&scheduler.name, &row.name));
        has_node.then_some(Fit::Node).or(schedulers.contains(scheduler.name.as_str()).then_some(Fit::Scheduler))
    };
    tables.schedulers.iter().filter_map(of_scheduler).max()
}

/// The one of `indexes` whose tables fit best, if any fit at all.
pub fn best_fit(indexes: &[usize], fit_of: impl Fn(usize) -> Option<Fit>) -> Option<usize> {
    let best = indexes.iter().filter_map(|&index| fit_of(index)).max()?;
    only(indexes.iter().copied().filter(|&index| fit_of(index) == Some(best)))
}

fn newest<'a>(set: &TableInputs<'a>) -> Option<&'a Tables> {
    set.snapshots.last().map(|(_, tables)| *tables)
}

fn has_schedulers(set: &TableInputs) -> bool {
    newest(set).is_some_and(|tables| !tables.schedulers.is_empty())
}

/// The positions in `sets` of the tables that some scheduler may be using.
fn in_use(sets: &[TableInputs]) -> Vec<usize> {
    let is_unread = |set: &TableInputs| newest(set).is_some_and(|tables| !tables.is_counted);
    let is_in_use = |set: &TableInputs| has_schedulers(set) || is_unread(set) || !set.classes.is_empty();
    (0..sets.len()).filter(|&position| is_in_use(&sets[position])).collect()
}

/// The position in `sets` of the tables that a node uses: those whose snapshot has its scheduler, or else the only ones in
/// use, unless their snapshot shows that they are another scheduler's.
pub fn tables_of(node: &Node, sets: &[TableInputs]) -> Option<usize> {
    let in_use = in_use(sets);
    let may_be_its = |&position: &usize| node.schedulers().is_empty() || !has_schedulers(&sets[position]);
    best_fit(&in_use, |position| newest(&sets[position]).and_then(|tables| fit(tables, node)))
        .or_else(|| only(in_use.iter().copied()).filter(may_be_its))
}

/// The settings of the nodes that use one set of tables, each where all of them agree on it.
#[derive(Clone, Copy)]
pub struct NodeSettings {
    pub misfire_threshold_ms: Option<u64>,
    pub workers: Option<u64>,
}

impl NodeSettings {
    fn of_configuration(layers: &Layers) -> Self {
        Self {
            misfire_threshold_ms: layers.number(Key::MisfireThresholdMs, None),
            workers: layers.number(Key::Workers, None).filter(|&workers| workers > 0),
        }
    }

    /// The count that a node logged at its start is the real one, whatever a file says now.
    fn of_node(node: &Node) -> Self {
        let configured = Self::of_configuration(&node.configuration);
        let logged = node.main_run().and_then(|run| run.workers);
        let dumped = node.dumps().next_back().map(|dump| dump.workers).filter(|&workers| workers > 0);
        Self { workers: logged.or(dumped).or(configured.workers), ..configured }
    }

    fn agreed(all: &[Self]) -> Self {
        let agreed = |setting: fn(&Self) -> Option<u64>| only(all.iter().map(setting).collect::<BTreeSet<_>>())?;
        Self { misfire_threshold_ms: agreed(|node| node.misfire_threshold_ms), workers: agreed(|node| node.workers) }
    }
}

/// One for each of `sets`. A configuration does not name its tables, so it is about those that its nodes use, or
/// without any node about the only ones in use.
pub fn node_settings(application: &Application, sets: &[TableInputs]) -> Vec<NodeSettings> {
    let mut of_sets = vec![Vec::new(); sets.len()];
    for node in &application.nodes {
        if let Some(position) = tables_of(node, sets) {
            of_sets[position].push(NodeSettings::of_node(node));
        }
    }
    if let Some(position) = only(in_use(sets)).filter(|_| application.nodes.is_empty()) {
        of_sets[position].extend(application.settings().map(NodeSettings::of_configuration));
    }
    of_sets.iter().map(|all| NodeSettings::agreed(all)).collect()
}
