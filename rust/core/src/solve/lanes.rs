//! Short arrays of numbers that the compiler keeps in SIMD registers, and long arrays of those.

use std::ops::{Add, AddAssign, Deref, DerefMut, Div, Mul, Sub};

use bytemuck::{Pod, Zeroable};

use crate::simd::prefetch_at;
use crate::{Error, Result, memory};

const CACHE_LINE: usize = 64;
/// The number of values in a cache line.
pub const LINE: usize = CACHE_LINE / size_of::<f64>();

/// The first coefficients of the exponential's Taylor series.
const INVERSE_FACTORIALS: [f64; 14] = {
    let (mut inverses, mut n) = ([1.0; 14], 1);
    while n < inverses.len() {
        inverses[n] = inverses[n - 1] / n as f64;
        n += 1;
    }
    inverses
};

/// One number for each of `L` classes or problems. No operation mixes two lanes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Lanes<const L: usize>(pub [f64; L]);

impl<const L: usize> Lanes<L> {
    pub const ZERO: Self = Self([0.0; L]);
    pub const ONE: Self = Self([1.0; L]);

    #[inline(always)]
    pub fn from_fn(value: impl Fn(usize) -> f64) -> Self {
        let mut lanes = Self::ZERO;
        for lane in 0..L {
            lanes.0[lane] = value(lane);
        }
        lanes
    }

    /// Takes up to `L` values. Any other lanes are zero.
    #[inline(always)]
    pub fn padded(values: &[f64]) -> Self {
        match values.first_chunk() {
            Some(&whole) => Self(whole),
            None => Self::from_fn(|lane| values.get(lane).copied().unwrap_or(0.0)),
        }
    }

    /// Starts loading one row of a panel.
    #[inline(always)]
    pub fn prefetch(panel: &[Self], row: usize) {
        let values: &[f64] = bytemuck::cast_slice(panel);
        for line in 0..L.div_ceil(LINE) {
            prefetch_at(values, row * L + line * LINE);
        }
    }

    #[inline(always)]
    pub fn map(self, function: impl Fn(f64) -> f64) -> Self {
        Self::from_fn(|lane| function(self.0[lane]))
    }

    #[inline(always)]
    pub fn zip(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        Self::from_fn(|lane| function(self.0[lane], other.0[lane]))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.map(f64::abs)
    }

    /// Where either is NaN, the result is `other`.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.zip(other, |a, b| if a > b { a } else { b })
    }

    /// Where either is NaN, the result is `other`.
    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.zip(other, |a, b| if a < b { a } else { b })
    }

    /// The exponential of numbers up to zero, to within about one unit in the last place. Below -708
    /// it stays at 3e-308.
    #[inline(always)]
    pub fn exp(self) -> Self {
        let (rest, scale) = self.reduced();
        let mut series = Self::ZERO;
        for coefficient in INVERSE_FACTORIALS.into_iter().rev() {
            series = series * rest + coefficient;
        }
        series * scale
    }

    /// Like [`Self::exp`], for a caller that must wait for the result. It sums the series as a tree,
    /// which has a third of the depth and a slightly larger error.
    #[inline(always)]
    pub fn prompt_exp(self) -> Self {
        let ((x, scale), c) = (self.reduced(), INVERSE_FACTORIALS);
        let x2 = x * x;
        let x4 = x2 * x2;
        let first = (x * c[1] + c[0]) + (x * c[3] + c[2]) * x2;
        let second = (x * c[5] + c[4]) + (x * c[7] + c[6]) * x2;
        let third = (x * c[9] + c[8]) + (x * c[11] + c[10]) * x2;
        ((first + second * x4) + (third + (x * c[13] + c[12]) * x4) * (x4 * x4)) * scale
    }

    /// Returns a small number and a power of two. The exponential is that of one times the other.
    #[inline(always)]
    fn reduced(self) -> (Self, Self) {
        // Adding this leaves the nearest whole number in the lowest bits.
        const ROUNDER: f64 = (3_u64 << 51) as f64;
        // The first part of ln 2 has few enough bits that its multiples are exact.
        const LN_2: (f64, f64) = (0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10);
        let power = Self([-708.0; L]).max(self);
        let shifted = power * std::f64::consts::LOG2_E + ROUNDER;
        let twos = shifted - ROUNDER;
        let rest = power - twos * LN_2.0 - twos * LN_2.1;
        (rest, shifted.map(|twos| f64::from_bits(twos.to_bits().wrapping_add(1023) << 52)))
    }

    /// Divides, but gives zero where the divisor is not positive.
    #[inline(always)]
    pub fn div_or_zero(self, divisor: Self) -> Self {
        (self / divisor)
            .zip(divisor, |quotient, divisor| if divisor > 0.0 { quotient } else { 0.0 })
    }

    #[inline(always)]
    pub fn all(self, holds: impl Fn(f64) -> bool) -> bool {
        self.0.iter().fold(true, |all, &value| all & holds(value))
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self.all(|value| value == 0.0)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $operator:tt),*) => {$(
        impl<const L: usize> $name for Lanes<L> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip(other, |a, b| a $operator b)
            }
        }

        impl<const L: usize> $name<f64> for Lanes<L> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.map(|a| a $operator other)
            }
        }
    )*};
}

