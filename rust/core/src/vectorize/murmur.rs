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

/// The number of terms that are hashed side by side.
const LANES: usize = 32;
/// A round takes this many bytes of each term. Few words need a second, and a term that would need
/// a third is hashed on its own.
const ROUND: u32 = 16;

/// Hashes terms of padded text. Each lane takes the same steps whatever its
/// term's length, so the loop vectorises and has no branch to mispredict.
#[inline(always)]
pub fn hash_all(text: &[u8], terms: &[Span], hashes: &mut [u32]) {
    let (mut blocks, mut lens, mut tails) = ([[0_u32; 4]; LANES], [0; LANES], [0; LANES]);
    for (terms, hashes) in terms.chunks(LANES).zip(hashes.chunks_mut(LANES)) {
        let (mut states, mut length_bits) = ([0; LANES], 0);
        for (term, len) in terms.iter().zip(&mut lens) {
            *len = term.len;
            length_bits |= term.len;
        }
        for round in 0..1 + u32::from(length_bits >= ROUND) {
            for (term, blocks) in terms.iter().zip(&mut blocks) {
                let start = term.start as usize + (ROUND * round) as usize;
                let bytes: &[u8; 16] = text[start..].first_chunk().expect("padded text");
                *blocks = bytemuck::cast::<_, [u32; 4]>(*bytes).map(u32::from_le);
            }
            for lane in 0..LANES {
                let (mut state, mut tail) = (states[lane], tails[lane]);
                let whole_blocks = (lens[lane] / 4) as i32;
                for (step, block) in (4 * round as i32..).zip(blocks[lane]) {
                    // The compiler vectorises these masks, but not the same choices made by `if`.
                    let is_whole = ((step - whole_blocks) >> 31) as u32;
                    let is_reached = ((step - whole_blocks - 1) >> 31) as u32;
                    state = absorb(state, block) & is_whole | state & !is_whole;
                    tail = block & is_reached | tail & !is_reached;
                }
                (states[lane], tails[lane]) = (state, tail);
            }
        }
        for (((hash, state), tail), len) in hashes.iter_mut().zip(&states).zip(&tails).zip(&lens) {
            *hash = finish(*state, *tail, *len);
        }
        if length_bits >= 2 * ROUND {
            for (&term, hash) in terms.iter().zip(hashes).filter(|(term, _)| term.len >= 2 * ROUND)
            {
                *hash = hash_one(text, term);
            }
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
        for longest in 0..70 {
            let lens = (0..100).map(|_| random.usize(..=longest));
            let terms: Vec<Span> = lens.map(|len| Span::new(len % 7, len % 7 + len)).collect();
            let mut hashes = vec![0; terms.len()];
            hash_all(&text, &terms, &mut hashes);
            assert!(hashes.into_iter().eq(terms.iter().map(|&term| hash_one(&text, term))));
        }
    }
}
