//! Kernels for x86-64 processors since about 2013.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::network::{self, Register};
use super::{ByteSet, portable};

pub fn detected() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
pub fn run<R>(code: impl FnOnce() -> R) -> R {
    code()
}

#[target_feature(enable = "avx2")]
pub fn classify(blocks: &[[u8; 64]], set: &ByteSet, masks: &mut [u64]) {
    let below_128 = _mm256_broadcastsi128_si256(cast(set.nibbles[0]));
    let from_128 = _mm256_broadcastsi128_si256(cast(set.nibbles[1]));
    let bit_of_nibble = _mm256_set1_epi64x(0x8040_2010_0804_0201_u64 as i64);
    let half_mask = |bytes: __m256i| {
        // A shuffle gives zero for an index whose top bit is set.
        let row = _mm256_or_si256(
            _mm256_shuffle_epi8(below_128, bytes),
            _mm256_shuffle_epi8(from_128, _mm256_xor_si256(bytes, _mm256_set1_epi8(i8::MIN))),
        );
        let high_nibble = _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), _mm256_set1_epi8(15));
        let bit = _mm256_shuffle_epi8(bit_of_nibble, high_nibble);
        u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_and_si256(row, bit), bit)) as u32)
    };
    for (block, mask) in blocks.iter().zip(masks) {
        let [front, back]: [__m256i; 2] = cast(*block);
        *mask = half_mask(front) | half_mask(back) << 32;
    }
}

#[target_feature(enable = "bmi1,popcnt")]
pub fn positions(masks: &[u64], first: u32, positions: &mut [u32]) -> usize {
    portable::positions(masks, first, positions)
}

#[target_feature(enable = "avx2")]
pub fn sort(keys: &mut [u32], len: usize) {
    // SAFETY: this function runs only with AVX2.
    unsafe { network::sort::<8, Keys>(&mut keys.as_chunks_mut().0[..len.div_ceil(8)]) }
}

#[derive(Clone, Copy)]
struct Keys(__m256i);

impl Register<8> for Keys {
    #[inline(always)]
    unsafe fn load(keys: &[u32; 8]) -> Self {
        Self(cast(*keys))
    }

    #[inline(always)]
    fn store(self, keys: &mut [u32; 8]) {
        *keys = cast(self.0);
    }

    #[inline(always)]
    fn min_max(self, other: Self) -> (Self, Self) {
        // SAFETY: `self` came from `load`, so the processor has AVX2.
        unsafe {
            (Self(_mm256_min_epu32(self.0, other.0)), Self(_mm256_max_epu32(self.0, other.0)))
        }
    }

    #[inline(always)]
    fn swap_lanes(self, flip: usize) -> Self {
        let sources: [u32; 8] = std::array::from_fn(|lane| (lane ^ flip) as u32);
        // SAFETY: `self` came from `load`, so the processor has AVX2.
        Self(unsafe { _mm256_permutevar8x32_epi32(self.0, cast(sources)) })
    }

    #[inline(always)]
    fn blend(self, other: Self, bit: usize) -> Self {
        let taken: [i32; 8] = std::array::from_fn(|lane| -i32::from(lane & bit != 0));
        // SAFETY: `self` came from `load`, so the processor has AVX2.
        Self(unsafe { _mm256_blendv_epi8(self.0, other.0, cast(taken)) })
    }
}
