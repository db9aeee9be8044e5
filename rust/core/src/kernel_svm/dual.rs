//! Sequential minimal optimisation of one SVM's dual, with second-order choice of each pair of
//! examples and with shrinking (Fan, Chen and Lin, 2005).
//!
//! An example's *weight* is its dual coefficient times its label, and its *residual* is its label
//! minus its score without the intercept. Each step moves weight to an example with a high residual
//! from one with a low residual.

use super::cache::{GROUP, KernelCache};
use super::kernel::{BLOCK, KernelRows};
use super::train::Settings;
use crate::parallel::ThreadPool;
use crate::solve::Lanes;
use crate::{Result, memory};

/// This stands in for a curvature that is not positive.
const LEAST_CURVATURE: f64 = 1e-12;
const MOST_STEPS_BETWEEN_SHRINKS: usize = 1000;

type Group = Lanes<GROUP>;

pub(super) struct Solution {
    pub weights: Vec<f64>,
    pub intercept: f64,
    pub steps: usize,
    pub is_cut_short: bool,
}

#[derive(Clone, Copy)]
struct Example {
    weight: f64,
    /// The weight lies between zero and this, whose sign is the label's.
    limit: f64,
    /// Its place among the given examples.
    origin: usize,
}

impl Example {
    fn highest(self) -> f64 {
        self.limit.max(0.0)
    }

    fn lowest(self) -> f64 {
        self.limit.min(0.0)
    }

    fn can_rise(self) -> bool {
        self.weight < self.highest()
    }

    fn can_fall(self) -> bool {
        self.weight > self.lowest()
    }

    fn is_at_limit(self) -> bool {
        self.weight.abs() >= self.limit.abs()
    }
}

/// The largest of some values, and the last position that has it.
#[derive(Clone, Copy)]
struct Best {
    value: f64,
    position: usize,
}

/// A [`Best`] for each lane, with the number of its group in place of its position.
struct BestByLane(Group, Group);

impl BestByLane {
    const NONE: Self = Self(Lanes([f64::NEG_INFINITY; GROUP]), Group::ZERO);

    #[inline(always)]
    fn offer(&mut self, number: usize, values: Group) {
        let number = number as i32 as f64;
        let is_better = |lane: usize| values.0[lane] >= self.0.0[lane];
        self.1 = Group::from_fn(|lane| if is_better(lane) { number } else { self.1.0[lane] });
        self.0 = values.max(self.0);
    }

    #[inline(always)]
    fn best(&self) -> Best {
        let value = largest(self.0);
        let place = |lane: usize| self.1.0[lane] * GROUP as f64 + lane as f64;
        let places = Group::from_fn(|lane| if self.0.0[lane] == value { place(lane) } else { 0.0 });
        Best { value, position: largest(places) as usize }
    }
}

#[inline(always)]
fn largest(values: Group) -> f64 {
    values
        .0
        .into_iter()
        .fold(f64::NEG_INFINITY, |most, value| if value > most { value } else { most })
}

#[inline(always)]
fn groups<T>(values: &[T]) -> impl Iterator<Item = &[T; GROUP]> {
    values.as_chunks().0.iter()
}

#[inline(always)]
fn widened(values: &[f32; GROUP]) -> Group {
    Group::from_fn(|lane| values[lane].into())
}

/// The vectors are by position, and those of numbers are padded to whole groups.
struct Dual<'a> {
    pool: &'a ThreadPool<'a>,
    cache: KernelCache<'a>,
    examples: Vec<Example>,
    /// Only the examples before this position are being optimised, and have true residuals.
    active: usize,
    residuals: Vec<f64>,
    /// What the weights that are at their limits add to each residual.
    from_limits: Vec<f64>,
    diagonal: Vec<f64>,
    /// Zero if an example is active and its weight can rise, and otherwise infinity.
    bars_rise: Vec<f32>,
    bars_fall: Vec<f32>,
}

