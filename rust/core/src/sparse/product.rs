//! The product of a sparse matrix and a dense one. Sums keep SciPy's order, so the bits are its.

use super::{Csr, Float};
use crate::parallel::ThreadPool;
use crate::simd::prefetch_at;
use crate::{Error, Result, memory};

/// A row of the dense matrix is prefetched this many cells before its use.
const AHEAD: usize = 12;
const MOST_IN_REGISTERS: usize = 32;

/// Returns `matrix * dense`. That and `dense` have `outputs` columns, and lie row after row.
pub fn product<T: Float>(
    pool: &ThreadPool,
    matrix: &Csr<T>,
    dense: &[T],
    outputs: usize,
) -> Result<Vec<T>> {
    if outputs == 0 || matrix.width().checked_mul(outputs) != Some(dense.len()) {
        return Err(Error::invalid("The shapes of the two matrices do not fit."));
    }
    let (mut sums, simd) = (memory::zeroed(matrix.height().saturating_mul(outputs))?, pool.simd);
    let (ranges, threads) = matrix.ranges(pool, 1 + outputs / 4, outputs);
    let pieces = memory::split(&mut sums, ranges.iter().map(|rows| rows.len() * outputs));
    pool.map(threads, ranges.iter().cloned().zip(pieces), |(rows, sums), _| {
        simd.run(
            #[inline(always)]
            || {
                for (row, sums) in rows.zip(sums.chunks_mut(outputs)) {
                    let columns = &matrix.columns()[matrix.cells(row..row + 1).start..];
                    row_product(columns, matrix.row(row).1, dense, sums);
                }
            },
        );
        Ok(())
    })?;
    Ok(sums)
}

/// Writes one row's product to `sums`. Any columns beyond the row's own are only prefetched.
#[inline(always)]
pub(crate) fn row_product<T: Float>(columns: &[u32], values: &[T], dense: &[T], sums: &mut [T]) {
    let (outputs, mut done) = (sums.len(), 0);
    while done < outputs {
        // The last stretch may overlap the one before it, which is quicker than several short ones.
        let most = MOST_IN_REGISTERS.min(1 << outputs.ilog2());
        let count = (outputs - done).next_power_of_two().min(most);
        let first = done.min(outputs - count);
        match count {
            1 => stretch::<T, 1>(columns, values, dense, first, sums),
            2 => stretch::<T, 2>(columns, values, dense, first, sums),
            4 => stretch::<T, 4>(columns, values, dense, first, sums),
            8 => stretch::<T, 8>(columns, values, dense, first, sums),
            16 => stretch::<T, 16>(columns, values, dense, first, sums),
            _ => stretch::<T, MOST_IN_REGISTERS>(columns, values, dense, first, sums),
        }
        done = first + count;
    }
}

/// Writes the `N` sums from `first`, which stay in registers meanwhile.
#[inline(always)]
fn stretch<T: Float, const N: usize>(
    columns: &[u32],
    values: &[T],
    dense: &[T],
    first: usize,
    sums: &mut [T],
) {
    let (outputs, mut totals) = (sums.len(), [T::default(); N]);
    for (at, &value) in values.iter().enumerate() {
        if let (true, Some(&later)) = (N > 1, columns.get(at + AHEAD)) {
            let start = later as usize * outputs + first;
            (0..N).step_by(64 / size_of::<T>()).for_each(|at| prefetch_at(dense, start + at));
            prefetch_at(dense, start + N - 1);
        }
        let factors = &dense[columns[at] as usize * outputs + first..][..N];
        for lane in 0..N {
            totals[lane] += value * factors[lane];
        }
    }
    // Unless the sums are stored as one array, the compiler keeps them in scalar registers.
    sums[first..][..N].copy_from_slice(&std::hint::black_box(totals));
}
