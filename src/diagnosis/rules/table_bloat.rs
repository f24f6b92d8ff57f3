use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::snapshot_context::{Inconclusive, SnapshotContext, SnapshotLimit};
use crate::diagnosis::sql::ddl::Target;
use crate::sources::snapshot::{Horizon, HorizonKind, TableUsage};

pub static RULE: Rule = Rule {
    id: "table-bloat",
    title: Text("Dead rows are slowing Quartz's tables", "死元组拖慢了 Quartz 的表"),
    detects: Text(
        "On PostgreSQL, one of Quartz's tables is full of dead rows, and vacuum is not keeping up.",
        "PostgreSQL 上，Quartz 的某张表积累了大量死元组，而 vacuum 没有及时清理。",
    ),
    thresholds: &[Threshold {
        source: Source::Snapshot,
        measure: Text("The dead rows of one table", "单张表的死元组数"),
        value: Text("10,000, and half as many as live ones", "一万个，且达到存活行数的一半"),
    }],
    notes: &[Text(
        "It names the transaction or replication slot that holds vacuum back.",
        "报告会指出阻碍 vacuum 的事务或复制槽。",
    )],
    example: Text(
        "qrtz_fired_triggers has 250,000 dead rows, and 12 live ones",
        "qrtz_fired_triggers 有 250,000 个死元组，存活的行只有 12 个",
    ),
    hurts: Text(
        "Each firing leaves dead rows at the very place where the next poll starts, so polls get slower although the index is used.",
        "每次触发留下的死元组正好位于下一次轮询的起点，因此即使用上了索引，轮询也会越来越慢。",
    ),
    remedy: Text(
        "End the transaction or replication slot that holds vacuum back, and then vacuum the table. Do not use VACUUM FULL while Quartz runs: it locks the table.",
        "先结束阻碍 vacuum 的事务，再对该表执行 VACUUM。Quartz 运行期间不要使用 VACUUM FULL：它会锁表。",
    ),
    causes: BloatCause::ALL,
    check_title: Some(Text("Vacuum keeps up with dead rows", "死元组得到及时清理")),
    only_on: Some(Engine::Postgres),
    checks: &[check],
    ..Rule::DEFAULTS
};

causes! {
    enum BloatCause {
        VacuumHeldBack = "vacuum-held-back" =>
            "An old transaction or replication slot may still need the dead rows, so vacuum cannot remove them.",
            "某个长事务或复制槽可能还需要这些死元组，vacuum 因此无法清理。";
        NotVacuumed = "not-vacuumed" =>
            "Autovacuum is off, or has not processed this table recently.",
            "autovacuum 已关闭，或近期没有处理过这张表。";
    }
}

