//! Newton's method on the primal problem with the squared hinge (Keerthi and DeCoste, 2005).
//!
//! The objective is quadratic while the same rows stay inside the margin. Each step minimises that
//! quadratic roughly, by conjugate gradients, and then searches along the result.
//!
//! Several problems share each pass over the rows. Vectors are laid out as [`Passes`] describes.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{cast_slice, cast_slice_mut};

use super::Worker;
use super::group::Group;
use crate::parallel::CancellationCheck;
use crate::solve::lanes::{Aligned, Lanes};
use crate::{Result, memory};

const MOST_LINE_STEPS: usize = 40;
const MOST_GRADIENT_STEPS: usize = 1000;
/// Rounding may keep the violation above the tolerance. It is then excused up to this size.
const MOST_ROUNDING: f64 = 1e-4;
/// Conjugate gradients stop when the residual has fallen to this share.
const ROUGH_SHARE: f64 = 0.1;
/// Steps of conjugate gradients in all, for each iteration that is allowed. They bound the time that
/// a hopeless problem takes.
const MEAN_GRADIENT_STEPS: usize = 80;
/// The preconditioner is the identity plus this share of the loss's diagonal (Hsia et al., 2018).
const DIAGONAL_SHARE: f64 = 0.01;

/// Each method reads the rows once. Every slice is a matrix with a column for each problem, and a
/// row either for each of the rows, or for each term and then the constant feature.
struct Passes<'a, const L: usize> {
    group: &'a Group<'a, L>,
    cancel: &'a CancellationCheck<'a>,
}

impl<const L: usize> Passes<'_, L> {
    #[inline(always)]
    fn score(&self, weights: &[f64], scores: &mut [f64]) -> Result<()> {
        let weights = cast_slice(weights);
        for (row, score) in cast_slice_mut(scores).iter_mut().enumerate() {
            *score = self.group.score_in_order(row, weights);
            self.cancel.check(self.group.work(row))?;
        }
        Ok(())
    }

    /// Adds the rows times their pulls to the first sums, and their squares times their curvatures
    /// to the second. A row with no curvature has no pull.
    #[inline(always)]
    fn add_slopes(&self, by_row: [&[f64]; 2], sums: [&mut [f64]; 2]) -> Result<()> {
        let [pulls, curvatures] = by_row.map(cast_slice::<_, Lanes<L>>);
        let [downhill, diagonal] = sums.map(cast_slice_mut);
        for (row, (&pull, &curvature)) in pulls.iter().zip(curvatures).enumerate() {
            if !curvature.is_zero() {
                self.group.add(row, pull, downhill);
                self.group.add_squares(row, curvature, diagonal);
            }
            self.cancel.check(2 * self.group.work(row))?;
        }
        Ok(())
    }

    /// Adds each row, times its curvature and its score under `direction`, to `product`.
    #[inline(always)]
    fn add_curved(&self, curvatures: &[f64], direction: &[f64], product: &mut [f64]) -> Result<()> {
        let (group, direction, product) =
            (self.group, cast_slice(direction), cast_slice_mut(product));
        for (row, &curvature) in cast_slice::<_, Lanes<L>>(curvatures).iter().enumerate() {
            if !curvature.is_zero() {
                group.add(row, group.score_in_order(row, direction) * curvature, product);
            }
            self.cancel.check(2 * group.work(row))?;
        }
        Ok(())
    }
}

pub struct Newton<'a, const L: usize> {
    worker: &'a Worker<'a>,
    passes: Passes<'a, L>,
    /// Each row's cost, which is negative outside the positive class.
    signed_costs: &'a [f64],
    scores: Aligned,
    curvatures: Aligned,
    /// Holds the rows' pulls, and later the changes in their scores.
    by_row: Aligned,
    gradient_steps_left: usize,
}

impl<'a, const L: usize> Newton<'a, L> {
    pub fn new(worker: &'a Worker<'a>, group: &'a Group<'a, L>) -> Result<Self> {
        let zeros = || Aligned::zeroed(group.signed_costs.len(), L);
        let steps = worker.settings.most_iterations.saturating_mul(MEAN_GRADIENT_STEPS);
        Ok(Self {
            worker,
            passes: Passes { group, cancel: worker.cancel },
            signed_costs: cast_slice(group.signed_costs),
            scores: zeros()?,
            curvatures: zeros()?,
            by_row: zeros()?,
            gradient_steps_left: steps.max(MOST_GRADIENT_STEPS),
        })
    }

