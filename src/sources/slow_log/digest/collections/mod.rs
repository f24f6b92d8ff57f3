//! Data structures of bounded size, on which the rest of the digest is built.

pub mod bins;
pub mod histogram;
pub mod longest;
pub mod names;
pub mod packed;
pub mod prefetch;
pub mod recent;
pub mod timeline;
pub mod top;
