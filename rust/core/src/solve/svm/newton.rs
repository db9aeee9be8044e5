//! Newton's method on the primal problem with the squared hinge (Keerthi and DeCoste, 2005).
//!
//! The objective is quadratic while the same rows stay inside the margin. Each step minimises that
//! quadratic roughly, by conjugate gradients, and then searches along the result.

use std::sync::atomic::Ordering::Relaxed;

use super::Worker;
use super::group::Group;
use crate::Result;
use crate::solve::lanes::{Lanes, Panel};

const MOST_LINE_STEPS: usize = 40;
const MOST_GRADIENT_STEPS: usize = 1000;
/// Steps of conjugate gradients in all, for each iteration that is allowed. It bounds the time that
/// a hopeless problem takes.
const MEAN_GRADIENT_STEPS: usize = 50;
/// Rounding may keep the violation above the tolerance. It is then excused up to this size.
const MOST_ROUNDING: f64 = 1e-4;
/// Conjugate gradients stop when the residual has fallen to this share.
const RESIDUAL_SHARE: f64 = 0.1;
/// The preconditioner is the identity plus this share of the loss's diagonal (Hsia et al., 2018).
const DIAGONAL_SHARE: f64 = 0.01;

struct Newton<'a, const L: usize> {
    worker: &'a Worker<'a>,
    group: &'a Group<'a, L>,
    scores: Panel<L>,
    gradient_steps_left: usize,
}

/// Goes on from `weights`, after `done` iterations of another method. A problem that converges gets
/// its total in `iterations`.
pub fn run<const L: usize>(
    worker: &Worker,
    group: &Group<L>,
    weights: &mut [Lanes<L>],
    done: usize,
    iterations: &mut [usize; L],
) -> Result<()> {
    let limit = worker.settings.most_iterations;
    let scores = Panel::zeroed(group.rows.height())?;
    let gradient_steps_left = limit.saturating_mul(MEAN_GRADIENT_STEPS).max(MOST_GRADIENT_STEPS);
    let mut newton = Newton { worker, group, scores, gradient_steps_left };
    for iteration in done..limit {
        let is_open = iterations.map(|iterations| iterations >= limit);
        if !is_open.contains(&true) || newton.gradient_steps_left == 0 {
            break;
        }
        let still_open = worker.simd.run(
            #[inline(always)]
            || newton.step(weights, Lanes(is_open.map(f64::from))),
        )?;
        for lane in (0..L).filter(|&lane| is_open[lane] && still_open.0[lane] == 0.0) {
            iterations[lane] = iteration;
        }
        worker.iterations_done.fetch_add(1, Relaxed);
    }
    Ok(())
}

