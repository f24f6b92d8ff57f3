//! From one server's evidence to its findings and its verdict. Nothing here knows a log format or an output format.
//!
//! Each rule makes claims from each source, `resolver` weighs them, and `verdict` and `checklist` read the result.

mod assessment;
mod checklist;
mod claim;
mod context;
mod evidence;
mod finding;
mod harm;
mod measure;
mod merging;
mod next_step;
mod prelude;
mod resolver;
mod rule;
mod rules;
mod sentences;
mod settings;
mod shared;
mod sql;
mod timeline;
mod verdict;

#[cfg(test)]
mod properties;
#[cfg(test)]
pub mod testing;

pub use assessment::{Assessment, Ranked, assess, rank, ranked};
pub use checklist::CheckStatus;
pub use claim::Proof;
pub use evidence::server::{Evidence, LogFacts};
pub use finding::{Confidence, Figure, Finding, Fix, Severity, TimeScope};
pub use measure::Measure;
pub use rule::{Rule, Threshold, has_label};
pub use rules::{BLIND_SPOT, POOL_PRESSURE, STALE_INPUT, all, named};
pub use sentences::{Observation, Sentence, Source};
pub use settings::{Freshness, Mute, Settings};
pub use sql::application_index::add_application_index;
pub use sql::charset::SET_NAMES;
pub use timeline::{Lane, Timeline};
pub use verdict::Verdict;
