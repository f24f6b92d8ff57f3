//! From the records of one run to the model.

use std::collections::{BTreeMap, BTreeSet};

use super::LATEST_MS;
use super::catalog::CatalogRecords;
use super::cost::Statistics;
use super::jobs::{ClassRecords, CutLists, Jobs};
use super::model::{Damage, Snapshot, TableUsage, Tables, Unread};
use super::record::{self, About, Header, OfClass, OfScheduler, Pass, Reading, Record, SetKey};
use super::runs::{RunsRecord, TaskRuns};
use super::sample::Sample;
use super::schedule::Schedule;
use super::scheduler::{Counts, Scheduler, Watched};
use super::script::MAX_NODES;
use crate::engine::Engine;
use crate::quartz::Table;
use crate::sql::{TableName, definition};

/// The tables that the script reads beyond the detail tables, which it can do without.
const NEEDED: [Table; 3] = [Table::Triggers, Table::FiredTriggers, Table::SchedulerState];

/// `damage` is what the text itself showed.
pub(super) fn assemble(header: &Header, records: Vec<Record>, damage: Option<Damage>) -> Snapshot {
    let mut parts = Parts::default();
    records.into_iter().for_each(|record| parts.add(record));
    parts.note_left_out(header);
    let damage = damage.or_else(|| parts.missing(header).map(Damage::MissingPart));
    let keys: BTreeSet<SetKey> = parts.sets_with_triggers().map(|table| table.set.clone()).collect();
    let sets: Vec<Tables> = keys.iter().map(|key| parts.tables_of(key, header)).collect();
    let prefixes: BTreeSet<String> = keys.iter().map(|key| key.prefix.to_ascii_lowercase()).collect();
    let last_counters = parts.counters.values().last();
    let statements = parts.has_both("statements").then(|| {
        parts.statistics.costs(
            header.engine,
            &Vec::from_iter(prefixes),
            last_counters.and_then(|counters| counters.at_ms),
        )
    });
    let database = parts.server.as_ref().and_then(|server| server.database.as_deref());
    let runs = parts.done.iter().any(|(part, ..)| part == "runs");
    let runs = runs.then(|| TaskRuns::of_records(std::mem::take(&mut parts.runs), database));
    let application_tables = std::mem::take(&mut parts.catalog).into_tables(header.engine, database, header.at_ms);
    Snapshot {
        engine: header.engine,
        revision: header.revision,
        is_one_query: header.is_one_query,
        is_catalog_only: header.is_catalog_only,
        application_tables,
        runs,
        started_ms: header.at_ms,
        ended_ms: parts.samples.keys().chain(parts.counted.values()).fold(header.at_ms, |last, &at| last.max(at)),
        has_table_list: parts.is_done("tables"),
        statements,
        sets,
        refused_connections: parts.growth(|counters| counters.refused_connections),
        deadlocks: parts.growth(|counters| counters.deadlocks),
        uptime_s: last_counters.and_then(|counters| counters.uptime_s),
        prepared_executions: parts.prepared_executions(),
        samples: with_lockers(parts.samples, &parts.lockers),
        server: parts.server.unwrap_or_default(),
        settings: parts.settings,
        history: parts.history,
        horizon: parts.horizon,
        damage,
    }
}

/// Lockers are read about once a second, so each sample gets those of the second before it.
fn with_lockers(samples: BTreeMap<i64, Sample>, lockers: &BTreeMap<i64, Vec<record::Locker>>) -> Vec<Sample> {
    /// The time between two readings, with room for a busy server.
    const FRESH_MS: i64 = 2_000;
    let mut samples: Vec<Sample> = samples.into_values().collect();
    for sample in &mut samples {
        let newest = lockers.range(sample.at_ms - FRESH_MS..=sample.at_ms).next_back();
        sample.add_lock_owners(newest.map_or(&[], |(_, lockers)| lockers));
    }
    samples
}

