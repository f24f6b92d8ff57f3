//! What was read, and what was lost, skipped or assumed on the way.

use std::collections::HashMap;
use std::io;

use super::document::{Coverage, InputRow};
use crate::lang::{Lang, Text, say};
use crate::limits::{MAX_NESTING, MAX_RECORD_BYTES};
use crate::measures::{Merge, Span};
use crate::sources::application::log::Dating;
use crate::sources::outcome::{Content, Input, Problem};
use crate::sources::slow_log::parse::Skip;
use crate::sources::slow_log::parse::export::answer::Page;
use crate::sources::slow_log::parse::export::start_time::Meaning;
use crate::sources::snapshot::{Damage, Refusal};
use crate::topology::Analysis;
use crate::wording::{Wording, count, counted, duration, name, printable, shown};
use crate::workload::statements::Entry;

/// `inputs.csv` has them all.
const MAX_NOTED_FILES: usize = 10;

pub fn describe_io_error(error: &io::Error, lang: Lang) -> String {
    let known = match error.kind() {
        io::ErrorKind::NotFound => Text("no such file or folder", "文件或目录不存在"),
        io::ErrorKind::PermissionDenied => Text("permission denied", "没有权限"),
        io::ErrorKind::StorageFull => Text("the disk is full", "磁盘已满"),
        io::ErrorKind::UnexpectedEof => Text("it is cut off before its end", "文件不完整，提前结束"),
        io::ErrorKind::ResourceBusy if cfg!(windows) => {
            Text("a file is open in another program, such as Excel", "有文件正被 Excel 等其他程序占用")
        }
        _ => return printable(&error.to_string()),
    };
    known.get(lang).to_owned()
}

fn skip_reason(reason: Skip, lang: Lang) -> String {
    match reason {
        Skip::Stray => say!(lang, "text outside any record", "不属于任何记录的文本"),
        Skip::Malformed => say!(lang, "a damaged or unknown record", "损坏或无法识别的记录"),
        Skip::OtherEncoding => say!(lang, "not UTF-8; try --encoding gbk", "不是 UTF-8，可尝试 --encoding gbk"),
        Skip::ImpossibleDuration => {
            say!(lang, "an impossible duration, from a clock that stepped back", "时钟回拨造成的异常耗时")
        }
        Skip::UnreadablePlan => {
            say!(lang, "a plan that is neither text nor JSON", "执行计划既不是 text 也不是 JSON 格式")
        }
        Skip::TooLarge => say!(lang, "a record over {mib} MiB", "记录超过 {mib} MiB", mib = MAX_RECORD_BYTES >> 20),
    }
}

fn damage_text(damage: &Damage, lang: Lang) -> String {
    match damage {
        Damage::ClientError { line, code } => {
            let code = code.map(|code| format!(" {code}")).unwrap_or_default();
            say!(lang, "line {line} holds the client's error{code}", "第 {line} 行是客户端的错误信息{code}")
        }
        Damage::CutOff => say!(lang, "it is cut off before its end", "内容不完整，提前结束"),
        Damage::UnreadableLine { line } => say!(lang, "line {line} is damaged", "第 {line} 行已损坏"),
        Damage::MissingPart(part) => say!(lang, "its part `{part}` is missing", "缺少 `{part}` 部分"),
    }
}

fn refusal_text(refusal: &Refusal, lang: Lang) -> String {
    match refusal {
        Refusal::Script => say!(
            lang,
            "this is the snapshot script itself; run it with mysql or psql, and give its output",
            "这是快照脚本本身；请先用 mysql 或 psql 执行它，再提供其输出"
        ),
        Refusal::NewerFormat(format) => say!(
            lang,
            "not read: this snapshot has format {format}, from a newer qrtz-digest",
            "未能读取：该快照的格式版本为 {format}，来自更新的 qrtz-digest"
        ),
        Refusal::NotStarted(damage) => say!(
            lang,
            "no snapshot was taken: {why}; check whether the client could connect",
            "快照没有采集成功：{why}；请确认客户端能否连接",
            why = damage_text(damage, lang)
        ),
    }
}

