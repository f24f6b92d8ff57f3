//! Asks the processor to load memory that will be needed soon.
//!
//! The sums of a busy log's classes do not fit in its cache, so without this each statement would wait for main memory.

/// The sums of this many classes take about half a megabyte, and stay in the cache without help.
pub const CACHED_CLASSES: usize = 1024;
/// Adding up this many statements takes about as long as one load from main memory.
pub const AHEAD: usize = 6;
const CACHE_LINE_BYTES: usize = 64;
const FIRST_LEVEL_CACHE: i32 = 0;

#[inline(always)]
pub fn prefetch<T>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    for line in 0..=(size_of::<T>() - align_of::<T>()).div_ceil(CACHE_LINE_BYTES) {
        let offset = (line * CACHE_LINE_BYTES).min(size_of::<T>() - 1);
        branches::prefetch_read_data::<u8, FIRST_LEVEL_CACHE>(start.wrapping_add(offset));
    }
}
