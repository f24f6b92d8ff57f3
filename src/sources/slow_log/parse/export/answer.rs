//! What an API's answer says around its rows: what holds for all of them, and whether there are more pages.

use std::borrow::{Borrow, Cow};
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

pub type Fields<'a> = BTreeMap<JsonText<'a>, &'a RawValue>;

/// A string of JSON, which is copied only if it has an escape.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct JsonText<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Borrow<str> for JsonText<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// Fields of an enclosing object that count as columns of each row in it: the engine, the server, and Azure's time.
const SHARED: [&str; 7] =
    ["Engine", "DBInstanceId", "DbInstanceName", "LogicalServerName", "resourceId", "logStream", "time"];

/// The number of rows on all pages, at Alibaba Cloud, Tencent Cloud and Huawei Cloud.
const TOTALS: [&str; 4] = ["TotalRecordCount", "TotalRecords", "TotalCount", "total_record"];

/// Set only where another page follows, at AWS, Google Cloud and Huawei Cloud's DAS.
const NEXT_PAGE: [&str; 5] = ["nextToken", "NextToken", "AdditionalDataPending", "nextPageToken", "next_marker"];

/// The rows of a file, where its answers say that there are more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Page {
    pub rows: u64,
    /// `None` where the answer only points to its next page.
    pub total_rows: Option<u64>,
}

/// Counts a file's rows against what its answers announce. A file that holds every page is whole.
#[derive(Default)]
pub struct Paging {
    rows: u64,
    total_rows: u64,
    has_next_page: bool,
}

impl Paging {
    pub fn has_rows(&self) -> bool {
        self.rows > 0
    }

    pub fn add_row(&mut self) {
        self.rows += 1;
    }

    /// Notes an object that holds rows.
    pub fn add_answer(&mut self, fields: &Fields) {
        let value = |name: &str| serde_json::from_str::<Value>(fields.get(name)?.get()).ok();
        let number = |value: Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
        // That is where CloudWatch Logs Insights has its total.
        let matched = value("statistics").and_then(|statistics| statistics["recordsMatched"].as_f64());
        let total = TOTALS.into_iter().filter_map(value).find_map(number).or(matched);
        self.total_rows = self.total_rows.max(total.unwrap_or(0.0) as u64);
        let is_set = |value: Value| value == true || value.as_str().is_some_and(|token| !token.is_empty());
        self.has_next_page = NEXT_PAGE.into_iter().filter_map(value).any(is_set);
    }

    pub fn partial(&self) -> Option<Page> {
        let total_rows = Some(self.total_rows).filter(|&total| total > self.rows);
        (total_rows.is_some() || self.has_next_page).then_some(Page { rows: self.rows, total_rows })
    }
}

/// The fields that the rows inside an object inherit: its own, and then those that it inherited itself.
pub fn shared_fields<'a>(fields: &Fields<'a>, inherited: &Fields<'a>) -> Fields<'a> {
    let found = |name: &'static str| Some((JsonText(name.into()), *fields.get(name).or(inherited.get(name))?));
    SHARED.into_iter().filter_map(found).collect()
}
