//! Logistic regression with an L2 penalty, by L-BFGS.
//!
//! It minimises `(Σ weight * loss + penalty * |w|² / 2) / Σ weight`. The intercepts are not
//! penalised. scikit-learn stops well short of the minimum, so only the same steps give the same
//! answers: the directions, the line search and the stopping rules are all those of its solver.

mod basis;
mod in_memory;
mod lbfgs;
mod line_search;
mod loss;
mod minimization;
mod products;
mod streamed;
mod vectors;

pub use in_memory::solve;
pub(super) use loss::{binomial, multinomial};
pub use streamed::StreamedSearch;
pub(super) use vectors::{combine, dots};

use super::check_len;
use crate::Result;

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

    fn check_shape(&self, height: usize, width: usize) -> Result<()> {
        check_len("labels", Some(self.labels), height)?;
        check_len("row weights", self.row_weights, height)?;
        check_len("starting weights", self.start, (width + 1) * self.outputs())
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

#[cfg(test)]
mod tests;
