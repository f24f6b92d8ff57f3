//! The words for severities, verdicts and headings, which are the same in every form of the report.

use crate::diagnosis::{CheckStatus, Confidence, Severity, Source, Verdict};
use crate::lang::{Lang, Text};
use crate::quartz::Operation;

pub fn severity_word(severity: Severity, lang: Lang) -> &'static str {
    match severity {
        Severity::Critical => Text("critical", "严重"),
        Severity::Warning => Text("warning", "警告"),
        Severity::Info => Text("info", "提示"),
    }
    .get(lang)
}

pub fn confidence_word(confidence: Confidence, lang: Lang) -> &'static str {
    match confidence {
        Confidence::Confirmed => Text("confirmed", "已确认"),
        Confidence::Likely => Text("likely", "很可能"),
        Confidence::Possible => Text("possible", "有可能"),
    }
    .get(lang)
}

pub fn verdict_word(verdict: Verdict, lang: Lang) -> &'static str {
    match verdict {
        Verdict::Problems => Text("problems", "有问题"),
        Verdict::CannotTell => Text("cannot tell", "无法判断"),
        Verdict::Healthy => Text("healthy", "健康"),
    }
    .get(lang)
}

impl CheckStatus {
    pub fn word(self, lang: Lang) -> &'static str {
        match self {
            Self::Passed => Text("passed", "通过"),
            Self::Failed => Text("failed", "未通过"),
            Self::NotChecked => Text("not checked", "未检查"),
        }
        .get(lang)
    }
}

pub fn source_word(source: Source, lang: Lang) -> &'static str {
    match source {
        Source::Log => Text("log", "日志"),
        Source::Schema => Text("schema", "表结构"),
        Source::Snapshot => Text("snapshot", "快照"),
        Source::ApplicationLog => Text("application log", "应用日志"),
        Source::ThreadDump => Text("thread dump", "线程转储"),
        Source::Configuration => Text("configuration", "配置"),
    }
    .get(lang)
}

/// The id is made of English words, so Chinese gets a gloss beside it.
pub fn operation_word(operation: Operation, lang: Lang) -> String {
    lang.pick(operation.id().to_owned(), format!("{} {}", operation.id(), operation.chinese_name()))
}

/// `Report: `
pub fn lead(word: Text, lang: Lang) -> String {
    format!("{}{}", word.get(lang), lang.colon())
}

/// The headings of a finding's parts, the same in every form.
pub mod label {
    use crate::lang::Text;

    pub const SERVER: Text = Text("Server", "服务器");
    pub const VERDICT: Text = Text("Verdict", "结论");
    pub const WHY: Text = Text("Why", "说明");
    pub const PROBLEM: Text = Text("Problem", "问题");
    pub const TIMELINE: Text = Text("Timeline", "时间线");
    pub const WHERE: Text = Text("Where", "位置");
    pub const EVIDENCE: Text = Text("Evidence", "证据");
    pub const MEANWHILE: Text = Text("Also ran", "同期");
    pub const COSTLIEST: Text = Text("Costliest statements", "总耗时最多的语句");
    pub const INDEXES: Text = Text("Indexes, the best first", "建议的索引（按收益排序）");
    pub const CAUSES: Text = Text("Why the costliest statements are slow", "耗时最多的语句为什么慢");
    pub const INDEXES_AND_CAUSES: Text = Text("What to change", "需要做哪些改动");
    pub const JOB: Text = Text("Job", "任务");
    pub const QUERY_CHANGES: Text = Text("Statements that changed since the baseline", "与基线相比有变化的语句");
    pub const CAUSE: Text = Text("Cause", "原因");
    pub const CONFIRM: Text = Text("Confirm", "确认");
    pub const FIX: Text = Text("Fix", "处理");
    pub const PLAIN_FIX: Text =
        Text("Without its safety checks, the fix SQL comes down to this:", "去掉安全检查后，修复 SQL 相当于以下语句：");
    pub const NEEDS_PSQL: Text = Text(
        "Run this SQL with psql, as other clients do not know its backslash commands.",
        "这段 SQL 需要用 psql 执行，其他客户端不支持其中的反斜杠命令。",
    );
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
