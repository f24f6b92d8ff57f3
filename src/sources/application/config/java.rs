//! The properties that Java's Quartz gets from its own file, from Spring Boot, or from both.

use super::data_source;
use super::environment::{Environment, Found};
use super::ignored;
use super::keys::{
    Key, QUARTZ_KEYS, QUARTZ_PREFIX, SPRING_INITIALIZE, SPRING_PREFIX, SPRING_SCRIPT, SPRING_STORE, Value, Word,
    with_capital,
};
use super::setup::{Condition, Framework, IgnoredKey, Setup, Standing};

/// What Spring's `SchedulerFactoryBean` sets, unless it is given a count.
const SPRING_WORKERS: u64 = 10;

/// Quartz's keys, from wherever they reach it.
#[derive(Clone, Copy)]
pub(super) struct Properties<'a, 'b> {
    /// Spring Boot passes on what stands under `spring.quartz.properties`.
    spring: Option<&'b Environment<'a>>,
    /// The keys that Quartz gets as they stand. Spring's override them.
    plain: Option<&'b Environment<'a>>,
}

impl<'a> Properties<'a, '_> {
    /// `name` follows `org.quartz.`, and must be spelled exactly.
    pub fn get(&self, name: &str) -> Option<Found<'a>> {
        let exact = |name: &str| {
            let name = format!("{QUARTZ_PREFIX}{name}");
            let from_spring = self.spring.and_then(|spring| spring.get_exact(SPRING_PREFIX, &name));
            from_spring.or_else(|| self.plain?.get_exact("", &name))
        };
        // Which of the two spellings wins, or whether a default does, is not defined.
        with_capital(name).and_then(|name| exact(&name)).map(|found| Found::unknown(found.file)).or_else(|| exact(name))
    }

    /// The spelled names after `org.quartz.`.
    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        let all = self.spring.into_iter().chain(self.plain).flat_map(Environment::names);
        all.filter_map(|(_, spelled)| Some(spelled.split_once(QUARTZ_PREFIX)?.1))
    }

    fn setup(&self, framework: Framework) -> Setup {
        let mut setup = Setup::new(framework);
        for (key, name) in QUARTZ_KEYS {
            let Some(found) = self.get(name) else { continue };
            setup.set(key, Some(found.clone()));
            let is_flag = matches!(key.default(), Some(Value::Flag(_)));
            // Java takes every text but `true` for false, such as `true` with a comment after it.
            if is_flag && setup.flag(key).is_none() && found.is_known() && !found.text.starts_with('$') {
                setup.put(key, Value::Flag(false), Some(found.file));
                let spelled = format!("{QUARTZ_PREFIX}{name}");
                let matters = !found.text.trim().to_ascii_lowercase().starts_with("false");
                let file = found.file.to_owned();
                setup.ignored_keys.push(IgnoredKey { key, wanted: spelled.clone(), spelled, file, matters });
            }
        }
        match self.get("threadPool.class").filter(|class| class.text.trim() != "org.quartz.simpl.SimpleThreadPool") {
            Some(class) => setup.put(Key::Workers, workers_of(&class), Some(class.file)),
            None if self.spring.is_some() && setup.get(Key::Workers).is_none() => {
                setup.put(Key::Workers, Value::Number(SPRING_WORKERS), None);
            }
            None => {}
        }
        setup
    }
}

/// Only Quartz's own pool is known to have `threadCount` workers.
fn workers_of(class: &Found) -> Value {
    match class.text.trim() {
        "org.quartz.simpl.ZeroSizeThreadPool" => Value::Number(0),
        _ if class.is_known() => Value::Other,
        _ => Value::Unknown,
    }
}

pub(super) fn plain_setup(environment: &Environment) -> Setup {
    let properties = Properties { spring: None, plain: Some(environment) };
    let mut setup = properties.setup(Framework::Quartz);
    setup.names_quartz = environment.has_key_under(QUARTZ_PREFIX);
    setup.infer_store();
    data_source::read_quartzs(&mut setup, properties);
    ignored::find(&mut setup, environment, Framework::Quartz);
    setup
}

/// An application that turns Spring Boot's scheduler off has none, or one that its code sets up from any keys it likes.
pub(super) fn spring_setups(spring: &Environment, quartz_file: Option<&Environment>) -> Vec<Setup> {
    let mut setups = setups_by_source(spring, quartz_file);
    let excluded = spring.get("spring.autoconfigure.exclude").filter(|_| spring.has_key_under("spring.quartz."));
    if let Some(excluded) = excluded.filter(|classes| classes.text.contains(".QuartzAutoConfiguration")) {
        for setup in &mut setups {
            setup.standing = setup.standing.max(Standing::Possible);
            setup.conditions.push(Condition::NotExcluded { file: excluded.file.to_owned() });
        }
        setups.push(Setup::unknown(Framework::Spring, excluded.file));
    }
    setups
}

