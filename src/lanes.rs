//! Tests on 16 bytes at once. Logs are full of short fields, for which calling a search routine costs more than the search.

use wide::u8x16;

pub const LANES: usize = 16;

#[derive(Clone, Copy)]
pub struct Lanes(u8x16);

impl Lanes {
    #[inline(always)]
    pub fn new(bytes: &[u8; LANES]) -> Self {
        Self(u8x16::from_array(*bytes))
    }

    /// All ones in each lane that holds `byte`.
    #[inline(always)]
    pub fn is(self, byte: u8) -> u8x16 {
        self.0.simd_eq(u8x16::splat(byte))
    }

    #[inline(always)]
    pub fn within(self, first: u8, last: u8) -> u8x16 {
        let offset = self.0 - u8x16::splat(first);
        offset.min(u8x16::splat(last - first)).simd_eq(offset)
    }

    /// Equal to `shape` once each digit is written as 0.
    #[inline(always)]
    pub fn has_shape(self, shape: Self) -> bool {
        (self.0 - ((self.0 - u8x16::splat(b'0')) & self.within(b'0', b'9'))).simd_eq(shape.0).all()
    }
}

/// A bit for each of the 16 bytes from `at` that passes `test`. Bytes past the end pass none.
#[inline(always)]
pub fn mask_at(text: &[u8], at: usize, test: impl Fn(Lanes) -> u8x16) -> u32 {
    let rest = &text[at..];
    match (rest.first_chunk(), text.last_chunk()) {
        (Some(bytes), _) => test(Lanes::new(bytes)).to_bitmask(),
        (None, Some(last)) => test(Lanes::new(last)).to_bitmask() >> (LANES - rest.len()),
        (None, None) => test(Lanes::new(&padded(rest))).to_bitmask() & ((1 << rest.len()) - 1),
    }
}

#[inline]
fn padded(short: &[u8]) -> [u8; LANES] {
    let mut bytes = [0; LANES];
    bytes[..short.len()].copy_from_slice(short);
    bytes
}

/// The offset of the first byte from `at` on that passes `test`.
#[inline(always)]
pub fn find(text: &[u8], mut at: usize, test: impl Fn(Lanes) -> u8x16) -> Option<usize> {
    while let Some((first, second)) =
        text.get(at..)?.split_first_chunk().and_then(|(first, rest)| Some((first, rest.first_chunk()?)))
    {
        let found = test(Lanes::new(first)).to_bitmask() | test(Lanes::new(second)).to_bitmask() << LANES;
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize);
        }
        at += 2 * LANES;
    }
    while at < text.len() {
        match mask_at(text, at, &test) {
            0 => at += LANES,
            found => return Some(at + found.trailing_zeros() as usize),
        }
    }
    None
}

#[inline(always)]
pub fn find_byte(text: &[u8], byte: u8) -> Option<usize> {
    find(text, 0, |lanes| lanes.is(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_byte_at_every_place_of_every_length() {
        for length in 0..70 {
            for (place, from) in (0..=length).flat_map(|place| (0..=length + 1).map(move |from| (place, from))) {
                let text: Vec<u8> = (0..length).map(|at| u8::from(at != place)).collect();
                assert_eq!(find(&text, from, |lanes| lanes.is(0)), (from..length).contains(&place).then_some(place));
            }
        }
    }
}
