//! One worker's sums over the blocks that it was given.

use std::hint::cold_path;
use std::num::NonZeroU64;
use std::sync::{Arc, LazyLock};

use memchr::memmem::Finder;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::classes::class::{ClassId, Role, SetId, ends_transaction};
use super::classes::identify::{client_by_fire_time, value_of};
use super::classes::rows::{Identity, Lookup, Rows};
use super::classes::sums::{Position, is_scan};
use super::collections::names::{NameId, Names};
use super::collections::recent::Recent;
use super::collections::timeline::{Load, Recorder};
use super::executions::Execution;
use super::ledger::Ledger;
use super::load::days::DayRecorder;
use super::load::events::{EventKey, EventKind, EventSum};
use super::load::usage::{BlockUsage, UsageRecorder};
use super::locks::history::LONG_WAIT_US;
use super::merged::Digest;
use super::polls::costs::PollRun;
use super::runs::{Lock, RunKind, StatementRun};
use super::sequence::{Batch, Poll};
use super::specimens::Blocker;
use crate::engine::Engine;
use crate::limits::MAX_CLIENT_ROWS;
use crate::measures::{Merge, SECOND_US, Span, grow, spread};
use crate::quartz::{LOCK_NAMES, Operation, SNAPSHOT_MARK, Table};
use crate::sources::slow_log::parse::{Event, Failure, Kind, Notice, Open, Skipped};
use crate::sql::{self, Compared};

/// Past this, a worker's timelines go to the ledger. Each visit then brings some blocks' worth.
const MAX_OWN_CELLS: usize = 256;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Microseconds since the epoch. A statement with no time is always kept.
    pub period: std::ops::Range<i64>,
    /// Each of these three keeps all if it is empty.
    pub databases: Vec<String>,
    pub users: Vec<String>,
    pub clients: Vec<String>,
    /// The prefixes are in lower case.
    pub table_prefixes: Vec<String>,
    pub scan_rows: u64,
    pub keeps_examples: bool,
    pub lists_executions: bool,
    /// Keeps sums for each calendar day of this zone.
    pub days: Option<jiff::tz::TimeZone>,
}

impl Default for Settings {
    fn default() -> Self {
        // A scan of fewer rows takes about a millisecond, and is often the planner's best choice.
        const SCAN_ROWS: u64 = 1000;
        let (databases, users, clients, table_prefixes) = Default::default();
        Self {
            period: i64::MIN..i64::MAX,
            databases,
            users,
            clients,
            table_prefixes,
            scan_rows: SCAN_ROWS,
            keeps_examples: false,
            lists_executions: false,
            days: None,
        }
    }
}

/// One log's totals.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub statements: u64,
    pub time_us: u64,
    pub rows_examined: u64,
    pub span: Span,
    /// Left out by `--since`, `--until`, `--database`, `--user` or `--client`.
    pub filtered_statements: u64,
    /// Logged by PostgreSQL's `log_statement` before they ran.
    announced_statements: u64,
    pub skipped: Skipped,
    /// Shows about where the server's threshold is.
    pub shortest_us: Option<u64>,
    pub is_sampled: bool,
    pub shows_errors: bool,
}

impl Totals {
    /// How many statements a log has if it gives the duration of none.
    pub fn untimed_statements(&self) -> u64 {
        if self.statements + self.filtered_statements == 0 { self.announced_statements } else { 0 }
    }

    pub fn merge(&mut self, other: Self) {
        self.statements += other.statements;
        grow(&mut self.time_us, other.time_us);
        grow(&mut self.rows_examined, other.rows_examined);
        self.span.merge(&other.span);
        self.filtered_statements += other.filtered_statements;
        self.announced_statements += other.announced_statements;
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
    load: Recorder<Load>,
    days: Option<DayRecorder>,
    names: Names,
    usage: UsageRecorder,
    /// The sums that few statements touch, such as deadlocks, go straight into this digest.
    digest: Digest,
    runs: Vec<StatementRun>,
    polls: Vec<Poll>,
    executions: Vec<Execution>,
}

impl<'s> Tally<'s> {
    pub fn new(settings: &'s Settings, engine: Engine, log: Position, ledger: &'s Ledger, workers: usize) -> Self {
        let (totals, load, names, usage, digest, runs, polls, executions) = Default::default();
        let rows = Rows::new(engine, &settings.table_prefixes, ledger, workers);
        let days = settings.days.clone().map(DayRecorder::new);
        Self { settings, engine, log, ledger, rows, totals, load, days, names, usage, digest, runs, polls, executions }
    }

