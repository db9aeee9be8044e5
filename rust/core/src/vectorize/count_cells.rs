//! Storing rows of counts until they become a matrix. Fresh memory is slow to get, so a row takes
//! four bytes for each term unless it has a count or a column that needs more.

use bytemuck::{Pod, Zeroable, cast_slice};

use crate::Result;
use crate::memory::{self, Scratch};
use crate::sparse::{Block, Entry, RowWriter};

/// One of the two forms in which a term's column and count are stored.
pub(super) trait Cell: Pod {
    fn new(entry: Entry) -> Self;
    fn entry(self) -> Entry;
}

impl Cell for Entry {
    #[inline(always)]
    fn new(entry: Entry) -> Self {
        entry
    }

    #[inline(always)]
    fn entry(self) -> Entry {
        self
    }
}

/// A column below [`Self::COLUMNS`] in the high 24 bits, and a count with a sign in the low 8.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct NarrowCell(u32);

impl NarrowCell {
    pub const COLUMNS: u32 = 1 << 24;
}

impl Cell for NarrowCell {
    #[inline(always)]
    fn new(entry: Entry) -> Self {
        Self(entry.column << 8 | entry.count as u32 & 0xFF)
    }

    #[inline(always)]
    fn entry(self) -> Entry {
        Entry { column: self.0 >> 8, count: (self.0 as i8).into() }
    }
}

/// Evaluates `$body` with `$cells`, the stored words of `$len` terms, as a slice of their cells.
macro_rules! with_cells {
    ($cells:ident, $len:expr, $body:expr) => {
        if $cells.len() == $len {
            let $cells = bytemuck::cast_slice::<u32, super::count_cells::NarrowCell>($cells);
            $body
        } else {
            let $cells = bytemuck::cast_slice::<u32, crate::sparse::Entry>($cells);
            $body
        }
    };
}
pub(super) use with_cells;

/// Collects one thread's rows of counts, each in the smaller form that can hold it.
pub(super) struct CountWriter {
    narrow: RowWriter<u32>,
    wide: RowWriter<u32>,
    row: Scratch<u32>,
}

impl Default for CountWriter {
    fn default() -> Self {
        Self {
            narrow: RowWriter::default(),
            wide: RowWriter::with_stride(2),
            row: Scratch::default(),
        }
    }
}

impl CountWriter {
    #[inline]
    pub fn push(&mut self, number: usize, row: &[Entry]) -> Result<()> {
        let (cells, mut lost_bits) = (self.row.reset(row.len())?, 0);
        for (cell, &entry) in cells.iter_mut().zip(row) {
            *cell = NarrowCell::new(entry).0;
            lost_bits |= entry.column >> 24 | entry.count.wrapping_add(128) as u32 >> 8;
        }
        if lost_bits == 0 {
            self.narrow.push(number, cells)
        } else {
            self.wide.push(number, cast_slice(row))
        }
    }

    pub fn into_blocks(self) -> impl Iterator<Item = Block<u32>> {
        self.narrow.blocks.into_iter().chain(self.wide.blocks)
    }
}

/// Rewrites a block of narrow cells as entries.
pub(super) fn widen(block: &mut Block<u32>) -> Result<()> {
    let entries = memory::collect(block.cells.iter().map(|&cell| NarrowCell(cell).entry()))?;
    (block.cells, block.stride) = (bytemuck::cast_vec(entries), 2);
    Ok(())
}
