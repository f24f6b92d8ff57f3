//! What Quartz's polling statements cost, and how that changed over time.

pub mod costs;
pub mod history;
