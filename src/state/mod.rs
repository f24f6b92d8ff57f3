//! What earlier runs have read, so that each record is read once.

mod bookmarks;
mod exports;
mod place;

pub use bookmarks::{Bookmarks, HEAD_BYTES, ResumePoint, Share};
pub use exports::Exports;
pub use place::{InputPlace, may_share_server};

/// An input that no run has met for this long is gone. It is over a year, for those who keep and re-read a year of logs.
const KEPT_DAYS: i64 = 400;
