//! A set of byte values that the SIMD kernels can test 64 bytes against at once.

/// A set of bytes, laid out for both a plain lookup and a byte shuffle.
#[derive(Clone, Debug)]
pub struct ByteSet {
    members: [bool; 256],
    /// A byte is a member if bit `(byte >> 4) & 7` of `nibbles[byte >> 7][byte & 15]` is set.
    #[cfg(target_arch = "x86_64")]
    pub(super) nibbles: [[u8; 16]; 2],
}

impl ByteSet {
    pub fn new(members: [bool; 256]) -> Self {
        Self {
            members,
            #[cfg(target_arch = "x86_64")]
            nibbles: [0, 128].map(|half| {
                std::array::from_fn(|low| {
                    (0..8).map(|high| u8::from(members[half + high * 16 + low]) << high).sum()
                })
            }),
        }
    }

    pub fn of(is_member: impl Fn(u8) -> bool) -> Self {
        Self::new(std::array::from_fn(|byte| is_member(byte as u8)))
    }

    #[inline(always)]
    pub fn contains(&self, byte: u8) -> bool {
        self.members[usize::from(byte)]
    }
}
