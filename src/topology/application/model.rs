//! What one server has of the application's files.

use std::collections::BTreeSet;

use super::configurations::Configuration;
use super::node::Node;
use super::series::LogSeries;
use crate::sources::application::config::{Key, Layers};
use crate::sources::application::pool::PoolKind;
use crate::sources::slow_log::digest::Position;
use crate::topology::names::only;

#[derive(Default)]
pub struct Application {
    pub nodes: Vec<Node>,
    /// The logs without any known message that are no other node's. They show only that their process was alive.
    pub quiet_nodes: Vec<Node>,
    pub configurations: Vec<Configuration>,
    /// The files that could not be read.
    pub lost_files: Vec<Position>,
    /// The files of all its nodes, as later runs are to know them.
    pub series: Vec<LogSeries>,
}

impl Application {
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
            && self.quiet_nodes.is_empty()
            && self.configurations.is_empty()
            && self.lost_files.is_empty()
    }

    pub fn files(&self) -> BTreeSet<Position> {
        let logged = self.nodes.iter().chain(&self.quiet_nodes).flat_map(|node| &node.files);
        let configured = self.configurations.iter().flat_map(|configuration| &configuration.files);
        logged.chain(configured).chain(&self.lost_files).copied().collect()
    }

    /// The configurations that set anything of Quartz's or a pool's. Beside one that names Quartz, the others are other programs'.
    pub fn settings(&self) -> impl Iterator<Item = &Layers> {
        let all = self.configurations.iter().map(|configuration| &configuration.layers);
        let relevant = all.filter(|layers| layers.is_relevant());
        let names_quartz = relevant.clone().any(Layers::names_quartz);
        relevant.filter(move |layers| layers.names_quartz() || !names_quartz)
    }

    /// The logs, which are expected to go on. Someone takes a dump or copies a configuration only now and then.
    pub fn logs(&self) -> impl Iterator<Item = &LogSeries> {
        self.series.iter().filter(|series| series.stream.has_log)
    }

    /// The size that every file which tells one agrees on.
    pub fn pool_size(&self) -> Option<u64> {
        let logged = self.nodes.iter().flat_map(|node| node.log.pool_sizes.iter().copied());
        let in_timeouts = self.nodes.iter().filter_map(|node| node.log.fullest_pool?.size);
        let configured = self.settings().filter_map(Layers::pool_size);
        only(logged.chain(in_timeouts).chain(configured).collect::<BTreeSet<_>>())
    }

    /// The kind of pool that the running processes show, or else the one that the files set up.
    pub fn pool_kind(&self) -> Option<PoolKind> {
        let of_node = |node: &Node| node.log.pool.or_else(|| node.dumps().next_back()?.pool);
        let running: BTreeSet<PoolKind> = self.nodes.iter().filter_map(of_node).collect();
        let configured = self.configurations.iter().flat_map(|configuration| configuration.layers.pools());
        only(if running.is_empty() { configured.collect() } else { running })
    }

    /// The threshold that every configuration sets alike.
    pub fn misfire_threshold_ms(&self) -> Option<u64> {
        only(self.settings().map(|layers| layers.number(Key::MisfireThresholdMs, None)).collect::<BTreeSet<_>>())?
    }
}
