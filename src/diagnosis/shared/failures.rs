//! What `lock-failure` and `statement-failure` have in common, in a log and in MySQL's count of errors for each statement.

use super::slowness::may_fail;
use crate::diagnosis::prelude::*;
use crate::sources::slow_log::digest::{Class, LONG_WAIT_US};
use crate::sources::snapshot::StatementCost;

sentences! {
    enum FailureCount {
        Of { statement: Quoted, calls: u64 } =>
            "{statement} ({calls})",
            "{statement} ({calls})";
    }

    enum FailureFact {
        Deadlocks { total: u64 } =>
            "Quartz took part in {total} deadlock{total:#}",
            "有 {total} 次死锁涉及 Quartz 的语句";
        LockTimeouts { total: u64 } =>
            "{total} Quartz statement{total:#} failed on a lock timeout",
            "{total} 条 Quartz 语句因锁超时而失败";
        Conflicts { total: u64 } =>
            "{total} Quartz statement{total:#} failed on a serialization conflict",
            "{total} 条 Quartz 语句因串行化冲突而失败";
        Cancelled { total: u64 } =>
            "A timeout or a client cancelled {total} Quartz statement{total:#}",
            "{total} 条 Quartz 语句因超时或客户端请求被取消";
        Errors { total: u64 } =>
            "{total} Quartz statement{total:#} ended in an error",
            "{total} 条 Quartz 语句执行出错";
        Statements { operations: Vec<FailureCount> } =>
            "The statements were {operations}.",
            "涉及的语句：{operations}。";
        OtherSide { statement: Quoted, deadlocks: u64 } =>
            "The application's side, in {deadlocks} deadlock{deadlocks:#}: {statement}.",
            "应用一方的语句（{deadlocks} 次死锁）：{statement}。";
    }

    enum FailureRemedy {
        CatchHolder =>
            "Run the check SQL while it happens to find the lock's holder, and shorten the holder's transaction (see `qrtz-digest explain lock-wait`).",
            "问题发生时用检查 SQL 找出持锁者，并缩短它的事务（见 `qrtz-digest explain lock-wait`）。";
        ReadErrors =>
            "Read the server's log or the application's log at that time for the error's text, which this report leaves out because it can hold data.",
            "请查看当时的服务器日志或应用日志中的错误信息。错误文本可能包含业务数据，因此本报告不予显示。";
    }

    enum FailureSeen {
        NoErrors { calls: u64 } =>
            "{calls} statement{calls:#} ran without an error",
            "{calls} 次执行都没有出错";
        ErrorsOnlyInLog =>
            "only PostgreSQL's log shows errors",
            "PostgreSQL 的错误只记录在日志中";
        NoneRan =>
            "no such statement ran during the snapshot",
            "快照期间没有执行此类语句";
        Errors =>
            "some of Quartz's statements failed during the snapshot",
            "快照期间 Quartz 的部分语句执行失败";
    }
}

pub const ERRORS_STOP: Text = Text("The errors stop.", "此类错误不再出现。");

/// Java Quartz tries three times. More failures than a few rounds of that are no passing conflict.
const CRITICAL_FAILURES: u64 = 10;

/// The statements that failed in one way, the most frequent first.
pub struct Failures<'a> {
    pub set: &'a TableSet<'a>,
    pub classes: Vec<(&'a Class, u64)>,
    pub total: u64,
    pub span: Span,
    /// The application's statements that they deadlocked with.
    pub other_sides: Vec<FailureFact>,
}

impl<'a> Failures<'a> {
    pub fn of(set: &'a TableSet, failed: impl Fn(&Class, &Statement) -> (u64, Span)) -> Self {
        let mut all = Self { set, classes: Vec::new(), total: 0, span: Span::default(), other_sides: Vec::new() };
        for &(class, statement) in &set.classes {
            let (calls, span) = failed(class, statement);
            all.classes.extend((calls > 0).then_some((class, calls)));
            all.total += calls;
            all.span.merge(&span);
        }
        all.classes.sort_by_key(|&(_, calls)| std::cmp::Reverse(calls));
        all
    }

    /// `None` if nothing failed.
    pub fn finding(&self, rule: &'static Rule, cause: Cause, summary: FailureFact) -> Option<Finding> {
        const LISTED: usize = 3;
        let &(class, _) = self.classes.first()?;
        let count = |&(class, calls)| FailureCount::Of { statement: Quoted::briefly(class), calls };
        let statements = FailureFact::Statements { operations: self.classes.iter().take(LISTED).map(count).collect() };
        let facts =
            [statements].into_iter().chain(self.other_sides.clone()).map(|fact| Observation::in_log(fact, self.span));
        Some(Finding {
            severity: if self.total >= CRITICAL_FAILURES { Severity::Critical } else { Severity::Warning },
            table: class.statement().map(|statement| statement.table),
            query_id: Some(class.query_id),
            calls: Some(self.total),
            figures: vec![figure(self.total, self.set)],
            evidence: facts.chain(advice::when(&[self.span])).collect(),
            periods: vec![self.span],
            expected: Some(ERRORS_STOP),
            ..Finding::new(rule, Some(cause), self.set.subject(), Observation::in_log(summary, self.span))
        })
    }
}

