//! How far each log has been read. A log is known by its text, so renaming or compressing it changes nothing.
//!
//! The logs of a machine and its clone start alike. So a bookmark fits a log only if the last bytes read are there too,
//! and it is of no use in another server's folder while its log is still where it was.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::KEPT_DAYS;
use super::exports::Exports;
use super::place::{InputPlace, may_share_server};
use crate::input::{Extent, Probe, ReadExtent, Source, StoredText};
use crate::sources::slow_log::parse::SavedCarry;

/// The bookmarks that may be a log's are found by this much of its start.
pub const HEAD_BYTES: usize = 1 << 16;

/// A file that mixes several logs is read once for each, and has a bookmark for each. This is a part of the state's format.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Share {
    /// A snapshot, a database's log, or the first engine's part of one.
    #[default]
    Whole,
    SecondEngine,
    Applications,
}

impl Share {
    fn is_whole(&self) -> bool {
        *self == Self::Whole
    }
}

/// This is a part of the state's format.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Bookmark {
    head_bytes: usize,
    head_hash: u64,
    /// It counts the bytes of a native log, and the entries of a log in an envelope.
    read_bytes: u64,
    /// State 1 has none for a log that was compressed or in an envelope.
    tail_hash: Option<u64>,
    /// The offset at which the tail ends, where that is not `read_bytes`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tail_end: Option<u64>,
    /// State 1 has none, so its bookmarks serve in any folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    place: Option<InputPlace>,
    /// The text is only the start of the log that `read_bytes` was taken from, so the bookmark fits no longer text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_partial_copy: bool,
    #[serde(default, skip_serializing_if = "Share::is_whole")]
    share: Share,
    /// Days since the epoch.
    last_met_day: i64,
    carry: SavedCarry,
    /// This run has found the log at its place.
    #[serde(skip)]
    is_met: bool,
    /// The file in which this run has found the log, if it can be opened again.
    #[serde(skip)]
    file: Option<StoredText>,
}

impl Bookmark {
    fn tail_end(&self) -> u64 {
        self.tail_end.unwrap_or(self.read_bytes)
    }

    fn extent(&self) -> Option<Extent> {
        self.tail_hash.map(|tail_hash| Extent { bytes: self.tail_end(), tail_hash })
    }

    /// State 1 has no shares. There, only a database's log has left a count of its lines.
    fn is_for(&self, share: Share) -> bool {
        self.share == share || (share == Share::Applications && self.place.is_none() && self.carry.lines == 0)
    }

    fn may_be_at(&self, place: &InputPlace) -> bool {
        self.place.as_ref().is_none_or(|known| may_share_server(&known.folder, &place.folder))
    }

    /// Whether the probed text holds all that was read.
    fn fits(&self, probe: &Probe) -> bool {
        match self.extent() {
            Some(extent) if self.is_partial_copy => probe.whole == Some(extent),
            Some(extent) => probe.has(extent),
            None => true,
        }
    }
}

/// Reads the list of state 1, or the object of state 2. An untagged enum could not read the carry's numeric keys.
struct EitherVersion;

impl<'de> Visitor<'de> for EitherVersion {
    type Value = Bookmarks;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("bookmarks")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Bookmarks, A::Error> {
        let marks = Vec::deserialize(SeqAccessDeserializer::new(list))?;
        Ok(Bookmarks { marks, is_from_version_1: true, ..Bookmarks::default() })
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<Bookmarks, A::Error> {
        #[derive(Deserialize)]
        struct Version2 {
            marks: Vec<Bookmark>,
            exports: Exports,
        }
        let Version2 { marks, exports } = Version2::deserialize(MapAccessDeserializer::new(object))?;
        Ok(Bookmarks { marks, exports, ..Bookmarks::default() })
    }
}

impl<'de> Deserialize<'de> for Bookmarks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EitherVersion)
    }
}

#[derive(Default, Serialize)]
pub struct Bookmarks {
    marks: Vec<Bookmark>,
    pub exports: Exports,
    #[serde(skip)]
    is_from_version_1: bool,
    #[serde(skip)]
    today: i64,
    /// The indexes in `marks`, by `head_bytes` and `head_hash`, so that a log is not compared with every other.
    #[serde(skip)]
    by_head: BTreeMap<(usize, u64), Vec<usize>>,
    /// The place of the input that is being read.
    #[serde(skip)]
    place: InputPlace,
    #[serde(skip)]
    share: Share,
}

