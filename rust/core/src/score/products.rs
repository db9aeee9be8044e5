//! Dot products of every row of one matrix with every row of another.

use crate::parallel::Crew;
use crate::sparse::{Csr, CsrBuffers, Float, Postings, RowWriter, Rows};
use crate::{Error, Result, memory};

/// What to make of each product.
#[derive(Clone, Copy)]
pub enum Finish<'a> {
    Product,
    /// Of rows that have been normalised.
    CosineDistance,
    /// Given the squared norms of both matrices' rows.
    Euclidean {
        left: &'a [f64],
        right: &'a [f64],
        squared: bool,
    },
}

impl Finish<'_> {
    #[inline(always)]
    fn apply<T: Float, Out: Float>(self, row: usize, products: &[T], results: &mut [Out]) {
        let pairs = results.iter_mut().zip(products);
        match self {
            Self::Product => {
                pairs.for_each(|(result, product)| *result = Out::from_f64(product.to_f64()))
            }
            Self::CosineDistance => pairs.for_each(|(result, &product)| {
                *result = Out::from_f64((T::from_count(1) - product).to_f64().clamp(0.0, 2.0));
            }),
            Self::Euclidean { left, right, squared } => {
                for ((result, product), right) in pairs.zip(right) {
                    let square =
                        Out::from_f64(-2.0 * product.to_f64() + left[row] + right).to_f64();
                    let square = if square < 0.0 { 0.0 } else { square };
                    *result = Out::from_f64(if squared { square } else { square.sqrt() });
                }
            }
        }
    }
}

pub fn squared_norms<T: Float>(matrix: &Csr<T>) -> Result<Vec<f64>> {
    let squared_norm =
        |row| matrix.row(row).1.iter().fold(0.0, |sum, &value| sum + (value * value).to_f64());
    memory::collect((0..matrix.height()).map(squared_norm))
}

/// By row of `left`: the multiplications that the rows before it take.
pub(super) fn work_before<T: Float>(
    left: &Csr<T>,
    right: &Postings<T>,
    per_row: usize,
) -> Result<Vec<usize>> {
    if left.width() != right.width() {
        return Err(Error::invalid(format!(
            "The matrices have {} and {} columns.",
            left.width(),
            right.width()
        )));
    }
    let mut work = memory::with_capacity(left.height() + 1)?;
    work.push(0);
    for row in 0..left.height() {
        let postings: usize = left.row(row).0.iter().map(|&column| right.of(column).0.len()).sum();
        work.push(work[row] + postings + per_row);
    }
    Ok(work)
}

/// Fills `results`, row by row of `left`.
pub fn dense_products<T: Float, Out: Float>(
    crew: &Crew,
    left: &Csr<T>,
    right: &Postings<T>,
    finish: Finish,
    results: &mut [Out],
) -> Result<()> {
    let (width, simd) = (right.height(), crew.simd);
    let norms_fit = !matches!(finish, Finish::Euclidean { left: a, right: b, .. } if (a.len(), b.len()) != (left.height(), width));
    if !norms_fit || Some(results.len()) != left.height().checked_mul(width) {
        return Err(Error::invalid("The result or the norms do not fit the matrices."));
    }
    let work = work_before(left, right, width)?;
    let (ranges, threads) = crew.ranges(left.height(), |row| work[row]);
    let mut sums = (0..threads).map(|_| memory::zeroed::<T>(width)).collect::<Result<Vec<_>>>()?;
    let pieces = memory::split(results, ranges.iter().map(|rows| rows.len() * width));
    crew.run(&mut sums, ranges.iter().cloned().zip(pieces), |sums, (rows, results), pulse| {
        for (row, results) in rows.zip(results.chunks_mut(width.max(1))) {
            let (columns, values) = left.row(row);
            for (&column, &value) in columns.iter().zip(values) {
                let (others, weights) = right.of(column);
                for (&other, &weight) in others.iter().zip(weights) {
                    sums[other as usize] += value * weight;
                }
                pulse.beat(others.len())?;
            }
            simd.run(
                #[inline(always)]
                || finish.apply(row, sums, results),
            );
            sums.fill(T::default());
        }
        Ok(())
    })?;
    Ok(())
}

/// The products that are not zero, each row sorted.
pub fn sparse_products<T: Float>(
    crew: &Crew,
    left: &Csr<T>,
    right: &Postings<T>,
) -> Result<CsrBuffers<T>> {
    let work = work_before(left, right, 20)?;
    let (ranges, threads) = crew.ranges(left.height(), |row| 3 * work[row]);
    let state = |_| Ok((memory::zeroed::<T>(right.height())?, RowWriter::default()));
    let mut states = (0..threads).map(state).collect::<Result<Vec<_>>>()?;
    crew.run(&mut states, ranges, |(sums, writer), rows, pulse| {
        let (mut touched, mut cells) = (memory::Scratch::default(), Vec::new());
        for row in rows {
            let (columns, values) = left.row(row);
            // Past this, listing and sorting what was touched costs more than a scan.
            let scans = (work[row + 1] - work[row]) * 8 > sums.len();
            touched.clear();
            for (&column, &value) in columns.iter().zip(values) {
                let (others, weights) = right.of(column);
                for (&other, &weight) in others.iter().zip(weights) {
                    sums[other as usize] += value * weight;
                }
                touched.extend(if scans { &[] } else { others })?;
                pulse.beat(others.len())?;
            }
            touched.sort_unstable();
            cells.clear();
            for other in touched.iter().copied().chain(0..if scans { sums.len() as u32 } else { 0 })
            {
                let sum = std::mem::take(&mut sums[other as usize]);
                if sum != T::default() {
                    memory::push(&mut cells, (other, sum))?;
                }
            }
            writer.push(row, &cells)?;
        }
        Ok(())
    })?;
    Rows::new(states.into_iter().flat_map(|(_, writer)| writer.blocks)).into_csr(
        crew,
        |cells, columns, values| {
            for (&cell, (column, value)) in cells.iter().zip(columns.iter_mut().zip(values)) {
                (*column, *value) = cell;
            }
            Ok(())
        },
    )
}
