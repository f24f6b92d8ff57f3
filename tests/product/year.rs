//! A year of a fleet with random layouts, outages, sources that come and go, returning problems and failed deliveries.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use jiff::Timestamp;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::nights::{
    DAY_S, HEALTHY, WATCH, healthy_snapshot_at, lock_waits_from, moved_snapshot, other_work_at, polls_from, scans_from,
};
use crate::run::Desk;
use crate::shop::{self, Source};

const NIGHTS: i64 = 365;
const LAYOUTS: [&str; 8] = [
    "HOST",
    "HOST_%Y%m%d",
    "%F_HOST",
    "HOST/dt=%F",
    "HOST/year=%Y/month=%m/day=%d",
    "HOST/%d-%m-%Y",
    "HOST/backup_%Y%m%d_0315",
    "%Y/%m/%d/HOST",
];

struct Dice(TestRng);

impl Dice {
    fn roll(&mut self, range: RangeInclusive<i64>) -> i64 {
        range.start() + i64::from(self.0.next_u32()) % (range.end() - range.start() + 1)
    }

    fn one_in(&mut self, number: i64) -> bool {
        self.roll(1..=number) == 1
    }
}

/// What a server sends, and the problem that it has now and then.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A log with no threshold, whose cheap polls prove each fix.
    ScanningPolls,
    /// Logs with a threshold, which never prove a fix.
    LockWaits,
    ConsoleScans,
    /// Only snapshots.
    MissingIndex,
    /// Snapshots of today's revision. After a stall's first night, other sources come now and then and show its cause.
    Stall,
    /// The application's log, and now and then other sources, none of which can prove a fix.
    Leak,
}

impl Kind {
    fn rule(self) -> &'static str {
        match self {
            Self::ScanningPolls | Self::MissingIndex => "poll-full-scan",
            Self::LockWaits => "lock-wait",
            Self::ConsoleScans => "table-scan",
            Self::Stall => "scheduler-stalled",
            Self::Leak => "pool-pressure",
        }
    }

    fn proves_fixes(self) -> bool {
        matches!(self, Self::ScanningPolls | Self::MissingIndex | Self::Stall)
    }

    fn input(self, at_s: i64, is_sick: bool, dice: &mut Dice) -> (&'static str, String) {
        let count = if is_sick { dice.roll(5..=20) } else { 0 };
        match self {
            Self::ScanningPolls => {
                ("slow.log", polls_from(at_s, if is_sick { 50_000 + 300 * count as u64 } else { HEALTHY }))
            }
            Self::LockWaits => ("slow.log", other_work_at(at_s) + &lock_waits_from(at_s + 60, count)),
            Self::ConsoleScans => ("slow.log", other_work_at(at_s) + &scans_from(at_s + 60, "TRIGGERS", count)),
            Self::MissingIndex if is_sick => {
                let text = crate::snapshot_input::fixture("mysql-no-index.snapshot");
                ("tonight.snapshot", moved_snapshot(&text, at_s))
            }
            Self::MissingIndex => ("tonight.snapshot", healthy_snapshot_at(at_s)),
            Self::Stall if is_sick => shop_file(Source::Snapshot, at_s),
            Self::Stall => (Source::Snapshot.file_name(), shop::healthy_snapshot(at_s)),
            Self::Leak if is_sick => shop_file(Source::ApplicationLog, at_s),
            Self::Leak => (Source::ApplicationLog.file_name(), shop::healthy_log(at_s)),
        }
    }

    /// The sources that come only on some nights. `goes_on` says that the problem shows tonight and showed last time.
    fn further_inputs(self, at_s: i64, goes_on: bool, dice: &mut Dice) -> Vec<(&'static str, String)> {
        let mut files = match self {
            Self::Stall if goes_on => {
                [Source::SlowLog, Source::ApplicationLog, Source::Dump].map(|source| shop_file(source, at_s)).into()
            }
            Self::Stall => vec![(Source::ApplicationLog.file_name(), shop::healthy_log(at_s))],
            Self::Leak if goes_on => [Source::Snapshot, Source::Dump].map(|source| shop_file(source, at_s)).into(),
            Self::Leak => vec![(Source::Snapshot.file_name(), shop::healthy_snapshot(at_s))],
            _ => return Vec::new(),
        };
        files.push(("application.properties", shop::configuration(false)));
        files.retain(|_| dice.one_in(2));
        files.extend((self == Self::Leak).then(|| ("slow.log", other_work_at(at_s))));
        files
    }
}