    /// Goes on from `weights`, after `done` iterations of another method. It works on the problems
    /// whose `iterations` are at the limit, and sets those to the total if they converge.
    pub fn run(mut self, weights: &mut [f64], done: usize, iterations: &mut [usize]) -> Result<()> {
        let Worker { settings, simd, iterations_done, .. } = *self.worker;
        let limit = settings.most_iterations;
        let mut is_open = memory::collect(iterations.iter().map(|&count| count >= limit))?;
        simd.run(
            #[inline(always)]
            || {
                if weights.iter().any(|&weight| weight != 0.0) {
                    self.passes.score(weights, &mut self.scores)?;
                }
                for iteration in done..limit {
                    if !is_open.contains(&true) || self.gradient_steps_left == 0 {
                        break;
                    }
                    self.step(weights, &mut is_open)?;
                    for (count, _) in
                        iterations.iter_mut().zip(&is_open).filter(|(_, open)| !**open)
                    {
                        *count = iteration.min(*count);
                    }
                    iterations_done.fetch_add(1, Relaxed);
                }
                Ok(())
            },
        )
    }

    /// Takes a step in the open problems, and closes those that converge.
    #[inline(always)]
    fn step(&mut self, weights: &mut [f64], is_open: &mut [bool]) -> Result<()> {
        let (outputs, len, cancel) = (L, weights.len(), self.worker.cancel);
        let (costs, scores) = (self.signed_costs, &*self.scores);
        let (pulls, curvatures) = (&mut *self.by_row, &mut *self.curvatures);
        each_cell(costs.len(), outputs, |at, output| {
            let cost = if is_open[output] { costs[at] } else { 0.0 };
            (pulls[at], curvatures[at]) = loss_terms(cost, scores[at]);
        });
        let (mut downhill, mut diagonal) = (Aligned::zeroed(len, 1)?, Aligned::zeroed(len, 1)?);
        let (downhill, diagonal) = (&mut *downhill, &mut *diagonal);
        self.passes.add_slopes([pulls, curvatures], [downhill, diagonal])?;
        let mut traces = memory::filled(outputs, 1.0)?;
        each_cell(len, outputs, |at, output| {
            traces[output] += diagonal[at];
            downhill[at] -= weights[at];
            diagonal[at] = 1.0 / (diagonal[at] * DIAGONAL_SHARE + 1.0);
        });

        // This is how far the scores are from those of the weights that the rows' losses call for.
        self.passes.score(downhill, &mut self.by_row)?;
        for (output, violation) in largest(&self.by_row, outputs)?.into_iter().enumerate() {
            let rounding = (traces[output] * (16.0 * f64::EPSILON)).min(MOST_ROUNDING);
            is_open[output] &= violation > rounding.max(self.worker.settings.tolerance);
        }
        cancel.check(4 * (len + costs.len()))?;
        if !is_open.contains(&true) {
            return Ok(());
        }
        each_cell(len, outputs, |at, output| downhill[at] *= f64::from(is_open[output]));

        let direction = self.conjugate_gradients(downhill, diagonal)?;
        let direction = &*direction;
        self.passes.score(direction, &mut self.by_row)?;
        let lengths = self.line_search(weights, direction)?;
        for (values, changes) in [(weights, direction), (&mut self.scores, &self.by_row)] {
            for row in rows(values.len(), outputs) {
                add_times(&mut values[row.clone()], &changes[row], &lengths[..outputs]);
            }
        }
        Ok(())
    }

    /// Roughly solves `Hessian * solution = residual`.
    #[inline(always)]
    fn conjugate_gradients(
        &mut self,
        residual: &mut [f64],
        preconditioner: &[f64],
    ) -> Result<Aligned> {
        let (outputs, len) = (L, residual.len());
        let zeros = || Aligned::zeroed(len, 1);
        let (mut result, mut direction, mut product) = (zeros()?, zeros()?, zeros()?);
        let (solution, direction, product) = (&mut *result, &mut *direction, &mut *product);
        each_cell(len, 1, |at, _| direction[at] = residual[at] * preconditioner[at]);
        product.copy_from_slice(direction);
        let mut sizes = self.dots(residual, direction)?;
        let goals = sizes.iter().map(|size| size * ROUGH_SHARE.powi(2));
        let goals = memory::collect(goals)?;
        for _ in 0..MOST_GRADIENT_STEPS.min(self.gradient_steps_left) {
            self.gradient_steps_left -= 1;
            if !sizes.iter().zip(&goals).any(|(size, goal)| size > goal) {
                break;
            }
            self.passes.add_curved(&self.curvatures, direction, product)?;
            let lengths = ratios(&sizes, &self.dots(direction, product)?)?;
            let (lengths, mut new_sizes) = (&lengths[..outputs], [0.0; L]);
            for row in rows(len, outputs) {
                add_times(&mut solution[row.clone()], &direction[row.clone()], lengths);
                let (residual, product) = (&mut residual[row.clone()], &mut product[row.clone()]);
                shrink_residual(
                    residual,
                    product,
                    &preconditioner[row],
                    lengths,
                    new_sizes.as_mut(),
                );
            }
            let new_sizes: Vec<f64> = new_sizes.into();
            let kept = ratios(&new_sizes, &sizes)?;
            for row in rows(len, outputs) {
                let (product, direction) = (&mut product[row.clone()], &mut direction[row]);
                add_times(product, direction, &kept[..outputs]);
                direction.copy_from_slice(product);
            }
            sizes = new_sizes;
            self.worker.cancel.check(4 * len)?;
        }
        Ok(result)
    }