/// Empty for a log that was read without remark.
pub fn problem_text(log: &Input, lang: Lang) -> String {
    let describe = |problem: &Problem| match problem {
        Problem::Unreadable(error) if log.was_read() => {
            say!(lang, "read only in part: {cause}", "只读取了一部分：{cause}", cause = describe_io_error(error, lang))
        }
        Problem::Unreadable(error) => {
            say!(lang, "not read: {cause}", "未能读取：{cause}", cause = describe_io_error(error, lang))
        }
        Problem::NotALog(Content::Text) => say!(
            lang,
            "not a MySQL slow log, a PostgreSQL log or a known export, nor an application's log (for another export, name its columns with --column; give an application's log without --format)",
            "不是 MySQL 慢日志、PostgreSQL 日志或各行都有 SQL 和耗时的已知导出格式，也不是应用日志（其他导出格式可用 --column 指定各列；应用日志请不要加 --format）"
        ),
        Problem::NotALog(Content::Lookalike(kind)) => {
            let text = kind.text();
            say!(lang, "not read: {why}", "未能读取：{why}", why = lang.pick(text.0, text.1))
        }
        Problem::NotALog(Content::QueryResult) => say!(
            lang,
            "not read: it looks like the result of a query; for the state of triggers and locks, take a snapshot (see `qrtz-digest snapshot --help`); save a list of slow statements as CSV",
            "未能读取：这像是某个查询的结果；要诊断触发器和锁的状态，请采集快照（见 `qrtz-digest snapshot --help`）；慢 SQL 列表请另存为 CSV"
        ),
        Problem::NotALog(Content::GeneralLog) => say!(
            lang,
            "not a MySQL slow log but the general log, whose statements have no durations; switch on slow_query_log (see `qrtz-digest setup mysql`)",
            "这是 MySQL 的通用日志而不是慢日志，其中的语句没有耗时；请开启 slow_query_log（见 `qrtz-digest setup mysql`）"
        ),
        Problem::NotALog(Content::CarriageReturns) => say!(
            lang,
            "not read: its lines end in CR alone; save it with LF or CRLF line ends",
            "未能读取：行尾只有 CR，请改用 LF 或 CRLF 换行后保存"
        ),
        Problem::NotALog(Content::OtherEncoding | Content::Binary) => say!(
            lang,
            "not a log, or not in UTF-8 (name its encoding with --encoding gbk, shift_jis, utf-16le or another)",
            "不是日志，或编码不是 UTF-8（请用 --encoding gbk、shift_jis、utf-16le 等指定编码）"
        ),
        Problem::TooDeep => say!(
            lang,
            "not read: over {MAX_NESTING} layers of archive and compression",
            "未能读取：压缩或打包超过 {MAX_NESTING} 层"
        ),
        Problem::NotALog(Content::Document) => say!(
            lang,
            "not read: it is an office document, but not an .xlsx workbook that opens without a password; save it as CSV",
            "未能读取：这是办公文档，但不是无需密码即可打开的 .xlsx 工作簿，请另存为 CSV"
        ),
        Problem::Unsupported(kind) => {
            say!(lang, "not read: unpack this {kind} file first", "未能读取：请先解压这个 {kind} 文件")
        }
        Problem::Skipped { .. } => {
            let skipped = &log.totals.skipped;
            let places = lang.list(skipped.first.iter().map(|&(line, reason)| {
                say!(lang, "line {line} ({why})", "第 {line} 行（{why}）", why = skip_reason(reason, lang))
            }));
            let more = if skipped.count > skipped.first.len() as u64 { lang.pick(" and more", "等") } else { "" };
            say!(
                lang,
                "{number} skipped, at {places}{more}",
                "跳过 {number} 条，位于{places}{more}",
                number = count(skipped.count)
            )
        }
        Problem::OnePage(Page { rows, total_rows: Some(total) }) => say!(
            lang,
            "it holds only {rows} of the API's {total} records, so it cannot show health; put every page in one file",
            "只包含 API 返回的 {total} 条记录中的 {rows} 条，不能据此判定健康；请把所有分页放进同一个文件",
            rows = count(*rows),
            total = count(*total)
        ),
        Problem::OnePage(_) => say!(
            lang,
            "the API has a further page, so this file cannot show health; put every page in one file",
            "API 还有下一页，不能据此文件判定健康；请把所有分页放进同一个文件"
        ),
        Problem::NoSnapshot(refusal) => refusal_text(refusal, lang),
        Problem::DamagedSnapshot(damage) => say!(
            lang,
            "an incomplete snapshot: {why}; look at the client's messages, and take it again",
            "快照不完整：{why}；请查看客户端的报错并重新采集",
            why = damage_text(damage, lang)
        ),
        Problem::BadSyntax { line } => say!(
            lang,
            "not read: it looks like a configuration or a thread dump, but its syntax is wrong at line {line}",
            "未能读取：这像是配置文件或线程转储，但第 {line} 行有语法错误"
        ),
        Problem::Excerpt => say!(
            lang,
            "left out, because it repeats a piece of another log in its folder",
            "未计入：其内容是同一目录中另一份日志的片段"
        ),
        Problem::UnfinishedRecord => say!(
            lang,
            "its last record is still being written, so the next run will read it",
            "最后一条记录尚未写完，留待下次读取"
        ),
    };
    log.problems.iter().map(describe).collect::<Vec<_>>().join(lang.pick("; ", "；"))
}

