//! What several rules say.

use super::{Setting, sentences};
use crate::digest::Span;

sentences! {
    enum When {
        Listed { listed: Vec<Span> } =>
            "When: {listed}.",
            "发生时间：{listed}。";
        Many { number: u64, whole: Span, longest: Span } =>
            "When: {number} periods within {whole}, the longest {longest}.",
            "发生时间：{whole} 之间共 {number} 段，最长的一段是 {longest}。";
    }

    enum Advice {
        FireInBatches { size: Setting } =>
            "Fire in batches: raise {size} towards the number of worker threads, and set jobStore.acquireTriggersWithinLock to true beside it.",
            "改为批量触发：把 {size}调大到接近工作线程数，同时把 jobStore.acquireTriggersWithinLock 设为 true。";
        AddIndex { columns: String } =>
            "Add an index on ({columns}). The fix builds it online, and does nothing if such an index exists.",
            "在 ({columns}) 上建索引。修复 SQL 在线建索引；若同样的索引已存在则不做任何事。";
        AddIndexByHand { columns: String } =>
            "Add an index on ({columns}) by hand. No SQL is offered, as the database's or the table's name has unusual characters.",
            "请手工在 ({columns}) 上建索引。库名或表名含有特殊字符，因此没有生成 SQL。";
    }
}
