//! Logistic regression on a matrix in memory.
//!
//! Several problems share each product with the matrix. A line search needs none, because the
//! scores are kept, and change linearly along it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::basis::{Basis, Operand};
use super::loss::Loss;
use super::minimization::Minimization;
use super::products::Workspace;
use super::vectors::combine;
use super::{Outcome, Problem, Settings};
use crate::parallel::ThreadPool;
use crate::solve::Solution;
use crate::solve::merged_columns::MergedColumns;
use crate::sparse::{Csr, Number};
use crate::{Result, memory};

/// This many problems share their passes over the matrix.
const GROUP_SIZE: usize = 8;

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
        problem.check_shape(matrix.height(), matrix.width())?;
    }
    let (merged, basis) = if problems.iter().any(|problem| problem.start.is_some()) {
        let (merged, rows) = MergedColumns::none(pool, matrix)?;
        (merged, Basis::Terms { rows })
    } else {
        let outputs = problems.iter().map(Problem::outputs).sum();
        let (merged, rows) = MergedColumns::new(pool, matrix, outputs)?;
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
    let start = |problem| Fit::new(problem, basis, settings);
    let mut all = problems.iter().map(start).collect::<Result<Vec<_>>>()?;
    let (mut open, mut workspace) = (Vec::from_iter(&mut all), Workspace::default());
    if problems.iter().any(|problem| problem.start.is_some()) {
        basis.scores(pool, &mut operands(&mut open, Fit::point_to_scores))?;
    }
    open.iter_mut().try_for_each(|each| each.evaluate(pool))?;
    while !open.is_empty() {
        basis.combine_rows(
            pool,
            &mut operands(&mut open, Fit::residuals_to_gradient),
            &mut workspace,
        )?;
        let gradients = open.iter_mut().map(|each| each.finish_gradient(pool));
        let steepest =
            basis.complete(pool, merged, gradients.collect::<Result<_>>()?, &mut workspace)?;
        open.iter_mut().zip(steepest).try_for_each(|(each, steepest)| each.turn(pool, steepest))?;
        open.retain(|each| each.search.outcome().is_none());

        basis.scores(pool, &mut operands(&mut open, Fit::direction_to_changes))?;
        open.iter_mut().try_for_each(|each| each.advance(pool))?;
        iterations_done.fetch_add(open.len(), Relaxed);
        open.retain(|each| each.search.outcome().is_none());
    }
    let points = Vec::from_iter(all.iter().map(|each| (each.search.outputs, &*each.search.point)));
    Ok(Solution {
        weights: basis.weights(pool, &points)?,
        intercepts: all.iter().flat_map(|each| each.search.intercepts()).copied().collect(),
        outcomes: all.iter().filter_map(|each| each.search.outcome()).collect(),
    })
}

fn operands<'a, 'p>(
    open: &'a mut [&mut Fit<'p>],
    operand: fn(&'a mut Fit<'p>) -> Operand<'a>,
) -> Vec<Operand<'a>> {
    open.iter_mut().map(|each| operand(each)).collect()
}

/// One problem's search, and what it keeps of each row.
struct Fit<'a> {
    search: Minimization,
    loss: Loss<'a>,
    new_gradient: Vec<f64>,
    /// For each row and output: the score, its change along the direction, and the loss's slope.
    scores: Vec<f64>,
    changes: Vec<f64>,
    residuals: Vec<f64>,
}

impl<'a> Fit<'a> {
    fn new(problem: &'a Problem<'a>, basis: &Basis, settings: Settings) -> Result<Self> {
        let loss = Loss::new(problem)?;
        let shape = (basis.len(), basis.copies());
        let search = Minimization::new(
            (problem.outputs(), problem.start),
            loss.total_weight,
            shape,
            settings,
        )?;
        let by_row = || memory::zeroed(problem.labels.len().saturating_mul(problem.outputs()));
        let new_gradient = memory::zeroed(search.point.len())?;
        Ok(Self {
            search,
            loss,
            new_gradient,
            scores: by_row()?,
            changes: by_row()?,
            residuals: by_row()?,
        })
    }

    fn point_to_scores(&mut self) -> Operand<'_> {
        Operand {
            outputs: self.search.outputs,
            input: &self.search.point,
            result: &mut self.scores,
        }
    }

    fn residuals_to_gradient(&mut self) -> Operand<'_> {
        Operand {
            outputs: self.search.outputs,
            input: &self.residuals,
            result: &mut self.new_gradient,
        }
    }

    fn direction_to_changes(&mut self) -> Operand<'_> {
        Operand {
            outputs: self.search.outputs,
            input: self.search.direction(),
            result: &mut self.changes,
        }
    }

    /// Computes the objective and the residuals at the point, from its scores.
    fn evaluate(&mut self, pool: &ThreadPool) -> Result<()> {
        let (loss, _) = self.loss.evaluate(pool, [&self.scores; 2], 0.0, &mut self.residuals)?;
        self.search.set_loss(pool, loss)
    }

    /// Adds the intercepts' and the penalty's parts to the gradient's coordinates, and returns it.
    fn finish_gradient(&mut self, pool: &ThreadPool) -> Result<(usize, &mut [f64])> {
        let outputs = self.search.outputs;
        let intercepts = &mut self.new_gradient[self.search.penalised..][..outputs];
        intercepts.fill(0.0);
        for residuals in self.residuals.chunks_exact(outputs) {
            intercepts.iter_mut().zip(residuals).for_each(|(sum, residual)| *sum += residual);
        }
        self.search.finish_gradient(pool, &mut self.new_gradient)?;
        Ok((outputs, &mut self.new_gradient))
    }

    fn turn(&mut self, pool: &ThreadPool, steepest: f64) -> Result<()> {
        self.search.turn(pool, &mut self.new_gradient, steepest)
    }

    fn advance(&mut self, pool: &ThreadPool) -> Result<()> {
        let line = [&*self.scores, &*self.changes];
        let loss_at =
            |_: [&[f64]; 2], step| self.loss.evaluate(pool, line, step, &mut self.residuals);
        match self.search.advance(pool, loss_at)? {
            Some(step) => combine(pool, &mut self.scores, 1.0, &[(step, &self.changes)]),
            None => self.evaluate(pool),
        }
    }
}
