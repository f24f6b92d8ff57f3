//! Exports with a row for each statement or log line: CSV in its common dialects, and the forms of mysql.slow_log.

use std::io::{self, BufRead, Read};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use csv::ByteRecord;
use regex::bytes::Regex;

use crate::lang::say;
use crate::limits::MAX_RECORD_BYTES;
use crate::sources::slow_log::parse::event::Skip;
use crate::sources::slow_log::parse::export::columns::{Field, Mapping};
use crate::sources::slow_log::parse::export::order::chronological;
use crate::sources::slow_log::parse::export::row::Rows;
use crate::sources::slow_log::parse::export::{Entries, Entry, numbered_lines, start_time};
use crate::sources::slow_log::parse::text::{is_blank, lines, split_line};
use crate::sources::slow_log::parse::{Decoder, Format, Options};

pub static FORMAT: Format = Format { name: "table", detect, decoder: Decoder::Wrapped(entries) };

/// A title and a few notes may stand above the header.
const MAX_TITLE_LINES: usize = 20;
const SAMPLE_BYTES: u64 = 1 << 16;
const SLOW_LOG_COLUMNS: [&str; 13] = [
    "start_time",
    "user_host",
    "query_time",
    "lock_time",
    "rows_sent",
    "rows_examined",
    "db",
    "last_insert_id",
    "insert_id",
    "server_id",
    "sql_text",
    "thread_id",
    "rows_affected",
];

/// It takes a date in any form, so that one in an ambiguous form is refused by name.
static SLOW_LOG_ROW: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?-u)^"?[\w ./-]{8,14}[ T]\d\d?:\d\d[\w :.+-]{0,20}"?([,;\t])"?[^\n]* @ [^\n]*?[,;\t]"?\d+:\d\d:\d\d"#,
    )
    .expect("a valid pattern")
});

struct Layout {
    /// Of the header, or of the first row where there is none.
    offset: usize,
    has_header: bool,
    separator: u8,
    /// The server and its client escape with backslashes and keep a row on one line. Other programs follow RFC 4180.
    escapes_with_backslashes: bool,
    mapping: Mapping,
    /// How many cells a row has. Any further ones must be empty, or a stray separator has shifted its columns.
    cells: RangeInclusive<usize>,
}

fn csv_reader<R: Read>(source: R, separator: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(source)
}

fn layout(sample: &[u8], options: &Options) -> Option<Layout> {
    lines(sample).take(MAX_TITLE_LINES).filter(|(_, line)| !is_blank(line)).find_map(|(offset, line)| {
        let mut separators = [b',', b';', b'\t'].into_iter().filter(|separator| line.trim_ascii().contains(separator));
        slow_log_layout(sample, offset, options)
            .or_else(|| separators.find_map(|separator| header_layout(sample, offset, separator, options)))
    })
}

fn slow_log_layout(sample: &[u8], offset: usize, options: &Options) -> Option<Layout> {
    const OLDEST_COLUMNS: usize = 11;
    let rest = &sample[offset..];
    let line = split_line(rest).0;
    let separator = SLOW_LOG_ROW.captures(line)?[1][0];
    let escapes_with_backslashes = line.starts_with(b"\"") == (separator == b',') && separator != b';';
    let first_row = rows_of(rest, separator, escapes_with_backslashes, options).next()?.ok()?.1?;
    // The last column is MariaDB's alone, and tells what the first one holds.
    let is_mariadb = first_row.get(SLOW_LOG_COLUMNS.len() - 1).is_some_and(|cell| !is_blank(cell));
    let columns = &SLOW_LOG_COLUMNS.map(String::from)[..SLOW_LOG_COLUMNS.len() - usize::from(!is_mariadb)];
    Some(Layout {
        offset,
        has_header: false,
        separator,
        escapes_with_backslashes,
        mapping: Mapping::of(columns, &[], |_, _| false)?,
        cells: OLDEST_COLUMNS..=usize::MAX,
    })
}

fn header_layout(sample: &[u8], offset: usize, separator: u8, options: &Options) -> Option<Layout> {
    const SAMPLED_ROWS: usize = 5;
    let (line, below) = split_line(&sample[offset..]);
    let header = csv_reader(line, separator).into_byte_records().next()?.ok()?;
    let headers: Vec<String> = header.iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect();
    let rows = csv_reader(below, separator).into_byte_records().flatten();
    let rows: Vec<_> = rows.filter(|row| !is_blank(row.as_slice())).take(SAMPLED_ROWS).collect();
    let any_cell = |index, test: fn(&[u8]) -> bool| rows.iter().any(|row| row.get(index).is_some_and(test));
    let mapping = Mapping::of(&headers, &options.columns, any_cell)?;
    let number = mapping.get(if mapping.holds_statements() { Field::Duration } else { Field::End })?.index;
    let least_cells = headers.iter().rposition(|name| !name.is_empty())? + 1;
    // In a slice of a log, a line of SQL can list the same names. No rows follow it.
    let is_row = |row: &ByteRecord| match row.get(number) {
        Some(cell) if row.len() >= least_cells => cell.iter().any(u8::is_ascii_digit),
        // The sample can end inside a cell.
        _ => row.iter().next_back().is_some_and(|last| last.contains(&b'\n')) || sample.len() == SAMPLE_BYTES as usize,
    };
    let is_from_client = separator == b'\t' && headers.iter().any(|name| name == "sql_text") && !line.contains(&b'"');
    (rows.is_empty() || rows.iter().any(is_row)).then_some(Layout {
        offset,
        has_header: true,
        separator,
        escapes_with_backslashes: is_from_client,
        mapping,
        cells: least_cells..=headers.len(),
    })
}

