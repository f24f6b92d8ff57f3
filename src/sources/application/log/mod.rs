//! The application's log. Layouts vary without end and the messages do not, so a message is found first, and its time
//! is then taken from whatever precedes it.

mod json;
mod layout;
mod messages;
mod model;
mod reader;
mod tally;
#[cfg(test)]
mod tests;
mod time;
mod trace;

pub use layout::{has_json_layout, has_records, starts_record};
pub use messages::has_known_message;
pub use model::{BURST_GAP_US, Burst, Counted, Lifecycle, NodeLog, Phase, Sign, Step, StoreError};
pub use reader::{Reading, read};
pub use time::Calendar;
