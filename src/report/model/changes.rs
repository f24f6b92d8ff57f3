//! The words for what changed since earlier runs.

use crate::diagnosis::{self, Measure};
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
        // A baseline from a later release may have a measure that this one has no words for.
        let Some(measure) = self.measure.as_deref().and_then(|id| id.parse::<Measure>().ok()) else { return status };
        let measure = measure.words().get(lang);
        say!(lang, "{status}: {measure} went from {before} to {after}", "{status}：{measure}由 {before} 变为 {after}")
    }

    /// For a change that has no finding to stand with.
    pub fn line(&self, server: &str, lang: Lang) -> String {
        let place = join_present(&[server, &self.database, &self.table], " ");
        let place = if place.is_empty() { place } else { format!(" ({place})") };
        let has_separate_causes = diagnosis::named(&self.rule).is_some_and(|rule| rule.has_separate_causes);
        let rule = join_present(&[&self.rule, if has_separate_causes { &self.cause } else { "" }], ":");
        say!(lang, "{rule}{place} is {now}", "{rule}{place} {now}", now = self.status_text(lang))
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
