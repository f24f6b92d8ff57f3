//! From a statement's shape to its Quartz table and operation.

use super::columns::Columns as C;
use super::operations::Operation as Op;
use super::tables::Table;
use crate::sql::{Comparison, Shape, TableName, Verb};

/// The snapshot script's own statements have this word. They count all triggers, and are no fault of the application.
pub const SNAPSHOT_MARK: &str = "qrtz_digest_snapshot";
/// An alias in each check that reads a Quartz table. A DBA runs the checks that we suggest, and the next report must not blame them.
pub const CHECK_MARK: &str = "qrtz_digest_check";

/// A statement class on one of Quartz's tables.
#[derive(Clone, Debug)]
pub struct Statement {
    pub table: Table,
    /// The table as the statement names it.
    pub named: TableName,
    pub operation: Op,
    pub verb: Verb,
    /// The columns in any `WHERE`, join conditions aside.
    pub filtered: C,
    /// Those that have given values in every row that it reads, so that an index on them serves it.
    pub pinned: C,
    pub limits: bool,
    /// Quartz.NET names an index of the poll in `FORCE INDEX`.
    pub hints_poll_index: bool,
    /// The name of the index that the statement forces, in upper case.
    pub forced_index: Option<Box<str>>,
    /// The shape is Quartz 1.x's row lock, but an application's own lock table can look the same.
    pub needs_quartz_lock_name: bool,
}

impl Statement {
    /// The prefix with its schema, in lower case: `common.qrtz_`.
    pub fn prefix(&self) -> String {
        let mut prefix = self.named.folded().to_string();
        prefix.truncate(prefix.floor_char_boundary(prefix.len().saturating_sub(self.table.name().len())));
        prefix
    }
}

/// `prefixes` are those that the user named, in lower case.
pub fn classify(shape: &Shape, prefixes: &[String]) -> Option<Statement> {
    if shape.is_administration || shape.words.iter().any(|word| word == SNAPSHOT_MARK || word == CHECK_MARK) {
        return None;
    }
    let mentioned = C::named(&shape.words);
    let (named, table, needs_quartz_lock_name) = shape.target.iter().chain(&shape.tables).find_map(|named| {
        let readings = Table::readings(&named.name);
        let is_given = |prefix: &str| prefixes.iter().any(|given| given.rsplit('.').next() == Some(prefix));
        if let Some(&(_, table)) = readings.iter().find(|(prefix, _)| is_given(prefix)) {
            return Some((named, table, false));
        }
        let &(prefix, table) = readings.first()?;
        let is_certain = prefix.contains("qrtz")
            || mentioned.has(C::SCHED_NAME)
            || table.facts().telling.iter().any(|&columns| mentioned.has(columns));
        (is_certain || (table == Table::Locks && mentioned.has(C::LOCK_NAME))).then_some((named, table, !is_certain))
    })?;
    let filters = shape.predicates.iter().filter(|test| test.comparison != Comparison::Join);
    let pinned = C::named(&shape.pinned_columns(named));
    let forced_index = shape.words.iter().find(|word| word.contains("t_nft_st"));
    Some(Statement {
        table,
        named: named.clone(),
        operation: if shape.target.as_ref() == Some(named) {
            operation(shape, table, pinned)
        } else {
            Op::Unrecognised
        },
        verb: shape.verb,
        filtered: C::named(filters.map(|test| &test.column)),
        pinned,
        limits: shape.limits,
        hints_poll_index: forced_index.is_some(),
        forced_index: forced_index.map(|name| name.to_ascii_uppercase().into()),
        needs_quartz_lock_name,
    })
}

/// The columns that the outer statement filters on, SCHED_NAME aside.
struct Filter(C);

impl Filter {
    /// It tests all of `required`, and beyond those nothing but `optional`.
    fn is(&self, required: C, optional: C) -> bool {
        self.0.has(required) && required.and(optional).has(self.0)
    }

    fn within(&self, optional: C) -> bool {
        optional.has(self.0)
    }
}

