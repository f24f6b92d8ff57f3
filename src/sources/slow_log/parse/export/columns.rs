//! What the columns of an export mean: one table of names and units, which `--column` adds to.

use clap::ValueEnum;

use super::cell::{looks_like_date, looks_like_time};
use crate::engine::Engine;
use crate::lang::{Lang, say};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Field {
    Sql,
    Duration,
    Lock,
    /// When the statement ended, or the line was logged.
    End,
    Start,
    RowsExamined,
    RowsSent,
    RowsAffected,
    Database,
    User,
    Client,
    /// MySQL's `user[user] @ host [address]`.
    UserHost,
    Session,
    /// Text as the server logged it.
    Message,
    /// The server that the text came from.
    Stream,
    #[value(skip)]
    Severity,
    #[value(skip)]
    Detail,
    #[value(skip)]
    Context,
    #[value(skip)]
    FailedStatement,
    /// PostgreSQL's `host:port`.
    #[value(skip)]
    Connection,
    /// The `log_line_prefix`, which Azure's Single Server gives apart from the message.
    #[value(skip)]
    Prefix,
    /// Names the engine, in Alibaba Cloud's answers and its log service.
    #[value(skip)]
    Engine,
    /// Which of a server's logs a Cloud SQL entry is from.
    #[value(skip)]
    LogName,
    /// More than 1 where a row sums several executions.
    #[value(skip)]
    Calls,
}

const FIELDS: usize = Field::Calls as usize + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Seconds,
    Milliseconds,
    Microseconds,
}

impl Unit {
    pub fn named(word: &str) -> Option<Self> {
        match word {
            "s" | "sec" | "secs" | "second" | "seconds" | "秒" => Some(Self::Seconds),
            "ms" | "毫秒" => Some(Self::Milliseconds),
            "us" | "µs" | "μs" | "微秒" => Some(Self::Microseconds),
            _ => None,
        }
    }
}

const S: Option<Unit> = Some(Unit::Seconds);
const MS: Option<Unit> = Some(Unit::Milliseconds);

/// Names as `fold` leaves them. Where an export has several for one field, the first listed wins. A duration has a
/// unit here only if every vendor that uses the name documents the same one.
#[rustfmt::skip]
const KNOWN: &[(Field, Option<Unit>, &[&str])] = &[
    (Field::Sql, None, &["sqltext", "querysql", "querysample", "sql语句", "sqlstatement", "sql文本", "执行语句", "rawquery", "sql"]),
    (Field::Duration, MS, &["querytimems", "querydurationms"]),
    (Field::Duration, S, &["querytimeseconds", "querytime", "querytimes"]),
    (Field::Duration, None, &["执行时长", "执行耗时", "duration", "time", "执行时间", "executiontime", "耗时"]),
    (Field::Lock, MS, &["locktimems", "lockdurationms"]),
    (Field::Lock, S, &["locktimeseconds", "locktime", "locktimes"]),
    (Field::Lock, None, &["加锁时长", "锁等待耗时", "锁等待时间", "锁定时长"]),
    (Field::Start, None, &["executionstarttime", "querystarttime", "执行开始时间", "executeat", "sessionstarttime"]),
    // In mysql.slow_log and the exports made from it, `start_time` holds the end, except on MariaDB.
    (Field::End, None, &["starttime", "logtime", "timestamp", "@timestamp", "time", "执行时间", "executiontime", "timegenerated"]),
    (Field::RowsExamined, None, &["rowsexamined", "parserowcounts", "parsedrows", "解析行数", "扫描行数"]),
    (Field::RowsSent, None, &["rowssent", "returnrowcounts", "returnedrows", "返回行数"]),
    (Field::RowsAffected, None, &["rowsaffected", "rowsaffectedcount"]),
    (Field::Database, None, &["db", "dbname", "database", "databasename", "数据库", "数据库名", "库名"]),
    (Field::User, None, &["username", "accountname", "user", "users", "用户名", "用户"]),
    (Field::UserHost, None, &["userhost", "hostaddress"]),
    (Field::Client, None, &["remotehost", "clientip", "client", "clientaddress", "host", "客户端地址", "客户端ip", "访问来源"]),
    (Field::Connection, None, &["connectionfrom", "clientaddr"]),
    (Field::Session, None, &["threadid", "processid", "pid", "线程", "线程id"]),
    (Field::Message, None, &["textpayload", "log", "message", "@message", "logfiledata"]),
    (Field::Stream, None, &[
        "logstreamname", "@logstream", "logstream", "logicalservername", "resource", "resource.labels.databaseid", "resourceid",
        "dbinstanceid", "dbinstancename", "instanceid",
    ]),
    (Field::Severity, None, &["errorseverity", "errorlevel"]),
    (Field::Detail, None, &["detail"]),
    (Field::Context, None, &["context"]),
    (Field::FailedStatement, None, &["query", "statement"]),
    (Field::Prefix, None, &["prefix"]),
    (Field::Engine, None, &["engine", "topic"]),
    (Field::LogName, None, &["logname"]),
    (Field::Calls, None, &["count", "calls", "执行次数"]),
];

