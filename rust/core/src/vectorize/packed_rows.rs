//! Rows of counts in four bytes for each cell, for a job to keep on disk between its passes.
//!
//! A cell has its column in the high bits, and its count, with a sign, in the bits that are left.
//! The lowest number that those can hold marks a count that is listed separately.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::count_cells::{Cell, with_cells};
use super::{CountMatrix, Weighting};
use crate::intern::NONE;
use crate::parallel::ThreadPool;
use crate::score::{RowBuffers, RowSource};
use crate::simd::{Simd, prefetch};
use crate::sparse::{CsrBuffers, Float, Number};
use crate::{Error, Result, memory};

/// `Cells` and `Numbers` are vectors in the rows that are packed, and slices in those to unpack.
pub struct PackedRows<Cells, Numbers> {
    pub offsets: Numbers,
    pub cells: Cells,
    pub width: u32,
    /// The places of the cells whose counts did not fit, in rising order, and those counts.
    pub large_places: Numbers,
    pub large_counts: Numbers,
}

#[derive(Clone, Copy)]
struct CellLayout {
    count_bits: u32,
}

impl CellLayout {
    fn new(width: u32) -> Self {
        Self { count_bits: width.saturating_sub(1).leading_zeros().clamp(1, 16) }
    }

    fn marker(self) -> i32 {
        -1 << (self.count_bits - 1)
    }

    #[inline(always)]
    fn fits(self, count: i32) -> bool {
        count.unsigned_abs() < self.marker().unsigned_abs()
    }

    #[inline(always)]
    fn cell(self, column: u32, count: i32) -> u32 {
        let count = if self.fits(count) { count } else { self.marker() };
        column << self.count_bits | count as u32 & !(u32::MAX << self.count_bits)
    }

    /// Returns whether all the counts fit. If not, they are written to `counts` too.
    #[inline(always)]
    fn pack(self, stored: &[impl Cell], cells: &mut [u32], counts: &mut [i32]) -> bool {
        let (entries, mut all_fit) = (stored.iter().map(|cell| cell.entry()), true);
        for (cell, entry) in cells.iter_mut().zip(entries.clone()) {
            *cell = self.cell(entry.column, entry.count);
            all_fit &= self.fits(entry.count);
        }
        if !all_fit {
            counts.iter_mut().zip(entries).for_each(|(to, entry)| *to = entry.count);
        }
        all_fit
    }

    #[inline(always)]
    fn count(self, cell: u32) -> i32 {
        (cell << (32 - self.count_bits)) as i32 >> (32 - self.count_bits)
    }
}

impl CountMatrix {
    pub fn into_packed(
        self,
        pool: &ThreadPool,
        width: u32,
    ) -> Result<PackedRows<Vec<u32>, Vec<i64>>> {
        let (layout, has_large, simd) = (CellLayout::new(width), AtomicBool::new(false), pool.simd);
        // The values are written only near a large count, so most of their pages are never touched.
        if self.columns.is_some() {
            return Err(Error::invalid("only sorted rows can be packed"));
        }
        let csr = self.rows.into_csr(pool, |entries, _, cells, counts: &mut [i32]| {
            simd.run(
                #[inline(always)]
                || {
                    if !with_cells!(entries, cells.len(), layout.pack(entries, cells, counts)) {
                        has_large.store(true, Relaxed);
                    }
                },
            );
            Ok(())
        })?;
        let cells: Vec<u32> = bytemuck::cast_vec(csr.columns);
        let (mut large_places, mut large_counts) = (Vec::new(), Vec::new());
        for (place, &cell) in cells.iter().enumerate().take_while(|_| has_large.load(Relaxed)) {
            if layout.count(cell) == layout.marker() {
                memory::push(&mut large_places, place as i64)?;
                memory::push(&mut large_counts, csr.values[place].into())?;
            }
        }
        Ok(PackedRows { offsets: csr.offsets, cells, width, large_places, large_counts })
    }
}

/// Some of the packed rows, with new columns.
pub struct Selection<'a> {
    pub packed: PackedRows<&'a [u32], &'a [i64]>,
    pub rows: &'a [i64],
    /// The new column of each column, where [`NONE`] drops it. Without these, columns stay.
    pub columns: Option<&'a [u32]>,
}

