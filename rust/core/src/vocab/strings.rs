use crate::{Error, Result, memory};

/// A list of byte strings in one allocation.
#[derive(Clone, Default)]
pub struct Strings {
    bytes: Vec<u8>,
    ends: Vec<u64>,
}

impl Strings {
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
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.bytes[start as usize..self.ends[index] as usize]
    }

    #[inline]
    pub fn push(&mut self, string: &[u8]) -> Result<()> {
        memory::extend(&mut self.bytes, string)?;
        memory::push(&mut self.ends, self.bytes.len() as u64)
    }

    pub fn append(&mut self, other: &Self) -> Result<()> {
        let base = self.bytes.len() as u64;
        memory::extend(&mut self.bytes, &other.bytes)?;
        self.ends.try_reserve(other.len())?;
        self.ends.extend(other.ends.iter().map(|end| base + end));
        Ok(())
    }
}
