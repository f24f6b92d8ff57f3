//! Finds the catalog's table for a name in a statement.

use foldhash::HashMap;

use crate::engine::Engine;
use crate::sql::catalog::{Catalog, Table, TablePath};

/// The key is the table's name in lower case.
pub struct Definitions<'a>(HashMap<String, Vec<&'a Table>>);

impl<'a> Definitions<'a> {
    pub fn new(catalog: &'a Catalog, engine: Engine) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::default();
        for table in catalog.tables.iter().filter(|table| table.engine == engine) {
            by_name.entry(table.path.name.to_lowercase()).or_default().push(table);
        }
        Self(by_name)
    }

    /// `None` also where two tables fit equally well, as advice on the wrong one would be wrong.
    pub fn of(&self, path: &TablePath) -> Option<&'a Table> {
        let agree = |a: &Option<String>, b: &Option<String>| {
            a.as_ref().zip(b.as_ref()).is_none_or(|(a, b)| a.eq_ignore_ascii_case(b))
        };
        let fit = |table: &Table| {
            let known = &table.path;
            let is_spelled_so = known.name == path.name;
            let is_in_reach = known.schema == path.schema || known.schema.as_deref() == Some("public");
            (agree(&known.database, &path.database)
                && agree(&known.schema, &path.schema)
                && (is_spelled_so || table.engine == Engine::MySql))
                .then_some((known.database == path.database, is_spelled_so, is_in_reach))
        };
        let mut fits: Vec<_> =
            self.0.get(&path.name.to_lowercase())?.iter().filter_map(|table| Some((fit(table)?, *table))).collect();
        fits.sort_by_key(|(fit, _)| *fit);
        match fits[..] {
            [.., (second, _), (best, _)] if second == best => None,
            [.., (_, table)] => Some(table),
            [] => None,
        }
    }
}

/// Whether the catalog shows an index of the table that starts with `columns`.
pub fn has_index(catalog: &Catalog, engine: Engine, path: &TablePath, columns: &[String]) -> bool {
    let mut indexes = Definitions::new(catalog, engine).of(path).into_iter().flat_map(|table| &table.indexes);
    indexes.any(|index| {
        let mut indexed = index.keys.iter().flat_map(|key| key.term.columns());
        !index.is_hidden
            && columns.iter().all(|column| indexed.next().is_some_and(|name| name.eq_ignore_ascii_case(column)))
    })
}
