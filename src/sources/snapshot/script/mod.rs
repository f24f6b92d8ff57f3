//! The read-only SQL script that takes a snapshot.

mod catalog;
mod one_query;
mod parts;
mod patterns;
mod runs;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

pub use one_query::TablePrefix;
use parts::Collations;
pub use runs::RunsTable;

use super::{CatalogRequest, FORMAT_VERSION, LATE_MS, OVERDUE_MS, REVISION};
use crate::engine::Engine;
use crate::lang::{Lang, say};

/// InnoDB refreshes its list of transactions only after 0.1 s without a reader.
const PAUSE_MS: u32 = 130;
/// A second's worth, taken before the script first needs a lock on a table.
const FIRST_SAMPLES: u32 = 8;
/// Two nodes that share an id are told apart unless they check in within this many samples of each other.
const SAMPLES_PER_NODE_READING: u32 = 2;
/// Half a minute shows several check-ins of every node. More would only make the output longer.
const MAX_NODE_READINGS: u32 = 120;
/// About once a second, as reading every connection's last statements costs several times what a sample does.
const SAMPLES_PER_HISTORY_READING: u32 = 8;
/// A second more than Quartz's default `idleWaitTime`, within which every scheduler polls.
const PEER_WATCH_S: u32 = 31;
/// Twice a second, as an application's statements soon push a poll out of a connection's history.
const MYSQL_PEER_SECOND: &str =
    "DO SLEEP(@has_peers / 2); EXECUTE history; DO SLEEP(@has_peers / 2); EXECUTE history;\n";
/// Several times what counting a million triggers takes.
const STATEMENT_TIMEOUT_S: u32 = 30;
/// The one query does the work of three of the script's statements.
const ONE_QUERY_TIMEOUT_S: u32 = 3 * STATEMENT_TIMEOUT_S;
/// Only a table lock makes the script wait, and it gives up rather than stay in that queue. MySQL allows no less.
const LOCK_TIMEOUT_S: u32 = 1;

/// A MySQL script cannot loop, so it has a fixed number of steps, each of which reads a batch of sets.
const BATCHES: u32 = 50;
/// A statement opens up to five tables of each set, and MySQL fails with error 1615 past its cache of at least 400.
const BATCH_SETS: u32 = 40;
/// Finding the locked set in a full batch takes up to seven more steps, so these find three.
const SPARE_STEPS: u32 = 21;
/// The most sets of tables that one snapshot reads.
const MAX_SETS: u32 = BATCHES * BATCH_SETS;

/// More classes than an application has, so that only generated ones are cut. A snapshot does not state this bound or the
/// next, so its reader takes a list of this length to be cut.
pub(super) const MAX_CLASSES: usize = 500;
/// More than a cluster has. Rows of nodes that are long gone can be many more.
pub(super) const MAX_NODES: usize = 100;

/// Bounds on what is read from one set of tables, each with its placeholder.
const BOUNDS: [(&str, u32); 10] = [
    // Each trigger costs a lookup of its job. This many take under a second.
    ("<MAX_CLASSIFIED>", 100_000),
    ("<MAX_CLASSES>", MAX_CLASSES as u32),
    // InnoDB reads a blob to measure it, so only this many of the jobs that fired last, and of those that run, are measured.
    ("<MAX_MEASURED>", 100),
    // The groups of a schedule, for each type of trigger. The sets share this many, which keeps the output to a few megabytes,
    ("<MAX_GROUPS>", 10_000),
    // but each gets enough for a small application.
    ("<LEAST_GROUPS>", 20),
    // Of each kind. A finding names a few jobs, and its check lists the rest.
    ("<MAX_NAMES>", 20),
    ("<MAX_NODES>", MAX_NODES as u32),
    // Waiters also block each other, so their pairs grow with the square of a pool.
    ("<MAX_LOCKS>", 2000),
    // A trigger that fires late gets a PREV_FIRE_TIME in the past: within two minutes until it misfires,
    ("<MINUTES_MS>", 120_000),
    // and hours back in a backlog that ignores misfires.
    ("<HOURS_MS>", 6 * 3_600_000),
];

/// By this line `analyze` knows the script itself, given by mistake in place of its output.
pub(super) const FIRST_LINE: &str = "-- qrtz-digest snapshot script";

/// A placeholder with an argument, such as `<PASS counts>`.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<(?<name>PARTS|PASS|JSON_TEXT) (?<argument>[^>]+)>").expect("a valid pattern"));

