//! Counting rows in an array that is indexed by term id.
//!
//! This suits a fit, which needs such an array for document frequencies anyway. Rows are left
//! unsorted, because their ids are not final columns yet.

use super::sorting_counter::count_overflow;
use crate::memory::{self, Scratch};
use crate::simd::prefetch_at;
use crate::sparse::Entry;
use crate::{Error, Result};

#[derive(Clone, Copy, Default)]
struct Cell {
    in_this_row: u32,
    rows: u32,
}

#[derive(Default)]
pub(super) struct DenseCounter {
    cells: Scratch<Cell>,
    totals: Option<Scratch<u64>>,
    /// The distinct ids of this row.
    distinct_ids: Scratch<u32>,
    row: Scratch<Entry>,
    rows: u32,
}

impl DenseCounter {
    pub fn new(with_totals: bool) -> Self {
        Self { totals: with_totals.then(Scratch::default), ..Self::default() }
    }

    pub fn has_totals(&self) -> bool {
        self.totals.is_some()
    }

    #[inline]
    pub fn prefetch(&self, ids: &[u32]) {
        let cells = &self.cells[..];
        ids.iter().for_each(|&id| prefetch_at(cells, id as usize));
    }

    /// Counts `ids`, which are all below `id_count`.
    #[inline]
    pub fn add(&mut self, ids: &[u32], id_count: usize) -> Result<()> {
        let cells = self.cells.reset(id_count)?;
        let (distinct_ids, mut count) = (self.distinct_ids.spare(ids.len())?, 0);
        for &id in ids {
            let cell = &mut cells[id as usize];
            distinct_ids[count] = id;
            count += usize::from(cell.in_this_row == 0);
            cell.in_this_row = cell.in_this_row.saturating_add(1);
        }
        self.distinct_ids.advance(count);
        Ok(())
    }

    /// Adds the current row to the document frequencies and totals, and returns it.
    #[inline]
    pub fn finish_row(&mut self) -> Result<&[Entry]> {
        let too_many =
            || Error::invalid("is past the limit of 4,294,967,295 documents to a thread");
        self.rows = self.rows.checked_add(1).ok_or_else(too_many)?;
        let (row, cells, mut all_bits) =
            (self.row.reset(self.distinct_ids.len())?, &mut self.cells[..], 0);
        for (entry, &id) in row.iter_mut().zip(self.distinct_ids.iter()) {
            let cell = &mut cells[id as usize];
            *entry = Entry { column: id, count: cell.in_this_row as i32 };
            all_bits |= entry.count;
            *cell = Cell { in_this_row: 0, rows: cell.rows + 1 };
        }
        self.distinct_ids.clear();
        if let Some(totals) = &mut self.totals {
            let totals = totals.reset(cells.len())?;
            row.iter().for_each(|entry| totals[entry.column as usize] += entry.count as u64);
        }
        if all_bits < 0 { Err(count_overflow()) } else { Ok(row) }
    }

    /// Returns each id's document frequency and, if they were kept, its total count. Ids above the
    /// highest one counted may be missing.
    pub fn into_sums(self) -> Result<(Vec<u32>, Option<Vec<u64>>)> {
        let frequencies = memory::collect(self.cells.iter().map(|cell| cell.rows))?;
        Ok((frequencies, self.totals.map(Scratch::into_vec)))
    }
}
