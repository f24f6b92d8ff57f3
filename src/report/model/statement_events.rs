//! The words for a statement that has become worse, has new advice, or was followed after its advice.

use crate::lang::{Lang, say};
use crate::tracking::watch::{Cost, EventKind, FixResult, StatementEvent};
use crate::wording::{brief, count, counted, duration, join_present};

fn cost(cost: &Cost, lang: Lang) -> String {
    let time = duration(cost.time_us);
    match cost.rows {
        Some(rows) => say!(lang, "{time} and {rows}", "{time}、{rows} 行", rows = counted(rows, "row", lang)),
        None => time,
    }
}

impl StatementEvent {
    pub fn text(&self, lang: Lang) -> String {
        match &self.kind {
            EventKind::Regression { before, after } => {
                let [before, after] = [before, after].map(|each| cost(each, lang));
                say!(
                    lang,
                    "Much worse: a call went from {before} to {after}",
                    "明显变慢：单次调用从 {before}变为 {after}"
                )
            }
            EventKind::NewAdvice { cause } => {
                say!(lang, "New advice ({cause})", "新的建议（{cause}）", cause = <&str>::from(cause))
            }
            EventKind::AfterAdvice { result, cause, before, expected_rows, after } => {
                let expected = match expected_rows {
                    Some(rows) => say!(
                        lang,
                        "rows per call to fall to about {rows}",
                        "单次扫描行数降到约 {rows}",
                        rows = count(*rows)
                    ),
                    None => say!(lang, "a call to take far less time", "单次耗时大幅下降"),
                };
                let after = after.as_ref().map(|after| cost(after, lang)).unwrap_or_default();
                let measured = match result {
                    FixResult::Improved => say!(lang, "It now takes {after}", "现在实测为 {after}"),
                    FixResult::Unchanged => {
                        say!(lang, "Its index exists, but it still takes {after}", "索引已经存在，但实测仍为 {after}")
                    }
                    FixResult::IndexBuilt => say!(
                        lang,
                        "Its index exists, and it is no longer in the log, so it is under the threshold or did not run",
                        "索引已经存在，日志中也不再出现，说明它已低于阈值或没有执行"
                    ),
                    FixResult::NotLogged => say!(
                        lang,
                        "It is not in this log, so it is under the threshold, was rewritten, or did not run",
                        "它没有出现在本次日志中，可能已低于阈值、已被改写或没有执行"
                    ),
                };
                say!(
                    lang,
                    "A call took {before}, and the advice ({cause}) expected {expected}. {measured}",
                    "此前单次调用为 {before}，建议（{cause}）预期{expected}。{measured}",
                    before = cost(before, lang),
                    cause = <&str>::from(cause)
                )
            }
        }
    }

    pub fn line(&self, server: &str, lang: Lang) -> String {
        const QUERY_CHARS: usize = 160;
        join_present(&[server, &self.text(lang), &brief(&self.query, QUERY_CHARS)], lang.colon())
    }

    pub fn follows_advice(&self) -> bool {
        matches!(self.kind, EventKind::AfterAdvice { .. })
    }
}
