//! PostgreSQL's server log. Each destination has a file that finds a message's parts; `message` reads what they say.

pub mod csvlog;
pub mod jsonlog;
mod language;
mod message;
mod pairing;
mod plan;
mod prefix;
pub mod stderr;

pub use language::find_label;
pub use pairing::{Backends, SavedBackend};
pub use prefix::{LinePrefix, Prefixes};