pub fn rows(analysis: &Analysis, wording: &Wording) -> Vec<InputRow> {
    let mut servers = HashMap::<_, Vec<&str>>::new();
    for server in &analysis.servers {
        server.parts.iter().for_each(|part| servers.entry(part.log).or_default().push(&server.name));
        server.snapshots.iter().for_each(|(log, _)| _ = servers.insert(*log, vec![&server.name]));
        server.application.files().into_iter().for_each(|file| servers.entry(file).or_default().push(&server.name));
    }
    // A log that mixes servers belongs to no one of them.
    let server = |log: &Input| match servers.get(&log.position).map(Vec::as_slice) {
        Some([only]) => name(only),
        _ => String::new(),
    };
    analysis.logs.iter().map(|log| row(log, server(log), wording)).collect()
}

fn row(log: &Input, server: String, wording: &Wording) -> InputRow {
    let known = |value| log.was_read().then_some(value);
    InputRow {
        server,
        path: printable(&log.name),
        format: log.format.clone(),
        engine: log.engine,
        bytes: known(log.bytes),
        statements: known(log.totals.statements),
        total_time_us: known(log.totals.time_us),
        skipped_records: known(log.totals.skipped.count),
        filtered_statements: known(log.totals.filtered_statements),
        first_seen: log.totals.span.first().map(|us| wording.iso(us)),
        last_seen: log.totals.span.last().map(|us| wording.iso(us)),
        problem: problem_text(log, wording.lang),
        lost_input: log.lost_input(),
    }
}

pub fn coverage(logs: &[Input], entries: &[Entry], wording: &Wording) -> Coverage {
    let lang = wording.lang;
    let statements = entries.iter().map(|entry| entry.class.sums.calls).sum();
    let quartz = || entries.iter().map(|entry| entry.class).filter(|class| class.set().is_some());
    let quartz_statements = quartz().map(|class| class.sums.calls).sum();
    let quartz_time = duration(quartz().map(|class| class.sums.time_us).fold(0, u64::saturating_add));
    let all_time = duration(logs.iter().map(|log| log.totals.time_us).fold(0, u64::saturating_add));
    let of_servers = || logs.iter().filter(|log| log.application.is_none());
    let period_of = |is_snapshot: bool| {
        let spans = of_servers().filter(|log| log.is_snapshot() == is_snapshot).map(|log| &log.totals.span);
        wording.span(Span::sum(spans)).map(|span| format!("{}{span}", lang.pick(", ", "，")))
    };
    let period = period_of(false);
    let read = of_servers().filter(|log| log.was_read() && !log.is_snapshot()).count();
    let of_snapshots = logs.iter().any(Input::is_snapshot).then(|| {
        let number = counted(logs.iter().map(|log| log.snapshots.len() as u64).sum(), "snapshot", lang);
        say!(lang, "{number}{period}.", "{number} 份快照{period}。", period = period_of(true).unwrap_or_default())
    });
    let of_quartz = match quartz_statements {
        0 => say!(lang, "None of them is Quartz's.", "其中没有 Quartz 的语句。"),
        of_quartz => say!(
            lang,
            "Quartz ran {of_quartz} of them, which took {quartz_time} of the total {all_time}.",
            "其中 Quartz 的有 {of_quartz} 条，占总耗时 {all_time} 中的 {quartz_time}。",
            of_quartz = count(of_quartz)
        ),
    };
    let of_logs = say!(
        lang,
        "{all} from {files}{period}. {of_quartz}",
        "{files} 份日志共 {all} 条语句{period}。{of_quartz}",
        all = counted(statements, "statement", lang),
        files = counted(read as u64, "log", lang),
        period = period.unwrap_or_default(),
    );
    let of_application = application_summary(logs, wording);
    let of_logs = (read > 0 || (of_snapshots.is_none() && of_application.is_none())).then_some(of_logs);
    let summary = lang.sentences(&of_snapshots.into_iter().chain(of_logs).chain(of_application).collect::<Vec<_>>());
    let cautions = cautions(logs, wording);
    Coverage {
        is_complete: !logs.iter().any(Input::lost_input),
        statements,
        quartz_statements,
        summary,
        notes: [cautions.clone(), remarks(logs, wording)].concat(),
        cautions,
        brief: brief(logs, statements, wording),
    }
}

