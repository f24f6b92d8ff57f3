//! Records in JSON: Logstash, ECS, GELF, logback's and log4j's own, Serilog and Microsoft's console.

use std::borrow::Cow;
use std::fmt::{self, Write};

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::header::{Header, Level};
use super::stamp::Stamp;

const TIMES: [&str; 6] = ["@timestamp", "@t", "timestamp", "Timestamp", "time", "timeMillis"];
const LEVELS: [&str; 5] = ["level", "log.level", "@l", "Level", "LogLevel"];
const THREADS: [&str; 4] = ["thread_name", "process.thread.name", "threadName", "thread"];
const MESSAGES: [&str; 9] = [
    "formattedMessage",
    "message",
    "msg",
    "short_message",
    "@m",
    "RenderedMessage",
    "Message",
    "@mt",
    "MessageTemplate",
];
const TRACES: [&str; 11] = [
    "throwable",
    "thrown",
    "stack_trace",
    "error.stack_trace",
    "exception.stacktrace",
    "stackTrace",
    "stacktrace",
    "exception",
    "full_message",
    "@x",
    "Exception",
];
/// A collector's envelope around a database's log has a time and a message too, but none of these.
const LIBRARY_FIELDS: [&str; 10] = [
    "logger_name",
    "loggerName",
    "log.logger",
    "_log_logger",
    "thread_name",
    "process.thread.name",
    "@t",
    "MessageTemplate",
    "SourceContext",
    "Category",
];
/// A number of seconds this large is thousands of years away, so it is one of milliseconds.
const LEAST_EPOCH_MS: f64 = 1e11;

/// A text that is borrowed from the record unless it has escapes.
#[derive(Default, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members. Few of their values are wanted, so each is left as it was written.
pub struct Fields<'a>(Vec<(Cow<'a, str>, Cow<'a, RawValue>)>);

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Members;
        impl<'de> Visitor<'de> for Members {
            type Value = Fields<'de>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Fields<'de>, A::Error> {
                let mut members = Vec::with_capacity(16);
                while let Some((Text(name), value)) = map.next_entry::<Text, &RawValue>()? {
                    members.push((name, Cow::Borrowed(value)));
                }
                Ok(Fields(members))
            }
        }
        from.deserialize_map(Members)
    }
}

fn read<'a, T: Deserialize<'a>>(value: &'a RawValue) -> Option<T> {
    serde_json::from_str(value.get()).ok()
}

fn string(value: &RawValue) -> Option<Cow<'_, str>> {
    value.get().starts_with('"').then(|| read::<Text>(value)).flatten().map(|text| text.0)
}

fn member<'a>(object: &'a RawValue, name: &str) -> Option<&'a RawValue> {
    let Fields(members) = object.get().starts_with('{').then(|| read(object))??;
    members.into_iter().find_map(|member| match member {
        (key, Cow::Borrowed(value)) if key == name => Some(value),
        _ => None,
    })
}

impl Fields<'_> {
    /// ECS writes `log.logger` as one key in some versions, and as nested objects in others.
    fn get(&self, name: &str) -> Option<&RawValue> {
        let named = |name: &str| self.0.iter().find(|(key, _)| key == name).map(|(_, value)| &**value);
        named(name).or_else(|| {
            let (outer, inner) = name.split_once('.')?;
            inner.split('.').try_fold(named(outer)?, member)
        })
    }

    fn first_string(&self, names: &[&str]) -> Cow<'_, str> {
        names.iter().find_map(|name| string(self.get(name)?)).unwrap_or_default()
    }
}

pub fn parse(line: &[u8]) -> Option<Fields<'_>> {
    match line.starts_with(b"{").then(|| str::from_utf8(line))? {
        Ok(line) => serde_json::from_str(line).ok(),
        Err(_) => {
            let mended = String::from_utf8_lossy(line);
            let Fields(members) = serde_json::from_str(&mended).ok()?;
            let owned =
                |(name, value): (Cow<str>, Cow<RawValue>)| (name.into_owned().into(), Cow::Owned(value.into_owned()));
            Some(Fields(members.into_iter().map(owned).collect()))
        }
    }
}

/// The record that a text starts with, if it has a line for each field, as log4j's `JsonLayout` has by default.
pub fn parse_indented(text: &[u8]) -> Option<Fields<'_>> {
    let is_indented = text.starts_with(b"{\n") || text.starts_with(b"{\r\n");
    is_indented.then(|| Fields::deserialize(&mut serde_json::Deserializer::from_slice(text)).ok()).flatten()
}

/// Whether a logging library wrote this record.
pub fn is_from_library(fields: &Fields) -> bool {
    let has_any = |names: &[&str]| names.iter().any(|name| fields.get(name).is_some());
    // PostgreSQL's operator for Kubernetes has a `logger` too, but another name for its time.
    (has_any(&LIBRARY_FIELDS) || (has_any(&["logger"]) && has_any(&TIMES))) && has_any(&MESSAGES)
}

