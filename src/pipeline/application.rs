//! Reads an input that is one of the application's files: its log, a thread dump or its configuration.

use std::io::Read;

use super::{Part, Pipeline, Visit};
use crate::input::{Blocks, Framing, Source};
use crate::limits::MAX_DUMP_BYTES;
use crate::sources::application::config::{self, Syntax};
use crate::sources::application::log::{self, LogContent, Prefix, Stream, Timing};
use crate::sources::application::stack::FrameText;
use crate::sources::application::{ApplicationFile, THREAD_DUMP, pasted, threads};
use crate::sources::outcome::{Content, Input, Problem};
use crate::state::{ResumePoint, Share};

/// Enough for a banner, or for a slice that starts inside a long stack trace.
const SAMPLE_BYTES: usize = 1 << 18;
/// Enough for a code fence and the first key of a dump in JSON.
const OPENING_BYTES: usize = 1 << 10;

/// Whether the source is JSON that the application wrote, which could pass for an envelope around a database's log.
pub(super) fn is_json(source: &mut Source) -> bool {
    let sample = source.peek(SAMPLE_BYTES);
    threads::is_json(&pasted::plain_document(&sample[..sample.len().min(OPENING_BYTES)]))
        || log::has_json_layout(sample)
}

/// Whether the source opens as the JVM's own dump does. The search for a database's log would take longer than reading it.
pub(super) fn opens_with_dump(source: &mut Source) -> bool {
    /// `jcmd` writes the process id and the time before the heading.
    const OPENING_LINES: usize = 3;
    let lines = source.peek(OPENING_BYTES).split(|&byte| byte == b'\n');
    lines.take(OPENING_LINES).any(|line| line.starts_with(threads::HEADING.as_bytes()))
}

/// Whether the start of a text already shows it to be the application's log.
pub(super) fn shows_log(sample: &[u8]) -> bool {
    log::has_known_message(sample) && log::has_records(sample)
}

/// Whether a source that is no database's log is text that `Pipeline::application` can read.
pub(super) fn is_readable(source: &mut Source, content: Content) -> bool {
    match content {
        Content::Text | Content::Lookalike(_) | Content::QueryResult | Content::OtherEncoding => true,
        Content::Binary => pasted::is_padded_text(source.peek(SAMPLE_BYTES)),
        Content::GeneralLog | Content::CarriageReturns | Content::Document => false,
    }
}

pub(super) fn prefix_of(source: &mut Source) -> Option<Prefix> {
    Prefix::of(source.peek(SAMPLE_BYTES))
}

pub(super) fn shows_records(source: &mut Source) -> bool {
    log::has_records(source.peek(SAMPLE_BYTES))
}

