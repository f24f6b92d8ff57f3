//! The words for what changed since earlier runs.

use crate::lang::{Lang, Text, say};
use crate::tracking::change::{Change, Status};
use crate::tracking::query_changes::{QueryChange, QueryStatus};
use crate::wording::{count, counted, duration, join_present};

impl Status {
    fn word(self) -> Text {
        match self {
            Self::New => Text("new", "新出现"),
            Self::Worse => Text("worse", "恶化"),
            Self::Better => Text("better", "好转"),
            Self::Unchanged => Text("unchanged", "无变化"),
            Self::Fixed => Text("fixed", "已修复"),
            Self::NotSeen => {
                Text("not seen this time, which does not prove that it is fixed", "本次未出现，但不能证明已修复")
            }
        }
    }
}

fn number(value: f64) -> String {
    if value >= 100.0 || value.fract() == 0.0 { count(value.round() as u64) } else { format!("{value:.2}") }
}

impl Change {
    /// A figure that moved too little to be `worse` or `better` has still moved.
    fn status_words(&self, lang: Lang) -> String {
        /// People call a smaller difference the same.
        const LEAST_PERCENT: f64 = 5.0;
        let figures =
            self.before.zip(self.after).filter(|(before, _)| *before > 0.0 && self.status == Status::Unchanged);
        match figures.map_or(0.0, |(before, after)| 100.0 * (after / before - 1.0)) {
            more if more >= LEAST_PERCENT => say!(lang, "up {more:.0}%", "上升 {more:.0}%"),
            more if -more >= LEAST_PERCENT => say!(lang, "down {less:.0}%", "下降 {less:.0}%", less = -more),
            _ => self.status.word().get(lang).to_owned(),
        }
    }

    pub fn status_text(&self, lang: Lang) -> String {
        let status = self.status_words(lang);
        if let Some(days) = self.absent_days {
            let days = counted(days, "day", lang);
            return say!(lang, "{status}: it is back after {days}", "{status}：时隔 {days} 天再次出现");
        }
        let Some((before, after)) = self.before.map(number).zip(self.after.map(number)) else {
            return status;
        };
        let measure = match self.measure.as_deref().unwrap_or_default() {
            "rows_per_call" => Text("rows read per call", "单次扫描行数").get(lang),
            "pages_per_call" => Text("pages read per call", "单次读取页面数").get(lang),
            "ms_per_call" => Text("milliseconds per call", "单次耗时（ms）").get(lang),
            "peak_connections" => Text("peak connections", "连接数峰值").get(lang),
            "failures_per_1000_calls" => Text("failures per 1,000 calls", "每千次调用的失败数").get(lang),
            "triggers" => Text("the number of triggers", "触发器数量").get(lang),
            "due_triggers" => Text("the number of due triggers", "到期触发器数量").get(lang),
            "overdue_triggers" => Text("the number of overdue triggers", "逾期触发器数量").get(lang),
            "stuck_triggers" => Text("the number of stuck triggers", "卡住的触发器数量").get(lang),
            "missed_runs" => Text("the number of missed runs", "错过的执行次数").get(lang),
            "missed_runs_at_least" => Text("the lower bound of the missed runs", "错过的执行次数的下限").get(lang),
            "triggers_due_together" => Text("the number of triggers due together", "同时到期的触发器数量").get(lang),
            "triggers_due_together_at_least" => {
                Text("the lower bound of the triggers due together", "同时到期的触发器数量的下限").get(lang)
            }
            "dead_rows" => Text("the number of dead rows", "死元组数量").get(lang),
            "job_data_bytes" => Text("the size of JOB_DATA in bytes", "JOB_DATA 的字节数").get(lang),
            "waiting_connections" => Text("connections that wait for a lock", "等锁的连接数").get(lang),
            "time_s_per_day" => Text("the seconds that it costs in a day", "每天因此耗费的秒数").get(lang),
            "failures_per_day" => Text("failures in a day", "每天的失败次数").get(lang),
            other => other,
        };
        say!(lang, "{status}: {measure} went from {before} to {after}", "{status}：{measure}由 {before} 变为 {after}")
    }

    /// For a change that has no finding to stand with.
    pub fn line(&self, server: &str, lang: Lang) -> String {
        let place = join_present(&[server, &self.database, &self.table], " ");
        let place = if place.is_empty() { place } else { format!(" ({place})") };
        say!(lang, "{rule}{place} is {now}", "{rule}{place} {now}", rule = self.rule, now = self.status_text(lang))
    }
}

impl QueryChange {
    pub fn text(&self, lang: Lang) -> String {
        let [before, after] = [self.before_us, self.after_us].map(|us| duration(us.unwrap_or(0)));
        match self.status {
            QueryStatus::Worse => {
                say!(lang, "slower, from {before} to {after} per call", "变慢，单次 {before} → {after}")
            }
            QueryStatus::Better => {
                say!(lang, "faster, from {before} to {after} per call", "变快，单次 {before} → {after}")
            }
            QueryStatus::New => say!(lang, "new, {after} per call", "新出现，单次 {after}"),
            QueryStatus::Gone => say!(lang, "no longer logged, was {before} per call", "不再出现，此前单次 {before}"),
        }
    }
}
