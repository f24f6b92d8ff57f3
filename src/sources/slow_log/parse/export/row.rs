//! One row of an export as native text: a slow log record, a jsonlog line, or the text that the row carries.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Write};

use csv::ByteRecord;

use super::columns::{Field, Mapping, Unit, unit_is_needed};
use super::start_time::{Execution, Meaning};
use super::{Assumed, Entry, cell};
use crate::engine::Engine;
use crate::lang::say;
use crate::sources::slow_log::parse::Options;
use crate::sources::slow_log::parse::client::{account, without_port};
use crate::sources::slow_log::parse::clock::Clock;
use crate::sources::slow_log::parse::event::{MAX_DURATION_US, Skip, Stamp};
use crate::sources::slow_log::parse::postgres::language::find_label;
use crate::sources::slow_log::parse::text::split_line;

/// mysql.slow_log holds these by their bare names.
const COMMANDS: [&str; 14] = [
    "Quit",
    "Ping",
    "Init DB",
    "Prepare",
    "Close stmt",
    "Reset stmt",
    "Statistics",
    "Refresh",
    "Change user",
    "Field List",
    "Set option",
    "Reset Connection",
    "Binlog Dump",
    "Binlog Dump GTID",
];

/// Docker cuts a longer line into entries of this size, and only the last has the line's ending.
const DOCKER_PIECE_BYTES: usize = 16 << 10;

pub struct Rows<'a> {
    options: &'a Options,
    clock: Clock,
    /// Some row's time was read, so a row without one is damaged, or is a spreadsheet's total.
    has_times: bool,
    /// A spreadsheet that separates cells with semicolons writes `1,5` for 1.5.
    pub has_decimal_comma: bool,
}

struct Row<'r> {
    mapping: &'r Mapping,
    cells: &'r ByteRecord,
}

impl Row<'_> {
    fn get(&self, field: Field) -> &[u8] {
        match self.mapping.get(field).and_then(|column| self.cells.get(column.index)).unwrap_or_default() {
            b"NULL" | b"\\N" => b"",
            cell => cell,
        }
    }

    /// The cell as one line. Each row has a dozen of these, so a cell that is such a line already is not copied.
    fn text(&self, field: Field) -> Cow<'_, str> {
        let cell = self.get(field);
        if cell.is_empty() {
            return Cow::default();
        }
        match str::from_utf8(cell).map(str::trim) {
            Ok(line) if memchr::memchr2(b'\n', b'\r', line.as_bytes()).is_none() => line.into(),
            _ => String::from_utf8_lossy(cell).trim().replace(['\n', '\r'], " ").into(),
        }
    }

    fn count(&self, field: Field) -> Option<u64> {
        cell::count(&self.text(field))
    }
}

