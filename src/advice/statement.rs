//! One family of the application's statements, with what the log measured of it.

use foldhash::HashMap;
use rayon::prelude::*;

use super::logged_plan::LoggedPlan;
use super::query::{self, Names, Query, Relation, Session, Unreadable};
use crate::engine::Engine;
use crate::limits::{MAX_ADVISED_FAMILIES, MAX_ADVISED_SHARDS, MAX_TEXT_CHARS};
use crate::measures::SECOND_US;
use crate::sources::slow_log::digest::{Class, ClassId, Digest, EventKind, Percentiles, Specimen, Sums};
use crate::sql::{self, Lexer};
use crate::workload::family::Family;

/// A server reads about ten rows in a microsecond from memory. Without row counts, a call's time stands for its rows.
pub const ROWS_PER_US: f64 = 10.0;
/// So many times `--scan-rows` take a millisecond or more, which no sound lookup does.
const HEAVY_MULTIPLE: f64 = 10.0;
/// A call that takes this long is slow for some reason, however few rows it read.
const SLOW_US: u64 = 10_000;
/// A heavy statement gets advice from this share of its log's time on, and any other from `NOTABLE_SHARE` on. In a log of
/// very many statements, a heavy one needs only to be notable beside the costliest.
const LEAST_SHARE: f64 = 0.0001;
const NOTABLE_SHARE: f64 = 0.01;

/// The figures are for one call, except for the totals of time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Measured {
    pub calls: u64,
    pub time_us: u64,
    pub wait_us: u64,
    pub median_us: u64,
    /// Nine calls in ten take at least this long.
    pub quick_us: u64,
    pub rows_read: Option<f64>,
    pub rows_sent: Option<f64>,
}

impl Measured {
    fn of(classes: &[&Class], percentiles: Percentiles) -> Self {
        Self {
            calls: sum(classes, |sums| Some(sums.calls)).unwrap_or(0),
            time_us: sum(classes, |sums| Some(sums.time_us)).unwrap_or(0),
            wait_us: sum(classes, |sums| sums.lock_us).unwrap_or(0),
            median_us: percentiles.p50_us.unwrap_or_default(),
            quick_us: percentiles.p10_us.unwrap_or_default(),
            rows_read: Self::rows_read(classes),
            rows_sent: per_call(classes, |sums| sums.rows_sent),
        }
    }

    /// Some proxies and exports write 0 for a count that they lack.
    pub fn rows_read(classes: &[&Class]) -> Option<f64> {
        per_call(classes, |sums| sums.rows_examined)
            .filter(|&read| read > 0.0 || per_call(classes, |sums| sums.rows_sent) == Some(0.0))
    }

    fn rows_or_time(&self) -> f64 {
        self.rows_read.unwrap_or(self.median_us as f64 * ROWS_PER_US)
    }
}

fn sum(classes: &[&Class], figure: fn(&Sums) -> Option<u64>) -> Option<u64> {
    classes.iter().filter_map(|class| figure(&class.sums)).reduce(u64::saturating_add)
}

fn per_call(classes: &[&Class], rows: fn(&Sums) -> Option<u64>) -> Option<f64> {
    let measured_calls = sum(classes, |sums| Some(sums.measured_calls)).filter(|&calls| calls > 0)?;
    Some(sum(classes, rows)? as f64 / measured_calls as f64)
}

/// How much one call reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowsRead {
    Counted(f64),
    /// The log has no count, or one that the time belies. These are the rows that could be read in that time.
    Timed(f64),
    Little,
}

impl RowsRead {
    pub fn rows(self) -> Option<f64> {
        match self {
            Self::Counted(rows) | Self::Timed(rows) => Some(rows),
            Self::Little => None,
        }
    }
}

pub struct Statement<'a> {
    pub family_id: u64,
    /// The costliest first. That one stands for them all.
    pub classes: Vec<&'a Class>,
    pub measured: Measured,
    /// The family's share of the time of its server's log.
    pub share: f64,
    /// Its time beside that of the costliest family.
    share_of_costliest: f64,
    pub specimen: Option<&'a Specimen>,
    /// The logged text of each of the first `classes`, where it was kept.
    pub logged_texts: Vec<Option<&'a [u8]>>,
    pub plan: Option<LoggedPlan>,
    pub query: Result<Query, Unreadable>,
    pub scan_rows: f64,
}

