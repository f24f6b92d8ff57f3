//! The parts of a statement that the advice reads. Its values never leave memory.

use super::value::Value;
use crate::sql::catalog::TablePath;

pub type SourceId = usize;
pub type BlockId = usize;
pub type FilterId = usize;

#[derive(Debug, Default)]
pub struct Query {
    pub sources: Vec<Source>,
    pub blocks: Vec<Block>,
    /// One block for each statement of the text, and for each branch of a UNION at the top.
    pub roots: Vec<BlockId>,
    pub filters: Vec<Filter>,
    pub links: Vec<Link>,
    pub write: Option<Write>,
    /// It is a SELECT that locks the rows that it reads.
    pub locks_rows: bool,
    /// The names that it writes in quotes.
    pub quoted_names: Vec<String>,
    /// The columns of which nothing tells whose they are.
    pub unplaced_columns: Vec<String>,
}

#[derive(Debug)]
pub struct Write {
    pub table: TablePath,
    pub verb: Verb,
}

#[derive(Debug, PartialEq)]
pub enum Verb {
    Insert,
    Update { columns: Vec<String> },
    Delete,
}

/// One use of a table or a subquery in a FROM clause.
#[derive(Debug)]
pub struct Source {
    pub relation: Relation,
    pub alias: String,
    pub role: Role,
    /// The conditions that hold together, and name this source alone.
    pub filters: Vec<FilterId>,
    /// Every column that the statement names. An index covers the source if it has them all.
    pub columns: Vec<String>,
    pub needs_whole_row: bool,
    /// FORCE INDEX or USE INDEX keeps the server from any new index.
    pub is_hinted: bool,
}

#[derive(Debug)]
pub enum Relation {
    Table(TablePath),
    /// A subquery that must run by itself, with a block for each branch of its UNION.
    Derived(Vec<BlockId>),
    /// A function, a list of values, or the working table of a recursive query.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Inner,
    Outer,
    /// It stands in an EXISTS or an IN.
    Semi,
    /// It stands in a NOT EXISTS or a NOT IN.
    Anti,
}

/// The tables that the server joins in one go. A plain subquery is merged into the block around it, as servers do.
#[derive(Debug, Default)]
pub struct Block {
    pub sources: Vec<SourceId>,
    /// Places in `Query::links`. One side is in an outer block where this one is a correlated subquery.
    pub links: Vec<usize>,
    pub subqueries: Vec<Subquery>,
    /// Conditions on several tables that are no equality.
    pub other_conditions: usize,
    pub order: Order,
    pub limit: Option<f64>,
    pub offset: f64,
    pub grouping: Option<Grouping>,
}

#[derive(Debug)]
pub struct Subquery {
    pub block: BlockId,
    /// It runs once for each row.
    pub is_correlated: bool,
}

#[derive(Debug, Default)]
pub enum Order {
    #[default]
    None,
    /// Columns of one source, each with whether it descends.
    Columns(SourceId, Vec<(String, bool)>),
    /// No index has this order.
    Other,
}

/// GROUP BY, DISTINCT, an aggregate or a window function: every matching row is read before any is returned.
#[derive(Debug, Default)]
pub struct Grouping {
    /// It is `None` if a group is not made of plain columns, and empty if all rows are one group.
    pub columns: Option<Vec<Column>>,
    /// Each group needs only its first or last row, as there is no aggregate but MIN or MAX of `extreme`.
    pub needs_only_ends: bool,
    pub extreme: Option<Column>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub source: SourceId,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Operand {
    pub column: Column,
    pub wrap: Option<Wrap>,
}

/// What stands between a column and its comparison.
#[derive(Clone, Debug, PartialEq)]
pub struct Wrap {
    /// The function's name in lower case, or the operator.
    pub name: String,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// A time is cut to its day, month or year.
    Period(Period),
    /// A constant is added, or else subtracted.
    Shift {
        is_added: bool,
    },
    /// Only so many characters at the start of a text are kept.
    Start(usize),
    /// NULL is replaced by a constant.
    NullReplaced,
    ToText,
    CaseFolded,
    /// MySQL's `UNIX_TIMESTAMP`.
    ToEpoch,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Period {
    Day,
    Month,
    Year,
}

/// An equality between two sources.
#[derive(Debug)]
pub struct Link {
    pub sides: [Operand; 2],
}

#[derive(Clone, Debug)]
pub struct Filter {
    pub source: SourceId,
    pub test: Test,
}

#[derive(Clone, Debug)]
pub enum Test {
    Compare(Operand, Comparison),
    /// An OR. The filters of each branch hold together.
    AnyOf(Vec<Vec<FilterId>>),
    /// No index answers it.
    Opaque,
}

#[derive(Clone, Debug)]
pub enum Comparison {
    /// `=` or IN.
    Equal(Vec<Value>),
    NotEqual(Vec<Value>),
    Null,
    NotNull,
    Range {
        low: Option<Bound>,
        high: Option<Bound>,
    },
    /// A LIKE whose pattern starts with fixed text, with the period that this text would be as a date.
    Prefix(Option<Period>),
    /// A LIKE whose pattern starts with a wildcard.
    Contains,
}

#[derive(Clone, Debug)]
pub struct Bound {
    pub value: Value,
    pub is_inclusive: bool,
}

impl Comparison {
    pub fn values(&self) -> Vec<&Value> {
        match self {
            Self::Equal(values) | Self::NotEqual(values) => values.iter().collect(),
            Self::Range { low, high } => low.iter().chain(high).map(|bound| &bound.value).collect(),
            _ => Vec::new(),
        }
    }

    /// The number of values, if an index answers it by looking each one up.
    pub fn lookups(&self) -> Option<usize> {
        match self {
            Self::Equal(values) => Some(values.len()),
            Self::Null => Some(1),
            _ => None,
        }
    }
}

impl Source {
    pub fn table(&self) -> Option<&TablePath> {
        if let Relation::Table(path) = &self.relation { Some(path) } else { None }
    }
}

impl Query {
    /// Every comparison of a column with values, also those inside an OR.
    pub fn comparisons(&self) -> impl Iterator<Item = (FilterId, &Operand, &Comparison)> {
        self.filters.iter().enumerate().filter_map(|(id, filter)| match &filter.test {
            Test::Compare(operand, comparison) => Some((id, operand, comparison)),
            _ => None,
        })
    }

    /// The columns of `source` that are tested, joined on, grouped or sorted by. A name may come several times.
    pub fn key_columns(&self, source: SourceId) -> impl Iterator<Item = &str> {
        let tested = self.comparisons().map(|(_, operand, _)| operand);
        let operands = tested.chain(self.links.iter().flat_map(|link| &link.sides)).map(|operand| &operand.column);
        let groupings = self.blocks.iter().filter_map(|block| block.grouping.as_ref());
        let grouped = groupings.flat_map(|grouping| grouping.columns.iter().flatten().chain(&grouping.extreme));
        let sorted = self.blocks.iter().flat_map(move |block| match &block.order {
            Order::Columns(owner, columns) if *owner == source => &columns[..],
            _ => &[],
        });
        let columns = operands.chain(grouped).filter(move |column| column.source == source);
        columns.map(|column| column.name.as_str()).chain(sorted.map(|(name, _)| name.as_str()))
    }

    /// The sources that are tables.
    pub fn tables(&self) -> impl Iterator<Item = (SourceId, &TablePath)> {
        self.sources.iter().enumerate().filter_map(|(id, source)| Some((id, source.table()?)))
    }
}
