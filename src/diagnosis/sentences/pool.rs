//! What `pool-pressure` says.

use super::{At, Share, sentences};

sentences! {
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

    enum PoolRemedy {
        JavaSize =>
            "Its size is set by org.quartz.dataSource.NAME.maxConnections (Spring Boot: spring.datasource.hikari.maximum-pool-size, or a @QuartzDataSource).",
            "连接池大小的配置项：org.quartz.dataSource.NAME.maxConnections（Spring Boot 中为 spring.datasource.hikari.maximum-pool-size，或单独的 @QuartzDataSource）。";
        DotNetSize =>
            "Its size is set by Maximum Pool Size in the connection string.",
            "连接池大小由连接字符串中的 Maximum Pool Size 决定。";
        StayBelowLimit =>
            "Run the check SQL to see who holds the connections. Keep the sum of all pools, over all nodes, below the server's limit.",
            "用检查 SQL 查看连接被谁占用，并确保所有节点的连接池之和低于服务器上限。";
    }
}
