//! Runs the real binary, as a user would, and reads what it wrote.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

pub type Row = BTreeMap<String, String>;

pub const BINARY: &str = env!("CARGO_BIN_EXE_qrtz-digest");

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// With the separator that this system puts into a path.
pub fn native(path: &str) -> String {
    path.replace('/', std::path::MAIN_SEPARATOR_STR)
}

/// The text of `samples/*/NAME.log.gz`.
pub fn sample(name: &str) -> Vec<u8> {
    let mut servers = std::fs::read_dir(in_project("samples")).unwrap().map(Result::unwrap);
    let file =
        servers.find_map(|server| std::fs::File::open(server.path().join(format!("{name}.log.gz"))).ok()).unwrap();
    let mut text = Vec::new();
    flate2::read::GzDecoder::new(file).read_to_end(&mut text).unwrap();
    text
}

/// A scratch folder that commands run in.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new(BINARY);
        command.args(arguments).current_dir(self.0.path());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.finish(self.command(arguments))
    }

    pub fn finish(&self, mut command: Command) -> Run {
        let output = command.output().unwrap();
        let folder = self.path("qrtz-report");
        let entries = walkdir::WalkDir::new(&folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let name = |path: &Path| path.strip_prefix(&folder).unwrap().to_str().unwrap().replace('\\', "/");
        let files = entries.map(|entry| (name(entry.path()), std::fs::read_to_string(entry.path()).unwrap()));
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
            files: files.collect(),
        }
    }

    pub fn analyze(&self, arguments: &[&str]) -> Run {
        self.run(&[&["analyze"], arguments].concat())
    }
}

/// Analyses one file that holds `content`.
pub fn analyze(content: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    Desk::new().write("input.log", content).analyze(&[&["input.log"], flags].concat())
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// What is in `qrtz-report` afterwards.
    pub files: BTreeMap<String, String>,
}

pub fn rows(csv: &str) -> Vec<Row> {
    csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
}

impl Run {
    pub fn rows(&self, file: &str) -> Vec<Row> {
        rows(self.files.get(file).unwrap_or_else(|| panic!("no {file}; exit {}: {}", self.code, self.stderr)))
    }

    /// Each row's cells in `columns`, joined by `|`.
    pub fn cells(&self, file: &str, columns: &[&str]) -> Vec<String> {
        let joined = |row: &Row| columns.iter().map(|&column| row[column].as_str()).collect::<Vec<_>>().join("|");
        self.rows(file).iter().map(joined).collect()
    }

    pub fn statements(&self) -> u64 {
        self.rows("queries.csv").iter().map(|row| row["calls"].parse::<u64>().unwrap()).sum()
    }

    /// `rule:cause` of each warning or worse.
    pub fn problems(&self) -> Vec<String> {
        let problems = self.rows("findings.csv").into_iter().filter(|row| row["severity"] != "info");
        problems.map(|row| format!("{}:{}", row["rule"], row["cause"])).collect()
    }
}
