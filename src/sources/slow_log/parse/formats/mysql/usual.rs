//! The header that MySQL writes by default from 5.7 on, read in one straight pass.
//!
//! Most large logs have no other, and this spares them the tests with which `Header` allows for every dialect.

use crate::simd::positions;
use crate::sources::slow_log::parse::clock::Clock;
use crate::sources::slow_log::parse::event::Event;
use crate::sources::slow_log::parse::text::{Cursor, decimal, integer, skip_spaces};

const HEADER_LINES: u64 = 3;

/// For any other header it returns `None`, and leaves `cursor` where it was.
#[inline(always)]
pub fn read_header<'a>(cursor: &mut Cursor<'a>, clock: &mut Clock) -> Option<Event<'a>> {
    let time = cursor.rest.strip_prefix(b"# Time: ").filter(|time| time.get(4) == Some(&b'-'))?;
    let (rest, end) = clock.read(time)?;
    let (rest, user, client) = account(rest.strip_prefix(b"\n# User@Host: ")?)?;
    let (rest, session) = integer(skip_spaces(rest.strip_prefix(b"  Id: ")?)).ok()?;
    let (rest, duration_us) = decimal::<6>(rest.strip_prefix(b"\n# Query_time: ")?).ok()?;
    let (rest, lock_us) = decimal::<6>(rest.strip_prefix(b"  Lock_time: ")?).ok()?;
    let (rest, sent) = integer(rest.strip_prefix(b" Rows_sent: ")?).ok()?;
    let (rest, examined) = integer(rest.strip_prefix(b"  Rows_examined: ")?).ok()?;
    let body = rest.strip_prefix(b"\n").filter(|body| body.starts_with(b"SET ") || body.starts_with(b"use "))?;
    let line = cursor.line;
    *cursor = Cursor { rest: body, line: line + HEADER_LINES };
    let end = Some(end);
    let lock_us = Some(lock_us);
    let rows_sent = Some(sent);
    let rows_examined = Some(examined);
    Some(Event { line, end, user, client, session, duration_us, lock_us, rows_sent, rows_examined, ..Event::default() })
}

/// Reads `account[login] @ hostname [address]`, and returns what follows, the user and the client.
#[inline(always)]
pub fn account(text: &[u8]) -> Option<(&[u8], &[u8], &[u8])> {
    let mut marks = positions(text, |lanes| lanes.is(b'[') | lanes.is(b']') | lanes.is(b'\n'));
    let mut next = |bracket: u8| marks.next().filter(|&at| text[at] == bracket);
    let login = next(b'[')? + 1;
    let login_end = next(b']')?;
    let address = next(b'[')? + 1;
    let address_end = next(b']')?;
    let host = text[login_end..address - 1].strip_prefix(b"] @ ").filter(|_| login < login_end)?;
    let client = if address == address_end { host.trim_ascii() } else { &text[address..address_end] };
    Some((&text[address_end + 1..], &text[login..login_end], client))
}

#[cfg(test)]
mod tests {
    use super::super::header::Header;
    use super::*;

    const RECORD: &[u8] = b"# Time: 2025-03-04T01:02:03.456789+08:00\n\
        # User@Host: app[app] @ web-1 [192.0.2.17]  Id:    42\n\
        # Query_time: 12.000048  Lock_time: 0.000003 Rows_sent: 7  Rows_examined: 123456789\n\
        SET timestamp=1741021323;\nSELECT 1;\n";

    /// Asserts that `Header` reads the same, and says whether the header was a usual one.
    fn is_read_alike(text: &[u8]) -> bool {
        let mut cursor = Cursor::new(text);
        let mut other_cursor = Cursor::new(text);
        let mut other = Event::default();
        let Some(event) = read_header(&mut cursor, &mut Clock::new(None)) else { return false };
        assert!(Header::read(&mut other_cursor, &mut other, &mut Clock::new(None)).has_duration);
        let results =
            [(event, cursor), (other, other_cursor)].map(|(event, at)| format!("{event:?}{}{:?}", at.line, at.rest));
        assert_eq!(results[0], results[1], "{}", text.escape_ascii());
        true
    }

    #[test]
    fn whatever_it_reads_the_general_reader_reads_alike() {
        assert!(is_read_alike(RECORD));
        for at in 0..RECORD.len() {
            let (before, after) = RECORD.split_at(at);
            is_read_alike(before);
            for new in [&b""[..], b"0", b" ", b"\n", b"\r", b"[", b"]", b".", b";", b"#", b"\xff"] {
                is_read_alike(&[before, new, after].concat());
                is_read_alike(&[before, new, &after[1..]].concat());
            }
        }
    }
}
