//! What a snapshot could not see, with the GRANT or the setting that would show it.

use super::rule::{Hidden, NothingSeen, RULE, SpotCause, Unseen};
use crate::diagnosis::evidence::snapshot_view::span_of;
use crate::diagnosis::prelude::*;
use crate::diagnosis::sql::ddl::is_plain;
use crate::sources::snapshot::{Snapshot, Tables, Unread};

pub fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims { findings: spots(evidence), ..Claims::default() };
    let caveat = |why| Caveat { rule: &RULE, subject: evidence.subject(), why, time_scope: TimeScope::Moment };
    // What is missing from a damaged snapshot could be the very problem, whatever the other sources show.
    let damaged = evidence.snapshots.iter().find(|snapshot| snapshot.damage.is_some());
    claims
        .doubts
        .extend(damaged.map(|snapshot| caveat(Observation::in_snapshot(SnapshotLimit::Incomplete, span_of(snapshot)))));
    if let Some(newest) = evidence.snapshots.last() {
        let gaps = [unseen_waits(newest), left_out(newest)].into_iter().flatten();
        claims.doubts.extend(gaps.map(|(_, why, _)| caveat(Observation::in_snapshot(why, span_of(newest)))));
    }
    if let Some(newest) = evidence.snapshots.last().filter(|_| !evidence.sets.iter().any(TableSet::is_in_use)) {
        let why = if evidence.sets.is_empty() { NothingSeen::NoTables } else { NothingSeen::Unused };
        claims.unknowns.push(caveat(Observation::in_snapshot(why, span_of(newest))));
    }
    claims
}

fn spots(evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (position, snapshot) in evidence.snapshots.iter().enumerate() {
        let is_replaced =
            evidence.snapshots[position + 1..].iter().any(|later| later.server.database == snapshot.server.database);
        if is_replaced || !snapshot.has_table_list {
            continue;
        }
        let spots = [no_tables, one_query, privileges, unseen_waits, no_statistics, read_only, unread, left_out];
        findings.extend(spots.into_iter().filter_map(|spot| spot(snapshot)).map(|(cause, summary, remedy)| Finding {
            check_sql: probes::logging(snapshot.engine),
            ..cause.finding(evidence.subject(), Observation::in_snapshot(summary, span_of(snapshot)), remedy)
        }));
    }
    findings
}

type Found = Option<(SpotCause, Unseen, Unseen)>;

fn no_tables(snapshot: &Snapshot) -> Found {
    let remedy = match &snapshot.server.database {
        Some(database) if snapshot.engine == Engine::Postgres => Unseen::NameDatabase { database: database.clone() },
        _ => Unseen::GrantSelect { account: account(snapshot) },
    };
    snapshot.sets.is_empty().then_some((SpotCause::NoQuartzTables, Unseen::NoTables, remedy))
}

/// The account as the server quoted it, or a placeholder where that is not plainly a name.
fn account(snapshot: &Snapshot) -> String {
    let quote = if snapshot.engine == Engine::MySql { '\'' } else { '"' };
    let account = &snapshot.server.account;
    let is_name = |part: &str| {
        let quoted = part.strip_prefix(quote).and_then(|part| part.strip_suffix(quote));
        let allowed = if quoted.is_some() { "_-.%:/$ " } else { "_" };
        quoted.unwrap_or(part).chars().all(|character| character.is_alphanumeric() || allowed.contains(character))
    };
    let is_whole = match account.rsplit_once('@') {
        Some((user, host)) => is_name(user) && is_name(host),
        None => is_name(account),
    };
    if is_whole { account.clone() } else { "YOUR_USER".to_owned() }
}

fn table_grants(set: &Tables, account: &str) -> Vec<String> {
    let plain = |name: &str| if is_plain(name) { name.to_owned() } else { "YOUR_SCHEMA".to_owned() };
    let Some(schema) = set.schema.as_deref().map(plain) else {
        // Tables that the user cannot see have names only by Quartz's rule.
        let name = |table: &crate::quartz::Table| {
            set.names.get(table).cloned().unwrap_or(format!("{}{}", set.prefix, table.name()))
        };
        let names = set.not_granted.iter().map(name).filter(|name| is_plain(name));
        return names
            .map(|name| format!("GRANT SELECT ON `{}`.`{name}` TO {account};", plain(&set.database)))
            .collect();
    };
    let names = set.not_granted.iter().filter_map(|table| set.names.get(table)).filter(|name| is_plain(name));
    let tables = names.map(|name| format!("\"{schema}\".\"{name}\"")).collect::<Vec<_>>().join(", ");
    if tables.is_empty() {
        return Vec::new();
    }
    vec![format!("GRANT USAGE ON SCHEMA \"{schema}\" TO {account};"), format!("GRANT SELECT ON {tables} TO {account};")]
}

