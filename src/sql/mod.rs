//! SQL text: tokens, the fingerprint that names a statement class, a statement's shape, and table definitions.
//! Nothing here knows about logs or Quartz.

mod abridge;
pub mod catalog;
pub mod definition;
mod family;
mod fingerprint;
mod key;
mod lexer;
mod lines;
mod literal;
mod lookup;
mod pinned;
mod quoting;
mod shape;
mod tables;
mod unquoted;

pub use abridge::abridged;
pub use family::family;
pub use fingerprint::{normalise, query_id};
pub use key::key;
pub use lexer::{Lexer, Token};
pub use lines::statement_bytes;
pub use lookup::{Compared, bound_value, compared_with, offset_in, spelling_of, with_parameters};
pub use shape::{Comparison, Shape, TableName, Verb};
pub use tables::{TableUse, tables};