impl<const L: usize> Newton<'_, L> {
    /// Takes a step in the lanes where `is_open` is one, unless they have converged. Returns ones in
    /// the lanes that had not.
    #[inline(always)]
    fn step(&mut self, weights: &mut [Lanes<L>], is_open: Lanes<L>) -> Result<Lanes<L>> {
        let group = self.group;
        let (mut downhill, mut diagonal) = (group.zero_weights()?, group.zero_weights()?);
        let mut curvatures = Panel::zeroed(group.rows.height())?;
        for row in 0..group.rows.height() {
            self.scores[row] = group.score_in_order(row, weights);
            let (pull, curvature) = loss_terms(group.signed_costs[row], self.scores[row]);
            curvatures[row] = curvature * is_open;
            if !curvatures[row].is_zero() {
                group.add(row, pull, &mut downhill);
                group.add_squares(row, curvature, &mut diagonal);
            }
            self.worker.cancel.check(3 * group.work(row))?;
        }
        let trace = diagonal.iter().fold(Lanes::ONE, |sum, &value| sum + value);
        for ((downhill, diagonal), &weight) in
            downhill.iter_mut().zip(&mut *diagonal).zip(&*weights)
        {
            *downhill = (*downhill - weight) * is_open;
            *diagonal = Lanes::ONE / (*diagonal * DIAGONAL_SHARE + 1.0);
        }
        // This is how far the scores are from those of the weights that the rows' losses call for.
        // The length of a step would not do, as steps can be short far from the optimum.
        let violation = largest(&self.all_scores(&downhill)?);
        let rounding = (trace * (16.0 * f64::EPSILON)).min(Lanes([MOST_ROUNDING; L]));
        let allowed = rounding.max(Lanes([self.worker.settings.tolerance; L]));
        let is_open = is_open * violation.zip(allowed, |found, allowed| f64::from(found > allowed));
        if is_open.is_zero() {
            return Ok(is_open);
        }
        downhill.iter_mut().for_each(|downhill| *downhill = *downhill * is_open);

        let direction = self.conjugate_gradients(downhill, &diagonal, &curvatures)?;
        let changes = self.all_scores(&direction)?;
        let length = self.line_search(weights, &direction, &changes)?;
        for (weight, &direction) in weights.iter_mut().zip(&*direction) {
            *weight += direction * length;
        }
        Ok(is_open)
    }

    #[inline(always)]
    fn all_scores(&self, weights: &[Lanes<L>]) -> Result<Panel<L>> {
        let mut scores = Panel::zeroed(self.group.rows.height())?;
        for (row, score) in scores.iter_mut().enumerate() {
            *score = self.group.score_in_order(row, weights);
            self.worker.cancel.check(self.group.work(row))?;
        }
        Ok(scores)
    }

    /// Roughly solves `Hessian * solution = residual`.
    #[inline(always)]
    fn conjugate_gradients(
        &mut self,
        mut residual: Panel<L>,
        preconditioner: &[Lanes<L>],
        curvatures: &[Lanes<L>],
    ) -> Result<Panel<L>> {
        let (group, len) = (self.group, residual.len());
        let mut solution = group.zero_weights()?;
        let mut direction = Panel::from_fn(len, |at| residual[at] * preconditioner[at])?;
        let mut product = Panel::from_fn(len, |at| direction[at])?;
        let mut size = dot(&residual, &direction);
        let goal = size * RESIDUAL_SHARE.powi(2);
        for _ in 0..MOST_GRADIENT_STEPS.min(self.gradient_steps_left) {
            self.gradient_steps_left -= 1;
            if (size - goal).all(|excess| excess <= 0.0 || excess.is_nan()) {
                break;
            }
            for (row, &curvature) in curvatures.iter().enumerate() {
                if !curvature.is_zero() {
                    group.add(row, group.score_in_order(row, &direction) * curvature, &mut product);
                }
                self.worker.cancel.check(2 * group.work(row))?;
            }
            let length = size.div_or_zero(dot(&direction, &product));
            let last_size = std::mem::replace(&mut size, Lanes::ZERO);
            for at in 0..len {
                solution[at] += direction[at] * length;
                residual[at] = residual[at] - product[at] * length;
                size += residual[at] * residual[at] * preconditioner[at];
            }
            let kept = size.div_or_zero(last_size);
            for at in 0..len {
                direction[at] = residual[at] * preconditioner[at] + direction[at] * kept;
                product[at] = direction[at];
            }
            self.worker.cancel.check(4 * L * len)?;
        }
        Ok(solution)
    }

    /// Returns the best multiple of `direction` to add. The slope along it is piecewise linear, so
    /// Newton's method finds its zero, with bisection to keep it from cycling.
    #[inline(always)]
    fn line_search(
        &self,
        weights: &[Lanes<L>],
        direction: &[Lanes<L>],
        changes: &[Lanes<L>],
    ) -> Result<Lanes<L>> {
        let (along, squared) = (dot(weights, direction), dot(direction, direction));
        let (mut low, mut high, mut length) = ([0.0; L], [f64::INFINITY; L], Lanes::ONE);
        for _ in 0..MOST_LINE_STEPS {
            let (mut slope, mut curvature) = (along + squared * length, squared);
            for (row, &change) in changes.iter().enumerate() {
                let score = self.scores[row] + change * length;
                let (pull, row_curvature) = loss_terms(self.group.signed_costs[row], score);
                slope = slope - pull * change;
                curvature += row_curvature * change * change;
            }
            self.worker.cancel.check(4 * L * changes.len())?;
            let correction = slope.div_or_zero(curvature);
            if (correction.abs() - length * 1e-6).all(|excess| excess <= 0.0) {
                break;
            }
            for lane in 0..L {
                let (now, next) = (length.0[lane], length.0[lane] - correction.0[lane]);
                *if slope.0[lane] < 0.0 { &mut low[lane] } else { &mut high[lane] } = now;
                let is_inside = (low[lane]..=high[lane]).contains(&next);
                length.0[lane] = if is_inside { next } else { low[lane].midpoint(high[lane]) };
            }
        }
        Ok(length)
    }
}

/// The negated slope of a row's loss against its score, and the curvature.
#[inline(always)]
fn loss_terms<const L: usize>(signed_costs: Lanes<L>, scores: Lanes<L>) -> (Lanes<L>, Lanes<L>) {
    let signs = signed_costs.map(|cost| 1f64.copysign(cost));
    let shortfall = (Lanes::ONE - signs * scores).max(Lanes::ZERO);
    let curvature =
        signed_costs.zip(shortfall, |c, gap| if gap > 0.0 { 2.0 * c.abs() } else { 0.0 });
    (signed_costs * shortfall * 2.0, curvature)
}

#[inline(always)]
fn dot<const L: usize>(left: &[Lanes<L>], right: &[Lanes<L>]) -> Lanes<L> {
    let mut sum = Lanes::ZERO;
    for (&left, &right) in left.iter().zip(right) {
        sum += left * right;
    }
    sum
}

/// The largest magnitude. NaN counts as infinity.
#[inline(always)]
fn largest<const L: usize>(values: &[Lanes<L>]) -> Lanes<L> {
    let mut largest = Lanes::ZERO;
    for value in values {
        largest = largest.max(value.abs().min(Lanes([f64::INFINITY; L])));
    }
    largest
}
