//! Dumps as jstack, `jcmd Thread.print` and `kill -3` write them, and threads that were copied from one.

use std::collections::BTreeSet;

use super::model::Dump;
use super::schedulers::{Extent, of_threads};
use super::thread::Thread;
use crate::sources::application::heap;
use crate::sources::application::stack::{FrameText, after_frame_word, lines, unindented};

pub const HEADING: &str = "Full thread dump";
const STATE: &str = "java.lang.Thread.State: ";
/// jstack, `ThreadMXBean` and VisualVM write one of these after a thread's name.
const THREAD_MARKS: [&str; 5] = [" prio=", " tid=", " Id=", " id=", " Thread t@"];
const DEADLOCK_HEADING: &str = "Found one Java-level deadlock";

/// The name and the details in a thread's first line. `Thread.dump_to_file` puts the thread's number before its name.
fn thread_heading(line: &str) -> Option<(&str, &str)> {
    let line = unindented(line);
    let after_number = line.strip_prefix('#').map(|rest| rest.trim_start_matches(|digit: char| digit.is_ascii_digit()));
    after_number.map_or(Some(line), |rest| rest.strip_prefix(' '))?.strip_prefix('"')?.rsplit_once('"')
}

fn heading_start(text: &str) -> Option<usize> {
    memchr::memmem::find_iter(text.as_bytes(), HEADING).find(|&start| start == 0 || text[..start].ends_with('\n'))
}

/// Where a dump starts in a text, or some threads that were copied from one.
pub fn start_in(text: &str) -> Option<usize> {
    if let Some(start) = heading_start(text) {
        return Some(start);
    }
    let mut searched = 0;
    loop {
        let quote = searched + memchr::memchr(b'"', text.get(searched..)?.as_bytes())?;
        let start = text[..quote].rfind('\n').map_or(0, |feed| feed + 1);
        let mut from_there = lines(&text[start..]);
        let line = from_there.next()?;
        searched = start + line.len();
        let Some((_, details)) = thread_heading(line) else { continue };
        let next_line = from_there.find(|line| !line.trim().is_empty())?;
        let is_marked = line.starts_with('#') || THREAD_MARKS.iter().any(|mark| details.contains(mark));
        if unindented(next_line).starts_with(STATE) || (is_marked && dumped_frame(next_line).is_some()) {
            return Some(start);
        }
    }
}

/// Java 21's `Thread.dump_to_file` writes no `at`.
fn dumped_frame(line: &str) -> Option<FrameText<'_>> {
    FrameText::parse(after_frame_word(line).unwrap_or(unindented(line)))
}

/// Each thread starts with its name in quotes, which its frames follow.
pub fn listed_threads(text: &str) -> Vec<Thread<'_>> {
    // After the threads, jstack names those that are deadlocked and repeats their stacks.
    let (listed, deadlocks) =
        text.split_at(memchr::memmem::find(text.as_bytes(), DEADLOCK_HEADING.as_bytes()).unwrap_or(text.len()));
    let deadlocked: BTreeSet<&str> =
        deadlocks.lines().filter_map(|line| line.strip_prefix('"')?.strip_suffix("\":")).collect();
    let mut threads = Vec::<Thread>::new();
    for line in lines(listed) {
        if let Some((name, details)) = thread_heading(line) {
            let is_blocked = details.contains(" BLOCKED");
            threads.push(Thread {
                name,
                details,
                is_blocked,
                is_deadlocked: deadlocked.contains(name),
                stack: Vec::new(),
            });
        } else if let Some(thread) = threads.last_mut() {
            match unindented(line).strip_prefix(STATE) {
                Some(state) => thread.is_blocked = state.starts_with("BLOCKED"),
                None => thread.stack.extend(dumped_frame(line)),
            }
        }
    }
    threads
}

pub fn of_text(text: &str) -> Vec<Dump> {
    let threads = listed_threads(text);
    of_threads(&threads, Extent::of(&threads, heading_start(text).is_some()), heap::used_percent(text))
}
