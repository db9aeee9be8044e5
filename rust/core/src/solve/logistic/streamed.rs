//! Logistic regression on streamed rows.
//!
//! Nothing is kept for each row. Every point that a line search tries takes one pass, which gives
//! both the loss and its gradient. The first point is nearly always accepted.

use super::basis::largest;
use super::minimization::Minimization;
use super::vectors::{combine, dots};
use super::{Outcome, Settings};
use crate::parallel::ThreadPool;
use crate::solve::streamed::{Search, Sum, share_done, side_by_side, solution_of};
use crate::solve::{Solution, check_len};
use crate::{Error, Result, memory};

struct Problem {
    minimization: Minimization,
    /// The point whose sums are asked for.
    trial: Vec<f64>,
    /// The loss and the slope at each step that this line search has tried. None before it starts.
    line: Option<Vec<(f64, f64)>>,
    /// The largest magnitude in the first gradient, and in the latest.
    steepest: [f64; 2],
}

impl Problem {
    fn answer(&mut self, pool: &ThreadPool, loss: f64, mut gradient: Vec<f64>) -> Result<()> {
        match &mut self.line {
            Some(line) => {
                line.push((loss, dots(pool, &gradient, &[self.minimization.direction()])?[0]));
                if !self.search(pool)? {
                    return Ok(());
                }
            }
            None => self.minimization.set_loss(pool, loss)?,
        }
        if self.minimization.outcome().is_none() {
            self.minimization.finish_gradient(pool, &mut gradient)?;
            let steepest = largest(&gradient);
            self.steepest = [self.steepest[0].max(steepest), steepest];
            self.minimization.turn(pool, &mut gradient, steepest)?;
        }
        self.line = Some(Vec::new());
        if self.minimization.outcome().is_none() {
            self.search(pool)?;
        }
        Ok(())
    }

    /// Returns whether the line search took a step. It is run from its start each time, on the
    /// answers so far, and stopped where it needs another. So many searches can share a pass.
    fn search(&mut self, pool: &ThreadPool) -> Result<bool> {
        let (mut answers, mut is_waiting) = (self.line.iter().flatten(), false);
        let step = self.minimization.advance(pool, |[point, direction], step| {
            if let Some(&answer) = answers.next() {
                return Ok(answer);
            }
            combine(pool, &mut self.trial, 0.0, &[(1.0, point), (step, direction)])?;
            is_waiting = true;
            // This error only leaves the line search, and is dropped below.
            Err(Error::Stopped)
        });
        if is_waiting {
            return Ok(false);
        }
        let has_moved = step?.is_some();
        if !has_moved {
            self.trial.copy_from_slice(&self.minimization.point);
            self.line = None;
        }
        Ok(has_moved)
    }
}

pub struct StreamedSearch {
    problems: Vec<Problem>,
    width: usize,
    /// The number of outputs that each problem has.
    outputs: usize,
    settings: Settings,
}

impl StreamedSearch {
    /// Each problem has a total weight of rows. The sums must be shares of that.
    pub fn new(totals: &[f64], width: usize, outputs: usize, settings: Settings) -> Result<Self> {
        let problem = |&total| {
            let minimization = Minimization::new((outputs, None), total, (width, 1), settings)?;
            let trial = memory::zeroed(minimization.point.len())?;
            Ok(Problem { minimization, trial, line: None, steepest: [0.0, f64::INFINITY] })
        };
        let problems = totals.iter().map(problem).collect::<Result<_>>()?;
        Ok(Self { problems, width, outputs, settings })
    }
}

impl Search for StreamedSearch {
    fn request(&mut self, _: &ThreadPool) -> Result<Option<(Sum, Vec<f64>)>> {
        if self.problems.iter().all(|problem| problem.minimization.outcome().is_some()) {
            return Ok(None);
        }
        let trials = Vec::from_iter(self.problems.iter().map(|problem| &problem.trial));
        let sum = if self.outputs > 1 { Sum::Multinomial } else { Sum::Logistic };
        Ok(Some((sum, side_by_side(&trials, self.width + 1)?)))
    }

    fn answer(&mut self, pool: &ThreadPool, values: &[f64], gradient: &[f64]) -> Result<()> {
        let (outputs, all) = (self.outputs, self.outputs * self.problems.len());
        check_len("values", Some(values), all)?;
        check_len("gradients", Some(gradient), (self.width + 1) * all)?;
        for (at, problem) in self.problems.iter_mut().enumerate() {
            if problem.minimization.outcome().is_none() {
                let mut own = memory::with_capacity(problem.trial.len())?;
                own.extend(gradient.chunks(all).flat_map(|term| &term[at * outputs..][..outputs]));
                problem.answer(pool, values[at * outputs], own)?;
            }
        }
        Ok(())
    }

    fn share_done(&self) -> f64 {
        let share = |Problem { minimization, steepest: [first, now], .. }: &Problem| {
            let spent = minimization.iterations as f64 / self.settings.most_iterations as f64;
            let has_ended = f64::from(minimization.outcome().is_some());
            share_done(*first, *now, self.settings.tolerance).max(spent).max(has_ended)
        };
        self.problems.iter().map(share).fold(1.0, f64::min)
    }

    fn solution(&self) -> Result<Solution<Outcome>> {
        let all = || self.problems.iter().map(|problem| &problem.minimization);
        let outcomes = all().map(|own| (own.iterations, own.outcome().map(|end| end.ending)));
        solution_of(&Vec::from_iter(all().map(|own| &own.point)), self.width, outcomes)
    }
}
