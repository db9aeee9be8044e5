//! An open-addressing hash table from small keys to ids, with linear probing.
//!
//! A general hash map looks up one key at a time. This one hashes, loads and compares a whole batch
//! of keys with no branch to mispredict, and loads one batch while it compares another. Only the
//! few keys that are not in their *bucket*, the slot that they hash to, are then probed one by one.

use std::hash::{BuildHasher, RandomState};
use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::NONE;
use crate::simd::{FirstProbe, KEY_BATCH, Key, KeyBatch, KeyHasher, Simd, prefetch_at};
use crate::{Result, bits, memory};

/// A bucket's number must fit a `u32`. The largest possible vocabulary fills half of this.
const MOST_SLOTS: usize = u32::MAX as usize;

const SLOTS_IN_CACHE: usize = 1 << 16;

/// A slot holds `W - 1` words of a key, and then its id plus one, so that zeroed memory is an empty
/// table.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Slot<const W: usize>([u32; W]);

impl<const W: usize> Slot<W> {
    /// Returns [`NONE`] for an empty slot.
    #[inline(always)]
    pub fn id(self) -> u32 {
        self.0[W - 1].wrapping_sub(1)
    }

    #[inline(always)]
    pub fn key(self) -> Key {
        std::array::from_fn(|at| if at < W - 1 { self.0[at] } else { 0 })
    }

    #[inline(always)]
    pub fn has(self, key: Key) -> bool {
        (0..W - 1).fold(0, |bits, at| bits | (self.0[at] ^ key[at])) == 0
    }
}

/// Splits lookups into batches. Each batch is started one turn before it is handed out, so that its
/// slots have time to reach the cache.
pub struct KeyBatches {
    both: [Option<KeyBatch>; 2],
    next: usize,
    len: usize,
}

impl KeyBatches {
    #[inline(always)]
    pub fn new(len: usize) -> Self {
        Self { both: [None, None], next: 0, len }
    }

    /// Returns the next batch and its range among the lookups. `start` fills in the batch for a
    /// range.
    #[inline(always)]
    pub fn next(
        &mut self,
        start: impl Fn(Range<usize>, &mut KeyBatch),
    ) -> Option<(Range<usize>, &KeyBatch)> {
        let (number, len) = (self.next, self.len);
        let place = |number: usize| number * KEY_BATCH..len.min((number + 1) * KEY_BATCH);
        for ahead in number + usize::from(number > 0)..(number + 2).min(len.div_ceil(KEY_BATCH)) {
            start(place(ahead), self.both[ahead % 2].get_or_insert_with(KeyBatch::zeroed));
        }
        self.next += 1;
        self.both[number % 2]
            .as_ref()
            .filter(|_| number * KEY_BATCH < len)
            .map(|batch| (place(number), batch))
    }
}

pub struct Table<const W: usize> {
    /// The last two slots are no key's bucket, so that loads just after a bucket stay in bounds.
    slots: Vec<Slot<W>>,
    len: usize,
    hasher: KeyHasher,
}

