//! Everything that rules may look at: one server's digest and snapshots, arranged by set of Quartz tables.

pub mod cluster;
pub mod episodes;
pub mod forced_indexes;
pub mod progress;
pub mod server;
pub mod snapshot_view;
pub mod table_set;
pub mod timing;
pub mod waiting;
