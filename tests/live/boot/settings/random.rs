//! Random configurations of Spring Boot: files, profiles, documents, spellings, placeholders and data sources.

use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::path::PathBuf;

use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

const QUARTZ: &str = "spring.quartz.properties.org.quartz.";
const ADDRESSES: &[&str] = &["jdbc:mysql://127.0.0.1/shop", "jdbc:postgresql://127.0.0.1/shop"];
const COUNTS: &[&str] = &["2", "3", "5", "7", "12", "010"];
const FLAGS: &[&str] = &["true", "true", "false", "TRUE", "yes", "off", "true # a comment"];
const SCRIPTS: &[&str] = &[
    "classpath:org/quartz/impl/jdbcjobstore/tables_@@platform@@.sql",
    "classpath:org/quartz/impl/jdbcjobstore/tables_postgres.sql",
    "classpath:own.sql",
];

/// `~` stands for `QUARTZ`. These are the keys that a scheduler in memory takes too.
const ANY_STORE: [(&str, &[&str]); 4] = [
    ("~scheduler.instanceId", &["AUTO", "AUTO", "auto", "NON_CLUSTERED", "node1", "AUTO # a comment"]),
    ("~threadPool.threadCount", COUNTS),
    ("~scheduler.batchTriggerAcquisitionMaxCount", COUNTS),
    ("~jobStore.misfireThreshold", &["5000", "120000"]),
];
const DATABASE_STORE: [(&str, &[&str]); 7] = [
    ("~jobStore.isClustered", FLAGS),
    ("~jobStore.acquireTriggersWithinLock", FLAGS),
    ("~jobStore.txIsolationLevelSerializable", FLAGS),
    (
        "~jobStore.driverDelegateClass",
        &["org.quartz.impl.jdbcjobstore.StdJDBCDelegate", "org.quartz.impl.jdbcjobstore.PostgreSQLDelegate"],
    ),
    ("spring.quartz.jdbc.initialize-schema", &["always", "ALWAYS", "never", "embedded"]),
    ("spring.quartz.jdbc.schema", SCRIPTS),
    ("spring.datasource.url", ADDRESSES),
];
const HIKARI_SIZE: &str = "spring.datasource.hikari.maximum-pool-size";
const DRUID_SIZE: &str = "spring.datasource.druid.max-active";

type Document = BTreeMap<String, String>;

pub struct Case {
    pub folder: PathBuf,
    files: BTreeMap<String, String>,
    /// Whether Druid's starter is among the application's libraries.
    has_druid: bool,
    arguments: Vec<String>,
}

fn pick<'a>(dice: &mut TestRng, choices: &[&'a str]) -> &'a str {
    choices[dice.random_range(0..choices.len())]
}

fn kebab(name: &str) -> String {
    name.chars()
        .flat_map(|letter| letter.is_uppercase().then_some('-').into_iter().chain(letter.to_lowercase()))
        .collect()
}

fn camel(name: &str) -> String {
    let mut words = name.split('-');
    let first = words.next().unwrap().to_owned();
    words.fold(first, |text, word| text + &word[..1].to_uppercase() + &word[1..])
}

/// Spring Boot takes its own keys in each of these spellings. Quartz's are mostly spelled rightly.
fn spelled(dice: &mut TestRng, key: &str) -> String {
    let Some(name) = key.strip_prefix('~') else {
        return [key.to_owned(), camel(key), key.replace('-', "_")][dice.random_range(0..3)].clone();
    };
    let (part, last) = name.split_once('.').unwrap();
    match dice.random_range(0..40) {
        0 => format!("{QUARTZ}{}", kebab(name)),
        1 => format!("{QUARTZ}{part}.{}", kebab(last)),
        2 => format!("{QUARTZ}{}", name.to_lowercase()),
        3 => format!("org.quartz.{name}"),
        4 => format!("spring.quartz.properties.quartz.{name}"),
        5 => format!("spring.quartz.org.quartz.{name}"),
        6..=9 => format!("spring.quartz.properties[org.quartz.{name}]"),
        _ => format!("{QUARTZ}{name}"),
    }
}

