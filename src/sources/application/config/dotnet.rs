//! Quartz.NET's settings in `appsettings.json`, as flat keys or as sections, and in `quartz.config`.

use std::sync::LazyLock;

use regex::Regex;

use super::document::relaxed;
use super::environment::{Environment, Found};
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
    setup.infer_store();
    setup.set(Key::PoolSize, pool_size(environment));
    ignored::find(&mut setup, environment, Framework::DotNet);
    setup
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
