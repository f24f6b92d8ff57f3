use std::collections::BTreeSet;

use strum::IntoEnumIterator;

use crate::diagnosis::claim::Cleared;
use crate::diagnosis::prelude::*;
use crate::sources::application::config::{Condition, Framework, IgnoredKey, Key, Setup, Standing, Value, Word};
use crate::wording::name;

pub static RULE: Rule = Rule {
    id: "config-audit",
    title: Text("A setting is known to cause incidents", "配置中有已知会引发故障的设置"),
    detects: Text(
        "In the files of Spring Boot, Quarkus, Quartz.NET or Quartz itself, resolved as that framework does it. A setting that depends on the environment is unknown and is not judged. A mistake that only some of the possible profiles have is `info`, and so is a default that only departs from advice. Code and environment variables can override any file.",
        "检查 Spring Boot、Quarkus、Quartz.NET 或 Quartz 自己的配置文件，并按相应框架的规则解析。取决于运行环境的设置视为未知，不做判断。只在部分可能的 profile 中存在的错误，以及仅仅不符合建议的默认值，级别为 info。代码和环境变量可能覆盖文件中的任何设置。",
    ),
    example: Text(
        "The database is PostgreSQL, but Quartz is not configured with PostgreSQLDelegate",
        "数据库是 PostgreSQL，但 Quartz 没有配置 PostgreSQLDelegate",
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
            "Every node that runs with this file has the same id, so Quartz takes them all for one.",
            "使用这份配置的每个节点的 id 都相同，Quartz 会把它们当成同一个节点。";
        UnlockedAcquire = "unlocked-acquire" =>
            "A node that asks for a single trigger acquires it without the lock, and two nodes sometimes fire the same one.",
            "节点只获取一个触发器时不加锁，偶尔会有两个节点触发同一个触发器。";
        SmallPool = "small-pool" =>
            "Each worker needs a connection when its job ends, and Quartz's own three threads need one each.",
            "每个工作线程在任务结束时都需要一个连接，Quartz 自己的三个线程也各需要一个。";
        Serializable = "serializable" =>
            "At this isolation level Quartz's transactions conflict more often, and its row lock makes it unnecessary.",
            "在这个隔离级别下 Quartz 的事务更容易冲突，而它已有行锁，并不需要这个级别。";
        IgnoredKey = "ignored-key" =>
            "Quartz takes a key only under its exact name and prefix. It keeps its default in place of any other, or refuses to start.",
            "Quartz 只认名称和前缀完全正确的配置项。对于其他写法，它要么沿用默认值，要么拒绝启动。";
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
        ForeignDelegate =>
            "Quartz.NET's delegate is for another kind of database than its provider",
            "Quartz.NET 的 delegate 与 provider 对应的不是同一种数据库";
        DefaultId =>
            "The scheduler is clustered, but has no instanceId of its own",
            "调度器开启了集群，却没有设置自己的 instanceId";
        MisspelledAuto =>
            "The scheduler is clustered, but its instanceId is not exactly AUTO, so Quartz takes that text for the id",
            "调度器开启了集群，但 instanceId 没有严格写成 AUTO，Quartz 会把这段文字直接当作 id";
        UnlockedAcquire =>
            "The scheduler is clustered, but acquireTriggersWithinLock is off",
            "调度器开启了集群，但 acquireTriggersWithinLock 未开启";
        SmallPool { size: u64, workers: u64 } =>
            "The pool has {size} connection{size:#} for {workers} worker thread{workers:#}",
            "连接池只有 {size} 个连接，而工作线程有 {workers} 个";
        SmallDefaultPool { size: u64, workers: u64 } =>
            "No file sets the pool's size, and the assumed default of {size} is small for {workers} worker thread{workers:#}",
            "没有文件设置连接池大小，按默认值 {size} 估计，对 {workers} 个工作线程来说偏小";
        Ignored { key: String, file: String } =>
            "The key {key} in {file} does not set what it is meant to",
            "{file} 中的配置项 {key} 起不到预期的作用";
        NoFlag { key: String, file: String } =>
            "The value of {key} in {file} is neither true nor false, and Quartz takes it for false",
            "{file} 中 {key} 的值既不是 true 也不是 false，Quartz 会把它当作 false";
        Serializable =>
            "txIsolationLevelSerializable is on",
            "txIsolationLevelSerializable 已开启";
        Sound =>
            "The configuration has no setting that is known to cause incidents",
            "配置中没有已知会引发故障的设置";
    }

    enum Basis {
        InFiles { files: Vec<String> } =>
            "This follows from {files}. Code, an environment variable or another profile may override it.",
            "以上结论来自 {files}。代码、环境变量或其他 profile 可能会覆盖它。";
        NamedProfiles { profiles: Vec<String> } =>
            "The active profile is {profiles}.",
            "激活的 profile 是 {profiles}。";
        IfProfiles { profiles: Vec<String> } =>
            "It holds if the application is started with the profile {profiles}.",
            "应用以 profile {profiles} 启动时，此结论成立。";
        IfPassed { file: String } =>
            "It holds if the application's code passes the org.quartz keys of {file} to Quartz, which Spring Boot does not do.",
            "应用代码把 {file} 中的 org.quartz 配置项传给 Quartz 时，此结论成立；Spring Boot 自己不会这样做。";
        UnlessPassed { file: String } =>
            "It holds unless the application's code passes the org.quartz keys of {file} to Quartz, which Spring Boot does not do.",
            "除非应用代码把 {file} 中的 org.quartz 配置项传给了 Quartz，否则此结论成立；Spring Boot 自己不会这样做。";
        IfRecentBoot =>
            "It holds from Spring Boot 2.5.7 on. Older releases give Quartz the application's data source, whatever jobStore.class says.",
            "此结论适用于 Spring Boot 2.5.7 及以上版本。更早的版本不管 jobStore.class 如何设置，都会让 Quartz 使用应用的数据源。";
        IfNotExcluded { file: String } =>
            "It holds only where QuartzAutoConfiguration is on, and {file} excludes it.",
            "只有启用 QuartzAutoConfiguration 时此结论才成立，而 {file} 排除了它。";
        ReplacedDataSource =>
            "Spring gives Quartz the application's data source, so the one under org.quartz.dataSource is not used.",
            "Spring 会让 Quartz 使用应用的数据源，因此 org.quartz.dataSource 下的数据源不会被使用。";
        BatchOfOne { size: u64 } =>
            "The batch size is {size}, but a node asks for no more triggers than it has free workers. With one free worker it takes no lock.",
            "批量大小为 {size}，但节点获取的触发器数不会超过空闲线程数。只有一个空闲线程时，它不加锁。";
        ShippedScript =>
            "spring.quartz.jdbc.schema names Quartz's own script.",
            "spring.quartz.jdbc.schema 指向的是 Quartz 自带的脚本。";
        CopiedScript =>
            "spring.quartz.jdbc.schema names a file that is called like Quartz's own script. It drops the tables unless its DROP statements were taken out.",
            "spring.quartz.jdbc.schema 指向的文件与 Quartz 自带的脚本同名。除非其中的 DROP 语句已被删除，否则它会删表。";
    }

    enum Correction {
        Set { key: String, value: &'static str } =>
            "Set {key} to {value} on every node.",
            "在每个节点上把 {key} 设为 {value}。";
        Rename { key: String, wanted: String } =>
            "Write {wanted} in place of {key}.",
            "把 {key} 改为 {wanted}。";
        WriteFlag { key: String } =>
            "Set {key} to true or false, with no quotes and no comment on its line.",
            "把 {key} 设为 true 或 false，不要加引号，同一行也不要写注释。";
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
/// The reason for `wrong-delegate` in Quartz.NET.
const FOREIGN_SQL: Text = Text(
    "The delegate writes the poll in the SQL of another database. This one rejects it, and no job fires.",
    "这个 delegate 按另一种数据库的 SQL 语法生成轮询语句，当前数据库会拒绝执行，任务因此无法触发。",
);
/// The mistakes that can be a warning, and so a problem that a later run shows to be fixed.
const FOLLOWED: [Mistake; 6] = [
    Mistake::SchemaReset,
    Mistake::WrongDelegate,
    Mistake::DefaultId,
    Mistake::UnlockedAcquire,
    Mistake::SmallPool,
    Mistake::IgnoredKey,
];
/// The files are called sound only if none of these is unknown.
const JUDGED: [Key; 9] = [
    Key::InitializeSchema,
    Key::Delegate,
    Key::Store,
    Key::IsClustered,
    Key::InstanceId,
    Key::AcquiresWithinLock,
    Key::Workers,
    Key::PoolSize,
    Key::IsSerializable,
];

struct Found {
    mistake: Mistake,
    severity: Severity,
    confidence: Confidence,
    summary: Configured,
    evidence: Vec<Observation>,
    corrections: Vec<Correction>,
    /// The files and settings that it rests on. Its profiles are those of its setup.
    parts: Vec<Part>,
}

/// A part of an application's configuration.
enum Part {
    File(String),
    /// The name is empty where no profile with settings of its own is active.
    Profile(String),
    /// A setting that a file must spell out, as a default in its place may only mean that the file was cut.
    Setting(Key),
}

impl Part {
    /// Problems are stored with this text.
    fn ground(&self, setup: &Setup) -> String {
        let part = match self {
            Self::File(file) => format!("file {}", name(file)),
            Self::Profile(profile) => format!("profile {}", name(profile)),
            Self::Setting(key) => format!("setting {key:?}"),
        };
        format!("{:016x} {}", setup.application_id, part.trim_end())
    }
}

fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    // A configuration shows no engine, and must be the same problem with and without the server's files.
    let subject = Subject { engine: None, ..evidence.subject() };
    let schedulers: Vec<&[Setup]> = evidence.application.settings().flat_map(|layers| layers.schedulers()).collect();
    let mut all: Vec<Found> = schedulers.iter().flat_map(|setups| weigh(setups)).collect();
    all.sort_by_key(|found| (found.mistake as usize, std::cmp::Reverse((found.severity, found.confidence))));
    all.dedup_by_key(|found| found.mistake);
    let setups: Vec<&Setup> =
        schedulers.iter().copied().flatten().filter(|setup| setup.standing < Standing::Remote).collect();
    let warnings: Vec<(&Setup, Found)> = setups
        .iter()
        .flat_map(|&setup| audit(setup).into_iter().map(move |found| (setup, found)))
        .filter(|(_, found)| found.severity > Severity::Info)
        .collect();
    let warnings_of = |mistake: Mistake| warnings.iter().filter(move |(_, found)| found.mistake == mistake);
    if evidence.application.lost_files.is_empty() && !setups.is_empty() {
        let summary = || Observation::in_configuration(Configured::Sound);
        let proof = || Proof::new(&RULE, subject.clone(), summary(), TimeScope::UntilChanged);
        let is_known =
            |setup: &&Setup| setup.is_whole && JUDGED.iter().all(|&key| setup.get(key) != Some(Value::Unknown));
        if warnings.is_empty() && setups.iter().all(is_known) {
            claims.proofs.push(Proof { clears_problems: false, ..proof() });
        }
        let absent = FOLLOWED.into_iter().filter(|&mistake| warnings_of(mistake).next().is_none());
        claims.proofs.extend(absent.map(|mistake| Proof { only: Some(cleared(mistake, &setups)), ..proof() }));
    }
    claims.findings.extend(all.into_iter().map(|found| {
        let grounds: BTreeSet<String> =
            warnings_of(found.mistake).flat_map(|(setup, warning)| grounds(setup, &warning.parts)).collect();
        let is_foreign = matches!(found.summary, Configured::ForeignDelegate);
        let summary = Observation::in_configuration(found.summary);
        let finding = Finding::new(&RULE, Some(found.mistake.cause()), subject.clone(), summary);
        Finding {
            severity: found.severity,
            confidence: found.confidence,
            time_scope: TimeScope::UntilChanged,
            evidence: found.evidence,
            reason: if is_foreign { FOREIGN_SQL } else { finding.reason },
            remedy: found.corrections.into_iter().map(boxed).collect(),
            is_conditional: found.severity == Severity::Info && !grounds.is_empty(),
            grounds,
            ..finding
        }
    }));
    claims
}

/// The grounds for `parts` and for the setup's profiles.
fn grounds(setup: &Setup, parts: &[Part]) -> Vec<String> {
    let names = setup.conditions.iter().find_map(|condition| match condition {
        Condition::Profiles { names, .. } if !names.is_empty() => Some(names.clone()),
        _ => None,
    });
    let profiles: Vec<Part> = names.unwrap_or_else(|| vec![String::new()]).into_iter().map(Part::Profile).collect();
    parts.iter().chain(&profiles).map(|part| part.ground(setup)).collect()
}

/// Where the files rule out a mistake that none of the setups has.
fn cleared(mistake: Mistake, setups: &[&Setup]) -> Cleared {
    // Such a setup only leaves out some keys of another one, and that one is judged.
    let omits_keys = |setup: &Setup| {
        setup.conditions.iter().any(|condition| matches!(condition, Condition::CodePassesKeys { does: false, .. }))
    };
    let judged = setups.iter().copied().filter(|setup| !omits_keys(setup));
    let (sound, open): (Vec<&Setup>, Vec<&Setup>) =
        judged.partition(|setup| setup.is_whole && rules_out(mistake, setup));
    // A mistake that needed no profile is over if it is in none of those that the application has by now.
    let plain = |setup: &Setup| (setup.standing == Standing::Presumed).then(|| Part::Profile(String::new()));
    let mut cleared = BTreeSet::new();
    for setup in &sound {
        let files = setup.files.iter().cloned().map(Part::File);
        let settings = Key::iter().filter(|&key| setup.file_of(key).is_some()).map(Part::Setting);
        cleared.extend(grounds(setup, &Vec::from_iter(files.chain(settings).chain(plain(setup)))));
    }
    for ground in open.iter().flat_map(|setup| grounds(setup, plain(setup).as_slice())) {
        cleared.remove(&ground);
    }
    Cleared { cause: mistake.cause().id, grounds: cleared, is_everywhere: open.is_empty() && !sound.is_empty() }
}

/// Whether a file spells out a value that is known to be right. That the audit finds nothing is not enough: the file may
/// have been cut, or the value may be one that we cannot judge.
fn rules_out(mistake: Mistake, setup: &Setup) -> bool {
    let is_set = |key| setup.file_of(key).is_some();
    let says = |key, value| is_set(key) && setup.get(key) == Some(value);
    match mistake {
        Mistake::SchemaReset => says(Key::InitializeSchema, Value::Other),
        Mistake::IgnoredKey => setup.ignored_keys.iter().all(|ignored| !ignored.matters),
        _ if !setup.is(Key::Store, Word::Database) => false,
        Mistake::WrongDelegate => {
            setup.is(Key::Delegate, Word::PostgresDelegate) || setup.is(Key::Delegate, Word::FittingDelegate)
        }
        // Quarkus generates the id unless a file sets one.
        Mistake::DefaultId => {
            setup.is(Key::InstanceId, Word::Generated) && (is_set(Key::InstanceId) || is_set(Key::IsClustered))
        }
        Mistake::UnlockedAcquire => says(Key::AcquiresWithinLock, Value::Flag(true)),
        Mistake::SmallPool => {
            let sizes = setup.number(Key::PoolSize).zip(setup.number(Key::Workers));
            is_set(Key::PoolSize) && sizes.is_some_and(|(size, workers)| size >= workers)
        }
        Mistake::Serializable => says(Key::IsSerializable, Value::Flag(false)),
    }
}

/// The mistakes of one application. One that a presumed setup does not have is only a note, with its condition.
fn weigh(setups: &[Setup]) -> Vec<Found> {
    let audits: Vec<Vec<Found>> = setups.iter().map(audit).collect();
    let severities = |mistake: Mistake| -> Vec<(Standing, Option<Severity>)> {
        let severity =
            |audit: &Vec<Found>| audit.iter().find(|found| found.mistake == mistake).map(|found| found.severity);
        setups.iter().map(|setup| setup.standing).zip(audits.iter().map(severity)).collect()
    };
    let mut ordered: Vec<&Setup> = setups.iter().filter(|setup| setup.standing < Standing::Remote).collect();
    ordered.sort_by_key(|setup| setup.standing);
    let mut weighed = Vec::<Found>::new();
    for setup in ordered {
        for mut found in audit(setup) {
            let severities = severities(found.mistake);
            let presumed = severities.iter().filter(|(standing, _)| *standing == Standing::Presumed);
            let shared = presumed.map(|(_, severity)| *severity).min().flatten();
            let is_everywhere = severities.iter().all(|(_, severity)| *severity == shared);
            if weighed.iter().any(|known| known.mistake == found.mistake)
                || (shared.is_none() && found.severity == Severity::Info)
            {
                continue;
            }
            found.confidence = match shared {
                None => Confidence::Possible,
                Some(_) if is_everywhere && setup.is_whole => found.confidence,
                Some(_) => Confidence::Likely,
            };
            found.severity = shared.unwrap_or(Severity::Info);
            let conditions = setup.conditions.iter().filter(|_| !is_everywhere || setups.len() == 1);
            found.evidence.extend(conditions.filter_map(basis).map(Observation::in_configuration));
            weighed.push(found);
        }
    }
    weighed
}

fn basis(condition: &Condition) -> Option<Basis> {
    let shown = |names: &[String]| names.iter().map(|profile| name(profile)).collect();
    Some(match condition {
        Condition::Profiles { names, .. } if names.is_empty() => return None,
        Condition::Profiles { names, is_named: true } => Basis::NamedProfiles { profiles: shown(names) },
        Condition::Profiles { names, is_named: false } => Basis::IfProfiles { profiles: shown(names) },
        Condition::CodePassesKeys { file, does: true } => Basis::IfPassed { file: name(file) },
        Condition::CodePassesKeys { file, does: false } => Basis::UnlessPassed { file: name(file) },
        Condition::KeepsStoreClass => Basis::IfRecentBoot,
        Condition::NotExcluded { file } => Basis::IfNotExcluded { file: name(file) },
    })
}

fn audit(setup: &Setup) -> Vec<Found> {
    let checks = [wrong_delegate, foreign_delegate, default_id, unlocked_acquire, small_pool, serializable];
    let of_store = checks.iter().filter(|_| setup.is(Key::Store, Word::Database));
    of_store.filter_map(|check| check(setup)).chain(schema_reset(setup)).chain(ignored_keys(setup)).collect()
}

fn set(setup: &Setup, key: Key, value: &'static str) -> Option<Correction> {
    Some(Correction::Set { key: setup.framework.name_of(key)?, value })
}

/// The first of `keys` is the one at fault. What a file leaves out is more often set elsewhere than what it spells out.
fn warning(mistake: Mistake, setup: &Setup, keys: &[Key], summary: Configured, correction: Correction) -> Found {
    let confidence = if setup.file_of(keys[0]).is_some() { Confidence::Confirmed } else { Confidence::Likely };
    let mut files = Vec::new();
    for file in keys.iter().filter_map(|&key| setup.file_of(key)).map(name) {
        files.extend((!files.contains(&file)).then_some(file));
    }
    let evidence = Vec::from_iter((!files.is_empty()).then(|| Observation::in_configuration(Basis::InFiles { files })));
    let parts = keys.iter().filter_map(|&key| setup.file_of(key)).map(|file| Part::File(file.to_owned())).collect();
    Found { mistake, severity: Severity::Warning, confidence, summary, evidence, corrections: vec![correction], parts }
}

impl Found {
    fn needing(mut self, key: Option<Key>) -> Self {
        self.parts.extend(key.map(Part::Setting));
        self
    }

    fn with(mut self, basis: Option<Basis>) -> Self {
        self.evidence.extend(basis.map(Observation::in_configuration));
        self
    }
}

/// A script of the application's own may well keep the tables, and an embedded database has none to keep.
fn schema_reset(setup: &Setup) -> Option<Found> {
    let keys = [Key::InitializeSchema, Key::SchemaScript];
    let found = warning(Mistake::SchemaReset, setup, &keys, Configured::SchemaReset, Correction::KeepSchema);
    let found = match setup.get(Key::SchemaScript) {
        None => found,
        Some(Value::Word(Word::ShippedScript)) => found.with(Some(Basis::ShippedScript)),
        Some(Value::Word(Word::CopiedScript)) => {
            Found { confidence: Confidence::Likely, ..found }.with(Some(Basis::CopiedScript))
        }
        Some(_) => return None,
    };
    (setup.is(Key::InitializeSchema, Word::Always) && !setup.is(Key::Engine, Word::Embedded)).then_some(found)
}

fn wrong_delegate(setup: &Setup) -> Option<Found> {
    let correction = set(setup, Key::Delegate, "org.quartz.impl.jdbcjobstore.PostgreSQLDelegate")?;
    (setup.is(Key::Delegate, Word::StandardDelegate) && setup.is(Key::Engine, Word::Postgres)).then(|| {
        warning(Mistake::WrongDelegate, setup, &[Key::Delegate, Key::Engine], Configured::WrongDelegate, correction)
    })
}

fn foreign_delegate(setup: &Setup) -> Option<Found> {
    let value = match setup.is(Key::Engine, Word::Postgres) {
        true => "Quartz.Impl.AdoJobStore.PostgreSQLDelegate, Quartz",
        false => "Quartz.Impl.AdoJobStore.MySQLDelegate, Quartz",
    };
    setup.is(Key::Delegate, Word::ForeignDelegate).then(|| {
        let correction = Correction::Set { key: "quartz.jobStore.driverDelegateType".to_owned(), value };
        warning(Mistake::WrongDelegate, setup, &[Key::Delegate, Key::Engine], Configured::ForeignDelegate, correction)
    })
}

fn default_id(setup: &Setup) -> Option<Found> {
    let summary = match setup.get(Key::InstanceId)? {
        Value::Word(Word::NonClustered) => Configured::DefaultId,
        Value::Word(Word::MisspelledAuto) => Configured::MisspelledAuto,
        _ => return None,
    };
    let correction = set(setup, Key::InstanceId, "AUTO")?;
    let keys = [Key::InstanceId, Key::IsClustered];
    setup.flag(Key::IsClustered)?.then(|| warning(Mistake::DefaultId, setup, &keys, summary, correction))
}

/// The duplicates were reported for Java's Quartz only. A node without workers acquires nothing.
fn unlocked_acquire(setup: &Setup) -> Option<Found> {
    let acquires = setup.framework != Framework::DotNet && setup.number(Key::Workers) != Some(0);
    let correction = set(setup, Key::AcquiresWithinLock, "true")?;
    (acquires && setup.flag(Key::IsClustered)? && !setup.flag(Key::AcquiresWithinLock)?).then(|| {
        let keys = [Key::AcquiresWithinLock, Key::IsClustered];
        let batch = setup.number(Key::BatchSize).filter(|&size| size > 1).map(|size| Basis::BatchOfOne { size });
        warning(Mistake::UnlockedAcquire, setup, &keys, Configured::UnlockedAcquire, correction).with(batch)
    })
}

/// Most applications run for years a connection or two short of the advice. Fewer connections than workers are a risk.
fn small_pool(setup: &Setup) -> Option<Found> {
    let size = setup.number(Key::PoolSize)?;
    let workers = setup.number(Key::Workers).filter(|&workers| workers > 0)?;
    let least = workers + SPARE_CONNECTIONS;
    let is_default = setup.file_of(Key::PoolSize).is_none();
    let summary = if is_default {
        Configured::SmallDefaultPool { size, workers }
    } else {
        Configured::SmallPool { size, workers }
    };
    let keys = [Key::PoolSize, Key::Workers, Key::Store];
    (size < least).then(|| Found {
        severity: if size < workers && !is_default { Severity::Warning } else { Severity::Info },
        ..warning(Mistake::SmallPool, setup, &keys, summary, Correction::GrowPool { least })
            .with(setup.replaces_data_source.then_some(Basis::ReplacedDataSource))
            .needing(setup.file_of(Key::Workers).map(|_| Key::Workers))
    })
}

fn serializable(setup: &Setup) -> Option<Found> {
    let correction = set(setup, Key::IsSerializable, "false")?;
    let found = warning(Mistake::Serializable, setup, &[Key::IsSerializable], Configured::Serializable, correction);
    setup.flag(Key::IsSerializable)?.then_some(Found { severity: Severity::Info, ..found })
}

/// The application's code can read any key, so this is never confirmed.
fn ignored_keys(setup: &Setup) -> Option<Found> {
    let mut keys: Vec<&IgnoredKey> = setup.ignored_keys.iter().collect();
    keys.sort_by_key(|key| !key.matters);
    let told = |ignored: &&IgnoredKey| {
        let key = name(&ignored.spelled);
        let file = name(&ignored.file);
        let wanted = ignored.wanted.clone();
        match key == wanted {
            true => (Configured::NoFlag { key: key.clone(), file }, Correction::WriteFlag { key }),
            false => (Configured::Ignored { key: key.clone(), file }, Correction::Rename { key, wanted }),
        }
    };
    let (facts, corrections): (Vec<_>, Vec<_>) = keys.iter().map(told).unzip();
    let mut facts = facts.into_iter();
    let mattering = keys.iter().filter(|ignored| ignored.matters);
    let parts = mattering.flat_map(|ignored| [Part::File(ignored.file.clone()), Part::Setting(ignored.key)]).collect();
    Some(Found {
        mistake: Mistake::IgnoredKey,
        severity: if keys.first()?.matters { Severity::Warning } else { Severity::Info },
        confidence: Confidence::Likely,
        summary: facts.next()?,
        evidence: facts.map(|fact| Observation::in_configuration(fact).into_sentence()).collect(),
        corrections,
        parts,
    })
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::*;

    const SOUND: &str = "spring.quartz.job-store-type=jdbc
spring.datasource.url=jdbc:mysql://db/shop
spring.datasource.hikari.maximum-pool-size=20
~scheduler.instanceId=AUTO
~jobStore.isClustered=true
~jobStore.acquireTriggersWithinLock=true
";

    /// `cause severity` of each finding, after `old` has been replaced. `~` stands for the prefix of Quartz's keys.
    fn audited(old: &str, new: &str) -> String {
        let text = SOUND.replace(old, new).replace('~', "spring.quartz.properties.org.quartz.");
        let findings = Inputs::application(&text).assess().findings;
        let mut labels: Vec<String> = findings
            .iter()
            .map(|finding| format!("{} {:?}", finding.cause_id(), finding.severity).to_lowercase())
            .collect();
        labels.sort();
        labels.join(", ")
    }

    const RESET: &str = "=jdbc\nspring.quartz.jdbc.initialize-schema=always\n";

    #[test]
    fn each_mistake_is_found() {
        let shipped = "spring.quartz.jdbc.schema=classpath:org/quartz/impl/jdbcjobstore/tables_@@platform@@.sql\n";
        for (old, new, found) in [
            ("=jdbc\n", RESET, "schema-reset warning"),
            ("=jdbc\n", &format!("{RESET}{shipped}"), "schema-reset warning"),
            ("=jdbc\n", &format!("{RESET}{}", shipped.replace("@@platform@@", "sqlServer")), "schema-reset warning"),
            ("=jdbc\n", &format!("{RESET}{}", shipped.replace("@@platform@@", "${DB}")), "schema-reset warning"),
            ("=jdbc\n", &format!("{RESET}{}", shipped.replace(".sql", ".sql,own.sql")), "schema-reset warning"),
            (
                "=jdbc\n",
                &format!("{RESET}spring.quartz.jdbc.schema=tables_mysql.sql,own.sql\n"),
                "schema-reset warning",
            ),
            ("jdbc:mysql", "jdbc:postgresql", "wrong-delegate warning"),
            ("instanceId=AUTO", "instanceName=main", "default-id warning"),
            ("=AUTO", "=auto", "default-id warning"),
            ("=AUTO", "=AUTO # generated", "default-id warning"),
            ("instanceId", "instance-id", "default-id warning, ignored-key warning"),
            ("~jobStore.isClustered", "org.quartz.jobStore.isClustered", "ignored-key warning"),
            ("isClustered=true", "isClustered=true # two nodes", "ignored-key warning"),
            ("=20\n", "=20\norg.quartz.jobStore.misfireThreshold=60000\n", "ignored-key info"),
            ("=20\n", "=20\n~jobStore.is-clustered=true\n", "ignored-key warning"),
            (
                "=jdbc\n",
                &format!("{RESET}spring.autoconfigure.exclude=a.QuartzAutoConfiguration\n"),
                "schema-reset info",
            ),
            ("WithinLock=true", "WithinLock=false", "unlocked-acquire warning"),
            (
                "jobStore.acquireTriggersWithinLock=true",
                "scheduler.batchTriggerAcquisitionMaxCount=5",
                "unlocked-acquire warning",
            ),
            ("size=20", "size=5", "small-pool warning"),
            ("size=20", "size=12", "small-pool info"),
            ("maximum-pool-size=20", "pool-name=a", "small-pool info"),
            ("=jdbc\n", "=jdbc\n~jobStore.txIsolationLevelSerializable=true\n", "serializable info"),
        ] {
            assert_eq!(audited(old, new), found, "{new}");
        }
    }

    #[test]
    fn what_is_unknown_or_harmless_is_not_reported() {
        for (old, new) in [
            ("size=20", "size=13"),
            ("size=20", "size=${SIZE:5}"),
            ("size=20", "size=5\n~threadPool.class=shop.NoWorkers"),
            ("hikari.maximum-pool-size=20", "druid.initial-size=5"),
            ("=AUTO", "=${HOSTNAME}"),
            ("~scheduler.instanceId", "shop.quartz.instance-id"),
            ("~scheduler.instanceId=AUTO", "spring.config.import=nacos:jobs"),
            ("=20\n", "=20\nspring.quartz.threadCount=5\n~threadPool.threadCount=${spring.quartz.threadCount}\n"),
            ("WithinLock=true", "WithinLock=${LOCK}"),
            ("=jdbc\n", "=memory\nspring.quartz.jdbc.initialize-schema=always\n"),
            ("=jdbc\n", &format!("{RESET}spring.quartz.jdbc.schema=own.sql\n")),
        ] {
            assert_eq!(audited(old, new), "", "{new}");
        }
    }

    #[test]
    fn a_mistake_of_one_profile_weighs_by_how_likely_that_profile_is() {
        for (active, faulty, sound, found) in [
            ("prod", "prod", "dev", "schema-reset warning"),
            ("prod", "dev", "prod", ""),
            ("dev", "prod", "dev", "schema-reset info"),
            ("${PROFILE:dev}", "prod", "dev", "schema-reset warning"),
            ("${PROFILE:dev}", "dev", "prod", ""),
            ("", "prod-it", "prod-de", "schema-reset info"),
            ("", "prod-it", "dev", "schema-reset info"),
            ("dev", "prod-it", "dev", "schema-reset info"),
            ("", "east", "west", "schema-reset info"),
        ] {
            let document = |profile, mode| {
                format!(
                    "#---\nspring.config.activate.on-profile={profile}\nspring.quartz.jdbc.initialize-schema={mode}\n"
                )
            };
            let documents = document(faulty, "always") + &document(sound, "never");
            let new = format!("Lock=true\nspring.profiles.active={active}\n{documents}");
            assert_eq!(audited("Lock=true\n", &new), found, "{active} {faulty}");
        }
    }
}
