//! `statements.csv`: a row for each Quartz execution.
//!
//! Which server a log is from is known only when all have been read. So the rows go to a temporary file as they come,
//! and get their server as they are copied into the report.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek, Write};

use super::files::{Column, as_text, finish, milliseconds, plain, with_header, write_row, writer};
use crate::sources::slow_log::digest::{Execution, Position};
use crate::topology::Server;
use crate::wording::{Wording, name, printable, query_id_text};

/// An execution, its time of day, and the name of its log.
type Listed = (Execution, Option<String>, String);

const STATEMENTS: &[Column<Listed>] = &[
    ("time", &|(_, time, _)| plain(time)),
    ("source", &|(row, _, log)| format!("{log}:{}", row.source.line)),
    ("database", &|(row, ..)| printable(&row.database)),
    ("user", &|(row, ..)| printable(&row.user)),
    ("client", &|(row, ..)| printable(&row.client)),
    ("operation", &|(row, ..)| row.operation.id().to_owned()),
    ("query_id", &|(row, ..)| query_id_text(row.query_id)),
    ("duration_ms", &|(row, ..)| milliseconds(row.duration_us)),
    ("rows_examined", &|(row, ..)| plain(&row.rows_examined)),
    ("rows_sent", &|(row, ..)| plain(&row.rows_sent)),
    ("scan", &|(row, ..)| plain(&row.is_scan)),
    ("lock_name", &|(row, ..)| row.lock_name.clone()),
    ("server", &|(row, ..)| part_key(row.source, row.host)),
];

/// Stands for the server in the temporary file.
fn part_key(log: Position, host: u16) -> String {
    format!("{}/{}/{host}", log.file, log.member)
}

/// Keeps the first error for the end.
pub struct StatementsWriter {
    rows: io::Result<csv::Writer<File>>,
    wording: Wording,
}

impl StatementsWriter {
    pub fn new(temporary: File, wording: Wording) -> Self {
        Self { rows: Ok(writer(temporary)), wording }
    }

    pub fn add(&mut self, log: &str, execution: Execution) {
        let time = execution.end_us.map(|us| self.wording.iso(us));
        if let Ok(Err(error)) =
            self.rows.as_mut().map(|rows| write_row(rows, STATEMENTS, &(execution, time, printable(log))))
        {
            self.rows = Err(error);
        }
    }

    pub fn finish<W: Write>(self, out: W, servers: &[Server], with_bom: bool) -> io::Result<W> {
        let mut names = HashMap::new();
        for server in servers {
            let cell = as_text(name(&server.name));
            names.extend(server.parts.iter().map(|part| (part_key(part.log, part.host).into_bytes(), cell.clone())));
        }
        let mut temporary = finish(self.rows?)?;
        let mut out = with_header(out, STATEMENTS, with_bom)?;
        temporary.rewind()?;
        let mut rows = csv::ReaderBuilder::new().has_headers(false).from_reader(temporary);
        let mut row = csv::ByteRecord::new();
        while rows.read_byte_record(&mut row)? {
            let server = names.get(&row[row.len() - 1]).map_or("", String::as_str);
            out.write_record(row.iter().take(row.len() - 1).chain([server.as_bytes()]))?;
        }
        finish(out)
    }
}