sentences! {
    enum Bloat {
        DeadRows { table: String, dead: u64, live: u64 } =>
            "{table} has {dead} dead rows, and {live} live one{live:#}",
            "{table} 有 {dead} 个死元组，存活的行只有 {live} 个";
        Also { table: String, dead: u64 } =>
            "{table} has {dead} dead rows too.",
            "{table} 也有 {dead} 个死元组。";
        Session { id: String, account: String, open: Micros } =>
            "The oldest transaction is that of session {id} ({account}), open for {open}.",
            "最老的事务属于会话 {id}（{account}），已持续 {open}。";
        SessionOfUnknownAge { id: String, account: String, transactions: u64 } =>
            "Session {id} ({account}) holds vacuum back by {transactions} transaction{transactions:#}.",
            "会话 {id}（{account}）导致最近 {transactions} 个事务产生的死元组无法清理。";
        Prepared { id: String, account: String, open: Micros } =>
            "The prepared transaction {id} ({account}) has been open for {open}.",
            "两阶段事务 {id}（{account}）已持续 {open}。";
        Slot { id: String, transactions: u64 } =>
            "The replication slot {id} holds vacuum back by {transactions} transaction{transactions:#}.",
            "复制槽 {id} 导致最近 {transactions} 个事务产生的死元组无法清理。";
        Vacuumed { ago: Micros } =>
            "The last vacuum was {ago} before the snapshot.",
            "最近一次 vacuum 是在 {ago} 之前。";
        NeverVacuumed =>
            "No vacuum is on record.",
            "没有 vacuum 记录。";
        AutovacuumOff =>
            "Autovacuum is off for this table.",
            "该表的 autovacuum 已关闭。";
        FewDeadRows { dead: u64 } =>
            "No table had more than {dead} dead row{dead:#}",
            "各表的死元组都不超过 {dead} 个";
    }

    enum BloatRemedy {
        EndTransaction =>
            "Ask the owner of that transaction to end it; killing it rolls its work back. Then run the fix SQL, a plain VACUUM that does not block reads or writes. idle_in_transaction_session_timeout keeps this from happening again.",
            "请事务的所有者结束它；强制终止会回滚其中的修改。然后执行修复 SQL：普通的 VACUUM，不会阻塞读写。设置 idle_in_transaction_session_timeout 可防止再次发生。";
        AdvanceSlot =>
            "End the long query on that slot's standby, or drop the slot if its standby has been retired. Then run the fix SQL, a plain VACUUM that does not block reads or writes.",
            "结束该复制槽对应备库上的长查询；若备库已永久下线，请删除该复制槽。然后执行修复 SQL：普通的 VACUUM，不会阻塞读写。";
        TurnOn =>
            "Run the fix SQL, a plain VACUUM that does not block reads or writes, and turn autovacuum on for the server and the table.",
            "执行修复 SQL（普通的 VACUUM，不会阻塞读写），并为服务器和该表开启 autovacuum。";
        VacuumSooner =>
            "Run the fix SQL, a plain VACUUM that does not block reads or writes. If the dead rows come back, check whether all autovacuum workers are busy with larger tables.",
            "执行修复 SQL：普通的 VACUUM，不会阻塞读写。若死元组再次堆积，请查看 autovacuum 进程是否都被更大的表占用。";
    }
}

const EXPECTED: Text = Text(
    "In the result of the check SQL, n_dead_tup falls to a fraction of n_live_tup.",
    "检查 SQL 中的 n_dead_tup 降到远小于 n_live_tup。",
);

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

fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for context in
        SnapshotContext::newest(&RULE, &evidence.sets).filter(|context| context.set.engine == Engine::Postgres)
    {
        let snapshot = context.view.snapshot;
        let usage = &context.view.tables.usage;
        let mut bloated: Vec<_> = usage.iter().filter(|(_, usage)| is_bloated(usage)).collect();
        bloated.sort_by_key(|(_, usage)| std::cmp::Reverse(usage.dead_rows));
        let most = usage.values().map(|usage| usage.dead_rows).max().unwrap_or(0);
        let inconclusive = match () {
            () if snapshot.server.is_read_only => Some(Inconclusive::unknown(SnapshotLimit::ReadOnly)),
            () if usage.is_empty() || snapshot.setting("track_counts") == Some("off") => {
                Some(Inconclusive::unknown(SnapshotLimit::NoStatistics))
            }
            () => None,
        };
        let proof = context.proof(Bloat::FewDeadRows { dead: most }, vec![figure(most)]);
        context.conclude(&mut claims, Vec::from_iter(finding(&context, &bloated)), inconclusive, proof);
    }
    claims
}

fn figure(dead_rows: u64) -> Figure {
    Figure { measure: Measure::DeadRows, value: dead_rows as f64 }
}

fn is_bloated(usage: &TableUsage) -> bool {
    usage.dead_rows >= LEAST_DEAD_ROWS.max(usage.live_rows / LIVE_PER_DEAD)
}

fn finding(context: &SnapshotContext, bloated: &[(&Table, &TableUsage)]) -> Option<Finding> {
    let set = context.set;
    let snapshot = context.view.snapshot;
    let &(&table, usage) = bloated.first()?;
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
        Some(holder) if holder.kind == HorizonKind::Slot => {
            (BloatCause::VacuumHeldBack, false, BloatRemedy::AdvanceSlot)
        }
        Some(holder) => (BloatCause::VacuumHeldBack, outlasted_vacuum(holder), BloatRemedy::EndTransaction),
        None if is_off => (BloatCause::NotVacuumed, true, BloatRemedy::TurnOn),
        None if usage.vacuumed_ms_ago.is_some_and(|ago| ago < VACUUM_DUE_MS) => return None,
        None => (BloatCause::NotVacuumed, false, BloatRemedy::VacuumSooner),
    };
    let vacuumed =
        usage.vacuumed_ms_ago.map_or(Bloat::NeverVacuumed, |ago| Bloat::Vacuumed { ago: Micros::from_ms(ago) });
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
        evidence: facts.map(|fact| context.view.saw(fact)).collect(),
        remedy: vec![boxed(remedy)],
        expected: Some(EXPECTED),
        check_sql: list_dead_rows(set, table),
        fixes: Vec::from_iter(vacuum(set, bloated.iter().map(|(table, _)| **table))),
        ..context.finding(Some(cause.cause()), None, summary)
    })
}

