//! A sparse matrix's product with its own transpose, on its shorter side. It is never formed, only
//! applied to a basis, and that stores nothing as long as the longer side.

use std::iter::repeat_n;

use super::basis::{Basis, Line};
use super::common_terms::{CommonTerms, PLACES, Table};
use crate::Result;
use crate::memory::{self, Scratch};
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::simd::{PREFETCH_DISTANCE, Simd, prefetch_at};
use crate::solve::lanes::{LINE, Panel};
use crate::solve::sparse_rows::Row;
use crate::sparse::{Csr, CsrBuffers, Float, Number, filling_offsets, row_product};

/// Terms are ranked by their numbers of cells, as far as this.
const MOST_COUNTED: u16 = u16::MAX;
/// A line of a panel is prefetched this many cells before its use.
const AHEAD: usize = 64;

/// `Aᵀ * A`, where `A` is the matrix if that is tall, and its transpose if it is wide.
pub struct Gram {
    /// The rows of `A`. For a wide matrix these are terms, commonest first, and those that `wide`
    /// holds are left empty.
    rows: CsrBuffers<f64>,
    /// The rows after these have at most one cell, and are summed up in the diagonal.
    shared: usize,
    short_side: usize,
    wide: Option<Wide>,
}

struct Wide {
    /// The row of `A` for each of the matrix's columns.
    ranks: Vec<u32>,
    common: CommonTerms,
    diagonal: Vec<f64>,
}

impl Gram {
    pub fn new<T: Number>(pool: &ThreadPool, matrix: &Csr<T>) -> Result<Self> {
        let (height, width) = (matrix.height(), matrix.width());
        if height < width {
            return Self::of_wide(pool, matrix);
        }
        let CsrBuffers { offsets, columns, values } = matrix.to_buffers()?;
        let values = memory::collect(values.into_iter().map(T::to_f64))?;
        let rows = CsrBuffers { offsets, columns, values };
        Ok(Self { rows, shared: height, short_side: width, wide: None })
    }

    fn of_wide<T: Number>(pool: &ThreadPool, matrix: &Csr<T>) -> Result<Self> {
        let (ranks, mut lengths) = by_frequency(&matrix.column_counts(pool)?)?;
        let shared = lengths.partition_point(|&length| length > 1);
        let in_table =
            lengths.iter_mut().take(PLACES - 1).map(std::mem::take).sum::<u64>() as usize;
        let (height, size) = (matrix.height(), matrix.columns().len() - in_table);
        let (mut common, mut ends) =
            (CommonTerms::with_capacity(height, in_table)?, filling_offsets(&lengths)?);
        let (mut columns, mut values) = (memory::zeroed(size)?, memory::zeroed(size)?);
        let (mut cells, cancel) = (Scratch::default(), pool.cancellation_check());
        for row in 0..height {
            let later = &matrix.columns()[matrix.cells(row..row + 1).start..];
            let given = matrix.row(row).1;
            let (commons, rares) = cells.reset(2 * given.len())?.split_at_mut(given.len());
            let mut count = 0;
            for (at, (&column, value)) in later.iter().zip(given).enumerate() {
                later.get(at + PREFETCH_DISTANCE).inspect(|&&c| prefetch_at(&ranks, c as usize));
                // The cell is written to both lists, as a branch here would often be mispredicted.
                let cell = (ranks[column as usize], value.to_f64());
                (commons[count], rares[at - count]) = (cell, cell);
                count += usize::from((cell.0 as usize) < PLACES - 1);
            }
            common.push(&commons[..count]);
            let rares = &rares[..given.len() - count];
            rares.iter().for_each(|cell| prefetch_at(&ends, cell.0 as usize + 1));
            for &(rank, _) in rares {
                prefetch_at(&columns, ends[rank as usize + 1]);
                prefetch_at(&values, ends[rank as usize + 1]);
            }
            for &(rank, value) in rares {
                let end = &mut ends[rank as usize + 1];
                (columns[*end], values[*end]) = (row as i32, value);
                *end += 1;
            }
            cancel.check(1 + 8 * given.len())?;
        }
        let mut diagonal: Vec<f64> = memory::zeroed(height)?;
        for at in ends[shared]..size {
            diagonal[columns[at] as usize] += values[at] * values[at];
        }
        let offsets = memory::collect(ends.into_iter().map(|end| end as i64))?;
        let (rows, wide) =
            (CsrBuffers { offsets, columns, values }, Wide { ranks, common, diagonal });
        Ok(Self { rows, shared, short_side: height, wide: Some(wide) })
    }

