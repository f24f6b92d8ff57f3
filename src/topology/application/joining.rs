//! Tells which series of logs and dumps are one node's. Each step joins only what no record shows to be apart.

use std::collections::{BTreeMap, BTreeSet};

use super::file_names::{differ_only_in_numbers, may_be_part_of};
use super::identity::{Identity, hash_of};
use super::series::LogSeries;
use crate::measures::SECOND_US;
use crate::topology::names::only;

/// Containers all have the same few process ids, so only a higher one tells anything.
const LEAST_TELLING_PROCESS_ID: u32 = 100;
/// Quartz makes an id of the host's name and the time in milliseconds, which no other node has.
const GENERATED_ID_DIGITS: usize = 13;
/// Records are compared in pairs of files. A folder with more nodes than this has those of a fleet, whose names tell enough.
const MAX_COMPARED_NODES: usize = 32;

struct Member<'a> {
    series: &'a LogSeries,
    stem: String,
    identity: Identity<'a>,
}

struct Groups<'a> {
    members: Vec<Member<'a>>,
    /// The indexes of each group's members, at the index of one of them. The other entries are empty.
    groups: Vec<Vec<usize>>,
    group_of: Vec<usize>,
}

/// The indexes of each node's series.
pub fn join(all: &[LogSeries]) -> Vec<Vec<usize>> {
    let mut groups = Groups::new(all);
    let (dumps, logs): (Vec<usize>, Vec<usize>) = (0..all.len()).partition(|&index| all[index].stream.has_only_dumps());
    groups.join_copies_of_starts(&logs);
    groups.join_by(&logs, |member| instance_keys(member).collect());
    groups.join_by(&logs, |member| vec![(member.series.home(), &member.series.name, &member.series.stream.sender)]);
    groups.join_by(&logs, stem_key);
    groups.join_by(&logs, |member| {
        let ids = member.series.stream.process_ids.iter().filter(|(id, _)| *id >= LEAST_TELLING_PROCESS_ID);
        ids.map(|(id, _)| (member.series.home(), *id)).collect()
    });
    for beside in groups.by_key(&logs, |member| vec![member.series.home()]) {
        groups.join_by_records(&beside);
        groups.join_parts(&beside);
    }
    let alone: Vec<usize> = groups.give_dumps_to_logs(&dumps, &logs);
    groups.join_dumps(&alone);
    groups.groups.into_iter().filter(|group| !group.is_empty()).collect()
}

/// An id that someone has chosen, such as `app1`, may well be used in each environment.
fn instance_keys<'a>(member: &Member<'a>) -> impl Iterator<Item = (Option<&'a [String]>, String)> {
    member.identity.instances.keys().map(|instance| {
        let is_generated = instance.bytes().rev().take_while(u8::is_ascii_digit).count() >= GENERATED_ID_DIGITS;
        (Some(member.series.home()).filter(|_| !is_generated), instance.clone())
    })
}

fn stem_key<'a>(member: &Member<'a>) -> Vec<(&'a [String], String)> {
    vec![(member.series.home(), member.stem.clone())]
}

impl<'a> Groups<'a> {
    fn new(all: &'a [LogSeries]) -> Self {
        let member =
            |series: &'a LogSeries| Member { series, stem: series.stem(), identity: Identity::of(&series.stream) };
        Self {
            members: all.iter().map(member).collect(),
            groups: (0..all.len()).map(|index| vec![index]).collect(),
            group_of: (0..all.len()).collect(),
        }
    }

