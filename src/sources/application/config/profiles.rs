//! Which profiles may be active, and which documents apply under them.

use std::collections::BTreeSet;

use super::applications::Member;
use super::document::{Document, UNRESOLVED, relaxed};
use super::environment::{Environment, Layer, items};
use super::setup::{Framework, Standing};

pub(super) const ON_PROFILE: &str = "spring.config.activate.on-profile";
/// Before Spring Boot 2.4, this key did what `ON_PROFILE` does.
const OLD_ON_PROFILE: &str = "spring.profiles";
const ACTIVE: &str = "spring.profiles.active";
const ON_PLATFORM: &str = "spring.config.activate.on-cloud-platform";
/// No application has more. With more, nothing is resolved, as each profile costs a pass over all documents.
const MAX_PROFILES: usize = 64;
/// No one writes a longer expression. The bound limits the depth of the evaluation.
const MAX_EXPRESSION_BYTES: usize = 256;

const PRODUCTION_WORDS: [&str; 7] = ["prod", "production", "prd", "pro", "live", "online", "release"];
const DEVELOPMENT_WORDS: &str = "dev devel develop development local localhost test tests testing unit it ci e2e h2 \
    demo example sample template debug";

fn has_word(name: &str, is_wanted: impl Fn(&str) -> bool) -> bool {
    name.to_ascii_lowercase().split(['-', '_', '.']).any(is_wanted)
}

fn is_development(name: &str) -> bool {
    has_word(name, |word| DEVELOPMENT_WORDS.split(' ').any(|known| known == word))
}

fn has_production_word(name: &str) -> bool {
    has_word(name, |word| PRODUCTION_WORDS.contains(&word))
}

/// A name such as `prod-it` may be that of a test, or of production in Italy.
pub(super) fn is_only_development(name: &str) -> bool {
    is_development(name) && !has_production_word(name)
}

fn is_production(name: &str) -> bool {
    has_production_word(name) && !is_development(name)
}

/// One set of profiles that the application may run with.
pub(super) struct Choice {
    /// A later one overrides an earlier one.
    pub profiles: Vec<String>,
    pub standing: Standing,
    /// The files name it, or it is the framework's default and the files have no other.
    pub is_named: bool,
}

pub(super) fn condition_of(document: &Document) -> Option<&str> {
    document.text(ON_PROFILE).or_else(|| document.text(OLD_ON_PROFILE)).filter(|text| !text.trim().is_empty())
}

fn names_in(expression: &str) -> impl Iterator<Item = &str> {
    expression.split(['(', ')', '&', '|', '!', ',']).map(str::trim).filter(|name| !name.is_empty())
}

/// Evaluates an expression such as `prod & !(eu | us)`. A comma means "or".
fn holds(expression: &str, profiles: &[String]) -> bool {
    let expression = expression.trim();
    let outside_brackets = |wanted: char| {
        let mut depth = 0;
        let found = expression.char_indices().find(|&(_, letter)| {
            depth += i32::from(letter == '(') - i32::from(letter == ')');
            depth == 0 && letter == wanted
        });
        found.map(|(at, _)| (wanted, &expression[..at], &expression[at + 1..]))
    };
    match [',', '|', '&'].into_iter().find_map(outside_brackets) {
        Some(('&', left, right)) => holds(left, profiles) && holds(right, profiles),
        Some((_, left, right)) => holds(left, profiles) || holds(right, profiles),
        None => match (expression.strip_prefix('!'), expression.strip_prefix('(')) {
            (Some(negated), _) => !holds(negated, profiles),
            (_, Some(inner)) => holds(inner.strip_suffix(')').unwrap_or(inner), profiles),
            _ => profiles.iter().any(|profile| profile == expression),
        },
    }
}

/// The documents of one file that apply under these profiles.
pub(super) fn layers_of<'a>(member: &Member<'a>, profiles: &[String]) -> Vec<Layer<'a>> {
    let layer = |document: &'a Document| {
        let condition = condition_of(document);
        let is_unreadable = condition.is_some_and(|text| text.len() > MAX_EXPRESSION_BYTES || text.contains("${"));
        let is_doubtful = is_unreadable || document.text(ON_PLATFORM).is_some();
        let applies = is_unreadable || condition.is_none_or(|text| holds(text, profiles));
        applies.then_some(Layer { file: member.shown_name, document, is_doubtful })
    };
    member.file.documents.iter().filter_map(layer).collect()
}

/// The profiles that have a file or a document among `members`.
pub(super) fn mentioned<'a>(members: &[&Member<'a>]) -> BTreeSet<&'a str> {
    let conditions = members.iter().flat_map(|member| &member.file.documents).filter_map(condition_of);
    members.iter().filter_map(|member| member.profile).chain(conditions.flat_map(names_in)).collect()
}

/// What one application's files say of its profiles.
pub(super) struct Profiles<'a> {
    pub framework: Framework,
    pub members: &'a [&'a Member<'a>],
    /// The documents that apply under any profile.
    pub base: &'a Environment<'a>,
}

