//! A log in an envelope, or an export: which of its entries are new, and what the text inside them is.

use std::io::{self, BufRead, BufReader};
use std::sync::PoisonError;

use super::log::{Pass, note_skipped};
use super::{Part, Pipeline, Visit, application};
use crate::input::Source;
use crate::sources::outcome::{Content, Input, Problem};
use crate::sources::slow_log::parse::export::repeats::Repeats;
use crate::sources::slow_log::parse::export::{Entries, Origins, Unwrapped};
use crate::sources::slow_log::parse::{self, Decoder, Format};
use crate::state::{HEAD_BYTES, ResumePoint};

type Unwrap = for<'a> fn(Box<dyn BufRead + Send + 'a>, &'a parse::Options) -> io::Result<Entries<'a>>;

/// A bookmark counts entries. That holds for a file that only grows, and not for an export that was trimmed, or whose
/// new rows are sorted in between the old ones. Such an export is read from its start, and its rows tell what is new.
fn check_bookmark<'a>(resume_point: &mut ResumePoint, mut entries: Entries<'a>) -> Entries<'a> {
    /// An export's first row comes after no more entries without text than this.
    const SAMPLED_ENTRIES: usize = 1000;
    let sample: Vec<_> = entries.by_ref().take(SAMPLED_ENTRIES).collect();
    let first_row = sample.iter().flatten().find(|entry| entry.stated_us.is_some());
    if first_row.is_some_and(|row| resume_point.is_shorter() || (row.is_reordered && resume_point.has_grown())) {
        resume_point.start_over();
    }
    Box::new(sample.into_iter().chain(entries))
}

impl Pipeline<'_> {
    pub(super) fn wrapped(
        &self,
        source: Source,
        name: &str,
        unwrap: Unwrap,
        mut resume_point: Option<&mut ResumePoint>,
        visit: &mut Visit,
        log: &mut Input,
    ) -> Result<Pass<'static>, Problem> {
        let export_engine = match visit.part {
            Part::SecondEngine(engine) => Some(engine),
            _ => self.settings.parse.export_engine,
        };
        let options = parse::Options { export_engine, ..self.settings.parse.clone() };
        let may_grow = source.may_grow;
        let (envelope, envelope_bytes) = source.counted();
        let envelope = Box::new(BufReader::with_capacity(HEAD_BYTES, envelope));
        let mut entries = unwrap(envelope, &options).map_err(Problem::Unreadable)?;
        if let Some(resume_point) = &mut resume_point {
            entries = check_bookmark(resume_point, entries);
        }
        let resume_point = resume_point.as_deref();
        let read_before = resume_point.map_or(0, ResumePoint::read_bytes);
        let exports = || visit.exports.lock().unwrap_or_else(PoisonError::into_inner);
        let (earlier_rows, earlier_keys) = exports().earlier(&visit.place);
        let mut repeats = Repeats::new(earlier_rows, read_before);
        let (text, origins) = Unwrapped::new(repeats.mark(entries), read_before);
        origins.number_hosts(&resume_point.map(ResumePoint::carry).unwrap_or_default().hosts);
        let pass = self.unwrapped(Source::new(text, may_grow), name, &origins, resume_point, log);
        visit.unread.extend(origins.other_engine().map(Part::SecondEngine));
        let pass = pass?;
        log.bytes = envelope_bytes.get();
        log.has_repeated_rows = origins.has_repeats();
        log.is_resumed |= log.has_repeated_rows;
        let hosts = repeats.finish(read_before.saturating_add(pass.advance)).into_iter();
        log.export_links = hosts.map(|rows| exports().add(&visit.place, rows, &earlier_keys)).collect();
        Ok(pass)
    }

    /// Reads the text that was inside the envelope `name`.
    fn unwrapped(
        &self,
        mut source: Source,
        name: &str,
        origins: &Origins,
        resume_point: Option<&ResumePoint>,
        log: &mut Input,
    ) -> Result<Pass<'static>, Problem> {
        let is_known =
            || resume_point.is_some_and(|resume_point| resume_point.read_bytes() > 0) || origins.has_repeats();
        let inner = match self.detect(&mut source, Format::is_native) {
            // Docker's own files and the clouds' exports hold an application's log in the same envelopes.
            Err(Problem::NotALog(content))
                if self.settings.format.is_none() && application::shows_records(&mut source) =>
            {
                if self.wrapped_application_log(source, name, log) {
                    return Ok(Pass { advance: origins.entries_read(false), ..Pass::default() });
                }
                return if is_known() { Ok(nothing_new(name, origins, log)) } else { Err(Problem::NotALog(content)) };
            }
            // What was added to a known log since the last run need not hold a record yet.
            Err(Problem::NotALog(_)) if is_known() => None,
            // Entries, but no text in any: some other program's JSON or table.
            Ok(None) if !is_known() && origins.has_only_foreign_entries() => {
                return Err(Problem::NotALog(Content::Text));
            }
            inner => inner?,
        };
        let Some(Format { name: inner_name, decoder: Decoder::Native(grammar), .. }) = inner else {
            return Ok(nothing_new(name, origins, log));
        };
        log.format = format!("{name}/{inner_name}");
        let (mut hosts, progress) = self.read(source, grammar, Some(origins.clone()), resume_point, log);
        let (skipped, assumed) = origins.remarks();
        log.totals.skipped.merge(skipped);
        log.assumed = assumed;
        if let Some(page) = origins.page() {
            hosts.iter_mut().for_each(|host| host.totals.is_sampled = true);
            log.problems.push(Problem::OnePage(page));
        }
        let advance = origins.entries_read(progress.has_unfinished_record);
        Ok(Pass { hosts, advance, progress: Some(progress), text: None })
    }
}

fn nothing_new(format: &str, origins: &Origins, log: &mut Input) -> Pass<'static> {
    log.format = format.to_owned();
    log.totals.skipped = origins.remarks().0;
    // The skipped entries of a repeated export are weighed against its rows, as they were the first time.
    note_skipped(origins.leading_repeats(), log);
    Pass { advance: origins.leading_repeats(), ..Pass::default() }
}
