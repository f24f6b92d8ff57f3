//! The check of `lock-wait` behind each kind of lock. A DBA may end the session in its first row.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use crate::locks::LOCK;
use crate::process::{Tethered, eventually, output};
use crate::run::{Desk, analyze};
use crate::server::{Kind, Server};
use crate::store::{Indexes, Store};

const READ: &str = "SELECT COUNT(*) FROM QRTZ_TRIGGERS;";
const WRITE: &str = "UPDATE QRTZ_TRIGGERS SET PRIORITY = PRIORITY + 1;";
const ALTER: &str = "ALTER TABLE QRTZ_TRIGGERS ADD COLUMN note INT;";

fn client(store: &Store, user: &str) -> Command {
    let mut client = store.server.client(Some(store.name));
    let user = format!("{}={user}", store.server.pick("--user", "--username"));
    client.args(["-h", "127.0.0.1", &format!("--port={}", store.server.port), &user]);
    client
}

/// Sessions that hold locks or wait for them. The server ends them all when this is dropped.
struct Scene<'a> {
    store: &'a Store<'a>,
    sessions: Vec<(String, Tethered)>,
    waiting: usize,
}

impl<'a> Scene<'a> {
    fn new(store: &'a Store<'a>) -> Self {
        assert!(eventually(|| waiting_sessions(store) == 0));
        Self { store, sessions: Vec::new(), waiting: 0 }
    }

    /// Runs `statements` to their end in a new session, and returns its id.
    fn run(&mut self, user: &str, statements: &str) -> String {
        let mut session = Tethered::spawn(client(self.store, user).stdout(Stdio::piped()).stderr(Stdio::null()));
        let own_id = self.store.server.pick("CONNECTION_ID()", "pg_backend_pid()");
        writeln!(session.0.stdin.as_mut().unwrap(), "{statements}\nSELECT CONCAT('id ', {own_id});").unwrap();
        let mut lines = BufReader::new(session.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let id = lines.find_map(|line| line.strip_prefix("id ").map(str::to_owned)).expect(statements);
        self.sessions.push((id.clone(), session));
        id
    }

    /// Like `run`, and then starts `blocked`, which must wait.
    fn wait(&mut self, user: &str, statements: &str, blocked: &str) -> String {
        let id = self.run(user, statements);
        writeln!(self.sessions.last_mut().unwrap().1.0.stdin.as_mut().unwrap(), "{blocked}").unwrap();
        self.waiting += 1;
        assert!(eventually(|| waiting_sessions(self.store) == self.waiting), "{blocked}");
        id
    }

    /// One node has Quartz's lock and waits to write, and another waits for that lock.
    fn stall_quartz(&mut self, block: impl FnOnce(&mut Self)) -> [String; 2] {
        let first = self.run("scheduler", &format!("BEGIN;\n{LOCK}"));
        let place = self.sessions.len() - 1;
        block(self);
        writeln!(self.sessions[place].1.0.stdin.as_mut().unwrap(), "{WRITE}").unwrap();
        self.waiting += 1;
        [first, self.wait("scheduler", "BEGIN;", LOCK)]
    }
}

impl Drop for Scene<'_> {
    fn drop(&mut self) {
        // Those that wait go first, so that none of their statements runs.
        for (id, _) in self.sessions.iter().rev() {
            self.store
                .sql(&self.store.server.pick(format!("KILL {id};"), format!("SELECT pg_terminate_backend({id});")));
        }
    }
}

pub fn waiting_sessions(store: &Store) -> usize {
    let count = store.sql(store.server.pick(
        "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE STATE LIKE 'Waiting for%lock'
           OR ID IN (SELECT trx_mysql_thread_id FROM information_schema.INNODB_TRX WHERE trx_state = 'LOCK WAIT');",
        "SELECT count(DISTINCT pid) FROM pg_locks WHERE NOT granted;",
    ));
    count.trim().parse().unwrap()
}

/// The check that a made-up log of long waits in this store gives.
fn check_sql(store: &Store) -> String {
    let database = store.name;
    let record = |minute: u32| match store.server.kind {
        Kind::Postgres => format!(
            "2026-03-04 01:{minute:02}:00.000 UTC [77] app@{database} LOG:  duration: 9000.000 ms  statement: {LOCK}\n"
        ),
        _ => format!(
            "# Time: 2026-03-04T01:{minute:02}:00.000000Z\n# User@Host: app[app] @  [127.0.0.1]  Id: 7\n\
             # Query_time: 9.000000  Lock_time: 0.000002 Rows_sent: 1  Rows_examined: 1\nuse {database};\n{LOCK}\n"
        ),
    };
    let desk = Desk::new();
    let findings =
        desk.write("slow.log", (0..9).map(record).collect::<String>()).analyze(&["slow.log"]).rows("findings.csv");
    findings.into_iter().find(|row| row["rule"] == "lock-wait").expect("the log has waits")["check_sql"].clone()
}

/// Each row as `id role`, with only the role's first word.
fn rows(printed: &str) -> Vec<String> {
    let describe = |line: &str| {
        let cells: Vec<&str> = line.split('\t').collect();
        format!("{} {}", cells[0], cells[3].split([' ', ':']).next().unwrap())
    };
    printed.lines().map(describe).collect()
}

