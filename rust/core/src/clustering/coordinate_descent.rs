//! Coordinate descent for non-negative matrix factorisation.
//!
//! With one factor fixed, each row of the other is a small problem of its own. So rows take the
//! SIMD lanes, and each lane does what scikit-learn does for that row.

use crate::parallel::{CancellationCheck, ThreadPool};
use crate::sparse::{Csr, Float, row_product};
use crate::{Error, Result, memory};

/// The number of rows that are worked on at once.
const BLOCK: usize = 32;

/// One component of a block of rows.
type Column<T> = [T; BLOCK];

/// One pass over a factor, which brings its product with the transpose of `fixed` nearer to `rows`.
pub struct Sweep<'a, T> {
    pub rows: Csr<'a, T>,
    /// The other factor: row-major, with a row for each column of `rows`.
    pub fixed: &'a [T],
    /// The products of its components with each other, with any L2 penalty on the diagonal.
    pub gram: &'a [T],
    pub l1_penalty: f64,
    /// The components, in the order in which they are improved.
    pub order: &'a [usize],
}

impl<T: Float> Sweep<'_, T> {
    /// A long sum in single precision loses so much that its order decides when a fit stops.
    const SUMS_IN_ORDER: bool = size_of::<T>() < size_of::<f64>();

    /// Improves the row-major `factor`, and returns the sum of its projected gradients' sizes.
    pub fn improve(&self, pool: &ThreadPool, factor: &mut [T]) -> Result<T> {
        let (rank, height, simd) = (self.order.len(), self.rows.height(), pool.simd);
        let shapes = [
            (factor.len(), height),
            (self.fixed.len(), self.rows.width()),
            (self.gram.len(), rank),
        ];
        if rank == 0
            || shapes.iter().any(|&(len, height)| height.checked_mul(rank) != Some(len))
            || self.order.iter().any(|&component| component >= rank)
        {
            return Err(Error::invalid("The factors do not fit the rows."));
        }
        let rows_before = |block: usize| height.min(block * BLOCK);
        let (ranges, threads) = pool.ranges(height.div_ceil(BLOCK), |block| {
            let rows = rows_before(block);
            self.rows.cells(0..rows).len() * (1 + rank / 16) + rows * rank * (1 + rank / 32)
        });
        let ranges = ranges.iter().map(|blocks| blocks.start * BLOCK..rows_before(blocks.end));
        let pieces = memory::split(factor, ranges.clone().map(|rows| rows.len() * rank));
        let sizes = pool.map(threads, ranges.zip(pieces), |(rows, piece), cancel| {
            simd.run(
                #[inline(always)]
                || self.improve_rows(rows.start, piece, cancel),
            )
        })?;
        let (mut total, cancel) = (T::default(), pool.cancellation_check());
        let turns = if Self::SUMS_IN_ORDER { rank } else { 1 };
        for turn in 0..turns {
            for sizes in &sizes {
                let len = sizes.len() / turns;
                total = sizes[turn * len..][..len].iter().fold(total, |sum, &size| sum + size);
                cancel.check(len)?;
            }
        }
        Ok(total)
    }

    /// Returns the gradients' sizes: all of them, one component after another, if they are summed
    /// in order, and otherwise their sum for each block.
    #[inline(always)]
    fn improve_rows(
        &self,
        first: usize,
        factor: &mut [T],
        cancel: &CancellationCheck,
    ) -> Result<Vec<T>> {
        let (rank, zero) = (self.order.len(), T::default());
        let blocks = factor.len().div_ceil(rank * BLOCK);
        let mut sizes =
            memory::zeroed(blocks * if Self::SUMS_IN_ORDER { rank * BLOCK } else { 1 })?;
        let mut columns = memory::filled(rank, [zero; BLOCK])?;
        let mut slopes = memory::filled(rank, [zero; BLOCK])?;
        let mut products: Vec<T> = memory::zeroed(rank)?;
        for (number, block) in factor.chunks_mut(rank * BLOCK).enumerate() {
            if block.len() < rank * BLOCK {
                columns.fill([zero; BLOCK]);
                slopes.fill([zero; BLOCK]);
            }
            for (lane, row) in (0..BLOCK).zip(block.chunks_exact(rank)) {
                let at = first + number * BLOCK + lane;
                row_product(
                    self.rows.columns_from(at),
                    self.rows.row(at).1,
                    self.fixed,
                    &mut products,
                );
                let (columns, slopes) = (&mut columns[..rank], &mut slopes[..rank]);
                for (at, &product) in products[..rank].iter().enumerate() {
                    columns[at][lane] = row[at];
                    slopes[at][lane] = T::from_f64(self.l1_penalty - product.to_f64());
                }
            }
            let mut sums = [zero; BLOCK];
            for (turn, &component) in self.order.iter().enumerate() {
                let found = self.step(component, &mut columns, slopes[component]);
                if Self::SUMS_IN_ORDER {
                    sizes[(turn * blocks + number) * BLOCK..][..BLOCK].copy_from_slice(&found);
                } else {
                    for lane in 0..BLOCK {
                        sums[lane] += found[lane];
                    }
                }
                cancel.check(4 * rank)?;
            }
            if !Self::SUMS_IN_ORDER {
                sizes[number] = sums.iter().fold(zero, |sum, &size| sum + size);
            }
            for (lane, row) in (0..BLOCK).zip(block.chunks_exact_mut(rank)) {
                for (value, column) in row.iter_mut().zip(&columns) {
                    *value = column[lane];
                }
            }
        }
        Ok(sizes)
    }

    /// Takes Newton's step for one component, given its gradient where the factor is zero.
    #[inline(always)]
    fn step(&self, component: usize, columns: &mut [Column<T>], mut slope: Column<T>) -> Column<T> {
        let (gram, zero) = (&self.gram[component * columns.len()..][..columns.len()], T::default());
        for (&weight, column) in gram.iter().zip(&*columns) {
            for lane in 0..BLOCK {
                slope[lane] += weight * column[lane];
            }
        }
        let (curvature, old, mut sizes) = (gram[component], columns[component], [zero; BLOCK]);
        let mut new = old;
        for lane in 0..BLOCK {
            let size = if old[lane] == zero { zero } else { slope[lane] };
            sizes[lane] = if slope[lane] < zero { zero - slope[lane] } else { size };
            let value = old[lane] - T::from_f64(slope[lane].to_f64() / curvature.to_f64());
            new[lane] = if value < zero { zero } else { value };
        }
        if curvature != zero {
            columns[component] = new;
        }
        sizes
    }
}
