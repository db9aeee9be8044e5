//! Kernels for the instruction set that is found at run time.
//!
//! Every level gives the same result, bit for bit. Arm processors run the portable level.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod byte_set;
mod hash_probe;
mod portable;
mod prefetch;
#[cfg(target_arch = "x86_64")]
mod sorting_network;

pub use byte_set::ByteSet;
pub use hash_probe::{FirstProbe, KEY_BATCH, Key, KeyBatch, KeyHasher};
pub use prefetch::{PREFETCH_DISTANCE, prefetch, prefetch_address, prefetch_at, prefetching};

/// [`Simd::sort`] takes keys in groups of this many.
pub const SORT_GROUP: usize = 16;

/// [`Simd::pair_up`] takes numbers in groups of this many.
pub const PAIR_GROUP: usize = 8;

/// A sorting network does more comparisons than quicksort, and is slower beyond this length.
const LONGEST_NETWORK: usize = 1 << 15;

/// An instruction set. Holding one proves that the processor has it.
#[derive(Clone, Copy, Debug)]
pub struct Simd(Level);

#[derive(Clone, Copy, Debug)]
enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// Calls the kernel of the given name in the module for `$simd`'s level.
macro_rules! dispatch {
    ($simd:expr, $kernel:ident$(::<$width:ident>)?($($argument:expr),*)) => {
        match $simd.0 {
            Level::Portable => portable::$kernel$(::<$width>)?($($argument),*),
            // SAFETY: only `Simd::available` makes this level, once `avx2::detected`.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { avx2::$kernel$(::<$width>)?($($argument),*) },
            // SAFETY: only `Simd::available` makes this level, once `avx512::detected`.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { avx512::$kernel$(::<$width>)?($($argument),*) },
        }
    };
}

