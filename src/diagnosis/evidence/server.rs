//! The evidence about one server.

use std::collections::BTreeMap;

use super::cluster::Cluster;
use super::table_set::TableSet;
use crate::diagnosis::claim::Proof;
use crate::diagnosis::finding::TimeScope;
use crate::diagnosis::rule::Rule;
use crate::diagnosis::sentences::{Observation, sentences};
use crate::diagnosis::settings::Settings;
use crate::engine::{Engine, Product, Version};
use crate::measures::{Merge, Span};
use crate::sources::slow_log::digest::{Digest, Totals};
use crate::sources::snapshot::Snapshot;
use crate::sql::definition;
use crate::topology::{About, Application, Node, Server, Subject, match_tables, node_settings, tables_of};

/// What one log shows of its server.
pub struct LogFacts<'a> {
    pub server_version: &'a str,
    pub totals: &'a Totals,
    /// Some or all of it could not be read.
    pub is_lost: bool,
    /// An earlier run read its start.
    pub is_resumed: bool,
}

pub struct Evidence<'a> {
    server: &'a str,
    pub engine: Option<Engine>,
    pub digest: &'a Digest,
    pub logs: Vec<LogFacts<'a>>,
    pub settings: &'a Settings,
    pub sets: Vec<TableSet<'a>>,
    /// The oldest snapshot comes first.
    pub snapshots: Vec<&'a Snapshot>,
    pub application: &'a Application,
    /// The application's nodes, by the position in `sets` of the tables that they use.
    nodes: BTreeMap<Option<usize>, Vec<&'a Node>>,
    /// From `--pool-size`, or else from the application's files.
    pub pool_size: Option<u64>,
    pub is_tidb: bool,
    /// Some input was lost, or a log is only a sample.
    pub has_partial_log: bool,
}

impl<'a> Evidence<'a> {
    pub fn new(
        server: &'a Server,
        logs: Vec<LogFacts<'a>>,
        definitions: Vec<&'a definition::Table>,
        settings: &'a Settings,
    ) -> Self {
        let Server { name, engine, digest, application, .. } = server;
        let snapshots: Vec<&Snapshot> = server.snapshots.iter().map(|(_, snapshot)| &**snapshot).collect();
        let end_us = Span::sum(logs.iter().map(|log| &log.totals.span)).last();
        let has_partial_log = logs.iter().any(|log| log.is_lost || log.totals.is_sampled);
        let mut versions = logs.iter().filter_map(|log| Version::of(log.server_version));
        let is_tidb = versions.any(|version| version.product == Product::TiDb);
        let last_quick_us = digest.last_quick_us_by_database();
        let session_failures = digest.quartz_session_failures_by_database();
        let matched = match_tables(digest, &definitions, &snapshots);
        let mut nodes = BTreeMap::<_, Vec<_>>::new();
        application.nodes.iter().for_each(|node| nodes.entry(tables_of(node, &matched)).or_default().push(node));
        let configured = node_settings(application, &matched);
        let polls = digest.polls.get();
        let locks = digest.locks.get();
        let mut sets = Vec::new();
        for (inputs, configured) in matched.into_iter().zip(configured) {
            let database = inputs.logged_database;
            let mut set = TableSet::new(name, inputs, digest, &polls, &locks, end_us);
            set.is_tidb = is_tidb;
            let threshold_ms = settings.misfire_threshold_ms.or(configured.misfire_threshold_ms);
            set.misfire_threshold_ms = threshold_ms.map_or(set.misfire_threshold_ms, u64::cast_signed);
            set.is_threshold_assumed = threshold_ms.is_none();
            set.workers_per_node = settings.workers.or(configured.workers);
            if !set.classes.is_empty() {
                set.last_quick_us = last_quick_us.get(database).copied();
                set.session_failures = session_failures.get(database).cloned().unwrap_or_default();
            }
            sets.push(set);
        }
        let pool_size = settings.pool_size.or_else(|| application.pool_size());
        Self {
            server: name,
            engine: *engine,
            digest,
            logs,
            settings,
            sets,
            snapshots,
            application,
            nodes,
            pool_size,
            is_tidb,
            has_partial_log,
        }
    }

    pub fn clusters(&self) -> Vec<Cluster<'_>> {
        let cluster = |(position, nodes): (&Option<usize>, &Vec<&'a Node>)| {
            let set = position.map(|position| &self.sets[position]);
            Cluster { set, nodes: nodes.clone(), subject: set.map_or_else(|| self.unknown_tables(), TableSet::subject) }
        };
        self.nodes.iter().map(cluster).collect()
    }

    /// The whole server.
    pub fn subject(&self) -> Subject {
        Subject { server: self.server.to_owned(), engine: self.engine, ..Subject::default() }
    }

    /// The tables of an application, where no source shows which they are.
    pub fn unknown_tables(&self) -> Subject {
        Subject { about: About::Tables, ..self.subject() }
    }

    /// The sets that the logs show, and not only a schema.
    pub fn logged_sets(&self) -> impl Iterator<Item = &TableSet<'a>> {
        self.sets.iter().filter(|set| !set.classes.is_empty())
    }

    /// When the server started, by each snapshot. The oldest comes first.
    pub fn server_starts_us(&self) -> Vec<i64> {
        /// Uptime is read in whole seconds, a little before the snapshot ends.
        const ROUNDING_US: u64 = 10_000_000;
        let start_us = |snapshot: &&Snapshot| {
            let by_uptime =
                || (snapshot.ended_ms * 1000).checked_sub_unsigned(snapshot.uptime_s?.checked_mul(1_000_000)?);
            snapshot.server.started_us.or_else(by_uptime)
        };
        let mut starts_us: Vec<i64> = self.snapshots.iter().filter_map(start_us).collect();
        starts_us.dedup_by(|later, earlier| later.abs_diff(*earlier) < ROUNDING_US);
        starts_us
    }

    pub fn statements(&self) -> u64 {
        self.logs.iter().map(|log| log.totals.statements).sum()
    }

    /// Counts the statements in logs that give no duration at all.
    pub fn untimed_statements(&self) -> u64 {
        self.logs.iter().map(|log| log.totals.untimed_statements()).sum()
    }

    /// The shortest statement in any of the logs.
    pub fn shortest_us(&self) -> Option<u64> {
        self.logs.iter().filter_map(|log| log.totals.shortest_us).min()
    }

    /// A proof from the logs. What was lost or never logged could hold the very problem, so a part of a log gives none.
    pub fn log_proof(&self, rule: &'static Rule, subject: Subject, summary: Observation) -> Option<Proof> {
        (!self.has_partial_log).then(|| Proof::new(rule, subject, summary, TimeScope::Period))
    }

    /// The proof of a rule whose problem the logs would have shown on these tables, and do not.
    pub fn nothing_in_log(&self, rule: &'static Rule, set: &TableSet) -> Option<Proof> {
        let span = Span::sum(set.classes.iter().map(|(class, _)| &class.sums.span));
        self.log_proof(rule, set.subject(), Observation::in_log(Checked::NotInLog, span))
    }
}

sentences! {
    enum Checked {
        NotInLog =>
            "The log has every statement, and none shows this problem",
            "日志记录了全部语句，其中没有此类问题";
    }
}
