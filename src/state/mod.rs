//! What earlier runs have read, so that each record is read once.

mod bookmarks;
mod place;

pub use bookmarks::{Bookmarks, Claim, HEAD_BYTES};
pub use place::InputPlace;
