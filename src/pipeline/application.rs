//! Reads an input that is one of the application's files: its log, a thread dump or its configuration.

use std::io::Read;
use std::path::Path;

use super::Pipeline;
use crate::input::{Blocks, Framing, Source};
use crate::limits::MAX_DUMP_BYTES;
use crate::measures::{Merge, Span};
use crate::sources::application::config::{self, Syntax};
use crate::sources::application::log::{self, Calendar, NodeLog};
use crate::sources::application::{ApplicationFile, THREAD_DUMP, pasted, threads};
use crate::sources::outcome::{Content, Log, Problem};
use crate::state::Claim;

/// Enough for a banner, or for a slice that starts inside a long stack trace.
const SAMPLE_BYTES: usize = 1 << 18;
/// Enough for a code fence and the first key of a dump in JSON.
const OPENING_BYTES: usize = 1 << 10;

fn file_name(log: &Log) -> String {
    Path::new(&log.name).file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether the source is JSON that the application wrote, which could pass for an envelope around a database's log.
pub(super) fn is_json(source: &mut Source) -> bool {
    let sample = source.peek(SAMPLE_BYTES);
    threads::is_json(&pasted::plain_document(&sample[..sample.len().min(OPENING_BYTES)]))
        || log::has_json_layout(sample)
}

/// Whether the start of a text already shows it to be the application's log.
pub(super) fn shows_log(sample: &[u8]) -> bool {
    log::has_known_message(sample) && log::has_records(sample)
}

/// Whether a source that is no database's log is text that `Pipeline::application` can read.
pub(super) fn is_readable(source: &mut Source, content: Content) -> bool {
    match content {
        Content::Text | Content::QueryResult | Content::OtherEncoding => true,
        Content::Binary => pasted::is_padded_text(source.peek(SAMPLE_BYTES)),
        Content::GeneralLog | Content::CarriageReturns | Content::Document => false,
    }
}

pub(super) fn shows_records(source: &mut Source) -> bool {
    log::has_records(source.peek(SAMPLE_BYTES))
}

impl Pipeline<'_> {
    /// Reads a text that is no database's log. If it has nothing of Quartz's or a pool's either, it is just `content`.
    pub(super) fn application(&self, mut source: Source, content: Content, log: &mut Log) -> Result<(), Problem> {
        let stored = source.peek(config::MAX_BYTES + 1);
        let sample = &*pasted::plain_document(stored);
        // A configuration is a state and not a record, so every run reads it again.
        if let Some(syntax) = Syntax::of(sample).filter(|_| stored.len() <= config::MAX_BYTES) {
            let layers =
                syntax.read(sample, &file_name(log)).map_err(|error| Problem::BadSyntax { line: error.line })?;
            if layers.is_relevant() {
                log.format = format!("configuration/{}", syntax.name());
                log.bytes = stored.len() as u64;
                log.application = Some(ApplicationFile::Configuration(layers));
                return Ok(());
            }
        }
        let is_json_dump = threads::is_json(sample);
        if !is_json_dump && !log::has_records(&sample[..sample.len().min(SAMPLE_BYTES)]) && !shows_dump(sample) {
            return Err(Problem::NotALog(content));
        }
        let claim = self.marks().map(|mut marks| marks.claim(&mut source));
        let text = source.reopened();
        let read_before = claim.as_ref().map_or(0, Claim::read_bytes);
        source.skip(read_before).map_err(Problem::Unreadable)?;
        let reading = match is_json_dump {
            true => self.json_dump(source, read_before)?,
            false => self.application_log(source, claim.is_some(), log),
        };
        if read_before == 0 && !reading.has_messages {
            *log = Log::new(&log.name, log.position, log.is_named);
            return Err(reading.error.map_or(Problem::NotALog(content), Problem::Unreadable));
        }
        if let (Some(mut marks), Some(claim)) = (self.marks(), claim) {
            marks.advance(claim, reading.bytes, !is_json_dump, text.as_ref(), Default::default());
        }
        note(reading, is_json_dump, log);
        Ok(())
    }

    /// Reads the text that was inside an `envelope`, and says whether it had any known message.
    pub(super) fn wrapped_application_log(&self, text: Source, envelope: &str, log: &mut Log) -> bool {
        let reading = self.application_log(text, false, log);
        let has_messages = reading.has_messages;
        log.assumed.zone &= has_messages;
        if has_messages {
            note(reading, false, log);
            log.format = format!("{envelope}/{}", log.format);
        }
        has_messages
    }

    fn application_log(&self, source: Source, is_resumed_later: bool, log: &mut Log) -> log::Reading {
        let ends_line: fn(&[u8]) -> bool = |record| record.ends_with(b"\n");
        let framing = Framing {
            block_bytes: self.settings.block_bytes,
            max_record_bytes: self.settings.max_record_bytes.min(MAX_DUMP_BYTES),
            starts_record: log::starts_record,
            is_finished: is_resumed_later.then_some(ends_line),
        };
        let options = &self.settings.parse;
        let period = self.settings.digest.period.clone();
        let mut calendar = Calendar::new(options.timezone.clone(), options.now, period, &file_name(log));
        let reading = log::read(&Blocks::new(source, framing, self.progress), &mut calendar);
        log.assumed.zone = calendar.assumed_zone;
        reading
    }

    /// A dump in JSON is one document, so it is either new or has been read.
    fn json_dump(&self, source: Source, read_before: u64) -> Result<log::Reading, Problem> {
        if read_before > 0 {
            return Ok(log::Reading::default());
        }
        let mut bytes = Vec::new();
        source.take(MAX_DUMP_BYTES as u64).read_to_end(&mut bytes).map_err(Problem::Unreadable)?;
        let mut dumps = threads::of_json(&pasted::plain_document(&bytes))
            .map_err(|error| Problem::BadSyntax { line: error.line() })?;
        let has_messages = !dumps.is_empty();
        dumps.retain(|dump| dump.at_us.is_none_or(|at_us| self.settings.digest.period.contains(&at_us)));
        let logs = vec![NodeLog::of_dumps(dumps)];
        Ok(log::Reading { logs, has_messages, bytes: bytes.len() as u64, ..log::Reading::default() })
    }
}

/// A dump that was pasted without the line that has its time.
fn shows_dump(sample: &[u8]) -> bool {
    sample.trim_ascii_start().starts_with(b"Full thread dump")
}

fn note(reading: log::Reading, is_json_dump: bool, log: &mut Log) {
    let has_only_dumps = |own: &NodeLog| !own.dumps.is_empty() && own.lifecycle.is_empty() && own.signs.is_empty();
    let is_dump = is_json_dump || (!reading.logs.is_empty() && reading.logs.iter().all(has_only_dumps));
    log.format = if is_dump { THREAD_DUMP } else { "application-log" }.to_owned();
    log.bytes = reading.bytes;
    log.totals.span = Span::sum(reading.logs.iter().map(|own| &own.span));
    log.problems.extend(reading.error.map(Problem::Unreadable));
    log.problems.extend(reading.has_unfinished_record.then_some(Problem::UnfinishedRecord));
    log.application = Some(ApplicationFile::Log(reading.logs));
}
