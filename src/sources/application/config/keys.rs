//! The settings that are kept, their keys in each framework, and how a text becomes a value.

use super::environment::{Found, items};
use super::setup::Framework;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Key {
    InstanceId,
    Workers,
    BatchSize,
    MisfireThresholdMs,
    IsClustered,
    AcquiresWithinLock,
    IsSerializable,
    Delegate,
    Store,
    InitializeSchema,
    SchemaScript,
    /// The kind of database that holds Quartz's tables.
    Engine,
    /// The size of the pool that Quartz takes its connections from.
    PoolSize,
}

/// No variant can hold text from the file, so no password can be kept by mistake.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Number(u64),
    Flag(bool),
    Word(Word),
    /// Something that is not judged, such as a class of the application's, or a pool that its code sets up.
    Other,
    /// It depends on what the files do not tell.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Word {
    Generated,
    NonClustered,
    /// `AUTO` in another case, or with a comment after it, which Quartz takes for the id itself.
    MisspelledAuto,
    StandardDelegate,
    PostgresDelegate,
    /// Quartz.NET's delegate for the database of its provider.
    FittingDelegate,
    /// A delegate of Quartz.NET's whose SQL the database of its provider rejects.
    ForeignDelegate,
    Database,
    Memory,
    Always,
    /// One of Quartz's scripts, by its place in Quartz's jar.
    ShippedScript,
    /// A file of the application's that is named like one of Quartz's scripts.
    CopiedScript,
    Postgres,
    /// A database inside the application's process.
    Embedded,
}

/// The keys of Java's Quartz, after `org.quartz.`.
pub(super) const QUARTZ_KEYS: [(Key, &str); 9] = [
    (Key::InstanceId, "scheduler.instanceId"),
    (Key::Workers, "threadPool.threadCount"),
    (Key::BatchSize, "scheduler.batchTriggerAcquisitionMaxCount"),
    (Key::MisfireThresholdMs, "jobStore.misfireThreshold"),
    (Key::IsClustered, "jobStore.isClustered"),
    (Key::AcquiresWithinLock, "jobStore.acquireTriggersWithinLock"),
    (Key::IsSerializable, "jobStore.txIsolationLevelSerializable"),
    (Key::Delegate, "jobStore.driverDelegateClass"),
    (Key::Store, "jobStore.class"),
];
pub(super) const QUARTZ_PREFIX: &str = "org.quartz.";
pub(super) const SPRING_PREFIX: &str = "spring.quartz.properties.";
pub(super) const SPRING_STORE: &str = "spring.quartz.job-store-type";
pub(super) const SPRING_INITIALIZE: &str = "spring.quartz.jdbc.initialize-schema";
pub(super) const SPRING_SCRIPT: &str = "spring.quartz.jdbc.schema";

/// The keys of Quartz.NET, after `quartz.`. A setting's usual key comes first.
pub(super) const DOTNET_KEYS: [(Key, &str); 10] = [
    (Key::InstanceId, "scheduler.instanceId"),
    (Key::Workers, "threadPool.maxConcurrency"),
    (Key::Workers, "threadPool.threadCount"),
    (Key::BatchSize, "scheduler.batchTriggerAcquisitionMaxCount"),
    (Key::MisfireThresholdMs, "jobStore.misfireThreshold"),
    (Key::IsClustered, "jobStore.clustered"),
    (Key::IsClustered, "jobStore.clustering.enabled"),
    (Key::AcquiresWithinLock, "jobStore.acquireTriggersWithinLock"),
    (Key::IsSerializable, "jobStore.txIsolationLevelSerializable"),
    (Key::Store, "jobStore.type"),
];

/// The keys of Quarkus, after `quarkus.quartz.`.
pub(super) const QUARKUS_KEYS: [(Key, &str); 6] = [
    (Key::InstanceId, "instance-id"),
    (Key::Workers, "thread-count"),
    (Key::BatchSize, "batch-trigger-acquisition-max-count"),
    (Key::MisfireThresholdMs, "misfire-threshold"),
    (Key::IsClustered, "clustered"),
    (Key::Store, "store-type"),
];

/// The job store and the thread pool get their keys through setters, so a capital first letter works for them too.
pub(super) fn with_capital(name: &str) -> Option<String> {
    let (part, key) = name.split_once('.').filter(|(part, _)| ["jobStore", "threadPool"].contains(part))?;
    Some(format!("{part}.{}{}", key[..1].to_uppercase(), &key[1..]))
}

