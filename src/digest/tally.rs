//! One worker's sums over the blocks that it was given.

use std::sync::Arc;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::class::{Role, SetId};
use super::executions::Execution;
use super::ledger::Ledger;
use super::locks::Holder;
use super::measures::{Merge, Span, Timings, grow};
use super::polling::{Costs, PollKey, Poller};
use super::rows::{Rows, value_of};
use super::sequence::{Batch, Lock, StatementRun};
use super::sums::{Position, is_scan};
use super::timeline::{Load, Recorder, SECOND_US};
use super::{Digest, NameId};
use crate::engine::Engine;
use crate::parse::{Event, Kind, Skipped};
use crate::quartz::{LOCK_NAMES, Operation, Table};
use crate::sql::{self, Compared};

/// Past this, a worker's timelines go to the ledger. Each visit then brings some blocks' worth.
const MAX_OWN_CELLS: usize = 256;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Microseconds since the epoch. A statement with no time is always kept.
    pub period: std::ops::Range<i64>,
    /// Empty keeps all.
    pub databases: Vec<String>,
    /// In lower case.
    pub table_prefixes: Vec<String>,
    pub scan_rows: u64,
    pub keeps_examples: bool,
    pub lists_executions: bool,
}

impl Default for Settings {
    fn default() -> Self {
        // A scan of fewer rows takes about a millisecond, and is often the planner's best choice.
        const SCAN_ROWS: u64 = 1000;
        let (databases, table_prefixes) = (Vec::new(), Vec::new());
        Self {
            period: i64::MIN..i64::MAX,
            databases,
            table_prefixes,
            scan_rows: SCAN_ROWS,
            keeps_examples: false,
            lists_executions: false,
        }
    }
}

/// One log's totals.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub statements: u64,
    pub time_us: u64,
    pub span: Span,
    /// Left out by `--since`, `--until` or `--database`.
    pub filtered_statements: u64,
    pub skipped: Skipped,
    /// Shows about where the server's threshold is.
    pub shortest_us: Option<u64>,
    pub is_sampled: bool,
    pub shows_errors: bool,
}

impl Totals {
    pub fn merge(&mut self, other: Self) {
        self.statements += other.statements;
        grow(&mut self.time_us, other.time_us);
        self.span.merge(&other.span);
        self.filtered_statements += other.filtered_statements;
        self.skipped.merge(other.skipped);
        self.shortest_us = self.shortest_us.into_iter().chain(other.shortest_us).min();
        self.is_sampled |= other.is_sampled;
        self.shows_errors |= other.shows_errors;
    }
}

pub struct Tally<'s> {
    settings: &'s Settings,
    engine: Engine,
    log: Position,
    ledger: &'s Ledger,
    rows: Rows<'s>,
    totals: Totals,
    load: Recorder<(), Load>,
    polling: Recorder<PollKey, Costs>,
    lookups: Recorder<SetId, Timings>,
    /// Takes the names and the rare sums.
    digest: Digest,
    /// Names known to be in the digest, by their low bits.
    recent_names: [u64; 32],
    runs: Vec<StatementRun>,
    executions: Vec<Execution>,
}

impl<'s> Tally<'s> {
    pub fn new(settings: &'s Settings, engine: Engine, log: Position, ledger: &'s Ledger) -> Self {
        Self {
            settings,
            engine,
            log,
            ledger,
            rows: Rows::new(engine, &settings.table_prefixes, ledger),
            totals: Totals::default(),
            load: Recorder::default(),
            polling: Recorder::default(),
            lookups: Recorder::default(),
            digest: Digest::default(),
            recent_names: [0; 32],
            runs: Vec::new(),
            executions: Vec::new(),
        }
    }

