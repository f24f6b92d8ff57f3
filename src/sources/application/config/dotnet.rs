//! Quartz.NET's settings in `appsettings.json`, as flat keys or as sections, and in `quartz.config`.

use std::sync::LazyLock;

use regex::Regex;

use super::document::relaxed;
use super::environment::{Environment, Found, items};
use super::ignored;
use super::keys::{DOTNET_KEYS, Key, Value, Word};
use super::setup::{Framework, Setup};
use crate::sources::application::pattern;

/// The spellings of Npgsql, MySqlConnector and MySql.Data.
static POOL_SIZE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(?:^|;)\s*max(?:imum)? ?pool ?size\s*=([^;]*)"));

/// The value of `quartz.` and `name`, in whichever section the program has it. .NET ignores the case of a key.
fn get<'a>(environment: &Environment<'a>, name: &str) -> Option<Found<'a>> {
    let ending = format!(".quartz.{name}").to_ascii_lowercase();
    let is_wanted = |spelled: &str| format!(".{spelled}").to_ascii_lowercase().ends_with(&ending);
    let names = environment.names().filter(|(_, spelled)| is_wanted(spelled) && !spelled.contains("org.quartz."));
    let all = names.filter_map(|(name, _)| environment.get(name));
    // Two sections with different values are two schedulers, or one that is not used.
    all.reduce(|first, other| if first.text == other.text { first } else { Found::unknown(first.file) })
}

pub(super) fn setup(environment: &Environment) -> Setup {
    let mut setup = Setup::new(Framework::DotNet);
    setup.names_quartz = environment.names().any(|(name, _)| name.starts_with("quartz.") || name.contains(".quartz."));
    for (key, name) in DOTNET_KEYS.into_iter().rev() {
        setup.set(key, get(environment, name));
    }
    if let Some(generates) = get(environment, "scheduler.generateInstanceId").filter(|flag| flag.text != "false") {
        let value = if generates.text == "true" { Value::Word(Word::Generated) } else { Value::Unknown };
        setup.put(Key::InstanceId, value, Some(generates.file));
    }
    read_delegate(&mut setup, environment);
    setup.infer_store();
    setup.set(Key::PoolSize, pool_size(environment));
    ignored::find(&mut setup, environment, Framework::DotNet);
    setup
}

/// The delegates of these other databases limit the poll with `TOP`, `rownum` or `ROWS`, which ours do not know.
fn read_delegate(setup: &mut Setup, environment: &Environment) -> Option<()> {
    const FOREIGN: [&str; 3] = ["SqlServerDelegate", "OracleDelegate", "FirebirdDelegate"];
    let delegate = get(environment, "jobStore.driverDelegateType")?;
    let source = get(environment, "jobStore.dataSource")?.text;
    let provider = get(environment, &format!("dataSource.{source}.provider"))?;
    let (engine, fitting) = match provider.text.trim() {
        "Npgsql" => (Value::Word(Word::Postgres), "PostgreSQLDelegate"),
        "MySql" | "MySqlConnector" => (Value::Other, "MySQLDelegate"),
        _ => return None,
    };
    let value = match items(&delegate.text).next()?.strip_prefix("Quartz.Impl.AdoJobStore.") {
        Some(class) if class == fitting => Value::Word(Word::FittingDelegate),
        Some(class) if FOREIGN.contains(&class) => Value::Word(Word::ForeignDelegate),
        _ => Value::Other,
    };
    setup.put(Key::Engine, engine, Some(provider.file));
    setup.put(Key::Delegate, value, Some(delegate.file));
    Some(())
}

fn pool_size<'a>(environment: &Environment<'a>) -> Option<Found<'a>> {
    let source = get(environment, "jobStore.dataSource")?.text;
    let named = || {
        let name = get(environment, &format!("dataSource.{source}.connectionStringName"))?;
        environment.get(&relaxed(&format!("ConnectionStrings.{}", name.text)))
    };
    let connection = named().or_else(|| get(environment, &format!("dataSource.{source}.connectionString")))?;
    Some(Found { text: POOL_SIZE.captures(&connection.text)?[1].to_owned(), file: connection.file })
}
