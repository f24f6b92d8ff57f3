//! A configuration file as names and texts, before any framework has given them a meaning.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

/// No known setting has a longer name. The bound keeps deep nesting from making a small file take much memory.
pub(super) const MAX_NAME_BYTES: usize = 200;
/// Stands in a text for a part that only the build or the running program's environment knows.
pub(super) const UNRESOLVED: &str = "${}";

/// The texts include passwords. They are used to resolve the settings, and never leave this module.
#[derive(Clone, Default)]
pub struct File {
    pub(super) documents: Vec<Document>,
    pub(super) is_json: bool,
    /// Its syntax is wrong, and it has none of the words that would make that an error.
    pub(super) is_unread: bool,
}

impl fmt::Debug for File {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("File").finish_non_exhaustive()
    }
}

/// A whole file, or one of the parts into which `---` divides it.
#[derive(Clone, Default)]
pub(super) struct Document {
    /// The texts by the relaxed name, and then by the name as it is spelled.
    entries: BTreeMap<String, BTreeMap<String, String>>,
    /// The relaxed names under which a YAML alias stands for a mapping. Such an alias is not followed.
    aliases: BTreeSet<String>,
}

/// The name with dots between all its parts, whether brackets or quotes divided them.
fn dotted(name: &str) -> String {
    name.replace('[', ".").replace([']', '"'], "").replace("..", ".")
}

/// The form in which Spring Boot compares its own keys: in lower case, and without `-` and `_`.
pub(super) fn relaxed(name: &str) -> String {
    dotted(name).replace(['-', '_'], "").to_ascii_lowercase()
}

impl Document {
    /// A document that may set any key.
    pub fn unknown() -> Self {
        Self { aliases: BTreeSet::from([String::new()]), ..Self::default() }
    }

    /// The items of a list are joined by commas, which is the other way to write one.
    pub fn add(&mut self, name: &str, text: &str) {
        let name = dotted(name);
        let item = name.rsplit_once('.').filter(|(_, index)| index.parse::<u32>().is_ok());
        let name = item.map_or(&*name, |(list, _)| list);
        let stored = self.entries.entry(relaxed(name)).or_default().entry(name.to_owned()).or_default();
        match item {
            Some(_) if !stored.is_empty() => stored.push(','),
            _ => stored.clear(),
        }
        stored.push_str(text);
    }

    pub fn add_alias(&mut self, name: &str) {
        self.aliases.insert(relaxed(name));
    }

    /// Each spelling of a relaxed name, with its text.
    pub fn spellings(&self, relaxed_name: &str) -> Option<&BTreeMap<String, String>> {
        self.entries.get(relaxed_name)
    }

    pub fn may_hide(&self, relaxed_name: &str) -> bool {
        let above = relaxed_name.match_indices('.').map(|(at, _)| &relaxed_name[..at]);
        !self.aliases.is_empty() && above.chain(["", relaxed_name]).any(|name| self.aliases.contains(name))
    }

    pub fn has_key_under(&self, relaxed_prefix: &str) -> bool {
        let first = self.entries.range(relaxed_prefix.to_owned()..).next();
        first.is_some_and(|(name, _)| name.starts_with(relaxed_prefix))
            || self.aliases.iter().any(|alias| format!("{alias}.").starts_with(relaxed_prefix))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.spellings(&relaxed(name))?.values().next().map(String::as_str)
    }

    /// Each entry's relaxed name, spelled name and text.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        let all = self.entries.iter();
        all.flat_map(|(key, spellings)| spellings.iter().map(move |(name, text)| (&**key, &**name, &**text)))
    }

    /// Quarkus writes a profile before the key, as in `%prod.quarkus.quartz.clustered`. Each such profile becomes a
    /// document of its own after this one, as Spring would have it.
    pub fn with_profiles_apart(self) -> Vec<Self> {
        let mut of_profiles = BTreeMap::<&str, Self>::new();
        for (_, name, text) in self.entries() {
            if let Some((profiles, name)) = name.strip_prefix('%').and_then(|name| name.split_once('.')) {
                let document = of_profiles.entry(profiles).or_default();
                document.add(super::profiles::ON_PROFILE, profiles);
                document.add(name, text);
            }
        }
        let of_profiles: Vec<Self> = of_profiles.into_values().collect();
        let mut plain = self;
        plain.entries.retain(|name, _| !name.starts_with('%'));
        std::iter::once(plain).chain(of_profiles).collect()
    }
}

impl File {
    pub(super) fn has_key_under(&self, relaxed_prefix: &str) -> bool {
        self.documents.iter().any(|document| document.has_key_under(relaxed_prefix))
    }
}
