//! What `lock-wait` says.

use super::{Micros, Share, Statement, sentences};

sentences! {
    enum LockFact {
        Waits { waits: u64, lock: String, longest: Micros, total: Micros } =>
            "{waits} wait{waits:#} for {lock} took up to {longest} each, and {total} in total",
            "{lock} 上发生 {waits} 次锁等待，最长 {longest}，合计 {total}";
        RowWaits { waits: u64, table: String, longest: Micros, total: Micros } =>
            "{waits} wait{waits:#} for rows of {table} took up to {longest} each, and {total} in total",
            "{table} 表上发生 {waits} 次行锁等待，最长 {longest}，合计 {total}";
        Waiter { statement: Statement, waits: u64, total: Micros } =>
            "{statement} waited {waits} time{waits:#}, {total} in total.",
            "{statement} 等待了 {waits} 次，合计 {total}。";
        Unfinished { waits: u64, longest: Micros } =>
            "{waits} wait{waits:#} had not ended when the log ends. The longest had lasted at least {longest}.",
            "到日志结束时仍有 {waits} 次等待没有结束，其中最长的已持续至少 {longest}。";
        FewWaited { waited: u64, attempts: u64 } =>
            "Only {waited} of {attempts} attempts waited, which points to a few long holds and not to a queue.",
            "{attempts} 次加锁中只有 {waited} 次发生等待，说明是少数几次长时间持锁，而不是排队。";
        Silence { share: Share } =>
            "For {share} of the waiting time, the log shows no Quartz statement running under the lock.",
            "其中 {share} 的时间里，日志中没有任何持锁执行的 Quartz 语句。";
        SlowStatement { share: Share, name: &'static str } =>
            "For {share} of that time the holder ran a slow statement, mostly {name}.",
            "其中 {share} 的时间里持锁者在执行慢语句，主要是 {name}。";
        Queue { share: Share, mean: Micros } =>
            "{share} of the logged attempts waited, {mean} on average, while the lock passed from one short transaction to the next.",
            "日志中 {share} 的加锁请求需要等待，平均 {mean}，其间锁在各个短事务之间不断交接。";
        Commits { mean: Micros } =>
            "A commit took {mean} on average.",
            "COMMIT 平均耗时 {mean}。";
        Hidden =>
            "The log does not show what ran meanwhile, because it has a threshold or its times are in whole seconds.",
            "日志设有阈值或时间只精确到秒，看不到其间执行了什么。";
        Holder { session: String, account: String } =>
            "The main holder was session {session}{account}.",
            "主要持锁者是会话 {session}{account}。";
        HolderRan { statement: Statement } =>
            "Meanwhile that session ran: {statement}.",
            "该会话当时正在执行：{statement}。";
        EndedWithWait { session: String, account: String, statement: Statement } =>
            "The waits ended together with a statement of session {session}{account}, which may have held the lock: {statement}.",
            "锁等待与会话 {session}{account} 的一条语句同时结束，该会话可能就是持锁者：{statement}。";
        NoHolder =>
            "The holder is not in the log. Run the check SQL while nodes are waiting; its first row is the holder.",
            "日志中没有持锁者。请在发生等待时执行检查 SQL，第一行就是持锁者。";
        NoLongWait { attempts: u64, longest: Micros } =>
            "{attempts} row lock{attempts:#} waited {longest} at most",
            "{attempts} 次加锁最长只等待了 {longest}";
    }

    enum LockRemedy {
        CallAfterCommit =>
            "Call the scheduler after the application's transaction commits, or as its last step.",
            "把对调度器的调用移到应用事务提交之后，或放在事务的最后一步。";
        SpringTransaction =>
            "With Spring Boot (spring.quartz.job-store-type=jdbc) a call inside @Transactional holds the lock until the commit. If the holder is a scheduler node itself, look for pauses in its JVM.",
            "使用 Spring Boot（spring.quartz.job-store-type=jdbc）时，@Transactional 内的调用会一直持锁到提交。若持锁者就是调度器节点，请排查其 JVM 停顿。";
        IdleTimeout =>
            "idle_in_transaction_session_timeout on the holder's role ends such a transaction, and rolls its work back.",
            "为持锁者的角色设置 idle_in_transaction_session_timeout 可以强制结束这类事务，但事务会回滚。";
        SpeedUp { name: &'static str } =>
            "Speed up {name}. queries.csv shows its row counts and lock time, and `qrtz-digest explain {name}` says what it does.",
            "优化 {name}。它的扫描行数和自身的锁等待见 queries.csv，用途见 `qrtz-digest explain {name}`。";
        StalledCommits =>
            "Find out why commits are slow. The usual causes are the disk and a synchronous replica.",
            "排查提交变慢的原因：磁盘，或同步复制的备库。";
        NoMoreNodes =>
            "The lock is released at commit, so faster commits help too. Do not add nodes, because they would wait for the same lock.",
            "每轮持锁都以提交结束，加快提交也有帮助。不要增加节点：新节点同样要等这把锁。";
        CatchHolder =>
            "To find the lock's holder, run the check SQL or take a snapshot while it happens, or log every statement for a few minutes (see `qrtz-digest setup`).",
            "在问题发生时执行检查 SQL 或采集快照以找出持锁者，也可以记录几分钟的全量日志（见 `qrtz-digest setup`）。";
        EndOtherTransaction =>
            "Run the check SQL while it happens to find the transaction that holds the rows, and commit or end it. Keep the application's own SQL from writing to Quartz's tables.",
            "问题发生时用检查 SQL 找出锁住这些行的事务，提交或结束它。避免应用自己的 SQL 直接写 Quartz 的表。";
    }
}
