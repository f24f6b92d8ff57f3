use super::evidence::{Evidence, TableSet};
use super::shared::{advice, probes};
use super::{Assessment, Confidence, Figure, Finding, Health, Rule, Scope, Severity};
use crate::digest::{NameId, PoolLevel, SECOND_US, Span, Timings};
use crate::engine::Engine;
use crate::lang::{Text, say};
use crate::quartz::{Client, Operation};
use crate::wording::{count, counted, percent};

pub static RULE: Rule = Rule {
    id: "pool-pressure",
    title: Text("Connections are running out", "连接池水位过高"),
    detects: Text(
        "With --pool-size: one client host's Quartz statements in flight fill 80% of the pool for a second or more. That is a lower bound, as a log shows neither idle connections nor statements under its threshold. It also fires when the server refuses connections.",
        "指定 --pool-size 后：某台客户端主机上正在执行的 Quartz 语句占到连接池的 80%，并持续一秒以上。这只是下限，因为日志看不到空闲连接和低于阈值的语句。服务器拒绝连接时也会报告。",
    ),
    hurts: Text(
        "A thread that finds the pool empty waits unseen. Check-ins can come so late that the node counts as failed, and where the pool is shared, the application stalls too.",
        "连接池耗尽后，线程会在日志之外排队。心跳可能晚到让节点被判为失效；若与应用共用连接池，业务请求也会卡住。",
    ),
    remedy: Text(
        "First end what holds the connections, which is mostly lock waits or scans. Then give Quartz a pool of its own, with at least three connections more than it has worker threads.",
        "先解决占用连接的根源，通常是锁等待或全表扫描。再给 Quartz 单独的连接池，大小至少为工作线程数加 3。",
    ),
    causes: &[],
    check,
};

/// The level is a lower bound, so the true one is at the brim well before it reads so.
const FULL_TENTHS_PER_CONNECTION: u64 = 8;
/// Longer than a node may miss its check-in.
const CRITICAL_SECONDS: u64 = 10;

fn check(evidence: &Evidence, assessment: &mut Assessment) {
    for (&engine, refusals) in &evidence.digest.refused_connections {
        assessment.findings.push(refused(engine, refusals, evidence));
    }
    let Some(pool_size) = evidence.settings.pool_size else { return };
    for set in &evidence.sets {
        let of_set =
            |id| evidence.digest.pools.range((id, NameId::default())..).take_while(move |((own, _), _)| *own == id);
        let Some(((_, client), level)) =
            set.ids.iter().flat_map(|&id| of_set(id)).max_by_key(|(_, level)| level.peak_us)
        else {
            continue;
        };
        let full_seconds = level
            .seconds_by_tenths
            .range(pool_size.saturating_mul(FULL_TENTHS_PER_CONNECTION)..)
            .map(|(_, seconds)| seconds)
            .sum();
        if full_seconds > 0 {
            assessment.findings.push(filled(
                evidence.digest.name(*client),
                level,
                (full_seconds, pool_size),
                set,
                evidence,
            ));
        } else if set.polling.lookups.calls > 0 {
            assessment.health.push(Health {
                rule: &RULE,
                scope: set.scope(),
                query_id: None,
                figures: vec![figure(level)],
                summary: String::new(),
            });
        }
    }
}

fn figure(level: &PoolLevel) -> Figure {
    Figure { measure: "peak_connections", value: level.peak_us as f64 / SECOND_US as f64 }
}

