//! SQL text: tokens, the fingerprint that names a statement class, a statement's shape, and schema dumps.
//! Nothing here knows about logs or Quartz.

mod fingerprint;
mod key;
mod lexer;
mod lines;
mod literal;
mod lookup;
mod quoting;
pub mod schema;
mod shape;
mod unquoted;

pub use fingerprint::{normalise, query_id};
pub use key::key;
pub use lines::statement_bytes;
pub use lookup::{Compared, bound_value, compared_with, spelling_of};
pub use shape::{Comparison, Shape, TableName, Verb};
