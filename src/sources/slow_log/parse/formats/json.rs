//! JSON that carries log text or statements: one object on each line, an array, or an API's answer that holds an array.

use std::borrow::Cow;
use std::io::{self, BufRead};

use csv::ByteRecord;
use encoding_rs::UTF_8;
use serde_json::value::RawValue;

use crate::lang::say;
use crate::limits::MAX_RECORD_BYTES;
use crate::sources::slow_log::parse::event::Skip;
use crate::sources::slow_log::parse::export::answer::{Fields, JsonText, Paging, shared_fields};
use crate::sources::slow_log::parse::export::columns::Mapping;
use crate::sources::slow_log::parse::export::order::chronological;
use crate::sources::slow_log::parse::export::row::Rows;
use crate::sources::slow_log::parse::export::{Entries, Entry, numbered_lines, start_time};
use crate::sources::slow_log::parse::postgres::language::find_label;
use crate::sources::slow_log::parse::text::{is_blank, lines, without_padding};
use crate::sources::slow_log::parse::{Decoder, Format, Options};

pub static FORMAT: Format = Format { name: "json", detect, decoder: Decoder::Wrapped(entries) };

/// Rows lie at most four levels down in every vendor's answer. Each level is read once more, so depth must be bounded.
const MAX_DEPTH: usize = 6;

/// Where the vendors' answers keep their rows. An empty list under any other name is not an export without rows.
#[rustfmt::skip]
const LISTS_OF_ROWS: [&str; 12] = [
    "events", "logEvents", "results", "records", "SQLSlowRecord", "Logs", "Items", "SlowQueries", "Rows", "slow_log_list", "slow_logs",
    "RawSlowQueryList",
];

/// Only the first two lines count, as statements and plans hold JSON too. A slice starts with a part of a line.
fn detect(sample: &[u8], _: &Options) -> Option<usize> {
    let opens = |offset: usize| {
        let mut bytes = without_padding(&sample[offset..]).iter().filter(|byte| !byte.is_ascii_whitespace());
        matches!((bytes.next(), bytes.next()), (Some(b'{'), Some(b'"')) | (Some(b'['), Some(b'{' | b'[' | b']')))
    };
    let mut filled = lines(sample).filter(|(_, line)| !is_blank(line)).take(2).enumerate();
    let (_, (offset, _)) = filled.find(|(index, (offset, line))| {
        opens(*offset) && (*index == 0 || (line.starts_with(b"{\"") && line.ends_with(b"}")))
    })?;
    (!lines(&sample[offset..]).skip(1).any(|(_, line)| is_from_server(line))).then_some(offset)
}

/// JSON before such a line was a part of a plan or a statement, in a slice of a server's own log.
fn is_from_server(line: &[u8]) -> bool {
    match line {
        [] | [b' ' | b'\t' | b'{' | b'}' | b'"' | b',', ..] | [b'[', b'{', ..] => false,
        [b'#', b' ', ..] | [b'1' | b'2', _, _, _, b'-', ..] => true,
        _ => find_label(line).is_some(),
    }
}

fn entries<'a>(source: Box<dyn BufRead + Send + 'a>, options: &'a Options) -> io::Result<Entries<'a>> {
    let mut splitter = Splitter::default();
    let mut reader = Reader {
        rows: Rows::new(options),
        options,
        last: None,
        cells: ByteRecord::new(),
        paging: Paging::default(),
        entries: Vec::new(),
    };
    let lines = numbered_lines(source).map(Some).chain([None]);
    Ok(chronological(start_time::settled(lines.flat_map(move |line| {
        let mut found = |line, object: Result<&[u8], Skip>| reader.object(line, object);
        match line {
            Some(Ok((number, Some(text)))) => splitter.feed(number, without_padding(&text), &mut found),
            Some(Ok((number, None))) => found(number, Err(Skip::TooLarge)),
            Some(Err(error)) => return vec![Err(error)],
            None => {
                splitter.abandon(&mut found);
                reader.entries.extend(splitter.lost_rows.then(|| Err(io::ErrorKind::UnexpectedEof.into())));
                let page = reader.paging.partial();
                reader.entries.extend(page.map(|_| Ok(Entry { page, ..Entry::default() })));
            }
        }
        std::mem::take(&mut reader.entries)
    }))))
}

/// Finds the outermost objects, so that a large array is read a piece at a time and a broken line costs only itself.
#[derive(Default)]
struct Splitter {
    object: Vec<u8>,
    first_line: u64,
    depth: usize,
    /// The object holds a list of objects.
    holds_rows: bool,
    /// Such an object broke off, which costs more than one record.
    lost_rows: bool,
}

