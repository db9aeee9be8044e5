//! Scoring rows with the classifiers of all pairs of classes, and combining their scores.

use super::coupling::coupled;
use super::kernel::{BLOCK, Block, KernelRows, Values};
use super::{class_starts, pairs};
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::{Error, Result, memory};

/// Rounding could decide the sign of a score that is closer to zero than this.
const TOO_CLOSE: f64 = 1e-9;

#[derive(Clone, Copy)]
pub enum Answer<'a> {
    /// The score of each pair of classes, which is positive for the first of the two.
    Scores,
    /// The number of the class that wins most pairs.
    Class,
    /// Each class's probability, from the slope and the offset of each pair's sigmoid.
    Probabilities(&'a [f64], &'a [f64]),
}

/// A fitted classifier, laid out as [`super::Fit`] is.
pub struct Machine<'a> {
    pub vectors: &'a KernelRows<'a>,
    pub sizes: &'a [usize],
    pub weights: &'a [f64],
    pub intercepts: &'a [f64],
}

impl Machine<'_> {
    /// Returns each row's answer. It is NaN for a row whose vote is too close to call.
    pub fn answer(&self, pool: &ThreadPool, rows: &KernelRows, kind: Answer) -> Result<Vec<f64>> {
        let (classes, count) = (self.sizes.len(), self.vectors.matrix.height());
        let starts = class_starts(self.sizes, count)?;
        let pair_count = classes * (classes - 1) / 2;
        let (width, fits) = match kind {
            Answer::Scores => (pair_count, true),
            Answer::Class => (1, true),
            Answer::Probabilities(a, b) => (classes, [a.len(), b.len()] == [pair_count; 2]),
        };
        let lengths = [self.weights.len(), self.intercepts.len(), self.vectors.matrix.width()];
        if !fits || lengths != [(classes - 1) * count, pair_count, rows.matrix.width()] {
            return Err(Error::invalid("The parts of the classifier do not fit together."));
        }
        let (height, simd) = (rows.matrix.height(), pool.simd);
        let mut answers = memory::zeroed(height.checked_mul(width).ok_or(Error::OutOfMemory)?)?;
        let work = count * self.vectors.work_per_row() + 4 * BLOCK * pair_count;
        let threads = pool.threads_for(work.saturating_mul(height.div_ceil(BLOCK)));
        pool.map(
            threads,
            answers.chunks_mut(BLOCK * width).enumerate(),
            |(at, answers), cancel| {
                let mut sums = memory::filled(pair_count, Values::ZERO)?;
                rows.with_block(at * BLOCK..at * BLOCK + answers.len() / width, |block| {
                    simd.run(
                        #[inline(always)]
                        || self.add_scores(&block, &starts, &mut sums, cancel),
                    )
                })?;
                let mut scores = memory::zeroed(pair_count)?;
                for (lane, answer) in answers.chunks_mut(width).enumerate() {
                    for ((score, sums), intercept) in
                        scores.iter_mut().zip(&sums).zip(self.intercepts)
                    {
                        *score = sums.0[lane] + intercept;
                    }
                    combine(&scores, classes, kind, answer)?;
                    cancel.check(4 * pair_count)?;
                }
                Ok(())
            },
        )?;
        Ok(answers)
    }

    #[inline(always)]
    fn add_scores(
        &self,
        block: &Block,
        starts: &[usize],
        sums: &mut [Values],
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let (classes, count) = (self.sizes.len(), self.vectors.matrix.height());
        let number = |first: usize, second| first * (2 * classes - first - 3) / 2 + second - 1;
        for class in 0..classes {
            let others = (0..classes).filter(|&other| other != class);
            let own: Vec<_> =
                others.map(|other| number(class.min(other), class.max(other))).collect();
            for vector in starts[class]..starts[class + 1] {
                let values = block.values(self.vectors, vector);
                for (&pair, &weight) in own.iter().zip(self.weights[vector..].iter().step_by(count))
                {
                    if weight != 0.0 {
                        sums[pair] += values * weight;
                    }
                }
                cancel.check(self.vectors.work_per_row() + classes)?;
            }
        }
        Ok(())
    }
}

fn combine(scores: &[f64], classes: usize, kind: Answer, answer: &mut [f64]) -> Result<()> {
    match kind {
        Answer::Probabilities(slopes, offsets) => {
            let odds = scores.iter().zip(slopes).zip(offsets).map(|((score, a), b)| score * a + b);
            coupled(odds, answer)?;
        }
        _ if !scores.iter().all(|score| score.abs() > TOO_CLOSE) => answer.fill(f64::NAN),
        Answer::Scores => answer.copy_from_slice(scores),
        Answer::Class => {
            let mut votes = vec![0_usize; classes];
            for ((first, second), &score) in pairs(classes).zip(scores) {
                votes[if score > 0.0 { first } else { second }] += 1;
            }
            // Of equal counts, `max_by_key` takes the last, so this goes backwards.
            answer[0] = (0..classes).rev().max_by_key(|&class| votes[class]).unwrap_or(0) as f64;
        }
    }
    Ok(())
}
