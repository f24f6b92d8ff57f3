//! Which nodes are known to share a database. Folders are apart, as `prod/` and `staging/` are, unless evidence joins them.

use std::collections::{BTreeMap, BTreeSet};

use super::gather::FoundNode;
use crate::sources::application::log::Sign;

/// Gives one number to the nodes of a folder, and to those of which one has taken over the other's jobs.
pub fn number(nodes: &mut [FoundNode]) {
    let mut first_in_home = BTreeMap::new();
    let mut with_id = BTreeMap::<String, Vec<usize>>::new();
    for (index, FoundNode { node, .. }) in nodes.iter_mut().enumerate() {
        node.environment = *first_in_home.entry(node.home().to_vec()).or_insert(index);
        node.ids().into_iter().for_each(|id| with_id.entry(id.to_owned()).or_default().push(index));
    }
    for index in 0..nodes.len() {
        let signs = nodes[index].series.iter().flat_map(|series| series.stream.counts.signs().keys());
        let taken_over =
            signs.filter_map(|sign| if let Sign::Takeover { node } = sign { with_id.get(node) } else { None });
        // An id that two nodes have does not tell which of them was taken over.
        let peers: Vec<usize> = taken_over.filter(|peers| peers.len() == 1).flatten().copied().collect();
        if !peers.is_empty() {
            unite(nodes, peers.into_iter().chain([index]));
        }
    }
}

/// Makes one environment of those that these nodes are in.
pub fn unite(nodes: &mut [FoundNode], indexes: impl IntoIterator<Item = usize>) {
    let united: BTreeSet<usize> = indexes.into_iter().map(|index| nodes[index].node.environment).collect();
    let Some(&kept) = united.first().filter(|_| united.len() > 1) else { return };
    nodes
        .iter_mut()
        .filter(|found| united.contains(&found.node.environment))
        .for_each(|found| found.node.environment = kept);
}