impl Selection<'_> {
    /// With `binary`, every stored value is 1.
    pub fn to_csr<T: Number>(&self, pool: &ThreadPool, binary: bool) -> Result<CsrBuffers<T>> {
        self.unpack(pool, binary, |_, _| Ok(()))
    }

    pub fn to_weighted_csr<T: Float>(
        &self,
        pool: &ThreadPool,
        binary: bool,
        weighting: &Weighting<T>,
    ) -> Result<CsrBuffers<T>> {
        self.unpack(
            pool,
            binary,
            #[inline(always)]
            |columns, values| weighting.apply(&[columns.len() as u32], columns, values),
        )
    }

    fn unpack<T: Number>(
        &self,
        pool: &ThreadPool,
        binary: bool,
        finish_row: impl Fn(&[u32], &mut [T]) -> Result<()> + Sync,
    ) -> Result<CsrBuffers<T>> {
        let mut offsets = self.offsets()?;
        let (ranges, threads) = pool.ranges(self.rows.len(), |at| 4 * offsets[at] as usize + at);
        let most = offsets[self.rows.len()] as usize;
        let (mut columns, mut values) = (memory::zeroed::<i32>(most)?, memory::zeroed(most)?);
        let sizes = || ranges.iter().map(|rows| (offsets[rows.end] - offsets[rows.start]) as usize);
        let pieces = memory::split(bytemuck::cast_slice_mut(&mut columns), sizes())
            .zip(memory::split(&mut values, sizes()));
        let simd = pool.simd;
        let lengths =
            pool.map(threads, ranges.iter().zip(pieces), |(rows, (columns, values)), _| {
                simd.run(
                    #[inline(always)]
                    || {
                        let (mut lengths, mut start) = (memory::with_capacity(rows.len())?, 0);
                        for &row in &self.rows[rows.clone()] {
                            let (columns, values) = (&mut columns[start..], &mut values[start..]);
                            let len = self.unpack_row(row as usize, binary, columns, values)?;
                            finish_row(&columns[..len], &mut values[..len])?;
                            lengths.push(len);
                            start += len;
                        }
                        Ok(lengths)
                    },
                )
            })?;

        // A task that dropped cells has left a gap after its rows.
        let starts = Vec::from_iter(ranges.iter().map(|rows| offsets[rows.start] as usize));
        let mut end = 0;
        for ((rows, lengths), start) in ranges.into_iter().zip(lengths).zip(starts) {
            if start > end {
                let written = start..start + lengths.iter().sum::<usize>();
                columns.copy_within(written.clone(), end);
                values.copy_within(written, end);
            }
            for (row, len) in rows.zip(lengths) {
                end += len;
                offsets[row + 1] = end as i64;
            }
        }
        columns.truncate(end);
        values.truncate(end);
        Ok(CsrBuffers { offsets, columns, values })
    }

    /// Checks the parts, and returns the offsets that the rows have if no cell is dropped.
    fn offsets(&self) -> Result<Vec<i64>> {
        let PackedRows { offsets, cells, large_places, large_counts, .. } = self.packed;
        let is_sound = offsets.first() == Some(&0)
            && offsets.is_sorted()
            && offsets.last() == Some(&(cells.len() as i64))
            && large_places.len() == large_counts.len()
            && self.rows.iter().all(|&row| (row as usize) < offsets.len() - 1);
        if !is_sound {
            return Err(damaged());
        }
        let mut ends = memory::zeroed(self.rows.len() + 1)?;
        for (at, &row) in self.rows.iter().enumerate() {
            ends[at + 1] = ends[at] + offsets[row as usize + 1] - offsets[row as usize];
        }
        Ok(ends)
    }

    /// Returns the number of cells that were kept.
    #[inline(always)]
    fn unpack_row<T: Number>(
        &self,
        row: usize,
        binary: bool,
        columns: &mut [u32],
        values: &mut [T],
    ) -> Result<usize> {
        let (packed, layout) = (&self.packed, CellLayout::new(self.packed.width));
        let first = packed.offsets[row] as usize;
        let cells = &packed.cells[first..packed.offsets[row + 1] as usize];
        let (columns, values) = (&mut columns[..cells.len()], &mut values[..cells.len()]);
        let (mut highest, mut lowest_count) = (0, 0);
        for ((&cell, column), value) in cells.iter().zip(&mut *columns).zip(&mut *values) {
            (*column, *value) = (cell >> layout.count_bits, T::from_count(layout.count(cell)));
            (highest, lowest_count) = (highest.max(*column), lowest_count.min(layout.count(cell)));
        }
        if highest >= packed.width.max(1) {
            return Err(damaged());
        }
        if binary {
            values.fill(T::from_count(1));
        } else if lowest_count == layout.marker() {
            let start = packed.large_places.partition_point(|&place| place < first as i64);
            for (&place, &count) in packed.large_places.iter().zip(packed.large_counts).skip(start)
            {
                let Some(value) = values.get_mut((place as usize).wrapping_sub(first)) else {
                    break;
                };
                *value = T::from_count(count as i32);
            }
        }
        let Some(new_columns) = self.columns else { return Ok(cells.len()) };
        let mut drops = false;
        for column in &mut *columns {
            *column = new_columns.get(*column as usize).copied().unwrap_or(NONE);
            drops |= *column == NONE;
        }
        if !drops {
            return Ok(cells.len());
        }
        let mut kept = 0;
        for at in 0..cells.len() {
            (columns[kept], values[kept]) = (columns[at], values[at]);
            kept += usize::from(columns[at] != NONE);
        }
        Ok(kept)
    }
}

