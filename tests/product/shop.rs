//! The real incident of `samples/db-shop`, on any day: a leak empties the pool, and the scheduler stalls.

use std::io::Read;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::{Captures, Regex};

use crate::nights::{DAY_S, moved_snapshot};
use crate::run::in_project;

/// The sample's day, 2026-12-29, in days since the epoch.
const SAMPLE_DAY: i64 = 20_816;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// It ends before the stall shows, and has no problem.
    SlowLog,
    /// It shows the stall.
    Snapshot,
    /// It shows the leak.
    ApplicationLog,
    /// It shows threads that wait for a connection.
    Dump,
}

pub const SOURCES: [Source; 4] = [Source::SlowLog, Source::Snapshot, Source::ApplicationLog, Source::Dump];

/// The text of a file of the project, which may be compressed.
pub fn text_of(path: &str) -> String {
    let file = std::fs::File::open(in_project(path)).unwrap();
    let reader: Box<dyn Read> =
        if path.ends_with(".gz") { Box::new(flate2::read::GzDecoder::new(file)) } else { Box::new(file) };
    std::io::read_to_string(reader).unwrap()
}

/// The sample's dump has one thread that waits for a connection, which is too few to show a problem by itself.
fn with_second_waiter(dump: &str) -> String {
    let waiter = dump.split("\n\n").find(|thread| thread.contains("HikariPool.getConnection")).unwrap();
    let (_, stack) = waiter.split_once('\n').unwrap();
    dump.replace(waiter, &format!("{waiter}\n\n\"http-nio-exec-1\" #90 prio=5 os_prio=0 waiting on condition\n{stack}"))
}

impl Source {
    pub fn file_name(self) -> &'static str {
        match self {
            Self::SlowLog => "slow.log",
            Self::Snapshot => "db.snapshot",
            Self::ApplicationLog => "app.log",
            Self::Dump => "app.threads.txt",
        }
    }

    /// The file as it would be if the incident had happened on the day of `at_s`.
    pub fn text(self, at_s: i64) -> String {
        static EPOCH_TIME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\b(17\d{8})(\d{3})?\b").unwrap());
        let ending = if self == Self::SlowLog { ".gz" } else { "" };
        let text = text_of(&format!("samples/db-shop/{}{ending}", self.file_name()));
        let text = if self == Self::Dump { with_second_waiter(&text) } else { text };
        let shift_s = (at_s / DAY_S - SAMPLE_DAY) * DAY_S;
        let shifted = |found: &Captures| {
            let millis = found.get(2).map_or("", |millis| millis.as_str());
            format!("{}{millis}", found[1].parse::<i64>().unwrap() + shift_s)
        };
        let day = Timestamp::from_second(at_s).unwrap().strftime("%F").to_string();
        EPOCH_TIME.replace_all(&text, shifted).replace("2026-12-29", &day)
    }
}

/// The application's log of a day on which it started and had no trouble.
pub fn healthy_log(at_s: i64) -> String {
    let log = Source::ApplicationLog.text(at_s);
    log.split_inclusive('\n').take_while(|line| !line.contains(" WARN ")).collect()
}

/// A real snapshot of today's revision, with the shop's database and scheduler in good health.
pub fn healthy_snapshot(start_s: i64) -> String {
    let text = text_of("tests/fixtures/incidents/mysql-healthy.snapshot.gz");
    moved_snapshot(&text.replace("clusterScheduler", "main").replace("\"app\"", "\"jobs\""), start_s)
}

/// The shop's configuration. The faulty one drops Quartz's tables at each start.
pub fn configuration(is_faulty: bool) -> String {
    let mode = if is_faulty { "always" } else { "never" };
    format!(
        "spring.quartz.job-store-type=jdbc\nspring.quartz.jdbc.initialize-schema={mode}\n\
             spring.datasource.hikari.maximum-pool-size=20\n"
    )
}
