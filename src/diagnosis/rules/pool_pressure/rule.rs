//! The rule's explanation, its causes and its sentences.

use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::application::CodePlace;

pub static RULE: Rule = Rule {
    id: "pool-pressure",
    title: Text("Connections are running out", "连接池水位过高"),
    detects: Text(
        "The application's connection pool is full, or the server has no connections left.",
        "应用的连接池已满，或服务器已没有可用的连接。",
    ),
    thresholds: &[
        Threshold {
            source: Source::Log,
            measure: Text(
                "The share of the pool that one client host's statements in flight fill for a second",
                "某台客户端主机上正在执行的语句持续一秒占用连接池的比例",
            ),
            value: Text("80%", "80%"),
        },
        Threshold {
            source: Source::Log,
            measure: Text("Connections that the server refused", "被服务器拒绝的连接"),
            value: Text("1", "1 个"),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text(
                "The open connections of a host that keeps nearly all of them in use, where the pool's size is unknown",
                "连接池大小未知时，某台主机几乎一直全部占用的连接数",
            ),
            value: Text("5", "5 个"),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text("The share of the server's connection limit that is in use", "已用连接占服务器上限的比例"),
            value: Text("90%", "90%"),
        },
        Threshold {
            source: Source::ApplicationLog,
            measure: Text("Timeouts of the pool", "连接池超时"),
            value: Text("1", "1 次"),
        },
    ],
    notes: &[
        Text(
            "The pool's size comes from --pool-size, or else from the application's configuration or log.",
            "连接池大小取自 --pool-size；未指定时取自应用的配置或日志。",
        ),
        Text(
            "A slow log gives a lower bound, as it shows neither idle connections nor statements under its threshold. The application's statements count too.",
            "慢日志只能给出下限，因为它看不到空闲连接和低于阈值的语句。应用自己的语句也计算在内。",
        ),
        Text(
            "A snapshot gives the real level for each user and host, and a thread dump shows who waits for a connection.",
            "快照能给出每个用户和主机的真实水位，线程转储则显示哪些线程在等待连接。",
        ),
        Text(
            "Where a process has several pools, the timeouts of one that neither Quartz nor a job waited for are `info`, unless triggers misfired and Quartz's pool is not known.",
            "进程有多个连接池时，若 Quartz 和任务都没有等待过某个连接池，它的超时级别为 info；除非出现了 misfire，且无法确定 Quartz 使用的是哪个连接池。",
        ),
    ],
    example: Text(
        "A leak emptied the pool of app1: its connections were taken in shop.ExportJob.executeInternal(ExportJob.java:23)",
        "连接泄漏耗尽了 app1 的连接池：取走连接的是 shop.ExportJob.executeInternal(ExportJob.java:23)",
    ),
    hurts: Text(
        "A thread that finds the pool empty waits inside the application, where no slow log shows it. Check-ins can come so late that the node counts as failed, and where the pool is shared, the application stalls too.",
        "连接池耗尽后，线程会在应用内排队，慢日志中看不到。心跳可能晚到让节点被判为失效；若与应用共用连接池，业务请求也会卡住。",
    ),
    remedy: Text(
        "First fix what keeps the connections busy, which is usually lock waits or scans. Then give Quartz a pool of its own, with at least three connections more than it has worker threads.",
        "先解决占用连接的根源，通常是锁等待或全表扫描。再给 Quartz 单独的连接池，大小至少为工作线程数加 3。",
    ),
    causes: PoolCause::ALL,
    check_title: Some(Text("The pool has connections to spare", "连接池水位正常")),
    needs_proof: true,
    contradicts: &["trigger-backlog"],
    effects: &[(
        &["pool-pressure"],
        &[
            "scheduler-stalled:workers-busy",
            "scheduler-stalled:not-firing",
            "scheduler-stalled:silent-node",
            "scheduler-stalled:no-node",
            "missed-firings",
            "job-failure:pool-timeout",
            "unsafe-cluster:false-failover",
            "misfires",
        ],
    )],
    checks: &[super::snapshot::check, super::log::check, super::application::check],
    ..Rule::DEFAULTS
};

causes! {
    enum PoolCause {
        Leak = "leak" =>
            "Code takes connections from the pool and does not give them back. The pool's leak detector names it, or the pool is empty while the server sees its connections idle.",
            "有代码从连接池取走连接后没有归还。依据是连接池的泄漏检测指出了这段代码，或连接池耗尽的同时服务器看到这些连接都是空闲的。";
    }
}

