//! Takes apart a file in which Docker, kubectl or syslog has mixed the lines of several senders.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memchr;
use regex::bytes::{Captures, Regex};

use super::header::has_level;
use super::layout::{self, TIME_MARK, line_starts, split_iso_time, starts_block, starts_record, word_before_bar};
use super::messages::has_known_message;
use super::search::search;
use super::tally::Tally;
use crate::limits::{MAX_DUMP_BYTES, MAX_HOSTS_IN_LOG};
use crate::sources::application::byte_pattern;
use crate::sources::application::pasted::plain;

/// A sender's lines are searched once it has this many bytes of them.
const BATCH_BYTES: usize = 1 << 17;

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
    /// The spaces between a container's name and its bar.
    padding: usize,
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
    let (name, padding, text) = word_before_bar(line)?;
    Some(Prefixed { name, padding, text, ..Prefixed::default() })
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
        return Some(Prefixed {
            name,
            program: tag,
            process_id: number(process_id),
            time,
            text,
            is_certain: true,
            padding: 0,
        });
    }
    let tag = tag.strip_suffix(b":").filter(|_| !name.is_empty())?;
    let bracket = memchr(b'[', tag).filter(|_| tag.ends_with(b"]"));
    let process_id = bracket.and_then(|bracket| number(&tag[bracket + 1..tag.len() - 1]));
    let program = &tag[..bracket.unwrap_or(tag.len())];
    Some(Prefixed { name, program, process_id, time, text, is_certain: process_id.is_some(), padding: 0 })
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
        let mut prefixed = Vec::new();
        let mut others = 0_usize;
        for line in lines {
            match self.split(line).filter(|line| !has_level(&line.name.to_ascii_uppercase())) {
                Some(line) => prefixed.push(line),
                None => others += 1,
            }
        }
        let has_containers_name =
            |line: &Prefixed| NUMBERED_NAME.is_match(line.name) && !THREAD_NAME.is_match(line.name);
        // Docker pads the longest name with two or three spaces, and a layout pads to a width that suits any value.
        let is_padded_by_docker = matches!(prefixed.iter().map(|line| line.padding).min(), Some(2..=3));
        let is_further_line = |line: &Prefixed| {
            let text = split_iso_time(line.text).map_or(line.text, |(_, text)| text);
            text.is_empty() || (text[0].is_ascii_whitespace() && !starts_record(text)) || text.starts_with(b"#011")
        };
        prefixed.len() >= (LEAST_PREFIXED_FOR_EACH_OTHER * others.saturating_sub(1)).max(others + 1)
            && (prefixed.iter().any(|line| line.is_certain || is_further_line(line))
                || (is_padded_by_docker && prefixed.iter().all(has_containers_name)))
    }
}

/// The lines of one writer that have not been searched yet. Its fields are as in `Prefixed`.
#[derive(Default)]
struct Batch {
    name: Vec<u8>,
    program: Vec<u8>,
    process_id: Option<u32>,
    text: Vec<u8>,
    /// The length at which the text is next tried for the end of a record.
    due_bytes: usize,
}

/// Collects each sender's lines, and searches them as if they were a file of their own.
pub struct Unmixer<'a> {
    prefix: Prefix,
    tally: Tally<'a>,
    batches: Vec<Batch>,
    /// The index of the batch that has the last line.
    current: usize,
}

impl<'a> Unmixer<'a> {
    pub fn new(prefix: Prefix, tally: Tally<'a>) -> Self {
        Self { prefix, tally, batches: Vec::new(), current: 0 }
    }

    /// `lines` are the next whole lines of the file.
    pub fn push(&mut self, lines: &[u8]) {
        let lines = plain(lines);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &lines).chain([lines.len()]) {
            let line = &lines[start..end];
            self.add_line(line.strip_suffix(b"\r").unwrap_or(line));
            start = end + 1;
        }
    }

    fn add_line(&mut self, line: &[u8]) {
        let Some(prefixed) = self.prefix.split(line) else {
            let batch =
                self.batches.get_mut(self.current).filter(|_| line.first().is_some_and(u8::is_ascii_whitespace));
            batch.into_iter().for_each(|batch| batch.text.extend(line.iter().chain(b"\n")));
            return;
        };
        self.turn_to(&prefixed);
        let batch = &mut self.batches[self.current];
        let mut text = Cow::Borrowed(prefixed.text);
        if self.prefix == Prefix::Syslog {
            [&[TIME_MARK], prefixed.time, &[TIME_MARK]].into_iter().for_each(|part| batch.text.extend_from_slice(part));
            if memchr(b'#', prefixed.text).is_some() {
                text = ESCAPED_CONTROL.replace_all(prefixed.text, |found: &Captures| [8 + found[0][3] - b'0']);
            }
        }
        batch.text.extend_from_slice(&text);
        batch.text.push(b'\n');
        if batch.text.len() >= batch.due_bytes.max(BATCH_BYTES) {
            batch.search_whole_records(&mut self.tally);
        }
    }

    fn turn_to(&mut self, line: &Prefixed) {
        // A container has no program, and the C library takes far longer to compare two empty texts than a loop does.
        let is_its = |batch: &Batch| {
            batch.process_id == line.process_id && batch.name == line.name && batch.program.iter().eq(line.program)
        };
        if self.batches.get(self.current).is_some_and(is_its) {
            return;
        }
        self.current = self.batches.iter().position(is_its).unwrap_or_else(|| {
            // A system's log has thousands of short processes.
            if self.batches.len() == usize::from(MAX_HOSTS_IN_LOG) {
                self.search_all();
            }
            let Prefixed { name, program, process_id, .. } = *line;
            self.batches.push(Batch { name: name.to_vec(), program: program.to_vec(), process_id, ..Batch::default() });
            self.batches.len() - 1
        });
    }

    fn search_all(&mut self) {
        self.batches.drain(..).for_each(|batch| batch.search(batch.text.len(), &mut self.tally));
    }

    pub fn finish(mut self) -> Tally<'a> {
        self.search_all();
        self.tally
    }
}

impl Batch {
    /// The last record may go on, so it stays.
    fn search_whole_records(&mut self, tally: &mut Tally) {
        let last_start = line_starts(&self.text).rev().find(|&start| starts_block(b"", &self.text[start..]));
        let is_too_long = self.text.len() > MAX_DUMP_BYTES;
        tally.is_partial |= is_too_long;
        let end = last_start.filter(|_| !is_too_long).unwrap_or(self.text.len());
        self.search(end, tally);
        self.text.drain(..end);
        self.due_bytes = 2 * self.text.len();
    }

    fn search(&self, end: usize, tally: &mut Tally) {
        let text = &self.text[..end];
        let parts = [&self.name, &self.program].into_iter().filter(|part| !part.is_empty());
        let sender = parts.map(|part| String::from_utf8_lossy(part)).collect::<Vec<_>>().join("/");
        // The database, cron and the kernel write to the same file.
        let is_applications = tally.knows(&sender) || layout::has_library_layout(text);
        let found = (is_applications || has_known_message(text)).then(|| search(text, tally.timing));
        match found.filter(|found| is_applications || found.has_messages()) {
            Some(mut found) => {
                let headers = found.records.iter_mut().map(|record| &mut record.header);
                headers.for_each(|header| header.process_id = header.process_id.or(self.process_id));
                tally.add(&sender, found);
            }
            None => tally.has_database_lines = tally.has_database_lines || DATABASE_LINE.is_match(text),
        }
    }
}
