//! Which rule a statement belongs to, and the index that would serve it.

use super::text::{EXPECTED, Filter, ScanFact, ScanRemedy};
use crate::diagnosis::prelude::*;
use crate::quartz::Columns;

/// Fewer scans than this are someone at a console, and no reason to carry an index.
pub const LEAST_REPEATS: u64 = 3;

impl Filter {
    pub fn of(statement: &Statement) -> Self {
        let filtered = statement.filtered;
        match statement.table {
            _ if filtered.has(Columns::JOB_DATA) => Self::JobData,
            Table::CronTriggers if filtered.has(Columns::CRON_EXPRESSION) => Self::CronExpression,
            Table::JobDetails | Table::Triggers | Table::FiredTriggers
                if filtered.has(Columns::JOB_GROUP) && !filtered.has(Columns::JOB_NAME) =>
            {
                Self::JobGroup
            }
            _ => Self::Other,
        }
    }
}

/// The index that would serve a statement: the shipped one that Quartz relies on, or one on the column that it tests.
pub fn wanted_index(statement: &Statement) -> Option<IndexSpec> {
    let columns = match (Filter::of(statement), statement.operation) {
        (Filter::JobData, _) => return None,
        (Filter::JobGroup, _) => Columns::JOB_GROUP,
        (Filter::CronExpression, _) => Columns::CRON_EXPRESSION,
        (_, Operation::TriggersForJob | Operation::JobTriggersStateUpdate | Operation::FiredByJob) => Columns::JOB_KEY,
        (_, Operation::FiredByTrigger) => Columns::TRIGGER_KEY,
        (_, Operation::FiredByInstance | Operation::FiredPurge) => Columns::INSTANCE_NAME,
        (_, Operation::ListTriggers) if statement.filtered.has(Columns::CALENDAR_NAME) => Columns::CALENDAR_NAME,
        (_, Operation::ListTriggers | Operation::GroupStateUpdate) => Columns::TRIGGER_GROUP,
        _ => return None,
    };
    let after_sched_name = statement.pinned.has(Columns::SCHED_NAME);
    statement.pinned.has(columns).then(|| IndexSpec { after_sched_name, ..IndexSpec::on(columns) })
}

/// The column that gives a statement its rule, if the statement tests it in a way that an index may not serve.
fn unserved_column(statement: &Statement) -> Option<&'static str> {
    let column = match Filter::of(statement) {
        Filter::JobGroup => Columns::JOB_GROUP,
        Filter::CronExpression => Columns::CRON_EXPRESSION,
        Filter::JobData | Filter::Other => return None,
    };
    column.without(statement.pinned).names().next()
}

pub fn offer_indexes(finding: &mut Finding, mut repeated: Vec<&Statement>, set: &TableSet) {
    let mut offered = Vec::new();
    let mut remedy = Vec::new();
    // An index that does not lead with SCHED_NAME serves statements with and without it, so those come first.
    repeated.sort_by_key(|statement| statement.pinned.has(Columns::SCHED_NAME));
    let unserved = repeated.iter().find_map(|statement| unserved_column(statement));
    for statement in repeated {
        let table = statement.table;
        let Some(index) = wanted_index(statement).filter(|index| !offered.contains(&(table, index.equal))) else {
            continue;
        };
        offered.push((table, index.equal));
        let columns = index.column_list();
        let fit = set.fit(table, &index);
        if fit.is_some_and(|fit| fit != Fit::Serves) {
            let lack = ScanFact::NoIndex { table: set.shown_name(table), columns: columns.clone() };
            finding.evidence.push(set.in_schema(lack));
        }
        remedy.push(match fit {
            Some(Fit::Serves) => boxed(ScanRemedy::Analyze { list: columns }),
            _ => advice::add_index(set, table, &index),
        });
        finding.fixes.extend(ddl::add_index(set, table, &index));
    }
    remedy.extend(unserved.map(|column| boxed(ScanRemedy::Rewrite { column })));
    if !finding.fixes.is_empty() {
        finding.expected = Some(EXPECTED);
    }
    if !remedy.is_empty() {
        finding.remedy = remedy;
    }
}
