//! Finds a dump's statements among whatever else a client printed.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

pub enum Landmark<'a> {
    /// A statement that may define or change a table, by its offset in the dump.
    Statement {
        start: usize,
    },
    Database(&'a str),
    /// The first schema of PostgreSQL's `search_path`.
    Schema(&'a str),
}

/// `SHOW CREATE TABLE` puts its statement after a label, a tab or a border. The last two lines match the start of what is
/// passed over: comments, rows, and the bodies of routines.
static LANDMARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?imx)
        (?: ^\ *Create\ (?:Table|View): | ^ | ; | \| | \t ) \ *
        (?<statement> (?:/\*![0-9]+\ )? (?: CREATE | ALTER\s+(?:IGNORE|ONLINE|TABLE|INDEX) | DROP | RENAME ) \s )
        | ^ (?: USE\s+ | \\c(?:onnect)?\s+ (?:-reuse-previous=on\ "dbname=')? | --\ Host:.*\ Database:\ ) [`"]? (?<database> [^`"';\s]+ )
        | ^ SET\s+search_path\s*(?:=|TO)\s* ["']? (?<schema> [^"',;\s]+ )
        | ^ \ * (?<line> -- | INSERT\ INTO\ \S+\ VALUES\ \( ) | ^ \ * (?<comment> /\*[^!] )
        | ^ (?<rows> COPY\ .*\ FROM\ stdin; ) | ^ (?<routine> DELIMITER\ ;; ) | (?-u:\b)AS\s+ (?<body_quote> \$[a-z0-9_]*\$ )"#,
    )
    .expect("a valid pattern")
});
/// `mysql -B` prints a statement on one line, with its line breaks and backslashes escaped.
static ESCAPED_STATEMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"CREATE TABLE [^\n(]*\(\\n.*").expect("a valid pattern"));

/// Lines may end in CR alone, and a dump copied from a web page has no-break spaces.
static UNUSUAL_TEXT: LazyLock<Regex> = LazyLock::new(|| Regex::new("\r\n?|\u{a0}").expect("a valid pattern"));

/// A dump with its data can be large, so it is copied only if something in it changes.
pub fn cleaned(dump: &str) -> Cow<'_, str> {
    let dump = UNUSUAL_TEXT.replace_all(dump, |found: &Captures| if found[0].starts_with('\r') { "\n" } else { " " });
    let unescaped = |found: &Captures| {
        Vec::from_iter(found[0].split(r"\\").map(|piece| piece.replace(r"\n", " "))).join(r"\") + ";"
    };
    match ESCAPED_STATEMENT.replace_all(&dump, unescaped) {
        Cow::Owned(changed) => changed.into(),
        Cow::Borrowed(_) => dump,
    }
}

pub fn find(dump: &str) -> Vec<Landmark<'_>> {
    let mut landmarks = Vec::new();
    let mut offset = 0;
    while let Some(found) = LANDMARK.captures_at(dump, offset) {
        offset = found.get_match().end();
        let text = |group| found.name(group).map(|part| part.as_str());
        landmarks.extend(found.name("statement").map(|statement| Landmark::Statement { start: statement.start() }));
        landmarks.extend(text("database").map(Landmark::Database));
        landmarks.extend(text("schema").map(Landmark::Schema));
        let endings = [("line", "\n"), ("comment", "*/"), ("rows", "\n\\."), ("routine", "\nDELIMITER ;")];
        let ending = endings.into_iter().find_map(|(group, ending)| text(group).map(|_| ending));
        if let Some(ending) = ending.or(text("body_quote")) {
            // The pattern has taken a comment's first character, which can be the start of its end.
            let from = found.name("comment").map_or(offset, |comment| comment.start() + "/*".len());
            let unended = if ending == "\n" { dump.len() } else { offset };
            offset = dump[from..].find(ending).map_or(unended, |length| from + length + ending.len());
        }
    }
    landmarks
}
