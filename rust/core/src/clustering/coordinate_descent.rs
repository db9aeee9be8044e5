//! Coordinate descent for non-negative matrix factorisation.
//!
//! With one factor fixed, each row of the other is a small problem of its own. So rows take the
//! SIMD lanes, and each lane does what scikit-learn does for that row.

#![allow(clippy::needless_range_loop, reason = "these loops over lanes become SIMD instructions")]

use std::hint::black_box;

use crate::parallel::{CancellationCheck, ThreadPool};
use crate::simd::prefetch_at;
use crate::sparse::{Csr, Float, row_product};
use crate::{Error, Result, memory};

/// The number of rows that are worked on at once.
const BLOCK: usize = 32;

/// The number of separate sums that each product of two components has.
const LANES: usize = 8;

/// Rows become columns in squares of this side, which the compiler turns within registers.
const TILE: usize = 4;

/// A pass is cut up as for this many threads, however many there are, so that no sum depends on it.
const PLANNED_THREADS: usize = 4;

/// One component of a block of rows.
type Column<T> = Aligned<[T; BLOCK]>;

/// Numbers that start on a cache line, because a load across two lines takes twice as long.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Aligned<A>(A);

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
    /// Unless `new_gram` is empty, it gets the products of the improved components with each other.
    pub fn improve(&self, pool: &ThreadPool, factor: &mut [T], new_gram: &mut [T]) -> Result<T> {
        let sums_gram = !new_gram.is_empty();
        let (rank, height, simd) = (self.order.len(), self.rows.height(), pool.simd);
        let shapes = [
            (factor.len(), height),
            (self.fixed.len(), self.rows.width()),
            (self.gram.len(), rank),
            (new_gram.len(), if sums_gram { rank } else { 0 }),
        ];
        if rank == 0
            || shapes.iter().any(|&(len, height)| height.checked_mul(rank) != Some(len))
            || self.order.iter().any(|&component| component >= rank)
        {
            return Err(Error::invalid("The factors do not fit the rows."));
        }
        let rows_before = |block: usize| height.min(block * BLOCK);
        let work_before = |block| {
            let rows = rows_before(block);
            self.rows.cells(0..rows).len() * (1 + rank / 16) + rows * rank * (1 + rank / 32)
        };
        let (blocks, plan) =
            (height.div_ceil(BLOCK), ThreadPool::new(PLANNED_THREADS, simd, &|| Ok(())));
        let (ranges, threads) =
            (plan.ranges(blocks, work_before).0, pool.threads_for(work_before(blocks)));
        let ranges = ranges.iter().map(|blocks| blocks.start * BLOCK..rows_before(blocks.end));
        let pieces = memory::split(factor, ranges.clone().map(|rows| rows.len() * rank));
        let parts = pool.map(threads, ranges.zip(pieces), |(rows, piece), cancel| {
            simd.run(
                #[inline(always)]
                || self.improve_rows(rows.start, piece, sums_gram, cancel),
            )
        })?;
        let (mut total, cancel) = (T::default(), pool.cancellation_check());
        let turns = if Self::SUMS_IN_ORDER { rank } else { 1 };
        for turn in 0..turns {
            for (sizes, _) in &parts {
                let len = sizes.len() / turns;
                total = sizes[turn * len..][..len].iter().fold(total, |sum, &size| sum + size);
                cancel.check(len)?;
            }
        }
        new_gram.fill(T::default());
        for (_, products) in &parts {
            let pairs = (0..rank).flat_map(|one| (0..=one).map(move |other| (one, other)));
            for ((one, other), &product) in pairs.zip(products) {
                new_gram[one * rank + other] += product;
                new_gram[other * rank + one] = new_gram[one * rank + other];
            }
            cancel.check(products.len())?;
        }
        Ok(total)
    }

    /// Returns the gradients' sizes: all of them, one component after another, if they are summed
    /// in order, and otherwise their sum for each block. With them comes the lower triangle of the
    /// rows' share of the new Gram matrix, if that is wanted.
    #[inline(always)]
    fn improve_rows(
        &self,
        first: usize,
        factor: &mut [T],
        sums_gram: bool,
        cancel: &CancellationCheck,
    ) -> Result<(Vec<T>, Vec<T>)> {
        let (rank, zero) = (self.order.len(), T::default());
        let blocks = factor.len().div_ceil(rank * BLOCK);
        let mut sizes =
            memory::zeroed(blocks * if Self::SUMS_IN_ORDER { rank * BLOCK } else { 1 })?;
        let mut columns = memory::filled(rank, Aligned([zero; BLOCK]))?;
        let mut slopes = memory::filled(rank, Aligned([zero; BLOCK]))?;
        let mut products: Vec<T> = memory::zeroed(rank * BLOCK)?;
        let pairs = if sums_gram { rank * (rank + 1) / 2 } else { 0 };
        let mut gram = memory::filled(pairs, Aligned([zero; LANES]))?;
        for (number, block) in factor.chunks_mut(rank * BLOCK).enumerate() {
            for (lane, sums) in products[..block.len()].chunks_exact_mut(rank).enumerate() {
                for place in (lane * rank..(lane + 1) * rank).step_by(64 / size_of::<T>()) {
                    prefetch_at(block, place);
                }
                let at = first + number * BLOCK + lane;
                row_product(self.rows.columns_from(at), self.rows.row(at).1, self.fixed, sums);
            }
            for sum in &mut products {
                *sum = T::from_f64(self.l1_penalty - sum.to_f64());
            }
            to_columns(block, &mut columns);
            to_columns(&products[..block.len()], &mut slopes);
            let mut sums = [zero; BLOCK];
            for (turn, &component) in self.order.iter().enumerate() {
                let found = self.step(component, &mut columns, slopes[component].0);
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
            if sums_gram {
                add_products(&columns, &mut gram);
            }
            to_rows(&columns, block);
        }
        let gram = gram.iter().map(|lanes| lanes.0.iter().fold(zero, |sum, &lane| sum + lane));
        Ok((sizes, memory::collect(gram)?))
    }

    /// Takes Newton's step for one component, given its gradient where the factor is zero.
    #[inline(always)]
    fn step(
        &self,
        component: usize,
        columns: &mut [Column<T>],
        mut slope: [T; BLOCK],
    ) -> [T; BLOCK] {
        let (gram, zero) = (&self.gram[component * columns.len()..][..columns.len()], T::default());
        for (&weight, column) in gram.iter().zip(&*columns) {
            for lane in 0..BLOCK {
                slope[lane] += weight * column.0[lane];
            }
        }
        let (curvature, old, mut sizes) = (gram[component], columns[component].0, [zero; BLOCK]);
        let mut new = old;
        for lane in 0..BLOCK {
            let size = if old[lane] == zero { zero } else { slope[lane] };
            sizes[lane] = if slope[lane] < zero { zero - slope[lane] } else { size };
            let value = old[lane] - T::from_f64(slope[lane].to_f64() / curvature.to_f64());
            new[lane] = if value < zero { zero } else { value };
        }
        if curvature != zero {
            columns[component].0 = new;
        }
        sizes
    }
}

