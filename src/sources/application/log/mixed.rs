//! Takes apart a file in which Docker, kubectl or syslog has mixed the lines of several senders.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use memchr::memchr;
use regex::bytes::Regex;

use super::header::has_level;
use super::layout::{self, TIME_MARK, line_starts, split_iso_time, starts_block, starts_record, word_before_bar};
use super::search::search;
use super::tally::Tally;
use crate::limits::{MAX_DUMP_BYTES, MAX_HOSTS_IN_LOG};
use crate::sources::application::byte_pattern;
use crate::sources::application::pasted::plain;

/// A sender's lines are searched once it has this many bytes of them.
const BATCH_BYTES: usize = 1 << 16;

/// Compose numbers its containers, and Swarm adds a task's id and its node.
static NUMBERED_NAME: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern(r"(?-u)^[a-z][a-z\d_.-]*(?:[-_]\d{1,2}|\.[a-z\d]{12,25}@[\w.-]+)$"));
static THREAD_NAME: LazyLock<Regex> = LazyLock::new(|| byte_pattern(r"(?-u)(?:exec|thread|executor|task)-\d+$"));
/// PostgreSQL ends a level with a colon and two spaces in every language.
static DATABASE_LINE: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern(r"(?-u)[A-Z\x80-\xff]:\x20\x20\S|# Query_time: |InnoDB"));
/// rsyslog writes a tab and a line feed in octal.
static ESCAPED_CONTROL: LazyLock<Regex> = LazyLock::new(|| byte_pattern("#01[125]"));

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Prefix {
    Container,
    Syslog,
}

/// A line, with the prefix that its collector gave it.
#[derive(Default)]
struct Prefixed<'a> {
    /// A container, a pod, or a host.
    name: &'a [u8],
    /// A pod's container, or syslog's program.
    program: &'a [u8],
    process_id: Option<u32>,
    time: &'a [u8],
    text: &'a [u8],
    /// Its name alone shows that the prefix is no field of the application's own layout.
    is_certain: bool,
}

fn split_word(text: &[u8]) -> (&[u8], &[u8]) {
    memchr(b' ', text).map_or((text, b""), |space| (&text[..space], &text[space + 1..]))
}

fn of_container(line: &[u8]) -> Option<Prefixed<'_>> {
    if let Some(rest) = line.strip_prefix(b"[pod/") {
        let (path, text) = split_word(rest);
        let path = path.strip_suffix(b"]")?;
        let slash = memchr(b'/', path)?;
        return Some(Prefixed {
            name: &path[..slash],
            program: &path[slash + 1..],
            text,
            is_certain: true,
            ..Prefixed::default()
        });
    }
    let (name, _, text) = word_before_bar(line)?;
    Some(Prefixed { name, text, ..Prefixed::default() })
}

/// BSD's header, also with an ISO time, or that of RFC 5424.
fn of_syslog(line: &[u8]) -> Option<Prefixed<'_>> {
    let number = |text: &[u8]| str::from_utf8(text).ok()?.parse().ok();
    let line = line.strip_prefix(b"<").and_then(|rest| Some(&rest[memchr(b'>', rest)? + 1..])).unwrap_or(line);
    let rfc_5424 = line.strip_prefix(b"1 ");
    let (time, rest) = match rfc_5424.unwrap_or(line) {
        [b'A'..=b'S', _, _, b' ', _, _, b' ', _, _, b':', _, _, b':', ..] => {
            let seconds = "Jan 01 00:00:".len();
            let (figures, rest) = split_word(&line[seconds..]);
            (&line[..seconds + figures.len()], rest)
        }
        line => split_iso_time(line)?,
    };
    let (name, rest) = split_word(rest);
    let (tag, text) = split_word(rest);
    if rfc_5424.is_some() {
        let (process_id, rest) = split_word(text);
        let data = split_word(rest).1;
        let text = if data.starts_with(b"[") { split_word(&data[memchr(b']', data)?..]).1 } else { split_word(data).1 };
        return Some(Prefixed { name, program: tag, process_id: number(process_id), time, text, is_certain: true });
    }
    let tag = tag.strip_suffix(b":").filter(|_| !name.is_empty())?;
    let bracket = memchr(b'[', tag).filter(|_| tag.ends_with(b"]"));
    let process_id = bracket.and_then(|bracket| number(&tag[bracket + 1..tag.len() - 1]));
    let program = &tag[..bracket.unwrap_or(tag.len())];
    Some(Prefixed { name, program, process_id, time, text, is_certain: process_id.is_some() })
}

