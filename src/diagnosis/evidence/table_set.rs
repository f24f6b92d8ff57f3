//! One set of Quartz tables, with all that the logs, the schema and the snapshots show of it.

use std::collections::BTreeMap;

use super::episodes::{self, Polling};
use super::snapshot_view::SnapshotView;
use super::timing::LEAST_TIMED_CALLS;
use super::waiting::{self, Locks};
use crate::diagnosis::sentences::{Observation, Sentence};
use crate::engine::Engine;
use crate::measures::{Merge, Timings};
use crate::quartz::{Client, Columns, Fit, IndexSpec, Operation, Statement, Table};
use crate::sources::slow_log::digest::{
    Class, ClassId, Digest, EventKind, LEAST_SCAN_US, LockHistory, PollHistory, SetId,
};
use crate::sources::snapshot::OVERDUE_MS;
use crate::sql::{TableName, definition};
use crate::topology::{About, Subject, TableInputs};

/// The Quartz tables of one engine, database and prefix.
pub struct TableSet<'a> {
    subject: Subject,
    pub engine: Engine,
    pub database: String,
    pub ids: Vec<SetId>,
    /// By total time. Empty for tables that are not in the logs.
    pub classes: Vec<(&'a Class, &'a Statement)>,
    /// From the newest snapshot, or else from a dump.
    pub definitions: BTreeMap<Table, &'a definition::Table>,
    pub polling: Polling,
    pub locks: Locks,
    pub deadlocks: Timings,
    /// The last statement in its database that no usual threshold would have logged.
    pub last_quick_us: Option<i64>,
    /// How often each kind happened to the users who run Quartz's statements in its database.
    pub session_failures: BTreeMap<EventKind, u64>,
    /// The oldest snapshot comes first.
    pub snapshots: Vec<SnapshotView<'a>>,
    pub is_tidb: bool,
    /// From the application's configuration, or else Quartz's default.
    pub misfire_threshold_ms: i64,
    pub is_threshold_assumed: bool,
    /// Known only from the application's files.
    pub workers_per_node: Option<u64>,
    is_in_another_set: bool,
    /// The snapshot that `definitions` is from, by its position in `snapshots`.
    defined_by: Option<usize>,
}

impl<'a> TableSet<'a> {
    /// `logs_end_us` is the time of the server's last logged statement.
    pub(super) fn new(
        server: &str,
        inputs: TableInputs<'a>,
        digest: &Digest,
        polls: &PollHistory,
        locks: &LockHistory,
        logs_end_us: Option<i64>,
    ) -> Self {
        let mut set = Self {
            subject: Subject {
                about: About::Tables,
                server: server.to_owned(),
                engine: Some(inputs.engine),
                database: inputs.database.clone(),
                prefix: inputs.prefix,
                is_only_database: inputs.is_only_database,
                ..Subject::default()
            },
            engine: inputs.engine,
            database: inputs.database,
            locks: waiting::of(&inputs.ids, digest, locks, logs_end_us),
            deadlocks: Timings::sum(inputs.ids.iter().filter_map(|id| digest.deadlocks.get(id))),
            ids: inputs.ids,
            classes: inputs.classes,
            definitions: inputs.definitions,
            polling: Polling::default(),
            last_quick_us: None,
            session_failures: BTreeMap::new(),
            snapshots: Vec::new(),
            is_tidb: false,
            misfire_threshold_ms: OVERDUE_MS,
            is_threshold_assumed: true,
            workers_per_node: None,
            is_in_another_set: inputs.is_in_another_set,
            defined_by: None,
        };
        let fit = |client| set.fit(Table::Triggers, &set.poll_index(client));
        set.polling = episodes::of(&set.ids, &set.classes, polls, fit);
        // The snapshots come after the log's episodes have their causes, because an index that exists today does not
        // overrule last week's log.
        for (snapshot, tables) in inputs.snapshots {
            set.add_snapshot(SnapshotView::new(snapshot, tables, logs_end_us));
        }
        set
    }