/// The costliest families of one server's application. They are not parsed yet.
pub fn costliest<'a>(families: &[&Family<'a>], digest: &'a Digest, scan_rows: f64) -> Vec<Statement<'a>> {
    let total_us = families.iter().map(|family| family.time_us as f64).sum::<f64>().max(1.0);
    let specimens = digest.specimens.executions.kept();
    let plans = digest.specimens.plans.kept();
    let mut waits_us = HashMap::<ClassId, u64>::default();
    for (key, sum) in digest.events.iter().filter(|(key, _)| key.kind == EventKind::LockWait) {
        key.class.into_iter().for_each(|class| *waits_us.entry(class).or_default() += sum.time_us);
    }
    let statement = |family: &Family<'a>| {
        let classes = alike(&family.classes);
        let percentiles = match classes.len() == family.classes.len() {
            true => family.percentiles,
            false => Sums::joint_percentiles(classes.iter().map(|class| &class.sums)),
        };
        let mut measured = Measured::of(&classes, percentiles);
        let reported_us =
            classes.iter().filter_map(|class| waits_us.get(&class.id)).fold(0, |a, b| u64::saturating_add(a, *b));
        measured.wait_us = measured.wait_us.max(reported_us).min(measured.time_us);
        let first = classes[0];
        Statement {
            family_id: family.id,
            share: measured.time_us as f64 / total_us,
            share_of_costliest: measured.time_us as f64 / families[0].time_us.max(1) as f64,
            measured,
            specimen: specimens.get(&first.id).copied(),
            logged_texts: classes
                .iter()
                .take(MAX_ADVISED_SHARDS)
                .map(|class| trusted_text(specimens.get(&class.id)?, class.engine))
                .collect(),
            plan: plans.get(&first.id).and_then(|text| LoggedPlan::read(text)),
            query: Err(Unreadable::Syntax),
            classes,
            scan_rows,
        }
    };
    let of_application = families.iter().filter(|family| family.calls > 0 && family.classes[0].is_application_sql());
    let judged: Vec<_> = of_application.take(MAX_ADVISED_FAMILIES).copied().collect();
    judged.into_par_iter().map(statement).collect()
}

/// A shard that has the index is not slow for the reason that the costliest one is, and would blur its figures.
fn alike<'a>(classes: &[&'a Class]) -> Vec<&'a Class> {
    const ALIKE_RATIO: f64 = 100.0;
    let rows = |class: &Class| {
        Measured::rows_read(&[class]).unwrap_or_else(|| Measured::of(&[class], class.sums.percentiles()).rows_or_time())
    };
    let least_rows = rows(classes[0]) / ALIKE_RATIO;
    classes.iter().copied().filter(|class| class.is_application_sql() && rows(class) >= least_rows).collect()
}

/// Where quotes can pair up in two ways, the inside of a string could be taken for a name.
fn trusted_text(specimen: &Specimen, engine: Engine) -> Option<&[u8]> {
    let text = specimen.sql.as_deref()?;
    let mut lexer = Lexer::new(text, engine);
    lexer.by_ref().for_each(drop);
    (!lexer.doubts_quotes()).then_some(text)
}

