//! The rule's explanation, its causes and its sentences.

use crate::diagnosis::prelude::*;

pub static RULE: Rule = Rule {
    id: "blind-spot",
    title: Text("The log or the snapshot cannot show everything", "日志或快照存在盲区"),
    detects: Text(
        "The server's settings keep something out of the log, or the user's privileges keep it out of a snapshot. It is always `info`.",
        "服务器的配置使某些情况不会记入日志，或用户的权限使快照看不到某些内容。级别始终为 info。",
    ),
    example: Text(
        "The log has no row counts, so scans were detected by their duration",
        "日志中没有扫描行数，只能按耗时判断是否全表扫描",
    ),
    hurts: Text(
        "A problem of that kind would go unreported, so a report without findings does not prove that Quartz is healthy.",
        "没有记录不等于没有问题：这一类问题即使存在也不会被发现。",
    ),
    remedy: Text(
        "Take a snapshot, or change the setting or run the GRANT that the finding names. `qrtz-digest setup` prints the statements.",
        "采集一份快照，或按报告所说修改配置、授予权限。`qrtz-digest setup` 会给出相应的语句。",
    ),
    causes: SpotCause::ALL,
    last_resort: Some(SpotCause::SlowStatements.cause()),
    checks: &[super::application::check, super::snapshot::check, super::log::check, super::runs::check],
    is_about_servers: true,
    ..Rule::DEFAULTS
};

causes! {
    enum SpotCause {
        NoQuartzStatements = "no-quartz-statements" =>
            "Quartz's statements are under the log's threshold, or Quartz uses another server.",
            "Quartz 的语句都低于日志阈值，或者 Quartz 用的不是这台服务器。";
        FewPolls = "few-polls" =>
            "Polls that are faster than the log's threshold are not logged, whether they scan or not.",
            "快于日志阈值的轮询不会被记录，无论它是否全表扫描。";
        NoPlans = "no-plans" =>
            "PostgreSQL logs no row counts without auto_explain.",
            "不开启 auto_explain，PostgreSQL 就不会记录扫描行数。";
        LockWaitsUnlogged = "lock-waits-unlogged" =>
            "MySQL up to 8.0.27 and MariaDB before 10.6 leave lock time out when they compare a statement with long_query_time.",
            "MySQL 8.0.27 及更早的版本、MariaDB 10.6 之前的版本，在与 long_query_time 比较时不计入锁等待时间。";
        Sampled = "sampled" =>
            "The log holds only some of the statements that were over its threshold.",
            "符合条件的语句中，日志只包含一部分。";
        SlowStatements = "slow-statements" =>
            "Some of Quartz's statements were slow, and no rule found why. A slow log does not show a stalled disk or a busy server.",
            "Quartz 的部分语句很慢，但没有规则能解释原因。磁盘卡顿或服务器繁忙不会体现在慢日志中。";
        LimitReached = "limit-reached" =>
            "One run keeps a limited number of incidents and client hosts in detail. The rest is in the totals, but was not diagnosed.",
            "单次运行能详细保留的事件和客户端主机数量有上限。超出的部分计入了总量，但没有参与诊断。";
        LoggerLevel = "logger-level" =>
            "Quartz logs its start, its misfires and its takeovers at the level INFO. With Spring, the job store logs under Spring's package.",
            "Quartz 以 INFO 级别记录启动、misfire 和节点接管。使用 Spring 时，任务存储的日志位于 Spring 的包名之下。";
        NoRuns = "no-runs" =>
            "A table of runs needs a numeric primary key, and known columns for the task, its outcome and its time. The snapshot passes over one that is locked, or that its user may not read.",
            "执行记录表需要有数值型主键，以及能够识别的任务、结果和时间列。被锁住或该用户无权读取的表会被跳过。";
        UntracedErrors = "untraced-errors" =>
            "An error without a stack trace shows neither its task nor whether that task failed.",
            "不带异常堆栈的错误日志，既看不出属于哪个任务，也看不出任务是否失败。";
        NoQuartzTables = "no-quartz-tables" =>
            "Quartz's tables are in another database or on another server, or the user may not see them.",
            "Quartz 的表在其他数据库或服务器上，或该用户无权查看。";
        Privileges = "privileges" =>
            "The snapshot collects only what its user may read.",
            "快照只能采集该用户有权读取的内容。";
        NoStatistics = "no-statistics" =>
            "performance_schema is off, or pg_stat_statements is not installed in this database.",
            "performance_schema 未开启，或该数据库中没有安装 pg_stat_statements。";
        ReadOnlyServer = "read-only" =>
            "A replica has none of Quartz's connections, and its lag makes triggers look late.",
            "备库上没有 Quartz 的连接，复制延迟还会让触发器显得已经逾期。";
        UnreadTables = "unread-tables" =>
            "Reading a table that is not InnoDB would lock it, and a name with quotes or braces is never put into SQL.",
            "读取非 InnoDB 表会锁表；含有引号或花括号的名字也不会被写入 SQL。";
        OneQuery = "one-query" =>
            "A single query reads Quartz's tables once, and cannot watch the server.",
            "单条查询只读取一次 Quartz 的表，无法持续观察服务器。";
        TooManySets = "too-many-sets" =>
            "One snapshot reads a limited number of sets of Quartz's tables, which bounds its cost to the server.",
            "为限制对服务器的开销，一份快照能读取的 Quartz 表的套数有上限。";
    }
}