    /// Returns the best multiples of `direction` to add. The slope along it is piecewise linear, so
    /// Newton's method finds its zero, with bisection to keep it from cycling.
    #[inline(always)]
    fn line_search(&self, weights: &[f64], direction: &[f64]) -> Result<Vec<f64>> {
        let outputs = L;
        let (costs, scores, changes) = (self.signed_costs, &*self.scores, &*self.by_row);
        let along = self.dots(weights, direction)?;
        let squared = self.dots(direction, direction)?;
        let mut lengths = memory::filled(outputs, 1.0)?;
        let mut bounds = memory::filled(outputs, [0.0, f64::INFINITY])?;
        for _ in 0..MOST_LINE_STEPS {
            let penalty_slope = |output: usize| along[output] + squared[output] * lengths[output];
            let mut slopes = memory::collect((0..outputs).map(penalty_slope))?;
            let mut curvatures = memory::collect(squared.iter().copied())?;
            each_cell(
                changes.len(),
                outputs,
                #[inline(always)]
                |at, output| {
                    let score = scores[at] + changes[at] * lengths[output];
                    let (pull, curvature) = loss_terms(costs[at], score);
                    slopes[output] -= pull * changes[at];
                    curvatures[output] += curvature * changes[at] * changes[at];
                },
            );
            self.worker.cancel.check(4 * changes.len())?;
            let corrections = ratios(&slopes, &curvatures)?;
            if corrections
                .iter()
                .zip(&lengths)
                .all(|(change, length)| change.abs() <= length * 1e-6)
            {
                break;
            }
            for (output, (length, [low, high])) in lengths.iter_mut().zip(&mut bounds).enumerate() {
                *if slopes[output] < 0.0 { &mut *low } else { &mut *high } = *length;
                let next = *length - corrections[output];
                *length = if (*low..=*high).contains(&next) { next } else { low.midpoint(*high) };
            }
        }
        Ok(lengths)
    }

    /// The dot product of each pair of columns.
    #[inline(always)]
    fn dots(&self, left: &[f64], right: &[f64]) -> Result<Vec<f64>> {
        let (outputs, mut sums) = (L, [0.0; L]);
        for row in rows(left.len(), outputs) {
            add_times(sums.as_mut(), &left[row.clone()], &right[row]);
        }
        Ok(sums.into())
    }
}

/// The negated slope of a row's loss against its score, and the curvature.
#[inline(always)]
fn loss_terms(signed_cost: f64, score: f64) -> (f64, f64) {
    let shortfall = (1.0 - 1f64.copysign(signed_cost) * score).max(0.0);
    (signed_cost * shortfall * 2.0, if shortfall > 0.0 { 2.0 * signed_cost.abs() } else { 0.0 })
}

/// The range of each row of a matrix. Unlike with chunks, the compiler sees that a constant number
/// of outputs is the length of each.
#[inline(always)]
fn rows(len: usize, outputs: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len / outputs).map(move |row| row * outputs..row * outputs + outputs)
}

/// Calls `visit` with the position and the column of each of a matrix's `len` cells, in order.
#[inline(always)]
fn each_cell(len: usize, outputs: usize, mut visit: impl FnMut(usize, usize)) {
    for row in 0..len / outputs {
        for output in 0..outputs {
            visit(row * outputs + output, output);
        }
    }
}

// The next two functions work on one row. They are functions so that the compiler knows that
// their slices do not overlap, and can use SIMD.

#[inline(always)]
fn add_times(sums: &mut [f64], values: &[f64], factors: &[f64]) {
    for (sum, (value, factor)) in sums.iter_mut().zip(values.iter().zip(factors)) {
        *sum += value * factor;
    }
}

/// Takes a step's `product` from the residual, and replaces it by the preconditioned residual.
#[inline(always)]
fn shrink_residual(
    residual: &mut [f64],
    product: &mut [f64],
    preconditioner: &[f64],
    lengths: &[f64],
    sizes: &mut [f64],
) {
    let sizes = &mut sizes[..lengths.len()];
    for at in 0..lengths.len() {
        residual[at] -= product[at] * lengths[at];
        product[at] = residual[at] * preconditioner[at];
        sizes[at] += residual[at] * residual[at] * preconditioner[at];
    }
}

/// The largest magnitude in each column. NaN counts as infinity.
#[inline(always)]
fn largest(values: &[f64], outputs: usize) -> Result<Vec<f64>> {
    let mut found: Vec<f64> = memory::zeroed(outputs)?;
    each_cell(values.len(), outputs, |at, output| {
        found[output] = found[output].max(values[at].abs().min(f64::INFINITY));
    });
    Ok(found)
}

/// Divides, but gives zero where the divisor is not positive.
fn ratios(dividends: &[f64], divisors: &[f64]) -> Result<Vec<f64>> {
    let ratio = |(dividend, &divisor)| if divisor > 0.0 { dividend / divisor } else { 0.0 };
    memory::collect(dividends.iter().zip(divisors).map(ratio))
}