/// Records by kind. A statement's rows come in any order.
#[derive(Default)]
struct Parts {
    server: Option<record::Server>,
    settings: BTreeMap<String, String>,
    done: BTreeSet<(String, Option<Reading>, Option<SetKey>)>,
    tables: BTreeMap<SetKey, Vec<record::Table>>,
    /// The key is the schema and the table, as in `usage`.
    indexes: BTreeMap<(String, String), Vec<record::Index>>,
    usage: BTreeMap<(String, String), BTreeMap<Reading, record::Usage>>,
    samples: BTreeMap<i64, Sample>,
    counted: BTreeMap<(SetKey, Reading), i64>,
    counts: BTreeMap<SetKey, BTreeMap<String, BTreeMap<Reading, Counts>>>,
    orphans: BTreeMap<(SetKey, String), u64>,
    unread: BTreeMap<SetKey, BTreeMap<Pass, Unread>>,
    /// The key is the set and the scheduler, as in `classes`.
    watched: BTreeMap<(SetKey, String), BTreeMap<String, Watched>>,
    classes: BTreeMap<(SetKey, String), ClassRecords>,
    groups: BTreeMap<(SetKey, String), Vec<OfClass<record::Group>>>,
    scheduled: BTreeMap<(SetKey, String), u64>,
    jobs: BTreeMap<SetKey, record::JobsReading>,
    lockers: BTreeMap<i64, Vec<record::Locker>>,
    history: Vec<record::Ran>,
    counters: BTreeMap<Reading, record::Counters>,
    statistics: Statistics,
    executions: BTreeMap<String, BTreeMap<Reading, u64>>,
    horizon: Vec<record::Horizon>,
    runs: Vec<RunsRecord>,
    catalog: CatalogRecords,
}

