//! From a message's parts to an event.

use std::sync::LazyLock;

use bumpalo::Bump;
use memchr::{memchr, memmem};
use regex::bytes::Regex;
use xxhash_rust::xxh3::xxh3_64;

use super::language::{ERRORS, LANGUAGES, Label, News, OTHER_DURATIONS, PROCESS, SESSION_ERRORS, WAITS, Words};
use super::{deadlock, notice, plan};
use crate::simd::{Finder, find};
use crate::sources::slow_log::parse::Parsing;
use crate::sources::slow_log::parse::event::{Deadlock, Event, Failure, Kind, MAX_DURATION_US, Open, Skip};
use crate::sources::slow_log::parse::text::{decimal, integer, leading, skip_spaces};

const ENGLISH: &Words = &LANGUAGES[0];

#[derive(Clone, Copy)]
pub struct Message<'a> {
    pub severity: Label,
    pub text: &'a [u8],
    pub detail: &'a [u8],
    pub context: &'a [u8],
    pub statement: &'a [u8],
}

impl<'a> Message<'a> {
    pub fn new(severity: Label, text: &'a [u8]) -> Self {
        Self { severity, text, detail: b"", context: b"", statement: b"" }
    }

    /// Adds the message's event, if it is one that matters. `event` holds what the prefix or the columns gave.
    #[inline(always)]
    pub fn deliver(&self, event: Event<'a>, parsing: &mut Parsing<'a, '_>) {
        parsing.events.push(event);
        let Some(event) = parsing.events.last_mut() else { return };
        event.shows_errors = true;
        match self.read(event, parsing.arena) {
            Some(kind) => {
                parsing.records += u64::from(!matches!(kind, Kind::Skipped(_)));
                event.kind = kind;
            }
            None => {
                parsing.records += 1;
                parsing.events.pop();
            }
        }
    }

    #[inline]
    fn read(&self, event: &mut Event<'a>, arena: &'a Bump) -> Option<Kind> {
        let text = without_sqlstate(self.text);
        if self.severity == Label::Error {
            return Some(self.error(text, event, arena));
        }
        // English comes first and apart, so that its words are compiled in.
        match after_duration_word(ENGLISH.duration, text) {
            Some((duration_us, rest)) => self.timed(ENGLISH, duration_us, rest, event, arena),
            None => self.read_other(text, event, arena),
        }
    }

    #[cold]
    fn read_other(&self, text: &'a [u8], event: &mut Event<'a>, arena: &'a Bump) -> Option<Kind> {
        let Some((words, duration_us, rest)) = duration(text) else { return self.without_duration(text, event) };
        self.timed(words, duration_us, rest, event, arena)
    }

    #[inline(always)]
    fn timed(
        &self,
        words: &Words,
        duration_us: u64,
        rest: &'a [u8],
        event: &mut Event<'a>,
        arena: &'a Bump,
    ) -> Option<Kind> {
        if duration_us > MAX_DURATION_US {
            return Some(Kind::Skipped(Skip::ImpossibleDuration));
        }
        event.duration_us = duration_us;
        if let Some((step, sql)) = step(words, rest) {
            event.sql = sql;
            return Some(if step == Step::Execute { self.execution(event, Kind::Statement) } else { Kind::Step });
        }
        match rest.strip_prefix(b"plan:") {
            // A statement inside a function: its time is already in the outer one's.
            Some(_) if !self.context.is_empty() && memmem::find(self.context, b"portal").is_none() => None,
            Some(text) if plan::read(text, event, arena).is_some() => {
                Some(self.execution(event, Kind::Open(Open::UnpairedPlan)))
            }
            Some(_) => Some(Kind::Skipped(Skip::UnreadablePlan)),
            None if rest.is_empty() => Some(Kind::Open(Open::BareDuration)),
            None => Some(Kind::Step),
        }
    }

    #[inline]
    fn execution(&self, event: &mut Event<'a>, kind: Kind) -> Kind {
        event.text_hash = text_hash(event.sql);
        event.parameters = self.detail;
        kind
    }

    fn without_duration(&self, text: &'a [u8], event: &mut Event<'a>) -> Option<Kind> {
        if self.severity != Label::Log {
            return None;
        }
        if let Some((step, sql)) =
            LANGUAGES.iter().find_map(|words| step(words, text)).filter(|(step, _)| *step != Step::Prepare)
        {
            event.sql = sql;
            return Some(self.execution(event, Kind::Open(Open::Announcement { is_fetch: step == Step::Fetch })));
        }
        if text.starts_with(b"connection authorized") {
            return Some(Kind::Open(Open::Connected));
        }
        event.sql = self.statement;
        if !PROCESS.iter().any(|word| text.starts_with(word.as_bytes())) {
            return notice::read(text, event).map(Kind::Notice);
        }
        match news(text, WAITS)? {
            News::Acquired => {
                event.duration_us = waited_us(text)?;
                Some(Kind::Waited)
            }
            _ => {
                event.duration_us = waited_us(text).unwrap_or(0);
                // "Process holding the lock: 4102. Wait queue: ..."
                let holder = leading(integer, skip_spaces(&self.detail[memchr(b':', self.detail)? + 1..]))?;
                Some(Kind::Open(Open::WaitingFor { process: holder.try_into().ok()? }))
            }
        }
    }

