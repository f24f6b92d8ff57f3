//! A statement as far as an index can matter to it: its tables, conditions, joins and order. `sqlparser` reads it.

mod conditions;
mod lowering;
mod model;
mod operand;
mod scope;
mod text;
mod value;

use sqlparser::dialect::{Dialect, MySqlDialect, PostgreSqlDialect};
use sqlparser::parser::Parser;

pub use model::*;
pub use scope::Names;
pub use value::{DAY_S, Value};

use crate::engine::Engine;

/// Why a statement cannot be judged by its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// It is cut off, or has syntax that the parser does not know.
    Syntax,
    PastLimit,
    /// It is no query and no change of rows, such as COMMIT, CALL or ALTER.
    OtherKind,
}

/// Where and when a statement ran.
#[derive(Clone, Copy)]
pub struct Session<'a> {
    pub engine: Engine,
    pub database: Option<&'a str>,
    /// What `NOW()` was, in seconds since the epoch.
    pub now_s: Option<f64>,
}

pub fn parse(sql: &[u8], session: Session, names: &dyn Names) -> Result<Query, Unreadable> {
    let text = text::prepare(sql, session.engine)?;
    let dialect: &dyn Dialect = match session.engine {
        Engine::MySql => &MySqlDialect {},
        Engine::Postgres => &PostgreSqlDialect {},
    };
    let statements = Parser::parse_sql(dialect, &text.sql).map_err(|_| text.failure)?;
    Ok(Query { quoted_names: text.quoted_names, ..lowering::lower(&statements, &text.strings, session, names)? })
}
