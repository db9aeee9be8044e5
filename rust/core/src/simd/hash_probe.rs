//! The types and the hash function that the hash-table kernels of every level share.

use bytemuck::Zeroable;

use super::prefetch_at;

/// The number of keys that are looked up together: one for each bit of a mask.
pub const KEY_BATCH: usize = 64;

/// A key, padded with zeros. Its last word is always zero.
pub type Key = [u32; 4];

/// The most bytes that a key holds.
pub const KEY_BYTES: usize = 12;

#[derive(Zeroable)]
#[repr(C, align(32))]
pub struct KeyBatch {
    /// A batch that is not full ends with stale keys, which kernels may harmlessly work on.
    pub keys: [Key; KEY_BATCH],
    pub buckets: [u32; KEY_BATCH],
}

/// What the first probe found, with one bit for each key of a batch: whether its bucket differs
/// from the key, and whether it is empty.
#[derive(Debug, Default, PartialEq)]
pub struct FirstProbe {
    pub differ: u64,
    pub are_empty: u64,
}

pub struct KeyHasher {
    pub seeds: [u32; 4],
    /// The number of slots at which a probe can start.
    pub buckets: u32,
}

impl KeyHasher {
    pub(super) const MIX: u32 = 0x9E37_79B9;

    /// Returns the slot at which a probe for `key` starts. Keys keep their order at any table size,
    /// so growing a table reads and writes memory front to back.
    #[inline(always)]
    pub fn bucket(&self, key: Key) -> u32 {
        // Every product is of 32-bit numbers, which any vector unit can multiply.
        let times = |a: u32, b: u32| u64::from(a) * u64::from(b);
        let [a, b, c, d] = std::array::from_fn(|at| key[at].wrapping_add(self.seeds[at]));
        let sum = times(a, b).wrapping_add(times(c, d));
        let hash = ((sum >> 32) as u32 ^ sum as u32).wrapping_mul(Self::MIX);
        (times(hash, self.buckets) >> 32) as u32
    }
}

#[inline(always)]
pub(super) fn prefetch_slot<const W: usize>(slots: &[u32], bucket: u32) {
    prefetch_at(slots, bucket as usize * W);
    if !W.is_power_of_two() {
        // This slot, or the next one, may straddle two cache lines.
        prefetch_at(slots, bucket as usize * W + 2 * W - 1);
    }
}
