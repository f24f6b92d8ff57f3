//! What many rules need, so that a rule's own imports show only what is particular to it.

pub use super::claim::{Caveat, Claims, Proof};
pub use super::evidence::{cluster::Cluster, server::Evidence, snapshot_view::SnapshotView, table_set::TableSet};
pub use super::finding::{Confidence, Figure, Finding, Fix, Severity, TimeScope};
pub use super::measure::Measure;
pub(super) use super::rule::{Cause, Rule, Threshold, causes};
pub(super) use super::sentences::{
    Assignment, At, Count, Micros, Observation, Quoted, Sentence, Setting, Share, Source, boxed, sentences,
};
pub use super::shared::snapshot_context::{Inconclusive, SnapshotContext, SnapshotLimit};
pub use super::shared::{advice, jobs, polls};
pub use super::sql::{ddl, ddl::Target, probes};
pub use crate::measures::{Merge, SECOND_US, Span, Timings};
pub use crate::quartz::{Client, Fit, IndexSpec, Operation, Statement, Table};
pub use crate::sources::{application::log::Sign, slow_log::parse::Failure, snapshot::Scheduler};
pub use crate::{engine::Engine, lang::Text, topology::About, topology::Subject};
