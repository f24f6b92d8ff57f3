//! What was worked out for the latest statements of a block.

/// A block seldom has two busy statements whose lengths differ by a multiple of this.
const RECENT_TEXTS: usize = 256;

/// Many texts recur letter for letter: prepared statements, each of PostgreSQL's steps, and a driver's own commands.
/// Comparing one with the last of its length costs far less than searching it.
pub struct Recent<'a, T>([Option<(&'a [u8], T)>; RECENT_TEXTS]);

impl<'a, T: Copy> Recent<'a, T> {
    pub fn new() -> Self {
        Self([None; RECENT_TEXTS])
    }

    #[inline(always)]
    pub fn get_or(&mut self, text: &'a [u8], compute: impl FnOnce() -> T) -> T {
        match &mut self.0[text.len() % RECENT_TEXTS] {
            Some((known, value)) if *known == text => *value,
            entry => entry.insert((text, compute())).1,
        }
    }
}
