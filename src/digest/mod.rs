//! Totals, histograms and timelines. Nothing here knows a log format.
//!
//! A `Tally` adds up whichever blocks its worker gets, and tallies merge exactly in any order. What depends on order
//! (who waited for whom, what was in flight together) goes through a file's one `Sequence`.

mod admission;
mod class;
mod executions;
mod histogram;
mod locks;
mod measures;
mod polling;
mod pool;
mod rows;
mod sequence;
mod servers;
mod tally;
mod timeline;

use std::collections::BTreeMap;

use foldhash::HashMap;

pub use class::{Class, Position, SetId};
pub use executions::Execution;
pub use locks::{Holder, LONG_WAIT_US, Waits};
pub use measures::{Group, Merge, Span};
pub use polling::{Costs, PollKey, Poller};
pub use pool::PoolLevel;
pub use sequence::{Batch, Sequence};
pub use tally::{Settings, Tally, Totals};
pub use timeline::{Load, SECOND_US, Timeline};

use crate::engine::Engine;
use crate::quartz::Operation;
use admission::Admission;
use servers::Servers;

/// The hash of a user, client, scheduler or lock name. `Digest::name` gives the name back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NameId(u64);

#[derive(Default)]
pub struct Digest {
    /// By the hash of engine, database and text.
    classes: HashMap<u64, Class>,
    admission: Admission,
    servers: Servers,
    names: HashMap<NameId, String>,
    pub load: Timeline<(), Load>,
    pub polling: Timeline<PollKey, Costs>,
    /// Reads of one row by its key.
    pub lookups: Timeline<SetId, Group>,
    pub waits: Timeline<SetId, Waits>,
    /// Who held a lock while others waited and the holder ran nothing of Quartz's.
    pub idle_holders: BTreeMap<(SetId, Holder), Group>,
    /// What ran slowly under a lock while others waited. `None` is COMMIT.
    pub slow_holders: BTreeMap<(SetId, Option<Operation>), Group>,
    /// Waits by the name of the lock.
    pub waited_locks: BTreeMap<(SetId, NameId), Group>,
    /// What PostgreSQL's `log_lock_waits` reported of the row lock.
    pub reported_waits: BTreeMap<SetId, Group>,
    pub reported_holders: BTreeMap<(SetId, Holder), Group>,
    /// By client host.
    pub pools: BTreeMap<(SetId, NameId), PoolLevel>,
    pub refused_connections: BTreeMap<Engine, Group>,
}

impl Digest {
    pub fn name(&self, id: NameId) -> &str {
        self.names.get(&id).map_or("", String::as_str)
    }

    /// By total time.
    pub fn classes(&self) -> Vec<&Class> {
        let mut classes: Vec<(&u64, &Class)> = self.classes.iter().collect();
        classes.sort_by(|(a_id, a), (b_id, b)| a.rank(**a_id).cmp(&b.rank(**b_id)));
        classes.into_iter().map(|(_, class)| class).collect()
    }

    /// Adds another file's digest. Past the limit on classes, its lightest new ones join the `(other)` row.
    pub fn add_file(&mut self, mut file: Self) {
        if self.admission.is_unused() {
            self.classes.iter().for_each(|(&id, class)| _ = self.admission.admits(class.application(id)));
        }
        if self.servers.is_unused() {
            self.servers.place(&mut self.polling);
        }
        self.servers.place(&mut file.polling);
        let mut classes: Vec<(u64, Class)> = std::mem::take(&mut file.classes).into_iter().collect();
        classes.sort_by(|(a_id, a), (b_id, b)| a.rank(*a_id).cmp(&b.rank(*b_id)));
        for (id, class) in classes {
            let (id, class) =
                if self.admission.admits(class.application(id)) { (id, class) } else { class.into_other() };
            self.add_class(id, class);
        }
        self.merge(file);
    }

    fn add_class(&mut self, id: u64, class: Class) {
        match self.classes.get_mut(&id) {
            Some(own) => own.merge(class),
            None => drop(self.classes.insert(id, class)),
        }
    }

    /// Adds another part of the same file.
    pub fn merge(&mut self, other: Self) {
        other.classes.into_iter().for_each(|(id, class)| self.add_class(id, class));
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

fn merge_maps<K: Ord, V: Merge>(own: &mut BTreeMap<K, V>, other: BTreeMap<K, V>) {
    other.into_iter().for_each(|(key, value)| own.entry(key).or_default().merge(&value));
}