/// A log that is being read, and its bookmark if it has one.
pub struct ResumePoint {
    head: Vec<u8>,
    /// The bookmark as it was before this log met it, with its index.
    mark: Option<(usize, Bookmark)>,
    /// The whole text, if it goes no further than the bookmarks that were compared with it.
    whole: Option<Extent>,
    is_partial_copy: bool,
    streamed: ReadExtent,
    file: Option<StoredText>,
}

impl ResumePoint {
    pub fn read_bytes(&self) -> u64 {
        self.mark.as_ref().map_or(0, |(_, mark)| mark.read_bytes)
    }

    pub fn carry(&self) -> SavedCarry {
        self.mark.as_ref().map(|(_, mark)| mark.carry.clone()).unwrap_or_default()
    }

    /// The text ends before the place where the earlier reading did.
    pub fn is_shorter(&self) -> bool {
        self.is_partial_copy
    }

    /// The text goes on after the place where the earlier reading ended.
    pub fn has_grown(&self) -> bool {
        self.mark.as_ref().and_then(|(_, mark)| mark.extent()).is_some_and(|extent| self.whole != Some(extent))
    }

    /// Gives the bookmark up, so that the log counts as unread.
    pub fn start_over(&mut self) {
        self.mark = None;
        self.is_partial_copy = false;
    }

    /// How far the text is known once `read_bytes` of it have been read.
    fn extent(&self, read_bytes: u64, text: Option<&Source>) -> Extent {
        let streamed = self.streamed.get();
        let whole = self.whole.filter(|whole| whole.bytes >= streamed.bytes);
        text.and_then(|text| text.plain_extent(read_bytes)).or(whole).unwrap_or(streamed)
    }
}

impl Bookmarks {
    pub fn start_run(&mut self, now: jiff::Timestamp) {
        self.today = now.as_second() / 86_400;
        self.exports.today = self.today;
        for (index, mark) in self.marks.iter().enumerate() {
            self.by_head.entry((mark.head_bytes, mark.head_hash)).or_default().push(index);
        }
    }

