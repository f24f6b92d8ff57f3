//! Real Quartz, as `Workload.java` runs it.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use crate::process::{PATIENCE, Tethered, output};
use crate::run::in_project;
use crate::store::Store;

pub const QUARTZ_JAR: &str = "/usr/share/java/quartz2.jar";
const LIBRARIES: [&str; 5] = ["HikariCP", "slf4j-api", "slf4j-nop", "mariadb-java-client", "postgresql"];

pub struct Cluster {
    process: Tethered,
    firings: Receiver<()>,
}

/// One of the test's Java programs, with the store's URL as its first argument.
pub fn java(store: &Store, properties: &[&str], program: &str) -> Command {
    let server = store.server;
    let classes = server.path("classes");
    let jars = LIBRARIES.map(|name| format!("/usr/share/java/{name}.jar")).join(":");
    let class_path = format!("{}:{QUARTZ_JAR}:{jars}", classes.display());
    if !classes.exists() {
        let sources = ["Workload", "Advice"].map(|name| in_project(&format!("tests/live/{name}.java")));
        output(Command::new("javac").args(["-cp", &class_path, "-d"]).arg(classes).args(sources), "");
    }
    let url = format!("jdbc:{}://127.0.0.1:{}/{}", server.pick("mariadb", "postgresql"), server.port, store.name);
    let mut command = Command::new("java");
    command.args(properties).args(["-XX:TieredStopAtLevel=1", "-cp", &class_path, program, &url]);
    command
}

impl Cluster {
    /// Returns once jobs fire.
    pub fn start(store: &Store) -> Self {
        Self::start_with(store, &[])
    }

    /// `properties` are Java's `-D` options.
    pub fn start_with(store: &Store, properties: &[&str]) -> Self {
        let mut process = Tethered::spawn(java(store, properties, "Workload").stdout(Stdio::piped()));
        let (lines, (sender, firings)) = (BufReader::new(process.0.stdout.take().unwrap()).lines(), channel());
        std::thread::spawn(move || lines.map_while(Result::ok).try_for_each(|_| sender.send(())));
        let cluster = Self { process, firings };
        cluster.fire(1);
        cluster
    }

    /// Ends the nodes with no chance to tidy up.
    pub fn kill(mut self) {
        self.process.0.kill().unwrap();
    }

    /// Waits for more firings. Counting these, and not seconds, gives a slow machine as full a log as a quick one.
    pub fn fire(&self, jobs: usize) {
        self.firings.try_iter().for_each(drop);
        (0..jobs).for_each(|_| self.firings.recv_timeout(PATIENCE).expect("Quartz keeps firing"));
    }
}

/// The log of a cluster that starts, fires some jobs and stops.
pub fn log_of_run(store: &Store) -> Vec<u8> {
    store.server.log_of(|| Cluster::start(store).fire(30))
}
