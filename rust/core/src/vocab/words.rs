//! A table from words to ids, in which a short word is its own key.
//!
//! Words never contain the byte `0xFF`, as no UTF-8 does.

use std::hash::BuildHasher;

use bytemuck::{Zeroable, cast};
use foldhash::quality::RandomState;

use super::table::{Key, Lookups, RUN, Slot, Table};
use super::{NONE, Strings};
use crate::memory::{self, Scratch};
use crate::simd::Simd;
use crate::text::{LOW_BYTES, PADDING, Span, check_length};
use crate::{Result, bits};

/// The longest word that fits in a slot.
pub(super) const SHORT: usize = 12;

/// A short word has its bytes inverted, so none is zero, and zeros after them.
/// A long word has a zero byte and a hash, and in the last four bytes its number.
#[derive(Clone, Copy, Zeroable)]
#[repr(transparent)]
pub(super) struct WordKey([u32; 3]);

impl WordKey {
    /// Which of the table's long words this is.
    #[inline(always)]
    pub fn long_number(self) -> Option<usize> {
        (self.0[0] as u8 == 0 && self.0[0] != 0).then_some(self.0[2] as usize)
    }

    /// A short word's bytes, each plus one, followed by zeros.
    #[inline(always)]
    pub fn raised_bytes(self) -> [u8; 16] {
        let inverted: [u8; 16] = cast([self.0[0], self.0[1], self.0[2], 0]);
        inverted.map(u8::wrapping_neg)
    }
}

impl Key for WordKey {
    #[inline(always)]
    fn hashed_bits(self) -> [u32; 3] {
        let [first, second, back] = self.0;
        [first, second, if first as u8 == 0 { 0 } else { back }]
    }

    #[inline(always)]
    fn differs(self, other: Self) -> bool {
        let ([a, b, c], [x, y, z]) = (self.0, other.0);
        (a ^ x) | (b ^ y) | (c ^ z) != 0
    }
}

pub struct WordTable {
    table: Table<WordKey>,
    long_words: Strings,
    long_hasher: RandomState,
}

impl WordTable {
    pub fn new() -> Result<Self> {
        Self::with_slots(0)
    }

    fn with_slots(slots: usize) -> Result<Self> {
        let table = Table::with_slots(slots)?;
        Ok(Self { table, long_words: Strings::default(), long_hasher: RandomState::default() })
    }

    /// A table in which word `i` has the id `id_of(i)`.
    pub fn from_words(words: &Strings, id_of: impl Fn(usize) -> u32) -> Result<Self> {
        // A sparse table settles most lookups at the first slot, hit or miss.
        let mut table = Self::with_slots((words.len() * 16).min(words.len() * 3 + 8192))?;
        let (mut text, mut spans) = (Scratch::default(), Scratch::default());
        // Short words are the common ones in any language, so they get the first slots.
        let mut order: Vec<u32> = memory::with_capacity(words.len())?;
        for lengths in [0..=4, 5..=7, 8..=usize::MAX] {
            order.extend(
                (0..words.len() as u32)
                    .filter(|&at| lengths.contains(&words.get(at as usize).len())),
            );
        }
        for run in order.chunks(RUN) {
            text.clear();
            spans.clear();
            for word in run.iter().map(|&at| words.get(at as usize)) {
                check_length(text.len() + word.len())?;
                spans.push(Span::new(text.len(), text.len() + word.len()))?;
                text.extend(word)?;
            }
            text.spare(PADDING)?;
            let new_id = |at: usize| id_of(run[at] as usize);
            table.intern_all(text.with_spare(), &spans, &mut [0; RUN], Simd::best(), new_id)?;
        }
        Ok(table)
    }

    pub(super) fn len(&self) -> usize {
        self.table.len()
    }

    pub(super) fn long_len(&self) -> usize {
        self.long_words.len()
    }

    pub(super) fn into_parts(self) -> (Vec<Slot<WordKey>>, Strings) {
        (self.table.into_slots(), self.long_words)
    }

