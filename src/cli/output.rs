//! What a run leaves behind at the terminal: its text and its exit code.

use std::io::{self, Write};
use std::path::Path;

use crate::lang::{Lang, say};
use crate::report::describe_io_error;

#[derive(Clone, Copy)]
pub enum Exit {
    Done = 0,
    /// A finding at or above `--fail-on`.
    Found = 1,
    NoReport = 2,
    InputLost = 3,
}

/// A closed pipe, as after `| head`, is no error.
pub fn print(text: &str) {
    _ = io::stdout().write_all(text.as_bytes());
}

pub fn complain(message: &str) {
    _ = writeln!(io::stderr(), "qrtz-digest: {message}");
}

pub fn write_problem(path: &Path, error: &io::Error, lang: Lang) -> String {
    let out = path.display();
    let cause = describe_io_error(error, lang);
    say!(lang, "cannot write to {out}: {cause}", "无法写入 {out}：{cause}")
}
