//! The rule's explanation, its causes and its sentences.

use crate::diagnosis::prelude::*;

pub static RULE: Rule = Rule {
    id: "lock-wait",
    title: Text("Nodes wait for Quartz's lock", "Quartz 锁等待"),
    detects: Text(
        "Waits for rows of the LOCKS table, or of any other Quartz table, are long enough to delay firing. The waiting statement is the victim. The cause is what the lock's holder did meanwhile.",
        "对 LOCKS 表或其他 Quartz 表的行锁等待已足以延迟触发。等锁的语句只是被阻塞的一方，根因要看持锁者当时在做什么。",
    ),
    thresholds: &[
        Threshold {
            source: Source::Log,
            measure: Text("Waits of 0.5 s or more", "0.5 秒以上的等待"),
            value: Text("2", "2 次"),
        },
        Threshold {
            source: Source::Log,
            measure: Text("The waiting within 10 s", "10 秒内的等待时间"),
            value: Text("5 s", "5 秒"),
        },
        Threshold {
            source: Source::Log,
            measure: Text(
                "The share of a minute that waits of 0.1 s or more fill",
                "0.1 秒以上的等待在一分钟内的时间占比",
            ),
            value: Text("10%", "10%"),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text("Waits of 0.5 s or more", "0.5 秒以上的等待"),
            value: Text("2", "2 次"),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text("One wait", "单次等待"),
            value: Text("2 s, or 1 s behind an idle holder", "2 秒；持锁者空闲时为 1 秒"),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text("The share of the samples that have a wait", "有等待的采样占比"),
            value: Text("50%", "50%"),
        },
        Threshold {
            source: Source::ThreadDump,
            measure: Text(
                "The time between two dumps in which the scheduler waits for the lock",
                "调度线程都在等锁的两次转储的间隔",
            ),
            value: Text("5 s", "5 秒"),
        },
    ],
    notes: &[
        Text("On PostgreSQL it includes waits that have not ended.", "PostgreSQL 上尚未结束的等待也包括在内。"),
        Text(
            "A snapshot names the holder, and follows a table or metadata lock to the head of its chain.",
            "快照能指出持锁者，对表锁和元数据锁还会追溯到阻塞链的源头。",
        ),
    ],
    example: Text(
        "5 waits for TRIGGER_ACCESS took up to 2.2 s each, and 10.0 s in total",
        "TRIGGER_ACCESS 上发生 5 次锁等待，最长 2.2 s，合计 10.0 s",
    ),
    hurts: Text(
        "One lock serves the whole cluster, so nothing fires while it is held. Each waiting thread holds a pooled connection too.",
        "整个集群共用一把锁，锁被占用期间任何任务都无法触发。每个等锁的线程还各占用一个连接。",
    ),
    remedy: Text(
        "Shorten what the holder does. An index on LOCKS changes nothing, and more nodes only lengthen the queue.",
        "缩短持锁时间。给 LOCKS 表加索引没有用，增加节点只会让队列更长。",
    ),
    causes: LockCause::ALL,
    check_title: Some(Text("Waits for Quartz's locks are short", "Quartz 的锁等待很短")),
    needs_proof: true,
    effects: &[
        (&["lock-wait:table-lock", "lock-wait:frozen-node"], &["lock-wait", "lock-failure:timeout"]),
        (&["lock-wait:other-rows"], &["lock-wait:undetermined"]),
        (
            &[
                "lock-wait:long-transaction",
                "lock-wait:table-lock",
                "lock-wait:frozen-node",
                "lock-wait:other-rows",
                "lock-wait:undetermined",
            ],
            &[
                "scheduler-stalled:workers-busy",
                "scheduler-stalled:not-firing",
                "scheduler-stalled:silent-node",
                "scheduler-stalled:no-node",
                "pool-pressure",
                "missed-firings",
                "unsafe-cluster:false-failover",
                "misfires",
            ],
        ),
    ],
    contradicts: &["trigger-backlog"],
    refuted_by: &["lock-failure:timeout"],
    checks: &[super::log::check, super::snapshot::check, super::application::check],
    vague_causes: &["undetermined"],
    ..Rule::DEFAULTS
};

