//! What `lock-wait` says.

use super::{Micros, Share, Statement, sentences};

sentences! {
    enum LockFact {
        Waits { waits: u64, lock: String, longest: Micros, total: Micros } =>
            "{waits} wait{waits:#} for {lock} took up to {longest}, and {total} in all",
            "{lock} 上发生 {waits} 次锁等待，最长 {longest}，合计 {total}";
        RowWaits { waits: u64, table: String, longest: Micros, total: Micros } =>
            "{waits} wait{waits:#} for rows of {table} took up to {longest}, and {total} in all",
            "{table} 表上发生 {waits} 次行锁等待，最长 {longest}，合计 {total}";
        Waiter { statement: Statement, waits: u64, total: Micros } =>
            "{statement} waited {waits} time{waits:#}, {total} in all.",
            "{statement} 等待了 {waits} 次，合计 {total}。";
        Unfinished { waits: u64, longest: Micros } =>
            "{waits} wait{waits:#} had not ended when the log ends. The longest had lasted at least {longest}.",
            "到日志结束时仍有 {waits} 次等待没有结束，其中最长的已持续至少 {longest}。";
        FewWaited { waited: u64, attempts: u64 } =>
            "Only {waited} of {attempts} attempts waited, which points to a few long holds and not to a queue.",
            "{attempts} 次加锁中只有 {waited} 次发生等待，说明是少数几次长时间持锁，而不是排队。";
        Silence { share: Share } =>
            "For {share} of that time the log shows no statement of Quartz's under the lock.",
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
            "The log's threshold, or its times in whole seconds, hide what ran meanwhile.",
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
            "The holder is not in the log. Run the check while nodes wait: it lists the holder first.",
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
            "idle_in_transaction_session_timeout on the holder's role ends such a hold, and rolls its work back.",
            "为持锁者的角色设置 idle_in_transaction_session_timeout 可以强制结束这类事务，但事务会回滚。";
        SpeedUp { name: &'static str } =>
            "Make {name} fast. queries.csv shows its rows and its own lock time, and `qrtz-digest explain {name}` what it does.",
            "优化 {name}。它的扫描行数和自身的锁等待见 queries.csv，用途见 `qrtz-digest explain {name}`。";
        StalledCommits =>
            "Find out why commits stall: the disk, or a synchronous replica.",
            "排查提交变慢的原因：磁盘，或同步复制的备库。";
        NoMoreNodes =>
            "Each hold of the lock ends in a commit, so quicker commits help too. Do not add nodes: they join the same queue.",
            "每轮持锁都以提交结束，加快提交也有帮助。不要增加节点：它们排的是同一个队。";
        CatchHolder =>
            "Catch the holder with the check, or log every statement for a few minutes while it happens (see `qrtz-digest setup`).",
            "用检查 SQL 当场抓出持锁者，或在问题发生时记录几分钟的全量日志（见 `qrtz-digest setup`）。";
        EndOtherTransaction =>
            "Run the check while it happens to find the transaction that holds the rows, and commit or end it. Keep the application's own SQL from writing to Quartz's tables.",
            "问题发生时用检查 SQL 找出锁住这些行的事务，提交或结束它。避免应用自己的 SQL 直接写 Quartz 的表。";
    }
}
