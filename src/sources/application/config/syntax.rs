//! Tells a configuration file by its content, and turns it into names and texts.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use java_properties::{LineContent, PropertiesIter};
use regex::bytes::Regex;
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use super::document::{Document, File, MAX_NAME_BYTES, UNRESOLVED};
use crate::sources::application::{byte_pattern, pattern};

/// People write these files by hand, so a larger file is something else.
pub const MAX_BYTES: usize = 1 << 20;
/// No known setting has more parts to its name, so what lies deeper in a YAML file need not be named.
const MAX_NAME_PARTS: usize = 12;
/// No one divides a file into more parts. Each part adds to the cost of every lookup.
const MAX_DOCUMENTS: usize = 256;
/// No setting has a longer value. The bound keeps aliases from making a small file take much memory.
const MAX_ALIASED_BYTES: usize = 256;

/// After any comments, the first line sets something or starts a YAML document.
static OPENING: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern(r#"(?-u)\A(?:\s*[#!][^\n]*\n)*\s*(?:---|["']?%?[A-Za-z][\w.,\[\]"'-]*[ \t]*[=:])"#));
/// One of these words is in a key, and not just in a value, as the name of a database is.
static TOPIC: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern(r"(?im-u)^[^=:#\n]*(?:quartz|hikari|max-?(?:active|total))"));
static YAML_SECTION: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(r"(?m-u)^(?:spring|org|quartz|quarkus)[\w.-]*:[ \t]*(?:#[^\n]*)?\r?\n(?:\s*#[^\n]*\n)*\s*^[ \t]+\S")
});
static PROPERTY: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(r"(?m-u)^[ \t]*(?:%[\w,-]+\.)?(?:org\.quartz|quartz|spring|quarkus)\.[\w.\[\]-]+[ \t]*[=:]")
});
/// What Maven and Helm fill in. It is no valid YAML until they have. `@@platform@@` is Spring Boot's, and stays.
/// A template ends before the next `{{`, so that one which is never closed is not searched to the end again and again.
static TEMPLATE: LazyLock<regex::Regex> =
    LazyLock::new(|| pattern(r"(?<kept>@@\w+@@)|@[\w.-]+@|\{\{(?:[^{\n]|\{[^{\n])*?\}\}"));
static FILE_NAME: LazyLock<regex::Regex> =
    LazyLock::new(|| pattern(r"^(?:(?<usual>application|bootstrap|quartz)(?:-.*)?|.*)\.(?<ending>properties|ya?ml)$"));