fn brief(logs: &[Input], statements: u64, wording: &Wording) -> String {
    let lang = wording.lang;
    let read = || logs.iter().filter(|log| log.was_read());
    let slow_logs = read().filter(|log| log.application.is_none() && !log.is_snapshot()).count() as u64;
    let snapshots: u64 = logs.iter().map(|log| log.snapshots.len() as u64).sum();
    let files = read().filter(|log| log.application.is_some()).count() as u64;
    let parts = [
        (slow_logs > 0 || snapshots + files == 0)
            .then(|| say!(lang, "{all}", "{all} 条语句", all = counted(statements, "statement", lang))),
        (snapshots > 0).then(|| say!(lang, "{all}", "{all} 份快照", all = counted(snapshots, "snapshot", lang))),
        (files > 0).then(|| say!(lang, "{all}", "{all} 份应用文件", all = counted(files, "application file", lang))),
        wording.span(Span::sum(read().map(|log| &log.totals.span))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(lang.pick(", ", "，"))
}

/// The notes on what went as the user would expect.
fn remarks(logs: &[Input], wording: &Wording) -> Vec<String> {
    let lang = wording.lang;
    let others = logs.iter().filter(|log| !log.was_read() && !log.lost_input()).count() as u64;
    let skipped = (others > 0).then(|| {
        say!(
            lang,
            "Skipped {files} that {is_not} (see inputs.csv).",
            "已跳过 {files} 个{is_not}的文件（见 inputs.csv）。",
            files = counted(others, "file", lang),
            is_not = lang.pick(if others == 1 { "is not a log" } else { "are not logs" }, "不是日志")
        )
    });
    let overlap = logs.iter().any(|log| log.has_repeated_rows).then(|| {
        say!(
            lang,
            "Some exports overlap in time. The rows that they share are counted once.",
            "部分导出文件的时间范围有重叠，其中相同的记录只统计一次。"
        )
    });
    let zone = wording.timezone.as_ref().filter(|_| logs.iter().any(|log| log.assumed.zone)).map(|zone| {
        let zone = zone.iana_name().map_or_else(|| wording.zone_at(0), str::to_owned);
        say!(lang, "Times without a clear zone were read as {zone}.", "时区不明确的时间按 {zone} 解读。")
    });
    [skipped, overlap, zone].into_iter().flatten().collect()
}

fn application_summary(logs: &[Input], wording: &Wording) -> Option<String> {
    let lang = wording.lang;
    let read_logs = || logs.iter().filter(|log| log.application.is_some() && log.was_read());
    let files = counted(Some(read_logs().count() as u64).filter(|&files| files > 0)?, "file", lang);
    let period = wording.span(Span::sum(read_logs().map(|log| &log.totals.span)));
    let period = period.map(|span| format!("{}{span}", lang.pick(", ", "，"))).unwrap_or_default();
    Some(say!(lang, "{files} of the application{period}.", "{files} 份应用的文件{period}。"))
}

/// Two logs with the same totals: a file beside its archive, or a server's stderr log beside its csvlog.
fn copies(logs: &[Input]) -> Option<(&Input, &Input)> {
    let mut seen = HashMap::new();
    logs.iter().filter(|log| log.totals.statements > 0).find_map(|log| {
        let totals = (log.totals.statements, log.totals.time_us, log.totals.span.bounds());
        Some((seen.insert(totals, log)?, log))
    })
}

/// The notes on what was lost, left out or assumed.
fn cautions(logs: &[Input], wording: &Wording) -> Vec<String> {
    const MAX_PATH_BYTES: usize = 300;
    let lang = wording.lang;
    let mut troubled: Vec<&Input> = logs.iter().filter(|log| log.deserves_note()).collect();
    troubled.sort_by_key(|log| !log.lost_input());
    let note = |log: &&Input| {
        format!(
            "{}{}{}",
            shown(&log.name, MAX_PATH_BYTES),
            lang.colon(),
            shown(&problem_text(log, lang), 4 * MAX_PATH_BYTES)
        )
    };
    let mut notes: Vec<String> = troubled.iter().take(MAX_NOTED_FILES).map(note).collect();
    let mut note_if = |number: u64, text: String| notes.extend((number > 0).then_some(text));
    let files = |test: &dyn Fn(&Input) -> bool| logs.iter().filter(|log| test(log)).count() as u64;

    let more = troubled.len().saturating_sub(MAX_NOTED_FILES) as u64;
    note_if(
        more,
        say!(lang, "inputs.csv has remarks on {more} more files.", "另有 {more} 个文件的情况见 inputs.csv。"),
    );
    if let Some((first, second)) = copies(logs) {
        note_if(
            1,
            say!(
                lang,
                "{first} and {second} seem to hold the same statements, which are then counted twice.",
                "{first} 和 {second} 的内容似乎相同，其中的语句会被重复统计。",
                first = shown(&first.name, MAX_PATH_BYTES),
                second = shown(&second.name, MAX_PATH_BYTES),
            ),
        );
    }
    let filtered = logs.iter().map(|log| log.totals.filtered_statements).sum();
    note_if(
        filtered,
        say!(
            lang,
            "The filters on time, database, user or client left out {number}.",
            "按时间、数据库、用户或客户端的过滤条件排除了 {number} 条语句。",
            number = counted(filtered, "statement", lang)
        ),
    );
    let untimed = logs.iter().map(|log| log.totals.untimed_statements()).sum();
    note_if(
        untimed,
        say!(
            lang,
            "Left out {number} that PostgreSQL logged without a duration. log_statement writes no durations; set log_min_duration_statement.",
            "有 {number} 条语句没有耗时，未计入统计。log_statement 不记录耗时，请设置 log_min_duration_statement。",
            number = counted(untimed, "statement", lang)
        ),
    );
    note_if(
        files(&|log| log.assumed.zone && wording.timezone.is_none()),
        say!(
            lang,
            "Some times have no zone, or an ambiguous one such as CST, and were read as UTC. Name the zone with --timezone.",
            "部分时间没有时区，或时区缩写有歧义（如 CST），已按 UTC 解读。可用 --timezone 指定时区。"
        ),
    );
    note_if(
        files(&|log| log.totals.statements > 0 && log.totals.span.first().is_none()),
        say!(
            lang,
            "Some logs have no timestamps, so their statements are not in the timeline. In an export, name that column with --column end=NAME.",
            "部分日志没有时间信息，其语句不会出现在时间线中。导出文件可用 --column end=列名 指定时间列。"
        ),
    );
    note_if(
        files(&|log| log.dating == Dating::Inferred),
        say!(
            lang,
            "An application's log has no dates, so they were taken from the dumps or snapshots beside it, or from its time of modification. A date in its file's name is used instead.",
            "有应用日志没有日期，已根据旁边的线程转储、快照或文件的修改时间推定。若文件名中带有日期，则以文件名为准。"
        ),
    );
    note_if(
        files(&|log| log.dating == Dating::Missing),
        say!(
            lang,
            "An application's log has no dates, and nothing else tells them, so its days are counted from 1970-01-01. Save it as a file with the date in its name.",
            "有应用日志没有日期，也没有其他信息可以推定，因此从 1970-01-01 起计日。请把它保存为文件名中带日期的文件。"
        ),
    );
    note_if(
        files(&|log| log.dating == Dating::AssumedOrder),
        say!(
            lang,
            "An application's log has dates that can be read with the day first or with the month first. The reading that gives the shorter and more recent log was assumed.",
            "有应用日志的日期既可理解为日在前，也可理解为月在前。已采用时间跨度较短、较近的那一种。"
        ),
    );
    note_if(
        files(&|log| log.assumed.year),
        say!(
            lang,
            "syslog gave no year, so its times were placed in the last twelve months.",
            "syslog 没有记录年份，已按最近十二个月解读。"
        ),
    );
    note_if(
        files(&|log| log.assumed.engine),
        say!(
            lang,
            "An export was assumed to come from MySQL. If it comes from PostgreSQL, add --engine postgres.",
            "导出文件已按 MySQL 解读；如果不是，请加 --engine postgres。"
        ),
    );
    note_if(
        files(&|log| log.assumed.start_time == Some(Meaning::End)),
        say!(
            lang,
            "In an export of mysql.slow_log, start_time was assumed to be a statement's end, as on MySQL. If it comes from a MariaDB of 2024 or later, add --column start=start_time, or a full connection pool can be missed.",
            "mysql.slow_log 导出文件中的 start_time 已假定为语句的结束时间（MySQL 的含义）。如果它来自 2024 年及以后的 MariaDB，请加 --column start=start_time，否则可能漏报连接池占满。"
        ),
    );
    note_if(
        files(&|log| log.assumed.start_time == Some(Meaning::Start)),
        say!(
            lang,
            "In an export of mysql.slow_log, start_time was assumed to be a statement's start, as on a MariaDB of 2024 or later. If it comes from an older one, add --column end=start_time, or a full connection pool can be missed.",
            "mysql.slow_log 导出文件中的 start_time 已假定为语句的开始时间（2024 年及以后的 MariaDB 的含义）。如果它来自更早的版本，请加 --column end=start_time，否则可能漏报连接池占满。"
        ),
    );
    notes
}