impl Prefix {
    fn split(self, line: &[u8]) -> Option<Prefixed<'_>> {
        match self {
            Self::Container => of_container(line),
            Self::Syslog => of_syslog(line),
        }
    }

    /// The prefix that the lines of a file's start have, if they have any.
    pub fn of(sample: &[u8]) -> Option<Self> {
        let sample = plain(sample);
        [Self::Container, Self::Syslog].into_iter().find(|prefix| prefix.is_before_lines(&sample))
    }

    /// A layout can start with a padded field, such as the user, that looks like a container's name. But it puts that field
    /// only before the first line of a record, and a collector puts its prefix before every line.
    fn is_before_lines(self, sample: &[u8]) -> bool {
        // A collector has few remarks of its own, such as "Attaching to web-1".
        const LEAST_PREFIXED_FOR_EACH_OTHER: usize = 4;
        // The first and the last line may be cut.
        const SAMPLED_LINES: usize = 2000;
        let lines = sample.split(|&byte| byte == b'\n').take(SAMPLED_LINES).map(<[u8]>::trim_ascii_end);
        // journalctl indents the further lines of a message, and gives them no header.
        let is_indented = |line: &[u8]| self == Self::Syslog && line.starts_with(b"   ");
        let lines = lines.filter(|line| !line.is_empty() && !is_indented(line));
        let (mut prefixed, mut others) = (Vec::new(), 0_usize);
        for line in lines {
            match self.split(line).filter(|line| !has_level(&line.name.to_ascii_uppercase())) {
                Some(line) => prefixed.push(line),
                None => others += 1,
            }
        }
        let has_containers_name =
            |line: &Prefixed| NUMBERED_NAME.is_match(line.name) && !THREAD_NAME.is_match(line.name);
        let is_further_line = |line: &Prefixed| {
            let text = split_iso_time(line.text).map_or(line.text, |(_, text)| text);
            text.is_empty() || (text[0].is_ascii_whitespace() && !starts_record(text)) || text.starts_with(b"#011")
        };
        prefixed.len() >= (LEAST_PREFIXED_FOR_EACH_OTHER * others.saturating_sub(1)).max(others + 1)
            && (prefixed.iter().any(|line| line.is_certain || is_further_line(line))
                || (self == Self::Container && prefixed.iter().all(has_containers_name)))
    }
}

/// The lines of one sender that have not been searched yet.
#[derive(Default)]
struct Batch {
    text: Vec<u8>,
    /// The length at which the text is next tried for the end of a record.
    due_bytes: usize,
}

/// Who wrote a line: a name, a program and a process id, as in `Prefixed`.
type Writer = (Vec<u8>, Vec<u8>, Option<u32>);

/// Collects each sender's lines, and searches them as if they were a file of their own.
pub struct Unmixer<'a> {
    prefix: Prefix,
    tally: Tally<'a>,
    batches: BTreeMap<Writer, Batch>,
    /// The writer of the last line, whose batch is kept out of the map while its lines go on.
    current: (Writer, Batch),
    /// The start of a line whose end has not come yet.
    unfinished: Vec<u8>,
}

impl<'a> Unmixer<'a> {
    pub(super) fn new(prefix: Prefix, tally: Tally<'a>) -> Self {
        Self { prefix, tally, batches: BTreeMap::new(), current: Default::default(), unfinished: Vec::new() }
    }

