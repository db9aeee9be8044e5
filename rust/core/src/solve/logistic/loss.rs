//! The weighted mean of the logistic or multinomial loss, as a function of the scores.

use super::Problem;
use super::vectors::dot_each;
use crate::parallel::ThreadPool;
use crate::solve::lanes::Lanes;
use crate::{Error, Result};

/// Each task gets about this many scores. It is fixed, so that no sum depends on the threads.
const SCORES_PER_TASK: usize = 1 << 12;
const WORK_PER_SCORE: usize = 4;
const WORK_PER_ROW: usize = 40;

pub struct Loss<'a> {
    problem: &'a Problem<'a>,
    pub total_weight: f64,
}

impl<'a> Loss<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Result<Self> {
        let classes = problem.class_weights.len();
        if classes < 2 || problem.labels.iter().any(|&label| label as usize >= classes) {
            return Err(Error::invalid("There must be two classes or more, each with a weight."));
        }
        let total_weight = (0..problem.labels.len()).map(|row| problem.weight(row)).sum();
        Ok(Self { problem, total_weight })
    }

    /// Evaluates the loss at `scores + step * changes`, and writes its gradient with respect to the
    /// scores to `residuals`. Returns the loss and its slope along `changes`.
    pub fn evaluate(
        &self,
        pool: &ThreadPool,
        [scores, changes]: [&[f64]; 2],
        step: f64,
        residuals: &mut [f64],
    ) -> Result<(f64, f64)> {
        let (outputs, simd) = (self.problem.outputs(), pool.simd);
        let rows_per_task = SCORES_PER_TASK.div_ceil(outputs);
        let work = scores.len() * WORK_PER_SCORE + scores.len() / outputs * WORK_PER_ROW;
        let (problem, total_weight) = (self.problem, self.total_weight);
        let tasks = residuals.chunks_mut(rows_per_task * outputs).enumerate();
        let sums = pool.map(pool.threads_for(work), tasks, |(task, residuals), _| {
            let first = task * rows_per_task;
            let (scores, changes) = (&scores[first * outputs..], &changes[first * outputs..]);
            Ok(simd.run(
                #[inline(always)]
                || {
                    for ((moved, score), change) in residuals.iter_mut().zip(scores).zip(changes) {
                        *moved = score + step * change;
                    }
                    let loss = of_rows(problem, first, total_weight, residuals);
                    (loss, dot_each(residuals, [changes])[0])
                },
            ))
        })?;
        let loss: f64 = sums.iter().map(|sum| sum.0).sum();
        Ok((loss / total_weight, sums.iter().map(|sum| sum.1).sum()))
    }
}

/// Replaces the scores of the rows from `first` on by the gradient of the mean loss, and returns the
/// weighted sum of their losses.
#[inline(always)]
fn of_rows(problem: &Problem, first: usize, total_weight: f64, scores: &mut [f64]) -> f64 {
    let (mut loss, mut lost_bits) = (0.0, 0.0);
    for (row, scores) in (first..).zip(scores.chunks_mut(problem.outputs())) {
        let (label, weight) = (problem.labels[row] as usize, problem.weight(row));
        let row_loss = match scores {
            [score] => binomial(score, label),
            _ => multinomial(scores, label),
        };
        // Convergence is judged by the last few bits of the loss, so the sum is Kahan's.
        let (before, term) = (loss, weight * row_loss - lost_bits);
        loss += term;
        lost_bits = (loss - before) - term;

        let share = weight / total_weight;
        scores.iter_mut().for_each(|slope| *slope *= share);
    }
    loss
}

/// Replaces the second class's score by the slope of the loss, and returns the loss.
#[inline(always)]
pub fn binomial(score: &mut f64, label: usize) -> f64 {
    let sign = if label == 1 { -1.0 } else { 1.0 };
    let wrongness = sign * *score;
    let odds = (-wrongness.abs()).exp();
    *score = sign * if wrongness > 0.0 { 1.0 } else { odds } / (1.0 + odds);
    wrongness.max(0.0) + odds.ln_1p()
}

/// Replaces the scores by the gradient of the loss, and returns the loss.
#[inline(always)]
pub fn multinomial(scores: &mut [f64], label: usize) -> f64 {
    let (whole, rest) = scores.as_chunks::<8>();
    let mut highest = Lanes([scores[label]; 8]);
    whole.iter().for_each(|&scores| highest = highest.max(Lanes(scores)));
    let highest =
        highest.0.iter().chain(rest).fold(scores[label], |a, &b| if a > b { a } else { b });
    let behind = highest - scores[label];

    let (whole, rest) = scores.as_chunks_mut::<8>();
    let mut totals = Lanes::ZERO;
    for scores in whole {
        *scores = (Lanes(*scores) - highest).exp().0;
        totals += Lanes(*scores);
    }
    let mut total: f64 = totals.0.iter().sum();
    for score in rest {
        *score = (*score - highest).exp();
        total += *score;
    }
    let inverse = 1.0 / total;
    scores.iter_mut().for_each(|score| *score *= inverse);
    scores[label] -= 1.0;
    behind + total.ln()
}