/// Fits the `members` of `rows`. Each comes with its cost times its label.
pub(super) fn solve(
    pool: &ThreadPool,
    rows: &KernelRows,
    members: &[(usize, f64)],
    settings: &Settings,
) -> Result<Solution> {
    let (count, padded) = (members.len(), members.len().next_multiple_of(GROUP));
    let example = |(origin, &(_, limit))| Example { weight: 0.0, limit, origin };
    let numbers = memory::collect(members.iter().map(|member| member.0))?;
    let mut dual = Dual {
        pool,
        cache: KernelCache::new(rows, numbers, settings.cache_bytes)?,
        examples: memory::collect(members.iter().enumerate().map(example))?,
        active: count,
        residuals: memory::zeroed(padded)?,
        from_limits: memory::zeroed(padded)?,
        diagonal: memory::zeroed(padded)?,
        bars_rise: memory::filled(padded, f32::INFINITY)?,
        bars_fall: memory::filled(padded, f32::INFINITY)?,
    };
    for (position, &(row, limit)) in members.iter().enumerate() {
        (dual.residuals[position], dual.diagonal[position]) = (limit.signum(), rows.diagonal(row));
        dual.set_bars(position);
    }
    let (steps, is_cut_short) = dual.optimise(settings)?;
    let mut weights = memory::zeroed(count)?;
    for example in &dual.examples {
        weights[example.origin] = example.weight.copysign(example.limit);
    }
    Ok(Solution { weights, intercept: dual.intercept(), steps, is_cut_short })
}