/// A time of day in one vendor's export and a duration in another's. The value tells which.
const TIME_OR_DURATION: [&str; 3] = ["time", "执行时间", "executiontime"];

/// Times that their vendors document as UTC, by the API's exact name. A console shows the same words in local time.
const IN_UTC: [&str; 5] = ["@timestamp", "QueryStartTime", "ExecutionStartTime", "TimeGenerated", "start_time_t"];

/// An export whose columns mean something else than they do in others.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Vendor {
    /// Its times are in UTC.
    HuaweiRds,
    /// It states no unit for its `QueryTime` and `LockTime`.
    AlibabaDas,
    /// Its `Timestamp` is the start. Tencent Cloud's other answers have the same names, and count from the epoch.
    TencentDbBrain,
    /// Its `Duration` is in milliseconds, as PostgreSQL logs it.
    TencentPostgres,
}

/// Whether any of the first few cells of the column at an index passes a test.
pub trait Sample: Fn(usize, fn(&[u8]) -> bool) -> bool {}
impl<F: Fn(usize, fn(&[u8]) -> bool) -> bool> Sample for F {}

impl Vendor {
    fn of(position: impl Fn(&str) -> Option<usize>, any_cell: &impl Sample) -> Option<Self> {
        let has = |names: &[&str]| names.iter().all(|name| position(name).is_some());
        let has_dates = || position("timestamp").is_some_and(|index| any_cell(index, looks_like_date));
        match () {
            () if has(&["querysample"]) => Some(Self::HuaweiRds),
            () if has(&["querystarttime"]) => Some(Self::AlibabaDas),
            () if has(&["sqltext", "username", "userhost"]) && has_dates() => Some(Self::TencentDbBrain),
            () if has(&["rawquery", "sessionstarttime"]) => Some(Self::TencentPostgres),
            () => None,
        }
    }
}

/// `--column FIELD=NAME[:UNIT]`
#[derive(Clone, Debug)]
pub struct GivenColumn {
    field: Field,
    name: String,
    unit: Option<Unit>,
}

impl GivenColumn {
    pub fn usage() -> String {
        let fields =
            Field::value_variants().iter().filter_map(|field| Some(field.to_possible_value()?.get_name().to_owned()));
        format!("FIELD=NAME[:s|ms|us] (FIELD: {})", fields.collect::<Vec<_>>().join(", "))
    }
}

impl std::str::FromStr for GivenColumn {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (field, name) = text.split_once('=').ok_or(())?;
        let field = Field::from_str(&field.replace('_', "-"), true).map_err(drop)?;
        let (name, unit) = name
            .rsplit_once(':')
            .and_then(|(name, unit)| Some((name, Some(Unit::named(unit)?))))
            .unwrap_or((name, None));
        Ok(Self { field, name: name.to_owned(), unit })
    }
}

/// A header in its parts.
struct Folded {
    /// In lower case, without spaces or underscores.
    name: String,
    /// What stands in brackets or as a suffix: a unit, or a zone.
    remark: String,
}

fn fold(header: &str) -> Folded {
    let header =
        header.trim_start_matches('\u{feff}').trim().to_lowercase().replace(['（', '['], "(").replace(['）', ']'], ")");
    let (name, remark) = header.rsplit_once('(').unwrap_or((&header, ""));
    let (name, remark) = match (name.trim_end().rsplit_once('_'), remark.trim_end_matches(')').trim()) {
        // Azure's suffixes give the type, so `_s` is a string and not seconds.
        (Some((name, "s" | "d" | "t")), remark) | (Some((name, remark @ ("ms" | "us" | "seconds"))), "") => {
            (name, remark)
        }
        (_, remark) => (name, remark),
    };
    let name = name.chars().filter(|character| !character.is_whitespace() && !matches!(character, '_' | '-')).collect();
    Folded { name, remark: remark.to_owned() }
}