impl Splitter {
    fn abandon(&mut self, found: &mut impl FnMut(u64, Result<&[u8], Skip>)) {
        if std::mem::take(&mut self.depth) > 0 {
            self.lost_rows |= self.holds_rows && self.object.len() <= MAX_RECORD_BYTES;
            found(
                self.first_line,
                Err(if self.object.len() > MAX_RECORD_BYTES { Skip::TooLarge } else { Skip::Malformed }),
            );
        }
        self.object.clear();
    }

    fn feed(&mut self, number: u64, line: &[u8], found: &mut impl FnMut(u64, Result<&[u8], Skip>)) {
        if line.starts_with(b"{\"") || self.object.len() > MAX_RECORD_BYTES {
            self.abandon(found);
        }
        let mut start = 0;
        let mut in_string = false;
        let mut has_stray_text = false;
        let mut next = 0;
        while let Some(&byte) = line.get(next) {
            let at = next;
            next += 1;
            match (byte, self.depth) {
                (b'{', 0) => (start, self.first_line, self.depth, self.holds_rows) = (at, number, 1, false),
                (_, 0) => has_stray_text |= !byte.is_ascii_whitespace() && !b"[],}".contains(&byte),
                (b'\\', _) => next += 1,
                (b'"', _) => {
                    let end = string_end(line, next);
                    in_string = end.is_none();
                    next = end.unwrap_or(line.len());
                }
                (b'{', _) => {
                    let before = Some(line[..at].trim_ascii_end()).filter(|before| !before.is_empty());
                    self.holds_rows |= before.unwrap_or_else(|| self.object.trim_ascii_end()).ends_with(b"[");
                    self.depth += 1;
                }
                (b'}', 1) if self.object.is_empty() => {
                    self.depth = 0;
                    found(number, Ok(&line[start..=at]));
                }
                (b'}', 1) => {
                    self.depth = 0;
                    self.object.extend(&line[..=at]);
                    found(self.first_line, Ok(&std::mem::take(&mut self.object)));
                }
                (b'}', _) => self.depth -= 1,
                _ => {}
            }
        }
        if in_string {
            self.abandon(found);
        } else if self.depth > 0 {
            self.object.extend(&line[start..]);
        } else if has_stray_text {
            found(number, Err(Skip::Stray));
        }
    }
}

/// The offset after the quote that ends the string whose text starts at `next`.
fn string_end(line: &[u8], mut next: usize) -> Option<usize> {
    loop {
        let at = next + memchr::memchr2(b'"', b'\\', line.get(next..)?)?;
        if line[at] == b'"' {
            return Some(at + 1);
        }
        next = at + 2;
    }
}

struct Reader<'a> {
    rows: Rows<'a>,
    options: &'a Options,
    /// The last object's keys and what they mean, which the next most likely shares.
    last: Option<(Vec<String>, Option<Mapping>)>,
    /// These are the last object's, and are kept for their memory.
    cells: ByteRecord,
    paging: Paging,
    entries: Vec<io::Result<Entry>>,
}

/// Turns offsets in an object's text into lines of the file. Offsets mostly come in order.
struct Lines<'t> {
    text: &'t str,
    offset: usize,
    line: u64,
}

impl Lines<'_> {
    fn of(&mut self, value: &str) -> u64 {
        let offset = value.as_ptr().addr() - self.text.as_ptr().addr();
        let between =
            memchr::memchr_iter(b'\n', &self.text.as_bytes()[self.offset.min(offset)..self.offset.max(offset)]).count()
                as u64;
        self.line = if offset < self.offset { self.line - between } else { self.line + between };
        self.offset = offset;
        self.line
    }
}

