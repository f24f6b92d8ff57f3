//! Lines and numbers, as every format reads them.

use std::num::NonZeroUsize;

use nom::IResult;

use crate::simd::find_byte;

pub type Parsed<'a, T> = IResult<&'a [u8], T, ()>;

/// The first line without its ending, and what follows that ending.
#[inline(always)]
pub fn split_line(text: &[u8]) -> (&[u8], &[u8]) {
    split_at_feed(text, find_byte(text, b'\n'))
}

#[inline(always)]
fn split_at_feed(text: &[u8], feed: Option<usize>) -> (&[u8], &[u8]) {
    let (line, rest) = feed.map_or((text, &text[text.len()..]), |end| (&text[..end], &text[end + 1..]));
    (line.strip_suffix(b"\r").unwrap_or(line), rest)
}

/// Each line with its offset.
pub fn lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut cursor = Cursor::new(text);
    std::iter::from_fn(move || (!cursor.rest.is_empty()).then(|| (text.len() - cursor.rest.len(), cursor.take_line())))
}

/// Without the NULs that a crash or copytruncate leaves, or the byte order mark of a file that was appended.
#[inline]
pub fn without_padding(mut line: &[u8]) -> &[u8] {
    while let [0, rest @ ..] | [0xEF, 0xBB, 0xBF, rest @ ..] = line {
        line = rest;
    }
    line
}

/// Blank, or an empty row as a spreadsheet saves it.
pub fn is_blank(line: &[u8]) -> bool {
    without_padding(line).iter().all(|byte| byte.is_ascii_whitespace() || b",;\"".contains(byte))
}

/// Walks a block and counts its line feeds.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a [u8],
    pub line: u64,
}

impl<'a> Cursor<'a> {
    pub fn new(block: &'a [u8]) -> Self {
        Self { rest: block, line: 0 }
    }

    #[inline(always)]
    pub fn take_line(&mut self) -> &'a [u8] {
        self.take_line_to(find_byte(self.rest, b'\n'))
    }

    /// Quicker for a line of hundreds of bytes, as it can use the processor's widest registers.
    #[inline(always)]
    pub fn take_long_line(&mut self) -> &'a [u8] {
        self.take_line_to(memchr::memchr(b'\n', self.rest))
    }

    #[inline(always)]
    fn take_line_to(&mut self, feed: Option<usize>) -> &'a [u8] {
        let (line, rest) = split_at_feed(self.rest, feed);
        self.line += u64::from(feed.is_some());
        self.rest = rest;
        line
    }

    /// Moves on to the next line, from a parser that has read this one up to `rest`. Returns what it left unread.
    #[inline(always)]
    pub fn finish_line(&mut self, rest: &'a [u8]) -> &'a [u8] {
        if let [b'\n', next @ ..] = rest {
            self.rest = next;
            self.line += 1;
            return b"";
        }
        self.rest = rest;
        self.take_line()
    }

    /// The text from `start` to here, without blank space at its end.
    #[inline]
    pub fn since(&self, start: &'a [u8]) -> &'a [u8] {
        start[..start.len() - self.rest.len()].trim_ascii_end()
    }
}

/// The digits that eight bytes start with. One 64-bit word holds them, and three multiplications read them.
#[derive(Clone, Copy)]
struct Digits {
    values: u64,
    count: usize,
}

impl Digits {
    #[inline(always)]
    fn of(input: &[u8]) -> Option<Self> {
        const ONES: u64 = 0x0101_0101_0101_0101;
        let values = u64::from_le_bytes(*input.first_chunk()?) ^ (ONES * u64::from(b'0'));
        // A carry from one byte can only spoil those after a byte that is no digit.
        let not_digits = (values.wrapping_add(ONES * (0x80 - 10)) | values) & (ONES * 0x80);
        Some(Self { values, count: not_digits.trailing_zeros() as usize / 8 })
    }

    /// There must be at least one.
    #[inline(always)]
    fn value(self) -> u64 {
        let digits = self.values << (8 * (8 - self.count));
        let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
        fours.wrapping_mul(10_000 << 32 | 1) >> 32
    }
}

/// Digits. A number too large for 64 bits reads as the largest that fits.
#[inline(always)]
pub fn integer(input: &[u8]) -> Parsed<'_, u64> {
    match Digits::of(input) {
        Some(digits @ Digits { count: 1..8, .. }) => Ok((&input[digits.count..], digits.value())),
        _ => any_integer(input).map(|(length, value)| (&input[length.get()..], value)).ok_or(nom::Err::Error(())),
    }
}