fn detect(sample: &[u8], options: &Options) -> Option<usize> {
    layout(&sample[..sample.len().min(SAMPLE_BYTES as usize)], options).map(|layout| layout.offset)
}

/// A row's line and cells. `None` is a row over the limit.
type Cells<'a> = Box<dyn Iterator<Item = io::Result<(u64, Option<ByteRecord>)>> + Send + 'a>;

fn entries<'a>(mut source: Box<dyn BufRead + Send + 'a>, options: &'a Options) -> io::Result<Entries<'a>> {
    let mut sample = Vec::new();
    source.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
    let layout = layout(&sample, options).ok_or_else(|| {
        io::Error::other(say!(
            options.lang,
            "no header names a statement and a duration; name them with --column sql=NAME --column duration=NAME:UNIT",
            "表头中找不到 SQL 列和耗时列；请用 --column sql=列名 --column duration=列名:单位 指定"
        ))
    })?;
    let title_lines = sample.drain(..layout.offset).filter(|&byte| byte == b'\n').count() as u64;
    let Layout { separator, escapes_with_backslashes, .. } = layout;
    let mut rows = Rows::new(options);
    rows.has_decimal_comma = layout.separator == b';';
    let ends_in_crlf = ends_in_crlf(&sample);
    let source = io::Cursor::new(sample).chain(source);
    let cells = if escapes_with_backslashes {
        escaped_rows(source, separator)
    } else {
        quoted_rows(source, separator, ends_in_crlf, options)
    };
    let filled = cells
        .skip(usize::from(layout.has_header))
        .filter(|row| !matches!(row, Ok((_, Some(cells))) if cells.iter().all(is_blank)));
    let is_servers_own = layout.escapes_with_backslashes && layout.separator == b',';
    let is_whole = move |cells: &ByteRecord| {
        cells.len() >= *layout.cells.start() && cells.iter().skip(*layout.cells.end()).all(is_blank)
    };
    let entries = filled.map(move |row| match row? {
        (line, Some(cells)) if is_whole(&cells) => rows.entry(&layout.mapping, &cells, title_lines + line),
        (line, Some(_)) => Ok(Entry::skipped(title_lines + line, Skip::Malformed)),
        (line, None) => Ok(Entry::skipped(title_lines + line, Skip::TooLarge)),
    });
    let entries = start_time::settled(entries);
    // The server's file grows, so its rows must keep their places. It writes them as they end, whatever time it gives.
    Ok(if is_servers_own { Box::new(entries) } else { chronological(entries) })
}

fn ends_in_crlf(sample: &[u8]) -> bool {
    sample.split(|&byte| byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r"))
}

/// The rows of a text that is in memory.
fn rows_of<'a>(text: &'a [u8], separator: u8, escapes_with_backslashes: bool, options: &'a Options) -> Cells<'a> {
    if escapes_with_backslashes {
        escaped_rows(text, separator)
    } else {
        quoted_rows(text, separator, ends_in_crlf(text), options)
    }
}

fn quoted_rows<'a>(
    source: impl Read + Send + 'a,
    separator: u8,
    ends_in_crlf: bool,
    options: &'a Options,
) -> Cells<'a> {
    let mut reader = csv_reader(source.take(0), separator);
    let mut record = ByteRecord::new();
    Box::new(std::iter::from_fn(move || {
        reader.get_mut().set_limit(MAX_RECORD_BYTES as u64);
        let line = reader.position().line();
        match reader.read_byte_record(&mut record) {
            // After an unclosed quote there is no telling where the next row starts.
            Ok(_) if reader.get_ref().limit() == 0 => Some(Err(io::Error::other(say!(
                options.lang,
                "the row at line {line} is over 256 MiB or has an unclosed quote",
                "第 {line} 行的记录超过 256 MiB，或者引号没有闭合"
            )))),
            Ok(true) => {
                // The reader stops before the LF of a CRLF and before empty lines, so the row's start is found from its end.
                let feeds = memchr::memchr_iter(b'\n', record.as_slice()).count() as u64 + u64::from(!ends_in_crlf);
                let line = line.max(reader.position().line().saturating_sub(feeds));
                Some(Ok((line, Some(record.clone()))))
            }
            Ok(false) => None,
            Err(error) => Some(Err(error.into())),
        }
    }))
}

fn escaped_rows<'a>(source: impl BufRead + Send + 'a, separator: u8) -> Cells<'a> {
    Box::new(numbered_lines(source).map(move |line| {
        line.map(|(number, text)| (number, text.map(|text| escaped_cells(split_line(&text).0, separator))))
    }))
}

fn escaped_cells(mut line: &[u8], separator: u8) -> ByteRecord {
    let mut cells = ByteRecord::with_capacity(line.len(), SLOW_LOG_COLUMNS.len());
    let mut cell = Vec::with_capacity(line.len());
    let mut is_quoted = false;
    while let Some(at) = memchr::memchr3(b'\\', b'"', separator, line) {
        cell.extend_from_slice(&line[..at]);
        let byte = line[at];
        line = &line[at + 1..];
        match byte {
            b'\\' => match line.split_off_first().copied() {
                Some(b'n') => cell.push(b'\n'),
                Some(b'r') => cell.push(b'\r'),
                Some(b't') => cell.push(b'\t'),
                Some(b'0') => cell.push(0),
                Some(escaped @ (b'\\' | b'"')) => cell.push(escaped),
                other => cell.extend([byte].into_iter().chain(other)),
            },
            b'"' if separator != b'\t' => is_quoted = !is_quoted,
            _ if byte == separator && !is_quoted => {
                cells.push_field(&cell);
                cell.clear();
            }
            _ => cell.push(byte),
        }
    }
    // A cell whose quote never closes was cut off.
    if !is_quoted {
        cell.extend_from_slice(line);
        cells.push_field(&cell);
    }
    cells
}
