//! From the script's output, as any client printed it, to the model.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::model::{Damage, Sample, Snapshot, TableUsage, Tables};
use super::record::{self, Header, OfScheduler, Reading, Record, SetKey};
use super::scheduler::{Counts, Scheduler};
use super::{FORMAT_VERSION, script, statements};
use crate::engine::Engine;
use crate::quartz::Table;
use crate::sql::{TableName, definition};

/// A record, after whatever border or label the client puts before a value.
static RECORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^[ |\t]*(?:qrtz_digest_snapshot: )?(?<json>\{.*"qrtz" ?: .*?)[ |\t]*$"#).expect("a valid pattern")
});
static HEADER: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
    regex::bytes::Regex::new(
        r#"(?m-u)^(?:\xEF\xBB\xBF)?[ |\t]*(?:qrtz_digest_snapshot: )?\{[^{\n]*"qrtz" ?: "snapshot""#,
    )
    .expect("a valid pattern")
});
/// PowerShell puts the program's name before a message on standard error.
static CLIENT_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:\S+ : )?(?:ERROR (?<code>\d+)|(?:psql:\S* )?(?:ERROR|FATAL|PANIC|error|错误|致命错误): )")
        .expect("a valid pattern")
});

/// The tables that the script reads beyond the detail tables, which it can do without.
const NEEDED: [Table; 3] = [Table::Triggers, Table::FiredTriggers, Table::SchedulerState];
/// Later than any clock, and early enough that sums of times in microseconds cannot overflow.
const LATEST_MS: i64 = 253_402_000_000_000;

/// Why a text gives no snapshot at all.
#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The script itself, and not its output.
    Script,
    NewerFormat(u64),
    NotStarted(Damage),
}

/// Whether the start of a text is that of a snapshot, or of the script that takes one.
pub fn is_snapshot(head: &[u8]) -> bool {
    HEADER.is_match(head)
        || head.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(head).starts_with(script::FIRST_LINE.as_bytes())
}

/// Whether a text is all that a client leaves when it cannot connect.
pub fn is_failed_start(head: &[u8]) -> bool {
    let text = String::from_utf8_lossy(head);
    text.trim().is_empty() || text.lines().any(|line| CLIENT_ERROR.is_match(line))
}

/// One snapshot, or several where runs were appended to one file.
pub fn read(text: &str) -> Result<Vec<Snapshot>, Refusal> {
    let text = text.trim_start_matches('\u{FEFF}');
    let (mut runs, mut early_damage) = (Vec::<Run>::new(), None);
    for (index, line) in text.lines().enumerate() {
        let unreadable = Damage::UnreadableLine { line: index + 1 };
        let damage = match RECORD.captures(line) {
            Some(found) if HEADER.is_match(line.as_bytes()) => match header(&found["json"])? {
                Some(header) => {
                    runs.push(Run { header, records: Vec::new(), damage: early_damage.take() });
                    None
                }
                None => Some(unreadable),
            },
            Some(found) => runs.last_mut().and_then(|run| run.push(&found["json"])).map_or(Some(unreadable), |()| None),
            // A record that is cut, or that follows other text on its line, could be the one that shows a problem.
            None if line.contains("\"qrtz\"") || line.trim_start_matches([' ', '|']).starts_with("{\"") => {
                Some(unreadable)
            }
            None => CLIENT_ERROR.captures(line).map(|found| Damage::ClientError {
                line: index + 1,
                code: found.name("code").and_then(|code| code.as_str().parse().ok()),
            }),
        };
        let first_damage = runs.last_mut().map_or(&mut early_damage, |run| &mut run.damage);
        *first_damage = first_damage.take().or(damage);
    }
    match runs.is_empty() {
        true if text.starts_with(script::FIRST_LINE) && early_damage.is_none() => Err(Refusal::Script),
        true => Err(Refusal::NotStarted(early_damage.unwrap_or(Damage::CutOff))),
        false => Ok(runs.into_iter().map(Run::into_snapshot).collect()),
    }
}

