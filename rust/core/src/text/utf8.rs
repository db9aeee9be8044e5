//! Encoding and decoding UTF-8 that may contain lone surrogates, which the standard library
//! refuses.

use once_cell::race::OnceBox;

use crate::simd::ByteSet;

#[inline(always)]
pub fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

pub fn continuations() -> &'static ByteSet {
    static SET: OnceBox<ByteSet> = OnceBox::new();
    SET.get_or_init(|| Box::new(ByteSet::new(std::array::from_fn(|at| is_continuation(at as u8)))))
}

/// The length of the character that starts with `lead`.
#[inline(always)]
pub fn width(lead: u8) -> usize {
    (lead.leading_ones() as usize).max(1)
}

/// The character at the start of well-formed `bytes`, and its length.
#[inline(always)]
pub fn decode(bytes: &[u8]) -> (u32, usize) {
    let lead = u32::from(bytes[0]);
    let tail = |at: usize| u32::from(bytes[at] & 0x3F);
    match lead {
        ..0x80 => (lead, 1),
        0x80..0xE0 => ((lead & 0x1F) << 6 | tail(1), 2),
        0xE0..0xF0 => ((lead & 0x0F) << 12 | tail(1) << 6 | tail(2), 3),
        0xF0.. => ((lead & 0x07) << 18 | tail(1) << 12 | tail(2) << 6 | tail(3), 4),
    }
}

/// A character's bytes, and how many of them are used.
#[inline]
pub fn encode(code_point: u32) -> ([u8; 4], usize) {
    let lead = |mark: u8, shift: u32| mark | (code_point >> shift) as u8;
    let tail = |shift: u32| 0x80 | (code_point >> shift) as u8 & 0x3F;
    match code_point {
        ..0x80 => ([lead(0, 0), 0, 0, 0], 1),
        0x80..0x800 => ([lead(0xC0, 6), tail(0), 0, 0], 2),
        0x800..0x1_0000 => ([lead(0xE0, 12), tail(6), tail(0), 0], 3),
        0x1_0000.. => ([lead(0xF0, 18), tail(12), tail(6), tail(0)], 4),
    }
}

/// Whether `decode` can read all of the text.
pub fn is_well_formed(mut text: &[u8]) -> bool {
    while let Err(error) = std::str::from_utf8(text) {
        match &text[error.valid_up_to()..] {
            [0xED, 0xA0..=0xBF, 0x80..=0xBF, rest @ ..] => text = rest,
            _ => return false,
        }
    }
    true
}

pub fn first_surrogate(text: &[u8]) -> Option<u32> {
    text.windows(3).find(|bytes| bytes[0] == 0xED && bytes[1] >= 0xA0).map(|bytes| decode(bytes).0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_standard_library_and_keeps_surrogates() {
        for code_point in 0..=0x10_FFFF {
            let (bytes, len) = encode(code_point);
            assert_eq!(decode(&bytes), (code_point, len));
            assert_eq!(width(bytes[0]), len);
            assert!(
                is_well_formed(&bytes[..len])
                    && !is_well_formed(&[&bytes[..len], b"\xC3"].concat())
            );
            match char::from_u32(code_point) {
                Some(character) => assert_eq!(character.to_string().as_bytes(), &bytes[..len]),
                None => assert_eq!(first_surrogate(&bytes), Some(code_point)),
            }
        }
    }

    #[test]
    fn the_first_surrogate_is_found_among_its_valid_neighbours() {
        let text = |code_points: &[u32]| -> Vec<u8> {
            let encoded = code_points.iter().map(|&code_point| encode(code_point));
            encoded.flat_map(|(bytes, len)| bytes.into_iter().take(len)).collect()
        };
        assert_eq!(first_surrogate(&text(&[0x61, 0xD7FF, 0xE000, 0x1_0000])), None);
        assert_eq!(first_surrogate(&text(&[0xD7FF, 0xDFFF, 0xD800])), Some(0xDFFF));
    }

    #[test]
    fn continuation_bytes_are_those_that_start_no_character() {
        let text = "aé中𐐨\u{7F}\u{80}\u{10FFFF}";
        for (at, byte) in text.bytes().enumerate() {
            assert_eq!(continuations().contains(byte), !text.is_char_boundary(at));
        }
    }
}
