//! The Spring Boot application while it runs.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::build::{self, SOURCES};
use super::{Pool, Stack};
use crate::process::{Tethered, eventually, output};
use crate::run::in_project;
use crate::store::Store;

pub struct Node {
    process: Tethered,
    /// What `Events.java` has told, and when.
    events: Arc<Mutex<Vec<(String, Instant)>>>,
    folder: PathBuf,
}

impl Node {
    pub fn start(stack: &Stack, store: &Store) -> Self {
        let server = store.server;
        let folder = server.path("application");
        fs::create_dir(&folder).unwrap();
        fs::copy(in_project(SOURCES).join("config").join(stack.config), folder.join(stack.config_name())).unwrap();
        // Druid's starter takes over wherever it is on the class path.
        let jars = build::jars().filter(|(name, _)| stack.pool == Pool::Druid || !name.starts_with("druid"));
        let class_path = std::env::join_paths(jars.map(|(_, path)| path).chain([build::classes()])).unwrap();
        let scheme = server.pick("mysql", "postgresql");
        let url = format!("jdbc:{scheme}://127.0.0.1:{}/{}{}", server.port, store.name, stack.url_options);
        let mut java = Command::new("java");
        java.current_dir(&folder).env("DATABASE_URL", url).env("CLASSPATH", class_path);
        java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "com.example.shop.ShopApplication"]);
        java.stdout(File::create(folder.join("console.log")).unwrap()).stderr(Stdio::piped());
        let mut process = Tethered::spawn(&mut java);

        let lines = BufReader::new(process.0.stderr.take().unwrap()).lines().map_while(Result::ok);
        let events = Arc::new(Mutex::new(Vec::new()));
        let heard = Arc::clone(&events);
        std::thread::spawn(move || {
            for line in lines {
                match line.strip_prefix("event ") {
                    Some(event) => heard.lock().unwrap().push((event.to_owned(), Instant::now())),
                    None => eprintln!("{line}"),
                }
            }
        });
        Self { process, events, folder }
    }

    /// Returns once the application has carried out one of the commands in `Commands.java`.
    pub fn ask(&self, command: &str) {
        let done = self.count("done");
        writeln!(self.process.0.stdin.as_ref().unwrap(), "{command}").unwrap();
        self.wait_until(command, || self.count("done") > done);
    }

    /// Gives a command, and waits until it has caused `event` so many times.
    pub fn expect(&self, event: &str, times: usize, command: &str) {
        let wanted = self.count(event) + times;
        self.ask(command);
        self.wait_until(event, || self.count(event) >= wanted);
    }

    pub fn count(&self, event: &str) -> usize {
        self.events.lock().unwrap().iter().filter(|(name, _)| name == event).count()
    }

    /// Waits for more firings. Counting these, and not seconds, gives a slow machine as full a log as a quick one.
    pub fn fire(&self, jobs: usize) {
        let wanted = self.count("fired") + jobs;
        self.wait_until("more firings", || self.count("fired") >= wanted);
    }

    /// Waits until no job has started for `length`.
    pub fn stay_silent(&self, length: Duration) {
        self.wait_until("silence", || self.events.lock().unwrap().last().is_some_and(|(_, at)| at.elapsed() >= length));
    }

    pub fn wait_until(&self, what: &str, condition: impl FnMut() -> bool) {
        assert!(eventually(condition), "waited in vain for {what}:\n{}", self.log());
    }

    /// All that Boot has written to the console.
    pub fn log(&self) -> String {
        self.file("console.log")
    }

    pub fn file(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join(name)).unwrap()).into_owned()
    }

    pub fn thread_dump(&self) -> String {
        output(Command::new("jstack").arg(self.process.0.id().to_string()), "")
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // An orderly stop would wait for connections that the pool no longer has.
        _ = self.process.0.kill();
    }
}
