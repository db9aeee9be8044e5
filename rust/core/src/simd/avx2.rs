//! Kernels for x86-64 processors since about 2013.

use std::arch::x86_64::*;
use std::hint::select_unpredictable;

use bytemuck::cast;

use super::hash_probe::prefetch_slot;
use super::sorting_network::{self, Register};
use super::{ByteSet, FirstProbe, KEY_BATCH, KEY_BYTES, Key, KeyBatch, KeyHasher, portable};

pub fn detected() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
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
            let group: [u32; 8] =
                cast(_mm256_add_epi32(widened(POSITIONS[usize::from(byte)]), first));
            places[count..count + 8].copy_from_slice(&group);
            count += byte.count_ones() as usize;
            first = _mm256_add_epi32(first, _mm256_set1_epi32(8));
        }
        found += count;
    }
    found
}

#[target_feature(enable = "avx2,popcnt")]
#[inline]
pub fn select_bytes(block: &[u8; 64], mask: u64, selected: &mut [u8; 64]) {
    let (register, mut count) = (|bytes| _mm_cvtsi64_si128(i64::from_le_bytes(bytes)), 0);
    for (&bytes, bits) in block.as_chunks().0.iter().zip(mask.to_le_bytes()) {
        let front = _mm_shuffle_epi8(register(bytes), register(POSITIONS[usize::from(bits)]));
        selected[count..count + 8].copy_from_slice(&_mm_cvtsi128_si64(front).to_le_bytes());
        count += bits.count_ones() as usize;
    }
}

#[target_feature(enable = "avx2")]
pub fn word_keys(text: &[u8], words: &[[u32; 2]], keys: &mut [Key]) -> u64 {
    let (groups, rest) = words.as_chunks::<8>();
    let (key_groups, rest_keys) = keys.as_chunks_mut::<8>();
    let mut are_long = portable::word_keys(text, rest, rest_keys);
    let places = _mm256_broadcastsi128_si256(cast(std::array::from_fn::<u8, 16, _>(|at| at as u8)));
    let low_bytes_of_lengths: __m256i = cast([[4_u8; 16], [12; 16]]);
    let last_start = text.len().checked_sub(16).map_or(-1, |last| last as i64);
    for (words, keys) in groups.iter().zip(key_groups).rev() {
        // As a 64-bit lane, a word has its start in the low half and its length in the high half.
        let halves: [__m256i; 2] = cast(*words);
        let starts = _mm256_max_epu32(halves[0], halves[1]);
        let starts = _mm256_and_si256(starts, _mm256_set1_epi64x(u32::MAX.into()));
        let are_beyond = _mm256_cmpgt_epi64(starts, _mm256_set1_epi64x(last_start));
        assert!(_mm256_movemask_epi8(are_beyond) == 0, "a word lacks its padding");
        // SAFETY: 16 bytes of `text` follow each start of this group, as was just checked.
        let front =
            |start: u32| unsafe { _mm_loadu_si128(text.as_ptr().add(start as usize).cast()) };
        for (pair, keys) in words.as_chunks::<2>().0.iter().zip(keys.as_chunks_mut::<2>().0) {
            let bytes = _mm256_set_m128i(front(pair[1][0]), front(pair[0][0]));
            let lengths =
                _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(cast(*pair)), low_bytes_of_lengths);
            *keys = cast(_mm256_andnot_si256(bytes, _mm256_cmpgt_epi8(lengths, places)));
        }
        for half in [halves[1], halves[0]] {
            let is_over = _mm256_cmpgt_epi32(half, _mm256_set1_epi32(KEY_BYTES as i32));
            are_long = are_long << 4 | _mm256_movemask_pd(_mm256_castsi256_pd(is_over)) as u64;
        }
    }
    are_long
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
    let used = &batch.buckets.as_chunks::<8>().0[..ids.len().div_ceil(8)];
    let highest = used.as_flattened().iter().fold(0, |highest, &bucket| bucket.max(highest));
    assert!(highest as usize * W + 4 <= slots.len(), "a bucket is past the table's end");
    // SAFETY: four words follow each bucket that is used, as was just checked.
    let slot =
        |bucket: u32| unsafe { _mm_loadu_si128(slots.as_ptr().add(bucket as usize * W).cast()) };
    let zeros = |words| _mm256_cmpeq_epi32(words, _mm256_setzero_si256());
    let bits = |lanes| _mm256_movemask_ps(_mm256_castsi256_ps(lanes)) as u8;
    let (mut all_ids, mut are_same, mut are_empty) = ([[0; 8]; KEY_BATCH / 8], [0; 8], [0; 8]);
    for (group, (&keys, buckets)) in batch.keys.as_chunks::<8>().0.iter().zip(used).enumerate() {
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
    match <&mut [u32; KEY_BATCH]>::try_from(&mut *ids) {
        Ok(ids) => *ids = cast(all_ids),
        Err(_) => ids.copy_from_slice(&all_ids.as_flattened()[..ids.len()]),
    }
    let in_batch = u64::MAX >> (KEY_BATCH - ids.len());
    FirstProbe {
        differ: !u64::from_le_bytes(are_same) & in_batch,
        are_empty: u64::from_le_bytes(are_empty) & in_batch,
    }
}

