//! A server's own log, passed to syslog line by line by Patroni, systemd or a file reader. The sender's name can be
//! anything, and it writes lines of its own too, so only the text tells what a line is.

use super::header::starts_with_year;
use crate::engine::Engine;
use crate::sources::slow_log::parse::innodb::{is_error_log, is_innodb_entry, starts_deadlock};
use crate::sources::slow_log::parse::postgres::language::{Label, find_label};
use crate::sources::slow_log::parse::postgres::message::holds_sql;

#[derive(PartialEq)]
pub enum Role {
    Starts(Engine),
    Continues,
    /// It is no part of the log, and ends the sender's message.
    Foreign,
}

/// `open` is the engine and the text so far of the sender's last message, if it may go on.
pub fn role(text: &[u8], open: Option<(Engine, &[u8])>) -> Role {
    match open {
        Some((Engine::MySql, so_far)) => after_mysql(text, so_far),
        Some((Engine::Postgres, _)) => after_postgres(text),
        None if starts_mysql_record(text) => Role::Starts(Engine::MySql),
        None if shows_postgres(text) => Role::Starts(Engine::Postgres),
        None => Role::Foreign,
    }
}

/// Only the server writes exactly two spaces after a label.
fn label_and_text(line: &[u8]) -> Option<(Label, &[u8])> {
    let found = find_label(line).filter(|found| found.has_two_spaces)?;
    Some((found.label, &line[found.text_start..])).filter(|(_, text)| !text.starts_with(b" "))
}

/// A client prints the server's errors with the same labels, but without a time.
fn shows_postgres(line: &[u8]) -> bool {
    label_and_text(line).is_some_and(|(label, text)| {
        matches!(label, Label::Log | Label::Error) && (starts_with_year(line) || holds_sql(text))
    })
}

fn after_postgres(line: &[u8]) -> Role {
    match label_and_text(line) {
        Some((label, _)) if !label.is_follow_up() => Role::Starts(Engine::Postgres),
        None if starts_with_year(line) => Role::Foreign,
        _ => Role::Continues,
    }
}

pub fn starts_mysql_record(line: &[u8]) -> bool {
    let is_banner = line.ends_with(b"started with:") && memchr::memmem::find(line, b", Version: ").is_some();
    is_banner || line.starts_with(b"# Time: ") || line.starts_with(b"# User@Host: ") || starts_deadlock(line)
}

fn after_mysql(line: &[u8], so_far: &[u8]) -> Role {
    let so_far = so_far.trim_ascii_end();
    let follows_time = so_far.starts_with(b"# Time: ") && !so_far.contains(&b'\n');
    let follows_heading = so_far.ends_with(b") TRANSACTION:") || line.starts_with(b"*** ");
    match () {
        () if starts_mysql_record(line) && !follows_time && !follows_heading => Role::Starts(Engine::MySql),
        () if is_error_log(line) && !is_innodb_entry(line) => Role::Foreign,
        () => Role::Continues,
    }
}

/// Whether the message that starts with `line` gives no time by itself.
pub fn needs_time(line: &[u8]) -> bool {
    !(starts_with_year(line) || line.starts_with(b"# ") || line.ends_with(b"started with:"))
}
