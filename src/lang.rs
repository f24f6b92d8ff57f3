//! The report's languages. A message carries both wordings where it is written, so neither can be missing.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
pub enum Lang {
    #[default]
    #[serde(rename = "en")]
    En,
    #[serde(rename = "zh-CN", alias = "zh")]
    #[value(name = "zh-CN", alias = "zh")]
    ZhCn,
}

impl Lang {
    pub fn tag(self) -> &'static str {
        self.pick("en", "zh-CN")
    }

    pub fn pick<T>(self, english: T, chinese: T) -> T {
        match self {
            Self::En => english,
            Self::ZhCn => chinese,
        }
    }

    pub fn colon(self) -> &'static str {
        self.pick(": ", "：")
    }

    /// Joins whole sentences. Chinese puts no space between them.
    pub fn sentences(self, sentences: &[String]) -> String {
        sentences.join(self.pick(" ", ""))
    }

    pub fn list(self, items: impl IntoIterator<Item = String>) -> String {
        items.into_iter().collect::<Vec<_>>().join(self.pick(", ", "、"))
    }
}

/// Fixed text in English and Chinese.
#[derive(Clone, Copy, Debug)]
pub struct Text(pub &'static str, pub &'static str);

impl Text {
    pub fn get(self, lang: Lang) -> &'static str {
        lang.pick(self.0, self.1)
    }
}

/// `format!` with an English and a Chinese template. Both must use every argument.
macro_rules! say {
    ($lang:expr, $english:literal, $chinese:literal $(, $name:ident = $value:expr)* $(,)?) => {
        match $lang {
            $crate::lang::Lang::En => format!($english $(, $name = $value)*),
            $crate::lang::Lang::ZhCn => format!($chinese $(, $name = $value)*),
        }
    };
}
pub(crate) use say;
