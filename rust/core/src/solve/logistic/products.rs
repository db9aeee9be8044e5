//! Products of a sparse matrix `M` with dense matrices, which are laid out row after row.
//!
//! The dense side that is read or written at random is copied a few columns at a time into a panel,
//! which stays in the cache far better than whole rows would.

use std::ops::Range;

use crate::parallel::{CancellationCheck, ThreadPool};
use crate::solve::lanes::{Lanes, Panel, with_lanes};
use crate::solve::sparse_rows::SparseRows;
use crate::{Result, memory};

const PANEL_WIDTH: usize = 8;

/// Rows that add to the same sums are dealt to at most this many parts, each with sums of its own.
const MOST_PARTS: usize = 16;
const ROWS_PER_DEAL: usize = 32;
/// There is a part for about this many cells in each column, so that adding the parts costs little.
const CELLS_PER_SUM: usize = 32;

/// Some adjacent columns of a dense matrix.
#[derive(Clone)]
struct Columns {
    range: Range<usize>,
    /// The number of columns in the whole matrix.
    of: usize,
}

impl Columns {
    fn panels(of: usize) -> impl Iterator<Item = Self> {
        let panel = move |first: usize| Self { range: first..of.min(first + PANEL_WIDTH), of };
        (0..of).step_by(PANEL_WIDTH).map(panel)
    }

    #[inline(always)]
    fn read<const L: usize>(&self, dense: &[f64], row: usize) -> Lanes<L> {
        Lanes::padded(&dense[row * self.of..][self.range.clone()])
    }

    #[inline(always)]
    fn write<const L: usize>(&self, dense: &mut [f64], row: usize, lanes: Lanes<L>) {
        let places = &mut dense[row * self.of..][self.range.clone()];
        match places.first_chunk_mut() {
            Some(whole) => *whole = lanes.0,
            None => places.copy_from_slice(&lanes.0[..self.range.len()]),
        }
    }
}

/// Writes `M * dense` to `product`.
pub fn multiply(
    pool: &ThreadPool,
    matrix: &SparseRows,
    dense: &[f64],
    outputs: usize,
    product: &mut [f64],
) -> Result<()> {
    let work_before = |row: usize| 4 * row + matrix.spans[..row].last().map_or(0, |span| span.end);
    let ((ranges, threads), simd) = (pool.ranges(matrix.height(), work_before), pool.simd);
    for columns in Columns::panels(outputs) {
        let pieces = memory::split(&mut *product, ranges.iter().map(|rows| rows.len() * outputs));
        with_lanes!(columns.range.len(), [1, 2, 4, 8], |L| {
            let panel = &*Panel::<L>::from_fn(matrix.width, |row| columns.read(dense, row))?;
            pool.map(threads, ranges.iter().cloned().zip(pieces), |(rows, product), _| {
                simd.run(
                    #[inline(always)]
                    || {
                        for (at, row) in rows.enumerate() {
                            columns.write(product, at, matrix.row(row).dot(|column| panel[column]));
                        }
                    },
                );
                Ok(())
            })?;
        });
    }
    Ok(())
}

/// Writes `Mᵀ * dense` to `product`.
pub fn multiply_transposed(
    pool: &ThreadPool,
    matrix: &SparseRows,
    dense: &[f64],
    outputs: usize,
    product: &mut [f64],
) -> Result<()> {
    for columns in Columns::panels(outputs) {
        with_lanes!(columns.range.len(), [1, 2, 4, 8], |L| {
            add_rows::<L>(
                pool,
                matrix,
                #[inline(always)]
                |row, _| columns.read(dense, row),
                &columns,
                product,
            )?;
        });
    }
    Ok(())
}

/// Writes `Mᵀ * M * dense` to `product`, without storing `M * dense`. Returns the largest magnitude
/// in each column of that, with each row's value multiplied by its `importance`.
pub fn multiply_by_gram(
    pool: &ThreadPool,
    matrix: &SparseRows,
    importance: &[f64],
    dense: &[f64],
    outputs: usize,
    product: &mut [f64],
) -> Result<Vec<f64>> {
    let mut largest = Vec::new();
    for columns in Columns::panels(outputs) {
        with_lanes!(columns.range.len(), [1, 2, 4, 8], |L| {
            let panel = &*Panel::<L>::from_fn(matrix.width, |row| columns.read(dense, row))?;
            let lanes = add_rows::<L>(
                pool,
                matrix,
                #[inline(always)]
                |row, largest| {
                    let factor = matrix.row(row).dot(|column| panel[column]);
                    *largest = largest.max(factor.abs() * importance[row]);
                    factor
                },
                &columns,
                product,
            )?;
            largest.extend(&lanes.0[..columns.range.len()]);
        });
    }
    Ok(largest)
}

/// Writes the sum of the rows, each times its `factor`, to some columns of `product`. `factor` may
/// also raise a running maximum, which is returned.
fn add_rows<const L: usize>(
    pool: &ThreadPool,
    matrix: &SparseRows,
    factor: impl Fn(usize, &mut Lanes<L>) -> Lanes<L> + Sync,
    columns: &Columns,
    product: &mut [f64],
) -> Result<Lanes<L>> {
    // The number of parts decides the order of the sums, so it must not depend on the threads.
    let parts = (matrix.size() / (CELLS_PER_SUM * matrix.width.max(1))).clamp(2, MOST_PARTS);
    let (parts, simd) = (1 << parts.ilog2(), pool.simd);
    let add_part = |part: usize, cancel: &CancellationCheck| {
        let (mut panel, mut largest) = (Panel::zeroed(matrix.width)?, Lanes::ZERO);
        let sums = &mut *panel;
        for first in (part * ROWS_PER_DEAL..matrix.height()).step_by(parts * ROWS_PER_DEAL) {
            let rows = first..matrix.height().min(first + ROWS_PER_DEAL);
            cancel.check(4 * (matrix.spans[rows.end - 1].end - matrix.spans[first].start))?;
            largest = simd.run(
                #[inline(always)]
                || {
                    let mut largest = largest;
                    for row in rows {
                        let factor = factor(row, &mut largest);
                        matrix.row(row).add_to(sums, |_| factor);
                    }
                    largest
                },
            );
        }
        Ok((panel, largest))
    };
    let done = pool.map(pool.threads_for(2 * matrix.size()), 0..parts, add_part)?;

    let panels: Vec<&[Lanes<L>]> = done.iter().map(|(panel, _)| &**panel).collect();
    let (ranges, threads) = pool.ranges(matrix.width, |row| row * parts * L.div_ceil(2));
    let pieces = memory::split(product, ranges.iter().map(|rows| rows.len() * columns.of));
    pool.map(threads, ranges.iter().cloned().zip(pieces), |(rows, product), _| {
        for (at, row) in rows.enumerate() {
            let sum = panels.iter().fold(Lanes::ZERO, |sum, panel| sum + panel[row]);
            columns.write(product, at, sum);
        }
        Ok(())
    })?;
    Ok(done.iter().fold(Lanes::ZERO, |largest, part| largest.max(part.1)))
}
