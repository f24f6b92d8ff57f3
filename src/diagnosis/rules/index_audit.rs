use crate::diagnosis::evidence::episodes::Diagnosis;
use crate::diagnosis::evidence::forced_indexes::{self, ForcedIndex};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::scans;
use crate::quartz::ShippedIndex;

pub static RULE: Rule = Rule {
    id: "index-audit",
    title: Text("The indexes differ from what Quartz needs", "索引与 Quartz 的需要不符"),
    detects: Text(
        "With a snapshot or --schema: a table lacks its primary key, the poll's index, or the index that finds a job's triggers or a group's jobs.",
        "有快照或指定 --schema 后：表缺少主键、轮询所需的索引，或按任务查触发器、按组查任务所需的索引。",
    ),
    thresholds: &[Threshold {
        source: Source::Snapshot,
        measure: Text(
            "The triggers from which a missing index for the poll is a warning",
            "缺少轮询索引时，级别为警告所需的触发器数",
        ),
        value: Text("the value of --scan-rows", "--scan-rows 的值"),
    }],
    notes: &[
        Text(
            "With fewer triggers it is `info`, and its SQL is still offered.",
            "触发器更少时级别为 info，但仍会给出 SQL。",
        ),
        Text(
            "Indexes are compared by their columns and order, because the same index name has had different columns in different Quartz releases. The name matters only where Quartz.NET forces it.",
            "比较的是索引的列和顺序而不是名字，因为同一个自带索引名在不同版本里对应不同的列。只有 Quartz.NET 强制指定索引名时才比较名字。",
        ),
        Text(
            "Empty tables are not audited where the application keeps its jobs in memory.",
            "应用把任务保存在内存中时，不检查空表。",
        ),
    ],
    example: Text(
        "QRTZ_TRIGGERS has no usable index on (SCHED_NAME, TRIGGER_STATE, NEXT_FIRE_TIME)",
        "QRTZ_TRIGGERS 没有可用的 (SCHED_NAME, TRIGGER_STATE, NEXT_FIRE_TIME) 索引",
    ),
    hurts: Text(
        "The statement that needs the index scans the table. That is cheap while the table is small, and gets slower as it grows.",
        "需要该索引的语句会全表扫描。表小时看不出来，数据增长后才会暴露。",
    ),
    remedy: Text("Add the missing index, and leave the others as they are.", "补上缺少的索引，其余索引保持不变。"),
    causes: GapCause::ALL,
    check_title: Some(Text("The tables have their keys and indexes", "各表的主键和索引齐全")),
    // The lesser indexes are only a suggestion, but a routine inspection asks for them.
    fails_on_info: true,
    checks: &[check],
    ..Rule::DEFAULTS
};

causes! {
    enum GapCause {
        IndexAbsent = "missing" =>
            "No index has these columns.",
            "没有包含这些列的索引。";
        WrongOrder = "wrong-order" =>
            "An index has the columns, but NEXT_FIRE_TIME comes before TRIGGER_STATE.",
            "索引包含这些列，但 NEXT_FIRE_TIME 排在了 TRIGGER_STATE 前面。";
        Unusable = "unusable" =>
            "An index has the columns, but it is hidden or partial, or its fire time is not of the type that this client binds.",
            "索引包含这些列，但它不可见、是部分索引，或其中触发时间的类型与客户端绑定的类型不一致。";
        ForcedName = "forced-name" =>
            "From 3.17 on, Quartz.NET names an index in FORCE INDEX. MySQL rejects the statement unless a visible index has that name, whatever other indexes exist.",
            "从 3.17 起，Quartz.NET 用 FORCE INDEX 指定索引名。只要没有这个名字的可见索引，无论还有哪些索引，MySQL 都会拒绝该语句。";
    }
}

