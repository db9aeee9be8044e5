//! Helpers for 64-bit masks. A loop that writes one flag for each item can be vectorised, and these
//! functions then find the positions of the flags that are set.

/// The number of flags in one mask.
pub const GROUP: usize = 64;

/// Packs flags, which must each be 0 or 1, so that flag `i` becomes bit `i`.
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
