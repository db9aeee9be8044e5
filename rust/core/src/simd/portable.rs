//! Kernels in plain Rust, for any processor.

use std::hint::select_unpredictable;

use super::hash_probe::prefetch_slot;
use super::{
    ByteSet, FirstProbe, KEY_BYTES, Key, KeyBatch, KeyHasher, PREFETCH_DISTANCE, prefetch_at,
    prefetching,
};
use crate::bits;

#[inline(always)]
pub fn run<R>(code: impl FnOnce() -> R) -> R {
    code()
}

pub fn classify(blocks: &[[u8; 64]], set: &ByteSet, masks: &mut [u64]) {
    for (block, mask) in blocks.iter().zip(masks) {
        *mask = bits::mask(&block.map(|byte| u8::from(set.contains(byte))));
    }
}

pub fn positions(masks: &[u64], mut first: u32, positions: &mut [u32]) -> usize {
    let mut found = 0;
    for &(mut mask) in masks {
        let count = mask.count_ones() as usize;
        // Whole groups are written, because the end of a loop of the exact length would be
        // mispredicted.
        for group in positions[found..found + 64].as_chunks_mut::<16>().0 {
            for position in group {
                *position = first + mask.trailing_zeros();
                mask &= mask.wrapping_sub(1);
            }
            if mask == 0 {
                break;
            }
        }
        found += count;
        first += 64;
    }
    found
}

/// For each word length, a mask of the bytes that the word fills. The table goes past [`KEY_BYTES`] on
/// purpose: if the last `u32` were always zero, the compiler would not apply a mask in one vector
/// step.
static KEY_MASKS: [Key; 16] = {
    let (mut masks, mut len) = ([[0; 4]; 16], 0);
    while len < 15 {
        masks[len + 1] = masks[len];
        masks[len + 1][len / 4] |= 0xFF << (8 * (len % 4));
        len += 1;
    }
    masks
};

#[inline]
pub fn word_keys(text: &[u8], words: &[[u32; 2]], keys: &mut [Key]) -> u64 {
    let mut are_long = 0;
    for (key, &[start, len]) in keys.iter_mut().zip(words).rev() {
        let front: [u8; 16] = text[start as usize..][..16].try_into().expect("16 bytes");
        let (front, mask): (Key, _) = (bytemuck::cast(front), KEY_MASKS[len as usize % 16]);
        *key = std::array::from_fn(|at| !front[at] & mask[at]);
        are_long = 2 * are_long + u64::from(len as usize > KEY_BYTES);
    }
    are_long
}

pub fn hash_keys<const W: usize>(
    slots: &[u32],
    hasher: &KeyHasher,
    batch: &mut KeyBatch,
    len: usize,
) {
    for (bucket, &key) in batch.buckets.iter_mut().zip(&batch.keys[..len]) {
        *bucket = hasher.bucket(key);
        prefetch_slot::<W>(slots, *bucket);
    }
}

pub fn probe_first<const W: usize>(slots: &[u32], batch: &KeyBatch, ids: &mut [u32]) -> FirstProbe {
    let (slots, mut probed) = (slots.as_chunks::<W>().0, FirstProbe::default());
    for ((id, key), &bucket) in ids.iter_mut().zip(&batch.keys).zip(&batch.buckets).rev() {
        let slot = slots[bucket as usize];
        let differing = (0..W - 1).fold(0, |bits, at| bits | (slot[at] ^ key[at]));
        probed.differ = 2 * probed.differ + u64::from(differing != 0);
        probed.are_empty = 2 * probed.are_empty + u64::from(slot[W - 1] == 0);
        *id = slot[W - 1].wrapping_sub(1);
    }
    probed
}

pub fn pair_up(highs: &[u32], lows: &[u32], tags: &mut [u32], pairs: &mut [u64]) -> usize {
    let mut count = 0;
    for (at, (&high, &low)) in highs.iter().zip(lows).enumerate() {
        (pairs[count], tags[count]) = (u64::from(high) << 32 | u64::from(low), tags[at]);
        count += usize::from(high.max(low) != u32::MAX);
    }
    count
}

pub fn select_bytes(block: &[u8; 64], mask: u64, selected: &mut [u8; 64]) {
    selected.iter_mut().zip(crate::bits::ones(mask)).for_each(|(place, at)| *place = block[at]);
}

pub fn drop_void(numbers: &mut [u32]) -> usize {
    let mut count = 0;
    for at in 0..numbers.len() {
        numbers[count] = numbers[at];
        count += usize::from(numbers[at] != u32::MAX);
    }
    count
}

pub fn count_runs(keys: &[u32], len: usize, runs: &mut [[u32; 2]]) -> usize {
    let (mut count, mut length) = (0, 0);
    for (&key, &next) in keys[..len].iter().zip(&keys[1..]) {
        runs[count] = [key, length + 1];
        length = select_unpredictable(key == next, length + 1, 0);
        count += usize::from(key != next);
    }
    count
}

/// Calls `add` with each row that [`super::Simd::sum_rows`] adds up.
#[inline(always)]
pub fn for_each_row<const N: usize>(
    table: &[[i16; 8]],
    stride: usize,
    rows: &[u32],
    mut add: impl FnMut(&[[i16; 8]; N]),
) {
    let last = (table.len() - N) / stride;
    let start = |row: u32| last.min(row as usize) * stride;
    rows.iter().take(PREFETCH_DISTANCE).for_each(|&row| prefetch_at(table, start(row)));
    for &row in prefetching(rows, |&row| prefetch_at(table, start(row))) {
        add(table[start(row)..][..N].try_into().expect("a whole row"));
    }
}

pub fn sum_rows<const N: usize>(table: &[[i16; 8]], stride: usize, rows: &[u32]) -> [[i32; 8]; N] {
    let mut sums = [[0; 8]; N];
    for_each_row::<N>(table, stride, rows, |row| {
        let pairs = sums.as_flattened_mut().iter_mut().zip(row.as_flattened());
        pairs.for_each(|(sum, &cell)| *sum += i32::from(cell));
    });
    sums
}

pub fn sort(keys: &mut [u32], len: usize) {
    keys[..len].sort_unstable();
}
