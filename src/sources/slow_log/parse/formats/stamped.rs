//! Lines behind a collector's own time: CloudWatch's export to S3, `docker logs -t`, and Kubernetes' node files.

use std::io::{self, BufRead};
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::sources::slow_log::parse::clock::Clock;
use crate::sources::slow_log::parse::event::Skip;
use crate::sources::slow_log::parse::export::order::chronological;
use crate::sources::slow_log::parse::export::{Entries, Entry, numbered_lines};
use crate::sources::slow_log::parse::innodb::{is_error_log, starts_deadlock};
use crate::sources::slow_log::parse::postgres::language::find_label;
use crate::sources::slow_log::parse::text::lines;
use crate::sources::slow_log::parse::{Decoder, Format, Options};

pub static FORMAT: Format = Format { name: "stamped", detect, decoder: Decoder::Wrapped(entries) };

/// CloudWatch's limit.
const MAX_EVENT_BYTES: usize = 1 << 20;

static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d) (?:std(?:out|err) [FP] )?")
        .expect("a valid pattern")
});

fn detect(sample: &[u8], _: &Options) -> Option<usize> {
    let is_log = |text: &[u8]| {
        text.starts_with(b"# ")
            || text.ends_with(b"started with:")
            || text.starts_with(b"{\"")
            // The error log's own time looks like a collector's, so here a second one must follow.
            || (starts_deadlock(text) && (is_error_log(text) || text.starts_with(b"TRANSACTION ")))
            || find_label(text).is_some_and(|found| found.has_two_spaces)
    };
    lines(sample)
        .find(|(_, line)| STAMP.find(line).is_some_and(|stamp| is_log(&line[stamp.end()..])))
        .map(|(offset, _)| offset)
}

fn entries<'a>(source: Box<dyn BufRead + Send + 'a>, _: &'a Options) -> io::Result<Entries<'a>> {
    let mut clock = Clock::new(None);
    let mut lines = numbered_lines(source).peekable();
    Ok(chronological(std::iter::from_fn(move || {
        let (line, mut text) = match lines.next()? {
            Ok((line, Some(text))) => (line, text),
            Ok((line, None)) => return Some(Ok(Entry::skipped(line, Skip::TooLarge))),
            Err(error) => return Some(Err(error)),
        };
        let stamp: Vec<u8> = text.drain(..STAMP.find(&text).map_or(0, |stamp| stamp.end())).collect();
        // Kubernetes marks the pieces of a long line, all but the last.
        if stamp.ends_with(b" P ") {
            text.pop_if(|last| *last == b'\n');
        }
        // CloudWatch stamps only an event's first line. A growing file may end inside a stamp.
        let goes_on = |more: &Vec<u8>| !STAMP.is_match(more) && (more.ends_with(b"\n") || !more.starts_with(b"2"));
        while text.len() < MAX_EVENT_BYTES
            && let Some(Ok((_, Some(more)))) =
                lines.next_if(|next| matches!(next, Ok((_, Some(more))) if goes_on(more)))
        {
            text.extend(more);
        }
        let time = clock.read(&stamp).map(|(_, time)| time);
        Some(Ok(Entry { line, text, time, stated_us: time.map(|time| time.us), ..Entry::default() }))
    })))
}
