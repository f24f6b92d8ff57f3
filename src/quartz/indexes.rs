//! The indexes that Quartz's statements need, and whether an existing index is one of them.

use super::columns::Columns;
use super::tables::Table;
use crate::engine::Engine;
use crate::sql::definition::Index;

/// The indexes of Quartz's scripts that Quartz.NET names in `FORCE INDEX` on MySQL, from 3.17 on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ShippedIndex {
    Poll,
    Misfire,
}

impl ShippedIndex {
    /// Its name is `IDX_`, the table prefix, and this.
    pub fn ending(self) -> &'static str {
        match self {
            Self::Poll => "T_NFT_ST",
            Self::Misfire => "T_NFT_ST_MISFIRE",
        }
    }

    pub fn columns(self) -> &'static str {
        match self {
            Self::Poll => "SCHED_NAME, TRIGGER_STATE, NEXT_FIRE_TIME",
            Self::Misfire => "SCHED_NAME, MISFIRE_INSTR, NEXT_FIRE_TIME, TRIGGER_STATE",
        }
    }

    /// `name` is in upper case.
    pub fn named(name: &str) -> Option<Self> {
        [Self::Poll, Self::Misfire].into_iter().find(|index| name.ends_with(index.ending()))
    }
}

/// How the name of the poll's index ends in `fixes.sql`, which adds a number if that name is taken.
pub const OWN_POLL_INDEX_ENDING: &str = "T_POLL";

/// Whether an index's name, in upper case, is one that Quartz's scripts or `fixes.sql` give to the poll's index.
pub fn is_poll_index_name(name: &str) -> bool {
    let unnumbered = name.trim_end_matches(|character: char| character.is_ascii_digit() || character == '_');
    unnumbered.ends_with(ShippedIndex::Poll.ending()) || unnumbered.ends_with(OWN_POLL_INDEX_ENDING)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    Java,
    DotNet,
}

/// An index, by what it must hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexSpec {
    /// The statement tests SCHED_NAME, so an index may lead with it. Quartz 1.x has no such column.
    pub after_sched_name: bool,
    /// Columns tested for equality.
    pub equal: Columns,
    /// NEXT_FIRE_TIME follows them, in this form.
    pub fire_time: Option<FireTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FireTime {
    Plain,
    /// Java binds fire times as `numeric`, so PostgreSQL casts the column and needs the cast in the index.
    Numeric,
}

/// How well an index serves, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Missing,
    WrongOrder,
    /// The right columns, but the wrong cast, or hidden from the planner.
    Unusable,
    Serves,
}

impl IndexSpec {
    /// An index on the columns that a statement tests for equality.
    pub fn on(columns: Columns) -> Self {
        let after_sched_name = columns.has(Columns::SCHED_NAME);
        Self { after_sched_name, equal: columns.without(Columns::SCHED_NAME), fire_time: None }
    }

    pub fn for_poll(engine: Engine, client: Client, after_sched_name: bool) -> Self {
        let casts = engine == Engine::Postgres && client == Client::Java;
        let fire_time = Some(if casts { FireTime::Numeric } else { FireTime::Plain });
        Self { after_sched_name, equal: Columns::TRIGGER_STATE, fire_time }
    }

    /// The secondary indexes, besides the poll's, that Quartz's own statements need on a large table.
    pub fn lookups_on(table: Table) -> &'static [Columns] {
        match table {
            Table::Triggers => &[Columns::JOB_KEY],
            Table::JobDetails => &[Columns::JOB_GROUP],
            _ => &[],
        }
    }

    pub fn casts(&self) -> bool {
        self.fire_time == Some(FireTime::Numeric)
    }

    /// The columns after SCHED_NAME, in order.
    pub fn own_columns(&self) -> Vec<&'static str> {
        self.equal.names().chain(self.fire_time.map(|_| "NEXT_FIRE_TIME")).collect()
    }

    /// The list for `CREATE INDEX`.
    pub fn column_list(&self) -> String {
        let fire_time =
            self.fire_time.map(|_| if self.casts() { "(NEXT_FIRE_TIME::numeric)" } else { "NEXT_FIRE_TIME" });
        let names =
            self.after_sched_name.then_some("SCHED_NAME").into_iter().chain(self.equal.names()).chain(fire_time);
        names.collect::<Vec<_>>().join(", ")
    }

    pub fn fit(&self, index: &Index) -> Fit {
        let is_sched_name = |name: &str| self.after_sched_name && name.eq_ignore_ascii_case("SCHED_NAME");
        let parts: Vec<_> = index.parts.iter().filter(|part| !is_sched_name(&part.column)).collect();
        let Some(leading) = parts.get(..self.own_columns().len()) else { return Fit::Missing };
        let (equal, last) = leading.split_at(self.equal.names().count());
        if Columns::named(leading.iter().map(|part| &part.column)).names().ne(self.own_columns()) {
            Fit::Missing
        } else if Columns::named(equal.iter().map(|part| &part.column)) != self.equal {
            Fit::WrongOrder
        } else if index.is_hidden || last.iter().any(|part| part.is_numeric_cast != self.casts()) {
            Fit::Unusable
        } else {
            Fit::Serves
        }
    }

    /// The index that comes closest, and how close.
    pub fn best_of<'a>(&self, indexes: &'a [Index]) -> (Fit, Option<&'a Index>) {
        let best = indexes.iter().rev().max_by_key(|index| self.fit(index));
        best.map_or((Fit::Missing, None), |index| (self.fit(index), Some(index)))
    }
}