sentences! {
    enum Lack {
        Key { table: String, columns: String } =>
            "{table} has no primary key on ({columns})",
            "{table} 缺少 ({columns}) 主键";
        Index { table: String, columns: String } =>
            "{table} has no usable index on ({columns})",
            "{table} 没有可用的 ({columns}) 索引";
        Name { table: String, name: String } =>
            "{table} has no visible index named {name}, which Quartz.NET forces",
            "{table} 没有名为 {name} 的可见索引，而 Quartz.NET 强制使用它";
    }

    enum AuditFact {
        Rejected { name: String } =>
            "Statements that force {name} ended in errors.",
            "强制使用 {name} 的语句执行出错。";
        Lacks { lack: Lack } =>
            "{lack}.",
            "{lack}。";
        Closest { lack: Lack, name: String } =>
            "{lack}; the closest is {name}.",
            "{lack}，最接近的是 {name}。";
        JavaAssumed =>
            "No poll is in the logs, so Java is assumed. Quartz.NET needs the index without the cast.",
            "日志中没有轮询语句，此处按 Java 版判断；Quartz.NET 需要的是不带类型转换的索引。";
        HasEssentials =>
            "The schema has the keys and the index that every firing needs",
            "表结构中已有每次触发都需要的主键和索引";
        Complete =>
            "The schema has the indexes that Quartz needs",
            "表结构中已有 Quartz 需要的索引";
    }

    enum AuditRemedy {
        NotUrgent { triggers: u64 } =>
            "With {triggers} trigger{triggers:#} the poll is cheap without it, so this can wait until the table grows.",
            "目前只有 {triggers} 个触发器，没有索引时轮询的开销也很小，可以在表变大之前再处理。";
        RestoreKey { table: String } =>
            "Restore the primary key of {table} by hand, after looking for duplicates.",
            "先排查重复数据，再手工恢复 {table} 的主键。";
        AddByName { name: String, columns: &'static str } =>
            "Add an index named {name} on ({columns}), or make it visible.",
            "在 ({columns}) 上建名为 {name} 的索引，或把它恢复为可见。";
    }
}

const EXPECTED: Text = Text("These statements stay cheap as the tables grow.", "表增长后这些语句的开销依然很小。");

struct Gap {
    table: Table,
    index: IndexSpec,
    fit: Fit,
    /// Every firing needs it.
    is_essential: bool,
    /// Adding a primary key to a live table takes a person's judgement.
    is_key: bool,
}

fn gaps(set: &TableSet) -> Vec<Gap> {
    let with_sched_name = |columns| IndexSpec { after_sched_name: set.has_sched_name(), ..IndexSpec::on(columns) };
    let mut gaps = Vec::new();
    for &table in set.definitions.keys() {
        let poll = (table == Table::Triggers).then(|| (set.poll_index(set.client()), true, false));
        let key = (with_sched_name(table.facts().key), true, true);
        let lookups = IndexSpec::lookups_on(table).iter().map(|&columns| (with_sched_name(columns), false, false));
        for (index, is_essential, is_key) in poll.into_iter().chain([key]).chain(lookups) {
            let fit = set.fit(table, &index).unwrap_or(Fit::Serves);
            gaps.extend((fit != Fit::Serves).then_some(Gap { table, index, fit, is_essential, is_key }));
        }
    }
    gaps.sort_by_key(|gap| !gap.is_essential);
    gaps
}

fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    let is_in_memory = evidence.application.nodes.iter().any(|node| node.run_in_memory().is_some());
    for set in evidence.sets.iter().filter(|set| !set.definitions.is_empty() && (set.is_judged() || !is_in_memory)) {
        let mut gaps = gaps(set);
        let missing_names = forced_indexes::missing(set);
        claims.findings.extend(forced_name(&missing_names, set));
        // The fix adds only the essential indexes, so it has worked although lesser ones are still missing.
        let has_essentials = gaps.iter().all(|gap| !gap.is_essential);
        if has_essentials && missing_names.is_empty() && set.definitions.contains_key(&Table::Triggers) {
            let fact = if gaps.is_empty() { AuditFact::Complete } else { AuditFact::HasEssentials };
            let proof = Proof::new(&RULE, set.subject(), set.in_schema(fact), TimeScope::UntilChanged);
            claims.proofs.push(Proof { is_notable: gaps.is_empty(), ..proof });
        }
        // One root cause makes one finding. Where the log shows a statement that suffers, its rule reports the gap.
        let poll_is_reported = set.polling.episodes.iter().any(|episode| episode.cause == Diagnosis::Unindexed)
            || missing_names.iter().any(|index| index.shipped == ShippedIndex::Poll)
            || polls::is_unindexed(set, evidence.settings.scan_rows);
        let offered =
            [scans::log::offered_indexes(set), scans::snapshot::offered_indexes(set, evidence.settings.scan_rows)]
                .concat();
        gaps.retain(|gap| match gap.index.fire_time {
            Some(_) => !poll_is_reported,
            None => gap.is_key || !offered.contains(&(gap.table, gap.index.equal)),
        });
        for (fit, cause) in [
            (Fit::Missing, GapCause::IndexAbsent),
            (Fit::WrongOrder, GapCause::WrongOrder),
            (Fit::Unusable, GapCause::Unusable),
        ] {
            let of_cause: Vec<&Gap> = gaps.iter().filter(|gap| gap.fit == fit).collect();
            claims.findings.extend(finding(cause, &of_cause, set, evidence.settings.scan_rows));
        }
    }
    claims
}

