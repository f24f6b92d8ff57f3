//! Dumps that are a file of their own: the actuator's JSON, and both forms of `jcmd Thread.dump_to_file`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::model::Dump;
use super::schedulers::{Extent, of_threads};
use super::text::listed_threads;
use super::thread::Thread;
use crate::sources::application::pattern;
use crate::sources::application::stack::{FrameText, lines};

/// The first lines of `Thread.dump_to_file`: the process id and the time.
static FILE_HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m-u)^\d+\n(\d{4}-\d\d-\d\dT[\d:.]+Z)$"));
static NUMBERED_THREAD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^#[0-9]+ ".*"(?: virtual)?(?: [A-Z_]+ [0-9T:.Z-]+)?\r?$"#));

/// Whether a text starts like the actuator's JSON, or like that of `jcmd Thread.dump_to_file`.
pub fn is_json(sample: &[u8]) -> bool {
    let fields = sample.trim_ascii_start().strip_prefix(b"{").unwrap_or_default().trim_ascii_start();
    fields.starts_with(b"\"threads\"") || fields.starts_with(b"\"threadDump\"")
}

/// Whether a text is a dump that is read as one document, and not as the records of a log.
pub fn is_document(sample: &[u8]) -> bool {
    /// The heading of `Thread.dump_to_file` has three lines, and an empty one.
    const SEARCHED_LINES: usize = 6;
    let mut opening = sample.split(|&byte| byte == b'\n').take(SEARCHED_LINES).flat_map(str::from_utf8);
    is_json(sample) || opening.any(|line| line.starts_with('#') && NUMBERED_THREAD.is_match(line))
}

pub fn of_document(document: &[u8]) -> Result<Vec<Dump>, serde_json::Error> {
    if is_json(document) {
        return of_json(document);
    }
    // Several dumps may have been put into one file.
    let text = String::from_utf8_lossy(document).replace('\r', "");
    let starts: Vec<usize> = FILE_HEADING.find_iter(&text).map(|heading| heading.start()).collect();
    let bounds = std::iter::once(0).chain(starts).chain([text.len()]).collect::<Vec<_>>();
    let of_one = |dump: &str| {
        let threads = listed_threads(dump);
        let heading = FILE_HEADING.captures(dump);
        let extent = Extent::of(&threads, heading.is_some());
        let of_first_thread = || threads.first()?.details.rsplit(' ').next();
        let at_us = heading.as_ref().map(|heading| &heading[1]).or_else(of_first_thread).and_then(epoch_us);
        of_threads(&threads, extent, None).into_iter().map(move |dump| dump.taken_at(at_us))
    };
    Ok(bounds.windows(2).flat_map(|bounds| of_one(&text[bounds[0]..bounds[1]])).collect())
}

fn epoch_us(time: &str) -> Option<i64> {
    time.parse::<jiff::Timestamp>().ok().map(|time| time.as_microsecond())
}

pub fn of_json(text: &[u8]) -> Result<Vec<Dump>, serde_json::Error> {
    let document: Value = serde_json::from_slice(text)?;
    let containers = items(&document["threadDump"]["threadContainers"]).iter().chain([&document]);
    let listed: Vec<&Value> = containers.flat_map(|container| items(&container["threads"])).collect();
    let lock_owners: BTreeMap<i64, i64> = listed
        .iter()
        .filter_map(|thread| thread["threadId"].as_i64().zip(thread["lockOwnerId"].as_i64().filter(|&id| id >= 0)))
        .collect();
    let stacks: Vec<String> = listed.iter().map(|thread| json_stack(thread)).collect();
    let threads: Vec<Thread> =
        listed.iter().zip(&stacks).map(|(thread, stack)| json_thread(thread, stack, &lock_owners)).collect();
    let at_us = document["threadDump"]["time"].as_str().and_then(epoch_us);
    Ok(of_threads(&threads, Extent::Whole, None).into_iter().map(|dump| dump.taken_at(at_us)).collect())
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A chain of holders that is longer than this is taken to be a cycle.
const MAX_LOCK_CHAIN: usize = 100;

/// A frame on each line.
fn json_stack(thread: &Value) -> String {
    let line = |frame: &Value| match frame.as_str() {
        Some(text) => Some(format!("{text}\n")),
        None => {
            let [class, method, file] = ["className", "methodName", "fileName"].map(|key| frame[key].as_str());
            Some(format!("{}.{}({}:{})\n", class?, method?, file.unwrap_or_default(), frame["lineNumber"]))
        }
    };
    items(&thread["stackTrace"]).iter().chain(items(&thread["stack"])).filter_map(line).collect()
}

fn json_thread<'a>(thread: &'a Value, stack: &'a str, lock_owners: &BTreeMap<i64, i64>) -> Thread<'a> {
    let mut holders = std::iter::successors(thread["threadId"].as_i64(), |id| lock_owners.get(id).copied());
    Thread {
        name: thread["threadName"].as_str().or(thread["name"].as_str()).unwrap_or_default(),
        details: "",
        is_blocked: thread["threadState"] == "BLOCKED" || thread["state"] == "BLOCKED",
        is_deadlocked: holders.nth(MAX_LOCK_CHAIN).is_some(),
        stack: lines(stack).filter_map(FrameText::parse).collect(),
    }
}
