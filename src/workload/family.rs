//! A family of statements, which is the unit in which two runs' statements are compared.

use std::collections::BTreeSet;

use crate::sources::slow_log::digest::{Class, Percentiles};
use crate::sql;
use crate::topology::Server;
use crate::wording::printable;

/// The classes of one server that differ only in generated names, or in their database.
pub struct Family<'a> {
    pub server: &'a Server,
    pub id: u64,
    /// The classes are sorted by total time.
    pub classes: Vec<&'a Class>,
    pub calls: u64,
    pub time_us: u64,
    pub percentiles: Percentiles,
}

impl Family<'_> {
    /// The same statement in two databases counts once.
    pub fn variants(&self) -> usize {
        self.classes.iter().map(|class| class.query_id).collect::<BTreeSet<_>>().len()
    }

    /// With one variant nothing is folded, as its real names are of more use.
    pub fn query(&self) -> String {
        let Class { text, engine, .. } = self.classes[0];
        match self.variants() {
            1 => printable(text),
            _ => printable(&sql::family(text, &sql::tables(text, *engine), *engine)),
        }
    }
}
