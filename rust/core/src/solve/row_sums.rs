//! Weighted sums of rows, for the solvers that see a corpus one block of rows at a time.

use super::check_len;
use crate::parallel::ThreadPool;
use crate::sparse::{Csr, Number};
use crate::{Error, Result, memory};

/// The rows are cut into at most this many parts, each with sums of its own.
const MOST_PARTS: usize = 8;

/// Returns `Xᵀ F`, laid out terms by outputs, where `X` is the matrix with a last column of ones.
///
/// `F` is `factors`, laid out rows by outputs. With a `direction`, it is first multiplied cell by
/// cell by `X direction`. That gives a product with a loss's second derivative in one pass. A row
/// whose factors are all zero is skipped.
pub fn row_sums<T: Number>(
    pool: &ThreadPool,
    matrix: &Csr<T>,
    factors: &[f64],
    outputs: usize,
    direction: Option<&[f64]>,
) -> Result<Vec<f64>> {
    let size = (matrix.width() + 1).checked_mul(outputs).filter(|&size| size > 0);
    let size = size.ok_or(Error::OutOfMemory)?;
    check_len("factors", Some(factors), matrix.height().saturating_mul(outputs))?;
    check_len("parts of the direction", direction, size)?;
    let parts = (matrix.columns().len() / (4 * matrix.width() + 4)).clamp(1, MOST_PARTS);
    let (height, simd) = (matrix.height(), pool.simd);
    let threads = pool.threads_for(matrix.columns().len().saturating_mul(2 * outputs));
    let all = pool.map(threads, 0..parts, |part, cancel| {
        let (mut sums, mut scaled) = (memory::zeroed(size)?, memory::zeroed(outputs)?);
        simd.run(
            #[inline(always)]
            || -> Result<()> {
                for row in height * part / parts..height * (part + 1) / parts {
                    let factors = &factors[row * outputs..][..outputs];
                    if factors.iter().all(|&factor| factor == 0.0) {
                        continue;
                    }
                    let cells = matrix.row(row);
                    // With a length that the compiler knows, the inner loops vanish.
                    if outputs == 1 {
                        add_row(cells, &factors[..1], direction, &mut [0.0], &mut sums);
                    } else {
                        add_row(cells, factors, direction, &mut scaled, &mut sums);
                    }
                    cancel.check(2 * cells.0.len() * outputs)?;
                }
                Ok(())
            },
        )?;
        Ok(sums)
    })?;
    let add = |mut total: Vec<f64>, part: Vec<f64>| {
        total.iter_mut().zip(part).for_each(|(sum, more)| *sum += more);
        total
    };
    Ok(all.into_iter().reduce(add).expect("at least one part"))
}

#[inline(always)]
fn add_row<T: Number>(
    (columns, values): (&[u32], &[T]),
    factors: &[f64],
    direction: Option<&[f64]>,
    scaled: &mut [f64],
    sums: &mut [f64],
) {
    let (outputs, last) = (scaled.len(), sums.len() - scaled.len());
    let add = |to: &mut [f64], from: &[f64], times: f64| {
        to.iter_mut().zip(from).for_each(|(to, from)| *to += times * from);
    };
    if let Some(direction) = direction {
        scaled.copy_from_slice(&direction[last..]);
        for (&column, value) in columns.iter().zip(values) {
            add(scaled, &direction[column as usize * outputs..][..outputs], value.to_f64());
        }
        scaled.iter_mut().zip(factors).for_each(|(scaled, factor)| *scaled *= factor);
    } else {
        scaled.copy_from_slice(factors);
    }
    for (&column, value) in columns.iter().zip(values) {
        add(&mut sums[column as usize * outputs..][..outputs], scaled, value.to_f64());
    }
    add(&mut sums[last..], scaled, 1.0);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{matrix, pools, text_like_rows};

    #[test]
    fn sums_are_those_of_the_dense_products_on_any_pool() {
        let (mut random, width) = (fastrand::Rng::with_seed(2), 30);
        let rows = text_like_rows(&mut random, 20_000, width);
        let owned = matrix(&rows, width);
        for outputs in [1, 3] {
            let [factors, direction] = [rows.len(), width + 1].map(|len| {
                Vec::from_iter((0..len * outputs).map(|_| (random.f64() - 0.5).max(0.0)))
            });
            for direction in [None, Some(&direction[..])] {
                let mut expected = vec![0.0; (width + 1) * outputs];
                for (at, &factor) in factors.iter().enumerate() {
                    let cells = || rows[at / outputs].iter().chain(&[(30, 1.0)]);
                    let place = |column: usize| column * outputs + at % outputs;
                    let score =
                        direction.map_or(1.0, |d| cells().map(|c| d[place(c.0)] * c.1).sum());
                    cells().for_each(|cell| expected[place(cell.0)] += cell.1 * factor * score);
                }
                let found = Vec::from_iter(pools().map(|pool| {
                    row_sums(&pool, &owned.view(), &factors, outputs, direction).unwrap()
                }));
                assert!(found.iter().all(|sums| *sums == found[0]));
                assert!(found[0].iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-8));
            }
        }
    }
}
