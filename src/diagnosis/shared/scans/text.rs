//! What the rules on scans say.

use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::snapshot_context::ReadPerCall;

sentences! {
    /// What a statement filters on, which decides its rule.
    #[derive(Copy, PartialEq)]
    enum Filter {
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
        Rows { subject: Filter, scans: u64, calls: u64, rows: u64, table: String } =>
            "{subject} read {rows} rows of {table} in {scans} of {calls} call{calls:#}",
            "{calls} 次{subject}中有 {scans} 次扫描了 {table} 的 {rows} 行";
        Time { subject: Filter, calls: u64, mean: Micros, table: String } =>
            "{subject} in {table} took {mean} on average, in {calls} call{calls:#}",
            "{table} 上的 {calls} 次{subject}平均耗时 {mean}";
        Class { calls: u64, total: Micros, text: Quoted } =>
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
        Rewrite { column: &'static str } =>
            "Rewrite the statement so that it compares {column} for equality, and joins its other conditions with AND. An index on {column} cannot serve an OR with another column, a NOT, a function of the column, or a pattern that starts with %.",
            "请改写语句：对 {column} 使用等值条件，并用 AND 连接其他条件。与其他列的 OR、NOT、对该列使用函数，以及以 % 开头的模糊匹配，都用不上 {column} 的索引。";
    }

    enum ScanSeen {
        Scanned { subject: Filter, read: ReadPerCall, table: String, calls: u64 } =>
            "{subject} on {table} read {read} on average, in {calls} call{calls:#}",
            "{table} 上的 {calls} 次{subject}平均每次读取 {read}";
        NoneRan { length: Micros } =>
            "No such statement ran in {length}",
            "{length} 内没有执行此类语句";
        NoneScanned { calls: u64, length: Micros } =>
            "{calls} such statement{calls:#} ran in {length}, and none scanned",
            "{length} 内执行了 {calls} 次此类语句，没有全表扫描";
        RanEarlier =>
            "a filter on JOB_DATA ran at some time before the snapshot",
            "快照之前曾执行过按 JOB_DATA 过滤的查询";
        RareScan =>
            "a statement scanned once or twice",
            "有语句偶尔发生全表扫描";
    }
}

pub const EXPECTED: Text = Text("Each call reads only the rows that match.", "每次查询只读取匹配的行。");
