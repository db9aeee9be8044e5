//! An open-addressing table from small keys to ids.
//!
//! A general hash map looks one key up at a time. Here a whole run of keys is hashed,
//! fetched and compared, each step in a vector loop or one with no branch to mispredict.
//! Only the few keys that are not in their first slot are then probed one by one.

use std::hash::{BuildHasher, RandomState};
use std::hint::select_unpredictable;

use bytemuck::Zeroable;

use super::NONE;
use crate::simd::{Simd, prefetch_at};
use crate::{Result, bits, memory};

/// Lookups made together.
pub(super) const RUN: usize = bits::GROUP;

/// Homes fit a `u32`. The most terms that there can be fill half of this.
const MOST_SLOTS: usize = u32::MAX as usize;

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
    fn hashed_bits(self) -> [u32; 3];
    fn differs(self, other: Self) -> bool;
}

/// Vector loops take this many lookups at once. Those past the end of a run are leftovers.
const LANES: usize = 16;

/// A run of lookups.
#[derive(Zeroable)]
pub(super) struct Lookups<K> {
    /// Slots with a tag of zero, as a whole slot is quicker to write than its key.
    wanted: [Slot<K>; RUN],
    found: [Slot<K>; RUN],
    homes: [u32; RUN],
}

impl<K: Key> Lookups<K> {
    /// `zero` is that: a caller that computes it with the key gets one vector store for both.
    #[inline(always)]
    pub fn set(&mut self, at: usize, key: K, zero: u32) {
        self.wanted[at] = Slot { key, tag: zero };
    }

    /// The position, key and home of each lookup whose bit is set.
    #[inline(always)]
    pub fn open(&self, mask: u64) -> impl Iterator<Item = (usize, K, usize)> {
        bits::ones(mask).map(|at| (at, self.wanted[at].key, self.homes[at] as usize))
    }
}

pub(super) struct Table<K> {
    slots: Vec<Slot<K>>,
    len: usize,
    seeds: [u32; 4],
}

impl<K: Key> Table<K> {
    pub fn with_slots(slots: usize) -> Result<Self> {
        let random = RandomState::new();
        let seeds = std::array::from_fn(|at| random.hash_one(at) as u32 | 1);
        Ok(Self { slots: memory::zeroed(slots.clamp(1, MOST_SLOTS))?, len: 0, seeds })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Where a probe for `key` starts. The order of homes is the same at any
    /// size, so growing copies the table front to back.
    #[inline(always)]
    fn home(&self, key: K) -> usize {
        // Every product is of 32-bit numbers, which any vector unit can multiply.
        let times = |a: u32, b: u32| u64::from(a) * u64::from(b);
        let ([a, b, c], [s, t, u, v]) = (key.hashed_bits(), self.seeds);
        let sum =
            times(a.wrapping_add(s), b.wrapping_add(t)).wrapping_add(times(c.wrapping_add(u), v));
        let hash = ((sum >> 32) as u32 ^ sum as u32).wrapping_mul(0x9E37_79B9);
        (times(hash, self.slots.len() as u32) >> 32) as usize
    }

    /// Writes the id in each key's home, and returns a bit for each lookup that is still open.
    /// Unless `will_fill`, an empty home settles one too.
    #[inline(always)]
    pub fn try_homes(&self, lookups: &mut Lookups<K>, ids: &mut [u32], will_fill: bool) -> u64 {
        let Lookups { wanted, found, homes } = lookups;
        let lanes = ids.len().next_multiple_of(LANES).min(RUN);
        for (homes, wanted) in
            homes[..lanes].chunks_exact_mut(LANES).zip(wanted.chunks_exact(LANES))
        {
            for (home, slot) in homes.iter_mut().zip(wanted) {
                // The tag is zero. Reading it lets the compiler load whole slots.
                *home = self.home(slot.key) as u32 | slot.tag;
            }
            homes.iter().for_each(|&home| prefetch_at(&self.slots, home as usize));
        }
        let slots = &self.slots[..];
        for (slot, &home) in found.iter_mut().zip(&homes[..ids.len()]) {
            *slot = slots[home as usize];
        }
        let mut are_open = [0; RUN];
        for ((is_open, slot), wanted) in are_open[..lanes].iter_mut().zip(&*found).zip(&*wanted) {
            let (differs, is_empty) = (slot.key.differs(wanted.key), slot.tag == 0);
            *is_open = if will_fill { differs | is_empty } else { differs & !is_empty }.into();
        }
        ids.iter_mut().zip(&*found).for_each(|(id, slot)| *id = slot.id());
        bits::mask(&are_open) & u64::MAX >> (RUN - ids.len())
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
            at = self.next(at);
        }
    }

    #[inline(always)]
    fn next(&self, at: usize) -> usize {
        if at + 1 == self.slots.len() { 0 } else { at + 1 }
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
        let size = (self.slots.len() * factor).max(2 * (self.len + more)).min(MOST_SLOTS);
        let mut old = std::mem::replace(&mut self.slots, memory::zeroed(size)?);
        for &(mut slot) in compact(&mut old) {
            // The lower id gets the nearer slot, as a key met early is likely to be a common one.
            let mut at = self.home(slot.key);
            while self.slots[at].tag != 0 {
                let other = self.slots[at];
                (self.slots[at], slot) =
                    select_unpredictable(slot.tag < other.tag, (slot, other), (other, slot));
                at = self.next(at);
            }
            self.slots[at] = slot;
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
    fn hashed_bits(self) -> [u32; 3] {
        [self as u32, (self >> 32) as u32, 0]
    }

    #[inline(always)]
    fn differs(self, other: Self) -> bool {
        self != other
    }
}

impl Table<Gram> {
    pub fn find_all(&self, grams: &[Gram], ids: &mut [u32], simd: Simd) {
        let mut lookups = Lookups::zeroed();
        for (grams, ids) in grams.chunks(RUN).zip(ids[..grams.len()].chunks_mut(RUN)) {
            let open = self.try_run(grams, &mut lookups, ids, false, simd);
            for (at, gram, home) in lookups.open(open) {
                ids[at] = self.probe(self.next(home), |slot| { slot.key } == gram).1;
            }
        }
    }

    /// Like `find_all`, but the new gram at position `i` is given `new_id(i)`.
    #[inline(always)]
    pub fn intern_all(
        &mut self,
        grams: &[Gram],
        ids: &mut [u32],
        simd: Simd,
        mut new_id: impl FnMut(usize) -> u32,
    ) -> Result<()> {
        let mut lookups = Lookups::zeroed();
        let runs = grams.chunks(RUN).zip(ids[..grams.len()].chunks_mut(RUN));
        for (run, (grams, ids)) in runs.enumerate() {
            self.reserve(grams.len())?;
            let open = self.try_run(grams, &mut lookups, ids, true, simd);
            for (at, gram, home) in lookups.open(open) {
                let place;
                (place, ids[at]) = self.probe(home, |slot| { slot.key } == gram);
                if ids[at] == NONE {
                    ids[at] = new_id(run * RUN + at);
                    self.fill(place, gram, ids[at]);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn try_run(
        &self,
        grams: &[Gram],
        lookups: &mut Lookups<Gram>,
        ids: &mut [u32],
        will_fill: bool,
        simd: Simd,
    ) -> u64 {
        simd.run(
            #[inline(always)]
            || {
                grams.iter().take(RUN).enumerate().for_each(|(at, &gram)| lookups.set(at, gram, 0));
                self.try_homes(lookups, ids, will_fill)
            },
        )
    }
}