    /// Adds one block. `in_order` hands its batch to the file's `Sequence` and `PoolWatch`.
    pub fn add(&mut self, events: &[Event], in_order: impl FnOnce(&mut Batch)) {
        for event in events {
            match event.kind {
                Kind::Open(_) => {}
                Kind::Skipped(reason) => self.totals.skipped.add(event.line, reason),
                Kind::Failed if event.failure.is_none() => {}
                kind if !self.keeps(event) => {
                    self.totals.filtered_statements += u64::from(matches!(kind, Kind::Statement | Kind::Summary))
                }
                Kind::Refused => {
                    self.digest.refused_connections.entry(self.engine).or_default().add(0, event.end.map(|end| end.us))
                }
                Kind::Waited | Kind::Holder => self.add_lock_report(event),
                Kind::Statement | Kind::Step | Kind::Summary | Kind::Plan | Kind::Failed => self.add_execution(event),
            }
        }
        let room_for_as_many = Vec::with_capacity(self.runs.capacity());
        let mut batch = Batch {
            runs: Arc::new(std::mem::replace(&mut self.runs, room_for_as_many)),
            executions: std::mem::take(&mut self.executions),
            slot_requests: self.rows.slot_requests().collect(),
            ..Batch::default()
        };
        in_order(&mut batch);
        self.rows.end_block(&batch.admitted, batch.final_ids);
        if self.load.cells() + self.polling.cells() + self.lookups.cells() > MAX_OWN_CELLS
            && let Some(mut shared) = self.ledger.rest_if_free()
        {
            self.load.hand_over(&mut shared.load);
            self.polling.hand_over(&mut shared.polling);
            self.lookups.hand_over(&mut shared.lookups);
        }
    }

    /// Leaves all else in the ledger.
    pub fn finish(mut self) -> Totals {
        self.rows.hand_over();
        let (load, polling, lookups) = (self.load.finish(), self.polling.finish(), self.lookups.finish());
        self.ledger.merge(Digest { load, polling, lookups, ..self.digest });
        self.totals
    }

    #[inline]
    fn keeps(&self, event: &Event) -> bool {
        let Settings { period, databases, .. } = self.settings;
        event.end.is_none_or(|end| period.contains(&end.us))
            && (databases.is_empty() || self.may_be_in_databases(event))
    }

    /// A truncated MySQL log, or a short PostgreSQL prefix, names no database. That must not hide Quartz's statements.
    fn may_be_in_databases(&self, event: &Event) -> bool {
        match event.database.unwrap_or_default() {
            _ if event.kind == Kind::Refused => true,
            b"" => Table::is_mentioned_in(&sql::normalise(event.sql, self.engine)),
            own => self.settings.databases.iter().any(|name| name.as_bytes() == own),
        }
    }

    #[inline(always)]
    fn name(&mut self, name: &[u8]) -> NameId {
        let hash = xxh3_64(name);
        if std::mem::replace(&mut self.recent_names[hash as usize % 32], hash) != hash {
            self.digest.names.entry(NameId(hash)).or_insert_with(|| String::from_utf8_lossy(name).into_owned());
        }
        NameId(hash)
    }

    fn holder(&mut self, event: &Event) -> Holder {
        Holder { user: self.name(event.user), client: self.name(event.client), session: event.session }
    }

    fn add_lock_report(&mut self, event: &Event) {
        let (_, Role::Quartz(set, Operation::RowLock)) = self.rows.add(event, |_| ()) else { return };
        let group = if event.kind == Kind::Holder {
            let holder = self.holder(event);
            self.digest.reported_holders.entry((set, holder)).or_default()
        } else {
            self.digest.reported_waits.entry(set).or_default()
        };
        group.add(event.duration_us, event.end.map(|end| end.us));
    }