sentences! {
    enum Spot {
        NoStatement =>
            "There are no statements to analyse",
            "没有可供判断的语句";
        NoDurations { statements: u64 } =>
            "The log has {statements} statement{statements:#} from log_statement, which writes no durations",
            "日志中的 {statements} 条语句来自 log_statement，没有耗时";
        NoQuartz { statements: u64 } =>
            "The log has {statements} statement{statements:#}, and none is Quartz's",
            "日志中的 {statements} 条语句都不是 Quartz 的";
        FewPolls { calls: u64 } =>
            "The log has too few polls ({calls}) to tell whether they scan",
            "日志中只有 {calls} 次轮询，不足以判断是否全表扫描";
        NoRowCounts =>
            "The log has no row counts, so scans were detected by their duration",
            "日志中没有扫描行数，只能按耗时判断是否全表扫描";
        WaitsUnlogged { product: &'static str, version: String } =>
            "{product} {version} does not log a statement that only waited for a lock",
            "{product} {version} 不会记录仅仅在等锁的语句";
        WaitsMayBeUnlogged =>
            "If the server is MySQL up to 8.0.27 or MariaDB before 10.6, lock waits are not in this log",
            "若服务器是 MySQL 8.0.27 及更早或 MariaDB 10.6 之前的版本，锁等待不会出现在这份日志中";
        Sampled =>
            "The log is sampled, throttled, filtered or only a part of an export, so its counts and the pool's level are too low",
            "日志经过采样、限流或过滤，或只是导出结果的一部分，调用次数和连接池水位都偏低";
        Slow { name: &'static str, longest: Micros } =>
            "{name} took up to {longest}, and the log does not show why",
            "{name} 最长耗时 {longest}，日志看不出原因";
        TooManyIncidents =>
            "The logs have more incidents or client hosts than one run keeps in detail",
            "日志中的事件或客户端主机过多，超出了单次运行能详细保留的数量";
        Shortest { time: Micros } =>
            "The shortest logged statement took {time}.",
            "日志中最短的语句耗时 {time}。";
    }

    enum SpotRemedy {
        LowerThreshold { setting: &'static str, name: &'static str } =>
            "Take a snapshot (`qrtz-digest snapshot {name}`), or set the parameter {setting} to 0 for a few minutes (`qrtz-digest setup {name}`).",
            "采集一份快照（`qrtz-digest snapshot {name}`），或把参数 {setting} 设为 0 并记录几分钟（`qrtz-digest setup {name}`）。";
        LowerTidbThreshold =>
            "Set tidb_slow_log_threshold to 0 on each TiDB server for a few minutes.",
            "在每台 TiDB 服务器上把 tidb_slow_log_threshold 设为 0 并记录几分钟。";
        CheckFilters =>
            "But first check whether --state, --since, --until or --database left them out.",
            "不过请先确认语句是否被 --state、--since、--until 或 --database 排除了。";
        NamePrefix =>
            "If the tables have an unusual prefix, name it with --table-prefix.",
            "若表名前缀比较特殊，请用 --table-prefix 指定。";
        LoadAutoExplain =>
            "Load auto_explain with auto_explain.log_analyze on (see `qrtz-digest setup postgres`).",
            "加载 auto_explain 并开启 auto_explain.log_analyze（见 `qrtz-digest setup postgres`）。";
        StopSampling =>
            "Set log_slow_rate_limit to 1 and log_throttle_queries_not_using_indexes to 0 while you measure. For an export, fetch every page. For a verdict on Quartz, run without --user and --client.",
            "测量期间把 log_slow_rate_limit 设为 1，把 log_throttle_queries_not_using_indexes 设为 0。若是导出的数据，请取回所有分页。如需对 Quartz 下结论，请不要使用 --user 和 --client。";
        LookAtServer =>
            "worst_at in queries.csv points to the record. Look at the server's load, disk and other locks at that time.",
            "queries.csv 的 worst_at 指向该条记录。请查看当时服务器的负载、磁盘和其他锁。";
        TurnOnLoggers { keys: Vec<String> } =>
            "Set {keys} to info.",
            "请把 {keys} 设为 info。";
        AnalyzeLess =>
            "Analyse a shorter time with --since and --until, or one database with --database.",
            "请用 --since 和 --until 缩短分析的时间范围，或用 --database 只分析一个库。";
    }

    enum Hidden {
        Sessions =>
            "connections and lock waits",
            "连接和锁等待";
        Statistics =>
            "statement statistics",
            "语句统计";
        Tables =>
            "some of Quartz's tables",
            "Quartz 的部分表";
    }

    enum Unseen {
        Denied { hidden: Vec<Hidden> } =>
            "The snapshot's user could not see: {hidden}",
            "采集快照的用户无权查看：{hidden}";
        Grant { grants: String } =>
            "Take the snapshot again after an administrator has run: {grants}",
            "请管理员执行以下授权后重新采集：{grants}";
        NoRuns =>
            "The snapshot was to read a table of runs, and found no rows in any",
            "快照本应读取执行记录表，但没有读到任何记录";
        NameRunsTable =>
            "Check that its user may read the table, and name it with --runs TABLE. docs/tasks.md lists the known columns.",
            "请确认该用户有权读取这张表，并用 --runs TABLE 指定表名。能够识别的列见 docs/tasks.md。";
        Errors { errors: u64 } =>
            "Quartz's workers logged {errors} errors without a stack trace, as often as a task would that keeps failing",
            "Quartz 的工作线程记录了 {errors} 条不带异常堆栈的错误日志，其频率与持续失败的任务相符";
        ReadErrors =>
            "Read the ERROR lines of the threads named _Worker- in the application's log. If the application records its runs in a table, `snapshot --runs` names the tasks that fail.",
            "请查看应用日志中线程名含 _Worker- 的 ERROR 行。如果应用把每次执行记录在表中，`snapshot --runs` 可以指出失败的任务。";
        NoTables =>
            "The snapshot found no Quartz tables",
            "快照中没有找到 Quartz 的表";
        NameDatabase { database: String } =>
            "The snapshot covers only the database {database}. Give psql the name of Quartz's database.",
            "快照只涵盖数据库 {database}。请在 psql 中指定 Quartz 所在的数据库。";
        GrantSelect { account: String } =>
            "MySQL hides the tables that a user may not read. If Quartz uses this server, run: GRANT SELECT ON quartz_database.* TO {account};",
            "MySQL 不会列出用户无权读取的表。若 Quartz 使用的确实是这台服务器，请执行：GRANT SELECT ON quartz_database.* TO {account};";
        NoStatistics =>
            "The server keeps no statement statistics, so the snapshot could not measure the poll or other statements",
            "服务器没有开启语句统计，快照中没有轮询和其他语句的开销";
        SetInFile { name: &'static str } =>
            "Set {name} in the server's option file. It takes a restart.",
            "在服务器的配置文件中设置 {name}，需要重启。";
        SetParameter { name: &'static str } =>
            "Set {name} in the parameter group or the console. It takes a restart.",
            "在参数组或控制台中设置 {name}，需要重启。";
        CreateExtension =>
            "Add pg_stat_statements to the parameter shared_preload_libraries, which takes a restart. Then run CREATE EXTENSION pg_stat_statements in this database.",
            "把 pg_stat_statements 加入参数 shared_preload_libraries（需要重启），再在该数据库中执行 CREATE EXTENSION pg_stat_statements。";
        ReadOnly =>
            "The server is a replica or read-only, so only its indexes were checked",
            "该服务器是备库或只读实例，因此只检查了索引";
        UsePrimary =>
            "Take the snapshot on the server that Quartz writes to. If that is this one, Quartz cannot fire until it takes writes again.",
            "请在 Quartz 写入的服务器上采集快照。如果就是这一台，在恢复可写之前 Quartz 无法触发任何任务。";
        Unread { table: String } =>
            "The snapshot did not read {table}",
            "快照没有读取 {table}";
        WaitsElsewhere { databases: Vec<String> } =>
            "Statements on Quartz's tables waited for locks in {databases}, which the snapshot's user may not read",
            "{databases} 中有访问 Quartz 表的语句在等锁，而采集快照的用户无权读取其中的表";
        LeftOut { sets: u64, first: String, last: String } =>
            "The snapshot left out {sets} set{sets:#} of Quartz's tables, from {first} to {last}",
            "快照略过了 {sets} 套 Quartz 表：从 {first} 到 {last}";
        SplitUsers { most: u64 } =>
            "A snapshot reads the first {most} sets that its user may read. Take another one as a user who may read only the rest.",
            "一份快照只读取该用户有权读取的前 {most} 套表。请换一个只能读取其余各套表的用户再采集一份。";
        OneReading =>
            "This snapshot is a single reading. The full script would add whether due triggers fire, the connections, the locks and the cost of each statement",
            "这份快照只有一次读数。完整的脚本还能看出到期的触发器是否触发，以及连接、锁和各条语句的开销";
        RunScript =>
            "Ask somebody who has mysql or psql to run `qrtz-digest snapshot` without --one-query.",
            "请有 mysql 或 psql 客户端的人执行不带 --one-query 的 `qrtz-digest snapshot`。";
        UseInnoDb =>
            "If the table is not InnoDB, convert it: Quartz needs row locks and transactions.",
            "若该表不是 InnoDB，请转换存储引擎：Quartz 依赖行锁和事务。";
    }

    /// Why the logs prove no health.
    enum ApplicationLimit {
        Quiet =>
            "the application's files show no problem, but a scheduler that hangs often logs nothing",
            "应用的文件中没有发现问题，但卡住的调度器往往什么也不记录";
        OnlyConfiguration =>
            "a configuration cannot show how Quartz runs",
            "配置不能说明 Quartz 的运行情况";
        Lost =>
            "one of the application's files could not be read",
            "有应用的文件未能读取";
        Partial { node: String } =>
            "a part of the log of {node} was left out",
            "{node} 的日志有一部分没有参与判断";
        Silenced =>
            "The configured log level hides some of Quartz's messages, such as those on misfires",
            "配置的日志级别隐藏了 Quartz 的部分消息，例如 misfire 的记录";
        LeftOut { node: String } =>
            "The log of {node} was read only in part, or has more than one run keeps in detail",
            "{node} 的日志只读取了一部分，或其内容超出了单次运行能详细保留的数量";
    }

    enum LogLimit {
        InputLost =>
            "some input was lost",
            "有输入未能读取";
        SchemaOnly =>
            "a schema cannot show how Quartz runs",
            "表结构不能说明 Quartz 的运行情况";
        NoStatements =>
            "there were no statements to analyse",
            "没有可供判断的语句";
        NoDurations =>
            "the log's statements have no durations",
            "日志中的语句没有耗时";
        NoProof =>
            "this log cannot show that Quartz is healthy",
            "这份日志不足以证明 Quartz 是健康的";
        Incomplete =>
            "only some of the statements could be analysed",
            "只有一部分语句参与了判断";
        Threshold =>
            "the log may have a threshold, which would hide lock waits and short delays",
            "日志可能设有阈值，锁等待和短暂的延迟可能没有被记录";
        SlowStatements =>
            "some of Quartz's statements were slow, and this log cannot show why",
            "Quartz 的部分语句很慢，而这份日志看不出原因";
        SlowCommits { calls: u64, least: Micros } =>
            "{calls} commit{calls:#} in Quartz's database took {least} or more, and slow commits delay every firing",
            "Quartz 所在的库有 {calls} 次 COMMIT 耗时达到 {least}，提交变慢会推迟每一次触发";
    }

    enum NothingSeen {
        NoTables =>
            "the snapshot has no Quartz tables",
            "快照中没有可供判断的 Quartz 表";
        Unused =>
            "no scheduler was seen to use these tables",
            "没有看到任何调度器在使用这些表";
    }
}

impl SpotCause {
    pub fn finding(self, subject: Subject, summary: Observation, remedy: impl Sentence + 'static) -> Finding {
        let finding = Finding::new(&RULE, Some(self.cause()), subject, summary);
        Finding { severity: Severity::Info, remedy: vec![boxed(remedy)], ..finding }
    }
}