fn header(json: &str) -> Result<Option<Header>, Refusal> {
    let format = serde_json::from_str::<serde_json::Value>(json).ok().and_then(|header| header["format"].as_u64());
    match (format, serde_json::from_str(json)) {
        (Some(format), _) if format > FORMAT_VERSION.into() => Err(Refusal::NewerFormat(format)),
        (Some(_), Ok(Record::Snapshot(header))) if (0..LATEST_MS).contains(&header.at_ms) => Ok(Some(header)),
        _ => Ok(None),
    }
}

/// The lines of one run of the script.
struct Run {
    header: Header,
    records: Vec<Record>,
    damage: Option<Damage>,
}

impl Run {
    fn push(&mut self, json: &str) -> Option<()> {
        let record = match self.header.backslash.len() {
            1 => serde_json::from_str(json),
            _ => serde_json::from_str(&json.replace(r"\\", r"\")),
        };
        let record = record.ok()?;
        if let Record::Sample { at_ms } | Record::Counted { at_ms, .. } = record
            && !(0..LATEST_MS).contains(&at_ms)
        {
            return None;
        }
        self.records.push(record);
        Some(())
    }

    fn into_snapshot(self) -> Snapshot {
        let mut parts = Parts::default();
        self.records.into_iter().for_each(|record| parts.add(record));
        let (engine, started_ms) = (self.header.engine, self.header.at_ms);
        let damage = match self.damage {
            // Half a line is what a cut leaves.
            None | Some(Damage::UnreadableLine { .. }) if !parts.has_end => Some(Damage::CutOff),
            None => parts.missing(&self.header).map(Damage::MissingPart),
            damage => damage,
        };
        let keys: BTreeSet<SetKey> = parts.sets_with_triggers().map(|table| table.set.clone()).collect();
        let sets: Vec<Tables> = keys.iter().map(|key| parts.tables_of(key, engine)).collect();
        let growth = |of: fn(&record::Counters) -> Option<u64>| {
            of(parts.counters.get(&Reading::Last)?)?.checked_sub(of(parts.counters.get(&Reading::First)?)?)
        };
        Snapshot {
            engine,
            started_ms,
            ended_ms: parts.samples.keys().chain(parts.counted.values()).fold(started_ms, |last, &at| last.max(at)),
            has_table_list: parts.is_done("tables"),
            statements: parts.has_statements().then(|| statements::costs(&parts.statements, engine, &sets)),
            sets,
            refused_connections: growth(|counters| counters.refused_connections),
            deadlocks: growth(|counters| counters.deadlocks),
            uptime_s: parts.counters.values().last().and_then(|counters| counters.uptime_s),
            server: parts.server.unwrap_or_default(),
            settings: parts.settings,
            samples: parts.samples.into_values().collect(),
            horizon: parts.horizon,
            damage,
        }
    }
}

/// Records by kind. A statement's rows come in any order.
#[derive(Default)]
struct Parts {
    server: Option<record::Server>,
    settings: BTreeMap<String, String>,
    done: BTreeSet<(String, Option<Reading>, Option<SetKey>)>,
    tables: BTreeMap<SetKey, Vec<record::Table>>,
    /// By schema and table, as is `usage`.
    indexes: BTreeMap<(String, String), Vec<record::Index>>,
    usage: BTreeMap<(String, String), BTreeMap<Reading, record::Usage>>,
    samples: BTreeMap<i64, Sample>,
    counted: BTreeMap<(SetKey, Reading), i64>,
    counts: BTreeMap<SetKey, BTreeMap<String, BTreeMap<Reading, Counts>>>,
    orphans: BTreeMap<(SetKey, String), u64>,
    counters: BTreeMap<Reading, record::Counters>,
    statements: Vec<record::Statement>,
    horizon: Vec<record::Horizon>,
    has_end: bool,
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
            Record::Statement(statement) => self.statements.push(statement),
            Record::Horizon(horizon) => self.horizon.push(horizon),
            Record::End => self.has_end = true,
            Record::Snapshot(_) | Record::Unknown => {}
        }
    }