    #[cold]
    fn error(&self, text: &[u8], event: &mut Event<'a>, arena: &'a Bump) -> Kind {
        event.sql = self.statement;
        match news(text, ERRORS) {
            Some(News::Refused) => Kind::Refused,
            Some(News::Aborted) => Kind::Failed,
            Some(News::Failed(failure)) => {
                event.failure = Some(failure);
                event.deadlock = (failure == Failure::Deadlock).then(|| self.deadlock(arena));
                Kind::Failed
            }
            _ if self.statement.is_empty() => news(text, SESSION_ERRORS).map_or(Kind::Failed, Kind::Notice),
            _ => {
                event.failure = Some(Failure::Other);
                Kind::Failed
            }
        }
    }

    fn deadlock(&self, arena: &'a Bump) -> &'a Deadlock<'a> {
        let statements = deadlock::statements(self.detail);
        let others = statements.get(1..).unwrap_or_default();
        arena.alloc(Deadlock { other_statements: arena.alloc_slice_copy(others) })
    }
}

/// `log_error_verbosity = verbose` puts a code such as `00000: ` first.
#[inline]
fn without_sqlstate(text: &[u8]) -> &[u8] {
    match text.split_first_chunk::<5>() {
        Some((code, [b':', b' ', rest @ ..]))
            if code.iter().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase()) =>
        {
            rest
        }
        _ => text,
    }
}

/// Whether the text opens with a duration or announces a statement, so that it may go on over several lines.
pub fn holds_sql(text: &[u8]) -> bool {
    let text = without_sqlstate(text);
    duration(text)
        .map_or_else(|| LANGUAGES.iter().any(|words| step(words, text).is_some()), |(_, _, rest)| !rest.is_empty())
}

/// The language, the time and what follows the unit.
fn duration(text: &[u8]) -> Option<(&'static Words, u64, &[u8])> {
    let mut wordings =
        LANGUAGES.iter().map(|words| (words, words.duration)).chain(OTHER_DURATIONS.map(|word| (ENGLISH, word)));
    wordings
        .find_map(|(words, word)| after_duration_word(word, text).map(|(duration_us, rest)| (words, duration_us, rest)))
}

#[inline(always)]
fn after_duration_word<'a>(word: &str, text: &'a [u8]) -> Option<(u64, &'a [u8])> {
    let (rest, duration_us) = decimal::<3>(skip_spaces(text.strip_prefix(word.as_bytes())?)).ok()?;
    let rest = match skip_spaces(rest) {
        [b'm', b's', rest @ ..] => rest,
        unit => ["ミリ秒", "мс"].iter().find_map(|word| unit.strip_prefix(word.as_bytes()))?,
    };
    Some((duration_us, skip_spaces(rest.strip_prefix(b",").unwrap_or(rest))))
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// Parse or bind.
    Prepare,
    Execute,
    Fetch,
}

/// Reads `statement: SQL`, or a step of the extended protocol such as `execute S_1/C_2: SQL`.
#[inline(always)]
fn step<'a>(words: &Words, text: &'a [u8]) -> Option<(Step, &'a [u8])> {
    let (step, named) = if let Some(named) = text.strip_prefix(words.bind.as_bytes()) {
        (Step::Prepare, named)
    } else if let Some(named) = text.strip_prefix(words.fetch.as_bytes()) {
        (Step::Fetch, named)
    } else if let Some(named) = text.strip_prefix(words.execute.as_bytes()) {
        (Step::Execute, named)
    } else if let Some(sql) = text.strip_prefix(words.statement.as_bytes()) {
        return Some((Step::Execute, skip_spaces(sql)));
    } else {
        (Step::Prepare, text.strip_prefix(words.parse.as_bytes())?)
    };
    // The client chooses the name, which can hold a colon too.
    let mut colon = find(named, 0, |lanes| lanes.is(b':'))?;
    while named.get(colon + 1).is_some_and(|next| !next.is_ascii_whitespace()) {
        colon = find(named, colon + 1, |lanes| lanes.is(b':'))?;
    }
    Some((step, skip_spaces(&named[colon + 1..])))
}

/// Line breaks and tabs are left out, as a message and its plan write them differently.
#[inline(always)]
fn text_hash(sql: &[u8]) -> u64 {
    match sql.trim_ascii() {
        sql if Finder::default().next(sql, 0, |lanes| lanes.within(b'\t', b'\n')).is_none() => xxh3_64(sql),
        sql => xxh3_64(&sql.iter().copied().filter(|byte| !matches!(byte, b'\n' | b'\r' | b'\t')).collect::<Vec<_>>()),
    }
}

fn news<T: Copy>(text: &[u8], phrases: &[(T, &[&str])]) -> Option<T> {
    // The server's own words come first. Further on, a message may quote a client's text.
    const SEARCHED_BYTES: usize = 256;
    let start = String::from_utf8_lossy(&text[..text.len().min(SEARCHED_BYTES)]);
    phrases.iter().find(|(_, wordings)| wordings.iter().any(|wording| start.contains(wording))).map(|(news, _)| *news)
}

fn waited_us(text: &[u8]) -> Option<u64> {
    static WAIT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([0-9]{1,11})[.,]([0-9]{3}) ?(ms|мс|ミリ秒)").expect("a valid pattern"));
    let found = WAIT.captures(text)?;
    Some(leading(integer, &found[1])? * 1000 + leading(integer, &found[2])?)
}
