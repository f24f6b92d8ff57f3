//! Quartz's tables.

use std::sync::LazyLock;

use regex::Regex;

use super::columns::Columns as C;
use crate::lang::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Table {
    JobDetails,
    Triggers,
    CronTriggers,
    SimpleTriggers,
    SimpropTriggers,
    BlobTriggers,
    FiredTriggers,
    SchedulerState,
    Locks,
    Calendars,
    PausedTriggerGroups,
    JobListeners,
    TriggerListeners,
    PausedJobGroups,
}

pub struct TableFacts {
    pub table: Table,
    /// The name without its prefix.
    pub name: &'static str,
    /// The primary key, after SCHED_NAME.
    pub key: C,
    /// Any one of these sets shows the table to be Quartz's, where neither its prefix nor SCHED_NAME does.
    pub telling: &'static [C],
    pub parent: Option<Table>,
    /// The load that it usually puts on the connection pool, as a rule of thumb.
    pub handbook_pool_impact: Option<&'static str>,
    pub role: Text,
}

const fn detail(table: Table, name: &'static str, role: Text) -> TableFacts {
    let key = C::TRIGGER_KEY;
    let parent = Some(Table::Triggers);
    TableFacts { table, name, key, telling: &[C::TRIGGER_GROUP], parent, handbook_pool_impact: None, role }
}

const fn standalone(table: Table, name: &'static str, key: C, telling: &'static [C], role: Text) -> TableFacts {
    TableFacts { table, name, key, telling, parent: None, handbook_pool_impact: None, role }
}

