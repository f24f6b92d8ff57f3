//! Lines behind a collector's own time: CloudWatch's export to S3, `docker logs -t`, and Kubernetes' node files.

use std::io::{self, BufRead};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Entries, Entry, numbered_lines};
use crate::parse::clock::Clock;
use crate::parse::event::Skip;
use crate::parse::postgres::find_label;
use crate::parse::text::lines;
use crate::parse::{Format, Options, Reading};

pub static FORMAT: Format = Format { name: "stamped", detect, reading: Reading::Wrapped(entries) };

static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d) (?:std(?:out|err) [FP] )?")
        .expect("a valid pattern")
});

fn detect(sample: &[u8], _: &Options) -> Option<usize> {
    let is_log = |text: &[u8]| {
        text.starts_with(b"# ")
            || text.starts_with(b"{\"")
            || find_label(text).is_some_and(|found| found.has_two_spaces)
    };
    lines(sample)
        .find(|(_, line)| STAMP.find(line).is_some_and(|stamp| is_log(&line[stamp.end()..])))
        .map(|(offset, _)| offset)
}

fn entries<'a>(source: Box<dyn BufRead + Send + 'a>, _: &'a Options) -> io::Result<Entries<'a>> {
    let mut clock = Clock::new(None);
    Ok(Box::new(numbered_lines(source).map(move |line| {
        let (line, text) = line?;
        let Some(mut text) = text else { return Ok(Entry::skipped(line, Skip::TooLarge)) };
        let stamp: Vec<u8> = text.drain(..STAMP.find(&text).map_or(0, |stamp| stamp.end())).collect();
        // Kubernetes marks the pieces of a long line, all but the last.
        if stamp.ends_with(b" P ") {
            text.pop();
        }
        Ok(Entry { line, text, time: clock.read(&stamp).map(|(_, time)| time), ..Entry::default() })
    })))
}
