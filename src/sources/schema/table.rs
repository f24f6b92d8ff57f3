//! One table, as the statements so far have left it.

use std::collections::HashMap;

use super::column::{ColumnDefinition, ColumnType};
use super::index::{IndexDefinition, Origin};
use super::statement::Change;
use crate::engine::Engine;
use crate::sql::catalog::{
    Column, DataType, Encoding, Index, IndexKey, IndexMethod, KeyTerm, MAX_NAME_BYTES, Table, is_same_name,
};
use crate::sql::{TableName, definition};

/// PostgreSQL's enums and domains, by name.
pub type UserTypes = HashMap<String, DataType>;

#[derive(Clone, Debug)]
pub struct DumpedTable {
    pub table: Table,
    pub written_name: TableName,
    /// The database that the dump was in, which on MySQL need not be the one in the table's name.
    pub current_database: Option<String>,
    /// What a column gets that states none.
    pub encoding: Encoding,
    /// The indexes that InnoDB makes for foreign keys, whether or not it needs them.
    pub foreign_keys: Vec<Index>,
    pub is_quartz: bool,
    /// False once a statement about it was not understood.
    pub is_understood: bool,
}

impl DumpedTable {
    pub fn apply(&mut self, change: Change, types: &UserTypes) {
        self.is_understood &= self.try_apply(change, types).is_some();
    }

    fn try_apply(&mut self, change: Change, types: &UserTypes) -> Option<()> {
        let engine = self.table.engine;
        match change {
            Change::AddColumn(column) if self.column(&column.name).is_some() => {}
            Change::AddColumn(column) => self.put_column(None, column, types)?,
            Change::ReplaceColumn { old_name, column } => {
                let position = self.rename_column(&old_name, &column.name)?;
                self.put_column(Some(position), column, types)?;
            }
            Change::RenameColumn { old_name, new_name } => _ = self.rename_column(&old_name, &new_name)?,
            Change::SetType { column, column_type } => {
                self.column(&column)?.data_type = self.data_type(column_type, types);
            }
            Change::SetNullable { column, is_nullable } => self.column(&column)?.is_nullable = is_nullable,
            Change::DropColumn(name) => self.drop_column(&name),
            Change::Convert(encoding) => {
                self.table.columns.iter_mut().for_each(|column| column.data_type.set_encoding(encoding.clone()));
                self.encoding = encoding;
            }
            Change::AddIndex(definition) => self.add_index(definition)?,
            Change::PromoteIndex { index, constraint } => {
                let index = self.index(&index)?;
                index.is_primary = constraint.index.is_primary;
                if !constraint.index.name.is_empty() {
                    index.name = constraint.index.name;
                }
            }
            // The name may be that of a constraint without an index.
            Change::RenameIndex { old_name, new_name } => _ = self.index(&old_name).map(|index| index.name = new_name),
            Change::SetHidden { index, is_hidden } => self.index(&index)?.is_hidden = is_hidden,
            Change::DropIndex(name) => self.retain_indexes(|index| !is_same_name(engine, &index.name, &name)),
            Change::Unknown | Change::LostIndex => return None,
            Change::Nothing => {}
        }
        Some(())
    }

    fn column_position(&self, name: &str) -> Option<usize> {
        self.table.columns.iter().position(|column| is_same_name(self.table.engine, &column.name, name))
    }

    fn column(&mut self, name: &str) -> Option<&mut Column> {
        self.column_position(name).map(|position| &mut self.table.columns[position])
    }

    fn index(&mut self, name: &str) -> Option<&mut Index> {
        let engine = self.table.engine;
        self.table
            .indexes
            .iter_mut()
            .chain(&mut self.foreign_keys)
            .find(|index| is_same_name(engine, &index.name, name))
    }

    fn retain_indexes(&mut self, mut keep: impl FnMut(&mut Index) -> bool) {
        self.table.indexes.retain_mut(&mut keep);
        self.foreign_keys.retain_mut(keep);
    }

    fn data_type(&self, written: ColumnType, types: &UserTypes) -> DataType {
        let user_type = types.get(&written.name).filter(|_| written.data_type == DataType::Other);
        let mut data_type = user_type.cloned().unwrap_or(written.data_type);
        data_type.set_encoding(data_type.encoding().within(&self.encoding));
        data_type
    }

    fn put_column(&mut self, position: Option<usize>, definition: ColumnDefinition, types: &UserTypes) -> Option<()> {
        let data_type = self.data_type(definition.column_type, types);
        let column = Column { name: definition.name, data_type, is_nullable: definition.is_nullable, statistics: None };
        match position {
            Some(position) => self.table.columns[position] = column,
            None => self.table.columns.push(column),
        }
        definition.index.map_or(Some(()), |index| self.add_index(index))
    }

    /// Gives the column's position.
    fn rename_column(&mut self, old_name: &str, new_name: &str) -> Option<usize> {
        let position = self.column_position(old_name)?;
        let old_name = std::mem::replace(&mut self.table.columns[position].name, new_name.to_owned());
        for index in self.table.indexes.iter_mut().chain(&mut self.foreign_keys) {
            let names = index.keys.iter_mut().flat_map(|key| key.term.columns_mut()).chain(&mut index.included);
            names.filter(|name| **name == old_name).for_each(|name| new_name.clone_into(name));
        }
        Some(position)
    }

