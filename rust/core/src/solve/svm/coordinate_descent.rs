//! Coordinate descent on the dual problem (Hsieh et al., 2008), with over-relaxation and shrinking.
//!
//! The weights are a sum of rows, each times its sign and its multiplier. A pass visits the rows in
//! a random order, and improves one row's multiplier at a time.
//!
//! Every row has the constant feature, so a change for one row would disturb all the others. The
//! constant's weight therefore follows each change only in part, and catches up between passes.
//! This is the proximal point method in that one weight, and it has the same optimum.

use std::sync::atomic::Ordering::Relaxed;

use super::averaging::Mean;
use super::group::Group;
use super::{Settings, Worker};
use crate::parallel::CancellationCheck;
use crate::simd::prefetch;
use crate::solve::lanes::{Lanes, Panel};
use crate::sparse::Number;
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
    /// With the plain hinge, the mean of the weights over the last passes that were allowed.
    pub late_weights: Mean<L>,
}

/// The rows, wherever they are kept. A pass visits those that are *active*.
pub trait Passes<const L: usize> {
    fn is_whole(&self) -> bool;

    fn activate_all(&mut self);

    /// Returns the spread of the visited rows' projected gradients, which is zero at the optimum.
    fn pass(
        &mut self,
        random: &mut fastrand::Rng,
        weights: &mut [Lanes<L>],
        last_spread: Lanes<L>,
    ) -> Result<Lanes<L>>;
}

pub fn run<const L: usize>(
    worker: &Worker,
    rows: &mut impl Passes<L>,
    weights: &mut [Lanes<L>],
) -> Result<Outcome<L>> {
    let settings = worker.settings;
    let limit = if settings.is_squared { settings.most_passes } else { usize::MAX };
    let limit = limit.min(settings.most_iterations);
    let mut random = fastrand::Rng::with_seed(settings.seed);
    let (mut spread, mut recheck_below) = (Lanes([f64::INFINITY; L]), f64::INFINITY);
    let mut outcome = Outcome {
        passes: 0,
        iterations: [1; L],
        has_converged: false,
        late_weights: Mean::default(),
    };
    let (mut history, mut is_whole) = (Vec::new(), true);
    while outcome.passes < limit && !outcome.has_converged {
        is_whole = rows.is_whole();
        spread = rows.pass(&mut random, weights, spread)?;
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
            rows.activate_all();
        }
        if !settings.is_squared && outcome.passes > limit - limit / 4 {
            outcome.late_weights.add(weights)?;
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

/// The state of the constant feature, and what the pass has found so far.
pub struct Constant<const L: usize> {
    bias: f64,
    /// The share of each change that the constant's weight follows at once.
    damping: Lanes<L>,
    /// The sum of the multipliers, each times its sign.
    signed_total: Lanes<L>,
    /// The extremes of the projected gradients.
    lowest: Lanes<L>,
    highest: Lanes<L>,
}

impl<const L: usize> Constant<L> {
    /// `rows` must be typical of all the rows.
    pub fn new(rows: &Descent<L>, Settings { bias, .. }: Settings) -> Self {
        let damping = rows.diagonal_sum * CONSTANT_SHARE / (rows.order.len() as f64 * bias.powi(2));
        let (damping, zero) = (damping.min(Lanes::ONE), Lanes::ZERO);
        Self { bias, damping, signed_total: zero, lowest: zero, highest: zero }
    }

    /// Lets the constant's weight, which is the last, catch up. Returns the pass's spread.
    pub fn end_pass(&mut self, weights: &mut [Lanes<L>]) -> Lanes<L> {
        let weight = weights.last_mut().expect("the constant has a weight");
        let shift = self.damping * (self.signed_total * self.bias - *weight);
        *weight += shift;
        let spread = self.highest - self.lowest;
        (self.lowest, self.highest) = (Lanes::ZERO, Lanes::ZERO);
        spread.max((shift * self.bias).abs())
    }
}

pub struct InMemory<'a, const L: usize> {
    worker: &'a Worker<'a>,
    group: &'a Group<'a, L>,
    descent: Descent<L>,
    constant: Constant<L>,
}

impl<'a, const L: usize> InMemory<'a, L> {
    pub fn new(worker: &'a Worker<'a>, group: &'a Group<'a, L>) -> Result<Self> {
        let multipliers = Panel::zeroed(group.rows.height())?;
        let descent = worker.simd.run(
            #[inline(always)]
            || Descent::new(group, multipliers, worker.settings, worker.cancel),
        )?;
        Ok(Self { worker, group, constant: Constant::new(&descent, worker.settings), descent })
    }
}

impl<const L: usize> Passes<L> for InMemory<'_, L> {
    fn is_whole(&self) -> bool {
        self.descent.active == self.descent.order.len()
    }

    fn activate_all(&mut self) {
        self.descent.active = self.descent.order.len();
    }

    fn pass(
        &mut self,
        random: &mut fastrand::Rng,
        weights: &mut [Lanes<L>],
        last_spread: Lanes<L>,
    ) -> Result<Lanes<L>> {
        let Self { worker, group, descent, constant } = self;
        descent.shuffle(random);
        worker.simd.run(
            #[inline(always)]
            || descent.visit(group, constant, weights, last_spread, worker.cancel),
        )?;
        Ok(constant.end_pass(weights))
    }
}

