//! L-BFGS on the primal problem with the squared hinge, for rows that can only be summed over.
//!
//! The search runs on rescaled weights. Terms are centred, so that the intercept does not pull on
//! them, and a term's step is divided by the square root of its curvature. The curvature itself
//! would overshoot on the rare terms that one text has together.

use super::Settings;
use crate::parallel::ThreadPool;
use crate::solve::logistic::{Ending, Lbfgs, Outcome, Trial, combine, dots};
use crate::solve::streamed::{Output, Search, Sum, share_done, side_by_side, solution_of};
use crate::solve::{Solution, check_len};
use crate::{Result, memory};

/// After each so many passes, one more finds how far any score has moved in them.
const PERIOD: usize = 8;
/// A problem has converged when its scores have at most so many tolerances left to go, and have
/// just moved by at most so many.
const LEFT_TO_GO: f64 = 3.0;
const LAST_MOVE: f64 = 10.0;
/// A step is taken if its slope is between these shares of the slope at the start of the line.
const SLOPES: std::ops::RangeInclusive<f64> = -0.5..=0.9;
const MOST_TRIALS: usize = 30;

/// What is known of all the rows before the first pass.
pub struct Moments {
    pub height: f64,
    /// The mean of each term's values, and roughly that of their squares.
    pub means: Vec<f64>,
    pub squares: Vec<f64>,
}

/// The steps and the slopes at the two ends of an interval in which the slope crosses zero.
struct Line {
    first_slope: f64,
    low: (f64, f64),
    high: Option<(f64, f64)>,
    trials: usize,
}

struct Problem {
    term_scales: Option<Vec<f64>>,
    /// What each coordinate is multiplied by, to give a weight.
    units: Vec<f64>,
    /// The weights that are asked about are those of `point + step * direction`.
    point: Vec<f64>,
    step: f64,
    lbfgs: Lbfgs,
    line: Option<Line>,
    iterations: usize,
    /// The point when the scores were last looked at, and the iterations by then.
    anchor: (Vec<f64>, usize),
    /// The first and the latest of the scores' moves.
    moves: [f64; 2],
    ending: Option<Ending>,
}

impl Problem {
    fn scale(&self, term: usize) -> f64 {
        self.term_scales.as_ref().map_or(1.0, |scales| scales[term])
    }

    /// The weights of `point + factor * other`, on the rows as this problem sees them.
    fn weights(&self, means: &[f64], factor: f64, other: &[f64]) -> Result<Vec<f64>> {
        let coordinates = self.point.iter().zip(other).map(|(at, other)| at + factor * other);
        let mut weights =
            memory::collect(coordinates.zip(&self.units).map(|(at, unit)| at * unit))?;
        weights[means.len()] -= self.mean_score(means, &weights);
        Ok(weights)
    }

    fn mean_score(&self, means: &[f64], weights: &[f64]) -> f64 {
        (0..means.len()).map(|term| means[term] * self.scale(term) * weights[term]).sum()
    }

