//! The statements that read one set of Quartz's tables, in each engine's dialect.
//!
//! In `parts.sql` each part starts with a line such as `-- counts,nodes FIRED_TRIGGERS`: the passes that run it, and the
//! table that it calls `{table}`. `$NAME(...)` is one of the abbreviations below. A word in braces is filled in for each
//! set of tables, and a part is left out where one of its tables cannot be read.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::engine::Engine;
use crate::sources::snapshot::{LEAST_TICKS, TICKS_AT_EPOCH};

static HEADING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^-- (?<passes>[a-z,]+) (?<table>[A-Z_]+)\n").expect("a valid pattern"));
/// The innermost abbreviation, whose arguments have no parentheses.
static ABBREVIATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(?<name>[A-Z_]+)\((?<arguments>[^()]*)\)").expect("a valid pattern"));
/// What `$ITS` gives.
static COLLATED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:CONVERT\()?(?<name>[\w.]+)(?: USING \{charset\}\))? COLLATE \{collation\}")
        .expect("a valid pattern")
});

pub struct Part {
    pub table: String,
    pub sql: String,
}

/// Whether the caller will fill in `{charset}` and `{collation}`.
#[derive(Clone, Copy, PartialEq)]
pub enum Collations {
    Known,
    Unknown,
}

/// The parts of the named passes, in order.
pub fn parts(engine: Engine, passes: &[&str], collations: Collations) -> Vec<Part> {
    let mut parts = Vec::new();
    for paragraph in include_str!("parts.sql").replace('\r', "").split("\n\n") {
        let Some(heading) = HEADING.captures(paragraph) else { continue };
        if heading["passes"].split(',').any(|pass| passes.contains(&pass)) {
            let mut sql = in_dialect(paragraph[heading[0].len()..].trim_end(), engine);
            if collations == Collations::Unknown {
                sql = without_collations(&sql, engine);
            }
            parts.push(Part { table: heading["table"].to_owned(), sql });
        }
    }
    parts
}

/// Foreign keys give most of the tables one collation, but FIRED_TRIGGERS has none. On MySQL a name from it is passed as
/// bytes, which take on the collation of the column that they are compared with.
fn without_collations(sql: &str, engine: Engine) -> String {
    let is_from_firings = engine == Engine::MySql && sql.contains("{FIRED_TRIGGERS}");
    COLLATED.replace_all(sql, if is_from_firings { "UNHEX(HEX($name))" } else { "$name" }).into_owned()
}

fn in_dialect(text: &str, engine: Engine) -> String {
    let object = if engine == Engine::MySql { "JSON_OBJECT(" } else { "json_build_object(" };
    let text = text.replace("$OBJECT(", object);
    if !ABBREVIATION.is_match(&text) {
        return text;
    }
    let expanded =
        ABBREVIATION.replace_all(&text, |found: &Captures| meaning(&found["name"], &found["arguments"], engine));
    in_dialect(&expanded, engine)
}

