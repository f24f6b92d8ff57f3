//! Tests on 16 bytes at once. Logs are full of short fields, for which calling a search routine costs more than the search.

use std::num::NonZeroU32;

use wide::{bytemuck, i8x16, u8x16};

const LANES: usize = 16;
const WIDE: usize = 64;

#[derive(Clone, Copy)]
pub struct Lanes(u8x16);

impl Lanes {
    #[inline(always)]
    fn new(bytes: &[u8; LANES]) -> Self {
        Self(u8x16::from_array(*bytes))
    }

    /// All ones in each lane that holds `byte`.
    #[inline(always)]
    pub fn is(self, byte: u8) -> u8x16 {
        self.0.simd_eq(u8x16::splat(byte))
    }

    #[inline(always)]
    pub fn within(self, first: u8, last: u8) -> u8x16 {
        // Only signed bytes compare in one instruction, so the range is moved to the lowest of those.
        let moved: i8x16 = bytemuck::cast(self.0 - u8x16::splat(first ^ 0x80));
        bytemuck::cast(moved.simd_lt(i8x16::splat(i8::MIN.wrapping_add_unsigned(last - first + 1))))
    }

    #[inline(always)]
    fn has_shape(self, shape: Self) -> bool {
        (self.0 - ((self.0 - u8x16::splat(b'0')) & self.within(b'0', b'9'))).simd_eq(shape.0).all()
    }
}

/// A bit for each of the 16 bytes from `at` that passes `test`. Bytes past the end pass none.
#[inline(always)]
fn mask_at(text: &[u8], at: usize, test: impl Fn(Lanes) -> u8x16) -> u32 {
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
    while let Some(bytes) = text.get(at..)?.first_chunk() {
        match test(Lanes::new(bytes)).to_bitmask() {
            0 => at += LANES,
            found => return Some(at + found.trailing_zeros() as usize),
        }
    }
    let found = NonZeroU32::new(mask_at(text, at, &test))?;
    Some(at + found.trailing_zeros() as usize)
}

/// As `mask_at`, for 64 bytes.
#[inline(always)]
fn wide_mask_at(text: &[u8], at: usize, test: impl Fn(Lanes) -> u8x16) -> u64 {
    let of = |bytes: &[u8; WIDE]| {
        (0..)
            .zip(bytes.as_chunks().0)
            .fold(0, |mask, (part, lanes)| mask | u64::from(test(Lanes::new(lanes)).to_bitmask()) << (part * LANES))
    };
    match (text[at..].first_chunk(), text.last_chunk()) {
        (Some(bytes), _) => of(bytes),
        (None, Some(last)) => of(last) >> (at + WIDE - text.len()),
        (None, None) => (at..text.len())
            .step_by(LANES)
            .fold(0, |mask, part| mask | u64::from(mask_at(text, part, &test)) << (part - at)),
    }
}

/// Finds the bytes that pass one test, at rising offsets. Those that lie close together cost one test of the text.
#[derive(Default)]
pub struct Finder {
    /// `mask` has a bit for each of the 64 bytes before this.
    end: usize,
    mask: u64,
}

impl Finder {
    #[inline(always)]
    pub fn next(&mut self, text: &[u8], mut at: usize, test: impl Fn(Lanes) -> u8x16) -> Option<usize> {
        if at < self.end {
            match self.mask >> (at + WIDE - self.end) {
                0 => at = self.end,
                found => return Some(at + found.trailing_zeros() as usize),
            }
        }
        while at < text.len() {
            self.mask = wide_mask_at(text, at, &test);
            self.end = at + WIDE;
            if self.mask != 0 {
                return Some(at + self.mask.trailing_zeros() as usize);
            }
            at = self.end;
        }
        None
    }
}

/// The offsets of all the bytes that pass `test`.
#[inline(always)]
pub fn positions(text: &[u8], test: impl Fn(Lanes) -> u8x16) -> impl Iterator<Item = usize> {
    let mut start = 0;
    let mut mask = wide_mask_at(text, 0, &test);
    std::iter::from_fn(
        #[inline(always)]
        move || {
            while mask == 0 {
                start = Some(start + WIDE).filter(|&next| next < text.len())?;
                mask = wide_mask_at(text, start, &test);
            }
            let found = start + mask.trailing_zeros() as usize;
            mask &= mask - 1;
            Some(found)
        },
    )
}

#[inline(always)]
pub fn find_byte(text: &[u8], byte: u8) -> Option<usize> {
    Finder::default().next(text, 0, move |lanes| lanes.is(byte))
}

#[inline]
pub fn without_digit(byte: u8) -> u8 {
    if byte.is_ascii_digit() { b'0' } else { byte }
}

/// Whether `text` equals `shape` once each digit is written as 0.
#[inline(always)]
pub fn has_shape(text: &[u8], shape: &[u8]) -> bool {
    let agree = |text: &[u8; LANES], shape: &[u8; LANES]| Lanes::new(text).has_shape(Lanes::new(shape));
    match (text.last_chunk(), shape.last_chunk()) {
        _ if text.len() != shape.len() => false,
        (Some(text_end), Some(shape_end)) => {
            agree(text_end, shape_end)
                && text.as_chunks().0.iter().zip(shape.as_chunks().0).all(|(text, shape)| agree(text, shape))
        }
        _ => text.iter().copied().map(without_digit).eq(shape.iter().copied()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_byte_at_every_place_of_every_length() {
        for length in 0..140 {
            for (position, from) in (0..=length).flat_map(|position| (0..=length + 1).map(move |from| (position, from)))
            {
                let text: Vec<u8> = (0..length).map(|at| u8::from(at != position)).collect();
                let expected = (from..length).contains(&position).then_some(position);
                let mut finder = Finder::default();
                assert_eq!(find(&text, from, |lanes| lanes.is(0)), expected);
                assert_eq!(finder.next(&text, 0, |lanes| lanes.is(0)), (position < length).then_some(position));
                assert_eq!(finder.next(&text, from.max(position.min(length)), |lanes| lanes.is(0)), expected);
            }
        }
    }
}
