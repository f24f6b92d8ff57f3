//! What the name of one of the application's files, and that of its folder, says about its node.

use std::sync::LazyLock;

use regex::Regex;

use crate::topology::places::configured_name;

/// These say what a file or a folder holds, and not whose it is.
const KINDS: &str = "log logs out txt json jsonl ndjson tdump yml yaml properties \
    trace debug info warn warning error errors err fatal severe all console stdout stderr nohup catalina \
    thread threads threaddump threaddumps dump dumps jstack stack quartz gc current \
    archive archived archives history backup rotated old conf config";
const SEPARATORS: [char; 4] = ['.', '-', '_', ' '];

/// logback and log4j number a day's files before their ending, and logrotate after it.
static ROTATION_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)[A-Za-z]\.(\d{1,3})(?:\.[A-Za-z]\w*)*$").expect("a valid pattern"));
static DATABASE_WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i-u)slow|postgres|mysql|maria|snapshot|\bpg").expect("a valid pattern"));

fn is_kind(word: &str) -> bool {
    KINDS.split(' ').any(|kind| kind.eq_ignore_ascii_case(word))
}

/// What is left of a file's name without its kind, such as `sys` of `sys-error.log`. It is empty for `error.log`.
pub fn stem(file_name: &str) -> String {
    let number = ROTATION_NUMBER.captures(file_name).and_then(|found| found.get(1));
    let name = &file_name[..number.map_or(file_name.len(), |number| number.start())];
    let is_kept = |part: &&str| {
        let word = part.trim_end_matches(SEPARATORS);
        !word.is_empty() && !is_kind(word)
    };
    name.split_inclusive(SEPARATORS).filter(is_kept).collect::<String>().trim_end_matches(SEPARATORS).to_owned()
}

/// A higher number is an older file, and the file in use has 0.
pub fn rotation_number(file_name: &str) -> u16 {
    ROTATION_NUMBER.captures(file_name).and_then(|found| found[1].parse().ok()).unwrap_or(0)
}

/// Whether two stems are as those of two nodes of one application are, such as `node1` and `node2`.
pub fn differ_only_in_numbers(one: &str, other: &str) -> bool {
    let letters = |stem: &str| stem.replace(|letter: char| letter.is_ascii_digit(), "");
    one != other && letters(one) == letters(other)
}

/// Whether a file with the stem `part` can be one more log of the node `whole`, as `shop-sql.log` is beside `shop.log`.
pub fn may_be_part_of(part: &str, whole: &str) -> bool {
    let is_word = |rest: &str| {
        rest.len() > 2 && rest.starts_with(SEPARATORS) && !rest.contains(|letter: char| letter.is_ascii_digit())
    };
    part.is_empty() || part.strip_prefix(whole).is_some_and(is_word)
}

pub fn may_be_databases(file_name: &str) -> bool {
    DATABASE_WORD.is_match(file_name)
}

/// The folder of a node, without subfolders such as `logs/error` or `conf`.
pub fn home(folder: &[String]) -> &[String] {
    let kinds = folder.iter().rev().take_while(|name| is_kind(name)).count();
    if configured_name(folder).is_some() { folder } else { &folder[..folder.len() - kinds] }
}

/// How many names two folders share at their start.
pub fn shared_depth(one: &[String], other: &[String]) -> usize {
    one.iter().zip(other).take_while(|(one, other)| one == other).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stem_keeps_what_tells_one_node_from_another() {
        for (names, wanted) in [
            (
                &[
                    "sys-info.log",
                    "sys_error.log",
                    "sys.WARN.log",
                    "sys-error.2.log",
                    "error-sys.log",
                    "sys.threads.txt",
                ][..],
                "sys",
            ),
            (&["error.log", "catalina.out", "threads.txt", "dump.1.txt"], ""),
            (&["10.0.0.1.log", "10.0.0.1-error.log", "10.0.0.1"], "10.0.0.1"),
            (&["app-2.log", "app-2.threads.txt", "app-2.yml"], "app-2"),
            (&["web1.example.org.log"], "web1.example.org"),
        ] {
            names.iter().for_each(|name| assert_eq!(stem(name), wanted, "{name}"));
        }
    }
}