fn shop_file(source: Source, at_s: i64) -> (&'static str, String) {
    (source.file_name(), source.text(at_s))
}

/// By server and rule, each status with the night on which it is due. That night is `None` for a fix of a problem, which
/// may have to stay away for a week first.
type Planted = BTreeMap<String, Vec<(&'static str, Option<i64>)>>;

struct Server {
    name: &'static str,
    kind: Kind,
    layout: &'static str,
    /// For each night with input, whether the problem shows in it.
    nights: BTreeMap<i64, bool>,
    /// Tonight's files replace these.
    files: Vec<String>,
}

impl Server {
    fn plan(name: &'static str, kind: Kind, first_night: i64, dice: &mut Dice, planted: &mut Planted) -> Self {
        let mut with_input = Vec::new();
        let mut night = first_night;
        while night < NIGHTS {
            with_input.push(night);
            let outage = if night < NIGHTS - 20 && dice.one_in(30) { dice.roll(2..=12) } else { 0 };
            if outage > 0 {
                let stale = planted.entry(format!("{name} stale-input")).or_default();
                stale.extend([("new", Some(night + 2)), ("fixed", Some(night + outage + 1))]);
            }
            night += outage + 1;
        }
        let mut nights: BTreeMap<i64, bool> = with_input.iter().map(|&night| (night, false)).collect();
        let mut start = dice.roll(0..=10) as usize;
        while start + 30 < with_input.len() {
            let length = dice.roll(1..=15) as usize;
            for (index, &night) in with_input[start..start + length].iter().enumerate() {
                // A problem may miss a night or two, unless that night would prove it fixed.
                nights.insert(night, kind.proves_fixes() || index % 3 == 0 || dice.one_in(2));
            }
            let episodes = planted.entry(format!("{name} {}", kind.rule())).or_default();
            episodes.push(("new", Some(with_input[start])));
            episodes.extend(kind.proves_fixes().then_some(("fixed", None)));
            start += length + dice.roll(if kind.proves_fixes() { 8..=45 } else { 3..=40 }) as usize;
        }
        Self {
            name,
            kind,
            layout: LAYOUTS[dice.roll(0..=LAYOUTS.len() as i64 - 1) as usize],
            nights,
            files: Vec::new(),
        }
    }

    fn send(&mut self, night: i64, at_s: i64, desk: &Desk, dice: &mut Dice) {
        let is_sick = self.nights.get(&night).copied();
        // In an outage the old files may stay or go.
        if is_sick.is_some() || dice.one_in(3) {
            self.files.drain(..).for_each(|path| std::fs::remove_file(desk.path(&path)).unwrap());
        }
        let Some(is_sick) = is_sick else { return };
        let folder = Timestamp::from_second(at_s).unwrap().strftime(self.layout).to_string().replace("HOST", self.name);
        let (file, text) = self.kind.input(at_s, is_sick, dice);
        let was_sick = self.nights.range(..night).next_back().is_some_and(|(_, was_sick)| *was_sick);
        let mut files = self.kind.further_inputs(at_s, is_sick && was_sick, dice);
        if self.kind == Kind::ScanningPolls && dice.one_in(20) {
            files.push(("excerpt.log", text[text.match_indices("# Time").nth(70).unwrap().0..].to_owned()));
        }
        files.push((file, text));
        for (file, text) in files {
            self.files.push(format!("logs/{folder}/{file}"));
            // Each server has an application of its own, as the same records in two folders would be one node's.
            let text = if self.kind == Kind::Leak {
                text.replace("app1", "web1").replace("21325", "4410").replace("db-shop", "db-web")
            } else {
                text
            };
            desk.write(&format!("logs/{folder}/{file}"), text);
        }
    }
}

/// `poll-full-scan (db1 jobs TRIGGERS) is new` has the key `db1 poll-full-scan` and the status `new`.
fn key_and_status(line: &str) -> (String, String) {
    let words: Vec<&str> = line.split(' ').map(|word| word.trim_matches(['(', ')'])).collect();
    (format!("{} {}", words[1], words[0]), words[words.len() - 1].to_owned())
}

#[test]
#[ignore = "runs the program 365 times"]
fn each_episode_of_a_year_is_delivered_once_and_nothing_else_is() {
    let seed = std::env::var("QRTZ_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut dice = Dice(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
    let mut planted = Planted::new();
    let late = dice.roll(20..=100);
    let mut servers = [
        ("db1", Kind::ScanningPolls, 0),
        ("10.0.3.7", Kind::LockWaits, 0),
        ("订单库", Kind::MissingIndex, 0),
        ("orders-a", Kind::ConsoleScans, late),
        ("db2", Kind::LockWaits, 2 * late),
        ("shop", Kind::Stall, 0),
        ("web", Kind::Leak, 0),
    ]
    .map(|(name, kind, first_night)| Server::plan(name, kind, first_night, &mut dice, &mut planted));

    let desk = Desk::new();
    let first_s = (Timestamp::now().as_second() / DAY_S - NIGHTS - 1) * DAY_S;
    let mut delivered = BTreeMap::<String, Vec<(String, i64)>>::new();
    let mut working_nights = Vec::new();
    let mut failed_deliveries = 0;
    for night in 0..NIGHTS {
        let midnight_s = first_s + night * DAY_S;
        for server in &mut servers {
            server.send(night, midnight_s + dice.roll(1800..=7200), &desk, &mut dice);
        }
        desk.write("logs/steady/slow.log", other_work_at(midnight_s));
        _ = std::fs::remove_file(desk.path("logs/from-ticket.log"));
        if night > 0 && dice.one_in(25) {
            desk.write("logs/from-ticket.log", polls_from(midnight_s - 20 * DAY_S, HEALTHY));
        }
        // The program reads the real clock, so the limit is that of a job which ran at 03:00 with 36 hours.
        let stale_after = format!("{}s", Timestamp::now().as_second() - (midnight_s + 3 * 3600) + 36 * 3600);
        let arguments = [&WATCH[..], &["--stale-after", &stale_after]].concat();
        if night < NIGHTS - 1 && dice.one_in(5) {
            failed_deliveries += u32::from(desk.analyze_into_closed_pipe(&arguments) == Some(2));
            continue;
        }
        let run = desk.analyze(&arguments);
        assert_eq!((run.code, run.stderr.as_str()), (0, ""), "night {night}");
        assert_eq!(run.stdout.is_empty(), run.news().is_empty(), "night {night}: {}", run.stdout);
        working_nights.push(night);
        for (key, status) in run.news().into_iter().map(key_and_status) {
            delivered.entry(key).or_default().push((status, night));
        }
    }

    assert_eq!(Vec::from_iter(delivered.keys()), Vec::from_iter(planted.keys()), "{delivered:?}");
    for (key, due) in &planted {
        let is_as_due = |((status, due), (told, night)): (&(&str, Option<i64>), &(String, i64))| {
            status == told
                && due.is_none_or(|due| working_nights.iter().find(|&&working| working >= due) == Some(night))
        };
        let told = &delivered[key];
        assert!(due.len() == told.len() && due.iter().zip(told).all(is_as_due), "{key}:\n{due:?}\n{told:?}");
    }
    let notices: usize = planted.values().map(Vec::len).sum();
    println!("seed {seed}: {notices} changes, {failed_deliveries} failed deliveries");
    assert!(notices > 50 && failed_deliveries > 5);
}