impl Reader<'_> {
    fn object(&mut self, line: u64, object: Result<&[u8], Skip>) {
        let skipped = object.and_then(|bytes| {
            let text = UTF_8.decode_without_bom_handling(bytes).0;
            let mut lines = Lines { text: &text, offset: 0, line };
            self.search(&text, 0, &Fields::new(), &mut lines).then_some(()).ok_or(Skip::Malformed)
        });
        let Err(reason) = skipped else { return };
        let error = object.ok().and_then(|bytes| self.syntax_error(line, bytes));
        self.entries.push(error.map_or_else(|| Ok(Entry::skipped(line, reason)), Err));
    }

    /// A slip in an answer of many lines loses all its rows, and the file would pass for one that holds none.
    fn syntax_error(&self, first_line: u64, object: &[u8]) -> Option<io::Error> {
        let has_list = |name: &&str| memchr::memmem::find(object, format!("\"{name}\"").as_bytes()).is_some();
        if self.paging.has_rows() || !object.contains(&b'\n') || !LISTS_OF_ROWS.iter().any(has_list) {
            return None;
        }
        let error = serde_json::from_str::<&RawValue>(&String::from_utf8_lossy(object)).err()?;
        Some(io::Error::other(say!(
            self.options.lang,
            "line {line} is not valid JSON",
            "第 {line} 行不是合法的 JSON",
            line = first_line + (error.line() as u64).saturating_sub(1)
        )))
    }

    /// Adds the rows that `value` is or holds. Returns whether it found any, or is known to hold none.
    fn search<'v>(&mut self, value: &'v str, depth: usize, inherited: &Fields<'v>, lines: &mut Lines) -> bool {
        match value.as_bytes().first() {
            _ if depth > MAX_DEPTH => false,
            Some(b'{') => serde_json::from_str::<Fields>(value).is_ok_and(|fields| {
                // CloudNativePG's operator writes its own messages between the server's.
                let is_operator =
                    fields.contains_key("msg") && fields.contains_key("level") && !fields.contains_key("record");
                let line = lines.of(value);
                self.entries.extend(is_operator.then(|| Ok(Entry::foreign(line))));
                let columns = fields.iter().chain(inherited).map(|(name, value)| (name.clone(), *value));
                if is_operator || self.row(columns, line) {
                    return true;
                }
                let mut children: Vec<&str> = fields.values().map(|child| child.get()).collect();
                children.sort_by_key(|child| child.as_ptr());
                let is_empty_answer =
                    LISTS_OF_ROWS.iter().filter_map(|&name| fields.get(name)).any(|list| is_empty_list(list));
                let shared = shared_fields(&fields, inherited);
                let holds_rows = children.into_iter().filter(|child| self.search(child, depth + 1, &shared, lines));
                let is_answer = holds_rows.count() > 0 || is_empty_answer;
                if is_answer {
                    self.paging.add_answer(&fields);
                }
                is_answer
            }),
            Some(b'[') => serde_json::from_str::<Vec<&RawValue>>(value).is_ok_and(|items| {
                if self.row(items.iter().map_while(|item| insights_cell(item)), lines.of(value)) {
                    return true;
                }
                let mut unread = Vec::new();
                for item in &items {
                    if !self.search(item.get(), depth + 1, inherited, lines) {
                        unread.push(lines.of(item.get()));
                    }
                }
                let holds_rows = unread.len() < items.len();
                if holds_rows {
                    self.entries.extend(unread.into_iter().map(|line| Ok(Entry::skipped(line, Skip::Malformed))));
                }
                holds_rows
            }),
            _ => false,
        }
    }

    fn row<'v>(&mut self, fields: impl Iterator<Item = (JsonText<'v>, &'v RawValue)>, line: u64) -> bool {
        let mut is_answer = false;
        let mut names = Vec::new();
        let cells = &mut self.cells;
        cells.clear();
        for (JsonText(name), value) in fields {
            let cell: Cow<str> = match value.get() {
                // Cloud SQL names the server in there.
                nested if name == "resource" && nested.starts_with('{') => {
                    serde_json::from_str::<serde_json::Value>(nested)
                        .ok()
                        .and_then(|resource| Some(resource["labels"]["database_id"].as_str()?.to_owned()))
                        .unwrap_or_default()
                        .into()
                }
                nested if nested.starts_with(['{', '[']) => {
                    is_answer |= ["data", "items"].contains(&name.to_lowercase().as_str());
                    continue;
                }
                "null" => "".into(),
                text if text.starts_with('"') => serde_json::from_str(text).map_or(text.into(), |JsonText(text)| text),
                scalar => scalar.into(),
            };
            names.push(name);
            cells.push_field(cell.as_bytes());
        }
        if self.last.as_ref().is_none_or(|(last_names, _)| *last_names != names) {
            let names: Vec<String> = names.into_iter().map(String::from).collect();
            let mapping =
                Mapping::of(&names, &self.options.columns, |index: usize, test: fn(&[u8]) -> bool| test(&cells[index]));
            self.last = Some((names, mapping));
        }
        // An API's answer has a `Message` of its own beside its rows.
        let Some((_, Some(mapping))) = self.last.as_ref().filter(|_| !is_answer) else { return false };
        self.paging.add_row();
        self.entries.push(self.rows.entry(mapping, cells, line));
        true
    }
}

fn is_empty_list(value: &RawValue) -> bool {
    value.get().strip_prefix('[').is_some_and(|rest| rest.trim_start() == "]")
}

/// CloudWatch Logs Insights writes a row as a list of these.
fn insights_cell(item: &RawValue) -> Option<(JsonText<'_>, &RawValue)> {
    #[derive(serde::Deserialize)]
    struct Cell<'a> {
        #[serde(borrow)]
        field: JsonText<'a>,
        #[serde(borrow)]
        value: &'a RawValue,
    }
    serde_json::from_str(item.get()).ok().map(|Cell { field, value }| (field, value))
}
