//! The rule's explanation, its causes and its sentences.

use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::polls::CountCost;
use crate::diagnosis::shared::snapshot_context::ReadPerCall;

pub static RULE: Rule = Rule {
    id: "poll-full-scan",
    title: Text("The trigger poll scans the whole table", "触发器轮询发生全表扫描"),
    detects: Text(
        "Quartz's poll on TRIGGER_STATE and NEXT_FIRE_TIME reads the whole TRIGGERS table, and an index would prevent that.",
        "Quartz 按 TRIGGER_STATE 和 NEXT_FIRE_TIME 轮询时扫描了整张 TRIGGERS 表，而加索引可以解决。",
    ),
    thresholds: &[
        Threshold {
            source: Source::Log,
            measure: Text("The rows that a poll examines", "一次轮询扫描的行数"),
            value: Text("the value of --scan-rows", "--scan-rows 的值"),
        },
        Threshold {
            source: Source::Log,
            measure: Text("The time of a poll, where the log has no row counts", "日志没有行数时，一次轮询的耗时"),
            value: Text(
                "30 times a key lookup's, and at least 1 ms; or 5 ms",
                "主键查询的 30 倍且不少于 1 毫秒；或 5 毫秒",
            ),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text(
                "The triggers in a table without an index that can serve the poll",
                "没有可供轮询使用的索引时，表中的触发器数",
            ),
            value: Text("the value of --scan-rows", "--scan-rows 的值"),
        },
    ],
    notes: &[Text(
        "The rule does not use the server's full-scan flag, because MySQL does not set it when it reads every trigger through the primary key.",
        "判断依据不是服务器自己的标志：MySQL 会沿主键读完所有触发器，却不把它记为全表扫描。",
    )],
    example: Text(
        "QRTZ_TRIGGERS has 20,008 triggers, and no index that can serve the poll",
        "QRTZ_TRIGGERS 有 20,008 个触发器，却没有可供轮询使用的索引",
    ),
    hurts: Text(
        "Every node polls once for each batch that it fires. So the scan delays every firing, holds a pooled connection meanwhile, and gets slower with each trigger added.",
        "每个节点每触发一批就轮询一次。全表扫描因此拖慢每一次触发，期间一直占用连接，而且触发器越多越慢。",
    ),
    remedy: Text(
        "Add a composite index on (SCHED_NAME, TRIGGER_STATE, NEXT_FIRE_TIME). For Java on PostgreSQL the last part must be the expression (NEXT_FIRE_TIME::numeric). Do not run Quartz's table script again to get its indexes: it drops the tables first.",
        "建立 (SCHED_NAME, TRIGGER_STATE, NEXT_FIRE_TIME) 复合索引。Java 配合 PostgreSQL 时，最后一列必须写成表达式 (NEXT_FIRE_TIME::numeric)。不要为了补索引而重跑 Quartz 的建表脚本：它会先删表。",
    ),
    causes: PollCause::ALL,
    check_title: Some(Text("The poll scans no large table", "轮询没有扫描大表")),
    needs_proof: true,
    mistaken_for: &["trigger-backlog:due"],
    continues: &["index-audit"],
    checks: &[super::log::check, super::snapshot::check],
    vague_causes: &["undetermined"],
    ..Rule::DEFAULTS
};

causes! {
    enum PollCause {
        MissingIndex = "missing-index" =>
            "There is no composite index with TRIGGER_STATE followed by NEXT_FIRE_TIME.",
            "缺少先 TRIGGER_STATE 后 NEXT_FIRE_TIME 的复合索引。";
        NumericCast = "numeric-cast" =>
            "Java Quartz binds fire times as numeric, so PostgreSQL casts NEXT_FIRE_TIME in every row, and the poll cannot use any of the indexes that Quartz's script creates.",
            "Java 版 Quartz 以 numeric 类型绑定触发时间，PostgreSQL 只能逐行转换 NEXT_FIRE_TIME，自带的索引全都用不上。";
        ScanOrBacklog = "undetermined" =>
            "This log cannot tell a missing index from a backlog of due triggers. Both make the poll read the whole table.",
            "仅凭这份日志无法区分是缺少索引，还是到期触发器积压：两者都会让轮询扫描全表。";
    }
}

sentences! {
    /// What tells the cause in a log.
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
    }

    enum PollSeen {
        Unindexed { table: String, triggers: u64 } =>
            "{table} has {triggers} trigger{triggers:#}, and no index that can serve the poll",
            "{table} 有 {triggers} 个触发器，却没有可供轮询使用的索引";
        CostlyWithIndex =>
            "Polls read much of the table, although the index that they need exists",
            "虽然有索引，轮询仍读取了表中大量的行";
        Lacks { columns: String } =>
            "No valid index has ({columns}).",
            "没有包含 ({columns}) 的有效索引。";
        Invisible { name: String } =>
            "The index {name} has the right columns, but is invisible.",
            "索引 {name} 的列是对的，但它不可见。";
        JavaTimes =>
            "Fire times are stored in milliseconds, so the client is Java.",
            "触发时间以毫秒存储，说明客户端是 Java 版。";
        IndexNow { at: At } =>
            "At {at} the poll's index existed.",
            "{at} 时轮询所需的索引是存在的。";
        Cheap { polls: u64, read: ReadPerCall, mean: Micros } =>
            "{polls} poll{polls:#} read {read} each and took {mean} on average",
            "{polls} 次轮询每次读取 {read}，平均耗时 {mean}";
        Small { triggers: u64 } =>
            "With {triggers} trigger{triggers:#}, the poll is cheap even without its index",
            "只有 {triggers} 个触发器，即使没有索引，轮询的开销也很小";
        Indexed { columns: String } =>
            "The index on ({columns}) that the poll needs exists",
            "轮询所需的 ({columns}) 索引已存在";
    }

    enum PollCaveat {
        NoIndex =>
            "the index that the poll needs is missing",
            "轮询缺少索引";
        CostlyPolls =>
            "polls were slow or read many rows during the snapshot",
            "快照期间轮询很慢或读取了大量的行";
        TableReadOften =>
            "something read the whole TRIGGERS table several times during the snapshot",
            "快照期间整张 TRIGGERS 表被读取了多次";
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
        AnalyzeTable { table: String } =>
            "Do not add an index. Refresh the statistics of {table} with ANALYZE, and take another snapshot. If the polls stay costly, spread the fire times.",
            "不要再加索引。用 ANALYZE 更新 {table} 的统计信息后重新采集快照；若轮询开销依然很大，请把触发时间错开。";
    }
}

pub const EXPECTED: Text = Text(
    "Each poll reads only the triggers that are due, however large the table grows.",
    "每次轮询只读取到期的触发器，与表的大小无关。",
);
pub const INDEX_NOT_USED: Text = Text(
    "The index exists and few triggers are due. Either the planner does not use the index, or many triggers come due within the poll's 30 s look-ahead.",
    "索引存在，到期的触发器也不多。要么是优化器没有使用该索引，要么是在轮询的 30 秒预取窗口内有大量触发器到期。",
);