causes! {
    enum LockCause {
        LongTransaction = "long-transaction" =>
            "A transaction held the lock without running any Quartz statement. Usually the application called the scheduler inside a transaction of its own, and went on with other work.",
            "某个事务持有锁却没有执行 Quartz 的语句。通常是应用在自己的事务里调用了调度器，之后又继续做别的事。";
        SlowHolder = "slow-holder" =>
            "A slow statement ran while Quartz held the lock.",
            "Quartz 持锁期间执行了慢语句。";
        Saturation = "saturation" =>
            "No session holds the lock for long, but so many ask for it that they queue. This is lock contention.",
            "每次持锁时间都不长，但加锁请求太多，锁已饱和。";
        OtherRows = "other-rows" =>
            "Another transaction held rows of a Quartz table other than LOCKS. Usually the application, or a session that someone left open, has changed those rows and not committed. In a log, a wait behind an ALTER or another lock on the whole table looks the same.",
            "另一个事务锁住了 LOCKS 以外的 Quartz 表中的行。通常是应用或某个未关闭的会话修改了这些行，却没有提交。在日志中，被 ALTER 或其他表级锁阻塞的等待也是同样的表现。";
        TableLock = "table-lock" =>
            "A lock on a whole table, or on the whole server, keeps Quartz from its tables. ALTER, LOCK TABLES and backups take such locks, and even an ALTER that is only waiting blocks every later statement.",
            "整张表或整个实例被锁住，Quartz 无法访问它的表。ALTER、LOCK TABLES 和备份都会加这类锁；即使 ALTER 只是在等锁，也会阻塞其后的所有语句。";
        FrozenNode = "frozen-node" =>
            "A node of the scheduler stopped in the middle of a transaction that holds the lock. Its JVM is frozen, or it has lost the network.",
            "调度器的某个节点在持锁的事务中途停住了：它的 JVM 被冻结，或网络已中断。";
        UnknownHolder = "undetermined" =>
            "This log does not show what the holder did.",
            "这份日志看不出持锁者当时在做什么。";
    }
}

pub const DUMPS_HIDE_HOLDER: Text = Text(
    "A thread dump does not show who holds the lock. The holder may be on any node, and often has no frame of Quartz's.",
    "线程转储看不出是谁持有锁。持有者可能在任何节点上，其调用栈中往往也没有 Quartz 的代码。",
);