impl<const W: usize> Table<W> {
    pub fn with_slots(slots: usize) -> Result<Self> {
        let random = RandomState::new();
        let (seeds, slots) =
            (std::array::from_fn(|at| random.hash_one(at) as u32 | 1), slots.clamp(3, MOST_SLOTS));
        let hasher = KeyHasher { seeds, buckets: slots as u32 - 2 };
        Ok(Self { slots: memory::zeroed(slots)?, len: 0, hasher })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Computes the buckets of the batch's first `len` keys, and starts loading them.
    #[inline(always)]
    pub fn hash_keys(&self, batch: &mut KeyBatch, len: usize, simd: Simd) {
        simd.hash_keys::<W>(bytemuck::cast_slice(&self.slots), &self.hasher, batch, len);
    }

    /// Compares each key with its bucket, and writes the id that is stored there to `ids`.
    #[inline(always)]
    pub fn probe_first(&self, batch: &KeyBatch, ids: &mut [u32], simd: Simd) -> FirstProbe {
        let probed = simd.probe_first::<W>(bytemuck::cast_slice(&self.slots), batch, ids);
        // Where a bucket holds another key, probing will go on to the slots after it.
        if self.slots.len() > SLOTS_IN_CACHE {
            for at in bits::ones(probed.differ & !probed.are_empty) {
                prefetch_at(&self.slots, batch.buckets[at] as usize + 3);
            }
        }
        probed
    }

    /// Looks for the `pending` keys in the two slots after their buckets, with no branch on what is
    /// there. Writes their ids or [`NONE`], and returns the keys that were not found.
    #[inline(always)]
    pub fn probe_next(&self, batch: &KeyBatch, pending: u64, ids: &mut [u32]) -> u64 {
        let mut missing = 0;
        for at in bits::ones(pending) {
            let (key, slots) = (batch.keys[at], &self.slots[batch.buckets[at] as usize + 1..][..2]);
            let tag = |slot: Slot<W>| select_unpredictable(slot.has(key), slot.0[W - 1], 0);
            ids[at] = (tag(slots[0]) | tag(slots[1])).wrapping_sub(1);
            missing |= u64::from(ids[at] == NONE) << at;
        }
        missing
    }

    /// Probes from `bucket` until a slot `matches` or is empty. Returns that slot's index and its
    /// id.
    #[inline(always)]
    pub fn probe(&self, bucket: u32, matches: impl Fn(Slot<W>) -> bool) -> (usize, u32) {
        let mut at = bucket as usize;
        loop {
            let slot = self.slots[at];
            if matches(slot) | (slot.id() == NONE) {
                return (at, slot.id());
            }
            at = self.next(at);
        }
    }

    #[inline(always)]
    fn next(&self, at: usize) -> usize {
        if at + 1 == self.slots.len() { 0 } else { at + 1 }
    }

    /// Fills the empty slot that `probe` found. Room must have been reserved for it.
    #[inline(always)]
    pub fn fill(&mut self, at: usize, key: Key, id: u32) {
        self.slots[at] = Slot(std::array::from_fn(|at| if at < W - 1 { key[at] } else { id + 1 }));
        self.len += 1;
    }

    /// Makes room for more keys, which invalidates any buckets computed earlier. `lookup_key`
    /// converts a stored key to the form that is hashed.
    #[inline(always)]
    pub fn reserve(&mut self, more: usize, lookup_key: impl Fn(Key) -> Key) -> Result<()> {
        let has_room = (self.len + more) * 8 < self.slots.len() * 5;
        if has_room { Ok(()) } else { self.grow(more, lookup_key) }
    }

    #[cold]
    fn grow(&mut self, more: usize, lookup_key: impl Fn(Key) -> Key) -> Result<()> {
        // A small table grows faster, because its memory hardly matters and collisions are its main
        // cost.
        let factor = if self.slots.len() < 1 << 17 { 4 } else { 2 };
        let size = (self.slots.len() * factor).max(2 * (self.len + more)).next_power_of_two();
        let mut old = std::mem::replace(&mut self.slots, memory::zeroed(size.min(MOST_SLOTS))?);
        self.hasher.buckets = self.slots.len() as u32 - 2;
        for &(mut slot) in compact(&mut old) {
            // The lower id gets the nearer slot, as a key met early is likely to be a common one.
            let mut at = self.hasher.bucket(lookup_key(slot.key())) as usize;
            while self.slots[at].id() != NONE {
                let other = self.slots[at];
                (self.slots[at], slot) =
                    select_unpredictable(slot.id() < other.id(), (slot, other), (other, slot));
                at = self.next(at);
            }
            self.slots[at] = slot;
        }
        Ok(())
    }

    /// The filled slots, in no particular order.
    pub fn into_slots(mut self) -> Vec<Slot<W>> {
        compact(&mut self.slots);
        self.slots.truncate(self.len);
        self.slots.shrink_to_fit();
        self.slots
    }
}

/// Moves the filled slots to the front.
fn compact<const W: usize>(slots: &mut [Slot<W>]) -> &[Slot<W>] {
    let mut filled = 0;
    for at in 0..slots.len() {
        let slot = slots[at];
        slots[filled] = slot;
        filled += usize::from(slot.id() != NONE);
    }
    &slots[..filled]
}
