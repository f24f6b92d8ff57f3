//! What kind of error a chain of exceptions is, and which step of the job store it ended.
//!
//! Drivers and servers reword and translate their messages, so classes, frames and codes decide first.

use std::sync::LazyLock;

use regex::Regex;

use super::chain::{Chain, Link};
use super::phrases::Phrases;
use super::sign::{Step, StoreError};
use crate::sources::application::pattern;
use crate::sources::application::stack::{is_drivers, simple_name};
use crate::sources::slow_log::parse::{Failure, News, POSTGRES_ERRORS};

/// Each means by itself that a connection could not be made or was lost.
const CONNECTION_CLASSES: [&str; 7] = [
    "CommunicationsException",
    "CJCommunicationsException",
    "ConnectionIsClosedException",
    "SQLNonTransientConnectionException",
    "MySQLNonTransientConnectionException",
    "SQLRecoverableException",
    "CannotAcquireResourceException",
];
/// These mean the same as the cause of a driver's exception. Job data that cannot be read ends in some of them too.
const STREAM_CLASSES: [&str; 3] = ["EOFException", "IOException", "EndOfStreamException"];
/// These packages also have exceptions that no connection throws, such as that for a malformed URL in a job's data.
const NETWORK_PACKAGES: [&str; 3] = ["java.net.", "javax.net.", "System.Net.Sockets."];
const NETWORK_CLASSES: [&str; 4] = ["Socket", "Connect", "Host", "SSL"];
/// The frames in which a driver opens a connection, or in which it or a pool finds one closed.
static CONNECTION_FRAMES: LazyLock<Phrases<()>> = LazyLock::new(|| {
    let frames = [
        "Driver.connect(",
        "ConnectionFactoryImpl.",
        "NpgsqlConnector.Open",
        "ServerSession.ConnectAsync",
        "Connection.checkClosed(",
        "ConnectionImpl.checkClosed(",
        "$ClosedConnection",
        "DruidPooledConnection.checkState",
        "DelegatingConnection.checkOpen(",
    ];
    Phrases::new(frames.map(|frame| (frame, ())))
});

/// The methods of the job store. Quartz.NET has the same names with a capital, so their first letter is left out.
static STEP_FRAMES: LazyLock<Phrases<Step>> = LazyLock::new(|| {
    Phrases::new([
        ("chedulerStarted", Step::Start),
        ("ecoverJobs", Step::Start),
        ("cquireNextTrigger", Step::Poll),
        ("riggersFired", Step::Fire),
        // The frames do not tell whether the handler went on with the other triggers.
        ("ecoverMisfire", Step::MisfiredTrigger),
        ("MisfireHandler", Step::MisfiredTrigger),
        ("oCheckin", Step::Checkin),
        ("ClusterManager", Step::Checkin),
        ("riggeredJobComplete", Step::Complete),
        ("eleaseAcquiredTrigger", Step::Fire),
    ])
});

/// Npgsql starts its message with the SQLState. Spring, Hibernate and the pools label it, and MySQL's error code too.
static CODE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u) (?: SQL\x20?(?:STATE|[Ss]tate) | ,\x20state | PostgresException(?:\x20\(\w+\))? ) [\x20:=(\[]+ ([0-9][0-9A-Z]{4}) \b
          | (?: [Ee]rror\x20?[Cc]ode | SQL\x20Error ) [\x20:=(\[]+ ([0-9]{4}) \b",
    )
});
/// In every language PostgreSQL's driver names the type that it expected, and shows the bytes that it found after a colon.
/// Only in Italian do the bytes come first.
static BYTES_FOR_LONG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\blong\b[^:\n]{0,40}: ?\\x|«\\x[0-9a-f]*»[^\n]{0,40}«long»"));
static MISSING_CLASS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mx-u) (?: ClassNotFoundException:\x20 | NoClassDefFoundError:\x20 | class\x20was\x20not\x20found:\x20 | Could\x20not\x20load\x20type\x20' )
          ( (?:\w{1,60}[./]){1,12} [\w$+]{1,100} | [A-Z][\w$]{1,100}$ )",
    )
});

