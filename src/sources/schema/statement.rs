//! What a statement does to tables, columns and indexes.

use super::column::{self, ColumnDefinition, ColumnType};
use super::cursor::{Cursor, QualifiedName};
use super::index::{IndexDefinition, Origin};
use crate::sql::catalog::{DataType, Encoding};

pub enum Statement {
    CreateTable {
        name: QualifiedName,
        if_not_exists: bool,
        encoding: Encoding,
        changes: Vec<Change>,
    },
    CopyTable {
        name: QualifiedName,
        original: QualifiedName,
    },
    CreateView {
        name: QualifiedName,
        columns: Vec<String>,
    },
    AlterTable {
        name: QualifiedName,
        changes: Vec<Change>,
    },
    DropTables(Vec<QualifiedName>),
    /// Each pair has the old name and the new one.
    RenameTables(Vec<(QualifiedName, QualifiedName)>),
    /// PostgreSQL names an index without its table.
    AlterIndexes(Vec<(QualifiedName, Change)>),
    CreateType {
        name: String,
        data_type: DataType,
    },
    CreateDatabase {
        name: String,
        encoding: Encoding,
    },
}

#[derive(Debug)]
pub enum Change {
    AddColumn(ColumnDefinition),
    ReplaceColumn {
        old_name: String,
        column: ColumnDefinition,
    },
    RenameColumn {
        old_name: String,
        new_name: String,
    },
    SetType {
        column: String,
        column_type: ColumnType,
    },
    SetNullable {
        column: String,
        is_nullable: bool,
    },
    DropColumn(String),
    Convert(Encoding),
    AddIndex(IndexDefinition),
    /// PostgreSQL's ADD CONSTRAINT ... USING INDEX.
    PromoteIndex {
        index: String,
        constraint: IndexDefinition,
    },
    RenameIndex {
        old_name: String,
        new_name: String,
    },
    SetHidden {
        index: String,
        is_hidden: bool,
    },
    DropIndex(String),
    /// The statement is valid, but what it does to the columns cannot be told from it.
    Unknown,
    /// The statement may define an index, and cannot be read.
    LostIndex,
    Nothing,
}

impl Statement {
    pub fn table_with_lost_index(&self) -> Option<&QualifiedName> {
        let (Self::CreateTable { name, changes, .. } | Self::AlterTable { name, changes }) = self else { return None };
        changes.iter().any(|change| matches!(change, Change::LostIndex)).then_some(name)
    }
}

/// `None` for a statement about anything else.
pub fn parse(mut text: Cursor) -> Option<Statement> {
    if text.eat("CREATE") {
        create(text)
    } else if text.eat_any(&["ALTER TABLE", "ALTER IGNORE TABLE", "ALTER ONLINE TABLE"]) {
        alter_table(text)
    } else if text.eat("ALTER INDEX") {
        text.eat("IF EXISTS");
        let name = text.qualified_name()?;
        text.expect("RENAME TO")?;
        let change = Change::RenameIndex { old_name: name.name.clone(), new_name: text.name()? };
        Some(Statement::AlterIndexes(vec![(name, change)]))
    } else if text.eat_any(&["DROP TABLE", "DROP VIEW"]) {
        Some(Statement::DropTables(listed_names(text)))
    } else if text.eat("DROP INDEX") {
        drop_index(text)
    } else if text.eat("RENAME TABLE") {
        let pair = |mut item: Cursor| Some((item.qualified_name()?, item.after("TO")?.qualified_name()?));
        Some(Statement::RenameTables(text.items().into_iter().filter_map(pair).collect()))
    } else {
        None
    }
}

fn listed_names(mut text: Cursor) -> Vec<QualifiedName> {
    text.eat("CONCURRENTLY");
    text.eat("IF EXISTS");
    text.items().into_iter().filter_map(|mut item| item.qualified_name()).collect()
}

fn drop_index(text: Cursor) -> Option<Statement> {
    let names = listed_names(text);
    let change = |index: &QualifiedName| Change::DropIndex(index.name.clone());
    Some(match text.after("ON") {
        Some(mut table) => {
            Statement::AlterTable { name: table.qualified_name()?, changes: vec![change(names.first()?)] }
        }
        None => Statement::AlterIndexes(names.iter().map(|name| (name.clone(), change(name))).collect()),
    })
}

