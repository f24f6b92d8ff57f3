//! A throw-away database server on loopback.

use std::ffi::OsString;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::process::{Tethered, attempt, eventually, output, until_input_closes};

const MARIADBD: &str = "/usr/sbin/mariadbd";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    MariaDb,
    MySql,
    Postgres,
}

pub struct Server {
    pub kind: Kind,
    pub port: u16,
    // Dropped in this order, so the server has stopped before its files go.
    _process: Tethered,
    home: TempDir,
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn id(arguments: &[&str]) -> u32 {
    output(Command::new("id").args(arguments), "").trim().parse().unwrap()
}

/// Debian keeps each major version's programs in a folder of its own.
fn postgres_programs() -> PathBuf {
    if let Some(folder) = std::env::var_os("QRTZ_LIVE_POSTGRES_BIN") {
        return folder.into();
    }
    let folder = Path::new("/usr/lib/postgresql");
    let versions = fs::read_dir(folder).expect("PostgreSQL is installed").flatten();
    let newest = versions.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok()).max().unwrap();
    folder.join(format!("{newest}/bin"))
}

impl Server {
    pub fn mysql() -> Self {
        Self::mysql_with(std::env::var_os("QRTZ_LIVE_MYSQLD").unwrap_or(MARIADBD.into()), &[])
    }

    /// A cluster of one node.
    pub fn galera() -> Self {
        let port = free_port();
        let state_port = free_port();
        let options =
            format!("gmcast.listen_addr=tcp://127.0.0.1:{port};ist.recv_addr=127.0.0.1:{state_port};gcache.size=8M");
        let flags = [
            "--wsrep-on=ON",
            "--wsrep-provider=/usr/lib/galera/libgalera_smm.so",
            "--wsrep-cluster-address=gcomm://",
            "--wsrep-node-address=127.0.0.1",
            "--binlog-format=ROW",
            &format!("--wsrep-provider-options={options}"),
        ];
        Self::mysql_with(MARIADBD.into(), &flags)
    }

    fn mysql_with(mysqld: OsString, extra_flags: &[&str]) -> Self {
        let is_mariadb = output(Command::new(&mysqld).arg("--version"), "").contains("MariaDB");
        let home = TempDir::new().unwrap();
        let port = free_port();
        let folder = home.path().display();
        let mut common = vec!["--no-defaults".to_owned(), format!("--datadir={folder}/data")];
        // A server that starts deletes the temporary tables in its tmpdir, also those of another server.
        common.push(format!("--tmpdir={folder}"));
        common.extend((id(&["-u"]) == 0).then(|| "--user=root".to_owned()));
        let (installer, flags) = match is_mariadb {
            true => ("mariadb-install-db".into(), &["--auth-root-authentication-method=normal", "--skip-test-db"][..]),
            false => (mysqld.clone(), &["--initialize-insecure"][..]),
        };
        output(Command::new(installer).args(&common).args(flags), "");
        let mut command = until_input_closes(mysqld, "KILL");
        command.args(common).args([format!("--port={port}"), format!("--socket={folder}/socket")]).args([
            "--bind-address=127.0.0.1",
            "--skip-name-resolve",
            "--skip-log-bin",
            "--loose-mysqlx=OFF",
            "--character-set-server=utf8mb4",
            "--innodb-buffer-pool-size=512M",
            "--innodb-flush-log-at-trx-commit=2",
            "--performance-schema=ON",
        ]);
        command.args(extra_flags);
        let server = Self::start(if is_mariadb { Kind::MariaDb } else { Kind::MySql }, command, port, home);
        for user in ["scheduler", "shop"] {
            server.sql(&format!("CREATE USER {user}@'127.0.0.1';"));
        }
        server
    }

    pub fn postgres() -> Self {
        let home = TempDir::new().unwrap();
        let port = free_port();
        let programs = postgres_programs();
        let mut initdb = Command::new(programs.join("initdb"));
        let mut postgres = until_input_closes(programs.join("postgres"), "QUIT");
        for command in [&mut initdb, &mut postgres] {
            command.current_dir(&home).args(["-D", "data"]);
            // PostgreSQL refuses to run as root.
            if id(&["-u"]) == 0 {
                let user = id(&["-u", "postgres"]);
                let group = id(&["-g", "postgres"]);
                std::os::unix::fs::chown(&home, Some(user), Some(group)).unwrap();
                command.uid(user).gid(group);
            }
        }
        output(initdb.args(["-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"]), "");
        postgres.args(["-h", "127.0.0.1", "-p", &port.to_string(), "-c", "fsync=off", "-k"]).arg(home.path());
        postgres.args(["-c", "shared_preload_libraries=pg_stat_statements", "-c", "max_prepared_transactions=1"]);
        let server = Self::start(Kind::Postgres, postgres, port, home);
        server.sql("CREATE USER scheduler SUPERUSER; CREATE USER shop SUPERUSER;");
        server
    }

    fn start(kind: Kind, mut command: Command, port: u16, home: TempDir) -> Self {
        let messages = home.path().join("server.log");
        let process = Tethered::spawn(command.stderr(File::create(&messages).unwrap()));
        let server = Self { kind, port, _process: process, home };
        let is_up = eventually(|| attempt(&mut server.client(None), "SELECT 1;").is_ok());
        assert!(is_up, "the server did not start:\n{}", fs::read_to_string(messages).unwrap());
        server
    }

    /// The name that `setup` and `snapshot` know this server by.
    pub fn name(&self) -> &'static str {
        if self.kind == Kind::MariaDb { "mariadb" } else { self.pick("mysql", "postgres") }
    }

    pub fn is_mysql_5(&self) -> bool {
        self.sql("SELECT version();").starts_with("5.")
    }

    /// A file that goes when the server does.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// The one of two things that suits this server.
    pub fn pick<T>(&self, mysql: T, postgres: T) -> T {
        if self.kind == Kind::Postgres { postgres } else { mysql }
    }

    /// One of the engine's client programs, as the administrator. The user's own settings cannot lead it elsewhere.
    pub fn tool(&self, program: &str) -> Command {
        // pg_dump refuses a server that is newer than itself.
        let folder = if self.kind == Kind::Postgres { postgres_programs() } else { PathBuf::new() };
        let mut command = Command::new(folder.join(program));
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        match self.kind {
            Kind::Postgres => {
                command.args(["-U", "postgres", "-p", &self.port.to_string(), "-h"]).arg(self.home.path())
            }
            _ => command.args(["--no-defaults", "-uroot", "-S"]).arg(self.path("socket")),
        };
        command
    }

    /// Prints bare rows with tabs between the cells, and stops at the first error.
    pub fn client(&self, database: Option<&str>) -> Command {
        let mut command = self.tool(self.pick("mariadb", "psql"));
        command.args(self.pick(&["-NB", "--unbuffered"][..], &["-XqAt", "-F", "\t", "-v", "ON_ERROR_STOP=1"]));
        command.args(database.into_iter().flat_map(|name| [self.pick("-D", "-d"), name]));
        command
    }

    pub fn sql(&self, script: &str) -> String {
        output(&mut self.client(None), script)
    }

    /// What the server logs while `work` runs.
    pub fn log_of(&self, work: impl FnOnce()) -> Vec<u8> {
        let path = self.path(self.pick("slow.log", "server.log"));
        let start = fs::metadata(&path).map_or(0, |file| file.len() as usize);
        if self.kind != Kind::Postgres {
            // Opening the log writes its banner.
            self.sql(&format!("SET GLOBAL slow_query_log_file = '{}';", path.display()));
        }
        work();
        fs::read(path).unwrap().split_off(start)
    }
}
