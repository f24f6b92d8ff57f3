//! What earlier runs have read, so that each record is read once.

mod bookmarks;

pub use bookmarks::{Bookmarks, Claim, HEAD_BYTES};
