//! Tells servers apart. A log does not name its server, but one server's files follow each other, so files in which
//! a scheduler polls at the same time are from different ones. Their polls must not serve as evidence for each other.

use std::collections::BTreeMap;

use super::class::SetId;
use super::measures::{Merge, Span};
use super::polling::{Costs, PollKey, Poller};
use super::timeline::{SECOND_US, Timeline};

/// Files overlap by a little where one was rotated, as times are rounded and some mark a statement's start.
const ROTATION_OVERLAP_US: i64 = 3 * SECOND_US;

/// For each scheduler and each of its servers, the start and end of the files so far.
#[derive(Default)]
pub struct Servers(BTreeMap<(SetId, Poller), Vec<BTreeMap<i64, i64>>>);

impl Servers {
    pub fn is_unused(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives each poller of a file the first server that is free at its time.
    pub fn place(&mut self, polling: &mut Timeline<PollKey, Costs>) {
        let mut spans = BTreeMap::<_, Span>::new();
        for (key, costs) in polling.cells() {
            spans.entry((key.set, key.poller)).or_default().merge(&costs.runs().span);
        }
        let mut server_of = |(set, poller): (SetId, Poller), span: Span| {
            let servers = self.0.entry((set, Poller { server: 0, ..poller })).or_default();
            span.bounds().map_or(0, |(first, last)| first_free(servers, first + ROTATION_OVERLAP_US, last))
        };
        let servers: BTreeMap<_, _> = spans.into_iter().map(|(key, span)| (key, server_of(key, span))).collect();
        if servers.iter().any(|((_, poller), &server)| poller.server != server) {
            polling.rekey(|key| PollKey {
                poller: Poller { server: servers[&(key.set, key.poller)], ..key.poller },
                ..key
            });
        }
    }
}

fn first_free(servers: &mut Vec<BTreeMap<i64, i64>>, first: i64, last: i64) -> u8 {
    /// Bounds the timeline's cells. Any further servers count as one.
    const MAX_SERVERS: usize = 64;
    if last <= first {
        return 0;
    }
    let is_free = |files: &BTreeMap<i64, i64>| files.range(..last).next_back().is_none_or(|(_, &end)| end <= first);
    let server = servers.iter().position(is_free).unwrap_or(servers.len().min(MAX_SERVERS - 1));
    servers.resize_with(servers.len().max(server + 1), BTreeMap::new);
    servers[server].insert(first, last);
    server as u8
}
