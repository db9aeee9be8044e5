//! Logistic regression with an L2 penalty, by L-BFGS.
//!
//! It minimises `(Σ weight * loss + penalty * |w|² / 2) / Σ weight`. The intercepts are not
//! penalised. scikit-learn stops well short of the minimum, so only the same steps give the same
//! answers: the directions, the line search and the stopping rules are all those of its solver.

mod basis;
mod lbfgs;
mod line_search;
mod loss;
mod minimization;
mod products;
mod vectors;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::merged_columns::MergedColumns;
use super::{Solution, check_len};
use crate::Result;
use crate::parallel::ThreadPool;
use crate::sparse::{Csr, Number};
use basis::{Basis, Operand};
use minimization::Minimization;
use products::Workspace;

/// This many problems share their passes over the matrix.
const GROUP_SIZE: usize = 8;

pub struct Problem<'a> {
    /// Each row's class.
    pub labels: &'a [i32],
    /// A row's weight is that of its class times its own.
    pub class_weights: &'a [f64],
    pub row_weights: Option<&'a [f64]>,
    /// The weights to start from, laid out terms by outputs, and then the intercepts.
    pub start: Option<&'a [f64]>,
}

impl Problem<'_> {
    /// The number of scores for each row. Of two classes, only the second has one.
    pub fn outputs(&self) -> usize {
        if self.class_weights.len() > 2 { self.class_weights.len() } else { 1 }
    }

    fn weight(&self, row: usize) -> f64 {
        let own = self.row_weights.map_or(1.0, |weights| weights[row]);
        own * self.class_weights[self.labels[row] as usize]
    }
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub penalty: f64,
    pub has_intercept: bool,
    /// The search ends when no part of the gradient is larger than this.
    pub tolerance: f64,
    pub most_iterations: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    pub iterations: usize,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Converged,
    IterationLimit,
    EvaluationLimit,
    LineSearchFailed,
}

/// Solves the problems. Each gets the result that it would get alone, and has as many columns in
/// the solution as it has outputs.
pub fn solve<T: Number>(
    pool: &ThreadPool,
    matrix: &Csr<T>,
    problems: &[Problem],
    settings: Settings,
    iterations_done: &AtomicUsize,
) -> Result<Solution<Outcome>> {
    for problem in problems {
        check_len("labels", Some(problem.labels), matrix.height())?;
        check_len("row weights", problem.row_weights, matrix.height())?;
        check_len("starting weights", problem.start, (matrix.width() + 1) * problem.outputs())?;
    }
    let (merged, basis) = if problems.iter().any(|problem| problem.start.is_some()) {
        let (merged, rows) = MergedColumns::none(pool, matrix)?;
        (merged, Basis::Terms { rows })
    } else {
        let (merged, rows) = MergedColumns::new(pool, matrix)?;
        (merged, Basis::smaller(pool, rows)?)
    };
    let threads = pool.threads_for(matrix.columns().len().saturating_mul(32));
    let solved = pool.map_nested(threads, problems.chunks(GROUP_SIZE), |problems, pool| {
        solve_group(pool, &basis, &merged, problems, settings, iterations_done)
    })?;
    drop(basis);
    merged.expand(pool, solved)
}

/// Returns the weights of the merged columns.
fn solve_group(
    pool: &ThreadPool,
    basis: &Basis,
    merged: &MergedColumns,
    problems: &[Problem],
    settings: Settings,
    iterations_done: &AtomicUsize,
) -> Result<Solution<Outcome>> {
    let start = |problem| Minimization::new(problem, basis, settings);
    let mut all = problems.iter().map(start).collect::<Result<Vec<_>>>()?;
    let (mut open, mut workspace) = (Vec::from_iter(&mut all), Workspace::default());
    if problems.iter().any(|problem| problem.start.is_some()) {
        basis.scores(pool, &mut operands(&mut open, Minimization::point_to_scores))?;
    }
    open.iter_mut().try_for_each(|each| each.evaluate(pool))?;
    while !open.is_empty() {
        basis.combine_rows(
            pool,
            &mut operands(&mut open, Minimization::residuals_to_gradient),
            &mut workspace,
        )?;
        let gradients = open.iter_mut().map(|each| each.finish_gradient(pool));
        let steepest =
            basis.complete(pool, merged, gradients.collect::<Result<_>>()?, &mut workspace)?;
        open.iter_mut().zip(steepest).try_for_each(|(each, steepest)| each.turn(pool, steepest))?;
        open.retain(|each| each.outcome().is_none());

        basis.scores(pool, &mut operands(&mut open, Minimization::direction_to_changes))?;
        open.iter_mut().try_for_each(|each| each.advance(pool))?;
        iterations_done.fetch_add(open.len(), Relaxed);
        open.retain(|each| each.outcome().is_none());
    }
    let points = Vec::from_iter(all.iter().map(|each| (each.outputs, &*each.point)));
    Ok(Solution {
        weights: basis.weights(pool, &points)?,
        intercepts: all.iter().flat_map(Minimization::intercepts).copied().collect(),
        outcomes: all.iter().filter_map(Minimization::outcome).collect(),
    })
}

fn operands<'a, 'p>(
    open: &'a mut [&mut Minimization<'p>],
    operand: fn(&'a mut Minimization<'p>) -> Operand<'a>,
) -> Vec<Operand<'a>> {
    open.iter_mut().map(|each| operand(each)).collect()
}

#[cfg(test)]
mod tests;
