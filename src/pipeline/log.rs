//! One log from its first byte: which format it is, how much of it is new, and what went wrong in reading it.

use std::io::BufReader;
use std::sync::PoisonError;

use super::Pipeline;
use super::outcome::{Log, Problem};
use super::workers::{Job, Reach};
use crate::digest::{Digest, Sequence};
use crate::input::{Blocks, Framing, Source};
use crate::parse::export::{Origins, Unwrapped};
use crate::parse::{self, Carry, Format, Grammar, Reading};
use crate::sql;
use crate::state::{Claim, HEAD_BYTES};

/// Detection looks further only if it must: a slice can start inside a long record.
const SAMPLE_BYTES: [usize; 3] = [1 << 14, 1 << 18, 1 << 24];
/// A few stray lines are ordinary. From this many, if they outnumber the records, the log was not really read.
const MANY_SKIPPED: u64 = 10;

impl Pipeline<'_> {
    pub(super) fn log(&self, mut source: Source, log: &mut Log) -> Result<Digest, Problem> {
        let is_allowed = |format: &Format| self.settings.format.is_none_or(|named| named.name == format.name);
        let Some(format) = self.detect(&mut source, is_allowed)? else {
            log.format = "empty".to_owned();
            return Ok(Digest::default());
        };
        let claim = self.bookmarks.map(|marks| marks.lock().unwrap_or_else(PoisonError::into_inner).claim(&mut source));
        let read_before_bytes = claim.as_ref().map_or(0, Claim::read_bytes);
        let (digest, reach) = match &format.reading {
            Reading::Native(grammar) => {
                log.format = format.name.to_owned();
                let tail = source.reopened();
                source.skip(read_before_bytes).map_err(Problem::Unreadable)?;
                let (digest, reach) = self.read(source, grammar, None, claim.as_ref(), log);
                (digest, Some((reach, tail)))
            }
            Reading::Wrapped(entries) => {
                let may_grow = source.may_grow;
                let entries = entries(Box::new(BufReader::with_capacity(HEAD_BYTES, source)), &self.settings.parse)
                    .map_err(Problem::Unreadable)?;
                let (text, origins) = Unwrapped::new(entries, read_before_bytes);
                let mut source = Source::new(text, may_grow);
                let inner = self.detect(&mut source, |format| matches!(format.reading, Reading::Native(_)))?;
                let read = match inner {
                    Some(Format { name, reading: Reading::Native(grammar), .. }) => {
                        log.format = format!("{}/{name}", format.name);
                        let (digest, reach) = self.read(source, grammar, Some(origins.clone()), claim.as_ref(), log);
                        (digest, Some((reach, None)))
                    }
                    // Entries, but none that holds a log: some other program's JSON.
                    _ if read_before_bytes == 0 && origins.remarks().0.count > 0 => {
                        return Err(Problem::NotALog { is_utf8: true });
                    }
                    _ => {
                        log.format = format.name.to_owned();
                        (Digest::default(), None)
                    }
                };
                let (skipped, assumed) = origins.remarks();
                log.totals.skipped.merge(skipped);
                log.assumed = assumed;
                read
            }
        };
        if let Some((reach, tail)) = reach {
            if let (Some(marks), Some(claim), Some(engine)) = (self.bookmarks, claim, log.engine) {
                let carry = reach.carry.save(|text| sql::normalise(text, engine));
                let is_native = matches!(format.reading, Reading::Native(_));
                marks.lock().unwrap_or_else(PoisonError::into_inner).advance(
                    claim,
                    reach.bytes,
                    is_native,
                    tail.as_ref(),
                    carry,
                );
            }
            note(reach, log);
        }
        Ok(digest)
    }

    /// `None` for a source with nothing in it.
    fn detect(
        &self,
        source: &mut Source,
        is_allowed: impl Fn(&Format) -> bool,
    ) -> Result<Option<&'static Format>, Problem> {
        for length in SAMPLE_BYTES {
            let sample = source.peek(length);
            if let Some(format) = parse::detect(sample, &self.settings.parse, &is_allowed) {
                return Ok(Some(format));
            }
            if sample.len() < length {
                break;
            }
        }
        let sample = source.peek(SAMPLE_BYTES[0]);
        let (is_empty, is_utf8) = (
            sample.trim_ascii().is_empty(),
            str::from_utf8(sample).map_or_else(|error| error.error_len().is_none(), |text| !text.contains('\0')),
        );
        let opens_record = parse::opens_unfinished_record(sample);
        match (source.take_error(), self.settings.format.filter(|format| is_allowed(format))) {
            (Some(error), _) => Err(Problem::Unreadable(error)),
            _ if is_empty => Ok(None),
            (None, Some(named)) => Ok(Some(named)),
            // The server is in the middle of a new file's first record.
            _ if opens_record => Ok(None),
            (None, None) => Err(Problem::NotALog { is_utf8 }),
        }
    }

    fn read(
        &self,
        source: Source,
        grammar: &'static Grammar,
        origins: Option<Origins>,
        claim: Option<&Claim>,
        log: &mut Log,
    ) -> (Digest, Reach) {
        let framing = Framing {
            block_bytes: self.settings.block_bytes,
            max_record_bytes: self.settings.max_record_bytes,
            starts_record: grammar.starts_record,
            is_finished: claim.map(|_| grammar.is_finished),
        };
        let job = Job {
            blocks: Blocks::new(source, framing, self.progress),
            grammar,
            parse_options: &self.settings.parse,
            digest_settings: &self.settings.digest,
            log: log.position,
        };
        let carry = Carry::resume(grammar.engine, claim.map(Claim::carry).unwrap_or_default(), origins);
        let (digest, totals, reach) =
            job.run(carry, Sequence::new(Box::new(|execution| (self.on_execution)(&log.name, execution))));
        (log.engine, log.totals) = (Some(grammar.engine), totals);
        (digest, reach)
    }
}

fn note(reach: Reach, log: &mut Log) {
    log.bytes = reach.bytes;
    log.server_version = reach.carry.server_version().to_owned();
    log.assumed.zone |= reach.assumed_zone;
    log.problems.extend(reach.error.map(Problem::Unreadable));
    let skipped = &log.totals.skipped;
    if skipped.count > 0 {
        log.problems.push(Problem::Skipped { is_most: skipped.count >= MANY_SKIPPED.max(reach.records) });
    }
    if reach.has_unfinished_record {
        log.problems.push(Problem::UnfinishedRecord);
    }
}
