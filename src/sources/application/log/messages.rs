//! The messages of Quartz, Quartz.NET and the connection pools, and the figures in them.

use std::sync::LazyLock;

use regex::Regex;

use super::sign::{Lifecycle, Phase, PoolLevel, Sign, Step, StoreError};
use super::trace;
use crate::sources::application::pool::{self, PoolKind};
use crate::sources::application::threads::{self, Dump};
use crate::sources::application::{byte_pattern, heap, pattern};

#[derive(Clone, Copy, PartialEq)]
enum Message {
    ThreadDump,
    Banner,
    Lifecycle,
    Misfires,
    Takeover,
    TakenForDead,
    StoreFailed(Step),
    JobThrew,
    JobUnloadable,
    TriggerInError,
    PoolTimeout,
    CannotConnect,
    PoolSize,
    Leak,
    LeakReclaimed,
    LeakReturned,
    ProcessPaused,
    OutOfMemory,
    FullCollection,
    /// A frame of Quartz's worker, under any message.
    WorkerFrame,
}

/// Shorter pauses are ordinary, and take most of the time only when the heap is full, which is counted by itself.
const LEAST_PAUSE_MS: u64 = 200;

const HIKARI_TIMEOUT: &str = "available, request timed out after";
/// Druid's other messages have this too, so it is a timeout only with all its figures.
const DRUID_FIGURES: &str = ", maxActive ";

/// A part of each message that every version writes. The search compares their first four bytes with the whole log, so
/// each starts where its message has unusual letters. Of several in one record, the first in this list decides.
const FRAGMENTS: [(&str, Message); 33] = [
    ("Full thread dump", Message::ThreadDump),
    ("-data: Quartz Scheduler", Message::Banner),
    ("_$_", Message::Lifecycle),
    ("missed their scheduled fire-time", Message::Misfires),
    ("Scanning for instance", Message::Takeover),
    ("but was recovered by another", Message::TakenForDead),
    ("scanning for the next trigger", Message::StoreFailed(Step::Poll)),
    ("while firing trigger", Message::StoreFailed(Step::Fire)),
    ("ling misfires", Message::StoreFailed(Step::Misfires)),
    ("aging cluster", Message::StoreFailed(Step::Checkin)),
    ("job, setting trigger state to ERROR", Message::JobUnloadable),
    ("tiating job to be executed", Message::JobUnloadable),
    ("w a JobExecutionException", Message::JobThrew),
    ("w an unhandled Exception", Message::JobThrew),
    ("db row lock", Message::StoreFailed(Step::Lock)),
    ("set to ERROR state", Message::TriggerInError),
    ("leak detection triggered", Message::Leak),
    (", open stackTrace", Message::LeakReclaimed),
    ("(unleaked)", Message::LeakReturned),
    ("vation or clock leap detected", Message::ProcessPaused),
    ("mumPoolSize....", Message::PoolSize),
    ("Attempt Failed!!!", Message::CannotConnect),
    (HIKARI_TIMEOUT, Message::PoolTimeout),
    (DRUID_FIGURES, Message::PoolTimeout),
    ("kout a Connection has timed out", Message::PoolTimeout),
    (", pool error Timeout waiting", Message::PoolTimeout),
    ("Pool empty. Unable to fetch", Message::PoolTimeout),
    ("xhausted, either raise", Message::PoolTimeout),
    ("pooled connections are in use", Message::PoolTimeout),
    ("OutOfMemoryError", Message::OutOfMemory),
    ("Pause Full", Message::FullCollection),
    ("[Full GC", Message::FullCollection),
    ("JobRunShell.run(", Message::WorkerFrame),
];

pub static ANY_FRAGMENT: LazyLock<regex::bytes::Regex> =
    LazyLock::new(|| byte_pattern(&FRAGMENTS.map(|(fragment, _)| regex::escape(fragment)).join("|")));

static BANNER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"Quartz Scheduler \(v([0-9A-Za-z.-]{1,40})\) '([^'\n]{1,200})' with instanceId '([^'\n]{1,200})'")
});
static WORKERS: LazyLock<Regex> = LazyLock::new(|| pattern(r"' - with ([0-9]{1,9}) threads"));
static LIFECYCLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"_\$_([^"\n]{1,200}?)"? (started|paused|shutting down|[sS]hutdown complete)"#));
static MISFIRES: LazyLock<Regex> = LazyLock::new(|| pattern(r"Handling (?:the first )?([0-9]{1,9}) trigger"));
static TAKEOVER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"Scanning for instance "+([^"\n]{1,200})""#));
static TAKEN_FOR_DEAD: LazyLock<Regex> = LazyLock::new(|| pattern(r"instance \(([^)\n]{1,200})\) is still active"));
static POOL_SIZE: LazyLock<Regex> = LazyLock::new(|| pattern(r"maximumPoolSize\.+([0-9]{1,9})"));
/// HikariCP from 5.1, Druid, Tomcat's pool and Npgsql.
static LEVELS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        r"\(total=[0-9]+, active=(?<active>[0-9]{1,9}), idle=[0-9]+, waiting=(?<waiting>[0-9]{1,9})",
        r"wait millis [0-9]+, active (?<active>[0-9]{1,9}), maxActive (?<size>[0-9]{1,9})",
        r"\[size:[0-9]+; busy:(?<active>[0-9]{1,9});",
        r"Pool ?Size'? \(currently (?<size>(?<active>[0-9]{1,9}))\)",
    ]
    .map(pattern)
});