/// `table_role` is what the check can say of a session that holds a lock on a whole table.
fn names_the_head_of_each_chain(store: &Store, table_role: &str) {
    let check = check_sql(store);
    let assert_first = |holder: &str, role: &str, quartz: &[String]| {
        // InnoDB refreshes its table of transactions only after 0.1 s without a reader.
        std::thread::sleep(std::time::Duration::from_millis(200));
        let found = rows(&store.sql(&check));
        assert_eq!(found.first(), Some(&format!("{holder} {role}")), "{found:?}");
        assert!(found[1..].iter().all(|row| !row.ends_with(" holder")), "{found:?}");
        assert!(!found.iter().any(|row| quartz.iter().any(|id| row.starts_with(&format!("{id} ")))), "{found:?}");
        found
    };
    let bystanders = || {
        let mut scene = Scene::new(store);
        scene.run("scheduler", "");
        scene
    };

    let mut scene = bystanders();
    // An older chain on another table is none of Quartz's business.
    scene.run("shop", "BEGIN; UPDATE digits SET d = 10 WHERE d = 9;");
    scene.wait("shop", "BEGIN;", "DELETE FROM digits WHERE d = 9;");
    assert_eq!(store.sql(&check), "");
    let holder = scene.run("shop", &format!("BEGIN;\n{LOCK}"));
    let quartz = [scene.wait("scheduler", "BEGIN;", LOCK), scene.wait("scheduler", "BEGIN;", LOCK)];
    assert_eq!(assert_first(&holder, "holder", &quartz).len(), 1);
    drop(scene);

    let mut scene = bystanders();
    let holder = scene.run("shop", &format!("BEGIN;\n{READ}"));
    let alter = scene.wait("shop", "", ALTER);
    let quartz = scene.stall_quartz(|_| ());
    assert_eq!(assert_first(&holder, table_role, &quartz).last(), Some(&format!("{alter} waits")));
    drop(scene);

    let table_locks = store.server.pick(
        &["LOCK TABLES QRTZ_TRIGGERS WRITE;", "LOCK TABLES QRTZ_TRIGGERS READ;", "FLUSH TABLES WITH READ LOCK;"][..],
        &["BEGIN; LOCK QRTZ_TRIGGERS;", "BEGIN; LOCK QRTZ_TRIGGERS IN SHARE MODE;"],
    );
    for lock in table_locks {
        let mut scene = bystanders();
        let mut holder = String::new();
        let quartz = scene.stall_quartz(|scene| holder = scene.run("shop", lock));
        // MariaDB records this lock as it records a plain read.
        let is_hidden = store.server.kind == Kind::MariaDb && lock.ends_with("READ;");
        assert_first(&holder, if is_hidden { "candidate" } else { table_role }, &quartz);
    }
}

fn store_with_lock(server: &Server) -> Store<'_> {
    let store = Store::create(server, "chains", 5, Indexes::Shipped);
    store.sql("INSERT INTO QRTZ_LOCKS VALUES ('main', 'TRIGGER_ACCESS');");
    store
}

#[test]
#[ignore = "needs MariaDB and Quartz"]
fn mysql() {
    let server = Server::mysql();
    let store = store_with_lock(&server);
    server.sql("GRANT RELOAD ON *.* TO shop@'127.0.0.1';");
    for (is_recorded, role) in [("YES", "holder"), ("NO", "candidate")] {
        server.sql(&format!(
            "UPDATE performance_schema.setup_instruments SET ENABLED = '{is_recorded}' WHERE NAME LIKE '%metadata/sql/mdl';"
        ));
        names_the_head_of_each_chain(&store, role);
    }

    let check = check_sql(&store);
    let mut scene = Scene::new(&store);
    let holder = scene.run("shop", &format!("BEGIN;\n{LOCK}"));
    scene.wait("scheduler", "BEGIN;", LOCK);
    scene.wait("scheduler", "BEGIN;", LOCK);
    // InnoDB's status shows the same holder, once the waits are long enough to be reported.
    let status_names_holder = || {
        let run = analyze(server.sql("SHOW ENGINE INNODB STATUS;"), &[]);
        run.files["findings.csv"].contains(&format!("session {holder} (shop@127.0.0.1)"))
    };
    assert!(eventually(status_names_holder), "{}", server.sql("SHOW ENGINE INNODB STATUS;"));
    // Without the right to read performance_schema, MySQL 8 does not show who blocks whom.
    server.sql("CREATE USER monitor@'127.0.0.1'; GRANT PROCESS ON *.* TO monitor@'127.0.0.1';");
    server.sql("GRANT SELECT ON chains.* TO monitor@'127.0.0.1';");
    assert!(rows(&output(&mut client(&store, "monitor"), &check))[0].starts_with(&format!("{holder} ")));
    drop(scene);

    output(&mut client(&store, "shop"), &format!("XA START 'left'; {WRITE} XA END 'left'; XA PREPARE 'left';"));
    let mut scene = Scene::new(&store);
    scene.wait("scheduler", "BEGIN;", WRITE);
    assert!(eventually(|| rows(&store.sql(&check)) == ["0 holder"]), "{}", store.sql(&check));
}

#[test]
#[ignore = "needs PostgreSQL and Quartz"]
fn postgres() {
    let server = Server::postgres();
    let store = store_with_lock(&server);
    names_the_head_of_each_chain(&store, "holder");

    store.sql(&format!("BEGIN; {LOCK} PREPARE TRANSACTION 'left';"));
    let mut scene = Scene::new(&store);
    scene.wait("scheduler", "BEGIN;", LOCK);
    server.sql("CREATE USER monitor;");
    assert_eq!(rows(&output(&mut client(&store, "monitor"), &check_sql(&store))), ["0 holder"]);
}
