//! Why a server is healthy, or why the evidence cannot tell.

use super::polls::PollHealth;
use super::snapshots::Reservation;
use super::{At, Micros, sentences};

sentences! {
    enum Ground {
        Healthy { evidence: PollHealth } =>
            "Healthy: {evidence}",
            "健康：{evidence}";
        HealthyInSnapshot { triggers: u64 } =>
            "Healthy: the snapshot shows {triggers} trigger{triggers:#} with none late or stuck, an indexed poll, and no long lock wait",
            "健康：快照显示 {triggers} 个触发器都没有延迟或卡住，轮询有索引可用，也没有较长的锁等待";
        Reserved { why: Reservation } =>
            "No problem found, but {why}",
            "没有发现问题，但{why}";
        NoTables =>
            "No problem found, but the snapshot has no Quartz tables",
            "没有发现问题，但快照中没有可供判断的 Quartz 表";
        OnlyMuted =>
            "There is no problem apart from the muted ones",
            "除已静音的问题外，没有发现其他问题";
        InputLost =>
            "No problem in what was read, but some input was lost",
            "已读取的部分没有问题，但有输入未能读取";
        NoStatements =>
            "There were no statements to analyse",
            "没有可供判断的语句";
        SchemaOnly =>
            "The schema shows no problem, but only a log can show how Quartz runs",
            "表结构没有问题，但 Quartz 的运行情况只有日志才能说明";
        NoProof =>
            "No problem found, but this log cannot show that Quartz is healthy",
            "没有发现问题，但这份日志不足以证明 Quartz 是健康的";
        Doubted { doubt: Doubt } =>
            "No problem found, but {doubt}",
            "没有发现问题，但{doubt}";
    }

    /// Evidence against calling a set of Quartz tables healthy.
    enum Doubt {
        Failures =>
            "some of Quartz's statements failed",
            "Quartz 的部分语句执行失败";
        SlowPolls =>
            "some polls were slow or read many rows",
            "部分轮询很慢或扫描了大量的行";
        SlowStatements =>
            "some of Quartz's statements were slow, and this log cannot show why",
            "Quartz 的部分语句很慢，而这份日志看不出原因";
        LockWaits =>
            "some waits for Quartz's lock were long",
            "对 Quartz 锁的部分等待时间较长";
        SlowCommits { calls: u64, least: Micros } =>
            "{calls} commit{calls:#} in Quartz's database took {least} or more, and slow commits delay every firing",
            "Quartz 所在的库有 {calls} 次 COMMIT 耗时达到 {least}，提交变慢会推迟每一次触发";
        Crash =>
            "the database server crashed, and Quartz can fire nothing while it is down (see events.csv)",
            "数据库发生过崩溃，宕机期间 Quartz 无法触发任何任务（见 events.csv）";
        FailedLogins { calls: u64 } =>
            "Quartz's database user failed to log in {calls} times",
            "Quartz 使用的数据库用户有 {calls} 次登录失败";
        FailedCommits { calls: u64 } =>
            "{calls} commits of Quartz's database user failed",
            "Quartz 使用的数据库用户有 {calls} 次提交失败";
        IdleTimeouts { calls: u64 } =>
            "the server ended {calls} sessions of Quartz's database user for being idle in a transaction",
            "Quartz 使用的数据库用户有 {calls} 个会话因事务空闲超时被终止";
        Incomplete =>
            "only some of the statements could be analysed",
            "只有一部分语句参与了判断";
        Silence { since: At, length: Micros } =>
            "a scheduler may have stopped: its last poll was at {since}, and the log has quick statements of its database for {length} after that",
            "调度器可能已经停止：最后一次轮询在 {since}，此后 {length} 内日志仍在记录该库其他很快的语句";
        Threshold =>
            "the log may have a threshold, which would hide lock waits and short delays",
            "日志可能设有阈值，锁等待和短暂的延迟可能没有被记录";
    }
}
