//! Follows each costly family over its last runs: whether it has become much worse, and what came of its advice.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::advice::{self, AdvisedStatement, CauseId, Measured, ServerAdvice};
use crate::limits::MAX_FOLLOWED_FAMILIES;
use crate::measures::{DAY_US, SECOND_US};
use crate::sql::catalog::TablePath;
use crate::topology::Server;
use crate::wording::{brief, family_id_text, name};
use crate::workload::family::Family;

/// A family is compared with its last runs, so a bad night counts as usual for a week and is not told twice.
const KEPT_RUNS: usize = 7;
/// A monthly job is still known at its next run.
const KEPT_US: i64 = 40 * DAY_US;
/// A statement is much worse, or cured, once its rows or its time have changed by this factor.
const CHANGE_RATIO: f64 = 3.0;
/// From so many calls on, the median time is evidence. A rarer statement is judged by its rows where they are known.
const FREQUENT_CALLS: u64 = 5;
/// A regression is told if it adds at least this much time to the log.
const NOTABLE_US: f64 = SECOND_US as f64;
/// Advice is told if its statement takes at least this time and this part of the log's.
const WEIGHTY_US: u64 = 10 * SECOND_US as u64;
const WEIGHTY_PART: u64 = 10;
const QUOTED_CHARS: usize = 200;

/// One server's followed families. This is a stored format, as are the types that it holds.
#[derive(Clone, Serialize, Deserialize)]
pub struct FollowedServer {
    pub server: String,
    families: Vec<FollowedFamily>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct FollowedFamily {
    family_id: String,
    query: String,
    last_seen_us: Option<i64>,
    /// The oldest first.
    runs: Vec<Cost>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    advice: Option<GivenAdvice>,
}

/// What one call cost in one run.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cost {
    pub calls: u64,
    /// The median.
    pub time_us: u64,
    pub rows: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct GivenAdvice {
    cause: CauseId,
    before: Cost,
    expected_rows: Option<u64>,
    index: Option<GivenIndex>,
    is_told: bool,
    /// What was last said of it, so that it is said once.
    last_result: Option<FixResult>,
}

#[derive(Clone, Serialize, Deserialize)]
struct GivenIndex {
    database: Option<String>,
    schema: Option<String>,
    table: String,
    columns: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FixResult {
    Improved,
    /// The index is there, and the statement costs as much as before.
    Unchanged,
    /// It may be under the log's threshold now, or may not have run. `IndexBuilt` is the same with its index in place.
    NotLogged,
    IndexBuilt,
}

#[derive(Serialize)]
pub struct StatementEvent {
    pub server: String,
    pub family_id: String,
    pub query: String,
    #[serde(flatten)]
    pub kind: EventKind,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum EventKind {
    Regression { before: Cost, after: Cost },
    NewAdvice { cause: CauseId },
    AfterAdvice { result: FixResult, cause: CauseId, before: Cost, expected_rows: Option<u64>, after: Option<Cost> },
}

impl StatementEvent {
    /// A statement that is merely absent shows nothing.
    pub fn is_news(&self) -> bool {
        !matches!(self.kind, EventKind::AfterAdvice { result: FixResult::NotLogged, .. })
    }
}

impl Cost {
    fn of(family: &Family) -> Self {
        Self {
            calls: family.calls,
            time_us: family.percentiles.p50_us.unwrap_or_default(),
            rows: Measured::rows_read(&family.classes).map(|rows| rows.round() as u64),
        }
    }

    fn has_more_rows_than(&self, other: &Self) -> Option<bool> {
        Some(self.rows? as f64 >= CHANGE_RATIO * other.rows?.max(1) as f64)
    }

    fn takes_longer_than(&self, other: &Self) -> bool {
        self.time_us as f64 >= CHANGE_RATIO * other.time_us as f64
    }

