//! One row of an export as native text: a slow log record, a jsonlog line, or the text that the row carries.

use std::io::{self, Write};

use super::columns::{Field, Mapping, Unit, unit_is_needed};
use super::{Assumed, Entry};
use crate::engine::Engine;
use crate::lang::say;
use crate::parse::Options;
use crate::parse::clock::{Clock, epoch};
use crate::parse::event::{MAX_DURATION_US, Skip, Stamp};
use crate::parse::mysql::account;
use crate::parse::postgres::{csvlog::without_port, find_label};
use crate::parse::text::{leading, split_line};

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

pub struct Rows<'a> {
    options: &'a Options,
    clock: Clock,
    /// A spreadsheet that separates cells with semicolons writes `1,5` for 1.5.
    pub has_decimal_comma: bool,
}

struct Row<'r> {
    mapping: &'r Mapping,
    cells: &'r [Vec<u8>],
}

impl Row<'_> {
    fn get(&self, field: Field) -> &[u8] {
        match self.mapping.get(field).and_then(|column| self.cells.get(column.index)).map_or(&b""[..], Vec::as_slice) {
            b"NULL" | b"\\N" => b"",
            cell => cell,
        }
    }

    fn text(&self, field: Field) -> String {
        String::from_utf8_lossy(self.get(field)).trim().replace(['\n', '\r'], " ")
    }

    fn count(&self, field: Field) -> Option<u64> {
        let text = self.text(field);
        let mut groups = text.trim_end_matches(".0").split([',', '.', ' ', '\u{a0}', '\u{202f}', '\'']);
        let first = groups.next()?.parse::<u64>().ok()?;
        groups.try_fold(first, |sum, group| {
            sum.checked_mul(1000)?.checked_add(group.parse().ok().filter(|_| group.len() == 3)?)
        })
    }
}

pub fn looks_like_time(cell: &[u8]) -> bool {
    cell.iter().filter(|byte| matches!(byte, b'-' | b'/')).count() >= 2 || epoch_time(cell).is_some()
}

/// Ten digits are seconds and thirteen milliseconds, for any date from 2001 to 2286.
fn epoch_time(cell: &[u8]) -> Option<Stamp> {
    match cell.iter().take_while(|byte| byte.is_ascii_digit()).count() {
        10 => leading(epoch, cell),
        13 => leading(epoch, &[&cell[..10], b".", &cell[10..13]].concat()),
        _ => None,
    }
}

