//! The page's small tables, as text. The CSV files have every row.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::diagnosis::POOL_PRESSURE;
use crate::lang::Text;
use crate::measures::Merge;
use crate::quartz::Statement;
use crate::report::model::document::Report;
use crate::report::model::words::{label, operation_word};
use crate::sources::slow_log::digest::{EventKind, EventSum};
use crate::wording::{brief, count, duration, join_present, percent};

const MAX_ROWS: usize = 10;
const QUERY_CHARS: usize = 200;
const LEAK: &str = "pool-pressure:leak";

/// The first column names the row, and the others are figures.
pub struct Listing {
    pub title: Text,
    pub file: &'static str,
    pub headings: Vec<Text>,
    pub rows: Vec<Row>,
    /// It takes the page's whole width, as a first column of SQL or of class names needs.
    pub is_wide: bool,
}

pub struct Row {
    pub name: String,
    /// Where it is, or a remark.
    pub place: String,
    pub figures: Vec<String>,
}

const TOTAL: Text = Text("Total", "总耗时");
const CALLS: Text = Text("Calls", "次数");
const SHARE: Text = Text("Share", "占比");
const ACCOUNT: Text = Text("Account", "账号");
const TABLE: Text = Text("Table", "表");
const PEAK: Text = Text("Peak", "峰值");
const STATEMENT: Text = Text("Statement", "语句");
const TASK: Text = Text("Task", "任务代码");
const JOB_CLASS: Text = Text("Job class", "任务类");
const NODE: Text = Text("Node", "节点");

fn listing(title: Text, file: &'static str, headings: &[Text], rows: impl Iterator<Item = Row>) -> Listing {
    let is_wide = [STATEMENT, TASK, JOB_CLASS, NODE].iter().any(|first| first.0 == headings[0].0);
    Listing { title, file, headings: headings.to_vec(), rows: rows.take(MAX_ROWS).collect(), is_wide }
}

fn row<const N: usize>(name: String, place: &[&str], figures: [String; N]) -> Row {
    Row { name, place: join_present(place, " · "), figures: figures.into() }
}

/// The listings that have rows.
pub fn listings(report: &Report) -> Vec<Listing> {
    let lang = report.wording.lang;
    let review = &report.review;
    let total_us = report.queries.total_us;
    let changes = report.query_changes.into_iter().flatten();
    let changes = changes.map(|change| row(brief(&change.query, QUERY_CHARS), &[&change.server], [change.text(lang)]));
    let families = report.top_families(MAX_ROWS).into_iter().map(|family| {
        let figures = [
            percent(family.total_time_us, total_us),
            duration(family.total_time_us),
            count(family.calls),
            count(family.classes),
        ];
        row(brief(&family.query, QUERY_CHARS), &[&family.server], figures)
    });
    let clients =
        review.clients.iter().filter(|usage| !usage.user.is_empty() || !usage.client.is_empty()).map(|usage| {
            let account =
                if usage.client.is_empty() { usage.user.clone() } else { format!("{}@{}", usage.user, usage.client) };
            let figures = [percent(usage.total_time_us, total_us), duration(usage.total_time_us), count(usage.calls)];
            row(account, &[&usage.server, &usage.database], figures)
        });
    let tables = review.tables.iter().map(|load| {
        let figures = [duration(load.total_time_us), count(load.reads), count(load.writes)];
        row(load.table.clone(), &[&load.server, &load.database], figures)
    });
    let is_unlogged = |server: &str| report.log_misses(server, POOL_PRESSURE);
    let pools = report.clients.iter().filter(|client| !is_unlogged(&client.server)).map(|level| {
        let client = if level.client.is_empty() { lang.pick("not logged", "未记录") } else { &level.client };
        let place: [&str; 4] = [&level.server, &level.database, level.main_operation, &level.peak_at];
        row(client.to_owned(), &place, [format!("{:.2}", level.peak_connections)])
    });
    let mut sampled: Vec<_> = report.pools.iter().collect();
    sampled.sort_by(|a, b| b.mean_in_use.total_cmp(&a.mean_in_use));
    let sampled = sampled.into_iter().map(|pool| {
        let figures = [pool.open.to_string(), format!("{:.2}", pool.mean_in_use), pool.peak_in_use.to_string()];
        let remark = if pool.runs_quartz { "Quartz" } else { "" };
        let has_leak = report.problems().any(|finding| finding.server == pool.server && finding.label() == LEAK);
        let caveat = if has_leak {
            lang.pick("a leaked connection looks idle here", "泄漏的连接在这里显示为空闲")
        } else {
            ""
        };
        row(format!("{}@{}", pool.user, pool.client), &[&pool.server, remark, caveat], figures)
    });
    let mut all = vec![
        tasks(report),
        jobs(report),
        nodes(report),
        listing(label::QUERY_CHANGES, "query_changes.csv", &[STATEMENT, label::CHANGE], changes),
        listing(
            Text(
                "Costliest families: statements that differ only in generated names count as one",
                "总耗时最多的语句族：仅分表名等生成的名称不同的语句合并统计",
            ),
            "families.csv",
            &[STATEMENT, SHARE, TOTAL, CALLS, Text("Variants", "变体数")],
            families,
        ),
        listing(Text("Users and hosts", "用户和主机"), "clients.csv", &[ACCOUNT, SHARE, TOTAL, CALLS], clients),
        listing(
            Text("Busiest tables", "最繁忙的表"),
            "table_load.csv",
            &[TABLE, TOTAL, Text("Reads", "读"), Text("Writes", "写")],
            tables,
        ),
        listing(
            Text("Events", "事件"),
            "events.csv",
            &[Text("Kind", "类型"), Text("Count", "次数"), Text("Total", "合计")],
            events(report),
        ),
        listing(
            Text("Quartz's time by operation", "Quartz 耗时：按操作"),
            "queries.csv",
            &[Text("Operation", "操作"), SHARE, TOTAL, CALLS],
            quartz(report, |query| (operation_word(query.operation, lang), None)),
        ),
        listing(
            Text("Quartz's time by table", "Quartz 耗时：按表"),
            "tables.csv",
            &[TABLE, SHARE, TOTAL, CALLS],
            quartz(report, |query| (query.table.name().to_owned(), query.table.facts().handbook_pool_impact)),
        ),
        listing(
            Text("Connection pools during the snapshot", "快照期间的连接池水位"),
            "pools.csv",
            &[ACCOUNT, Text("Open", "已建立"), Text("In use", "平均使用"), PEAK],
            sampled,
        ),
        listing(
            Text("Quartz's pool level by client host, a lower bound", "各客户端主机上 Quartz 的连接池水位（下限）"),
            "timeline.csv",
            &[Text("Client", "客户端"), PEAK],
            pools,
        ),
    ];
    all.retain(|listing| !listing.rows.is_empty());
    all
}