impl<'a> Statement<'a> {
    pub fn class(&self) -> &'a Class {
        self.classes[0]
    }

    pub fn engine(&self) -> Engine {
        self.class().engine
    }

    pub fn parse(&self, names: &dyn Names) -> Result<Query, Unreadable> {
        let class = self.class();
        let session = Session {
            engine: class.engine,
            database: Some(&*class.database).filter(|name| !name.is_empty()),
            now_s: self.specimen.and_then(|specimen| specimen.end_us).map(|end_us| end_us as f64 / SECOND_US as f64),
        };
        match (self.logged_texts[0], self.specimen) {
            (Some(text), _) => query::parse(text, session, names),
            // The normalised text of a statement that is cut off inside a string would pass for a whole one.
            (None, Some(specimen)) if specimen.sql.is_some() => Err(Unreadable::Syntax),
            _ if class.text.chars().count() >= MAX_TEXT_CHARS => Err(Unreadable::PastLimit),
            _ => query::parse(class.text.as_bytes(), session, names),
        }
    }

    /// MySQL does not count the rows that a subquery in FROM reads, nor MariaDB those of a join without an index.
    pub fn drop_partial_count(&mut self) {
        /// From memory, a server reads a row in far less than this.
        const MAX_US_PER_ROW: f64 = 3.0;
        let (Ok(query), Some(rows)) = (&self.query, self.rows_read()) else { return };
        let has_derived = query.sources.iter().any(|source| matches!(source.relation, Relation::Derived(_)));
        let has_join_buffer = query.sources.len() > 1 && self.specimen.is_some_and(|specimen| specimen.is_mariadb);
        let is_belied = self.measured.median_us as f64 > MAX_US_PER_ROW * rows.max(self.scan_rows);
        if self.engine() == Engine::MySql && (has_derived || has_join_buffer) && is_belied && !self.mostly_waits() {
            self.measured.rows_read = None;
        }
    }

    /// The normalised text, which unlike the class's is not cut.
    pub fn whole_text(&self) -> String {
        self.logged_texts[0].map_or_else(|| self.class().text.to_string(), |text| sql::normalise(text, self.engine()))
    }

    /// At least half of its time is waiting for locks.
    pub fn mostly_waits(&self) -> bool {
        /// `Lock_time` also counts the time in which tables are opened.
        const LEAST_WAIT_US: u64 = SLOW_US;
        let Measured { wait_us, time_us, calls, .. } = self.measured;
        let is_long = wait_us / calls.max(1) >= LEAST_WAIT_US || self.class().sums.longest_us() >= SECOND_US as u64;
        wait_us > 0 && wait_us >= time_us / 2 && is_long
    }

    /// The time that an index or a rewrite can save.
    pub fn work_us(&self) -> f64 {
        (self.measured.time_us - self.measured.wait_us) as f64
    }

    /// The rows that the engine read for each call. MySQL's own count can be a tenth of that.
    pub fn rows_read(&self) -> Option<f64> {
        let Some(Specimen { rows_examined: Some(examined), handler_reads, .. }) = self.specimen else {
            return self.measured.rows_read;
        };
        /// The handler also counts the reading of temporary tables, which at most doubles the count.
        const HIDDEN_RATIO: f64 = 3.0;
        let ratio = *handler_reads as f64 / (*examined).max(1) as f64;
        self.measured.rows_read.map(|rows| if ratio > HIDDEN_RATIO { rows.max(1.0) * ratio } else { rows })
    }

    pub fn heavy_rows(&self) -> f64 {
        HEAVY_MULTIPLE * self.scan_rows
    }

    pub fn is_slow(&self) -> bool {
        self.measured.median_us >= SLOW_US
    }

    pub fn reading(&self) -> RowsRead {
        // A scan costs every call, unless a limit can end it. A wait spares many.
        let may_stop = self.query.as_ref().is_ok_and(|query| query.blocks.iter().any(|block| block.limit.is_some()));
        let timed_rows = if may_stop { self.measured.median_us } else { self.measured.quick_us } as f64 * ROWS_PER_US;
        match self.rows_read() {
            Some(rows) if rows >= self.scan_rows => RowsRead::Counted(rows),
            _ if timed_rows >= self.heavy_rows() && !self.mostly_waits() => RowsRead::Timed(timed_rows),
            _ => RowsRead::Little,
        }
    }

    pub fn is_notable(&self) -> bool {
        self.share >= NOTABLE_SHARE
    }

    pub fn is_costly(&self) -> bool {
        let is_heavy = self.measured.rows_or_time().max(self.rows_read().unwrap_or(0.0)) >= self.heavy_rows();
        let may_be_heavy = is_heavy || self.mostly_waits() || matches!(self.reading(), RowsRead::Timed(_));
        self.is_notable() || (may_be_heavy && (self.share >= LEAST_SHARE || self.share_of_costliest >= NOTABLE_SHARE))
    }

    /// The rows that each call returned or changed.
    pub fn rows_wanted(&self) -> Option<f64> {
        match self.query.as_ref().ok()?.write {
            Some(_) => self.specimen?.rows_changed.map(|rows| rows as f64),
            None => self.measured.rows_sent,
        }
    }
}