impl<'a> Rows<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, clock: Clock::new(options.timezone.clone()), has_times: false, has_decimal_comma: false }
    }

    /// An error is a fault of the whole export, such as a missing unit.
    pub fn entry(&mut self, mapping: &Mapping, cells: &ByteRecord, line: u64) -> io::Result<Entry> {
        let row = Row { mapping, cells };
        let entry =
            if mapping.holds_statements() { self.statement(&row, line)? } else { self.carried_text(&row, line) };
        let host = instance_name(&row.text(Field::Stream)).to_owned();
        Ok(Entry { host, assumed: Assumed { zone: self.clock.assumed_zone, ..entry.assumed }, ..entry })
    }

    fn statement(&mut self, row: &Row, line: u64) -> io::Result<Entry> {
        // A number in the statement's place is from the next column, in a table that has lost one.
        let is_one_execution = !row.get(Field::Sql).trim_ascii().iter().all(u8::is_ascii_digit)
            && row.count(Field::Calls).is_none_or(|calls| calls <= 1);
        let Some(duration_us) = self.duration_us(row, Field::Duration)?.filter(|_| is_one_execution) else {
            return Ok(Entry::skipped(line, Skip::Malformed));
        };
        if is_placeholder(row.get(Field::Sql)) {
            return Err(io::Error::other(say!(
                self.options.lang,
                "line {line}: the SQL column holds a placeholder instead of the statement; export CONVERT(sql_text USING utf8mb4) AS sql_text",
                "第 {line} 行：SQL 列里只有占位符；请导出 CONVERT(sql_text USING utf8mb4) AS sql_text"
            )));
        }
        let time = self.end(row, duration_us, line)?;
        if time.is_none() && self.has_times {
            return Ok(Entry::skipped(line, Skip::Malformed));
        }
        self.has_times = time.is_some();
        let named = self.engine(row)?;
        let shows_mysql =
            [Field::RowsExamined, Field::Lock, Field::UserHost].iter().any(|&field| !row.get(field).is_empty());
        let text = match named.unwrap_or(Engine::MySql) {
            Engine::MySql => slow_log_record(row, duration_us, self.duration_us(row, Field::Lock)?)?,
            Engine::Postgres => {
                let ms = duration_us / 1000;
                let us = duration_us % 1000;
                let sql = String::from_utf8_lossy(row.get(Field::Sql));
                jsonlog_line(row, "LOG", &format!("duration: {ms}.{us:03} ms  statement: {sql}"))
            }
        };
        let assumed = Assumed { engine: named.is_none() && !shows_mysql, ..Assumed::default() };
        let duration_us = duration_us.min(MAX_DURATION_US) as i64;
        let start = self.time(row, Field::Start);
        let stated = start.or(time);
        let execution = stated.filter(|_| row.mapping.has_slow_log_time).map(|start_time| Execution {
            session: row.count(Field::Session).filter(|&session| session > 0),
            start_time,
            duration_us,
            usual_meaning: if start.is_some() { Meaning::Start } else { Meaning::End },
        });
        let stated_us = stated.map(|time| time.us);
        Ok(Entry { line, text, time, stated_us, execution, assumed, omits_errors: true, ..Entry::default() })
    }

    /// The engine that the user or the export names. The same APIs also serve engines whose SQL is not read here.
    fn engine(&self, row: &Row) -> io::Result<Option<Engine>> {
        let name = row.text(Field::Engine).to_lowercase();
        match self.options.export_engine {
            Some(given) => Ok(Some(given)),
            None if name.contains("postgres") || name.ends_with("_pg") => Ok(Some(Engine::Postgres)),
            None if name.contains("mysql") || name.contains("mariadb") => Ok(Some(Engine::MySql)),
            None if name == "sqlserver" => Err(io::Error::other(say!(
                self.options.lang,
                "it is from SQL Server, and only MySQL's and PostgreSQL's statements can be read",
                "该文件来自 SQL Server，而本工具只能读取 MySQL 和 PostgreSQL 的语句"
            ))),
            None => Ok(row.mapping.engine()),
        }
    }

    fn carried_text(&mut self, row: &Row, line: u64) -> Entry {
        if ["mysql.err", "mysql-general.log"].iter().any(|name| row.text(Field::LogName).ends_with(name)) {
            return Entry::foreign(line);
        }
        let message = row.get(Field::Message);
        let severity = row.text(Field::Severity);
        // Azure gives the severity and process a field each, and yet leaves the prefix and label in the message.
        let is_whole_line = || {
            find_label(split_line(message).0).is_some_and(|found| {
                found.has_two_spaces
                    && (row.get(Field::Session).is_empty() || found.prefix.first().is_none_or(u8::is_ascii_digit))
            })
        };
        let text = if severity.is_empty() || is_whole_line() {
            let is_docker = row.mapping.get(Field::Message).is_some_and(|column| column.header == "log");
            let needs_ending = !(message.ends_with(b"\n") || (is_docker && message.len() >= DOCKER_PIECE_BYTES));
            [message, if needs_ending { b"\n" } else { b"" }].concat()
        } else if row.mapping.get(Field::Prefix).is_some() {
            stderr_lines(row, &severity)
        } else {
            jsonlog_line(row, &severity, &String::from_utf8_lossy(message))
        };
        let time = self.time(row, Field::End);
        Entry { line, text, time, stated_us: time.map(|time| time.us), ..Entry::default() }
    }

    fn time(&mut self, row: &Row, field: Field) -> Option<Stamp> {
        cell::time(&row.text(field), row.mapping.get(field)?.is_utc, &mut self.clock)
    }

    /// When a statement ended. It is an error if the export's first time is in a form that cannot be read.
    fn end(&mut self, row: &Row, duration_us: u64, line: u64) -> io::Result<Option<Stamp>> {
        let after = |start: Stamp| Stamp { us: start.us + duration_us.min(MAX_DURATION_US) as i64, ..start };
        let end = self.time(row, Field::Start).map(after).or_else(|| self.time(row, Field::End));
        let mut filled = [Field::Start, Field::End].into_iter().filter(|&field| !row.text(field).is_empty());
        match filled.find_map(|field| row.mapping.get(field)) {
            Some(column) if end.is_none() && !self.has_times => Err(io::Error::other(say!(
                self.options.lang,
                "line {line}: the column \"{header}\" is not in the form 2025-03-04 21:15:00, and other forms are ambiguous; export it in that form",
                "第 {line} 行：“{header}”列不是 2025-03-04 21:15:00 这种格式，其他格式有歧义；请按此格式导出",
                header = column.header,
            ))),
            _ => Ok(end),
        }
    }

    /// Reads `1.25`, `1.25 s` or `00:00:01.250000`.
    fn duration_us(&self, row: &Row, field: Field) -> io::Result<Option<u64>> {
        let Some(column) = row.mapping.get(field) else { return Ok(None) };
        let text = row.text(field);
        let digits = text.trim_end_matches(char::is_alphabetic);
        let add_part = |sum: f64, part| Some(sum * 60.0 + cell::amount(part, self.has_decimal_comma)?);
        let Some(amount) = digits.split(':').try_fold(0.0, add_part) else { return Ok(None) };
        let unit = match &text[digits.len()..] {
            "" if digits.contains(':') => Some(Unit::Seconds),
            "" => Some(column.unit.ok_or_else(|| io::Error::other(unit_is_needed(field, column, self.options.lang)))?),
            word => Unit::named(word),
        };
        let per_unit = |unit| match unit {
            Unit::Seconds => 1e6,
            Unit::Milliseconds => 1e3,
            Unit::Microseconds => 1.0,
        };
        Ok(unit.filter(|_| amount >= 0.0).map(|unit| (amount * per_unit(unit)).round() as u64))
    }
}