fn described(holder: &Horizon) -> Bloat {
    let id = holder.id.clone();
    let transactions = holder.transactions_ago.max(0).unsigned_abs();
    let account = [&holder.user, &holder.host].into_iter().flatten().cloned().collect::<Vec<_>>().join("@");
    match (holder.kind, holder.open_ms) {
        (HorizonKind::Slot, _) => Bloat::Slot { id, transactions },
        (HorizonKind::Prepared, open_ms) => {
            Bloat::Prepared { id, account, open: Micros::from_ms(open_ms.unwrap_or(0)) }
        }
        (HorizonKind::Session, Some(open_ms)) => Bloat::Session { id, account, open: Micros::from_ms(open_ms) },
        (HorizonKind::Session, None) => Bloat::SessionOfUnknownAge { id, account, transactions },
    }
}

fn list_dead_rows(set: &TableSet, table: Table) -> String {
    Target::of(set, table).map_or(String::new(), |target| {
        format!(
            "{}SELECT relid::regclass, n_live_tup, n_dead_tup, last_vacuum, last_autovacuum FROM pg_stat_all_tables\n\
             WHERE relid = ANY (:'qrtz_parts');\n\
             SELECT pid, usename, client_addr, state, now() - xact_start AS open_for FROM pg_stat_activity\n\
             WHERE pid <> pg_backend_pid() AND (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL)\n\
             ORDER BY greatest(age(backend_xmin), age(backend_xid)) DESC LIMIT 5;\n\
             SELECT slot_name, active, age(xmin) FROM pg_replication_slots WHERE xmin IS NOT NULL;\n\
             SELECT transaction, owner, prepared FROM pg_prepared_xacts;",
            target.psql_locate()
        )
    })
}

/// Giving pages back to the system takes a lock that Quartz would wait for, so that step is left out.
fn vacuum(set: &TableSet, tables: impl Iterator<Item = Table>) -> Option<Fix> {
    let each =
        |table| Some(format!("{}VACUUM (ANALYZE, TRUNCATE false) :qrtz_table;", Target::of(set, table)?.psql_locate()));
    let sql = tables.map(each).collect::<Option<Vec<_>>>()?.join("\n");
    Some(Fix {
        statement: String::new(),
        sql,
        undo_sql: "/* VACUUM changes no data, so there is nothing to undo. */".to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::diagnosis::testing::*;

    fn usage(live: u64, dead: u64, vacuumed_ms_ago: i64) -> Value {
        json!({"qrtz": "usage", "table": "qrtz_triggers", "rows_read": 0, "live_rows": live, "dead_rows": dead, "pages": 400,
            "vacuumed_ms_ago": vacuumed_ms_ago, "skips_autovacuum": 0})
    }

    #[test]
    fn dead_rows_between_two_vacuums_are_no_bloat() {
        let with = |usage| Script::healthy(Postgres).in_both_readings(usage);
        let holder = json!({"qrtz": "horizon", "kind": "session", "id": "77", "user": "bi", "transactions_ago": 9, "open_ms": HOUR_MS});
        assert_eq!(
            found(with(usage(20_000, 90_000, 30_000)).with(holder.clone())),
            ["table-bloat:vacuum-held-back confirmed"]
        );
        assert_eq!(found(with(usage(20_000, 90_000, HOUR_MS))), ["table-bloat:not-vacuumed likely"]);
        assert_eq!(verdict(with(usage(20_000, 15_000, 30_000))), Verdict::Healthy);
        assert_eq!(verdict(with(usage(900_000, 90_000, HOUR_MS)).with(holder)), Verdict::Healthy);
    }
}