impl Pipeline<'_> {
    /// Reads a text that is no database's log. If it is none of the application's files either, it is just `content`.
    pub(super) fn application(
        &self,
        mut source: Source,
        content: Content,
        visit: &mut Visit,
        log: &mut Input,
    ) -> Result<(), Problem> {
        let prefix = visit.prefix;
        let stored = source.peek(config::MAX_BYTES + 1);
        let text = &*pasted::plain_document(stored);
        let sample = &text[..text.len().min(SAMPLE_BYTES)];
        // An exception's first line reads like a property. A configuration is a state, so every run reads it again.
        let may_be_configuration = stored.len() <= config::MAX_BYTES
            && prefix.is_none()
            && !log::has_times_or_frames(sample)
            && !starts_with_trace(sample);
        if let Some(syntax) = may_be_configuration.then(|| Syntax::of(text, &log.file_name())).flatten() {
            return configuration(syntax, text, stored.len(), log);
        }
        let is_dump_file = threads::is_document(sample);
        if !is_dump_file && prefix.is_none() && !log::has_records(sample) && !shows_piece(sample) {
            return Err(Problem::NotALog(content));
        }
        let may_be_quiet = log::has_library_layout(sample);
        self.start_input(visit, Share::Applications);
        let resume_point = self.marks().map(|mut marks| marks.resume_point(&mut source));
        let text = source.reopened();
        let read_before = resume_point.as_ref().map_or(0, ResumePoint::read_bytes);
        source.skip(read_before).map_err(Problem::Unreadable)?;
        let read = match is_dump_file {
            true => {
                self.dump_file(source, read_before).inspect_err(|_| log.application = Some(ApplicationFile::Lost))?
            }
            false => self.application_log(source, prefix, resume_point.is_some(), log),
        };
        if read.has_database_lines && visit.part == Part::First {
            visit.unread.push(Part::Databases);
        }
        let is_quiet = if prefix.is_some() { !read.streams.is_empty() } else { may_be_quiet && !is_dump_file };
        if read_before == 0 && !read.has_messages && !is_quiet {
            return Err(read.error.map_or(Problem::NotALog(content), Problem::Unreadable));
        }
        if let (Some(mut marks), Some(resume_point)) = (self.marks(), resume_point) {
            marks.advance(resume_point, read.bytes, !is_dump_file, text.as_ref(), Default::default());
        }
        log.is_resumed = read_before > 0;
        note(read, is_dump_file, log);
        Ok(())
    }

    /// Reads the text that was inside an `envelope`, and says whether it was the application's log.
    pub(super) fn wrapped_application_log(&self, mut text: Source, envelope: &str, log: &mut Input) -> bool {
        let may_be_quiet = log::has_library_layout(text.peek(SAMPLE_BYTES));
        let read = self.application_log(text, None, false, log);
        let is_applications = read.has_messages || may_be_quiet;
        if is_applications {
            note(read, false, log);
            log.format = format!("{envelope}/{}", log.format);
        }
        is_applications
    }

    fn timing(&self, log: &Input) -> Timing {
        let options = &self.settings.parse;
        let modified = log.modified_us.and_then(|at_us| jiff::Timestamp::from_microsecond(at_us).ok());
        Timing {
            zone: options.timezone.clone(),
            period: self.settings.digest.period.clone(),
            named_day: log::day_in_name(&log.file_name()),
            latest: modified.unwrap_or(options.now),
        }
    }

    fn application_log(
        &self,
        source: Source,
        prefix: Option<Prefix>,
        is_resumed_later: bool,
        log: &Input,
    ) -> LogContent {
        let ends_line: fn(&[u8]) -> bool = |record| record.ends_with(b"\n");
        let framing = Framing {
            block_bytes: self.settings.block_bytes,
            max_record_bytes: self.settings.max_record_bytes.min(MAX_DUMP_BYTES),
            starts_record: if prefix.is_some() { |_, _| true } else { log::starts_block },
            is_finished: is_resumed_later.then_some(ends_line),
        };
        let blocks = Blocks::new(source, framing, self.progress);
        match prefix {
            Some(prefix) => log::read_mixed(&blocks, prefix, &self.timing(log)),
            None => log::read(&blocks, &self.timing(log)),
        }
    }

    /// A dump in JSON or from `Thread.dump_to_file` is one document, so it is either new or has been read.
    fn dump_file(&self, source: Source, read_before: u64) -> Result<LogContent, Problem> {
        if read_before > 0 {
            return Ok(LogContent::default());
        }
        let mut bytes = Vec::new();
        source.take(MAX_DUMP_BYTES as u64).read_to_end(&mut bytes).map_err(Problem::Unreadable)?;
        let mut dumps = threads::of_document(&pasted::plain_document(&bytes))
            .map_err(|error| Problem::BadSyntax { line: error.line() })?;
        let has_messages = !dumps.is_empty();
        dumps.retain(|dump| dump.at_us.is_none_or(|at_us| self.settings.digest.period.contains(&at_us)));
        let streams = Vec::from_iter((!dumps.is_empty()).then(|| Stream::of_dumps(dumps)));
        Ok(LogContent { streams, has_messages, bytes: bytes.len() as u64, ..LogContent::default() })
    }
}

fn configuration(syntax: Syntax, text: &[u8], stored_bytes: usize, log: &mut Input) -> Result<(), Problem> {
    log.application = Some(ApplicationFile::Lost);
    let file = syntax.read(text).map_err(|error| Problem::BadSyntax { line: error.line })?;
    log.format = format!("configuration/{}", syntax.name());
    log.bytes = stored_bytes as u64;
    log.application = Some(ApplicationFile::Configuration(file));
    Ok(())
}

/// Whether the source is the settings of a .NET program, which could pass for an envelope too.
pub(super) fn is_json_configuration(source: &mut Source, log: &Input) -> bool {
    config::is_json(source.peek(SAMPLE_BYTES), &log.file_name())
}

fn starts_with_trace(sample: &[u8]) -> bool {
    let first_line = sample.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
    log::starts_trace(&String::from_utf8_lossy(first_line))
}

/// A message, a stack trace or a dump's threads, pasted without any line that has a time.
fn shows_piece(sample: &[u8]) -> bool {
    let is_of_trace = |line: &str| log::starts_trace(line) || FrameText::of_line(line).is_some();
    let text = String::from_utf8_lossy(sample);
    let is_message = || text.trim().lines().nth(1).is_none();
    log::has_known_message(sample) && (is_message() || text.lines().any(is_of_trace))
}

fn note(mut read: LogContent, is_dump_file: bool, log: &mut Input) {
    // Its records may have no time, or none in the chosen period. It is still a node's file, and gets a verdict.
    if read.streams.is_empty() && read.bytes > 0 && !log.is_resumed {
        read.streams.push(Stream { has_log: !is_dump_file, ..Stream::default() });
    }
    let is_dump = is_dump_file || (!read.streams.is_empty() && read.streams.iter().all(Stream::has_only_dumps));
    log.format = if is_dump { THREAD_DUMP } else { "application-log" }.to_owned();
    log.bytes = read.bytes;
    log.problems.extend(read.error.map(Problem::Unreadable));
    log.problems.extend(read.has_unfinished_record.then_some(Problem::UnfinishedRecord));
    log.application = Some(ApplicationFile::Log(read.streams));
}
