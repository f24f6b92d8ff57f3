//! Observations and advice that several rules need.

use crate::diagnosis::evidence::forced_indexes;
use crate::diagnosis::prelude::*;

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
            "Fire in batches: raise {size} towards the number of worker threads, and set jobStore.acquireTriggersWithinLock to true as well.",
            "改为批量触发：把 {size} 调大到接近工作线程数，同时把 jobStore.acquireTriggersWithinLock 设为 true。";
        AddIndex { columns: String } =>
            "Add an index on ({columns}). The fix SQL builds it online, and does nothing if such an index exists.",
            "在 ({columns}) 上建索引。修复 SQL 在线建索引；若同样的索引已存在则不做任何事。";
        AddIndexOnMySql { columns: String } =>
            "Add an index on ({columns}). The fix SQL builds it online, and does nothing if such an index exists. Choose a quiet time, because a transaction that overlaps the ALTER can fail with a deadlock error.",
            "在 ({columns}) 上建索引。修复 SQL 在线建索引；若同样的索引已存在则不做任何事。请在业务低峰执行，因为与 ALTER 同时进行的事务可能报死锁错误。";
        MakeVisible { name: String } =>
            "Make the index {name} visible. The fix SQL does that, and builds no new index.",
            "把索引 {name} 恢复为可见。修复 SQL 只做这一件事，不会新建索引。";
        AddIndexOnGalera { columns: String } =>
            "Add an index on ({columns}). On Galera an ALTER blocks writes on every node while it runs, so the fix SQL only prints the statement. Use pt-online-schema-change, or at a quiet time run SET @block_cluster = 1 before the fix.",
            "在 ({columns}) 上建索引。Galera 上执行 ALTER 期间所有节点的写入都会被阻塞，因此修复 SQL 只打印该语句。请使用 pt-online-schema-change，或在业务低峰先执行 SET @block_cluster = 1 再执行修复 SQL。";
        RebuildForced { name: String, columns: String } =>
            "Quartz.NET forces the index {name}, so no other index will be used. Rebuild it by hand on ({columns}), in one ALTER TABLE that drops and adds it.",
            "Quartz.NET 强制使用索引 {name}，其他索引不会被用到。请手工用一条 ALTER TABLE 删除并在 ({columns}) 上重建它。";
        AddIndexByHand { columns: String } =>
            "Add an index on ({columns}) by hand. No SQL is offered, as the database's or the table's name has unusual characters.",
            "请手工在 ({columns}) 上建索引。库名或表名含有特殊字符，因此没有生成 SQL。";
    }
}

pub fn fire_in_batches(client: Client) -> Box<dyn Sentence> {
    boxed(Advice::FireInBatches { size: Setting { name: "scheduler.batchTriggerAcquisitionMaxCount", client } })
}

pub fn when(periods: &[Span]) -> Option<Observation> {
    const LISTED: usize = 3;
    let timed: Vec<Span> = periods.iter().copied().filter(|span| span.bounds().is_some()).collect();
    let whole = Span::sum(&timed);
    let longest = *timed.iter().max_by_key(|span| span.length_us())?;
    let when = match timed.len() {
        ..=LISTED => When::Listed { listed: timed },
        number => When::Many { number: number as u64, whole, longest },
    };
    Some(Observation::in_log(when, whole))
}

pub fn add_index(set: &TableSet, table: Table, index: &IndexSpec) -> Box<dyn Sentence> {
    let columns = index.column_list();
    let forced = forced_indexes::of_poll(set).filter(|_| index.fire_time.is_some());
    if let Some(forced) = forced.filter(|forced| forced_indexes::is_in_schema(set, forced) == Some(true)) {
        return boxed(Advice::RebuildForced { name: forced.name, columns });
    }
    boxed(match ddl::invisible_index(set, table, index) {
        _ if Target::of(set, table).is_none() => Advice::AddIndexByHand { columns },
        _ if set.snapshots.last().is_some_and(|view| view.snapshot.is_galera()) => Advice::AddIndexOnGalera { columns },
        Some(name) => Advice::MakeVisible { name: name.to_owned() },
        None if set.engine == Engine::MySql => Advice::AddIndexOnMySql { columns },
        None => Advice::AddIndex { columns },
    })
}