sentences! {
    /// What the application's log and thread dumps show.
    enum PoolLogged {
        TimedOut { node: String, timeouts: u64 } =>
            "The pool of {node} ran empty, and timed out at least {timeouts:+}",
            "{node} 的连接池耗尽，至少超时了 {timeouts} 次";
        OtherPool { node: String, timeouts: u64 } =>
            "On {node} a pool that is not Quartz's timed out at least {timeouts:+}",
            "{node} 上有一个连接池至少超时了 {timeouts} 次，它不是 Quartz 使用的连接池";
        SeveralPools =>
            "The process has several pools, and its log does not show that Quartz or a job uses the one that timed out.",
            "该进程有多个连接池，日志无法说明 Quartz 或任务是否使用了超时的那一个。";
        Leaked { node: String, code: CodePlace } =>
            "A leak emptied the pool of {node}: its connections were taken in {code}",
            "连接泄漏耗尽了 {node} 的连接池：取走连接的是 {code}";
        NotReturned { node: String } =>
            "A leak seems to have emptied the pool of {node}: all its connections are taken, and none runs a statement",
            "{node} 的连接池疑似因连接泄漏而耗尽：连接全部被取走，却没有一个在执行语句";
        Kept { node: String, lost: u64, code: CodePlace } =>
            "On {node}, {lost} connection{lost:#} had not come back by the end of the log, mostly taken in {code}",
            "到日志结束时，{node} 上仍有 {lost} 个连接没有归还，取走连接的主要是 {code}";
        Taken { node: String, lost: u64, code: CodePlace } =>
            "The leak detector of {node} reported {lost} connection{lost:#} that never came back, mostly taken in {code}.",
            "{node} 的泄漏检测报告了 {lost} 个始终没有归还的连接，取走连接的主要是 {code}。";
        TakenThere { node: String, lost: u64, at: At } =>
            "From {at}, the leak detector of {node} reported {lost} connection{lost:#} that never came back.",
            "自 {at} 起，{node} 的泄漏检测报告了 {lost} 个始终没有归还的连接。";
        Empty { node: String, since: At, timeouts: u64, period: Span } =>
            "The pool of {node} was empty by {since}, and had {timeouts} timeout{timeouts:#} from {period}.",
            "{node} 的连接池在 {since} 时已经耗尽，并在 {period} 之间超时 {timeouts} 次。";
        Level { active: u64 } =>
            "It had {active} connection{active:#} in use.",
            "当时有 {active} 个连接在使用。";
        LevelAndQueue { active: u64, waiting: u64 } =>
            "It had {active} connection{active:#} in use, and {waiting} thread{waiting:#} waiting at the peak.",
            "当时有 {active} 个连接在使用，最多有 {waiting} 个线程在等待。";
        IdleOnServer { client: String, open: u64 } =>
            "Meanwhile the server saw all {open} connection{open:#} of {client} idle.",
            "与此同时，服务器看到 {client} 的 {open} 个连接全部空闲。";
        MayHang =>
            "Calls that hang while they hold a connection would look the same, and a thread dump would show them.",
            "若有调用在持有连接期间卡住，也会有同样的表现；线程转储可以看出是否如此。";
        Waiting { node: String, threads: u64 } =>
            "On {node}, {threads} thread{threads:#} waited for a connection",
            "{node} 上有 {threads} 个线程在等待连接";
        Holding { threads: u64, code: CodePlace } =>
            "Meanwhile {threads} thread{threads:#} ran a statement in {code}.",
            "与此同时，有 {threads} 个线程在执行语句，位置是 {code}。";
    }

    enum PoolPart {
        Quartz { operation: &'static str, share: Share } =>
            "{operation} {share}",
            "{operation} {share}";
        Application { share: Share } =>
            "the application's statements {share}",
            "应用的语句 {share}";
    }

    enum PoolFact {
        Full { host: String, peak: f64, pool_size: u64 } =>
            "Statements from {host} used at least {peak} of {pool_size} connection{pool_size:#}",
            "来自 {host} 的语句至少占用了 {pool_size} 个连接中的 {peak} 个";
        FullWithoutHost { peak: f64, pool_size: u64 } =>
            "Statements used at least {peak} of {pool_size} connection{pool_size:#}",
            "正在执行的语句至少占用了 {pool_size} 个连接中的 {peak} 个";
        Peak { at: At, shares: Vec<PoolPart>, seconds: u64 } =>
            "The peak was at {at}, and consisted of {shares}. The pool was at least 80% full for {seconds} s.",
            "峰值出现在 {at}，构成为 {shares}。连接池水位达到 80% 以上的时间共 {seconds} 秒。";
        SeveralPools =>
            "The log names no client, or several nodes share one address, so this may be the sum of several pools. It is also possible that --pool-size is too low.",
            "日志中没有客户端地址，或多个节点共用同一地址，因此这可能是多个连接池之和；也可能是 --pool-size 设置过小。";
        NoQuartzOnHost =>
            "The log has no Quartz statements from this host. They may be under the log's threshold, or the host may run no scheduler.",
            "日志中没有来自这台主机的 Quartz 语句：可能是低于日志阈值，也可能是这台主机没有运行调度器。";
        OtherHost { host: String, peak: f64, seconds: u64 } =>
            "{host} reached {peak} connections too, and was at least 80% full for {seconds} s.",
            "{host} 也达到了 {peak} 个连接，水位在 80% 以上的时间共 {seconds} 秒。";
        MoreHosts { more: u64 } =>
            "The pool also filled on {more} more host{more:#}.",
            "另有 {more} 台主机的连接池也被占满。";
        Refused { calls: u64 } =>
            "The server refused {calls} connection{calls:#}, as it had reached its limit",
            "服务器因连接数已满拒绝了 {calls} 次连接";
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

    enum PoolRemedy {
        CloseConnections =>
            "Make that code close its connection on every path, for example with try-with-resources. A restart refills the pool until the leak empties it again, and a larger pool only delays that.",
            "让这段代码在任何情况下都关闭连接，例如使用 try-with-resources。重启只能暂时恢复连接池，调大连接池也只是推迟再次耗尽。";
        FindLeak =>
            "A restart refills the pool until the leak empties it again, and a larger pool only delays that.",
            "重启只能暂时恢复连接池，调大连接池也只是推迟再次耗尽。";
        StayBelowLimit =>
            "Run the check SQL to see who holds the connections. Keep the sum of all pools, over all nodes, below the server's limit.",
            "用检查 SQL 查看连接被谁占用，并确保所有节点的连接池之和低于服务器上限。";
    }
}

pub const LOCK_WAITS: Text =
    Text("Each thread that waits for Quartz's lock holds a connection.", "每个等待 Quartz 锁的线程都占着一个连接。");
pub const SLOW_STATEMENTS: Text =
    Text("Slow statements hold their connections for a long time.", "慢语句长时间占用连接。");
pub const APPLICATION: Text = Text(
    "The application's statements hold the connections, and Quartz usually shares their pool.",
    "连接被应用的语句占用，而 Quartz 通常与应用共用连接池。",
);
pub const LOWER_PEAK: Text = Text(
    "peak_host_connections in timeline.csv stays well under the pool's size.",
    "timeline.csv 中的 peak_host_connections 明显低于连接池大小。",
);
pub const REFUSALS: Text = Text(
    "All clients together asked for more connections than the server allows. The log does not tell whose they were.",
    "所有客户端申请的连接总数超过了服务器上限，日志看不出是谁占用的。",
);
pub const TIMEOUTS: Text = Text(
    "Every connection of the pool was taken, so further threads had to wait. A snapshot or a thread dump from that time shows what held them.",
    "连接池的连接全部被占用，其他线程只能等待。同一时段的快照或线程转储可以看出连接被什么占用。",
);
pub const NOT_QUARTZS: Text = Text(
    "Neither Quartz nor a job waited for that pool, so look at the code that uses it. The log's exceptions name it.",
    "Quartz 和任务都没有等待过该连接池，请排查使用它的代码。日志中的异常会指明是哪个连接池。",
);
pub const NO_TIMEOUTS: Text = Text("pool_timeouts in nodes.csv is 0.", "nodes.csv 中的 pool_timeouts 为 0。");
pub const NO_REFUSALS: Text = Text("No connection is refused.", "不再有连接被拒绝。");
pub const IN_USE: Text = Text(
    "A connection stays in use while it runs a statement, waits for a lock, or is idle inside a transaction.",
    "连接在执行语句、等锁或停在未结束的事务中时，都处于占用状态。",
);
pub const LOWER_MEAN: Text = Text(
    "mean_in_use in pools.csv stays well under the pool's size.",
    "pools.csv 中的 mean_in_use 明显低于连接池大小。",
);
pub const SERVER_LIMIT: Text = Text(
    "All clients together hold nearly as many connections as the server allows.",
    "所有客户端占用的连接总数已接近服务器上限。",
);
