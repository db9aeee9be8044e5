//! Kernels in plain Rust, for any processor.

use super::ByteSet;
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

#[inline(always)]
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

pub fn sort(keys: &mut [u32], len: usize) {
    keys[..len].sort_unstable();
}
