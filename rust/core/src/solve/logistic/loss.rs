//! The weighted mean of the logistic or multinomial loss, as a function of the scores.

use super::Problem;
use crate::parallel::ThreadPool;
use crate::{Error, Result};

/// Each task gets about this many scores. It is fixed, so that no sum depends on the threads.
const SCORES_PER_TASK: usize = 1 << 12;
const WORK_PER_SCORE: usize = 8;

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
        let (problem, total_weight) = (self.problem, self.total_weight);
        let outputs = problem.outputs();
        let rows_per_task = SCORES_PER_TASK.div_ceil(outputs);
        let threads = pool.threads_for(scores.len() * WORK_PER_SCORE);
        let tasks = residuals.chunks_mut(rows_per_task * outputs).enumerate();
        let sums = pool.map(threads, tasks, |(task, residuals), _| {
            let (mut loss, mut lost_bits, mut slope) = (0.0, 0.0, 0.0);
            for (row, residuals) in (task * rows_per_task..).zip(residuals.chunks_mut(outputs)) {
                let (scores, changes) = (&scores[row * outputs..], &changes[row * outputs..]);
                for ((residual, score), change) in residuals.iter_mut().zip(scores).zip(changes) {
                    *residual = score + step * change;
                }
                let (label, weight) = (problem.labels[row] as usize, problem.weight(row));
                let row_loss = match residuals {
                    [score] => binomial(score, label),
                    _ => multinomial(residuals, label),
                };
                // Convergence is judged by the last few bits of the loss, so the sum is Kahan's.
                let (before, term) = (loss, weight * row_loss - lost_bits);
                loss += term;
                lost_bits = (loss - before) - term;

                let (share, mut row_slope) = (weight / total_weight, 0.0);
                for (residual, change) in residuals.iter_mut().zip(changes) {
                    *residual *= share;
                    row_slope += *residual * change;
                }
                slope += row_slope;
            }
            Ok((loss, slope))
        })?;
        let loss: f64 = sums.iter().map(|sum| sum.0).sum();
        Ok((loss / total_weight, sums.iter().map(|sum| sum.1).sum()))
    }
}

/// Replaces the second class's score by the slope of the loss, and returns the loss.
fn binomial(score: &mut f64, label: usize) -> f64 {
    let sign = if label == 1 { -1.0 } else { 1.0 };
    let wrongness = sign * *score;
    let odds = (-wrongness.abs()).exp();
    *score = sign * if wrongness > 0.0 { 1.0 } else { odds } / (1.0 + odds);
    wrongness.max(0.0) + odds.ln_1p()
}

/// Replaces the scores by the gradient of the loss, and returns the loss.
fn multinomial(scores: &mut [f64], label: usize) -> f64 {
    let highest = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let (behind, mut total) = (highest - scores[label], 0.0);
    for score in scores.iter_mut() {
        *score = (*score - highest).exp();
        total += *score;
    }
    let inverse = 1.0 / total;
    scores.iter_mut().for_each(|score| *score *= inverse);
    scores[label] -= 1.0;
    behind + total.ln()
}