/// Nests each key to at most `depth` levels.
fn yaml(document: &Document, depth: usize) -> String {
    let parts = |key: &str| -> Vec<String> {
        let (dotted, bracketed) = key.split_at(key.find('[').unwrap_or(key.len()));
        let bracketed = Some(format!("'{bracketed}'")).filter(|_| !bracketed.is_empty());
        dotted.splitn(depth, '.').map(str::to_owned).chain(bracketed).collect()
    };
    let nested: BTreeMap<Vec<String>, &String> = document.iter().map(|(key, value)| (parts(key), value)).collect();
    let mut text = String::new();
    let mut previous: &[String] = &[];
    for (path, value) in &nested {
        let shared = path.iter().zip(previous).take_while(|(part, earlier)| part == earlier).count();
        for (level, part) in path.iter().enumerate().skip(shared) {
            text += &format!("\n{}{part}:", "  ".repeat(level));
        }
        text += &if value.starts_with('!') { format!(" '{value}'") } else { format!(" {value}") };
        previous = path;
    }
    text + "\n"
}

fn rendered(dice: &mut TestRng, name: &str, documents: &[Document]) -> String {
    let properties = |document: &Document| document.iter().map(|(key, value)| format!("{key}={value}\n")).collect();
    match name.ends_with(".properties") {
        true => documents.iter().map(properties).collect::<Vec<String>>().join("#---\n"),
        false => {
            documents.iter().map(|document| yaml(document, dice.random_range(1..9))).collect::<Vec<_>>().join("---")
        }
    }
}

/// Each key is set in about one document of four.
fn settings(dice: &mut TestRng, keys: &[(&str, &[&str])]) -> Document {
    let mut document = Document::from([("shop.title".to_owned(), "Shop".to_owned())]);
    for (key, values) in keys {
        if dice.random_ratio(1, 4) {
            let value = match dice.random_range(0..12) {
                0 if *values == COUNTS => pick(dice, &["${COUNT}", "${COUNT:4}", "${ABSENT:4}"]),
                1 | 2 if *values == COUNTS => pick(dice, &["${shop.unit-count}", "1${shop.unitCount:1}"]),
                _ => pick(dice, values),
            };
            document.insert(spelled(dice, key), value.to_owned());
        }
    }
    if dice.random_ratio(1, 4) {
        document.insert("shop.unitCount".to_owned(), pick(dice, &["6", "9"]).to_owned());
    }
    document
}

impl Case {
    pub fn random(dice: &mut TestRng, folder: PathBuf) -> Self {
        let mut case = Self {
            folder,
            files: BTreeMap::new(),
            has_druid: dice.random_ratio(1, 3),
            arguments: vec!["--COUNT=11".to_owned()],
        };
        let has_database = dice.random_ratio(9, 10);
        let mut keys = ANY_STORE.to_vec();
        let mut base = Document::from([("shop.unitCount".to_owned(), "8".to_owned())]);
        let mut set = |key: &str, value: &str| drop(base.insert(key.replace('~', QUARTZ), value.to_owned()));
        set("spring.datasource.url", pick(dice, ADDRESSES));
        set("spring.quartz.job-store-type", pick(dice, if has_database { &["jdbc", "JDBC"] } else { &["memory"] }));
        if has_database {
            keys.extend(DATABASE_STORE);
            keys.extend(case.data_sources(dice, &mut set));
        }
        let has_profiles = dice.random_ratio(3, 4);
        if has_profiles {
            case.choose_profiles(dice, &mut set);
        }
        if dice.random_ratio(1, 4) {
            set("spring.config.import", "classpath:jobs.yml");
            case.add(dice, "jobs.yml", &keys, None, has_profiles);
        }
        let mut names = vec!["application.yml", "application.properties", "application.yaml", "config/application.yml"];
        let main = names.swap_remove(dice.random_range(0..2));
        case.add(dice, main, &keys, Some(base), has_profiles);
        if has_profiles {
            names.extend(["application-prod.yml", "application-prod.properties", "config/application-prod.yml"]);
            names.extend(["application-dev.yml", "application-db.yml", "application-eu.properties", "jobs-prod.yml"]);
            names.push("application-default.yml");
        }
        for name in names {
            if dice.random_ratio(1, 4) && (!name.starts_with("jobs") || case.files.contains_key("jobs.yml")) {
                case.add(dice, name, &keys, None, false);
            }
        }
        fs::create_dir_all(case.folder.join("config")).unwrap();
        case.files.iter().for_each(|(name, text)| fs::write(case.folder.join(name), text).unwrap());
        fs::write(case.folder.join("own.sql"), "SELECT 1;\n").unwrap();
        case
    }

