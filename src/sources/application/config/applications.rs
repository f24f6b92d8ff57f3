//! Which of a folder's files are one application's, and the order in which they override each other.

use std::collections::{BTreeMap, BTreeSet};

use xxhash_rust::xxh3::xxh3_64;

use super::document::{File, UNRESOLVED};
use super::environment::{Environment, Layer, items};
use super::profiles::{self, Choice, Profiles};
use super::setup::{Condition, Framework, Setup};
use super::{dotnet, java, quarkus};

const IMPORT: &str = "spring.config.import";
/// The name of Spring Boot's and Quarkus's files. Spring Cloud reads `bootstrap` files beneath them.
const MAIN_NAME: &str = "application";
/// In one folder, a file with a later ending overrides one with an earlier ending.
const ENDINGS: [&str; 3] = [".yaml", ".yml", ".properties"];
const DOTNET_NAME: &str = "appsettings";

/// A file with what its path says.
pub struct NamedFile<'a> {
    pub file: &'a File,
    pub name: &'a str,
    /// The name with the folders that tell it from others, for reports.
    pub shown_name: String,
    /// It lies in the subfolder `config`, whose files override those beside it.
    pub is_in_config_folder: bool,
}

/// A file as one of an application's.
pub(super) struct Member<'a> {
    pub file: &'a File,
    pub shown_name: &'a str,
    name: &'a str,
    /// The name without its profile and its ending.
    family: &'a str,
    pub profile: Option<&'a str>,
    is_bootstrap: bool,
    /// Among the files of one profile, a higher rank overrides a lower one.
    rank: (bool, usize),
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

impl<'a> Member<'a> {
    /// `stems` are those of all the folder's files, as `orders-prod.yml` is a profile only beside `orders.yml`.
    fn new(named: &'a NamedFile, stems: &BTreeSet<&str>) -> Self {
        let whole = stem(named.name);
        let is_family =
            |family: &str| [MAIN_NAME, "bootstrap", DOTNET_NAME].contains(&family) || stems.contains(family);
        let mut splits = whole.match_indices(if named.file.is_json { '.' } else { '-' });
        let split = splits.find(|&(at, _)| is_family(&whole[..at])).map(|(at, _)| at);
        let family = split.map_or(whole, |at| &whole[..at]);
        let ending_rank = ENDINGS.iter().position(|ending| named.name.ends_with(ending));
        Self {
            file: named.file,
            shown_name: &named.shown_name,
            name: named.name,
            family: if family == "bootstrap" { MAIN_NAME } else { family },
            profile: split.map(|at| &whole[at + 1..]),
            is_bootstrap: family == "bootstrap",
            rank: (named.is_in_config_folder, ending_rank.unwrap_or(0)),
        }
    }

    /// Stored problems hold this hash. `base` has the documents that apply under any profile.
    fn application_id(&self, framework: Framework, base: &Environment) -> u64 {
        let folder = self.shown_name.strip_suffix(self.name).unwrap_or_default();
        let folder = folder.strip_suffix("config/").unwrap_or(folder);
        let (platform, name) = match framework {
            Framework::Spring | Framework::Quartz => ("java", base.get("spring.application.name")),
            Framework::Quarkus => ("quarkus", base.get("quarkus.application.name")),
            Framework::DotNet => ("dotnet", None),
        };
        let name = name.map(|name| name.text).unwrap_or_default();
        xxh3_64(format!("{platform} {folder}{} {name}", self.family).as_bytes())
    }
}

fn framework_of(members: &[&Member]) -> Framework {
    let has = |prefix| members.iter().any(|member| member.file.has_key_under(prefix));
    // A Java application may have keys of its own under `quartz`, so its kinds of file need one that only .NET has.
    let has_javas_ending = members.iter().any(|member| ENDINGS.iter().any(|ending| member.name.ends_with(ending)));
    let has_dotnets_keys = match has_javas_ending {
        true => ["quartz.jobstore.type", "quartz.jobstore.clustered", "quartz.threadpool.maxconcurrency"]
            .into_iter()
            .any(has),
        false => has("quartz."),
    };
    match () {
        () if members.iter().any(|member| member.file.is_json) => Framework::DotNet,
        () if has("quarkus.") && !has("spring.quartz.") => Framework::Quarkus,
        () if has("spring.") || members.iter().any(|member| member.family.starts_with(MAIN_NAME)) => Framework::Spring,
        () if has_dotnets_keys && !has("org.quartz.") => Framework::DotNet,
        () => Framework::Quartz,
    }
}

/// The file's name in a location such as `optional:classpath:/config/jobs.yml`.
fn imported_name(location: &str) -> &str {
    let path = location.split('[').next().unwrap_or(location);
    path.rsplit(['/', '\\', ':']).next().unwrap_or(path)
}

