use super::evidence::{Evidence, TableSet};
use super::shared::probes;
use super::shared::timing::LEAST_TIMED_CALLS;
use super::{Assessment, Confidence, Finding, Rule, Scope, Severity};
use crate::digest::{Costs, Merge};
use crate::engine::Engine;
use crate::lang::{Text, say};
use crate::quartz::Operation;
use crate::wording::{counted, duration};

pub static RULE: Rule = Rule {
    id: "blind-spot",
    title: Text("The log cannot show everything", "日志存在盲区"),
    detects: Text(
        "The server's settings keep something out of the log. It is always `info`.",
        "服务器的配置使某些情况不会记入日志。级别始终为 info。",
    ),
    hurts: Text(
        "Silence is not health: a problem of that kind would go unreported.",
        "没有记录不等于没有问题：这一类问题即使存在也不会被发现。",
    ),
    remedy: Text(
        "Change the setting that the finding names. `qrtz-digest setup` prints the statements.",
        "修改报告中指出的配置。`qrtz-digest setup` 会给出相应的语句。",
    ),
    causes: &[
        (
            "no-quartz-statements",
            Text(
                "Quartz's statements are under the log's threshold, or Quartz uses another server.",
                "Quartz 的语句都低于日志阈值，或者 Quartz 用的不是这台服务器。",
            ),
        ),
        (
            "few-polls",
            Text(
                "Polls that are quicker than the log's threshold are not logged, whether they scan or not.",
                "快于日志阈值的轮询不会被记录，无论它是否全表扫描。",
            ),
        ),
        (
            "no-plans",
            Text(
                "PostgreSQL logs no row counts without auto_explain.",
                "不开启 auto_explain，PostgreSQL 就不会记录扫描行数。",
            ),
        ),
        (
            "lock-waits-unlogged",
            Text(
                "MySQL up to 8.0.27 leaves lock time out when it compares a statement with long_query_time.",
                "MySQL 8.0.27 及更早的版本在与 long_query_time 比较时不计入锁等待时间。",
            ),
        ),
        (
            "sampled",
            Text(
                "The server logs only some of the statements that qualify.",
                "符合条件的语句中，服务器只记录了一部分。",
            ),
        ),
        (
            "slow-statements",
            Text(
                "Some of Quartz's statements were slow, and no rule found why. A slow log does not show a stalled disk or a busy server.",
                "Quartz 的部分语句很慢，但没有规则能解释原因。磁盘卡顿或服务器繁忙不会体现在慢日志中。",
            ),
        ),
    ],
    check,
};

/// Any server runs some statement quicker than this, so a log without one has a threshold.
const NO_THRESHOLD_US: u64 = 1000;
/// Quartz's statements take a millisecond or so. One in a hundred that takes this long delays firings.
const SLOW_US: u64 = 500_000;
const FIRST_VERSION_THAT_LOGS_WAITS: [u64; 3] = [8, 0, 28];

fn check(evidence: &Evidence, assessment: &mut Assessment) {
    for engine in
        [Engine::MySql, Engine::Postgres].into_iter().filter(|&engine| evidence.logs_of(engine).next().is_some())
    {
        let sets: Vec<&TableSet> =
            evidence.sets.iter().filter(|set| set.engine == engine && !set.classes.is_empty()).collect();
        let spots = [
            Vec::from_iter(no_quartz(engine, &sets, evidence)),
            sets.iter().filter_map(|set| few_polls(set, evidence)).collect(),
            Vec::from_iter(no_plans(engine, &sets, evidence)),
            Vec::from_iter(unlogged_waits(engine, evidence)),
            Vec::from_iter(sampled(engine, evidence)),
            sets.iter().filter_map(|set| slow_statements(set, &assessment.findings, evidence)).collect(),
        ];
        let shortest = evidence.shortest_us(engine).map(|us| {
            say!(
                evidence.lang,
                "The shortest logged statement took {time}.",
                "日志中最短的语句耗时 {time}。",
                time = duration(us)
            )
        });
        for (&(cause, reason), spots) in RULE.causes.iter().zip(spots) {
            assessment.findings.extend(spots.into_iter().map(|Spot { summary, remedy, confidence, scope }| Finding {
                cause,
                severity: Severity::Info,
                confidence,
                evidence: shortest.iter().cloned().collect(),
                reason: reason.get(evidence.lang).to_owned(),
                remedy,
                check_sql: probes::logging(engine),
                ..Finding::new(&RULE, Scope { engine: Some(engine), ..scope }, summary)
            }));
        }
    }
}