impl Framework {
    /// The key that sets a setting of Quartz's in this framework's files.
    pub fn name_of(self, key: Key) -> Option<String> {
        let (prefixes, keys): ([&str; 2], &[(Key, &str)]) = match self {
            Self::Spring => ([SPRING_PREFIX, QUARTZ_PREFIX], &QUARTZ_KEYS),
            Self::Quartz => (["", QUARTZ_PREFIX], &QUARTZ_KEYS),
            Self::DotNet => (["", "quartz."], &DOTNET_KEYS),
            Self::Quarkus => (["quarkus.", "quartz."], &QUARKUS_KEYS),
        };
        keys.iter().find(|(known, _)| *known == key).map(|(_, name)| prefixes.concat() + name)
    }
}

fn word_in(text: &str, words: &[(&str, Word)]) -> Option<Value> {
    words.iter().find(|(part, _)| text.contains(part)).map(|&(_, word)| Value::Word(word))
}

fn instance_id(text: &str) -> Value {
    let first_word = text.split([' ', '\t', '#', ';']).next().unwrap_or_default().trim_matches(['"', '\'']);
    match text {
        "AUTO" => Value::Word(Word::Generated),
        "" | "NON_CLUSTERED" => Value::Word(Word::NonClustered),
        _ if first_word.eq_ignore_ascii_case("auto") => Value::Word(Word::MisspelledAuto),
        _ => Value::Other,
    }
}

/// The text is a list of locations, and one script that drops the tables is enough.
fn script(locations: &str) -> Value {
    let is_copy = |location: &str| {
        let file_name = location.rsplit(['/', ':']).next().unwrap_or(location);
        let engines = ["mysql", "mysql_innodb", "postgres", "@@platform@@"];
        engines.iter().any(|engine| file_name == format!("tables_{engine}.sql"))
    };
    if items(locations).any(is_copy) { Value::Word(Word::CopiedScript) } else { Value::Other }
}

/// The start of an address tells the engine, whatever placeholders follow it. A driver such as p6spy's wraps another.
fn engine(address: &str) -> Value {
    let schemes: Vec<&str> = address.split(['/', '$', '@', ';']).next().unwrap_or_default().split(':').collect();
    match schemes[..] {
        ["jdbc", ..] if schemes.contains(&"postgresql") => Value::Word(Word::Postgres),
        ["jdbc", "h2" | "hsqldb" | "derby", ..] => Value::Word(Word::Embedded),
        ["jdbc", _, _, ..] => Value::Other,
        _ => Value::Unknown,
    }
}

impl Key {
    /// What Quartz takes where nothing sets the key, in Java and in .NET.
    pub(super) fn default(self) -> Option<Value> {
        Some(match self {
            Self::InstanceId => Value::Word(Word::NonClustered),
            Self::BatchSize => Value::Number(1),
            Self::IsClustered | Self::AcquiresWithinLock | Self::IsSerializable => Value::Flag(false),
            Self::Delegate => Value::Word(Word::StandardDelegate),
            _ => return None,
        })
    }

    pub(super) fn value(self, found: &Found) -> Value {
        let text = found.text.trim();
        let lower = text.to_ascii_lowercase();
        match self {
            Self::Engine => engine(&lower),
            Self::SchemaScript if lower.contains("org/quartz/impl/jdbcjobstore/") => Value::Word(Word::ShippedScript),
            // Quartz reads `$@name` as the value of another of its keys.
            _ if !found.is_known() || text.starts_with("$@") => Value::Unknown,
            Self::Workers | Self::BatchSize | Self::MisfireThresholdMs | Self::PoolSize => {
                text.parse::<u32>().map_or(Value::Unknown, |number| Value::Number(number.into()))
            }
            Self::IsClustered | Self::AcquiresWithinLock | Self::IsSerializable => {
                lower.parse().map_or(Value::Unknown, Value::Flag)
            }
            Self::InstanceId => instance_id(text),
            Self::Delegate if text == "org.quartz.impl.jdbcjobstore.StdJDBCDelegate" => {
                Value::Word(Word::StandardDelegate)
            }
            Self::Delegate if text == "org.quartz.impl.jdbcjobstore.PostgreSQLDelegate" => {
                Value::Word(Word::PostgresDelegate)
            }
            Self::Delegate => Value::Other,
            Self::Store if lower == "ram" => Value::Word(Word::Memory),
            Self::Store => {
                let databases = ["jdbc", "localdatasourcejobstore", "adojobstore"].map(|part| (part, Word::Database));
                let memories = ["memory", "ramjobstore"].map(|part| (part, Word::Memory));
                word_in(&lower, &databases).or_else(|| word_in(&lower, &memories)).unwrap_or(Value::Other)
            }
            Self::InitializeSchema if lower == "always" => Value::Word(Word::Always),
            Self::InitializeSchema if ["never", "embedded"].contains(&&*lower) => Value::Other,
            Self::InitializeSchema => Value::Unknown,
            Self::SchemaScript => script(&lower),
        }
    }
}
