//! PostgreSQL through syslog or Heroku. A message arrives in numbered pieces, between those of other backends.

use std::collections::VecDeque;
use std::io::{self, BufRead};
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::bytes::{Captures, Regex};

use crate::limits::MAX_RECORD_BYTES;
use crate::parse::clock::Clock;
use crate::parse::event::{Skip, Stamp};
use crate::parse::export::{Assumed, Entries, Entry, numbered_lines};
use crate::parse::postgres::language::find_label;
use crate::parse::text::{integer, is_blank, leading, lines, split_line, without_padding};
use crate::parse::{Format, Options, Reading};

pub static FORMAT: Format = Format { name: "syslog", detect, reading: Reading::Wrapped(entries) };

/// No mark flags a message's last piece. It is taken as whole once this many lines have passed without another.
const PATIENCE_LINES: u64 = 2000;
/// Messages wait behind an unfinished one so that their order is kept, but no more than this many.
const MAX_WAITING_MESSAGES: usize = 100_000;
const MONTHS: &str = "JanFebMarAprMayJunJulAugSepOctNovDec";

static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x-u) ^ (?:\d+\x20)? (?:<\d+>(?:1\x20)?)?
        (?: (?<iso>\d{4}-\d\d-\d\dT\S+) | (?<month>[A-Z][a-z]{2})\x20+(?<day>\d\d?)\x20(?<time>\d\d:\d\d:\d\d(?:\.\d+)?) ) \x20
        (?: (?:(?<host>\S+)\x20)? (?<program>[^\s\[]+) \[ (?<heroku>postgres\.)? (?<process>\d+) \] :?
          | (?<host5424>\S+)\x20 (?<program5424>\S+) \x20 (?<heroku5424>postgres\.)? (?<process5424>\d+) \x20-
            (?: \x20 (?: - | (?:\[[\w@.]+\x20\w+=[^\]]*\])+ ) )? ) \x20
        (?: \[[A-Z_]+\]\x20 )?
        (?<mark> \[(?<message>\d+) (?:-(?<piece>\d+))? \] \x20? )?",
    )
    .expect("a valid pattern")
});

/// `syslog_ident` can be anything, so the mark counts as well as the name.
fn is_from_postgres(header: &Captures) -> bool {
    let program = header.name("program").or(header.name("program5424")).map_or(&b""[..], |program| program.as_bytes());
    program.starts_with(b"postgres")
        || program == b"postmaster"
        || ["piece", "heroku", "heroku5424"].iter().any(|name| header.name(name).is_some())
}

fn detect(sample: &[u8], _: &Options) -> Option<usize> {
    let shows =
        |line| HEADER.captures(line).is_some_and(|header| is_from_postgres(&header)) && find_label(line).is_some();
    lines(sample).find(|(_, line)| shows(without_padding(line))).map(|(offset, _)| offset)
}

fn entries<'a>(source: Box<dyn BufRead + Send + 'a>, options: &'a Options) -> io::Result<Entries<'a>> {
    let mut lines = numbered_lines(source).fuse();
    let clock = Clock::new(options.timezone.clone());
    let mut assembly = Assembly {
        clock,
        now: options.now,
        waiting: VecDeque::new(),
        released: 0,
        newest: HashMap::default(),
        line: 0,
    };
    let mut failure = None;
    Ok(Box::new(std::iter::from_fn(move || {
        while failure.is_none() && !assembly.first_is_whole() {
            match lines.next() {
                Some(Ok((number, text))) => assembly.add(number, text.as_deref()),
                Some(Err(error)) => failure = Some(error),
                None => break,
            }
        }
        assembly.release().map(Ok).or_else(|| failure.take().map(Err))
    })))
}

struct Message {
    entry: Entry,
    sender: (String, u64),
    /// Its number within its process, where its pieces are numbered too.
    number: Option<u64>,
    last_piece_line: u64,
    /// The file ends in the middle of its last piece.
    is_cut_off: bool,
}

struct Assembly {
    clock: Clock,
    now: jiff::Timestamp,
    /// In the order of their first pieces.
    waiting: VecDeque<Message>,
    released: usize,
    /// The newest message of each host's process, counted from the start of the file.
    newest: HashMap<(String, u64), usize>,
    line: u64,
}