fn meaning(name: &str, arguments: &str, engine: Engine) -> String {
    let (first, second) = arguments.split_once(", ").unwrap_or((arguments, ""));
    let in_ticks = format!("({second}) * 10000 + {TICKS_AT_EPOCH}");
    // Left to itself, MySQL may start from the large table.
    let join = if engine == Engine::MySql { "STRAIGHT_JOIN" } else { "JOIN" };
    match (name, engine) {
        ("TEXT", Engine::MySql) => format!("CONVERT({first} USING utf8mb4)"),
        ("TEXT", Engine::Postgres) => format!("{first}::text"),
        // Names from two tables as one text each, which can be compared whatever the tables' collations are.
        ("KEY", Engine::MySql) => format!("CONVERT(CONCAT_WS('/', {arguments}) USING utf8mb4)"),
        ("KEY", Engine::Postgres) => format!("CONCAT_WS('/', {arguments}) COLLATE \"C\""),
        // A name in the collation of `{table}`, so that the table's key can find it.
        ("ITS", Engine::MySql) => format!("CONVERT({first} USING {{charset}}) COLLATE {{collation}}"),
        ("ITS", Engine::Postgres) => format!("{first} COLLATE {{collation}}"),
        // Quartz's scripts store a truth value as a boolean, a bit, a digit or a word.
        ("FLAG", Engine::MySql) => format!("IF(HEX(LEFT({first}, 1)) IN ('01', '31', '54', '74'), 1, 0)"),
        ("FLAG", Engine::Postgres) => format!("(left({first}::text, 1) IN ('1', 'T', 't'))::int"),
        // Java stores milliseconds since 1970, and .NET ten-thousandths of them since the year 1.
        ("MS", Engine::MySql) => {
            format!("CAST(IF({first} > {LEAST_TICKS}, ({first} - {TICKS_AT_EPOCH}) DIV 10000, {first}) AS SIGNED)")
        }
        ("MS", Engine::Postgres) => {
            format!(
                "(CASE WHEN {first} > {LEAST_TICKS} THEN ({first} - {TICKS_AT_EPOCH}) / 10000 ELSE {first} END)::bigint"
            )
        }
        ("UNTIL", _) => format!("({first} BETWEEN 1 AND {second} OR {first} BETWEEN {LEAST_TICKS} AND {in_ticks})"),
        ("AFTER", _) => format!("({first} > {second} AND {first} NOT BETWEEN {LEAST_TICKS} AND {in_ticks})"),
        ("ITS_JOB", _) => {
            format!(
                "{join} {{table}} o ON o.SCHED_NAME = $ITS(scheduler)\n    \
                 AND o.JOB_NAME = $ITS(name) AND o.JOB_GROUP = $ITS(grp)\n "
            )
        }
        ("LAST_FIRED", _) => "SELECT t.SCHED_NAME AS scheduler, JOB_NAME AS name, JOB_GROUP AS grp FROM {TRIGGERS} t
    WHERE PREV_FIRE_TIME > 0 ORDER BY PREV_FIRE_TIME DESC LIMIT <MAX_MEASURED>"
            .to_owned(),
        ("LONGEST_RUNNING", _) => {
            "SELECT f.SCHED_NAME AS scheduler, JOB_NAME AS name, JOB_GROUP AS grp, FIRED_TIME AS since
    FROM {FIRED_TRIGGERS} f WHERE STATE = 'EXECUTING' ORDER BY FIRED_TIME LIMIT <MAX_MEASURED>"
                .to_owned()
        }
        ("IS_SCHEDULED", _) => "TRIGGER_STATE IN ('WAITING', 'ACQUIRED', 'BLOCKED') AND NEXT_FIRE_TIME > 0".to_owned(),
        // The triggers of one type, each with its detail row and its job. A firing before START_TIME was of an earlier schedule.
        ("SCHEDULED", _) => format!(
            "(
    SELECT t.SCHED_NAME AS scheduler, TRIGGER_NAME AS name, TRIGGER_GROUP AS grp, JOB_NAME AS job, JOB_GROUP AS job_grp,
      MISFIRE_INSTR AS misfire, CASE WHEN CALENDAR_NAME <> '' THEN 1 ELSE 0 END AS has_calendar, $MS(END_TIME) AS end_ms,
      $MS(NEXT_FIRE_TIME) AS next_ms, CASE WHEN PREV_FIRE_TIME >= START_TIME THEN $MS(PREV_FIRE_TIME) END AS previous_ms,
      CASE WHEN PREV_FIRE_TIME >= START_TIME THEN NULL ELSE $MS(START_TIME) END AS begun_ms
    FROM {{TRIGGERS}} t WHERE TRIGGER_TYPE = {first} AND $IS_SCHEDULED() LIMIT <MAX_CLASSIFIED>) picked
  {join} {{table}} o ON o.SCHED_NAME = $ITS(scheduler) AND o.TRIGGER_NAME = $ITS(name) AND o.TRIGGER_GROUP = $ITS(grp)
  {join} {{JOB_DETAILS}} f ON f.SCHED_NAME = $ANY_COLLATION(scheduler) AND f.JOB_NAME = $ANY_COLLATION(job)
    AND f.JOB_GROUP = $ANY_COLLATION(job_grp)"
        ),
        ("ANY_COLLATION", Engine::MySql) => format!("UNHEX(HEX({first}))"),
        ("ANY_COLLATION", Engine::Postgres) => first.to_owned(),
        ("GROUP_COLUMNS", _) => "CONCAT(scheduler) AS scheduler, CONCAT(JOB_CLASS_NAME) AS class,
    $FLAG(f.IS_NONCONCURRENT) AS is_nonconcurrent, misfire, has_calendar, end_ms"
            .to_owned(),
        ("GROUP_TOTALS", _) => {
            "\n    COUNT(*) AS total, MIN(previous_ms) AS first_ms, MAX(previous_ms) AS last_ms, MIN(next_ms) AS first_next_ms,
    MIN(begun_ms) AS first_begun_ms, MAX(begun_ms) AS last_begun_ms".to_owned()
        }
        // Among groups of one size, those that have gone longest without a firing are likeliest to have missed one.
        ("LARGEST_GROUPS", _) => {
            "ORDER BY COUNT(*) DESC, COALESCE(MAX(next_ms - previous_ms), 0) DESC LIMIT {max_groups}".to_owned()
        }
        ("GROUP", _) => "'qrtz', 'group', {set}, 'scheduler', $TEXT(scheduler), 'class', $TEXT(class), 'triggers', total,
  'is_nonconcurrent', is_nonconcurrent, 'misfire', misfire, 'has_calendar', has_calendar, 'end_ms', end_ms,
  'first_previous_ms', first_ms, 'last_previous_ms', last_ms, 'next_ms', first_next_ms,
  'first_start_ms', first_begun_ms, 'last_start_ms', last_begun_ms"
            .to_owned(),
        ("ORPHANS", _) => format!(
            "SELECT $OBJECT('qrtz', 'orphans', {{set}}, 'scheduler', $TEXT(scheduler), 'total', total) FROM (
  SELECT CONCAT(t.SCHED_NAME) AS scheduler, COUNT(*) AS total FROM {{TRIGGERS}} t
  WHERE TRIGGER_TYPE IN ({arguments}) AND NOT EXISTS (SELECT 1 FROM {{table}} o WHERE o.SCHED_NAME = $ITS(t.SCHED_NAME)
    AND o.TRIGGER_NAME = $ITS(t.TRIGGER_NAME) AND o.TRIGGER_GROUP = $ITS(t.TRIGGER_GROUP))
  GROUP BY 1) grouped"
        ),
        _ => unreachable!("parts.sql uses the unknown abbreviation {name}"),
    }
}