fn operation(shape: &Shape, table: Table, pinned: C) -> Op {
    use Verb::{Delete, Insert, Select, Update};

    let outer = shape.predicates.iter().filter(|test| !test.in_subquery && test.comparison != Comparison::Join);
    let filter = Filter(C::named(outer.map(|test| &test.column)).without(C::SCHED_NAME));
    let by_key = filter.is(table.facts().key, C::NONE);
    match (table, shape.verb) {
        (_, Verb::Other) => Op::Unrecognised,
        (Table::Locks, Insert) => Op::LockInsert,
        (Table::Locks, Select) if shape.locks_rows => Op::RowLock,
        (Table::Locks, Update) => Op::RowLock,
        (Table::Locks, _) => Op::Unrecognised,
        (Table::SchedulerState, Select) => Op::ClusterStateRead,
        (Table::SchedulerState, Delete) => Op::ClusterNodeDelete,
        (Table::SchedulerState, _) => Op::ClusterCheckin,
        (Table::FiredTriggers, _) => on_fired_triggers(shape, &filter),
        (_, Delete) if filter.within(C::NONE) => Op::ClearAll,
        (Table::Calendars, _) => Op::Calendar,
        (Table::PausedTriggerGroups | Table::PausedJobGroups, _) => Op::PausedGroup,
        (Table::JobListeners | Table::TriggerListeners, _) => Op::Listener,
        (Table::Triggers, Select) => reading_triggers(shape, &filter, pinned),
        (Table::Triggers, Insert) => Op::TriggerInsert,
        (Table::Triggers, Update) => updating_triggers(shape, &filter),
        (Table::Triggers, Delete) if by_key => Op::TriggerDelete,
        (Table::JobDetails, Select) if is_listing(shape) && filter.within(C::JOB_KEY) => Op::ListJobs,
        (Table::JobDetails, Select) if by_key => Op::JobRead,
        (Table::JobDetails, Select) if filter.within(C::JOB_GROUP.and(C::IS_VOLATILE)) => Op::ListJobs,
        (Table::JobDetails, Update) if by_key && C::named(&shape.assigned) == C::JOB_DATA => Op::JobDataUpdate,
        (Table::JobDetails, verb) if by_key || verb == Insert => Op::JobWrite,
        (_, Select) if by_key => Op::TriggerDetailRead,
        (_, verb) if by_key || verb == Insert => Op::TriggerDetailWrite,
        _ => Op::Unrecognised,
    }
}

/// Quartz.NET 4 lists by any mix of filters. Unlike a read by key, a listing has `LIKE ... ESCAPE` or is cut into pages.
fn is_listing(shape: &Shape) -> bool {
    shape.offsets || shape.words.iter().any(|word| word == "escape")
}

fn reading_triggers(shape: &Shape, filter: &Filter, pinned: C) -> Op {
    const PLACEMENT: C = C::EXECUTION_GROUP.and(C::PREFERRED_NODE).and(C::PREFERRED_NODE_AUTO);
    let tests =
        |column: &'static str| shape.predicates.iter().filter(move |test| test.column == column && !test.in_subquery);
    let bounds_fire_time = |comparison| tests("next_fire_time").any(|test| test.comparison == comparison);
    let joins_job = shape.tables.get(1).is_some_and(|table| table.name.ends_with("job_details"));

    let polling_extras = C::MISFIRE_INSTR.and(C::TRIGGER_GROUP).and(C::JOB_CLASS_NAME).and(PLACEMENT);
    // An application can test the same columns in a way that the poll's index does not serve.
    if filter.is(C::TRIGGER_STATE.and(C::NEXT_FIRE_TIME), polling_extras) && pinned.has(C::TRIGGER_STATE) {
        // The misfire shapes have no lower bound. They test MISFIRE_INSTR or, in 1.8, two states.
        let seeks_misfires = !bounds_fire_time(Comparison::Above)
            && (filter.0.has(C::MISFIRE_INSTR) || tests("trigger_state").count() > 1);
        return match (seeks_misfires, shape.counts) {
            (true, true) => Op::MisfireCount,
            (true, false) => Op::MisfireScan,
            (false, false) => Op::AcquireTriggers,
            (false, true) => Op::Unrecognised,
        };
    }
    let is_listable = filter.within(C::TRIGGER_KEY.and(C::JOB_KEY).and(C::CALENDAR_NAME).and(C::TRIGGER_STATE));
    match () {
        () if is_listable && is_listing(shape) && !filter.0.has(C::JOB_GROUP) => Op::ListTriggers,
        () if filter.is(C::TRIGGER_KEY, C::NONE) && joins_job => Op::JobForTrigger,
        () if filter.is(C::TRIGGER_KEY, C::NONE) => Op::TriggerRead,
        () if filter.is(C::JOB_KEY, C::NONE) => Op::TriggersForJob,
        () if is_listable && filter.0.has(C::JOB_KEY) && (is_listing(shape) || shape.counts) => Op::TriggersForJob,
        () if is_listable && shape.counts && filter.0 != C::NONE && !filter.0.has(C::JOB_GROUP) => Op::ListTriggers,
        () if filter.is(C::TRIGGER_STATE, C::NONE) => Op::TriggersByState,
        () if shape.predicates.is_empty() && shape.has_where => Op::SchemaProbe,
        () if filter.within(C::TRIGGER_GROUP.and(C::CALENDAR_NAME).and(C::IS_VOLATILE)) => Op::ListTriggers,
        () => Op::Unrecognised,
    }
}

