//! What the rules on scans by other statements say.

use super::{Micros, Statement, sentences};

sentences! {
    enum ScanKind {
        JobData =>
            "A filter on JOB_DATA",
            "按 JOB_DATA 过滤的查询";
        JobGroup =>
            "A filter on JOB_GROUP",
            "按 JOB_GROUP 过滤的查询";
        CronExpression =>
            "A filter on CRON_EXPRESSION",
            "按 CRON_EXPRESSION 过滤的查询";
        Other =>
            "A statement",
            "同类语句";
    }

    enum ScanFact {
        Rows { subject: ScanKind, scans: u64, calls: u64, rows: u64, table: String } =>
            "{subject} read {rows} rows of {table} in {scans} of {calls} call{calls:#}",
            "{calls} 次{subject}中有 {scans} 次扫描了 {table} 的 {rows} 行";
        Time { subject: ScanKind, calls: u64, mean: Micros, table: String } =>
            "{subject} in {table} took {mean} on average, in {calls} call{calls:#}",
            "{table} 上的 {calls} 次{subject}平均耗时 {mean}";
        Class { calls: u64, total: Micros, text: Statement } =>
            "{calls} call{calls:#}, {total} in total: {text}.",
            "{calls} 次，合计 {total}：{text}。";
        More { more: u64 } =>
            "See queries.csv for {more} more.",
            "另有 {more} 类语句见 queries.csv。";
        NoIndex { table: String, columns: String } =>
            "The schema has no usable index on {table} ({columns}).",
            "表结构中 {table} 没有可用的 ({columns}) 索引。";
    }

    enum ScanRemedy {
        Analyze { list: String } =>
            "The schema has an index on ({list}), so the value matches many rows or the statistics are stale. Run ANALYZE on the table.",
            "表结构中已有 ({list}) 索引，说明该值匹配的行很多，或统计信息已过期。请对该表执行 ANALYZE。";
        MisfireSearch =>
            "Run the check SQL. If there is no index on TRIGGER_STATE and NEXT_FIRE_TIME, see `qrtz-digest explain poll-full-scan`. If many triggers are late, see `qrtz-digest explain trigger-backlog`. Quartz.NET 4 uses a better index hint.",
            "先执行检查 SQL。若没有 TRIGGER_STATE 和 NEXT_FIRE_TIME 的复合索引，见 `qrtz-digest explain poll-full-scan`；若错过的触发器很多，见 `qrtz-digest explain trigger-backlog`。Quartz.NET 4 已改用更合适的索引。";
    }
}