/// For errors whose class says nothing, and for records without their traces. The first in this list decides.
#[rustfmt::skip]
const WORDS: [(StoreError, &[&str]); 7] = [
    (StoreError::Unreachable, &[
        "Connection refused", "Connection reset", "Broken pipe", "UnknownHostException", "NoRouteToHostException",
        "Communications link failure", "The connection attempt failed", "An I/O error occurred while sending",
        "Unable to connect to any", "Failed to connect to", "Exception while reading from stream", "Exception while writing to stream",
        "Access denied for user", "password authentication failed", "the database system is", "Too many connections",
        "onnection is closed", "onnection has been closed", "after connection closed", "onnection has already been closed",
        "Connection was killed", "Server shutdown in progress", "terminating connection", "Check that the hostname and port",
        "could not be acquired from the underlying", "Cannot create PoolableConnectionFactory",
        // PostgreSQL ends the session with each error of this severity.
        ": FATAL: ", ": 致命错误: ", ": ВАЖНО: ",
    ]),
    (StoreError::Deadlock, &["Deadlock found when trying", "wsrep aborted transaction"]),
    (StoreError::LockTimeout, &["Lock wait timeout exceeded"]),
    (StoreError::WrongDelegate, &["Bad value for type long", "BYTEA to requested type long", "Large Objects may not be used"]),
    (StoreError::MissingDetailRow, &["No record found for selection of Trigger", " row and is skipped"]),
    (StoreError::ReadOnly, &["-read-only option", "in a read-only transaction", "Running in read-only mode"]),
    (StoreError::Cancelled, &["Statement cancelled due to", "Query execution was interrupted", "Command Timeout expired"]),
];
static ERROR_WORDS: LazyLock<Phrases<StoreError>> = LazyLock::new(|| {
    let of_postgres = POSTGRES_ERRORS.iter().filter_map(|&(news, phrases)| {
        let error = match news {
            News::Refused => StoreError::Unreachable,
            News::Failed(Failure::Deadlock) => StoreError::Deadlock,
            News::Failed(Failure::LockTimeout) => StoreError::LockTimeout,
            News::Failed(Failure::Serialization) => StoreError::Serialization,
            News::Failed(Failure::StatementTimeout) => StoreError::Cancelled,
            _ => return None,
        };
        Some((error, phrases))
    });
    let lists = WORDS.into_iter().chain(of_postgres);
    Phrases::new(lists.flat_map(|(error, phrases)| phrases.iter().map(move |&phrase| (phrase, error))))
});

/// `None` for an error that is not understood. A pool's timeout is told by `pools`.
pub fn kind(chain: &Chain) -> Option<StoreError> {
    let error = by_structure(chain).or_else(|| by_code(chain)).or_else(|| by_words(chain))?;
    // The statement that takes Quartz's lock does nothing but wait.
    let was_waiting = error == StoreError::Cancelled && chain.says("db row lock");
    Some(if was_waiting { StoreError::LockTimeout } else { error })
}

fn is_of_database(link: &Link) -> bool {
    is_drivers(link.class) || link.class.starts_with("java.sql.")
}

/// Whether a driver had a part in the error. A job's call to any other host fails in the same ways.
pub fn involves_database(chain: &Chain) -> bool {
    chain.links.iter().any(|link| is_of_database(link) || link.frames().any(|frame| frame.is_drivers()))
}

