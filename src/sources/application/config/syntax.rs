//! Tells a configuration file by its content, and turns it into names and values.

use std::sync::LazyLock;

use java_properties::{LineContent, PropertiesIter};
use regex::NoExpand;
use regex::bytes::Regex;
use yaml_rust2::parser::{Event, Parser};

use super::{Layer, Layers};
use crate::sources::application::{byte_pattern, pattern};

/// People write these files by hand, so a larger file is something else.
pub const MAX_BYTES: usize = 1 << 20;
/// No known setting has a longer name, so what lies deeper in a YAML file need not be named.
const MAX_NAME_PARTS: usize = 10;

/// After any comments, the first line sets something or starts a YAML document.
static OPENING: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern(r"(?-u)\A(?:\s*[#!][^\n]*\n)*\s*(?:---|[A-Za-z][\w.\[\]-]*[ \t]*[=:])"));
static TOPIC: LazyLock<Regex> = LazyLock::new(|| byte_pattern(r"(?i-u)quartz|hikari|max-?(?:active|total)"));
static YAML_SECTION: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(r"(?m-u)^(?:spring|org|quartz)[\w.-]*:[ \t]*(?:#[^\n]*)?\r?\n(?:\s*#[^\n]*\n)*\s*^[ \t]+\S")
});
static PROPERTY: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern(r"(?m-u)^[ \t]*(?:org\.quartz|quartz|spring)\.[\w.\[\]-]+[ \t]*[=:]"));
/// What Maven and Helm fill in. It is no valid YAML until they have.
static TEMPLATE: LazyLock<regex::Regex> = LazyLock::new(|| pattern(r"@[\w.-]+@|\{\{.*?\}\}"));
static FILE_NAME: LazyLock<regex::Regex> =
    LazyLock::new(|| pattern(r"^(?:(?<usual>application|bootstrap|quartz)(?:-.*)?|.*)\.(?<ending>properties|ya?ml)$"));
static PROFILE_FILE: LazyLock<Regex> = LazyLock::new(|| byte_pattern(r"^(?:application|bootstrap)-"));

#[derive(Clone, Copy)]
pub enum Syntax {
    Properties,
    Yaml,
}

/// A parser's own message may quote the line, and with it a password. So only the line's number is kept.
#[derive(Debug)]
pub struct SyntaxError {
    pub line: usize,
}

impl Syntax {
    /// The name decides only where the content does not, as in a file that is damaged or has no key of Spring's.
    pub fn of(text: &[u8], file_name: &str) -> Option<Self> {
        let by_name = || {
            // Any other file of these kinds counts only if nothing in it could be of use, so that its syntax cannot matter.
            let is_unrelated = || OPENING.is_match(text) && !TOPIC.is_match(text);
            let name = FILE_NAME.captures(file_name).filter(|name| name.name("usual").is_some() || is_unrelated())?;
            Some(if &name["ending"] == "properties" { Self::Properties } else { Self::Yaml })
        };
        match () {
            () if !OPENING.is_match(text) => by_name(),
            () if YAML_SECTION.is_match(text) => Some(Self::Yaml),
            () => PROPERTY.is_match(text).then_some(Self::Properties).or_else(by_name),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Properties => "properties",
            Self::Yaml => "yaml",
        }
    }

    pub fn read(self, text: &[u8], file_name: &str) -> Result<Layers, SyntaxError> {
        let layers = match self {
            Self::Properties => properties(text),
            Self::Yaml => yaml(&TEMPLATE.replace_all(&String::from_utf8_lossy(text), NoExpand("${}"))),
        };
        // Any other file tells at most the level of a logger, so nothing is lost if it cannot be read.
        let mut layers = if TOPIC.is_match(text) { layers? } else { layers.unwrap_or_default() };
        layers.iter_mut().for_each(|layer| layer.is_profile |= PROFILE_FILE.is_match(file_name.as_bytes()));
        Ok(Layers(layers))
    }
}

fn properties(text: &[u8]) -> Result<Vec<Layer>, SyntaxError> {
    let mut layers = Vec::new();
    let mut layer = Layer::default();
    for line in PropertiesIter::new(text) {
        match line.map_err(|error| SyntaxError { line: error.line_number().unwrap_or(1) })?.consume_content() {
            LineContent::KVPair(name, value) => layer.add(&name, &value),
            // Spring Boot starts another document at this comment.
            LineContent::Comment(comment) if comment == "---" => layers.push(std::mem::take(&mut layer)),
            LineContent::Comment(_) => {}
        }
    }
    layers.push(layer);
    Ok(layers)
}

/// A mapping or a list that the YAML parser is inside of.
enum Open {
    /// With the key whose value comes next.
    Mapping(Option<String>),
    List,
}

/// `None` inside a list, where no known setting is.
fn name_of(open: &[Open]) -> Option<String> {
    let key = |own: &Open| match own {
        Open::Mapping(key) => key.clone(),
        Open::List => None,
    };
    let keys: Vec<String> = (open.len() <= MAX_NAME_PARTS).then(|| open.iter().map(key).collect::<Option<_>>())??;
    // `<<` merges another mapping into the one that it stands in.
    Some(keys.into_iter().filter(|key| key != "<<").collect::<Vec<_>>().join("."))
}

/// Works on the parser's events and builds no tree, so that aliases cannot make a small file take much memory.
fn yaml(text: &str) -> Result<Vec<Layer>, SyntaxError> {
    let mut parser = Parser::new_from_str(text);
    let mut layers = Vec::new();
    let mut layer = Layer::default();
    let mut open = Vec::new();
    loop {
        let (event, _) = parser.next_token().map_err(|error| SyntaxError { line: error.marker().line() })?;
        match (event, open.last_mut()) {
            (Event::StreamEnd, _) => return Ok(layers),
            (Event::DocumentEnd, _) => layers.push(std::mem::take(&mut layer)),
            (Event::Scalar(key, ..), Some(Open::Mapping(next @ None))) => {
                *next = Some(key);
                continue;
            }
            (Event::MappingStart(..), _) => open.push(Open::Mapping(None)),
            (Event::SequenceStart(..), _) => open.push(Open::List),
            (Event::MappingEnd | Event::SequenceEnd, _) => drop(open.pop()),
            (Event::Scalar(value, ..), _) => name_of(&open).into_iter().for_each(|name| layer.add(&name, &value)),
            (Event::Alias(_), _) => name_of(&open).into_iter().for_each(|name| layer.add_alias(&name)),
            _ => {}
        }
        if let Some(Open::Mapping(key)) = open.last_mut() {
            *key = None;
        }
    }
}
