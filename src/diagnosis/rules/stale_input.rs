use crate::diagnosis::prelude::*;

pub const STALE_INPUT: &str = "stale-input";

pub static RULE: Rule = Rule {
    id: STALE_INPUT,
    title: Text("A server's input has stopped arriving", "服务器的输入已中断"),
    detects: Text(
        "A server's input has stopped coming. This includes a server of earlier runs whose folder has vanished.",
        "某台服务器的输入中断了。以前出现过、但目录已消失的服务器也包括在内。",
    ),
    thresholds: &[Threshold {
        source: Source::Log,
        measure: Text(
            "The age of the newest record, or of the newest snapshot if that is later",
            "最新的记录或快照距今的时间",
        ),
        value: Text("the value of --stale-after", "--stale-after 的值"),
    }],
    example: Text(
        "No record or snapshot has arrived since 2026-12-25 15:28:35 UTC",
        "自 2026-12-25 15:28:35 UTC 起没有新的记录或快照",
    ),
    hurts: Text(
        "Nothing is known about the server since then, so a quiet night does not mean that it is healthy.",
        "此后这台服务器的情况无从得知，没有告警并不代表它是健康的。",
    ),
    remedy: Text(
        "Check the job that collects its files, and that its slow log is on. A quiet server logs nothing under a threshold, so take a snapshot each night. Mute this rule for a server that has been retired.",
        "请检查采集文件的任务，并确认慢日志已开启。设有阈值时，空闲的服务器可能没有任何记录，因此请每晚采集一次快照。对已下线的服务器，请将本规则静音（mute）。",
    ),
    risk: Some(Text("It is not known whether jobs still run", "无法得知任务是否仍在执行")),
    checks: &[check],
    is_about_servers: true,
    ..Rule::DEFAULTS
};

sentences! {
    enum Silence {
        Since { last: At } =>
            "No record or snapshot has arrived since {last}",
            "自 {last} 起没有新的记录或快照";
        Fresh { limit: Micros } =>
            "The newest record or snapshot is less than {limit} old",
            "最新的记录或快照距今不到 {limit}";
        Always =>
            "No record or snapshot of this server is known",
            "没有这台服务器的任何记录或快照";
        OverLimit { age: Micros, limit: Micros } =>
            "That is {age} ago, and --stale-after allows {limit}.",
            "距今已有 {age}，而 --stale-after 的时限是 {limit}。";
        NothingWithin { limit: Micros } =>
            "--stale-after requires one at least every {limit}.",
            "--stale-after 要求 {limit} 内至少有一条。";
    }
}

fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    // A server without input shows no engine, and must still be the same problem from night to night.
    let subject = Subject { engine: None, ..evidence.subject() };
    let Some(freshness) = &evidence.settings.freshness else { return claims };
    let limit = freshness.limit_us.into();
    let (summary, detail) = match freshness.last_records.get(&subject.server) {
        // A schema dump that stands alone.
        None => return claims,
        Some(&last_us) if !freshness.is_stale(last_us) => {
            let summary = Observation::in_log(Silence::Fresh { limit }, Span::default());
            claims.proofs.push(Proof::new(&RULE, subject, summary, TimeScope::UntilChanged));
            return claims;
        }
        Some(&Some(last_us)) => (
            Silence::Since { last: At { epoch_us: last_us } },
            Silence::OverLimit { age: freshness.age_us(last_us).into(), limit },
        ),
        Some(None) => (Silence::Always, Silence::NothingWithin { limit }),
    };
    let [summary, detail] = [summary, detail].map(|fact| Observation::in_log(fact, Span::default()));
    claims.findings.push(Finding { evidence: vec![detail], ..Finding::new(&RULE, None, subject, summary) });
    claims
}