    /// Takes the next bytes of the file.
    pub fn push(&mut self, bytes: &[u8]) {
        let whole_bytes = layout::line_start(bytes, bytes.len());
        let mut lines = std::mem::take(&mut self.unfinished);
        if whole_bytes > 0 {
            lines.extend(&bytes[..whole_bytes]);
            plain(&lines).split_inclusive(|&byte| byte == b'\n').for_each(|line| self.add_line(line));
            lines.clear();
        }
        if lines.len() < MAX_DUMP_BYTES {
            lines.extend(&bytes[whole_bytes..]);
        }
        self.unfinished = lines;
    }

    fn add_line(&mut self, line: &[u8]) {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let Some(Prefixed { name, program, process_id, time, text, .. }) = self.prefix.split(line) else {
            if line.first().is_some_and(u8::is_ascii_whitespace) {
                self.current.1.text.extend(line.iter().chain(b"\n"));
            }
            return;
        };
        let writer = &self.current.0;
        if (&writer.0[..], &writer.1[..], writer.2) != (name, program, process_id) {
            self.turn_to((name.to_vec(), program.to_vec(), process_id));
        }
        let batch = &mut self.current.1;
        if self.prefix == Prefix::Syslog {
            let control = |found: &regex::bytes::Captures| [8 + found[0][3] - b'0'];
            batch.text.extend([&[TIME_MARK], time, &[TIME_MARK], &ESCAPED_CONTROL.replace_all(text, control)].concat());
        } else {
            batch.text.extend(text);
        }
        batch.text.push(b'\n');
        if batch.text.len() >= batch.due_bytes.max(BATCH_BYTES) {
            self.search_whole_records();
        }
    }

    fn turn_to(&mut self, writer: Writer) {
        let batch = self.batches.remove(&writer).unwrap_or_default();
        let (earlier, earlier_batch) = std::mem::replace(&mut self.current, (writer, batch));
        self.batches.insert(earlier, earlier_batch);
        // A system's log has thousands of short processes.
        if self.batches.len() > usize::from(MAX_HOSTS_IN_LOG) {
            self.search_waiting();
        }
    }

    fn search_waiting(&mut self) {
        for (writer, batch) in std::mem::take(&mut self.batches) {
            search_for(&writer, &batch.text, &mut self.tally);
        }
    }

    /// The last record may go on, so it stays.
    fn search_whole_records(&mut self) {
        let (writer, batch) = &mut self.current;
        let last_start = line_starts(&batch.text).rev().find(|&start| starts_block(b"", &batch.text[start..]));
        let is_too_long = batch.text.len() > MAX_DUMP_BYTES;
        self.tally.is_partial |= is_too_long;
        let end = last_start.filter(|_| !is_too_long).unwrap_or(batch.text.len());
        search_for(writer, &batch.text[..end], &mut self.tally);
        batch.text.drain(..end);
        batch.due_bytes = 2 * batch.text.len();
    }

    pub(super) fn finish(mut self) -> Tally<'a> {
        self.push(b"\n");
        self.turn_to(Writer::default());
        self.search_waiting();
        self.tally
    }
}

fn search_for((name, program, process_id): &Writer, text: &[u8], tally: &mut Tally) {
    let parts = [name, program].into_iter().filter(|part| !part.is_empty());
    let sender = parts.map(|part| String::from_utf8_lossy(part)).collect::<Vec<_>>().join("/");
    let mut found = search(text, tally.timing);
    // The database, cron and the kernel write to the same file.
    if found.has_messages() || tally.knows(&sender) || layout::has_library_layout(text) {
        found.records.iter_mut().for_each(|record| record.header.process_id = record.header.process_id.or(*process_id));
        tally.add(&sender, found);
    } else {
        tally.has_database_lines |= DATABASE_LINE.is_match(text);
    }
}
