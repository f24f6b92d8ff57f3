//! The rows about Quartz's tables and its clients.

use std::collections::BTreeMap;

use super::document::{ClientRow, TableRow};
use super::text::share;
use crate::measures::SECOND_US;
use crate::sources::slow_log::digest::PoolLevel;
use crate::sql::Verb;
use crate::topology::Server;
use crate::wording::{Wording, name};
use crate::workload::statements::Entry;

pub fn quartz_tables(entries: &[Entry]) -> Vec<TableRow> {
    let mut rows = BTreeMap::new();
    let mut set_us = BTreeMap::<_, u64>::new();
    for (server, class, statement) in
        entries.iter().filter_map(|&Entry { server, class, .. }| Some((server, class, class.statement()?)))
    {
        let set = (class.engine, &class.database, statement.prefix(), &server.name);
        let table = statement.table;
        let row = rows.entry((set.clone(), table)).or_insert_with(|| TableRow {
            server: name(&server.name),
            engine: class.engine,
            database: name(&class.database),
            table_prefix: name(&set.2),
            table: table.name(),
            reads: 0,
            writes: 0,
            total_time_us: 0,
            lock_wait_us: None,
            rows_examined: None,
            pool_share: None,
            handbook_pool_impact: table.facts().handbook_pool_impact,
        });
        *if statement.verb == Verb::Select { &mut row.reads } else { &mut row.writes } += class.sums.calls;
        row.total_time_us = row.total_time_us.saturating_add(class.sums.time_us);
        row.lock_wait_us = row.lock_wait_us.into_iter().chain(class.lock_wait_us()).reduce(u64::saturating_add);
        row.rows_examined = row.rows_examined.into_iter().chain(class.sums.rows_examined).reduce(u64::saturating_add);
        set_us.entry(set).and_modify(|sum| *sum = sum.saturating_add(class.sums.time_us)).or_insert(class.sums.time_us);
    }
    let mut rows: Vec<_> = rows
        .into_iter()
        .map(|((set, _), row)| TableRow { pool_share: share(row.total_time_us, set_us[&set]), ..row })
        .collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.total_time_us));
    rows
}

pub fn clients(servers: &[Server], wording: &Wording) -> Vec<ClientRow> {
    let mut rows = Vec::new();
    for Server { name: server, digest, .. } in servers {
        let quartz = digest.classes(|class| class.set().is_some());
        let sets: BTreeMap<_, _> = quartz.into_iter().filter_map(|class| Some((class.set()?, class))).collect();
        let row = |(&(set, client), level): (_, &PoolLevel)| {
            let class = sets.get(&set)?;
            Some(ClientRow {
                server: name(server),
                engine: class.engine,
                database: name(&class.database),
                client: name(digest.name(client)),
                peak_connections: level.peak_us as f64 / SECOND_US as f64,
                peak_at: wording.iso(level.peak_at_us),
                main_operation: level.peak_operations.iter().max_by_key(|(_, busy_us)| busy_us)?.0.id(),
            })
        };
        rows.extend(digest.pools.quartz.iter().filter_map(row));
    }
    rows.sort_by(|a, b| b.peak_connections.total_cmp(&a.peak_connections));
    rows
}