/// How much of what the application reads is among the files.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Extent {
    /// It reads a source that is not here, so nothing is known of a key that no file sets.
    Open,
    /// It would read a file that is not here, and that may not exist.
    MaybeWhole,
    Whole,
}

/// Puts the documents of one application in order, for one set of profiles.
struct Loader<'a, 'b> {
    folder: &'b [Member<'a>],
    profiles: &'b [String],
    framework: Framework,
    layers: Vec<Layer<'a>>,
    loaded: BTreeSet<&'a str>,
    /// The imported files whose own files for the profiles are still to be loaded.
    imported: Vec<&'b Member<'a>>,
    extent: Extent,
}

impl<'a, 'b> Loader<'a, 'b> {
    /// The files without a profile come first, and then those of each profile.
    fn load_all(&mut self, members: impl Iterator<Item = &'b Member<'a>>) {
        let position = |member: &Member| match member.profile {
            None => Some(None),
            Some(profile) => self.profiles.iter().position(|active| self.framework.is_same(active, profile)).map(Some),
        };
        let order = |member: &'b Member<'a>| Some(((!member.is_bootstrap, position(member)?, member.rank), member));
        let mut ordered: Vec<_> = members.filter_map(order).collect();
        ordered.sort_by_key(|&(order, _)| order);
        ordered.into_iter().for_each(|(_, member)| self.load(member));
    }

    /// An imported file overrides the document that imports it.
    fn load(&mut self, member: &Member<'a>) {
        if !self.loaded.insert(member.shown_name) {
            return;
        }
        if member.file.is_unread {
            self.extent = self.extent.min(Extent::MaybeWhole);
        }
        for layer in profiles::layers_of(member, self.profiles) {
            self.layers.push(layer);
            layer.document.text(IMPORT).into_iter().flat_map(items).for_each(|location| self.import(location));
        }
    }

    /// An imported file has files for the profiles too, and Spring lets those override the application's own.
    fn load_profiles_of_imports(&mut self) {
        while !self.imported.is_empty() {
            let imported = self.imported.remove(0);
            let is_variant = |member: &&Member| member.family == stem(imported.name) && member.rank == imported.rank;
            self.load_all(self.folder.iter().filter(is_variant));
        }
    }

    fn import(&mut self, location: &str) {
        let name = imported_name(location);
        let folder = self.folder;
        if let Some(imported) = folder.iter().find(|member| member.name == name) {
            self.load(imported);
            return self.imported.push(imported);
        }
        let path = location.strip_prefix("optional:");
        let is_local = |path: &str| !path.contains(':') || path.starts_with("file:") || path.starts_with("classpath:");
        self.extent = self.extent.min(match path.filter(|path| is_local(path) && !path.contains(UNRESOLVED)) {
            // This file holds environment variables, which can override any setting in any case.
            Some(_) if name.ends_with(".env") => Extent::Whole,
            Some(_) => Extent::MaybeWhole,
            None => Extent::Open,
        });
    }
}

/// The files that one program reads.
struct Family<'a, 'b> {
    folder: &'b [Member<'a>],
    members: Vec<&'b Member<'a>>,
    framework: Framework,
}

impl<'a, 'b> Family<'a, 'b> {
    fn load(&self, profiles: &[String]) -> (Environment<'a>, BTreeSet<&'a str>, Extent) {
        let mut loader = Loader {
            folder: self.folder,
            profiles,
            framework: self.framework,
            layers: Vec::new(),
            loaded: BTreeSet::new(),
            imported: Vec::new(),
            extent: Extent::Whole,
        };
        loader.load_all(self.members.iter().copied());
        loader.load_profiles_of_imports();
        (Environment(loader.layers), loader.loaded, loader.extent)
    }