impl Profiles<'_> {
    fn list(&self, key: &str) -> Option<Vec<String>> {
        let list: Vec<String> = items(&self.base.get(key)?.text).map(str::to_owned).collect();
        Some(list).filter(|list| !list.is_empty())
    }

    /// The profiles that the files make active. `None` if that is left to the build or the environment.
    fn named(&self) -> Option<Vec<String>> {
        let named = match self.framework {
            Framework::Quarkus => self.list("quarkus.profile").or_else(|| Some(vec!["prod".to_owned()])),
            Framework::DotNet => Some(vec!["production".to_owned()]),
            _ => self.list(ACTIVE),
        };
        named.filter(|names| !self.base.0.is_empty() && names.iter().all(|name| !name.contains(UNRESOLVED)))
    }

    /// The members of a profile's group. Before Spring Boot 2.4, a profile's own file included them.
    fn group(&self, profile: &str) -> Vec<String> {
        let of_profile = |member: &Member, document: &Document| {
            member.profile == Some(profile) || condition_of(document).map(str::trim) == Some(profile)
        };
        let documents = self
            .members
            .iter()
            .flat_map(|member| member.file.documents.iter().filter(move |document| of_profile(member, document)));
        let included = documents.filter_map(|document| document.text("spring.profiles.include")).flat_map(items);
        let grouped = self.list(&format!("spring.profiles.group.{profile}")).unwrap_or_default();
        grouped.into_iter().chain(included.map(str::to_owned)).collect()
    }

    /// Adds what the files include, and puts each group's members after it.
    fn expanded(&self, active: &[String]) -> Vec<String> {
        let documents = self.base.0.iter().rev().map(|layer| layer.document);
        let included = documents.filter_map(|document| document.text("spring.profiles.include")).flat_map(items);
        let mut waiting: Vec<String> = included.map(str::to_owned).chain(active.iter().cloned()).collect();
        if waiting.is_empty() {
            waiting = self.list("spring.profiles.default").unwrap_or_else(|| vec!["default".to_owned()]);
        }
        waiting.reverse();
        let mut profiles = Vec::new();
        while let Some(profile) = waiting.pop().filter(|_| profiles.len() < MAX_PROFILES) {
            if !profiles.contains(&profile) {
                waiting.extend(self.group(&profile).into_iter().rev());
                profiles.push(profile);
            }
        }
        profiles
    }

    /// The profiles that someone could choose at the start: those that are not a part of another, or of every run.
    fn candidates(&self) -> Option<BTreeSet<String>> {
        const GROUP: &str = "spring.profiles.group.";
        let groups = self.base.names().filter(|(key, _)| key.starts_with(GROUP));
        let groups = groups.filter_map(|(_, spelled)| spelled.splitn(4, '.').nth(3));
        let mut all: BTreeSet<String> = mentioned(self.members).into_iter().chain(groups).map(str::to_owned).collect();
        if all.len() > MAX_PROFILES {
            return None;
        }
        let parts: Vec<String> = all.iter().flat_map(|profile| self.group(profile)).chain(self.expanded(&[])).collect();
        all.retain(|profile| !parts.contains(profile));
        Some(all)
    }

    /// The command line overrides the files, and a file that names a developer's profile counts on that. Where no
    /// file names the profile, the reports are presumed to be about production.
    pub fn choices(&self) -> Vec<Choice> {
        let Some(candidates) = self.candidates() else { return Vec::new() };
        let choice =
            |active: &[String], standing, is_named| Choice { profiles: self.expanded(active), standing, is_named };
        let of_candidate = |name: &String, standing| choice(std::slice::from_ref(name), standing, false);
        if let Some(named) = self.named() {
            let is_for_developers = named.iter().any(|name| is_development(name));
            let others = candidates
                .iter()
                .filter(|name| is_for_developers && !is_only_development(name) && !named.contains(name));
            let others = others.map(|name| of_candidate(name, Standing::Possible));
            return std::iter::once(choice(&named, Standing::Presumed, true)).chain(others).collect();
        }
        let has_production = candidates.iter().any(|name| is_production(name));
        let has_only_development = candidates.iter().all(|name| is_development(name));
        let has_base = !self.base.0.is_empty();
        let standing = |name: &str| match () {
            () if has_only_development && !has_base => Standing::Presumed,
            () if is_only_development(name) => Standing::Remote,
            () if is_development(name) => Standing::Possible,
            () if has_production && !is_production(name) => Standing::Possible,
            () => Standing::Presumed,
        };
        let plain_standing = if has_only_development { Standing::Presumed } else { Standing::Remote };
        let plain = (has_base || candidates.is_empty()).then(|| choice(&[], plain_standing, candidates.is_empty()));
        // A placeholder may also name a profile that has no file, and then the default profile does not apply.
        let without_file = self.list(ACTIVE).map(|_| of_candidate(&UNRESOLVED.to_owned(), Standing::Remote));
        plain
            .into_iter()
            .chain(without_file)
            .chain(candidates.iter().map(|name| of_candidate(name, standing(name))))
            .collect()
    }
}

/// Whether the application takes further settings from a server.
pub(super) fn has_remote_source(environment: &Environment) -> bool {
    const SERVERS: [&str; 6] = [
        "spring.cloud.config",
        "spring.cloud.nacos.config",
        "spring.cloud.consul.config",
        "spring.cloud.zookeeper.config",
        "nacos.config",
        "apollo.bootstrap",
    ];
    SERVERS.iter().any(|server| {
        let is_off = environment.get(&format!("{server}.enabled")).is_some_and(|found| found.text == "false");
        environment.has_key_under(&relaxed(&format!("{server}."))) && !is_off
    })
}