#[derive(Clone, Debug)]
pub struct Column {
    pub index: usize,
    pub header: String,
    pub unit: Option<Unit>,
    /// Its times are in UTC, though they do not say so.
    pub is_utc: bool,
}

/// The column that holds each field.
#[derive(Clone, Debug)]
pub struct Mapping {
    columns: [Option<Column>; FIELDS],
    vendor: Option<Vendor>,
    /// Its time is `start_time` of `mysql.slow_log`, and the user has not said what that holds.
    pub has_slow_log_time: bool,
}

impl Mapping {
    /// `None` if the columns hold neither statements nor log text.
    pub fn of(headers: &[String], given: &[GivenColumn], any_cell: impl Sample) -> Option<Self> {
        let folded: Vec<_> = headers.iter().map(|header| fold(header)).collect();
        let position = |name: &str| folded.iter().position(|column| column.name == name);
        let vendor = Vendor::of(position, &any_cell);
        let column = |index: usize, unit| {
            let is_utc = folded[index].remark == "utc"
                || IN_UTC.contains(&headers[index].trim())
                || vendor == Some(Vendor::HuaweiRds);
            Column { index, header: headers[index].clone(), unit, is_utc }
        };
        let mut mapping = Self { columns: Default::default(), vendor, has_slow_log_time: false };
        let mut taken = Vec::new();
        for GivenColumn { field, name, unit } in given {
            let exact = headers.iter().position(|header| header.trim() == name);
            if let Some(index) = exact.or_else(|| position(&fold(name).name)) {
                mapping.columns[*field as usize] = Some(column(index, unit.or(Unit::named(&folded[index].remark))));
                taken.push(index);
            }
        }
        // A start would take the place of the end that the user named.
        let is_end_given = mapping.get(Field::End).is_some();
        let is_das = vendor == Some(Vendor::AlibabaDas);
        for (field, usual_unit, names) in KNOWN.iter().filter(|(field, ..)| !(is_end_given && *field == Field::Start)) {
            for (&name, index) in names.iter().filter_map(|name| Some((name, position(name)?))) {
                if taken.contains(&index)
                    || (TIME_OR_DURATION.contains(&name) && any_cell(index, looks_like_time) != (*field == Field::End))
                {
                    continue;
                }
                let is_in_doubt = match name {
                    "querytime" => is_das,
                    // Beside a duration in another unit, it is as likely to be in that one.
                    "locktime" => is_das || mapping.get(Field::Duration).is_some_and(|duration| duration.unit != S),
                    _ => false,
                };
                let unit = match folded[index].remark.as_str() {
                    "" if name == "duration" && vendor == Some(Vendor::TencentPostgres) => MS,
                    "" => usual_unit.filter(|_| !is_in_doubt),
                    remark => Unit::named(remark),
                };
                let is_start = name == "timestamp" && vendor == Some(Vendor::TencentDbBrain) && !is_end_given;
                mapping.columns[if is_start { Field::Start } else { *field } as usize]
                    .get_or_insert_with(|| column(index, unit));
            }
        }
        let end_index = mapping.get(Field::End).map(|column| column.index);
        mapping.has_slow_log_time = end_index.is_some_and(|index| position("starttime") == Some(index))
            && position("sqltext").is_some()
            && mapping.get(Field::Start).is_none()
            && !is_end_given;
        // Only MariaDB's table has this column.
        if mapping.has_slow_log_time && position("rowsaffected").is_some() {
            mapping.columns.swap(Field::Start as usize, Field::End as usize);
        }
        (mapping.holds_statements() || mapping.get(Field::Message).is_some()).then_some(mapping)
    }

    pub fn get(&self, field: Field) -> Option<&Column> {
        self.columns[field as usize].as_ref()
    }

    /// The engine, where only one has an export with these columns.
    pub fn engine(&self) -> Option<Engine> {
        (self.vendor == Some(Vendor::TencentPostgres)).then_some(Engine::Postgres)
    }

    pub fn holds_statements(&self) -> bool {
        self.get(Field::Sql).is_some() && self.get(Field::Duration).is_some()
    }
}

pub fn unit_is_needed(field: Field, column: &Column, lang: Lang) -> String {
    let header = &column.header;
    let field = format!("{field:?}").to_lowercase();
    say!(
        lang,
        "the column \"{header}\" states no unit; name it with --column '{field}={header}:s' (or :ms, :us)",
        "“{header}”列没有注明单位；请用 --column '{field}={header}:s'（或 :ms、:us）指定"
    )
}