    fn members_of(&self, index: usize) -> impl Iterator<Item = &Member<'a>> + Clone {
        self.groups[self.group_of[index]].iter().map(|&member| &self.members[member])
    }

    fn any_pair(&self, one: usize, other: usize, test: impl Fn(&Member<'a>, &Member<'a>) -> bool) -> bool {
        self.members_of(one).any(|one| self.members_of(other).any(|other| test(one, other)))
    }

    fn are_apart(&self, one: usize, other: usize) -> bool {
        self.group_of[one] != self.group_of[other]
            && self.any_pair(one, other, |one, other| one.identity.excludes(&other.identity))
    }

    fn unite(&mut self, one: usize, other: usize) {
        let [kept, gone] = [one, other].map(|index| self.group_of[index]);
        if kept != gone {
            let moved = std::mem::take(&mut self.groups[gone]);
            moved.iter().for_each(|&member| self.group_of[member] = kept);
            self.groups[kept].extend(moved);
        }
    }

    /// One member of each group that some of `indexes` are in.
    fn distinct(&self, indexes: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut seen = BTreeSet::new();
        indexes.into_iter().filter(|&index| seen.insert(self.group_of[index])).collect()
    }

    fn indexed<K: Ord>(&self, indexes: &[usize], keys: impl Fn(&Member<'a>) -> Vec<K>) -> BTreeMap<K, Vec<usize>> {
        let mut by_key = BTreeMap::<K, Vec<usize>>::new();
        for &index in indexes {
            keys(&self.members[index]).into_iter().for_each(|key| by_key.entry(key).or_default().push(index));
        }
        by_key
    }

    /// The sets of several members that share a key.
    fn by_key<K: Ord>(&self, indexes: &[usize], keys: impl Fn(&Member<'a>) -> Vec<K>) -> Vec<Vec<usize>> {
        self.indexed(indexes, keys).into_values().filter(|sharing| sharing.len() > 1).collect()
    }

    /// Two files with one start or stop of one scheduler in the same moment are one process's, wherever they lie.
    fn join_copies_of_starts(&mut self, logs: &[usize]) {
        let moments = |member: &Member, width_us: i64| -> Vec<(u64, i64)> {
            let messages = member.series.stream.lifecycle.iter();
            messages.filter_map(|message| Some((hash_of(&message.fact), message.at_us?.div_euclid(width_us)))).collect()
        };
        let is_imprecise = |member: &Member| member.series.stream.is_imprecise;
        let exactly = self.by_key(logs, |member| if is_imprecise(member) { Vec::new() } else { moments(member, 1000) });
        let roughly = self.by_key(logs, |member| {
            moments(member, SECOND_US).into_iter().map(|moment| (member.series.home(), moment)).collect()
        });
        for (is_exact, sharing) in exactly
            .into_iter()
            .map(|sharing| (true, sharing))
            .chain(roughly.into_iter().map(|sharing| (false, sharing)))
        {
            for pair in self.distinct(sharing).windows(2) {
                let [one, other] = [&self.members[pair[0]], &self.members[pair[1]]];
                // Two nodes can well start in the same second.
                let is_copy = is_exact
                    || ((is_imprecise(one) || is_imprecise(other)) && !differ_only_in_numbers(&one.stem, &other.stem));
                if is_copy && !self.are_apart(pair[0], pair[1]) {
                    self.unite(pair[0], pair[1]);
                }
            }
        }
    }

    fn join_by<K: Ord>(&mut self, indexes: &[usize], keys: impl Fn(&Member<'a>) -> Vec<K>) {
        for sharing in self.by_key(indexes, keys) {
            self.join_unless(sharing, Self::are_apart);
        }
    }

    /// A file that fits two nodes is neither's, so only those are joined that are apart from the same others.
    fn join_unless(&mut self, sharing: Vec<usize>, are_apart: impl Fn(&Self, usize, usize) -> bool) {
        let sharing = self.distinct(sharing);
        let mut first_by_opponents = BTreeMap::new();
        let opponents = |&one: &usize| {
            sharing.iter().copied().filter(|&other| one != other && are_apart(self, one, other)).collect::<Vec<_>>()
        };
        for (&index, opponents) in sharing.iter().zip(sharing.iter().map(opponents).collect::<Vec<_>>()) {
            let first = *first_by_opponents.entry(opponents).or_insert(index);
            self.unite(first, index);
        }
    }

    fn join_by_records(&mut self, beside: &[usize]) {
        let nodes = self.distinct(beside.iter().copied());
        for (&one, &other) in nodes
            .iter()
            .flat_map(|one| nodes.iter().map(move |other| (one, other)))
            .filter(|_| nodes.len() <= MAX_COMPARED_NODES)
        {
            // An outage of the database gives all nodes the same errors at the same times.
            let is_copy = |one: &Member, other: &Member| {
                !differ_only_in_numbers(&one.stem, &other.stem) && one.identity.shares_records(&other.identity)
            };
            if self.group_of[one] < self.group_of[other]
                && self.any_pair(one, other, is_copy)
                && !self.are_apart(one, other)
            {
                self.unite(one, other);
            }
        }
    }

    /// A log such as `error.log` or `shop-sql.log` goes to the only node of its folder that it can be a part of.
    fn join_parts(&mut self, beside: &[usize]) {
        for part in self.distinct(beside.iter().copied()) {
            let is_part = |whole: &usize| {
                self.group_of[*whole] != self.group_of[part]
                    && self.members_of(*whole).any(|member| member.series.stream.is_applications)
                    && self.any_pair(part, *whole, |part, whole| may_be_part_of(&part.stem, &whole.stem))
                    && !self.are_apart(part, *whole)
            };
            let is_applications = self.members_of(part).any(|member| member.series.stream.is_applications);
            let wholes = self.distinct(beside.iter().copied()).into_iter().filter(is_part);
            if let Some(whole) = only(wholes).filter(|_| is_applications) {
                self.unite(whole, part);
            }
        }
    }

    /// Returns the dumps that fit no log, or several.
    fn give_dumps_to_logs(&mut self, dumps: &[usize], logs: &[usize]) -> Vec<usize> {
        let by_instance = self.indexed(logs, |member| member.identity.instances.keys().cloned().collect());
        let by_home = self.indexed(logs, |member| vec![member.series.home()]);
        let mut alone = Vec::new();
        for &index in dumps {
            let dump = &self.members[index];
            let with_id: Vec<usize> =
                dump.identity.instances.keys().filter_map(|id| by_instance.get(id)).flatten().copied().collect();
            let beside = by_home.get(dump.series.home()).map_or(&[][..], Vec::as_slice);
            let fits = |log: &usize| {
                // A log that has the dump's id vouches for it, whatever other ids the node has had.
                let has_id = self
                    .members_of(*log)
                    .any(|member| dump.identity.instances.keys().any(|id| member.identity.instances.contains_key(id)));
                let mut members = self.members_of(*log);
                !members.any(|member| {
                    if has_id {
                        member.identity.has_other_jvm(&dump.identity)
                    } else {
                        member.identity.excludes(&dump.identity)
                    }
                })
            };
            let only_of = |logs: &mut dyn Iterator<Item = usize>| only(self.distinct(logs).into_iter().filter(fits));
            let has_messages = |log: &usize| self.members[*log].series.stream.has_shown_quartz;
            // `dump1.txt` is as much the only log's as `threads.txt` is, but `app2.txt` beside `app1.log` is not.
            let may_be_its = |log: &usize| {
                !differ_only_in_numbers(&self.members[*log].stem, &dump.stem) || self.members[*log].stem.is_empty()
            };
            let owner = only_of(&mut with_id.iter().copied().filter(|log| beside.contains(log)))
                .or_else(|| only_of(&mut beside.iter().copied().filter(|&log| self.members[log].stem == dump.stem)))
                .or_else(|| only_of(&mut with_id.iter().copied()))
                .or_else(|| {
                    only(self.distinct(beside.iter().copied().filter(has_messages))).filter(may_be_its).filter(fits)
                })
                .or_else(|| only(self.distinct(beside.iter().copied())).filter(may_be_its).filter(fits));
            match owner {
                Some(owner) => self.unite(owner, index),
                None => alone.push(index),
            }
        }
        alone
    }

    /// Without a log, nothing shows that one process followed another, so only the dumps of one process are joined.
    fn join_dumps(&mut self, dumps: &[usize]) {
        let are_apart = |groups: &Self, one, other| {
            groups.any_pair(one, other, |one, other| {
                let mut pairs = one.series.stream.dumps.last().into_iter().zip(other.series.stream.dumps.last());
                pairs.any(|(one, other)| one.scheduler == other.scheduler && !one.may_be_of_same_scheduler(other))
            })
        };
        let by_thread =
            self.by_key(dumps, |member| member.series.stream.dumps.iter().filter_map(|dump| dump.thread_key).collect());
        let by_instance = self.by_key(dumps, |member| instance_keys(member).collect());
        for sharing in [by_thread, by_instance, self.by_key(dumps, stem_key)].into_iter().flatten() {
            self.join_unless(sharing, are_apart);
        }
    }
}
