//! The docs say what the product does.

use regex::{Captures, Regex};

#[cfg(unix)]
use crate::run::BINARY;
use crate::run::{Desk, in_project, sample};

fn page(path: &str) -> String {
    std::fs::read_to_string(in_project(path)).unwrap()
}

/// The first fenced block of a page that is marked `kind`.
pub fn fenced(path: &str, kind: &str) -> String {
    page(path).split_once(&format!("```{kind}\n")).unwrap().1.split_once("```").unwrap().0.to_owned()
}

#[test]
fn the_rule_pages_are_what_explain_prints() {
    let desk = Desk::new();
    let contents = desk.run(&["explain"]).stdout;
    let rules: Vec<&str> = contents.lines().skip(1).map_while(|line| line.split_whitespace().next()).collect();
    for (path, lang, title) in [("docs/rules.md", "en", "Rules"), ("docs/rules.zh-CN.md", "zh-CN", "规则")] {
        let sections: Vec<String> =
            rules.iter().map(|rule| desk.run(&["explain", rule, "--lang", lang]).stdout).collect();
        let expected = format!("# {title}\n\n{}", sections.join("\n"));
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(in_project(path), &expected).unwrap();
        }
        assert!(page(path) == expected, "{path} is out of date; run `UPDATE_DOCS=1 cargo test rule_pages`");
    }
}

/// A paragraph's fields with these indexes. A field is a line, and the lines that are indented further below it.
fn fields(paragraph: &str, indexes: impl Fn(usize) -> Vec<usize>) -> String {
    let lines: Vec<&str> = paragraph.lines().collect();
    let all: Vec<&[&str]> = lines.chunk_by(|_, next| next.starts_with("   ")).collect();
    indexes(all.len()).into_iter().flat_map(|index| all[index]).map(|line| format!("{line}\n")).collect()
}

#[test]
fn the_readmes_show_real_answers() {
    let block = Regex::new(r"(?s)```text\n.*?```").unwrap();
    for (path, lang) in [("README.md", "en"), ("README.zh-CN.md", "zh-CN")] {
        let paragraphs = |sample: &str| {
            let stdout = Desk::new().analyze(&[in_project(sample).to_str().unwrap(), "--lang", lang]).stdout;
            Vec::from_iter(stdout.split("\n\n").map(str::to_owned))
        };
        let statement = fields(&paragraphs("samples/db-store")[2], |count| (2..count).collect());
        let leak = paragraphs("samples/db-shop").into_iter().find(|text| text.contains("pool-pressure:leak"));
        let job = fields(&leak.unwrap(), |count| vec![0, 1, count - 1]);
        let mut answers = [statement, job].into_iter();
        let text = page(path);
        let expected = block.replace_all(&text, |_: &Captures| format!("```text\n{}```", answers.next().unwrap()));
        assert_eq!(answers.next(), None, "{path} lacks an answer");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(in_project(path), &*expected).unwrap();
        }
        assert!(page(path) == expected, "{path} is out of date; run `UPDATE_DOCS=1 cargo test readmes`");
    }
}

/// A stand-in for each database client prints the sample snapshot, whatever it is given.
#[cfg(unix)]
#[test]
fn the_commands_of_the_readmes_and_the_guides_run() {
    const CLIENTS: &str = "mysql() { cat >/dev/null; cat snapshot; }; psql() { mysql; }";
    let snapshot = page("samples/db-orders/mysql-no-index.snapshot");
    let guides =
        ["late-jobs", "late-jobs.zh-CN", "inspect", "review", "review.zh-CN", "ticket", "verify", "snapshots", "tasks"]
            .map(|name| format!("docs/{name}.md"));
    for path in guides.iter().map(String::as_str).chain(["README.md", "README.zh-CN.md"]) {
        let desk = Desk::new();
        let text = page(path);
        for log in ["slow.log", "logs.zip", "logs/db1/slow.log", "logs/db2/slow.log"] {
            desk.write(log, sample("mysql-no-index"));
        }
        desk.write("snapshot", &snapshot).write("db1.snapshot", &snapshot);
        desk.write(
            "schema.sql",
            "CREATE TABLE QRTZ_LOCKS (SCHED_NAME varchar(120), LOCK_NAME varchar(40)) ENGINE=InnoDB;",
        );
        std::os::unix::fs::symlink(in_project("samples"), desk.path("samples")).unwrap();
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
        let commands: Vec<&str> = blocks.flat_map(str::lines).filter(|line| !line.starts_with("cargo ")).collect();
        assert!(!commands.is_empty(), "{path}");
        let script = format!("{CLIENTS}; qrtz-digest() {{ '{BINARY}' \"$@\"; }}\n{}", commands.join("\n"));
        let mut shell = std::process::Command::new("bash");
        shell.args(["-exo", "pipefail", "-c", &script]).current_dir(desk.path(""));
        let run = desk.finish(shell);
        assert_eq!(run.code, 0, "{path}:\n{}", run.stderr);
    }
}

#[test]
fn links_lead_to_pages_and_headings_that_exist() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| heading.trim().to_lowercase().replace(' ', "-").replace(['.', '\'', ','], "");
    let docs = std::fs::read_dir(in_project("docs")).unwrap().map(|entry| entry.unwrap().path());
    let readmes = ["README.md", "README.zh-CN.md"].map(in_project);
    for path in docs.chain(readmes).filter(|path| path.extension().unwrap() == "md") {
        for found in link.captures_iter(&std::fs::read_to_string(&path).unwrap()) {
            let target = if found[1].is_empty() { path.clone() } else { path.with_file_name("").join(&found[1]) };
            let text = std::fs::read(target).unwrap_or_else(|_| panic!("{}: {}", path.display(), &found[0]));
            let has = |wanted: &str| {
                let text = String::from_utf8_lossy(&text);
                text.lines().any(|line| line.starts_with('#') && anchor(line.trim_start_matches('#')) == wanted)
            };
            assert!(found.get(2).is_none_or(|wanted| has(wanted.as_str())), "{}: {}", path.display(), &found[0]);
        }
    }
}

