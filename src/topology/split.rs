//! Splits the inputs of one folder into its servers. Known servers take their own inputs first.

use super::excerpts::is_excerpt;
use super::folders::{InstanceSnapshots, ServerFolder};
use super::naming::Location;
use super::series::Series;
use super::servers::Server;
use crate::engine::Engine;
use crate::sources::slow_log::digest::Position;
use crate::wording::join_present;

fn overlap_each_other(series: &[Series]) -> bool {
    (1..series.len()).any(|index| series[..index].iter().any(|earlier| earlier.overlaps(&series[index].parts)))
}

impl ServerFolder {
    /// Takes out the logs that only repeat a piece of another. Returns their positions.
    pub fn remove_excerpts(&mut self) -> Vec<Position> {
        let mut removed = Vec::new();
        for series in self.series.values_mut() {
            for index in (0..series.len()).rev() {
                let piece = &series[index];
                let mut others = series[..index].iter().chain(&series[index + 1..]);
                if others.any(|other| piece.overlaps(&other.parts) && is_excerpt(piece, other)) {
                    removed.extend(piece.parts.iter().map(|part| part.log));
                    series.remove(index);
                }
            }
        }
        removed
    }

    /// The config says that all of this is one server. Only engines cannot be mixed.
    pub fn into_configured(self) -> Vec<Server> {
        fn of_engine(servers: &mut Vec<Server>, engine: Engine) -> &mut Server {
            let index = servers.iter().position(|server| server.engine == Some(engine)).unwrap_or(servers.len());
            servers.resize_with(servers.len().max(index + 1), Server::default);
            &mut servers[index]
        }
        let mut servers = Vec::new();
        for ((engine, _), series) in self.series {
            series.into_iter().for_each(|series| of_engine(&mut servers, engine).add_series(engine, series));
        }
        self.snapshots
            .into_iter()
            .for_each(|instance| add_snapshots(of_engine(&mut servers, instance.engine()), instance));
        servers.resize_with(servers.len().max(1), Server::default);
        servers.iter_mut().for_each(|server| server.parts.extend(self.silent.iter().cloned()));
        servers
    }

    /// A server that is not among the `known` is named by its host or file. `is_known_label` tells those of such names
    /// that an earlier run used.
    pub fn into_servers(
        mut self,
        known: &[(&String, &Location)],
        is_known_label: impl Fn(&str) -> bool,
    ) -> Vec<Server> {
        let mut servers: Vec<Server> = known.iter().map(|(name, location)| known_server(name, location)).collect();
        let has_hosts = self.series.keys().any(|(_, host)| !host.is_empty());
        for ((engine, host), mut series) in self.series {
            // Records that name no host are only banners and stray lines where the others do name one.
            series.retain(|logs| !(has_hosts && host.is_empty()) || logs.has_records());
            let mut rest = give_to_known(&mut servers[..known.len()], engine, &host, series);
            if !known.is_empty() {
                self.silent.extend(rest.extract_if(.., |logs| !logs.has_records()).flat_map(|logs| logs.parts));
            }
            servers.extend(new_servers(engine, &host, rest, &is_known_label));
        }
        share_out(self.snapshots, &mut servers);
        // The only server of a folder stays the same if it moves to another host or engine.
        if let [old, new] = &mut servers[..]
            && old.is_known
            && old.location.owns_folder
            && !old.has_input()
            && !new.is_known
        {
            new.name = std::mem::take(&mut old.name);
            new.location.owns_folder = true;
            new.is_known = true;
            servers.remove(0);
        }
        servers.resize_with(servers.len().max(1), Server::default);
        servers.iter_mut().for_each(|server| server.parts.extend(self.silent.iter().cloned()));
        servers.retain(|server| server.has_input() || !server.is_known);
        servers
    }
}

fn known_server(name: &str, location: &Location) -> Server {
    Server { name: name.to_owned(), location: location.clone(), is_known: true, ..Server::default() }
}

/// Returns the series that are no known server's.
fn give_to_known(known: &mut [Server], engine: Engine, host: &str, series: Vec<Series>) -> Vec<Series> {
    let is_alike = |server: &Server| server.location.engine == Some(engine) && server.location.host == host;
    let mut rest = Vec::new();
    for logs in series {
        let has_file = |server: &&mut Server| is_alike(server) && server.location.files.contains(&logs.name);
        match known.iter_mut().filter(has_file).find(|server| !logs.overlaps(&server.parts)) {
            Some(server) => server.add_series(engine, logs),
            None => rest.push(logs),
        }
    }
    // A file with a new name goes to the folder's own server, or to the host that it names.
    let takes_any = |server: &&mut Server| is_alike(server) && (server.location.owns_folder || !host.is_empty());
    let Some(server) = known.iter_mut().find(takes_any) else { return rest };
    if server.parts.is_empty() && overlap_each_other(&rest) {
        return rest;
    }
    for logs in std::mem::take(&mut rest) {
        if logs.overlaps(&server.parts) { rest.push(logs) } else { server.add_series(engine, logs) }
    }
    rest
}

/// Logs that follow each other are one server, and logs that overlap are a server each.
fn new_servers(engine: Engine, host: &str, series: Vec<Series>, is_known_label: impl Fn(&str) -> bool) -> Vec<Server> {
    let label = |logs: &Series| join_present(&[host, &logs.name], "/");
    let are_apart =
        overlap_each_other(&series) || series.iter().filter(|logs| is_known_label(&label(logs))).count() > 1;
    let mut servers = Vec::<Server>::new();
    for logs in series {
        if are_apart || servers.is_empty() {
            let name = if are_apart || host.is_empty() { label(&logs) } else { host.to_owned() };
            let location = Location { host: host.to_owned(), files: [logs.name.clone()].into(), ..Location::default() };
            servers.push(Server { name, location, ..Server::default() });
        }
        let last = servers.len() - 1;
        servers[last].add_series(engine, logs);
    }
    servers
}

fn add_snapshots(server: &mut Server, instance: InstanceSnapshots) {
    server.engine = Some(instance.engine());
    server.location.files.insert(instance.name);
    server.snapshots.extend(instance.snapshots);
    server.snapshots.sort_by_key(|(_, snapshot)| snapshot.ended_ms);
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// Gives a folder's snapshots to the servers of its logs. Where it has several of one engine, only a file's name can tell
/// which is which, as with `db1.log` and `db1.snapshot`. Snapshots that fit no log are a server of their own.
fn share_out(all: Vec<InstanceSnapshots>, servers: &mut Vec<Server>) {
    let engines: Vec<Engine> = all.iter().map(InstanceSnapshots::engine).collect();
    for instance in all {
        let of_engine = |server: &Server| server.engine.or(server.location.engine) == Some(instance.engine());
        let is_only_pair = engines.iter().filter(|&&engine| engine == instance.engine()).count() == 1
            && servers.iter().filter(|server| of_engine(server)).count() == 1;
        let is_named_alike = |server: &Server| {
            // A known server's name starts with that of its folder.
            let label = server.name.rsplit('/').next().filter(|_| server.is_known).unwrap_or(&server.name);
            [label, stem(label)].contains(&stem(&instance.name)) || server.location.files.contains(&instance.name)
        };
        let fits = |server: &Server| {
            of_engine(server) && server.snapshots.is_empty() && (is_only_pair || is_named_alike(server))
        };
        let index = servers.iter().position(fits).unwrap_or_else(|| {
            servers.push(Server { name: instance.name.clone(), ..Server::default() });
            servers.len() - 1
        });
        add_snapshots(&mut servers[index], instance);
    }
}
