//! What every check of a snapshot needs: its tables, and one way to turn what it saw into claims.

use std::sync::Arc;

use crate::diagnosis::evidence::snapshot_view::Cost;
use crate::diagnosis::prelude::*;
use crate::sources::snapshot::Pass;

sentences! {
    /// Why a snapshot proves nothing.
    enum SnapshotLimit {
        Incomplete =>
            "the snapshot is incomplete",
            "快照不完整";
        Outdated =>
            "the snapshot is over a day older than the end of the logs",
            "快照比日志的结束时间早了一天以上";
        ReadOnly =>
            "the snapshot is of a replica or a read-only server",
            "快照来自备库或只读实例";
        NotRead =>
            "the snapshot could not read all of Quartz's tables",
            "快照未能读取 Quartz 的全部表";
        NoSessions =>
            "the snapshot's user could not see connections and lock waits",
            "采集快照的用户看不到连接和锁等待";
        OneQuery =>
            "a single query cannot see connections and lock waits",
            "单条查询看不到连接和锁等待";
        NoStatistics =>
            "the snapshot has no statistics on this",
            "快照中没有相关的统计信息";
        SlowStatement { longest: Micros } =>
            "a statement on Quartz's tables ran or waited for {longest}",
            "Quartz 表上有语句执行或等待了 {longest}";
        Locked =>
            "a table lock kept the snapshot from reading Quartz's tables",
            "表锁使快照无法读取 Quartz 的表";
        OlderScript =>
            "the snapshot is from an older script, which did not collect this",
            "快照来自旧版脚本，其中没有这项数据";
        PreparedStatements =>
            "MySQL's statistics leave out server-side prepared statements, which this application seems to use",
            "应用似乎使用了服务端预处理语句，而 MySQL 的统计不包含这类语句";
    }

    enum Place {
        Schema { schema: String } =>
            "The tables are in the schema {schema}.",
            "这些表位于 schema {schema} 中。";
    }

    enum ReadPerCall {
        Rows { rows: u64 } =>
            "{rows} row{rows:#}",
            "{rows} 行";
        Pages { pages: u64 } =>
            "{pages} page{pages:#}",
            "{pages} 个页面";
    }
}

/// Why a check of a snapshot gives no proof.
pub struct Inconclusive {
    why: Arc<dyn Sentence>,
    pub is_doubt: bool,
}

impl Inconclusive {
    /// The snapshot saw something wrong.
    pub fn doubt(why: impl Sentence + 'static) -> Self {
        Self { why: Arc::new(why), is_doubt: true }
    }

    /// The snapshot could not see.
    pub fn unknown(why: impl Sentence + 'static) -> Self {
        Self { why: Arc::new(why), is_doubt: false }
    }
}

/// A rule at work on one set of tables in one snapshot.
pub struct SnapshotContext<'a> {
    pub rule: &'static Rule,
    pub set: &'a TableSet<'a>,
    pub view: &'a SnapshotView<'a>,
}

impl<'a> SnapshotContext<'a> {
    /// For a state of the tables, of which only the newest snapshot tells.
    pub fn newest(rule: &'static Rule, sets: &'a [TableSet]) -> impl Iterator<Item = Self> {
        sets.iter().filter_map(move |set| Some(Self { rule, set, view: set.snapshots.last()? }))
    }

    /// For events, which a later snapshot does not undo. The newest comes first.
    pub fn all(rule: &'static Rule, sets: &'a [TableSet]) -> impl Iterator<Item = Self> {
        sets.iter().flat_map(move |set| set.snapshots.iter().rev().map(move |view| Self { rule, set, view }))
    }