fn create(mut text: Cursor) -> Option<Statement> {
    text.eat("OR REPLACE");
    if text.is_at(&["ALGORITHM", "DEFINER", "SQL SECURITY"]) {
        text.until(&["VIEW", "TRIGGER", "PROCEDURE", "FUNCTION", "EVENT"]);
    }
    if text.eat_any(&["TABLE", "UNLOGGED TABLE"]) {
        create_table(text)
    } else if text.eat("VIEW") {
        create_view(text)
    } else if text.eat("TYPE") {
        let name = text.qualified_name()?.name;
        text.eat("AS ENUM").then_some(Statement::CreateType { name, data_type: DataType::Enum })
    } else if text.eat("DOMAIN") {
        let name = text.qualified_name()?.name;
        text.eat("AS");
        Some(Statement::CreateType { name, data_type: column::parse_type(&mut text)?.data_type })
    } else if text.eat("DATABASE") {
        text.eat("IF NOT EXISTS");
        Some(Statement::CreateDatabase { name: text.name()?, encoding: column::encoding(text) })
    } else {
        create_index(text)
    }
}

fn create_table(mut text: Cursor) -> Option<Statement> {
    let if_not_exists = text.eat("IF NOT EXISTS");
    let name = text.qualified_name()?;
    // `mysql -B` heads its output with "Create Table", and the next line starts with the table's name.
    if text.is_empty() {
        return None;
    }
    if text.is_mysql() && text.eat_any(&["LIKE", "( LIKE"]) {
        return Some(Statement::CopyTable { name, original: text.qualified_name()? });
    }
    let mut changes: Vec<Change> = match text.group() {
        Some(elements) if elements.is_empty() => Vec::new(),
        Some(elements) => elements.items().into_iter().map(|item| element(item).unwrap_or(Change::LostIndex)).collect(),
        None if text.is_at(&["("]) => vec![Change::LostIndex],
        None => vec![Change::Unknown],
    };
    let options = text.until(&["PARTITION BY", "|", "*"]);
    if options.has("INHERITS") || options.has("SELECT") {
        changes.push(Change::Unknown);
    }
    // A key can stand before the columns that it names.
    changes.sort_by_key(|change| matches!(change, Change::AddIndex(_)));
    Some(Statement::CreateTable { name, if_not_exists, encoding: column::encoding(options), changes })
}

fn create_view(mut text: Cursor) -> Option<Statement> {
    text.eat("IF NOT EXISTS");
    let name = text.qualified_name()?;
    let list = text.group().or_else(|| Some(text.after("SELECT")?.until(&["FROM", "UNION"])));
    let columns = list.into_iter().flat_map(Cursor::items).filter_map(Cursor::last_name).collect();
    Some(Statement::CreateView { name, columns })
}

fn create_index(mut text: Cursor) -> Option<Statement> {
    let mut definition = IndexDefinition::new(None, Origin::Index);
    definition.take_kind(&mut text);
    text.expect("INDEX")?;
    text.eat("CONCURRENTLY");
    text.eat("IF NOT EXISTS");
    definition.index.name = text.until(&["ON"]).qualified_name().map(|name| name.name).unwrap_or_default();
    text.expect("ON")?;
    text.eat("ONLY");
    let name = text.qualified_name()?;
    let change = definition.with_keys(text).map_or(Change::LostIndex, Change::AddIndex);
    Some(Statement::AlterTable { name, changes: vec![change] })
}

/// Whether an item of CREATE TABLE, or what follows ADD, is a constraint or an index. PostgreSQL reserves fewer words.
fn is_constraint(text: Cursor) -> bool {
    text.is_at(&[
        "CONSTRAINT",
        "PRIMARY KEY",
        "UNIQUE",
        "FOREIGN KEY",
        "CHECK",
        "EXCLUDE USING",
        "EXCLUDE (",
        "PERIOD FOR",
    ]) || (text.is_mysql() && text.is_at(&["KEY", "INDEX", "FULLTEXT", "SPATIAL", "VECTOR KEY", "VECTOR INDEX"]))
}

fn element(text: Cursor) -> Option<Change> {
    if is_constraint(text) {
        constraint(text)
    } else if text.is_at(&["LIKE"]) {
        Some(Change::Unknown)
    } else {
        column::parse(text).map(Change::AddColumn)
    }
}

fn constraint(mut text: Cursor) -> Option<Change> {
    let is_named = text.eat("CONSTRAINT") && !text.is_at(&["PRIMARY KEY", "UNIQUE", "FOREIGN KEY", "CHECK"]);
    let name = if is_named { Some(text.name()?) } else { None };
    let is_foreign = text.eat("FOREIGN KEY");
    if text.is_at(&["CHECK", "PERIOD FOR", "NOT NULL"]) || (is_foreign && !text.is_mysql()) {
        return Some(Change::Nothing);
    }
    let mut definition = IndexDefinition::new(name, if is_foreign { Origin::ForeignKey } else { Origin::Constraint });
    definition.take_kind(&mut text);
    text.eat_any(&["KEY", "INDEX", "NULLS NOT DISTINCT", "NULLS DISTINCT"]);
    text.eat("IF NOT EXISTS");
    if text.eat("USING INDEX") {
        return Some(Change::PromoteIndex { index: text.name()?, constraint: definition });
    }
    if !text.is_at(&["(", "USING"]) {
        definition.index.name = text.name()?;
    }
    definition.with_keys(text).map(Change::AddIndex)
}

