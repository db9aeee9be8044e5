//! What is kept of a text, and the rule that says whether two texts are near-copies.
//!
//! A signature has a sketch of the letters and one of their trigrams. One more letter or trigram
//! flips exactly one bit, so the bits in which two texts differ give a lower bound on the edits
//! between them, at any length.

use bytemuck::{Pod, Zeroable};

use crate::bits::{self, GROUP};
use crate::hashing::hash_bytes;

/// The number of low bits of a key that hash the exact text. The others hash only its letters.
pub(super) const EXACT_BITS: u32 = 24;
pub(super) const TRIGRAM_BITS: usize = 256;

/// Replacing a letter removes three trigrams and adds three. Swapping two changes eight.
const TRIGRAMS_PER_EDIT: u32 = 7;

/// The further letters that may differ where numbers differ too, as in a code like "ref 3".
const CODE_LETTERS: u32 = 2;

/// The value of `numbers` that stands for several texts with different numbers.
const MIXED_NUMBERS: u16 = u16::MAX;

/// Letters are counted in this many SIMD lanes.
const LANES: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Signature {
    pub(super) key: u64,
    pub(super) outline: Outline,
    pub(super) trigrams: [u64; TRIGRAM_BITS / 64],
}

/// The part of a signature that rules out nearly all pairs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Outline {
    /// The count of each of 32 classes of letters, modulo four and in Gray code.
    letters: u64,
    length: u32,
    /// A checksum of the digits.
    numbers: u16,
    allowed_edits: u16,
}

/// How many letters may differ in a text that has `length` of them. A sentence is allowed only two,
/// because three can be a word such as "not".
fn allowed_edits(length: usize) -> u16 {
    match length {
        ..8 => 0,
        8..12 => 1,
        _ => (2 + length / 80).min(6) as u16,
    }
}

pub(super) fn key(letters_hash: u64, exact_text: &[u8]) -> u64 {
    letters_hash << EXACT_BITS | hash_bytes(exact_text) >> (64 - EXACT_BITS)
}

/// The sketches of a text that is being read, which has one byte for each letter.
pub(super) struct Sketches {
    /// The low and the high bits of the counts of letters, for each lane.
    letters: [[u32; LANES]; 2],
    /// The number of trigrams with each hash, which wraps around.
    trigrams: [u8; TRIGRAM_BITS],
}

impl Sketches {
    pub fn new() -> Self {
        Self { letters: [[0; LANES]; 2], trigrams: [0; TRIGRAM_BITS] }
    }

    /// Adds the letters of one block and the trigrams that start in it. The text has `left` letters
    /// from the block's start, and any bytes after those are ignored.
    #[inline(always)]
    pub fn add(&mut self, block: &[u8; GROUP + 3], left: usize) {
        // Each word gets the hashes of four trigrams, from four loads that are a byte apart.
        let (mut hashes, count) = ([0_u32; GROUP / 4], left.min(GROUP) as u32);
        for shift in 0..4 {
            let words = block[shift..shift + GROUP].as_chunks().0;
            for (four, &word) in hashes.iter_mut().zip(words) {
                let trigram = u32::from_le_bytes(word) & 0xFF_FFFF;
                *four |= trigram.wrapping_mul(0x9E37_79B1) >> 24 << (8 * shift);
            }
        }
        let hashes = std::hint::black_box(hashes.map(u32::to_le_bytes));
        let [mut lows, mut highs] = self.letters;
        for first in (0..GROUP).step_by(LANES) {
            for lane in 0..LANES {
                let bit = u32::from(((first + lane) as u32) < count) << (block[first + lane] % 32);
                highs[lane] ^= lows[lane] & bit;
                lows[lane] ^= bit;
            }
        }
        self.letters = [lows, highs];
        for &hash in &hashes.as_flattened()[..left.saturating_sub(2).min(GROUP)] {
            let count = &mut self.trigrams[usize::from(hash)];
            *count = count.wrapping_add(1);
        }
    }