struct Spot {
    summary: String,
    remedy: String,
    confidence: Confidence,
    /// Empty where it concerns the whole server.
    scope: Scope,
}

fn confirmed(summary: String, remedy: String) -> Spot {
    Spot { summary, remedy, confidence: Confidence::Confirmed, scope: Scope::default() }
}

fn lower_the_threshold(engine: Engine, evidence: &Evidence) -> String {
    let (setting, name) =
        (if engine == Engine::MySql { "long_query_time" } else { "log_min_duration_statement" }, engine.id());
    say!(
        evidence.lang,
        "Set {setting} to 0 for a few minutes (see `qrtz-digest setup {name}`).",
        "把 {setting} 设为 0 并记录几分钟（见 `qrtz-digest setup {name}`）。"
    )
}

fn no_quartz(engine: Engine, sets: &[&TableSet], evidence: &Evidence) -> Option<Spot> {
    let lang = evidence.lang;
    let (summary, hint) = match evidence.logs_of(engine).map(|log| log.totals.statements).sum() {
        0 => (
            say!(lang, "There is no statement to judge", "没有可供判断的语句"),
            say!(
                lang,
                "But first see whether --state, --since, --until or --database left them out.",
                "不过请先确认语句是否被 --state、--since、--until 或 --database 排除了。"
            ),
        ),
        statements => (
            say!(
                lang,
                "Quartz ran none of the {statements} in the log",
                "日志中的 {statements} 条语句都不是 Quartz 的",
                statements = counted(statements, "statement", lang)
            ),
            say!(
                lang,
                "If the tables have an unusual prefix, name it with --table-prefix.",
                "若表名前缀比较特殊，请用 --table-prefix 指定。"
            ),
        ),
    };
    sets.is_empty().then(|| confirmed(summary, lang.sentences(&[lower_the_threshold(engine, evidence), hint])))
}

fn polls(set: &TableSet) -> Costs {
    Costs::sum(set.polling.totals.values().map(|total| &total.polls))
}

fn few_polls(set: &TableSet, evidence: &Evidence) -> Option<Spot> {
    let calls =
        Some(polls(set).runs().calls).filter(|&calls| calls < LEAST_TIMED_CALLS && set.polling.episodes.is_empty())?;
    let summary = say!(
        evidence.lang,
        "The log has too few polls ({calls}) to tell whether they scan",
        "日志中只有 {calls} 次轮询，不足以判断是否全表扫描"
    );
    Some(Spot { scope: set.scope(), ..confirmed(summary, lower_the_threshold(set.engine, evidence)) })
}

fn no_plans(engine: Engine, sets: &[&TableSet], evidence: &Evidence) -> Option<Spot> {
    let (lang, is_timed_only) =
        (evidence.lang, |set: &&TableSet| polls(set).runs().calls > 0 && polls(set).measured_calls() == 0);
    let summary = say!(
        lang,
        "The log has no row counts, so scans were judged by time",
        "日志中没有扫描行数，只能按耗时判断是否全表扫描"
    );
    let remedy = say!(
        lang,
        "Load auto_explain with auto_explain.log_analyze on (see `qrtz-digest setup postgres`).",
        "加载 auto_explain 并开启 auto_explain.log_analyze（见 `qrtz-digest setup postgres`）。"
    );
    (engine == Engine::Postgres && sets.iter().any(is_timed_only)).then(|| confirmed(summary, remedy))
}

