//! From the script's output, as any client printed it, to the model.

use std::sync::LazyLock;

use regex::Regex;

use super::assemble::assemble;
use super::intact::intact;
use super::model::{Damage, Snapshot};
use super::record::{Header, Record};
use super::{FORMAT_VERSION, LATEST_MS, layout, script};

static HEADER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^\{[^{]*"qrtz" ?: "snapshot""#).expect("a valid pattern"));
/// PowerShell puts the program's name before a message on standard error.
static CLIENT_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:\S+ : )?(?:ERROR (?<code>\d+)|(?:psql:\S* )?(?:ERROR|FATAL|PANIC|error|错误|致命错误): )")
        .expect("a valid pattern")
});

/// Why a text gives no snapshot at all.
#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The script itself, and not its output.
    Script,
    NewerFormat(u64),
    NotStarted(Damage),
}

/// Whether the start of a text is that of a snapshot, or of the script that takes one.
pub fn is_snapshot(head: &[u8]) -> bool {
    let head = String::from_utf8_lossy(head);
    let head = head.trim_start_matches('\u{FEFF}');
    let candidates = head.lines().filter(|line| line.contains("snapshot"));
    head.starts_with(script::FIRST_LINE) || candidates.flat_map(layout::records).any(|json| HEADER.is_match(&json))
}

/// Whether a text is all that a client leaves when it cannot connect.
pub fn is_failed_start(head: &[u8]) -> bool {
    let text = String::from_utf8_lossy(head);
    text.trim().is_empty() || text.lines().any(|line| CLIENT_ERROR.is_match(line))
}

/// One snapshot, or several where runs were appended to one file.
pub fn read(text: &str) -> Result<Vec<Snapshot>, Refusal> {
    let text = text.trim_start_matches('\u{FEFF}');
    let mut reader = Reader::default();
    for (index, line) in text.lines().enumerate() {
        reader.read_line(line, index + 1)?;
    }
    match reader.runs.is_empty() {
        true if text.starts_with(script::FIRST_LINE) && reader.early_damage.is_none() => Err(Refusal::Script),
        true => Err(Refusal::NotStarted(reader.early_damage.unwrap_or(Damage::CutOff))),
        false => Ok(reader.runs.into_iter().map(Run::into_snapshot).collect()),
    }
}

#[derive(Default)]
struct Reader {
    runs: Vec<Run>,
    /// The damage that lies before the first run's header.
    early_damage: Option<Damage>,
}

impl Reader {
    fn read_line(&mut self, text: &str, line: usize) -> Result<(), Refusal> {
        let records = layout::records(text);
        for json in &records {
            if self.read_record(json)?.is_none() {
                self.note_unreadable(line);
            }
        }
        if !records.is_empty() {
            return Ok(());
        }
        if layout::has_broken_record(text) {
            self.note_unreadable(line);
        } else if let Some(error) = CLIENT_ERROR.captures(text) {
            let code = error.name("code").and_then(|code| code.as_str().parse().ok());
            self.note(Damage::ClientError { line, code });
        }
        Ok(())
    }

    /// `None` if the record cannot be read.
    fn read_record(&mut self, json: &str) -> Result<Option<()>, Refusal> {
        if !HEADER.is_match(json) {
            return Ok(self.runs.last_mut().and_then(|run| run.push(json)));
        }
        let run = header(json)?.map(|header| Run { header, records: Vec::new(), damage: self.early_damage.take() });
        Ok(run.map(|run| self.runs.push(run)))
    }

    /// The record that is lost could be the one that shows a problem.
    fn note_unreadable(&mut self, line: usize) {
        if let Some(run) = self.runs.last_mut() {
            run.records.push(None);
        }
        self.note(Damage::UnreadableLine { line });
    }

    fn note(&mut self, damage: Damage) {
        self.runs.last_mut().map_or(&mut self.early_damage, |run| &mut run.damage).get_or_insert(damage);
    }
}

fn header(json: &str) -> Result<Option<Header>, Refusal> {
    let format = serde_json::from_str::<serde_json::Value>(json).ok().and_then(|header| header["format"].as_u64());
    match (format, serde_json::from_str(json)) {
        (Some(format), _) if format > FORMAT_VERSION.into() => Err(Refusal::NewerFormat(format)),
        (Some(_), Ok(Record::Snapshot(header))) if (0..LATEST_MS).contains(&header.at_ms) => Ok(Some(header)),
        _ => Ok(None),
    }
}

/// The lines of one run of the script.
struct Run {
    header: Header,
    /// `None` stands for a line that could not be read.
    records: Vec<Option<Record>>,
    damage: Option<Damage>,
}

