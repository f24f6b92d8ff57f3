//! What syslog puts before a line: BSD's header, with or without an ISO time, RFC 5424's, or Heroku's.
//! And what Docker Compose and kubectl put there.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use crate::sources::slow_log::parse::clock::Clock;
use crate::sources::slow_log::parse::event::Stamp;
use crate::sources::slow_log::parse::export::Assumed;
use crate::sources::slow_log::parse::innodb::is_error_log;
use crate::sources::slow_log::parse::text::{integer, leading};

const MONTHS: &str = "JanFebMarAprMayJunJulAugSepOctNovDec";

/// rsyslog writes a file's tag as it was configured, often without a colon. Then only its name tells it from text.
static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x-u) ^ (?:\d+\x20)? (?:<\d+>(?:1\x20)?)?
        (?: (?<iso>\d{4}-\d\d-\d\dT\S+) | (?<month>[A-Z][a-z]{2})\x20+(?<day>\d\d?)\x20(?<time>\d\d:\d\d:\d\d(?:\.\d+)?) ) \x20
        (?: (?:(?<host>\S+)\x20)? (?<program>[^\s\[]+) \[ (?<heroku>postgres\.)? (?<process>\d+) \] :?
          | (?<host5424>\S+)\x20 (?<program5424>\S+) \x20 (?: (?<heroku5424>postgres\.)? (?<process5424>\d+) | - ) \x20-
            (?: \x20 (?: - | (?:\[[\w@.]+\x20\w+=[^\]]*\])+ ) )?
          | (?<tagged_host>[\w.-]+)\x20 (?<tag> [\w./-]+: | [\w.-]*(?:mysql|maria|postgres|slow)[\w.-]* ) ) \x20
        (?: \[[A-Z_]+\]\x20 )?
        (?<mark> \[(?<message>\d+) (?:-(?<piece>\d+))? \] \x20? )?",
    )
    .expect("a valid pattern")
});

/// `name  | `, perhaps in colour, or `[pod/name/container] `. With `--timestamps` a time follows.
static CONTAINER_HEADER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x-u) ^
        (?: (?:\x1b\[[\d;]*m)* (?<host>[A-Za-z][\w.@-]*) \x20+ \| (?:\x1b\[0m)? (?:\x20|$) (?:\x1b\[0m)?
          | \[pod/ (?<pod>[^/\]\s]+) / (?<program>[^\]\s]+) \] (?:\x20|$) )
        (?: (?<iso>\d{4}-\d\d-\d\dT[\d:]{8} (?<fraction>\.\d+)? (?:Z|[+-]\d\d:\d\d)) (?:\x20|$) )?",
    )
    .expect("a valid pattern")
});

/// The lines of one sender come in order, between those of others.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Sender {
    pub host: String,
    pub program: Vec<u8>,
    pub process: u64,
}

pub struct Header<'a> {
    fields: Captures<'a>,
    /// What follows the header.
    rest: &'a [u8],
    is_syslog: bool,
}

impl Header<'_> {
    pub fn of_syslog(line: &[u8]) -> Option<Header<'_>> {
        let fields = HEADER.captures(line)?;
        Some(Header { rest: &line[fields.get_match().end()..], fields, is_syslog: true })
    }

    pub fn of_container(line: &[u8]) -> Option<Header<'_>> {
        /// A point and microseconds. A container's runtime writes nanoseconds.
        const MYSQL_FRACTION_BYTES: usize = 7;
        let fields = CONTAINER_HEADER.captures(line)?;
        // An entry of MySQL's error log starts with such a time of its own.
        let has_mysql_fraction = fields.name("fraction").is_some_and(|found| found.len() == MYSQL_FRACTION_BYTES);
        let own_time = fields.name("iso").filter(|time| has_mysql_fraction && is_error_log(&line[time.start()..]));
        let text_start = own_time.map_or(fields.get_match().end(), |time| time.start());
        Some(Header { rest: &line[text_start..], fields, is_syslog: false })
    }
}

