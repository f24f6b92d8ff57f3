//! The engine and the pool's size of the data source that Java's Quartz really gets.

use std::collections::BTreeSet;

use super::document::relaxed;
use super::environment::{Environment, Found};
use super::java::Properties;
use super::keys::{Key, Value, Word};
use super::setup::Setup;
use crate::sources::application::pool::PoolKind;

/// The default of HikariCP, and of a pool that Quartz sets up itself.
const DEFAULT_SIZE: u64 = 10;
const SPRING: &str = "spring.datasource";
const DYNAMIC: &str = "spring.datasource.dynamic";
/// Each pool's key for its size, after its data source's prefix. The second is HikariCP's in dynamic-datasource.
const SIZE_KEYS: [(PoolKind, &str); 5] = [
    (PoolKind::Hikari, "hikari.maximum-pool-size"),
    (PoolKind::Hikari, "hikari.max-pool-size"),
    (PoolKind::Druid, "druid.max-active"),
    (PoolKind::Tomcat, "tomcat.max-active"),
    (PoolKind::Dbcp, "dbcp2.max-total"),
];
/// What a data source's keys may be where Spring Boot sets up HikariCP with its default size.
const PLAIN_KEYS: &str = "url username password driverclassname name type hikari platform schema data \
    initializationmode continueonerror sqlscriptencoding generateuniquename";

/// The value that all have, or else `Unknown`.
fn agreed<'a>(key: Key, all: impl IntoIterator<Item = Found<'a>>) -> Option<(Value, &'a str)> {
    let values = all.into_iter().map(|found| (key.value(&found), found.file));
    values.reduce(|first, other| if first.0 == other.0 { first } else { (Value::Unknown, first.1) })
}

fn put(setup: &mut Setup, key: Key, setting: Option<(Value, &str)>) {
    if let Some((value, file)) = setting {
        setup.put(key, value, Some(file));
    }
}

/// An address may be all placeholder, while the driver's class is written down.
fn read_engine<'a>(setup: &mut Setup, addresses: Vec<Found<'a>>, driver: Option<Found<'a>>) {
    let by_driver = driver.filter(Found::is_known).and_then(|driver| match driver.text.trim() {
        "org.postgresql.Driver" => Some((Value::Word(Word::Postgres), driver.file)),
        class => (class.contains("mysql") || class.contains("mariadb")).then_some((Value::Other, driver.file)),
    });
    let by_address = agreed(Key::Engine, addresses);
    put(setup, Key::Engine, by_address.filter(|(value, _)| *value != Value::Unknown).or(by_driver).or(by_address));
}

/// The name of the data source that the job store uses, or else of the only one that is defined.
fn quartzs_name(properties: Properties) -> Option<String> {
    let names = properties.names().filter_map(|name| Some(name.strip_prefix("dataSource.")?.split_once('.')?.0));
    let defined: BTreeSet<&str> = names.collect();
    match properties.get("jobStore.dataSource") {
        Some(name) if name.is_known() => defined.get(name.text.trim()).map(|&name| name.to_owned()),
        _ => defined.first().filter(|_| defined.len() == 1).map(|&name| name.to_owned()),
    }
}

pub(super) fn has_quartzs(properties: Properties) -> bool {
    quartzs_name(properties).is_some()
}

/// Reads a data source under `org.quartz.dataSource`.
pub(super) fn read_quartzs(setup: &mut Setup, properties: Properties) {
    let Some(name) = quartzs_name(properties) else { return };
    let get = |key: &str| properties.get(&format!("dataSource.{name}.{key}"));
    read_engine(setup, Vec::from_iter(get("URL").or_else(|| get("url"))), get("driver"));
    // Quartz hands any other key on to the pool, after it has set the size.
    let sizes = ["maxConnections", "maxPoolSize", "maximumPoolSize"].into_iter().filter_map(get);
    let is_quartzs_pool = get("URL").is_some() && get("connectionProvider.class").or_else(|| get("jndiURL")).is_none();
    match agreed(Key::PoolSize, sizes) {
        None if is_quartzs_pool => setup.put(Key::PoolSize, Value::Number(DEFAULT_SIZE), None),
        size => put(setup, Key::PoolSize, size),
    }
}

