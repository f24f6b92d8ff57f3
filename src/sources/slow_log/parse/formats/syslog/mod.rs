//! A log through syslog, the journal or Heroku. A message arrives in pieces, between those of other senders.
//!
//! PostgreSQL numbers the pieces where it writes to syslog itself. `relayed` tells the messages apart otherwise.

mod header;
mod relayed;

use std::collections::VecDeque;
use std::io::{self, BufRead};

use foldhash::HashMap;

use crate::engine::Engine;
use crate::limits::MAX_RECORD_BYTES;
use crate::sources::slow_log::parse::clock::Clock;
use crate::sources::slow_log::parse::event::Skip;
use crate::sources::slow_log::parse::export::{Entries, Entry, numbered_lines};
use crate::sources::slow_log::parse::postgres::language::find_label;
use crate::sources::slow_log::parse::text::{is_blank, lines, split_line, without_padding};
use crate::sources::slow_log::parse::{Decoder, Format, Options};
pub(super) use header::Header;
use header::{Sender, is_foreign};
use relayed::Role;
pub use relayed::starts_mysql_record;

pub static FORMAT: Format = Format { name: "syslog", detect, decoder: Decoder::Wrapped(entries) };

/// No mark flags a message's last piece. It is taken as whole once this many lines have passed without another.
const PATIENCE_LINES: u64 = 2000;
/// Messages wait behind an unfinished one so that their order is kept, but no more than this many.
const MAX_WAITING_MESSAGES: usize = 100_000;

/// Finds the header of a line.
type ReadHeader = fn(&[u8]) -> Option<Header<'_>>;

fn detect(sample: &[u8], _: &Options) -> Option<usize> {
    first_server_line(sample, Header::of_syslog)
}

/// The offset of the first line that has a database server's text behind its header.
pub(super) fn first_server_line(sample: &[u8], read_header: ReadHeader) -> Option<usize> {
    let shows = |line| {
        read_header(line).is_some_and(|header| {
            (header.is_from_postgres() && find_label(line).is_some())
                || relayed::role(&header.text(), None) != Role::Foreign
        })
    };
    lines(sample).find(|(_, line)| shows(without_padding(line))).map(|(offset, _)| offset)
}

fn entries<'a>(source: Box<dyn BufRead + Send + 'a>, options: &'a Options) -> io::Result<Entries<'a>> {
    Ok(assemble(source, options, Header::of_syslog))
}

/// Joins each sender's lines into messages.
pub(super) fn assemble<'a>(
    source: Box<dyn BufRead + Send + 'a>,
    options: &'a Options,
    read_header: ReadHeader,
) -> Entries<'a> {
    let mut lines = numbered_lines(source).fuse();
    let mut assembly = Assembly {
        options,
        read_header,
        clock: Clock::new(options.timezone.clone()),
        engine: options.export_engine,
        waiting: VecDeque::new(),
        released: 0,
        newest: HashMap::default(),
        line: 0,
        is_cut_off: false,
    };
    let mut failure = None;
    Box::new(std::iter::from_fn(move || {
        while failure.is_none() && !assembly.first_is_whole() {
            match lines.next() {
                Some(Ok((number, text))) => assembly.add(number, text.as_deref()),
                Some(Err(error)) => failure = Some(error),
                None => break,
            }
        }
        assembly.release().map(Ok).or_else(|| failure.take().map(Err))
    }))
}

#[derive(Default)]
struct Message {
    entry: Entry,
    sender: Sender,
    /// Its number within its process, where its pieces are numbered too.
    number: Option<u64>,
    last_piece_line: u64,
    /// The file ends in the middle of its last piece.
    is_cut_off: bool,
}

struct Assembly<'a> {
    options: &'a Options,
    read_header: ReadHeader,
    clock: Clock,
    /// One reading takes one engine: the one that the options name, or else the first to show.
    engine: Option<Engine>,
    /// The messages are in the order of their first pieces.
    waiting: VecDeque<Message>,
    released: usize,
    /// Each sender's message that may go on, counted from the start of the file.
    newest: HashMap<Sender, usize>,
    /// The line in hand, and whether the file ends inside it.
    line: u64,
    is_cut_off: bool,
}