    /// MySQL takes the column out of each index, and PostgreSQL drops each index that has it.
    fn drop_column(&mut self, name: &str) {
        let Some(position) = self.column_position(name) else { return };
        let name = self.table.columns.remove(position).name;
        let engine = self.table.engine;
        self.retain_indexes(|index| {
            let key_count = index.keys.len();
            index.keys.retain(|key| !key.term.columns().contains(&name));
            match engine {
                Engine::MySql => !index.keys.is_empty(),
                Engine::Postgres => index.keys.len() == key_count && !index.included.contains(&name),
            }
        });
    }

    /// `None` if a key names a column that the table lacks. The index is added all the same.
    fn add_index(&mut self, definition: IndexDefinition) -> Option<()> {
        let IndexDefinition { mut index, collations, origin } = definition;
        let mut has_columns = true;
        for (position, key) in index.keys.iter_mut().enumerate() {
            has_columns &= self.resolve(key, collations.get(position).and_then(Option::as_deref)).is_some();
        }
        if index.is_primary && self.table.engine == Engine::MySql {
            "PRIMARY".clone_into(&mut index.name);
        } else if index.name.is_empty() {
            index.name = self.default_name(&index, origin);
        }
        for name in index.keys.iter().flat_map(|key| key.term.columns()).filter(|_| index.is_primary) {
            self.column(name).into_iter().for_each(|column| column.is_nullable = false);
        }
        // A second index of one name is refused, or passed over with IF NOT EXISTS.
        if origin == Origin::ForeignKey {
            self.foreign_keys.push(index);
        } else if !self.table.indexes.iter().any(|other| other.name == index.name) {
            self.table.indexes.push(index);
        }
        has_columns.then_some(())
    }

    /// Spells a key's columns as the table does.
    fn resolve(&self, key: &mut IndexKey, collation: Option<&str>) -> Option<()> {
        if let KeyTerm::Expression { columns } = &mut key.term {
            columns.retain(|name| self.column_position(name).is_some());
        }
        for name in key.term.columns_mut() {
            name.clone_from(&self.table.columns[self.column_position(name)?].name);
        }
        if let (KeyTerm::Column(name), Some(collation)) = (&key.term, collation) {
            let named = Encoding::new(self.table.engine, None, Some(collation.to_owned())).within(&self.encoding);
            if named != self.table.columns[self.column_position(name)?].data_type.encoding() {
                key.term = KeyTerm::Function { name: KeyTerm::OTHER_COLLATION.to_owned(), column: name.clone() };
            }
        }
        Some(())
    }

    /// The name that the server gives an index, by which a later migration may drop it.
    fn default_name(&self, index: &Index, origin: Origin) -> String {
        let mut parts = index.keys.iter().map(|key| match &key.term {
            KeyTerm::Column(name) | KeyTerm::Function { name, .. } => name.as_str(),
            KeyTerm::Expression { .. } => "expr",
        });
        let table = &self.table.path.name;
        let (stem, ending) = match self.table.engine {
            Engine::MySql => (parts.next().unwrap_or_default().to_owned(), ""),
            Engine::Postgres if index.is_primary => (table.clone(), "_pkey"),
            Engine::Postgres => {
                let ending = if origin == Origin::Index { "_idx" } else { "_key" };
                (format!("{table}_{}", Vec::from_iter(parts).join("_")), ending)
            }
        };
        let first = format!("{}{ending}", &stem[..stem.floor_char_boundary(MAX_NAME_BYTES - ending.len())]);
        let mut name = first.clone();
        let mut number = 0;
        while self.table.indexes.iter().any(|other| other.name == name) {
            number += 1;
            name = if ending.is_empty() { format!("{first}_{}", number + 1) } else { format!("{first}{number}") };
        }
        name
    }

    /// The table with every index that the server has for it.
    pub fn described(&self) -> Table {
        let mut table = self.table.clone();
        for foreign_key in &self.foreign_keys {
            let serves = |index: &Index| {
                let is_same =
                    |(key, needed): (&IndexKey, &IndexKey)| key.term == needed.term && key.prefix_chars.is_none();
                index.method == IndexMethod::BTree
                    && index.keys.len() >= foreign_key.keys.len()
                    && index.keys.iter().zip(&foreign_key.keys).all(is_same)
            };
            if !table.indexes.iter().any(serves) {
                table.indexes.push(foreign_key.clone());
            }
        }
        table
    }

    /// The table as the rules about Quartz see it.
    pub fn definition(&self) -> definition::Table {
        let table = self.described();
        // MySQL cannot use a full-text or spatial index for Quartz's statements, however visible it is made.
        let indexes =
            table.indexes.iter().filter(|index| table.engine != Engine::MySql || index.method == IndexMethod::BTree);
        definition::Table {
            engine: table.engine,
            database: self.current_database.clone(),
            name: self.written_name.clone(),
            indexes: indexes.map(definition::Index::from).collect(),
            columns: table.columns.into_iter().map(|column| column.name).collect(),
        }
    }
}