impl<'a> Rows<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, clock: Clock::new(options.timezone.clone()), has_decimal_comma: false }
    }

    /// An error is a fault of the whole export, such as a missing unit.
    pub fn entry(&mut self, mapping: &Mapping, cells: &[Vec<u8>], line: u64) -> io::Result<Entry> {
        let row = Row { mapping, cells };
        let stream = mapping.get(Field::Stream).map_or(0, |_| xxhash_rust::xxh3::xxh3_64(row.get(Field::Stream)));
        let mut entry = Entry { line, stream, ..Entry::default() };
        if mapping.holds_statements() {
            let duration_us = self
                .duration_us(&row, Field::Duration)?
                .filter(|_| !row.text(Field::Calls).parse().is_ok_and(|calls: u64| calls > 1));
            let Some(duration_us) = duration_us else { return Ok(Entry::skipped(line, Skip::Malformed)) };
            let start = self.time(&row, Field::Start, line)?;
            let end = start.map(|start| Stamp { us: start.us + duration_us.min(MAX_DURATION_US) as i64, ..start });
            entry.time = if end.is_some() { end } else { self.time(&row, Field::End, line)? };
            let named =
                self.options.export_engine.or(row.get(Field::Topic).ends_with(b"_pg").then_some(Engine::Postgres));
            entry.assumed.engine = named.is_none()
                && [Field::RowsExamined, Field::Lock, Field::UserHost]
                    .iter()
                    .all(|&field| mapping.get(field).is_none());
            entry.text = match named.unwrap_or(Engine::MySql) {
                Engine::MySql => slow_log_record(&row, duration_us, self.duration_us(&row, Field::Lock)?)?,
                Engine::Postgres => {
                    let sql = String::from_utf8_lossy(row.get(Field::Sql));
                    jsonlog_line(
                        &row,
                        "LOG",
                        &format!("duration: {}.{:03} ms  statement: {sql}", duration_us / 1000, duration_us % 1000),
                    )
                }
            };
        } else {
            entry.time = self.time(&row, Field::End, line)?;
            let (message, severity) = (row.get(Field::Message), row.text(Field::Severity));
            let is_whole_line = || find_label(split_line(message).0).is_some_and(|found| found.has_two_spaces);
            entry.text = if severity.is_empty() || (row.get(Field::Session).is_empty() && is_whole_line()) {
                // Docker keeps each line's ending, and leaves it off where the next entry continues the line.
                let ends_itself = message.ends_with(b"\n")
                    || mapping.get(Field::Message).is_some_and(|column| column.header == "log");
                [message, if ends_itself { b"" } else { b"\n" }].concat()
            } else {
                jsonlog_line(&row, &severity, &String::from_utf8_lossy(message))
            };
        }
        entry.assumed = Assumed { zone: self.clock.assumed_zone, ..entry.assumed };
        Ok(entry)
    }

    fn time(&mut self, row: &Row, field: Field, line: u64) -> io::Result<Option<Stamp>> {
        let cell = row.get(field).trim_ascii();
        // A 12-hour clock is refused with the rest: its `PM` would pass for a zone.
        let read = self.clock.read(cell).filter(|_| !cell.ends_with(b"AM") && !cell.ends_with(b"PM"));
        match (read.map(|(_, time)| time).or_else(|| epoch_time(cell)), row.mapping.get(field)) {
            (None, Some(column)) if looks_like_time(cell) => Err(io::Error::other(say!(
                self.options.lang,
                "line {line}: the column \"{header}\" is not in the form 2025-03-04 21:15:00, so its day and month cannot be told; export it in that form",
                "第 {line} 行：“{header}”列不是 2025-03-04 21:15:00 这种格式，无法确定日和月；请按此格式导出",
                header = column.header,
            ))),
            (time, _) => Ok(time),
        }
    }

    /// Reads `1.25`, `1.25 s` or `00:00:01.250000`.
    fn duration_us(&self, row: &Row, field: Field) -> io::Result<Option<u64>> {
        let Some(column) = row.mapping.get(field) else { return Ok(None) };
        let text = if self.has_decimal_comma { row.text(field).replace(',', ".") } else { row.text(field) };
        let digits = text.trim_end_matches(char::is_alphabetic);
        let Some(amount) =
            digits.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.trim().parse::<f64>().ok()?))
        else {
            return Ok(None);
        };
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

fn user_and_client(row: &Row) -> (String, String) {
    let joined = row.text(Field::UserHost);
    // Tencent Cloud's `UserHost` is the host alone.
    let (user, client) = if joined.contains('@') { account(joined.as_bytes()) } else { (&b""[..], joined.as_bytes()) };
    let either =
        |own: String, other: &[u8]| if own.is_empty() { String::from_utf8_lossy(other).into_owned() } else { own };
    let client = if client.is_empty() { without_port(row.get(Field::Connection)) } else { client };
    (either(row.text(Field::User), user), either(row.text(Field::Client), client))
}

fn slow_log_record(row: &Row, duration_us: u64, lock_us: Option<u64>) -> io::Result<Vec<u8>> {
    let seconds = |us: u64| format!("{}.{:06}", us / 1_000_000, us % 1_000_000);
    let (mut record, (user, client)) = (Vec::new(), user_and_client(row));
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
        sql.split(|&byte| byte == b'\n').for_each(|line| record.extend([b"\n ", line].concat()));
    }
    record.extend(b";\n");
    Ok(record)
}

/// Clients print a BLOB as `0x53454C...`.
fn from_hex(cell: &[u8]) -> Option<Vec<u8>> {
    cell.strip_prefix(b"0x")?.chunks(2).map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect()
}

fn jsonlog_line(row: &Row, severity: &str, message: &str) -> Vec<u8> {
    let (text, (user, client)) = (|field| String::from_utf8_lossy(row.get(field)), user_and_client(row));
    let record = serde_json::json!({
        "timestamp": "in the envelope", "user": user, "dbname": text(Field::Database), "pid": text(Field::Session), "remote_host": client,
        "error_severity": severity, "message": message, "detail": text(Field::Detail), "context": text(Field::Context),
        "statement": text(Field::FailedStatement),
    });
    format!("{record}\n").into_bytes()
}
