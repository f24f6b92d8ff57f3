//! The command line. `analyze`'s flags are also the keys of its config file.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, Subcommand};
use serde::Deserialize;

use super::setup::ServerKind;
use super::threshold::Threshold;
use crate::diagnosis::{Mute, Severity};
use crate::engine::Engine;
use crate::lang::Lang;
use crate::sources::slow_log::parse::FORMATS;
use crate::sources::snapshot::{RunsTable, TablePrefix};

const EXAMPLES: &str = "\
Examples:
  qrtz-digest analyze /var/log/mysql/slow.log
  qrtz-digest analyze logs.zip --schema schema.sql --pool-size 10 --lang zh-CN
  qrtz-digest analyze app1.log app2.log app1.threads.txt application.yml db1.snapshot
  ssh db1 cat /var/log/postgresql/postgresql.log | qrtz-digest analyze -
  qrtz-digest analyze /var/log/mysql --history history.db --only-changes --stale-after 36h

Exit codes:
  0  report written
  1  report written, with a finding at or above --fail-on
  2  no report: bad usage, no readable log, or a folder that cannot be written; or a notice that was not delivered
  3  report written, but some input was lost";

const SNAPSHOT_EXAMPLES: &str = "\
Examples:
  qrtz-digest snapshot mysql | mysql --force -h db1 -u monitor -p > db1.snapshot
  qrtz-digest snapshot postgres | psql -h db2 jobs > db2.snapshot
  qrtz-digest snapshot mysql --for qrtz-report | mysql --force -h db1 -u monitor -p > db1.snapshot
  qrtz-digest snapshot mysql --one-query > query.sql
  qrtz-digest analyze db1.snapshot";

/// Finds out why Quartz jobs are late and why statements are slow on MySQL and PostgreSQL, and says what to change.
/// It reads slow logs, read-only snapshots, and the application's log, thread dumps and configuration.
#[derive(Parser)]
#[command(name = "qrtz-digest", version, after_help = EXAMPLES, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Language of the text; zh-CN implies --bom [default: en]
    #[arg(long, global = true, ignore_case = true, display_order = 100)]
    pub lang: Option<Lang>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Read slow logs, snapshots and the application's log, thread dumps and configuration, and write the reports
    #[command(after_help = EXAMPLES)]
    Analyze(Box<Flags>),
    /// Print a read-only SQL script whose output `analyze` reads; it needs no slow log
    #[command(after_help = SNAPSHOT_EXAMPLES)]
    Snapshot(SnapshotFlags),
    /// Explain a rule, an operation or a table; with no name, list them
    Explain { name: Option<String> },
    /// Print the server settings that put the needed evidence into the slow log
    Setup { server: ServerKind },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    #[command(hide = true)]
    Man { folder: PathBuf },
}

#[derive(Args)]
pub struct SnapshotFlags {
    #[arg(value_name = "SERVER")]
    pub kind: ServerKind,
    /// How long to watch connections and locks
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(2..=600))]
    pub seconds: u32,
    /// Also record the names of some jobs: running, in ERROR, BLOCKED, or with the largest data
    #[arg(long)]
    pub job_names: bool,
    /// Also sum up the application's own table of runs, such as sys_job_log; without TABLE it is found by its columns
    #[arg(long, value_name = "TABLE", num_args = 0..=1, default_missing_value = "", conflicts_with = "one_query")]
    pub runs: Option<RunsTable>,
    /// Also describe and measure the application's tables that this report folder or report.json asks about
    #[arg(long = "for", value_name = "REPORT")]
    pub report: Option<PathBuf>,
    /// With --for, take only the tables of this one of the report's servers
    #[arg(long, value_name = "NAME", requires = "report")]
    pub server: Option<String>,
    /// Print a single SELECT, for Navicat, DBeaver or a web console; it shows less
    #[arg(long, conflicts_with = "seconds")]
    pub one_query: bool,
    /// Quartz's tablePrefix, which --one-query cannot look up [default: QRTZ_; with --for, Quartz's tables are left out]
    #[arg(long, value_name = "PREFIX", requires = "one_query")]
    pub table_prefix: Option<TablePrefix>,
}

