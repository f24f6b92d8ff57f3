//! Quartz as most people run it: in Spring Boot, with each common driver and pool.

mod build;
mod nearest_weekday;
mod node;
mod scenarios;
mod scene;
mod settings;

use crate::server::{Kind, Server};
use scene::Scene;

#[derive(Clone, Copy, PartialEq)]
enum Pool {
    Hikari,
    Druid,
}

struct Stack {
    name: &'static str,
    server: fn() -> Server,
    pool: Pool,
    /// A file in `application/config`.
    config: &'static str,
    url_options: &'static str,
    prepares_on_server: bool,
}

impl Stack {
    /// The file names of the jars that matter, which have their versions.
    fn libraries(&self, server: &Server) -> String {
        let pool = if self.pool == Pool::Druid { "druid" } else { "HikariCP" };
        let jars = ["spring-boot", "quartz", pool, server.pick("mysql-connector-j", "postgresql")].map(build::jar);
        jars.map(|jar| jar.file_stem().unwrap().to_string_lossy().into_owned()).join(", ")
    }

    /// The name under which Boot finds the configuration.
    fn config_name(&self) -> String {
        format!("application.{}", self.config.rsplit('.').next().unwrap())
    }
}

const MYSQL_HIKARI: Stack = Stack {
    name: "mysql-hikari",
    server: Server::mysql,
    pool: Pool::Hikari,
    config: "mysql-hikari.yml",
    url_options: "",
    prepares_on_server: false,
};

#[test]
#[ignore = "needs MySQL, Java and Maven"]
fn mysql_hikari() {
    prove(&MYSQL_HIKARI);
}

#[test]
#[ignore = "needs MySQL, Java and Maven"]
fn mysql_prepared() {
    let url_options = "?useServerPrepStmts=true&cachePrepStmts=true&prepStmtCacheSize=250&prepStmtCacheSqlLimit=2048";
    prove(&Stack { name: "mysql-prepared", url_options, prepares_on_server: true, ..MYSQL_HIKARI });
}

#[test]
#[ignore = "needs MySQL, Java and Maven"]
fn mysql_druid() {
    prove(&Stack { name: "mysql-druid", pool: Pool::Druid, config: "mysql-druid.yml", ..MYSQL_HIKARI });
}

#[test]
#[ignore = "needs PostgreSQL, Java and Maven"]
fn postgres_hikari() {
    // This driver prepares a statement on the server at its fifth use.
    let config = "postgres-hikari.properties";
    prove(&Stack {
        name: "postgres-hikari",
        server: Server::postgres,
        config,
        prepares_on_server: true,
        ..MYSQL_HIKARI
    });
}

/// One server and one JVM go through every scenario, as starting them takes longer than most scenarios do.
fn prove(stack: &Stack) {
    let server = (stack.server)();
    assert!(server.kind != Kind::MariaDb, "QRTZ_LIVE_MYSQLD must name MySQL's own server");
    let scene = Scene::start(stack, &server);
    println!("{}: {}, {}", stack.name, server.sql("SELECT version();").trim(), stack.libraries(&server));
    scenarios::missing_index_is_found_and_fixed(&scene);
    scenarios::healthy_run_is_healthy(&scene);
    scene.node.expect("rolled-up", 1, "administer");
    scenarios::transaction_holds_the_lock(&scene);
    scenarios::workers_hang(&scene);
    scenarios::connections_leak(&scene);
    scenarios::every_statement_is_classified(&scene);
}
