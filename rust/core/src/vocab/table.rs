//! An open-addressing table from small keys to ids.
//!
//! A general hash map keeps keys apart from its control bytes and cannot be
//! asked to prefetch. Here a lookup touches one cache line, and a whole run of
//! lookups is hashed and prefetched before the first is probed.

use std::hash::{BuildHasher, RandomState};

use bytemuck::Zeroable;

use super::NONE;
use crate::simd::prefetch;
use crate::{Result, memory};

/// Lookups prefetched together.
pub(super) const RUN: usize = 64;

#[derive(Clone, Copy, Zeroable)]
#[repr(C, packed(4))]
pub(super) struct Slot<K> {
    pub key: K,
    /// The id plus one, so that zeroed memory is an empty table.
    tag: u32,
}

impl<K: Copy> Slot<K> {
    /// [`NONE`] for an empty slot.
    #[inline(always)]
    pub fn id(self) -> u32 {
        self.tag.wrapping_sub(1)
    }
}

pub(super) trait Key: Copy + Zeroable {
    /// The bits that decide where the key is stored.
    fn hashed_bits(self) -> (u64, u64);
}

pub(super) struct Table<K> {
    slots: Vec<Slot<K>>,
    len: usize,
    seeds: (u64, u64),
}

#[inline(always)]
fn multiply(a: u64, b: u64) -> (u64, u64) {
    let product = u128::from(a) * u128::from(b);
    (product as u64, (product >> 64) as u64)
}

impl<K: Key> Table<K> {
    pub fn with_slots(slots: usize) -> Result<Self> {
        let random = RandomState::new();
        let seeds = (random.hash_one(0), random.hash_one(1));
        Ok(Self { slots: memory::zeroed(slots.max(1))?, len: 0, seeds })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Where a probe for `key` starts. The order of homes is the same at any
    /// size, so growing copies the table front to back.
    #[inline(always)]
    fn home(&self, key: K) -> usize {
        let (a, b) = key.hashed_bits();
        let (low, high) = multiply(a ^ self.seeds.0, b ^ self.seeds.1);
        let hash = (low ^ high).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        multiply(hash, self.slots.len() as u64).1 as usize
    }

    /// Finds the home of `key` and starts loading it.
    #[inline(always)]
    pub fn approach(&self, key: K) -> usize {
        let home = self.home(key);
        prefetch(&self.slots[home]);
        home
    }

    /// The place of the key that `matches`, or else of the empty slot where it
    /// would go, and the id there.
    #[inline(always)]
    pub fn probe(&self, mut at: usize, matches: impl Fn(Slot<K>) -> bool) -> (usize, u32) {
        loop {
            let slot = self.slots[at];
            if matches(slot) | (slot.id() == NONE) {
                return (at, slot.id());
            }
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
    }

    /// Fills the empty slot that `probe` found, within what was reserved.
    #[inline(always)]
    pub fn fill(&mut self, at: usize, key: K, id: u32) {
        self.slots[at] = Slot { key, tag: id + 1 };
        self.len += 1;
    }

    /// Makes room for more keys. Homes found before this are void.
    #[inline(always)]
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        if (self.len + more) * 8 < self.slots.len() * 5 { Ok(()) } else { self.grow(more) }
    }

    #[cold]
    fn grow(&mut self, more: usize) -> Result<()> {
        // Memory is nothing to a small table, and collisions cost it the most.
        let factor = if self.slots.len() < 1 << 17 { 4 } else { 2 };
        let size = (self.slots.len() * factor).max(2 * (self.len + more));
        let mut old = std::mem::replace(&mut self.slots, memory::zeroed(size)?);
        for slot in compact(&mut old) {
            let (at, _) = self.probe(self.home(slot.key), |_| false);
            self.slots[at] = *slot;
        }
        Ok(())
    }

    /// The filled slots, in no particular order.
    pub fn into_slots(mut self) -> Vec<Slot<K>> {
        compact(&mut self.slots);
        self.slots.truncate(self.len);
        self.slots.shrink_to_fit();
        self.slots
    }
}

/// Moves the filled slots to the front.
fn compact<K: Copy>(slots: &mut [Slot<K>]) -> &[Slot<K>] {
    let mut filled = 0;
    for at in 0..slots.len() {
        let slot = slots[at];
        slots[filled] = slot;
        filled += usize::from(slot.id() != NONE);
    }
    &slots[..filled]
}

/// A gram's key: the id of all but its last word, then the id of that word.
pub(super) type Gram = u64;

#[inline(always)]
pub(super) fn gram(prefix: u32, last: u32) -> Gram {
    u64::from(prefix) << 32 | u64::from(last)
}

#[inline(always)]
pub(super) fn gram_parts(gram: Gram) -> (u32, u32) {
    ((gram >> 32) as u32, gram as u32)
}

impl Key for Gram {
    #[inline(always)]
    fn hashed_bits(self) -> (u64, u64) {
        (self, 0)
    }
}

impl Table<Gram> {
    pub fn find_all(&self, grams: &[Gram], ids: &mut [u32]) {
        let mut homes = [0; RUN];
        for (grams, ids) in grams.chunks(RUN).zip(ids.chunks_mut(RUN)) {
            homes.iter_mut().zip(grams).for_each(|(home, &gram)| *home = self.approach(gram));
            for ((&gram, id), &home) in grams.iter().zip(ids).zip(&homes) {
                *id = self.probe(home, |slot| { slot.key } == gram).1;
            }
        }
    }

    /// Like `find_all`, but the new gram at position `i` is given `new_id(i)`.
    #[inline(always)]
    pub fn intern_all(
        &mut self,
        grams: &[Gram],
        ids: &mut [u32],
        mut new_id: impl FnMut(usize) -> u32,
    ) -> Result<()> {
        let mut homes = [0; RUN];
        for (run, (grams, ids)) in grams.chunks(RUN).zip(ids.chunks_mut(RUN)).enumerate() {
            self.reserve(grams.len())?;
            homes.iter_mut().zip(grams).for_each(|(home, &gram)| *home = self.approach(gram));
            for (offset, ((&gram, id), &home)) in grams.iter().zip(ids).zip(&homes).enumerate() {
                let at;
                (at, *id) = self.probe(home, |slot| { slot.key } == gram);
                if *id == NONE {
                    *id = new_id(run * RUN + offset);
                    self.fill(at, gram, *id);
                }
            }
        }
        Ok(())
    }
}
