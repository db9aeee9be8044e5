//! One problem's way to its minimum, with the stopping rules of SciPy's L-BFGS-B.
//!
//! The caller does the products with the training matrix between these methods, so that several
//! problems can share them. A line search needs none, because the scores change linearly along it.

use super::basis::{Basis, Operand};
use super::lbfgs::Lbfgs;
use super::line_search::{self, LONGEST_STEP, Trial};
use super::loss::Loss;
use super::vectors::{combine, dots};
use super::{Ending, Outcome, Problem, Settings};
use crate::parallel::ThreadPool;
use crate::{Result, memory};

/// The search ends when a step lowers the objective by less than this share of it.
const LEAST_REDUCTION: f64 = 64.0 * f64::EPSILON;
const MOST_EVALUATIONS: usize = 15_000;

pub struct Minimization<'a> {
    loss: Loss<'a>,
    settings: Settings,
    pub outputs: usize,
    /// The number of coordinates that are penalised. The intercepts follow them.
    penalised: usize,
    pub point: Vec<f64>,
    new_gradient: Vec<f64>,
    lbfgs: Lbfgs,
    /// For each row and output: the score, its change along the direction, and the loss's slope.
    scores: Vec<f64>,
    changes: Vec<f64>,
    residuals: Vec<f64>,
    value: f64,
    /// The squared length of the point's weights, without the intercepts.
    squared_length: f64,
    /// The start and the end of the step that was just taken.
    line: Option<[Trial; 2]>,
    evaluations: usize,
    iterations: usize,
    ending: Option<Ending>,
}

impl<'a> Minimization<'a> {
    pub fn new(problem: &'a Problem<'a>, basis: &Basis, settings: Settings) -> Result<Self> {
        let outputs = problem.outputs();
        let dimensions = (basis.len() + 1).saturating_mul(outputs);
        let len = dimensions.saturating_mul(basis.copies());
        let by_row = || memory::zeroed(problem.labels.len().saturating_mul(outputs));
        Ok(Self {
            loss: Loss::new(problem)?,
            settings,
            outputs,
            penalised: dimensions - outputs,
            point: match problem.start {
                Some(start) => memory::collect(start.iter().copied())?,
                None => memory::zeroed(len)?,
            },
            new_gradient: memory::zeroed(len)?,
            lbfgs: Lbfgs::new(dimensions, len)?,
            scores: by_row()?,
            changes: by_row()?,
            residuals: by_row()?,
            value: 0.0,
            squared_length: 0.0,
            line: None,
            evaluations: 1,
            iterations: 0,
            ending: None,
        })
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.ending.map(|ending| Outcome { iterations: self.iterations, ending })
    }

    pub fn intercepts(&self) -> &[f64] {
        &self.point[self.penalised..][..self.outputs]
    }

