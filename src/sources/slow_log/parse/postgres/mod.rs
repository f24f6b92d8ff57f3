//! What PostgreSQL's formats share. Each of them finds a message's parts, and `message` reads what they say.

mod deadlock;
pub mod language;
pub mod message;
mod notice;
mod pairing;
mod plan;
pub mod prefix;

pub use pairing::{Backends, SavedBackend};
pub use plan::{Node as PlanNode, nodes as plan_nodes};