/// A selection whose rows are weighted as they are read, so that no matrix of them is ever made.
pub struct WeightedRows<'a, T> {
    selection: Selection<'a>,
    binary: bool,
    weighting: Weighting<'a, T>,
    width: usize,
    cells: usize,
    simd: Simd,
}

impl<'a, T> WeightedRows<'a, T> {
    /// `width` is the number of new columns.
    pub fn new(
        selection: Selection<'a>,
        binary: bool,
        weighting: Weighting<'a, T>,
        width: usize,
        simd: Simd,
    ) -> Result<Self> {
        let cells = selection.offsets()?[selection.rows.len()] as usize;
        let needed = selection.columns.map_or(selection.packed.width, |columns| {
            columns.iter().fold(0, |needed, column| needed.max(column.wrapping_add(1)))
        });
        let rows = Self { selection, binary, weighting, width, cells, simd };
        if needed as usize > width || (width == 0 && cells > 0) { Err(damaged()) } else { Ok(rows) }
    }

    fn cells_of(&self, row: usize) -> &[u32] {
        let (packed, row) = (&self.selection.packed, self.selection.rows[row] as usize);
        &packed.cells[packed.offsets[row] as usize..packed.offsets[row + 1] as usize]
    }
}

impl<T: Float> RowSource for WeightedRows<'_, T> {
    type Value = T;

    fn size(&self) -> (usize, usize, usize) {
        (self.selection.rows.len(), self.width, 3 * self.cells)
    }

    fn prefetch_row(&self, row: usize) {
        self.cells_of(row).iter().step_by(16).take(16).for_each(prefetch);
    }

    fn read_row<'a>(
        &'a self,
        row: usize,
        (columns, values): &'a mut RowBuffers<T>,
    ) -> Result<(&'a [u32], &'a [T])> {
        let most = self.cells_of(row).len();
        let (columns, values) = (columns.reset(most)?, values.reset(most)?);
        let row = self.selection.rows[row] as usize;
        let len = self.simd.run(
            #[inline(always)]
            || {
                let len = self.selection.unpack_row(row, self.binary, columns, values)?;
                self.weighting
                    .apply(&[len as u32], &columns[..len], &mut values[..len])
                    .map(|()| len)
            },
        )?;
        Ok((&columns[..len], &values[..len]))
    }
}

fn damaged() -> Error {
    Error::invalid("The packed rows are damaged.")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sparse::Entry;
    use crate::testing::pools;
    use crate::vectorize::count_cells::CountWriter;

    #[test]
    fn any_selection_of_any_counts_comes_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for (pool, width) in pools().zip([1, 2, 900, 1 << 20, i32::MAX as u32].into_iter().cycle())
        {
            let rows = Vec::from_iter((0..9000).map(|_| {
                Vec::from_iter((0..random.usize(..40)).map(|_| Entry {
                    column: random.u32(..width),
                    count: random.i32(..) >> if random.u8(..) == 0 { random.u8(..32) } else { 28 },
                }))
            }));
            let mut writer = CountWriter::default();
            rows.iter().enumerate().for_each(|(number, row)| writer.push(number, row).unwrap());
            let packed = CountMatrix::new(vec![writer]).into_packed(&pool, width).unwrap();
            let chosen = Vec::from_iter((0..9000).filter(|_| random.u8(..) > 50));
            let halved = Vec::from_iter((0..900).map(|n| if n % 2 == 0 { n / 2 } else { NONE }));
            let columns = (width == 900).then_some(&halved[..]);
            let view = |cells| PackedRows {
                offsets: &packed.offsets[..],
                cells,
                width,
                large_places: &packed.large_places[..],
                large_counts: &packed.large_counts[..],
            };
            let selection = Selection { packed: view(&packed.cells[..]), rows: &chosen, columns };
            let csr = selection.to_csr::<i64>(&pool, false).unwrap();
            for (ends, &row) in csr.offsets.windows(2).zip(&chosen) {
                let moved = |column| columns.map_or(column, |new| new[column as usize]);
                let expected = rows[row as usize].iter().map(|e| (moved(e.column), e.count.into()));
                let found = (ends[0] as usize..ends[1] as usize)
                    .map(|at| (csr.columns[at] as u32, csr.values[at]));
                assert!(found.eq(expected.filter(|&(column, _)| column != NONE)));
            }
            let cut = Selection { packed: view(&packed.cells[1..]), rows: &chosen, columns };
            assert!(cut.to_csr::<i64>(&pool, false).is_err());
        }
    }
}
