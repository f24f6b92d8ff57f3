//! Where the fields of a `log_line_prefix` are.
//!
//! Lines of one user and database differ only in their digits. So patterns run once for each such shape, and give
//! offsets that serve all its lines. A file may change its prefix midway.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::bytes::{Captures, Regex};

use super::language::{Label, Labelled, find_label};
use crate::simd::{has_shape, without_digit};
use crate::sources::slow_log::parse::clock::{Clock, epoch};
use crate::sources::slow_log::parse::event::Event;
use crate::sources::slow_log::parse::text::{integer, leading};

/// Each session id makes a new shape, so the cache is emptied when it gets this large.
const MAX_SHAPES: usize = 4096;

/// A `log_line_prefix` that the user named.
#[derive(Clone, Debug)]
pub struct LinePrefix(Regex);

impl LinePrefix {
    /// Whether the setting holds a `|`.
    pub fn has_bar(&self) -> bool {
        self.0.as_str().contains(&format!(r"\x{:02x}", b'|'))
    }
}

impl std::str::FromStr for LinePrefix {
    type Err = regex::Error;

    fn from_str(setting: &str) -> Result<Self, Self::Err> {
        const STAMP: &str = r"0000-00-00 00:00:00(?:\.000)? [^\s:,]+?";
        let mut pattern = String::from("(?s-u)^");
        let mut optional_tails = 0;
        let mut named = Vec::new();
        let mut characters = setting.trim_end().chars();
        while let Some(character) = characters.next() {
            let escape =
                (character == '%').then(|| characters.find(|next| !next.is_ascii_digit() && *next != '-')).flatten();
            let (name, value) = match escape {
                None | Some('%') => {
                    pattern
                        .extend(character.to_string().bytes().map(without_digit).map(|byte| format!(r"\x{byte:02x}")));
                    continue;
                }
                Some('q') => {
                    pattern += "(?:";
                    optional_tails += 1;
                    continue;
                }
                Some('t' | 'm') => ("time", STAMP),
                Some('n') => ("epoch", r"0+\.000"),
                Some('p') => ("process", "0+"),
                Some('c') => ("session", r"[0a-f]+\.[0a-f]+"),
                Some('u') => ("user", ".*?"),
                Some('d') => ("database", ".*?"),
                Some('h' | 'r') => ("client", r"\S*?"),
                Some('s') => ("", STAMP),
                Some(_) => ("", ".*?"),
            };
            let group = if name.is_empty() || named.contains(&name) { ":".to_owned() } else { format!("<{name}>") };
            named.push(name);
            pattern += &format!(" *(?{group}{value}) *");
        }
        Regex::new(&format!("{pattern}{} *$", ")?".repeat(optional_tails))).map(Self)
    }
}

/// The usual ways to write each field, most telling first. They run on shapes, in which every digit is 0.
static GUESSES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    [
        r"(?<time>0000-00-00[ T]00:00:00)",
        r"(?:^|[^0])(?<epoch>0{10}\.000)(?:[^0]|$)",
        r#"\b(?:user|usr|user_?name|u) ?= ?"?(?<user>[^\s,\]"]*\]?)"#,
        r#"\b(?:db|database|db_?name|d) ?= ?"?(?<database>[^\s,\]"]*\]?)"#,
        r#"\b(?:client|host|remote|rhost|ip|h|connection_source) ?= ?"?(?<client>\[local\]|[^\s,\]"]*)"#,
        r"00:00:00(?:\.000)? [^\s:]+:(?<client>[^@\s]*):(?<user>[^:@]*)@(?<database>[^:]*):\[",
        r"(?<user>\[[^\s\]]+\]|[\w.$\-\x80-\xff]+)@(?<database>\[[^\s\]]+\]|[\w.$\-\x80-\xff]+)",
        r"(?<client>\[local\]|\b0{1,3}\.0{1,3}\.0{1,3}\.0{1,3}\b|[\w.\-]+\(0+\))",
        r#"\bpid ?[=:] ?"?(?<process>0+)"#,
        r"\[ *(?<process>0+)(?:-0+)? *\]",
        r"(?:^|[^\w.])(?<session>[0a-f]{8}\.[0a-f]{1,8})(?:[^\w.]|$)",
        r"(?:^|[\s|])(?<process>0{2,7})(?:[\s|]|: |$)",
    ]
    .map(|pattern| Regex::new(&format!("(?-u){pattern}")).expect("a valid pattern"))
    .into()
});