impl Dual<'_> {
    fn optimise(&mut self, settings: &Settings) -> Result<(usize, bool)> {
        let period = self.examples.len().min(MOST_STEPS_BETWEEN_SHRINKS);
        let (mut next_shrink, mut has_come_close) = (period, false);
        let (cancel, mut top) = (self.pool.cancellation_check(), self.top());
        for step in 0..settings.most_steps {
            if step == next_shrink && settings.shrinks {
                next_shrink += period;
                self.shrink(top.value, &mut has_come_close, settings.tolerance)?;
                top = self.top();
            }
            let mut partner = self.partner(top, settings.tolerance)?;
            if partner.is_none() {
                self.activate_all()?;
                (top, next_shrink) = (self.top(), step + 1);
                partner = self.partner(top, settings.tolerance)?;
            }
            let Some(partner) = partner else { return Ok((step, false)) };
            top = self.step(top.position, partner, settings.shrinks);
            cancel.check(self.active + 100)?;
        }
        Ok((settings.most_steps, true))
    }

    fn set_bars(&mut self, position: usize) {
        let bar = |can: bool| if can && position < self.active { 0.0 } else { f32::INFINITY };
        self.bars_rise[position] = bar(self.examples[position].can_rise());
        self.bars_fall[position] = bar(self.examples[position].can_fall());
    }

    /// The highest residual of an example whose weight can rise.
    fn top(&self) -> Best {
        let mut best = BestByLane::NONE;
        let groups = groups(&self.residuals).zip(groups(&self.bars_rise));
        for (number, (&residuals, bars)) in groups.take(self.active.div_ceil(GROUP)).enumerate() {
            best.offer(number, Lanes(residuals) - widened(bars));
        }
        best.best()
    }

    /// The lowest residual of an example whose weight can fall.
    fn bottom(&self) -> f64 {
        let each = self.residuals.iter().zip(&self.bars_fall).take(self.active);
        each.map(|(residual, &bar)| residual + f64::from(bar)).fold(f64::INFINITY, f64::min)
    }

    /// The example from which moving weight to `top` gains most, unless the optimum is reached.
    fn partner(&mut self, top: Best, tolerance: f64) -> Result<Option<usize>> {
        if top.value == f64::NEG_INFINITY {
            return Ok(None);
        }
        self.fetch(top.position, top.value)?;
        let (row, own) = (self.cache.row(top.position), self.diagonal[top.position]);
        let (best, widest) = self.pool.simd.run(
            #[inline(always)]
            || {
                let (mut best, mut widest) = (BestByLane::NONE, BestByLane::NONE.0);
                let examples = groups(&self.residuals).zip(groups(&self.bars_fall));
                let all = examples.zip(groups(&self.diagonal).zip(groups(row)));
                for (number, ((&residuals, bars), (&diagonal, kernel))) in
                    all.take(self.active.div_ceil(GROUP)).enumerate()
                {
                    let gaps = Lanes([top.value; GROUP]) - (Lanes(residuals) + widened(bars));
                    let curvatures = (Lanes(diagonal) + own - widened(kernel) * 2.0).map(positive);
                    let gains = gaps * gaps / curvatures;
                    let open = |gain, gap| if gap > 0.0 { gain } else { f64::NEG_INFINITY };
                    best.offer(number, gains.zip(gaps, open));
                    widest = widest.max(gaps);
                }
                (best.best(), largest(widest))
            },
        );
        if widest < tolerance || best.value == f64::NEG_INFINITY {
            return Ok(None);
        }
        self.fetch(best.position, top.value).map(|()| Some(best.position))
    }

    /// Has the cache hold a row. Others come at no cost beside it, so it takes those of the examples
    /// that are furthest from their optimum, which are the likeliest to be needed next.
    fn fetch(&mut self, position: usize, top: f64) -> Result<()> {
        if !self.cache.has(position) {
            let middle = top.midpoint(self.bottom().min(top));
            let mut others = memory::with_capacity(self.active)?;
            for at in (0..self.active).filter(|&at| at != position && !self.cache.has(at)) {
                let excess = (self.residuals[at] - middle) as f32;
                others.push(((self.bars_rise[at] - excess).min(self.bars_fall[at] + excess), at));
            }
            let count = others.len().min(BLOCK - 1);
            if count < others.len() {
                others.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0));
            }
            let chosen = others[..count].iter().map(|other| other.1).chain([position]);
            self.cache.fill(self.pool, &chosen.collect::<Vec<_>>())?;
        }
        self.cache.prepare(position);
        Ok(())
    }

    /// Moves as much weight from `down` to `up` as is best, and returns the new [`Self::top`].
    fn step(&mut self, up: usize, down: usize, shrinks: bool) -> Best {
        let (rows, before) =
            ([up, down].map(|at| self.cache.row(at)), [up, down].map(|at| self.examples[at]));
        let curvature = self.diagonal[up] + self.diagonal[down] - 2.0 * f64::from(rows[0][down]);
        let after =
            moved(before, (self.residuals[up] - self.residuals[down]) / positive(curvature));
        for (position, example) in [(up, after[0]), (down, after[1])] {
            self.examples[position] = example;
            self.set_bars(position);
        }
        let rows = [up, down].map(|at| self.cache.row(at));
        self.pool.simd.run(
            #[inline(always)]
            || {
                for side in 0..2 {
                    let (is_at_limit, limit) = (after[side].is_at_limit(), after[side].limit);
                    if shrinks && is_at_limit != before[side].is_at_limit() {
                        let weight = if is_at_limit { limit } else { -limit };
                        subtract(&mut self.from_limits, weight, rows[side]);
                    }
                }
                let changes = [0, 1].map(|side| after[side].weight - before[side].weight);
                let mut best = BestByLane::NONE;
                let examples =
                    self.residuals.as_chunks_mut().0.iter_mut().zip(groups(&self.bars_rise));
                let all = examples.zip(groups(rows[0]).zip(groups(rows[1])));
                for (number, ((residuals, bars), (first, second))) in
                    all.take(self.active.div_ceil(GROUP)).enumerate()
                {
                    let change = widened(first) * changes[0] + widened(second) * changes[1];
                    let new = Lanes(*residuals) - change;
                    *residuals = new.0;
                    best.offer(number, new - widened(bars));
                }
                best.best()
            },
        )
    }

    /// Sets aside the examples that are pressed against a bound. The first time that the optimum is
    /// near, all of them get another look.
    fn shrink(&mut self, top: f64, has_come_close: &mut bool, tolerance: f64) -> Result<()> {
        let bottom = self.bottom();
        if !*has_come_close && top - bottom <= tolerance * 10.0 {
            *has_come_close = true;
            self.activate_all()?;
        }
        let is_settled = |dual: &Self, at: usize| {
            let (example, residual) = (dual.examples[at], dual.residuals[at]);
            (!example.can_rise() && residual > top) || (!example.can_fall() && residual < bottom)
        };
        let (mut position, was_active) = (0, self.active);
        while position < self.active {
            if is_settled(self, position) {
                let last = (position + 1..self.active).rev().find(|&at| !is_settled(self, at));
                self.active = last.unwrap_or(position);
                last.map_or(Ok(()), |last| self.swap(position, last))?;
            }
            position += 1;
        }
        (0..was_active).for_each(|position| self.set_bars(position));
        Ok(())
    }

    fn swap(&mut self, first: usize, second: usize) -> Result<()> {
        self.examples.swap(first, second);
        for values in [&mut self.residuals, &mut self.from_limits, &mut self.diagonal] {
            values.swap(first, second);
        }
        self.cache.swap(first, second)
    }

    /// Brings back the examples that were set aside, with their residuals computed afresh.
    fn activate_all(&mut self) -> Result<()> {
        let (first, count) = (self.active, self.examples.len());
        if first == count {
            return Ok(());
        }
        self.active = count;
        for at in first..count {
            self.residuals[at] = self.from_limits[at] + self.examples[at].limit.signum();
            self.set_bars(at);
        }
        let cancel = self.pool.cancellation_check();
        let is_free = |example: Example| example.can_rise() && example.can_fall();
        for at in (0..first).filter(|&at| is_free(self.examples[at])) {
            if !self.cache.has(at) {
                let missing =
                    (at..first).filter(|&at| is_free(self.examples[at]) && !self.cache.has(at));
                let batch: Vec<usize> = missing.take(BLOCK).collect();
                self.cache.fill(self.pool, &batch)?;
            }
            self.cache.prepare(at);
            let row = &self.cache.row(at)[first..];
            subtract(&mut self.residuals[first..count], self.examples[at].weight, row);
            cancel.check(count)?;
        }
        Ok(())
    }

    /// The mean residual of the free weights or, if there are none, the middle of what is allowed.
    fn intercept(&self) -> f64 {
        let (mut sum, mut free) = (0.0, 0_u32);
        for (example, residual) in self.examples[..self.active].iter().zip(&self.residuals) {
            if example.can_rise() && example.can_fall() {
                (sum, free) = (sum + residual, free + 1);
            }
        }
        // Adding zero turns a negative zero positive.
        0.0 + if free > 0 {
            sum / f64::from(free)
        } else {
            (self.top().value + self.bottom()) / 2.0
        }
    }
}

