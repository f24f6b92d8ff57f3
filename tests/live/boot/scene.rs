//! A server with the application on it, and the files that people would collect from both.

use std::fs;
use std::path::PathBuf;

use super::node::Node;
use super::{Stack, build};
use crate::dba::{Dba, Report};
use crate::run::Desk;
use crate::server::Server;
use crate::setup::log_every_plan;
use crate::snapshots::{create_users, let_users_read, take};
use crate::store::{Application, Indexes, Store, now_ms};

/// Enough for a scanning poll to be a finding on both engines.
const TRIGGERS: u32 = 20_000;
/// Long enough for triggers of every second to come due, and for a wait to count as a long one.
const SNAPSHOT_SECONDS: u32 = 5;

pub struct Scene<'a> {
    pub stack: &'a Stack,
    pub node: Node,
    pub store: Store<'a>,
    /// Where the application's first statement is in the server's log.
    first_byte: usize,
    dba: Dba,
}

/// What was collected about one scenario.
pub struct Files {
    pub slow_log: Vec<u8>,
    pub snapshot: String,
    pub threads: String,
}

fn log_path(server: &Server) -> PathBuf {
    server.path(server.pick("slow.log", "server.log"))
}

/// Runs what `setup` prints, with its optional steps.
fn log_everything(server: &Server) {
    let script = Desk::new().run(&["setup", server.name()]).stdout;
    server.log_of(|| drop(server.sql(&script.replace("-- SET ", "SET ").replace("-- ALTER ", "ALTER "))));
    log_every_plan(server);
}

/// Leaves what a killed node does: its check-in, a job that it was running, and a trigger that has since misfired.
fn leave_dead_node(store: &Store) {
    let hour_ago = now_ms() - 3_600_000;
    store.sql(&format!(
        "INSERT INTO QRTZ_SCHEDULER_STATE VALUES ('main', 'killed', {hour_ago}, 7500);
         INSERT INTO QRTZ_FIRED_TRIGGERS (SCHED_NAME, ENTRY_ID, TRIGGER_NAME, TRIGGER_GROUP, INSTANCE_NAME, FIRED_TIME,
           SCHED_TIME, PRIORITY, STATE, JOB_NAME, JOB_GROUP, IS_NONCONCURRENT, REQUESTS_RECOVERY) VALUES
           ('main', '1', 'report-1', 'tenant-1', 'killed', {hour_ago}, {hour_ago}, 5, 'EXECUTING', 'report-1', 'tenant-1', '0', '1');
         UPDATE QRTZ_TRIGGERS SET NEXT_FIRE_TIME = {hour_ago} WHERE TRIGGER_NAME = 'report-2';"
    ));
}

impl<'a> Scene<'a> {
    /// Returns once jobs fire. The poll has no index that serves it.
    pub fn start(stack: &'a Stack, server: &'a Server) -> Self {
        create_users(server);
        let application = Application { quartz_jar: &build::jar("quartz"), job_class: "com.example.shop.SyncJob" };
        let indexes = server.pick(Indexes::None, Indexes::Shipped);
        let store = Store::create_for(&application, server, "jobs", TRIGGERS, indexes);
        store.sql("CREATE TABLE orders (contact VARCHAR(100));");
        let_users_read(&store);
        leave_dead_node(&store);
        log_everything(server);
        let first_byte = fs::read(log_path(server)).unwrap().len();
        let node = Node::start(stack, &store);
        node.ask("schedule SyncJob 6");
        node.fire(6);
        Self { stack, node, store, first_byte, dba: Dba::default() }
    }

    /// Runs `before`, takes a snapshot and a thread dump, and runs `after`. The slow log covers all of that.
    pub fn record(&self, scenario: &str, before: impl FnOnce(), after: impl FnOnce()) -> Files {
        let mut taken = None;
        let slow_log = self.store.server.log_of(|| {
            before();
            taken = Some((take(&self.store, "monitor", SNAPSHOT_SECONDS), self.node.thread_dump()));
            after();
        });
        let (snapshot, threads) = taken.unwrap();
        let files = Files { slow_log, snapshot, threads };
        self.keep(scenario, &files);
        files
    }

    fn keep(&self, scenario: &str, files: &Files) {
        let Some(root) = std::env::var_os("QRTZ_LIVE_KEEP") else { return };
        let folder = PathBuf::from(root).join(format!("{}-{scenario}", self.stack.name));
        fs::create_dir_all(&folder).unwrap();
        let config = self.stack.config_name();
        fs::write(folder.join("slow.log"), &files.slow_log).unwrap();
        fs::write(folder.join("db.snapshot"), &files.snapshot).unwrap();
        fs::write(folder.join("app.threads.txt"), &files.threads).unwrap();
        fs::write(folder.join("app.log"), self.node.log()).unwrap();
        fs::write(folder.join(&config), self.node.file(&config)).unwrap();
    }

    /// All that the server has logged since the application started.
    pub fn whole_log(&self) -> Vec<u8> {
        fs::read(log_path(self.store.server)).unwrap().split_off(self.first_byte)
    }

    pub fn analyze(&self, input: impl AsRef<[u8]>) -> Report<'_> {
        self.dba.analyze(&self.store, input.as_ref(), None, &[])
    }
}
