//! Scoring sparse rows with a linear model, such as Naive Bayes or a linear SVM.

use std::hint::select_unpredictable;

use bytemuck::Zeroable;

use super::{SparseWeights, best_class};
use crate::parallel::ThreadPool;
use crate::simd::prefetch_at;
use crate::sparse::{Csr, Number};
use crate::{Error, Result, memory};

/// Weights are prefetched this many terms ahead of their use.
const AHEAD: usize = 16;
/// A short row is scored before its weights could arrive, so they are asked for earlier.
const ROWS_AHEAD: usize = 2;
const MOST_IN_REGISTERS: usize = 24;

#[derive(Clone, Copy)]
pub enum ModelWeights<'a> {
    /// Terms by classes, so that all the weights of one term are adjacent in memory.
    Dense(&'a [f64]),
    Sparse(&'a SparseWeights),
}

#[derive(Clone, Copy)]
pub struct LinearModel<'a> {
    weights: ModelWeights<'a>,
    intercepts: &'a [f64],
}

impl<'a> LinearModel<'a> {
    pub fn new(weights: &'a [f64], intercepts: &'a [f64], width: usize) -> Result<Self> {
        Self::with(ModelWeights::Dense(weights), intercepts, width)
    }

    pub fn with(weights: ModelWeights<'a>, intercepts: &'a [f64], width: usize) -> Result<Self> {
        let classes = intercepts.len();
        let (count, fits) = match weights {
            ModelWeights::Dense(cells) => {
                (cells.len(), Some(cells.len()) == width.checked_mul(classes))
            }
            ModelWeights::Sparse(sparse) => {
                let shape = sparse.shape();
                (shape.0.saturating_mul(shape.1), shape == (width, classes))
            }
        };
        if classes == 0 || !fits {
            return Err(Error::invalid(format!(
                "The model has {count} weights, which do not fit {width} features and {classes} classes."
            )));
        }
        Ok(Self { weights, intercepts })
    }

    pub fn classes(&self) -> usize {
        self.intercepts.len()
    }

    /// Starts loading the weights of a row's first terms. Scoring loads the rest as it goes.
    #[inline(always)]
    pub fn prefetch(&self, columns: &[u32]) {
        let ModelWeights::Dense(weights) = self.weights else { return };
        for &column in columns.iter().take(AHEAD) {
            self.prefetch_classes(weights, column, 0, self.classes().min(MOST_IN_REGISTERS));
        }
    }

    #[inline(always)]
    fn prefetch_classes(&self, weights: &[f64], column: u32, first: usize, count: usize) {
        let start = column as usize * self.classes() + first;
        for line in 0..count.div_ceil(8) {
            prefetch_at(weights, start + 8 * line);
        }
        prefetch_at(weights, start + count - 1);
    }

    /// Returns a row-major matrix of scores, with one column for each class.
    pub fn score<T: Number>(&self, pool: &ThreadPool, matrix: &Csr<T>) -> Result<Vec<f64>> {
        self.answer_rows(
            pool,
            matrix,
            self.classes(),
            #[inline(always)]
            |(columns, values), scores, _| {
                self.score_row(columns, values, scores);
            },
        )
    }

    /// Returns each row's [`best_class`], without keeping its scores.
    pub fn best_classes<T: Number>(
        &self,
        pool: &ThreadPool,
        matrix: &Csr<T>,
    ) -> Result<Vec<isize>> {
        self.answer_rows(
            pool,
            matrix,
            1,
            #[inline(always)]
            |(columns, values), best, scores| {
                self.score_row(columns, values, scores);
                best[0] = best_class(scores, scores.len()) as isize;
            },
        )
    }

    /// `answer` is given a row, its `width` cells of the result, and room for its scores.
    fn answer_rows<T: Number, A: Zeroable + Send>(
        &self,
        pool: &ThreadPool,
        matrix: &Csr<T>,
        width: usize,
        answer: impl Fn((&[u32], &[T]), &mut [A], &mut [f64]) + Sync,
    ) -> Result<Vec<A>> {
        let (classes, simd, height) = (self.classes(), pool.simd, matrix.height());
        let mut answers = memory::zeroed(height.checked_mul(width).ok_or(Error::OutOfMemory)?)?;
        let (ranges, threads) = matrix.ranges(pool, 2 + classes / 4, classes);
        let pieces = memory::split(&mut answers, ranges.iter().map(|rows| rows.len() * width));
        pool.map(threads, ranges.iter().cloned().zip(pieces), |(rows, answers), _| {
            let mut scores = memory::zeroed(classes)?;
            simd.run(
                #[inline(always)]
                || {
                    for (row, answers) in rows.zip(answers.chunks_mut(width)) {
                        self.prefetch(matrix.row((row + ROWS_AHEAD).min(height - 1)).0);
                        answer(matrix.row(row), answers, &mut scores);
                    }
                },
            );
            Ok(())
        })?;
        Ok(answers)
    }

    #[inline(always)]
    pub fn score_row<T: Number>(&self, columns: &[u32], values: &[T], scores: &mut [f64]) {
        let weights = match self.weights {
            ModelWeights::Dense(weights) => weights,
            ModelWeights::Sparse(sparse) => {
                return sparse.score_row(columns, values, self.intercepts, scores);
            }
        };
        let (row, mut done) = ((columns, values), 0);
        while done < scores.len() {
            done += match scores.len() - done {
                24.. => self.score_classes::<T, MOST_IN_REGISTERS>(weights, row, done, scores),
                20.. => self.score_classes::<T, 20>(weights, row, done, scores),
                16.. => self.score_classes::<T, 16>(weights, row, done, scores),
                12.. => self.score_classes::<T, 12>(weights, row, done, scores),
                8.. => self.score_classes::<T, 8>(weights, row, done, scores),
                4.. => self.score_classes::<T, 4>(weights, row, done, scores),
                2.. => self.score_classes::<T, 2>(weights, row, done, scores),
                _ => self.score_classes::<T, 1>(weights, row, done, scores),
            };
        }
    }

    /// Scores the `N` classes from `first`, whose sums stay in registers.
    #[inline(always)]
    fn score_classes<T: Number, const N: usize>(
        &self,
        weights: &[f64],
        (columns, values): (&[u32], &[T]),
        first: usize,
        scores: &mut [f64],
    ) -> usize {
        let classes = self.classes();
        let mut sums = [0.0; N];
        for (at, (&column, value)) in columns.iter().zip(values).enumerate() {
            columns
                .get(at + AHEAD)
                .inspect(|&&later| self.prefetch_classes(weights, later, first, N));
            let (start, value) = (column as usize * classes + first, value.to_f64());
            let weights = weights[start..].first_chunk::<N>().expect("a weight for each class");
            // An unsmoothed model has weights of -inf, and a stored zero times -inf would give NaN.
            let weights = *select_unpredictable(value == 0.0, &[0.0; N], weights);
            sums = std::array::from_fn(|class| sums[class] + value * weights[class]);
        }
        let intercepts = &self.intercepts[first..][..N];
        // The sums are stored as a whole array before the intercepts are added. Otherwise the
        // compiler moves them out of their vector registers at each term.
        *scores[first..].first_chunk_mut().expect("a score for each class") = sums;
        scores[first..]
            .iter_mut()
            .zip(intercepts)
            .for_each(|(score, intercept)| *score += intercept);
        N
    }
}

#[cfg(test)]
mod tests;