const RUNNING: Text = Text("Running", "执行中");
const OLDEST: Text = Text("Oldest", "最长已运行");

fn jobs(report: &Report) -> Listing {
    let rows = report.jobs.iter().map(|job| {
        let place: [&str; 4] = [&job.of.server, &job.of.database, &job.of.scheduler, &job.nodes.join(", ")];
        let oldest = job.oldest_running_us.map(duration).unwrap_or_default();
        let [running, in_error, failures, triggers] = [
            ("running", job.running),
            ("in_error", job.in_error),
            ("failures", job.failures),
            ("triggers", job.triggers),
        ]
        .map(|(column, number)| {
            let sign = if job.lower_bounds.contains(&column) { "≥ " } else { "" };
            number.map(|number| format!("{sign}{}", count(number))).unwrap_or_default()
        });
        row(job.job_class.clone(), &place, [running, oldest, in_error, failures, triggers])
    });
    let headings = [
        JOB_CLASS,
        RUNNING,
        OLDEST,
        Text("In ERROR", "ERROR 状态"),
        Text("Failures", "失败次数"),
        Text("Triggers", "触发器"),
    ];
    listing(Text("Jobs", "任务"), "jobs.csv", &headings, rows)
}

fn tasks(report: &Report) -> Listing {
    let rows = report.tasks.iter().filter(|task| task.tells_more_than_its_class).map(|task| {
        let counts = [task.runs, task.failures, task.skipped].map(|number| number.map(count));
        let [runs, failures, skipped] = counts.map(Option::unwrap_or_default);
        let [p95, running] = [task.p95_us, task.running_us].map(|us| us.map(duration).unwrap_or_default());
        let wait = task.wait.map_or("", |wait| wait.text().get(report.wording.lang)).to_owned();
        let place: [&str; 3] = [&task.of.server, &task.of.scheduler, task.line.as_deref().unwrap_or_default()];
        let name = if task.task.is_empty() { &task.job_class } else { &task.task };
        row(name.clone(), &place, [runs, failures, skipped, p95, running, wait])
    });
    let headings = [
        TASK,
        Text("Runs", "执行次数"),
        Text("Failures", "失败次数"),
        Text("Skipped", "被跳过"),
        Text("p95", "p95"),
        Text("Running for", "已运行"),
        Text("Waits for", "正在等待"),
    ];
    listing(Text("Tasks", "各任务的执行情况"), "tasks.csv", &headings, rows)
}

