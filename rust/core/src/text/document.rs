use crate::Error;
use crate::intern::Span;
use crate::simd::prefetch;

/// A document as the host holds it.
#[derive(Clone, Copy)]
pub enum Document<'a> {
    /// Checked when read, and refused if it is not UTF-8.
    Utf8(&'a [u8]),
    CodePoints(&'a [u32]),
    /// Already cut up by the host. `text` ends with [`crate::intern::PADDING`].
    Tokens {
        text: &'a [u8],
        tokens: &'a [Span],
        has_surrogates: bool,
    },
    Missing,
}

impl Document<'_> {
    /// Roughly its bytes, for sharing out work.
    pub fn size(&self) -> usize {
        match self {
            Self::Utf8(bytes) => bytes.len(),
            Self::CodePoints(code_points) => code_points.len(),
            Self::Tokens { tokens, .. } => 4 * tokens.len(),
            Self::Missing => 0,
        }
    }

    /// Starts loading the front of the text, which may lie anywhere in memory.
    pub fn prefetch(&self) {
        if let Self::Utf8(bytes) = self {
            bytes.iter().step_by(64).take(16).for_each(prefetch);
        }
    }
}

pub(super) fn wrong_kind() -> Error {
    Error::invalid("is not of the kind that the analyzer reads")
}