    #[inline]
    fn add_execution(&mut self, event: &Event) {
        let (at, position) = (event.end.map(|end| end.us), Position { line: event.line, ..self.log });
        let Settings { scan_rows, keeps_examples, .. } = *self.settings;
        let (query_id, role) = self.rows.add(
            event,
            #[inline(always)]
            |sums| sums.add(event, position, scan_rows, keeps_examples),
        );
        let calls = u64::from(matches!(event.kind, Kind::Statement | Kind::Summary));
        let time_us = if event.kind == Kind::Plan { 0 } else { event.duration_us };
        self.totals.statements += calls;
        grow(&mut self.totals.time_us, time_us);
        self.totals.span.add(at);
        self.totals.is_sampled |= event.is_sampled;
        self.totals.shows_errors |= event.shows_errors;
        if event.kind == Kind::Statement {
            self.totals.shortest_us =
                Some(self.totals.shortest_us.map_or(time_us, |shortest_us| shortest_us.min(time_us)));
        }
        if let Some(at) = at {
            let load = self.load.cell((), at);
            load.statements += calls;
            if let Role::Quartz(_, operation) = role {
                load.quartz_statements += calls;
                grow(
                    &mut load.lock_wait_us,
                    if operation == Operation::RowLock { time_us } else { event.lock_us.unwrap_or(0) },
                );
                if operation == Operation::AcquireTriggers {
                    load.polls += calls;
                    grow(&mut load.poll_us, time_us);
                }
            }
        }
        match role {
            Role::Quartz(set, operation) => self.add_quartz(event, set, operation, query_id),
            Role::EndsTransaction if event.kind == Kind::Statement => self.run(event, None, None),
            _ => {}
        }
    }

    #[inline]
    fn add_quartz(&mut self, event: &Event, set: SetId, operation: Operation, query_id: u64) {
        let at = event.end.map(|end| end.us);
        let mut lock = None;
        match event.kind {
            Kind::Statement | Kind::Plan if operation.is_polling() => {
                let [scheduler] = sql::compared_with(event.sql, self.engine, ["SCHED_NAME"]);
                let poller = Poller { scheduler: self.name(value_of(scheduler, event)), server: 0 };
                let key = PollKey { set, poller, operation };
                self.polling.cell(key, at.unwrap_or(0)).add(
                    event,
                    self.settings.scan_rows,
                    matches!(scheduler, Some(Compared::Parameter(_))),
                );
            }
            Kind::Statement if operation.is_key_lookup() => {
                self.lookups.cell(set, at.unwrap_or(0)).add(event.duration_us, at)
            }
            Kind::Statement if operation == Operation::RowLock => {
                let [scheduler, name] = sql::compared_with(event.sql, self.engine, ["SCHED_NAME", "LOCK_NAME"])
                    .map(|found| value_of(found, event));
                // An application may keep locks of its own in this table, and their names are its data.
                let shown = self.name(if LOCK_NAMES.iter().any(|known| known.as_bytes() == name) { name } else { b"" });
                lock = Some(Lock {
                    id: xxh3_64_with_seed(scheduler, xxh3_64(name)),
                    name: shown,
                    user: self.name(event.user),
                });
            }
            _ => {}
        }
        if matches!(event.kind, Kind::Statement | Kind::Step) {
            self.run(event, Some((set, operation)), lock);
        }
        if self.settings.lists_executions && matches!(event.kind, Kind::Statement | Kind::Plan) {
            let lock_name = lock.map_or("", |lock| self.digest.name(lock.name));
            let (source, scan) = (Position { line: event.line, ..self.log }, is_scan(event, self.settings.scan_rows));
            self.executions.push(Execution::new(event, source, (query_id, operation), scan, lock_name));
        }
    }

    #[inline(always)]
    fn run(&mut self, event: &Event, quartz: Option<(SetId, Operation)>, lock: Option<Lock>) {
        let client = self.name(event.client);
        self.runs.push(StatementRun {
            // A time without its fraction is on average half a second early.
            end_us: event.end.map(|end| end.us + if end.whole_second { SECOND_US / 2 } else { 0 }),
            is_exact: event.end.is_some_and(|end| !end.whole_second),
            duration_us: event.duration_us,
            is_call: event.kind == Kind::Statement,
            has_failed: event.failure.is_some(),
            session: event.session,
            client,
            quartz,
            lock,
        });
    }
}