/// RDS spreads one instance's log over the streams `name.0`, `name.1` and so on. Its names hold no point of their own.
/// Azure names a server by a path that ends with its name.
fn instance_name(stream: &str) -> &str {
    if stream.get(..15).is_some_and(|start| start.eq_ignore_ascii_case("/subscriptions/")) {
        return stream.rsplit('/').next().unwrap_or(stream);
    }
    match stream.split_once('.') {
        Some((name, number)) if number.parse::<u8>().is_ok() => name,
        _ => stream,
    }
}

/// Some clients export `BLOB`, `(BLOB) 120 bytes` or `[BLOB - 120 B]` in place of a BLOB.
fn is_placeholder(sql: &[u8]) -> bool {
    sql == b"BLOB" || sql.starts_with(b"(BLOB)") || sql.starts_with(b"[BLOB")
}

fn user_and_client(row: &Row) -> (String, String) {
    // Azure's `Host` holds the user too.
    let (joined, stated_client) = match row.text(Field::Client) {
        host if host.contains(" @ ") => (host, Cow::default()),
        host => (row.text(Field::UserHost), host),
    };
    // Tencent Cloud's `UserHost` is the host alone.
    let (user, client) = if joined.contains('@') { account(joined.as_bytes()) } else { (&b""[..], joined.as_bytes()) };
    let either = |stated: Cow<str>, other: &[u8]| {
        if stated.is_empty() { String::from_utf8_lossy(other).into_owned() } else { stated.into_owned() }
    };
    let client = if client.is_empty() { without_port(row.get(Field::Connection)) } else { client };
    (either(row.text(Field::User), user), either(stated_client, client))
}

fn slow_log_record(row: &Row, duration_us: u64, lock_us: Option<u64>) -> io::Result<Vec<u8>> {
    let seconds = |us: u64| fmt::from_fn(move |out| write!(out, "{}.{:06}", us / 1_000_000, us % 1_000_000));
    /// The header of a record is seldom longer, so the record need not grow.
    const HEADER_BYTES: usize = 200;
    let mut record = Vec::with_capacity(HEADER_BYTES + row.get(Field::Sql).len());
    let (user, client) = user_and_client(row);
    writeln!(record, "# User@Host: [{user}] @ [{client}]  Id: {}", row.count(Field::Session).unwrap_or(0))?;
    writeln!(record, "# Schema: {}", row.text(Field::Database).replace([':', ';'], " "))?;
    write!(record, "# Query_time: {}", seconds(duration_us))?;
    if let Some(lock_us) = lock_us {
        write!(record, " Lock_time: {}", seconds(lock_us))?;
    }
    for (key, field) in
        [("Rows_sent", Field::RowsSent), ("Rows_examined", Field::RowsExamined), ("Rows_affected", Field::RowsAffected)]
    {
        if let Some(rows) = row.count(field) {
            write!(record, " {key}: {rows}")?;
        }
    }
    let decoded = from_hex(row.get(Field::Sql));
    let sql = decoded.as_deref().unwrap_or(row.get(Field::Sql));
    if COMMANDS.iter().any(|command| command.as_bytes() == sql) {
        record.extend([b"\n# administrator command: ", sql].concat());
    } else {
        // Indented, so that no line of the statement can pass for a header.
        sql.split(|&byte| byte == b'\n')
            .for_each(|line| [b"\n ", line].iter().for_each(|part| record.extend_from_slice(part)));
    }
    record.extend(b";\n");
    Ok(record)
}

/// Clients print a BLOB as `0x53454C...`.
fn from_hex(cell: &[u8]) -> Option<Vec<u8>> {
    cell.strip_prefix(b"0x")?.chunks(2).map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect()
}

fn stderr_lines(row: &Row, severity: &str) -> Vec<u8> {
    let text = |field| String::from_utf8_lossy(row.get(field));
    let parts = [(severity, text(Field::Message)), ("DETAIL", text(Field::Detail))];
    let lines = parts.iter().filter(|(_, part)| !part.is_empty());
    let lines = lines.map(|(label, part)| format!("{}{label}:  {}\n", text(Field::Prefix), part.replace('\n', "\n\t")));
    lines.collect::<String>().into_bytes()
}

fn jsonlog_line(row: &Row, severity: &str, message: &str) -> Vec<u8> {
    let text = |field| String::from_utf8_lossy(row.get(field));
    let (user, client) = user_and_client(row);
    let record = serde_json::json!({
        "timestamp": "in the envelope", "user": user, "dbname": text(Field::Database), "pid": text(Field::Session), "remote_host": client,
        "error_severity": severity, "message": message, "detail": text(Field::Detail), "context": text(Field::Context),
        "statement": text(Field::FailedStatement),
    });
    format!("{record}\n").into_bytes()
}