impl Assembly<'_> {
    fn first_is_whole(&self) -> bool {
        self.waiting.front().is_some_and(|first| {
            self.newest.get(&first.sender) != Some(&self.released)
                || self.line - first.last_piece_line > PATIENCE_LINES
                || self.waiting.len() > MAX_WAITING_MESSAGES
        })
    }

    fn release(&mut self) -> Option<Entry> {
        let Message { mut entry, sender, is_cut_off, .. } = self.waiting.pop_front()?;
        if self.newest.get(&sender) == Some(&self.released) {
            self.newest.remove(&sender);
        }
        self.released += 1;
        if entry.skipped.is_none() && entry.other_engine.is_none() && !(is_cut_off && self.waiting.is_empty()) {
            entry.text.push(b'\n');
        }
        Some(entry)
    }

    fn skip(&mut self, reason: Skip) {
        self.add_without_text(Entry::skipped(self.line, reason));
    }

    fn add_without_text(&mut self, entry: Entry) {
        self.waiting.push_back(Message { entry, last_piece_line: self.line, ..Message::default() });
    }

    fn add(&mut self, number: u64, text: Option<&[u8]>) {
        self.line = number;
        let Some(text) = text else { return self.skip(Skip::TooLarge) };
        let line = without_padding(split_line(text).0);
        self.is_cut_off = !text.ends_with(b"\n");
        match (self.read_header)(line) {
            Some(header) if header.is_from_postgres() => self.add_piece(&header),
            Some(header) => self.add_relayed(&header),
            None if !is_blank(line) && !is_foreign(line) => self.skip(Skip::Stray),
            None => {}
        }
    }

    fn add_piece(&mut self, header: &Header) {
        let piece = header.text();
        let numbers = header.numbers();
        if self.is_cut_off && !header.has_mark() && (piece.is_empty() || piece.starts_with(b"[")) {
            // The file ends inside the mark, so there is no telling which message the piece belongs to.
            return self.skip(Skip::Malformed);
        }
        let label = find_label(&piece).map(|found| found.label);
        if numbers.map_or(label.is_some_and(|label| !label.is_follow_up()), |(_, piece)| piece == 1) {
            return self.start(header, piece, Engine::Postgres);
        }
        // Syslog drops lines under load. A piece whose start is gone must not join an earlier message.
        let newest = self.newest.get(&header.sender()).map(|index| index - self.released);
        match newest.filter(|&position| self.waiting[position].number == numbers.map(|(message, _)| message)) {
            // A piece that is no new line is the rest of one that was cut at 900 bytes.
            Some(position) => {
                self.extend(position, &piece, piece.starts_with(b"\t") || label.is_some() || !header.has_mark())
            }
            None if self.engine == Some(Engine::MySql) => {}
            None => self.skip(Skip::Stray),
        }
    }

    fn add_relayed(&mut self, header: &Header) {
        let text = header.text();
        let sender = header.sender();
        let position = self.newest.get(&sender).map(|index| index - self.released);
        let open = self.engine.zip(position.map(|position| &self.waiting[position].entry.text[..]));
        match (relayed::role(&text, open), position) {
            (Role::Starts(engine), _) => self.start(header, text, engine),
            (Role::Continues, Some(position)) => self.extend(position, &text, true),
            _ => drop(self.newest.remove(&sender)),
        }
    }

    fn start(&mut self, header: &Header, text: Vec<u8>, engine: Engine) {
        if *self.engine.get_or_insert(engine) != engine {
            if self.options.export_engine.is_none() {
                self.add_without_text(Entry { other_engine: Some(engine), ..Entry::foreign(self.line) });
            }
            return;
        }
        let sender = header.sender();
        let (time, assumed) = if relayed::needs_time(&text) {
            header.time(&mut self.clock, self.options.now)
        } else {
            Default::default()
        };
        // A relay's process is not the session's.
        let process = if header.is_from_postgres() { sender.process } else { 0 };
        let entry =
            Entry { line: self.line, text, time, process, host: sender.host.clone(), assumed, ..Entry::default() };
        let number = header.numbers().map(|(message, _)| message);
        self.newest.insert(sender.clone(), self.released + self.waiting.len());
        self.waiting.push_back(Message {
            entry,
            sender,
            number,
            last_piece_line: self.line,
            is_cut_off: self.is_cut_off,
        });
    }

    fn extend(&mut self, position: usize, piece: &[u8], is_new_line: bool) {
        let message = &mut self.waiting[position];
        message.last_piece_line = self.line;
        message.is_cut_off = self.is_cut_off;
        if message.entry.skipped.is_some() || message.entry.text.len() > MAX_RECORD_BYTES {
            message.entry = Entry::skipped(message.entry.line, Skip::TooLarge);
            return;
        }
        message.entry.text.extend(is_new_line.then_some(b'\n'));
        message.entry.text.extend(piece);
    }
}