pub fn header(fields: &Fields) -> Header {
    let level = Level::named(fields.first_string(&LEVELS).as_bytes());
    Header { stamp: stamp(fields), level, ..Header::of_thread(fields.first_string(&THREADS).as_bytes()) }
}

/// A time as log4j writes it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Instant {
    epoch_second: u32,
    #[serde(default)]
    nano_of_second: u32,
}

fn stamp(fields: &Fields) -> Option<Stamp> {
    let Some(time) = TIMES.iter().find_map(|name| fields.get(name)) else {
        let Instant { epoch_second, nano_of_second } = read(fields.get("instant")?)?;
        return Stamp::of_epoch_ms(i64::from(epoch_second) * 1000 + i64::from(nano_of_second / 1_000_000));
    };
    match string(time) {
        Some(text) => Stamp::find(text.as_bytes()).map(|(_, stamp)| stamp),
        None => {
            let number: f64 = read(time)?;
            Stamp::of_epoch_ms(if number < LEAST_EPOCH_MS { number * 1e3 } else { number } as i64)
        }
    }
}

/// The record as a text layout would have its message and its stack trace.
pub fn text(fields: &Fields) -> String {
    let mut text = filled(&fields.first_string(&MESSAGES), fields);
    for trace in TRACES.iter().filter_map(|name| fields.get(name)) {
        match trace.get().as_bytes()[0] {
            b'"' => text.extend(["\n", &string(trace).unwrap_or_default()]),
            b'[' => read::<Vec<Text>>(trace).iter().flatten().for_each(|Text(line)| text.extend(["\n", line])),
            b'{' => read::<Thrown>(trace).iter().for_each(|thrown| thrown.print("", &mut text)),
            _ => {}
        }
    }
    text
}

/// logback and Serilog keep a message as a template. logback has its values in a list, and Serilog under their names.
fn filled(template: &str, fields: &Fields) -> String {
    /// No known message has more. Without a limit, a damaged record could repeat one large value without end.
    const MAX_HOLES: usize = 16;
    let mut arguments = fields.get("arguments").and_then(read::<Vec<&RawValue>>).unwrap_or_default().into_iter();
    let properties = fields.get("Properties").and_then(read::<Fields>);
    let mut value_of = |hole: &str| match hole.trim_start_matches(['@', '$']).split(':').next()? {
        "" => arguments.next(),
        name => fields.get(name).or_else(|| properties.as_ref()?.get(name)),
    };
    let mut pieces = template.splitn(1 + MAX_HOLES, '{');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').and_then(|(hole, rest)| Some((value_of(hole)?, rest))) {
            Some((value, rest)) => text.extend([&string(value).unwrap_or(value.get().into()), rest]),
            None => text.extend(["{", piece]),
        }
    }
    text
}

/// An exception as an object, with the names that logback, log4j and Quarkus give its parts.
#[derive(Deserialize)]
struct Thrown<'a> {
    #[serde(borrow, rename = "className", alias = "name", alias = "exceptionType")]
    class: Option<Text<'a>>,
    #[serde(borrow)]
    message: Option<Text<'a>>,
    #[serde(borrow, rename = "stepArray", alias = "extendedStackTrace", alias = "frames")]
    frames: Option<&'a RawValue>,
    /// Quarkus has another object around a cause.
    #[serde(borrow, alias = "causedBy", alias = "exception")]
    cause: Option<Box<Thrown<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ThrownFrame<'a> {
    #[serde(borrow, alias = "className")]
    class: Text<'a>,
    #[serde(borrow, alias = "methodName")]
    method: Text<'a>,
    #[serde(borrow, alias = "fileName")]
    file: Option<Text<'a>>,
    #[serde(alias = "lineNumber")]
    line: i64,
}

impl Thrown<'_> {
    /// `mark` stands before its class.
    fn print(&self, mark: &str, text: &mut String) {
        // log4j can also give the whole trace as one text, causes included.
        if let Some(trace) = self.frames.and_then(string) {
            return text.extend(["\n", &trace]);
        }
        if let Some(Text(class)) = &self.class {
            text.extend(["\n", mark, class, ": ", self.message.as_ref().map_or("", |message| &message.0)]);
        }
        for frame in self.frames.and_then(read::<Vec<ThrownFrame>>).unwrap_or_default() {
            let file = frame.file.as_ref().map_or("", |file| &file.0);
            text.extend(["\n\tat ", &frame.class.0, ".", &frame.method.0, "(", file]);
            _ = write!(text, ":{})", frame.line);
        }
        self.cause.iter().for_each(|cause| cause.print("Caused by: ", text));
    }
}
