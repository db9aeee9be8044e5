//! Kernels for Ice Lake, Zen 4 and later. Asking for VBMI2 leaves out the
//! earlier processors, which lower their clock on 512-bit code.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::ByteSet;
// These kernels wait on one load for each key, so wider registers would not help them.
pub use super::avx2::{
    count_runs, drop_void, hash_keys, pair_up, probe_first, select_bytes, sum_rows, word_keys,
};
use super::sorting_network::{self, Register};

pub fn detected() -> bool {
    super::avx2::detected()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512vbmi2")
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
pub fn run<R>(code: impl FnOnce() -> R) -> R {
    code()
}

#[target_feature(enable = "avx512f,avx512bw")]
pub fn classify(blocks: &[[u8; 64]], set: &ByteSet, masks: &mut [u64]) {
    let below_128 = _mm512_broadcast_i32x4(cast(set.nibbles[0]));
    let from_128 = _mm512_broadcast_i32x4(cast(set.nibbles[1]));
    let bit_of_nibble = _mm512_set1_epi64(0x8040_2010_0804_0201_u64 as i64);
    for (block, mask) in blocks.iter().zip(masks) {
        let bytes: __m512i = cast(*block);
        let row = _mm512_or_si512(
            _mm512_shuffle_epi8(below_128, bytes),
            _mm512_shuffle_epi8(from_128, _mm512_xor_si512(bytes, _mm512_set1_epi8(i8::MIN))),
        );
        let high_nibble = _mm512_and_si512(_mm512_srli_epi16::<4>(bytes), _mm512_set1_epi8(15));
        *mask = _mm512_test_epi8_mask(row, _mm512_shuffle_epi8(bit_of_nibble, high_nibble));
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512vbmi2,popcnt")]
pub fn positions(masks: &[u64], mut first: u32, positions: &mut [u32]) -> usize {
    let offsets: [u8; 64] = std::array::from_fn(|offset| offset as u8);
    let mut found = 0;
    for &mask in masks {
        let count = mask.count_ones() as usize;
        let packed: [__m128i; 4] = cast(_mm512_maskz_compress_epi8(mask, cast(offsets)));
        let groups = positions[found..found + 64].as_chunks_mut::<16>().0;
        for (number, (group, packed)) in groups.iter_mut().zip(packed).enumerate() {
            let widened = _mm512_cvtepu8_epi32(packed);
            *group = cast(_mm512_add_epi32(widened, _mm512_set1_epi32(first as i32)));
            if count <= 16 * (number + 1) {
                break;
            }
        }
        found += count;
        first += 64;
    }
    found
}

#[target_feature(enable = "avx512f")]
pub fn sort(keys: &mut [u32], len: usize) {
    // SAFETY: this function runs only with AVX-512F.
    unsafe { sorting_network::sort::<16, Keys>(&mut keys.as_chunks_mut().0[..len.div_ceil(16)]) }
}

#[derive(Clone, Copy)]
struct Keys(__m512i);

impl Register<16> for Keys {
    #[inline(always)]
    unsafe fn load(keys: &[u32; 16]) -> Self {
        Self(cast(*keys))
    }

    #[inline(always)]
    fn store(self, keys: &mut [u32; 16]) {
        *keys = cast(self.0);
    }

    #[inline(always)]
    fn min_max(self, other: Self) -> (Self, Self) {
        // SAFETY: `self` came from `load`, so the processor has AVX-512F.
        unsafe {
            (Self(_mm512_min_epu32(self.0, other.0)), Self(_mm512_max_epu32(self.0, other.0)))
        }
    }

    #[inline(always)]
    fn swap_lanes(self, flip: usize) -> Self {
        let sources: [u32; 16] = std::array::from_fn(|lane| (lane ^ flip) as u32);
        // SAFETY: `self` came from `load`, so the processor has AVX-512F.
        Self(unsafe { _mm512_permutexvar_epi32(cast(sources), self.0) })
    }

    #[inline(always)]
    fn blend(self, other: Self, bit: usize) -> Self {
        let taken = [0xAAAA, 0xCCCC, 0xF0F0, 0xFF00][bit.ilog2() as usize];
        // SAFETY: `self` came from `load`, so the processor has AVX-512F.
        Self(unsafe { _mm512_mask_blend_epi32(taken, self.0, other.0) })
    }

    #[inline(always)]
    fn interleave(self, other: Self) -> [Self; 2] {
        // Numbers from 16 up name the lanes of `other`.
        const FRONT: [u32; 16] = [0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23];
        const BACK: [u32; 16] = [8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31];
        // SAFETY: `self` came from `load`, so the processor has AVX-512F.
        unsafe {
            [
                Self(_mm512_permutex2var_epi32(self.0, cast(FRONT), other.0)),
                Self(_mm512_permutex2var_epi32(self.0, cast(BACK), other.0)),
            ]
        }
    }
}
