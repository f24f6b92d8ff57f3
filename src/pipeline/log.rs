//! One log from its first byte: which format it is, how much of it is new, and what went wrong in reading it.

use std::sync::{MutexGuard, PoisonError};

use super::{Part, Pipeline, Visit, application, snapshots};
use crate::input::{Blocks, Framing, Source};
use crate::sources::application::log::Prefix;
use crate::sources::outcome::{Content, Input, Problem};
use crate::sources::slow_log::digest::Listing;
use crate::sources::slow_log::parse::export::Origins;
use crate::sources::slow_log::parse::{self, Carry, Decoder, Format, Grammar, Skip, Skipped};
use crate::sources::slow_log::workers::{ByHost, HostDigest, Job, ReadProgress};
use crate::sql;
use crate::state::{Bookmarks, ResumePoint, Share};

/// Detection looks further only if it must: a slice can start inside a long record.
const SAMPLE_BYTES: [usize; 3] = [1 << 14, 1 << 18, 1 << 24];
/// A few stray lines are ordinary. From this many, if they outnumber the records, the log was not really read.
const MANY_SKIPPED: u64 = 10;
/// A slice can have a broken record at each end.
const SLICE_ENDS: u64 = 2;

/// What one reading of a log gave.
#[derive(Default)]
pub(super) struct Pass<'s> {
    pub hosts: Vec<HostDigest>,
    /// `None` for an envelope with nothing new in it, and for an application's log, which carries nothing over.
    pub progress: Option<ReadProgress>,
    /// How far its bookmark moves: in bytes of a native log, and in entries of a wrapped one.
    pub advance: u64,
    /// The log from its start, where it can be read again at any offset.
    pub text: Option<Source<'s>>,
}

/// The format of a database's log whose lines have this prefix.
fn format_with(prefix: Prefix) -> &'static Format {
    match prefix {
        Prefix::Container => &parse::CONTAINER,
        Prefix::Syslog => &parse::SYSLOG,
    }
}

