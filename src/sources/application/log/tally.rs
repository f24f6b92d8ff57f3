//! Adds a file's records to the streams of its senders, in the file's order.

use std::collections::BTreeMap;

use super::calendar::{Calendar, Timing};
use super::counts::Records;
use super::header::{Header, Level};
use super::messages::Event;
use super::search::{Found, Record};
use super::sign::Sign;
use super::stamp::Day;
use super::stream::{Dating, Stream, Timed};
use crate::limits::{MAX_HOSTS_IN_LOG, MAX_PROCESSES_IN_LOG};
use crate::measures::Span;

pub struct Tally<'a> {
    pub timing: &'a Timing,
    /// A sender has two accounts while its dates may have the month or the day first.
    senders: BTreeMap<String, Vec<Account<'a>>>,
    pub is_partial: bool,
    /// Some record had a known message, in the chosen period or not.
    pub has_messages: bool,
    pub has_database_lines: bool,
}

/// One sender's records, with their dates read in one way.
#[derive(Clone)]
struct Account<'a> {
    calendar: Calendar<'a>,
    /// The key is the process id.
    writers: BTreeMap<Option<u32>, Writer>,
    /// A thread dump has no process id, and is of the process that wrote the line before it.
    last_process_id: Option<u32>,
    names_loggers: bool,
}

#[derive(Clone, Default)]
struct Writer {
    stream: Stream,
    /// Of the records without a known message only the first and the last count, so that the size of the blocks changes
    /// nothing. This is the time of the last one so far.
    last_us: Option<i64>,
}

impl<'a> Tally<'a> {
    pub fn new(timing: &'a Timing) -> Self {
        Self { timing, senders: BTreeMap::new(), is_partial: false, has_messages: false, has_database_lines: false }
    }

    pub fn knows(&self, sender: &str) -> bool {
        self.senders.contains_key(sender)
    }

    pub fn add(&mut self, sender: &str, found: Found) {
        self.has_messages |= found.has_messages();
        self.is_partial |= found.has_cut_trace;
        if self.senders.len() >= usize::from(MAX_HOSTS_IN_LOG) && !self.knows(sender) {
            self.is_partial |= found.has_messages();
            return;
        }
        let accounts = self.senders.entry(sender.to_owned()).or_insert_with(|| vec![Account::new(self.timing)]);
        for record in &found.records {
            if accounts.len() == 1 && record.header.stamp.is_some_and(|stamp| matches!(stamp.day, Day::YearLast { .. }))
            {
                accounts.push(accounts[0].clone());
                accounts[1].calendar.is_day_first = true;
            }
            accounts.iter_mut().for_each(|account| self.is_partial |= !account.add(record));
        }
        accounts.iter_mut().for_each(|account| account.names_loggers |= found.names_loggers);
    }

    pub fn finish(self) -> Vec<Stream> {
        let mut streams = Vec::new();
        for (sender, mut accounts) in self.senders {
            accounts.sort_by_key(Account::unlikeliness);
            let is_order_assumed = matches!(&accounts[..], [one, other] if one.is_in_doubt_beside(other));
            let Account { calendar, writers, names_loggers, .. } = accounts.swap_remove(0);
            for (process_id, Writer { mut stream, last_us }) in writers {
                stream.span.add(last_us);
                stream.sender.clone_from(&sender);
                stream.process_ids.extend(process_id.map(|id| (id, stream.span)));
                stream.clock = calendar.clock();
                if is_order_assumed {
                    stream.clock.dating = Dating::AssumedOrder;
                }
                stream.is_applications = names_loggers || stream.has_shown_quartz;
                stream.is_partial |= self.is_partial;
                streams.push(stream);
            }
        }
        streams
    }
}

impl<'a> Account<'a> {
    fn new(timing: &'a Timing) -> Self {
        Self { calendar: Calendar::new(timing), writers: BTreeMap::new(), last_process_id: None, names_loggers: false }
    }

    fn span(&self) -> Span {
        let mut span = Span::default();
        for writer in self.writers.values() {
            span.add(writer.stream.span.first());
            span.add(writer.last_us);
        }
        span
    }

    /// Read in the wrong order, some dates do not exist, the log lies in the future, or its days become months.
    fn unlikeliness(&self) -> (u64, bool, u64, Option<i64>) {
        let age_us = self.calendar.age_us();
        (self.calendar.misfits, age_us.is_none(), self.span().length_us(), age_us)
    }

    fn is_in_doubt_beside(&self, other: &Self) -> bool {
        self.calendar.misfits == other.calendar.misfits && self.span() != other.span()
    }

