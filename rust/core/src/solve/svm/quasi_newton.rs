//! L-BFGS on the primal problem with the squared hinge, for rows that can only be summed over.
//!
//! Its first estimate of the Hessian comes from the rows that are inside the margin, and is renewed
//! whenever the passes have doubled. Terms are centred on those rows, so that the intercept does not
//! pull on them, and a term's step is divided by a power of its curvature. The curvature itself would
//! overshoot on the rare terms that one text has together.

use std::collections::VecDeque;

use super::Settings;
use crate::parallel::ThreadPool;
use crate::solve::logistic::{Ending, Outcome, combine, dots};
use crate::solve::streamed::{Search, Sum, share_done, side_by_side, solution_of};
use crate::solve::{Solution, check_len};
use crate::{Result, memory};

const MOST_PAIRS: usize = 16;
/// After each so many gradients, a pass finds how far any score has moved.
const PERIOD: usize = 8;
/// A problem has converged when its scores have at most so many tolerances left to go, and have
/// just moved by at most so many.
const LEFT_TO_GO: f64 = 3.0;
const LAST_MOVE: f64 = 10.0;
/// A step is taken if its slope is between these shares of the slope at the start of the line.
const SLOPES: std::ops::RangeInclusive<f64> = -0.5..=0.9;
const MOST_TRIALS: usize = 30;

/// The steps and the slopes at the two ends of an interval in which the slope crosses zero.
struct Line {
    first_slope: f64,
    low: (f64, f64),
    high: Option<(f64, f64)>,
    trials: usize,
}

impl Line {
    /// The slope is piecewise linear in the step, so a secant comes near to its zero.
    fn next_step(&mut self, step: f64, slope: f64) -> Option<f64> {
        let secant =
            |(a, at_a): (f64, f64), (b, at_b): (f64, f64)| a - at_a * (b - a) / (at_b - at_a);
        let before = self.low;
        if slope < 0.0 {
            self.low = (step, slope)
        } else {
            self.high = Some((step, slope))
        }
        self.trials += 1;
        let next = match self.high {
            None => secant(before, self.low).max(2.0 * step).min(1000.0 * step),
            Some(high) => {
                let margin = (high.0 - self.low.0) / 10.0;
                secant(self.low, high).max(self.low.0 + margin).min(high.0 - margin)
            }
        };
        (self.trials < MOST_TRIALS).then_some(next)
    }
}

/// One step, the change in the gradient over it, and their inner product.
struct Pair {
    step: Vec<f64>,
    change: Vec<f64>,
    product: f64,
}

/// Each vector has a place for every term, and a last one for the intercept.
struct Problem {
    term_scales: Option<Vec<f64>>,
    /// The sums over the rows have been divided by this.
    divisor: f64,
    means: Vec<f64>,
    /// What each part of a centred gradient is multiplied by.
    factors: Vec<f64>,
    point: Vec<f64>,
    gradient: Vec<f64>,
    /// The next gradient is wanted at `point + step * direction`.
    direction: Vec<f64>,
    step: f64,
    line: Option<Line>,
    pairs: VecDeque<Pair>,
    iterations: usize,
    /// The point when the scores were last looked at, and the iterations by then.
    anchor: (Vec<f64>, usize),
    /// The largest and the latest of the scores' moves.
    moves: [f64; 2],
    ending: Option<Ending>,
}

fn dot(pool: &ThreadPool, a: &[f64], b: &[f64]) -> Result<f64> {
    Ok(dots(pool, a, &[b])?[0])
}

impl Problem {
    fn scale(&self, values: &mut [f64]) {
        let scales = self.term_scales.iter().flatten();
        values.iter_mut().zip(scales).for_each(|(value, scale)| *value *= scale);
    }

    /// The weights, on the rows as they are stored, under which `sum` is wanted.
    fn weights(&self, pool: &ThreadPool, sum: Sum) -> Result<Vec<f64>> {
        let mut weights = memory::collect(self.point.iter().copied())?;
        match sum {
            _ if self.ending.is_some() => weights.fill(0.0),
            Sum::SquaredHinge => combine(pool, &mut weights, 1.0, &[(self.step, &self.direction)])?,
            Sum::LargestScore => combine(pool, &mut weights, 1.0, &[(-1.0, &self.anchor.0)])?,
            _ => {}
        }
        self.scale(&mut weights);
        Ok(weights)
    }

