//! A server with the application on it, and the files that people would collect from both.

use std::fs;
use std::path::{Path, PathBuf};

use memchr::{memmem, memrchr};

use super::node::Node;
use super::{Stack, build};
use crate::dba::{Dba, Report};
use crate::run::{Desk, Run};
use crate::server::Server;
use crate::setup::log_every_plan;
use crate::snapshots::{create_users, let_users_read, take};
use crate::store::{Application, Indexes, Store, now_ms};

/// Enough for a scanning poll to be a finding on both engines.
const TRIGGERS: u32 = 20_000;
/// Long enough for triggers of every second to come due, and for a wait to count as a long one.
const SNAPSHOT_SECONDS: u32 = 5;
/// Each fires every second. With more, a loaded machine falls behind while the poll scans.
pub const SYNC_JOBS: usize = 2;

pub struct Scene<'a> {
    pub stack: &'a Stack,
    pub node: Node,
    pub store: Store<'a>,
    /// Where the application's first statement is in the server's log.
    pub first_byte: usize,
    dba: Dba,
}

/// What was collected about one scenario.
pub struct Files {
    pub slow_log: Vec<u8>,
    /// Where `slow_log` starts in the server's log.
    pub first_byte: usize,
    pub snapshot: String,
    threads: String,
    application_log: String,
}

fn log_path(server: &Server) -> PathBuf {
    server.path(server.pick("slow.log", "server.log"))
}

fn log_bytes(server: &Server) -> usize {
    fs::metadata(log_path(server)).unwrap().len() as usize
}

/// Runs what `setup` prints, with its optional steps.
fn log_everything(server: &Server) {
    let script = Desk::new().run(&["setup", server.name()]).stdout;
    server.log_of(|| drop(server.sql(&script.replace("-- SET ", "SET ").replace("-- ALTER ", "ALTER "))));
    log_every_plan(server);
}

/// Leaves what a killed node does: its check-in, a job that it was running, and a trigger that has since misfired.
/// That one waits for its next time, as a late run would be a finding of its own.
fn leave_dead_node(store: &Store) {
    let hour_ago = now_ms() - 3_600_000;
    store.sql(&format!(
        "INSERT INTO QRTZ_SCHEDULER_STATE VALUES ('main', 'killed', {hour_ago}, 7500);
         INSERT INTO QRTZ_FIRED_TRIGGERS (SCHED_NAME, ENTRY_ID, TRIGGER_NAME, TRIGGER_GROUP, INSTANCE_NAME, FIRED_TIME,
           SCHED_TIME, PRIORITY, STATE, JOB_NAME, JOB_GROUP, IS_NONCONCURRENT, REQUESTS_RECOVERY) VALUES
           ('main', '1', 'report-1', 'tenant-1', 'killed', {hour_ago}, {hour_ago}, 5, 'EXECUTING', 'report-1', 'tenant-1', '0', '1');
         UPDATE QRTZ_TRIGGERS SET NEXT_FIRE_TIME = {hour_ago}, MISFIRE_INSTR = 2 WHERE TRIGGER_NAME = 'report-2';"
    ));
}

impl<'a> Scene<'a> {
    /// Returns once the scheduler runs. The poll has no index that serves it.
    pub fn start(stack: &'a Stack, server: &'a Server) -> Self {
        create_users(server);
        server.sql(server.pick(
            "ALTER USER scheduler@'127.0.0.1' IDENTIFIED BY 'canary-password';",
            "ALTER USER scheduler PASSWORD 'canary-password';",
        ));
        let application = Application { quartz_jar: &build::jar("quartz"), job_class: "com.example.shop.SyncJob" };
        let indexes = server.pick(Indexes::None, Indexes::Shipped);
        let store = Store::create_for(&application, server, "jobs", TRIGGERS, indexes);
        let session = server.pick("CONNECTION_ID()", "pg_backend_pid()");
        store.sql(&format!(
            "CREATE TABLE orders (contact VARCHAR(100), placed_by INT); CREATE VIEW this_session AS SELECT {session} AS id;"
        ));
        let_users_read(&store);
        leave_dead_node(&store);
        log_everything(server);
        let first_byte = log_bytes(server);
        let node = Node::start(stack, &store);
        node.ask(&format!("schedule SyncJob {SYNC_JOBS}"));
        Self { stack, node, store, first_byte, dba: Dba::default() }
    }

    /// Runs `before`, takes a snapshot, and runs `after`. The slow log covers all of that.
    pub fn record(&self, scenario: &str, before: impl FnOnce(), after: impl FnOnce()) -> Files {
        let server = self.store.server;
        let end = log_bytes(server);
        // MySQL names the database again only after it has opened the log anew, and has written its banner.
        server.log_of(|| ());
        let added = self.log_from(end);
        let line = memmem::find(&added, b", Version: ").and_then(|banner| memrchr(b'\n', &added[..banner]));
        self.record_from(scenario, end + line.map_or(0, |place| place + 1), before, after)
    }

    pub fn record_from(&self, scenario: &str, first_byte: usize, before: impl FnOnce(), after: impl FnOnce()) -> Files {
        before();
        let snapshot = take(&self.store, "monitor", SNAPSHOT_SECONDS);
        let threads = self.node.thread_dump();
        after();
        let slow_log = self.log_from(first_byte);
        let application_log = self.node.log();
        let files = Files { slow_log, first_byte, snapshot, threads, application_log };
        if let Some(root) = std::env::var_os("QRTZ_LIVE_KEEP") {
            self.save(&files, &Path::new(&root).join(format!("{}-{scenario}", self.stack.name)));
        }
        files
    }

    fn save(&self, files: &Files, folder: &Path) {
        let config = self.stack.config_name();
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("slow.log"), &files.slow_log).unwrap();
        fs::write(folder.join("db.snapshot"), &files.snapshot).unwrap();
        fs::write(folder.join("app.threads.txt"), &files.threads).unwrap();
        fs::write(folder.join("app.log"), &files.application_log).unwrap();
        fs::write(folder.join(&config), self.node.file(&config)).unwrap();
    }

    /// Analyses one of the files by the name that `save` gives it, or all of them for `.`.
    pub fn analyze_files(&self, files: &Files, name: &str) -> Run {
        let desk = Desk::new();
        self.save(files, &desk.path(""));
        let run = desk.analyze(&[name]);
        assert_eq!(run.code, 0, "{}", run.stderr);
        assert!(run.files.values().chain([&run.stdout]).all(|text| !text.contains("canary")), "a secret is shown");
        run
    }

    pub fn log_from(&self, first_byte: usize) -> Vec<u8> {
        fs::read(log_path(self.store.server)).unwrap().split_off(first_byte)
    }

    pub fn analyze(&self, input: impl AsRef<[u8]>) -> Report<'_> {
        self.dba.analyze(&self.store, input.as_ref(), None, &[])
    }
}