sentences! {
    /// What thread dumps show.
    enum LockDumped {
        InOneDump { node: String } =>
            "On {node} the scheduler waited for Quartz's lock in a thread dump, which can also be a moment's wait",
            "在 {node} 的一次线程转储中，调度线程正在等待 Quartz 的锁，这也可能只是瞬间的等待";
        InEachDump { node: String, length: Micros } =>
            "On {node} the scheduler waited for Quartz's lock in every thread dump over {length}",
            "{node} 在 {length} 内的每次线程转储中，调度线程都在等待 Quartz 的锁";
        Unexplained { node: String } =>
            "the scheduler on {node} waited for Quartz's lock in several thread dumps",
            "{node} 的多次线程转储中，调度线程都在等待 Quartz 的锁";
        Queue { threads: u64 } =>
            "{threads} thread{threads:#} of that node waited for the lock.",
            "该节点共有 {threads} 个线程在等待这把锁。";
        TakeSnapshot =>
            "Take a snapshot of the database while it happens (`qrtz-digest snapshot --help`). It names the session that holds the lock.",
            "请在问题发生时采集数据库快照（`qrtz-digest snapshot --help`），它能指出持有锁的会话。";
    }

    enum LockHarm {
        HeldUp { longest: Micros } =>
            "Lock waits held up the scheduling of jobs, for up to {longest} at a time",
            "锁等待耽误了任务的调度，单次最长 {longest}";
        HeldUpAtLeast { longest: Micros } =>
            "A lock wait held up the scheduling of jobs for at least {longest}",
            "锁等待使任务的调度耽误了至少 {longest}";
    }

    enum LockFact {
        Waits { waits: u64, lock: String, longest: Micros, total: Micros } =>
            "{waits} wait{waits:#} for {lock} took up to {longest} each, and {total} in total",
            "{lock} 上发生 {waits} 次锁等待，最长 {longest}，合计 {total}";
        RowWaits { waits: u64, table: String, longest: Micros, total: Micros } =>
            "{waits} wait{waits:#} for rows of {table} took up to {longest} each, and {total} in total",
            "{table} 表上发生 {waits} 次行锁等待，最长 {longest}，合计 {total}";
        Waiter { statement: Quoted, waits: u64, total: Micros } =>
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
        HolderRan { statement: Quoted } =>
            "Meanwhile that session ran: {statement}.",
            "该会话当时正在执行：{statement}。";
        EndedWithWait { session: String, account: String, statement: Quoted } =>
            "The waits ended together with a statement of session {session}{account}, which may have held the lock: {statement}.",
            "锁等待与会话 {session}{account} 的一条语句同时结束，该会话可能就是持锁者：{statement}。";
        NoHolder =>
            "The holder is not in the log. Run the check SQL while nodes are waiting; its first row is the holder, unless it is marked \"candidate\", which means that the server cannot tell.",
            "日志中没有持锁者。请在发生等待时执行检查 SQL，第一行就是持锁者；若标有 \"candidate\"，则表示服务器无法确定，只是候选。";
        NoLongWait { attempts: u64, longest: Micros } =>
            "{attempts} row lock{attempts:#} waited {longest} at most",
            "{attempts} 次加锁最长只等待了 {longest}";
        MayBeStorm =>
            "A misfire storm queues for the lock in the same way, and its statements may be under the threshold of this log. A snapshot tells them apart.",
            "misfire 风暴也会这样排队等锁，而它的语句可能低于这份日志的阈值。快照可以区分这两种情况。";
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
            "The server did not show the holder. Run the check SQL while nodes are waiting; its first row is the holder, unless it is marked \"candidate\", which means that the server cannot tell.",
            "服务器没有给出持锁者。请在发生等待时执行检查 SQL，第一行就是持锁者；若标有 \"candidate\"，则表示服务器无法确定，只是候选。";
        FindSlowStatement =>
            "Speed up that statement. Look for it in the slow log of the same minute; the other findings may name its cause.",
            "优化持锁期间执行的那条语句。同一时段的慢日志中有这条语句，其他问题项也可能已指出原因。";
        Short { waiting: u64, samples: u64 } =>
            "{waiting} of {samples} samples showed a lock wait, and none a long one",
            "{samples} 次采样中有 {waiting} 次存在锁等待，都不长";
        HolderRan { name: &'static str } =>
            "Its statement was mostly {name}.",
            "它执行的语句主要是 {name}。";
        HostIdle { host: String, open: u64, node: String, silent: Micros } =>
            "None of the {open} connections from {host} did any work, and the node {node} has not checked in for {silent}.",
            "来自 {host} 的 {open} 个连接都没有执行任何工作，节点 {node} 已有 {silent} 没有心跳。";
    }

    enum Session {
        Idle { id: String, account: String, idle: Micros } =>
            "session {id} ({account}), which has been idle for {idle}",
            "会话 {id}（{account}，已空闲 {idle}）";
        IdleAfter { id: String, account: String, statement: &'static str, idle: Micros } =>
            "session {id} ({account}), which has been idle for {idle} after its {statement}",
            "会话 {id}（{account}，执行 {statement} 后已空闲 {idle}）";
        Running { id: String, account: String, statement: &'static str, length: Micros } =>
            "session {id} ({account}), whose {statement} has run for {length}",
            "会话 {id}（{account}，其 {statement} 已持续 {length}）";
    }

    enum ChainSeen {
        Blocked { waiters: u64, longest: Micros } =>
            "A table lock has kept {waiters} of Quartz's statements waiting, the longest for at least {longest}",
            "表锁使 Quartz 的 {waiters} 条语句处于等待，最长的至少 {longest}";
        NotReadable =>
            "A table lock kept the snapshot from reading Quartz's tables",
            "表锁使快照无法读取 Quartz 的表";
        QuartzWaits { session: Session } =>
            "Quartz waits behind {session}.",
            "Quartz 被{session}阻塞。";
        NextWaits { session: Session } =>
            "That session waits behind {session}.",
            "该会话又被{session}阻塞。";
        Unnamed =>
            "The server does not say who holds the lock at the head of this chain.",
            "服务器没有给出这条阻塞链源头的持锁者。";
        Suspect { session: Session } =>
            "The holder may be {session}.",
            "持锁者可能是{session}。";
    }

    enum LockDoubt {
        Failures =>
            "some of Quartz's statements failed",
            "Quartz 的部分语句执行失败";
        LockWaits =>
            "some waits for Quartz's lock were long",
            "对 Quartz 锁的部分等待时间较长";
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
        ReleaseTable =>
            "Run the check SQL to confirm the head of the chain, and ask its owner to commit or to unlock the tables. Cancelling an ALTER that is still waiting frees Quartz at once. Do not end Quartz's own waiting connections. Run later ALTERs with a short lock timeout, and dump InnoDB tables with --single-transaction.",
            "用检查 SQL 确认阻塞链的源头，请其所有者提交事务或解锁。取消仍在等锁的 ALTER 可以立即恢复 Quartz。不要终止 Quartz 自己正在等待的连接。今后执行 ALTER 时请设置较短的锁超时，备份 InnoDB 表时请使用 --single-transaction。";
        EndFrozenNode =>
            "Look at that host for a stopped process, a long garbage collection, swapping or a network fault. Stop its JVM for good, and if its session remains, end that too: the transaction rolls back, and the other nodes take over its jobs.",
            "请排查该主机：进程是否被暂停、是否发生长时间 GC、内存交换或网络故障。彻底停止它的 JVM；若其会话仍在，再终止该会话。事务会回滚，其他节点将接管它的任务。";
    }
}

pub const EXPECTED: Text = Text(
    "The lock is granted within milliseconds, and the pool's level falls with the waits.",
    "加锁在几毫秒内完成，连接池水位随之下降。",
);
pub const NO_ROW_WAITS: Text = Text("These statements no longer wait.", "这些语句不再等锁。");
pub const HOLDER_NOT_SEEN: Text =
    Text("The snapshot does not show what the holder did.", "快照看不出持锁者当时在做什么。");

impl LockCause {
    pub fn remedy(self, set: &TableSet) -> Vec<Box<dyn Sentence>> {
        match self {
            Self::LongTransaction => {
                let spring = (set.client() == Client::Java).then_some(LockRemedy::SpringTransaction);
                let timeout = (set.engine == Engine::Postgres).then_some(LockRemedy::IdleTimeout);
                [LockRemedy::CallAfterCommit].into_iter().chain(spring).chain(timeout).map(boxed).collect()
            }
            Self::SlowHolder => vec![boxed(WaitSeen::FindSlowStatement)],
            Self::Saturation => vec![advice::fire_in_batches(set.client()), boxed(LockRemedy::NoMoreNodes)],
            Self::TableLock => vec![boxed(LockRemedy::ReleaseTable)],
            Self::FrozenNode => vec![boxed(LockRemedy::EndFrozenNode)],
            Self::OtherRows => vec![boxed(LockRemedy::EndOtherTransaction)],
            _ => vec![boxed(LockRemedy::CatchHolder)],
        }
    }
}
