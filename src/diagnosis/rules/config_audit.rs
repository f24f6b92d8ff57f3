use crate::diagnosis::prelude::*;
use crate::sources::application::config::{Key, Layers, Value};

pub static RULE: Rule = Rule {
    id: "config-audit",
    title: Text("A setting is known to cause incidents", "配置中有已知会引发故障的设置"),
    detects: Text(
        "In quartz.properties, or Spring Boot's properties or YAML. A setting that comes from a placeholder, or on which profiles disagree, is unknown and is not judged. A default that only departs from advice is `info`. Code and environment variables can override any file.",
        "检查 quartz.properties 以及 Spring Boot 的 properties 或 YAML。取自占位符的设置、各 profile 取值不一致的设置视为未知，不做判断。仅仅不符合建议的默认值，级别为 info。代码和环境变量可能覆盖文件中的任何设置。",
    ),
    hurts: Text(
        "Such a setting can work for months, and then lose jobs or run them twice.",
        "这类设置可能几个月都相安无事，然后突然导致任务丢失或重复执行。",
    ),
    remedy: Text("Change the setting that the finding names, on every node.", "在每个节点上修改报告指出的设置。"),
    causes: Mistake::ALL,
    risk: Some(Text("A setting puts jobs at risk", "有一项配置可能影响任务的执行")),
    checks: &[check],
    has_separate_causes: true,
    is_about_servers: true,
    ..Rule::DEFAULTS
};

causes! {
    enum Mistake {
        SchemaReset = "schema-reset" =>
            "Quartz's own script drops its tables before it creates them, so each start deletes every job and trigger, also under running nodes.",
            "Quartz 自带的建表脚本会先删表再建表，因此每次启动都会删除全部任务和触发器，即使其他节点正在运行。";
        WrongDelegate = "wrong-delegate" =>
            "The standard delegate cannot read PostgreSQL's binary columns. It fails with \"Bad value for type long\", and the job does not fire.",
            "标准的 delegate 无法读取 PostgreSQL 的二进制列，会报错“Bad value for type long”，任务因此无法触发。";
        DefaultId = "default-id" =>
            "Every node that runs with this file has the id NON_CLUSTERED, so Quartz takes them all for one.",
            "使用这份配置的每个节点的 id 都是 NON_CLUSTERED，Quartz 会把它们当成同一个节点。";
        UnlockedAcquire = "unlocked-acquire" =>
            "With a batch size of 1, nodes acquire triggers without the lock, and two of them sometimes fire the same one.",
            "批量大小为 1 时，各节点获取触发器不加锁，偶尔会有两个节点触发同一个触发器。";
        SmallPool = "small-pool" =>
            "Each worker needs a connection when its job ends, and Quartz's own three threads need one each.",
            "每个工作线程在任务结束时都需要一个连接，Quartz 自己的三个线程也各需要一个。";
        Serializable = "serializable" =>
            "At this isolation level Quartz's transactions conflict more often, and its row lock makes it unnecessary.",
            "在这个隔离级别下 Quartz 的事务更容易冲突，而它已有行锁，并不需要这个级别。";
    }
}

