//! What `scheduler-stalled`, `stuck-triggers` and `table-bloat` say.

use super::{Micros, sentences};

sentences! {
    enum Stall {
        Overdue { name: String, overdue: u64, lateness: Micros } =>
            "The scheduler \"{name}\" is not firing, and has {overdue} trigger{overdue:#} overdue by up to {lateness}",
            "调度器“{name}”有 {overdue} 个触发器逾期未处理，最长延迟 {lateness}";
        Silent { name: String, silent: u64, nodes: u64 } =>
            "{silent} of {nodes} node{nodes:#} of the scheduler \"{name}\" stopped checking in",
            "调度器“{name}”的 {nodes} 个节点中有 {silent} 个停止了心跳";
        LeftBehind { name: String, triggers: u64 } =>
            "The scheduler \"{name}\" no longer runs, and has left {triggers} trigger{triggers:#} in the tables",
            "调度器“{name}”已不再运行，表中还留有它的 {triggers} 个触发器";
        LastFired { ago: Micros } =>
            "The last firing on record was {ago} ago.",
            "最近一次触发是在 {ago} 之前。";
        NeverFired =>
            "No firing is on record.",
            "没有任何触发记录。";
        LastCheckin { node: String, ago: Micros, interval: Micros } =>
            "The node {node} last checked in {ago} ago, but its check-in interval is {interval}.",
            "节点 {node} 最近一次心跳是在 {ago} 之前，而心跳间隔是 {interval}。";
        Now { nodes: u64, executing: u64 } =>
            "There were check-ins from {nodes} node{nodes:#}, and {executing} job{executing:#} on record as running.",
            "当前有 {nodes} 个节点心跳正常，记录中有 {executing} 个任务在执行。";
        CheckingIn { nodes: u64 } =>
            "{nodes} node{nodes:#} checked in on time",
            "{nodes} 个节点心跳正常";
        RunningAlone =>
            "The scheduler is not clustered, and is running",
            "调度器未启用集群，且在正常运行";
    }

    enum StallRemedy {
        Start =>
            "Start the application, or find out why it cannot reach this database. If it is running, compare its clock with the server's. Do not change any rows: Quartz recovers by itself, and may then fire all missed triggers at once.",
            "启动应用，或排查它为何连不上该数据库。若应用在运行，请核对它与服务器的时钟。不要改表：Quartz 会自行恢复，届时错过的触发器可能集中触发。";
        LookAtThreads =>
            "Take a thread dump of a node. Look for worker threads that all hang in jobs, for a scheduler in standby, and for errors in the application's log.",
            "对节点做线程转储，查看工作线程是否全部卡在任务中、调度器是否处于 standby，以及应用日志中是否有错误。";
        LookAtPeers =>
            "The other nodes should have taken over its jobs and removed its row. Compare the nodes' clocks, and look for errors of the cluster manager in their logs.",
            "其他节点本应接管它的任务并删除这条记录。请核对各节点的时钟，并查看其日志中集群管理器的报错。";
        StartOrRemove =>
            "Another scheduler is running in these tables. If this one should run too, start it. If it was renamed, schedule its jobs under the new name, and then remove the old rows.",
            "这套表中另有调度器在运行。若这个调度器也应运行，请启动它；若是改了名，请先在新名字下重建任务，再清除旧数据。";
        RemoveOldName =>
            "If it was renamed, make sure that its jobs exist under the new name. Then remove its rows with Scheduler.clear() under the old name, which cannot be undone. If it should be running, start it.",
            "若是改了名，请确认其任务已在新名字下存在，再以旧名字调用 Scheduler.clear() 清除数据（不可恢复）。若它本应运行，请启动它。";
    }

    enum Stuck {
        InError { stuck: u64, name: String } =>
            "The scheduler \"{name}\" has {stuck} trigger{stuck:#} in ERROR",
            "调度器“{name}”有 {stuck} 个触发器处于 ERROR 状态";
        Unattended { stuck: u64, name: String, state: &'static str } =>
            "The scheduler \"{name}\" has {stuck} {state} trigger{stuck:#} with nothing running",
            "调度器“{name}”有 {stuck} 个触发器处于 {state} 状态，却没有对应的任务在执行";
        NoDetailRow { stuck: u64, name: String } =>
            "The scheduler \"{name}\" has {stuck} trigger{stuck:#} without a row in a detail table",
            "调度器“{name}”有 {stuck} 个触发器缺少明细行";
        BehindJob { stuck: u64, name: String } =>
            "The scheduler \"{name}\" has {stuck} overdue trigger{stuck:#} behind a job that started over an hour ago",
            "调度器“{name}”有 {stuck} 个逾期的触发器被已执行一小时以上的任务阻塞";
        Among { triggers: u64 } =>
            "It has {triggers} trigger{triggers:#} in total.",
            "它共有 {triggers} 个触发器。";
        Lateness { state: &'static str, lateness: Micros } =>
            "The earliest trigger in {state} was due {lateness} ago.",
            "{state} 状态中最早的触发器在 {lateness} 之前就已到期。";
        Nothing { triggers: u64 } =>
            "None of {triggers} trigger{triggers:#} is stuck",
            "{triggers} 个触发器都没有卡住";
    }

    enum StuckRemedy {
        ResetErrors =>
            "The application's log has the reason, most often a job class that a node cannot load. Fix that, and then call resetTriggerFromErrorState for each trigger that the check SQL lists. The SQL is commented out: it bypasses Quartz's lock, and the jobs may run at once.",
            "原因见应用日志，最常见的是某个节点无法加载任务类。解决后，对检查 SQL 列出的每个触发器调用 resetTriggerFromErrorState。SQL 已被注释掉：它绕过了 Quartz 的锁，任务可能立即执行。";
        Release =>
            "Make sure that none of the jobs that the check SQL lists is still running, and then call rescheduleJob for each trigger. The SQL is commented out: it bypasses Quartz's lock, and a job may run at once, or twice.",
            "确认检查 SQL 列出的任务都已不在执行，再对每个触发器调用 rescheduleJob。SQL 已被注释掉：它绕过了 Quartz 的锁，任务可能立即执行或重复执行。";
        Reschedule =>
            "Their schedules are lost, so no SQL can restore them. Remove each trigger that the check SQL lists with unscheduleJob, and schedule it again, or restore the detail rows from a backup.",
            "它们的调度规则已经丢失，SQL 无法恢复。请对检查 SQL 列出的触发器调用 unscheduleJob 后重新创建，或从备份中恢复明细行。";
        LookAtJob =>
            "If the job should not take so long, take a thread dump of its node and restart that node. Quartz releases the triggers when the job ends or the node starts.",
            "若该任务不应运行这么久，请对其节点做线程转储并重启。任务结束或节点启动时，Quartz 会释放这些触发器。";
    }

    enum Bloat {
        DeadRows { table: String, dead: u64, live: u64 } =>
            "{table} has {dead} dead rows, and {live} live one{live:#}",
            "{table} 有 {dead} 个死元组，存活的行只有 {live} 个";
        Also { table: String, dead: u64 } =>
            "{table} has {dead} dead rows too.",
            "{table} 也有 {dead} 个死元组。";
        Session { id: String, account: String, open: Micros } =>
            "The oldest transaction is that of session {id} ({account}), open for {open}.",
            "最老的事务属于会话 {id}（{account}），已持续 {open}。";
        SessionOfUnknownAge { id: String, account: String, transactions: u64 } =>
            "Session {id} ({account}) holds vacuum back by {transactions} transaction{transactions:#}.",
            "会话 {id}（{account}）导致最近 {transactions} 个事务产生的死元组无法清理。";
        Prepared { id: String, account: String, open: Micros } =>
            "The prepared transaction {id} ({account}) has been open for {open}.",
            "两阶段事务 {id}（{account}）已持续 {open}。";
        Slot { id: String, transactions: u64 } =>
            "The replication slot {id} holds vacuum back by {transactions} transaction{transactions:#}.",
            "复制槽 {id} 导致最近 {transactions} 个事务产生的死元组无法清理。";
        Vacuumed { ago: Micros } =>
            "The last vacuum was {ago} ago.",
            "最近一次 vacuum 是在 {ago} 之前。";
        NeverVacuumed =>
            "No vacuum is on record.",
            "没有 vacuum 记录。";
        AutovacuumOff =>
            "Autovacuum is off for this table.",
            "该表的 autovacuum 已关闭。";
        FewDeadRows { dead: u64 } =>
            "No table had more than {dead} dead row{dead:#}",
            "各表的死元组都不超过 {dead} 个";
    }

    enum BloatRemedy {
        EndTransaction =>
            "Ask the owner of that transaction to end it; killing it rolls its work back. Then run the fix SQL, a plain VACUUM that does not block reads or writes. idle_in_transaction_session_timeout keeps this from happening again.",
            "请事务的所有者结束它；强制终止会回滚其中的修改。然后执行修复 SQL：普通的 VACUUM，不会阻塞读写。设置 idle_in_transaction_session_timeout 可防止再次发生。";
        AdvanceSlot =>
            "End the long query on that slot's standby, or drop the slot if its standby has been retired. Then run the fix SQL, a plain VACUUM that does not block reads or writes.",
            "结束该复制槽对应备库上的长查询；若备库已永久下线，请删除该复制槽。然后执行修复 SQL：普通的 VACUUM，不会阻塞读写。";
        TurnOn =>
            "Run the fix SQL, a plain VACUUM that does not block reads or writes, and turn autovacuum on for the server and the table.",
            "执行修复 SQL（普通的 VACUUM，不会阻塞读写），并为服务器和该表开启 autovacuum。";
        VacuumSooner =>
            "Run the fix SQL, a plain VACUUM that does not block reads or writes. If the dead rows come back, check whether all autovacuum workers are busy with larger tables.",
            "执行修复 SQL：普通的 VACUUM，不会阻塞读写。若死元组再次堆积，请查看 autovacuum 进程是否都被更大的表占用。";
    }
}