/// The length and the value.
#[cold]
#[inline(never)]
fn any_integer(input: &[u8]) -> Option<(NonZeroUsize, u64)> {
    const MAX_SAFE_DIGITS: usize = 19;
    let mut value = 0_u64;
    let mut length = 0;
    while let Some(digit @ b'0'..=b'9') = input.get(length) {
        value = value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        length += 1;
    }
    Some((NonZeroUsize::new(length)?, if length <= MAX_SAFE_DIGITS { value } else { u64::MAX }))
}

/// The digits after a decimal point, in units of `10^-PLACES`.
#[inline(always)]
pub fn fraction<const PLACES: usize>(input: &[u8]) -> (&[u8], u64) {
    // Servers write exactly that many digits.
    let (length, value) = match Digits::of(input) {
        Some(digits) if digits.count == PLACES => (PLACES, Digits { count: PLACES, ..digits }.value()),
        _ => uneven_fraction::<PLACES>(input),
    };
    (&input[length..], value)
}

/// The length and the value.
#[cold]
#[inline(never)]
fn uneven_fraction<const PLACES: usize>(input: &[u8]) -> (usize, u64) {
    let digits = &input[..input.iter().take_while(|byte| byte.is_ascii_digit()).count()];
    let digit = |position: usize| digits.get(position).map_or(0, |digit| u64::from(digit - b'0'));
    (digits.len(), (0..PLACES).fold(0, |value, position| value * 10 + digit(position)))
}

/// A decimal number in units of `10^-PLACES`: 6 places turn seconds into microseconds, 3 do so for milliseconds.
#[inline(always)]
pub fn decimal<const PLACES: usize>(input: &[u8]) -> Parsed<'_, u64> {
    // Nearly every duration has one whole digit, which needs no search for the point and cannot overflow.
    if let [whole @ b'0'..=b'9', b'.', digits @ ..] = input {
        let (rest, part) = fraction::<PLACES>(digits);
        return Ok((rest, u64::from(whole - b'0') * 10_u64.pow(PLACES as u32) + part));
    }
    let (rest, whole) = integer(input)?;
    let (rest, part) = if let [b'.', digits @ ..] = rest { fraction::<PLACES>(digits) } else { (rest, 0) };
    Ok((rest, whole.saturating_mul(10_u64.pow(PLACES as u32)).saturating_add(part)))
}

#[inline]
pub fn skip_spaces(mut input: &[u8]) -> &[u8] {
    while let [b' ', rest @ ..] = input {
        input = rest;
    }
    input
}

/// The value that `parser` reads at the start of `input`.
pub fn leading<'a, T>(parser: impl Fn(&'a [u8]) -> Parsed<'a, T>, input: &'a [u8]) -> Option<T> {
    parser(input).ok().map(|(_, value)| value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_of_every_length_end_at_any_other_byte() {
        for length in 1..=19 {
            let digits = &"9081726354908172635"[..length];
            for next in (0..=u8::MAX).filter(|byte| !byte.is_ascii_digit()) {
                let text = [digits.as_bytes(), &[next], b"12345678"].concat();
                assert_eq!(integer(&text), Ok((&text[length..], digits.parse().unwrap())));
            }
        }
    }

    #[test]
    fn decimals_are_exact_with_any_number_of_places() {
        for (text, expected) in [
            ("2.909876  Lock", 2_909_876),
            ("0.999999  ", 999_999),
            ("2.5 and more", 2_500_000),
            ("2", 2_000_000),
            ("0.000001999 ", 1),
        ] {
            assert_eq!(leading(decimal::<6>, text.as_bytes()), Some(expected), "{text}");
        }
        assert_eq!(leading(decimal::<3>, b"812.094 ms  execute"), Some(812_094));
        assert_eq!(leading(decimal::<6>, b"99999999999999999999.0"), Some(u64::MAX));
    }
}
