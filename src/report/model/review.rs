//! The review of all statements: by family, by user and host, by table, and the events beside them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use super::text::share;
use crate::limits::MAX_TABLE_ROWS;
use crate::measures::Merge;
use crate::sources::slow_log::digest::{EventKind, EventSum, Work};
use crate::topology::Server;
use crate::wording::{Wording, family_id_text, name, printable, query_id_text};
use crate::workload::family::Family;
use crate::workload::statements::{Entry, Statements};

const OTHER: &str = "(other)";

#[derive(Serialize)]
pub struct FamilyRow {
    pub server: String,
    pub family_id: String,
    pub classes: u64,
    pub calls: u64,
    pub total_time_us: u64,
    pub time_share: Option<f64>,
    pub p50_us: Option<u64>,
    pub p95_us: Option<u64>,
    pub query: String,
}

impl Family<'_> {
    /// `total_us` is the time of all statements.
    pub fn row(&self, total_us: u64) -> FamilyRow {
        FamilyRow {
            server: name(&self.server.name),
            family_id: family_id_text(self.id),
            classes: self.variants() as u64,
            calls: self.calls,
            total_time_us: self.time_us,
            time_share: share(self.time_us, total_us),
            p50_us: self.percentiles.p50_us,
            p95_us: self.percentiles.p95_us,
            query: self.query(),
        }
    }
}

#[derive(Serialize)]
pub struct ClientLoad {
    pub server: String,
    pub database: String,
    pub user: String,
    pub client: String,
    pub calls: u64,
    pub total_time_us: u64,
    pub quartz_time_us: u64,
}

impl ClientLoad {
    fn rank(&self) -> impl Ord {
        (Reverse((self.total_time_us, self.calls)), &self.server, &self.database, &self.user, &self.client)
    }
}

pub struct TableLoad {
    pub server: String,
    pub database: String,
    pub table: String,
    pub reads: u64,
    pub writes: u64,
    pub total_time_us: u64,
}

pub struct EventRow {
    pub server: String,
    pub database: String,
    pub kind: EventKind,
    pub query_id: String,
    pub query: String,
    pub sum: EventSum,
    pub first_seen: Option<String>,
    pub last_seen: Option<String>,
}

/// Each list is by total time, but events are by kind and count.
pub struct Review<'a> {
    pub families: &'a [Family<'a>],
    pub clients: Vec<ClientLoad>,
    pub tables: Vec<TableLoad>,
    pub events: Vec<EventRow>,
}

impl<'a> Review<'a> {
    pub fn new(statements: &'a Statements<'a>, servers: &[Server], wording: &Wording) -> Self {
        let mut clients: Vec<_> = servers.iter().flat_map(clients).collect();
        clients.par_sort_by(|a, b| a.rank().cmp(&b.rank()));
        let mut events: Vec<_> = servers.iter().flat_map(|server| events(server, wording)).collect();
        events.sort_by_key(|row| (row.kind, Reverse(row.sum.count)));
        Self { families: &statements.families, clients, tables: tables(&statements.entries), events }
    }
}

fn tables(entries: &[Entry]) -> Vec<TableLoad> {
    let mut rows = Vec::new();
    let mut positions = HashMap::default();
    let mut counts = HashMap::<&str, usize>::default();
    for Entry { server, class, tables, .. } in entries.iter().filter(|entry| entry.class.sums.calls > 0) {
        let count = counts.entry(&server.name).or_default();
        for table in tables {
            let full_key = (server.name.as_str(), table.database.as_deref().unwrap_or(&class.database), &*table.name);
            let key = if *count < MAX_TABLE_ROWS || positions.contains_key(&full_key) {
                full_key
            } else {
                (full_key.0, "", OTHER)
            };
            let position = *positions.entry(key).or_insert_with(|| {
                *count += 1;
                let [server, database, table] = [key.0, key.1, key.2].map(name);
                rows.push(TableLoad { server, database, table, reads: 0, writes: 0, total_time_us: 0 });
                rows.len() - 1
            });
            let row: &mut TableLoad = &mut rows[position];
            *if table.is_written { &mut row.writes } else { &mut row.reads } += class.sums.calls;
            row.total_time_us = row.total_time_us.saturating_add(class.sums.time_us);
        }
    }
    rows.sort_by_key(|row| Reverse(row.total_time_us));
    rows
}

fn clients(server: &Server) -> impl Iterator<Item = ClientLoad> {
    let digest = &server.digest;
    let usage = &server.digest.usage;
    let named =
        usage.clients.iter().map(|(key, work)| ([key.database, key.user, key.client].map(|id| digest.name(id)), work));
    let other = (usage.other_clients.calls > 0).then_some((["", OTHER, OTHER], &usage.other_clients));
    named.chain(other).map(|(names, &Work { calls, time_us, quartz_us })| {
        let [database, user, client] = names.map(name);
        ClientLoad {
            server: name(&server.name),
            database,
            user,
            client,
            calls,
            total_time_us: time_us,
            quartz_time_us: quartz_us,
        }
    })
}

fn events(server: &Server, wording: &Wording) -> Vec<EventRow> {
    // Classes past the limit have no text or id, and are joined.
    let mut sums = BTreeMap::<_, EventSum>::new();
    for (key, sum) in &server.digest.events {
        let class = key.class.and_then(|class| server.digest.class(class));
        sums.entry((key.kind, server.digest.name(key.database), class.map(|class| (class.query_id, &*class.text))))
            .or_default()
            .merge(sum);
    }
    let rows = sums.into_iter().map(|((kind, database, class), sum)| EventRow {
        server: name(&server.name),
        database: name(database),
        kind,
        query_id: class.map(|(query_id, _)| query_id_text(query_id)).unwrap_or_default(),
        query: class.map(|(_, text)| printable(text)).unwrap_or_default(),
        sum,
        first_seen: sum.span.first().map(|us| wording.iso(us)),
        last_seen: sum.span.last().map(|us| wording.iso(us)),
    });
    rows.collect()
}
