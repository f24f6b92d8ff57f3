//! Waits for a lock on a whole table in a snapshot, followed to the head of their chain.

use super::rule::{ChainSeen, EXPECTED, LockCause, LockHarm, Session};
use crate::diagnosis::evidence::waiting::CRITICAL_WAIT_US;
use crate::diagnosis::prelude::*;
use crate::sources::snapshot::{Head, Link, LockChain, StatementKind};

/// An online ALTER takes its table lock for a moment, which does no harm.
const LONG_TABLE_WAIT_MS: i64 = 2000;

pub fn table_lock(context: &SnapshotContext) -> Option<Finding> {
    let view = context.view;
    let chains = view.snapshot.lock_chains(view.tables);
    let long = chains.iter().filter(|chain| chain.has_table_lock() && chain.longest_wait_ms >= LONG_TABLE_WAIT_MS);
    let longest_ms = long.clone().map(|chain| chain.longest_wait_ms).max().unwrap_or(0);
    // A chain that names its holder says more than one that ends in the dark.
    let chain = long.min_by_key(|chain| (chain.holder().is_none(), chain.links.is_empty()));
    let summary = match chain {
        Some(chain) => ChainSeen::Blocked {
            waiters: view.waits.peak_waiters.max(chain.peak_waiters) as u64,
            longest: Micros::from_ms(longest_ms),
        },
        // What kept the script out until its end keeps Quartz out too, although the user may not see its sessions.
        None if view.tables.was_locked() && !view.tables.is_counted => ChainSeen::NotReadable,
        None => return None,
    };
    Some(Finding {
        severity: if longest_ms >= CRITICAL_WAIT_US as i64 / 1000 { Severity::Critical } else { Severity::Warning },
        harm: chain.map(|_| view.saw(LockHarm::HeldUpAtLeast { longest: Micros::from_ms(longest_ms) })),
        table: chain.and_then(|chain| chain.waiter.table),
        evidence: context.saw_all(chain.map_or(vec![ChainSeen::Unnamed], describe)),
        remedy: LockCause::TableLock.remedy(context.set),
        expected: Some(EXPECTED),
        check_sql: probes::lock_holders(context.set),
        ..context.finding(Some(LockCause::TableLock.cause()), None, summary)
    })
}

fn describe(chain: &LockChain) -> Vec<ChainSeen> {
    let mut links = chain.links.iter().map(session);
    let mut facts = Vec::from_iter(links.next().map(|session| ChainSeen::QuartzWaits { session }));
    facts.extend(links.map(|session| ChainSeen::NextWaits { session }));
    if let Head::Unnamed { suspects } = &chain.head {
        facts.push(ChainSeen::Unnamed);
        facts.extend(suspects.iter().map(|link| ChainSeen::Suspect { session: session(link) }));
    }
    facts
}

pub fn session(link: &Link) -> Session {
    let id = link.session.to_string();
    let account = format!("{}@{}", link.user, link.host);
    let length = Micros::from_ms(link.state_ms);
    match (link.statement.and_then(StatementKind::keyword), link.is_running) {
        (statement, true) => Session::Running { id, account, statement: statement.unwrap_or("SQL"), length },
        (Some(statement), false) => Session::IdleAfter { id, account, statement, idle: length },
        (None, false) => Session::Idle { id, account, idle: length },
    }
}
