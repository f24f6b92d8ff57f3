//! Stages faults on real versions of Quartz, pools, drivers and logging libraries, and reads what they log.
//!
//! With `QRTZ_RECORD=1` the logs and dumps replace the fixtures that `cargo test` reads.

mod expected;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::output;
use crate::run::in_project;
use crate::server::Server;
use crate::store::{Application, Indexes, Store};

const SOURCES: &str = "tests/live/libraries/application";
const FAULTS: [&str; 4] = ["empty-pool", "leak", "lost-connection", "missing-class"];

struct Stack {
    quartz: &'static str,
    pool: &'static str,
    /// As a JDBC URL names it.
    driver: &'static str,
    /// A file in `logging/`.
    layout: &'static str,
    /// The JVM's language, into which PostgreSQL's driver translates its errors.
    language: &'static str,
    further_faults: &'static [&'static str],
}

#[rustfmt::skip]
const STACKS: [Stack; 6] = [
    Stack { quartz: "2.2.3", pool: "C3p0", driver: "mysql", layout: "log4j-text", language: "en", further_faults: &["misfired-class", "listener"] },
    Stack { quartz: "2.3.2", pool: "Druid", driver: "mysql", layout: "logback-text", language: "en", further_faults: &["no-detail-row"] },
    Stack { quartz: "2.3.2", pool: "Dbcp", driver: "postgresql", layout: "log4j-json", language: "de", further_faults: &["misfired-class", "wrong-delegate"] },
    Stack { quartz: "2.5.2", pool: "Hikari", driver: "postgresql", layout: "logback-json", language: "zh", further_faults: &["misfired-class", "wrong-delegate"] },
    Stack { quartz: "2.5.2", pool: "Tomcat", driver: "mariadb", layout: "log4j-ecs", language: "en", further_faults: &["no-detail-row"] },
    Stack { quartz: "2.5.2", pool: "Agroal", driver: "postgresql", layout: "logback-root-first", language: "ja", further_faults: &["listener"] },
];

/// The folder with Maven's jars and the compiled application.
struct Build(PathBuf);

impl Build {
    fn new() -> Self {
        let build = Self(PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("libraries"));
        _ = fs::remove_dir_all(&build.0);
        let mut maven = Command::new("mvn");
        maven.current_dir(in_project(SOURCES)).env("MAVEN_OPTS", "-XX:TieredStopAtLevel=1");
        output(maven.args(["--batch-mode", &format!("-Doutput={}", build.0.display()), "dependency:copy"]), "");
        let sources = fs::read_dir(in_project(SOURCES).join("depot")).unwrap().map(|entry| entry.unwrap().path());
        let mut javac = Command::new("javac");
        javac.args(["-proc:none", "-cp", &build.class_path(&STACKS[0]), "-d"]).arg(build.0.join("classes"));
        output(javac.args(sources), "");
        build
    }

    /// Every jar but those of another Quartz and of the other logging library.
    fn class_path(&self, stack: &Stack) -> String {
        let other_logging = if stack.layout.starts_with("log4j") { "logback" } else { "log4j" };
        let is_wanted = |name: &str| match name.strip_prefix("quartz-") {
            Some(version) => version.starts_with(stack.quartz),
            None => !name.starts_with(other_logging),
        };
        let jars = fs::read_dir(self.0.join("dependency")).unwrap().map(Result::unwrap);
        let jars = jars.filter(|jar| is_wanted(jar.file_name().to_str().unwrap())).map(|jar| jar.path());
        std::env::join_paths(jars.chain([self.0.join("classes")])).unwrap().into_string().unwrap()
    }

    /// Returns the log, and the dump if the fault has one.
    fn stage(&self, stack: &Stack, fault: &str, server: &Server) -> (PathBuf, Option<PathBuf>) {
        let database = format!("{}_{fault}", stack.pool).to_lowercase().replace('-', "_").leak();
        // The jar of 2.2 has no script for the tables, which are the same in 2.3.
        let tables = Application { quartz_jar: &self.0.join("dependency/quartz-2.3.2.jar"), job_class: "" };
        Store::create_for(&tables, server, database, 0, Indexes::Shipped);
        let folder = self.0.join(format!("logs/quartz-{}-{}-{}", stack.quartz, stack.pool, stack.layout));
        fs::create_dir_all(&folder).unwrap();
        let log = folder.join(format!("{fault}.log"));
        let dump = folder.join(format!("{fault}.threads.txt"));
        let layout = in_project(SOURCES).join(format!("logging/{}.xml", stack.layout));
        let country = if stack.language == "zh" { "CN" } else { "" };
        let console = File::create(&log).unwrap();
        let status = Command::new("java")
            .args([
                "-Xmx96m",
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-Duser.timezone=UTC",
                "-Dfile.encoding=UTF-8",
            ])
            .args([format!("-Duser.language={}", stack.language), format!("-Duser.country={country}")])
            .args(["logback", "log4j2"].map(|library| format!("-D{library}.configurationFile={}", layout.display())))
            .args(["-cp", &self.class_path(stack), "depot.Stage", stack.pool, stack.driver])
            .args([&server.port.to_string(), &*database, fault, dump.to_str().unwrap()])
            .stderr(console.try_clone().unwrap())
            .stdout(console)
            .status();
        assert!(status.unwrap().success(), "see {log:?}");
        (log, dump.exists().then_some(dump))
    }
}

fn record(file: &Path) {
    let text = fs::read_to_string(file).unwrap();
    assert!(!text.contains(env!("CARGO_MANIFEST_DIR")), "{file:?} has a path of this machine");
    let folder = in_project("tests/fixtures/libraries").join(file.parent().unwrap().file_name().unwrap());
    fs::create_dir_all(&folder).unwrap();
    let fixture = File::create(folder.join(file.file_name().unwrap()).with_added_extension("gz")).unwrap();
    flate2::write::GzEncoder::new(fixture, flate2::Compression::best()).write_all(text.as_bytes()).unwrap();
}

#[test]
#[ignore = "needs MariaDB, PostgreSQL, Java and Maven"]
fn each_fault_is_found_on_each_stack() {
    let build = Build::new();
    let mysql = Server::mysql();
    let postgres = Server::postgres();
    let stage_all = |stack: &Stack| {
        let server = if stack.driver == "postgresql" { &postgres } else { &mysql };
        FAULTS.iter().chain(stack.further_faults).map(|fault| build.stage(stack, fault, server)).collect::<Vec<_>>()
    };
    let staged: Vec<_> = std::thread::scope(|scope| {
        let threads = STACKS.each_ref().map(|stack| scope.spawn(|| stage_all(stack)));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    if std::env::var_os("QRTZ_RECORD").is_some() {
        staged.iter().flat_map(|(log, dump)| dump.iter().chain([log])).for_each(|file| record(file));
    }
    for (log, dump) in &staged {
        expected::check_log(log);
        dump.iter().for_each(|dump| expected::check_dump(dump));
    }
}