impl Run {
    fn push(&mut self, json: &str) -> Option<()> {
        let record = match self.header.backslash.len() {
            1 => serde_json::from_str(json),
            _ => serde_json::from_str(&json.replace(r"\\", r"\")),
        };
        let record = record.ok()?;
        if let Record::Sample { at_ms } | Record::Counted { at_ms, .. } = record
            && !(0..LATEST_MS).contains(&at_ms)
        {
            return None;
        }
        self.records.push(Some(record));
        Some(())
    }

    fn into_snapshot(self) -> Snapshot {
        let has_end = self.records.iter().any(|record| matches!(record, Some(Record::End)));
        let damage = match self.damage {
            // Half a line is what a cut leaves.
            None | Some(Damage::UnreadableLine { .. }) if !has_end => Some(Damage::CutOff),
            damage => damage,
        };
        assemble(&self.header, intact(self.records), damage)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::Engine;
    use crate::sources::snapshot::testing::Script;
    use crate::sources::snapshot::{Pass, Unread};

    fn healthy() -> Script {
        Script::healthy(Engine::MySql)
    }

    fn damage(text: &str) -> Option<Damage> {
        read(text).unwrap().remove(0).damage
    }

    #[test]
    fn reads_each_way_that_a_client_prints() {
        let plain = healthy().change(json!({"qrtz": "node"}), json!({"name": "a\\\"b"})).text();
        let each_line = |form: fn(&str) -> String| plain.lines().map(form).collect::<String>();
        for text in [
            plain.replace('\\', r"\\"),
            each_line(|line| format!("+---+\r\n| {line}   |\r\n")),
            each_line(|line| format!("*** 1. row ***\nqrtz_digest_snapshot: {line}\n")),
            format!("\u{FEFF}{plain}"),
            each_line(|line| format!("\"7\",\"{}\"\r\n", line.replace('"', "\"\""))),
            each_line(|line| format!("7\t\"{line}\"\n")),
            each_line(|line| format!("  \"qrtz_digest_snapshot\" : {}\n", json!(line))),
            each_line(|line| {
                format!("\t<field name=\"qrtz_digest_snapshot\">{}</field>\n", line.replace('"', "&quot;"))
            }),
            each_line(|line| format!("<TR><TD>{}</TD></TR>", line.replace('"', "&quot;"))),
        ] {
            assert!(is_snapshot(text.as_bytes()));
            let snapshot = read(&text).unwrap().remove(0);
            assert_eq!((snapshot.damage, snapshot.sets[0].schedulers[0].last.nodes[0].name.as_str()), (None, "a\\\"b"));
        }
    }

    #[test]
    fn every_cut_is_noticed() {
        let text = healthy().text();
        for length in (0..text.len() - 1).step_by(97).chain([text.len() - 2]) {
            assert!(read(&text[..length]).ok().is_none_or(|runs| runs[0].damage == Some(Damage::CutOff)), "{length}");
        }
    }

    #[test]
    fn an_error_or_a_missing_part_is_noticed_although_the_end_is_there() {
        let after_error = |error: &str| healthy().text().replacen('\n', &format!("\n{error}\n"), 1);
        let error = |code| Some(Damage::ClientError { line: 2, code });
        assert_eq!(damage(&after_error("ERROR 1142 (42000) at line 9: SELECT command denied")), error(Some(1142)));
        assert_eq!(damage(&after_error("psql:<stdin>:9: ERROR:  canceling statement")), error(None));
        assert_eq!(damage(&after_error("{\"qrtz\": \"sample\"}")), Some(Damage::UnreadableLine { line: 2 }));
        let lacking = |pattern| healthy().without(pattern).read().damage;
        assert_eq!(lacking(json!({"qrtz": "counted", "reading": 2})), Some(Damage::MissingPart("triggers")));
        assert_eq!(lacking(json!({"part": "indexes"})), Some(Damage::MissingPart("indexes")));
    }

    #[test]
    fn a_list_that_may_have_lost_a_row_is_not_used() {
        let index = |name: &str| json!({"qrtz": "index", "table": "qrtz_triggers", "name": name, "columns": "sched_name", "is_hidden": 0});
        let script = healthy().without(json!({"qrtz": "index"})).without(json!({"part": "indexes"}));
        let text =
            script.with(json!({"qrtz": "done", "part": "indexes"})).in_set(index("one")).in_set(index("two")).text();
        let has_definitions = |text: &str| !read(text).unwrap()[0].sets[0].definitions.is_empty();
        assert!(has_definitions(&text));
        assert!(!has_definitions(&text[..text.find("two").unwrap()]));
        assert!(!has_definitions(&text.replace("\"two\"", "two")));
    }

    #[test]
    fn a_set_that_was_locked_or_left_out_is_no_damage() {
        let locked = Script::firing(Engine::MySql).locked_out().read();
        assert!(locked.damage.is_none() && locked.sets[0].was_locked() && !locked.sets[0].is_counted);
        let with_bound = |max_sets: u32| {
            let table = json!({"qrtz": "table", "schema": "more", "name": "qrtz_triggers", "has_sched_name": 1, "is_granted": 1, "is_safe": 1});
            Script::firing(Engine::MySql)
                .in_set(table)
                .change(json!({"qrtz": "snapshot"}), json!({"max_sets": max_sets}))
                .read()
        };
        assert_eq!(with_bound(2).damage, Some(Damage::MissingPart("triggers")));
        assert_eq!(with_bound(1).damage, None);
        assert_eq!(with_bound(1).sets[1].unread[&Pass::Counts], Unread::LeftOut { max_sets: 1 });
    }

    #[test]
    fn a_later_release_may_add_records_but_not_change_the_format() {
        assert_eq!(healthy().with(json!({"qrtz": "novel", "size": 1})).read().damage, None);
        let newer = healthy().change(json!({"qrtz": "snapshot"}), json!({"format": 2}));
        assert_eq!(read(&newer.text()).unwrap_err(), Refusal::NewerFormat(2));
    }

    #[test]
    fn the_script_is_not_taken_for_its_output() {
        let script = script::script(
            Engine::MySql,
            script::ScriptOptions { seconds: 10, job_names: false, runs: None },
            &Default::default(),
            crate::lang::Lang::En,
        );
        assert!(is_snapshot(script.as_bytes()));
        assert_eq!(read(&script).unwrap_err(), Refusal::Script);
    }
}