fn updating_triggers(shape: &Shape, filter: &Filter) -> Op {
    let sets_state_only = C::named(&shape.assigned) == C::TRIGGER_STATE;
    let by_key = filter
        .is(C::TRIGGER_KEY, C::TRIGGER_STATE.and(C::NEXT_FIRE_TIME).and(C::PREFERRED_NODE).and(C::PREFERRED_NODE_AUTO));
    match sets_state_only {
        true if by_key => Op::TriggerStateUpdate,
        true if filter.is(C::JOB_KEY, C::TRIGGER_STATE) => Op::JobTriggersStateUpdate,
        true if filter.is(C::TRIGGER_GROUP, C::TRIGGER_STATE) => Op::GroupStateUpdate,
        true if filter.is(C::TRIGGER_STATE, C::NONE) => Op::RecoverStates,
        false if by_key => Op::TriggerUpdate,
        false if filter.is(C::PREFERRED_NODE, C::PREFERRED_NODE_AUTO) => Op::NodeRelease,
        _ => Op::Unrecognised,
    }
}

fn on_fired_triggers(shape: &Shape, filter: &Filter) -> Op {
    let by_instance = C::INSTANCE_NAME.and(C::REQUESTS_RECOVERY).and(C::IS_VOLATILE);
    let is_listable = filter.within(C::TRIGGER_KEY.and(C::JOB_KEY).and(C::INSTANCE_NAME).and(C::STATE));
    match shape.verb {
        Verb::Insert => Op::FiredInsert,
        Verb::Update if filter.is(C::ENTRY_ID, C::NONE) => Op::FiredUpdate,
        Verb::Delete if filter.is(C::ENTRY_ID, C::NONE) => Op::FiredDelete,
        Verb::Delete if filter.within(by_instance.and(C::TRIGGER_KEY).and(C::JOB_KEY)) => Op::FiredPurge,
        Verb::Select if filter.is(C::JOB_GROUP, C::JOB_NAME.and(C::STATE)) => Op::FiredByJob,
        Verb::Select if filter.is(C::TRIGGER_GROUP, C::TRIGGER_NAME.and(C::STATE)) => Op::FiredByTrigger,
        Verb::Select if filter.within(by_instance) => Op::FiredByInstance,
        Verb::Select if is_listable && (is_listing(shape) || shape.counts) => Op::ListFirings,
        _ => Op::Unrecognised,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::engine::Engine;
    use crate::sql::normalise;

    fn classified(sql: &str, prefixes: &[String]) -> Option<Statement> {
        classify(&Shape::of(&normalise(sql.as_bytes(), Engine::MySql), Engine::MySql), prefixes)
    }

    #[test]
    fn knows_every_operation_under_any_prefix() {
        let mut seen = BTreeSet::new();
        for line in include_str!("../../tests/fixtures/operations.txt").lines().filter(|line| !line.starts_with('#')) {
            let (expected, template) = line.split_once(' ').unwrap();
            for prefix in ["QRTZ_", "common.sched_"] {
                let sql = template
                    .replace("{P}", prefix)
                    .replace("{S}", "SCHED_NAME = 'main'")
                    .replace("{TKEY}", "TRIGGER_NAME = ? AND TRIGGER_GROUP = ?")
                    .replace("{JKEY}", "JOB_NAME = ? AND JOB_GROUP = ?");
                let statement = classified(&sql, &[]).unwrap_or_else(|| panic!("not Quartz's: {sql}"));
                assert_eq!(statement.operation.id(), expected, "{sql}");
                assert_eq!(statement.prefix(), prefix.to_lowercase());
                seen.insert(statement.operation);
            }
        }
        assert_eq!(seen.into_iter().collect::<Vec<_>>(), Op::ALL);
    }

    #[test]
    fn a_name_that_only_looks_like_quartz_is_not_enough() {
        for sql in [
            "SELECT trigger_name FROM information_schema.TRIGGERS",
            "SELECT id FROM order_triggers WHERE state = 'WAITING'",
            "/* FROM QRTZ_TRIGGERS */ SELECT 'FROM QRTZ_TRIGGERS' FROM orders",
            "SELECT * FROM user_calendars WHERE calendar_name = 'a'",
        ] {
            assert!(classified(sql, &[]).is_none(), "{sql}");
        }
    }

    #[test]
    fn a_given_prefix_settles_an_ambiguous_name() {
        let statement = classified("SELECT 1 FROM my_cron_triggers", &["my_cron_".to_owned()]).unwrap();
        assert_eq!(statement.table, Table::Triggers);
    }
}