    /// Says whether there was room for the record.
    fn add(&mut self, Record { header, events }: &Record) -> bool {
        let at_us = header.stamp.and_then(|stamp| self.calendar.place(stamp));
        let correction_us = self.calendar.take_correction_us();
        if correction_us != 0 {
            for writer in self.writers.values_mut() {
                writer.stream.move_times(|at_us| at_us + correction_us);
                writer.last_us = writer.last_us.map(|at_us| at_us + correction_us);
            }
        }
        let period = &self.calendar.timing.period;
        let dated_us = at_us.filter(|_| self.calendar.has_date());
        let process_id = header.process_id.or(self.last_process_id);
        self.last_process_id = process_id;
        if self.writers.len() >= MAX_PROCESSES_IN_LOG && !self.writers.contains_key(&process_id) {
            return false;
        }
        if dated_us.is_some_and(|at_us| at_us >= period.end) {
            // A later record shows that its process was alive until the period's end.
            let writer = self.writers.get_mut(&process_id).filter(|_| header.process_id.is_some());
            writer.into_iter().for_each(|writer| writer.last_us = Some(period.end - 1));
            return true;
        }
        let writer = self.writers.entry(process_id).or_default();
        if writer.last_us.is_none() {
            writer.stream.span.add(at_us);
            writer.stream.repeated_hour = header.stamp.and_then(|stamp| self.calendar.repeated_hour(stamp));
        }
        // A stream that has seen the clock set back knows where its records lie.
        writer
            .stream
            .repeated_hour
            .take_if(|hour| at_us.is_some_and(|at_us| (hour.end..2 * hour.end - hour.start).contains(&at_us)));
        writer.last_us = at_us.or(writer.last_us);
        let is_dump = matches!(events[..], [Event::Dump(_), ..]);
        writer.stream.has_log |= header.level.is_some() || !(is_dump || events.is_empty());
        writer.stream.has_shown_quartz |= events.iter().any(Event::shows_quartz);
        // What came before the period still tells which process this is, and in which state.
        let is_before_period = dated_us.is_some_and(|at_us| at_us < period.start);
        let is_wanted = |event: &&Event| match event {
            Event::Lifecycle(_) | Event::Setup(_) | Event::PoolSize(_) => true,
            Event::Sign(sign, _) if sign.lasts_with_process() => true,
            // Libraries log the exceptions that they have dealt with at this level.
            Event::Sign(Sign::JobFailed { .. }, _) if header.level == Some(Level::Debug) => false,
            _ => !is_before_period,
        };
        let mut had_room = true;
        // Without `--timezone` the log's times are not known to be true either.
        let knows_zone = self.calendar.timing.zone.is_some();
        for event in events.iter().filter(is_wanted) {
            if let (Event::Dump(dump), true) = (event, knows_zone) {
                writer.stream.add_dump(dump.clone().taken_at(at_us).in_true_zone());
                continue;
            }
            had_room &= add_event(&mut writer.stream, event, header, at_us, is_before_period);
        }
        had_room
    }
}

fn add_event(stream: &mut Stream, event: &Event, header: &Header, at_us: Option<i64>, is_known: bool) -> bool {
    stream.span.add(at_us);
    if header.names_instance {
        stream.add_instance(&header.owner, at_us.map(|at_us| Span::between(at_us, at_us)).unwrap_or_default());
    }
    stream.is_imprecise |= !matches!(event, Event::Dump(_)) && header.stamp.is_none_or(|stamp| !stamp.is_precise);
    match event {
        Event::Dump(dump) => stream.add_dump(dump.clone().taken_at(at_us)),
        Event::Lifecycle(message) => stream.add_lifecycle(Timed { at_us, fact: message.clone() }),
        Event::Setup(setup) => {
            stream.lifecycle.last_mut().into_iter().for_each(|banner| setup.complete(&mut banner.fact.phase))
        }
        Event::PoolLevel(level) => stream.fullest_pool = stream.fullest_pool.max(Some(*level)),
        Event::PoolWaitMs(wait_ms) => stream.pool_wait_ms = stream.pool_wait_ms.into_iter().chain([*wait_ms]).min(),
        Event::PoolKind(kind) => stream.pool = Some(*kind),
        Event::PoolSize(size) => stream.add_pool_size(Timed { at_us, fact: *size }),
        Event::Sign(sign, count) => {
            let records =
                Records { known: if is_known { *count } else { 0 }, ..Records::new(*count, at_us, &header.owner) };
            return stream.counts.add(sign, header.level, &records);
        }
    }
    true
}
