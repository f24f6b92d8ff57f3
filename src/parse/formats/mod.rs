//! A new format is one file here that defines a `FORMAT`, and its line in this list.

pub use table::FORMAT as TABLE;

crate::roster::roster! {
    /// Where two formats show on the same line, the earlier one wins, so a wrapper comes before what it wraps.
    FORMATS: super::Format = the FORMAT of each in [
        syslog,
        stamped,
        jsonlog,
        json,
        csvlog,
        table,
        mysql,
        stderr,
    ]
}
