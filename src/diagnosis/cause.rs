//! Why a rule fired. The ids are in reports, baselines and mutes, so they never change.

use crate::lang::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    MissingIndex,
    NumericCast,
    ScanOrBacklog,
    Due,
    Misfired,
    LongTransaction,
    SlowHolder,
    Saturation,
    UnknownHolder,
    OtherRows,
    Deadlock,
    LockTimeout,
    Serialization,
    Cancelled,
    Error,
    IndexAbsent,
    WrongOrder,
    Unusable,
    NoQuartzStatements,
    FewPolls,
    NoPlans,
    LockWaitsUnlogged,
    Sampled,
    SlowStatements,
    LimitReached,
    NoNode,
    NotFiring,
    SilentNode,
    LeftBehind,
    InError,
    Blocked,
    Acquired,
    NoDetailRow,
    LongRunningJob,
    VacuumHeldBack,
    NotVacuumed,
    NoQuartzTables,
    Privileges,
    NoStatistics,
    ReadOnlyServer,
    UnreadTables,
}

impl Cause {
    /// Unique within a rule.
    pub fn id(self) -> &'static str {
        match self {
            Self::MissingIndex => "missing-index",
            Self::NumericCast => "numeric-cast",
            Self::ScanOrBacklog => "undetermined",
            Self::Due => "due",
            Self::Misfired => "misfired",
            Self::LongTransaction => "long-transaction",
            Self::SlowHolder => "slow-holder",
            Self::Saturation => "saturation",
            Self::UnknownHolder => "undetermined",
            Self::OtherRows => "other-rows",
            Self::Deadlock => "deadlock",
            Self::LockTimeout => "timeout",
            Self::Serialization => "serialization",
            Self::Cancelled => "cancelled",
            Self::Error => "error",
            Self::IndexAbsent => "missing",
            Self::WrongOrder => "wrong-order",
            Self::Unusable => "unusable",
            Self::NoQuartzStatements => "no-quartz-statements",
            Self::FewPolls => "few-polls",
            Self::NoPlans => "no-plans",
            Self::LockWaitsUnlogged => "lock-waits-unlogged",
            Self::Sampled => "sampled",
            Self::SlowStatements => "slow-statements",
            Self::LimitReached => "limit-reached",
            Self::NoNode => "no-node",
            Self::NotFiring => "not-firing",
            Self::SilentNode => "silent-node",
            Self::LeftBehind => "left-behind",
            Self::InError => "error",
            Self::Blocked => "blocked",
            Self::Acquired => "acquired",
            Self::NoDetailRow => "no-detail-row",
            Self::LongRunningJob => "long-running-job",
            Self::VacuumHeldBack => "vacuum-held-back",
            Self::NotVacuumed => "not-vacuumed",
            Self::NoQuartzTables => "no-quartz-tables",
            Self::Privileges => "privileges",
            Self::NoStatistics => "no-statistics",
            Self::ReadOnlyServer => "read-only",
            Self::UnreadTables => "unread-tables",
        }
    }

    pub fn text(self) -> Text {
        match self {
            Self::MissingIndex => Text(
                "There is no composite index with TRIGGER_STATE followed by NEXT_FIRE_TIME.",
                "缺少先 TRIGGER_STATE 后 NEXT_FIRE_TIME 的复合索引。",
            ),
            Self::NumericCast => Text(
                "Java Quartz binds fire times as numeric, so PostgreSQL casts NEXT_FIRE_TIME in every row, and the poll cannot use any of the indexes that Quartz's script creates.",
                "Java 版 Quartz 以 numeric 类型绑定触发时间，PostgreSQL 只能逐行转换 NEXT_FIRE_TIME，自带的索引全都用不上。",
            ),
            Self::ScanOrBacklog => Text(
                "This log cannot tell a missing index from a backlog of due triggers. Both make the poll read the whole table.",
                "仅凭这份日志无法区分是缺少索引，还是到期触发器积压：两者都会让轮询扫描全表。",
            ),
            Self::Due => Text(
                "Many triggers are due at once, and the scheduler fires them more slowly than they come due.",
                "大量触发器同时到期，调度器来不及处理。",
            ),
            Self::Misfired => Text(
                "Many triggers have missed their time, usually after an outage. Quartz processes them 20 at a time while it holds the lock.",
                "大量触发器错过了触发时间（多见于停机之后）。Quartz 持锁处理它们，每轮只处理 20 个。",
            ),
            Self::LongTransaction => Text(
                "A transaction held the lock without running any Quartz statement. Usually the application called the scheduler inside a transaction of its own, and went on with other work.",
                "某个事务持有锁却没有执行 Quartz 的语句。通常是应用在自己的事务里调用了调度器，之后又继续做别的事。",
            ),
            Self::SlowHolder => {
                Text("A slow statement ran while Quartz held the lock.", "Quartz 持锁期间执行了慢语句。")
            }
            Self::Saturation => Text(
                "No session holds the lock for long, but so many ask for it that they queue. This is lock contention.",
                "每次持锁时间都不长，但加锁请求太多，锁已饱和。",
            ),
            Self::UnknownHolder => {
                Text("This log does not show what the holder did.", "这份日志看不出持锁者当时在做什么。")
            }
            Self::OtherRows => Text(
                "Another transaction held rows of a Quartz table other than LOCKS. Usually the application, or a session that someone left open, has changed those rows and not committed.",
                "另一个事务锁住了 LOCKS 以外的 Quartz 表中的行。通常是应用或某个未关闭的会话修改了这些行，却没有提交。",
            ),
            Self::Deadlock => {
                Text("Two transactions each held a row that the other needed.", "两个事务各自持有对方需要的行。")
            }
            Self::LockTimeout => Text(
                "Another transaction held a lock for longer than the timeout allows.",
                "另一个事务持锁的时间超过了超时设置。",
            ),
            Self::Serialization => Text(
                "Quartz's connections run at an isolation level above READ COMMITTED.",
                "Quartz 的连接使用了高于 READ COMMITTED 的隔离级别。",
            ),
            Self::Cancelled => Text(
                "A time limit on the server or in the client cancelled the statement, because it was slow or was blocked.",
                "语句因执行过慢或被阻塞，被服务器或客户端的超时设置取消。",
            ),
            Self::Error => Text(
                "The server rejected the statement, for example for a missing privilege, a read-only server or a duplicate key.",
                "服务器拒绝了该语句，例如权限不足、实例只读或主键重复。",
            ),
            Self::IndexAbsent => Text("No index has these columns.", "没有包含这些列的索引。"),
            Self::WrongOrder => Text(
                "An index has the columns, but NEXT_FIRE_TIME comes before TRIGGER_STATE.",
                "索引包含这些列，但 NEXT_FIRE_TIME 排在了 TRIGGER_STATE 前面。",
            ),
            Self::Unusable => Text(
                "An index has the columns, but it is hidden or partial, or its fire time is not of the type that this client binds.",
                "索引包含这些列，但它不可见、是部分索引，或其中触发时间的类型与客户端绑定的类型不一致。",
            ),
            Self::NoQuartzStatements => Text(
                "Quartz's statements are under the log's threshold, or Quartz uses another server.",
                "Quartz 的语句都低于日志阈值，或者 Quartz 用的不是这台服务器。",
            ),
            Self::FewPolls => Text(
                "Polls that are faster than the log's threshold are not logged, whether they scan or not.",
                "快于日志阈值的轮询不会被记录，无论它是否全表扫描。",
            ),
            Self::NoPlans => Text(
                "PostgreSQL logs no row counts without auto_explain.",
                "不开启 auto_explain，PostgreSQL 就不会记录扫描行数。",
            ),
            Self::LockWaitsUnlogged => Text(
                "MySQL up to 8.0.27 and MariaDB before 10.6 leave lock time out when they compare a statement with long_query_time.",
                "MySQL 8.0.27 及更早的版本、MariaDB 10.6 之前的版本，在与 long_query_time 比较时不计入锁等待时间。",
            ),
            Self::Sampled => Text(
                "The log holds only some of the statements that were over its threshold.",
                "符合条件的语句中，日志只包含一部分。",
            ),
            Self::SlowStatements => Text(
                "Some of Quartz's statements were slow, and no rule found why. A slow log does not show a stalled disk or a busy server.",
                "Quartz 的部分语句很慢，但没有规则能解释原因。磁盘卡顿或服务器繁忙不会体现在慢日志中。",
            ),
            Self::LimitReached => Text(
                "One run keeps a limited number of incidents and client hosts in detail. The rest is in the totals, but was not diagnosed.",
                "单次运行能详细保留的事件和客户端主机数量有上限。超出的部分计入了总量，但没有参与诊断。",
            ),
            Self::NoNode => Text(
                "No node is running, or none can reach the database.",
                "没有节点在运行，或所有节点都连不上数据库。",
            ),
            Self::NotFiring => Text(
                "Nodes are running but fire nothing. Their worker threads are all busy, or they are in standby.",
                "节点在运行却不触发任务：工作线程全部被占用，或处于 standby。",
            ),
            Self::SilentNode => Text(
                "A node has stopped, and no other node has taken over from it.",
                "某个节点已经停止，且没有其他节点接管。",
            ),
            Self::LeftBehind => Text(
                "The rows of a scheduler that was renamed or retired are still in the tables.",
                "已改名或已下线的调度器的数据仍留在表中。",
            ),
            Self::InError => Text(
                "Quartz could not start the job, and put the trigger into ERROR, where it stays until it is reset.",
                "Quartz 无法启动任务，于是把触发器置为 ERROR，此后不再触发。",
            ),
            Self::Blocked => Text(
                "A job that disallows concurrent execution has ended, but its triggers were not released.",
                "禁止并发的任务已经结束，但它的触发器没有被释放。",
            ),
            Self::Acquired => Text(
                "A node acquired the triggers, and then neither fired nor released them.",
                "某个节点获取了这些触发器，之后既没有触发也没有释放。",
            ),
            Self::NoDetailRow => Text(
                "The row with the trigger's schedule is missing, so Quartz cannot load it. Such a trigger can stop the whole poll when it comes due.",
                "保存调度规则的明细行已丢失，Quartz 无法加载该触发器。它到期时可能导致整个轮询失败。",
            ),
            Self::LongRunningJob => Text(
                "A job that disallows concurrent execution is still on record as running. It may hang, or its node may have died.",
                "禁止并发的任务仍记录为执行中。它可能已经卡死，或其节点已经宕机。",
            ),
            Self::VacuumHeldBack => Text(
                "An old transaction or replication slot may still need the dead rows, so vacuum cannot remove them.",
                "某个长事务或复制槽可能还需要这些死元组，vacuum 因此无法清理。",
            ),
            Self::NotVacuumed => Text(
                "Autovacuum is off, or has not processed this table recently.",
                "autovacuum 已关闭，或近期没有处理过这张表。",
            ),
            Self::NoQuartzTables => Text(
                "Quartz's tables are in another database or on another server, or the user may not see them.",
                "Quartz 的表在其他数据库或服务器上，或该用户无权查看。",
            ),
            Self::Privileges => {
                Text("The snapshot collects only what its user may read.", "快照只能采集该用户有权读取的内容。")
            }
            Self::NoStatistics => Text(
                "performance_schema is off, or pg_stat_statements is not installed in this database.",
                "performance_schema 未开启，或该数据库中没有安装 pg_stat_statements。",
            ),
            Self::ReadOnlyServer => Text(
                "A replica has none of Quartz's connections, and its lag makes triggers look late.",
                "备库上没有 Quartz 的连接，复制延迟还会让触发器显得已经逾期。",
            ),
            Self::UnreadTables => Text(
                "Reading a table that is not InnoDB would lock it, and a name with quotes or braces is never put into SQL.",
                "读取非 InnoDB 表会锁表；含有引号或花括号的名字也不会被写入 SQL。",
            ),
        }
    }
}
