//! Finds the rows of an export that an earlier export of the same server held too.
//!
//! Two servers can log the same row by chance, as a job runs on both at the same second. So rows count as repeated only
//! if the two exports agree on the period that they share, which a look ahead decides before the first of them is read.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::row_list::{Capacity, RowId, RowList};
use super::{Entries, Entry};
use crate::sources::slow_log::parse::formats::starts_mysql_record;
use crate::sources::slow_log::parse::text::split_line;

/// An export is another server's if it shares none of so many rows.
const TELLING_ROWS: usize = 200;
/// So many rows running that differ show that two logs have parted. One could be a last row that was cut off.
const PARTED_ROWS: usize = 2;
/// The look ahead ends here, and decides by the rows that it has found.
const MAX_AHEAD_BYTES: usize = 64 << 20;
/// A collector delivers some rows late, so two exports of one server can differ in a few.
const MIN_SHARED_PERCENT: usize = 90;
/// Identical rows have the same time, so they stand closer together than this.
const COUNTED_ROWS: usize = 1 << 16;
/// A last record that is unfinished is left for the next run. It has fewer lines than this.
const MAX_UNFINISHED_ENTRIES: usize = 10_000;

/// What is known of the exports that were read before this one.
#[derive(Default)]
pub struct EarlierRows {
    pub lists: Vec<Arc<RowList>>,
    /// The times of servers' last records, from a state that has no lists of rows.
    pub last_records_us: BTreeSet<i64>,
}

/// What an export holds of one host.
pub struct HostRows {
    pub list: RowList,
    pub overlaps: Vec<Overlap>,
}

/// An earlier export of the same server.
pub struct Overlap {
    /// An index into `EarlierRows::lists`.
    pub index: usize,
    /// This export holds all that it held.
    pub is_contained: bool,
}

struct Match {
    index: usize,
    /// The earlier export lacked none of the compared rows, so it is taken to have held those that its list omits too.
    has_omitted_rows: bool,
    found_rows: usize,
    /// How many of the latest rows the list lacks, though it would not omit them.
    missed_rows: usize,
}

struct Host {
    list: RowList,
    /// The earlier lists that no row has reached yet.
    uncompared: Vec<usize>,
    /// None of those spans a time in this range.
    gap_us: Range<i64>,
    has_rows: bool,
    matches: Vec<Match>,
    /// Set if the export holds one of `EarlierRows::last_records_us`.
    read_until_us: Option<i64>,
}

#[derive(Clone, Copy)]
struct Row {
    /// An index into `Repeats::hosts`.
    host: usize,
    id: RowId,
    end_us: i64,
}

#[derive(Default)]
pub struct Repeats {
    earlier: EarlierRows,
    /// A bookmark passes over this many entries.
    read_before: u64,
    hosts: Vec<Host>,
    host_indexes: HashMap<String, usize>,
    /// How often each recent row has occurred, and the same for the rows before those.
    occurrences: [HashMap<(usize, i64, u64), u64>; 2],
    ahead: VecDeque<(io::Result<Entry>, Option<Row>)>,
    ahead_bytes: usize,
    /// The last rows that were handed on, each with its number among the entries. They are not in the lists yet.
    latest: VecDeque<(u64, Row)>,
    entries: u64,
    has_mysql_text: bool,
}

fn weight_bytes(entry: &io::Result<Entry>) -> usize {
    size_of::<Entry>() + entry.as_ref().map_or(MAX_AHEAD_BYTES, |entry| entry.text.len())
}

impl Repeats {
    pub fn new(earlier: EarlierRows, read_before: u64) -> Self {
        Self { earlier, read_before, ..Self::default() }
    }

    /// Sets `Entry::is_repeated`. Such an entry loses its text, unless that can hold a `use db` for later records.
    pub fn mark<'a>(&'a mut self, entries: Entries<'a>) -> Entries<'a> {
        let mut entries: Entries = Box::new(entries.fuse());
        Box::new(std::iter::from_fn(move || self.next(&mut entries)))
    }

    /// Lists the rows among the first `entries_read`.
    pub fn finish(mut self, entries_read: u64) -> Vec<HostRows> {
        for (_, row) in self.latest.iter().filter(|(number, _)| *number < entries_read) {
            self.hosts[row.host].list.add(row.id);
        }
        let hosts = self.hosts.into_iter().filter(|host| !host.list.rows().is_empty());
        let rows_of = |Host { mut list, matches, .. }| {
            list.shrink(Capacity::IN_RUN);
            let overlap = |Match { index, found_rows, .. }| {
                let earlier = &self.earlier.lists[index];
                let is_within = list.first_us <= earlier.first_us && earlier.last_us <= list.last_us;
                Overlap { index, is_contained: is_within && found_rows == earlier.rows().len() }
            };
            HostRows { overlaps: matches.into_iter().map(overlap).collect(), list }
        };
        hosts.map(rows_of).collect()
    }

