//! The normal numbers of NumPy's `RandomState`: Marsaglia's polar method on a Mersenne twister.

use crate::{Error, Result};

const WORDS: usize = 624;
const SHIFT: usize = 397;
/// The most pairs that are drawn at once.
const BATCH: usize = 64;

/// The generator's whole state, as NumPy gives it and takes it back.
pub struct Normals {
    words: [u32; WORDS],
    /// The number of words that have been used.
    used: usize,
    /// The second of a pair, if only the first has been asked for.
    spare: Option<f64>,
}

impl Normals {
    pub fn new(words: &[u32], used: usize, spare: Option<f64>) -> Result<Self> {
        match words.try_into() {
            Ok(words) if used <= WORDS => Ok(Self { words, used, spare }),
            _ => Err(Error::invalid("That is not the state of a Mersenne twister.")),
        }
    }

    pub fn state(&self) -> (&[u32], usize, Option<f64>) {
        (&self.words, self.used, self.spare)
    }

    #[inline(always)]
    pub(super) fn fill(&mut self, numbers: &mut [f64]) {
        let Some(first) = numbers.first_mut() else { return };
        let taken = self.spare.take().map(|spare| *first = spare).is_some();
        let (pairs, last) = numbers[usize::from(taken)..].as_chunks_mut();
        for pairs in pairs.chunks_mut(BATCH) {
            self.fill_pairs(pairs);
        }
        if let [last] = last {
            let mut pair = [[0.0; 2]];
            self.fill_pairs(&mut pair);
            (*last, self.spare) = (pair[0][0], Some(pair[0][1]));
        }
    }

    #[inline(always)]
    fn fill_pairs(&mut self, pairs: &mut [[f64; 2]]) {
        let (mut words, mut kept) = ([[0; 4]; BATCH], 0);
        // Each turn draws no more points than are missing, so no word is drawn in vain.
        while kept < pairs.len() {
            let words = &mut words[..pairs.len() - kept];
            self.fill_words(words.as_flattened_mut());
            for &[a, b, c, d] in &*words {
                let [x, y] = [coordinate(a, b), coordinate(c, d)];
                let square = x * x + y * y;
                // A point outside the circle is overwritten, as a branch would be mispredicted.
                pairs[kept] = [y, x];
                kept += usize::from((square < 1.0) & (square != 0.0));
            }
        }
        for [y, x] in pairs {
            let square = *x * *x + *y * *y;
            let scale = (-2.0 * square.ln() / square).sqrt();
            (*y, *x) = (scale * *y, scale * *x);
        }
    }

    #[inline(always)]
    fn fill_words(&mut self, mut words: &mut [u32]) {
        while !words.is_empty() {
            if self.used == WORDS {
                self.twist();
            }
            let (now, later) = words.split_at_mut(words.len().min(WORDS - self.used));
            now.copy_from_slice(&self.words[self.used..][..now.len()]);
            for word in &mut *now {
                *word ^= *word >> 11;
                *word ^= (*word << 7) & 0x9d2c_5680;
                *word ^= (*word << 15) & 0xefc6_0000;
                *word ^= *word >> 18;
            }
            (self.used, words) = (self.used + now.len(), later);
        }
    }

    #[inline(always)]
    fn twist(&mut self) {
        let words = &mut self.words;
        let mixed = |word: u32, next: u32| {
            (((word & 0x8000_0000) | (next & 0x7fff_ffff)) >> 1) ^ ((next & 1) * 0x9908_b0df)
        };
        for at in 0..WORDS - SHIFT {
            words[at] = words[at + SHIFT] ^ mixed(words[at], words[at + 1]);
        }
        for at in WORDS - SHIFT..WORDS - 1 {
            words[at] = words[at + SHIFT - WORDS] ^ mixed(words[at], words[at + 1]);
        }
        words[WORDS - 1] = words[SHIFT - 1] ^ mixed(words[WORDS - 1], words[0]);
        self.used = 0;
    }
}

/// A number from -1 to 1, made of 53 of the two words' bits.
#[inline(always)]
fn coordinate(high: u32, low: u32) -> f64 {
    ((i64::from(high >> 5) << 26) | i64::from(low >> 6)) as f64 * f64::EPSILON - 1.0
}
