//! What `poll-full-scan` and `trigger-backlog` say.

use super::{At, Micros, Setting, sentences};

sentences! {
    /// How costly the polling was.
    enum PollCost {
        Rows { scans: u64, of: u64, read: u64, sent: u64 } =>
            "{scans} of {of} poll{of:#} read {read} rows to return {sent}",
            "{of} 次轮询中有 {scans} 次扫描了 {read} 行，只返回 {sent} 行";
        TimeAgainstLookups { scans: u64, of: u64, typical: Micros, times: u64 } =>
            "{scans} of {of} polls took about {typical}, {times} times as long as a key lookup",
            "{of} 次轮询中有 {scans} 次耗时约 {typical}，是主键查询的 {times} 倍";
        Time { scans: u64, of: u64, typical: Micros } =>
            "{scans} of {of} logged polls took about {typical}",
            "日志中的 {of} 次轮询有 {scans} 次耗时约 {typical}";
        Total { mean: Micros, longest: Micros, total: Micros } =>
            "They took {mean} on average, {longest} at most, and {total} in total.",
            "平均耗时 {mean}，最长 {longest}，合计 {total}。";
        StormRows { calls: u64, length: Micros, sent: u64 } =>
            "misfire-scan ran {calls} times in {length} and fetched {sent} late triggers each time",
            "misfire-scan 在 {length} 内执行了 {calls} 次，每次取回 {sent} 个错过的触发器";
        StormRate { calls: u64, length: Micros } =>
            "misfire-scan ran {calls} times in {length}, while a healthy node runs it at most once a minute",
            "misfire-scan 在 {length} 内执行了 {calls} 次，正常情况下每分钟最多一次";
        StormScan { mean: Micros } =>
            "Each took {mean}. With so many late rows the poll and misfire-count can scan with or without an index, so this does not show whether the index exists.",
            "每次耗时 {mean}。错过的触发器这么多时，有没有索引，轮询和 misfire-count 都可能扫描全表，因此无法据此判断索引。";
        Schedulers { names: Vec<String> } =>
            "Several schedulers share these tables. This concerns {names}.",
            "多个调度器共用这些表，问题出在 {names}。";
        Stopped { at: At } =>
            "The scanning stopped at {at}, and later polls were cheap.",
            "扫描在 {at} 停止，之后的轮询开销很小。";
        HeldLock { waits: u64, total: Micros, longest: Micros } =>
            "These statements also held locks, which caused {waits} lock wait{waits:#} of up to {longest}, and {total} in total.",
            "这些语句执行时还持有锁，造成 {waits} 次锁等待，最长 {longest}，合计 {total}。";
    }

    enum CountCost {
        Rows { rows: u64 } =>
            "read {rows} row{rows:#}",
            "读取了 {rows} 行";
        Time { time: Micros } =>
            "took {time}",
            "耗时 {time}";
    }

    /// What tells the cause.
    enum PollProof {
        CountScansToo { cost: CountCost } =>
            "At the same time misfire-count {cost} too. It would be cheap if the index existed.",
            "同一时段的 misfire-count 也{cost}；如果有索引，它的开销本应很小。";
        NoIndexInSchema =>
            "The schema has no index that can serve the poll.",
            "表结构中没有可供轮询使用的索引。";
        CastInPlan =>
            "The plan tests (next_fire_time)::numeric row by row.",
            "执行计划显示逐行判断 (next_fire_time)::numeric。";
        NoIndexInPlan =>
            "The logged plan has no index on these columns to choose from.",
            "日志中的执行计划显示这两列上没有可用索引。";
        NothingDue =>
            "Polls scanned even when they found nothing due, so the cause is not a backlog.",
            "没有到期触发器时轮询照样扫描，因此不是积压。";
        NoCount =>
            "The log has no misfire-count from that time, and that statement is needed to tell the causes apart.",
            "日志中没有同一时段的 misfire-count，而它正是区分原因的依据。";
        CountsAmbiguous =>
            "misfire-count was first slow about a minute after the polls. A missing index does that, and so does a backlog once it is a minute old. The check SQL tells them apart.",
            "轮询变慢约一分钟后 misfire-count 才第一次变慢。缺少索引会这样，积压持续一分钟后也会这样，可用检查 SQL 区分。";
        Intermittent =>
            "Cheap polls ran between the slow ones. A changing plan, short backlogs and a busy server all look like this, and logged plans would tell them apart.",
            "慢轮询之间夹杂着开销很小的轮询。执行计划不稳定、短时积压、服务器繁忙都会有这种表现，记录执行计划后才能区分。";
        OldBacklogIsAlike =>
            "A backlog that is over a minute old looks the same; the check SQL tells them apart.",
            "持续一分钟以上的积压也会有同样的表现，可用检查 SQL 区分。";
        IndexInPlan =>
            "The plan uses the index, and still finds that many rows.",
            "执行计划已经用上索引，匹配的行仍然这么多。";
        ManyDue { rows: u64 } =>
            "Over {rows} triggers really were due.",
            "确实有超过 {rows} 个触发器到期。";
        CheapCount { cost: CountCost } =>
            "At the same time misfire-count {cost}, so the index exists.",
            "同一时段的 misfire-count {cost}，可见索引是存在的。";
        IndexListed =>
            "The plan lists the index, but does not use it because too many rows match.",
            "执行计划列出了该索引，但因匹配的行太多而没有选用。";
        IndexForced =>
            "The poll forces the index with a hint, so the index exists.",
            "轮询语句用 FORCE INDEX 指定了该索引，可见索引是存在的。";
        IndexInSchema =>
            "The schema has the index. This finding assumes that the index already existed when the log was written.",
            "表结构中已有该索引；此结论以日志期间索引就已存在为前提。";
        CheapBeforeAndAfter =>
            "Polls were cheap before and after, so the index exists.",
            "此前和此后的轮询开销都很小，可见索引是存在的。";
        CountsUnlogged =>
            "For over a minute of this period, no misfire-count was slow enough to be logged. Without the index it would be as slow as the poll. The check SQL shows whether the index exists.",
            "其间一分多钟都没有 misfire-count 慢到被记入日志；如果缺少索引，它会和轮询一样慢。索引是否存在，可用检查 SQL 确认。";
    }

    enum PollRemedy {
        IndexExists { columns: String } =>
            "Nothing needs to be done now, because the schema already has an index on ({columns}).",
            "目前无需处理：表结构中已经有 ({columns}) 索引。";
        CheckFirst { columns: String } =>
            "Run the check SQL. If it shows no index on ({columns}), run the fix SQL. If it shows one, see `qrtz-digest explain trigger-backlog`.",
            "先执行检查 SQL。若没有 ({columns}) 索引，就执行修复 SQL；若已有，请看 `qrtz-digest explain trigger-backlog`。";
        MayBeFixed { columns: String } =>
            "The index may have been added since. If not, add one on ({columns}); the fix SQL does nothing if it exists.",
            "索引可能已经补上。若还没有，请在 ({columns}) 上建索引；索引已存在时修复 SQL 不做任何事。";
        NoIndex =>
            "Do not add an index.",
            "不需要加索引。";
        MoreThreads { threads: Setting } =>
            "If all workers are busy, raise {threads}, and the connection pool with it. Spread the fire times so that fewer triggers are due at once.",
            "若工作线程全忙，调大 {threads}，并相应扩大连接池。同时把触发时间错开。";
        ClearMisfires { batch: Setting } =>
            "An index will not fix this. Find out why the scheduler stopped or fell behind. To clear a large backlog in fewer scans, raise {batch} from 20 to a few hundred; each pass then holds the lock longer. Only a log from after the storm can show whether the index that the poll needs is missing.",
            "加索引解决不了这个问题。先查明调度器为何停止或落后。若想用更少的扫描消化积压，可把 {batch} 从 20 调到几百，代价是每轮持锁时间变长。轮询是否缺少索引，要等风暴过后再分析日志才能判断。";
    }

    enum PollHealth {
        FewRows { polls: u64, rows: u64, typical: Micros } =>
            "{polls} polls read {rows} row{rows:#} each and took about {typical}",
            "{polls} 次轮询平均只读 {rows} 行，耗时约 {typical}";
        Quick { polls: u64, typical: Micros } =>
            "{polls} polls took about {typical}, which is too fast for a scan",
            "{polls} 次轮询耗时约 {typical}，不可能扫描了大量的行";
    }
}