impl Pipeline<'_> {
    pub(super) fn log(
        &self,
        mut source: Source,
        visit: &mut Visit,
        log: &mut Input,
    ) -> Result<Vec<HostDigest>, Problem> {
        match (visit.part, visit.prefix) {
            (Part::Applications, _) => return self.application(source, Content::Text, visit, log).map(|()| Vec::new()),
            (_, Some(prefix)) => return self.database_log(source, format_with(prefix), visit, log),
            _ if snapshots::is_snapshot(&mut source, &log.name) => {
                self.start_input(visit, Share::Whole);
                return self.snapshots(source, log).map(|()| Vec::new());
            }
            _ => {}
        }
        let is_allowed = |format: &Format| self.settings.format.is_none_or(|named| named.name == format.name);
        let may_be_applications = self.settings.format.is_none();
        if may_be_applications
            && (application::opens_with_dump(&mut source) || application::is_json_configuration(&mut source, log))
        {
            return self.application(source, Content::Text, visit, log).map(|()| Vec::new());
        }
        let detected = match may_be_applications && application::is_json(&mut source) {
            true => Err(Problem::NotALog(Content::Text)),
            false => self.detect(&mut source, is_allowed),
        };
        if let Err(Problem::NotALog(content)) = detected
            && may_be_applications
            && application::is_readable(&mut source, content)
        {
            if let Some(prefix) = application::prefix_of(&mut source) {
                source = visit.expect_parts(source, prefix)?;
            }
            return self.application(source, content, visit, log).map(|()| Vec::new());
        }
        let Some(format) = detected? else {
            log.format = "empty".to_owned();
            return Ok(Vec::new());
        };
        if !format.is_native() && !visit.is_in_order {
            visit.is_postponed = true;
            return Ok(Vec::new());
        }
        if let Some(prefix) =
            [Prefix::Container, Prefix::Syslog].into_iter().find(|&prefix| format_with(prefix).name == format.name)
        {
            source = visit.expect_parts(source, prefix)?;
            visit.unread.extend(may_be_applications.then_some(Part::Applications));
        }
        self.database_log(source, format, visit, log)
    }

    /// Comes before the search for a bookmark.
    pub(super) fn start_input(&self, visit: &Visit, share: Share) {
        if let Some(mut marks) = self.marks() {
            marks.start_input(visit.place.clone(), share);
        }
    }

    fn database_log(
        &self,
        mut source: Source,
        format: &'static Format,
        visit: &mut Visit,
        log: &mut Input,
    ) -> Result<Vec<HostDigest>, Problem> {
        self.start_input(
            visit,
            if matches!(visit.part, Part::SecondEngine(_)) { Share::SecondEngine } else { Share::Whole },
        );
        let is_general_log = Content::is_general_log(source.peek(SAMPLE_BYTES[0]));
        let mut resume_point = self.marks().map(|mut marks| marks.resume_point(&mut source));
        log.is_resumed = resume_point.as_ref().is_some_and(|resume_point| resume_point.read_bytes() > 0);
        let Pass { hosts, progress, advance, text } = match &format.decoder {
            Decoder::Native(grammar) => self.native(source, format.name, grammar, resume_point.as_ref(), log)?,
            Decoder::Wrapped(unwrap) => {
                self.wrapped(source, format.name, *unwrap, resume_point.as_mut(), visit, log)?
            }
        };
        let Some(progress) = progress else {
            if let (Some(mut marks), Some(resume_point)) = (self.marks(), resume_point) {
                marks.advance(resume_point, advance, false, None, Default::default());
            }
            return Ok(hosts);
        };
        if !log.is_resumed && self.is_other_text(&progress, &log.totals.skipped) {
            *log = Input::new(&log.name, log.position, log.is_named);
            return Err(Problem::NotALog(if is_general_log { Content::GeneralLog } else { Content::Text }));
        }
        if let (Some(mut marks), Some(resume_point), Some(engine)) = (self.marks(), resume_point, log.engine) {
            let carry = progress.carry.save(|text| sql::normalise(text, engine));
            marks.advance(resume_point, advance, format.is_native(), text.as_ref(), carry);
        }
        note(progress, log);
        Ok(hosts)
    }

    pub(super) fn marks(&self) -> Option<MutexGuard<'_, Bookmarks>> {
        self.bookmarks.map(|marks| marks.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn native<'s>(
        &self,
        mut source: Source<'s>,
        name: &str,
        grammar: &'static Grammar,
        resume_point: Option<&ResumePoint>,
        log: &mut Input,
    ) -> Result<Pass<'s>, Problem> {
        log.format = name.to_owned();
        let text = source.reopened();
        source.skip(resume_point.map_or(0, ResumePoint::read_bytes)).map_err(Problem::Unreadable)?;
        let (hosts, progress) = self.read(source, grammar, None, resume_point, log);
        log.bytes = progress.bytes;
        Ok(Pass { hosts, advance: progress.bytes, progress: Some(progress), text })
    }

    /// `None` for a source with nothing in it.
    pub(super) fn detect(
        &self,
        source: &mut Source,
        is_allowed: impl Fn(&Format) -> bool,
    ) -> Result<Option<&'static Format>, Problem> {
        for length in SAMPLE_BYTES {
            let sample = source.peek(length);
            if let Some(format) = parse::detect(sample, &self.settings.parse, &is_allowed) {
                let is_one_line = parse::has_lines_ended_by_cr(sample, format);
                return if is_one_line { Err(Problem::NotALog(Content::CarriageReturns)) } else { Ok(Some(format)) };
            }
            if sample.len() < length || (length > SAMPLE_BYTES[0] && application::shows_log(sample)) {
                break;
            }
        }
        let sample = source.peek(SAMPLE_BYTES[1]);
        let is_empty = sample.trim_ascii().is_empty();
        let content = Content::of(sample);
        let opens_record = content == Content::Text && parse::opens_unfinished_record(sample);
        match (source.take_error(), self.settings.format.filter(|format| is_allowed(format))) {
            (Some(error), _) => Err(Problem::Unreadable(error)),
            // The server may be in the middle of a new file's first record.
            _ if is_empty || opens_record => Ok(None),
            (None, Some(named)) if content.is_plain_text() => Ok(Some(named)),
            (None, _) => Err(Problem::NotALog(content)),
        }
    }

    /// Text without a record passed for a log: by `--format`, or by the banner that MySQL's general log has too.
    fn is_other_text(&self, progress: &ReadProgress, skipped: &Skipped) -> bool {
        // Stray text on the first line is the start of a slice, and a little after a banner is its end.
        const BANNER_BYTES: u64 = 512;
        let is_foreign = |&(line, reason): &(u64, Skip)| {
            reason == Skip::Stray && (self.settings.format.is_some() || (line > 1 && progress.bytes > BANNER_BYTES))
        };
        progress.records == 0
            && progress.error.is_none()
            && !progress.has_unfinished_record
            && skipped.too_large == 0
            && skipped.first.iter().any(is_foreign)
            && skipped.first.iter().all(|&(_, reason)| reason != Skip::OtherEncoding)
    }

    pub(super) fn read(
        &self,
        source: Source,
        grammar: &'static Grammar,
        origins: Option<Origins>,
        resume_point: Option<&ResumePoint>,
        log: &mut Input,
    ) -> (Vec<HostDigest>, ReadProgress) {
        let framing = Framing {
            block_bytes: self.settings.block_bytes,
            max_record_bytes: self.settings.max_record_bytes,
            starts_record: grammar.starts_record,
            is_finished: resume_point.map(|_| grammar.is_finished),
        };
        let job = Job {
            blocks: Blocks::new(source, framing, self.progress),
            grammar,
            parse_options: &self.settings.parse,
            digest_settings: &self.settings.digest,
            log: log.position,
        };
        let carry =
            Carry::resume(grammar.engine, resume_point.map(ResumePoint::carry).unwrap_or_default(), origins.clone());
        let listing = Listing::new(Box::new(|execution| (self.on_execution)(&log.name, execution)));
        let (mut hosts, progress): (ByHost<_>, _) = job.run(carry, listing);
        log.engine = Some(grammar.engine);
        hosts.values().for_each(|(_, totals)| log.totals.merge(totals.clone()));
        if hosts.is_empty() {
            hosts.insert(0, Default::default());
        }
        let names = origins.map(|origins| origins.host_names()).unwrap_or_default();
        let named = hosts.into_iter().map(|(number, (digest, totals))| HostDigest {
            number,
            name: names.get(usize::from(number)).cloned().unwrap_or_default(),
            digest,
            totals,
        });
        (named.collect(), progress)
    }
}

fn note(progress: ReadProgress, log: &mut Input) {
    log.server_version = progress.carry.server_version().to_owned();
    log.assumed.zone |= progress.assumed_zone;
    log.problems.extend(progress.error.map(Problem::Unreadable));
    note_skipped(progress.records, log);
    if progress.has_unfinished_record {
        log.problems.push(Problem::UnfinishedRecord);
    }
}

pub(super) fn note_skipped(records: u64, log: &mut Input) {
    let Skipped { count, ref first, .. } = log.totals.skipped;
    let is_most = match records {
        0 => count > SLICE_ENDS || first.iter().any(|&(_, reason)| reason == Skip::OtherEncoding),
        _ => count >= MANY_SKIPPED.max(records),
    };
    log.problems.extend((count > 0).then_some(Problem::Skipped { is_most }));
}
