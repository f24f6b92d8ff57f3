//! Totals, histograms and timelines. Nothing here knows a log format.
//!
//! A `Tally` adds up whichever blocks its worker gets, and hands its sums to the file's `Ledger`, where they merge
//! exactly in any order. What depends on order (who waited for whom, what was in flight together) goes through the
//! file's `Sequence` and `PoolWatch`.

mod admission;
mod class;
mod executions;
mod histogram;
mod ledger;
mod locks;
mod measures;
mod polling;
mod pool;
mod rows;
mod sequence;
mod servers;
mod sums;
mod tally;
mod timeline;

use std::collections::BTreeMap;

use foldhash::HashMap;

pub use class::{Class, SetId};
pub use executions::Execution;
pub use ledger::Ledger;
pub use locks::{Holder, LONG_WAIT_US, Waits};
pub use measures::{Merge, Span, Timings};
pub use polling::{Costs, PollKey, Poller};
pub use pool::{PoolLevel, PoolWatch};
pub use sequence::{Batch, Sequence};
pub use sums::Position;
pub use tally::{Settings, Tally, Totals};
pub use timeline::{Load, SECOND_US, Timeline};

use crate::engine::Engine;
use crate::quartz::Operation;
use admission::Admission;
use servers::Servers;

/// The hash of a user, client, scheduler or lock name. `Digest::name` gives the name back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NameId(u64);

/// By the hash of engine, database and text.
type Classes = HashMap<u64, Box<Class>>;

#[derive(Default)]
pub struct Digest {
    classes: Classes,
    admission: Admission,
    servers: Servers,
    names: HashMap<NameId, String>,
    pub load: Timeline<(), Load>,
    pub polling: Timeline<PollKey, Costs>,
    /// Reads of one row by its key.
    pub lookups: Timeline<SetId, Timings>,
    pub waits: Timeline<SetId, Waits>,
    /// Who held a lock while others waited and the holder ran nothing of Quartz's.
    pub idle_holders: BTreeMap<(SetId, Holder), Timings>,
    /// What ran slowly under a lock while others waited. `None` is COMMIT.
    pub slow_holders: BTreeMap<(SetId, Option<Operation>), Timings>,
    /// Waits by the name of the lock.
    pub waited_locks: BTreeMap<(SetId, NameId), Timings>,
    /// What PostgreSQL's `log_lock_waits` reported of the row lock.
    pub reported_waits: BTreeMap<SetId, Timings>,
    pub reported_holders: BTreeMap<(SetId, Holder), Timings>,
    /// By client host.
    pub pools: BTreeMap<(SetId, NameId), PoolLevel>,
    pub refused_connections: BTreeMap<Engine, Timings>,
}

impl Digest {
    pub fn name(&self, id: NameId) -> &str {
        self.names.get(&id).map_or("", String::as_str)
    }

    /// By total time.
    pub fn classes(&self, is_wanted: impl Fn(&Class) -> bool) -> Vec<&Class> {
        let mut classes: Vec<_> = self.classes.iter().filter(|(_, class)| is_wanted(class)).collect();
        classes.sort_unstable_by(|(a_id, a), (b_id, b)| a.rank(**a_id).cmp(&b.rank(**b_id)));
        classes.into_iter().map(|(_, class)| &**class).collect()
    }

    /// Adds another file's digest. Past the limit on classes, its lightest new ones join the `(other)` row.
    pub fn add_file(&mut self, mut file: Self) {
        if self.admission.is_unused() {
            self.classes.iter().for_each(|(&id, class)| _ = self.admission.admits(class.slot_request(id)));
        }
        if self.servers.is_unused() {
            self.servers.place(&mut self.polling);
        }
        self.servers.place(&mut file.polling);
        let mut classes: Vec<_> = std::mem::take(&mut file.classes).into_iter().collect();
        classes.sort_unstable_by(|(a_id, a), (b_id, b)| a.rank(*a_id).cmp(&b.rank(*b_id)));
        for (id, class) in classes {
            if self.admission.admits(class.slot_request(id)) {
                add_class(&mut self.classes, id, class);
            } else {
                let other = self.classes.entry(Class::other_id(class.engine));
                other.or_insert_with(|| Class::other(class.engine)).sums.merge(class.sums);
            }
        }
        self.merge(file);
    }

    /// Adds another part of the same file.
    pub fn merge(&mut self, other: Self) {
        other.classes.into_iter().for_each(|(id, class)| add_class(&mut self.classes, id, class));
        self.names.extend(other.names);
        self.load.merge(other.load);
        self.polling.merge(other.polling);
        self.lookups.merge(other.lookups);
        self.waits.merge(other.waits);
        merge_maps(&mut self.idle_holders, other.idle_holders);
        merge_maps(&mut self.slow_holders, other.slow_holders);
        merge_maps(&mut self.waited_locks, other.waited_locks);
        merge_maps(&mut self.reported_waits, other.reported_waits);
        merge_maps(&mut self.reported_holders, other.reported_holders);
        merge_maps(&mut self.pools, other.pools);
        merge_maps(&mut self.refused_connections, other.refused_connections);
    }
}

fn add_class(classes: &mut Classes, id: u64, class: Box<Class>) {
    match classes.get_mut(&id) {
        Some(own) => own.merge(*class),
        None => drop(classes.insert(id, class)),
    }
}

fn merge_maps<K: Ord, V: Merge>(own: &mut BTreeMap<K, V>, other: BTreeMap<K, V>) {
    other.into_iter().for_each(|(key, value)| own.entry(key).or_default().merge(&value));
}