    /// One slow call may only have met a busy server, so its time counts only without rows.
    fn is_far_above(&self, other: &Self) -> bool {
        let is_frequent = self.calls.min(other.calls) >= FREQUENT_CALLS;
        match self.has_more_rows_than(other) {
            Some(has_more) => {
                (has_more && self.time_us > other.time_us) || (is_frequent && self.takes_longer_than(other))
            }
            None => self.takes_longer_than(other),
        }
    }
}

pub struct Night<'a> {
    pub server: &'a Server,
    /// The server's families, the costliest first.
    pub families: &'a [&'a Family<'a>],
    pub advice: Option<&'a ServerAdvice<'a>>,
    /// The log's threshold has moved, so a quicker call of an earlier run says nothing of tonight's.
    pub incomparable_below_us: u64,
    /// New advice counts as told only if a notice can carry it.
    pub tells_advice: bool,
}

/// Returns what happened, and what the next run should know.
pub fn follow(earlier: Option<&FollowedServer>, night: &Night) -> (Vec<StatementEvent>, FollowedServer) {
    let server = name(&night.server.name);
    let mut known: BTreeMap<&str, &FollowedFamily> = earlier
        .iter()
        .flat_map(|earlier| &earlier.families)
        .map(|family| (family.family_id.as_str(), family))
        .collect();
    let advised = night.advice.iter().flat_map(|advice| &advice.statements);
    let advised: BTreeMap<u64, &AdvisedStatement> = advised.map(|statement| (statement.family_id, statement)).collect();
    let mut events = Vec::new();
    let mut families = Vec::new();
    let mut record = |family: FollowedFamily, kinds: Vec<EventKind>| {
        let event = |kind| StatementEvent {
            server: server.clone(),
            family_id: family.family_id.clone(),
            query: family.query.clone(),
            kind,
        };
        events.extend(kinds.into_iter().map(event));
        families.push(family);
    };
    let of_application =
        night.families.iter().filter(|family| family.calls > 0 && family.classes[0].is_application_sql());
    for (rank, family) in of_application.enumerate() {
        if rank >= MAX_FOLLOWED_FAMILIES && known.is_empty() {
            break;
        }
        let family_id = family_id_text(family.id);
        let before = known.remove(family_id.as_str());
        if rank < MAX_FOLLOWED_FAMILIES || before.is_some() {
            let mut followed = FollowedFamily {
                family_id,
                query: brief(&family.query(), QUOTED_CHARS),
                ..before.cloned().unwrap_or_default()
            };
            let kinds = followed.add_run(family, advised.get(&family.id).copied(), night);
            record(followed, kinds);
        }
    }
    let forgotten_before_us = night.server.last_record_us().map(|last_us| last_us.saturating_sub(KEPT_US));
    for mut absent in known
        .into_values()
        .filter(|family| family.last_seen_us.is_none_or(|us| Some(us) >= forgotten_before_us))
        .cloned()
    {
        let kinds = Vec::from_iter(absent.advice.as_mut().and_then(|advice| advice.judge_absence(night.server)));
        record(absent, kinds);
    }
    families.truncate(2 * MAX_FOLLOWED_FAMILIES);
    (events, FollowedServer { server, families })
}

impl FollowedFamily {
    fn add_run(&mut self, family: &Family, advised: Option<&AdvisedStatement>, night: &Night) -> Vec<EventKind> {
        let cost = Cost::of(family);
        let regression = self.regression(cost, night.incomparable_below_us);
        // A lower threshold lets in the quick calls, which is no cure.
        let advice = self
            .advice
            .as_mut()
            .filter(|advice| cost.time_us >= night.incomparable_below_us || advice.is_built(night.server));
        let result = advice.and_then(|advice| advice.judge(cost, night.server));
        let is_cured = matches!(result, Some(EventKind::AfterAdvice { result: FixResult::Improved, .. }));
        self.advice = self.advice.take().filter(|_| !is_cured);
        let new_advice = advised.and_then(|advised| self.take_advice(advised, cost, night));
        self.runs.push(cost);
        // After a cure, the slow runs are no longer what is usual.
        self.runs.drain(..self.runs.len().saturating_sub(if is_cured { 1 } else { KEPT_RUNS }));
        self.last_seen_us =
            family.classes.iter().filter_map(|class| class.sums.span.last()).max().or(self.last_seen_us);
        // A regression's notice has its advice already.
        let told = new_advice.filter(|_| regression.is_none());
        [regression, result, told].into_iter().flatten().collect()
    }

