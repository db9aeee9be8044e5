//! A sparse matrix's product with its own transpose, on its shorter side. It is never formed, only
//! applied to a basis, and that stores nothing as long as the longer side.

use super::basis::{Basis, Line};
use super::common_terms::{CommonTerms, PLACES, Table};
use crate::memory::{self, Scratch};
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::simd::{PREFETCH_DISTANCE, Simd, prefetch_at};
use crate::solve::lanes::{LINE, Panel};
use crate::solve::sparse_rows::Row;
use crate::sparse::{Csr, CsrBuffers, Float, Number, filling_offsets, row_product};
use crate::{Error, Result};

/// Terms are ranked by their numbers of cells, as far as this.
const MOST_COUNTED: u16 = u16::MAX;
/// A line of a panel is prefetched this many cells before its use.
const AHEAD: usize = 24;

/// `Aᵀ * A`, where `A` is the matrix if that is tall, and its transpose if it is wide.
pub struct Gram {
    /// The rows of `A`. For a wide matrix these are terms, commonest first, and those that `wide`
    /// holds are left empty.
    rows: CsrBuffers<f64>,
    /// The rows after these have at most one cell, and are summed up in the diagonal.
    shared: usize,
    pub(super) short_side: usize,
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
        if height.min(width) == 0 || height.max(width) > i32::MAX as usize {
            return Err(Error::invalid("The matrix is empty, or has too many rows or columns."));
        }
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

    pub(super) fn is_wide(&self) -> bool {
        self.wide.is_some()
    }

    /// A row's columns followed by those of all later rows, and its values.
    #[inline(always)]
    fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let (start, end) = (self.rows.offsets[row] as usize, self.rows.offsets[row + 1] as usize);
        (bytemuck::cast_slice(&self.rows.columns[start..]), &self.rows.values[start..end])
    }

    /// Sets `image` to `Aᵀ * A * basis`.
    pub(super) fn apply(&self, pool: &ThreadPool, basis: &Basis, image: &mut Basis) -> Result<()> {
        let simd = pool.simd;
        self.share_panels(pool, basis, image, |panels, images, cancel| {
            match (&self.wide, panels) {
                (Some(wide), &[one]) => wide.apply(simd, [one], images, cancel)?,
                (Some(wide), &[one, other]) => wide.apply(simd, [one, other], images, cancel)?,
                _ => images.iter_mut().for_each(|image| image.fill(Line::ZERO)),
            }
            panels.iter().zip(images).try_for_each(|(panel, image)| {
                simd.run(
                    #[inline(always)]
                    || self.add_rows(panel, image, cancel),
                )
            })
        })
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
                prefetch_at(columns, at + 16 * AHEAD);
                prefetch_at(values, at + 8 * AHEAD);
                factor += panel[cells.columns[at] as usize] * value;
            }
            cells.add_to(sums, |_| factor);
            cancel.check(cells.work())?;
        }
        Ok(())
    }

    /// Gives `work` two panels at a time, so that they share a pass over the cells. The last few go
    /// singly if that keeps all threads busy. No result depends on this, as no lanes are mixed.
    fn share_panels(
        &self,
        pool: &ThreadPool,
        basis: &Basis,
        image: &mut Basis,
        work: impl Fn(&[&[Line]], &mut [&mut [Line]], &CancellationCheck) -> Result<()> + Sync,
    ) -> Result<()> {
        let (panels, mut images) = (basis.panels(), image.panels_mut());
        let size = self.rows.values.len() + self.wide.as_ref().map_or(0, |wide| wide.common.size());
        let threads = pool.threads_for(size.saturating_mul(panels.len()));
        let paired = panels.len() - panels.len() % (2 * threads);
        let (pairs, singles) = images.split_at_mut(paired);
        let tasks = (panels[..paired].chunks(2).zip(pairs.chunks_mut(2)))
            .chain(panels[paired..].chunks(1).zip(singles.chunks_mut(1)));
        pool.map(threads, tasks, |(panels, images), cancel| work(panels, images, cancel)).map(drop)
    }

    /// Returns `A * basis`, row after row.
    pub(super) fn long_side<T: Float>(&self, pool: &ThreadPool, basis: &Basis) -> Result<Vec<T>> {
        let (width, simd) = (basis.width(), pool.simd);
        let mut in_table = Basis::zeroed(PLACES, width)?;
        if let Some(wide) = &self.wide {
            self.share_panels(pool, basis, &mut in_table, |panels, tables, cancel| {
                panels.iter().zip(tables).try_for_each(|(&panel, table)| {
                    simd.run(
                        #[inline(always)]
                        || wide.common.spread([panel], as_table(table), cancel),
                    )
                })
            })?;
        }
        let (dense, height) = (basis.to_rows::<f64>(pool)?, self.rows.offsets.len() - 1);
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
                        let rank = self.wide.as_ref().map_or(row, |wide| wide.ranks[row] as usize);
                        if self.is_wide() && rank < PLACES - 1 {
                            in_table.copy_row(rank, cells);
                            continue;
                        }
                        let (columns, values) = self.row(rank);
                        row_product(columns, values, &dense, &mut sums);
                        cells
                            .iter_mut()
                            .zip(&sums)
                            .for_each(|(cell, &sum)| *cell = T::from_f64(sum));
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
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let mut lines = Panel::<LINE>::zeroed(P * PLACES)?;
        let table = as_table::<P>(&mut lines);
        simd.run(
            #[inline(always)]
            || {
                self.common.spread(panels, table, cancel)?;
                self.common.gather(table, images, cancel)?;
                for (panel, image) in panels.iter().zip(images) {
                    for ((sum, &line), &square) in image.iter_mut().zip(*panel).zip(&self.diagonal)
                    {
                        *sum += line * square;
                    }
                }
                Ok(())
            },
        )
    }
}

#[inline(always)]
fn as_table<const P: usize>(lines: &mut [Line]) -> &mut Table<P> {
    lines.as_chunks_mut().0.first_chunk_mut().expect("a line for each place")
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
