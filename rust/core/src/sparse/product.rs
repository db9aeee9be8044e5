//! The product of a sparse matrix and a dense one. Sums keep SciPy's order, so the bits are its.

use std::hint::black_box;
use std::ops::Range;

use super::{Csr, Float};
use crate::parallel::ThreadPool;
use crate::simd::prefetch_at;
use crate::{Error, Result, memory};

/// A row of the dense matrix is prefetched this many cells before its use.
const AHEAD: usize = 48;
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
                    row_product(matrix.columns_from(row), matrix.row(row).1, dense, sums);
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
    for first in (0..sums.len()).step_by(MOST_IN_REGISTERS) {
        let places = first..sums.len().min(first + MOST_IN_REGISTERS);
        match places.len() {
            1 => stretch::<T, 1, 0>(columns, values, dense, places, sums),
            2..=4 => stretch::<T, 2, 2>(columns, values, dense, places, sums),
            5..=8 => stretch::<T, 4, 4>(columns, values, dense, places, sums),
            9..=16 => stretch::<T, 8, 8>(columns, values, dense, places, sums),
            17..=20 => stretch::<T, 16, 4>(columns, values, dense, places, sums),
            21..=24 => stretch::<T, 16, 8>(columns, values, dense, places, sums),
            _ => stretch::<T, 16, 16>(columns, values, dense, places, sums),
        }
    }
}

/// Writes the sums at `places`, which stay in registers meanwhile. The first `HEAD` of them may
/// overlap the last `TAIL`, so a few widths of whole registers serve for every length.
#[inline(always)]
fn stretch<T: Float, const HEAD: usize, const TAIL: usize>(
    columns: &[u32],
    values: &[T],
    dense: &[T],
    places: Range<usize>,
    sums: &mut [T],
) {
    let (outputs, len) = (sums.len(), places.len());
    let (mut head, mut tail) = ([T::default(); HEAD], [T::default(); TAIL]);
    let dense = &dense[places.start.min(dense.len())..];
    for (at, (&column, &value)) in columns.iter().zip(values).enumerate() {
        if let (true, Some(&later)) = (HEAD > 1, columns.get(at + AHEAD)) {
            let start = later as usize * outputs;
            for line in 0..((HEAD + TAIL) * size_of::<T>()).div_ceil(64) {
                prefetch_at(dense, start + line * 64 / size_of::<T>());
            }
            prefetch_at(dense, start + len - 1);
        }
        let factors = &dense[column as usize * outputs..][..len];
        head = plus_multiple(head, value, &factors[..HEAD]);
        tail = plus_multiple(tail, value, &factors[len - TAIL..]);
    }
    // Unless the sums are stored as whole arrays, the compiler keeps them in scalar registers.
    sums[places.start..][..HEAD].copy_from_slice(&black_box(head));
    sums[places.end - TAIL..places.end].copy_from_slice(&black_box(tail));
}

/// The sums pass by value, or else the compiler may keep them in memory and add them one by one.
#[inline(always)]
fn plus_multiple<T: Float, const N: usize>(sums: [T; N], value: T, factors: &[T]) -> [T; N] {
    let (mut totals, factors) = ([T::default(); N], &factors[..N]);
    for lane in 0..N {
        totals[lane] = sums[lane] + value * factors[lane];
    }
    totals
}