fn unlogged_waits(engine: Engine, evidence: &Evidence) -> Option<Spot> {
    let lang = evidence.lang;
    let has_threshold = engine == Engine::MySql && evidence.shortest_us(engine).is_none_or(|us| us >= NO_THRESHOLD_US);
    let is_old = |version: &&str| {
        let numbers: Vec<u64> = version.split(['.', '-']).map_while(|part| part.parse().ok()).take(3).collect();
        !numbers.is_empty() && numbers[..] < FIRST_VERSION_THAT_LOGS_WAITS[..] && !version.contains("MariaDB")
    };
    let versions = || evidence.logs_of(engine).map(|log| log.server_version).filter(|version| !version.is_empty());
    let is_unknown = versions().next().is_none()
        && evidence
            .sets
            .iter()
            .any(|set| set.engine == engine && !set.classes.is_empty() && set.class(Operation::RowLock).is_none());
    let (summary, confidence) = match versions().find(is_old) {
        _ if !has_threshold => return None,
        Some(version) => (
            say!(
                lang,
                "MySQL {version} does not log a statement that only waited for a lock",
                "MySQL {version} 不会记录仅仅在等锁的语句"
            ),
            Confidence::Confirmed,
        ),
        None if is_unknown => (
            say!(
                lang,
                "If the server is MySQL 8.0.27 or older, lock waits are not in this log",
                "若服务器是 MySQL 8.0.27 或更早的版本，锁等待不会出现在这份日志中"
            ),
            Confidence::Possible,
        ),
        None => return None,
    };
    Some(Spot { confidence, ..confirmed(summary, lower_the_threshold(engine, evidence)) })
}

fn sampled(engine: Engine, evidence: &Evidence) -> Option<Spot> {
    let lang = evidence.lang;
    let summary = say!(
        lang,
        "The log is sampled or throttled, so its counts and the pool's level are too low",
        "日志经过采样或限流，调用次数和连接池水位都偏低"
    );
    let remedy = say!(
        lang,
        "Set log_slow_rate_limit to 1 and log_throttle_queries_not_using_indexes to 0 while you measure.",
        "测量期间把 log_slow_rate_limit 设为 1，把 log_throttle_queries_not_using_indexes 设为 0。"
    );
    evidence.logs_of(engine).any(|log| log.totals.is_sampled).then(|| confirmed(summary, remedy))
}

fn slow_statements(set: &TableSet, findings: &[Finding], evidence: &Evidence) -> Option<Spot> {
    let (lang, scope) = (evidence.lang, set.scope());
    let is_explained = findings.iter().any(|finding| {
        finding.severity > Severity::Info
            && (finding.scope.engine, &finding.scope.database, &finding.scope.prefix)
                == (scope.engine, &scope.database, &scope.prefix)
    });
    let (class, statement) = set.classes.iter().filter(|_| !is_explained).find(|(class, statement)| {
        statement.operation != Operation::RowLock && class.sums.percentiles_us()[2] >= Some(SLOW_US)
    })?;
    let summary = say!(
        lang,
        "{name} took up to {longest}, and the log does not show why",
        "{name} 最长耗时 {longest}，日志看不出原因",
        name = statement.operation.id(),
        longest = duration(class.sums.worst?.0),
    );
    let remedy = say!(
        lang,
        "worst_at in queries.csv points to the record. Look at the server's load, disk and other locks at that time.",
        "queries.csv 的 worst_at 指向该条记录。请查看当时服务器的负载、磁盘和其他锁。"
    );
    Some(Spot { scope, ..confirmed(summary, remedy) })
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::{Log, POLL, UPDATE};

    fn spots(log: Log) -> Vec<&'static str> {
        log.assess()
            .findings
            .iter()
            .filter(|finding| finding.rule.id == "blind-spot")
            .map(|finding| finding.cause)
            .collect()
    }

    #[test]
    fn says_what_each_log_cannot_show() {
        assert_eq!(spots(Log::mysql().timed("SELECT 1", 0.0, 2000.0)), ["no-quartz-statements"]);
        assert_eq!(
            spots(Log::mysql().on_version("5.7.44-log").timed(UPDATE, 0.0, 2000.0)),
            ["few-polls", "lock-waits-unlogged", "slow-statements"]
        );
        assert_eq!(
            spots((0..9).fold(Log::postgres(), |log, second| log.timed(POLL, second.into(), 0.05))),
            ["no-plans"]
        );
        assert!(
            spots(Log::mysql().timed("throttle: 12 'index not used' warning(s) suppressed.", 0.0, 1.0))
                .contains(&"sampled")
        );
    }

    #[test]
    fn a_newer_server_or_no_threshold_logs_its_waits() {
        for (version, shortest_ms) in [("8.0.28", 200.0), ("10.11.6-MariaDB", 200.0), ("5.7.44-log", 0.1)] {
            assert_eq!(
                spots(Log::mysql().on_version(version).timed(UPDATE, 0.0, shortest_ms)),
                ["few-polls"],
                "{version}"
            );
        }
    }
}