/// Opens the tables of the next batch, and then reads them. `mysql.sql` prepares these statements.
const MYSQL_STEP: &str = "EXECUTE after_failure; EXECUTE choose_size; EXECUTE choose_batch; PREPARE expand FROM @expand_batch; \
    EXECUTE expand; EXECUTE plan_opening; PREPARE step FROM @sql; EXECUTE step; GET DIAGNOSTICS CONDITION 1 @error = MYSQL_ERRNO; \
    EXECUTE choose_parts; EXECUTE expand; EXECUTE plan_reading; PREPARE step FROM @sql; EXECUTE step; EXECUTE after_reading//";
const MYSQL_NODE_READING: &str = "SET @error = 0; PREPARE step FROM @open_nodes; EXECUTE step; \
    GET DIAGNOSTICS CONDITION 1 @error = MYSQL_ERRNO; EXECUTE check_nodes; PREPARE step FROM @read_nodes; EXECUTE step//";

/// The tables that somebody holds, or waits for, with the only lock that keeps a reader out. A partition counts for its table.
const POSTGRES_LOCKED: &str = "ARRAY(SELECT coalesce(pg_partition_root(relation)::oid, relation) FROM pg_locks WHERE locktype = 'relation' AND mode = 'AccessExclusiveLock'
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))";
/// Whether the PostgreSQL index `i` cannot serve Quartz's statements.
const POSTGRES_INDEX_IS_HIDDEN: &str = "NOT i.indisvalid OR i.indpred IS NOT NULL
      OR (SELECT relam FROM pg_class WHERE oid = indexrelid) <> (SELECT oid FROM pg_am WHERE amname = 'btree')";
/// The columns of the PostgreSQL index `i`. 1781 is the function that casts bigint to numeric.
const POSTGRES_INDEX_COLUMNS: &str = "(SELECT string_agg(CASE
        WHEN attname = 'next_fire_time' AND atttypid = 'numeric'::regtype THEN 'next_fire_time::numeric'
        WHEN attname IS NOT NULL THEN attname::text
        WHEN cardinality(array_positions(i.indkey::int2[], 0::int2)) > 1 THEN CASE translate(pg_get_indexdef(i.indexrelid, k, true), '()', '')
          WHEN 'next_fire_time::numeric' THEN 'next_fire_time::numeric' ELSE '()' END
        WHEN i.indexprs::text ~ ('^[(][{]FUNCEXPR :funcid 1781 [^{]*[{]VAR :varno 1 :varattno '
          || (SELECT attnum FROM pg_attribute WHERE attrelid = i.indrelid AND attname = 'next_fire_time') || ' ') THEN 'next_fire_time::numeric'
        ELSE '()' END, ',' ORDER BY k)
      FROM generate_series(1, i.indnkeyatts) k
      LEFT JOIN LATERAL (SELECT * FROM pg_attribute WHERE attrelid = i.indrelid AND attnum = i.indkey[k - 1] OFFSET 0) a ON true)";

/// What the user asked a script to collect.
#[derive(Clone, Copy)]
pub struct ScriptOptions<'a> {
    /// About how long it watches the server.
    pub seconds: u32,
    pub job_names: bool,
    pub runs: Option<&'a RunsTable>,
}

/// One script serves MySQL and MariaDB.
pub fn script(engine: Engine, options: ScriptOptions, request: &CatalogRequest, lang: Lang) -> String {
    let (template, client) = match engine {
        Engine::MySql => (include_str!("mysql.sql"), "mysql --force -h HOST -u USER -p < script.sql"),
        Engine::Postgres => (include_str!("postgres.sql"), "psql -h HOST DATABASE < script.sql"),
    };
    let seconds = options.seconds;
    let samples = (seconds * 1000).div_ceil(PAUSE_MS).max(2 * FIRST_SAMPLES);
    let body = PLACEHOLDER.replace_all(template, |found: &Captures| match (&found["name"], &found["argument"]) {
        ("PARTS", pass) => pass_definition(engine, pass, options.job_names),
        ("PASS", pass) => pass_steps(engine, pass),
        (_, path) => format!("CONVERT(JSON_UNQUOTE(JSON_EXTRACT({path})) USING utf8mb4)"),
    });
    let body = body
        .replace("<FIRST_SAMPLES>", &sample_steps(engine, 0..FIRST_SAMPLES))
        .replace("<OTHER_SAMPLES>", &sample_steps(engine, FIRST_SAMPLES..samples))
        .replace("<WATCH_PEERS>", &MYSQL_PEER_SECOND.repeat(PEER_WATCH_S.saturating_sub(seconds) as usize))
        .replace("<RUNS>", &runs::steps(engine, options.runs))
        .replace("<CATALOG>", &catalog::steps(engine, request))
        .replace("<SAMPLES>", &samples.to_string())
        .replace("<WATCH_MS>", &((samples - FIRST_SAMPLES) * PAUSE_MS).to_string());
    let introduction = say!(
        lang,
        "-- It only reads, and takes about {seconds} s. {note}\n\
         -- Run it with your own client, and give the output to qrtz-digest analyze:",
        "-- 本脚本只读，运行约 {seconds} 秒。{note}\n\
         -- 请用你自己的客户端执行，再把输出交给 qrtz-digest analyze：",
        note = privacy_note(options.job_names, lang)
    );
    let request_note = request_note(engine, request, lang);
    format!(
        "{FIRST_LINE}\n{introduction}\n--   {client} > db.snapshot\n{request_note}\n{}",
        with_constants(&body, engine)
    )
}