fn privileges(snapshot: &Snapshot) -> Found {
    /// Enough for one set of tables, and few enough to fit in a sentence.
    const MAX_GRANTS: usize = 10;
    let server = &snapshot.server;
    let account = account(snapshot);
    let lacks_statistics = server.keeps_statements && !server.sees_statements;
    let of_tables: Vec<String> =
        snapshot.sets.iter().flat_map(|set| table_grants(set, &account)).take(MAX_GRANTS).collect();
    let hidden = [
        (!server.sees_sessions, Hidden::Sessions),
        (lacks_statistics, Hidden::Statistics),
        (!of_tables.is_empty(), Hidden::Tables),
    ];
    let hidden: Vec<Hidden> = hidden.into_iter().filter_map(|(is_hidden, what)| is_hidden.then_some(what)).collect();
    let of_server = match snapshot.engine {
        Engine::MySql => vec![
            (!server.sees_sessions).then(|| format!("GRANT PROCESS ON *.* TO {account};")),
            lacks_statistics.then(|| format!("GRANT SELECT ON performance_schema.* TO {account};")),
        ],
        Engine::Postgres => vec![(!server.sees_sessions).then(|| format!("GRANT pg_monitor TO {account};"))],
    };
    let grants = of_server.into_iter().flatten().chain(of_tables).collect::<Vec<_>>().join(" ");
    (!hidden.is_empty() && !snapshot.is_one_query).then_some((
        SpotCause::Privileges,
        Unseen::Denied { hidden },
        Unseen::Grant { grants },
    ))
}

fn no_statistics(snapshot: &Snapshot) -> Found {
    let remedy = match (snapshot.engine, snapshot.is_managed()) {
        (Engine::MySql, true) => Unseen::SetParameter { name: "performance_schema = 1" },
        (Engine::MySql, false) => Unseen::SetInFile { name: "performance_schema = ON" },
        (Engine::Postgres, _) => Unseen::CreateExtension,
    };
    (!snapshot.server.keeps_statements && !snapshot.sets.is_empty() && !snapshot.is_one_query).then_some((
        SpotCause::NoStatistics,
        Unseen::NoStatistics,
        remedy,
    ))
}

fn one_query(snapshot: &Snapshot) -> Found {
    snapshot.is_one_query.then_some((SpotCause::OneQuery, Unseen::OneReading, Unseen::RunScript))
}

fn read_only(snapshot: &Snapshot) -> Found {
    snapshot.server.is_read_only.then_some((SpotCause::ReadOnlyServer, Unseen::ReadOnly, Unseen::UsePrimary))
}

fn unread(snapshot: &Snapshot) -> Found {
    let set = snapshot.sets.iter().find(|set| !set.not_safe.is_empty())?;
    let table = format!("{}.{}", set.database, set.names.get(&set.not_safe[0])?);
    Some((SpotCause::UnreadTables, Unseen::Unread { table }, Unseen::UseInnoDb))
}

fn unseen_waits(snapshot: &Snapshot) -> Found {
    let databases: Vec<String> = snapshot.waits_in_unseen_databases().into_iter().map(str::to_owned).collect();
    let remedy = Unseen::GrantSelect { account: account(snapshot) };
    (!databases.is_empty()).then_some((SpotCause::Privileges, Unseen::WaitsElsewhere { databases }, remedy))
}

fn left_out(snapshot: &Snapshot) -> Found {
    let limit = |set: &Tables| {
        set.unread.values().find_map(|why| if let Unread::LeftOut { max_sets } = why { Some(*max_sets) } else { None })
    };
    let sets: Vec<&Tables> = snapshot.sets.iter().filter(|set| limit(set).is_some()).collect();
    let name = |set: &Tables| format!("{}.{}", set.schema.as_ref().unwrap_or(&set.database), set.prefix);
    let summary = Unseen::LeftOut { sets: sets.len() as u64, first: name(sets.first()?), last: name(sets.last()?) };
    Some((SpotCause::TooManySets, summary, Unseen::SplitUsers { most: limit(sets[0])? as u64 }))
}
