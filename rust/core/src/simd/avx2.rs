//! Kernels for x86-64 processors since about 2013.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::hash_probe::prefetch_slot;
use super::sorting_network::{self, Register};
use super::{ByteSet, FirstProbe, KEY_BATCH, Key, KeyBatch, KeyHasher};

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

/// For each byte value, the positions of its set bits, packed to the front.
static POSITIONS: [[u8; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0);
    while byte < 256 {
        let (mut bits, mut found) = (byte as u8, 0);
        while bits != 0 {
            table[byte][found] = bits.trailing_zeros() as u8;
            (bits, found) = (bits & (bits - 1), found + 1);
        }
        byte += 1;
    }
    table
};

#[target_feature(enable = "avx2,popcnt")]
pub fn positions(masks: &[u64], first: u32, positions: &mut [u32]) -> usize {
    let (mut found, mut first) = (0, _mm256_set1_epi32(first as i32));
    for &mask in masks {
        let (places, mut count) = (&mut positions[found..found + 64], 0);
        for byte in mask.to_le_bytes() {
            let offsets = _mm_cvtsi64_si128(i64::from_le_bytes(POSITIONS[usize::from(byte)]));
            let group: [u32; 8] = cast(_mm256_add_epi32(_mm256_cvtepu8_epi32(offsets), first));
            places[count..count + 8].copy_from_slice(&group);
            count += byte.count_ones() as usize;
            first = _mm256_add_epi32(first, _mm256_set1_epi32(8));
        }
        found += count;
    }
    found
}

/// Puts eight lanes back in key order. Keys are loaded two to a register and shuffles work within
/// each half, which leaves the even keys before the odd ones.
#[target_feature(enable = "avx2")]
fn interleave_halves(lanes: __m256i) -> __m256i {
    _mm256_permutevar8x32_epi32(lanes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
}

/// Computes [`KeyHasher::bucket`] for eight keys at a time.
#[target_feature(enable = "avx2")]
pub fn hash_keys<const W: usize>(
    slots: &[u32],
    hasher: &KeyHasher,
    batch: &mut KeyBatch,
    len: usize,
) {
    let seeds = _mm256_broadcastsi128_si256(cast(hasher.seeds));
    let (mix, size) =
        (_mm256_set1_epi32(KeyHasher::MIX as i32), _mm256_set1_epi32(hasher.buckets as i32));
    let products = |keys: __m256i| {
        let words = _mm256_add_epi32(keys, seeds);
        _mm256_mul_epu32(words, _mm256_srli_epi64::<32>(words))
    };
    let scaled = |front: __m256i, back: __m256i| {
        let (front, back) = (products(front), products(back));
        let sums = _mm256_add_epi64(
            _mm256_unpacklo_epi64(front, back),
            _mm256_unpackhi_epi64(front, back),
        );
        let folded = _mm256_xor_si256(sums, _mm256_srli_epi64::<32>(sums));
        _mm256_castsi256_ps(_mm256_mul_epu32(_mm256_mul_epu32(folded, mix), size))
    };
    let groups = batch.keys.as_chunks::<8>().0.iter().zip(batch.buckets.as_chunks_mut::<8>().0);
    for (&keys, buckets) in groups.take(len.div_ceil(8)) {
        let [a, b, c, d]: [__m256i; 4] = cast(keys);
        let high_words = _mm256_shuffle_ps::<0b11_01_11_01>(scaled(a, b), scaled(c, d));
        *buckets = cast(interleave_halves(_mm256_castps_si256(high_words)));
    }
    for buckets in batch.buckets.as_chunks::<8>().0.iter().take(len.div_ceil(8)) {
        buckets.iter().for_each(|&bucket| prefetch_slot::<W>(slots, bucket));
    }
}

#[target_feature(enable = "avx2")]
pub fn probe_first<const W: usize>(slots: &[u32], batch: &KeyBatch, ids: &mut [u32]) -> FirstProbe {
    let slot = |bucket: u32| -> __m128i {
        let start = bucket as usize * W;
        cast::<Key, _>(slots[start..start + 4].try_into().expect("four words"))
    };
    let zeros = |words| _mm256_cmpeq_epi32(words, _mm256_setzero_si256());
    let bits = |lanes| _mm256_movemask_ps(_mm256_castsi256_ps(lanes)) as u8;
    let (mut all_ids, mut are_same, mut are_empty) = ([[0; 8]; KEY_BATCH / 8], [0; 8], [0; 8]);
    let groups = batch.keys.as_chunks::<8>().0.iter().zip(batch.buckets.as_chunks::<8>().0);
    for (group, (&keys, buckets)) in groups.take(ids.len().div_ceil(8)).enumerate() {
        let keys: [__m256i; 4] = cast(keys);
        let pair = |at: usize| {
            _mm256_xor_si256(
                keys[at],
                _mm256_set_m128i(slot(buckets[2 * at + 1]), slot(buckets[2 * at])),
            )
        };
        let (a, b, c, d) = (pair(0), pair(1), pair(2), pair(3));
        // After this transpose, each register holds the same word of all eight slots.
        let (low_ab, low_cd) = (_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d));
        let (high_ab, high_cd) = (_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d));
        let front = _mm256_or_si256(
            _mm256_unpacklo_epi64(low_ab, low_cd),
            _mm256_unpackhi_epi64(low_ab, low_cd),
        );
        let third = _mm256_unpacklo_epi64(high_ab, high_cd);
        let (differing, tags) = match W {
            3 => (front, third),
            _ => (_mm256_or_si256(front, third), _mm256_unpackhi_epi64(high_ab, high_cd)),
        };
        let tags = interleave_halves(tags);
        all_ids[group] = cast::<_, [u32; 8]>(_mm256_sub_epi32(tags, _mm256_set1_epi32(1)));
        are_same[group] = bits(zeros(interleave_halves(differing)));
        are_empty[group] = bits(zeros(tags));
    }
    ids.copy_from_slice(&all_ids.as_flattened()[..ids.len()]);
    let in_batch = u64::MAX >> (KEY_BATCH - ids.len());
    FirstProbe {
        differ: !u64::from_le_bytes(are_same) & in_batch,
        are_empty: u64::from_le_bytes(are_empty) & in_batch,
    }
}