fn nodes(report: &Report) -> Listing {
    let rows = report.nodes.iter().map(|node| {
        let figures = [
            node.running.map(count),
            node.oldest_running_us.map(duration),
            node.checkin_age_us.map(duration),
            node.pool_timeouts.map(count),
        ];
        row(
            node.node.clone(),
            &[&node.of.server, &node.of.database, &node.of.scheduler],
            figures.map(Option::unwrap_or_default),
        )
    });
    let headings =
        [NODE, RUNNING, OLDEST, Text("Since its check-in", "距上次心跳"), Text("Pool timeouts", "连接池超时")];
    listing(Text("Scheduler nodes", "调度器节点"), "nodes.csv", &headings, rows)
}

fn events(report: &Report) -> impl Iterator<Item = Row> {
    let mut sums = BTreeMap::<_, EventSum>::new();
    for event in report.review.events.iter().filter(|event| event.kind != EventKind::DeadlockOtherSide) {
        sums.entry((event.kind, &event.server)).or_default().merge(&event.sum);
    }
    sums.into_iter().map(|((kind, server), EventSum { count: number, time_us, bytes, .. })| {
        let total = match (bytes, time_us) {
            (0, 0) => String::new(),
            (0, time_us) => duration(time_us),
            (bytes, _) => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
        };
        row(event_name(kind).get(report.wording.lang).to_owned(), &[server], [count(number), total])
    })
}

fn event_name(kind: EventKind) -> Text {
    match kind {
        EventKind::Deadlock | EventKind::DeadlockOtherSide => Text("Deadlocks", "死锁"),
        EventKind::LockTimeout => Text("Lock timeouts", "锁超时"),
        EventKind::SerializationFailure => Text("Serialization failures", "串行化冲突"),
        EventKind::Cancelled => Text("Cancelled statements", "被取消的语句"),
        EventKind::RefusedConnection => Text("Refused connections", "被拒绝的连接"),
        EventKind::FailedLogin => Text("Failed logins", "登录失败"),
        EventKind::FailedCommit => Text("Failed commits", "提交失败"),
        EventKind::IdleInTransactionTimeout => Text("Idle-in-transaction timeouts", "事务空闲超时"),
        EventKind::Crash => Text("Server crashes", "数据库崩溃"),
        EventKind::CrashRecovery => Text("Crash recoveries", "崩溃恢复"),
        EventKind::LockWait => Text("Lock waits", "锁等待"),
        EventKind::TemporaryFile => Text("Temporary files", "临时文件"),
        EventKind::TemporaryTable => Text("Temporary tables on disk", "磁盘临时表"),
        EventKind::Checkpoint => Text("Checkpoints", "检查点"),
        EventKind::Autovacuum => Text("Autovacuum runs", "自动清理"),
        EventKind::Autoanalyze => Text("Autoanalyze runs", "自动分析"),
    }
}

/// `key` gives a row's name and its usual load on the pool, which is not a measurement of this log.
fn quartz(report: &Report, key: impl Fn(&Statement) -> (String, Option<&'static str>)) -> impl Iterator<Item = Row> {
    let mut sums = BTreeMap::<_, (u64, u64)>::new();
    for (class, statement) in
        report.queries.entries.iter().filter_map(|entry| Some((entry.class, entry.class.statement()?)))
    {
        let (calls, time_us) = sums.entry(key(statement)).or_default();
        *calls += class.sums.calls;
        *time_us = time_us.saturating_add(class.sums.time_us);
    }
    let total_us = sums.values().map(|(_, time_us)| *time_us).fold(0, u64::saturating_add);
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|(_, (_, time_us))| Reverse(*time_us));
    sums.into_iter().map(move |((name, impact), (calls, time_us))| {
        let rating = impact.map_or("", |impact| {
            match impact {
                "high" => Text("usual load on the pool: high", "对连接池的一般影响：高"),
                "medium" => Text("usual load on the pool: medium", "对连接池的一般影响：中"),
                _ => Text("usual load on the pool: low", "对连接池的一般影响：低"),
            }
            .get(report.wording.lang)
        });
        row(name, &[rating], [percent(time_us, total_us), duration(time_us), count(calls)])
    })
}