    pub fn point_to_scores(&mut self) -> Operand<'_> {
        Operand { outputs: self.outputs, input: &self.point, result: &mut self.scores }
    }

    pub fn residuals_to_gradient(&mut self) -> Operand<'_> {
        Operand { outputs: self.outputs, input: &self.residuals, result: &mut self.new_gradient }
    }

    pub fn direction_to_changes(&mut self) -> Operand<'_> {
        Operand { outputs: self.outputs, input: &self.lbfgs.direction, result: &mut self.changes }
    }

    /// The penalty is half this, times the squared length of the weights.
    fn strength(&self) -> f64 {
        self.settings.penalty / self.loss.total_weight
    }

    /// Like [`Lbfgs::inner_products`], without the intercepts.
    fn weight_dots(
        &self,
        pool: &ThreadPool,
        vector: &[f64],
        others: &[&[f64]],
    ) -> Result<Vec<f64>> {
        let end = vector.len() - self.outputs;
        dots(pool, &vector[end - self.penalised..end], others)
    }

    /// Computes the objective and the residuals at the point, from its scores.
    pub fn evaluate(&mut self, pool: &ThreadPool) -> Result<()> {
        let (loss, _) = self.loss.evaluate(pool, [&self.scores; 2], 0.0, &mut self.residuals)?;
        self.squared_length = self.weight_dots(pool, &self.point, &[&self.point])?[0];
        self.value = loss + 0.5 * self.strength() * self.squared_length;
        Ok(())
    }

    /// Adds the penalty's and the intercepts' parts to the gradient's coordinates, and returns it.
    pub fn finish_gradient(&mut self, pool: &ThreadPool) -> Result<(usize, &mut [f64])> {
        let strength = self.strength();
        let (weights, rest) = self.new_gradient.split_at_mut(self.penalised);
        combine(pool, weights, 1.0, &[(strength, &self.point)])?;
        let intercepts = &mut rest[..self.outputs];
        intercepts.fill(0.0);
        if self.settings.has_intercept {
            for residuals in self.residuals.chunks_exact(self.outputs) {
                intercepts.iter_mut().zip(residuals).for_each(|(sum, residual)| *sum += residual);
            }
        }
        Ok((self.outputs, &mut self.new_gradient))
    }

    /// Either stops, or chooses a direction. `steepest` is the largest magnitude in the gradient.
    pub fn turn(&mut self, pool: &ThreadPool, steepest: f64) -> Result<()> {
        let has_stalled = self.line.is_some_and(|[start, end]| {
            let size = start.value.abs().max(end.value.abs()).max(1.0);
            start.value - end.value <= LEAST_REDUCTION * size
        });
        if steepest <= self.settings.tolerance || has_stalled {
            self.ending = Some(Ending::Converged);
            return Ok(());
        }
        self.lbfgs.turn(pool, &mut self.new_gradient, self.line.take())
    }

    /// Searches along the direction, and moves the point.
    pub fn advance(&mut self, pool: &ThreadPool) -> Result<()> {
        let (direction, strength) = (&*self.lbfgs.direction, self.strength());
        let gradient = &*self.lbfgs.gradient;
        let products = self.weight_dots(pool, direction, &[&self.point, direction, gradient])?;
        let (along, direction_squared) = (products[0], products[1]);
        let intercepts =
            (self.penalised..self.penalised + self.outputs).map(|at| direction[at] * gradient[at]);
        let slope = products[2] + intercepts.sum::<f64>();
        let start = Trial { step: 0.0, value: self.value, slope };
        // The first direction is the negated gradient, and the first step has a length of one.
        let step =
            if self.iterations == 0 { (-slope).sqrt().recip().min(LONGEST_STEP) } else { 1.0 };

        let before = self.squared_length;
        let squared_length = |step: f64| before + step * (2.0 * along + step * direction_squared);
        let end = line_search::search(start, step, |step| {
            self.evaluations += 1;
            let line = [&*self.scores, &*self.changes];
            let (loss, slope) = self.loss.evaluate(pool, line, step, &mut self.residuals)?;
            let slope = slope + strength * (along + step * direction_squared);
            Ok(Trial { step, value: loss + 0.5 * strength * squared_length(step), slope })
        })?;
        let Some(end) = end else {
            if !self.lbfgs.restart() {
                self.ending = Some(Ending::LineSearchFailed);
            }
            return self.evaluate(pool);
        };
        combine(pool, &mut self.point, 1.0, &[(end.step, direction)])?;
        combine(pool, &mut self.scores, 1.0, &[(end.step, &self.changes)])?;
        self.squared_length = squared_length(end.step);
        (self.value, self.line) = (end.value, Some([start, end]));
        self.iterations += 1;
        if self.iterations >= self.settings.most_iterations {
            self.ending = Some(Ending::IterationLimit);
        } else if self.evaluations > MOST_EVALUATIONS {
            self.ending = Some(Ending::EvaluationLimit);
        }
        Ok(())
    }
}