#[test]
fn every_report_column_is_documented() {
    let run = Desk::new().write("a.log", "").analyze(&["a.log", "--statements", "--history", "history.db"]);
    let docs = page("docs/reports.md");
    for (name, text) in run.files.iter().filter(|(name, _)| name.ends_with(".csv")) {
        let section =
            docs.split("\n## ").find(|section| section.starts_with(name.as_str())).unwrap_or_else(|| panic!("{name}"));
        let lacking: Vec<&str> = text
            .lines()
            .next()
            .unwrap()
            .split(',')
            .filter(|column| *column != "server" && !section.contains(&format!("`{column}`")))
            .collect();
        assert!(lacking.is_empty(), "{name}: {lacking:?}");
    }
}

#[test]
fn no_message_lacks_its_translation() {
    const STRING: &str = r#""((?:[^"\\]|\\.)*)""#;
    let pair = Regex::new(&format!(
        r"(?s)(?:say!\(\s*[\w.]+,|=>|\bText\(|\bt\(|\b(?:Always|Sometimes|Never))\s*{STRING},?\s*{STRING}"
    ))
    .unwrap();
    let placeholder = Regex::new(r"\{\w+").unwrap();
    let chinese = Regex::new(r"\p{Han}").unwrap();
    let prose = Regex::new(r"[a-z]{2}").unwrap();
    let placeholders = |text: &str| {
        placeholder.find_iter(text).map(|found| found.as_str().to_owned()).collect::<std::collections::BTreeSet<_>>()
    };
    let mut messages = 0;
    for entry in walkdir::WalkDir::new(in_project("src"))
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file())
    {
        for found in pair.captures_iter(&std::fs::read_to_string(entry.path()).unwrap()) {
            let has_words = prose.is_match(&placeholder.replace_all(&found[1], "").replace(" is ", ""));
            assert!(chinese.is_match(&found[2]) || !has_words, "{}: {}", entry.path().display(), &found[1]);
            assert_eq!(placeholders(&found[1]), placeholders(&found[2]), "{}", entry.path().display());
            messages += 1;
        }
    }
    assert!(messages > 300, "the pattern no longer finds the messages: {messages}");

    let run = Desk::new().analyze(&[
        in_project("samples").to_str().unwrap(),
        "--lang",
        "zh-CN",
        "--pool-size",
        "1",
        "--baseline",
        "none",
    ]);
    let english = Regex::new(r"\b(the|and|for|with|was|not) [a-z]+").unwrap();
    let text = [&*run.stdout, &run.files["ticket.md"], &run.files["findings.csv"]].concat();
    // A line with a question mark quotes a statement.
    assert_eq!(text.lines().find(|line| !line.contains('?') && english.is_match(line)), None);
}

#[cfg(unix)]
#[test]
fn the_crontab_line_and_the_timer_mail_only_news() {
    let first_release = "/usr/local/bin/qrtz-digest analyze /var/log/mysql --state /var/lib/qrtz-digest/state.json \
        --out /var/lib/qrtz-digest/report --baseline /var/lib/qrtz-digest/report --quiet";
    let service = fenced("docs/nightly.md", "ini");
    let commands = [first_release, service.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap()];
    for command in commands {
        assert!(!command.contains('%'), "cron and systemd both give % a meaning of their own");
        let desk = Desk::new();
        let command = command
            .replace("/usr/local/bin/qrtz-digest", BINARY)
            .replace("/usr/bin/env qrtz-digest", BINARY)
            .replace(" /var/", &format!(" {}/", desk.path("var").display()));
        let night = || {
            let output = std::process::Command::new("/bin/sh")
                .args(["-c", &command])
                .env_clear()
                .current_dir("/")
                .output()
                .unwrap();
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
        };
        desk.write("var/log/mysql/slow.log", sample("mysql-healthy"));
        assert_eq!(night(), "");
        desk.write("var/log/mysql/slow.log.1", sample("mysql-healthy"))
            .write("var/log/mysql/slow.log", sample("mysql-no-index"));
        let news = night();
        assert!(news.contains("WARNING: 68 of 68 polls"), "{news}");
        assert_eq!(news.starts_with("WARNING"), command.contains("--quiet"));
        assert_eq!(night(), "");
    }
}

#[test]
#[ignore = "needs DuckDB's Python package"]
fn the_duckdb_queries_run() {
    let desk = Desk::new();
    for (host, name) in [("db1", "mysql-no-index"), ("db2", "postgres-healthy")] {
        desk.write("a.log", sample(name)).analyze(&["a.log", "--statements", "--out", &format!("reports/{host}")]);
    }
    let script =
        "import duckdb, sys\nfor query in sys.argv[1].split(';')[:-1]: print(duckdb.execute(query).fetchall())";
    let mut python = std::process::Command::new("python3");
    python.args(["-c", script, &fenced("docs/nightly.md", "sql")]).current_dir(desk.path(""));
    let run = desk.finish(python);
    assert!(
        run.code == 0 && run.stdout.contains("('db1', 68, 68,") && run.stdout.contains("('db2', 77, 0,"),
        "{}{}",
        run.stdout,
        run.stderr
    );
}
