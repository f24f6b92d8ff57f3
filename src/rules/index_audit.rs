use super::evidence::{Evidence, TableSet};
use super::shared::episodes::Cause;
use super::shared::{advice, ddl, probes};
use super::{Assessment, Confidence, Finding, Health, Rule, Severity};
use crate::engine::Engine;
use crate::lang::{Text, say};
use crate::quartz::{Client, Fit, IndexSpec, Table};

pub static RULE: Rule = Rule {
    id: "index-audit",
    title: Text("The indexes differ from what Quartz needs", "索引与 Quartz 的需要不符"),
    detects: Text(
        "With --schema: a table lacks its primary key, the poll's index, or the index that finds a job's triggers or a group's jobs. Indexes are compared by their columns and order, as one shipped name has meant different columns.",
        "指定 --schema 后：表缺少主键、轮询所需的索引，或按任务查触发器、按组查任务所需的索引。比较的是索引的列和顺序而不是名字，因为同一个自带索引名在不同版本里对应不同的列。",
    ),
    hurts: Text(
        "The statement that needs the index scans. A small table hides that until it grows.",
        "需要该索引的语句会全表扫描。表小时看不出来，数据增长后才会暴露。",
    ),
    remedy: Text(
        "Add the index that is lacking, and leave the others as they are.",
        "补上缺少的索引，其余索引保持不变。",
    ),
    causes: &[
        ("missing", Text("No index has these columns.", "没有包含这些列的索引。")),
        (
            "wrong-order",
            Text(
                "An index has the columns, but NEXT_FIRE_TIME comes before TRIGGER_STATE.",
                "索引包含这些列，但 NEXT_FIRE_TIME 排在了 TRIGGER_STATE 前面。",
            ),
        ),
        (
            "unusable",
            Text(
                "An index has the columns, but it is hidden or partial, or its fire time is not of the type that this client binds.",
                "索引包含这些列，但它不可见、是部分索引，或其中触发时间的类型与客户端绑定的类型不一致。",
            ),
        ),
    ],
    check,
};

struct Gap {
    table: Table,
    index: IndexSpec,
    fit: Fit,
    /// Every firing needs it.
    is_vital: bool,
    /// Adding a primary key to a live table takes a person's judgement.
    is_key: bool,
}

fn gaps(set: &TableSet) -> Vec<Gap> {
    let with_sched_name = |columns| IndexSpec { after_sched_name: set.has_sched_name(), ..IndexSpec::on(columns) };
    let mut gaps = Vec::new();
    for &table in set.dumped.keys() {
        let poll = (table == Table::Triggers).then(|| (set.poll_index(set.client()), true, false));
        let key = (with_sched_name(table.facts().key), true, true);
        let lookups = IndexSpec::lookups_on(table).iter().map(|&columns| (with_sched_name(columns), false, false));
        for (index, is_vital, is_key) in poll.into_iter().chain([key]).chain(lookups) {
            let fit = set.fit(table, &index).unwrap_or(Fit::Serves);
            gaps.extend((fit != Fit::Serves).then_some(Gap { table, index, fit, is_vital, is_key }));
        }
    }
    gaps.sort_by_key(|gap| !gap.is_vital);
    gaps
}

fn check(evidence: &Evidence, assessment: &mut Assessment) {
    for set in evidence.sets.iter().filter(|set| !set.dumped.is_empty()) {
        let mut gaps = gaps(set);
        if gaps.is_empty() && set.dumped.contains_key(&Table::Triggers) {
            let summary =
                say!(evidence.lang, "The schema has the indexes that Quartz needs", "表结构中已有 Quartz 需要的索引");
            assessment.health.push(Health {
                rule: &RULE,
                scope: set.scope(),
                query_id: None,
                figures: Vec::new(),
                summary,
            });
        }
        // One root cause makes one finding, and the rules before this one have reported those that the log shows.
        let poll_is_reported = set.polling.episodes.iter().any(|episode| episode.cause == Cause::Unindexed);
        let is_offered = |gap: &Gap| {
            ddl::add_index(set, gap.table, &gap.index)
                .is_some_and(|fix| assessment.findings.iter().any(|finding| finding.fixes.contains(&fix)))
        };
        gaps.retain(|gap| !((gap.index.fire_time.is_some() && poll_is_reported) || is_offered(gap)));
        for (fit, cause) in [Fit::Missing, Fit::WrongOrder, Fit::Unusable].into_iter().zip(RULE.causes) {
            let of_cause: Vec<&Gap> = gaps.iter().filter(|gap| gap.fit == fit).collect();
            assessment.findings.extend(finding(cause, &of_cause, set, evidence));
        }
    }
}

