//! Keeps sums that grow with the time that a log covers in a tenth of their memory, while other servers are read.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A higher level saves little on lists of numbers, and takes longer.
const ZSTD_LEVEL: i32 = 1;

/// Sums to which those of a later log can be added.
pub trait Packable: Clone + Default + Serialize + DeserializeOwned {
    fn append(&mut self, later: Self);
}

/// Nothing is packed until `pack` is called, so a single server's log pays nothing.
#[derive(Default)]
pub struct Packed<T> {
    /// These are in the order in which they were added, and `open` comes after them.
    pieces: Vec<Box<[u8]>>,
    piece_bytes: usize,
    open: Option<T>,
}

impl<T> From<T> for Packed<T> {
    fn from(sums: T) -> Self {
        Self { pieces: Vec::new(), piece_bytes: 0, open: Some(sums) }
    }
}

fn encoded(sums: &impl Packable) -> Box<[u8]> {
    let bytes = postcard::to_stdvec(sums).expect("the sums hold only numbers, lists and maps");
    zstd::bulk::compress(&bytes, ZSTD_LEVEL).expect("any bytes can be compressed").into()
}

fn decoded<T: Packable>(piece: &[u8]) -> T {
    let bytes = zstd::decode_all(piece).expect("this process compressed the piece");
    postcard::from_bytes(&bytes).expect("this process encoded the piece")
}

impl<T: Packable> Packed<T> {
    /// This unpacks anew at each call.
    pub fn get(&self) -> Cow<'_, T> {
        if let (Some(sums), []) = (&self.open, &self.pieces[..]) {
            return Cow::Borrowed(sums);
        }
        let mut parts = self.pieces.iter().map(|piece| decoded::<T>(piece)).chain(self.open.clone());
        let mut sums = parts.next().unwrap_or_default();
        parts.for_each(|later| sums.append(later));
        Cow::Owned(sums)
    }

    /// The sums that were added last, and are not packed.
    pub fn open(&mut self) -> &mut T {
        self.open.get_or_insert_default()
    }

    pub fn pack(&mut self) {
        if let Some(sums) = self.open.take() {
            self.push(encoded(&sums));
        }
    }

    /// Joining the pieces whenever their bytes have doubled keeps both the memory and the work in proportion.
    fn push(&mut self, piece: Box<[u8]>) {
        self.piece_bytes += piece.len();
        self.pieces.push(piece);
        if self.piece_bytes > 2 * self.pieces[0].len() {
            let joined = encoded(&*self.get());
            self.piece_bytes = joined.len();
            self.pieces = vec![joined];
        }
    }

    pub fn append(&mut self, later: Self) {
        for piece in later.pieces {
            self.pack();
            self.push(piece);
        }
        match (&mut self.open, later.open) {
            (Some(sums), Some(more)) => sums.append(more),
            (None, more) => self.open = more,
            (Some(_), None) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    impl Packable for Vec<u64> {
        fn append(&mut self, later: Self) {
            self.extend(later);
        }
    }

    proptest! {
        #[test]
        fn packing_at_any_moment_keeps_every_value_in_its_order(steps: Vec<(Vec<u64>, bool, bool)>) {
            let mut all = Packed::<Vec<u64>>::default();
            for (values, packs_later, packs_all) in &steps {
                let mut later = Packed::from(values.clone());
                packs_later.then(|| later.pack());
                all.append(later);
                packs_all.then(|| all.pack());
            }
            prop_assert_eq!(all.get().into_owned(), Vec::from_iter(steps.into_iter().flat_map(|(values, ..)| values)));
        }
    }
}