fn figure(failed: u64, set: &TableSet) -> Figure {
    rate(failed, set.classes.iter().map(|(class, _)| class.sums.calls).sum())
}

/// For a set with no failures: they would be in the log, and it shows that Quartz ran.
pub fn log_proof(rule: &'static Rule, set: &TableSet, evidence: &Evidence) -> Option<Proof> {
    let would_show = evidence.logs.iter().all(|log| log.totals.shows_errors || log.totals.statements == 0);
    let has_run = set.class(Operation::RowLock).is_some_and(|class| class.sums.calls > 0);
    let proof = evidence.nothing_in_log(rule, set).filter(|_| would_show && has_run)?;
    Some(Proof { figures: vec![figure(0, set)], ..proof })
}

/// One rule's statements during a snapshot.
pub struct CountedErrors<'a> {
    context: &'a SnapshotContext<'a>,
    calls: u64,
    /// Costliest first.
    pub failed: Vec<&'a StatementCost>,
}

impl<'a> CountedErrors<'a> {
    /// With `of_locks` the row locks that can have met another transaction, and otherwise Quartz's other statements.
    pub fn of(context: &'a SnapshotContext<'a>, of_locks: bool) -> Self {
        let is_quartz = |cost: &&StatementCost| {
            cost.statement.operation != Operation::Unrecognised && !may_fail(&cost.statement, Failure::Other)
        };
        let costs =
            context.view.ran().filter(is_quartz).filter(|cost| may_have_met_lock(cost, context.view) == of_locks);
        let calls = costs.clone().fold(0, |sum, cost| cost.calls.saturating_add(sum));
        Self { context, calls, failed: costs.filter(|cost| cost.errors > 0).collect() }
    }

    pub fn total(&self) -> u64 {
        self.failed.iter().fold(0, |sum, cost| cost.errors.saturating_add(sum))
    }

    /// The statistics do not name the error, so no cause is certain. `None` if nothing failed.
    pub fn finding(&self, cause: Cause, remedy: FailureRemedy) -> Option<Finding> {
        let count = |cost: &&StatementCost| FailureCount::Of {
            statement: Quoted::text(cost.statement.operation.id()),
            calls: cost.errors,
        };
        let statements = FailureFact::Statements { operations: self.failed.iter().map(count).collect() };
        Some(Finding {
            confidence: Confidence::Likely,
            table: Some(self.failed.first()?.statement.table),
            calls: Some(self.total()),
            figures: vec![rate(self.total(), self.calls)],
            evidence: vec![self.context.view.saw(statements)],
            remedy: vec![boxed(remedy)],
            ..self.context.finding(Some(cause), None, FailureFact::Errors { total: self.total() })
        })
    }

    /// `doubt` is the rule's own reason to give no proof.
    pub fn conclude(&self, claims: &mut Claims, found: Option<Finding>, doubt: Option<Inconclusive>) {
        let view = self.context.view;
        let inconclusive = match () {
            () if !self.failed.is_empty() => Some(Inconclusive::doubt(FailureSeen::Errors)),
            () if doubt.is_some() => doubt,
            () if view.snapshot.engine == Engine::Postgres => Some(Inconclusive::unknown(FailureSeen::ErrorsOnlyInLog)),
            () => self
                .context
                .lacks_statements()
                .or((self.calls == 0).then(|| Inconclusive::unknown(FailureSeen::NoneRan))),
        };
        let proof = self.context.proof(FailureSeen::NoErrors { calls: self.calls }, vec![rate(0, self.calls)]);
        self.context.conclude(claims, Vec::from_iter(found), inconclusive, proof);
    }
}

/// A timeout takes its time, and in a deadlock one side gets the lock. Row locks that all fail at once were rejected.
fn may_have_met_lock(cost: &StatementCost, view: &SnapshotView) -> bool {
    let is_rejected =
        view.snapshot.server.is_read_only || (cost.errors >= cost.calls && cost.time_us / cost.calls < LONG_WAIT_US);
    cost.statement.operation == Operation::RowLock && !is_rejected
}

fn rate(failed: u64, calls: u64) -> Figure {
    Figure { measure: Measure::FailuresPer1000Calls, value: 1000.0 * failed as f64 / calls.max(failed).max(1) as f64 }
}
