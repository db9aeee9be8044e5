//! What the kernels for a hash table work on.

use bytemuck::Zeroable;

use super::prefetch_at;

/// Lookups made together, one for each bit of a mask.
pub const KEY_BATCH: usize = 64;

/// A key, padded with zeros. The last word always is one.
pub type Key = [u32; 4];

#[derive(Zeroable)]
#[repr(C, align(32))]
pub struct KeyBatch {
    /// Those past the end of a short run are leftovers, which kernels may work on.
    pub keys: [Key; KEY_BATCH],
    pub buckets: [u32; KEY_BATCH],
}

/// A bit for each lookup of a run, about the slot that is its home.
#[derive(Debug, Default, PartialEq)]
pub struct FirstProbe {
    pub differ: u64,
    pub are_empty: u64,
}

pub struct KeyHasher {
    pub seeds: [u32; 4],
    /// How many slots a probe can start at.
    pub buckets: u32,
}

impl KeyHasher {
    pub(super) const MIX: u32 = 0x9E37_79B9;

    /// Where a probe for `key` starts. The order of homes is the same at any size, so growing
    /// copies a table front to back.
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
        // It, or the next, may lie across two cache lines.
        prefetch_at(slots, bucket as usize * W + 2 * W - 1);
    }
}
