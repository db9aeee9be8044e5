//! Byte ranges in a text, and the padding that such a text must have.

use bytemuck::{Pod, Zeroable};

/// The number of readable bytes that must follow any text that [`Span`]s point into, so that a
/// fixed-width load needs no special case at the end.
pub const PADDING: usize = 64;

/// The longest document, in bytes once normalised.
pub const LONGEST_DOCUMENT: usize = i32::MAX as usize;

/// A range of bytes in a text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    #[inline(always)]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, len: (end - start) as u32 }
    }

    #[inline(always)]
    pub fn end(self) -> usize {
        self.start as usize + self.len as usize
    }

    #[inline(always)]
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..self.end()]
    }

    /// The 16 bytes at the start, which may reach into the padding.
    #[inline(always)]
    pub fn front(self, text: &[u8]) -> [u8; 16] {
        let start = self.start as usize;
        text[start..start + 16].try_into().expect("16 bytes")
    }
}

/// `LOW_BYTES[n]` keeps the first `n` bytes of a little-endian load.
pub const LOW_BYTES: [u128; 17] = {
    let mut masks = [u128::MAX; 17];
    let mut len = 0;
    while len < 16 {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};

/// Refuses text that [`Span`]s cannot address.
pub fn check_length(bytes: usize) -> crate::Result<()> {
    if bytes > LONGEST_DOCUMENT {
        return Err(crate::Error::invalid("is longer than the limit of 2 GiB"));
    }
    Ok(())
}
