//! The application's log. Layouts vary without end and the messages do not, so a message is found first, and its time
//! is then taken from whatever precedes it.

mod calendar;
mod chain;
mod counts;
mod errors;
mod header;
mod json;
mod layout;
mod lifecycle;
mod messages;
mod mixed;
mod phrases;
mod pools;
mod reader;
mod search;
mod sign;
mod stamp;
mod stream;
mod tally;
#[cfg(test)]
mod tests;
mod trace;

pub use calendar::{DISORDER_US, Timing, day_in_name};
pub use chain::starts_trace;
pub use counts::{Moment, Records, SignCounts, WIDTHS_US, floor};
pub use header::Level;
pub use layout::{has_json_layout, has_library_layout, has_records, has_times_or_frames, starts_block};
pub use messages::has_known_message;
pub use mixed::Prefix;
pub use reader::{LogContent, read, read_mixed};
pub use sign::{
    BURST_GAP_US, Borrower, Burst, Counted, Hindrance, JobTrace, Lifecycle, Phase, PoolId, PoolLevel, Shortage, Sign,
    Step, StoreError,
};
pub use stamp::ZONE_STEP;
pub use stream::{Dating, Stream, Timed};