    #[inline(always)]
    fn letter_sketch(&self) -> u64 {
        let (mut low, mut high) = (0, 0);
        for (lane_low, lane_high) in self.letters[0].into_iter().zip(self.letters[1]) {
            (low, high) = (low ^ lane_low, high ^ lane_high ^ low & lane_low);
        }
        u64::from(high) << 32 | u64::from(high ^ low)
    }

    /// The counts' parities would be all zeros for a text that says everything twice. So each count
    /// is written in Gray code, in which a step flips one bit, and its bits go to different places.
    #[inline(always)]
    fn trigram_sketch(&self) -> [u64; TRIGRAM_BITS / GROUP] {
        const PLACES_APART: usize = 24;
        let mut codes = [0; 2 * TRIGRAM_BITS];
        for (at, &count) in self.trigrams.iter().enumerate() {
            (codes[at], codes[at + TRIGRAM_BITS]) = (count ^ count >> 1, count ^ count >> 1);
        }
        let mut flags = [[0; GROUP]; TRIGRAM_BITS / GROUP];
        for bit in 0..8 {
            for (flag, code) in
                flags.as_flattened_mut().iter_mut().zip(&codes[bit * PLACES_APART..])
            {
                *flag ^= code >> bit & 1;
            }
        }
        flags.each_ref().map(bits::mask)
    }

    /// `weight` is the number of letters that the text counts as, which sets how many may differ.
    #[inline(always)]
    pub fn finish(&self, key: u64, length: usize, weight: usize, numbers: u8) -> Signature {
        let outline = Outline {
            letters: self.letter_sketch(),
            length: length as u32,
            numbers: numbers.into(),
            allowed_edits: allowed_edits(weight),
        };
        Signature { key, outline, trigrams: self.trigram_sketch() }
    }
}

impl Outline {
    /// Makes this stand also for a text that has the same letters.
    pub fn include(&mut self, other: Self) {
        if self.numbers != other.numbers {
            self.numbers = MIXED_NUMBERS;
        }
    }

    pub fn allows_edits(self) -> bool {
        self.allowed_edits > 0
    }

    #[inline(always)]
    fn edits_allowed_with(self, other: Self) -> u32 {
        self.allowed_edits.max(other.allowed_edits).into()
    }

    /// Whether few enough letters were added, and few enough removed. The sketches give the sum of
    /// those two numbers, and the lengths give their difference.
    #[inline(always)]
    pub fn is_near(self, other: Self) -> bool {
        let sum = (self.letters ^ other.letters).count_ones();
        let difference = self.length.abs_diff(other.length);
        let numbers_differ = (self.numbers != other.numbers) | (self.numbers == MIXED_NUMBERS);
        let allowed = self.edits_allowed_with(other) + CODE_LETTERS * u32::from(numbers_differ);
        sum.saturating_add(difference) <= 2 * allowed
    }
}

impl Signature {
    /// The number of `u64`s in a signature.
    pub const WIDTH: usize = size_of::<Self>() / 8;

    /// Whether the letters are in nearly the same order. Short texts must also share a good part of
    /// their trigrams.
    #[inline(always)]
    pub(super) fn has_near_trigrams(&self, other: &Self) -> bool {
        let (mut differing, mut total) = (0, 0);
        for (own, others) in self.trigrams.iter().zip(&other.trigrams) {
            differing += (own ^ others).count_ones();
            total += own.count_ones() + others.count_ones();
        }
        differing <= TRIGRAMS_PER_EDIT * self.outline.edits_allowed_with(other.outline)
            && 5 * differing <= 2 * total
    }

    /// The 64 bits of the trigram sketch that start at bit `first`, going round at its end.
    #[inline(always)]
    pub(super) fn trigrams_from(&self, first: usize) -> u64 {
        let word = |at: usize| u128::from(self.trigrams[at % self.trigrams.len()]);
        ((word(first / 64) << 64 | word(first / 64 + 1)) << (first % 64) >> 64) as u64
    }
}
