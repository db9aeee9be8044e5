//! The digamma function and the logarithm of the gamma function, for positive, normal numbers.
//!
//! Digamma is cut off where scikit-learn cuts it off, which leaves an error of up to 3e-9. A more
//! accurate one would move a fit away from scikit-learn's.

use std::f64::consts::{LN_2, SQRT_2};

use crate::solve::Lanes;

const EULER: f64 = 0.577_215_664_901_532_9;
const HALF_LN_TAU: f64 = 0.918_938_533_204_672_8;
/// The asymptotic series are used from here up.
const LARGE: f64 = 6.0;
/// Up to here, digamma is just its pole and a constant.
const SMALL: f64 = 1e-6;
/// A weight whose exponent is below this is zero, which keeps it from being subnormal.
const LEAST_POWER: f64 = -690.0;

/// The coefficients of Stirling's series, for the odd powers of the reciprocal.
const STIRLING: [f64; 8] = [
    1.0 / 12.0,
    -1.0 / 360.0,
    1.0 / 1260.0,
    -1.0 / 1680.0,
    1.0 / 1188.0,
    -691.0 / 360_360.0,
    1.0 / 156.0,
    -3617.0 / 122_400.0,
];

/// Takes `low` in the lanes where `x` is below `limit`, and `high` in the others.
#[inline(always)]
fn below<const L: usize>(x: Lanes<L>, limit: f64, low: Lanes<L>, high: Lanes<L>) -> Lanes<L> {
    let mut chosen = high;
    for lane in 0..L {
        let (low, high) = (low.0[lane], high.0[lane]);
        chosen.0[lane] = if x.0[lane] < limit { low } else { high };
    }
    chosen
}

/// The natural logarithm, to within a few units in the last place.
#[inline(always)]
pub fn ln<const L: usize>(x: Lanes<L>) -> Lanes<L> {
    const WHOLE: f64 = (1_u64 << 52) as f64;
    let twos = x.map(|x| f64::from_bits(x.to_bits() >> 52 | WHOLE.to_bits())) - (WHOLE + 1023.0);
    let rest = x.map(|x| f64::from_bits(x.to_bits() << 12 >> 12 | 1.0_f64.to_bits()));
    let twos = below(rest, SQRT_2, twos, twos + 1.0);
    let rest = below(rest, SQRT_2, rest, rest * 0.5);
    // The logarithm of the rest is twice the inverse hyperbolic tangent of this.
    let ratio = (rest - 1.0) / (rest + 1.0);
    let (square, mut series) = (ratio * ratio, Lanes::ZERO);
    for half in (0..11).rev() {
        series = series * square + 2.0 / f64::from(2 * half + 1);
    }
    twos * LN_2 + series * ratio
}

/// Steps up by ones to [`LARGE`]. Returns where that ends, the product of the numbers that were
/// left behind, and that product times the sum of their reciprocals.
#[inline(always)]
fn raise<const L: usize>(x: Lanes<L>) -> [Lanes<L>; 3] {
    if L == 1 && x.0[0] >= LARGE {
        return [x, Lanes::ONE, Lanes::ZERO];
    }
    // The steps are combined as a tree, because each round of inference waits for this.
    let (first, second) = (join(step(x, 0.0), step(x, 1.0)), join(step(x, 2.0), step(x, 3.0)));
    let [steps, product, numerator] = join(join(first, second), join(step(x, 4.0), step(x, 5.0)));
    [x + steps, product, numerator]
}

/// The number of steps, the product and the numerator, for the one step from `x + done`.
#[inline(always)]
fn step<const L: usize>(x: Lanes<L>, done: f64) -> [Lanes<L>; 3] {
    let taken = below(x, LARGE - done, Lanes::ONE, Lanes::ZERO);
    [taken, below(x, LARGE - done, x + done, Lanes::ONE), taken]
}

#[inline(always)]
fn join<const L: usize>(a: [Lanes<L>; 3], b: [Lanes<L>; 3]) -> [Lanes<L>; 3] {
    [a[0] + b[0], a[1] * b[1], a[2] * b[1] + b[2] * a[1]]
}

/// Digamma as `ln(base) + offset`. In this form, a weight needs no logarithm.
#[derive(Clone, Copy)]
pub struct Digamma<const L: usize> {
    base: Lanes<L>,
    offset: Lanes<L>,
}

impl<const L: usize> Digamma<L> {
    #[inline(always)]
    pub fn of(x: Lanes<L>) -> Self {
        let [base, product, numerator] = raise(x);
        // One division serves all the reciprocals.
        let inverse = Lanes::ONE / (base * product);
        let (reciprocal, steps) = (inverse * product, inverse * (numerator * base));
        let square = reciprocal * reciprocal;
        let series = ((square * (1.0 / 252.0) - 1.0 / 120.0) * square + 1.0 / 12.0) * square;
        let offset = Lanes::ZERO - (steps + reciprocal * 0.5 + series);
        if x.all(|x| x > SMALL) {
            return Self { base, offset };
        }
        Self {
            base: below(x, SMALL.next_up(), Lanes::ONE, base),
            offset: below(x, SMALL.next_up(), Lanes([-EULER; L]) - Lanes::ONE / x, offset),
        }
    }

    #[inline(always)]
    pub fn value(self) -> Lanes<L> {
        ln(self.base) + self.offset
    }

    /// The exponential of this minus `total`.
    #[inline(always)]
    pub fn weight(self, total: Digamma<1>) -> Lanes<L> {
        let power = self.offset - total.offset.0[0];
        let weight = power.prompt_exp() * (self.base * (1.0 / total.base.0[0]));
        below(power, LEAST_POWER, Lanes::ZERO, weight)
    }
}

#[inline(always)]
pub fn ln_gamma<const L: usize>(x: Lanes<L>) -> Lanes<L> {
    let [x, product, _] = raise(x);
    let reciprocal = Lanes::ONE / x;
    let (square, mut series) = (reciprocal * reciprocal, Lanes::ZERO);
    for &coefficient in STIRLING.iter().rev() {
        series = series * square + coefficient;
    }
    (x - 0.5) * ln(x) - x + HALF_LN_TAU + series * reciprocal - ln(product)
}

/// Zeroes the weights that are too small to move any pseudo-count. Products of two of those would
/// be subnormal, which many processors compute very slowly.
#[inline(always)]
pub fn flushed<const L: usize>(weights: Lanes<L>) -> Lanes<L> {
    below(weights.abs(), 1e-140, Lanes::ZERO, weights)
}
