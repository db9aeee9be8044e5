//! A hash with no seed, for results on which separate processes must agree.

const LONG_TEXT: usize = 256;

/// Mixes in eight bytes, by folding the two halves of a product.
#[inline(always)]
pub fn absorb(hash: u64, block: u64) -> u64 {
    let product = u128::from(hash ^ block ^ 0x243F_6A88_85A3_08D3) * 0x9E37_79B9_7F4A_7C15;
    product as u64 ^ (product >> 64) as u64
}

/// Hashes a whole text, so that all bits of the result are evenly spread.
#[inline(always)]
pub fn hash_bytes(bytes: &[u8]) -> u64 {
    let (mut start, mut unread) = (absorb(0, bytes.len() as u64), bytes);
    if bytes.len() >= LONG_TEXT {
        // Each product waits for the one before it, so a long text has four chains of them.
        let (groups, mut chains);
        ((groups, unread), chains) = (bytes.as_chunks::<32>(), [start; 4]);
        for group in groups {
            for (chain, &block) in chains.iter_mut().zip(group.as_chunks().0) {
                *chain = absorb(*chain, u64::from_le_bytes(block));
            }
        }
        start = chains.into_iter().fold(0, absorb);
    }
    let (blocks, rest) = unread.as_chunks::<8>();
    let hash = blocks.iter().fold(start, |hash, &block| absorb(hash, u64::from_le_bytes(block)));
    let tail = match bytes.last_chunk() {
        Some(&last) => u64::from_le_bytes(last),
        None => rest.iter().fold(0, |tail, &byte| tail << 8 | u64::from(byte)),
    };
    absorb(absorb(absorb(hash, tail), 0), 0)
}
