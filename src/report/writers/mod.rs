//! One writer for each form of the report.

pub mod csv;
pub mod file;
pub mod fixes;
pub mod folder;
mod indexes;
pub mod metrics;
pub mod notice;
pub mod page;
mod script;
pub mod terminal;
pub mod ticket;

use super::model::document::{Document, Report};
use crate::tracking::baseline::REPORT_FILE;
use csv::files::trend;
use file::{File, STATEMENTS};

impl Report<'_> {
    /// Every file but `statements.csv`, which is written as the logs are read.
    pub fn files(&self, with_bom: bool, has_statements: bool) -> Vec<File<'_>> {
        let mut files = csv::files::files(self, with_bom);
        files.extend(csv::review::files(self, with_bom));
        files.extend(csv::advice::files(&self.advice, with_bom));
        files.extend(self.trend.map(|all| File::new("trend.csv", move |out| trend(out, all, with_bom))));
        for (name, script) in fixes::files(self) {
            files.push(File::new(&name, move |out| out.write_all(script.as_bytes())));
        }
        files.extend(indexes::files(self));
        files.push(File::new("report.html", |out| page::html::write(out, self)));
        files.push(File::new("ticket.md", |out| out.write_all(ticket::text(self).as_bytes())));
        let names = files.iter().map(|file| file.name.clone()).chain(has_statements.then(|| STATEMENTS.to_owned()));
        let document = Document::new(self, names.collect());
        files.push(File::new(REPORT_FILE, move |out| Ok(serde_json::to_writer_pretty(out, &document)?)));
        files
    }
}