    fn next(&mut self, entries: &mut Entries) -> Option<io::Result<Entry>> {
        if self.entries == self.read_before {
            self.stop_assuming_rows_of_this_file();
        }
        let is_repeated = self.look_ahead(entries, 0)?.is_some_and(|row| self.is_repeated(row, entries));
        let (entry, row) = self.ahead.pop_front()?;
        self.ahead_bytes -= weight_bytes(&entry);
        self.latest.extend(row.map(|row| (self.entries, row)));
        self.entries += 1;
        if self.latest.len() > MAX_UNFINISHED_ENTRIES
            && let Some((_, row)) = self.latest.pop_front()
        {
            self.hosts[row.host].list.add(row.id);
        }
        Some(entry.map(|entry| {
            self.has_mysql_text =
                self.has_mysql_text || (!entry.omits_errors && starts_mysql_record(split_line(&entry.text).0));
            let text = if is_repeated && !self.has_mysql_text { Vec::new() } else { entry.text };
            Entry { text, is_repeated, ..entry }
        }))
    }

    /// What a growing file has gained is new whatever its time is, so its own earlier list must not claim it.
    fn stop_assuming_rows_of_this_file(&mut self) {
        for found in self.hosts.iter_mut().flat_map(|host| &mut host.matches) {
            found.has_omitted_rows &= found.found_rows < self.earlier.lists[found.index].rows().len();
        }
    }

    /// The row of the entry that is `distance` ahead, if it has one. `None` where the export or the look ahead ends.
    fn look_ahead(&mut self, entries: &mut Entries, distance: usize) -> Option<Option<Row>> {
        if distance == self.ahead.len() && self.ahead_bytes < MAX_AHEAD_BYTES {
            let entry = entries.next()?;
            let row = entry.as_ref().ok().and_then(|entry| self.identify(entry));
            self.ahead_bytes += weight_bytes(&entry);
            self.ahead.push_back((entry, row));
        }
        self.ahead.get(distance).map(|(_, row)| *row)
    }

    fn identify(&mut self, entry: &Entry) -> Option<Row> {
        let stated_us = entry.stated_us.filter(|_| !entry.text.is_empty())?;
        let host = self.host_indexes.get(&entry.host).copied().unwrap_or_else(|| self.add_host(&entry.host));
        let text_hash = xxh3_64(&entry.text);
        if self.occurrences[0].len() >= COUNTED_ROWS {
            self.occurrences.swap(0, 1);
            self.occurrences[0].clear();
        }
        let [recent, older] = &mut self.occurrences;
        let key = (host, stated_us, text_hash);
        let occurrence = recent.entry(key).or_insert_with(|| older.get(&key).copied().unwrap_or(0));
        *occurrence += 1;
        let content = [text_hash.to_le_bytes(), stated_us.to_le_bytes()];
        let id = RowId(stated_us, xxh3_64_with_seed(content.as_flattened(), *occurrence) as u32);
        Some(Row { host, id, end_us: entry.time?.us })
    }

    fn add_host(&mut self, name: &str) -> usize {
        let lists = &self.earlier.lists;
        let uncompared = (0..lists.len()).filter(|&index| lists[index].host == name).collect();
        self.host_indexes.insert(name.to_owned(), self.hosts.len());
        self.hosts.push(Host {
            list: RowList::new(name),
            uncompared,
            gap_us: 0..0,
            has_rows: false,
            matches: Vec::new(),
            read_until_us: None,
        });
        self.hosts.len() - 1
    }

    fn is_repeated(&mut self, row: Row, entries: &mut Entries) -> bool {
        let is_first_of_host = !std::mem::replace(&mut self.hosts[row.host].has_rows, true);
        if is_first_of_host && self.read_before == 0 {
            self.hosts[row.host].read_until_us = self.find_last_record(row.host, entries);
        }
        for index in self.reached_lists(row) {
            let found = self.compare(row.host, index, entries);
            self.hosts[row.host].matches.extend(found);
        }
        let host = &mut self.hosts[row.host];
        let mut is_repeated = host.read_until_us.is_some_and(|until_us| row.end_us <= until_us);
        for found in &mut host.matches {
            let list = &self.earlier.lists[found.index];
            let is_listed = list.spans(row.id) && list.lists(row.id);
            found.found_rows += usize::from(is_listed);
            if list.spans(row.id) && !list.omits(row.id) {
                found.missed_rows = if is_listed { 0 } else { found.missed_rows + 1 };
            }
            let is_assumed = found.has_omitted_rows && found.missed_rows < PARTED_ROWS && list.omits(row.id);
            is_repeated |= is_listed || is_assumed;
        }
        is_repeated
    }

