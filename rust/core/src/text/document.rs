//! The forms in which the host can pass a document.

use std::ops::Range;

use crate::intern::Span;
use crate::memory::Scratch;
use crate::parallel::CancellationCheck;
use crate::simd::prefetch;
use crate::{Error, Result};

/// A text whose code points the host hands over a piece at a time.
pub trait LongText: Sync {
    fn length(&self) -> usize;
    fn append_to(&self, code_points: &mut Scratch<u32>, range: Range<usize>) -> Result<()>;
}

/// A range of a long text's code points.
pub(super) struct Section<'a> {
    text: &'a dyn LongText,
    range: Range<usize>,
}

impl<'a> Section<'a> {
    /// The length after which a section ends at the next space.
    pub const LEAST: usize = 1 << 18;
    const SEARCHED_AT_ONCE: usize = 1 << 12;

    pub fn starting_at(
        text: &'a dyn LongText,
        start: usize,
        cancel: &CancellationCheck,
    ) -> Result<Self> {
        let (len, mut searched) = (text.length(), Scratch::default());
        for from in (start + Self::LEAST..len).step_by(Self::SEARCHED_AT_ONCE) {
            searched.clear();
            text.append_to(&mut searched, from..len.min(from + Self::SEARCHED_AT_ONCE))?;
            if let Some(at) = searched.iter().position(|&code_point| code_point == u32::from(' ')) {
                return Ok(Self { text, range: start..from + at });
            }
            cancel.check(Self::SEARCHED_AT_ONCE)?;
        }
        Ok(Self { text, range: start..len })
    }

    /// Where the next section starts, unless this is the last.
    pub fn next_start(&self) -> Option<usize> {
        (self.range.end < self.text.length()).then_some(self.range.end + 1)
    }
}

impl LongText for Section<'_> {
    fn length(&self) -> usize {
        self.range.len()
    }

    fn append_to(&self, code_points: &mut Scratch<u32>, range: Range<usize>) -> Result<()> {
        self.text
            .append_to(code_points, self.range.start + range.start..self.range.start + range.end)
    }
}

/// A document as the host holds it.
#[derive(Clone, Copy)]
pub enum Document<'a> {
    /// Bytes that should be UTF-8. They are checked when they are read.
    Utf8(&'a [u8]),
    CodePoints(&'a [u32]),
    /// A text that is too long to be worth copying whole.
    Long(&'a dyn LongText),
    /// Tokens that the host has already found. `text` must end with [`crate::intern::PADDING`].
    Tokens {
        text: &'a [u8],
        tokens: &'a [Span],
        has_surrogates: bool,
    },
    Missing,
}

impl Document<'_> {
    /// Returns the approximate size in bytes, for dividing work among threads.
    pub fn size(&self) -> usize {
        match self {
            Self::Utf8(bytes) => bytes.len(),
            Self::CodePoints(code_points) => code_points.len(),
            Self::Long(text) => text.length(),
            Self::Tokens { tokens, .. } => 4 * tokens.len(),
            Self::Missing => 0,
        }
    }

    /// Starts loading the front of the text, which may lie anywhere in memory.
    pub fn prefetch(&self) {
        if let Self::Utf8(bytes) = self {
            bytes.iter().step_by(64).take(40).for_each(prefetch);
        }
    }
}

pub(super) fn wrong_kind() -> Error {
    Error::invalid("is not of the kind that the analyzer reads")
}
