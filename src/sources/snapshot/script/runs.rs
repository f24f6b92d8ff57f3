//! The part of the script that sums up the application's own table of runs. Such a table is known by its columns.

use std::str::FromStr;

use askama::Template;

use crate::engine::Engine;

/// These take well under a second to read by the primary key, and hold a day of a job that runs every two seconds.
const MAX_ROWS: u32 = 50_000;
/// An application has one such table, and a server may have a few applications.
const MAX_TABLES: u32 = 10;
/// Of each table: the sums by task, and those by task and day.
const MAX_SUMS: u32 = 5_000;
/// The outcomes of each task that are listed one by one.
const RECENT_RUNS: u32 = 20;

/// The value of `--runs`. It is put into SQL, so it has only plain characters.
#[derive(Clone, Debug)]
pub struct RunsTable {
    schema: String,
    /// An empty name stands for any table that has the columns.
    name: String,
}

impl FromStr for RunsTable {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (schema, name) = text.split_once('.').unwrap_or(("", text));
        let is_plain = |name: &str| name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter));
        match is_plain(schema) && is_plain(name) {
            true => Ok(Self { schema: schema.to_lowercase(), name: name.to_lowercase() }),
            false => Err("a table's name has letters, digits and underscores, and may start with a schema and a dot"),
        }
    }
}

/// The columns that a table must have, and the expression that they give. `:n` marks a number and `:t` a time.
type Choice = (String, String);

fn each(columns: &str, choice: impl Fn(&str) -> (String, String)) -> Vec<Choice> {
    columns.split(' ').map(choice).collect()
}

fn one(columns: &str, expression: &str) -> Vec<Choice> {
    vec![(columns.to_owned(), expression.to_owned())]
}

/// Each gives a bean or a class, and after a `#` perhaps a method. What follows a bracket is the task's arguments.
fn tasks(engine: Engine) -> Vec<Choice> {
    let target = match engine {
        Engine::MySql => {
            let call = "SUBSTRING_INDEX(t.invoke_target, '(', 1)";
            format!("INSERT({call}, CHAR_LENGTH({call}) + 1 - LOCATE('.', REVERSE({call})), 1, '#')")
        }
        Engine::Postgres => "regexp_replace(split_part(t.invoke_target, '(', 1), '[.](?=[^.]*$)', '#')".to_owned(),
    };
    let with_method =
        |column: &str| (format!("{column} method_name"), format!("CONCAT_WS('#', t.{column}, t.method_name)"));
    let alone = |column: &str| (column.to_owned(), format!("t.{column}"));
    let classes = "bean_name handler_name class_name job_class job_class_name task_class";
    [one("invoke_target", &target), each("bean_name class_name", with_method), each(classes, alone)].concat()
}

/// Each gives 1 for a failure, 0 for a success, and NULL for a run that is under way. A column `status` alone does not
/// tell, as applications differ in which number is a failure.
fn failures(engine: Engine) -> Vec<Choice> {
    let is_false = |column: &str| match engine {
        Engine::MySql => format!("HEX(LEFT(t.{column}, 1)) IN ('00', '30', '46', '66', '4E', '6E')"),
        Engine::Postgres => format!("(left(t.{column}::text, 1) IN ('0', 'F', 'f', 'N', 'n'))::int"),
    };
    let has_text =
        |column: &str| (column.to_owned(), format!("CASE WHEN OCTET_LENGTH(t.{column}) > 0 THEN 1 ELSE 0 END"));
    [
        each("is_success is_success:n success success:n", |column| {
            (column.to_owned(), is_false(column.trim_end_matches(":n")))
        }),
        each("exception_info exception_detail exception error error_message error_msg", has_text),
        one("handler_name begin_time:t execute_index:n status:n", "CASE t.status WHEN 2 THEN 1 WHEN 1 THEN 0 END"),
    ]
    .concat()
}

fn times() -> Vec<Choice> {
    each("start_time begin_time started_at create_time create_date created_at", |column| {
        (format!("{column}:t"), format!("t.{column}"))
    })
}

/// In milliseconds. A table with `invoke_target` has them at the end of a message, after a Chinese colon.
fn durations(engine: Engine) -> Vec<Choice> {
    let between = |start: &str| match engine {
        Engine::MySql => format!("TIMESTAMPDIFF(MICROSECOND, t.{start}, t.end_time) DIV 1000"),
        Engine::Postgres => format!("extract(epoch FROM t.end_time - t.{start}) * 1000"),
    };
    let in_message = match engine {
        Engine::MySql => {
            "IF(HEX(CONVERT(t.job_message USING utf8mb4)) REGEXP 'EFBC9A(3[0-9])+E6AFABE7A792$', \
             FLOOR(0 + SUBSTRING_INDEX(CONVERT(t.job_message USING utf8mb4), CONVERT(0xEFBC9A USING utf8mb4), -1)), NULL)"
        }
        Engine::Postgres => "substring(t.job_message FROM '([0-9]{1,12})[^ -~]{2}$')::bigint",
    };
    [
        each("duration_ms times time duration", |column| (format!("{column}:n"), format!("t.{column}"))),
        one(
            "invoke_target job_message start_time:t end_time:t",
            &format!("COALESCE({in_message}, {})", between("start_time")),
        ),
        one("invoke_target job_message", in_message),
        each("start_time begin_time", |start| (format!("{start}:t end_time:t"), between(start))),
    ]
    .concat()
}

/// An expression on `names`, the list of a table's columns, that gives the first choice that fits as text.
fn first_of(choices: &[Choice]) -> String {
    let when = |(columns, expression): &Choice| {
        let tests: Vec<String> =
            columns.split(' ').map(|column| format!("POSITION(',{column},' IN names) > 0")).collect();
        format!("\n      WHEN {} THEN '{}'", tests.join(" AND "), expression.replace('\'', "''"))
    };
    format!("CASE{} END", choices.iter().map(when).collect::<String>())
}

#[derive(Template)]
#[template(
    ext = "txt",
    whitespace = "preserve",
    source = r#"{% if engine == Engine::MySql %}{% include "runs_mysql.sql" %}{% else %}{% include "runs_postgres.sql" %}{% endif %}"#
)]
struct Runs<'a> {
    engine: Engine,
    table: &'a RunsTable,
}

impl Runs<'_> {
    fn task(&self) -> String {
        first_of(&tasks(self.engine))
    }

    fn failed(&self) -> String {
        first_of(&failures(self.engine))
    }

    fn time(&self) -> String {
        first_of(&times())
    }

    fn duration(&self) -> String {
        first_of(&durations(self.engine))
    }
}

pub fn steps(engine: Engine, table: Option<&RunsTable>) -> String {
    table.map(|table| format!("{}\n", Runs { engine, table })).unwrap_or_default()
}
