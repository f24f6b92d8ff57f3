//! The progress bar. indicatif draws it only on a terminal.

use indicatif::{ProgressBar, ProgressStyle};

use crate::input::Found;

pub fn bar(files: &[Found], is_quiet: bool) -> ProgressBar {
    // A pipe has no length, and so no ETA.
    let total: Option<u64> = files.iter().map(|file| *file.bytes.as_ref().unwrap_or(&Some(0))).sum();
    let (bar, template) = match total {
        _ if is_quiet => return ProgressBar::hidden(),
        Some(bytes) => (ProgressBar::new(bytes), "{wide_bar} {bytes}/{total_bytes}  {bytes_per_sec}  ETA {eta}"),
        None => (ProgressBar::no_length(), "{spinner} {bytes}  {bytes_per_sec}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("a valid template"))
}
