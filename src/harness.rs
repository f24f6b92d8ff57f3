//! Entry points for this project's own benchmarks, property tests and fuzz targets. They are not an API.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use crate::engine::Engine;
use crate::input::{Source, discover};
use crate::pipeline::{self, Pipeline};
use crate::report::{self, StatementsWriter};
pub use crate::sources::application::config;
use crate::sources::slow_log::digest;
use crate::sources::slow_log::parse::{self, Caches, Decoder, FORMATS, Format, Parsing};
pub use crate::sql::catalog;
use crate::topology::{Analysis, Naming};
use crate::tracking::{self, Memory};
use crate::wording::Wording;
use crate::{diagnosis, sql};

/// Each report file's text, by its name.
pub type Files = BTreeMap<String, String>;

fn format_named(name: &str) -> Option<&'static Format> {
    FORMATS.iter().copied().find(|format| format.name == name)
}

pub fn format_names() -> impl Iterator<Item = &'static str> {
    FORMATS.iter().map(|format| format.name)
}

/// Runs a native format's parser alone, and returns the number of events.
pub fn parse(format: &str, block: &[u8]) -> usize {
    let Some(Format { decoder: Decoder::Native(grammar), .. }) = format_named(format) else { return 0 };
    let options = parse::Options::default();
    let arena = bumpalo::Bump::new();
    let mut caches = Caches::new(&options);
    let mut parsing = Parsing::new(&arena, &mut caches, Vec::new());
    (grammar.parse)(block, &mut parsing);
    parsing.events.len()
}

fn engine(is_postgres: bool) -> Engine {
    if is_postgres { Engine::Postgres } else { Engine::MySql }
}

pub fn fingerprint(sql: &[u8], is_postgres: bool) -> String {
    sql::normalise(sql, engine(is_postgres))
}

/// A cron expression's first times in a period. `None` if it cannot be evaluated.
pub fn fire_times_ms(expression: &str, zone: &str, period_ms: std::ops::Range<i64>, most: usize) -> Option<Vec<i64>> {
    Some(crate::quartz::Cron::parse(expression, zone)?.times(period_ms).take(most).collect())
}

/// How many of those times every release of Quartz gives, with the first and the last of them.
pub fn certain_fire_times_ms(expression: &str, zone: &str, period_ms: std::ops::Range<i64>) -> Option<(u64, i64, i64)> {
    let times = crate::quartz::Cron::parse(expression, zone)?.count_in_every_release(period_ms)?;
    Some((times.count, times.first_ms, times.last_ms))
}

/// What the configuration files in a folder come to.
pub fn configuration_in(folder: PathBuf) -> config::Layers {
    let settings = pipeline::Settings::default();
    let naming = Naming::default();
    let pipeline =
        Pipeline { settings: &settings, naming: &naming, progress: &|_| (), bookmarks: None, on_execution: &|_, _| () };
    let mut server = pipeline.run(discover(&[folder], &[])).servers.remove(0);
    assert_eq!(server.application.configurations.len(), 1, "the folder holds one application's files");
    server.application.configurations.remove(0).layers
}

pub fn key(sql: &[u8], is_postgres: bool) -> u64 {
    sql::key(sql, engine(is_postgres))
}

/// What a snapshot says of the application's tables.
pub fn catalog_in(snapshot: &[u8]) -> catalog::Catalog {
    analyse(&[snapshot], &pipeline::Settings::default(), &Naming::default()).servers.remove(0).catalog
}

/// What a dump says of them.
pub fn catalog_in_dump(dump: &str) -> Option<catalog::Catalog> {
    let mut schema = crate::sources::schema::Schema::default();
    schema.read(dump, |_| false).ok().map(|()| schema.catalog())
}

/// The script that adds an index to one of the application's tables, and its undo.
pub fn index_scripts(table: &catalog::Table, keys: &[catalog::IndexKey]) -> Option<(String, String)> {
    diagnosis::add_application_index(table.engine, &table.path, keys).map(|index| (index.fix.sql, index.fix.undo_sql))
}

pub(crate) fn analyse(inputs: &[&[u8]], settings: &pipeline::Settings, naming: &Naming) -> Analysis {
    let pipeline = Pipeline { settings, naming, progress: &|_| (), bookmarks: None, on_execution: &|_, _| () };
    pipeline.run_on(inputs.iter().map(|&input| Source::new(input, false)).collect())
}

fn files(analysis: &Analysis, settings: &pipeline::Settings) -> Files {
    let rules = diagnosis::Settings { scan_rows: settings.digest.scan_rows, pool_size: Some(2), ..Default::default() };
    let assessments = analysis.assess(&Naming::default(), &rules);
    let memory = Memory::default();
    let statements = crate::workload::statements::Statements::new(&analysis.servers);
    let advice = crate::advice::advise(analysis, &statements, rules.scan_rows);
    let tracked =
        tracking::track(analysis, &assessments, (&statements, &advice), &memory, None, &tracking::Settings::default());
    let wording = Wording::default();
    let report = report::build(analysis, &assessments, &tracked, &wording);
    let text = |file: report::writers::file::File| {
        let mut bytes = Vec::new();
        (file.write)(&mut bytes).expect("writing to memory succeeds");
        (file.name, String::from_utf8(bytes).expect("reports are UTF-8"))
    };
    report.files(false, false).into_iter().map(text).collect()
}

/// The reports on a log in memory, read as a stream. `format` overrides detection.
pub fn report_on_stream(log: &[u8], format: Option<&str>, block_bytes: usize) -> Files {
    let settings = pipeline::Settings { format: format.and_then(format_named), block_bytes, ..Default::default() };
    files(&analyse(&[log], &settings, &Naming::default()), &settings)
}

/// The reports on files, `statements.csv` among them if it is asked for.
pub fn report_on_files(
    paths: &[PathBuf],
    block_bytes: usize,
    max_record_bytes: usize,
    lists_executions: bool,
) -> Files {
    let digest = digest::Settings { lists_executions, keeps_examples: true, ..Default::default() };
    let settings = pipeline::Settings { block_bytes, max_record_bytes, digest, ..Default::default() };
    let temporary = tempfile::tempfile().expect("a temporary file can be made");
    let listing = Mutex::new(StatementsWriter::new(temporary, Default::default()));
    let on_execution =
        |log: &str, execution| listing.lock().unwrap_or_else(PoisonError::into_inner).add(log, execution);
    let analysis = Pipeline {
        settings: &settings,
        naming: &Naming::default(),
        progress: &|_| (),
        bookmarks: None,
        on_execution: &on_execution,
    }
    .run(discover(paths, &[]));
    let listed = listing
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner)
        .finish(Vec::new(), &analysis.servers, false)
        .expect("the temporary file can be read");
    files(&analysis, &settings)
        .into_iter()
        .chain([("statements.csv".to_owned(), String::from_utf8_lossy(&listed).into_owned())])
        .collect()
}