    /// Sets up the pools, and returns the keys that size them.
    fn data_sources(
        &self,
        dice: &mut TestRng,
        set: &mut impl FnMut(&str, &str),
    ) -> Vec<(&'static str, &'static [&'static str])> {
        let mut sizes = vec![(if self.has_druid { DRUID_SIZE } else { HIKARI_SIZE }, COUNTS)];
        if self.has_druid {
            set("spring.datasource.druid.test-while-idle", "false");
        }
        match dice.random_range(0..6) {
            0 => set("spring.datasource.type", "com.zaxxer.hikari.HikariDataSource"),
            1 => set("spring.datasource.type", "com.alibaba.druid.pool.DruidDataSource"),
            _ => {}
        }
        if dice.random_ratio(1, 4) {
            sizes.extend([(HIKARI_SIZE, COUNTS), ("spring.datasource.tomcat.max-active", COUNTS)]);
        }
        if dice.random_ratio(1, 4) {
            set("~jobStore.dataSource", "jobs");
            set("~dataSource.jobs.URL", pick(dice, ADDRESSES));
            set("~dataSource.jobs.driver", "Settings$IdleDriver");
            set("~dataSource.jobs.provider", "hikaricp");
            set("~dataSource.jobs.maxConnections", pick(dice, COUNTS));
            match dice.random_range(0..3) {
                0 => set("~jobStore.class", "org.quartz.impl.jdbcjobstore.JobStoreTX"),
                1 => set("~jobStore.class", "org.springframework.scheduling.quartz.LocalDataSourceJobStore"),
                _ => {}
            }
        }
        sizes.dedup();
        sizes
    }

    fn choose_profiles(&mut self, dice: &mut TestRng, set: &mut impl FnMut(&str, &str)) {
        match dice.random_range(0..8) {
            0 => {}
            1 => self.arguments.push(format!("--spring.profiles.active={}", pick(dice, &["prod", "dev"]))),
            2 => {
                set("spring.profiles.active", "${PROFILE:dev}");
                self.arguments.push(format!("--PROFILE={}", pick(dice, &["prod", "dev"])));
            }
            _ => set("spring.profiles.active", pick(dice, &["prod", "prod", "dev", "prod,eu", "eu, prod"])),
        }
        match dice.random_range(0..5) {
            0 => set("spring.profiles.include", "db"),
            1 => set("spring.profiles.group.prod", "db,eu"),
            _ => {}
        }
    }

    fn add(
        &mut self,
        dice: &mut TestRng,
        name: &str,
        keys: &[(&str, &[&str])],
        first: Option<Document>,
        has_profiles: bool,
    ) {
        let mut documents = Vec::from_iter(first);
        for _ in 0..dice.random_range(1..=2) {
            let mut document = settings(dice, keys);
            if has_profiles && dice.random_ratio(1, 3) {
                let expression = pick(dice, &["prod", "dev", "!dev", "prod & eu", "db | dev", "eu,db", "!(prod | eu)"]);
                document.insert("spring.config.activate.on-profile".to_owned(), expression.to_owned());
            }
            documents.push(document);
        }
        self.files.insert(name.to_owned(), rendered(dice, name, &documents));
    }

    /// The case as `Settings.java` reads it.
    pub fn line(&self) -> String {
        let pool = if self.has_druid { "druid" } else { "hikari" };
        format!("{}\t{pool}\t{}\n", self.folder.display(), self.arguments.join("\t"))
    }
}

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.line())?;
        self.files.iter().try_for_each(|(name, text)| write!(out, "== {name}\n{text}"))
    }
}
