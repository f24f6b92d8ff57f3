//! What `blind-spot` says.

use super::{Micros, sentences};

sentences! {
    enum Spot {
        NoStatement =>
            "There are no statements to analyse",
            "没有可供判断的语句";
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
        AnalyzeLess =>
            "Analyse a shorter time with --since and --until, or one database with --database.",
            "请用 --since 和 --until 缩短分析的时间范围，或用 --database 只分析一个库。";
    }
}