#[derive(Args, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Flags {
    /// Files, folders, archives, or - for standard input
    #[arg(value_name = "PATH", required_unless_present_any = ["config", "schema"])]
    pub paths: Vec<PathBuf>,
    /// Folder for the reports [default: qrtz-report]
    #[arg(long, short, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// TOML file with these flags as its keys; a flag on the command line overrides it
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub config: Option<PathBuf>,
    /// Number of threads [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,

    /// Output of mysqldump --no-data, SHOW CREATE TABLE or pg_dump -s, or a migration script, for the tables' columns and indexes
    #[arg(long, value_name = "FILE", help_heading = "Diagnosis")]
    pub schema: Vec<PathBuf>,
    /// Maximum size of one application node's connection pool
    #[arg(long, value_name = "N", help_heading = "Diagnosis")]
    pub pool_size: Option<NonZeroU64>,
    /// Worker threads of one scheduler node [default: from the application's files, or else 10 is assumed]
    #[arg(long, value_name = "N", help_heading = "Diagnosis")]
    pub workers: Option<NonZeroU64>,
    /// Quartz's misfireThreshold: 12s, or 12000 as Quartz has it [default: from the application's files, or else 60s is assumed]
    #[arg(long, value_name = "TIME", help_heading = "Diagnosis")]
    pub misfire_threshold: Option<Threshold>,
    /// Rows that a statement must read to count as a scan [default: 1000]
    #[arg(long, value_name = "N", help_heading = "Diagnosis")]
    pub scan_rows: Option<NonZeroU64>,
    /// Treat tables with this prefix as Quartz's, even in statements that name none of Quartz's columns
    #[arg(long, value_name = "PREFIX", help_heading = "Diagnosis")]
    pub table_prefix: Vec<String>,

    /// Skip statements that ended before this time: yesterday, today, 24h, 7d, 2025-03-04 or "2025-03-04 09:00"
    #[arg(long, value_name = "WHEN", help_heading = "Selection")]
    pub since: Option<String>,
    /// Skip statements that ended at this time or later
    #[arg(long, value_name = "WHEN", help_heading = "Selection")]
    pub until: Option<String>,
    /// Keep only this database, and Quartz statements whose database is not logged; may be repeated
    #[arg(long, value_name = "NAME", help_heading = "Selection")]
    pub database: Vec<String>,
    /// Keep only this user's statements; may be repeated
    #[arg(long, value_name = "NAME", help_heading = "Selection")]
    pub user: Vec<String>,
    /// Keep only the statements from this host, as clients.csv names it; may be repeated
    #[arg(long, value_name = "HOST", help_heading = "Selection")]
    pub client: Vec<String>,

    /// Name of the server that the logs are from; for several servers, a prefix for their names
    #[arg(long, value_name = "NAME", help_heading = "Input")]
    pub server: Option<String>,
    /// Time zone of the reports, and of log times that have no zone: Asia/Shanghai or +08:00 [default: UTC]
    #[arg(long, value_name = "ZONE", help_heading = "Input", allow_hyphen_values = true)]
    pub timezone: Option<String>,
    /// Encoding of logs that are not UTF-8: gbk, shift_jis, utf-16le...
    #[arg(long, value_name = "NAME", help_heading = "Input")]
    pub encoding: Option<String>,
    /// Read every input in this format, instead of detecting the format
    #[arg(long, help_heading = "Input", value_parser = PossibleValuesParser::new(FORMATS.iter().map(|format| format.name)))]
    pub format: Option<String>,
    /// PostgreSQL's log_line_prefix; needed only if the prefix does not label the user and the database
    #[arg(long, value_name = "PREFIX", help_heading = "Input")]
    pub log_line_prefix: Option<String>,
    /// What a column of an export holds: sql=Text, duration=Elapsed:ms, end, database, rows-examined...
    #[arg(long, value_name = "FIELD=NAME[:UNIT]", help_heading = "Input")]
    pub column: Vec<String>,
    /// Database engine that an export comes from [default: mysql]
    #[arg(long, help_heading = "Input")]
    pub engine: Option<Engine>,

    /// Also write statements.csv, with a row for each Quartz execution
    #[arg(long, help_heading = "Output")]
    pub statements: bool,
    /// Put the slowest example of each statement, with its literal values, in queries.csv and report.json, and a snapshot's job names in findings
    #[arg(long, help_heading = "Output")]
    pub show_literals: bool,
    /// Start CSV files with a byte order mark, so that Excel reads them as UTF-8
    #[arg(long, help_heading = "Output")]
    pub bom: bool,

    /// Remember what was read, and read only what is new
    #[arg(long, value_name = "FILE", help_heading = "Every night")]
    pub state: Option<PathBuf>,
    /// Compare with the report in this folder, which may be --out itself
    #[arg(long, value_name = "DIR", help_heading = "Every night")]
    pub baseline: Option<PathBuf>,
    /// Keep daily figures and past problems in this SQLite file; it replaces --state and --baseline
    #[arg(long, value_name = "FILE", help_heading = "Every night")]
    pub history: Option<PathBuf>,
    /// Print only problems that are new, worse or fixed, and any input that could not be read
    #[arg(long, help_heading = "Every night")]
    pub only_changes: bool,
    /// With --only-changes, also print a statement that has become much worse, new advice of weight, and what a fix achieved
    #[arg(long, help_heading = "Every night")]
    pub notify_statements: bool,
    /// Warn about a server whose newest record or snapshot is older than this: 36h, 3d
    #[arg(long, value_name = "AGE", help_heading = "Every night")]
    pub stale_after: Option<String>,
    /// Write Prometheus metrics to this file, for node_exporter's textfile collector
    #[arg(long, value_name = "FILE", help_heading = "Every night")]
    pub metrics: Option<PathBuf>,
    /// Exit with 1 if a finding is at least this severe
    #[arg(long, value_name = "SEVERITY", help_heading = "Every night")]
    pub fail_on: Option<Severity>,
    /// Print nothing unless there is a problem or input was lost
    #[arg(long, short, help_heading = "Every night")]
    pub quiet: bool,

    // Only in the config file.
    #[arg(skip)]
    pub version: Option<u64>,
    #[arg(skip)]
    pub lang: Option<Lang>,
    #[arg(skip)]
    pub mute: Vec<Mute>,
    /// The files and folders of each server that is named here.
    #[arg(skip)]
    pub servers: BTreeMap<String, Vec<PathBuf>>,
}
