//! Records that are one line of JSON: Logstash, ECS, GELF, logback's and log4j's own, Serilog and Microsoft's console.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::header::{Header, Level};
use super::stamp::Stamp;
use crate::sources::application::pattern;

const TIMES: [&str; 7] = ["@timestamp", "@t", "timestamp", "Timestamp", "time", "timeMillis", "instant.epochSecond"];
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
const TRACES: [&str; 9] = [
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

static HOLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)\{[@$]?(\w+)(?::\w+)?\}"));

pub fn parse(line: &[u8]) -> Option<Value> {
    line.starts_with(b"{").then(|| serde_json::from_str(&String::from_utf8_lossy(line)).ok()).flatten()
}

/// ECS writes `log.logger` as one key in some versions, and as nested objects in others.
fn field<'a>(fields: &'a Value, name: &str) -> Option<&'a Value> {
    fields.get(name).or_else(|| name.split('.').try_fold(fields, |value, key| value.get(key)))
}

/// Whether a logging library wrote this record.
pub fn is_from_library(fields: &Value) -> bool {
    let has_any = |names: &[&str]| names.iter().any(|name| field(fields, name).is_some());
    // PostgreSQL's operator for Kubernetes has a `logger` too, but another name for its time.
    (has_any(&LIBRARY_FIELDS) || (has_any(&["logger"]) && has_any(&TIMES))) && has_any(&MESSAGES)
}

pub fn header(fields: &Value) -> Header {
    let text =
        |names: &[&str]| names.iter().find_map(|name| field(fields, name)?.as_str()).unwrap_or_default().as_bytes();
    Header { stamp: stamp(fields), level: Level::named(text(&LEVELS)), ..Header::of_thread(text(&THREADS)) }
}

fn stamp(fields: &Value) -> Option<Stamp> {
    match TIMES.iter().find_map(|name| field(fields, name))? {
        Value::String(text) => Stamp::find(text.as_bytes()).map(|(_, stamp)| stamp),
        number => {
            let number = number.as_f64()?;
            Stamp::of_epoch_ms(if number < LEAST_EPOCH_MS { number * 1e3 } else { number } as i64)
        }
    }
}

pub fn text(fields: &Value) -> String {
    let message = MESSAGES.iter().find_map(|name| field(fields, name)?.as_str()).unwrap_or_default();
    // Serilog keeps a message as a template, with its values beside it.
    let filled = HOLE.replace_all(message, |hole: &Captures| {
        match fields.get(&hole[1]).or_else(|| fields["Properties"].get(&hole[1])) {
            Some(Value::String(text)) => text.clone(),
            Some(value) => value.to_string(),
            None => hole[0].to_owned(),
        }
    });
    let traces = TRACES.iter().filter_map(|name| field(fields, name));
    let lines = traces.flat_map(|trace| trace.as_array().map_or(std::slice::from_ref(trace), Vec::as_slice));
    [&*filled].into_iter().chain(lines.filter_map(Value::as_str)).collect::<Vec<_>>().join("\n")
}