#[target_feature(enable = "avx2,popcnt")]
pub fn pair_up(highs: &[u32], lows: &[u32], tags: &mut [u32], pairs: &mut [u64]) -> usize {
    let mut count = 0;
    let groups = highs.as_chunks::<8>().0.iter().zip(lows.as_chunks::<8>().0);
    for (group, (&highs, &lows)) in groups.enumerate() {
        let (highs, lows): (__m256i, __m256i) = (cast(highs), cast(lows));
        let are_void = _mm256_cmpeq_epi32(_mm256_max_epu32(highs, lows), _mm256_set1_epi32(-1));
        let kept = !_mm256_movemask_ps(_mm256_castsi256_ps(are_void)) as u8;
        let sources = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(cast(POSITIONS[usize::from(kept)])));
        let packed = |lanes| _mm256_permutevar8x32_epi32(lanes, sources);
        let (highs, lows) = (packed(highs), packed(lows));
        let (a, b) = (_mm256_unpacklo_epi32(lows, highs), _mm256_unpackhi_epi32(lows, highs));
        let joined =
            [_mm256_permute2x128_si256::<0x20>(a, b), _mm256_permute2x128_si256::<0x31>(a, b)];
        pairs[count..count + 8].copy_from_slice(&cast::<_, [u64; 8]>(joined));
        let moved: [u32; 8] = cast(packed(cast(tags.as_chunks::<8>().0[group])));
        tags[count..count + 8].copy_from_slice(&moved);
        count += kept.count_ones() as usize;
    }
    count
}

#[target_feature(enable = "avx2")]
pub fn sort(keys: &mut [u32], len: usize) {
    // SAFETY: this function runs only with AVX2.
    unsafe { sorting_network::sort::<8, Keys>(&mut keys.as_chunks_mut().0[..len.div_ceil(8)]) }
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