sentences! {
    enum Configured {
        SchemaReset =>
            "spring.quartz.jdbc.initialize-schema is always, which drops Quartz's tables at each start",
            "spring.quartz.jdbc.initialize-schema 为 always，每次启动都会删除 Quartz 的表";
        WrongDelegate =>
            "The database is PostgreSQL, but Quartz is not configured with PostgreSQLDelegate",
            "数据库是 PostgreSQL，但 Quartz 没有配置 PostgreSQLDelegate";
        DefaultId =>
            "The scheduler is clustered, but has no instanceId of its own",
            "调度器开启了集群，却没有设置自己的 instanceId";
        UnlockedAcquire =>
            "The scheduler is clustered, but acquireTriggersWithinLock is off",
            "调度器开启了集群，但 acquireTriggersWithinLock 未开启";
        SmallPool { size: u64, workers: u64 } =>
            "The pool has {size} connection{size:#} for {workers} worker thread{workers:#}",
            "连接池只有 {size} 个连接，而工作线程有 {workers} 个";
        Serializable =>
            "txIsolationLevelSerializable is on",
            "txIsolationLevelSerializable 已开启";
        MayBeOverridden =>
            "This is what the file says. Code, an environment variable or another profile may override it.",
            "以上是配置文件中的内容，代码、环境变量或其他 profile 可能会覆盖它。";
        Sound =>
            "The configuration has no setting that is known to cause incidents",
            "配置中没有已知会引发故障的设置";
    }

    enum Correction {
        Set { setting: Setting, value: &'static str } =>
            "Set {setting} to {value} on every node.",
            "在每个节点上把 {setting}设为 {value}。";
        KeepSchema =>
            "Create the tables once, and set spring.quartz.jdbc.initialize-schema to never.",
            "只建一次表，然后把 spring.quartz.jdbc.initialize-schema 设为 never。";
        GrowPool { least: u64 } =>
            "Give Quartz at least {least} connections, and more if its jobs or the application use the same pool.",
            "至少给 Quartz {least} 个连接；若任务或应用也使用这个连接池，还要更多。";
    }
}

/// Quartz's manual asks for this many connections besides one for each worker.
const SPARE_CONNECTIONS: u64 = 3;
/// Spring Boot's default, and that of the file that Quartz ships.
const DEFAULT_WORKERS: u64 = 10;
/// The default of HikariCP, and of a pool that Quartz sets up itself.
const DEFAULT_POOL_SIZE: u64 = 10;
/// A file proves that an earlier finding is over only if none of these is unknown.
const JUDGED: [Key; 11] = [
    Key::InitializeSchema,
    Key::Delegate,
    Key::Store,
    Key::IsClustered,
    Key::InstanceId,
    Key::AcquiresWithinLock,
    Key::BatchSize,
    Key::Workers,
    Key::QuartzPoolSize,
    Key::SharedPoolSize,
    Key::IsSerializable,
];

struct Found {
    mistake: Mistake,
    severity: Severity,
    confidence: Confidence,
    summary: Configured,
    correction: Correction,
}

fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    // A configuration shows no engine, and must be the same problem with and without the server's files.
    let subject = Subject { engine: None, ..evidence.subject() };
    let all: Vec<&Layers> = evidence.application.settings().collect();
    let mut found: Vec<Found> = all.iter().flat_map(|layers| audit(layers)).collect();
    found.sort_by_key(|own| (own.mistake as usize, std::cmp::Reverse((own.severity, own.confidence))));
    found.dedup_by_key(|own| own.mistake);
    let is_known = |layers: &&Layers| JUDGED.iter().all(|&key| layers.get(key) != Some(Value::Unknown));
    if !all.is_empty() && evidence.application.lost_files.is_empty() && all.iter().all(is_known) {
        let summary = Observation::in_configuration(Configured::Sound);
        claims.proofs.push(Proof::new(&RULE, subject.clone(), summary, Lasts::UntilChanged));
    }
    claims.findings.extend(found.into_iter().map(|Found { mistake, severity, confidence, summary, correction }| {
        Finding {
            severity,
            confidence,
            lasts: Lasts::UntilChanged,
            evidence: vec![Observation::in_configuration(Configured::MayBeOverridden)],
            remedy: vec![boxed(correction)],
            ..Finding::new(&RULE, Some(mistake.cause()), subject.clone(), Observation::in_configuration(summary))
        }
    }));
    claims
}

fn audit(layers: &Layers) -> Vec<Found> {
    let has_database = match layers.get(Key::Store) {
        Some(store) => store == Value::Word("database"),
        // Code that builds the scheduler itself sets the store, and only a database store takes these settings.
        None => layers.flag(Key::IsClustered) == Some(true) || layers.get(Key::Delegate).is_some(),
    };
    let checks = [schema_reset, wrong_delegate, default_id, unlocked_acquire, small_pool, serializable];
    checks.iter().filter(|_| has_database).filter_map(|check| check(layers)).collect()
}

fn set(layers: &Layers, name: &'static str, value: &'static str) -> Correction {
    let client = if layers.is_dotnet() { Client::DotNet } else { Client::Java };
    Correction::Set { setting: Setting { name, client }, value }
}

/// What a file leaves out is more often set elsewhere than what it spells out.
fn warning(mistake: Mistake, is_spelled_out: bool, summary: Configured, correction: Correction) -> Found {
    let confidence = if is_spelled_out { Confidence::Confirmed } else { Confidence::Likely };
    Found { mistake, severity: Severity::Warning, confidence, summary, correction }
}

fn schema_reset(layers: &Layers) -> Option<Found> {
    // A script of the application's own may well keep the tables.
    let drops_tables =
        layers.get(Key::InitializeSchema)? == Value::Word("always") && layers.get(Key::SchemaScript).is_none();
    drops_tables.then(|| warning(Mistake::SchemaReset, true, Configured::SchemaReset, Correction::KeepSchema))
}

fn wrong_delegate(layers: &Layers) -> Option<Found> {
    let delegate = layers.get(Key::Delegate);
    let is_standard = matches!(delegate, None | Some(Value::Word("standard")));
    (is_standard && layers.get(Key::DatabaseUrl)? == Value::Word("postgres")).then(|| {
        let correction = set(layers, "jobStore.driverDelegateClass", "org.quartz.impl.jdbcjobstore.PostgreSQLDelegate");
        warning(Mistake::WrongDelegate, delegate.is_some(), Configured::WrongDelegate, correction)
    })
}