    /// `quartz_file` is a `quartz.properties` beside Spring's files.
    fn setups(&self, quartz_file: Option<&Member<'a>>) -> Vec<Setup> {
        let (mut base, loaded, _) = self.load(&[]);
        base.0.retain(|layer| profiles::condition_of(layer.document).is_none());
        let is_loaded = |member: &&Member| loaded.contains(member.shown_name);
        let families: BTreeSet<&str> = self.folder.iter().filter(is_loaded).map(|member| member.family).collect();
        let imported = self.folder.iter().filter(|member| families.contains(member.family));
        let members: Vec<&Member> = self.members.iter().copied().chain(imported).collect();
        let choices = Profiles { framework: self.framework, members: &members, base: &base }.choices();
        let mentioned = profiles::mentioned(&members);
        let has_files = |choice: &Choice| {
            let is_optional = |profile: &str| self.framework != Framework::Spring || profile == "default";
            let is_group = |profile: &str| base.get(&format!("spring.profiles.group.{profile}")).is_some();
            let is_here =
                |profile: &String| is_optional(profile) || mentioned.contains(&**profile) || is_group(profile);
            !base.0.is_empty() && choice.profiles.iter().all(is_here)
        };
        let application_id = self.members[0].application_id(self.framework, &base);
        let quartz_name = quartz_file.map(|member| member.shown_name);
        let quartz_file = quartz_file.map(|member| Environment(profiles::layers_of(member, &[])));
        let of_choice = |choice: &Choice| {
            let (environment, files, extent) = self.load(&choice.profiles);
            let extent = if profiles::has_remote_source(&environment) { Extent::Open } else { extent };
            let mut setups = match self.framework {
                Framework::Quarkus => vec![quarkus::setup(&environment)],
                Framework::DotNet => vec![dotnet::setup(&environment)],
                Framework::Quartz => vec![java::plain_setup(&environment)],
                Framework::Spring => java::spring_setups(&environment, quartz_file.as_ref()),
            };
            let active = choice
                .profiles
                .iter()
                .filter(|active| mentioned.iter().any(|profile| self.framework.is_same(active, profile)));
            let condition = Condition::Profiles { names: active.cloned().collect(), is_named: choice.is_named };
            for setup in &mut setups {
                setup.standing = setup.standing.max(choice.standing);
                setup.conditions.extend((!mentioned.is_empty()).then(|| condition.clone()));
                setup.is_whole = extent == Extent::Whole && has_files(choice);
                setup.application_id = application_id;
                setup.files = files.iter().copied().chain(quartz_name).map(str::to_owned).collect();
                setup.read_surroundings(&environment);
                if extent == Extent::Open {
                    setup.forget_defaults();
                }
            }
            setups
        };
        match choices.is_empty() {
            true => vec![Setup::unknown(self.framework, self.members[0].shown_name)],
            false => choices.iter().flat_map(of_choice).collect(),
        }
    }
}

/// The ways in which each application of a folder may be set up.
pub(super) fn resolve(files: &[NamedFile]) -> Vec<Vec<Setup>> {
    let stems = files.iter().map(|file| stem(file.name)).collect();
    let folder: Vec<Member> = files.iter().map(|file| Member::new(file, &stems)).collect();
    let documents = folder.iter().flat_map(|member| &member.file.documents);
    let locations = documents.filter_map(|document| document.text(IMPORT)).flat_map(items);
    let imported: BTreeSet<&str> = locations.map(|location| stem(imported_name(location))).collect();
    let mut by_name = BTreeMap::<&str, Vec<&Member>>::new();
    for member in &folder {
        let is_imported = imported.contains(member.family) || imported.contains(stem(member.name));
        if !is_imported || (member.family == MAIN_NAME && member.profile.is_none()) {
            by_name.entry(member.family).or_default().push(member);
        }
    }
    let family = |members: Vec<_>| Family { folder: &folder, framework: framework_of(&members), members };
    let (quartz_families, families): (Vec<_>, Vec<_>) =
        by_name.into_values().map(family).partition(|family| family.framework == Framework::Quartz);
    let quartz_files = chosen_quartz_files(quartz_families.iter().flat_map(|family| family.members.iter().copied()));

    let springs = || families.iter().filter(|family| family.framework == Framework::Spring);
    let host = springs().find(|family| family.members[0].family == MAIN_NAME);
    let host =
        host.or_else(|| springs().next().filter(|_| springs().count() == 1)).filter(|_| !quartz_files.is_empty());
    let of_quartz_file = |member: &&Member| match host {
        Some(host) => host.setups(Some(member)),
        None => {
            let mut setup = java::plain_setup(&Environment(profiles::layers_of(member, &[])));
            setup.is_whole = true;
            setup.application_id = member.application_id(Framework::Quartz, &Environment::default());
            setup.files.insert(member.shown_name.to_owned());
            vec![setup]
        }
    };
    let others = families.iter().filter(|family| !host.is_some_and(|host| std::ptr::eq(host, *family)));
    others.map(|family| family.setups(None)).chain(quartz_files.iter().map(of_quartz_file)).collect()
}

/// Quartz has no profiles, so each of its own files is a whole configuration. A developer's counts only by itself.
fn chosen_quartz_files<'a, 'b>(members: impl Iterator<Item = &'b Member<'a>>) -> Vec<&'b Member<'a>> {
    let all = members.filter(|member| member.file.has_key_under("org.quartz."));
    let (for_developers, others): (Vec<_>, Vec<_>) =
        all.partition(|member| profiles::is_only_development(stem(member.name)));
    if others.is_empty() { for_developers } else { others }
}