fn filled(
    client: &str,
    level: &PoolLevel,
    (full_seconds, pool_size): (u64, u64),
    set: &TableSet,
    evidence: &Evidence,
) -> Finding {
    let (lang, peak) = (evidence.lang, figure(level).value);
    let host = if client.is_empty() { String::new() } else { say!(lang, " from {client}", "来自 {client} 的 ") };
    let summary = say!(
        lang,
        "Quartz statements{host} used at least {peak:.1} of {pool_size} connections",
        "{host}Quartz 语句至少占用了 {pool_size} 个连接中的 {peak:.1} 个"
    );
    let mut operations = level.peak_operations.clone();
    operations.sort_by_key(|&(_, busy_us)| std::cmp::Reverse(busy_us));
    let shares = lang.list(
        operations
            .iter()
            .take(3)
            .map(|(operation, busy_us)| format!("{} {}", operation.id(), percent(*busy_us, level.peak_us))),
    );
    let (at, seconds) = (evidence.settings.wording.time(level.peak_at_us), count(full_seconds));
    let mut sentences = vec![say!(
        lang,
        "The peak was at {at}, filled by {shares}. The pool was at least 80% full for {seconds} s.",
        "峰值出现在 {at}，构成为 {shares}。连接池水位达到 80% 以上的时间共 {seconds} 秒。"
    )];
    // One pool cannot hold more than its size.
    let mixes_pools = client.is_empty() || peak > pool_size as f64;
    sentences.extend(mixes_pools.then(|| {
        say!(
            lang,
            "The log names no client, or several nodes share one address, so this may be the sum of several pools. Or --pool-size is too low.",
            "日志中没有客户端地址，或多个节点共用同一地址，因此这可能是多个连接池之和；也可能是 --pool-size 给小了。"
        )
    }));
    let size_setting = match set.client() {
        Client::Java => lang.pick(
            "org.quartz.dataSource.NAME.maxConnections (Spring Boot: spring.datasource.hikari.maximum-pool-size, or a @QuartzDataSource)",
            "org.quartz.dataSource.NAME.maxConnections（Spring Boot 中为 spring.datasource.hikari.maximum-pool-size，或单独的 @QuartzDataSource）",
        ),
        Client::DotNet => "Maximum Pool Size",
    };
    let (main, mut period) = (operations.first().map(|&(operation, _)| operation), Span::default());
    [level.peak_at_us, level.peak_at_us + SECOND_US].into_iter().for_each(|at| period.add(Some(at)));
    Finding {
        severity: if full_seconds >= CRITICAL_SECONDS && !mixes_pools { Severity::Critical } else { Severity::Warning },
        confidence: if mixes_pools { Confidence::Possible } else { Confidence::Confirmed },
        query_id: main.and_then(|operation| set.class(operation)).map(|class| class.query_id),
        periods: vec![period],
        figures: vec![figure(level)],
        evidence: sentences,
        reason: match main {
            Some(Operation::RowLock) => say!(
                lang,
                "Each thread that waits for Quartz's lock holds a connection.",
                "每个等待 Quartz 锁的线程都占着一个连接。"
            ),
            _ => say!(lang, "Slow statements hold their connections for long.", "慢语句长时间占用连接。"),
        },
        remedy: lang.sentences(&[
            RULE.remedy.get(lang).to_owned(),
            say!(lang, "Its size is set by {size_setting}.", "连接池大小的配置项：{size_setting}。"),
        ]),
        expected: say!(
            lang,
            "peak_connections in timeline.csv stays well under the pool's size.",
            "timeline.csv 中的 peak_connections 明显低于连接池大小。"
        ),
        check_sql: probes::connections(set.engine),
        ..Finding::new(&RULE, set.scope(), summary)
    }
}

fn refused(engine: Engine, refusals: &Timings, evidence: &Evidence) -> Finding {
    let lang = evidence.lang;
    let summary = say!(
        lang,
        "The server refused {calls} for lack of slots",
        "服务器因连接数已满拒绝了 {calls} 次连接",
        calls = counted(refusals.calls, "connection", lang)
    );
    Finding {
        calls: Some(refusals.calls),
        periods: vec![refusals.span],
        evidence: advice::when(&[refusals.span], &evidence.settings.wording).into_iter().collect(),
        reason: say!(
            lang,
            "All clients together asked for more connections than the server allows. The log does not tell whose they were.",
            "所有客户端申请的连接总数超过了服务器上限，日志看不出是谁占用的。"
        ),
        remedy: say!(
            lang,
            "See with the check who holds them. Keep the sum of all pools, over all nodes, below the server's limit.",
            "用检查 SQL 查看连接被谁占用，并确保所有节点的连接池之和低于服务器上限。"
        ),
        expected: say!(lang, "No connection is refused.", "不再有连接被拒绝。"),
        check_sql: probes::connections(engine),
        ..Finding::new(&RULE, Scope { engine: Some(engine), ..Scope::default() }, summary)
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::{Log, UPDATE};

    fn nine_in_flight() -> Log {
        (1..10).fold(Log::mysql(), |log, session| log.by(session, "scheduler").timed(UPDATE, 5.0, 3000.0))
    }

    #[test]
    fn fires_when_one_host_fills_its_pool() {
        let log = nine_in_flight().with_pool_size(10);
        assert_eq!(log.findings(), ["pool-pressure confirmed"]);
        assert_eq!(
            log.assess().findings[0].summary,
            "Quartz statements from 192.0.2.1 used at least 9.0 of 10 connections"
        );
    }

    #[test]
    fn a_larger_pool_or_no_known_size_is_no_finding() {
        assert!(nine_in_flight().with_pool_size(12).findings().is_empty());
        assert!(nine_in_flight().findings().is_empty());
    }

    #[test]
    fn fires_when_the_server_refuses_connections() {
        assert_eq!(
            Log::postgres().error("sorry, too many clients already", "").findings(),
            ["pool-pressure confirmed"]
        );
    }
}
