//! Takes the date out of a folder's name, so that each day's folder is the same server's.

use std::sync::LazyLock;

use regex::Regex;

const YEAR: &str = r"(?:19|20)\d\d";
const MONTH: &str = r"(?:0[1-9]|1[0-2])";
const MONTH_NAME: &str = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)";
const DAY: &str = r"(?:0[1-9]|[12]\d|3[01])";
const HOUR: &str = r"(?:[01]\d|2[0-3])";
const SEPARATORS: [char; 4] = ['-', '_', '.', ' '];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// `2026`, `2026-03`, `2026-03-04`, `20260304_0900`, `2026年3月4日` or `month=03`.
static ONLY_A_DATE: LazyLock<Regex> = LazyLock::new(|| {
    let date =
        format!(r"{YEAR}(?:[-_.年]?\d\d?(?:[-_.月]?\d\d?日?(?:[-_T ]?[\d:-]{{2,8}}Z?)?|月)?|年)?|\d\d?月|\d\d?日");
    pattern(&format!(r"^(?:{date}|(?i:year|month|week|day|hour|minute|date|dt|ds|yyyy|mm|dd|hh)=[\d-]+)$"))
});

/// Each captures the text before a date and the text after it. Beside other text only a whole date counts, as
/// `db-2019-01` may be a host. The year comes first in the first, which is the surer.
static DATES_IN_TEXT: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let year_first = format!(r"{YEAR}[-_.]?(?:{MONTH}|{MONTH_NAME})[-_.]?{DAY}|{YEAR}年\d\d?月\d\d?日");
    let year_last = ["-", "_", r"\."].map(|dash| format!("(?:{DAY}{dash}{MONTH}|{MONTH}{dash}{DAY}){dash}{YEAR}"));
    let year_last = format!("{}|{DAY}-?{MONTH_NAME}-?{YEAR}", year_last.join("|"));
    let time = format!(r"[-_T. ]?{HOUR}[-:_h]?[0-5]\d(?:[-:_]?[0-5]\d)?Z?|T?{HOUR}");
    // What follows a time must not look like more of an address, as in `2026-03-04_10-20-3-7`.
    let after = format!(r"(?:(?:{time})(|_.*|[-. ]\D.*)|(|\D.*))");
    [year_first, year_last].map(|date| pattern(&format!(r"^(|.*?\D)(?:{date}){after}$")))
});

/// Empty for a name that says nothing but the date.
pub fn without_dates(name: &str) -> String {
    if ONLY_A_DATE.is_match(name) {
        return String::new();
    }
    // Most names have no year, and compiling the patterns takes longer than reading a small log.
    let may_have_year = name.contains("19") || name.contains("20");
    let found = may_have_year.then(|| DATES_IN_TEXT.iter().find_map(|date| date.captures(name))).flatten();
    let Some(found) = found else { return name.to_owned() };
    let before = found[1].trim_end_matches(SEPARATORS);
    let after = found.get(2).or(found.get(3)).map_or("", |after| after.as_str());
    match before.is_empty() || before.ends_with('=') {
        true => without_dates(after.trim_start_matches(SEPARATORS)),
        false => without_dates(&format!("{before}{after}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_goes_wherever_it_stands_and_the_host_stays() {
        for host in ["db1", "10.20.10.12", "10-20-3-7", "orders-a", "pg_main_02", "订单库"] {
            for form in [
                "HOST_20260304",
                "HOST-2026.03.04",
                "HOST.2026-03-04T031500Z",
                "HOST_2026030403",
                "HOST_04-03-2026",
                "HOST_04Mar2026",
                "HOST_20260303-20260304",
                "HOST_2026年3月4日",
                "2026-03-04_HOST",
                "20260304_0315_HOST",
            ] {
                assert_eq!(without_dates(&form.replace("HOST", host)), host, "{form}");
            }
        }
        for date in ["dt=2026-03-04", "logdate=20260304", "year=2026", "day=04", "03-25-2026", "2026-03"] {
            assert_eq!(without_dates(date), "", "{date}");
        }
        assert_eq!(without_dates("db1_20260304_3307"), "db1_3307");
    }

    #[test]
    fn other_numbers_stay() {
        for name in ["db-2019-01", "db120260304", "rds-20261399", "shard=04", "10.20.19.20", "mysql2019", "04"] {
            assert_eq!(without_dates(name), name);
        }
    }
}
