//! The settings that are kept, by the names that Quartz, Quartz.NET and Spring Boot know them by.

use super::{LOGGERS, Layer};
use crate::sources::application::pool::PoolKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    InstanceId,
    Workers,
    BatchSize,
    MisfireThresholdMs,
    IsClustered,
    AcquiresWithinLock,
    IsSerializable,
    Delegate,
    /// Spring Boot's choice between memory and JDBC, or Quartz's class for it.
    Store,
    InitializeSchema,
    SchemaScript,
    DatabaseUrl,
    QuartzPoolSize,
    SharedPoolSize,
}

/// No variant can hold text from the file, so no password can be kept by mistake.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Number(u64),
    Flag(bool),
    /// One of the key's `words`.
    Word(&'static str),
    /// Any other text.
    Other,
    Unknown,
}

/// In lower case and without `-` and `_`, as Spring Boot accepts each spelling. `quartz.` stands for `org.quartz.` too.
const NAMES: [(&str, Key); 23] = [
    ("quartz.scheduler.instanceid", Key::InstanceId),
    ("quartz.threadpool.threadcount", Key::Workers),
    ("quartz.threadpool.maxconcurrency", Key::Workers),
    ("quartz.scheduler.batchtriggeracquisitionmaxcount", Key::BatchSize),
    ("quartz.jobstore.misfirethreshold", Key::MisfireThresholdMs),
    ("quartz.jobstore.isclustered", Key::IsClustered),
    ("quartz.jobstore.clustered", Key::IsClustered),
    ("quartz.jobstore.acquiretriggerswithinlock", Key::AcquiresWithinLock),
    ("quartz.jobstore.txisolationlevelserializable", Key::IsSerializable),
    ("quartz.jobstore.driverdelegateclass", Key::Delegate),
    ("quartz.jobstore.class", Key::Store),
    ("quartz.jobstore.type", Key::Store),
    ("quartz.datasource.*.url", Key::DatabaseUrl),
    ("quartz.datasource.*.maxconnections", Key::QuartzPoolSize),
    ("spring.quartz.jobstoretype", Key::Store),
    ("spring.quartz.jdbc.initializeschema", Key::InitializeSchema),
    ("spring.quartz.jdbc.schema", Key::SchemaScript),
    ("spring.datasource.url", Key::DatabaseUrl),
    ("spring.datasource.druid.url", Key::DatabaseUrl),
    ("spring.datasource.hikari.maximumpoolsize", Key::SharedPoolSize),
    ("spring.datasource.druid.maxactive", Key::SharedPoolSize),
    ("spring.datasource.tomcat.maxactive", Key::SharedPoolSize),
    ("spring.datasource.dbcp2.maxtotal", Key::SharedPoolSize),
];
const PROFILE_NAMES: [&str; 2] = ["spring.config.activate.onprofile", "spring.profiles"];

impl Key {
    /// What a value may contain, in lower case, and the word that is kept for it.
    fn words(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::InstanceId => &[("non_clustered", "NON_CLUSTERED")],
            Self::Delegate => &[("org.quartz.impl.jdbcjobstore.stdjdbcdelegate", "standard")],
            Self::Store => &[
                ("jdbc", "database"),
                ("localdatasourcejobstore", "database"),
                ("adojobstore", "database"),
                ("memory", "memory"),
                ("ramjobstore", "memory"),
            ],
            Self::InitializeSchema => &[("always", "always")],
            Self::DatabaseUrl => &[("jdbc:postgresql:", "postgres")],
            _ => &[],
        }
    }

    fn value(self, text: &str) -> Value {
        let text = text.trim().to_ascii_lowercase();
        let word = self.words().iter().find(|(part, _)| text.contains(part)).map(|&(_, word)| Value::Word(word));
        // The start of an address tells the engine, whatever placeholders follow it.
        let is_settled = self == Self::DatabaseUrl && text.starts_with("jdbc:") && word.is_some();
        let has_placeholder = ["${", "#{", "{{"].iter().any(|start| text.contains(start)) || text.starts_with('@');
        match self {
            _ if has_placeholder && !is_settled => Value::Unknown,
            Self::Workers
            | Self::BatchSize
            | Self::MisfireThresholdMs
            | Self::QuartzPoolSize
            | Self::SharedPoolSize => text.parse::<u32>().map_or(Value::Unknown, |number| Value::Number(number.into())),
            Self::IsClustered | Self::AcquiresWithinLock | Self::IsSerializable => {
                text.parse().map_or(Value::Unknown, Value::Flag)
            }
            _ => word.unwrap_or(Value::Other),
        }
    }
}

fn relaxed(name: &str) -> String {
    name.replace('[', ".").replace(['-', '_', ']'], "").replace("..", ".").to_ascii_lowercase()
}

/// The name as `NAMES` has it.
fn canonical(relaxed: &str) -> String {
    let name = relaxed.strip_prefix("spring.quartz.properties.").unwrap_or(relaxed);
    let name = name.strip_prefix("org.").unwrap_or(name);
    match name.strip_prefix("quartz.datasource.").and_then(|rest| rest.split_once('.')) {
        Some((_, setting)) => format!("quartz.datasource.*.{setting}"),
        None => name.to_owned(),
    }
}

impl Layer {
    pub(super) fn add(&mut self, name: &str, text: &str) {
        let name = relaxed(name);
        self.is_profile |= PROFILE_NAMES.contains(&name.as_str());
        let wanted = canonical(&name);
        self.names_quartz |= wanted.starts_with("quartz.") || wanted.starts_with("spring.quartz.");
        self.pools.extend(PoolKind::of_key(&name));
        self.pools.extend(PoolKind::of_classes(text).filter(|_| name == "spring.datasource.type"));
        if let Some(logger) = name.strip_prefix("logging.level.") {
            let is_silent =
                ["warn", "error", "fatal", "off"].iter().any(|level| text.trim().eq_ignore_ascii_case(level));
            let known = LOGGERS.iter().copied().flatten().find(|known| **known == logger);
            self.shows_info.extend(known.map(|&known| (known, !is_silent)));
        }
        if let Some(&(_, key)) = NAMES.iter().find(|(known, _)| *known == wanted) {
            self.is_dotnet |= name.starts_with("quartz.");
            self.is_spring |= name.starts_with("spring.quartz.");
            self.set(key, key.value(text));
        }
    }

    /// Everything under `name` comes from a YAML alias, which is not followed.
    pub(super) fn add_alias(&mut self, name: &str) {
        let name = relaxed(name);
        for (known, key) in NAMES {
            let spellings = [known.to_owned(), format!("org.{known}"), format!("spring.quartz.properties.org.{known}")];
            if spellings.iter().any(|own| name.is_empty() || format!("{own}.").starts_with(&format!("{name}."))) {
                self.values.insert(key, Value::Unknown);
            }
        }
    }
}