    /// Adds one block. Its batch goes to the steps that run in turn, and then to `end_block`.
    pub fn add(&mut self, events: &[Event]) -> Batch {
        self.runs.reserve_exact(events.len());
        let mut lookups = self.lookups(events);
        self.rows.look_up(&mut lookups);
        let mut events_of_runs = Vec::with_capacity(events.len());
        for (index, event) in events.iter().enumerate() {
            self.rows.prefetch(&events[index..], &lookups[index..]);
            self.add_any(event, lookups[index]);
            if events_of_runs.len() < self.runs.len() {
                events_of_runs.push(event);
            }
        }
        Batch {
            usage: self.add_usage(&events_of_runs),
            runs: Arc::new(std::mem::take(&mut self.runs)),
            polls: std::mem::take(&mut self.polls),
            executions: std::mem::take(&mut self.executions),
            slot_requests: self.rows.slot_requests().collect(),
            ..Batch::default()
        }
    }

    /// `None` for an event whose statement counts nowhere.
    #[inline(never)]
    fn lookups<'a>(&self, events: &[Event<'a>]) -> Vec<Option<Lookup>> {
        let mut texts = Recent::new();
        let mut database = (&b""[..], NameId::NONE);
        let lookup = |event: &Event<'a>| {
            if matches!(event.kind, Kind::Open(_) | Kind::Skipped(_)) {
                return None;
            }
            let named = event.database.unwrap_or_default();
            if !std::ptr::eq(named, database.0) {
                database = (named, NameId::of(named));
            }
            let key = || (!self.is_from_snapshot_script(event)).then(|| sql::key(event.sql, self.engine));
            Some(Lookup::new(texts.get_or(event.sql, key)?, database.1))
        };
        events.iter().map(lookup).collect()
    }

    #[inline(always)]
    fn add_any(&mut self, event: &Event, lookup: Option<Lookup>) {
        match (event.kind, lookup) {
            (Kind::Open(open), _) => {
                self.totals.announced_statements += u64::from(open == Open::Announcement { is_fetch: false })
            }
            (Kind::Skipped(reason), _) => self.totals.skipped.add(event.line, reason),
            (_, None) => {}
            (Kind::Failed, _) if event.failure.is_none() => {}
            (kind, _) if !self.keeps(event) => {
                self.totals.filtered_statements += u64::from(matches!(kind, Kind::Statement | Kind::Summary))
            }
            (kind, _) if !self.keeps_client(event) => {
                self.totals.filtered_statements += u64::from(matches!(kind, Kind::Statement | Kind::Summary));
                // It could be the lock's holder, or another node of the scheduler.
                self.totals.is_sampled = true;
            }
            (Kind::Refused, _) => {
                self.digest.refused_connections.add(0, event.end.map(|end| end.us));
                self.add_event(EventKind::RefusedConnection, event, None, 0)
            }
            (Kind::Notice(notice), _) => {
                let class = (!event.sql.is_empty()).then(|| self.rows.add(event, |sums| sums.is_quoted = true).class);
                self.add_event(EventKind::of_notice(notice), event, class, event.duration_us)
            }
            (Kind::Waited, _) => self.add_lock_report(event, RunKind::Waited),
            (Kind::Waiting { waiter }, _) => self.add_lock_report(event, RunKind::Waiting { waiter }),
            (Kind::SeenWaiting { waiter }, _) => self.add_lock_report(event, RunKind::SeenWaiting { waiter }),
            (Kind::Failed, _) if event.failure == Some(Failure::Other) && !self.may_be_from_quartz(event) => {}
            (Kind::Statement | Kind::Step | Kind::Summary | Kind::Plan | Kind::Failed, Some(lookup)) => {
                self.add_execution(event, lookup)
            }
        }
    }

    pub fn end_block(&mut self, answer: Batch) {
        self.rows.end_block(&answer.admitted, answer.final_ids);
        if self.load.cells() > MAX_OWN_CELLS
            && let Some(mut shared) = self.ledger.rest_if_free()
        {
            self.load.hand_over(shared.load.open());
        }
    }

    /// Leaves all else in the ledger.
    pub fn finish(mut self) -> Totals {
        self.rows.hand_over();
        self.ledger.add_client_sums(self.usage.finish());
        let days = self.days.map(DayRecorder::finish).unwrap_or_default();
        self.ledger.merge(Digest { load: self.load.finish().into(), days, names: self.names, ..self.digest });
        self.totals
    }

    /// The script's pauses would top the list of costly statements. On MySQL it keeps itself out of the log.
    fn is_from_snapshot_script(&self, event: &Event) -> bool {
        static MARK: LazyLock<Finder> = LazyLock::new(|| Finder::new(SNAPSHOT_MARK));
        self.engine == Engine::Postgres && MARK.find(event.sql).is_some()
    }

    fn names_quartz_table(&self, event: &Event) -> bool {
        Table::is_mentioned_in(&sql::normalise(event.sql, self.engine))
    }

    #[cold]
    fn may_be_from_quartz(&self, event: &Event) -> bool {
        let normalised = sql::normalise(event.sql, self.engine);
        Table::is_mentioned_in(&normalised) || ends_transaction(&normalised)
    }

    #[inline]
    fn keeps(&self, event: &Event) -> bool {
        let Settings { period, databases, .. } = self.settings;
        event.end.is_none_or(|end| period.contains(&end.us))
            && (databases.is_empty() || self.may_be_in_databases(event))
    }

    /// What the server did by itself has no user or client, and is kept.
    #[inline]
    fn keeps_client(&self, event: &Event) -> bool {
        let has =
            |names: &[String], wanted: &[u8]| names.is_empty() || names.iter().any(|name| name.as_bytes() == wanted);
        (has(&self.settings.users, event.user) && has(&self.settings.clients, event.client))
            || (matches!(event.kind, Kind::Refused | Kind::Notice(_)) && event.user.is_empty())
    }

    #[cold]
    fn add_event(&mut self, kind: EventKind, event: &Event, class: Option<ClassId>, time_us: u64) {
        let user = if kind.is_session_failure() { NameId::of(event.user) } else { NameId::NONE };
        let mut key = EventKey { kind, database: self.names.add(event.database.unwrap_or_default()), class, user };
        // A login can fail with any name, so the names of a password-guessing attack would have no end.
        let events = &self.digest.events;
        if kind == EventKind::FailedLogin && events.len() >= MAX_CLIENT_ROWS && !events.contains_key(&key) {
            (key.database, key.user) = Default::default();
        }
        let sum = self.digest.events.entry(key).or_default();
        sum.merge(&EventSum { count: 1, time_us, bytes: event.file_bytes, span: Span::default() });
        sum.span.add(event.end.map(|end| end.us));
    }

    /// What MySQL tells in a statement's own record. PostgreSQL reports a wait in a message of its own.
    #[inline(always)]
    fn add_record_events(&mut self, event: &Event, identity: Identity) {
        if let Some(kind) = event.failure.and_then(EventKind::of_failure) {
            self.add_event(kind, event, Some(identity.class), 0);
        }
        if event.failure.is_some() && identity.role == Role::EndsTransaction {
            self.add_event(EventKind::FailedCommit, event, Some(identity.class), 0);
        }
        if event.has_disk_table {
            self.add_event(EventKind::TemporaryTable, event, Some(identity.class), 0);
        }
        if event.duration_us >= LONG_WAIT_US && self.engine == Engine::MySql {
            let only_waits = matches!(identity.role, Role::Quartz(_, Operation::RowLock));
            let wait_us = if only_waits { event.duration_us } else { lock_wait_us(event, self.settings.scan_rows) };
            if wait_us >= LONG_WAIT_US {
                self.add_event(EventKind::LockWait, event, Some(identity.class), wait_us);
            }
        }
    }

    /// A truncated MySQL log, or a short PostgreSQL prefix, names no database. That must not hide Quartz's statements.
    fn may_be_in_databases(&self, event: &Event) -> bool {
        match event.database.unwrap_or_default() {
            _ if matches!(event.kind, Kind::Refused | Kind::Notice(Notice::Crash | Notice::CrashRecovery)) => true,
            b"" => self.names_quartz_table(event),
            database => self.settings.databases.iter().any(|name| name.as_bytes() == database),
        }
    }

    #[cold]
    fn add_lock_report(&mut self, event: &Event, kind: RunKind) {
        let identity = self.rows.add(event, |_| ());
        if kind == RunKind::Waited {
            self.add_event(EventKind::LockWait, event, Some(identity.class), event.duration_us);
        }
        if let (RunKind::Waited, Role::Quartz(set, operation)) = (kind, identity.role)
            && operation != Operation::RowLock
        {
            self.add_row_wait(event, set, identity, event.duration_us);
        }
        if kind != RunKind::Waited && identity.role == Role::Other && event.session != 0 {
            let user = self.names.add(event.user);
            let blocker = Blocker { session: event.session, user, client: self.names.add(event.client) };
            let position = Position { line: event.line, ..self.log };
            self.digest.specimens.add_blocker(identity.class, blocker, event, position);
        }
        self.add_run(event, kind, identity, None);
    }

    #[cold]
    fn add_row_wait(&mut self, event: &Event, set: SetId, identity: Identity, wait_us: u64) {
        if wait_us >= LONG_WAIT_US {
            let waits = self.digest.row_waits.entry((set, identity.class)).or_default();
            waits.add(wait_us, event.end.map(|end| end.us));
            waits.span.add(event.end.map(|end| end.us.saturating_sub_unsigned(wait_us)));
        }
    }

    #[cold]
    fn add_deadlock(&mut self, event: &Event, victim: Identity) {
        let mut parties = vec![victim];
        for &sql in event.deadlock.iter().flat_map(|deadlock| deadlock.other_statements) {
            let party = self.rows.add(&Event { sql, parameters: b"", ..*event }, |sums| sums.is_quoted = true);
            self.add_event(EventKind::DeadlockOtherSide, event, Some(party.class), 0);
            parties.push(party);
        }
        let set_of = |party: &Identity| if let Role::Quartz(set, _) = party.role { Some(set) } else { None };
        let (Some(set), at) = (parties.iter().find_map(set_of), event.end.map(|end| end.us)) else { return };
        self.digest.deadlocks.entry(set).or_default().add(0, at);
        parties.sort_unstable_by_key(|party| party.class);
        parties.dedup_by_key(|party| party.class);
        parties.iter().for_each(|party| self.digest.deadlock_parties.entry((set, party.class)).or_default().add(0, at));
    }

    #[inline(always)]
    fn add_execution(&mut self, event: &Event, lookup: Lookup) {
        let at = event.end.map(|end| end.us);
        let position = Position { line: event.line, ..self.log };
        let Settings { scan_rows, keeps_examples, .. } = *self.settings;
        let mut is_longest = false;
        let identity = self.rows.add_found(
            event,
            lookup,
            #[inline(always)]
            |sums| is_longest = sums.add(event, position, scan_rows, keeps_examples),
        );
        if is_longest && identity.role == Role::Other {
            self.digest.specimens.add_execution(identity.class, event, position, self.engine);
        }
        if let Some(plan) = event.plan.filter(|_| identity.role == Role::Other) {
            self.digest.specimens.add_plan(identity.class, plan.text, event, position);
        }
        self.add_record_events(event, identity);
        match event.failure {
            Some(Failure::Deadlock) => self.add_deadlock(event, identity),
            Some(Failure::Other) if event.kind == Kind::Failed => {
                return self.add_run(event, RunKind::Failed, identity, None);
            }
            _ => {}
        }
        let calls = u64::from(matches!(event.kind, Kind::Statement | Kind::Summary));
        let time_us = if event.kind == Kind::Plan { 0 } else { event.duration_us };
        self.totals.statements += calls;
        grow(&mut self.totals.time_us, time_us);
        grow(&mut self.totals.rows_examined, event.rows_examined.unwrap_or(0));
        self.totals.span.add(at);
        self.totals.is_sampled |= event.is_sampled;
        self.totals.shows_errors |= event.shows_errors;
        if event.kind == Kind::Statement {
            self.totals.shortest_us =
                Some(self.totals.shortest_us.map_or(time_us, |shortest_us| shortest_us.min(time_us)));
        }
        if let Some(at) = at {
            if let Some(days) = &mut self.days {
                days.add(at, self.names.add(event.database.unwrap_or_default()), event, identity.role);
            }
            self.add_load(at, calls, time_us, event, identity.role);
        }
        let lock = match identity.role {
            Role::Quartz(set, operation) => self.add_quartz(event, set, operation, identity),
            _ => None,
        };
        let kind = match event.kind {
            Kind::Statement => RunKind::Call,
            Kind::Step => RunKind::Step,
            Kind::Summary => RunKind::Summary,
            Kind::Failed => RunKind::Failed,
            _ => return,
        };
        self.add_run(event, kind, identity, lock);
    }

    #[inline(always)]
    fn add_load(&mut self, at_us: i64, calls: u64, time_us: u64, event: &Event, role: Role) {
        let load = self.load.cell(at_us);
        load.has_row = true;
        load.statements += calls;
        grow(&mut load.time_us, time_us);
        let Role::Quartz(_, operation) = role else { return };
        load.quartz_statements += calls;
        if operation == Operation::AcquireTriggers {
            load.polls += calls;
            grow(&mut load.poll_us, time_us);
        }
        let wait_us = if operation == Operation::RowLock { time_us } else { event.lock_us.unwrap_or(0) };
        grow(&mut load.lock_wait_us, wait_us);
        if wait_us <= SECOND_US as u64 {
            grow(&mut load.waiting_us, wait_us);
        } else {
            spread(at_us, wait_us).for_each(|(at_us, part_us)| grow(&mut self.load.cell(at_us).waiting_us, part_us));
        }
    }

    /// Returns the lock that the statement takes, if it takes one.
    #[inline]
    fn add_quartz(&mut self, event: &Event, set: SetId, operation: Operation, identity: Identity) -> Option<Lock> {
        let mut lock = None;
        let scan_rows = self.settings.scan_rows;
        match event.kind {
            // A poll that failed before it had read much shows neither a cheap poll nor a scheduler that works.
            _ if operation.is_polling() && event.failure.is_some() && event.rows_examined < Some(scan_rows) => {}
            Kind::Statement | Kind::Plan if operation.is_polling() => {
                let [scheduler] = sql::compared_with(event.sql, self.engine, ["SCHED_NAME"]);
                let is_bound = matches!(scheduler, Some(Compared::Parameter(_)));
                let run = PollRun::new(event, operation, scan_rows, is_bound, client_by_fire_time(event));
                let scheduler = self.names.add(value_of(scheduler, event));
                self.polls.push(Poll { position: self.runs.len(), set, scheduler, run });
            }
            Kind::Statement if operation == Operation::RowLock => {
                let [scheduler, name] = sql::compared_with(event.sql, self.engine, ["SCHED_NAME", "LOCK_NAME"])
                    .map(|found| value_of(found, event));
                // An application may keep locks of its own in this table, and their names are its data.
                let is_quartz_lock = LOCK_NAMES.iter().any(|known| known.as_bytes() == name);
                lock = Some(Lock {
                    id: NonZeroU64::MIN | xxh3_64_with_seed(scheduler, xxh3_64(name)),
                    name: self.names.add(if is_quartz_lock { name } else { b"" }),
                });
            }
            _ => {}
        }
        if event.duration_us >= LONG_WAIT_US && operation != Operation::RowLock {
            self.add_row_wait(event, set, identity, lock_wait_us(event, scan_rows));
        }
        if self.settings.lists_executions && matches!(event.kind, Kind::Statement | Kind::Plan) {
            let lock_name = lock.map_or("", |lock| self.names.get(lock.name));
            let source = Position { line: event.line, ..self.log };
            let scan = is_scan(event, scan_rows);
            self.executions.push(Execution::new(event, source, (identity.query_id, operation), scan, lock_name));
        }
        lock
    }

    #[inline(always)]
    fn add_run(&mut self, event: &Event, kind: RunKind, identity: Identity, lock: Option<Lock>) {
        self.runs.push(StatementRun {
            kind,
            // A time without its fraction is on average half a second early.
            end_us: event.end.map(|end| end.us + if end.whole_second { SECOND_US / 2 } else { 0 }),
            is_exact: event.end.is_some_and(|end| !end.whole_second),
            has_failed: event.failure.is_some(),
            duration_us: event.duration_us,
            session: event.session,
            database: identity.database,
            user: NameId::of(event.user),
            client: NameId::of(event.client),
            class: identity.class,
            role: identity.role,
            lock,
        });
    }

    /// In a loop of its own, the processor waits for the sums of many clients at once.
    #[inline(never)]
    fn add_usage(&mut self, events_of_runs: &[&Event]) -> BlockUsage {
        for (run, event) in self.runs.iter().zip(events_of_runs) {
            let is_known_client = run.is_timed() && self.usage.add(run);
            if !is_known_client {
                cold_path();
                for name in [event.database.unwrap_or_default(), event.user, event.client] {
                    self.names.add(name);
                }
            }
        }
        self.usage.end_block()
    }
}

/// MariaDB adds a wait for a row to `Lock_time` at a thousandth of its length. Where that accounts for the duration to
/// within a tenth, and the statement read little, it waited.
fn lock_wait_us(event: &Event, scan_rows: u64) -> u64 {
    let logged_us = event.lock_us.unwrap_or(0);
    let is_scaled = event.is_mariadb
        && event.rows_examined < Some(scan_rows)
        && logged_us.saturating_mul(1000).abs_diff(event.duration_us) <= event.duration_us / 10;
    if is_scaled { event.duration_us } else { logged_us }
}