/// Turns up to a block of rows into columns. Any other lanes become zero.
#[inline(always)]
fn to_columns<T: Float>(rows: &[T], columns: &mut [Column<T>]) {
    let rank = columns.len();
    if rows.len() < rank * BLOCK || rank < TILE {
        for (at, column) in columns.iter_mut().enumerate() {
            for (lane, value) in column.0.iter_mut().enumerate() {
                *value = rows.get(lane * rank + at).copied().unwrap_or_default();
            }
        }
        return;
    }
    for first in (0..rank).step_by(TILE).map(|first| first.min(rank - TILE)) {
        let columns = &mut columns[first..][..TILE];
        for lane in (0..BLOCK).step_by(TILE) {
            let tile = turned(|at| &rows[(lane + at) * rank + first..]);
            for at in 0..TILE {
                *columns[at].0[lane..].first_chunk_mut().expect("a whole tile") = tile[at];
            }
        }
    }
}

#[inline(always)]
fn to_rows<T: Float>(columns: &[Column<T>], rows: &mut [T]) {
    let rank = columns.len();
    if rows.len() < rank * BLOCK || rank < TILE {
        for (lane, row) in rows.chunks_exact_mut(rank).enumerate() {
            row.iter_mut().zip(columns).for_each(|(value, column)| *value = column.0[lane]);
        }
        return;
    }
    for first in (0..rank).step_by(TILE).map(|first| first.min(rank - TILE)) {
        let columns = &columns[first..][..TILE];
        for lane in (0..BLOCK).step_by(TILE) {
            let tile = turned(|at| &columns[at].0[lane..]);
            for at in 0..TILE {
                let row = &mut rows[(lane + at) * rank + first..];
                *row.first_chunk_mut().expect("a whole tile") = tile[at];
            }
        }
    }
}

/// The transpose of the square whose rows begin the given slices.
#[inline(always)]
fn turned<'a, T: Float>(row: impl Fn(usize) -> &'a [T]) -> [[T; TILE]; TILE] {
    let mut square = [[T::default(); TILE]; TILE];
    for at in 0..TILE {
        square[at] = *row(at).first_chunk().expect("a whole tile");
    }
    let mut turned = square;
    for at in 0..TILE * TILE {
        turned[at / TILE][at % TILE] = square[at % TILE][at / TILE];
    }
    turned
}

/// Adds the product of each column with itself and with each earlier one to `sums`.
#[inline(always)]
fn add_products<T: Float>(columns: &[Column<T>], sums: &mut [Aligned<[T; LANES]>]) {
    for (at, &one) in columns.iter().enumerate() {
        for (other, sums) in columns[..=at].iter().zip(&mut sums[at * (at + 1) / 2..]) {
            let mut totals = sums.0;
            for first in (0..BLOCK).step_by(LANES) {
                for lane in 0..LANES {
                    totals[lane] += one.0[first + lane] * other.0[first + lane];
                }
            }
            // Without this the compiler would put different pairs in the lanes, and gather them.
            sums.0 = totals;
            black_box(sums);
        }
    }
}