    fn answer(&mut self, pool: &ThreadPool, sum: Sum, mut totals: Vec<f64>) -> Result<()> {
        let last = totals.len() - 1;
        self.scale(&mut totals);
        match sum {
            Sum::CurvedValues => {
                let curvature = 1.0 + std::mem::take(&mut totals[last]);
                totals.iter_mut().for_each(|total| *total /= curvature);
                self.means = totals;
            }
            Sum::CurvedSquares => {
                self.scale(&mut totals);
                // Roots, unlike powers, have the same bits on every machine.
                let damped = |curvature: f64| 0.2 * (curvature * curvature.sqrt()).sqrt();
                totals[..last].iter_mut().for_each(|total| *total = damped(*total));
                totals.iter_mut().for_each(|total| *total = 1.0 / (1.0 + *total));
                self.factors = totals;
            }
            _ => {
                combine(
                    pool,
                    &mut totals,
                    1.0,
                    &[(1.0, &self.point), (self.step, &self.direction)],
                )?;
                self.advance(pool, totals)?;
            }
        }
        Ok(())
    }

    fn advance(&mut self, pool: &ThreadPool, gradient: Vec<f64>) -> Result<()> {
        if let Some(line) = &mut self.line {
            // The loss itself is too blurred by rounding to compare, so only slopes are.
            let (step, slope) = (self.step, dot(pool, &gradient, &self.direction)?);
            if !SLOPES.contains(&(slope / line.first_slope)) {
                match line.next_step(step, slope) {
                    Some(next) => self.step = next,
                    None => self.ending = Some(Ending::LineSearchFailed),
                }
                return Ok(());
            }
            let mut pair = Pair {
                step: std::mem::take(&mut self.direction),
                change: std::mem::take(&mut self.gradient),
                product: step * (slope - line.first_slope),
            };
            combine(pool, &mut pair.step, step, &[])?;
            combine(pool, &mut pair.change, -1.0, &[(1.0, &gradient)])?;
            combine(pool, &mut self.point, 1.0, &[(1.0, &pair.step)])?;
            if self.pairs.len() == MOST_PAIRS {
                self.pairs.pop_front();
            }
            self.pairs.push_back(pair);
            self.iterations += 1;
        }
        self.gradient = gradient;
        self.direction = self.downhill(pool)?;
        let first_slope = dot(pool, &self.gradient, &self.direction)?;
        // Past this, the gradient is only the rounding of its sums.
        if -first_slope <= (self.divisor * 2f64.powi(-48)).powi(2) * self.gradient.len() as f64 {
            self.ending = Some(Ending::Converged);
        }
        self.step = if self.line.is_some() { 1.0 } else { (-first_slope).sqrt().recip().min(1.0) };
        self.line = Some(Line { first_slope, low: (0.0, first_slope), high: None, trials: 0 });
        Ok(())
    }

    /// The two-loop recursion.
    fn downhill(&self, pool: &ThreadPool) -> Result<Vec<f64>> {
        let mut direction = memory::collect(self.gradient.iter().map(|slope| -slope))?;
        let mut shares = Vec::new();
        for pair in self.pairs.iter().rev() {
            shares.push(dot(pool, &pair.step, &direction)? / pair.product);
            combine(pool, &mut direction, 1.0, &[(-shares[shares.len() - 1], &pair.change)])?;
        }
        let mut direction = self.preconditioned(pool, &direction)?;
        if let Some(Pair { change, product, .. }) = self.pairs.back() {
            let size = dot(pool, change, &self.preconditioned(pool, change)?)?;
            combine(pool, &mut direction, product / size, &[])?;
        }
        for (pair, share) in self.pairs.iter().zip(shares.into_iter().rev()) {
            let excess = dot(pool, &pair.change, &direction)? / pair.product;
            combine(pool, &mut direction, 1.0, &[(share - excess, &pair.step)])?;
        }
        Ok(direction)
    }

    fn preconditioned(&self, pool: &ThreadPool, vector: &[f64]) -> Result<Vec<f64>> {
        let (last, parts) = (vector.len() - 1, vector.iter().zip(&self.means).zip(&self.factors));
        let centred = parts.map(|((part, mean), factor)| (part - mean * vector[last]) * factor);
        let mut result = memory::collect(centred)?;
        result[last] -= dot(pool, &self.means, &result)?;
        Ok(result)
    }

    fn note_move(&mut self, moved: f64, tolerance: f64) {
        // A slow search stalls for many steps at a time, so it is judged over longer stretches.
        if self.iterations < self.anchor.1 + (PERIOD / 2).max(self.iterations / 8) {
            return;
        }
        let rate = (moved / self.moves[1]).min(0.9);
        if moved <= LAST_MOVE * tolerance && moved * rate / (1.0 - rate) <= LEFT_TO_GO * tolerance {
            self.ending = Some(Ending::Converged);
        }
        self.moves = [self.moves[0].max(moved), moved];
        self.anchor.0.copy_from_slice(&self.point);
        self.anchor.1 = self.iterations;
    }
}

