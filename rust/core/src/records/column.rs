//! Columns of strings, laid out as Arrow's so that the host can use them without a copy.

use crate::{Result, memory};

/// Valid UTF-8 strings, end to end. String `i` is `bytes[offsets[i]..offsets[i + 1]]`.
pub struct StringColumn {
    pub offsets: Vec<i64>,
    pub bytes: Vec<u8>,
}

impl StringColumn {
    pub fn with_capacity(bytes: usize) -> Result<Self> {
        Ok(Self { offsets: vec![0], bytes: memory::with_capacity(bytes)? })
    }

    /// The number of finished strings.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Adds to the string that is being written.
    #[inline]
    pub fn write(&mut self, part: &[u8]) -> Result<()> {
        memory::extend(&mut self.bytes, part)
    }

    /// Ends the string that is being written. If it is not UTF-8, it is left empty and the result
    /// is false.
    #[inline]
    pub fn end_string(&mut self) -> Result<bool> {
        let start = self.offsets[self.rows()] as usize;
        let is_valid = is_utf8(&self.bytes[start..]);
        if !is_valid {
            self.bytes.truncate(start);
        }
        memory::push(&mut self.offsets, self.bytes.len() as i64)?;
        Ok(is_valid)
    }

    /// Adds a whole string that is known to be UTF-8.
    #[inline]
    pub(crate) fn push_valid(&mut self, text: &[u8]) -> Result<()> {
        self.write(text)?;
        memory::push(&mut self.offsets, self.bytes.len() as i64)
    }

    /// In a wide table the texts are a small part of their block, and they may be kept for long.
    pub(super) fn free_spare_room(&mut self) -> Result<()> {
        if self.bytes.len() < self.bytes.capacity() / 2 {
            self.bytes = memory::collect(self.bytes.iter().copied())?;
        }
        Ok(())
    }
}

#[inline]
pub(super) fn is_utf8(text: &[u8]) -> bool {
    text.is_ascii() || str::from_utf8(text).is_ok()
}

/// Consecutive records, with a row for each.
pub struct Columns {
    pub texts: StringColumn,
    pub labels: Option<StringColumn>,
    /// If this is set, row `i` has the labels from `label_offsets[i]` to `label_offsets[i + 1]`.
    pub label_offsets: Option<Vec<i32>>,
    /// The other cells that were asked of a table.
    pub others: Vec<StringColumn>,
    /// The number of each record's first line.
    pub lines: Vec<usize>,
    /// The rows that have a cell that is not UTF-8.
    pub undecodable: Vec<usize>,
}

impl Columns {
    /// Starts with texts alone, and with room for `bytes` of them.
    pub fn with_capacity(bytes: usize) -> Result<Self> {
        Ok(Self {
            texts: StringColumn::with_capacity(bytes)?,
            labels: None,
            label_offsets: None,
            others: Vec::new(),
            lines: Vec::new(),
            undecodable: Vec::new(),
        })
    }

    /// Adds a record that is only a text.
    pub fn push_text(&mut self, text: &[u8], line: usize) -> Result<()> {
        self.texts.write(text)?;
        let is_valid = self.texts.end_string()?;
        self.end_row(line, is_valid)
    }

    #[inline]
    pub(super) fn end_row(&mut self, line: usize, is_valid: bool) -> Result<()> {
        if !is_valid {
            memory::push(&mut self.undecodable, self.lines.len())?;
        }
        memory::push(&mut self.lines, line)
    }
}