/// A bit for each lane in which the two differ.
#[target_feature(enable = "avx2")]
fn differing(a: __m256i, b: __m256i) -> u8 {
    !_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(a, b))) as u8
}

#[target_feature(enable = "avx2")]
fn widened(bytes: [u8; 8]) -> __m256i {
    _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(cast(bytes)))
}

/// Moves the lanes whose bits are set in `kept` to the front.
#[target_feature(enable = "avx2")]
fn packed(lanes: __m256i, kept: u8) -> __m256i {
    _mm256_permutevar8x32_epi32(lanes, widened(POSITIONS[usize::from(kept)]))
}

#[target_feature(enable = "avx2")]
fn zipped(firsts: __m256i, seconds: __m256i) -> [[u32; 2]; 8] {
    let (a, b) = (_mm256_unpacklo_epi32(firsts, seconds), _mm256_unpackhi_epi32(firsts, seconds));
    cast([_mm256_permute2x128_si256::<0x20>(a, b), _mm256_permute2x128_si256::<0x31>(a, b)])
}

#[target_feature(enable = "avx2,popcnt")]
pub fn pair_up(highs: &[u32], lows: &[u32], tags: &mut [u32], pairs: &mut [u64]) -> usize {
    let mut count = 0;
    let groups = highs.as_chunks::<8>().0.iter().zip(lows.as_chunks::<8>().0);
    for (group, (&highs, &lows)) in groups.enumerate() {
        let (highs, lows): (__m256i, __m256i) = (cast(highs), cast(lows));
        let kept = differing(_mm256_max_epu32(highs, lows), _mm256_set1_epi32(-1));
        let moved: [u32; 8] = cast(packed(cast(tags.as_chunks::<8>().0[group]), kept));
        let joined: [u64; 8] = cast(zipped(packed(lows, kept), packed(highs, kept)));
        pairs[count..count + 8].copy_from_slice(&joined);
        tags[count..count + 8].copy_from_slice(&moved);
        count += kept.count_ones() as usize;
    }
    count
}

#[target_feature(enable = "avx2,popcnt")]
pub fn drop_void(numbers: &mut [u32]) -> usize {
    let mut count = 0;
    for group in 0..numbers.len() / 8 {
        let lanes: __m256i = cast(numbers.as_chunks::<8>().0[group]);
        let kept = differing(lanes, _mm256_set1_epi32(-1));
        numbers[count..count + 8].copy_from_slice(&cast::<_, [u32; 8]>(packed(lanes, kept)));
        count += kept.count_ones() as usize;
    }
    count
}

#[target_feature(enable = "avx2,lzcnt,popcnt")]
pub fn count_runs(keys: &[u32], len: usize, runs: &mut [[u32; 2]]) -> usize {
    // `open` is the length so far of the run that goes on into the next group.
    let (mut count, mut open) = (0, 0);
    let groups = keys.as_chunks::<8>().0.iter().zip(keys[1..].as_chunks::<8>().0);
    for (left, (&keys, &next)) in (1..=len).rev().step_by(8).zip(groups) {
        let ends = differing(cast(keys), cast(next)) & u8::MAX >> 8_usize.saturating_sub(left);
        // Each position minus the one before it. The first is counted from the start of its run.
        let positions = u64::from_le_bytes(POSITIONS[usize::from(ends)]);
        let lengths = widened(positions.wrapping_sub(positions << 8).to_le_bytes());
        let lengths = _mm256_add_epi32(lengths, _mm256_setr_epi32(open + 1, 0, 0, 0, 0, 0, 0, 0));
        runs[count..count + 8].copy_from_slice(&zipped(packed(cast(keys), ends), lengths));
        open = select_unpredictable(ends == 0, open, 0) + ends.leading_zeros() as i32;
        count += ends.count_ones() as usize;
    }
    count
}

#[target_feature(enable = "avx2")]
pub fn sum_rows<const N: usize>(table: &[[i16; 8]], stride: usize, rows: &[u32]) -> [[i32; 8]; N] {
    let mut sums = [_mm256_setzero_si256(); N];
    portable::for_each_row::<N>(table, stride, rows, |row| {
        for (sum, &group) in sums.iter_mut().zip(row) {
            *sum = _mm256_add_epi32(*sum, _mm256_cvtepi16_epi32(cast(group)));
        }
    });
    sums.map(cast)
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

    #[inline(always)]
    fn interleave(self, other: Self) -> [Self; 2] {
        // SAFETY: `self` came from `load`, so the processor has AVX2.
        let [front, back] = cast(unsafe { zipped(self.0, other.0) });
        [Self(front), Self(back)]
    }
}