impl Assembly {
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
        if entry.skipped.is_none() && !(is_cut_off && self.waiting.is_empty()) {
            entry.text.push(b'\n');
        }
        Some(entry)
    }

    fn skip(&mut self, reason: Skip) {
        let entry = Entry::skipped(self.line, reason);
        self.waiting.push_back(Message {
            entry,
            sender: Default::default(),
            number: None,
            last_piece_line: self.line,
            is_cut_off: false,
        });
    }

    fn add(&mut self, number: u64, text: Option<&[u8]>) {
        self.line = number;
        let Some(text) = text else { return self.skip(Skip::TooLarge) };
        let (line, is_cut_off) = (without_padding(split_line(text).0), !text.ends_with(b"\n"));
        let header = match HEADER.captures(line) {
            Some(header) if is_from_postgres(&header) => header,
            None if !is_blank(line) && !is_foreign(line) => return self.skip(Skip::Stray),
            _ => return,
        };
        let number_in = |name| header.name(name).and_then(|digits| leading(integer, digits.as_bytes()));
        let process = number_in("process").or(number_in("process5424")).unwrap_or(0);
        let host = header.name("host").or(header.name("host5424")).map_or(&b""[..], |host| host.as_bytes());
        let sender = (String::from_utf8_lossy(host).into_owned(), process);
        let mut piece = unescaped(&line[header.get_match().end()..]);
        if is_cut_off && header.name("mark").is_none() && (piece.is_empty() || piece.starts_with(b"[")) {
            // The file ends inside the mark, so there is no telling which message the piece belongs to.
            return self.skip(Skip::Malformed);
        }
        let message_number = number_in("piece").and(number_in("message"));
        let label = find_label(&piece).map(|found| found.label);
        if number_in("piece").map_or(label.is_some_and(|label| !label.is_follow_up()), |piece| piece == 1) {
            let (time, assumed) = if has_own_time(&piece) { Default::default() } else { self.time(&header) };
            self.newest.insert(sender.clone(), self.released + self.waiting.len());
            let entry =
                Entry { line: number, text: piece, time, process, host: sender.0.clone(), assumed, ..Entry::default() };
            return self.waiting.push_back(Message {
                entry,
                sender,
                number: message_number,
                last_piece_line: number,
                is_cut_off,
            });
        }
        // Syslog drops lines under load. A piece whose start is gone must not join an earlier message.
        let newest = self.newest.get(&sender).map(|&index| &mut self.waiting[index - self.released]);
        let Some(message) = newest.filter(|message| message.number == message_number) else {
            return self.skip(Skip::Stray);
        };
        (message.last_piece_line, message.is_cut_off) = (number, is_cut_off);
        if message.entry.skipped.is_some() || message.entry.text.len() > MAX_RECORD_BYTES {
            message.entry = Entry { process, ..Entry::skipped(message.entry.line, Skip::TooLarge) };
            return;
        }
        // journalctl shows a tab as eight spaces.
        if piece.starts_with(&[b' '; 8]) {
            piece.splice(..8, [b'\t']);
        }
        // Any other piece is the rest of a line that was cut at 900 bytes.
        if piece.starts_with(b"\t") || label.is_some() || header.name("mark").is_none() {
            message.entry.text.push(b'\n');
        }
        message.entry.text.extend(piece);
    }

    fn time(&mut self, header: &Captures) -> (Option<Stamp>, Assumed) {
        if let Some(iso) = header.name("iso") {
            return (
                self.clock.read(iso.as_bytes()).map(|(_, time)| time),
                Assumed { zone: self.clock.assumed_zone, ..Assumed::default() },
            );
        }
        let text = |name| String::from_utf8_lossy(&header[name]);
        let month = MONTHS.find(&*text("month")).map_or(0, |at| at / 3 + 1);
        // The log's zone may be up to a day ahead of this machine's.
        let latest = self.now + jiff::SignedDuration::from_hours(24);
        let this_year = latest.to_zoned_datetime(jiff::tz::TimeZone::UTC).year();
        let in_year =
            |year| Some(self.clock.read(format!("{year}-{month}-{} {}", text("day"), text("time")).as_bytes())?.1);
        let time =
            [this_year, this_year - 1].into_iter().filter_map(in_year).find(|time| time.us <= latest.as_microsecond());
        (time, Assumed { zone: true, year: true, ..Assumed::default() })
    }
}

fn has_own_time(piece: &[u8]) -> bool {
    matches!(piece, [b'1' | b'2', _, _, _, b'-', ..])
}

/// Another program's line or a remark of journalctl's, which is no loss.
fn is_foreign(line: &[u8]) -> bool {
    has_own_time(line)
        || line.starts_with(b"-- ")
        || line.starts_with(b"<")
        || line.get(..3).is_some_and(|month| MONTHS.as_bytes().chunks(3).any(|known| known == month))
}

/// rsyslog writes control characters in octal.
fn unescaped(piece: &[u8]) -> Vec<u8> {
    static CONTROL: LazyLock<Regex> = LazyLock::new(|| Regex::new("#01[125]").expect("a valid pattern"));
    CONTROL.replace_all(piece, |found: &Captures| [8 + found[0][3] - b'0']).into_owned()
}
