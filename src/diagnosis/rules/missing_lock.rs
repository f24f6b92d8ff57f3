use crate::diagnosis::prelude::*;
use crate::measures::grow;
use crate::quartz::Columns;
use crate::sql::Verb;

pub static RULE: Rule = Rule {
    id: "missing-lock",
    title: Text("Quartz's lock locks nothing", "Quartz 的锁没有生效"),
    detects: Text(
        "A cluster starts jobs, and its statement for Quartz's lock only reads the lock's row.",
        "集群在启动任务，而它用来加锁的语句只是读取了锁所在的行。",
    ),
    thresholds: &[
        Threshold {
            source: Source::Snapshot,
            measure: Text(
                "Jobs that start while no statement locks that row, by the server's statement statistics",
                "根据服务器的语句统计，在没有任何语句锁住该行的情况下启动的任务",
            ),
            value: Text("1", "1 个"),
        },
        Threshold {
            source: Source::Log,
            measure: Text("The same, in a log without a threshold", "同上，依据不设阈值的日志"),
            value: Text("1", "1 个"),
        },
    ],
    notes: &[Text(
        "It cannot be told while another node takes the lock properly.",
        "只要另有节点在正常加锁，就看不出这个问题。",
    )],
    example: Text(
        "Quartz read the row of its lock 841 times without locking it",
        "Quartz 读取了锁所在的行 841 次，却都没有加锁",
    ),
    hurts: Text(
        "Nothing keeps two nodes from firing the same trigger, so a job can run twice.",
        "没有什么能阻止两个节点触发同一个触发器，任务因此可能重复执行。",
    ),
    remedy: Text(
        "Remove org.quartz.jobStore.selectWithLockSQL from the configuration or the code of every node, and restart them. Quartz's own statement has FOR UPDATE.",
        "请从每个节点的配置或代码中删除 org.quartz.jobStore.selectWithLockSQL，然后重启。Quartz 自带的语句含有 FOR UPDATE。",
    ),
    risk: Some(Text("Jobs may run twice", "任务可能重复执行")),
    checks: &[check],
    ..Rule::DEFAULTS
};

sentences! {
    enum LockSeen {
        Reads { reads: u64 } =>
            "Quartz read the row of its lock {reads:+} without locking it",
            "Quartz 读取了锁所在的行 {reads} 次，却都没有加锁";
        Fired { firings: u64 } =>
            "Meanwhile it started {firings} job{firings:#}, and no statement locked that row.",
            "其间它启动了 {firings} 个任务，没有任何语句锁住这一行。";
        Locks { locks: u64 } =>
            "Quartz took its lock {locks:+}",
            "Quartz 加锁了 {locks} 次";
    }
}

const REASON: Text = Text(
    "The statement has no FOR UPDATE. That usually comes from a selectWithLockSQL that was written for SQL Server: other servers take its UPDLOCK for the table's alias.",
    "这条语句没有 FOR UPDATE。这通常源于为 SQL Server 编写的 selectWithLockSQL：其他数据库会把其中的 UPDLOCK 当作表的别名。",
);
const EXPECTED: Text =
    Text("Quartz's statement on its table of locks ends in FOR UPDATE.", "Quartz 在锁表上的语句以 FOR UPDATE 结尾。");

/// How often each kind of statement ran in one source.
#[derive(Default)]
struct Calls {
    locks: u64,
    reads: u64,
    firings: u64,
}

impl Calls {
    fn of<'a>(statements: impl Iterator<Item = (&'a Statement, u64)>) -> Self {
        let mut sums = Self::default();
        for (statement, calls) in statements {
            let is_by_name = statement.table == Table::Locks && statement.filtered.has(Columns::LOCK_NAME);
            match statement.operation {
                Operation::RowLock => grow(&mut sums.locks, calls),
                Operation::FiredUpdate => grow(&mut sums.firings, calls),
                _ if is_by_name && statement.verb == Verb::Select => grow(&mut sums.reads, calls),
                _ => {}
            }
        }
        sums
    }
}

fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for set in &evidence.sets {
        let is_of_cluster = |view: &&SnapshotView| view.tables.schedulers.iter().any(|known| known.live_nodes() > 0);
        if let Some(view) = set.snapshots.last().filter(is_of_cluster) {
            let calls = Calls::of(view.ran().map(|cost| (&cost.statement, cost.calls)));
            judge(&mut claims, set, &calls, TimeScope::UntilChanged, |fact| view.saw(fact));
        }
        if let Some(checkin) = set.class(Operation::ClusterCheckin).filter(|_| !set.may_have_threshold()) {
            let calls = Calls::of(set.classes.iter().map(|(class, statement)| (*statement, class.sums.calls)));
            judge(&mut claims, set, &calls, TimeScope::Period, |fact| Observation::in_log(fact, checkin.sums.span));
        }
    }
    claims
}

/// A cluster starts no job without its lock, so someone's own look at the row cannot be mistaken for this.
fn judge(
    claims: &mut Claims,
    set: &TableSet,
    calls: &Calls,
    time_scope: TimeScope,
    saw: impl Fn(LockSeen) -> Observation,
) {
    match *calls {
        Calls { locks: 0, reads: reads @ 1.., firings: firings @ 1.. } => {
            let summary = saw(LockSeen::Reads { reads });
            claims.findings.push(Finding {
                table: Some(Table::Locks),
                time_scope,
                periods: vec![summary.span],
                evidence: vec![saw(LockSeen::Fired { firings })],
                reason: REASON,
                expected: Some(EXPECTED),
                ..Finding::new(&RULE, None, set.subject(), summary)
            });
        }
        Calls { locks: locks @ 1.., reads: 0, firings: 1.. } => {
            claims.proofs.push(Proof::new(&RULE, set.subject(), saw(LockSeen::Locks { locks }), time_scope));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::diagnosis::testing::*;

    const ALIASED: &str = "SELECT * FROM QRTZ_LOCKS UPDLOCK WHERE LOCK_NAME = 'TRIGGER_ACCESS'";
    const FIRED: &str =
        "UPDATE QRTZ_FIRED_TRIGGERS SET STATE = 'EXECUTING' WHERE SCHED_NAME = 'main' AND ENTRY_ID = '1'";
    const CHECKIN: &str =
        "UPDATE QRTZ_SCHEDULER_STATE SET LAST_CHECKIN_TIME = 1 WHERE SCHED_NAME = 'main' AND INSTANCE_NAME = 'a'";

    #[test]
    fn a_snapshot_shows_jobs_that_start_without_the_lock() {
        let with = |texts: &[&str]| {
            found(texts.iter().fold(Script::firing(MySql), |script, text| script.statement(text, json!({}))))
        };
        assert_eq!(with(&[ALIASED, FIRED]), ["missing-lock confirmed"]);
        assert!(with(&[ALIASED, FIRED, LOCK]).is_empty() && with(&[ALIASED]).is_empty());
    }

    #[test]
    fn a_log_shows_it_for_a_cluster_only() {
        let with = |texts: &[&str]| {
            texts
                .iter()
                .fold(Inputs::mysql(), |log, text| (0..30).fold(log, |log, end_s| log.timed(text, end_s.into(), 0.2)))
                .findings()
        };
        assert_eq!(with(&[ALIASED, FIRED, CHECKIN]), ["missing-lock confirmed"]);
        assert!(with(&[ALIASED, FIRED]).is_empty());
    }

    #[test]
    fn only_a_lock_that_is_seen_to_be_taken_shows_the_fix() {
        let has_proof = |texts: &[&str]| {
            let script = texts.iter().fold(Script::firing(MySql), |script, text| script.statement(text, json!({})));
            Inputs::snapshot(&script).assess().proofs.iter().any(|proof| proof.rule.id == "missing-lock")
        };
        assert!(has_proof(&[LOCK, FIRED]));
        assert!(!has_proof(&[]) && !has_proof(&[LOCK, ALIASED, FIRED]));
    }
}
