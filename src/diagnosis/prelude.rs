//! What nearly every rule needs, so that a rule's own imports show only what is particular to it.

pub use super::claim::{Caveat, Claims, Proof};
pub use super::evidence::{server::Evidence, snapshot_view::SnapshotView, table_set::TableSet};
pub use super::finding::{Confidence, Figure, Finding, Fix, Lasts, Severity};
pub(super) use super::rule::{Cause, Rule, causes};
pub(super) use super::sentences::{
    Assignment, At, Micros, Observation, Quoted, Sentence, Setting, Share, boxed, sentences,
};
pub use super::sql::{ddl, probes};
pub use crate::measures::{Merge, Span, Timings};
pub use crate::quartz::{Client, Fit, IndexSpec, Operation, Table};
pub use crate::{engine::Engine, lang::Text, topology::Subject};