/// A single SELECT on Quartz's tables with this prefix, if there is one, and on the requested tables. It uses nothing that
/// needs more than the privilege to read them.
pub fn one_query(
    engine: Engine,
    prefix: Option<&TablePrefix>,
    job_names: bool,
    request: &CatalogRequest,
    lang: Lang,
) -> String {
    let introduction = say!(
        lang,
        "-- This is one query, which only reads. {note}\n\
         -- Run it in the tables' database, save all of its rows as CSV, text or a workbook, and give that to qrtz-digest analyze.",
        "-- 这是一条只读查询。{note}\n\
         -- 请在这些表所在的数据库中执行，把全部结果行保存为 CSV、文本或 Excel 文件，再交给 qrtz-digest analyze。",
        note = privacy_note(job_names, lang)
    );
    let query = with_constants(&one_query::one_query(engine, prefix, job_names, request), engine);
    format!("{FIRST_LINE}\n{introduction}\n{}\n{query}", request_note(engine, request, lang))
}

/// Lines of comment on what `--for` adds.
fn request_note(engine: Engine, request: &CatalogRequest, lang: Lang) -> String {
    if request.is_empty() {
        return String::new();
    }
    let mut note = say!(
        lang,
        "-- It also describes and measures the application's tables that the report asks about. It prints none of their values.\n",
        "-- 它还会记录报告所涉及的应用表的结构和统计信息，但不会输出表中的任何值。\n"
    );
    let databases = Vec::from_iter(request.databases()).join(", ");
    if engine == Engine::Postgres && !databases.is_empty() {
        note += &say!(
            lang,
            "-- One run covers one database. Run it in each of these: {databases}\n",
            "-- 每次执行只涵盖一个数据库。请在以下每个数据库中各执行一次：{databases}\n"
        );
    }
    note
}

fn privacy_note(job_names: bool, lang: Lang) -> String {
    match job_names {
        true => say!(
            lang,
            "Its output holds the names of some jobs, but no trigger name, job data or literal.",
            "输出中含有部分任务的名称，但不含触发器名、任务数据和字面量。"
        ),
        false => say!(
            lang,
            "Its output holds no job name, trigger name, job data or literal.",
            "输出中不含任务名、触发器名、任务数据和字面量。"
        ),
    }
}

/// An expression for the JSON that describes a pass: the tables that it opens, and its parts.
fn pass_definition(engine: Engine, pass: &str, job_names: bool) -> String {
    let passes: &[&str] = if pass == "jobs" && job_names { &["jobs", "names"] } else { &[pass] };
    let parts = parts::parts(engine, passes, Collations::Known);
    let (object, array, quote) = match engine {
        Engine::MySql => ("JSON_OBJECT", "JSON_ARRAY", "\""),
        Engine::Postgres => ("json_build_object", "json_build_array", "$$"),
    };
    let mut tables = BTreeSet::new();
    let mut entries = Vec::new();
    for part in &parts {
        tables.insert(part.table.as_str());
        tables.extend(
            ["TRIGGERS", "FIRED_TRIGGERS", "JOB_DETAILS"]
                .into_iter()
                .filter(|placeholder| part.sql.contains(&format!("{{{placeholder}}}"))),
        );
        entries.push(format!("{array}('{}', {quote}\n{}{quote})", part.table, part.sql));
    }
    let tables: Vec<String> = tables.iter().map(|table| format!("{array}('{table}', '{{table}}')")).collect();
    format!("{object}('tables', {array}({}),\n'parts', {array}({}))", tables.join(", "), entries.join(",\n"))
}

