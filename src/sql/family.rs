//! A statement's family: its normalised text with `#` for each name, or part of a name, that a program generated.

use std::borrow::Cow;

use super::lexer::{Lexer, Token};
use super::lookup::offset_in;
use super::tables::TableUse;
use crate::engine::Engine;

/// `tables` are those that the statement names. Numbers are folded only in their names, as in a column's name they
/// carry meaning.
pub fn family<'a>(normalised: &'a str, tables: &[TableUse], engine: Engine) -> Cow<'a, str> {
    let mut tokens = Lexer::new(normalised.as_bytes(), engine).peekable();
    let names_handle = tokens.peek().is_some_and(|first| HANDLE_VERBS.iter().any(|verb| first.is_named(verb)));
    if !names_handle && !normalised.bytes().any(|byte| byte.is_ascii_digit()) {
        return normalised.into();
    }
    let mut folded = String::with_capacity(normalised.len());
    let mut copied = 0;
    let mut handle_follows = names_handle;
    for name in tokens.filter_map(Token::name) {
        let start = offset_in(normalised.as_bytes(), name);
        let Some(text) = normalised.get(start..start + name.len()) else { continue };
        let is_table = tables.iter().any(|table| table.name == name || table.qualifier == Some(name));
        let new = match handle_follows && !HANDLE_VERBS.contains(&text) && !HANDLE_WORDS.contains(&text) {
            true => {
                handle_follows = false;
                "#".into()
            }
            false if name.iter().any(u8::is_ascii_digit) => folded_name(text, is_table),
            false => continue,
        };
        folded.extend([&normalised[copied..start], &new]);
        copied = start + name.len();
    }
    (folded + &normalised[copied..]).into()
}

/// These open a statement that names a savepoint, a cursor or a prepared statement.
const HANDLE_VERBS: [&str; 9] =
    ["savepoint", "release", "rollback", "declare", "fetch", "move", "close", "prepare", "deallocate"];
/// These can come before that name, or stand in place of it.
const HANDLE_WORDS: [&str; 20] = [
    "to",
    "work",
    "transaction",
    "prepared",
    "and",
    "no",
    "chain",
    "next",
    "prior",
    "first",
    "last",
    "absolute",
    "relative",
    "all",
    "forward",
    "backward",
    "from",
    "in",
    "global",
    "local",
];

fn folded_name(name: &str, is_table: bool) -> String {
    let mut parts: Vec<Cow<str>> = name
        .split(['_', '-'])
        .enumerate()
        .map(|(position, part)| match part {
            _ if is_random(part) && (position > 0 || is_table) => "#".into(),
            _ if position > 1 && part.len() == 4 && is_hex(part) && name.contains('-') => "#".into(),
            _ if is_table => without_number(part, position),
            _ => part.into(),
        })
        .collect();
    // The parts of a date or a UUID are one generated suffix, however many there are.
    parts.dedup_by(|next, last| last.ends_with('#') && next == "#");
    if parts.iter().any(|part| part.ends_with('#')) { parts.join("_") } else { name.to_owned() }
}

fn is_hex(part: &str) -> bool {
    part.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A hash, or letters and digits that alternate as no word's do.
fn is_random(part: &str) -> bool {
    const LEAST_HASH_CHARS: usize = 8;
    const LEAST_RANDOM_CHARS: usize = 6;
    const LEAST_ALTERNATIONS: usize = 3;
    let alternations =
        part.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit()).count();
    (part.len() >= LEAST_HASH_CHARS && is_hex(part) && part.bytes().any(|byte| byte.is_ascii_digit()))
        || (part.len() >= LEAST_RANDOM_CHARS && alternations >= LEAST_ALTERNATIONS)
}

/// Folds `0042`, `p20260304` and `orders17`, but not `v2`, `s3`, `oauth2` or `sha256`.
fn without_number(part: &str, position: usize) -> Cow<'_, str> {
    /// A shorter word with one digit is usually a name or a version.
    const LEAST_STEM_CHARS: usize = 4;
    const NUMBERED_NAMES: [&str; 9] = ["oauth", "sha", "utf", "ipv", "base", "iso", "crc", "saml", "v"];
    let stem = part.trim_end_matches(|character: char| character.is_ascii_digit());
    let digits = part.len() - stem.len();
    let is_partition = position > 0 && ["", "p", "y", "m", "d", "q", "w"].contains(&stem);
    let is_shard = !NUMBERED_NAMES.contains(&stem) && (digits > 1 || stem.len() >= LEAST_STEM_CHARS);
    if digits > 0 && (is_partition || is_shard) { format!("{stem}#").into() } else { part.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(sql: &str) -> String {
        family(sql, &crate::sql::tables(sql, Engine::Postgres), Engine::Postgres).into_owned()
    }

    #[test]
    fn generated_names_are_folded() {
        for (sql, expected) in [
            ("select orders_0042.a from orders_0042", "select orders_#.a from orders_#"),
            (
                "select a from tenant_7.log_2026_03 join t42 join sbtest1",
                "select a from tenant_#.log_# join t# join sbtest#",
            ),
            ("select a from events_p20260304, m_y2026m03", "select a from events_p#, m_#"),
            ("drop table tmp_93b885adfe0da08", "drop table tmp_#"),
            (
                "create temp table \"job_550e8400-e29b-41d4-a716-446655440000\" (a int)",
                "create temp table \"job_#\" (a int)",
            ),
            ("rollback to savepoint active_record_1", "rollback to savepoint #"),
            ("declare c_x cursor for select a from t_1", "declare # cursor for select a from t_#"),
            ("fetch forward ? from crsr", "fetch forward ? from #"),
        ] {
            assert_eq!(of(sql), expected);
        }
    }

    #[test]
    fn digits_that_carry_meaning_are_kept() {
        for sql in [
            "select address1, line_2, md5(a) from oauth2_token, s3_objects, orders_v2, i18n, k8s_pods",
            "rollback",
            "close all",
        ] {
            assert_eq!(of(sql), sql);
        }
    }
}