    /// `sums` has the loss's gradient on the rows as they are stored.
    fn answer(&mut self, pool: &ThreadPool, means: &[f64], sums: Vec<f64>) -> Result<()> {
        let weights = self.weights(means, self.step, &self.lbfgs.direction)?;
        let (mut gradient, last) = (sums, means.len());
        let of_intercept = gradient[last] + weights[last];
        for term in 0..last {
            let loss = self.scale(term) * (gradient[term] - means[term] * of_intercept);
            gradient[term] = (loss + weights[term]) * self.units[term];
        }
        gradient[last] = of_intercept * self.units[last];

        let mut ends = None;
        if let Some(line) = &mut self.line {
            // The loss itself is too blurred by rounding to compare, so only slopes are.
            let (step, slope) = (self.step, dots(pool, &gradient, &[&self.lbfgs.direction])?[0]);
            if !SLOPES.contains(&(slope / line.first_slope)) {
                match line.next_step(step, slope) {
                    Some(next) => self.step = next,
                    None => self.ending = Some(Ending::LineSearchFailed),
                }
                return Ok(());
            }
            combine(pool, &mut self.point, 1.0, &[(step, &self.lbfgs.direction)])?;
            let trial = |step, slope| Trial { step, value: 0.0, slope };
            ends = Some([trial(0.0, line.first_slope), trial(step, slope)]);
            self.iterations += 1;
        }
        self.lbfgs.turn(pool, &mut gradient, ends)?;
        let first_slope = dots(pool, &self.lbfgs.gradient, &[&self.lbfgs.direction])?[0];
        // Past this, the gradient is only the rounding of its sums.
        if first_slope > -1e-14 {
            self.ending = Some(Ending::Converged);
        }
        self.step = if ends.is_some() { 1.0 } else { (-first_slope).sqrt().recip().min(1.0) };
        self.line = Some(Line { first_slope, low: (0.0, first_slope), high: None, trials: 0 });
        Ok(())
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

pub struct StreamedSearch {
    problems: Vec<Problem>,
    moments: Moments,
    settings: Settings,
    passes: usize,
}

impl StreamedSearch {
    /// The sums must be means over the rows. `start` is laid out terms by outputs.
    pub fn new(
        outputs: &[(Output, Option<&[f64]>)],
        moments: Moments,
        settings: Settings,
        start: Option<&[f64]>,
    ) -> Result<Self> {
        let (width, mut problems) = (moments.means.len(), Vec::new());
        check_len("squares", Some(&moments.squares), width)?;
        check_len("starting weights", start, (width + 1) * outputs.len())?;
        for (at, &(Output { costs, .. }, scales)) in outputs.iter().enumerate() {
            check_len("term scales", scales, width)?;
            // About half of the rows are inside the margin, where each has twice its cost.
            let curvature = moments.height * costs[0].min(costs[1]);
            let unit = |term: usize| match moments.squares.get(term) {
                Some(square) => {
                    let scale = scales.map_or(1.0, |scales| scales[term].abs());
                    (1.0 + scale * (curvature * square).sqrt()).sqrt().recip()
                }
                None => (1.0 + curvature).sqrt().recip(),
            };
            let mut problem = Problem {
                term_scales: scales.map(|all| memory::collect(all.iter().copied())).transpose()?,
                units: memory::collect((0..width + 1).map(unit))?,
                point: memory::zeroed(width + 1)?,
                step: 0.0,
                lbfgs: Lbfgs::new(width + 1, width + 1)?,
                line: None,
                iterations: 0,
                anchor: (memory::zeroed(width + 1)?, 0),
                moves: [0.0; 2],
                ending: None,
            };
            if let Some(start) = start {
                let mut own = memory::collect(start.chunks(outputs.len()).map(|term| term[at]))?;
                own[width] += problem.mean_score(&moments.means, &own);
                own.iter_mut().zip(&problem.units).for_each(|(weight, unit)| *weight /= unit);
                problem.anchor.0.copy_from_slice(&own);
                problem.point = own;
            }
            problems.push(problem);
        }
        Ok(Self { problems, moments, settings, passes: 0 })
    }

    fn looks_at_scores(&self) -> bool {
        self.passes % (PERIOD + 1) == PERIOD
    }
}

impl Search for StreamedSearch {
    fn request(&mut self, pool: &ThreadPool) -> Result<Option<(Sum, Vec<f64>)>> {
        let is_open = |problem: &Problem| problem.ending.is_none();
        if !self.problems.iter().any(is_open) || self.passes >= self.settings.most_iterations {
            return Ok(None);
        }
        let (means, looks) = (&self.moments.means, self.looks_at_scores());
        let threads = pool.threads_for(4 * means.len() * self.problems.len());
        let all = pool.map(threads, &self.problems, |problem, _| {
            let mut weights = match looks {
                _ if !is_open(problem) => memory::zeroed(means.len() + 1)?,
                true => problem.weights(means, -1.0, &problem.anchor.0)?,
                false => problem.weights(means, problem.step, &problem.lbfgs.direction)?,
            };
            (0..means.len()).for_each(|term| weights[term] *= problem.scale(term));
            Ok(weights)
        })?;
        let sum = if looks { Sum::LargestScore } else { Sum::SquaredHinge };
        Ok(Some((sum, side_by_side(&all, means.len() + 1)?)))
    }

    fn answer(&mut self, pool: &ThreadPool, values: &[f64], gradient: &[f64]) -> Result<()> {
        let (count, looks) = (self.problems.len(), self.looks_at_scores());
        let (Moments { height, means, .. }, tolerance) = (&self.moments, self.settings.tolerance);
        check_len("values", Some(values), count)?;
        check_len("gradients", Some(gradient), (means.len() + 1) * count)?;
        self.passes += 1;
        let threads = pool.threads_for(20 * gradient.len());
        pool.map_nested(threads, self.problems.iter_mut().enumerate(), |(at, problem), pool| {
            match problem.ending {
                Some(_) => {}
                None if looks => problem.note_move(values[at], tolerance),
                None => {
                    let sums = gradient.chunks(count).map(|term| term[at] * height);
                    problem.answer(pool, means, memory::collect(sums)?)?;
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
        let means = &self.moments.means;
        let all = self.problems.iter().map(|problem| problem.weights(means, 0.0, &problem.point));
        let outcomes = self.problems.iter().map(|problem| (problem.iterations, problem.ending));
        solution_of(&all.collect::<Result<Vec<_>>>()?, means.len(), outcomes)
    }
}
