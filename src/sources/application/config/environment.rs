//! The documents that apply to one run of an application, and what a key comes to in them.

use super::document::{Document, UNRESOLVED, relaxed};

/// No one chains more placeholders in one value, and a cycle ends here.
const MAX_PLACEHOLDERS: u32 = 32;
/// No setting that we read has a longer value, not even a list of classes.
const MAX_VALUE_BYTES: usize = 16 << 10;
/// No address is longer. The bound keeps placeholders from making a small file take much memory.
const MAX_FILLED_BYTES: usize = 2 << 10;

#[derive(Clone, Copy)]
pub(super) struct Layer<'a> {
    /// The file's name as reports show it.
    pub file: &'a str,
    pub document: &'a Document,
    /// Whether it applies depends on something that no file tells, such as the cloud platform.
    pub is_doubtful: bool,
}

/// A later layer overrides an earlier one.
#[derive(Clone, Default)]
pub(super) struct Environment<'a>(pub Vec<Layer<'a>>);

/// What a key is set to.
#[derive(Clone)]
pub(super) struct Found<'a> {
    /// It has `UNRESOLVED` in place of each part that the files do not tell.
    pub text: String,
    pub file: &'a str,
}

impl<'a> Found<'a> {
    pub fn unknown(file: &'a str) -> Self {
        Self { text: UNRESOLVED.to_owned(), file }
    }

    pub fn is_known(&self) -> bool {
        !self.text.contains(UNRESOLVED) && !self.text.contains("#{")
    }
}

/// The comma-separated items of a text.
pub(super) fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// The length of a placeholder's inside, in which there may be other placeholders.
fn inside_length(text: &str) -> Option<usize> {
    let mut depth = 1;
    text.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    })
}

impl<'a> Environment<'a> {
    /// The value of a key in any of its relaxed spellings, which is how Spring Boot reads its own keys.
    pub fn get(&self, name: &str) -> Option<Found<'a>> {
        self.resolved(name, &|_| true, &mut { MAX_PLACEHOLDERS })
    }

    /// The value of `prefix` and `name`, where only the prefix may have another spelling.
    pub fn get_exact(&self, prefix: &str, name: &str) -> Option<Found<'a>> {
        let whole = format!("{prefix}{name}");
        let exact = self.resolved(&whole, &|spelled| spelled.ends_with(name), &mut { MAX_PLACEHOLDERS })?;
        // Spring can give the key the value of another spelling that overrides it, depending on how each is written.
        let is_overridden = self.get(&whole).is_some_and(|other| other.text != exact.text);
        Some(if is_overridden { Found::unknown(exact.file) } else { exact })
    }

    /// The value of this very spelling, whatever another one is set to.
    pub fn get_spelled(&self, name: &str) -> Option<Found<'a>> {
        self.resolved(name, &|spelled| spelled == name, &mut { MAX_PLACEHOLDERS })
    }

    fn resolved(&self, name: &str, is_spelling: &dyn Fn(&str) -> bool, budget: &mut u32) -> Option<Found<'a>> {
        let key = relaxed(name);
        self.0.iter().rev().find_map(|layer| {
            let spellings = layer.document.spellings(&key).into_iter().flatten();
            let mut texts = spellings.filter(|(spelled, _)| is_spelling(spelled)).map(|(_, text)| text);
            let Some(text) = texts.next() else {
                return layer.document.may_hide(&key).then(|| Found::unknown(layer.file));
            };
            Some(match !layer.is_doubtful && text.len() <= MAX_VALUE_BYTES && texts.all(|other| other == text) {
                true => Found { text: self.filled_in(text, budget), file: layer.file },
                false => Found::unknown(layer.file),
            })
        })
    }

    /// A placeholder's default is not taken: one that no file fills is there for the environment to set.
    fn filled_in(&self, text: &str, budget: &mut u32) -> String {
        let mut filled = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            filled.push_str(before);
            let Some(length) = inside_length(after).filter(|_| *budget > 0) else { return filled + UNRESOLVED };
            *budget -= 1;
            let name = after[..length].split(':').next().unwrap_or_default();
            // Only a name in Spring's canonical form finds the key's other spellings.
            let is_canonical = !name.contains(|letter: char| letter.is_ascii_uppercase() || letter == '_');
            let found = self.resolved(name, &|spelled| is_canonical || spelled == name, budget);
            filled.push_str(found.as_ref().map_or(UNRESOLVED, |found| &found.text));
            if filled.len() > MAX_FILLED_BYTES {
                return UNRESOLVED.to_owned();
            }
            rest = &after[length + 1..];
        }
        filled + rest
    }

    /// The relaxed and the spelled name of every key, those of the overriding layers first.
    pub fn names(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a, '_> {
        self.0.iter().rev().flat_map(|layer| layer.document.entries().map(|(key, spelled, _)| (key, spelled)))
    }

    pub fn has_key_under(&self, relaxed_prefix: &str) -> bool {
        self.0.iter().any(|layer| layer.document.has_key_under(relaxed_prefix))
    }
}