    /// [`Table::try_homes`] for a run of words.
    #[inline(always)]
    fn try_run(
        &self,
        text: &[u8],
        words: &[Span],
        lookups: &mut Lookups<WordKey>,
        ids: &mut [u32],
        will_fill: bool,
        simd: Simd,
    ) -> u64 {
        simd.run(
            #[inline(always)]
            || {
                let mut are_long = [0; RUN];
                for (is_long, word) in are_long.iter_mut().zip(words) {
                    *is_long = (word.len as usize > SHORT).into();
                }
                for (at, &word) in words.iter().take(RUN).enumerate() {
                    // A long word's key is replaced below, so any mask will do.
                    let mask: [u32; 4] = cast(LOW_BYTES[word.len as usize % 16].to_le_bytes());
                    let front: [u32; 4] = cast(word.front(text));
                    let [first, second, third, zero] =
                        std::array::from_fn(|at| !front[at] & mask[at]);
                    lookups.set(at, WordKey([first, second, third]), zero);
                }
                for at in bits::ones(bits::mask(&are_long)) {
                    let hash = self.long_hasher.hash_one(words[at].of(text));
                    // No long word has this number, so its home alone never finds it.
                    lookups.set(
                        at,
                        WordKey([(hash as u32 | 1) << 8, (hash >> 32) as u32, NONE]),
                        0,
                    );
                }
                self.table.try_homes(lookups, ids, will_fill)
            },
        )
    }

    #[inline(always)]
    fn probe(&self, text: &[u8], word: Span, key: WordKey, home: usize) -> (usize, u32) {
        if word.len as usize <= SHORT {
            return self.table.probe(home, |slot| !slot.key.differs(key));
        }
        self.table.probe(home, |slot| {
            let [first, second, number] = slot.key.0;
            [first, second] == key.0[..2] && self.long_words.get(number as usize) == word.of(text)
        })
    }

    /// Writes each word's id, or [`NONE`].
    pub fn find_all(&self, text: &[u8], words: &[Span], ids: &mut [u32], simd: Simd) {
        let mut lookups = Lookups::zeroed();
        for (words, ids) in words.chunks(RUN).zip(ids[..words.len()].chunks_mut(RUN)) {
            let open = self.try_run(text, words, &mut lookups, ids, false, simd);
            for (at, key, home) in lookups.open(open) {
                ids[at] = self.probe(text, words[at], key, home).1;
            }
        }
    }

    /// Like `find_all`, but the new word at position `i` is given `new_id(i)`.
    #[inline(always)]
    pub fn intern_all(
        &mut self,
        text: &[u8],
        words: &[Span],
        ids: &mut [u32],
        simd: Simd,
        mut new_id: impl FnMut(usize) -> u32,
    ) -> Result<()> {
        let mut lookups = Lookups::zeroed();
        let runs = words.chunks(RUN).zip(ids[..words.len()].chunks_mut(RUN));
        for (run, (words, ids)) in runs.enumerate() {
            self.table.reserve(words.len())?;
            let open = self.try_run(text, words, &mut lookups, ids, true, simd);
            for (at, key, home) in lookups.open(open) {
                let place;
                (place, ids[at]) = self.probe(text, words[at], key, home);
                if ids[at] == NONE {
                    ids[at] = new_id(run * RUN + at);
                    self.insert(place, key, words[at].of(text), ids[at])?;
                }
            }
        }
        Ok(())
    }

    fn insert(&mut self, at: usize, mut key: WordKey, word: &[u8], id: u32) -> Result<()> {
        if word.len() > SHORT {
            key.0[2] = self.long_words.len() as u32;
            self.long_words.push(word)?;
        }
        self.table.fill(at, key, id);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn interning_agrees_with_a_hash_map() {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut text, mut words) = (Vec::new(), Vec::new());
        for _ in 0..50_000 {
            let start = text.len();
            let len = random.usize(..18);
            text.extend((0..len).map(|_| if random.bool() { b'a' } else { 0 }));
            words.push(Span::new(start, text.len()));
        }
        text.extend([b'a'; PADDING]);
        let mut first_seen = HashMap::new();
        let expected: Vec<u32> = (0..)
            .zip(&words)
            .map(|(at, word)| *first_seen.entry(word.of(&text)).or_insert(at))
            .collect();

        for simd in Simd::available() {
            let (mut table, mut ids) = (WordTable::new().unwrap(), vec![0; words.len()]);
            table.find_all(&text, &words, &mut ids, simd);
            assert!(ids.iter().all(|&id| id == NONE));
            table.intern_all(&text, &words, &mut ids, simd, |at| at as u32).unwrap();
            assert_eq!(ids, expected);
            ids.fill(0);
            table.find_all(&text, &words, &mut ids, Simd::best());
            assert_eq!(ids, expected);
        }
    }
}
