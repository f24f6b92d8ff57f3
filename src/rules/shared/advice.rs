//! Sentences that several rules need.

use super::ddl::Target;
use crate::digest::{Merge, Span};
use crate::lang::{Lang, say};
use crate::quartz::{Client, Table};
use crate::rules::evidence::TableSet;
use crate::wording::Wording;

/// A Quartz setting such as `threadPool.threadCount`, by the names that this client knows it by.
pub fn setting(name: &str, client: Client, lang: Lang) -> String {
    match client {
        // In Chinese, text goes on after a bracket without a space, and after a Latin word with one.
        Client::DotNet => format!("quartz.{}{}", name.replace("threadCount", "maxConcurrency"), lang.pick("", " ")),
        Client::Java => say!(
            lang,
            "org.quartz.{name} (Spring Boot: spring.quartz.properties.org.quartz.{name})",
            "org.quartz.{name}（Spring Boot 中为 spring.quartz.properties.org.quartz.{name}）"
        ),
    }
}

pub fn fire_in_batches(client: Client, lang: Lang) -> String {
    let size = setting("scheduler.batchTriggerAcquisitionMaxCount", client, lang);
    say!(
        lang,
        "Fire in batches: raise {size} towards the number of worker threads, and set jobStore.acquireTriggersWithinLock to true beside it.",
        "改为批量触发：把 {size}调大到接近工作线程数，同时把 jobStore.acquireTriggersWithinLock 设为 true。"
    )
}

pub fn when(periods: &[Span], wording: &Wording) -> Option<String> {
    const LISTED: usize = 3;
    let (lang, number) = (wording.lang, periods.len());
    let whole = wording.span(Span::sum(periods))?;
    Some(if number <= LISTED {
        let listed =
            periods.iter().filter_map(|&span| wording.span(span)).collect::<Vec<_>>().join(lang.pick("; ", "；"));
        say!(lang, "When: {listed}.", "发生时间：{listed}。")
    } else {
        let longest = wording.span(*periods.iter().max_by_key(|span| span.length_us())?)?;
        say!(
            lang,
            "When: {number} periods within {whole}, the longest {longest}.",
            "发生时间：{whole} 之间共 {number} 段，最长的一段是 {longest}。"
        )
    })
}

pub fn add_index(set: &TableSet, table: Table, columns: &str, lang: Lang) -> String {
    if Target::of(set, table).is_none() {
        return say!(
            lang,
            "Add an index on ({columns}) by hand. No SQL is offered, as the database's or the table's name has unusual characters.",
            "请手工在 ({columns}) 上建索引。库名或表名含有特殊字符，因此没有生成 SQL。"
        );
    }
    say!(
        lang,
        "Add an index on ({columns}). The fix builds it online, and does nothing if such an index exists.",
        "在 ({columns}) 上建索引。修复 SQL 在线建索引；若同样的索引已存在则不做任何事。"
    )
}
