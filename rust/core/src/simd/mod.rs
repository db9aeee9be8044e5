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
pub use hash_probe::{FirstProbe, KEY_BATCH, KEY_BYTES, Key, KeyBatch, KeyHasher};
pub use prefetch::{PREFETCH_DISTANCE, prefetch, prefetch_address, prefetch_at, prefetching};

/// [`Simd::sort`] takes keys in groups of this many.
pub const SORT_GROUP: usize = 16;

/// The kernels that drop some of their numbers take them in groups of this many.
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

    /// Writes the bytes whose bits are set to the front of `selected`, and anything after them.
    #[inline]
    pub fn select_bytes(self, block: &[u8; 64], mask: u64, selected: &mut [u8; 64]) {
        dispatch!(self, select_bytes(block, mask, selected))
    }

    /// Makes a key of each word, which is a start and a length in `text`: its bytes inverted, and
    /// then zeros. Returns a bit for each word that is longer than [`KEY_BYTES`], whose key is left
    /// undefined. Sixteen bytes must follow each start.
    #[inline]
    pub fn word_keys(self, text: &[u8], words: &[[u32; 2]], batch: &mut KeyBatch) -> u64 {
        dispatch!(self, word_keys(text, words, &mut batch.keys[..words.len()]))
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

    /// Moves the numbers other than `u32::MAX` to the front, in order, and returns how many there
    /// are. The slice must hold whole groups of [`PAIR_GROUP`].
    #[inline]
    pub fn drop_void(self, numbers: &mut [u32]) -> usize {
        dispatch!(self, drop_void(numbers))
    }

    /// Writes each distinct key among the first `len` sorted ones, with its count, and returns how
    /// many there are. Both slices need [`PAIR_GROUP`] places after `len`, and `keys[len]` must
    /// differ from the key before it.
    #[inline]
    pub fn count_runs(self, keys: &[u32], len: usize, runs: &mut [[u32; 2]]) -> usize {
        dispatch!(self, count_runs(keys, len, runs))
    }

    /// Adds up some rows of a table, in which each starts `stride` groups after the one before and
    /// has `N` groups. A row number past the table stands for its last row.
    #[inline]
    pub fn sum_rows<const N: usize>(
        self,
        table: &[[i16; 8]],
        stride: usize,
        rows: &[u32],
    ) -> [[i32; 8]; N] {
        dispatch!(self, sum_rows::<N>(table, stride, rows))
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
    use std::panic::catch_unwind;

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
                let (block, mut selected) = (bytes.first_chunk().unwrap(), [0; 64]);
                simd.select_bytes(block, masks[0], &mut selected);
                let kept = block.iter().filter(|&&byte| members[usize::from(byte)]);
                assert!(kept.eq(&selected[..masks[0].count_ones() as usize]), "{simd:?}");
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
    fn keys_are_the_inverted_bytes_of_short_words() {
        let mut random = fastrand::Rng::with_seed(10);
        let text = Vec::from_iter((0..300).map(|_| random.u8(..)));
        for len in 0..=KEY_BATCH {
            let word = |_| [random.u32(..=284), random.u32(..16) + 256 * (random.u32(..9) / 8)];
            let words = Vec::from_iter((0..len).map(word));
            for simd in Simd::available() {
                let mut batch = KeyBatch { keys: [[7; 4]; KEY_BATCH], buckets: [0; KEY_BATCH] };
                let are_long = simd.word_keys(&text, &words, &mut batch);
                assert_eq!(u128::from(are_long) >> len, 0);
                for (at, [start, len]) in words.iter().map(|w| w.map(|n| n as usize)).enumerate() {
                    let expected =
                        std::array::from_fn(|n| if n < len { !text[start + n] } else { 0 });
                    assert_eq!(are_long >> at & 1 == 1, len > KEY_BYTES);
                    assert!(
                        len > KEY_BYTES
                            || batch.keys[at] == bytemuck::cast::<[u8; 16], Key>(expected)
                    );
                }
            }
        }
    }

    #[test]
    fn a_start_or_a_bucket_past_the_end_is_never_read() {
        for (simd, at) in Simd::available().flat_map(|simd| (0..9).map(move |at| (simd, at))) {
            let batch = || KeyBatch { keys: [[0; 4]; KEY_BATCH], buckets: [0; KEY_BATCH] };
            for bad in [5, u32::MAX] {
                let (mut words, mut beyond) = ([[4, 1]; 9], batch());
                (words[at][0], beyond.buckets[at]) = (bad, bad);
                assert!(catch_unwind(|| simd.word_keys(&[0; 20], &words, &mut batch())).is_err());
                assert!(
                    catch_unwind(|| simd.probe_first::<4>(&[0; 20], &beyond, &mut [0; 9])).is_err()
                );
            }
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
    fn dropping_and_counting_match_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(9);
        for len in 0..600_usize {
            let (share, kinds) = (random.u8(..), 1 + random.u32(..600) / random.u32(1..100));
            let number = |_| if random.u8(..) < share { random.u32(..kinds) } else { u32::MAX };
            let numbers = Vec::from_iter((0..len.next_multiple_of(PAIR_GROUP)).map(number));
            let kept = Vec::from_iter(numbers.iter().copied().filter(|&number| number != u32::MAX));
            let mut keys = [&kept[..], &Vec::from_iter(kinds..kinds + 8)].concat();
            keys.sort();
            let runs = keys[..kept.len()].chunk_by(u32::eq).map(|run| [run[0], run.len() as u32]);
            for simd in Simd::available() {
                let (mut numbers, mut found) = (numbers.clone(), vec![[0; 2]; keys.len()]);
                let count = simd.drop_void(&mut numbers);
                assert_eq!(numbers[..count], kept, "{simd:?}");
                let count = simd.count_runs(&keys, kept.len(), &mut found);
                assert_eq!(found[..count], Vec::from_iter(runs.clone()), "{simd:?}");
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
