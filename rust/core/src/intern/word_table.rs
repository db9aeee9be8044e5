//! A hash table that gives ids to words. A short word is stored in its slot, so finding it takes
//! one memory access.
//!
//! Words must not contain the byte `0xFF`, which never occurs in UTF-8.

use std::hash::BuildHasher;

use bytemuck::{cast, cast_slice};
use foldhash::quality::RandomState;

use super::hash_table::{KeyBatches, Slot, Table};
use super::{NONE, PADDING, Span, StringList, check_length};
use crate::memory::{self, Scratch};
use crate::simd::{KEY_BATCH, KEY_BYTES, Key, KeyBatch, Simd};
use crate::{Result, bits};

/// The longest word that fits in a slot.
///
/// A short word's key is its bytes inverted, so that none is zero, followed by zeros. A long word's
/// key is a zero byte, seven bytes of hash, and its index among the long words.
pub const SHORT: usize = KEY_BYTES;

#[inline(always)]
fn is_long(key: Key) -> bool {
    key[0] as u8 == 0 && key[0] != 0
}

/// Converts a stored key to the form that is looked up. A long word's index becomes [`NONE`], so
/// the first probe never matches it and its full text always gets compared.
#[inline(always)]
fn lookup_key(key: Key) -> Key {
    [key[0], key[1], if is_long(key) { NONE } else { key[2] }, 0]
}

impl Slot<4> {
    /// Returns the word's index among the table's long words, or `None` if it is short.
    #[inline(always)]
    pub fn long_number(self) -> Option<usize> {
        is_long(self.key()).then_some(self.key()[2] as usize)
    }

    /// A short word's bytes, each plus one, followed by zeros.
    #[inline(always)]
    pub fn raised_bytes(self) -> [u8; 16] {
        cast::<_, [u8; 16]>(self.key()).map(u8::wrapping_neg)
    }
}

pub struct WordTable {
    table: Table<4>,
    long_words: StringList,
    long_hasher: RandomState,
}

impl WordTable {
    pub fn new() -> Result<Self> {
        Self::with_slots(0)
    }

    fn with_slots(slots: usize) -> Result<Self> {
        let table = Table::with_slots(slots)?;
        Ok(Self { table, long_words: StringList::default(), long_hasher: RandomState::default() })
    }

    /// A table in which word `i` has the id `id_of(i)`.
    pub fn from_words(words: &StringList, id_of: impl Fn(usize) -> u32) -> Result<Self> {
        // In a sparse table, most lookups end at the first slot, whether they hit or miss.
        let mut table = Self::with_slots((words.len() * 16).min(words.len() * 3 + 8192))?;
        let (mut text, mut spans) = (Scratch::default(), Scratch::default());
        // Short words are the common ones in any language, so they go in first and get their own
        // buckets.
        let mut order: Vec<u32> = memory::with_capacity(words.len())?;
        for lengths in [0..=4, 5..=7, 8..=usize::MAX] {
            order.extend(
                (0..words.len() as u32)
                    .filter(|&at| lengths.contains(&words.get(at as usize).len())),
            );
        }
        for batch in order.chunks(KEY_BATCH) {
            text.clear();
            spans.clear();
            for word in batch.iter().map(|&at| words.get(at as usize)) {
                check_length(text.len() + word.len())?;
                spans.push(Span::new(text.len(), text.len() + word.len()))?;
                text.extend(word)?;
            }
            text.spare(PADDING)?;
            let new_id = |at: usize| id_of(batch[at] as usize);
            table.intern_all(
                text.with_spare(),
                &spans,
                &mut [0; KEY_BATCH],
                Simd::best(),
                new_id,
            )?;
        }
        Ok(table)
    }

    pub(crate) fn len(&self) -> usize {
        self.table.len()
    }

    pub(crate) fn long_len(&self) -> usize {
        self.long_words.len()
    }

    pub(crate) fn into_parts(self) -> (Vec<Slot<4>>, StringList) {
        (self.table.into_slots(), self.long_words)
    }

    #[inline(never)]
    fn start(&self, text: &[u8], words: &[Span], batch: &mut KeyBatch, simd: Simd) {
        for at in bits::ones(simd.word_keys(text, cast_slice(words), batch)) {
            let hash = self.long_hasher.hash_one(words[at].of(text));
            batch.keys[at] = lookup_key([(hash as u32 | 1) << 8, (hash >> 32) as u32, 0, 0]);
        }
        self.table.hash_keys(batch, words.len(), simd);
    }

    #[inline(always)]
    fn probe(&self, text: &[u8], word: Span, key: Key, bucket: u32) -> (usize, u32) {
        if word.len as usize <= SHORT {
            return self.table.probe(bucket, |slot| slot.has(key));
        }
        self.table.probe(bucket, |slot| {
            let [first, second, number, _] = slot.key();
            [first, second] == key[..2] && self.long_words.get(number as usize) == word.of(text)
        })
    }

    /// Writes each word's id, or [`NONE`].
    pub fn find_all(&self, text: &[u8], words: &[Span], ids: &mut [u32], simd: Simd) {
        let mut batches = KeyBatches::new(words.len());
        while let Some((place, batch)) =
            batches.next(|at, batch| self.start(text, &words[at], batch, simd))
        {
            let (words, ids) = (&words[place.clone()], &mut ids[place]);
            let probed = self.table.probe_first(batch, ids, simd);
            for at in
                bits::ones(self.table.probe_next(batch, probed.differ & !probed.are_empty, ids))
            {
                ids[at] = self.probe(text, words[at], batch.keys[at], batch.buckets[at]).1;
            }
        }
    }

    /// Like `find_all`, but the new word at position `i` is given `new_id(i)`.
    pub fn intern_all(
        &mut self,
        text: &[u8],
        words: &[Span],
        ids: &mut [u32],
        simd: Simd,
        mut new_id: impl FnMut(usize) -> u32,
    ) -> Result<()> {
        self.table.reserve(words.len(), lookup_key)?;
        let mut batches = KeyBatches::new(words.len());
        while let Some((place, batch)) =
            batches.next(|at, batch| self.start(text, &words[at], batch, simd))
        {
            let (first, words, ids) = (place.start, &words[place.clone()], &mut ids[place]);
            let probed = self.table.probe_first(batch, ids, simd);
            let missing = self.table.probe_next(batch, probed.differ & !probed.are_empty, ids);
            for at in bits::ones(missing | probed.are_empty) {
                let slot;
                (slot, ids[at]) = self.probe(text, words[at], batch.keys[at], batch.buckets[at]);
                if ids[at] == NONE {
                    ids[at] = new_id(first + at);
                    self.insert(slot, batch.keys[at], words[at].of(text), ids[at])?;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn insert(&mut self, at: usize, mut key: Key, word: &[u8], id: u32) -> Result<()> {
        if word.len() > SHORT {
            key[2] = self.long_words.len() as u32;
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