/// The lines that run a pass over every set.
fn pass_steps(engine: Engine, pass: &str) -> String {
    match engine {
        Engine::MySql => {
            let start =
                format!("SET @pass = @{pass}, @pass_name = '{pass}', @done = 0, @suspect_end = 0, @has_failed = 0//");
            start + &format!("\n{MYSQL_STEP}").repeat((BATCHES + SPARE_STEPS) as usize)
        }
        Engine::Postgres => format!(
            ":tables, this AS (SELECT :'{pass}'::jsonb AS pass, '{pass}' AS pass_name, :reading AS reading, \
             :start_ms AS start_ms, :watch_ms AS watch_ms), :steps \\gexec"
        ),
    }
}

fn sample_steps(engine: Engine, numbers: std::ops::Range<u32>) -> String {
    let (node_reading, sample) = match engine {
        Engine::MySql => (MYSQL_NODE_READING, "EXECUTE sample; DO SLEEP(<PAUSE_S>)//"),
        Engine::Postgres => (":watch_nodes \\gexec", ":sample"),
    };
    let with_nodes = FIRST_SAMPLES..FIRST_SAMPLES + SAMPLES_PER_NODE_READING * MAX_NODE_READINGS;
    let mut lines = Vec::new();
    for number in numbers {
        if with_nodes.contains(&number) && number.is_multiple_of(SAMPLES_PER_NODE_READING) {
            lines.push(node_reading);
        }
        if engine == Engine::MySql && number.is_multiple_of(SAMPLES_PER_HISTORY_READING) {
            lines.push("EXECUTE history//");
        }
        lines.push(sample);
    }
    lines.join("\n")
}

fn now_ms(engine: Engine) -> &'static str {
    match engine {
        Engine::MySql => "(UNIX_TIMESTAMP() * 1000 + MICROSECOND(NOW(6)) DIV 1000)",
        Engine::Postgres => "(extract(epoch FROM statement_timestamp()) * 1000)::bigint",
    }
}

fn with_constants(sql: &str, engine: Engine) -> String {
    let numbers: String = (1..BATCH_SETS).map(|number| format!(" UNION ALL SELECT {number}")).collect();
    let values = [
        ("<NOW_MS>", now_ms(engine).to_owned()),
        ("<KIND>", patterns::kind_case()),
        ("<OPERATION>", patterns::operation_case()),
        ("<INDEX_IS_HIDDEN>", POSTGRES_INDEX_IS_HIDDEN.to_owned()),
        ("<INDEX_COLUMNS>", POSTGRES_INDEX_COLUMNS.to_owned()),
        ("<LOCKED>", POSTGRES_LOCKED.to_owned()),
        ("<NUMBERS>", format!("SELECT 0 AS n{numbers}")),
        ("<PAUSE_S>", (f64::from(PAUSE_MS) / 1e3).to_string()),
        ("<STATEMENT_TIMEOUT_S>", STATEMENT_TIMEOUT_S.to_string()),
        ("<ONE_QUERY_TIMEOUT_MS>", (ONE_QUERY_TIMEOUT_S * 1000).to_string()),
        ("<LOCK_TIMEOUT_S>", LOCK_TIMEOUT_S.to_string()),
        ("<OVERDUE_MS>", OVERDUE_MS.to_string()),
        ("<LATE_MS>", LATE_MS.to_string()),
        ("<BATCHES>", BATCHES.to_string()),
        ("<BATCH_SETS>", BATCH_SETS.to_string()),
        ("<MAX_SETS>", MAX_SETS.to_string()),
        ("<FORMAT>", FORMAT_VERSION.to_string()),
        ("<REVISION>", REVISION.to_string()),
    ];
    let bounds = BOUNDS.map(|(name, bound)| (name, bound.to_string()));
    values.iter().chain(&bounds).fold(sql.to_owned(), |text, (name, value)| text.replace(name, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_placeholder_is_filled_and_any_code_page_can_carry_the_script() {
        let placeholder = Regex::new(r"<[A-Z_]+[ >]|[^$]\$[A-Z_]+\(").unwrap();
        let unfilled = Regex::new(r"\{\w+\}").unwrap();
        for engine in [Engine::MySql, Engine::Postgres] {
            let report =
                serde_json::json!({"catalog_request": [{"engine": engine, "table": "orders", "columns": ["state"]}]});
            let request = CatalogRequest::read(report.to_string().as_bytes(), engine, None).unwrap();
            let script = script(
                engine,
                ScriptOptions { seconds: 10, job_names: true, runs: Some(&"".parse().unwrap()) },
                &request,
                Lang::En,
            );
            assert_eq!(placeholder.find(&script), None);
            assert!(script.is_ascii());
            let query = one_query(engine, Some(&TablePrefix::default()), true, &request, Lang::En);
            assert_eq!(placeholder.find(&query).or(unfilled.find(&query)), None);
            assert_eq!(query.matches(';').count(), 1);
        }
    }
}