/// Offsets into a prefix.
#[derive(Clone, Default)]
pub struct Layout {
    time: Option<usize>,
    epoch: Option<usize>,
    process: Option<usize>,
    session: Option<Range<usize>>,
    user: Option<Range<usize>>,
    database: Option<Range<usize>>,
    client: Option<Range<usize>>,
}

impl Layout {
    fn of(shape: &[u8], given: Option<&LinePrefix>) -> Self {
        let mut layout = Self::default();
        match given.and_then(|LinePrefix(pattern)| pattern.captures(shape)) {
            Some(found) => layout.adopt(&found, shape),
            None => GUESSES
                .iter()
                .filter_map(|pattern| pattern.captures(shape))
                .for_each(|found| layout.adopt(&found, shape)),
        }
        layout
    }

    fn adopt(&mut self, found: &Captures, shape: &[u8]) {
        let start = |name| found.name(name).map(|field| field.start());
        let text = |name| {
            let field = found.name(name)?.range();
            let length = match &shape[field.clone()] {
                b"[local]" => field.len(),
                // `[unknown]`, in any language.
                [b'[', ..] => 0,
                // The end of `[user=a,db=b]`, or a port.
                value => value.iter().position(|byte| b"](".contains(byte)).unwrap_or(value.len()),
            };
            Some(field.start..field.start + length)
        };
        self.time = self.time.or(start("time"));
        self.epoch = self.epoch.or(start("epoch"));
        // A bare number is taken for the process id only where there is no session id.
        self.process = self.process.or(start("process").filter(|_| self.session.is_none()));
        self.session = self.session.take().or(text("session"));
        self.user = self.user.take().or(text("user"));
        self.database = self.database.take().or(text("database"));
        self.client = self.client.take().or(text("client"));
    }

    #[inline(always)]
    pub fn read<'a>(&self, prefix: &'a [u8], line: u64, clock: &mut Clock) -> Event<'a> {
        let text = |field: &Option<Range<usize>>| field.clone().map_or(&b""[..], |field| &prefix[field]);
        let end = match (self.time, self.epoch) {
            (Some(start), _) => clock.read(&prefix[start..]).map(|(_, stamp)| stamp),
            (None, start) => start.and_then(|start| leading(epoch, &prefix[start..])),
        };
        let session = match self.process {
            Some(start) => leading(integer, &prefix[start..]),
            None => process_of_session(text(&self.session)),
        };
        let user = text(&self.user);
        let database = Some(text(&self.database));
        let client = text(&self.client);
        Event { line, end, session: session.unwrap_or(0), user, database, client, ..Event::default() }
    }
}

/// A session id is the start time and the process id, in hexadecimal.
pub fn process_of_session(session: &[u8]) -> Option<u64> {
    let (start, process) = str::from_utf8(session).ok()?.split_once('.')?;
    u64::from_str_radix(start, 16).and(u64::from_str_radix(process, 16)).ok()
}

pub struct Prefixes<'o> {
    given: Option<&'o LinePrefix>,
    layouts: HashMap<Vec<u8>, Layout>,
    /// The shape of the last labelled line's prefix, which the next line most likely shares.
    last_shape: Vec<u8>,
    last_layout: Layout,
}

impl<'o> Prefixes<'o> {
    pub fn new(given: Option<&'o LinePrefix>) -> Self {
        Self { given, layouts: HashMap::default(), last_shape: Vec::new(), last_layout: Layout::default() }
    }