impl<'a> Header<'a> {
    fn field(&self, names: &[&str]) -> Option<&'a [u8]> {
        names.iter().find_map(|name| self.fields.name(name)).map(|field| field.as_bytes())
    }

    fn number(&self, names: &[&str]) -> Option<u64> {
        leading(integer, self.field(names)?)
    }

    fn program(&self) -> &'a [u8] {
        self.field(&["program", "program5424", "tag"]).unwrap_or_default()
    }

    pub fn sender(&self) -> Sender {
        // RFC 5424 writes a dash for no host.
        let host =
            self.field(&["host", "host5424", "tagged_host", "pod"]).filter(|&host| host != b"-").unwrap_or_default();
        Sender {
            host: String::from_utf8_lossy(host).into_owned(),
            program: self.program().to_vec(),
            process: self.number(&["process", "process5424"]).unwrap_or(0),
        }
    }

    /// `syslog_ident` can be anything, so the mark counts as well as the name.
    pub fn is_from_postgres(&self) -> bool {
        let has_its_name = self.program().starts_with(b"postgres") || self.program() == b"postmaster";
        self.is_syslog && (has_its_name || self.field(&["piece", "heroku", "heroku5424"]).is_some())
    }

    /// Whether the text starts with `[5]` or `[5-1]`.
    pub fn has_mark(&self) -> bool {
        self.field(&["mark"]).is_some()
    }

    /// The numbers of the message and of its piece, in PostgreSQL's `[5-1]`.
    pub fn numbers(&self) -> Option<(u64, u64)> {
        self.number(&["message"]).zip(self.number(&["piece"]))
    }

    /// What follows the header. rsyslog writes control characters in octal, and journalctl a tab as eight spaces.
    pub fn text(&self) -> Vec<u8> {
        static CONTROL: LazyLock<Regex> = LazyLock::new(|| Regex::new("#01[125]|^ {8}").expect("a valid pattern"));
        let byte = |found: &Captures| [if found[0][0] == b'#' { 8 + found[0][3] - b'0' } else { b'\t' }];
        if self.is_syslog { CONTROL.replace_all(self.rest, byte).into_owned() } else { self.rest.to_vec() }
    }

    pub fn time(&self, clock: &mut Clock, now: jiff::Timestamp) -> (Option<Stamp>, Assumed) {
        if let Some(iso) = self.field(&["iso"]) {
            return (clock.read(iso).map(|(_, time)| time), Assumed { zone: clock.assumed_zone, ..Assumed::default() });
        }
        if !self.is_syslog {
            return Default::default();
        }
        let text = |name| String::from_utf8_lossy(&self.fields[name]);
        let month = MONTHS.find(&*text("month")).map_or(0, |at| at / 3 + 1);
        // The log's zone may be up to a day ahead of this machine's.
        let latest = now + jiff::SignedDuration::from_hours(24);
        let this_year = latest.to_zoned_datetime(jiff::tz::TimeZone::UTC).year();
        let in_year = |year| Some(clock.read(format!("{year}-{month}-{} {}", text("day"), text("time")).as_bytes())?.1);
        let time =
            [this_year, this_year - 1].into_iter().filter_map(in_year).find(|time| time.us <= latest.as_microsecond());
        (time, Assumed { zone: true, year: true, ..Assumed::default() })
    }
}

pub fn starts_with_year(text: &[u8]) -> bool {
    matches!(text, [b'1' | b'2', _, _, _, b'-', ..])
}

/// A line with a header of another form, or a remark of journalctl's, which is no loss.
pub fn is_foreign(line: &[u8]) -> bool {
    starts_with_year(line)
        || line.starts_with(b"-- ")
        || line.starts_with(b"<")
        || line.get(..3).is_some_and(|month| MONTHS.as_bytes().chunks(3).any(|known| known == month))
}