/// Unless such a statement was seen to fail, it may be from a client that has since been replaced.
fn forced_name(missing: &[ForcedIndex], set: &TableSet) -> Option<Finding> {
    let lack = |index: &ForcedIndex| Lack::Name { table: set.shown_name(Table::Triggers), name: index.name.clone() };
    let summary = set.in_schema(lack(missing.first()?));
    let failed: Vec<&ForcedIndex> = missing.iter().filter(|index| index.has_failed).collect();
    let lacks = missing.iter().map(|index| AuditFact::Lacks { lack: lack(index) });
    let errors = failed.iter().map(|index| AuditFact::Rejected { name: index.name.clone() });
    let add =
        |index: &ForcedIndex| AuditRemedy::AddByName { name: index.name.clone(), columns: index.shipped.columns() };
    Some(Finding {
        severity: if failed.is_empty() { Severity::Warning } else { Severity::Critical },
        confidence: if failed.is_empty() { Confidence::Possible } else { Confidence::Confirmed },
        table: Some(Table::Triggers),
        evidence: lacks.chain(errors).map(|fact| set.in_schema(fact)).collect(),
        remedy: missing.iter().map(add).map(boxed).collect(),
        expected: Some(Text(
            "These statements no longer fail, and triggers fire.",
            "这些语句不再出错，触发器恢复触发。",
        )),
        check_sql: probes::indexes(set, Table::Triggers),
        fixes: Vec::from_iter(ddl::add_forced_indexes(set)),
        ..Finding::new(&RULE, Some(GapCause::ForcedName.cause()), set.subject(), summary)
    })
}

fn finding(cause: GapCause, gaps: &[&Gap], set: &TableSet, scan_rows: u64) -> Option<Finding> {
    let first = gaps.first()?;
    let lack = |gap: &Gap| {
        let table = set.shown_name(gap.table);
        let columns = gap.index.column_list();
        if gap.is_key { Lack::Key { table, columns } } else { Lack::Index { table, columns } }
    };
    let describe = |gap: &&Gap| match gap.index.best_of(&set.definitions[&gap.table].indexes).1 {
        Some(closest) if gap.fit != Fit::Missing => AuditFact::Closest { lack: lack(gap), name: closest.name.clone() },
        _ => AuditFact::Lacks { lack: lack(gap) },
    };
    // With no poll in the log, the plain index may be all that Quartz.NET needs.
    let hangs_on_client = first.index.casts() && !set.knows_client();
    let lacks_key = gaps.iter().any(|gap| gap.is_key);
    let few_triggers = polls::few_triggers(set, scan_rows).filter(|_| first.is_essential && !lacks_key);
    let facts = gaps.iter().map(describe).chain(hangs_on_client.then_some(AuditFact::JavaAssumed));
    let is_small = few_triggers.map(|triggers| boxed(AuditRemedy::NotUrgent { triggers }));
    let remedy = |gap: &&Gap| match gap.is_key {
        true => boxed(AuditRemedy::RestoreKey { table: set.shown_name(gap.table) }),
        false => advice::add_index(set, gap.table, &gap.index),
    };
    let offered = gaps.iter().filter(|gap| !gap.is_key && (gap.is_essential || !first.is_essential));
    Some(Finding {
        // No statement in the log has needed the lesser indexes, so alone they are a suggestion.
        severity: if first.is_essential && few_triggers.is_none() { Severity::Warning } else { Severity::Info },
        is_followed: few_triggers.is_some(),
        confidence: if hangs_on_client { Confidence::Possible } else { Confidence::Confirmed },
        table: Some(first.table),
        evidence: facts.map(|fact| set.in_schema(fact)).collect(),
        remedy: is_small
            .into_iter()
            .chain(gaps.iter().filter(|gap| gap.is_essential == first.is_essential).map(remedy))
            .collect(),
        expected: Some(EXPECTED),
        check_sql: probes::indexes(set, first.table),
        fixes: offered.filter_map(|gap| ddl::add_index(set, gap.table, &gap.index)).collect(),
        ..Finding::new(&RULE, Some(cause.cause()), set.subject(), set.in_schema(lack(first)))
    })
}

