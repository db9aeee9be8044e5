//! Giving rows their final columns once the vocabulary is known.

use std::cmp::Reverse;

use bytemuck::cast_slice_mut;

use super::CountMatrix;
use super::count_cells::{Cell, CountWriter, NarrowCell, widen};
use super::sorting_counter::add_counts;
use crate::intern::NONE;
use crate::memory::{self, Scratch};
use crate::parallel::ThreadPool;
use crate::simd::{PREFETCH_DISTANCE, SORT_GROUP, Simd, prefetch_at};
use crate::sparse::{Entry, RowBlocks, first_group};
use crate::{Error, Result};

/// A longer list of columns is worth prefetching from.
const COLUMNS_IN_CACHE: usize = 1 << 18;

/// Rows that still have each thread's own ids in place of columns.
pub struct UnsortedRows {
    pub(super) writers: Vec<CountWriter>,
    /// For each thread and each of its ids, the term's position among the sorted terms.
    pub(super) positions: Vec<Vec<u32>>,
    pub(super) terms: usize,
}

impl UnsortedRows {
    /// Gives the term at position `i` the column `columns[i]`. Terms may share a column, and
    /// [`NONE`] drops a term. The calling thread runs `side_task` while the others start on the
    /// rows.
    pub fn into_counts(
        mut self,
        pool: &ThreadPool,
        columns: &[u32],
        side_task: impl FnOnce() -> Result<()>,
    ) -> Result<CountMatrix> {
        if columns.len() != self.terms {
            return Err(Error::invalid("the columns do not fit the terms"));
        }
        let (mut width, mut may_share, mut moves) = (0, false, false);
        for (&column, position) in columns.iter().zip(0..) {
            moves |= column != position;
            may_share |= column < width;
            width = width.max(column.wrapping_add(1));
        }
        // Columns that rise cannot be shared. Any others take a closer look.
        may_share = may_share && has_repeats(columns, width)?;
        if moves {
            pool.map(pool.threads_for(2 * self.terms), &mut self.positions, |positions, _| {
                positions
                    .iter_mut()
                    .for_each(|at| *at = columns.get(*at as usize).copied().unwrap_or(NONE));
                Ok(())
            })?;
        }

        let mut blocks: Vec<_> = (self.writers.into_iter().zip(&self.positions))
            .flat_map(|(writer, columns)| writer.into_blocks().map(move |block| (block, columns)))
            .collect();
        // The small blocks go last, so that the threads finish together.
        blocks.sort_by_key(|(block, _)| Reverse(block.cells.len()));
        let threads = pool.threads_for(blocks.iter().map(|(block, _)| 3 * block.cells.len()).sum());
        let simd = pool.simd;
        pool.run_with_side_task(
            side_task,
            &mut vec![(); threads],
            &mut blocks,
            |(), (block, columns), _| {
                if block.stride == 1 && (may_share || width >= NarrowCell::COLUMNS) {
                    widen(block)?;
                }
                let (cells, lengths) = (&mut block.cells[..], &mut block.lengths[..]);
                let relabelling = Relabelling { columns, width, may_share, simd };
                let len = simd.run(
                    #[inline(always)]
                    || match block.stride {
                        1 => relabelling.apply::<NarrowCell>(cast_slice_mut(cells), lengths),
                        _ => relabelling.apply::<Entry>(cast_slice_mut(cells), lengths),
                    },
                )?;
                block.cells.truncate(len * block.stride);
                Ok(())
            },
        )?;
        let rows = RowBlocks::new(blocks.into_iter().map(|(block, _)| block));
        Ok(CountMatrix { rows, columns: None })
    }

    /// Like [`Self::into_counts`], but each row has its terms in the order in which `order` lists
    /// their positions. Also returns the columns in that order. No two terms may share a column.
    pub fn into_counts_in_order(
        self,
        pool: &ThreadPool,
        (columns, order): (&[u32], &[u32]),
        side_task: impl FnOnce() -> Result<()>,
    ) -> Result<(CountMatrix, Vec<u32>)> {
        let mut ranks = memory::filled(columns.len(), NONE)?;
        let mut by_rank = memory::with_capacity(order.len())?;
        for &position in order {
            if let Some(&column) = columns.get(position as usize).filter(|&&column| column != NONE)
            {
                ranks[position as usize] = by_rank.len() as u32;
                by_rank.push(column);
            }
        }
        let counts = self.into_counts(pool, &ranks, side_task)?;
        let columns = Some(memory::collect(by_rank.iter().copied())?);
        Ok((CountMatrix { columns, ..counts }, by_rank))
    }
}

/// Whether some column other than [`NONE`] is there twice. They are all below `width`.
fn has_repeats(columns: &[u32], width: u32) -> Result<bool> {
    if width as usize / 64 > columns.len() {
        let mut sorted = memory::collect(columns.iter().copied())?;
        sorted.sort_unstable();
        return Ok(sorted.windows(2).any(|pair| pair[0] == pair[1] && pair[0] != NONE));
    }
    let mut are_taken: Vec<u64> = memory::zeroed(width.div_ceil(64) as usize)?;
    Ok(columns.iter().filter(|&&column| column != NONE).any(|&column| {
        let (bits, bit) = (&mut are_taken[column as usize / 64], 1 << (column % 64));
        std::mem::replace(bits, *bits | bit) & bit != 0
    }))
}

/// The final columns of one thread's ids, which are all below `width`.
#[derive(Clone, Copy)]
struct Relabelling<'a> {
    columns: &'a [u32],
    width: u32,
    may_share: bool,
    simd: Simd,
}

