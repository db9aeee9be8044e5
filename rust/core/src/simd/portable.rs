//! Kernels in plain Rust, for any processor.

use super::lookups::prefetch_slot;
use super::{ByteSet, KeyHasher, Run, Tried};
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
        // Whole groups are written, since a loop of the exact length mispredicts.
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

pub fn aim<const W: usize>(slots: &[u32], hasher: &KeyHasher, run: &mut Run, len: usize) {
    for (home, &key) in run.homes.iter_mut().zip(&run.keys[..len]) {
        *home = hasher.home(key);
        prefetch_slot::<W>(slots, *home);
    }
}

pub fn try_homes<const W: usize>(slots: &[u32], run: &Run, ids: &mut [u32]) -> Tried {
    let (slots, mut tried) = (slots.as_chunks::<W>().0, Tried::default());
    for ((id, key), &home) in ids.iter_mut().zip(&run.keys).zip(&run.homes).rev() {
        let slot = slots[home as usize];
        let differing = (0..W - 1).fold(0, |bits, at| bits | (slot[at] ^ key[at]));
        tried.differ = 2 * tried.differ + u64::from(differing != 0);
        tried.are_empty = 2 * tried.are_empty + u64::from(slot[W - 1] == 0);
        *id = slot[W - 1].wrapping_sub(1);
    }
    tried
}

pub fn pair_up(highs: &[u32], lows: &[u32], tags: &mut [u32], pairs: &mut [u64]) -> usize {
    let mut count = 0;
    for (at, (&high, &low)) in highs.iter().zip(lows).enumerate() {
        (pairs[count], tags[count]) = (u64::from(high) << 32 | u64::from(low), tags[at]);
        count += usize::from(high.max(low) != u32::MAX);
    }
    count
}

pub fn sort(keys: &mut [u32], len: usize) {
    keys[..len].sort_unstable();
}
