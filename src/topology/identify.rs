//! From the inputs as they were read to named servers.

use std::collections::BTreeSet;
use std::path::Path;

use super::analysis::Analysis;
use super::application::{self, LogSeries, TimeSettings};
use super::folders::{Folders, ServerFolder, is_stray};
use super::names::{Namer, Renames, only};
use super::naming::{KnownFolders, Location, Naming};
use super::places::{Folder, Place, configured_name};
use super::series::AllSeries;
use super::servers::Server;
use crate::sources::outcome::{Input, Problem};
use crate::sources::schema::Schema;
use crate::wording::join_present;

/// Past this many names, a server's files are taken to have generated names, which are not worth remembering.
const MAX_KNOWN_FILES: usize = 64;

/// `logs` are in the order of the inputs.
pub fn identify(series: AllSeries, mut logs: Vec<(Input, Place)>, naming: &Naming, times: &TimeSettings) -> Analysis {
    let known = naming.known_folders(logs.iter().map(|(_, place)| place));
    application::adopt_silent_files(&mut logs, &known);
    let mut folders = Folders::new(series, &logs, &known).all;
    // A single run goes by the plain rule that logs which overlap are two servers. In a series, that would be an alarm.
    let all = folders.values_mut().filter(|_| naming.remembers);
    let excerpts: BTreeSet<_> = all.flat_map(ServerFolder::remove_excerpts).collect();
    for (log, _) in logs.iter_mut().filter(|(log, _)| excerpts.contains(&log.position)) {
        log.problems.push(Problem::Excerpt);
    }
    let namer = Namer::new(naming, &known);
    let names =
        namer.folder_names(folders.iter().map(|(folder, contents)| (folder.clone(), contents.root_depth)).collect());
    let mut servers = Vec::new();
    for (folder, inputs) in folders {
        let root_depth = inputs.root_depth;
        let mut of_folder = match configured_name(&folder) {
            Some(name) => {
                inputs.into_configured().into_iter().map(|server| Server { name: name.clone(), ..server }).collect()
            }
            None => servers_in(&folder, inputs, &names[&folder], &known, &namer),
        };
        let is_stray = is_stray(&folder, &known);
        let shared = Location { folder, root_depth, is_stray, given: naming.given.clone(), ..Location::default() };
        settle_locations(&mut of_folder, &shared);
        servers.extend(of_folder);
    }
    for (index, (path, schema)) in naming.schemas.iter().enumerate() {
        add_schema(&mut servers, index, path, schema, naming);
    }
    servers.iter_mut().for_each(|server| server.fill_catalog(naming));
    let gathered = application::gather(&mut logs, naming.series.as_deref().unwrap_or_default(), times);
    application::place(&mut servers, gathered.nodes, gathered.configurations, &logs, naming, &known);
    namer.finish(&mut servers);
    let mut renames = namer.renames(&servers, &logs.iter().map(|(_, place)| place).collect::<Vec<_>>());
    renames.extend(moved_applications(&servers, naming));
    let series = naming.series.as_ref().map(|_| series_to_keep(&servers, gathered.absent, &renames, times.now_us));
    Analysis {
        servers,
        renames,
        series: series.unwrap_or_default(),
        logs: logs.into_iter().map(|(log, _)| log).collect(),
    }
}

/// An application that had a verdict of its own takes its past along when its server becomes known.
fn moved_applications(servers: &[Server], naming: &Naming) -> Renames {
    let is_gone = |name: &String| {
        !name.is_empty()
            && !naming.locations.contains_key(name)
            && servers.binary_search_by(|server| server.name.cmp(name)).is_err()
    };
    let earlier_names = servers
        .iter()
        .flat_map(|server| server.application.series.iter().map(move |series| (&series.server, &server.name)));
    earlier_names.filter(|(old, _)| is_gone(old)).map(|(old, new)| (old.clone(), new.clone())).collect()
}

fn series_to_keep(servers: &[Server], mut all: Vec<LogSeries>, renames: &Renames, now_us: i64) -> Vec<LogSeries> {
    for series in &mut all {
        series.server = renames.get(&series.server).unwrap_or(&series.server).clone();
    }
    for server in servers {
        for series in &server.application.series {
            let mut kept = LogSeries { server: server.name.clone(), ..series.clone() };
            kept.condense(now_us);
            all.push(kept);
        }
    }
    all.retain(|series| !series.is_gone(now_us));
    all
}

/// A new server that is alone in its folder has the folder's name. Others add their host or file to that.
fn servers_in(folder: &Folder, inputs: ServerFolder, name: &str, known: &KnownFolders, namer: &Namer) -> Vec<Server> {
    let known = known.get(&folder[..]).map_or(&[][..], Vec::as_slice);
    let is_known_label = |label: &str| !label.is_empty() && namer.is_unplaced(&join_present(&[name, label], "/"));
    let mut servers = inputs.into_servers(known, is_known_label);
    let is_alone = servers.len() == 1 && known.is_empty();
    for server in servers.iter_mut().filter(|server| !server.is_known || server.name.is_empty()) {
        server.location.owns_folder |= is_alone && !is_known_label(&server.name);
        server.name = join_present(&[name, if server.location.owns_folder { "" } else { &server.name }], "/");
    }
    servers
}

/// Completes the locations of one folder's servers. A file that a new server has taken is no longer a known one's.
fn settle_locations(servers: &mut [Server], shared: &Location) {
    let new = servers.iter().filter(|server| !server.is_known);
    let taken: BTreeSet<String> = new.flat_map(|server| server.location.files.clone()).collect();
    for Server { location, engine, is_known, .. } in servers {
        let mut files = std::mem::take(&mut location.files);
        if *is_known && !files.is_subset(&taken) {
            files.retain(|file| !taken.contains(file));
        }
        *location = Location {
            engine: engine.or(location.engine),
            host: std::mem::take(&mut location.host),
            files: files.into_iter().take(MAX_KNOWN_FILES).collect(),
            owns_folder: location.owns_folder,
            ..shared.clone()
        };
    }
}

/// A dump belongs to the server whose folder it is in, or to the only server of its engine. Any other stands alone.
fn add_schema(servers: &mut Vec<Server>, index: usize, path: &Path, schema: &Schema, naming: &Naming) {
    let Some(engine) = schema.engine() else { return };
    let (folder, _) = naming.place(&path.to_string_lossy(), None).sorted_under();
    let is_assumed = schema.is_engine_assumed();
    let of_engine = || {
        (0..servers.len()).filter(|&server_engine| {
            servers[server_engine].engine.map_or(!is_assumed, |server_engine| server_engine == engine)
        })
    };
    let found = only(of_engine().filter(|&index| folder.starts_with(&servers[index].location.folder)))
        .or_else(|| only(of_engine().filter(|&index| servers[index].has_input())));
    // A dump that shows no engine was read for both, and must not become a server of each.
    if found.is_none() && is_assumed && !servers.is_empty() {
        return;
    }
    let found = found.unwrap_or_else(|| {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let name = join_present(&[naming.given.as_deref().unwrap_or_default(), &file], "/");
        servers.push(Server { name, location: Location { folder, ..Location::default() }, ..Server::default() });
        servers.len() - 1
    });
    servers[found].engine = Some(engine);
    servers[found].schemas.push(index);
}