operators!(Add add +, Sub sub -, Mul mul *, Div div /);

impl<const L: usize> AddAssign for Lanes<L> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// Numbers that start on a cache line, so that a row of a matrix in them spans as few as it can.
pub struct Aligned {
    store: Vec<f64>,
    start: usize,
    len: usize,
}

impl Aligned {
    pub fn zeroed(height: usize, width: usize) -> Result<Self> {
        let len = height.checked_mul(width).ok_or(Error::OutOfMemory)?;
        let store: Vec<f64> = memory::zeroed(len.saturating_add(LINE))?;
        let start = store.as_ptr().align_offset(CACHE_LINE) % LINE;
        Ok(Self { store, start, len })
    }
}

impl Deref for Aligned {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.store[self.start..][..self.len]
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.store[self.start..][..self.len]
    }
}

/// A dense matrix of `L` columns.
pub struct Panel<const L: usize> {
    store: Aligned,
    len: usize,
}

impl<const L: usize> Panel<L> {
    pub fn zeroed(len: usize) -> Result<Self> {
        Ok(Self { store: Aligned::zeroed(len, L)?, len })
    }

    #[inline(always)]
    pub fn from_fn(len: usize, row: impl Fn(usize) -> Lanes<L>) -> Result<Self> {
        let mut panel = Self::zeroed(len)?;
        for (at, lanes) in panel.iter_mut().enumerate() {
            *lanes = row(at);
        }
        Ok(panel)
    }
}

impl<const L: usize> Deref for Panel<L> {
    type Target = [Lanes<L>];

    #[inline(always)]
    fn deref(&self) -> &[Lanes<L>] {
        bytemuck::cast_slice(&self.store[..self.len * L])
    }
}

impl<const L: usize> DerefMut for Panel<L> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Lanes<L>] {
        bytemuck::cast_slice_mut(&mut self.store[..self.len * L])
    }
}

/// Evaluates `$body` with the constant `$lanes` as the first of the widths that holds `$count`.
macro_rules! with_lanes {
    ($count:expr, [$($width:literal),*], |$lanes:ident| $body:expr) => {
        $(if $count <= $width {
            const $lanes: usize = $width;
            $body
        } else)* {
            unreachable!("callers split their columns into groups that fit")
        }
    };
}
pub(super) use with_lanes;

#[cfg(test)]
mod tests {
    use super::Lanes;

    #[test]
    fn the_exponential_agrees_with_the_standard_one() {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..100_000 {
            let power = -708.0 * random.f64().powi(4);
            assert!((Lanes([power]).exp().0[0] / power.exp() - 1.0).abs() <= 2.0 * f64::EPSILON);
            let prompt = Lanes([power]).prompt_exp().0[0];
            assert!((prompt / power.exp() - 1.0).abs() <= 4.0 * f64::EPSILON);
        }
        let [one, tiny, nan] = Lanes([0.0, f64::NEG_INFINITY, f64::NAN]).exp().0;
        assert!(one == 1.0 && (0.0..1e-307).contains(&tiny) && nan.is_nan());
    }
}
