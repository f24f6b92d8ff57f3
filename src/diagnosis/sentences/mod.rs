//! What the rules can say. A check returns values with their figures, and only a report turns them into sentences.
//!
//! A use of `sentences!` is a table: a value's fields, then its English and its Chinese. A field is shown as `values.rs` says,
//! and `{calls:#}` gives the English plural ending for that number. The fields after a `;` are only in `report.json`.

mod values;

use std::sync::Arc;

use serde::{Serialize, Serializer};

pub use values::{Assignment, At, Count, Micros, Quoted, Setting, Share, Show, Shown};

use crate::measures::Span;
use crate::wording::Wording;

pub trait Sentence: Send + Sync {
    fn text(&self, wording: &Wording) -> String;
    /// Its kind and its figures, for `report.json`.
    fn data(&self) -> serde_json::Value;
}

impl<T: Show + Serialize + Send + Sync> Sentence for T {
    fn text(&self, wording: &Wording) -> String {
        self.show(wording)
    }

    fn data(&self) -> serde_json::Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

pub fn boxed(sentence: impl Sentence + 'static) -> Box<dyn Sentence> {
    Box::new(sentence)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Log,
    Schema,
    Snapshot,
    ApplicationLog,
    ThreadDump,
    Configuration,
}

impl Source {
    pub fn is_applications(self) -> bool {
        matches!(self, Self::ApplicationLog | Self::ThreadDump | Self::Configuration)
    }
}

/// One piece of evidence: what was seen, where and when.
#[derive(Clone)]
pub struct Observation {
    pub fact: Arc<dyn Sentence>,
    pub source: Source,
    /// The span is empty where the source gives no time.
    pub span: Span,
}

impl Observation {
    pub fn in_log(fact: impl Sentence + 'static, span: Span) -> Self {
        Self { fact: Arc::new(fact), source: Source::Log, span }
    }

    pub fn in_snapshot(fact: impl Sentence + 'static, span: Span) -> Self {
        Self { fact: Arc::new(fact), source: Source::Snapshot, span }
    }

    pub fn in_application_log(fact: impl Sentence + 'static, span: Span) -> Self {
        Self { fact: Arc::new(fact), source: Source::ApplicationLog, span }
    }

    pub fn in_thread_dump(fact: impl Sentence + 'static, span: Span) -> Self {
        Self { fact: Arc::new(fact), source: Source::ThreadDump, span }
    }

    pub fn in_configuration(fact: impl Sentence + 'static) -> Self {
        Self { fact: Arc::new(fact), source: Source::Configuration, span: Span::default() }
    }

    /// A summary has no full stop, and needs one to stand among the evidence.
    pub fn into_sentence(self) -> Self {
        Self { fact: Arc::new(WithFullStop(self.fact)), ..self }
    }

    pub fn in_schema(fact: impl Sentence + 'static) -> Self {
        Self { fact: Arc::new(fact), source: Source::Schema, span: Span::default() }
    }
}

/// An observation can be a part of a longer sentence.
impl Show for Observation {
    fn show(&self, wording: &Wording) -> String {
        self.fact.text(wording)
    }
}

impl Serialize for Observation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.fact.data().serialize(serializer)
    }
}

struct WithFullStop(Arc<dyn Sentence>);

impl Sentence for WithFullStop {
    fn text(&self, wording: &Wording) -> String {
        self.0.text(wording) + wording.lang.pick(".", "。")
    }

    fn data(&self) -> serde_json::Value {
        self.0.data()
    }
}

macro_rules! sentences {
    ($($(#[$doc:meta])* enum $name:ident {
        $($variant:ident $({ $($field:ident: $type:ty),* $(; $($data:ident: $data_type:ty),*)? })? => $english:literal, $chinese:literal;)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, serde::Serialize)]
        #[serde(tag = "kind", rename_all = "kebab-case")]
        pub enum $name { $($variant $({ $($field: $type,)* $($($data: $data_type),*)? })?),* }

        impl $crate::diagnosis::sentences::Show for $name {
            fn show(&self, wording: &$crate::wording::Wording) -> String {
                match self {
                    $(Self::$variant $({ $($field,)* .. })? => {
                        $($(let $field = $crate::diagnosis::sentences::Shown::of($field, wording);)*)?
                        $crate::lang::say!(wording.lang, $english, $chinese)
                    })*
                }
            }
        }
    )*};
}
pub(super) use sentences;