    /// As `find_label`, and `layout` then fits the line's prefix.
    #[inline(always)]
    pub fn split<'a>(&mut self, line: &'a [u8]) -> Option<Labelled<'a>> {
        let common = line.split_at_checked(self.last_shape.len()).and_then(|(prefix, rest)| match rest {
            [b'L', b'O', b'G', b':', b' ', b' ', text @ ..] => Some((prefix, Label::Log, text)),
            [b'D', b'E', b'T', b'A', b'I', b'L', b':', b' ', b' ', text @ ..] => Some((prefix, Label::Detail, text)),
            _ => None,
        });
        match common.filter(|(prefix, ..)| has_shape(prefix, &self.last_shape)) {
            Some((prefix, label, text)) => {
                Some(Labelled { prefix, label, text_start: line.len() - text.len(), has_two_spaces: true })
            }
            None => self.split_another(line),
        }
    }

    #[cold]
    fn split_another<'a>(&mut self, line: &'a [u8]) -> Option<Labelled<'a>> {
        let labelled = find_label(line)?;
        if !has_shape(labelled.prefix, &self.last_shape) {
            self.adopt(labelled.prefix);
        }
        Some(labelled)
    }

    pub fn layout(&self) -> &Layout {
        &self.last_layout
    }

    fn adopt(&mut self, prefix: &[u8]) {
        self.last_shape.clear();
        self.last_shape.extend(prefix.iter().copied().map(without_digit));
        if let Some(layout) = self.layouts.get(&self.last_shape) {
            return self.last_layout.clone_from(layout);
        }
        if self.layouts.len() >= MAX_SHAPES {
            self.layouts.clear();
        }
        self.last_layout = Layout::of(&self.last_shape, self.given);
        self.layouts.insert(self.last_shape.clone(), self.last_layout.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(prefix: &str, given: Option<&str>) -> String {
        let given = given.map(|setting| setting.parse().unwrap());
        let mut prefixes = Prefixes::new(given.as_ref());
        let line = format!("{prefix}LOG:  text");
        let labelled = prefixes.split(line.as_bytes()).unwrap();
        let event = prefixes.layout().read(labelled.prefix, 0, &mut Clock::new(None));
        let text = String::from_utf8_lossy;
        let second = event.end.map_or(0, |end| end.us / 1_000_000);
        format!(
            "{second} {} {}@{} {}",
            event.session,
            text(event.user),
            text(event.database.unwrap()),
            text(event.client)
        )
    }

    #[test]
    fn finds_the_fields_of_the_prefixes_in_use() {
        for (prefix, expected) in [
            ("", "0 0 @ "),
            ("2025-03-04 01:10:01.250 UTC [4101] ", "1741050601 4101 @ "),
            ("2025-03-04 01:10:01 UTC [4101-7] sched@jobs ", "1741050601 4101 sched@jobs "),
            ("2025-03-04 01:10:01 UTC [4101] [unknown]@[unknown] ", "1741050601 4101 @ "),
            ("2025-03-04 01:10:01 UTC:192.0.2.7(4000):sched@jobs:[4101]:", "1741050601 4101 sched@jobs 192.0.2.7"),
            ("2025-03-04 01:10:01 UTC-67c65000.1005-", "1741050601 4101 @ "),
            (
                "2025-03-04 01:10:01.250 UTC [4101]: [3-1] db=jobs,user=sched,host=[local] ",
                "1741050601 4101 sched@jobs [local]",
            ),
            ("2025-03-04 01:10:01.250 UTC [4101] [user=sched,app=My App,db=jobs] ", "1741050601 4101 sched@jobs "),
            ("1741050601.250 4101 ", "1741050601 4101 @ "),
            (
                r#" sql_error_code = 00000 time_ms = "2025-03-04 01:10:01.250 UTC" pid="4101" database="jobs" user="sched" "#,
                "1741050601 4101 sched@jobs ",
            ),
        ] {
            assert_eq!(fields(prefix, None), expected, "{prefix}");
        }
    }

    #[test]
    fn a_named_prefix_tells_fields_that_have_no_label() {
        let prefix = "2025-03-04 01:10:01 UTC|jobs2   |sched|app1(4000)|4101|";
        assert_eq!(fields(prefix, Some("%t|%-8d|%u|%q%r|%p|")), "1741050601 4101 sched@jobs2 app1");
    }
}