impl Relabelling<'_> {
    /// Replaces ids by columns, and sorts each row, in place. Returns how many cells are left.
    #[inline(always)]
    fn apply<C: Cell>(self, cells: &mut [C], mut later_lengths: &mut [u32]) -> Result<usize> {
        let Self { columns, width, may_share, simd } = self;
        // Each count is packed into the bits below its column, so that sorting plain `u32`s sorts the
        // row.
        let count_bits = width.leading_zeros().min(20);
        let (first_dropped, count_mask) = (NONE << count_bits, (1 << count_bits) - 1);
        let (mut keys, mut sorted) = (Scratch::default(), Scratch::default());
        let (mut read, mut written) = (0, 0);
        while !later_lengths.is_empty() {
            let (rows, len) = first_group(later_lengths);
            let lengths = later_lengths.split_off_mut(..rows).expect("a group of these rows");
            let keys = keys.reset(len + SORT_GROUP)?;
            let group = &cells[read..read + len];
            let later = cells.get(read + PREFETCH_DISTANCE..).unwrap_or_default();
            let id = |cell: &C| cell.entry().column as usize;
            let fetched = if columns.len() > COLUMNS_IN_CACHE { later.len().min(len) } else { 0 };
            for ((key, cell), later) in keys[..fetched].iter_mut().zip(group).zip(later) {
                prefetch_at(columns, id(later));
                *key = columns[id(cell)];
            }
            for (key, cell) in keys[fetched..].iter_mut().zip(&group[fetched..]) {
                *key = columns[id(cell)];
            }
            let (mut all_counts, mut highest) = (0, 0);
            for (key, cell) in keys.iter_mut().zip(group) {
                *key = *key << count_bits | cell.entry().count as u32;
                (all_counts, highest) = (all_counts | cell.entry().count as u32, highest.max(*key));
            }

            if may_share || all_counts > count_mask {
                for len in lengths {
                    let row = written..written + *len as usize;
                    cells.copy_within(read..read + row.len(), written);
                    read += row.len();
                    *len = relabel_unpacked(cast_slice_mut(&mut cells[row]), columns)? as u32;
                    written += *len as usize;
                }
                continue;
            }
            let (sorted, mut start, mut kept) = (sorted.reset(len + SORT_GROUP)?, 0, 0);
            for len in lengths {
                let row = &mut sorted[kept..][..(*len as usize).next_multiple_of(SORT_GROUP)];
                for (to, from) in
                    row.as_chunks_mut::<SORT_GROUP>().0.iter_mut().zip(keys[start..].as_chunks().0)
                {
                    *to = *from;
                }
                simd.sort(row, *len as usize);
                start += *len as usize;
                if highest >= first_dropped {
                    *len = row.partition_point(|&key| key < first_dropped) as u32;
                }
                kept += *len as usize;
            }
            for (cell, &key) in cells[written..].iter_mut().zip(&sorted[..kept]) {
                *cell =
                    C::new(Entry { column: key >> count_bits, count: (key & count_mask) as i32 });
            }
            (read, written) = (read + len, written + kept);
        }
        Ok(written)
    }
}

/// The slow path, for a row whose terms may share a column or whose counts are too large to pack.
/// Neither is true of narrow cells. Returns the row's new length.
fn relabel_unpacked(row: &mut [Entry], columns: &[u32]) -> Result<usize> {
    row.iter_mut().for_each(|entry| entry.column = columns[entry.column as usize]);
    row.sort_unstable_by_key(|entry| entry.column);
    let mut len = 0;
    for at in 0..row.partition_point(|entry| entry.column != NONE) {
        if len > 0 && row[len - 1].column == row[at].column {
            row[len - 1].count = add_counts(row[len - 1].count, row[at].count)?;
        } else {
            row[len] = row[at];
            len += 1;
        }
    }
    Ok(len)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::testing::pools;

    #[test]
    fn narrow_and_wide_rows_agree_with_a_map_whatever_the_columns() {
        let mut random = fastrand::Rng::with_seed(22);
        let mut row = |number: usize| {
            let most = [3, 127, 128, 5000, 1 << 21][number % 5];
            let mut ids = Vec::from_iter(0..300);
            random.shuffle(&mut ids);
            let entry = |&column| Entry { column, count: random.i32(most - 2..=most) };
            Vec::from_iter(ids[..number % 70].iter().map(entry))
        };
        let rows = Vec::from_iter((0..900).map(&mut row));
        let layouts: [fn(u32) -> u32; 6] = [
            |at| at,
            |at| if at % 3 == 0 { NONE } else { at },
            |at| at / 2,
            |at| at + NarrowCell::COLUMNS - 301,
            |at| at + NarrowCell::COLUMNS - 300,
            |at| at << 22,
        ];
        for (pool, layout) in
            layouts.iter().flat_map(|layout| pools().map(move |pool| (pool, layout)))
        {
            let mut writers = [CountWriter::default(), CountWriter::default()];
            (0..)
                .zip(&rows)
                .for_each(|(number, row)| writers[number / 7 % 2].push(number, row).unwrap());
            let positions = vec![Vec::from_iter(0..300); 2];
            let unsorted = UnsortedRows { writers: writers.into(), positions, terms: 300 };
            let counts =
                unsorted.into_counts(&pool, &Vec::from_iter((0..300).map(layout)), || Ok(()));
            let found = counts.unwrap().into_csr::<i64>(&pool, false).unwrap();
            for (row, ends) in rows.iter().zip(found.offsets.windows(2)) {
                let mut expected = BTreeMap::new();
                for entry in row.iter().filter(|entry| layout(entry.column) != NONE) {
                    *expected.entry(layout(entry.column) as i32).or_default() +=
                        i64::from(entry.count);
                }
                let cells = ends[0] as usize..ends[1] as usize;
                assert!(cells.map(|at| (found.columns[at], found.values[at])).eq(expected));
            }
        }
    }
}
