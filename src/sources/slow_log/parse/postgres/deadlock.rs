//! The statements in the detail of a deadlock.
//!
//! The detail lists the cycle, with a line such as `Process 7 waits for ...` for each process. Then comes
//! `Process 7: update ...` for each, in the same order. The server escapes nothing and cuts long statements, even inside
//! a string. So a line of a string can look like the next side, and reading it as SQL would show the string's text.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::engine::Engine;
use crate::sources::slow_log::parse::text::{integer, leading, lines};
use crate::sql::{Lexer, Token};

/// The start of a side, or a line of a string that looks like one.
struct Heading {
    process: Option<u64>,
    range: Range<usize>,
}

/// Each side's statement, the victim's first. It ends early where it cannot tell a side from a string.
pub fn statements(detail: &[u8]) -> Vec<&[u8]> {
    let headings = headings(detail);
    let Some(first) = headings.first() else { return Vec::new() };
    let cycle: Vec<u64> = lines(&detail[..first.range.start]).filter_map(|(_, line)| first_number(line)).collect();
    // A cycle has two processes at least. With fewer the list was cut, and any heading may be the next.
    let is_cycle_known = cycle.len() > 1;
    let mut statements = Vec::new();
    let mut start = first.range.end;
    loop {
        let next_process = cycle.get(statements.len() + 1).copied();
        let mut candidates = headings
            .iter()
            .filter(|heading| heading.range.start >= start && (!is_cycle_known || heading.process == next_process));
        let Some(next) = candidates.next() else {
            // If a side is missing here, the text after any other heading may be a later side.
            let later = headings.iter().find(|heading| heading.range.start >= start && next_process.is_some());
            statements.push(detail[start..later.map_or(detail.len(), |heading| heading.range.start)].trim_ascii());
            return statements;
        };
        let statement = detail[start..next.range.start].trim_ascii();
        statements.push(statement);
        let is_only_candidate = is_cycle_known && candidates.next().is_none();
        if !(is_only_candidate || ends_in_code(statement)) {
            return statements;
        }
        start = next.range.end;
    }
}

fn headings(detail: &[u8]) -> Vec<Heading> {
    /// Far more than any cycle has. It bounds the work on a string that is full of such lines.
    const MAX_HEADINGS: usize = 256;
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        let process = "Process|进程|プロセス|Prozess|Processus|Процесс|Proceso";
        Regex::new(&format!(r"(?m)^\t?(?:{process}) ?[0-9]+ ?: ?")).expect("a valid pattern")
    });
    let found = HEADING.find_iter(detail).take(MAX_HEADINGS + 1);
    let mut headings: Vec<Heading> =
        found.map(|found| Heading { process: first_number(found.as_bytes()), range: found.range() }).collect();
    // No heading is known to be the only one of its process unless all were seen.
    if headings.len() > MAX_HEADINGS {
        headings.clear();
    }
    headings
}

fn first_number(line: &[u8]) -> Option<u64> {
    leading(integer, &line[line.iter().position(u8::is_ascii_digit)?..])
}

/// Whether what follows `statement` is surely outside any string, quoted name and comment.
fn ends_in_code(statement: &[u8]) -> bool {
    let closed = [statement, b"\n;"].concat();
    let mut lexer = Lexer::new(&closed, Engine::Postgres);
    let is_end_seen = std::iter::from_fn(|| Some((lexer.next()?, lexer.offset()))).last();
    is_end_seen == Some((Token::Symbol(b";"), closed.len())) && !lexer.doubts_quotes()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `sides` is the detail after the cycle of `processes`. Returns the normalised statements.
    fn read(processes: &[u32], sides: &str) -> Vec<String> {
        let waits = |process| format!("Process {process} waits for ShareLock on transaction 5.\n\t");
        let detail = processes.iter().map(waits).collect::<String>() + &sides.replace('\n', "\n\t");
        statements(detail.as_bytes()).into_iter().map(|sql| crate::sql::normalise(sql, Engine::Postgres)).collect()
    }

    #[test]
    fn a_line_of_a_string_is_no_side() {
        for quote in ["'", "$$", "$x$"] {
            let fake = |process: u32| format!("select {quote}a\nProcess {process}: hush{quote}");
            for process in [7, 10, 11] {
                let last = read(&[10, 11], &format!("Process 10: select a\nProcess 11: {}", fake(process)));
                assert_eq!(last, ["select a", "select ?"], "{quote} {process}");
                for cycle in [&[10, 11][..], &[10], &[]] {
                    let first = read(cycle, &format!("Process 10: {}\nProcess 11: select b", fake(process)));
                    let is_told_apart = cycle.len() == 2 && process != 11;
                    assert_eq!(first, ["select ?", "select b"][..1 + usize::from(is_told_apart)], "{quote} {process}");
                }
            }
        }
    }

    #[test]
    fn a_side_that_is_cut_inside_a_string_does_not_swallow_the_next() {
        let sides = "Process 1: select 'cut\nProcess 2: select 'hush', 'cut\nProcess 3: select 'hush', c";
        assert_eq!(read(&[1, 2, 3], sides), ["select ?", "select ?, ?", "select ?, c"]);
        assert_eq!(read(&[1, 4, 3], sides), ["select ?"]);
    }
}
