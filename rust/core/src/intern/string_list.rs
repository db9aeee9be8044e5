//! A compact list of byte strings.

use std::ops::Range;

use crate::simd::prefetch_at;
use crate::{Error, Result, memory};

/// Byte strings stored end to end, so that none needs an allocation of its own.
#[derive(Clone, Default)]
pub struct StringList {
    bytes: Vec<u8>,
    ends: Vec<u64>,
}

impl StringList {
    pub fn from_parts(bytes: Vec<u8>, ends: Vec<u64>) -> Result<Self> {
        if !ends.is_sorted() || ends.last().copied().unwrap_or(0) != bytes.len() as u64 {
            return Err(Error::invalid(
                "the vocabulary is damaged: its offsets do not fit its text",
            ));
        }
        Ok(Self { bytes, ends })
    }

    pub fn parts(&self) -> (&[u8], &[u64]) {
        (&self.bytes, &self.ends)
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.start(index) as usize..self.ends[index] as usize]
    }

    /// Starts loading a string's bytes. An index past the end is harmless.
    #[inline]
    pub fn prefetch(&self, index: usize) {
        self.ends
            .get(index)
            .inspect(|&&end| prefetch_at(&self.bytes, end.saturating_sub(8) as usize));
    }

    #[inline]
    pub fn push(&mut self, string: &[u8]) -> Result<()> {
        memory::extend(&mut self.bytes, string)?;
        memory::push(&mut self.ends, self.bytes.len() as u64)
    }

    /// Pushes the first `len` of `bytes`. Copying all 16 and truncating is quicker than a copy of
    /// variable length.
    #[inline]
    pub fn push_short(&mut self, bytes: &[u8; 16], len: usize) -> Result<()> {
        let end = self.bytes.len() + len;
        memory::extend(&mut self.bytes, bytes)?;
        self.bytes.truncate(end);
        memory::push(&mut self.ends, end as u64)
    }

    pub fn concatenate(pieces: &[Self]) -> Result<Self> {
        let bytes = memory::with_capacity(pieces.iter().map(|piece| piece.bytes.len()).sum())?;
        let ends = memory::with_capacity(pieces.iter().map(Self::len).sum())?;
        let mut all = Self { bytes, ends };
        pieces.iter().try_for_each(|piece| all.append(piece)).map(|()| all)
    }

    pub fn append(&mut self, other: &Self) -> Result<()> {
        self.append_range(other, 0..other.len())
    }

    #[inline]
    pub fn append_range(&mut self, other: &Self, range: Range<usize>) -> Result<()> {
        let (start, base) = (other.start(range.start), self.bytes.len() as u64);
        memory::extend(
            &mut self.bytes,
            &other.bytes[start as usize..other.start(range.end) as usize],
        )?;
        self.ends.try_reserve(range.len())?;
        self.ends.extend(other.ends[range].iter().map(|end| base + (end - start)));
        Ok(())
    }

    #[inline]
    fn start(&self, index: usize) -> u64 {
        index.checked_sub(1).map_or(0, |previous| self.ends[previous])
    }
}
