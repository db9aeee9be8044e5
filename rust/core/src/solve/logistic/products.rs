//! Products of a sparse matrix `M` with dense matrices, which are laid out row after row.
//!
//! The dense side that is read or written at random is copied a few columns at a time into a panel,
//! which stays in the cache far better than whole rows would.

use std::ops::Range;

use crate::parallel::{CancellationCheck, ThreadPool, per_thread};
use crate::solve::lanes::{LINE, Lanes, Panel, with_lanes};
use crate::solve::sparse_rows::SparseRows;
use crate::{Result, memory};

const PANEL_WIDTH: usize = 24;

/// With few panels, the rows are cut into parts to make up to this many tasks.
const MOST_TASKS: usize = 8;
/// There is a part for about this many cells in each column, so that adding the parts costs little.
const CELLS_PER_SUM: usize = 32;
const ROWS_PER_CHECK: usize = 64;

/// Memory for panels. It is kept between products, because fresh pages are slow to get.
#[derive(Default)]
pub struct Workspace(Option<Panel<LINE>>);

impl Workspace {
    /// Returns `len` values that start on a cache line, and may be stale.
    fn values(&mut self, len: usize) -> Result<&mut [f64]> {
        let lines = len.div_ceil(LINE);
        let panel = match self.0.take().filter(|panel| panel.len() >= lines) {
            Some(panel) => panel,
            None => Panel::zeroed(lines)?,
        };
        Ok(&mut bytemuck::cast_slice_mut(self.0.insert(panel))[..len])
    }
}

/// What each row of the sparse matrix is multiplied by, in [`add_rows`].
#[derive(Clone, Copy)]
pub enum Factors<'a> {
    /// Its row of a dense matrix, which gives `Mᵀ * dense`.
    Given(&'a [f64]),
    /// Its row of `M * dense`, which gives `Mᵀ * M * dense` without storing the first product.
    Product { dense: &'a [f64], importance: &'a [f64] },
}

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

    /// The width of the panel that holds them.
    fn lanes(&self) -> usize {
        self.range.len().next_power_of_two().min(self.range.len().next_multiple_of(LINE))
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
    let (ranges, threads) = pool.ranges(matrix.height(), |row| matrix.work_before(row));
    let simd = pool.simd;
    for columns in Columns::panels(outputs) {
        let pieces = memory::split(&mut *product, ranges.iter().map(|rows| rows.len() * outputs));
        with_lanes!(columns.range.len(), [1, 2, 4, 8, 16, 24], |L| {
            let panel = &*Panel::<L>::from_fn(matrix.width, |row| columns.read(dense, row))?;
            pool.map(threads, ranges.iter().cloned().zip(pieces), |(rows, product), _| {
                simd.run(
                    #[inline(always)]
                    || {
                        for (at, row) in rows.enumerate() {
                            columns.write(product, at, matrix.dot_in_order(row, panel));
                        }
                    },
                );
                Ok(())
            })?;
        });
    }
    Ok(())
}

