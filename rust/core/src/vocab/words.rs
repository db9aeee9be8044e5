//! A table from words to ids, in which a short word is its own key.
//!
//! Words never contain the byte `0xFF`, as no UTF-8 does.

use std::hash::BuildHasher;

use bytemuck::Zeroable;
use foldhash::quality::RandomState;

use super::table::{Key, RUN, Slot, Table};
use super::{NONE, Strings};
use crate::Result;
use crate::memory::Scratch;
use crate::text::{LOW_BYTES, PADDING, Span, check_length};

/// The longest word that fits in a slot.
pub(super) const SHORT: usize = 12;

/// A short word has its bytes inverted, so none is zero, and zeros after them.
/// A long word has a zero byte and a hash in `front`, and its number in `back`.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, packed(4))]
pub(super) struct WordKey {
    front: u64,
    back: u32,
}

impl WordKey {
    /// Which of the table's long words this is.
    #[inline(always)]
    pub fn long_number(self) -> Option<usize> {
        (self.front as u8 == 0 && self.front != 0).then_some(self.back as usize)
    }

    /// A short word's bytes followed by zeros, and its length.
    pub fn short_word(self) -> ([u8; 16], usize) {
        let inverted = u128::from(self.back) << 64 | u128::from(self.front);
        let len = 16 - inverted.leading_zeros() as usize / 8;
        ((!inverted & LOW_BYTES[len]).to_le_bytes(), len)
    }
}

impl Key for WordKey {
    #[inline(always)]
    fn hashed_bits(self) -> (u64, u64) {
        (self.front, if self.front as u8 == 0 { 0 } else { self.back.into() })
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
        for first in (0..words.len()).step_by(RUN) {
            text.clear();
            spans.clear();
            for word in (first..words.len().min(first + RUN)).map(|index| words.get(index)) {
                check_length(text.len() + word.len())?;
                spans.push(Span::new(text.len(), text.len() + word.len()))?;
                text.extend(word)?;
            }
            text.spare(PADDING)?;
            table.intern_all(text.with_spare(), &spans, &mut [0; RUN], |at| id_of(first + at))?;
        }
        Ok(table)
    }

    pub(super) fn len(&self) -> usize {
        self.table.len()
    }

    pub(super) fn into_parts(self) -> (Vec<Slot<WordKey>>, Strings) {
        (self.table.into_slots(), self.long_words)
    }

    /// Makes the keys of a run of words, and starts loading their slots.
    #[inline(always)]
    fn approach(&self, text: &[u8], words: &[Span], keys: &mut [(WordKey, u32); RUN]) {
        for (&word, place) in words.iter().zip(keys) {
            let key = if word.len as usize <= SHORT {
                let inverted =
                    !u128::from_le_bytes(word.front(text)) & LOW_BYTES[word.len as usize];
                WordKey { front: inverted as u64, back: (inverted >> 64) as u32 }
            } else {
                self.long_key(word.of(text))
            };
            *place = (key, self.table.approach(key) as u32);
        }
    }

    #[inline(never)]
    fn long_key(&self, word: &[u8]) -> WordKey {
        WordKey { front: (self.long_hasher.hash_one(word) | 1) << 8, back: 0 }
    }

    #[inline(always)]
    fn probe(&self, text: &[u8], word: Span, (key, home): (WordKey, u32)) -> (usize, u32) {
        if word.len as usize > SHORT {
            return self.probe_long(word.of(text), key, home as usize);
        }
        self.table.probe(home as usize, |slot| {
            (slot.key.front ^ key.front) | u64::from(slot.key.back ^ key.back) == 0
        })
    }

    #[inline(never)]
    fn probe_long(&self, word: &[u8], key: WordKey, home: usize) -> (usize, u32) {
        self.table.probe(home, |slot| {
            slot.key.front == key.front && self.long_words.get(slot.key.back as usize) == word
        })
    }

    /// Writes each word's id, or [`NONE`].
    pub fn find_all(&self, text: &[u8], words: &[Span], ids: &mut [u32]) {
        let mut keys = Zeroable::zeroed();
        for (words, ids) in words.chunks(RUN).zip(ids.chunks_mut(RUN)) {
            self.approach(text, words, &mut keys);
            for ((&word, id), &key) in words.iter().zip(ids).zip(&keys) {
                *id = self.probe(text, word, key).1;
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
        mut new_id: impl FnMut(usize) -> u32,
    ) -> Result<()> {
        let mut keys = Zeroable::zeroed();
        for (run, (words, ids)) in words.chunks(RUN).zip(ids.chunks_mut(RUN)).enumerate() {
            self.table.reserve(words.len())?;
            self.approach(text, words, &mut keys);
            for (offset, ((&word, id), &key)) in words.iter().zip(ids).zip(&keys).enumerate() {
                let at;
                (at, *id) = self.probe(text, word, key);
                if *id == NONE {
                    *id = new_id(run * RUN + offset);
                    self.insert(at, key.0, word.of(text), *id)?;
                }
            }
        }
        Ok(())
    }

    fn insert(&mut self, at: usize, mut key: WordKey, word: &[u8], id: u32) -> Result<()> {
        if word.len() > SHORT {
            key.back = self.long_words.len() as u32;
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

        let (mut table, mut ids) = (WordTable::new().unwrap(), vec![0; words.len()]);
        table.find_all(&text, &words, &mut ids);
        assert!(ids.iter().all(|&id| id == NONE));
        table.intern_all(&text, &words, &mut ids, |at| at as u32).unwrap();
        assert_eq!(ids, expected);
        ids.fill(0);
        table.find_all(&text, &words, &mut ids);
        assert_eq!(ids, expected);
    }
}
