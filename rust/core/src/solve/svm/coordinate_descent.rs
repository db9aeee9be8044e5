//! Coordinate descent on the dual problem (Hsieh et al., 2008), with over-relaxation and shrinking.
//!
//! The weights are a sum of rows, each times its sign and its multiplier. A pass visits the rows in
//! a random order, and improves one row's multiplier at a time.
//!
//! Every row has the constant feature, so a change for one row would disturb all the others. The
//! constant's weight therefore follows each change only in part, and catches up between passes.
//! This is the proximal point method in that one weight, and it has the same optimum.

use std::sync::atomic::Ordering::Relaxed;

use super::Worker;
use super::averaging::Mean;
use super::group::Group;
use crate::simd::prefetch;
use crate::solve::lanes::{Lanes, Panel};
use crate::{Result, memory};

/// Each step goes this many times as far as the best one for its row alone.
const RELAXATION: f64 = 1.25;
/// The constant feature adds at most this share to the mean diagonal of the dual problem.
const CONSTANT_SHARE: f64 = 0.1;
/// Inactive rows are visited again when the spread has fallen by this factor.
const RECHECK_FACTOR: f64 = 10.0;

pub struct Outcome<const L: usize> {
    pub passes: usize,
    /// The passes that each problem needed, or `most_iterations` if it has not converged.
    pub iterations: [usize; L],
    pub has_converged: bool,
}

struct Descent<'a, const L: usize> {
    worker: &'a Worker<'a>,
    group: &'a Group<'a, L>,
    multipliers: Panel<L>,
    /// The sum of the multipliers, each times its sign.
    signed_total: Lanes<L>,
    /// For each row, how far its multiplier moves for each unit of gradient.
    step_sizes: Panel<L>,
    /// The share of each change that the constant's weight follows at once.
    damping: Lanes<L>,
    /// The rows, of which the first `active` are visited.
    order: Vec<u32>,
    active: usize,
}

pub fn run<const L: usize>(
    worker: &Worker,
    group: &Group<L>,
    weights: &mut [Lanes<L>],
) -> Result<Outcome<L>> {
    let settings = worker.settings;
    let limit = if settings.is_squared { settings.most_passes } else { usize::MAX };
    let limit = limit.min(settings.most_iterations);
    let mut descent = worker.simd.run(
        #[inline(always)]
        || Descent::new(worker, group),
    )?;
    let mut random = fastrand::Rng::with_seed(settings.seed);
    let (mut spread, mut recheck_below) = (Lanes([f64::INFINITY; L]), f64::INFINITY);
    let mut outcome = Outcome { passes: 0, iterations: [1; L], has_converged: false };
    let (mut history, mut is_whole) = (Vec::new(), true);
    let mut late_weights = Mean::default();
    while outcome.passes < limit && !outcome.has_converged {
        is_whole = descent.active == descent.order.len();
        random.shuffle(&mut descent.order[..descent.active]);
        spread = worker.simd.run(
            #[inline(always)]
            || descent.pass(weights, spread),
        )?;
        outcome.passes += 1;
        worker.iterations_done.fetch_add(1, Relaxed);

        for (iterations, spread) in outcome.iterations.iter_mut().zip(spread.0) {
            if spread > settings.tolerance {
                *iterations = outcome.passes + 1;
            }
        }
        let widest = spread.0.into_iter().fold(0.0, f64::max);
        outcome.has_converged = is_whole && widest <= settings.tolerance;
        if is_whole {
            recheck_below = (widest / RECHECK_FACTOR).max(settings.tolerance);
        } else if widest <= recheck_below || outcome.passes + 1 == limit {
            descent.active = descent.order.len();
        }
        if !settings.is_squared && outcome.passes > limit - limit / 4 {
            late_weights.add(weights)?;
        }
        memory::push(&mut history, widest)?;
        if settings.is_squared && is_too_slow(&history, settings.tolerance, limit) {
            break;
        }
    }
    for iterations in &mut outcome.iterations {
        // A pass that left rows out proves nothing.
        if *iterations > outcome.passes || !is_whole {
            *iterations = settings.most_iterations;
        }
    }
    if !outcome.has_converged {
        late_weights.replace_where_better(worker, group, weights)?;
    }
    Ok(outcome)
}

/// Whether, at the rate of the later half of the passes, it would take more than `limit` in all.
fn is_too_slow(spreads: &[f64], tolerance: f64, limit: usize) -> bool {
    let passes = spreads.len();
    if passes < 32 || !passes.is_multiple_of(16) {
        return false;
    }
    let lowest = |spreads: &[f64]| spreads.iter().copied().fold(f64::INFINITY, f64::min);
    let (earlier, now) = (lowest(&spreads[..passes / 2]), lowest(spreads));
    let halves_left = (limit - passes) as f64 / (passes / 2) as f64;
    now * (now / earlier).powf(halves_left) > tolerance
}

