//! From paths to streams of log text, and from those to blocks of whole records. Nothing here knows SQL or Quartz.

mod blocks;
mod container;
mod discover;
mod extent;
mod source;
mod workbook;

pub use blocks::{Block, Blocks, Buffer, Framing};
pub use container::{OpenError, Opener, StoredText};
pub use discover::{Found, discover};
pub use extent::{Extent, Probe, ReadExtent};
pub use source::Source;

/// Told of each run of bytes read from disk.
pub type Progress<'a> = &'a (dyn Fn(u64) + Sync);
