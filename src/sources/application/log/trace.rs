//! What may be kept of an exception: its class, its frames and the kind of error. Its message is only searched.

use std::sync::LazyLock;

use regex::Regex;

use super::sign::{Hindrance, JobTrace, Shortage, Sign, StoreError};
use crate::sources::application::pattern;
use crate::sources::application::stack::{Code, Frame, job_class, task};

static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m-u)^(?:Caused by: | *(?:---> )?)((?:[A-Za-z_]\w{0,60}\.){1,12}[\w$]{0,100}(?:Exception|Error))(?::| \(|\r?$)",
    )
});
static MISSING_CLASS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u)(?:ClassNotFoundException: |NoClassDefFoundError: |Could not load type ')((?:\w{1,60}[./]){1,12}[\w$+]{1,100})",
    )
});

/// The first that fits wins: a pool also times out when it cannot connect, and Quartz wraps the driver's errors.
const ERRORS: [(StoreError, &[&str]); 6] = [
    (
        StoreError::Unreachable,
        &[
            "Connection refused",
            "UnknownHostException",
            "NoRouteToHostException",
            "Communications link failure",
            "The connection attempt failed",
            "Unable to connect to any",
            "Failed to connect to",
            "Access denied for user",
            "password authentication failed",
            "the database system is",
            "Too many connections",
            "too many clients already",
            "remaining connection slots",
        ],
    ),
    (StoreError::Deadlock, &["Deadlock found when trying", "deadlock detected", "wsrep aborted transaction"]),
    (StoreError::LockTimeout, &["Lock wait timeout exceeded", "due to lock timeout"]),
    (StoreError::Serialization, &["could not serialize access"]),
    (StoreError::WrongDelegate, &["Bad value for type long"]),
    (StoreError::MissingDetailRow, &["No record found for selection of Trigger"]),
];

pub fn known_error(text: &str) -> Option<StoreError> {
    ERRORS.iter().find(|(_, fragments)| fragments.iter().any(|own| text.contains(own))).map(|(error, _)| *error)
}

/// The class of the innermost cause, which Java and .NET both write last.
pub fn root_exception(text: &str) -> Option<String> {
    EXCEPTION.captures_iter(text).last().map(|found| found[1].to_owned())
}

pub fn missing_class(text: &str) -> Option<String> {
    MISSING_CLASS.captures(text).map(|found| found[1].replace('/', "."))
}

/// The frames of all causes, innermost first. A cause leaves out those that it shares with the exception around it, and
/// a suppressed exception's are indented further.
fn stack(text: &str) -> Vec<Frame> {
    let lines = text.rsplit("\nCaused by: ").flat_map(str::lines).filter(|line| !line.starts_with("\t\t"));
    lines.filter_map(Frame::of_line).collect()
}

pub fn code(text: &str) -> Code {
    Code::of(&stack(text))
}

pub fn shortage(text: &str) -> Option<Shortage> {
    let (_, rest) = text.split_once("java.lang.OutOfMemoryError")?;
    let says = |words: &[&str]| words.iter().any(|word| rest.lines().next().is_some_and(|line| line.contains(word)));
    Some(match () {
        () if says(&["Java heap space", "GC overhead limit"]) => Shortage::Heap,
        () if says(&["Metaspace", "class space", "PermGen"]) => Shortage::Metaspace,
        () if says(&["native thread"]) => Shortage::Threads,
        () => Shortage::Other,
    })
}

/// `is_caught` says that the message is not Quartz's own, so that only its trace can show that a job failed.
pub fn job_failure(text: &str, pools_error: Option<StoreError>, is_caught: bool) -> Option<Sign> {
    let mut stack = stack(text);
    let exception = root_exception(text);
    if is_caught {
        // The shell also calls the listeners and the job store, after the job has ended.
        let shell = stack.iter().position(|frame| frame.is("JobRunShell", "run"))?;
        let called = stack[..shell].last().filter(|_| exception.is_some())?;
        if called.class.starts_with("org.quartz.core.") {
            return None;
        }
        stack.truncate(shell);
    }
    let hindrance = match pools_error.or_else(|| known_error(text)) {
        _ if shortage(text).is_some() => Some(Hindrance::OutOfMemory),
        Some(StoreError::PoolTimeout) => Some(Hindrance::PoolTimeout),
        Some(StoreError::LockTimeout) => Some(Hindrance::LockTimeout),
        // A job's own call to another host is refused in the same words.
        Some(StoreError::Unreachable) if pools_error.is_some() || stack.iter().any(Frame::is_drivers) => {
            Some(Hindrance::Unreachable)
        }
        _ => None,
    };
    let trace = JobTrace { task: task(&stack), code: Code::of(&stack), exception, hindrance, is_caught };
    Some(Sign::JobFailed { class: job_class(&stack), trace })
}