    /// Comes after `start_run`, with the time of each server's last record, and its folder if that is known.
    pub fn migrate<'a>(&mut self, servers: impl Iterator<Item = (Option<&'a [String]>, i64)>) {
        // State 1 has no tail for an export, nor for a compressed log.
        if self.is_from_version_1 && self.marks.iter().any(|mark| mark.tail_hash.is_none()) {
            let folder_of = |names| InputPlace::new(names, "").folder;
            self.exports.add_last_records(servers.map(|(folder, time_us)| (folder.map(folder_of), time_us)).collect());
        }
    }

    /// Comes after the reading, so that logs which are still there are kept however long no run was made.
    pub fn forget_the_gone(&mut self) {
        self.marks.retain(|mark| mark.last_met_day >= self.today - KEPT_DAYS);
        self.exports.shrink();
    }

    /// The files at these places must be read first, so that a newcomer does not take the bookmark of one of them.
    pub fn known_places(&self) -> BTreeSet<InputPlace> {
        self.marks.iter().filter_map(|mark| mark.place.clone()).collect()
    }

    /// Comes before the `resume_point` of each input.
    pub fn start_input(&mut self, place: InputPlace, share: Share) {
        self.place = place;
        self.share = share;
    }

    pub fn resume_point(&mut self, source: &mut Source) -> ResumePoint {
        let head = source.peek(HEAD_BYTES).to_vec();
        let mut candidates = self.with_head(&head);
        candidates.retain(|&index| self.marks[index].is_for(self.share));
        candidates.retain(|&index| self.marks[index].may_be_at(&self.place) || !self.marks[index].is_met);
        let probe = source.probe(candidates.iter().map(|&index| self.marks[index].tail_end()));
        let fitting: Vec<usize> = candidates.iter().copied().filter(|&index| self.marks[index].fits(&probe)).collect();
        let furthest = fitting.iter().copied().max_by_key(|&index| {
            let mark = &self.marks[index];
            (mark.read_bytes, mark.place.as_ref() == Some(&self.place), mark.place.is_some(), mark.tail_end())
        });
        let is_all_read = |whole| furthest.is_some_and(|index| self.marks[index].extent() == Some(whole));
        let is_known = furthest.is_some_and(|index| self.marks[index].head_bytes == HEAD_BYTES);
        let longer = probe
            .whole
            .filter(|&whole| !is_all_read(whole))
            .and_then(|whole| self.longer(&candidates, whole, is_known));
        let mark = longer.or(furthest).map(|index| (index, self.marks[index].clone()));
        if let Some((index, _)) = mark {
            self.marks[index].last_met_day = self.today;
        }
        let file = source.stored.clone();
        for index in fitting {
            let mark = &mut self.marks[index];
            if mark.may_be_at(&self.place) && !std::mem::replace(&mut mark.is_met, true) {
                mark.file.clone_from(&file);
            }
        }
        ResumePoint {
            head,
            mark,
            whole: probe.whole,
            is_partial_copy: longer.is_some(),
            streamed: source.followed(),
            file,
        }
    }

    /// The bookmarks whose head is a start of `head`. One pass over it gives the hash at every length.
    fn with_head(&self, head: &[u8]) -> Vec<usize> {
        let mut found = Vec::new();
        let mut hasher = Xxh3Default::new();
        let mut hashed_bytes = 0;
        while let Some((&(head_bytes, _), _)) = self.by_head.range((hashed_bytes + 1, 0)..).next()
            && head_bytes <= head.len()
        {
            hasher.update(&head[hashed_bytes..head_bytes]);
            hashed_bytes = head_bytes;
            found.extend(self.by_head.get(&(head_bytes, hasher.digest())).into_iter().flatten());
        }
        found
    }

    /// The bookmark of a longer log whose start is all that `whole` holds, as in an older copy of it.
    ///
    /// The longer log's file tells, if this run has met it. Otherwise only a file of the same name is taken for a copy,
    /// and only if it has no bookmark that makes it `is_known` as a log that has grown.
    fn longer(&self, candidates: &[usize], whole: Extent, is_known: bool) -> Option<usize> {
        let has_no_places = candidates.iter().all(|&index| self.marks[index].place.is_none());
        let starts_with_whole = |mark: &Bookmark| match (&mark.file, &mark.place) {
            (Some(file), _) => file.probe(&[whole.bytes]).has(whole),
            (None, _) if is_known => false,
            (None, Some(place)) => mark.may_be_at(&self.place) && place.series == self.place.series,
            (None, None) => has_no_places,
        };
        candidates.iter().copied().find(|&index| {
            let mark = &self.marks[index];
            mark.extent().is_some_and(|extent| extent.bytes > whole.bytes) && starts_with_whole(mark)
        })
    }

    /// `text` is the log from its start, where it can be read again at any offset.
    pub fn advance(
        &mut self,
        resume_point: ResumePoint,
        new_bytes: u64,
        is_native: bool,
        text: Option<&Source>,
        carry: SavedCarry,
    ) {
        let read_bytes = resume_point.read_bytes().saturating_add(new_bytes);
        let is_unproven_copy = |(_, old): &(usize, Bookmark)| old.place.is_none() && old.file.is_none();
        if read_bytes == 0 || (resume_point.is_partial_copy && resume_point.mark.as_ref().is_some_and(is_unproven_copy))
        {
            return;
        }
        let head = &resume_point.head[..if is_native {
            read_bytes.min(resume_point.head.len() as u64) as usize
        } else {
            resume_point.head.len()
        }];
        let extent = resume_point.extent(read_bytes, text);
        let mark = Bookmark {
            head_bytes: head.len(),
            head_hash: xxh3_64(head),
            read_bytes,
            tail_hash: Some(extent.tail_hash),
            tail_end: Some(extent.bytes).filter(|&end| end != read_bytes),
            place: Some(self.place.clone()),
            is_partial_copy: resume_point.is_partial_copy
                || resume_point.mark.as_ref().is_some_and(|(_, old)| old.is_partial_copy),
            share: self.share,
            last_met_day: self.today,
            carry: if new_bytes == 0 { resume_point.carry() } else { carry },
            is_met: true,
            file: resume_point.file,
        };
        let Some((index, old)) = resume_point.mark else { return self.add(mark) };
        if old.tail_hash.is_none() {
            // Without a tail, the old bookmark would go on fitting every log that starts like this one.
            self.marks[index] =
                Bookmark { head_bytes: old.head_bytes, head_hash: old.head_hash, place: None, ..mark.clone() };
        }
        // The old bookmark stays if it may be a whole file's too: another one of this run, or one with only a banner.
        let is_needed = resume_point.is_partial_copy || (old.is_met && old.extent() != mark.extent());
        if old.place == mark.place && old.head_bytes == mark.head_bytes && !is_needed {
            self.marks[index] = mark;
        } else {
            self.add(mark);
        }
    }

    fn add(&mut self, mark: Bookmark) {
        self.by_head.entry((mark.head_bytes, mark.head_hash)).or_default().push(self.marks.len());
        self.marks.push(mark);
    }
}
