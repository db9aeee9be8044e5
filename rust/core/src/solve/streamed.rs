//! Rows that do not fit in memory, which the host supplies a block at a time for each pass.
//!
//! Weights and sums are laid out terms by outputs, with the intercepts as one more term.

use std::ops::Range;

use super::check_len;
use crate::parallel::ThreadPool;
use crate::score::LinearModel;
use crate::sparse::{Csr, Number};
use crate::{Error, Result, memory};

/// A block's rows are cut into at most this many parts, each with sums of its own.
const MOST_PARTS: usize = 8;

/// Consecutive rows. They have a column only for each term that they use, so their weights are few.
pub struct Block<'a> {
    pub matrix: BlockMatrix<'a>,
    /// The term of each column.
    pub terms: &'a [u32],
}

pub enum BlockMatrix<'a> {
    Single(Csr<'a, f32>),
    Double(Csr<'a, f64>),
}

macro_rules! with_matrix {
    ($block:expr, |$matrix:ident| $body:expr) => {
        match &$block.matrix {
            BlockMatrix::Single($matrix) => $body,
            BlockMatrix::Double($matrix) => $body,
        }
    };
}

/// Takes one block, and the threads to work on it with.
pub type Visit<'a> = &'a mut (dyn FnMut(&ThreadPool, &Block) -> Result<()> + Send);

pub struct StreamedRows<'a> {
    /// Visits every block, in the same order each time.
    pub read: &'a dyn Fn(Visit) -> Result<()>,
    pub height: usize,
    pub width: usize,
}

impl StreamedRows<'_> {
    /// Gives `visit` each block, and the range that its rows take in a matrix of `outputs` columns.
    pub(super) fn pass(
        &self,
        outputs: usize,
        mut visit: impl FnMut(&ThreadPool, &Block, Range<usize>) -> Result<()> + Send,
    ) -> Result<()> {
        let (height, width, mut end) = (self.height, self.width, 0);
        let misfit = || Error::invalid(format!("The blocks do not make {height} rows of {width}."));
        (self.read)(&mut |pool, block| {
            let shape = with_matrix!(block, |matrix| (matrix.height(), matrix.width()));
            check_len("terms", Some(block.terms), shape.1)?;
            end += shape.0;
            if end > height || block.terms.iter().any(|&term| term as usize >= width) {
                return Err(misfit());
            }
            visit(pool, block, (end - shape.0) * outputs..end * outputs)
        })?;
        if end == height { Ok(()) } else { Err(misfit()) }
    }
}

/// What a row's values are, in [`Block::add_rows`].
#[derive(Clone, Copy)]
pub(super) enum Values<'a> {
    Plain,
    Squared,
    /// Each is multiplied by the row's score under these weights.
    TimesScore(&'a [f64]),
}

impl Block<'_> {
    /// Calls `visit` with the place of each of the block's weights, and its place among all `len`.
    #[inline(always)]
    fn each_weight(&self, len: usize, outputs: usize, mut visit: impl FnMut(usize, usize)) {
        let terms = self.terms.iter().map(|&term| term as usize).chain([len / outputs - 1]);
        if outputs == 1 {
            return terms.enumerate().for_each(|(column, term)| visit(column, term));
        }
        for (column, term) in terms.enumerate() {
            (0..outputs)
                .for_each(|output| visit(column * outputs + output, term * outputs + output));
        }
    }

    fn own_weights(&self, weights: &[f64], outputs: usize) -> Result<Vec<f64>> {
        let mut own = memory::zeroed((self.terms.len() + 1).saturating_mul(outputs))?;
        self.each_weight(weights.len(), outputs, |at, place| own[at] = weights[place]);
        Ok(own)
    }

    /// Returns the scores, laid out rows by outputs.
    pub(super) fn scores(
        &self,
        pool: &ThreadPool,
        weights: &[f64],
        outputs: usize,
    ) -> Result<Vec<f64>> {
        let own = self.own_weights(weights, outputs)?;
        let (weights, intercepts) = own.split_at(own.len() - outputs);
        let model = LinearModel::new(weights, intercepts, self.terms.len())?;
        with_matrix!(self, |matrix| model.score(pool, matrix))
    }

    /// Adds each row's values, times its `factors` for each output, to `totals`.
    pub(super) fn add_rows(
        &self,
        pool: &ThreadPool,
        values: Values,
        (factors, outputs): (&[f64], usize),
        totals: &mut [f64],
    ) -> Result<()> {
        let own;
        let values = match values {
            Values::TimesScore(weights) => {
                own = self.own_weights(weights, outputs)?;
                Values::TimesScore(&own)
            }
            other => other,
        };
        let sums = with_matrix!(self, |matrix| row_sums(pool, matrix, values, factors, outputs))?;
        self.each_weight(totals.len(), outputs, |at, place| totals[place] += sums[at]);
        Ok(())
    }
}

/// Returns the sums for the matrix's own columns. A row whose factors are all zero is skipped.
fn row_sums<T: Number>(
    pool: &ThreadPool,
    matrix: &Csr<T>,
    values: Values,
    factors: &[f64],
    outputs: usize,
) -> Result<Vec<f64>> {
    let size = (matrix.width() + 1).saturating_mul(outputs);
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
                        add_row(cells, values, &factors[..1], &mut [0.0], &mut sums);
                    } else {
                        add_row(cells, values, factors, &mut scaled, &mut sums);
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
    kind: Values,
    factors: &[f64],
    scaled: &mut [f64],
    sums: &mut [f64],
) {
    let (outputs, last) = (scaled.len(), sums.len() - scaled.len());
    let add = |to: &mut [f64], from: &[f64], times: f64| {
        to.iter_mut().zip(from).for_each(|(to, from)| *to += times * from);
    };
    if let Values::TimesScore(weights) = kind {
        scaled.copy_from_slice(&weights[last..]);
        for (&column, value) in columns.iter().zip(values) {
            add(scaled, &weights[column as usize * outputs..][..outputs], value.to_f64());
        }
        scaled.iter_mut().zip(factors).for_each(|(scaled, factor)| *scaled *= factor);
    } else {
        scaled.copy_from_slice(factors);
    }
    let cells =
        columns.iter().zip(values).map(|(&column, value)| (column as usize, value.to_f64()));
    let mut add_cell = |column: usize, x| add(&mut sums[column * outputs..][..outputs], scaled, x);
    match kind {
        Values::Squared => cells.for_each(|(column, value)| add_cell(column, value * value)),
        _ => cells.for_each(|(column, value)| add_cell(column, value)),
    }
    add(&mut sums[last..], scaled, 1.0);
}

/// Calls `work` with the rows, cut into blocks of `size` that number their terms backwards.
#[cfg(test)]
pub(super) fn streaming<R>(
    pool: &ThreadPool,
    (rows, width): (&[crate::testing::Row], usize),
    size: usize,
    work: impl FnOnce(&StreamedRows) -> R,
) -> R {
    let flip = |row: &Vec<(usize, f64)>| row.iter().map(|&(at, x)| (width - 1 - at, x)).collect();
    let block = |rows: &[_]| crate::testing::matrix(&Vec::from_iter(rows.iter().map(flip)), width);
    let blocks = Vec::from_iter(rows.chunks(size).map(block));
    let terms = &Vec::from_iter((0..width as u32).rev());
    let read = |visit: Visit| {
        let mut matrices = blocks.iter().map(|block| BlockMatrix::Double(block.view()));
        matrices.try_for_each(|matrix| visit(pool, &Block { matrix, terms }))
    };
    work(&StreamedRows { read: &read, height: rows.len(), width })
}
