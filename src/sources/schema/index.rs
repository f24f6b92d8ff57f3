//! An index's definition, in CREATE INDEX or among a table's constraints.

use super::column::parse_type;
use super::cursor::Cursor;
use crate::sql::catalog::{DataType, Index, IndexKey, IndexMethod, KeyTerm};

/// A key that is nested deeper than this is no plain function of a column, and is not looked into.
const MAX_KEY_DEPTH: u32 = 8;

#[derive(Clone, Debug)]
pub struct IndexDefinition {
    /// Its name is empty where the server chooses one.
    pub index: Index,
    /// The collation that each key names.
    pub collations: Vec<Option<String>>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Index,
    Constraint,
    /// InnoDB makes an index for a foreign key unless another one serves it.
    ForeignKey,
}

impl IndexDefinition {
    pub fn new(name: Option<String>, origin: Origin) -> Self {
        let index = Index {
            name: name.unwrap_or_default(),
            keys: Vec::new(),
            included: Vec::new(),
            method: IndexMethod::BTree,
            is_primary: false,
            is_unique: false,
            is_partial: false,
            is_hidden: false,
        };
        Self { index, collations: Vec::new(), origin }
    }

    pub fn unique(name: Option<String>, column: String, is_primary: bool) -> Self {
        let mut definition = Self::new(name, Origin::Constraint);
        definition.index.keys.push(KeyTerm::Column(column).into());
        definition.index.is_primary = is_primary;
        definition.index.is_unique = true;
        definition
    }

    /// Takes the words that say which kind of index it is, if there are any.
    pub fn take_kind(&mut self, text: &mut Cursor) {
        self.index.is_primary = text.eat("PRIMARY KEY");
        self.index.is_unique = self.index.is_primary || text.eat("UNIQUE");
        if text.eat("FULLTEXT") {
            self.index.method = IndexMethod::TextSearch;
        } else if text.eat_any(&["SPATIAL", "VECTOR", "EXCLUDE"]) {
            self.index.method = IndexMethod::Other;
        }
    }

    /// Reads the method, the keys, and the options after them.
    pub fn with_keys(mut self, mut text: Cursor) -> Option<Self> {
        // InnoDB builds a B-tree whatever method is named.
        if text.eat("USING")
            && let method = text.name()?
            && !text.is_mysql()
        {
            self.index.method = match method.as_str() {
                "btree" => self.index.method,
                "hash" => IndexMethod::Hash,
                _ => IndexMethod::Other,
            };
        }
        for key in text.group()?.items() {
            self.add_key(key)?;
        }
        if let Some(mut included) = text.after("INCLUDE") {
            self.index.included = included.group()?.names();
        }
        self.index.is_partial = text.has("WHERE");
        self.index.is_hidden =
            text.is_mysql() && (text.has("INVISIBLE") || (text.has("IGNORED") && !text.has("NOT IGNORED")));
        Some(self)
    }

    fn add_key(&mut self, mut text: Cursor) -> Option<()> {
        // The keys of an exclusion constraint and of a period end in an operator.
        let mut text = text.until(&["WITH", "WITHOUT OVERLAPS"]);
        let mut written = text.until(&["COLLATE", "ASC", "DESC", "NULLS FIRST", "NULLS LAST"]);
        let mut key = take_key(&mut written)?;
        let collation = if text.eat("COLLATE") { Some(text.qualified_name()?.name) } else { None };
        let mut class = if collation.is_some() { text.until(&["ASC", "DESC", "NULLS"]) } else { written };
        if !class.is_empty() {
            let name = class.qualified_name().filter(|_| !text.is_mysql())?.name;
            class.group();
            key.has_pattern_ops = IndexKey::is_pattern_class(&name);
            if IndexMethod::is_text_search_class(&name) {
                self.index.method = IndexMethod::TextSearch;
            }
        }
        key.is_descending = !text.eat("ASC") && text.eat("DESC");
        text.eat_any(&["NULLS FIRST", "NULLS LAST"]);
        self.index.keys.push(key);
        self.collations.push(collation);
        (text.is_empty() && class.is_empty()).then_some(())
    }
}

/// Takes a column with its prefix length, a call, or an expression in parentheses.
fn take_key(text: &mut Cursor) -> Option<IndexKey> {
    if let Some(expression) = text.group() {
        return Some(term(expression).into());
    }
    let start = *text;
    let name = text.qualified_name()?.name;
    match text.group() {
        None => Some(KeyTerm::Column(name).into()),
        Some(mut length) if text.is_mysql() => {
            Some(IndexKey { prefix_chars: Some(length.number()?), ..KeyTerm::Column(name).into() })
        }
        Some(arguments) => {
            Some(call(name, arguments, 0).unwrap_or(KeyTerm::Expression { columns: start.names() }).into())
        }
    }
}

/// The columns of `KeyTerm::Expression` may include keywords, which only the table's columns tell apart.
fn term(expression: Cursor) -> KeyTerm {
    plain_term(expression, 0).unwrap_or_else(|| KeyTerm::Expression { columns: expression.names() })
}

/// `None` for anything but a column, or one function or cast of a column.
fn plain_term(mut expression: Cursor, depth: u32) -> Option<KeyTerm> {
    if depth > MAX_KEY_DEPTH {
        return None;
    }
    let mut term = match expression.group() {
        Some(inner) => plain_term(inner, depth + 1)?,
        None => {
            let name = expression.qualified_name()?.name;
            match expression.group() {
                Some(arguments) => call(name, arguments, depth)?,
                None => KeyTerm::Column(name),
            }
        }
    };
    if expression.eat("::") {
        let KeyTerm::Column(column) = term else { return None };
        term = cast(column, &mut expression)?;
    }
    expression.is_empty().then_some(term)
}

fn call(name: String, mut arguments: Cursor, depth: u32) -> Option<KeyTerm> {
    let name = name.to_ascii_lowercase();
    let column = match plain_term(arguments.until(&["AS"]), depth + 1)? {
        KeyTerm::Column(column) => column,
        // PostgreSQL prints the cast by which a varchar becomes the argument of a function of text.
        KeyTerm::Function { name, column } if name == "text" => column,
        _ => return None,
    };
    let term = if arguments.eat("AS") { cast(column, &mut arguments)? } else { KeyTerm::Function { name, column } };
    arguments.is_empty().then_some(term)
}

fn cast(column: String, text: &mut Cursor) -> Option<KeyTerm> {
    // A cast to a type with a length, such as numeric(13), is another expression than the plain one.
    if text.has("(") {
        return None;
    }
    let target = parse_type(text)?;
    let name = if target.data_type == DataType::Decimal { "numeric".to_owned() } else { target.name };
    Some(KeyTerm::Function { name, column })
}
