//! Finds any of many phrases in one pass over a text.

use regex::bytes::Regex;

use crate::sources::application::byte_pattern;

pub struct Phrases<T> {
    pub pattern: Regex,
    meanings: Vec<(&'static str, T)>,
}

impl<T: Copy> Phrases<T> {
    pub fn new(meanings: impl IntoIterator<Item = (&'static str, T)>) -> Self {
        let meanings = Vec::from_iter(meanings);
        let escaped: Vec<String> = meanings.iter().map(|(phrase, _)| regex::escape(phrase)).collect();
        Self { pattern: byte_pattern(&escaped.join("|")), meanings }
    }

    /// The meaning of each phrase that the text has, in the order of the list.
    pub fn meanings_in(&self, text: &str) -> Vec<T> {
        let index_of = |found: &[u8]| self.meanings.iter().position(|(phrase, _)| phrase.as_bytes() == found);
        let mut indexes: Vec<usize> =
            self.pattern.find_iter(text.as_bytes()).filter_map(|found| index_of(found.as_bytes())).collect();
        indexes.sort_unstable();
        indexes.dedup();
        indexes.into_iter().map(|index| self.meanings[index].1).collect()
    }
}