    fn add_snapshot(&mut self, view: SnapshotView<'a>) {
        if !view.tables.definitions.is_empty() && (!view.is_outdated || self.classes.is_empty()) {
            self.definitions = view.tables.definitions.iter().map(|(&table, definition)| (table, definition)).collect();
            self.defined_by = Some(self.snapshots.len());
        }
        self.snapshots.push(view);
    }

    /// Whether the checklist needs proof for this set. Tables that are empty and that nothing uses need none.
    pub fn is_judged(&self) -> bool {
        let is_unused = |view: &SnapshotView| view.tables.is_counted && view.tables.schedulers.is_empty();
        match self.snapshots.last() {
            Some(view) => !self.classes.is_empty() || !is_unused(view),
            None => !self.is_in_another_set,
        }
    }

    /// Whether the verdict needs proof for this set. A dump alone does not show that any scheduler uses the tables.
    pub fn is_in_use(&self) -> bool {
        self.is_judged() && !(self.classes.is_empty() && self.snapshots.is_empty())
    }

    /// An observation about `definitions`.
    pub fn in_schema(&self, fact: impl Sentence + 'static) -> Observation {
        match self.defined_by {
            Some(position) => self.snapshots[position].saw(fact),
            None => Observation::in_schema(fact),
        }
    }

    pub fn subject(&self) -> Subject {
        self.subject.clone()
    }

    /// The heaviest class of an operation.
    pub fn class(&self, operation: Operation) -> Option<&'a Class> {
        self.classes.iter().find(|(_, statement)| statement.operation == operation).map(|(class, _)| *class)
    }

    /// As the log writes it, or else as the schema does.
    pub fn table_name(&self, table: Table) -> Option<TableName> {
        let logged =
            self.classes.iter().find(|(_, statement)| statement.table == table).map(|(_, statement)| &statement.named);
        let definitions = self.definitions.get(&table).map(|definitions| &definitions.name);
        let name = logged.or(definitions)?;
        Some(TableName { schema: name.schema.clone().or_else(|| definitions?.schema.clone()), name: name.name.clone() })
    }

    pub fn shown_name(&self, table: Table) -> String {
        self.table_name(table).map_or_else(|| table.name().to_owned(), |name| name.name)
    }

    /// Quartz 1.x has no such column.
    pub fn has_sched_name(&self) -> bool {
        self.classes.iter().any(|(_, statement)| statement.filtered.has(Columns::SCHED_NAME))
            || self.definitions.values().any(|table| Columns::named(&table.columns).has(Columns::SCHED_NAME))
    }

    pub fn client(&self) -> Client {
        self.known_client().unwrap_or(Client::Java)
    }

    pub fn knows_client(&self) -> bool {
        self.known_client().is_some()
    }

    /// Stored times show it for certain, where a log's text may not.
    fn known_client(&self) -> Option<Client> {
        self.snapshots.iter().rev().find_map(|view| view.tables.client()).or(self.polling.client)
    }

    pub fn poll_index(&self, client: Client) -> IndexSpec {
        IndexSpec::for_poll(self.engine, client, self.has_sched_name())
    }

    /// `None` without a schema for the table.
    pub fn fit(&self, table: Table, index: &IndexSpec) -> Option<Fit> {
        self.definitions.get(&table).map(|definitions| index.best_of(&definitions.indexes).0)
    }

    /// With no threshold, most of Quartz's statements take under a millisecond. One or two prove nothing, as a session
    /// can have a threshold of its own.
    pub fn may_have_threshold(&self) -> bool {
        let quick_calls = self.classes.iter().map(|(class, _)| class.sums.calls_taking(..LEAST_SCAN_US));
        quick_calls.sum::<u64>() < LEAST_TIMED_CALLS
    }

    /// This set's part of a map that is kept by set and class, largest first.
    pub fn by_class(&self, map: &BTreeMap<(SetId, ClassId), Timings>) -> Vec<(ClassId, Timings)> {
        let entries = self.ids.iter().flat_map(|&id| map.range((id, ClassId::MIN)..=(id, ClassId::MAX)));
        let mut by_time: Vec<_> = entries.map(|((_, class), timings)| (*class, *timings)).collect();
        by_time.sort_by_key(|(_, timings)| std::cmp::Reverse((timings.time_us, timings.calls)));
        by_time
    }
}