/// Writes the sum of the rows, each times its factors, to `product`. With [`Factors::Product`], it
/// returns the largest magnitude in each column of the factors, each times its row's importance.
pub fn add_rows(
    pool: &ThreadPool,
    matrix: &SparseRows,
    factors: Factors,
    outputs: usize,
    product: &mut [f64],
    workspace: &mut Workspace,
) -> Result<Vec<f64>> {
    let panels = Vec::from_iter(Columns::panels(outputs));
    let parts = parts(matrix, panels.len());
    let tasks = Vec::from_iter(panels.iter().flat_map(|p| parts.iter().map(move |rows| (p, rows))));
    let height = matrix.width.next_multiple_of(LINE);
    let sizes = || tasks.iter().map(|(columns, _)| height * columns.lanes());
    let all_sums = workspace.values(sizes().sum())?;

    let (threads, simd) = (pool.threads_for(2 * matrix.size() * panels.len()), pool.simd);
    let mut inputs = per_thread(threads, || Ok(Workspace::default()))?;
    let with_sums = tasks.iter().zip(memory::split(&mut *all_sums, sizes()));
    let by_task = pool.run(&mut inputs, with_sums, |input, (&(columns, rows), sums), cancel| {
        let task = Task { matrix, rows: rows.clone(), columns, cancel };
        with_lanes!(columns.lanes(), [1, 2, 4, 8, 16, 24], |L| simd.run(
            #[inline(always)]
            || task.run::<L>(factors, &mut input.0, bytemuck::cast_slice_mut(sums)),
        ))
    })?;

    let sums = Vec::from_iter(memory::split(all_sums, sizes()).map(|sums| &*sums));
    let (ranges, threads) = pool.ranges(matrix.width, |row| row * parts.len() * outputs);
    let pieces = memory::split(product, ranges.iter().map(|rows| rows.len() * outputs));
    pool.map(threads, ranges.iter().cloned().zip(pieces), |(rows, product), _| {
        for (columns, parts) in panels.iter().zip(sums.chunks(parts.len())) {
            with_lanes!(columns.lanes(), [1, 2, 4, 8, 16, 24], |L| {
                let parts = Vec::from_iter(parts.iter().map(|&sums| bytemuck::cast_slice(sums)));
                for (at, row) in rows.clone().enumerate() {
                    let add = |sum, part: &&[Lanes<L>]| sum + part[row];
                    columns.write(product, at, parts.iter().fold(Lanes::ZERO, add));
                }
            });
        }
        Ok(())
    })?;
    let largest = by_task.chunks(parts.len()).flat_map(|parts| {
        (0..PANEL_WIDTH).map(|lane| parts.iter().fold(0.0, |most, part| part.0[lane].max(most)))
    });
    Ok(largest.take(outputs).collect())
}

/// Cuts the rows into parts of equal work, each of which gets sums of its own. That decides the
/// order of the additions, so it must not depend on the threads.
fn parts(matrix: &SparseRows, panels: usize) -> Vec<Range<usize>> {
    let worthwhile = (matrix.size() / (CELLS_PER_SUM * matrix.width.max(1))).max(2);
    let count: usize = 1 << worthwhile.min(MOST_TASKS / panels.max(1)).max(1).ilog2();
    let total = matrix.work_before(matrix.height());
    let mut start = 0;
    let part = |number: usize| {
        let is_past = |&row: &usize| matrix.work_before(row) >= (total * number).div_ceil(count);
        let end = (start..matrix.height()).step_by(ROWS_PER_CHECK).find(is_past);
        std::mem::replace(&mut start, end.unwrap_or(matrix.height()))..start
    };
    (1..=count).map(part).collect()
}

/// One panel's columns of one part's rows.
struct Task<'a> {
    matrix: &'a SparseRows,
    rows: Range<usize>,
    columns: &'a Columns,
    cancel: &'a CancellationCheck<'a>,
}

impl Task<'_> {
    #[inline(always)]
    fn run<const L: usize>(
        &self,
        factors: Factors,
        input: &mut Workspace,
        sums: &mut [Lanes<L>],
    ) -> Result<Lanes<PANEL_WIDTH>> {
        let mut largest = Lanes::<L>::ZERO;
        match factors {
            Factors::Given(dense) => self.add(
                sums,
                #[inline(always)]
                |row| self.columns.read(dense, row),
            )?,
            Factors::Product { dense, importance } => {
                let panel: &mut [Lanes<L>] =
                    bytemuck::cast_slice_mut(input.values(self.matrix.width * L)?);
                for (row, lanes) in panel.iter_mut().enumerate() {
                    *lanes = self.columns.read(dense, row);
                }
                self.add(
                    sums,
                    #[inline(always)]
                    |row| {
                        let factor = self.matrix.dot_in_order(row, panel);
                        largest = largest.max(factor.abs() * importance[row]);
                        factor
                    },
                )?;
            }
        }
        Ok(Lanes::padded(&largest.0))
    }

    #[inline(always)]
    fn add<const L: usize>(
        &self,
        sums: &mut [Lanes<L>],
        mut factor: impl FnMut(usize) -> Lanes<L>,
    ) -> Result<()> {
        sums.fill(Lanes::ZERO);
        for first in self.rows.clone().step_by(ROWS_PER_CHECK) {
            let end = self.rows.end.min(first + ROWS_PER_CHECK);
            for row in first..end {
                let factor = factor(row);
                self.matrix.add_in_order(row, factor, sums);
            }
            self.cancel
                .check(4 * (self.matrix.work_before(end) - self.matrix.work_before(first)))?;
        }
        Ok(())
    }
}