static JSON_FILE_NAME: LazyLock<regex::Regex> = LazyLock::new(|| pattern(r"(?i-u)^appsettings[\w.-]*\.json$"));
/// A JSON object that is written on several lines, as no record of a log is.
static JSON_OPENING: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern(r"(?-u)\A(?:\xEF\xBB\xBF)?(?:\s*//[^\n]*\n)*\s*\{[ \t\r]*\n"));
static JSON_SECTION: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(r#"(?im-u)^[ \t]*"quartz(?:"\s*:\s*\{|\.(?:scheduler|jobStore|threadPool)\.\w+"\s*:)"#)
});
/// .NET allows comments and a comma before a closing bracket. A string is matched so that nothing inside it is.
/// A string or a comment that is never closed takes the rest of the text, which keeps the search linear.
static JSON_COMMENT: LazyLock<regex::Regex> =
    LazyLock::new(|| pattern(r#"(?s)(?<kept>"(?:[^"\\]|\\.)*(?:"|\\?\z))|//[^\n]*|/\*.*?(?:\*/|\z)"#));
static JSON_LAST_COMMA: LazyLock<regex::Regex> =
    LazyLock::new(|| pattern(r#"(?s)(?<string>"(?:[^"\\]|\\.)*(?:"|\\?\z))|,(?<end>\s*[}\]])"#));

#[derive(Clone, Copy)]
pub enum Syntax {
    Properties,
    Yaml,
    Json,
}

/// A parser's own message may quote the line, and with it a password. So only the line's number is kept.
#[derive(Debug)]
pub struct SyntaxError {
    pub line: usize,
}

/// Whether a text is the settings of a .NET program.
pub fn is_json(text: &[u8], file_name: &str) -> bool {
    JSON_FILE_NAME.is_match(file_name) || (JSON_OPENING.is_match(text) && JSON_SECTION.is_match(text))
}

impl Syntax {
    /// The name decides only where the content does not, as in a file that is damaged or has no key of Spring's.
    pub fn of(text: &[u8], file_name: &str) -> Option<Self> {
        let by_name = || {
            // Many tools have YAML files. Another one counts only if nothing in it could be of use, so that its syntax
            // cannot matter.
            let is_plain = |ending: &str| OPENING.is_match(text) && (ending == "properties" || !TOPIC.is_match(text));
            let name = FILE_NAME
                .captures(file_name)
                .filter(|name| name.name("usual").is_some() || is_plain(&name["ending"]))?;
            Some(if &name["ending"] == "properties" { Self::Properties } else { Self::Yaml })
        };
        match () {
            () if is_json(text, file_name) => Some(Self::Json),
            () if !OPENING.is_match(text) => by_name(),
            () if YAML_SECTION.is_match(text) => Some(Self::Yaml),
            // YAML may have dotted keys too, and then quotes and comments are not part of a value.
            () if PROPERTY.is_match(text) && file_name.ends_with("ml") && !text.contains(&b'=') => Some(Self::Yaml),
            () => PROPERTY.is_match(text).then_some(Self::Properties).or_else(by_name),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Properties => "properties",
            Self::Yaml => "yaml",
            Self::Json => "json",
        }
    }

    pub fn read(self, text: &[u8]) -> Result<File, SyntaxError> {
        let documents = match self {
            Self::Properties => properties(text),
            Self::Yaml => yaml(&without_templates(&String::from_utf8_lossy(text))),
            Self::Json => json(&String::from_utf8_lossy(text)),
        };
        let is_unread = documents.is_err();
        // Any other file has no setting of Quartz's or a pool's, so it is no error if it cannot be read.
        let documents = if TOPIC.is_match(text) { documents? } else { documents.unwrap_or_default() };
        let mut documents: Vec<Document> = documents.into_iter().flat_map(Document::with_profiles_apart).collect();
        if documents.len() > MAX_DOCUMENTS {
            documents.truncate(MAX_DOCUMENTS);
            documents.push(Document::unknown());
        }
        Ok(File { documents, is_json: matches!(self, Self::Json), is_unread })
    }
}

fn without_templates(text: &str) -> String {
    let filled = |found: &regex::Captures| found.name("kept").map_or(UNRESOLVED, |kept| kept.as_str()).to_owned();
    TEMPLATE.replace_all(text, filled).into_owned()
}

fn properties(text: &[u8]) -> Result<Vec<Document>, SyntaxError> {
    let mut documents = Vec::new();
    let mut document = Document::default();
    for line in PropertiesIter::new(text) {
        match line.map_err(|error| SyntaxError { line: error.line_number().unwrap_or(1) })?.consume_content() {
            LineContent::KVPair(name, value) => document.add(&name, &without_templates(&value)),
            // Spring Boot starts another document at this comment.
            LineContent::Comment(comment) if comment == "---" => documents.push(std::mem::take(&mut document)),
            LineContent::Comment(_) => {}
        }
    }
    documents.push(document);
    Ok(documents)
}

/// A mapping or a list that the YAML parser is inside of.
enum Open {
    /// A mapping holds the key whose value comes next.
    Mapping(Option<String>),
    List,
}

fn name_of(open: &[Open]) -> Option<String> {
    fn part(open: &Open) -> Option<&str> {
        match open {
            Open::Mapping(key) => key.as_deref(),
            Open::List => Some("0"),
        }
    }
    let mut parts: Vec<&str> =
        (open.len() <= MAX_NAME_PARTS).then(|| open.iter().map(part).collect::<Option<_>>())??;
    // `<<` merges one mapping, or a list of them, into the one that it stands in.
    if parts.ends_with(&["<<", "0"]) {
        parts.pop();
    }
    parts.retain(|part| *part != "<<");
    (parts.iter().map(|part| part.len()).sum::<usize>() <= MAX_NAME_BYTES).then(|| parts.join("."))
}

/// Spring reads YAML 1.1, which has more words for a flag, and takes a leading zero for octal.
fn scalar(text: String, style: TScalarStyle) -> String {
    let is_octal = text.len() > 1 && text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
    match &*text {
        _ if style != TScalarStyle::Plain => text,
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" => "true".to_owned(),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" => "false".to_owned(),
        "~" | "null" | "Null" | "NULL" => String::new(),
        _ if is_octal => u64::from_str_radix(&text, 8).map_or(text, |number| number.to_string()),
        _ => text,
    }
}

/// Works on the parser's events and builds no tree, so that aliases cannot make a small file take much memory.
fn yaml(text: &str) -> Result<Vec<Document>, SyntaxError> {
    let mut parser = Parser::new_from_str(text);
    let mut documents = Vec::new();
    let mut document = Document::default();
    let mut open = Vec::new();
    let mut anchored = BTreeMap::new();
    loop {
        let (event, _) = parser.next_token().map_err(|error| SyntaxError { line: error.marker().line() })?;
        match (event, open.last_mut()) {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::DocumentEnd, _) => documents.push(std::mem::take(&mut document)),
            (Event::Scalar(key, ..), Some(Open::Mapping(next @ None))) => {
                *next = Some(key);
                continue;
            }
            (Event::MappingStart(..), _) => open.push(Open::Mapping(None)),
            (Event::SequenceStart(..), _) => open.push(Open::List),
            (Event::MappingEnd | Event::SequenceEnd, _) => drop(open.pop()),
            (Event::Scalar(value, style, anchor, _), _) => {
                let value = scalar(value, style);
                name_of(&open).into_iter().for_each(|name| document.add(&name, &value));
                anchored.extend((anchor > 0 && value.len() <= MAX_ALIASED_BYTES).then_some((anchor, value)));
            }
            (Event::Alias(anchor), _) => match (name_of(&open), anchored.get(&anchor)) {
                (Some(name), Some(value)) => document.add(&name, value),
                (Some(name), None) => document.add_alias(&name),
                (None, _) => {}
            },
            _ => {}
        }
        if let Some(Open::Mapping(key)) = open.last_mut() {
            *key = None;
        }
    }
}

fn json(text: &str) -> Result<Vec<Document>, SyntaxError> {
    // A comment leaves its line feeds behind, so that an error has the right line.
    let kept = |found: &regex::Captures| match found.name("kept") {
        Some(string) => string.as_str().to_owned(),
        None => found[0].matches('\n').collect(),
    };
    let text = JSON_COMMENT.replace_all(text.trim_start_matches('\u{feff}'), kept);
    let text = JSON_LAST_COMMA.replace_all(&text, "${string}${end}");
    let root = serde_json::from_str(&text).map_err(|error| SyntaxError { line: error.line() })?;
    let mut document = Document::default();
    add_json(&mut document, "", &root);
    Ok(vec![document])
}

fn add_json(document: &mut Document, name: &str, value: &serde_json::Value) {
    match value {
        serde_json::Value::Object(members) if name.len() <= MAX_NAME_BYTES => {
            for (key, member) in members {
                add_json(document, format!("{name}.{}", key.replace(':', ".")).trim_start_matches('.'), member);
            }
        }
        serde_json::Value::String(text) => document.add(name, &without_templates(text)),
        serde_json::Value::Bool(_) | serde_json::Value::Number(_) => document.add(name, &value.to_string()),
        _ => {}
    }
}
