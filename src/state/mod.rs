//! What earlier runs have read, so that each record is read once.

mod bookmarks;
mod file;

pub use bookmarks::{Bookmarks, Claim, HEAD_BYTES};
pub use file::{State, StateError, StateFile};
