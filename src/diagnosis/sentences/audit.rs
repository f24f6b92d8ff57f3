//! What `index-audit` says.

use super::sentences;

sentences! {
    enum Lack {
        Key { table: String, columns: String } =>
            "{table} has no primary key on ({columns})",
            "{table} 缺少 ({columns}) 主键";
        Index { table: String, columns: String } =>
            "{table} has no usable index on ({columns})",
            "{table} 没有可用的 ({columns}) 索引";
    }

    enum AuditFact {
        Lacks { lack: Lack } =>
            "{lack}.",
            "{lack}。";
        Closest { lack: Lack, name: String } =>
            "{lack}; the closest is {name}.",
            "{lack}，最接近的是 {name}。";
        JavaAssumed =>
            "No poll is in the logs, so Java is assumed. Quartz.NET needs the index without the cast.",
            "日志中没有轮询语句，此处按 Java 版判断；Quartz.NET 需要的是不带类型转换的索引。";
        Complete =>
            "The schema has the indexes that Quartz needs",
            "表结构中已有 Quartz 需要的索引";
    }

    enum AuditRemedy {
        RestoreKey { table: String } =>
            "Restore the primary key of {table} by hand, after looking for duplicates.",
            "先排查重复数据，再手工恢复 {table} 的主键。";
    }
}
