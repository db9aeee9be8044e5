//! From flags, which a vector loop can write, to the positions of those that are set.

/// The flags in one mask.
pub const GROUP: usize = 64;

/// Bit `i` is flag `i`, which must be 0 or 1.
#[inline(always)]
pub fn mask(flags: &[u8; GROUP]) -> u64 {
    // Multiplying by this gathers the low bits of eight bytes in the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let words = flags.as_chunks::<8>().0.iter().rev();
    words.fold(0, |mask, &word| mask << 8 | u64::from_le_bytes(word).wrapping_mul(GATHER) >> 56)
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub fn ones(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(at)
    })
}
