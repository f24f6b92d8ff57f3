//! The row of each statement class. Rows are made as they are written: together they would outweigh the digest.

use super::model::{QueryRow, query_id_text};
use super::text::{name, share};
use crate::digest::Class;
use crate::parse::Failure;
use crate::pipeline::{Analysis, Server};
use crate::quartz::Operation;
use crate::wording::{Wording, printable};

pub type ServerClass<'a> = (&'a Server, &'a Class);

pub struct Queries<'a> {
    /// By total time.
    pub classes: Vec<ServerClass<'a>>,
    total_us: u64,
    analysis: &'a Analysis,
    wording: &'a Wording,
}

impl<'a> Queries<'a> {
    pub fn new(analysis: &'a Analysis, wording: &'a Wording) -> Self {
        let of =
            |server: &'a Server| server.digest.classes(Class::has_row).into_iter().map(move |class| (server, class));
        let mut classes: Vec<_> = analysis.servers.iter().flat_map(of).collect();
        classes.sort_by_key(|(_, class)| std::cmp::Reverse((class.sums.time_us, class.sums.calls)));
        let total_us = classes.iter().map(|(_, class)| class.sums.time_us).fold(0, u64::saturating_add);
        Self { classes, total_us, analysis, wording }
    }

    pub fn top(&self, count: usize) -> Vec<QueryRow> {
        self.classes.iter().take(count).map(|class| self.row(class)).collect()
    }

    pub fn row(&self, &(server, class): &ServerClass) -> QueryRow {
        let Self { total_us, analysis, wording, .. } = *self;
        let sums = &class.sums;
        let [p50_us, p95_us, p99_us] = sums.percentiles_us();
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
            query: printable(&class.text),
            example: class.example().map(|text| printable(&text.replace(['\n', '\r', '\t'], " "))),
        }
    }
}