/// The entries are in the order of `Table`.
static FACTS: [TableFacts; 14] = [
    TableFacts {
        handbook_pool_impact: Some("low"),
        ..standalone(
            Table::JobDetails,
            "JOB_DETAILS",
            C::JOB_KEY,
            &[C::JOB_GROUP, C::JOB_CLASS_NAME, C::JOB_NAME.and(C::JOB_DATA)],
            Text(
                "One row for each job: its class, its flags, and its arguments in the JOB_DATA blob. Quartz reads it by key twice in each firing. No WHERE clause should filter on JOB_DATA.",
                "每个任务一行：任务类、各项标志，以及存放在 JOB_DATA 大字段里的参数。每次触发按主键读两次。JOB_DATA 不应出现在 WHERE 中。",
            ),
        )
    },
    TableFacts {
        table: Table::Triggers,
        name: "TRIGGERS",
        key: C::TRIGGER_KEY,
        telling: &[
            C::TRIGGER_GROUP,
            C::TRIGGER_STATE.and(C::NEXT_FIRE_TIME),
            C::TRIGGER_STATE.and(C::JOB_GROUP),
            C::TRIGGER_STATE.and(C::TRIGGER_NAME),
            C::MISFIRE_INSTR,
            C::MISFIRE_ORIG_FIRE_TIME,
        ],
        parent: Some(Table::JobDetails),
        handbook_pool_impact: Some("high"),
        role: Text(
            "One row for each trigger. Every node polls it on TRIGGER_STATE and NEXT_FIRE_TIME, and each firing updates it. The states are WAITING, ACQUIRED, BLOCKED, PAUSED, PAUSED_BLOCKED, COMPLETE and ERROR.",
            "每个触发器一行。所有节点都按 TRIGGER_STATE 和 NEXT_FIRE_TIME 轮询此表，每次触发都会更新它。状态有 WAITING、ACQUIRED、BLOCKED、PAUSED、PAUSED_BLOCKED、COMPLETE 和 ERROR。",
        ),
    },
    TableFacts {
        telling: &[C::TRIGGER_GROUP, C::CRON_EXPRESSION],
        handbook_pool_impact: Some("low"),
        ..detail(
            Table::CronTriggers,
            "CRON_TRIGGERS",
            Text(
                "The CRON_EXPRESSION and time zone of each cron trigger. Quartz uses only the primary key. An application that often filters on CRON_EXPRESSION needs an index of its own.",
                "每个 cron 触发器的 CRON_EXPRESSION 和时区。Quartz 只按主键访问；应用若频繁按 CRON_EXPRESSION 过滤，需要另建索引。",
            ),
        )
    },
    TableFacts {
        telling: &[C::TRIGGER_GROUP, C::TIMES_TRIGGERED],
        handbook_pool_impact: Some("medium"),
        ..detail(
            Table::SimpleTriggers,
            "SIMPLE_TRIGGERS",
            Text(
                "The interval and repeat count of each simple trigger. TIMES_TRIGGERED is updated at each firing.",
                "每个简单触发器的间隔和重复次数。每次触发都会更新 TIMES_TRIGGERED。",
            ),
        )
    },
    detail(
        Table::SimpropTriggers,
        "SIMPROP_TRIGGERS",
        Text(
            "The settings of calendar-interval and daily-interval triggers.",
            "日历间隔触发器和每日时间段触发器的设置。",
        ),
    ),
    detail(
        Table::BlobTriggers,
        "BLOB_TRIGGERS",
        Text("Triggers of custom types, serialised.", "序列化保存的自定义类型触发器。"),
    ),
    standalone(
        Table::FiredTriggers,
        "FIRED_TRIGGERS",
        C::ENTRY_ID,
        &[C::ENTRY_ID, C::INSTANCE_NAME, C::JOB_GROUP, C::TRIGGER_GROUP],
        Text(
            "One row for each firing that is acquired or running. It has about as many rows as the cluster has worker threads.",
            "每个已获取或正在执行的触发占一行，行数通常不超过集群的工作线程总数。",
        ),
    ),
    standalone(
        Table::SchedulerState,
        "SCHEDULER_STATE",
        C::INSTANCE_NAME,
        &[C::INSTANCE_NAME, C::LAST_CHECKIN_TIME],
        Text(
            "One row for each cluster node, with the time of its last check-in.",
            "每个集群节点一行，记录最近一次心跳的时间。",
        ),
    ),
    standalone(
        Table::Locks,
        "LOCKS",
        C::LOCK_NAME,
        &[],
        Text(
            "The rows TRIGGER_ACCESS and STATE_ACCESS, which nodes lock to take turns. Time spent on this table is lock wait, so no index can shorten it.",
            "只有 TRIGGER_ACCESS 和 STATE_ACCESS 两行，各节点靠行锁轮流工作。此表上的耗时都是在等持锁者，加索引没有用。",
        ),
    ),
    standalone(
        Table::Calendars,
        "CALENDARS",
        C::CALENDAR_NAME,
        &[],
        Text("Serialised calendars that exclude times from triggers.", "序列化保存的日历，用来排除不应触发的时间。"),
    ),
    standalone(
        Table::PausedTriggerGroups,
        "PAUSED_TRIGGER_GRPS",
        C::TRIGGER_GROUP,
        &[C::NONE],
        Text("The trigger groups that are paused.", "已暂停的触发器组。"),
    ),
    TableFacts {
        parent: Some(Table::JobDetails),
        ..standalone(
            Table::JobListeners,
            "JOB_LISTENERS",
            C::JOB_KEY.and(C::JOB_LISTENER),
            &[C::JOB_GROUP],
            Text("The listeners of each job. Quartz 1.x only.", "每个任务的监听器，仅 Quartz 1.x 使用。"),
        )
    },
    TableFacts {
        key: C::TRIGGER_KEY.and(C::TRIGGER_LISTENER),
        ..detail(
            Table::TriggerListeners,
            "TRIGGER_LISTENERS",
            Text("The listeners of each trigger. Quartz 1.x only.", "每个触发器的监听器，仅 Quartz 1.x 使用。"),
        )
    },
    standalone(
        Table::PausedJobGroups,
        "PAUSED_JOB_GRPS",
        C::JOB_GROUP,
        &[C::JOB_GROUP],
        Text("The names of paused job groups. Quartz.NET 4 only.", "已暂停的任务组的名称，仅 Quartz.NET 4 使用。"),
    ),
];

impl Table {
    pub fn all() -> impl Iterator<Item = Self> {
        FACTS.iter().map(|facts| facts.table)
    }

    pub fn facts(self) -> &'static TableFacts {
        &FACTS[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.facts().name
    }

    /// A quick test that spares most of an application's statements the classifier.
    pub fn is_mentioned_in(text: &str) -> bool {
        static NAMES: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!("(?i-u){}", Table::all().map(Table::name).collect::<Vec<_>>().join("|")))
                .expect("a valid pattern")
        });
        NAMES.is_match(text)
    }

    /// Every way to read `name` as a prefix and a Quartz table, longest table name first.
    pub fn readings(name: &str) -> Vec<(&str, Self)> {
        let reading = |table: Self| {
            let (prefix, suffix) = name.split_at_checked(name.len().checked_sub(table.name().len())?)?;
            suffix.eq_ignore_ascii_case(table.name()).then_some((prefix, table))
        };
        let mut readings: Vec<_> = Self::all().filter_map(reading).collect();
        readings.sort_by_key(|(prefix, _)| prefix.len());
        readings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn facts_are_in_the_order_of_the_enum() {
        assert!(Table::all().enumerate().all(|(index, table)| table as usize == index));
    }
}
