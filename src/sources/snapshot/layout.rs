//! Finds the records in a line, whatever a client has put around them or done to their quotes.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// A record, after a table's border, a row's number or the column's name. A CSV file has it in quotes.
static CELL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?x) ^ [\ |\t]* (?: "?\d+"? [,;\ |\t]+ )? (?: "?qrtz_digest_snapshot"? \ * [:|] \ * )?
           (?: (?<bare> \{ .* "qrtz" \ ? : .*? ) | " (?<quoted> \{ .* qrtz .* \} ) " ) [,;\ |\t]* $"#,
    )
    .expect("a valid pattern")
});
/// The content of an XML or HTML element. `mysql --html` prints a whole table on one line.
static ELEMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<(?i:td|field)\b[^<>]*>(?<content>\{[^<]*)").expect("a valid pattern"));
/// `&amp;` comes last, so that what it gives is not read again.
const ENTITIES: [(&str, &str); 5] = [("&quot;", "\""), ("&lt;", "<"), ("&gt;", ">"), ("&nbsp;", " "), ("&amp;", "&")];

/// The JSON of each record in the line. One that is cut off may be among them.
pub(super) fn records(line: &str) -> Vec<Cow<'_, str>> {
    let Some(cell) = CELL.captures(line) else {
        return ELEMENT.captures_iter(line).map(|element| without_entities(&element["content"]).into()).collect();
    };
    let quoted = cell.name("quoted").map(|quoted| unquoted(quoted.as_str()));
    quoted.or_else(|| Some(cell.name("bare")?.as_str().into())).into_iter().collect()
}

/// Whether a line without a record has the remains of one: it is cut, or follows other text.
pub(super) fn has_broken_record(line: &str) -> bool {
    line.contains("\"qrtz\"") || line.trim_start_matches([' ', '|', '"']).starts_with("{\"")
}

fn without_entities(content: &str) -> String {
    ENTITIES.iter().fold(content.to_owned(), |text, (entity, character)| text.replace(entity, character))
}

/// Tools double the quotes in a cell, put a backslash before them, or leave them as they are.
fn unquoted(cell: &str) -> Cow<'_, str> {
    if cell.starts_with("{\"\"") {
        cell.replace("\"\"", "\"").into()
    } else if cell.starts_with("{\\\"") {
        serde_json::from_str::<String>(&format!("\"{cell}\"")).map_or(cell.into(), Cow::from)
    } else {
        cell.into()
    }
}
