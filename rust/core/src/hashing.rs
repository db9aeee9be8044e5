//! A hash with no seed, for results on which separate processes must agree.

/// Mixes in eight bytes, by folding the two halves of a product.
#[inline(always)]
pub fn absorb(hash: u64, block: u64) -> u64 {
    let product = u128::from(hash ^ block ^ 0x243F_6A88_85A3_08D3) * 0x9E37_79B9_7F4A_7C15;
    product as u64 ^ (product >> 64) as u64
}

/// Hashes a whole text, so that all bits of the result are evenly spread.
#[inline(always)]
pub fn hash_bytes(bytes: &[u8]) -> u64 {
    let (blocks, rest) = bytes.as_chunks::<8>();
    let start = absorb(0, bytes.len() as u64);
    let hash = blocks.iter().fold(start, |hash, &block| absorb(hash, u64::from_le_bytes(block)));
    let tail = match bytes.last_chunk() {
        Some(&last) => u64::from_le_bytes(last),
        None => rest.iter().fold(0, |tail, &byte| tail << 8 | u64::from(byte)),
    };
    absorb(absorb(absorb(hash, tail), 0), 0)
}
