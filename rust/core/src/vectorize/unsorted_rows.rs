//! Giving rows their final columns once the vocabulary is known.

use super::CountMatrix;
use super::sorting_counter::add_counts;
use crate::intern::NONE;
use crate::memory::Scratch;
use crate::parallel::ThreadPool;
use crate::simd::{PREFETCH_DISTANCE, SORT_GROUP, Simd, prefetch_at};
use crate::sparse::{Block, Entry, RowBlocks, RowWriter, first_group};
use crate::{Error, Result};

/// Rows that still have each thread's own ids in place of columns.
pub struct UnsortedRows {
    pub(super) writers: Vec<RowWriter<Entry>>,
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
        if moves {
            pool.map(pool.threads_for(2 * self.terms), &mut self.positions, |positions, _| {
                positions
                    .iter_mut()
                    .for_each(|at| *at = columns.get(*at as usize).copied().unwrap_or(NONE));
                Ok(())
            })?;
        }

        let blocks: Vec<_> = (self.writers.iter_mut().zip(&self.positions))
            .flat_map(|(writer, columns)| {
                writer.blocks.iter_mut().map(move |block| (block, columns))
            })
            .collect();
        let threads = pool.threads_for(blocks.iter().map(|(block, _)| 3 * block.cells.len()).sum());
        let simd = pool.simd;
        pool.run_with_side_task(
            side_task,
            &mut vec![(); threads],
            blocks,
            |(), (block, columns), _| {
                simd.run(
                    #[inline(always)]
                    || relabel(block, columns, width, may_share, simd),
                )
            },
        )?;
        Ok(CountMatrix(RowBlocks::new(self.writers.into_iter().flat_map(|writer| writer.blocks))))
    }
}

/// Replaces ids by columns below `width`, and sorts each row, in place.
#[inline(always)]
fn relabel(
    block: &mut Block<Entry>,
    columns: &[u32],
    width: u32,
    may_share: bool,
    simd: Simd,
) -> Result<()> {
    // Each count is packed into the bits below its column, so that sorting plain `u32`s sorts the
    // row.
    let count_bits = width.leading_zeros().min(20);
    let (first_dropped, count_mask) = (NONE << count_bits, (1 << count_bits) - 1);
    let (mut keys, mut sorted) = (Scratch::default(), Scratch::default());
    let (mut later_lengths, mut read, mut written) = (&mut block.lengths[..], 0, 0);
    while !later_lengths.is_empty() {
        let (rows, len) = first_group(later_lengths);
        let lengths = later_lengths.split_off_mut(..rows).expect("a group of these rows");
        let (keys, cells) = (keys.reset(len + SORT_GROUP)?, &mut block.cells[..]);
        let (mut all_counts, mut highest) = (0, 0);
        let mut pack = |key: &mut u32, cell: &Entry| {
            *key = columns[cell.column as usize] << count_bits | cell.count as u32;
            all_counts |= cell.count as u32;
        };
        let (group, later) =
            (&cells[read..read + len], cells.get(read + PREFETCH_DISTANCE..).unwrap_or_default());
        for ((key, cell), later) in keys.iter_mut().zip(group).zip(later) {
            prefetch_at(columns, later.column as usize);
            pack(key, cell);
        }
        keys.iter_mut().zip(group).skip(later.len()).for_each(|(key, cell)| pack(key, cell));

        if may_share || all_counts > count_mask {
            for len in lengths {
                let row = written..written + *len as usize;
                cells.copy_within(read..read + row.len(), written);
                read += row.len();
                *len = relabel_unpacked(&mut cells[row], columns)? as u32;
                written += *len as usize;
            }
            continue;
        }
        keys[..len].iter().for_each(|&key| highest = key.max(highest));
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
            *cell = Entry { column: key >> count_bits, count: (key & count_mask) as i32 };
        }
        (read, written) = (read + len, written + kept);
    }
    block.cells.truncate(written);
    Ok(())
}

/// The slow path, for a row whose terms may share a column or whose counts are too large to pack.
/// Returns the row's new length.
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
