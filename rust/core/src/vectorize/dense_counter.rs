//! Counting rows in an array that is indexed by term id.
//!
//! This suits a fit, which needs such an array for document frequencies anyway. Rows are left
//! unsorted, because their ids are not final columns yet.

use std::hint::select_unpredictable;

use super::sorting_counter::count_overflow;
use crate::intern::NONE;
use crate::memory::{self, Scratch};
use crate::simd::{PAIR_GROUP, Simd, prefetch_at};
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
    pub fn add(&mut self, ids: &[u32], id_count: usize, simd: Simd) -> Result<()> {
        let cells = self.cells.reset(id_count)?;
        let firsts = self.distinct_ids.spare(ids.len() + PAIR_GROUP)?;
        let mut all_bits = 0;
        // Repeats are marked here and dropped afterwards. If the place of each store depended on a
        // cell, many virtual machines would make the load of the next cell wait for it.
        write_each(ids, firsts, |id| {
            let count = &mut cells[id as usize].in_this_row;
            let earlier = std::mem::replace(count, count.wrapping_add(1));
            all_bits |= *count;
            select_unpredictable(earlier == 0, id, NONE)
        });
        if all_bits > i32::MAX as u32 {
            return Err(count_overflow());
        }
        firsts[ids.len()..][..PAIR_GROUP].fill(NONE);
        let count = simd.drop_void(&mut firsts[..ids.len().next_multiple_of(PAIR_GROUP)]);
        self.distinct_ids.advance(count);
        Ok(())
    }

    /// Adds the current row to the document frequencies and totals, and returns it.
    #[inline]
    pub fn finish_row(&mut self) -> Result<&[Entry]> {
        let too_many =
            || Error::invalid("is past the limit of 4,294,967,295 documents to a thread");
        self.rows = self.rows.checked_add(1).ok_or_else(too_many)?;
        let (row, cells) = (self.row.reset(self.distinct_ids.len())?, &mut self.cells[..]);
        write_each(&self.distinct_ids, row, |id| {
            let cell = &mut cells[id as usize];
            let earlier = std::mem::replace(cell, Cell { in_this_row: 0, rows: cell.rows + 1 });
            Entry { column: id, count: earlier.in_this_row as i32 }
        });
        self.distinct_ids.clear();
        if let Some(totals) = &mut self.totals {
            let totals = totals.reset(cells.len())?;
            row.iter().for_each(|entry| totals[entry.column as usize] += entry.count as u64);
        }
        Ok(row)
    }

    /// The row that was finished last.
    pub fn row(&self) -> &[Entry] {
        &self.row
    }

    #[inline]
    pub fn frequency(&self, id: u32) -> u32 {
        self.cells[id as usize].rows
    }

    /// Returns each id's document frequency and, if they were kept, its total count. Ids above the
    /// highest one counted may be missing.
    pub fn into_sums(self) -> Result<(Vec<u32>, Option<Vec<u64>>)> {
        let frequencies = memory::collect(self.cells.iter().map(|cell| cell.rows))?;
        Ok((frequencies, self.totals.map(Scratch::into_vec)))
    }
}

/// Writes `update(id)` for each id. A few ids are loaded before any of their cells is stored to,
/// since a later load may have to wait for the address of that store.
#[inline(always)]
fn write_each<T>(ids: &[u32], results: &mut [T], mut update: impl FnMut(u32) -> T) {
    let (groups, rest) = ids.as_chunks::<4>();
    let (result_groups, rest_results) = results[..ids.len()].as_chunks_mut::<4>();
    for (results, &[a, b, c, d]) in result_groups.iter_mut().zip(groups) {
        *results = [update(a), update(b), update(c), update(d)];
    }
    rest_results.iter_mut().zip(rest).for_each(|(result, &id)| *result = update(id));
}
