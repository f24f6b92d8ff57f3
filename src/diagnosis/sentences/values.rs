//! The figures and names in a sentence, and how each is shown.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::lang::{Text, say};
use crate::measures::Span;
use crate::quartz::{Client, Operation};
use crate::sources::slow_log::digest::Class;
use crate::wording::{Wording, count, duration, percent};

pub trait Show {
    fn show(&self, wording: &Wording) -> String;
}

/// A field as text. `{n:#}` is the ending of an English noun that it counts, and `{n:+}` is "once" or "2 times".
/// `{n:-}` starts a sentence.
pub struct Shown(String);

impl Shown {
    pub fn of(value: &impl Show, wording: &Wording) -> Self {
        Self(value.show(wording))
    }
}

impl fmt::Display for Shown {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if out.sign_minus() {
            let mut characters = self.0.chars();
            return write!(out, "{}{}", String::from_iter(characters.next()).to_uppercase(), characters.as_str());
        }
        match (out.alternate(), out.sign_plus(), self.0.as_str()) {
            (true, _, "1" | "at least 1") => Ok(()),
            (true, ..) => out.write_str("s"),
            (_, true, "1") => out.write_str("once"),
            (_, true, number) => write!(out, "{number} times"),
            (.., text) => out.write_str(text),
        }
    }
}

impl Show for u64 {
    fn show(&self, _: &Wording) -> String {
        count(*self)
    }
}

/// A count that a bound of its source may have cut short.
#[derive(Clone, Copy, Serialize)]
#[serde(transparent)]
pub struct Count {
    pub value: u64,
    #[serde(skip)]
    pub is_lower_bound: bool,
}

impl Count {
    pub const ZERO: Self = Self { value: 0, is_lower_bound: false };
}

impl Show for Count {
    fn show(&self, wording: &Wording) -> String {
        let value = count(self.value);
        if self.is_lower_bound { say!(wording.lang, "at least {value}", "至少 {value}") } else { value }
    }
}

impl Show for f64 {
    fn show(&self, _: &Wording) -> String {
        format!("{self:.1}")
    }
}

impl Show for String {
    fn show(&self, _: &Wording) -> String {
        self.clone()
    }
}

impl Show for &'static str {
    fn show(&self, _: &Wording) -> String {
        (*self).to_owned()
    }
}

impl Show for Text {
    fn show(&self, wording: &Wording) -> String {
        self.get(wording.lang).to_owned()
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0)
    }
}

impl Show for Span {
    fn show(&self, wording: &Wording) -> String {
        wording.span(*self).unwrap_or_default()
    }
}

impl<T: Show> Show for Option<T> {
    fn show(&self, wording: &Wording) -> String {
        self.as_ref().map(|value| value.show(wording)).unwrap_or_default()
    }
}

impl<T: Show> Show for Vec<T> {
    fn show(&self, wording: &Wording) -> String {
        wording.lang.list(self.iter().map(|item| item.show(wording)))
    }
}

#[derive(Clone, Copy, Serialize)]
pub struct Micros {
    us: u64,
}

impl From<u64> for Micros {
    fn from(us: u64) -> Self {
        Self { us }
    }
}

impl Micros {
    /// A negative time, as from a clock that is ahead, is shown as 0.
    pub fn from_ms(ms: i64) -> Self {
        Self { us: ms.max(0).unsigned_abs().saturating_mul(1000) }
    }
}

impl Show for Micros {
    fn show(&self, _: &Wording) -> String {
        duration(self.us)
    }
}

#[derive(Clone, Copy, Serialize)]
pub struct At {
    pub epoch_us: i64,
}

impl At {
    pub fn from_ms(epoch_ms: i64) -> Self {
        Self { epoch_us: epoch_ms.saturating_mul(1000) }
    }
}

impl Show for At {
    fn show(&self, wording: &Wording) -> String {
        wording.time(self.epoch_us)
    }
}

#[derive(Clone, Copy, Serialize)]
pub struct Share {
    pub part: u64,
    pub whole: u64,
}

impl Show for Share {
    fn show(&self, _: &Wording) -> String {
        percent(self.part, self.whole)
    }
}

/// The start of a statement's normalised text, which has no literals.
#[derive(Clone, Serialize)]
pub struct Quoted(String);

impl Quoted {
    pub fn of(class: &Class) -> Self {
        Self::text(&class.text)
    }

    pub fn text(whole: &str) -> Self {
        const QUOTED_BYTES: usize = 200;
        let text = &whole[..whole.floor_char_boundary(QUOTED_BYTES)];
        Self(format!("{text}{}", if text.len() < whole.len() { "…" } else { "" }))
    }

    /// Quartz's own statements are known by their operation.
    pub fn briefly(class: &Class) -> Self {
        let known = class.operation().filter(|&operation| operation != Operation::Unrecognised);
        known.map_or_else(|| Self::of(class), |operation| Self(operation.id().to_owned()))
    }
}

impl Show for Quoted {
    fn show(&self, _: &Wording) -> String {
        self.0.clone()
    }
}

/// A Quartz setting such as `threadPool.threadCount`. It is shown by the names that its client knows it by.
#[derive(Clone, Copy, Serialize)]
pub struct Setting {
    pub name: &'static str,
    #[serde(skip)]
    pub client: Client,
}

/// A setting with its value, as a line for the application's properties.
#[derive(Clone, Copy, Serialize)]
pub struct Assignment<Value = u64> {
    setting: Setting,
    value: Value,
}

impl<Value> Assignment<Value> {
    pub fn new(setting: Setting, value: Value) -> Self {
        Self { setting, value }
    }
}

impl<Value: fmt::Display> Show for Assignment<Value> {
    fn show(&self, wording: &Wording) -> String {
        let line = format!("quartz.{}={}", self.setting.own_name(), self.value);
        match self.setting.client {
            Client::DotNet => format!("`{line}`"),
            Client::Java => say!(
                wording.lang,
                "`org.{line}` (Spring Boot: `spring.quartz.properties.org.{line}`)",
                "`org.{line}`（Spring Boot 中为 `spring.quartz.properties.org.{line}`）"
            ),
        }
    }
}

impl Setting {
    fn own_name(&self) -> String {
        match self.client {
            Client::DotNet => self.name.replace("threadCount", "maxConcurrency"),
            Client::Java => self.name.to_owned(),
        }
    }
}

impl Show for Setting {
    fn show(&self, wording: &Wording) -> String {
        let name = self.own_name();
        let lang = wording.lang;
        match self.client {
            // In Chinese, text goes on after a bracket without a space, and after a Latin word with one.
            Client::DotNet => format!("quartz.{name}{}", lang.pick("", " ")),
            Client::Java => say!(
                lang,
                "org.quartz.{name} (Spring Boot: spring.quartz.properties.org.quartz.{name})",
                "org.quartz.{name}（Spring Boot 中为 spring.quartz.properties.org.quartz.{name}）"
            ),
        }
    }
}
