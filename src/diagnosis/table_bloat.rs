use super::cause::Cause;
use super::evidence::Evidence;
use super::finding::{Confidence, Figure, Finding, Outcome};
use super::inspection::{Examination, micros};
use super::rule::Rule;
use super::sentences::boxed;
use super::sentences::schedulers::{Bloat, BloatRemedy};
use super::sentences::snapshots::Reservation;
use super::sql::repairs;
use crate::engine::Engine;
use crate::lang::Text;
use crate::quartz::Table;
use crate::sources::snapshot::{Horizon, HorizonKind, TableUsage};

pub static RULE: Rule = Rule {
    id: "table-bloat",
    title: Text("Dead rows are slowing Quartz's tables", "死元组拖慢了 Quartz 的表"),
    detects: Text(
        "In a snapshot of PostgreSQL: one of Quartz's tables has 10,000 dead rows or more, at least half as many as live ones, and vacuum is not keeping up. It names the transaction or replication slot that holds vacuum back.",
        "PostgreSQL 的快照显示：Quartz 的某张表有一万个以上的死元组，达到存活行数的一半以上，而 vacuum 没有及时清理。报告会指出阻碍 vacuum 的事务或复制槽。",
    ),
    hurts: Text(
        "Each firing leaves dead rows at the very place where the next poll starts, so polls get slower although the index is used.",
        "每次触发留下的死元组正好位于下一次轮询的起点，因此即使用上了索引，轮询也会越来越慢。",
    ),
    remedy: Text(
        "End the transaction or replication slot that holds vacuum back, and then vacuum the table. Do not use VACUUM FULL while Quartz runs: it locks the table.",
        "先结束阻碍 vacuum 的事务，再对该表执行 VACUUM。Quartz 运行期间不要使用 VACUUM FULL：它会锁表。",
    ),
    causes: &[Cause::VacuumHeldBack, Cause::NotVacuumed],
};

/// Reading this many dead rows takes about a millisecond, which is more than all of a healthy poll.
const LEAST_DEAD_ROWS: u64 = 10_000;
/// Autovacuum starts at a fifth of the live rows, so by half it is late.
const LIVE_PER_DEAD: u64 = 2;
/// Autovacuum looks once a minute. A busy table gathers dead rows between two visits, and that is no problem.
const VACUUM_DUE_MS: i64 = 180_000;
/// An ordinary statement or transaction ends before autovacuum's next visit.
const OLD_TRANSACTION_MS: i64 = 60_000;
/// The same where its start is hidden, or it is a slot: a busy Quartz runs about this many transactions in that minute.
const OLD_TRANSACTIONS_AGO: i64 = 10_000;

pub fn check(evidence: &Evidence) -> Outcome {
    let mut outcome = Outcome::default();
    for exam in Examination::newest(&RULE, &evidence.sets).filter(|exam| exam.set.engine == Engine::Postgres) {
        let (snapshot, usage) = (exam.seen.snapshot, &exam.seen.tables.usage);
        let mut bloated: Vec<_> = usage.iter().filter(|(_, usage)| is_bloated(usage)).collect();
        bloated.sort_by_key(|(_, usage)| std::cmp::Reverse(usage.dead_rows));
        let most = usage.values().map(|usage| usage.dead_rows).max().unwrap_or(0);
        let reservation = match () {
            () if snapshot.server.is_read_only => Some(Reservation::ReadOnly),
            () if usage.is_empty() || snapshot.setting("track_counts") == Some("off") => {
                Some(Reservation::NoStatistics)
            }
            () => None,
        };
        let health = exam.health(Bloat::FewDeadRows { dead: most }, vec![figure(most)]);
        exam.conclude(&mut outcome, Vec::from_iter(finding(&exam, &bloated)), reservation, health);
    }
    outcome
}

fn figure(dead_rows: u64) -> Figure {
    Figure { measure: "dead_rows", value: dead_rows as f64 }
}