/// What one record says.
pub enum Event {
    Dump(Dump),
    Lifecycle(Lifecycle),
    Sign(Sign, u64),
    PoolLevel(PoolLevel),
    PoolSize(u64),
    PoolKind(PoolKind),
    PoolWaitMs(u32),
}

pub fn has_known_message(sample: &[u8]) -> bool {
    ANY_FRAGMENT.is_match(sample)
}

fn number(pattern: &Regex, text: &str) -> Option<u64> {
    pattern.captures(text)?[1].parse().ok()
}

pub fn is_thread_dump(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("Full thread dump"))
}

/// `text` is one record, with its stack trace.
pub fn events(text: &str) -> Vec<Event> {
    let mut found: Vec<usize> = ANY_FRAGMENT
        .find_iter(text.as_bytes())
        .filter_map(|found| FRAGMENTS.iter().position(|(fragment, _)| fragment.as_bytes() == found.as_bytes()))
        .collect();
    found.sort_unstable();
    found.dedup();
    let messages = || found.iter().map(|&place| FRAGMENTS[place].1);
    let mut events = Vec::new();
    let has = |wanted: Message| messages().any(|message| message == wanted);
    let is_dump = has(Message::ThreadDump) && is_thread_dump(text);
    if is_dump {
        events.extend(threads::of_text(text).into_iter().map(Event::Dump));
    }
    if has(Message::FullCollection) {
        events.extend(heap::full_collection(text).into_iter().flat_map(collection_events));
    }
    // Quartz logs an exception that a job did not handle a second time, in these words.
    if text.contains(" threw an exception.") && text.contains("Job threw an unhandled exception") {
        return events;
    }
    // A pool's timeout is the text of an exception, so it comes under any message, the application's own included.
    let is_timeout = |&place: &usize| match FRAGMENTS[place] {
        (DRUID_FIGURES, _) => pool_level(text).is_some(),
        (_, message) => message == Message::PoolTimeout,
    };
    let mut error = None;
    if found.iter().any(is_timeout) {
        let level = pool_level(text);
        let cannot_connect = has_failed_to_connect(text, level);
        error = Some(if cannot_connect { StoreError::Unreachable } else { StoreError::PoolTimeout });
        events.push(Event::Sign(if cannot_connect { Sign::CannotConnect } else { Sign::PoolTimeout }, 1));
        events.extend(level.filter(|_| !cannot_connect).map(Event::PoolLevel));
        events.extend(PoolKind::of_classes(text).map(Event::PoolKind));
        events.extend(pool::waited_ms(text).filter(|_| !cannot_connect).map(Event::PoolWaitMs));
    }
    if has(Message::OutOfMemory) && !is_dump {
        events.extend(trace::shortage(text).map(|shortage| Event::Sign(Sign::OutOfMemory(shortage), 1)));
    }
    let mut messages = messages().filter(|&message| !(is_dump && message == Message::WorkerFrame));
    events.extend(messages.find_map(|message| event(message, text, error)));
    events
}

fn collection_events(collection: heap::FullCollection) -> impl Iterator<Item = Event> {
    let pause = Some(collection.pause_ms).filter(|&pause_ms| pause_ms >= LEAST_PAUSE_MS);
    let pause = pause.map(|pause_ms| Event::Sign(Sign::CollectionPause, pause_ms));
    pause.into_iter().chain(collection.left_heap_full.then_some(Event::Sign(Sign::FullHeap, 1)))
}

/// A pool also times out when it has room and can open no connection. HikariCP then gives that failure as the cause.
fn has_failed_to_connect(text: &str, level: Option<PoolLevel>) -> bool {
    trace::known_error(text) == Some(StoreError::Unreachable)
        || text.rsplit_once(HIKARI_TIMEOUT).is_some_and(|(_, rest)| rest.contains("\nCaused by: "))
        || level.is_some_and(|level| level.active == 0 || level.size.is_some_and(|size| level.active < size))
}

