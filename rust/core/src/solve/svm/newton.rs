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
const MOST_GRADIENT_STEPS: usize = 250;
/// Conjugate gradients stop when the residual has fallen to this share.
const RESIDUAL_SHARE: f64 = 0.1;
/// The preconditioner is the identity plus this share of the loss's diagonal (Hsia et al., 2018).
const DIAGONAL_SHARE: f64 = 0.01;
/// All the remaining steps together are taken to be at most this many times as long as the last.
const STEPS_TO_COME: f64 = 10.0;

struct Newton<'a, const L: usize> {
    worker: &'a Worker<'a>,
    group: &'a Group<'a, L>,
    scores: Panel<L>,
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
    let (limit, tolerance) = (worker.settings.most_iterations, worker.settings.tolerance);
    let mut newton = Newton { worker, group, scores: Panel::zeroed(group.rows.height())? };
    for iteration in done..limit {
        let is_open = iterations.map(|iterations| iterations >= limit);
        if !is_open.contains(&true) {
            break;
        }
        let errors = worker.simd.run(
            #[inline(always)]
            || newton.step(weights, Lanes(is_open.map(f64::from))),
        )?;
        for lane in (0..L).filter(|&lane| is_open[lane] && errors.0[lane] <= tolerance) {
            iterations[lane] = iteration + 1;
        }
        worker.iterations_done.fetch_add(1, Relaxed);
    }
    Ok(())
}

impl<const L: usize> Newton<'_, L> {
    /// Takes a step in the lanes where `is_open` is one. Returns an estimate of how far the scores
    /// were from the optimum's.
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
        for ((downhill, diagonal), &weight) in
            downhill.iter_mut().zip(&mut *diagonal).zip(&*weights)
        {
            *downhill = (*downhill - weight) * is_open;
            *diagonal = Lanes::ONE / (*diagonal * DIAGONAL_SHARE + 1.0);
        }
        let violation = largest(&self.all_scores(&downhill)?);

        let direction = self.conjugate_gradients(downhill, &diagonal, &curvatures)?;
        let changes = self.all_scores(&direction)?;
        let length = self.line_search(weights, &direction, &changes)?;
        for (weight, &direction) in weights.iter_mut().zip(&*direction) {
            *weight += direction * length;
        }
        Ok(violation.min(largest(&changes) * STEPS_TO_COME))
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
        &self,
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
        for _ in 0..MOST_GRADIENT_STEPS {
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

#[inline(always)]
fn largest<const L: usize>(values: &[Lanes<L>]) -> Lanes<L> {
    let mut largest = Lanes::ZERO;
    for value in values {
        largest = largest.max(value.abs());
    }
    largest
}
