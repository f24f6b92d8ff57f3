//! The read-only SQL script that takes a snapshot.

use super::{FORMAT_VERSION, OVERDUE_MS, TICKS_AT_EPOCH};
use crate::engine::Engine;
use crate::lang::{Lang, say};

/// InnoDB refreshes its list of transactions only after 0.1 s without a reader.
const PAUSE_MS: u32 = 130;
/// A second's worth, taken before the script first needs a lock on a table.
const FIRST_SAMPLES: u32 = 8;
/// Several times what counting a million triggers takes.
const STATEMENT_TIMEOUT_S: u32 = 30;
/// Only a change of schema makes the script wait, and it gives up rather than stay in that queue.
const LOCK_TIMEOUT_S: u32 = 2;

/// By this line `analyze` knows the script itself, given by mistake in place of its output.
pub(super) const FIRST_LINE: &str = "-- qrtz-digest snapshot script";

/// A script that watches the server for about `seconds`. One script serves MySQL and MariaDB.
pub fn script(engine: Engine, seconds: u32, lang: Lang) -> String {
    let (template, sample, client) = match engine {
        Engine::MySql => (
            include_str!("mysql.sql"),
            "EXECUTE sample; DO SLEEP(<PAUSE_S>);\n",
            "mysql -h HOST -u USER -p < script.sql",
        ),
        Engine::Postgres => (include_str!("postgres.sql"), ":sample\n", "psql -h HOST DATABASE < script.sql"),
    };
    let samples = (seconds * 1000).div_ceil(PAUSE_MS).max(2 * FIRST_SAMPLES);
    let values = [
        ("<FIRST_SAMPLES>\n", sample.repeat(FIRST_SAMPLES as usize)),
        ("<OTHER_SAMPLES>\n", sample.repeat((samples - FIRST_SAMPLES) as usize)),
        ("<SAMPLES>", samples.to_string()),
        ("<PAUSE_S>", (f64::from(PAUSE_MS) / 1e3).to_string()),
        ("<STATEMENT_TIMEOUT_S>", STATEMENT_TIMEOUT_S.to_string()),
        ("<LOCK_TIMEOUT_S>", LOCK_TIMEOUT_S.to_string()),
        ("<OVERDUE_MS>", OVERDUE_MS.to_string()),
        ("<TICKS_AT_EPOCH>", TICKS_AT_EPOCH.to_string()),
        ("<FORMAT>", FORMAT_VERSION.to_string()),
    ];
    let body = values.iter().fold(template.to_owned(), |text, (name, value)| text.replace(name, value));
    let introduction = say!(
        lang,
        "-- It only reads, and takes about {seconds} s. Its output holds no job name, trigger name, job data or literal.\n\
         -- Run it with your own client, and give the output to qrtz-digest analyze:",
        "-- 本脚本只读，运行约 {seconds} 秒。输出中不含任务名、触发器名、任务数据和字面量。\n\
         -- 请用你自己的客户端执行，再把输出交给 qrtz-digest analyze："
    );
    format!("{FIRST_LINE}\n{introduction}\n--   {client} > db.snapshot\n\n{body}")
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;

    #[test]
    fn every_placeholder_is_filled_and_any_code_page_can_carry_the_script() {
        let placeholder = Regex::new("<[A-Z_]+>").unwrap();
        for engine in [Engine::MySql, Engine::Postgres] {
            let script = script(engine, 10, Lang::En);
            assert_eq!(placeholder.find(&script), None);
            assert!(script.is_ascii());
        }
    }
}