#[cfg(test)]
mod tests {

    use crate::diagnosis::testing::*;

    fn audit(keys: &str) -> Vec<String> {
        Inputs::mysql().every_second(POLL, 0..9, 20, 1).with_triggers_keys(keys).findings()
    }

    #[test]
    fn goes_by_columns_and_order_and_not_by_name() {
        assert_eq!(audit(", KEY IDX_QRTZ_T_NFT_ST (SCHED_NAME, TRIGGER_STATE)"), ["index-audit:missing confirmed"]);
        assert_eq!(
            audit(", KEY IDX_QRTZ_T_NFT_ST (NEXT_FIRE_TIME, TRIGGER_STATE)"),
            ["index-audit:wrong-order confirmed"]
        );
        assert_eq!(
            audit(", KEY k (TRIGGER_STATE, NEXT_FIRE_TIME) /*!80000 INVISIBLE */"),
            ["index-audit:unusable confirmed"]
        );
    }

    /// A snapshot whose poll's index has the right columns and another name than these statements force.
    fn forcing(statements: &[(&str, &str, u32)]) -> Inputs {
        let script = statements.iter().fold(mysql(), |script, (sql, ending, errors)| {
            let text = sql.replace("TRIGGERS", &format!("TRIGGERS FORCE INDEX (IDX_QRTZ_{ending})"));
            script.statement(&text, serde_json::json!({"errors": errors, "rows_examined": 0}))
        });
        Inputs::snapshot(&script)
    }

    #[test]
    fn an_index_that_the_client_forces_must_have_that_name() {
        let poll = (POLL, "T_NFT_ST", 10);
        let added = |inputs: Inputs| {
            let assessment = inputs.assess();
            assert!(assessment.proofs.iter().all(|proof| !["index-audit", "poll-full-scan"].contains(&proof.rule.id)));
            assert_eq!(assessment.findings[0].cause_id(), "forced-name");
            let statements = assessment.findings[0].fixes[0].statement.lines();
            statements.map(|line| line.split('`').nth(5).unwrap().to_owned()).collect::<Vec<_>>()
        };
        let both = ["IDX_QRTZ_T_NFT_ST", "IDX_QRTZ_T_NFT_ST_MISFIRE"];
        assert_eq!(added(forcing(&[poll])), both);
        assert_eq!(added(forcing(&[poll, (COUNT, "T_NFT_ST_MISFIRE", 10)])), both);
        assert_eq!(added(forcing(&[poll, (COUNT, "T_NFT_ST", 10)])), both[..1]);
        assert_eq!(forcing(&[(POLL, "T_NFT_ST", 0)]).findings(), ["index-audit:forced-name possible"]);
    }

    #[test]
    fn either_form_of_the_index_is_accepted() {
        assert!(audit(", KEY a (TRIGGER_STATE, NEXT_FIRE_TIME)").is_empty());
        assert!(audit(", KEY b (SCHED_NAME, TRIGGER_STATE, NEXT_FIRE_TIME, PRIORITY DESC)").is_empty());
    }
}