/// The state of some rows that are in memory.
pub struct Descent<const L: usize> {
    pub multipliers: Panel<L>,
    /// For each row, the dual problem's diagonal without the constant feature.
    diagonal: Panel<L>,
    diagonal_sum: Lanes<L>,
    is_squared: bool,
    /// The rows, of which the first `active` are visited.
    order: Vec<u32>,
    active: usize,
}

impl<const L: usize> Descent<L> {
    #[inline(always)]
    pub fn new(
        group: &Group<L, impl Number>,
        multipliers: Panel<L>,
        Settings { is_squared, .. }: Settings,
        cancel: &CancellationCheck,
    ) -> Result<Self> {
        let (height, may_repeat) = (group.rows.height(), group.rows.may_repeat);
        let (mut diagonal, mut order) = (Panel::zeroed(height)?, memory::with_capacity(height)?);
        let mut zeros = memory::zeroed(if may_repeat { group.rows.width } else { 0 })?;
        let mut diagonal_sum = Lanes::ZERO;
        for row in (0..height).filter(|&row| !group.signed_costs[row].is_zero()) {
            let (costs, length) = (group.signed_costs[row], group.squared_length(row, &mut zeros));
            diagonal[row] = length + dual_terms(costs, is_squared).0;
            // This is the squared hinge's diagonal, whatever the loss. With the plain one's, very
            // short rows would keep the constant's weight from moving.
            diagonal_sum += length + dual_terms(costs, true).0;
            order.push(row as u32);
            cancel.check(2 * group.work(row))?;
        }
        Ok(Self { multipliers, diagonal, diagonal_sum, is_squared, active: order.len(), order })
    }

    pub fn active_rows(&self) -> &[u32] {
        &self.order[..self.active]
    }

    pub fn shuffle(&mut self, random: &mut fastrand::Rng) {
        random.shuffle(&mut self.order[..self.active]);
    }

    /// Visits the active rows. A row stops being active if, in every lane, it is pressed against a
    /// bound by more than the last pass's spread.
    #[inline(always)]
    pub fn visit(
        &mut self,
        group: &Group<L, impl Number>,
        state: &mut Constant<L>,
        weights: &mut [Lanes<L>],
        last_spread: Lanes<L>,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let (multipliers, diagonal) = (&mut *self.multipliers, &*self.diagonal);
        let (signed_costs, order) = (group.signed_costs, &mut self.order[..self.active]);
        let Constant { bias, damping, mut lowest, mut highest, .. } = *state;
        let (constant, is_squared, mut kept) = (group.rows.width, self.is_squared, 0);
        let of_constant = (damping * bias.powi(2)).max(Lanes([f64::MIN_POSITIVE; L]));
        for at in 0..order.len() {
            let [next, later, latest] =
                [1, 2, 3].map(|ahead| order[(at + ahead).min(order.len() - 1)] as usize);
            prefetch(&group.rows.spans[latest]);
            for by_row in [signed_costs, multipliers, diagonal] {
                Lanes::prefetch(by_row, later);
            }
            let row = order[at] as usize;
            let (signs, old) =
                (signed_costs[row].map(|cost| 1f64.copysign(cost)), multipliers[row]);
            let (ridge, upper) = dual_terms(signed_costs[row], is_squared);
            let step_size = Lanes([RELAXATION; L]) / (diagonal[row] + of_constant);
            let score = group.score(row, [next, later], weights);
            let gradient = signs * score - 1.0 + ridge * old;

            let may_fall = old.zip(gradient, |old, slope| if old > 0.0 { slope } else { 0.0 });
            let may_rise = (upper - old).zip(gradient, |room, g| if room > 0.0 { g } else { 0.0 });
            (lowest, highest) = (lowest.min(may_rise), highest.max(may_fall));

            let new = (old - gradient * step_size).max(Lanes::ZERO).min(upper);
            let is_moved = !(new - old).is_zero();
            if is_moved {
                multipliers[row] = new;
                let change = (new - old) * signs;
                group.add_terms(row, change, weights);
                weights[constant] += change * damping * bias;
                state.signed_total += change;
            }
            let pressure = upper.zip(gradient, |u, g| if u > 0.0 { g.abs() } else { f64::MAX });
            if is_moved || !(pressure - last_spread).all(|excess| excess >= 0.0) {
                order.swap(kept, at);
                kept += 1;
            }
            cancel.check(2 * group.work(row))?;
        }
        (self.active, state.lowest, state.highest) = (kept, lowest, highest);
        Ok(())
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