fn first_missing(parts: &[(&'static str, bool)]) -> Option<&'static str> {
    parts.iter().find(|(_, is_there)| !is_there).map(|&(part, _)| part)
}

fn kind(table: &record::Table) -> Option<Table> {
    let suffix = table.name.strip_prefix(&table.set.prefix)?;
    Table::all().find(|kind| kind.name().eq_ignore_ascii_case(suffix))
}

impl Parts {
    fn add(&mut self, record: Record) {
        match record {
            Record::Server(server) => self.server = Some(server),
            Record::Setting { name, value } => _ = self.settings.insert(name, value.unwrap_or_default()),
            Record::Done { part, reading, schema, prefix } => {
                self.done.insert((part, reading, schema.zip(prefix).map(|(schema, prefix)| SetKey { schema, prefix })));
            }
            Record::Table(table) => self.tables.entry(table.set.clone()).or_default().push(table),
            Record::Index(index) => {
                self.indexes.entry((index.schema.clone(), index.table.clone())).or_default().push(index);
            }
            Record::Sample { at_ms } => _ = self.sample(at_ms),
            Record::Session(session) => self.sample(session.at_ms).sessions.push(session),
            Record::Wait(wait) => self.sample(wait.at_ms).waits.push(wait),
            Record::Lock(lock) => self.sample(lock.at_ms).locks.push(lock),
            Record::Locker(locker) => self.lockers.entry(locker.at_ms).or_default().push(locker),
            Record::Ran(ran) => self.history.push(ran),
            Record::Unread { set, pass, is_locked } => {
                let why = if is_locked { Unread::Locked } else { Unread::Unopened };
                self.unread.entry(set).or_default().insert(pass, why);
            }
            Record::Checkin(row) => _ = self.node(&row).checkins.insert(row.at_ms, row.value.checked_in),
            Record::Work(row) => _ = self.node(&row).work.insert(row.at_ms, row.value),
            Record::Jobs { set, reading } => _ = self.jobs.insert(set, reading),
            Record::Class(row) => self.class(&row).totals.push(row),
            Record::Stopped(row) => self.class(&row).stopped.push(row),
            Record::Running(row) => self.class(&row).running.push(row),
            Record::Data(row) => self.class(&row).data.push(row),
            Record::Name(row) => self.class(&row).names.push(row),
            Record::Schedule { set, scheduler, triggers } => _ = self.scheduled.insert((set, scheduler), triggers),
            Record::Group(row) => self.groups.entry((row.set.clone(), row.scheduler.clone())).or_default().push(row),
            Record::Counted { set, reading, at_ms } => _ = self.counted.insert((set, reading), at_ms),
            Record::Triggers(row) => self.count(row, |counts, triggers| counts.by_state.push(triggers)),
            Record::Firings(row) => self.count(row, |counts, firings| counts.firings = firings),
            Record::Unattended(row) => self.count(row, |counts, unattended| counts.unattended = unattended),
            Record::Node(row) => self.count(row, |counts, node| counts.nodes.push(node)),
            Record::Orphans { set, scheduler, total } => {
                let sum = self.orphans.entry((set, scheduler)).or_default();
                *sum = sum.saturating_add(total);
            }
            Record::Counters(counters) => _ = self.counters.insert(counters.reading, counters),
            Record::Usage(usage) => {
                self.usage.entry((usage.schema.clone(), usage.table.clone())).or_default().insert(usage.reading, usage);
            }
            Record::Statement(statement) => self.statistics.statements.push(statement),
            Record::Prepared(statement) => self.statistics.prepared.push(statement),
            Record::Executions { reading, user, calls } => {
                self.executions.entry(user.unwrap_or_default()).or_default().insert(reading, calls);
            }
            Record::Runs(runs) => self.runs.push(runs),
            Record::Horizon(horizon) => self.horizon.push(horizon),
            Record::CatalogTable(line) => self.catalog.add(line, |lines, table| lines.table = Some(table)),
            Record::CatalogColumn(line) => {
                self.catalog.add(line, |lines, column| _ = lines.columns.insert(column.position, column))
            }
            Record::CatalogKey(line) => {
                self.catalog.add(line, |lines, key| _ = lines.keys.insert((key.index.clone(), key.position), key))
            }
            Record::CatalogWrites(line) => self.catalog.add(line, |lines, writes| lines.writes = Some(writes)),
            Record::CatalogStatistics(line) => {
                self.catalog.add(line, |lines, found| _ = lines.statistics.insert(found.column.clone(), found))
            }
            Record::CatalogSample(line) => {
                self.catalog.add(line, |lines, sample| _ = lines.samples.insert(sample.column.clone(), sample))
            }
            Record::Snapshot(_) | Record::End | Record::Unknown => {}
        }
    }

    fn sample(&mut self, at_ms: i64) -> &mut Sample {
        let at_ms = at_ms.clamp(0, LATEST_MS);
        self.samples.entry(at_ms).or_insert_with(|| Sample::at(at_ms))
    }

    fn count<T>(&mut self, row: OfScheduler<T>, add: fn(&mut Counts, T)) {
        let readings = self.counts.entry(row.set).or_default().entry(row.scheduler).or_default();
        add(readings.entry(row.reading).or_default(), row.value);
    }

    fn is_done(&self, part: &str) -> bool {
        self.done.contains(&(part.to_owned(), None, None))
    }

    fn node<T>(&mut self, row: &About<T>) -> &mut Watched {
        self.watched.entry((row.set.clone(), row.scheduler.clone())).or_default().entry(row.node.clone()).or_default()
    }

    fn class<T>(&mut self, row: &OfClass<T>) -> &mut ClassRecords {
        self.classes.entry((row.set.clone(), row.scheduler.clone())).or_default()
    }

    fn has_both(&self, part: &str) -> bool {
        [Reading::First, Reading::Last].iter().all(|&at| self.done.contains(&(part.to_owned(), Some(at), None)))
    }

    fn growth(&self, of: fn(&record::Counters) -> Option<u64>) -> Option<u64> {
        of(self.counters.get(&Reading::Last)?)?.checked_sub(of(self.counters.get(&Reading::First)?)?)
    }

    fn prepared_executions(&self) -> BTreeMap<String, u64> {
        let mut executions = BTreeMap::new();
        for (user, readings) in &self.executions {
            let first = readings.get(&Reading::First).copied().unwrap_or(0);
            let last = readings.get(&Reading::Last).copied().unwrap_or(0);
            // Fewer than before mean that the statistics were reset in between.
            executions.insert(user.clone(), last.checked_sub(first).unwrap_or(last));
        }
        executions
    }

    fn readable_sets(&self) -> impl Iterator<Item = &SetKey> {
        self.sets_with_triggers().filter(|table| table.is_granted && table.is_safe).map(|table| &table.set)
    }

    fn is_counted(&self, set: &SetKey, reading: Reading) -> bool {
        self.counted.contains_key(&(set.clone(), reading))
    }

    /// Once the script has tried as many sets as it ever does, the others were left out and not lost.
    fn note_left_out(&mut self, header: &Header) {
        let Some(max_sets) = header.max_sets else { return };
        let was_tried = |set: &SetKey| self.is_counted(set, Reading::First) || self.unread.contains_key(set);
        let (tried, others): (Vec<_>, Vec<_>) = self.readable_sets().cloned().partition(was_tried);
        if tried.len() >= max_sets {
            let passes = [Pass::Counts, Pass::Jobs, Pass::Orphans].map(|pass| (pass, Unread::LeftOut { max_sets }));
            self.unread.extend(others.into_iter().map(|set| (set, passes.into())));
        }
    }

    /// Whether a pass read a set, or said why it did not.
    fn accounts_for(&self, set: &SetKey, pass: Pass) -> bool {
        let was_read = match pass {
            Pass::Counts => self.is_counted(set, Reading::First) && self.is_counted(set, Reading::Last),
            Pass::Orphans => {
                self.is_done("orphans") || self.done.contains(&("orphans".to_owned(), None, Some(set.clone())))
            }
            Pass::Jobs | Pass::Other => self.jobs.contains_key(set),
        };
        was_read || self.unread.get(set).is_some_and(|unread| unread.contains_key(&pass))
    }

    /// The TRIGGERS tables. An application's own `job_locks` has none beside it, and so makes no set.
    fn sets_with_triggers(&self) -> impl Iterator<Item = &record::Table> {
        self.tables.values().flatten().filter(|table| kind(table) == Some(Table::Triggers))
    }

    /// The first part that should be there and is not.
    fn missing(&self, header: &Header) -> Option<&'static str> {
        if header.is_one_query {
            let is_counted = self.readable_sets().all(|set| self.is_counted(set, Reading::Last));
            let has_tables = self.is_done("tables") || header.is_catalog_only;
            let parts = [("server", self.server.is_some()), ("tables", has_tables), ("triggers", is_counted)];
            return first_missing(&parts);
        }
        let is_counted = |set| self.accounts_for(set, Pass::Counts) && self.accounts_for(set, Pass::Orphans);
        let needs_statements = self.server.as_ref().is_some_and(|server| server.sees_statements);
        let parts = [
            ("server", self.server.is_some()),
            ("tables", self.is_done("tables")),
            ("indexes", self.is_done("indexes")),
            ("samples", self.samples.len() >= header.samples),
            ("triggers", self.readable_sets().all(is_counted)),
            ("statistics", self.counters.len() == 2 && (self.has_both("statements") || !needs_statements)),
            ("vacuum", header.engine == Engine::MySql || self.is_done("horizon")),
        ];
        first_missing(&parts)
    }

    fn tables_of(&mut self, key: &SetKey, header: &Header) -> Tables {
        let engine = header.engine;
        let schedulers = self.schedulers_of(key, header);
        let listed: BTreeMap<Table, &record::Table> =
            self.tables[key].iter().filter_map(|table| Some((kind(table)?, table))).collect();
        let (database, schema) = match engine {
            Engine::MySql => (key.schema.clone(), None),
            Engine::Postgres => (
                self.server.as_ref().and_then(|server| server.database.clone()).unwrap_or_default(),
                Some(key.schema.clone()),
            ),
        };
        let defined = listed.iter().filter(|_| self.is_done("indexes"));
        let hidden = NEEDED.into_iter().filter(|needed| !listed.contains_key(needed));
        let those = |test: fn(&record::Table) -> bool| {
            let read = listed.iter().filter(|(kind, _)| !matches!(kind, Table::Locks | Table::JobDetails));
            read.filter(move |(_, table)| test(table)).map(|(&kind, _)| kind)
        };
        Tables {
            definitions: defined.map(|(&kind, table)| (kind, self.definition(table, engine, &database))).collect(),
            database,
            schema,
            prefix: key.prefix.clone(),
            names: listed.iter().map(|(&kind, table)| (kind, table.name.clone())).collect(),
            not_granted: those(|table| !table.is_granted).chain(hidden).collect(),
            not_safe: those(|table| !table.is_safe).collect(),
            is_counted: self.is_counted(key, Reading::First) || self.is_counted(key, Reading::Last),
            unread: self.unread.get(key).cloned().unwrap_or_default(),
            schedulers,
            usage: listed.iter().filter_map(|(&kind, table)| Some((kind, self.usage_of(table)?))).collect(),
        }
    }

    fn definition(&self, table: &record::Table, engine: Engine, database: &str) -> definition::Table {
        // The model keeps the quotes of a PostgreSQL name that needs them, as a dump does.
        let quoted = |name: &str| {
            let is_bare =
                name.chars().all(|letter| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '_')
                    && !name.starts_with(|first: char| first.is_ascii_digit());
            if is_bare || engine == Engine::MySql { name.to_owned() } else { format!("\"{name}\"") }
        };
        let part = |column: &str| match column.strip_suffix("::numeric") {
            Some(cast) => definition::IndexPart { column: cast.to_owned(), is_numeric_cast: true },
            None => definition::IndexPart { column: column.to_owned(), is_numeric_cast: false },
        };
        let indexes = self.indexes.get(&(table.set.schema.clone(), table.name.clone())).into_iter().flatten();
        definition::Table {
            engine,
            database: Some(database.to_owned()),
            name: TableName {
                schema: (engine == Engine::Postgres).then(|| quoted(&table.set.schema)),
                name: quoted(&table.name),
            },
            columns: table.has_sched_name.then(|| "SCHED_NAME".to_owned()).into_iter().collect(),
            indexes: indexes
                .map(|index| definition::Index {
                    name: index.name.clone(),
                    parts: index.columns.split(',').map(part).collect(),
                    is_hidden: index.is_hidden,
                })
                .collect(),
        }
    }

    fn schedulers_of(&mut self, set: &SetKey, header: &Header) -> Vec<Scheduler> {
        let mut schedulers = Vec::new();
        let by_scheduler = self.counts.remove(set).unwrap_or_default();
        let classes =
            Vec::from_iter(by_scheduler.keys().filter_map(|name| self.classes.get(&(set.clone(), name.clone()))));
        let cut = self.jobs.get(set).map(|reading| CutLists::of(&classes, reading.max_triggers)).unwrap_or_default();
        for (name, readings) in by_scheduler {
            let counts = |reading| {
                let at_ms = *self.counted.get(&(set.clone(), reading))?;
                Some(Counts { at_ms, ..readings.get(&reading).cloned().unwrap_or_default() })
            };
            // With one reading, nothing is seen to change.
            let Some(first) = counts(Reading::First).or_else(|| counts(Reading::Last)) else { continue };
            let last = counts(Reading::Last).unwrap_or_else(|| first.clone());
            let key = (set.clone(), name.clone());
            let classes = self.classes.remove(&key).unwrap_or_default();
            let watched = self.watched.remove(&key).unwrap_or_default();
            let groups = self.groups.remove(&key).unwrap_or_default();
            schedulers.push(Scheduler {
                schedule: self.scheduled.get(&key).map(|&triggers| Schedule::new(groups, triggers, &last)),
                name,
                first,
                last,
                orphans: self.orphans.get(&key).copied().unwrap_or(0),
                jobs: self.jobs.get(set).map(|reading| Jobs::new(classes, reading.at_ms, cut)),
                watched: (header.revision > 0).then_some(watched),
                lists_all_work: true,
            });
        }
        if schedulers.iter().map(Scheduler::working_nodes).sum::<usize>() >= MAX_NODES {
            schedulers.iter_mut().for_each(|scheduler| scheduler.lists_all_work = false);
        }
        let triggers = schedulers.iter().map(Scheduler::triggers).fold(0, u64::saturating_add);
        if self.jobs.get(set).is_some_and(|reading| triggers > reading.max_triggers) {
            schedulers
                .iter_mut()
                .flat_map(|scheduler| &mut scheduler.jobs)
                .for_each(|jobs| jobs.counts_all_triggers = false);
        }
        schedulers
    }

    fn usage_of(&self, table: &record::Table) -> Option<TableUsage> {
        let readings = self.usage.get(&(table.set.schema.clone(), table.name.clone()))?;
        let first = readings.values().next()?;
        let last = readings.values().last()?;
        Some(TableUsage {
            rows_read: last.rows_read.saturating_sub(first.rows_read),
            live_rows: last.live_rows,
            dead_rows: last.dead_rows,
            pages: last.pages,
            vacuumed_ms_ago: last.vacuumed_ms_ago,
            skips_autovacuum: last.skips_autovacuum,
        })
    }
}
