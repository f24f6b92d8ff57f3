//! Which format a log is in, from a sample of its start.

use super::{FORMATS, Format, Options, formats, text};

/// The format that shows first in `sample`. A statement's text can imitate any format, but only inside a record.
pub fn detect(sample: &[u8], options: &Options, allowed: impl Fn(&Format) -> bool) -> Option<&'static Format> {
    const ENVELOPE_SAMPLE_BYTES: usize = 1 << 18;
    let (offset, format) = first_shown(sample, options, &allowed)?;
    if offset > 0 || !format.is_native() {
        return Some(format);
    }
    // A slice that starts inside a line has lost that line's envelope. The lines after it still have theirs.
    let rest = text::split_line(&sample[..sample.len().min(ENVELOPE_SAMPLE_BYTES)]).1;
    let later = first_shown(&[b"(cut)\n", rest].concat(), options, &allowed).map(|(_, later)| later);
    later.filter(|later| !later.is_native() && later.name != formats::TABLE.name).or(Some(format))
}

fn first_shown(
    sample: &[u8],
    options: &Options,
    allowed: impl Fn(&Format) -> bool,
) -> Option<(usize, &'static Format)> {
    // Enough to hold the records that a detector reads past a line.
    const MARGIN_BYTES: usize = 1 << 14;
    let mut first = None;
    let mut sample = sample;
    // Later formats are the common ones, and their early match spares the others a search of the whole sample.
    for &format in FORMATS.iter().rev().filter(|format| allowed(format)) {
        if let Some(offset) =
            (format.detect)(sample, options).filter(|&offset| first.is_none_or(|(best, _)| offset <= best))
        {
            first = Some((offset, format));
            let lines_end = offset + text::lines(&sample[offset..]).nth(2).map_or(MARGIN_BYTES, |(start, _)| start);
            sample = &sample[..sample.len().min(lines_end)];
        }
    }
    first
}

/// Whether the first line goes on, after a carriage return, as it began. It would pass for one long record.
pub fn has_lines_ended_by_cr(sample: &[u8], format: &Format) -> bool {
    let line = text::split_line(sample).0;
    let mut further_parts = line.split(|&byte| byte == b'\r').skip(1);
    match format.name {
        // JSON takes a carriage return for a space.
        name if name == formats::JSON.name => false,
        // The lines of these do not start as the first does.
        name if name == formats::TABLE.name || name == formats::INNODB.name => {
            further_parts.any(|part| !part.is_empty())
        }
        _ => line.first_chunk::<5>().is_some_and(|start| further_parts.any(|part| part.starts_with(start))),
    }
}

/// Whether a text too short to show its format could be the start of a server's first record.
pub fn opens_unfinished_record(text: &[u8]) -> bool {
    // By then every format has shown itself.
    const MAX_OPENING_BYTES: usize = 1024;
    if text.len() > MAX_OPENING_BYTES {
        return false;
    }
    let is_one_line = !text.contains(&b'\n');
    let starts_with_date = matches!(text, [b'2', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-', ..]);
    (is_one_line && starts_with_date)
        || (text::lines(text).count() <= 3 && (text.starts_with(b"# Time: ") || text.starts_with(b"# User@Host: ")))
}