fn by_structure(chain: &Chain) -> Option<StoreError> {
    let root = chain.links.last()?;
    let is_network = |link: &Link| {
        NETWORK_PACKAGES.iter().any(|package| link.class.starts_with(package))
            && NETWORK_CLASSES.iter().any(|word| simple_name(link.class).contains(word))
    };
    let mut below_driver = chain.links.iter().skip_while(|link| !is_of_database(link));
    let is_connection =
        |link: &Link| is_of_database(link) && CONNECTION_FRAMES.pattern.is_match(link.frames.as_bytes());
    Some(match () {
        () if chain.has_class(&["MySQLTimeoutException"]) => StoreError::Cancelled,
        () if chain.has_class(&CONNECTION_CLASSES)
            || chain.links.iter().any(|link| is_network(link) || is_connection(link)) =>
        {
            StoreError::Unreachable
        }
        () if below_driver.any(|link| STREAM_CLASSES.contains(&simple_name(link.class))) => StoreError::Unreachable,
        // Only the default delegate asks PostgreSQL's driver for a BLOB, which to that driver is a large object's number.
        () if root.class.starts_with("org.postgresql.") && root.passes_through("ResultSet.getBlob(") => {
            StoreError::WrongDelegate
        }
        () if chain.has_class(&["NoRecordFoundException"]) => StoreError::MissingDetailRow,
        () => return None,
    })
}

/// MySQL gives a deadlock and a lock timeout the same SQLState, so its code comes first.
fn by_code(chain: &Chain) -> Option<StoreError> {
    let of_code = |code: &str| {
        Some(match code {
            "1213" | "40P01" => StoreError::Deadlock,
            "1205" | "55P03" => StoreError::LockTimeout,
            "40001" if chain.says("Postgres") || chain.says("org.postgresql.") => StoreError::Serialization,
            "1146" | "42S02" | "42P01" => StoreError::MissingTable,
            "1290" | "1836" | "25006" => StoreError::ReadOnly,
            "1317" | "1969" | "3024" | "57014" => StoreError::Cancelled,
            "1040" | "1045" | "1053" | "1927" | "53300" | "3D000" => StoreError::Unreachable,
            state if state.len() == 5 && ["08", "28", "57P"].iter().any(|class| state.starts_with(class)) => {
                StoreError::Unreachable
            }
            _ => return None,
        })
    };
    CODE.captures_iter(&chain.words).find_map(|found| of_code(found.get(1).or(found.get(2))?.as_str()))
}

fn by_words(chain: &Chain) -> Option<StoreError> {
    let words = &chain.words;
    let says_both = |one, other| words.contains(one) && words.contains(other);
    let lacks_table = || {
        says_both("Table '", "' doesn't exist")
            || says_both(": relation \"", "\" does not exist")
            || says_both(": 关系 \"", "\" 不存在")
    };
    // A driver or a delegate can be missing too, and is no class of a job's.
    let is_loading_job = || {
        chain.says("a required class was not found") || chain.says("a required type was not found") || {
            chain.has_class(&["ClassNotFoundException", "NoClassDefFoundError", "TypeLoadException"])
                && ["etrieveJob", "etrieveTrigger", "ecoverMisfired"].iter().any(|method| chain.passes_through(method))
        }
    };
    ERROR_WORDS.meanings_in(words).first().copied().or_else(|| {
        Some(match () {
            () if is_loading_job() => StoreError::MissingClass,
            () if BYTES_FOR_LONG.is_match(words) && !chain.passes_through("PostgreSQLDelegate") => {
                StoreError::WrongDelegate
            }
            () if lacks_table() => StoreError::MissingTable,
            () => return None,
        })
    })
}

pub fn missing_class(chain: &Chain) -> Option<String> {
    MISSING_CLASS.captures(&chain.words).map(|found| found[1].replace('/', "."))
}

/// The step that the frames show, or else the one that Quartz's own exception names.
pub fn step(chain: &Chain) -> Option<Step> {
    let of_link = |link: &Link| STEP_FRAMES.meanings_in(link.frames).first().copied();
    chain.links.iter().find_map(of_link).or_else(|| {
        Some(match () {
            () if chain.says("acquire next trigger") => Step::Poll,
            () if chain.says("when checking-in") => Step::Checkin,
            () if chain.says("during job recovery") => Step::Start,
            () => return None,
        })
    })
}