fn default_id(layers: &Layers) -> Option<Found> {
    let id = layers.get(Key::InstanceId);
    (layers.flag(Key::IsClustered)? && matches!(id, None | Some(Value::Word("NON_CLUSTERED")))).then(|| {
        warning(Mistake::DefaultId, id.is_some(), Configured::DefaultId, set(layers, "scheduler.instanceId", "AUTO"))
    })
}

/// The duplicates were reported for Java's Quartz only.
fn unlocked_acquire(layers: &Layers) -> Option<Found> {
    let is_unlocked = !layers.flag(Key::AcquiresWithinLock)? && layers.number(Key::BatchSize, Some(1))? <= 1;
    (layers.flag(Key::IsClustered)? && is_unlocked && !layers.is_dotnet()).then(|| {
        let is_spelled_out = layers.get(Key::AcquiresWithinLock).is_some();
        let correction = set(layers, "jobStore.acquireTriggersWithinLock", "true");
        warning(Mistake::UnlockedAcquire, is_spelled_out, Configured::UnlockedAcquire, correction)
    })
}

/// Most applications run for years a connection or two short of the advice. Fewer connections than workers are a risk.
fn small_pool(layers: &Layers) -> Option<Found> {
    let is_default = [Key::QuartzPoolSize, Key::SharedPoolSize].iter().all(|&key| layers.get(key).is_none());
    let has_default_pool = is_default && layers.is_spring();
    let size = layers.pool_size().or(has_default_pool.then_some(DEFAULT_POOL_SIZE))?;
    let workers = layers.number(Key::Workers, Some(DEFAULT_WORKERS))?;
    let least = workers + SPARE_CONNECTIONS;
    (size < least).then(|| Found {
        severity: if size < workers && !is_default { Severity::Warning } else { Severity::Info },
        ..warning(
            Mistake::SmallPool,
            !is_default,
            Configured::SmallPool { size, workers },
            Correction::GrowPool { least },
        )
    })
}

fn serializable(layers: &Layers) -> Option<Found> {
    let correction = set(layers, "jobStore.txIsolationLevelSerializable", "false");
    let found = warning(Mistake::Serializable, true, Configured::Serializable, correction);
    layers.flag(Key::IsSerializable)?.then_some(Found { severity: Severity::Info, ..found })
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::*;

    const SOUND: &str = "spring.quartz.job-store-type=jdbc
spring.datasource.url=jdbc:mysql://db/shop
spring.datasource.hikari.maximum-pool-size=20
org.quartz.scheduler.instanceId=AUTO
org.quartz.jobStore.isClustered=true
org.quartz.jobStore.acquireTriggersWithinLock=true
";

    /// `cause severity` of each finding, after `old` has been replaced.
    fn audited(old: &str, new: &str) -> Vec<String> {
        let findings = Inputs::application(&SOUND.replace(old, new)).assess().findings;
        findings.iter().map(|own| format!("{} {:?}", own.cause_id(), own.severity).to_lowercase()).collect()
    }

    #[test]
    fn each_mistake_is_found_by_itself() {
        for (old, new, found) in [
            ("=jdbc\n", "=jdbc\nspring.quartz.jdbc.initialize-schema=always\n", "schema-reset warning"),
            ("jdbc:mysql", "jdbc:postgresql", "wrong-delegate warning"),
            ("instanceId=AUTO", "instanceName=main", "default-id warning"),
            ("WithinLock=true", "WithinLock=false", "unlocked-acquire warning"),
            ("size=20", "size=5", "small-pool warning"),
            ("size=20", "size=12", "small-pool info"),
            ("maximum-pool-size=20", "pool-name=a", "small-pool info"),
            ("=jdbc\n", "=jdbc\norg.quartz.jobStore.txIsolationLevelSerializable=true\n", "serializable info"),
        ] {
            assert_eq!(audited(old, new), [found], "{new}");
        }
    }

    #[test]
    fn what_is_unknown_or_harmless_is_not_reported() {
        for (old, new) in [
            ("size=20", "size=13"),
            ("size=20", "size=${SIZE:5}"),
            ("=AUTO", "=${HOSTNAME}"),
            ("WithinLock=true", "WithinLock=${LOCK}"),
            ("jobStore.acquireTriggersWithinLock=true", "scheduler.batchTriggerAcquisitionMaxCount=5"),
            ("=jdbc\n", "=memory\nspring.quartz.jdbc.initialize-schema=always\n"),
            ("=jdbc\n", "=jdbc\nspring.quartz.jdbc.initialize-schema=always\nspring.quartz.jdbc.schema=own.sql\n"),
        ] {
            assert_eq!(audited(old, new), [""; 0], "{new}");
        }
    }
}
