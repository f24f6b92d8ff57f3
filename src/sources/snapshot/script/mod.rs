//! The read-only SQL script that takes a snapshot.
//!
//! The `.sql` files are askama's templates, which are filled in when the script is printed. A word in single braces, such
//! as `{table}`, stays in the script: the server fills it in for each table that it finds.

mod bounds;
mod catalog;
mod dialect;
mod one_query;
mod parts;
mod patterns;
mod runs;
mod steps;

pub(super) use bounds::{MAX_CLASSES, MAX_NODES};
pub use one_query::TablePrefix;
pub use runs::RunsTable;

use super::CatalogRequest;
use crate::engine::Engine;
use crate::lang::{Lang, say};

/// By this line `analyze` knows the script itself, given by mistake in place of its output.
pub(super) const FIRST_LINE: &str = "-- qrtz-digest snapshot script";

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
    let client = match engine {
        Engine::MySql => "mysql --force -h HOST -u USER -p < script.sql",
        Engine::Postgres => "psql -h HOST DATABASE < script.sql",
    };
    let seconds = options.seconds;
    let introduction = say!(
        lang,
        "-- It only reads, and takes about {seconds} s. {note}\n\
         -- Run it with your own client, and give the output to qrtz-digest analyze:",
        "-- 本脚本只读，运行约 {seconds} 秒。{note}\n\
         -- 请用你自己的客户端执行，再把输出交给 qrtz-digest analyze：",
        note = privacy_note(options.job_names, lang)
    );
    let request_note = request_note(engine, request, lang);
    let body = steps::Steps { engine, options, request };
    format!("{FIRST_LINE}\n{introduction}\n--   {client} > db.snapshot\n{request_note}\n{body}\n")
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
    let query = one_query::OneQuery { engine, prefix, job_names, request };
    format!("{FIRST_LINE}\n{introduction}\n{}\n{query}\n", request_note(engine, request, lang))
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

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;

    #[test]
    fn the_one_query_has_no_word_left_for_the_server_and_any_code_page_can_carry_the_script() {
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
            assert!(script.is_ascii());
            let query = one_query(engine, Some(&TablePrefix::default()), true, &request, Lang::En);
            assert_eq!(unfilled.find(&query), None);
            assert_eq!(query.matches(';').count(), 1);
        }
    }
}