    fn sample(&mut self, at_ms: i64) -> &mut Sample {
        let at_ms = at_ms.clamp(0, LATEST_MS);
        self.samples.entry(at_ms).or_insert_with(|| Sample { at_ms, ..Sample::default() })
    }

    fn count<T>(&mut self, row: OfScheduler<T>, add: fn(&mut Counts, T)) {
        let readings = self.counts.entry(row.set).or_default().entry(row.scheduler).or_default();
        add(readings.entry(row.reading).or_default(), row.value);
    }

    fn is_done(&self, part: &str) -> bool {
        self.done.contains(&(part.to_owned(), None, None))
    }

    fn has_statements(&self) -> bool {
        [Reading::First, Reading::Last].iter().all(|&at| self.done.contains(&("statements".to_owned(), Some(at), None)))
    }

    /// The TRIGGERS tables. An application's own `job_locks` has none beside it, and so makes no set.
    fn sets_with_triggers(&self) -> impl Iterator<Item = &record::Table> {
        self.tables.values().flatten().filter(|table| kind(table) == Some(Table::Triggers))
    }

    /// The first part that should be there and is not.
    fn missing(&self, header: &Header) -> Option<&'static str> {
        let mut readable = self.sets_with_triggers().filter(|table| table.is_granted && table.is_safe);
        let is_counted = |set: &SetKey| {
            [Reading::First, Reading::Last].iter().all(|&reading| self.counted.contains_key(&(set.clone(), reading)))
                && (self.is_done("orphans") || self.done.contains(&("orphans".to_owned(), None, Some(set.clone()))))
        };
        let needs_statements = self.server.as_ref().is_some_and(|server| server.sees_statements);
        let parts = [
            ("server", self.server.is_some()),
            ("tables", self.is_done("tables")),
            ("indexes", self.is_done("indexes")),
            ("samples", self.samples.len() >= header.samples),
            ("triggers", readable.all(|table| is_counted(&table.set))),
            ("statistics", self.counters.len() == 2 && (self.has_statements() || !needs_statements)),
            ("vacuum", header.engine == Engine::MySql || self.is_done("horizon")),
        ];
        parts.into_iter().find(|(_, is_there)| !is_there).map(|(part, _)| part)
    }

    fn tables_of(&self, key: &SetKey, engine: Engine) -> Tables {
        let listed: BTreeMap<Table, &record::Table> =
            self.tables[key].iter().filter_map(|table| Some((kind(table)?, table))).collect();
        let (database, schema) = match engine {
            Engine::MySql => (key.schema.clone(), None),
            Engine::Postgres => (
                self.server.as_ref().and_then(|own| own.database.clone()).unwrap_or_default(),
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
            is_counted: self.counted.contains_key(&(key.clone(), Reading::First))
                || self.counted.contains_key(&(key.clone(), Reading::Last)),
            schedulers: self.schedulers_of(key),
            usage: listed.iter().filter_map(|(&kind, table)| Some((kind, self.usage_of(table)?))).collect(),
        }
    }

    fn definition(&self, table: &record::Table, engine: Engine, database: &str) -> definition::Table {
        // The model keeps the quotes of a PostgreSQL name that needs them, as a dump does.
        let quoted = |name: &str| {
            let is_bare = name.chars().all(|own| own.is_ascii_lowercase() || own.is_ascii_digit() || own == '_')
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

    fn schedulers_of(&self, key: &SetKey) -> Vec<Scheduler> {
        let scheduler = |(name, readings): (&String, &BTreeMap<Reading, Counts>)| {
            let counts = |reading| {
                let at_ms = *self.counted.get(&(key.clone(), reading))?;
                Some(Counts { at_ms, ..readings.get(&reading).cloned().unwrap_or_default() })
            };
            // With one reading, nothing is seen to change.
            let first = counts(Reading::First).or_else(|| counts(Reading::Last))?;
            Some(Scheduler {
                name: name.clone(),
                last: counts(Reading::Last).unwrap_or_else(|| first.clone()),
                first,
                orphans: self.orphans.get(&(key.clone(), name.clone())).copied().unwrap_or(0),
            })
        };
        self.counts.get(key).into_iter().flatten().filter_map(scheduler).collect()
    }

    fn usage_of(&self, table: &record::Table) -> Option<TableUsage> {
        let readings = self.usage.get(&(table.set.schema.clone(), table.name.clone()))?;
        let (first, last) = (readings.values().next()?, readings.values().last()?);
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::sources::snapshot::testing::Script;

    fn healthy() -> Script {
        Script::healthy(Engine::MySql)
    }

    fn damage(text: &str) -> Option<Damage> {
        read(text).unwrap().remove(0).damage
    }

    #[test]
    fn reads_each_way_that_a_client_prints() {
        let plain = healthy().change(json!({"qrtz": "node"}), json!({"name": "a\\\"b"})).text();
        let each_line = |form: fn(&str) -> String| plain.lines().map(form).collect::<String>();
        for text in [
            plain.replace('\\', r"\\"),
            each_line(|line| format!("+---+\r\n| {line}   |\r\n")),
            each_line(|line| format!("*** 1. row ***\nqrtz_digest_snapshot: {line}\n")),
            format!("\u{FEFF}{plain}"),
        ] {
            assert!(is_snapshot(text.as_bytes()));
            let snapshot = read(&text).unwrap().remove(0);
            assert_eq!((snapshot.damage, snapshot.sets[0].schedulers[0].last.nodes[0].name.as_str()), (None, "a\\\"b"));
        }
    }

    #[test]
    fn every_cut_is_noticed() {
        let text = healthy().text();
        for length in (0..text.len() - 1).step_by(97).chain([text.len() - 2]) {
            assert!(read(&text[..length]).ok().is_none_or(|runs| runs[0].damage == Some(Damage::CutOff)), "{length}");
        }
    }

    #[test]
    fn an_error_or_a_missing_part_is_noticed_although_the_end_is_there() {
        let after_error = |error: &str| healthy().text().replacen('\n', &format!("\n{error}\n"), 1);
        let error = |code| Some(Damage::ClientError { line: 2, code });
        assert_eq!(damage(&after_error("ERROR 1142 (42000) at line 9: SELECT command denied")), error(Some(1142)));
        assert_eq!(damage(&after_error("psql:<stdin>:9: ERROR:  canceling statement")), error(None));
        assert_eq!(damage(&after_error("{\"qrtz\": \"sample\"}")), Some(Damage::UnreadableLine { line: 2 }));
        let lacking = |pattern| healthy().without(pattern).read().damage;
        assert_eq!(lacking(json!({"qrtz": "counted", "reading": 2})), Some(Damage::MissingPart("triggers")));
        assert_eq!(lacking(json!({"part": "indexes"})), Some(Damage::MissingPart("indexes")));
    }

    #[test]
    fn a_later_release_may_add_records_but_not_change_the_format() {
        assert_eq!(healthy().with(json!({"qrtz": "novel", "size": 1})).read().damage, None);
        let newer = healthy().change(json!({"qrtz": "snapshot"}), json!({"format": 2}));
        assert_eq!(read(&newer.text()).unwrap_err(), Refusal::NewerFormat(2));
    }

    #[test]
    fn the_script_is_not_taken_for_its_output() {
        let script = script::script(Engine::MySql, 10, crate::lang::Lang::En);
        assert!(is_snapshot(script.as_bytes()));
        assert_eq!(read(&script).unwrap_err(), Refusal::Script);
    }
}
