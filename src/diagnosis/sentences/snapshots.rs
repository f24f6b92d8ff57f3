//! What the rules that also read logs say of a snapshot.

use super::scans::ScanKind;
use super::{At, Micros, Setting, Share, sentences};

sentences! {
    enum Reading {
        Rows { rows: u64 } =>
            "{rows} row{rows:#}",
            "{rows} 行";
        Pages { pages: u64 } =>
            "{pages} page{pages:#}",
            "{pages} 个页面";
    }

    enum PollSeen {
        Unindexed { table: String, triggers: u64 } =>
            "{table} has {triggers} trigger{triggers:#}, and no index that can serve the poll",
            "{table} 有 {triggers} 个触发器，却没有可供轮询使用的索引";
        CostlyWithIndex =>
            "Polls read much of the table, although the index that they need exists",
            "虽然有索引，轮询仍读取了表中大量的行";
        Cost { polls: u64, read: Reading, mean: Micros } =>
            "{polls} poll{polls:#} read {read} each, and took {mean} on average.",
            "{polls} 次轮询每次读取 {read}，平均耗时 {mean}。";
        Lacks { columns: String } =>
            "No valid index has ({columns}).",
            "没有包含 ({columns}) 的有效索引。";
        Invisible { name: String } =>
            "The index {name} has the right columns, but is invisible.",
            "索引 {name} 的列是对的，但它不可见。";
        JavaTimes =>
            "Fire times are stored in milliseconds, so the client is Java.",
            "触发时间以毫秒存储，说明客户端是 Java 版。";
        IndexNow { at: At } =>
            "At {at} the poll's index existed.",
            "{at} 时轮询所需的索引是存在的。";
        AnalyzeTable { table: String } =>
            "Do not add an index. Refresh the statistics of {table} with ANALYZE, and take another snapshot. If the polls stay costly, spread the fire times.",
            "不要再加索引。用 ANALYZE 更新 {table} 的统计信息后重新采集快照；若轮询开销依然很大，请把触发时间错开。";
        Cheap { polls: u64, read: Reading, mean: Micros } =>
            "{polls} poll{polls:#} read {read} each and took about {mean}",
            "{polls} 次轮询每次读取 {read}，耗时约 {mean}";
        Indexed { columns: String } =>
            "The index on ({columns}) that the poll needs exists",
            "轮询所需的 ({columns}) 索引已存在";
    }

    enum BacklogSeen {
        Due { due: u64, triggers: u64, lateness: Micros } =>
            "{due} of {triggers} triggers are waiting to fire, up to {lateness} late",
            "{triggers} 个触发器中有 {due} 个已到期未触发，最长延迟 {lateness}";
        Misfired { misfired: u64, triggers: u64, lateness: Micros } =>
            "{misfired} of {triggers} triggers have misfired, and are up to {lateness} late",
            "{triggers} 个触发器中有 {misfired} 个已错过触发时间，最长延迟 {lateness}";
        Trend { name: String, before: u64, after: u64, length: Micros, executing: u64 } =>
            "In {length} the due triggers of the scheduler \"{name}\" went from {before} to {after}, with {executing} job{executing:#} running.",
            "{length} 内，调度器“{name}”的到期触发器由 {before} 个变为 {after} 个，当时有 {executing} 个任务在执行。";
        NeverMisfire { ignoring: u64 } =>
            "{ignoring} of them ignore misfires, so each will fire however late it is.",
            "其中 {ignoring} 个设置为忽略 misfire，无论多晚都会逐个触发。";
        ClearMisfires { batch: Setting } =>
            "An index will not fix this. Find out why the scheduler stopped or fell behind. To clear the misfires in fewer passes, raise {batch} from 20 to a few hundred; each pass then holds the lock longer.",
            "加索引解决不了这个问题。先查明调度器为何停止或落后。若要减少处理轮数，可把 {batch} 从 20 调到几百，但每轮持锁时间会变长。";
        NoneDue { triggers: u64 } =>
            "None of {triggers} trigger{triggers:#} was late",
            "{triggers} 个触发器都没有延迟";
        OnTime { due: u64, triggers: u64, lateness: Micros } =>
            "{due} of {triggers} triggers were due, at most {lateness} late",
            "{triggers} 个触发器中有 {due} 个到期，最长延迟 {lateness}";
    }

    enum WaitSeen {
        Waits { table: String, share: Share, peak: u64, longest: Micros } =>
            "Up to {peak} connection{peak:#} waited for a lock on {table} during {share} of the snapshot, the longest for at least {longest}",
            "快照期间有 {share} 的时间存在 {table} 上的锁等待，最多 {peak} 个连接同时等待，最长的至少 {longest}";
        Held { blocking: Micros, open: Micros, idle: Share, in_quartz: Share } =>
            "It blocked others for at least {blocking}, in a transaction that had been open for {open}. It was idle for {idle} of that time, and ran statements on Quartz's tables for {in_quartz}.",
            "它阻塞其他会话至少 {blocking}，其事务已持续 {open}。其中 {idle} 的时间处于空闲，{in_quartz} 的时间在执行 Quartz 表上的语句。";
        Turns { holders: u64, samples: u64 } =>
            "In the {samples} samples with waits, {holders} different transaction{holders:#} held the lock.",
            "在有锁等待的 {samples} 次采样中，先后有 {holders} 个不同的事务持锁。";
        NoHolder =>
            "The server did not show the holder. Run the check SQL while nodes are waiting; its first row is the holder.",
            "服务器没有给出持锁者。请在发生等待时执行检查 SQL，第一行就是持锁者。";
        FindSlowStatement =>
            "Speed up that statement. Look for it in the slow log of the same minute; the other findings may name its cause.",
            "优化持锁期间执行的那条语句。同一时段的慢日志中有这条语句，其他问题项也可能已指出原因。";
        Short { waiting: u64, samples: u64 } =>
            "{waiting} of {samples} samples showed a lock wait, and none a long one",
            "{samples} 次采样中有 {waiting} 次存在锁等待，都不长";
    }

    enum PoolSeen {
        Level { client: String, mean: f64, peak: u64, open: u64 } =>
            "{client} had {mean} of its {open} open connection{open:#} in use on average, and {peak} at most",
            "{client} 打开了 {open} 个连接，平均使用 {mean} 个，最多 {peak} 个";
        NoClient =>
            "No client was connected to this database",
            "没有客户端连接到该数据库";
        OfSize { size: u64 } =>
            "For a second or more it used at least 80% of a pool of {size}.",
            "连接池大小为 {size}，水位达到 80% 以上并持续了一秒以上。";
        MayBeOtherPools { size: u64 } =>
            "For a second or more it used at least 80% of a pool of {size}. However, several pools may share this user and host, or this pool may not be Quartz's.",
            "按连接池大小 {size} 计算，水位达到 80% 以上并持续了一秒以上。但这个用户和主机可能对应多个连接池，也可能不是 Quartz 的连接池。";
        SizeUnknown =>
            "It had almost no connection to spare. A pool that grows on demand looks like this too, so give its limit with --pool-size.",
            "几乎没有空闲连接。按需扩容的连接池也会如此，请用 --pool-size 指定其上限。";
        Waiting { waiting: f64 } =>
            "On average {waiting} of them were waiting for a lock.",
            "其中平均有 {waiting} 个在等锁。";
        NearLimit { open: u64, limit: u64 } =>
            "{open} of the server's {limit} connections were open",
            "服务器的 {limit} 个连接已用掉 {open} 个";
        Largest { client: String, open: u64 } =>
            "{client} had the most, with {open}.",
            "{client} 占用最多，共 {open} 个。";
    }

    enum ScanSeen {
        Scanned { subject: ScanKind, read: Reading, table: String, calls: u64 } =>
            "{subject} on {table} read {read} on average, in {calls} call{calls:#}",
            "{table} 上的 {calls} 次{subject}平均每次读取 {read}";
        NoneRan { length: Micros } =>
            "No such statement ran in {length}",
            "{length} 内没有执行此类语句";
        NoneScanned { calls: u64, length: Micros } =>
            "{calls} such statement{calls:#} ran in {length}, and none scanned",
            "{length} 内执行了 {calls} 次此类语句，没有全表扫描";
    }

    enum FailureSeen {
        NoErrors { calls: u64 } =>
            "{calls} statement{calls:#} ran without an error",
            "{calls} 次执行都没有出错";
    }

    enum Checked {
        NotInLog =>
            "The log has every statement, and none shows this problem",
            "日志记录了全部语句，其中没有此类问题";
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
        UseInnoDb =>
            "If the table is not InnoDB, convert it: Quartz needs row locks and transactions.",
            "若该表不是 InnoDB，请转换存储引擎：Quartz 依赖行锁和事务。";
    }

    /// Why a snapshot does not show that a check is passed. Each is a clause that can follow "but".
    enum Reservation {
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
        NoStatistics =>
            "the snapshot has no statistics on this",
            "快照中没有相关的统计信息";
        ErrorsOnlyInLog =>
            "only PostgreSQL's log shows errors",
            "PostgreSQL 的错误只记录在日志中";
        NoneRan =>
            "no such statement ran during the snapshot",
            "快照期间没有执行此类语句";
        RanEarlier =>
            "a filter on JOB_DATA ran at some time before the snapshot",
            "快照之前曾执行过按 JOB_DATA 过滤的查询";
        RareScan =>
            "a statement scanned once or twice",
            "有语句偶尔发生全表扫描";
        NoIndex =>
            "the index that the poll needs is missing",
            "轮询缺少索引";
        Unused =>
            "no scheduler was seen to use these tables",
            "没有看到任何调度器在使用这些表";
        NoSignOfLife { name: String } =>
            "nothing shows that the scheduler \"{name}\" is running (if it is idle and not clustered, take the snapshot with --seconds 35 to catch one of its polls)",
            "看不出调度器“{name}”是否在运行（空闲的非集群调度器只能通过轮询看到，请使用 --seconds 35）";
        LogDisagrees =>
            "the log has slow or failed statements of this kind",
            "日志中有此类语句很慢或执行失败";
        CostlyPolls =>
            "polls were slow or read many rows during the snapshot",
            "快照期间轮询很慢或读取了大量的行";
        TableReadOften =>
            "something read the whole TRIGGERS table several times during the snapshot",
            "快照期间整张 TRIGGERS 表被读取了多次";
        Late { due: u64, lateness: Micros } =>
            "up to {due} due trigger{due:#} had not fired yet, and the longest delay was {lateness}",
            "最多有 {due} 个触发器到期未触发，最长延迟 {lateness}";
        MissedCheckin =>
            "a node has missed its check-in",
            "有节点错过了心跳";
        ClocksDiffer { skew: Micros } =>
            "the check-ins of two nodes are {skew} further apart than their interval, so their clocks may differ",
            "两个节点的心跳时间之差比心跳间隔多出 {skew}，它们的时钟可能不一致";
        SlowStatement { longest: Micros } =>
            "a statement on Quartz's tables ran or waited for {longest}",
            "Quartz 表上有语句执行或等待了 {longest}";
        Errors =>
            "some of Quartz's statements failed during the snapshot",
            "快照期间 Quartz 的部分语句执行失败";
        Deadlocks { deadlocks: u64 } =>
            "the database had {deadlocks} deadlock{deadlocks:#} during the snapshot, and only the server's log shows which statements took part",
            "快照期间该数据库发生了 {deadlocks} 次死锁，涉及哪些语句只有日志才能说明";
    }

    enum NextStep {
        Snapshot { command: &'static str } =>
            "Take a read-only snapshot to see what the log cannot show, and analyse it together with the logs: {command}",
            "请采集一份只读快照来补足日志看不到的信息，并与日志一起分析：{command}";
    }
}

impl Reservation {
    /// Whether the snapshot saw something wrong, and did not merely fail to see.
    pub fn is_contrary(&self) -> bool {
        matches!(
            self,
            Self::CostlyPolls
                | Self::TableReadOften
                | Self::Late { .. }
                | Self::MissedCheckin
                | Self::ClocksDiffer { .. }
                | Self::SlowStatement { .. }
                | Self::Errors
                | Self::Deadlocks { .. }
        )
    }
}