pub struct StreamedSearch {
    problems: Vec<Problem>,
    width: usize,
    settings: Settings,
    /// The passes that come before the next gradient, last first.
    planned: Vec<Sum>,
    gradients: usize,
}

impl StreamedSearch {
    /// Each problem has a number by which its sums are divided, and any scales of its terms. `start`
    /// is laid out terms by problems. The search ends after `most_iterations` gradients.
    pub fn new(
        given: &[(f64, Option<&[f64]>)],
        width: usize,
        settings: Settings,
        start: Option<&[f64]>,
    ) -> Result<Self> {
        check_len("starting weights", start, (width + 1) * given.len())?;
        let problem = |(at, &(divisor, scales)): (usize, &(f64, Option<&[f64]>))| {
            check_len("term scales", scales, width)?;
            let weight = |term| start.map_or(0.0, |all| all[term * given.len() + at]);
            Ok(Problem {
                term_scales: scales.map(|all| memory::collect(all.iter().copied())).transpose()?,
                divisor,
                means: Vec::new(),
                factors: Vec::new(),
                point: memory::collect((0..width + 1).map(weight))?,
                gradient: Vec::new(),
                direction: memory::zeroed(width + 1)?,
                step: 0.0,
                line: None,
                pairs: VecDeque::new(),
                iterations: 0,
                anchor: (memory::collect((0..width + 1).map(weight))?, 0),
                moves: [0.0; 2],
                ending: None,
            })
        };
        let problems = given.iter().enumerate().map(problem).collect::<Result<_>>()?;
        let planned = vec![Sum::CurvedValues, Sum::CurvedSquares];
        Ok(Self { problems, width, settings, planned, gradients: 0 })
    }
}

impl Search for StreamedSearch {
    fn request(&mut self, pool: &ThreadPool) -> Result<Option<(Sum, Vec<f64>)>> {
        let has_ended = self.problems.iter().all(|problem| problem.ending.is_some());
        if has_ended || self.gradients >= self.settings.most_iterations {
            return Ok(None);
        }
        let sum = self.planned.last().copied().unwrap_or(Sum::SquaredHinge);
        let threads = pool.threads_for(4 * self.width * self.problems.len());
        let all =
            pool.map_nested(threads, self.problems.iter(), |own, pool| own.weights(pool, sum))?;
        Ok(Some((sum, side_by_side(&all, self.width + 1)?)))
    }

    fn answer(&mut self, pool: &ThreadPool, values: &[f64], gradient: &[f64]) -> Result<()> {
        let (count, tolerance) = (self.problems.len(), self.settings.tolerance);
        check_len("values", Some(values), count)?;
        check_len("gradients", Some(gradient), (self.width + 1) * count)?;
        let sum = self.planned.pop().unwrap_or(Sum::SquaredHinge);
        if sum == Sum::SquaredHinge {
            self.gradients += 1;
            if self.gradients >= PERIOD / 2 && self.gradients.is_power_of_two() {
                self.planned.extend([Sum::CurvedValues, Sum::CurvedSquares]);
            }
            if self.gradients.is_multiple_of(PERIOD) {
                self.planned.push(Sum::LargestScore);
            }
        }
        let threads = pool.threads_for(20 * gradient.len());
        pool.map_nested(threads, self.problems.iter_mut().enumerate(), |(at, problem), pool| {
            match problem.ending {
                Some(_) => {}
                None if sum == Sum::LargestScore => problem.note_move(values[at], tolerance),
                None => {
                    let totals = gradient.chunks(count).map(|term| term[at] * problem.divisor);
                    problem.answer(pool, sum, memory::collect(totals)?)?;
                }
            }
            Ok(())
        })
        .map(drop)
    }

    fn share_done(&self) -> f64 {
        let goal = LAST_MOVE * self.settings.tolerance / 2.0;
        let open = self.problems.iter().filter(|problem| problem.ending.is_none());
        let share =
            |&[first, now]: &[f64; 2]| f64::from(first > 0.0) * share_done(first, now, goal);
        open.map(|problem| share(&problem.moves)).fold(1.0, f64::min)
    }

    fn solution(&self) -> Result<Solution<Outcome>> {
        let points = Vec::from_iter(self.problems.iter().map(|problem| &problem.point));
        let outcomes = self.problems.iter().map(|problem| (problem.iterations, problem.ending));
        solution_of(&points, self.width, outcomes)
    }
}