    fn regression(&self, after: Cost, incomparable_below_us: u64) -> Option<EventKind> {
        let before = *self.runs.last().filter(|before| before.time_us >= incomparable_below_us)?;
        let is_settled = self.runs.len() > 1 || before.calls >= FREQUENT_CALLS || before.rows.and(after.rows).is_some();
        let added_us = after.time_us.saturating_sub(before.time_us) as f64 * after.calls as f64;
        let is_worse = self.runs.iter().all(|run| after.is_far_above(run));
        (is_settled && is_worse && added_us >= NOTABLE_US).then_some(EventKind::Regression { before, after })
    }

    fn take_advice(&mut self, advised: &AdvisedStatement, cost: Cost, night: &Night) -> Option<EventKind> {
        let main = advised.explanations.first().filter(|main| main.cause.id() != CauseId::Undetermined)?;
        let cause = main.cause.id();
        let index = main.indexes.first().map(|index| GivenIndex {
            database: index.table.database.clone(),
            schema: index.table.schema.clone(),
            table: index.table.name.clone(),
            columns: index.keys.iter().flat_map(|key| key.term.columns()).cloned().collect(),
        });
        let same = self.advice.as_ref().filter(|given| given.cause == cause);
        let was_told = same.is_some_and(|given| given.is_told);
        let time_us = advised.measured.time_us;
        let is_weighty =
            time_us >= WEIGHTY_US && night.advice.is_some_and(|advice| time_us >= advice.total_us / WEIGHTY_PART);
        let is_news = is_weighty && night.tells_advice && !was_told;
        self.advice = Some(GivenAdvice {
            cause,
            before: cost,
            expected_rows: main.expected_rows.map(|rows| rows.round() as u64),
            index,
            is_told: was_told || is_news,
            last_result: same.and_then(|given| given.last_result).filter(|result| *result == FixResult::Unchanged),
        });
        is_news.then_some(EventKind::NewAdvice { cause })
    }
}

impl GivenAdvice {
    fn is_built(&self, server: &Server) -> bool {
        self.index.as_ref().zip(server.engine).is_some_and(|(index, engine)| {
            let path =
                TablePath { database: index.database.clone(), schema: index.schema.clone(), name: index.table.clone() };
            advice::has_index(&server.catalog, engine, &path, &index.columns)
        })
    }

    fn conclude(&mut self, result: FixResult, after: Option<Cost>) -> Option<EventKind> {
        let Self { cause, before, expected_rows, .. } = *self;
        (self.last_result.replace(result) != Some(result)).then_some(EventKind::AfterAdvice {
            result,
            cause,
            before,
            expected_rows,
            after,
        })
    }

    /// Waits come and go by themselves, and the number of calls is not a call's cost.
    fn is_about_one_call(&self) -> bool {
        !matches!(self.cause, CauseId::LockWait | CauseId::ManyCalls)
    }

    fn judge(&mut self, after: Cost, server: &Server) -> Option<EventKind> {
        let is_better = self.before.has_more_rows_than(&after).unwrap_or_else(|| self.before.takes_longer_than(&after));
        match (self.is_about_one_call(), is_better) {
            (true, true) => self.conclude(FixResult::Improved, Some(after)),
            (true, false) if self.is_built(server) => self.conclude(FixResult::Unchanged, Some(after)),
            _ => None,
        }
    }

    fn judge_absence(&mut self, server: &Server) -> Option<EventKind> {
        match self.is_built(server) {
            _ if server.parts.is_empty() || !self.is_about_one_call() => None,
            true => self.conclude(FixResult::IndexBuilt, None),
            false if self.before.calls >= FREQUENT_CALLS => self.conclude(FixResult::NotLogged, None),
            false => None,
        }
    }
}