#[inline(always)]
fn positive(curvature: f64) -> f64 {
    if curvature > 0.0 { curvature } else { LEAST_CURVATURE }
}

#[inline(always)]
fn subtract(residuals: &mut [f64], weight: f64, kernel: &[f32]) {
    for (residual, &value) in residuals.iter_mut().zip(kernel) {
        *residual -= weight * f64::from(value);
    }
}

/// Moves `amount` of weight to the first example from the second, or as much as their bounds allow.
fn moved([mut up, mut down]: [Example; 2], amount: f64) -> [Example; 2] {
    let (sum, is_positive) = (up.weight + down.weight, up.limit > 0.0);
    // The sum says which of the two meets its bound first. The rule for a tie is libsvm's.
    let clip = |up: &mut Example, down: &mut Example| {
        let both = up.highest() + down.lowest();
        if sum > both || (sum == both && !is_positive) {
            if up.weight > up.highest() {
                (up.weight, down.weight) = (up.highest(), sum - up.highest());
            }
        } else if down.weight < down.lowest() {
            (up.weight, down.weight) = (sum - down.lowest(), down.lowest());
        }
    };
    (up.weight, down.weight) = (up.weight + amount, down.weight - amount);
    clip(&mut up, &mut down);
    if down.limit > 0.0 {
        // Rounding can have pushed one past its other bound. libsvm checks that only in this case.
        clip(&mut down, &mut up);
    }
    [up, down]
}
