//! An Excel workbook's sheets as CSV, so that they are read as any other table is.

use std::fs::File;
use std::io::{self, Read, Seek};

use calamine::{DataRef, ExcelDateTime, Reader, Xlsx};

/// No export comes near this many columns. It keeps one stray cell far to the right from widening every row.
const MAX_COLUMNS: u32 = 1024;
/// Excel's own limit.
const MAX_ROWS: u32 = 1 << 20;

pub struct Workbook<R>(Xlsx<R>);

impl<R: Read + Seek> Workbook<R> {
    pub fn open(file: R) -> Option<Self> {
        Xlsx::new(file).ok().map(Self)
    }

    /// Charts are left out.
    pub fn sheet_names(&self) -> Vec<String> {
        let sheets = self.0.sheets_metadata().iter().filter(|sheet| sheet.typ == calamine::SheetType::WorkSheet);
        sheets.map(|sheet| sheet.name.clone()).collect()
    }

    /// The sheet goes to a temporary file, so that its size does not decide how much memory a run takes.
    pub fn sheet_as_csv(&mut self, name: &str) -> io::Result<File> {
        let mut cells = self.0.worksheet_cells_reader(name).map_err(io::Error::other)?;
        let mut csv = csv::WriterBuilder::new().flexible(true).from_writer(tempfile::tempfile()?);
        // A row keeps the width of the widest before it, as a sheet leaves out its empty cells.
        let mut row = vec![String::new()];
        let mut row_index = 0;
        while let Some(cell) = cells.next_cell().map_err(io::Error::other)? {
            let (cell_row, column) = cell.get_position();
            while row_index < cell_row.min(MAX_ROWS) {
                csv.write_record(&row)?;
                row.iter_mut().for_each(String::clear);
                row_index += 1;
            }
            if column < MAX_COLUMNS {
                row.resize(row.len().max(column as usize + 1), String::new());
                row[column as usize] = text(cell.get_value());
            }
        }
        csv.write_record(&row)?;
        let mut file = csv.into_inner().map_err(csv::IntoInnerError::into_error)?;
        file.rewind()?;
        Ok(file)
    }
}

fn text(value: &DataRef) -> String {
    match value {
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::DateTime(time) => time_text(time),
        DataRef::Error(_) | DataRef::Empty => String::new(),
    }
}

/// Excel counts in days. A time with no date, such as `mysql.slow_log`'s `query_time`, is a duration.
fn time_text(time: &ExcelDateTime) -> String {
    const DAY_SECONDS: f64 = 86_400.0;
    if time.is_duration() || time.as_f64() < 1.0 {
        return format!("{:.6} s", time.as_f64() * DAY_SECONDS);
    }
    let (year, month, day, hour, minute, second, ms) = time.to_ymd_hms_milli();
    let fraction = if ms == 0 { String::new() } else { format!(".{ms:03}") };
    format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{fraction}")
}