/// Spring Boot reads neither `quartz.properties` nor a key without its prefix, but many applications' code does. That is
/// presumed where the keys would otherwise have no purpose.
fn setups_by_source(spring: &Environment, quartz_file: Option<&Environment>) -> Vec<Setup> {
    let is_boots = spring.has_key_under("spring.quartz.");
    let has_plain_keys = !is_boots && spring.has_key_under(QUARTZ_PREFIX);
    let Some(plain) = quartz_file.or(has_plain_keys.then_some(spring)) else { return setups_with(spring, None) };
    let layer = plain.0.iter().find(|layer| layer.document.has_key_under(QUARTZ_PREFIX));
    let file = layer.map_or("", |layer| layer.file);
    let unread_standing = match () {
        () if spring.has_key_under(SPRING_PREFIX) => Some(Standing::Presumed),
        () if is_boots || quartz_file.is_none() => Some(Standing::Possible),
        () => None,
    };
    let with_condition = |plain: Option<&Environment>, standing: Standing| {
        let mut setups = setups_with(spring, plain);
        for setup in &mut setups {
            setup.standing = setup.standing.max(standing);
            let condition = Condition::CodePassesKeys { file: file.to_owned(), does: plain.is_some() };
            setup.conditions.extend(unread_standing.map(|_| condition));
        }
        setups
    };
    let unread = unread_standing.into_iter().flat_map(|standing| with_condition(None, standing));
    with_condition(Some(plain), Standing::Presumed).into_iter().chain(unread).collect()
}

fn setups_with(spring: &Environment, plain: Option<&Environment>) -> Vec<Setup> {
    let properties = Properties { spring: Some(spring), plain };
    // Advice goes into the file that has Quartz's other keys.
    let is_plain = plain.is_some() && !spring.has_key_under(SPRING_PREFIX);
    let mut setup = properties.setup(if is_plain { Framework::Quartz } else { Framework::Spring });
    setup.names_quartz = plain.is_some() || spring.has_key_under("spring.quartz.");
    let class = properties.get("jobStore.class");
    let store_type = spring.get(SPRING_STORE).map(|found| match found.text.trim() == found.text {
        true => found,
        // Boot binds a value with a space after it, and then does not find it equal to `jdbc`.
        false => Found::unknown(found.file),
    });
    let boots_store = store_type.as_ref().map(|found| Key::Store.value(found));
    let is_jdbc = boots_store == Some(Value::Word(Word::Database));
    if class.is_none() {
        setup.set(Key::Store, store_type.clone());
    }
    if is_jdbc {
        setup.set(Key::InitializeSchema, spring.get(SPRING_INITIALIZE));
        setup.set(Key::SchemaScript, spring.get(SPRING_SCRIPT));
    } else if boots_store == Some(Value::Unknown) {
        setup.set(Key::InitializeSchema, spring.get(SPRING_INITIALIZE).map(|found| Found::unknown(found.file)));
    }
    setup.infer_store();
    if let Some(plain) = plain {
        ignored::find(&mut setup, plain, Framework::Quartz);
    }
    if !plain.is_some_and(|plain| std::ptr::eq(plain, spring)) {
        ignored::find(&mut setup, spring, Framework::Spring);
    }
    setup.names_quartz |= !setup.ignored_keys.is_empty();

    let has_own_source = data_source::has_quartzs(properties);
    let mut with_springs = setup.clone();
    with_springs.replaces_data_source = has_own_source;
    data_source::read_springs(&mut with_springs, spring, is_jdbc);
    let Some(class) = class.filter(|class| !class.text.contains("LocalDataSourceJobStore")) else {
        return vec![with_springs];
    };
    // A store of Quartz's own cannot start without a data source, so Spring has then put its store in the place of that one.
    if !has_own_source && setup.is(Key::Store, Word::Database) {
        return vec![with_springs];
    }
    data_source::read_quartzs(&mut setup, properties);
    if !class.is_known() {
        [Key::PoolSize, Key::Engine].into_iter().for_each(|key| setup.put(key, Value::Unknown, Some(class.file)));
    }
    if !is_jdbc {
        return vec![setup];
    }
    setup.conditions.push(Condition::KeepsStoreClass);
    with_springs.standing = Standing::Remote;
    with_springs.set(Key::Store, store_type);
    vec![setup, with_springs]
}
