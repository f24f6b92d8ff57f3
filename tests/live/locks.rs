//! An application's transaction holds Quartz's lock.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::cluster::Cluster;
use crate::dba::Dba;
use crate::process::{Tethered, attempt, eventually};
use crate::server::{Kind, Server};
use crate::store::{Indexes, Store};

pub const LOCK: &str =
    "SELECT * FROM QRTZ_LOCKS WHERE SCHED_NAME = 'main' AND LOCK_NAME = 'TRIGGER_ACCESS' FOR UPDATE;";
/// MariaDB logs times in whole seconds, so a hold must span several to be seen.
const HOLD: Duration = Duration::from_secs(4);

fn shop(store: &Store) -> Command {
    let mut client = store.server.client(Some(store.name));
    let port = format!("--port={}", store.server.port);
    client.args(["-h", "127.0.0.1", &port, store.server.pick("--user=shop", "--username=shop")]);
    client
}

/// Open until it is dropped.
pub struct Transaction(Tethered);

impl Transaction {
    pub fn begin(store: &Store, statement: &str) -> Self {
        let mut session = Tethered::spawn(shop(store).stdout(Stdio::piped()).stderr(Stdio::piped()));
        writeln!(session.0.stdin.as_mut().unwrap(), "BEGIN;\n{statement}\nSELECT 'done';").unwrap();
        let mut lines = BufReader::new(session.0.stdout.as_mut().unwrap()).lines();
        if !lines.any(|line| line.unwrap() == "done") {
            panic!("{statement}: {}", io::read_to_string(session.0.stderr.take().unwrap()).unwrap());
        }
        Self(session)
    }

    /// Runs a last statement, and returns the client's complaint, if it has one.
    pub fn end_with(mut self, statement: &str) -> String {
        writeln!(self.0.0.stdin.take().unwrap(), "{statement}\nCOMMIT;").unwrap();
        io::read_to_string(self.0.0.stderr.take().unwrap()).unwrap()
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        let _ = self.0.0.stdin.as_mut().map(|input| writeln!(input, "COMMIT;"));
    }
}

pub fn holder_is_caught(server: &Server, dba: &Dba) {
    let store = Store::create(server, "locks", 10, Indexes::Shipped);
    let cluster = Cluster::start(&store);
    let log = server.log_of(|| {
        for _ in 0..2 {
            // An application that schedules a job goes on to some quick statements, and then dawdles.
            let holder = Transaction::begin(&store, &(LOCK.to_owned() + &"SELECT 1 FROM QRTZ_CALENDARS;\n".repeat(5)));
            std::thread::sleep(HOLD);
            let impatience = server.pick("SET innodb_lock_wait_timeout = 1;", "SET lock_timeout = 1000;");
            attempt(&mut shop(&store), &format!("{impatience}\n{LOCK}")).unwrap_err();
            // An UPDATE of Quartz's own shape fails for a reason that is no lock.
            let update = "UPDATE QRTZ_TRIGGERS SET TRIGGER_STATE = NULL WHERE SCHED_NAME = 'main' AND TRIGGER_NAME = 'report-1' AND TRIGGER_GROUP = 'tenant-1';";
            attempt(&mut shop(&store), update).unwrap_err();
            drop(holder);
            cluster.fire(12);
        }
    });
    let report = dba.analyze(&store, &log, None, &["--pool-size", "1"]);
    let waits = report.finding("lock-wait:long-transaction");
    assert!(waits["evidence"].contains("shop@127.0.0.1"), "{waits:?}");
    assert!(store.sql(&report.finding("pool-pressure")["check_sql"]).contains("scheduler\t127.0.0.1\t"));
    if server.kind != Kind::MariaDb && !server.is_mysql_5() {
        report.finding("lock-failure:timeout");
        report.finding("statement-failure:error");
    }

    let _holder = Transaction::begin(&store, LOCK);
    let names_holder = || store.sql(&waits["check_sql"]).lines().next().is_some_and(|row| row.contains("\tshop\t"));
    assert!(eventually(names_holder), "{}", store.sql(&waits["check_sql"]));
}