    /// On a replica, lag makes every trigger look late and every node look dead.
    pub fn schedulers(&self) -> &'a [Scheduler] {
        if self.view.snapshot.server.is_read_only { &[] } else { &self.view.tables.schedulers }
    }

    fn subject_of<'s>(&self, schedulers: impl IntoIterator<Item = &'s Scheduler>) -> Subject {
        let names = schedulers.into_iter().map(|scheduler| scheduler.name.clone()).filter(|name| !name.is_empty());
        Subject { schedulers: names.collect(), ..self.set.subject() }
    }

    pub fn finding(
        &self,
        cause: Option<Cause>,
        scheduler: Option<&Scheduler>,
        summary: impl Sentence + 'static,
    ) -> Finding {
        Finding {
            periods: vec![self.view.span()],
            time_scope: TimeScope::Moment,
            ..Finding::new(self.rule, cause, self.subject_of(scheduler), self.view.saw(summary))
        }
    }

    pub fn saw_all<F: Sentence + 'static>(&self, facts: impl IntoIterator<Item = F>) -> Vec<Observation> {
        facts.into_iter().map(|fact| self.view.saw(fact)).collect()
    }

    pub fn proof(&self, summary: impl Sentence + 'static, figures: Vec<Figure>) -> Proof {
        let subject = self.subject_of(&self.view.tables.schedulers);
        Proof { figures, ..Proof::new(self.rule, subject, self.view.saw(summary), TimeScope::Moment) }
    }

    /// Why the triggers' counts show nothing, if that is so.
    pub fn lacks_counts(&self) -> Option<Inconclusive> {
        match () {
            () if self.view.snapshot.server.is_read_only => Some(Inconclusive::unknown(SnapshotLimit::ReadOnly)),
            () if !self.view.tables.is_counted || self.view.tables.unread.contains_key(&Pass::Counts) => {
                Some(self.not_read())
            }
            () => None,
        }
    }

    pub fn not_read(&self) -> Inconclusive {
        Inconclusive::unknown(if self.view.tables.was_locked() {
            SnapshotLimit::Locked
        } else {
            SnapshotLimit::NotRead
        })
    }

    /// Why the snapshot has no job classes, if that is so.
    pub fn lacks_jobs(&self) -> Option<Inconclusive> {
        match () {
            () if self.view.snapshot.revision == 0 => Some(Inconclusive::unknown(SnapshotLimit::OlderScript)),
            () if self.schedulers().iter().any(|scheduler| scheduler.jobs.is_none()) => Some(self.not_read()),
            () => self.lacks_counts(),
        }
    }

    /// Why the server's statistics cannot show that a statement did not run, if that is so.
    pub fn lacks_statements(&self) -> Option<Inconclusive> {
        let gap = self.view.snapshot.statistics_gap(self.view.tables).map(|_| SnapshotLimit::PreparedStatements);
        self.view.statements.is_none().then_some(SnapshotLimit::NoStatistics).or(gap).map(Inconclusive::unknown)
    }

    pub fn lacks_sessions(&self) -> Option<Inconclusive> {
        match () {
            () if self.view.snapshot.server.is_read_only => Some(Inconclusive::unknown(SnapshotLimit::ReadOnly)),
            () if self.view.snapshot.is_one_query => Some(Inconclusive::unknown(SnapshotLimit::OneQuery)),
            () if self.view.snapshot.sample_count() == 0 => Some(Inconclusive::unknown(SnapshotLimit::NoSessions)),
            () => None,
        }
    }

    /// Why nothing in this snapshot can be a proof, if that is so.
    pub fn general_limit(&self) -> Option<Inconclusive> {
        let incomplete = self.view.snapshot.damage.as_ref().map(|_| SnapshotLimit::Incomplete);
        incomplete.or(self.view.is_outdated.then_some(SnapshotLimit::Outdated)).map(Inconclusive::unknown)
    }

    /// Claims the problems that were `found`, or else why the check is inconclusive, or else the proof.
    pub fn conclude(&self, claims: &mut Claims, found: Vec<Finding>, inconclusive: Option<Inconclusive>, proof: Proof) {
        self.decide(claims, found, inconclusive.map_or(Ok(proof), Err));
    }

    /// As `conclude`, for a check that has no proof to offer while it is inconclusive.
    pub fn decide(&self, claims: &mut Claims, found: Vec<Finding>, result: Result<Proof, Inconclusive>) {
        let has_problem = found.iter().any(Finding::is_problem);
        // Tenants often differ only in their schema.
        let schema = self.view.tables.schema.as_ref().filter(|&schema| schema != "public");
        for mut finding in found {
            finding.evidence.extend(self.saw_all(schema.map(|schema| Place::Schema { schema: schema.clone() })));
            claims.findings.push(finding);
        }
        // An older snapshot can speak against health, but what it lacks does not matter.
        let is_newest = self.set.snapshots.last().is_some_and(|newest| std::ptr::eq(newest, self.view));
        match result.and_then(|proof| self.general_limit().map_or(Ok(proof), Err)) {
            _ if has_problem => {}
            Err(Inconclusive { why, is_doubt: true }) => claims.doubts.push(self.caveat(why)),
            Err(Inconclusive { why, .. }) if is_newest => claims.unknowns.push(self.caveat(why)),
            Ok(proof) if is_newest => claims.proofs.push(proof),
            _ => {}
        }
    }

    fn caveat(&self, fact: Arc<dyn Sentence>) -> Caveat {
        let why = Observation { fact, source: Source::Snapshot, span: self.view.span() };
        Caveat { rule: self.rule, subject: self.set.subject(), why, time_scope: TimeScope::Moment }
    }
}

pub fn read_per_call(cost: &Cost) -> Option<ReadPerCall> {
    cost.rows.map(|rows| ReadPerCall::Rows { rows }).or(cost.pages.map(|pages| ReadPerCall::Pages { pages }))
}

/// Nights are compared by the first figure that both have. What was read comes first, as the time of a few calls varies with the load.
pub fn cost_figures(cost: &Cost) -> Vec<Figure> {
    let rows = cost.rows.map(|rows| Figure::rows_per_call(rows, 1));
    let pages = cost.pages.map(|pages| Figure { measure: Measure::PagesPerCall, value: pages as f64 });
    let time = (cost.calls > 0).then(|| Figure::ms_per_call(cost.time_us, cost.calls));
    [rows, pages, time].into_iter().flatten().collect()
}