fn finding(
    &(cause, reason): &(&'static str, Text),
    gaps: &[&Gap],
    set: &TableSet,
    evidence: &Evidence,
) -> Option<Finding> {
    let (lang, first) = (evidence.lang, gaps.first()?);
    let lacks = |gap: &Gap| {
        let (table, columns) = (set.shown_name(gap.table), gap.index.column_list());
        match gap.is_key {
            true => say!(lang, "{table} has no primary key on ({columns})", "{table} 缺少 ({columns}) 主键"),
            false => say!(lang, "{table} has no usable index on ({columns})", "{table} 没有可用的 ({columns}) 索引"),
        }
    };
    let describe = |gap: &&Gap| {
        let closest = gap.index.best_of(&set.dumped[&gap.table].indexes).1.filter(|_| gap.fit != Fit::Missing);
        let closest = closest
            .map(|index| say!(lang, "; the closest is {name}", "，最接近的是 {name}", name = index.name))
            .unwrap_or_default();
        format!("{}{closest}{}", lacks(gap), lang.pick(".", "。"))
    };
    // With no poll in the log, the plain index may be all that Quartz.NET needs.
    let suits_dotnet = set.fit(Table::Triggers, &set.poll_index(Client::DotNet)) == Some(Fit::Serves);
    let hangs_on_client = first.index.casts() && set.polling.client.is_none();
    let assumption = hangs_on_client.then(|| {
        say!(
            lang,
            "The log has no poll, so Java is assumed. Quartz.NET needs the index without the cast.",
            "日志中没有轮询语句，此处按 Java 版判断；Quartz.NET 需要的是不带类型转换的索引。"
        )
    });
    let remedy = |gap: &&Gap| match (gap.is_key, gap.fit, set.engine) {
        (true, ..) => say!(
            lang,
            "Restore the primary key of {table} by hand, after looking for duplicates.",
            "先排查重复数据，再手工恢复 {table} 的主键。",
            table = set.shown_name(gap.table)
        ),
        (_, Fit::Unusable, Engine::MySql) => say!(
            lang,
            "Make the index visible again with ALTER TABLE ... ALTER INDEX.",
            "用 ALTER TABLE ... ALTER INDEX 把该索引恢复为可见。"
        ),
        _ => advice::add_index(set, gap.table, &gap.index.column_list(), lang),
    };
    // No statement in the log has needed the lesser indexes, so alone they are a suggestion.
    let is_needed = first.is_vital && !(hangs_on_client && suits_dotnet);
    let offered = gaps.iter().filter(|gap| !gap.is_key && (gap.is_vital || !first.is_vital));
    Some(Finding {
        cause,
        severity: if is_needed { Severity::Warning } else { Severity::Info },
        confidence: if hangs_on_client { Confidence::Possible } else { Confidence::Confirmed },
        table: Some(first.table),
        evidence: gaps.iter().map(describe).chain(assumption).collect(),
        reason: reason.get(lang).to_owned(),
        remedy: lang
            .sentences(&gaps.iter().filter(|gap| gap.is_vital == first.is_vital).map(remedy).collect::<Vec<_>>()),
        expected: say!(lang, "These statements stay cheap as the tables grow.", "表增长后这些语句的开销依然很小。"),
        check_sql: probes::indexes(set, first.table),
        fixes: offered.filter_map(|gap| ddl::add_index(set, gap.table, &gap.index)).collect(),
        ..Finding::new(&RULE, set.scope(), lacks(first))
    })
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::{Log, POLL};

    fn audit(keys: &str) -> Vec<String> {
        Log::mysql().every_second(POLL, 0..9, 20, 1).with_triggers_keys(keys).findings()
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

    #[test]
    fn either_form_of_the_index_is_accepted() {
        assert!(audit(", KEY a (TRIGGER_STATE, NEXT_FIRE_TIME)").is_empty());
        assert!(audit(", KEY b (SCHED_NAME, TRIGGER_STATE, NEXT_FIRE_TIME, PRIORITY DESC)").is_empty());
    }
}
