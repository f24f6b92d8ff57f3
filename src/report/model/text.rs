//! Ratios and quoted commands as a report shows them.

use std::sync::LazyLock;

use regex::Regex;

pub fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// Splits a sentence into prose and the commands or settings that it quotes in backticks. Those have only plain
/// characters, so log text that imitates one is still harmless.
pub fn commands(text: &str) -> impl Iterator<Item = (&str, bool)> {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"`(qrtz-digest [\w .|/>=:-]+|(?:org|spring|quartz)\.[\w.-]+=[\w.-]+)`").expect("a valid pattern")
    });
    let commands =
        COMMAND.captures_iter(text).filter_map(|found| found.get(1)).map(|found| Some((found.as_str(), true)));
    COMMAND
        .split(text)
        .zip(commands.chain([None]))
        .flat_map(|(prose, command)| [Some((prose, false)), command])
        .flatten()
}

/// Whether SQL has commands that only psql can run.
pub fn needs_psql(sql: &str) -> bool {
    ["\\connect ", "\\gset", "\\gexec"].iter().any(|command| sql.contains(command))
}
