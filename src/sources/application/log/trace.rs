//! What may be kept of an exception: its class, its frames and the kind of error. Its message is only searched.

use std::sync::LazyLock;

use regex::Regex;

use super::sign::StoreError;
use crate::sources::application::pattern;
use crate::sources::application::stack::{Code, Frame, job_class};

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

/// The frames of the innermost cause that has some of the application's own.
fn own_stack(text: &str) -> Vec<Frame> {
    let mut stacks = text.rsplit("\nCaused by: ").map(|cause| cause.lines().filter_map(Frame::of_line).collect());
    stacks.find(|stack: &Vec<Frame>| !Code::of(stack).0.is_empty()).unwrap_or_default()
}

pub fn code(text: &str) -> Code {
    Code::of(&own_stack(text))
}

/// A cause leaves out the frames that it shares with the exception around it, and the job's is often one of those.
pub fn failed_job_class(text: &str) -> Option<String> {
    job_class(&Vec::from_iter(text.rsplit("\nCaused by: ").flat_map(str::lines).filter_map(Frame::of_line)))
}