    /// The earlier lists whose period this row is the first to fall into.
    fn reached_lists(&mut self, row: Row) -> Vec<usize> {
        let host = &mut self.hosts[row.host];
        let time_us = row.id.time_us();
        if host.gap_us.contains(&time_us) {
            return Vec::new();
        }
        let lists = &self.earlier.lists;
        let reached = host.uncompared.extract_if(.., |index| lists[*index].spans(row.id)).collect();
        let others = || host.uncompared.iter().map(|&index| &lists[index]);
        let before_us = others().map(|list| list.last_us).filter(|&last_us| last_us < time_us).max();
        let after_us = others().map(|list| list.first_us).filter(|&first_us| first_us > time_us).min();
        host.gap_us = before_us.map_or(i64::MIN, |last_us| last_us + 1)..after_us.unwrap_or(i64::MAX);
        reached
    }

    /// The end of the first row ahead that was a server's last record.
    fn find_last_record(&mut self, host: usize, entries: &mut Entries) -> Option<i64> {
        let latest_us = *self.earlier.last_records_us.last()?;
        for distance in 0.. {
            match self.look_ahead(entries, distance)?.filter(|row| row.host == host) {
                Some(row) if self.earlier.last_records_us.contains(&row.end_us) => return Some(row.end_us),
                Some(row) if row.end_us > latest_us => break,
                _ => {}
            }
        }
        None
    }

    /// Compares the rows ahead with an earlier export, as far as their shared period and the look ahead go.
    fn compare(&mut self, host: usize, index: usize, entries: &mut Entries) -> Option<Match> {
        let list = Arc::clone(&self.earlier.lists[index]);
        let mut rows = BTreeSet::new();
        let mut shares_any = false;
        let mut distances = 0..;
        while (shares_any || rows.len() < TELLING_ROWS)
            && let Some(ahead) = self.look_ahead(entries, distances.next()?)
        {
            match ahead.filter(|row| row.host == host).map(|row| row.id) {
                Some(id) if id.time_us() > list.last_us => break,
                Some(id) if list.spans(id) && !list.omits(id) => {
                    shares_any |= list.lists(id);
                    rows.insert(id);
                }
                _ => {}
            }
        }
        let has_omitted_rows = agreement(&rows, &list)? == Agreement::EarlierHasAll;
        Some(Match { index, has_omitted_rows, found_rows: 0, missed_rows: 0 })
    }
}

#[derive(PartialEq)]
enum Agreement {
    EarlierHasAll,
    LaterHasMore,
}

/// Two exports are of one server if one holds nearly all that the other has in their shared period. The other may have
/// more, as it can have a lower threshold or no filter. `None` for the exports of two servers.
fn agreement(later: &BTreeSet<RowId>, earlier: &RowList) -> Option<Agreement> {
    let first_us = later.first()?.time_us();
    let shared: Vec<&RowId> = later.iter().filter(|&&row| earlier.lists(row)).collect();
    let last_shared_us = shared.last()?.time_us();
    // An export with a limit on its rows can start or end among the rows of one second.
    let is_at_cut = |row: &RowId| first_us > earlier.first_us && [first_us, earlier.last_us].contains(&row.time_us());
    let only_later: Vec<&RowId> = later.iter().filter(|row| !earlier.lists(**row) && !is_at_cut(row)).collect();
    let in_period = earlier.rows_between(first_us, later.last()?.time_us());
    let only_earlier: Vec<&RowId> = in_period.iter().filter(|row| !later.contains(row) && !is_at_cut(row)).collect();
    // A machine and its clone agree up to some row, however many came before it, and then each goes on alone.
    let goes_on_alone =
        |rows: &[&RowId]| rows.iter().filter(|row| row.time_us() >= last_shared_us).count() >= PARTED_ROWS;
    let are_few = |rows: &[&RowId]| 100 * shared.len() >= MIN_SHARED_PERCENT * (shared.len() + rows.len());
    match () {
        () if goes_on_alone(&only_later) && goes_on_alone(&only_earlier) => None,
        () if are_few(&only_later) => Some(Agreement::EarlierHasAll),
        () => are_few(&only_earlier).then_some(Agreement::LaterHasMore),
    }
}
