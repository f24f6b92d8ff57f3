//! The messages with which a scheduler is created, starts, pauses and stops.

use std::sync::LazyLock;

use regex::Regex;

use super::sign::{Lifecycle, Phase};
use crate::sources::application::pattern;

/// Quartz.NET has the second form since 3.5. Serilog puts each text of a message in quotation marks.
static BANNER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"Quartz Scheduler (?:\(v(?<java>[0-9A-Za-z.-]{1,40})\)|"?(?<dotnet>[0-9][0-9A-Za-z.-]{0,40})"? -) '"?(?<name>[^'"\n]{1,200})"?' with instanceId '"?(?<id>[^'"\n]{1,200})"?'"#,
    )
});
static WORKERS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"Using thread pool '[^'\n]+'(?: - with|, size:) ([0-9]{1,9})"));
static LIFECYCLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"_\$_([^"\n]{1,200}?)"? (started|paused|shutting down|[sS]hutdown complete)"#));

/// What a banner tells after its first line. Quartz.NET logs each further line as a record of its own since 3.5.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Setup {
    workers: Option<u64>,
    is_persistent: Option<bool>,
    is_clustered: Option<bool>,
}

impl Setup {
    pub fn of(text: &str) -> Option<Self> {
        let lower = text.to_ascii_lowercase();
        let says_any = |phrases: [&str; 2]| phrases.iter().any(|phrase| lower.contains(phrase));
        let says = |yes, no| says_any(yes).then_some(true).or(says_any(no).then_some(false));
        let setup = Self {
            workers: WORKERS.captures(text).and_then(|found| found[1].parse().ok()),
            is_persistent: says(
                ["which supports persistence", "supports persistence: true"],
                ["does not support persistence", "supports persistence: false"],
            ),
            is_clustered: says(["and is clustered", "clustered: true"], ["and is not clustered", "clustered: false"]),
        };
        (setup != Self::default()).then_some(setup)
    }

    pub fn complete(self, banner: &mut Phase) {
        if let Phase::Created { workers, is_persistent, is_clustered, .. } = banner {
            *workers = workers.or(self.workers);
            *is_persistent = is_persistent.or(self.is_persistent);
            *is_clustered = is_clustered.or(self.is_clustered);
        }
    }
}

pub fn banner(text: &str) -> Option<Lifecycle> {
    let found = BANNER.captures(text)?;
    let Setup { workers, is_persistent, is_clustered } = Setup::of(text).unwrap_or_default();
    let version = found.name("java").or(found.name("dotnet"))?.as_str().to_owned();
    let is_dotnet = found.name("dotnet").is_some() || text.contains("Quartz.Core.");
    let phase = Phase::Created { version, workers, is_persistent, is_clustered, is_dotnet };
    Some(Lifecycle { scheduler: found["name"].to_owned(), node: found["id"].to_owned(), phase })
}

pub fn change(text: &str) -> Option<Lifecycle> {
    let found = LIFECYCLE.captures(text)?;
    let before = &text[..found.get_match().start()];
    let phase = match &found[2] {
        "started" => Phase::Started,
        "paused" => Phase::Paused,
        "shutting down" => Phase::Stopping,
        _ => Phase::Stopped,
    };
    Some(Lifecycle { scheduler: scheduler_at_end(before)?.to_owned(), node: found[1].to_owned(), phase })
}

/// A scheduler's name can have spaces, and the word that precedes it too. So the message starts at the first such word after
/// the layout's last punctuation, and a logger named `QuartzScheduler` is not that word.
fn scheduler_at_end(text: &str) -> Option<&str> {
    const WORD: &str = "Scheduler ";
    const MAX_NAME_BYTES: usize = 200;
    let line = text.rsplit('\n').next()?;
    let is_word = |start: &usize| !line[..*start].ends_with(|before: char| before.is_alphanumeric() || before == '.');
    let mut names =
        line.match_indices(WORD).map(|(start, _)| start).filter(is_word).map(|start| &line[start + WORD.len()..]);
    let has_layout = |name: &str| {
        [": Scheduler ", "- Scheduler ", "] Scheduler ", "| Scheduler "].iter().any(|mark| name.contains(mark))
    };
    let name = names.find(|name| !has_layout(name))?.trim_start_matches('"');
    (1..=MAX_NAME_BYTES).contains(&name.len()).then_some(name)
}
