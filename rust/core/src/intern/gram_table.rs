//! A hash table that gives ids to n-grams, each of which is known by a pair of ids.

use super::NONE;
use super::hash_table::{KeyBatches, Slot, Table};
use crate::simd::{KeyBatch, Simd};
use crate::{Result, bits};

/// An n-gram's key: the id of all but its last word, and then the id of that word.
pub type Gram = u64;

#[inline(always)]
pub fn gram(prefix: u32, last: u32) -> Gram {
    u64::from(prefix) << 32 | u64::from(last)
}

#[inline(always)]
pub fn gram_parts(gram: Gram) -> (u32, u32) {
    ((gram >> 32) as u32, gram as u32)
}

impl Slot<3> {
    #[inline(always)]
    pub fn gram(self) -> Gram {
        gram(self.key()[1], self.key()[0])
    }
}

pub struct GramTable(Table<3>);

impl GramTable {
    pub fn with_slots(slots: usize) -> Result<Self> {
        Table::with_slots(slots).map(Self)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn into_slots(self) -> Vec<Slot<3>> {
        self.0.into_slots()
    }

    #[inline(always)]
    fn start(&self, grams: &[Gram], batch: &mut KeyBatch, simd: Simd) {
        for (key, &gram) in batch.keys.iter_mut().zip(grams) {
            key[..2].copy_from_slice(&[gram as u32, (gram >> 32) as u32]);
        }
        self.0.hash_keys(batch, grams.len(), simd);
    }

    /// Writes each gram's id, or [`NONE`].
    pub fn find_all(&self, grams: &[Gram], ids: &mut [u32], simd: Simd) {
        let mut batches = KeyBatches::new(grams.len());
        while let Some((place, batch)) =
            batches.next(|place, batch| self.start(&grams[place], batch, simd))
        {
            let ids = &mut ids[place];
            let probed = self.0.probe_first(batch, ids, simd);
            for at in bits::ones(probed.differ & !probed.are_empty) {
                ids[at] = self.0.probe(batch.buckets[at] + 1, |slot| slot.has(batch.keys[at])).1;
            }
        }
    }

    /// Like `find_all`, but the new gram at position `i` is given `new_id(i)`.
    pub fn intern_all(
        &mut self,
        grams: &[Gram],
        ids: &mut [u32],
        simd: Simd,
        mut new_id: impl FnMut(usize) -> u32,
    ) -> Result<()> {
        self.0.reserve(grams.len(), |key| key)?;
        let mut batches = KeyBatches::new(grams.len());
        while let Some((place, batch)) =
            batches.next(|place, batch| self.start(&grams[place], batch, simd))
        {
            let (first, ids) = (place.start, &mut ids[place]);
            let probed = self.0.probe_first(batch, ids, simd);
            let missing = self.0.probe_next(batch, probed.differ & !probed.are_empty, ids);
            for at in bits::ones(missing | probed.are_empty) {
                let slot;
                (slot, ids[at]) = self.0.probe(batch.buckets[at], |slot| slot.has(batch.keys[at]));
                if ids[at] == NONE {
                    ids[at] = new_id(first + at);
                    self.0.fill(slot, batch.keys[at], ids[at]);
                }
            }
        }
        Ok(())
    }
}
