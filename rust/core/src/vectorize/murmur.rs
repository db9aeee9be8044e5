//! MurmurHash3, the 32-bit x86 form with seed 0, by Austin Appleby's definition.

use crate::intern::Span;

#[inline(always)]
fn scramble(block: u32) -> u32 {
    block.wrapping_mul(0xCC9E_2D51).rotate_left(15).wrapping_mul(0x1B87_3593)
}

#[inline(always)]
fn absorb(state: u32, block: u32) -> u32 {
    (state ^ scramble(block)).rotate_left(13).wrapping_mul(5).wrapping_add(0xE654_6B64)
}

#[inline(always)]
fn finish(state: u32, tail: u32, len: u32) -> u32 {
    let tail = tail & !(u32::MAX << (len % 4 * 8));
    let mut hash = state ^ scramble(tail) ^ len;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85EB_CA6B);
    hash = (hash ^ hash >> 13).wrapping_mul(0xC2B2_AE35);
    hash ^ hash >> 16
}

#[inline(never)]
fn hash_one(text: &[u8], term: Span) -> u32 {
    let blocks = term.of(text).as_chunks::<4>().0;
    let state = blocks.iter().fold(0, |state, &block| absorb(state, u32::from_le_bytes(block)));
    let tail = text[term.start as usize + 4 * blocks.len()..].first_chunk().expect("padded text");
    finish(state, u32::from_le_bytes(*tail), term.len)
}

/// The number of terms that are hashed side by side, and how many four-byte blocks of each. A
/// longer term is hashed on its own.
const LANES: usize = 16;
const BLOCKS: usize = 8;

/// Hashes terms of padded text. Each lane takes the same steps whatever its
/// term's length, so the loop vectorises and has no branch to mispredict.
#[inline(always)]
pub fn hash_all(text: &[u8], terms: &[Span], hashes: &mut [u32]) {
    let mut fronts = [[0_u32; BLOCKS]; LANES];
    for (terms, hashes) in terms.chunks(LANES).zip(hashes.chunks_mut(LANES)) {
        let mut lens = [0; LANES];
        for ((term, front), len) in terms.iter().zip(&mut fronts).zip(&mut lens) {
            let bytes: &[u8; 4 * BLOCKS] =
                text[term.start as usize..].first_chunk().expect("padded text");
            *front = bytemuck::cast::<_, [u32; BLOCKS]>(*bytes).map(u32::from_le);
            *len = term.len;
        }
        let (mut states, mut tails) = ([0; LANES], [0; LANES]);
        for lane in 0..LANES {
            for (step, &block) in (0..).zip(&fronts[lane]) {
                let whole_blocks = lens[lane] / 4;
                states[lane] =
                    if step < whole_blocks { absorb(states[lane], block) } else { states[lane] };
                tails[lane] = if step == whole_blocks { block } else { tails[lane] };
            }
            states[lane] = finish(states[lane], tails[lane], lens[lane]);
        }
        for ((&term, hash), state) in terms.iter().zip(hashes).zip(states) {
            *hash = if (term.len as usize) < 4 * BLOCKS { state } else { hash_one(text, term) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::intern::PADDING;

    #[test]
    fn known_hashes() {
        let text = [b"fooakqlrggi", &[b'x'; PADDING][..]].concat();
        let mut hashes = [1; 3];
        hash_all(&text, &[Span::new(0, 3), Span::new(3, 11), Span::new(0, 0)], &mut hashes);
        assert_eq!(hashes.map(|hash| hash as i32), [-156_908_512, i32::MIN, 0]);
    }

    #[test]
    fn lanes_agree_with_one_at_a_time() {
        let mut random = fastrand::Rng::with_seed(6);
        let text: Vec<u8> = (0..200).map(|_| random.u8(..)).collect();
        let terms: Vec<Span> = (0..70).map(|len| Span::new(len % 7, len % 7 + len)).collect();
        let mut hashes = vec![0; terms.len()];
        hash_all(&text, &terms, &mut hashes);
        assert!(hashes.into_iter().eq(terms.iter().map(|&term| hash_one(&text, term))));
    }
}
