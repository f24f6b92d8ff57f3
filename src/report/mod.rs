//! One model of the result, and a small writer for each form of it. Nothing here knows how findings were reached.

mod baseline;
mod build;
mod changes;
mod charts;
mod checklist;
mod csv;
mod explain;
mod findings;
mod fixes;
mod folder;
mod forecast;
mod html;
mod inputs;
mod life;
mod metrics;
mod model;
mod notice;
mod page_statements;
mod page_tables;
mod page_trends;
mod queries;
mod query_changes;
mod review;
mod review_csv;
mod servers;
mod setup;
mod statements;
mod summary;
mod tables;
mod text;
mod ticket;
mod trend;

pub use baseline::{Baseline, BaselineError, Remembered};
pub use build::{Settings, build};
pub use explain::explain;
pub use folder::Folder;
pub use forecast::all as forecasts;
pub use inputs::{describe_io_error, problem_text};
pub use metrics::metrics;
pub use model::Report;
pub use notice::notice;
pub use setup::{ServerKind, setup};
pub use statements::StatementsWriter;
pub use summary::summary;
pub use trend::{Series, series as trend};

use std::io::{self, Write};

use crate::lang::{Lang, Text};
use crate::rules::{CheckStatus, Confidence, Severity, Source, Verdict};

/// The baseline of the next run, and the list of the files that are ours to replace.
const JSON: &str = "report.json";
const STATEMENTS: &str = "statements.csv";

/// A file of the report. Its content is made when it is written, so that files can be made side by side.
pub struct File<'a> {
    pub name: String,
    pub write: Box<Writing<'a>>,
}

type Writing<'a> = dyn Fn(&mut dyn Write) -> io::Result<()> + Sync + 'a;

impl<'a> File<'a> {
    fn new(name: &str, write: impl Fn(&mut dyn Write) -> io::Result<()> + Sync + 'a) -> Self {
        Self { name: name.to_owned(), write: Box::new(write) }
    }
}

impl Report<'_> {
    /// Every file but `statements.csv`, which is written as the logs are read.
    pub fn files(&self, with_bom: bool, has_statements: bool) -> Vec<File<'_>> {
        let mut files = csv::files(self, with_bom);
        files.extend(review_csv::files(self, with_bom));
        files.extend(
            self.trend.as_ref().map(|all| File::new("trend.csv", move |out| trend::write_csv(out, all, with_bom))),
        );
        for (name, script) in fixes::files(self) {
            files.push(File::new(&name, move |out| out.write_all(script.as_bytes())));
        }
        files.push(File::new("report.html", |out| out.write_all(html::page(self)?.as_bytes())));
        files.push(File::new("ticket.md", |out| out.write_all(ticket::text(self).as_bytes())));
        let names = files.iter().map(|file| file.name.clone()).chain(has_statements.then(|| STATEMENTS.to_owned()));
        let document = model::Document::new(self, names.collect());
        files.push(File::new(JSON, move |out| Ok(serde_json::to_writer_pretty(out, &document)?)));
        files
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

fn verdict_word(verdict: Verdict, lang: Lang) -> &'static str {
    match verdict {
        Verdict::Problems => Text("problems", "有问题"),
        Verdict::CannotTell => Text("cannot tell", "无法判断"),
        Verdict::Healthy => Text("healthy", "健康"),
    }
    .get(lang)
}

impl CheckStatus {
    fn word(self, lang: Lang) -> &'static str {
        match self {
            Self::Passed => Text("passed", "通过"),
            Self::Failed => Text("failed", "未通过"),
            Self::NotChecked => Text("not checked", "未检查"),
        }
        .get(lang)
    }
}

fn source_word(source: Source, lang: Lang) -> &'static str {
    match source {
        Source::Log => Text("log", "日志"),
        Source::Schema => Text("schema", "表结构"),
        Source::Snapshot => Text("snapshot", "快照"),
    }
    .get(lang)
}

/// The headings of a finding's parts, the same in every form.
mod label {
    use crate::lang::Text;

    pub const SERVER: Text = Text("Server", "服务器");
    pub const VERDICT: Text = Text("Verdict", "结论");
    pub const WHY: Text = Text("Why", "说明");
    pub const WHERE: Text = Text("Where", "位置");
    pub const EVIDENCE: Text = Text("Evidence", "证据");
    pub const MEANWHILE: Text = Text("Also ran", "同期");
    pub const COSTLIEST: Text = Text("Costliest statements", "总耗时最多的语句");
    pub const QUERY_CHANGES: Text = Text("Statements that changed since the baseline", "与基线相比有变化的语句");
    pub const CAUSE: Text = Text("Cause", "原因");
    pub const CONFIRM: Text = Text("Confirm", "确认");
    pub const FIX: Text = Text("Fix", "处理");
    pub const PLAIN_FIX: Text =
        Text("The fix SQL makes this change, with safety checks:", "修复 SQL 在做完安全检查后执行以下变更：");
    pub const EXPECT: Text = Text("Expect", "预期");
    pub const CHANGE: Text = Text("Change", "变化");
    pub const FORECAST: Text = Text("Forecast", "预测");
    pub const MUTED: Text = Text("Muted", "已静音");
    pub const NEXT: Text = Text("Next", "下一步");
    pub const CHECKLIST: Text = Text("Inspection checklist", "巡检清单");
    pub const CHECK: Text = Text("Check", "检查项");
    pub const RESULT: Text = Text("Result", "结果");
    pub const FIGURE: Text = Text("Figure", "数据");
    pub const INPUT: Text = Text("Input", "输入");
}
