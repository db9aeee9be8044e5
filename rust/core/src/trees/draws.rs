//! The random choices of a tree, made as scikit-learn makes them.

use std::hint::select_unpredictable;

use crate::{Result, memory};

const LARGEST: u32 = i32::MAX as u32;

/// Marsaglia's 32-bit xorshift generator, without its top bit.
#[derive(Clone, Copy)]
pub struct Random(u32);

impl Random {
    #[inline(always)]
    fn next(&mut self) -> u32 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 17;
        self.0 ^= self.0 << 5;
        self.0 & LARGEST
    }

    /// A threshold from `low` up to, but not at, `high`.
    #[inline]
    pub fn threshold(&mut self, low: f32, high: f32) -> f64 {
        let (low, high) = (f64::from(low), f64::from(high));
        let threshold = (high - low) * f64::from(self.next()) / f64::from(LARGEST) + low;
        if threshold == high { low } else { threshold }
    }
}

/// The features, in an order that each node shuffles further.
///
/// Those that are constant in a node gather at the front, where its descendants leave them. They
/// can be drawn again and then count as draws, but only their number matters.
pub struct Deck {
    features: Vec<u32>,
    random: Random,
}

pub struct Dealt {
    /// The number of features that are now known to be constant.
    pub constants: usize,
    pub draws: usize,
    /// The last feature drawn that was not already known to be constant.
    pub last: u32,
}

impl Deck {
    pub fn new(width: usize, seed: u32) -> Result<Self> {
        Ok(Self { features: memory::collect(0..width as u32)?, random: Random(seed.max(1)) })
    }

    /// Draws `wanted` features without replacement, and then more until one varies.
    ///
    /// `examine` says whether a feature varies in the node. It is spared those for which the cheap
    /// test `may_vary` fails.
    #[inline(always)]
    pub fn deal(
        &mut self,
        constants: usize,
        wanted: usize,
        may_vary: impl Fn(u32) -> bool,
        mut examine: impl FnMut(u32, &mut Random) -> Result<bool>,
    ) -> Result<Dealt> {
        let (features, mut random) = (&mut self.features[..], self.random);
        let width = features.len();
        // The features from `low` to `high` are yet to be drawn, as are `known` of the constants.
        let (mut low, mut high, mut known) = (constants, width, constants);
        let (mut left, mut stop, mut last) = (width, 0, 0);
        while low < high && left > stop {
            let drawn = (random.next() % left as u32) as usize;
            left -= 1;
            // No branch could predict this. A known constant swaps `low` with itself instead.
            let is_new = drawn >= known;
            let at = low + drawn.saturating_sub(known);
            known -= usize::from(!is_new);
            let feature = features[at];
            last = select_unpredictable(is_new, feature, last);
            if is_new & may_vary(feature) {
                // Lending a copy lets the generator stay in a register.
                let mut lent = random;
                let varies = examine(feature, &mut lent)?;
                random = lent;
                if varies {
                    high -= 1;
                    features.swap(at, high);
                    stop = width.saturating_sub(wanted);
                    continue;
                }
            }
            features[at] = features[low];
            features[low] = feature;
            low += usize::from(is_new);
        }
        self.random = random;
        Ok(Dealt { constants: low, draws: width - left, last })
    }
}
