//! A file of the report, before it is written.

use std::io::{self, Write};

pub const STATEMENTS: &str = "statements.csv";

/// A file of the report. Its content is made when it is written, so that files can be made side by side.
pub struct File<'a> {
    pub name: String,
    pub write: Box<Writing<'a>>,
}

type Writing<'a> = dyn Fn(&mut dyn Write) -> io::Result<()> + Sync + 'a;

impl<'a> File<'a> {
    pub fn new(name: &str, write: impl Fn(&mut dyn Write) -> io::Result<()> + Sync + 'a) -> Self {
        Self { name: name.to_owned(), write: Box::new(write) }
    }
}
