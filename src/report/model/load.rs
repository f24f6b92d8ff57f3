//! One server's load over time. A fleet's would not all fit in memory, so each is summed when it is written.

use crate::sources::slow_log::digest::{Digest, Load};
use crate::topology::Server;
use crate::wording::name;

/// A spreadsheet charts this many rows with ease. A year of hours fits.
const MAX_BUCKETS: usize = 10_000;

pub struct LoadOverTime<'a> {
    pub server: String,
    pub width_us: i64,
    digest: &'a Digest,
}

impl<'a> LoadOverTime<'a> {
    pub fn of(server: &'a Server) -> Self {
        let digest = &server.digest;
        Self { server: name(&server.name), width_us: digest.load.get().width_for_us(MAX_BUCKETS), digest }
    }

    /// A long statement of the application's passes through buckets in which nothing ends. They are left out.
    pub fn buckets(&self) -> Vec<(i64, Load)> {
        self.digest.load.get().periods(self.width_us).filter(|(_, load)| load.has_row).collect()
    }
}