fn alter_table(mut text: Cursor) -> Option<Statement> {
    text.eat("IF EXISTS");
    text.eat("ONLY");
    let name = text.qualified_name()?;
    let mut changes = Vec::new();
    for mut action in text.items() {
        if action.eat("SET SCHEMA") {
            let schema = action.qualified_name()?;
            let mut moved = QualifiedName { qualifier: Some(schema.name), ..name.clone() };
            moved.written.schema = Some(schema.written.name);
            return Some(Statement::RenameTables(vec![(name, moved)]));
        } else if let Some(new_name) = new_table_name(action) {
            changes.push(Change::Unknown);
            if text.items().len() == 1 {
                return Some(Statement::RenameTables(vec![(name, new_name)]));
            }
        } else if action.eat("ADD") {
            changes.extend(additions(action));
        } else {
            changes.push(alteration(action).unwrap_or(Change::Unknown));
        }
    }
    Some(Statement::AlterTable { name, changes })
}

fn new_table_name(mut action: Cursor) -> Option<QualifiedName> {
    action.expect("RENAME")?;
    action.eat_any(&["TO", "AS"]);
    action.qualified_name().filter(|_| action.is_empty())
}

fn additions(mut action: Cursor) -> Vec<Change> {
    if action.is_mysql() && action.is_at(&["PARTITION", "SYSTEM VERSIONING"]) {
        return Vec::new();
    }
    action.eat("COLUMN");
    action.eat("IF NOT EXISTS");
    let items = action.group().map_or(vec![action], Cursor::items);
    let unreadable = |item| if is_constraint(item) { Change::LostIndex } else { Change::Unknown };
    items.into_iter().map(|item| element(item).unwrap_or_else(|| unreadable(item))).collect()
}

fn alteration(mut action: Cursor) -> Option<Change> {
    if action.eat("DROP") {
        removal(action)
    } else if action.eat("MODIFY") {
        action.eat("COLUMN");
        action.eat("IF EXISTS");
        let column = column::parse(action)?;
        Some(Change::ReplaceColumn { old_name: column.name.clone(), column })
    } else if action.eat("CHANGE") {
        action.eat("COLUMN");
        action.eat("IF EXISTS");
        Some(Change::ReplaceColumn { old_name: action.name()?, column: column::parse(action)? })
    } else if action.eat("RENAME") {
        let is_index = eat_index_word(&mut action);
        action.eat("COLUMN");
        let old_name = action.name()?;
        let new_name = action.after("TO")?.name()?;
        Some(if is_index {
            Change::RenameIndex { old_name, new_name }
        } else {
            Change::RenameColumn { old_name, new_name }
        })
    } else if action.eat("ALTER") {
        altered_part(action)
    } else if action.eat("CONVERT TO") {
        Some(Change::Convert(column::encoding(action)))
    } else {
        Some(Change::Nothing)
    }
}

fn eat_index_word(action: &mut Cursor) -> bool {
    action.eat("CONSTRAINT") || (action.is_mysql() && action.eat_any(&["INDEX", "KEY"]))
}

fn removal(mut action: Cursor) -> Option<Change> {
    if action.eat("PRIMARY KEY") {
        return Some(Change::DropIndex("PRIMARY".to_owned()));
    }
    // The index that InnoDB made for a foreign key outlives it.
    if action.is_mysql() && action.is_at(&["FOREIGN KEY", "CHECK", "PARTITION", "SYSTEM VERSIONING", "PERIOD FOR"]) {
        return Some(Change::Nothing);
    }
    let is_index = eat_index_word(&mut action);
    action.eat("COLUMN");
    action.eat("IF EXISTS");
    action.name().map(if is_index { Change::DropIndex } else { Change::DropColumn })
}

fn altered_part(mut action: Cursor) -> Option<Change> {
    let is_index = eat_index_word(&mut action);
    action.eat("COLUMN");
    let name = action.name()?;
    Some(if is_index && action.is_at(&["VISIBLE", "NOT IGNORED", "INVISIBLE", "IGNORED"]) {
        Change::SetHidden { index: name, is_hidden: action.is_at(&["INVISIBLE", "IGNORED"]) }
    } else if action.eat_any(&["TYPE", "SET DATA TYPE"]) {
        Change::SetType { column: name, column_type: column::parse_type(&mut action)? }
    } else if action.is_at(&["SET NOT NULL", "DROP NOT NULL"]) {
        Change::SetNullable { column: name, is_nullable: action.eat("DROP") }
    } else {
        Change::Nothing
    })
}
