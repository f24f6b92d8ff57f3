//! This run's statement classes with what their text tells, and the families that they make.

use std::cmp::Reverse;

use foldhash::HashMap;
use rayon::prelude::*;

use super::family::Family;
use crate::engine::Engine;
use crate::sources::slow_log::digest::{Class, ClassUsage, Percentiles, Sums};
use crate::sql;
use crate::topology::Server;

/// A table as `table_load.csv` names it.
pub struct NamedTable {
    /// Set where a MySQL statement names the database with the table.
    pub database: Option<Box<str>>,
    pub name: Box<str>,
    pub is_written: bool,
}

/// One class of one server, with what its text tells.
pub struct Entry<'a> {
    pub server: &'a Server,
    pub class: &'a Class,
    pub family_id: u64,
    pub percentiles: Percentiles,
    pub tables: Box<[NamedTable]>,
}

impl<'a> Entry<'a> {
    fn new(server: &'a Server, class: &'a Class) -> Self {
        let tables = sql::tables(&class.text, class.engine);
        let family_id = sql::query_id(&sql::family(&class.text, &tables, class.engine));
        let named = |table: sql::TableUse| {
            let qualifier = table.qualifier.map(String::from_utf8_lossy);
            let name = String::from_utf8_lossy(table.name);
            let (database, name) = match (class.engine, qualifier) {
                (Engine::MySql, database) => (database.map(Into::into), name.into()),
                (Engine::Postgres, Some(schema)) if schema != "public" => (None, format!("{schema}.{name}").into()),
                (Engine::Postgres, _) => (None, name.into()),
            };
            NamedTable { database, name, is_written: table.is_written }
        };
        Self {
            server,
            class,
            family_id,
            percentiles: class.sums.percentiles(),
            tables: tables.into_iter().map(named).collect(),
        }
    }

    pub fn usage(&self) -> Option<&'a ClassUsage> {
        self.server.digest.usage.classes.get(self.class.id)
    }
}

/// Both lists are by total time.
pub struct Statements<'a> {
    pub entries: Vec<Entry<'a>>,
    pub families: Vec<Family<'a>>,
    pub total_us: u64,
}

impl<'a> Statements<'a> {
    pub fn new(servers: &'a [Server]) -> Self {
        let of =
            |server: &'a Server| server.digest.classes(Class::has_row).into_iter().map(move |class| (server, class));
        let mut classes: Vec<_> = servers.iter().flat_map(of).collect();
        classes.sort_by_cached_key(|(_, class)| Reverse((class.sums.time_us, class.sums.calls)));
        let total_us = classes.iter().map(|(_, class)| class.sums.time_us).fold(0, u64::saturating_add);
        let entries: Vec<_> = classes.into_par_iter().map(|(server, class)| Entry::new(server, class)).collect();
        Self { families: families(&entries), entries, total_us }
    }

    /// The key is the server's name. Its costliest family comes first.
    pub fn families_by_server(&self) -> HashMap<&str, Vec<&Family<'a>>> {
        let mut by_server = HashMap::<_, Vec<_>>::default();
        self.families.iter().for_each(|family| by_server.entry(family.server.name.as_str()).or_default().push(family));
        by_server
    }
}

fn families<'a>(entries: &[Entry<'a>]) -> Vec<Family<'a>> {
    let mut families = Vec::new();
    let mut positions = HashMap::default();
    for &Entry { server, class, family_id: id, percentiles, .. } in
        entries.iter().filter(|entry| entry.class.sums.calls > 0 || entry.class.sums.time_us > 0)
    {
        let position = *positions.entry((std::ptr::from_ref(server), id)).or_insert_with(|| {
            families.push(Family { server, id, classes: Vec::new(), calls: 0, time_us: 0, percentiles });
            families.len() - 1
        });
        let family: &mut Family = &mut families[position];
        family.classes.push(class);
        family.calls += class.sums.calls;
        family.time_us = family.time_us.saturating_add(class.sums.time_us);
    }
    families.par_iter_mut().filter(|family| family.classes.len() > 1).for_each(|family| {
        family.percentiles = Sums::joint_percentiles(family.classes.iter().map(|class| &class.sums));
    });
    families.sort_by_key(|family| Reverse(family.time_us));
    families
}
