use super::evidence::{Evidence, TableSet};
use super::shared::{advice, probes};
use super::{Assessment, Figure, Finding, Health, Rule, Severity};
use crate::digest::{Class, Merge, Span};
use crate::lang::{Text, say};
use crate::parse::Failure;
use crate::quartz::{Operation, Statement};
use crate::wording::{count, counted};

pub static RULE: Rule = Rule {
    id: "lock-failure",
    title: Text("Quartz statements fail on locks", "Quartz 语句因锁而失败"),
    detects: Text(
        "A statement on a Quartz table ended in a deadlock, a lock timeout or a serialization failure. PostgreSQL always logs these. MySQL shows them only with log_slow_extra, or on Percona Server.",
        "访问 Quartz 表的语句因死锁、锁超时或串行化冲突而失败。PostgreSQL 总会记录这类错误；MySQL 需要开启 log_slow_extra，或使用 Percona Server。",
    ),
    hurts: Text(
        "Quartz rolls back and tries again after a pause, so firings come late, and a call from the application fails.",
        "Quartz 会回滚并在暂停后重试，触发因此延迟；来自应用的调用则直接报错。",
    ),
    remedy: Text("Remove the conflict. A longer timeout only hides it.", "应消除冲突本身，调大超时时间只是掩盖问题。"),
    causes: &[
        ("deadlock", Text("Two transactions each held a row that the other needed.", "两个事务各自持有对方需要的行。")),
        (
            "timeout",
            Text(
                "Another transaction held a lock for longer than the timeout allows.",
                "另一个事务持锁的时间超过了超时设置。",
            ),
        ),
        (
            "serialization",
            Text(
                "Quartz's connections run at an isolation level above READ COMMITTED.",
                "Quartz 的连接使用了高于 READ COMMITTED 的隔离级别。",
            ),
        ),
    ],
    check,
};

const FAILURES: [Failure; 3] = [Failure::Deadlock, Failure::LockTimeout, Failure::Serialization];
/// Java Quartz tries the lock three times. More failures than a few rounds of that are no passing conflict.
const CRITICAL_FAILURES: u64 = 10;

fn failures(class: &Class, statement: &Statement, failure: Failure) -> (u64, Span) {
    let (count, span) = class.sums.failed(failure);
    let only_waits = failure == Failure::LockTimeout && statement.operation == Operation::RowLock;
    let (timed_out, when) = if only_waits { class.sums.failed(Failure::StatementTimeout) } else { Default::default() };
    (count + timed_out, Span::sum([&span, &when]))
}

fn check(evidence: &Evidence, assessment: &mut Assessment) {
    for set in &evidence.sets {
        let found: Vec<_> = FAILURES
            .into_iter()
            .enumerate()
            .filter_map(|(index, failure)| finding(index, failure, set, evidence))
            .collect();
        let would_show = evidence.logs_of(set.engine).all(|log| log.totals.shows_errors || log.totals.statements == 0);
        if found.is_empty() && would_show && set.class(Operation::RowLock).is_some_and(|class| class.sums.calls > 0) {
            assessment.health.push(Health {
                rule: &RULE,
                scope: set.scope(),
                query_id: None,
                figures: vec![figure(0, set)],
                summary: String::new(),
            });
        }
        assessment.findings.extend(found);
    }
}

fn figure(failed: u64, set: &TableSet) -> Figure {
    let calls: u64 = set.classes.iter().map(|(class, _)| class.sums.calls).sum();
    Figure { measure: "failures_per_1000_calls", value: 1000.0 * failed as f64 / calls.max(failed) as f64 }
}

fn finding(index: usize, failure: Failure, set: &TableSet, evidence: &Evidence) -> Option<Finding> {
    let lang = evidence.lang;
    let mut failed: Vec<_> = set
        .classes
        .iter()
        .map(|&(class, statement)| (failures(class, statement, failure), class, statement))
        .filter(|((count, _), ..)| *count > 0)
        .collect();
    failed.sort_by_key(|((count, _), ..)| std::cmp::Reverse(*count));
    let &(_, class, statement) = failed.first()?;
    let total: u64 = failed.iter().map(|((count, _), ..)| count).sum();
    let periods = vec![Span::sum(failed.iter().map(|((_, span), ..)| span))];
    let operations = lang.list(
        failed
            .iter()
            .take(3)
            .map(|((calls, _), _, statement)| format!("{} ({})", statement.operation.id(), count(*calls))),
    );
    let (how, remedy) = match failure {
        Failure::Deadlock => (
            Text("a deadlock", "死锁"),
            say!(
                lang,
                "Set {setting} to true, so that nodes claim triggers one at a time. Keep the application's own SQL from writing to Quartz's tables.",
                "把 {setting}设为 true，让各节点依次获取触发器；同时避免应用自己的 SQL 直接写 Quartz 的表。",
                setting = advice::setting("jobStore.acquireTriggersWithinLock", set.client(), lang),
            ),
        ),
        Failure::Serialization => (
            Text("a serialization conflict", "串行化冲突"),
            say!(
                lang,
                "Run Quartz's connections at READ COMMITTED (Spring Boot: spring.datasource.hikari.transaction-isolation).",
                "把 Quartz 连接的隔离级别设为 READ COMMITTED（Spring Boot 中为 spring.datasource.hikari.transaction-isolation）。"
            ),
        ),
        _ => (
            Text("a lock timeout", "锁超时"),
            say!(
                lang,
                "Catch the holder with the check while it happens, and shorten its transaction (see `qrtz-digest explain lock-wait`).",
                "问题发生时用检查 SQL 找出持锁者，并缩短它的事务（见 `qrtz-digest explain lock-wait`）。"
            ),
        ),
    };
    let summary = say!(
        lang,
        "{total} failed on {how}",
        "{total} 条 Quartz 语句因{how}而失败",
        total = counted(total, "Quartz statement", lang),
        how = how.get(lang)
    );
    Some(Finding {
        cause: RULE.causes[index].0,
        severity: if total >= CRITICAL_FAILURES { Severity::Critical } else { Severity::Warning },
        table: Some(statement.table),
        query_id: Some(class.query_id),
        calls: Some(total),
        figures: vec![figure(total, set)],
        evidence: [say!(lang, "They were {operations}.", "失败的操作：{operations}。")]
            .into_iter()
            .chain(advice::when(&periods, &evidence.settings.wording))
            .collect(),
        periods,
        reason: RULE.causes[index].1.get(lang).to_owned(),
        remedy,
        expected: say!(lang, "The errors stop.", "此类错误不再出现。"),
        check_sql: probes::lock_holders(set.engine),
        ..Finding::new(&RULE, set.scope(), summary)
    })
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::{LOCK, Log, POLL, UPDATE};

    #[test]
    fn fires_for_each_kind_of_failure() {
        assert_eq!(Log::postgres().error("deadlock detected", UPDATE).findings(), ["lock-failure:deadlock confirmed"]);
        assert_eq!(
            Log::postgres().error("canceling statement due to statement timeout", LOCK).findings(),
            ["lock-failure:timeout confirmed"]
        );
        assert_eq!(
            Log::postgres().error("could not serialize access due to concurrent update", LOCK).findings(),
            ["lock-failure:serialization confirmed"]
        );
    }

    #[test]
    fn other_tables_and_other_errors_do_not_count() {
        assert!(Log::postgres().error("deadlock detected", "UPDATE orders SET total = 1").findings().is_empty());
        assert!(Log::postgres().error("canceling statement due to statement timeout", POLL).findings().is_empty());
    }
}