    /// A row's columns followed by those of all later rows, and its values.
    #[inline(always)]
    fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let (start, end) = (self.rows.offsets[row] as usize, self.rows.offsets[row + 1] as usize);
        (bytemuck::cast_slice(&self.rows.columns[start..]), &self.rows.values[start..end])
    }

    /// A basis with a row for each of the commonest terms that have a place in a table.
    pub fn zeroed_top(&self, width: usize) -> Result<Basis> {
        Basis::zeroed(self.ranks().map_or(1, |ranks| ranks.len().min(PLACES - 1)), width)
    }

    fn ranks(&self) -> Option<&[u32]> {
        self.wide.as_ref().map(|wide| &*wide.ranks)
    }

    /// Sets `image` to `Aᵀ * A * basis`, and `top` to the commonest terms' rows of `A * basis`.
    pub fn apply(
        &self,
        pool: &ThreadPool,
        basis: &Basis,
        image: &mut Basis,
        top: &mut Basis,
    ) -> Result<()> {
        let (mut panels, simd) = (basis.panels(), pool.simd);
        let (mut images, mut tops) = (image.panels_mut(), top.panels_mut());
        let size = self.rows.values.len() + self.wide.as_ref().map_or(0, |wide| wide.common.size());
        let threads = pool.threads_for(size.saturating_mul(panels.len()));
        // Two panels share a pass over the cells, but the last few go singly to keep all threads
        // busy. No result depends on that, as no lanes are mixed.
        let (pairs, singles) =
            (panels.len() / (2 * threads) * threads, panels.len() % (2 * threads));
        let sizes = || repeat_n(2, pairs).chain(repeat_n(1, singles));
        let outputs = memory::split(&mut images, sizes()).zip(memory::split(&mut tops, sizes()));
        let tasks = memory::split(&mut panels, sizes()).zip(outputs);
        pool.map(threads, tasks, |(panels, (images, tops)), cancel| {
            match (&self.wide, &*panels) {
                (Some(wide), &[one]) => wide.apply(simd, [one], images, tops, cancel)?,
                (Some(wide), &[one, other]) => {
                    wide.apply(simd, [one, other], images, tops, cancel)?
                }
                _ => images.iter_mut().for_each(|image| image.fill(Line::ZERO)),
            }
            panels.iter().zip(images).try_for_each(|(panel, image)| {
                simd.run(
                    #[inline(always)]
                    || self.add_rows(panel, image, cancel),
                )
            })
        })
        .map(drop)
    }

    /// Adds each row, times its product with the panel, while its lines are still in the cache.
    #[inline(always)]
    fn add_rows(
        &self,
        panel: &[Line],
        sums: &mut [Line],
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let sums = &mut sums[..panel.len()];
        for row in 0..self.shared {
            let ((columns, values), mut factor) = (self.row(row), Line::ZERO);
            let cells = Row { columns: &columns[..values.len()], values };
            for (at, &value) in values.iter().enumerate() {
                if let Some(&later) = columns.get(at + AHEAD) {
                    prefetch_at(panel, later as usize);
                    prefetch_at(sums, later as usize);
                }
                prefetch_at(columns, at + 6 * AHEAD);
                prefetch_at(values, at + 3 * AHEAD);
                factor += panel[cells.columns[at] as usize] * value;
            }
            cells.add_to(sums, |_| factor);
            cancel.check(cells.work())?;
        }
        Ok(())
    }

    /// Returns `A * dense`, given its rows for the commonest terms. All lie row after row.
    pub fn long_side<T: Float>(
        &self,
        pool: &ThreadPool,
        dense: &[f64],
        top: &[T],
    ) -> Result<Vec<T>> {
        let (height, width) = (self.rows.offsets.len() - 1, dense.len() / self.short_side);
        let simd = pool.simd;
        let mut product = pool.zeroed(height.saturating_mul(width))?;
        let row_work = width * (1 + self.rows.values.len() / height / 4);
        let (ranges, threads) = pool.ranges(height, |row| row.saturating_mul(row_work));
        let pieces = memory::split(&mut product, ranges.iter().map(|rows| rows.len() * width));
        pool.map(threads, ranges.iter().cloned().zip(pieces), |(rows, cells), cancel| {
            let mut sums = memory::zeroed(width)?;
            simd.run(
                #[inline(always)]
                || {
                    for (row, cells) in rows.zip(cells.chunks_mut(width)) {
                        let rank = self.ranks().map_or(row, |ranks| ranks[row] as usize);
                        if self.wide.is_some() && rank < PLACES - 1 {
                            cells.copy_from_slice(&top[rank * width..][..width]);
                            continue;
                        }
                        let (columns, values) = self.row(rank);
                        row_product(columns, values, dense, &mut sums);
                        for (at, cell) in cells.iter_mut().enumerate() {
                            *cell = T::from_f64(sums[at]);
                        }
                        cancel.check(values.len() * width / 4)?;
                    }
                    Ok(())
                },
            )
        })?;
        Ok(product)
    }
}

impl Wide {
    /// Sets the images to the part that comes from the commonest terms and from the diagonal.
    fn apply<const P: usize>(
        &self,
        simd: Simd,
        panels: [&[Line]; P],
        images: &mut [&mut [Line]],
        tops: &mut [&mut [Line]],
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let mut lines = Panel::<LINE>::zeroed(P * PLACES)?;
        let table: &mut Table<P> =
            lines.as_chunks_mut().0.first_chunk_mut().expect("lines for each place");
        simd.run(
            #[inline(always)]
            || {
                self.common.spread(panels, table, cancel)?;
                self.common.gather(table, (panels, &self.diagonal), images, cancel)
            },
        )?;
        for (panel, top) in tops.iter_mut().enumerate() {
            top.iter_mut().zip(&*table).for_each(|(line, lines)| *line = lines[panel]);
        }
        Ok(())
    }
}

/// Returns each column's rank by its count, largest first, and the counts in that order.
fn by_frequency(counts: &[u64]) -> Result<(Vec<u32>, Vec<u64>)> {
    let class = |count: u64| count.min(MOST_COUNTED.into()) as usize;
    let mut next: Vec<u32> = memory::zeroed(class(counts.iter().copied().max().unwrap_or(0)) + 1)?;
    counts.iter().for_each(|&count| next[class(count)] += 1);
    let mut ranked = 0;
    for first in next.iter_mut().rev() {
        ranked += std::mem::replace(first, ranked);
    }
    let mut sorted = memory::zeroed(counts.len())?;
    let ranks = memory::collect(counts.iter().map(|&count| {
        let rank = next[class(count)];
        (next[class(count)], sorted[rank as usize]) = (rank + 1, count);
        rank
    }))?;
    Ok((ranks, sorted))
}
