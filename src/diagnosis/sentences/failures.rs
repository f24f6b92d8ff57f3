//! What `lock-failure` and `statement-failure` say.

use super::{Setting, Statement, sentences};

sentences! {
    enum FailureCount {
        Of { statement: Statement, calls: u64 } =>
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
        OtherSide { statement: Statement, deadlocks: u64 } =>
            "The application's side, in {deadlocks} deadlock{deadlocks:#}: {statement}.",
            "应用一方的语句（{deadlocks} 次死锁）：{statement}。";
    }

    enum FailureRemedy {
        AcquireWithinLock { setting: Setting } =>
            "Set {setting} to true, so that nodes claim triggers one at a time. Keep the application's own SQL from writing to Quartz's tables.",
            "把 {setting} 设为 true，让各节点依次获取触发器；同时避免应用自己的 SQL 直接写 Quartz 的表。";
        LockOrder =>
            "The application's transaction takes its own row locks and Quartz's lock in different orders. Call the scheduler at the same point in every such transaction, or after it commits.",
            "应用的事务获取自己的行锁和 Quartz 的锁时顺序不一致。请在所有这类事务中的同一位置调用调度器，或在提交之后再调用。";
        ReadCommitted { setting: Setting } =>
            "Set {setting} to false, as it overrides the pool's isolation level. Then run Quartz's connections at READ COMMITTED.",
            "把 {setting} 设为 false（它会覆盖连接池的隔离级别），并让 Quartz 的连接使用 READ COMMITTED。";
        SpringIsolation =>
            "In Spring Boot that is spring.datasource.hikari.transaction-isolation.",
            "Spring Boot 中对应 spring.datasource.hikari.transaction-isolation。";
        CatchHolder =>
            "Run the check SQL while it happens to find the lock's holder, and shorten the holder's transaction (see `qrtz-digest explain lock-wait`).",
            "问题发生时用检查 SQL 找出持锁者，并缩短它的事务（见 `qrtz-digest explain lock-wait`）。";
        FindWhySlow =>
            "A cancelled statement is not logged with its duration or plan. Run the check SQL to see whether the poll has its index and how many triggers are due, and look for locks on the table. Raising the timeout only hides the cause.",
            "被取消的语句不会记录耗时和执行计划。请执行检查 SQL，确认轮询所需的索引是否存在、到期的触发器有多少，并排查表上的锁。调大超时时间只会掩盖问题。";
        ReadErrors =>
            "Read the server's log or the application's log at that time for the error's text, which this report leaves out because it can hold data.",
            "请查看当时的服务器日志或应用日志中的错误信息。错误文本可能包含业务数据，因此本报告不予显示。";
    }
}
