//! What `setup` prints.

use crate::engine::Engine;
use crate::lang::{Lang, Text};

const COLUMNS: usize = 110;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum ServerKind {
    Mysql,
    Mariadb,
    #[value(alias = "postgresql")]
    Postgres,
}

impl ServerKind {
    pub fn engine(self) -> Engine {
        if self == Self::Postgres { Engine::Postgres } else { Engine::MySql }
    }
}

/// A script with the settings that make a log worth reading.
pub fn setup(server: ServerKind, lang: Lang) -> String {
    let steps = if server == ServerKind::Postgres { postgres_steps() } else { mysql_steps(server) };
    let caution = Text(
        "These settings are only for the slow log; a snapshot needs none of them (see `qrtz-digest snapshot --help`). Run this as an administrator. The log will hold application data, JOB_DATA included.",
        "采集快照不需要这些设置，见 `qrtz-digest snapshot --help`。请以管理员身份执行。日志中会包含业务数据（包括 JOB_DATA）。",
    );
    let step = |(remark, sql): (Text, &str)| {
        format!(
            "{}\n{sql}{}",
            textwrap::indent(&textwrap::fill(remark.get(lang), COLUMNS), "-- "),
            if sql.is_empty() { "" } else { "\n" }
        )
    };
    [(caution, ""), (managed(server), "")].into_iter().chain(steps).map(step).collect::<Vec<_>>().join("\n")
}

fn managed(server: ServerKind) -> Text {
    match server {
        ServerKind::Postgres => Text(
            "A managed service refuses ALTER SYSTEM. There, set these parameters in the parameter group or the console: log_min_duration_statement=5, log_lock_waits=on, and where auto_explain is offered, auto_explain.log_min_duration=5, auto_explain.log_analyze=on and auto_explain.log_timing=off.",
            "云数据库不允许 ALTER SYSTEM。请在参数组或控制台中设置：log_min_duration_statement=5、log_lock_waits=on；若支持 auto_explain，再设置 auto_explain.log_min_duration=5、auto_explain.log_analyze=on、auto_explain.log_timing=off。",
        ),
        _ => Text(
            "A managed service refuses SET GLOBAL. There, set these parameters in the parameter group or the console: slow_query_log=1, long_query_time=0.01, min_examined_row_limit=0 and log_output=FILE. TiDB has tidb_slow_log_threshold instead, in milliseconds.",
            "云数据库不允许 SET GLOBAL。请在参数组或控制台中设置：slow_query_log=1、long_query_time=0.01、min_examined_row_limit=0、log_output=FILE。TiDB 对应的参数是 tidb_slow_log_threshold，单位为毫秒。",
        ),
    }
}

const EVERYTHING: Text = Text(
    "To prove health, or to name a lock's holder, log everything for a few minutes, and then set it back.",
    "若要证明系统健康或找出持锁者，可记录几分钟的全量日志，之后再改回来。",
);

fn mysql_steps(server: ServerKind) -> Vec<(Text, &'static str)> {
    let detail = match server {
        ServerKind::Mariadb => (
            Text("Plans show which indexes the poll could use.", "执行计划能显示轮询有哪些索引可用。"),
            "SET GLOBAL log_slow_verbosity = 'query_plan,explain';",
        ),
        _ => (
            Text(
                "From 8.0.14 this adds error numbers, which show deadlocks and lock timeouts.",
                "8.0.14 起可记录错误号，从而看到死锁和锁超时。",
            ),
            "/*!80014 SET GLOBAL log_slow_extra = ON */;",
        ),
    };
    vec![
        (
            Text(
                "A scanning poll takes 10 to 50 ms at 20,000 triggers. Only new connections get a new threshold, so wait until the pool has replaced its connections. Put these settings in my.cnf too, so that they survive a restart. log_queries_not_using_indexes does not catch the poll.",
                "两万个触发器时，全表扫描的轮询约耗时 10 到 50 ms。新阈值只对新连接生效，请等连接池更新连接。同时写入 my.cnf，重启后才会保留。log_queries_not_using_indexes 抓不到这条轮询。",
            ),
            "SET GLOBAL long_query_time = 0.01;\nSET GLOBAL min_examined_row_limit = 0;\nSET GLOBAL slow_query_log = ON;",
        ),
        detail,
        (EVERYTHING, "-- SET GLOBAL long_query_time = 0;"),
        (Text("Where the log is:", "日志位置："), "SELECT @@GLOBAL.log_output, @@GLOBAL.slow_query_log_file;"),
    ]
}

/// Preloading a library that is not installed makes every new connection fail. `pg_settings` lists a module's
/// parameters only once it has loaded, so nothing is set where the load failed, even if psql goes on after an error.
const AUTO_EXPLAIN: &str = "\
DO $$ BEGIN LOAD 'auto_explain';
EXCEPTION WHEN OTHERS THEN RAISE WARNING 'auto_explain cannot be loaded, so plans will not be logged: %', SQLERRM;
END $$;
SELECT 'ALTER SYSTEM SET ' || setting FROM unnest(ARRAY[
  'auto_explain.log_min_duration = ''5ms''', 'auto_explain.log_analyze = on', 'auto_explain.log_timing = off',
  CASE WHEN current_setting('session_preload_libraries') = '' THEN 'session_preload_libraries = auto_explain' END]) AS setting
WHERE setting IS NOT NULL AND EXISTS (SELECT 1 FROM pg_settings WHERE name = 'auto_explain.log_analyze');
\\gexec \\\\";

fn postgres_steps() -> Vec<(Text, &'static str)> {
    vec![
        (
            Text(
                "Run this with psql. A scanning poll takes about 7 ms at 20,000 triggers.",
                "请用 psql 执行。两万个触发器时，全表扫描的轮询约耗时 7 ms。",
            ),
            "ALTER SYSTEM SET log_min_duration_statement = '5ms';\nALTER SYSTEM SET log_lock_waits = on;",
        ),
        (
            Text(
                "Plans give row counts, and turn `likely` into `confirmed`. Counting rows costs every statement a little. Only new connections load the module. If session_preload_libraries lists others already, add auto_explain to it by hand.",
                "执行计划提供扫描行数，能把“很可能”变成“已确认”。统计行数会给每条语句带来少量开销。只有新连接才会加载该模块。若 session_preload_libraries 已有其他模块，请手工追加 auto_explain。",
            ),
            AUTO_EXPLAIN,
        ),
        (
            Text(
                "The prefix should have the time, process, user, database and client. Change it only if no other tool relies on it.",
                "日志前缀应包含时间、进程号、用户、数据库和客户端。确认没有其他工具依赖现有前缀后再修改。",
            ),
            "-- ALTER SYSTEM SET log_line_prefix = '%m [%p] %q%u@%d %r ';",
        ),
        (EVERYTHING, "-- ALTER SYSTEM SET log_min_duration_statement = 0;"),
        (Text("No restart is needed.", "无需重启。"), "SELECT pg_reload_conf();"),
    ]
}