impl<'a, const L: usize> Descent<'a, L> {
    #[inline(always)]
    fn new(worker: &'a Worker<'a>, group: &'a Group<'a, L>) -> Result<Self> {
        let height = group.rows.height();
        let (mut step_sizes, mut order) = (Panel::zeroed(height)?, memory::with_capacity(height)?);
        let (mut zeros, mut diagonal_sum) = (memory::zeroed(group.rows.width)?, Lanes::ZERO);
        for row in (0..height).filter(|&row| !group.signed_costs[row].is_zero()) {
            let (costs, length) = (group.signed_costs[row], group.squared_length(row, &mut zeros));
            step_sizes[row] = length + dual_terms(costs, worker.settings.is_squared).0;
            // This is the squared hinge's diagonal, whatever the loss. With the plain one's, very
            // short rows would keep the constant's weight from moving.
            diagonal_sum += length + dual_terms(costs, true).0;
            order.push(row as u32);
            worker.cancel.check(2 * group.work(row))?;
        }
        let (squared_bias, active) = (worker.settings.bias.powi(2), order.len());
        let damping = diagonal_sum * CONSTANT_SHARE / (active as f64 * squared_bias);
        let damping = damping.min(Lanes::ONE);
        for step in step_sizes.iter_mut() {
            let diagonal = (*step + damping * squared_bias).max(Lanes([f64::MIN_POSITIVE; L]));
            *step = Lanes([RELAXATION; L]) / diagonal;
        }
        let (multipliers, signed_total) = (Panel::zeroed(height)?, Lanes::ZERO);
        Ok(Self { worker, group, multipliers, signed_total, step_sizes, damping, order, active })
    }

    /// Visits the active rows, and returns the spread of their projected gradients, which is zero at
    /// the optimum. A row stops being active if, in every lane, it is pressed against a bound by
    /// more than the last pass's spread.
    #[inline(always)]
    fn pass(&mut self, weights: &mut [Lanes<L>], last_spread: Lanes<L>) -> Result<Lanes<L>> {
        let (group, is_squared) = (self.group, self.worker.settings.is_squared);
        let (multipliers, step_sizes) = (&mut *self.multipliers, &*self.step_sizes);
        let (signed_costs, order) = (&*group.signed_costs, &mut self.order[..self.active]);
        let (constant, bias) = (group.rows.width, self.worker.settings.bias);
        let (mut lowest, mut highest, mut kept) = (Lanes::ZERO, Lanes::ZERO, 0);
        for at in 0..order.len() {
            let [next, later, latest] =
                [1, 2, 3].map(|ahead| order[(at + ahead).min(order.len() - 1)] as usize);
            prefetch(&group.rows.spans[latest]);
            for by_row in [signed_costs, multipliers, step_sizes] {
                Lanes::prefetch(by_row, later);
            }
            let row = order[at] as usize;
            let (signs, old) =
                (signed_costs[row].map(|cost| 1f64.copysign(cost)), multipliers[row]);
            let (ridge, upper) = dual_terms(signed_costs[row], is_squared);
            let score = group.score(row, [next, later], weights);
            let gradient = signs * score - 1.0 + ridge * old;

            let may_fall = old.zip(gradient, |old, slope| if old > 0.0 { slope } else { 0.0 });
            let may_rise = (upper - old).zip(gradient, |room, g| if room > 0.0 { g } else { 0.0 });
            (lowest, highest) = (lowest.min(may_rise), highest.max(may_fall));

            let new = (old - gradient * step_sizes[row]).max(Lanes::ZERO).min(upper);
            let is_moved = !(new - old).is_zero();
            if is_moved {
                multipliers[row] = new;
                let change = (new - old) * signs;
                group.add_terms(row, change, weights);
                weights[constant] += change * self.damping * bias;
                self.signed_total += change;
            }
            let pressure = upper.zip(gradient, |u, g| if u > 0.0 { g.abs() } else { f64::MAX });
            if is_moved || !(pressure - last_spread).all(|excess| excess >= 0.0) {
                order.swap(kept, at);
                kept += 1;
            }
            self.worker.cancel.check(2 * group.work(row))?;
        }
        self.active = kept;
        let shift = self.damping * (self.signed_total * bias - weights[constant]);
        weights[constant] += shift;
        Ok((highest - lowest).max((shift * bias).abs()))
    }
}

/// The *ridge* that the loss adds to the dual problem's diagonal, and the bound on a multiplier.
#[inline(always)]
fn dual_terms<const L: usize>(signed_costs: Lanes<L>, is_squared: bool) -> (Lanes<L>, Lanes<L>) {
    let costs = signed_costs.abs();
    if is_squared {
        let upper = costs.map(|cost| if cost > 0.0 { f64::INFINITY } else { 0.0 });
        (Lanes([0.5; L]).div_or_zero(costs), upper)
    } else {
        (Lanes::ZERO, costs)
    }
}