fn event(message: Message, text: &str, pools_error: Option<StoreError>) -> Option<Event> {
    let sign = match message {
        Message::ThreadDump | Message::PoolTimeout | Message::OutOfMemory | Message::FullCollection => return None,
        Message::Banner => return banner(text).map(Event::Lifecycle),
        Message::Lifecycle => return lifecycle(text).map(Event::Lifecycle),
        Message::PoolSize => return number(&POOL_SIZE, text).map(Event::PoolSize),
        Message::Misfires => return Some(Event::Sign(Sign::Misfires, number(&MISFIRES, text)?)),
        Message::Takeover => Sign::Takeover { node: TAKEOVER.captures(text)?[1].to_owned() },
        Message::TakenForDead => Sign::TakenForDead { node: TAKEN_FOR_DEAD.captures(text)?[1].to_owned() },
        Message::StoreFailed(step) => {
            let error = pools_error.or_else(|| trace::known_error(text)).unwrap_or(StoreError::Other);
            is_whole_message(step, text).then(|| Sign::StoreFailed {
                step,
                error,
                exception: trace::root_exception(text),
            })?
        }
        Message::JobThrew => trace::job_failure(text, pools_error, false)?,
        Message::WorkerFrame => trace::job_failure(text, pools_error, true)?,
        Message::JobUnloadable => {
            Sign::JobUnloadable { missing_class: trace::missing_class(text), exception: trace::root_exception(text) }
        }
        Message::TriggerInError => text.contains("rigger").then_some(Sign::TriggerInError)?,
        Message::Leak => Sign::Leak { code: trace::code(text), is_reclaimed: false },
        Message::LeakReclaimed => {
            text.contains("abandon connection").then(|| Sign::Leak { code: trace::code(text), is_reclaimed: true })?
        }
        Message::LeakReturned => Sign::LeakReturned,
        Message::CannotConnect => text.contains("Acquisition Attempt").then_some(Sign::CannotConnect)?,
        Message::ProcessPaused => Sign::ProcessPaused,
    };
    Some(Event::Sign(sign, 1))
}

/// These fragments are short enough to occur in another program's messages.
fn is_whole_message(step: Step, text: &str) -> bool {
    text.contains(match step {
        Step::Poll => "while scanning for the next trigger",
        Step::Fire => "rred while firing trigger",
        Step::Misfires => "Error handling misfires",
        Step::Checkin => "Error managing cluster:",
        Step::Lock => "Failure obtaining db row lock",
    })
}

fn banner(text: &str) -> Option<Lifecycle> {
    let found = BANNER.captures(text)?;
    let says = |yes: &str, no: &str| text.contains(yes).then_some(true).or(text.contains(no).then_some(false));
    let phase = Phase::Created {
        version: found[1].to_owned(),
        workers: number(&WORKERS, text),
        is_persistent: says("which supports persistence", "does not support persistence"),
        is_clustered: says("and is clustered", "and is not clustered"),
        is_dotnet: text.contains("Quartz.Core."),
    };
    Some(Lifecycle { scheduler: found[2].to_owned(), node: found[3].to_owned(), phase })
}

fn lifecycle(text: &str) -> Option<Lifecycle> {
    let found = LIFECYCLE.captures(text)?;
    let before = &text[..found.get_match().start()];
    let phase = match &found[2] {
        "started" => Phase::Started,
        "paused" => Phase::Paused,
        "shutting down" => Phase::Stopping,
        _ => Phase::Stopped,
    };
    Some(Lifecycle { scheduler: scheduler_at_end(before)?.to_owned(), node: found[1].to_owned(), phase })
}

/// A scheduler's name can have spaces, and the word that precedes it too. So the message starts at the first such word after
/// the layout's last punctuation, and a logger named `QuartzScheduler` is not that word.
fn scheduler_at_end(text: &str) -> Option<&str> {
    const WORD: &str = "Scheduler ";
    const MAX_NAME_BYTES: usize = 200;
    let line = text.rsplit('\n').next()?;
    let is_word = |start: &usize| !line[..*start].ends_with(|before: char| before.is_alphanumeric() || before == '.');
    let mut names =
        line.match_indices(WORD).map(|(start, _)| start).filter(is_word).map(|start| &line[start + WORD.len()..]);
    let has_layout = |name: &str| {
        [": Scheduler ", "- Scheduler ", "] Scheduler ", "| Scheduler "].iter().any(|mark| name.contains(mark))
    };
    let name = names.find(|name| !has_layout(name))?.trim_start_matches('"');
    (1..=MAX_NAME_BYTES).contains(&name.len()).then_some(name)
}

fn pool_level(text: &str) -> Option<PoolLevel> {
    let found = LEVELS.iter().find_map(|level| level.captures(text))?;
    let figure = |name| found.name(name)?.as_str().parse().ok();
    Some(PoolLevel { active: figure("active")?, waiting: figure("waiting"), size: figure("size") })
}