/// Reads the data source of Spring's that the scheduler is given. `is_boots` if Spring Boot gives it, and not the code.
pub(super) fn read_springs(setup: &mut Setup, spring: &Environment, is_boots: bool) {
    let is_address = |name: &&str| {
        let is_jdbc = || spring.get(name).is_some_and(|address| address.text.starts_with("jdbc:"));
        (name.ends_with(".url") || name.ends_with(".jdbcurl"))
            && !name.contains("org.quartz.")
            && (name.contains("datasource") || (name.contains("quartz") && is_jdbc()))
    };
    let names: BTreeSet<&str> = spring.names().map(|(name, _)| name).filter(is_address).collect();
    let addresses = |is_wanted: &dyn Fn(&str) -> bool| -> Vec<Found> {
        let found = names.iter().filter(|name| is_wanted(name)).filter_map(|name| spring.get(name));
        found.filter(|address| !address.text.is_empty()).collect()
    };
    let is_dynamic = spring.has_key_under(&format!("{DYNAMIC}.datasource."))
        && spring.get(&format!("{DYNAMIC}.enabled")).is_none_or(|enabled| enabled.text != "false");
    if let Some(address) = addresses(&|name| name.contains("quartz")).first() {
        // Only the code tells whether Quartz gets the data source that is named after it, and which keys size that.
        read_engine(setup, addresses(&|_| true), None);
        setup.put(Key::PoolSize, Value::Other, Some(address.file));
    } else if is_dynamic {
        read_dynamic(setup, spring);
    } else {
        let usual = ["url", "druid.url", "hikari.jdbcurl"].map(|name| format!("{SPRING}.{name}"));
        let is_usual = |name: &str| usual.iter().any(|usual| usual == name);
        let has_usual = !addresses(&is_usual).is_empty();
        let driver = spring.get(&format!("{SPRING}.driver-class-name"));
        read_engine(setup, addresses(&|name| is_usual(name) || !has_usual), driver);
        let has_one_source = has_usual && names.iter().all(|name| is_usual(name));
        match size(spring, &[SPRING]) {
            None if is_boots && has_one_source && has_default_pool(spring) => {
                setup.put(Key::PoolSize, Value::Number(DEFAULT_SIZE), None);
            }
            size => put(setup, Key::PoolSize, size),
        }
    }
}

/// dynamic-datasource routes to its primary source, whose own keys override those for all sources.
fn read_dynamic(setup: &mut Setup, spring: &Environment) {
    let primary = spring.get(&format!("{DYNAMIC}.primary"));
    if let Some(primary) = primary.as_ref().filter(|primary| !primary.is_known()) {
        return [Key::PoolSize, Key::Engine].into_iter().for_each(|key| setup.set(key, Some(primary.clone())));
    }
    let source = format!("{DYNAMIC}.datasource.{}", primary.as_ref().map_or("master", |primary| primary.text.trim()));
    let address = spring.get(&format!("{source}.url"));
    if address.is_some() {
        read_engine(setup, Vec::from_iter(address), spring.get(&format!("{source}.driver-class-name")));
        put(setup, Key::PoolSize, size(spring, &[&source, DYNAMIC]));
    }
}

/// The size under the first of `prefixes` that has one, for the kind of pool that the data source is.
fn size<'a>(spring: &Environment<'a>, prefixes: &[&str]) -> Option<(Value, &'a str)> {
    let size_of = |kind: PoolKind| {
        prefixes.iter().find_map(|prefix| {
            let keys = SIZE_KEYS
                .iter()
                .filter(|(known, name)| *known == kind && (*prefix != SPRING || !name.ends_with("max-pool-size")));
            agreed(Key::PoolSize, keys.filter_map(|(_, name)| spring.get(&format!("{prefix}.{name}"))))
        })
    };
    let is_configured = |(_, name): &&(PoolKind, &str)| {
        let section = name.split('.').next().unwrap_or_default();
        prefixes.iter().any(|prefix| spring.has_key_under(&relaxed(&format!("{prefix}.{section}."))))
    };
    let configured: BTreeSet<PoolKind> = SIZE_KEYS.iter().filter(is_configured).map(|(kind, _)| *kind).collect();
    let (value, file) = match spring.get(&format!("{}.type", prefixes[0])) {
        Some(class) if !class.is_known() => (Value::Unknown, class.file),
        Some(class) => size_of(PoolKind::of_classes(&class.text)?)?,
        // Without a type, the class path decides. Druid's starter takes over wherever it is, and HikariCP comes with
        // Spring Boot. So another pool's keys, or those of two pools, may be left over from earlier times.
        None => {
            let (value, file) = configured.iter().find_map(|&kind| size_of(kind))?;
            let is_certain = [PoolKind::Hikari, PoolKind::Druid].iter().any(|&kind| configured.iter().eq([&kind]));
            (if is_certain { value } else { Value::Other }, file)
        }
    };
    Some((if value == Value::Number(0) { Value::Other } else { value }, file))
}

fn has_default_pool(spring: &Environment) -> bool {
    let is_plain = |name: &str| {
        let section = name.strip_prefix("spring.datasource.").and_then(|rest| rest.split('.').next());
        section.is_none_or(|section| PLAIN_KEYS.split(' ').any(|plain| plain == section))
    };
    let class = spring.get(&format!("{SPRING}.type"));
    spring.names().all(|(name, _)| is_plain(name))
        && class.is_none_or(|class| PoolKind::of_classes(&class.text) == Some(PoolKind::Hikari))
        // Older releases of HikariCP take this for the size where none is set.
        && spring.get(&format!("{SPRING}.hikari.minimum-idle")).is_none()
}