fn is_bloated(usage: &TableUsage) -> bool {
    usage.dead_rows >= LEAST_DEAD_ROWS.max(usage.live_rows / LIVE_PER_DEAD)
}

fn finding(exam: &Examination, bloated: &[(&Table, &TableUsage)]) -> Option<Finding> {
    let (set, snapshot, &(&table, usage)) = (exam.set, exam.seen.snapshot, bloated.first()?);
    // A vacuum that ran while the transaction was open, and left the dead rows, is proof.
    let outlasted_vacuum =
        |holder: &Horizon| holder.open_ms.zip(usage.vacuumed_ms_ago).is_some_and(|(open, ago)| open > ago);
    let is_old = |holder: &&Horizon| match holder.open_ms {
        Some(open_ms) => open_ms >= OLD_TRANSACTION_MS || outlasted_vacuum(holder),
        None => holder.transactions_ago >= OLD_TRANSACTIONS_AGO,
    };
    let holder = snapshot.horizon.iter().find(is_old);
    let is_off = usage.skips_autovacuum || snapshot.setting("autovacuum") == Some("off");
    let (cause, is_sure, remedy) = match holder {
        Some(holder) if holder.kind == HorizonKind::Slot => (Cause::VacuumHeldBack, false, BloatRemedy::AdvanceSlot),
        Some(holder) => (Cause::VacuumHeldBack, outlasted_vacuum(holder), BloatRemedy::EndTransaction),
        None if is_off => (Cause::NotVacuumed, true, BloatRemedy::TurnOn),
        None if usage.vacuumed_ms_ago.is_some_and(|ago| ago < VACUUM_DUE_MS) => return None,
        None => (Cause::NotVacuumed, false, BloatRemedy::VacuumSooner),
    };
    let vacuumed = usage.vacuumed_ms_ago.map_or(Bloat::NeverVacuumed, |ago| Bloat::Vacuumed { ago: micros(ago) });
    let others =
        bloated[1..].iter().map(|(table, usage)| Bloat::Also { table: set.shown_name(**table), dead: usage.dead_rows });
    let facts = holder
        .or(snapshot.horizon.first())
        .map(described)
        .into_iter()
        .chain([vacuumed])
        .chain(is_off.then_some(Bloat::AutovacuumOff))
        .chain(others);
    let summary = Bloat::DeadRows { table: set.shown_name(table), dead: usage.dead_rows, live: usage.live_rows };
    Some(Finding {
        confidence: if is_sure { Confidence::Confirmed } else { Confidence::Likely },
        table: Some(table),
        figures: vec![figure(usage.dead_rows)],
        evidence: facts.map(|fact| exam.seen.saw(fact)).collect(),
        remedy: vec![boxed(remedy)],
        expected: Some(Text(
            "In the result of the check SQL, n_dead_tup falls to a fraction of n_live_tup.",
            "检查 SQL 中的 n_dead_tup 降到远小于 n_live_tup。",
        )),
        check_sql: repairs::list_dead_rows(set, table),
        fixes: Vec::from_iter(repairs::vacuum(set, bloated.iter().map(|(table, _)| **table))),
        ..exam.finding(Some(cause), None, summary)
    })
}

fn described(holder: &Horizon) -> Bloat {
    let (id, transactions) = (holder.id.clone(), holder.transactions_ago.max(0).unsigned_abs());
    let account = [&holder.user, &holder.host].into_iter().flatten().cloned().collect::<Vec<_>>().join("@");
    match (holder.kind, holder.open_ms) {
        (HorizonKind::Slot, _) => Bloat::Slot { id, transactions },
        (HorizonKind::Prepared, open_ms) => Bloat::Prepared { id, account, open: micros(open_ms.unwrap_or(0)) },
        (HorizonKind::Session, Some(open_ms)) => Bloat::Session { id, account, open: micros(open_ms) },
        (HorizonKind::Session, None) => Bloat::SessionOfUnknownAge { id, account, transactions },
    }
}