impl Simd {
    /// The levels that this processor has, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let levels = [
            (Level::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, avx2::detected()),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, avx512::detected()),
        ];
        levels.into_iter().filter_map(|(level, detected)| detected.then_some(Self(level)))
    }

    pub fn best() -> Self {
        Self::available().last().unwrap_or(Self(Level::Portable))
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => "avx512",
        }
    }

    /// Runs `code` compiled for this level. Mark the closure, and what it
    /// calls, `#[inline(always)]`: only inlined code is recompiled.
    #[inline(always)]
    pub fn run<R>(self, code: impl FnOnce() -> R) -> R {
        dispatch!(self, run(code))
    }

    /// Sets bit `i` of a block's mask when its byte `i` is in `set`.
    #[inline]
    pub fn classify(self, blocks: &[[u8; 64]], set: &ByteSet, masks: &mut [u64]) {
        dispatch!(self, classify(blocks, set, masks))
    }

    /// Writes `first` plus the position of every set bit, and returns how many
    /// there are. `positions` needs 64 places for each mask.
    #[inline]
    pub fn positions(self, masks: &[u64], first: u32, positions: &mut [u32]) -> usize {
        dispatch!(self, positions(masks, first, positions))
    }

    /// Computes the buckets of the batch's first `len` keys, and starts loading them. Each slot is
    /// `W` words long.
    #[inline]
    pub fn hash_keys<const W: usize>(
        self,
        slots: &[u32],
        hasher: &KeyHasher,
        batch: &mut KeyBatch,
        len: usize,
    ) {
        dispatch!(self, hash_keys::<W>(slots, hasher, batch, len))
    }

    /// Compares each key with its bucket, and writes the bucket's last word minus one to `ids`. A
    /// slot is empty if that word is zero. Every bucket must have another slot after it.
    #[inline]
    pub fn probe_first<const W: usize>(
        self,
        slots: &[u32],
        batch: &KeyBatch,
        ids: &mut [u32],
    ) -> FirstProbe {
        dispatch!(self, probe_first::<W>(slots, batch, ids))
    }

    /// Joins `highs[i]` and `lows[i]` into one `u64`, skipping pairs in which either is `u32::MAX`,
    /// and returns how many were kept. The kept pairs' `tags` move to the front with them. The
    /// slices must hold whole groups of [`PAIR_GROUP`].
    #[inline]
    pub fn pair_up(
        self,
        highs: &[u32],
        lows: &[u32],
        tags: &mut [u32],
        pairs: &mut [u64],
    ) -> usize {
        dispatch!(self, pair_up(highs, lows, tags, pairs))
    }

    /// Sorts the first `len` keys. The slice must hold whole groups of [`SORT_GROUP`], and the
    /// places after `len` are overwritten with `u32::MAX`.
    #[inline]
    pub fn sort(self, keys: &mut [u32], len: usize) {
        keys[len..].fill(u32::MAX);
        if len > LONGEST_NETWORK {
            return portable::sort(keys, len);
        }
        dispatch!(self, sort(keys, len))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_and_positions_match_a_plain_scan_at_every_alignment() {
        let mut random = fastrand::Rng::with_seed(1);
        for offset in 0..128 {
            let share = random.u8(..);
            let members: [bool; 256] = std::array::from_fn(|_| random.u8(..) <= share);
            let bytes: Vec<u8> = (0..offset + 320).map(|_| random.u8(..)).collect();
            let bytes = &bytes[offset..];
            let expected: Vec<u32> = (7..)
                .zip(bytes)
                .filter(|(_, b)| members[usize::from(**b)])
                .map(|(i, _)| i)
                .collect();
            for simd in Simd::available() {
                let (mut masks, mut positions) = ([0; 5], [0; 320]);
                simd.classify(bytes.as_chunks().0, &ByteSet::new(members), &mut masks);
                let found = simd.positions(&masks, 7, &mut positions);
                assert_eq!(positions[..found], expected, "{simd:?}");
            }
        }
    }

    fn check_lookups<const W: usize>(random: &mut fastrand::Rng, len: usize) {
        let slots: Vec<u32> = (0..40 * W).map(|_| random.u32(..2) << 31).collect();
        let hasher = KeyHasher { seeds: [(); 4].map(|()| random.u32(..)), buckets: 39 };
        let mut word = |at| if at < W - 1 { random.u32(..2) << 31 } else { 0 };
        let keys: [Key; KEY_BATCH] = std::array::from_fn(|_| std::array::from_fn(&mut word));
        let (mut expected, mut expected_ids) = (FirstProbe::default(), Vec::new());
        for (at, &key) in keys[..len].iter().enumerate() {
            let slot = &slots[hasher.bucket(key) as usize * W..][..W];
            expected.differ |= u64::from(slot[..W - 1] != key[..W - 1]) << at;
            expected.are_empty |= u64::from(slot[W - 1] == 0) << at;
            expected_ids.push(slot[W - 1].wrapping_sub(1));
        }
        for simd in Simd::available() {
            let (mut batch, mut ids) =
                (KeyBatch { keys, buckets: [u32::MAX; KEY_BATCH] }, vec![0; len]);
            simd.hash_keys::<W>(&slots, &hasher, &mut batch, len);
            assert_eq!(simd.probe_first::<W>(&slots, &batch, &mut ids), expected, "{simd:?}");
            assert_eq!(ids, expected_ids, "{simd:?}");
        }
    }

    #[test]
    fn lookups_match_one_at_a_time_at_every_length() {
        let mut random = fastrand::Rng::with_seed(7);
        for len in 1..=KEY_BATCH {
            check_lookups::<3>(&mut random, len);
            check_lookups::<4>(&mut random, len);
        }
    }

    #[test]
    fn pairs_match_a_plain_filter() {
        let mut random = fastrand::Rng::with_seed(8);
        for len in (0..300).map(|groups| groups * PAIR_GROUP) {
            let share = random.u8(..);
            let mut half = |_| if random.u8(..) < share { random.u32(..) } else { u32::MAX };
            let [highs, lows] = [(); 2].map(|()| Vec::from_iter((0..len).map(&mut half)));
            let expected = (0..len)
                .filter(|&at| highs[at] != u32::MAX && lows[at] != u32::MAX)
                .map(|at| (at as u32, u64::from(highs[at]) << 32 | u64::from(lows[at])));
            for simd in Simd::available() {
                let (mut tags, mut pairs) = (Vec::from_iter(0..len as u32), vec![0; len]);
                let count = simd.pair_up(&highs, &lows, &mut tags, &mut pairs);
                assert!(tags.into_iter().zip(pairs).take(count).eq(expected.clone()), "{simd:?}");
            }
        }
    }

    #[test]
    fn sort_matches_the_standard_library_at_every_length() {
        let mut random = fastrand::Rng::with_seed(2);
        for len in (0..700).chain([4095, 4097, LONGEST_NETWORK, LONGEST_NETWORK + 1]) {
            let largest = u32::MAX >> random.u32(..32);
            let mut expected: Vec<u32> = (0..len).map(|_| random.u32(..=largest)).collect();
            let mut unsorted = expected.clone();
            unsorted.resize(len.next_multiple_of(SORT_GROUP), 0);
            expected.sort();
            for simd in Simd::available() {
                let mut keys = unsorted.clone();
                simd.sort(&mut keys, len);
                assert_eq!(keys[..len], expected, "{simd:?}");
            }
        }
    }
}
