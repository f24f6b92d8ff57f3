//! `analyze`, from checked settings to the exit code: read, diagnose, advise, track, publish.

use super::output::Exit;
use super::publish::{Destinations, publish};
use super::read::{Inputs, read};
use super::settings::Settings;
use super::stores::Stores;
use crate::workload::statements::Statements;
use crate::{advice, diagnosis, report, tracking};

pub fn run(settings: &Settings) -> Result<Exit, String> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(settings.threads)
        .build()
        .map_err(|error| format!("--threads: {error}"))?;
    pool.install(|| analyze(settings))
}

fn analyze(settings: &Settings) -> Result<Exit, String> {
    let (stores, memory, bookmarks) = Stores::open(settings)?;
    let destinations = Destinations::prepare(settings)?;

    let Inputs { analysis, bookmarks, memory, freshness } = read(settings, memory, bookmarks, &destinations)?;

    let rules = diagnosis::Settings { freshness, ..settings.rules.clone() };
    let diagnose = || analysis.assess(&settings.naming, &rules);
    let advise = || {
        let statements = Statements::new(&analysis.servers);
        let advice = advice::advise(&analysis, &statements, rules.scan_rows);
        (statements, advice)
    };
    let (assessments, (statements, advice)) = rayon::join(diagnose, advise);

    let trend = stores.extend_trend(&analysis, &statements, settings)?;
    let tracked = tracking::track(&analysis, &assessments, (&statements, &advice), &memory, trend, &settings.tracking);

    let report = report::build(&analysis, &assessments, &tracked, &settings.wording);
    let exit = publish(&analysis, &report, &tracked, bookmarks, destinations, stores, settings);

    // Freeing a large digest takes a while, and the program need not wait for it.
    rayon::spawn(move || drop(analysis));
    exit
}
