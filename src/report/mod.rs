//! One model of the result, and a small writer for each form of it. Nothing here knows how findings were reached.

mod build;
mod changes;
mod charts;
mod csv;
mod fixes;
mod folder;
mod html;
mod inputs;
pub mod manual;
mod model;
mod summary;
mod ticket;

pub use build::{Mute, Settings, build};
pub use changes::{Baseline, BaselineError};
pub use csv::StatementsWriter;
pub use folder::Folder;
pub use inputs::{describe_io_error, problem_text};
pub use model::Report;
pub use summary::summary;

use crate::lang::{Lang, Text};
use crate::rules::{Confidence, Severity};

/// The baseline of the next run, and the list of the files that are ours to replace.
const JSON: &str = "report.json";
const STATEMENTS: &str = "statements.csv";

impl Report {
    /// Every file's name and content, but for `statements.csv`, which is written as the logs are read.
    pub fn files(&self, with_bom: bool, has_statements: bool) -> std::io::Result<Vec<(String, Vec<u8>)>> {
        let mut files: Vec<(String, Vec<u8>)> =
            csv::files(self, with_bom)?.into_iter().map(|(name, bytes)| (name.to_owned(), bytes)).collect();
        files.extend(fixes::files(self).into_iter().map(|(name, text)| (name, text.into_bytes())));
        files.push(("report.html".to_owned(), html::page(self)?.into_bytes()));
        files.push(("ticket.md".to_owned(), ticket::text(self).into_bytes()));
        let names: Vec<&str> =
            files.iter().map(|(name, _)| name.as_str()).chain(has_statements.then_some(STATEMENTS)).collect();
        let json = serde_json::to_vec_pretty(&model::Document::new(self, names))?;
        files.push((JSON.to_owned(), json));
        Ok(files)
    }
}

fn severity_word(severity: Severity, lang: Lang) -> &'static str {
    match severity {
        Severity::Critical => Text("critical", "严重"),
        Severity::Warning => Text("warning", "警告"),
        Severity::Info => Text("info", "提示"),
    }
    .get(lang)
}

fn confidence_word(confidence: Confidence, lang: Lang) -> &'static str {
    match confidence {
        Confidence::Confirmed => Text("confirmed", "已确认"),
        Confidence::Likely => Text("likely", "很可能"),
        Confidence::Possible => Text("possible", "有可能"),
    }
    .get(lang)
}

/// The headings of a finding's parts, the same in every form.
mod label {
    use crate::lang::Text;

    pub const WHERE: Text = Text("Where", "位置");
    pub const EVIDENCE: Text = Text("Evidence", "证据");
    pub const CAUSE: Text = Text("Cause", "原因");
    pub const CONFIRM: Text = Text("Confirm", "确认");
    pub const FIX: Text = Text("Fix", "处理");
    pub const EXPECT: Text = Text("Expect", "预期");
    pub const CHANGE: Text = Text("Change", "变化");
    pub const MUTED: Text = Text("Muted", "已静音");
    pub const INPUT: Text = Text("Input", "输入");
}
