//! The row of each statement class. Rows are made as they are written: together they would outweigh the digest.

use serde::Serialize;

use super::text::share;
use crate::engine::Engine;
use crate::quartz::Operation;
use crate::sources::slow_log::digest::{NameId, Percentiles};
use crate::sources::slow_log::parse::Failure;
use crate::topology::Analysis;
use crate::wording::{Wording, family_id_text, join_present, name, printable, query_id_text};
use crate::workload::statements::{Entry, NamedTable, Statements};

#[derive(Serialize)]
pub struct QueryRow {
    pub server: String,
    pub query_id: String,
    pub engine: Engine,
    pub database: String,
    pub quartz_table: &'static str,
    pub operation: &'static str,
    pub calls: u64,
    pub total_time_us: u64,
    pub time_share: Option<f64>,
    pub p50_us: Option<u64>,
    pub p95_us: Option<u64>,
    pub p99_us: Option<u64>,
    pub max_us: Option<u64>,
    pub lock_time_us: Option<u64>,
    pub lock_wait_us: Option<u64>,
    pub lock_failures: u64,
    pub rows_examined: Option<u64>,
    pub rows_sent: Option<u64>,
    pub scan_calls: Option<u64>,
    pub first_seen: Option<String>,
    pub last_seen: Option<String>,
    pub worst_at: Option<String>,
    pub query: String,
    pub example: Option<String>,
    pub family_id: String,
    pub tables: Vec<String>,
    pub top_user: String,
    pub top_client: String,
}

pub struct Queries<'a> {
    /// The entries are sorted by total time.
    pub entries: &'a [Entry<'a>],
    pub total_us: u64,
    pub analysis: &'a Analysis,
    wording: &'a Wording,
}

impl<'a> Queries<'a> {
    pub fn new(statements: &'a Statements<'a>, analysis: &'a Analysis, wording: &'a Wording) -> Self {
        Self { entries: &statements.entries, total_us: statements.total_us, analysis, wording }
    }

    pub fn top(&self, count: usize) -> Vec<QueryRow> {
        self.entries.iter().take(count).map(|entry| self.row(entry)).collect()
    }

    pub fn row(&self, entry: &Entry) -> QueryRow {
        let Entry { server, class, .. } = *entry;
        let heaviest = |top: Option<NameId>| top.map(|id| name(server.digest.name(id))).unwrap_or_default();
        let table =
            |named: &NamedTable| name(&join_present(&[named.database.as_deref().unwrap_or(""), &named.name], "."));
        let Self { total_us, analysis, wording, .. } = *self;
        let sums = &class.sums;
        let Percentiles { p50_us, p95_us, p99_us, .. } = entry.percentiles;
        let worst_at = sums.worst.and_then(|(_, std::cmp::Reverse(at))| {
            Some(format!("{}:{}", printable(&analysis.log_at(at)?.name), at.line))
        });
        QueryRow {
            server: name(&server.name),
            query_id: query_id_text(class.query_id),
            engine: class.engine,
            database: name(&class.database),
            quartz_table: class.statement().map_or("", |statement| statement.table.name()),
            operation: class.operation().map_or("", Operation::id),
            calls: sums.calls,
            total_time_us: sums.time_us,
            time_share: share(sums.time_us, total_us),
            p50_us,
            p95_us,
            p99_us,
            max_us: sums.worst.map(|(duration_us, _)| duration_us),
            lock_time_us: sums.lock_us,
            lock_wait_us: class.lock_wait_us(),
            lock_failures: [Failure::Deadlock, Failure::LockTimeout, Failure::Serialization]
                .map(|failure| sums.failed(failure).0)
                .iter()
                .sum(),
            rows_examined: sums.rows_examined,
            rows_sent: sums.rows_sent,
            scan_calls: sums.rows_examined.map(|_| sums.scan_calls),
            first_seen: sums.span.first().map(|us| wording.iso(us)),
            last_seen: sums.span.last().map(|us| wording.iso(us)),
            worst_at,
            family_id: family_id_text(entry.family_id),
            tables: entry.tables.iter().map(table).collect(),
            top_user: heaviest(entry.usage().and_then(|usage| usage.users.top().heaviest())),
            top_client: heaviest(entry.usage().and_then(|usage| usage.clients.top().heaviest())),
            query: printable(&class.text),
            example: class.example().map(|text| printable(&text.replace(['\n', '\r', '\t'], " "))),
        }
    }
}
