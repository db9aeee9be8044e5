//! One problem's way to its minimum, with the stopping rules of SciPy's L-BFGS-B.
//!
//! It never sees the rows. The caller supplies the loss and its gradient.

use super::lbfgs::Lbfgs;
use super::line_search::{self, LONGEST_STEP, Trial};
use super::vectors::{combine, dots};
use super::{Ending, Outcome, Settings};
use crate::parallel::ThreadPool;
use crate::{Result, memory};

/// The search ends when a step lowers the objective by less than this share of it.
const LEAST_REDUCTION: f64 = 64.0 * f64::EPSILON;
const MOST_EVALUATIONS: usize = 15_000;

pub struct Minimization {
    settings: Settings,
    /// The penalty is half this, times the squared length of the weights.
    strength: f64,
    pub outputs: usize,
    /// The number of coordinates that are penalised. The intercepts follow them.
    pub penalised: usize,
    pub point: Vec<f64>,
    lbfgs: Lbfgs,
    value: f64,
    /// The squared length of the point's weights, without the intercepts.
    squared_length: f64,
    /// The start and the end of the step that was just taken.
    line: Option<[Trial; 2]>,
    evaluations: usize,
    pub iterations: usize,
    ending: Option<Ending>,
}

impl Minimization {
    /// A vector has `height` rows of coordinates, and is `copies` times as long as those.
    pub fn new(
        (outputs, start): (usize, Option<&[f64]>),
        total_weight: f64,
        (height, copies): (usize, usize),
        settings: Settings,
    ) -> Result<Self> {
        let dimensions = (height + 1).saturating_mul(outputs);
        let len = dimensions.saturating_mul(copies);
        Ok(Self {
            settings,
            strength: settings.penalty / total_weight,
            outputs,
            penalised: dimensions - outputs,
            point: match start {
                Some(start) => memory::collect(start.iter().copied())?,
                None => memory::zeroed(len)?,
            },
            lbfgs: Lbfgs::new(dimensions, len)?,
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

    pub fn direction(&self) -> &[f64] {
        &self.lbfgs.direction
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

    /// Takes the loss at the point. That is needed at the start, and after a failed line search.
    pub fn set_loss(&mut self, pool: &ThreadPool, loss: f64) -> Result<()> {
        self.squared_length = self.weight_dots(pool, &self.point, &[&self.point])?[0];
        self.value = loss + 0.5 * self.strength * self.squared_length;
        Ok(())
    }

    /// Turns the coordinates of the loss's gradient into those of the objective's.
    pub fn finish_gradient(&self, pool: &ThreadPool, gradient: &mut [f64]) -> Result<()> {
        let (weights, rest) = gradient.split_at_mut(self.penalised);
        if !self.settings.has_intercept {
            rest[..self.outputs].fill(0.0);
        }
        combine(pool, weights, 1.0, &[(self.strength, &self.point)])
    }

    /// Either stops, or chooses a direction. `steepest` is the largest magnitude in the gradient,
    /// which may be swapped for a spare vector.
    pub fn turn(
        &mut self,
        pool: &ThreadPool,
        gradient: &mut Vec<f64>,
        steepest: f64,
    ) -> Result<()> {
        let has_stalled = self.line.is_some_and(|[start, end]| {
            let size = start.value.abs().max(end.value.abs()).max(1.0);
            start.value - end.value <= LEAST_REDUCTION * size
        });
        if steepest <= self.settings.tolerance || has_stalled {
            self.ending = Some(Ending::Converged);
            return Ok(());
        }
        self.lbfgs.turn(pool, gradient, self.line.take())
    }

    /// Searches along the direction, moves the point, and returns the step if the search found one.
    /// `loss_at` is given the point, the direction and a step, and returns the loss there and its
    /// slope. Its last call is for the step that is taken. If it fails, nothing has changed.
    pub fn advance(
        &mut self,
        pool: &ThreadPool,
        mut loss_at: impl FnMut([&[f64]; 2], f64) -> Result<(f64, f64)>,
    ) -> Result<Option<f64>> {
        let (direction, strength) = (&*self.lbfgs.direction, self.strength);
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

        let (before, mut evaluations) = (self.squared_length, self.evaluations);
        let squared_length = |step: f64| before + step * (2.0 * along + step * direction_squared);
        let end = line_search::search(start, step, |step| {
            evaluations += 1;
            let (loss, slope) = loss_at([&self.point, direction], step)?;
            let slope = slope + strength * (along + step * direction_squared);
            Ok(Trial { step, value: loss + 0.5 * strength * squared_length(step), slope })
        })?;
        self.evaluations = evaluations;
        let Some(end) = end else {
            if !self.lbfgs.restart() {
                self.ending = Some(Ending::LineSearchFailed);
            }
            return Ok(None);
        };
        combine(pool, &mut self.point, 1.0, &[(end.step, direction)])?;
        self.squared_length = squared_length(end.step);
        (self.value, self.line) = (end.value, Some([start, end]));
        self.iterations += 1;
        if self.iterations >= self.settings.most_iterations {
            self.ending = Some(Ending::IterationLimit);
        } else if self.evaluations > MOST_EVALUATIONS {
            self.ending = Some(Ending::EvaluationLimit);
        }
        Ok(Some(end.step))
    }
}
