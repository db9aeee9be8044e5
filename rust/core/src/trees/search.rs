//! What both searches for a node's best cut share: its sums, impurity, and the best cut so far.
//!
//! Ties between cuts are common and rounding decides them, so each formula here keeps
//! scikit-learn's order of operations.

use std::f64::consts::LN_2;
use std::ops::Range;

use super::Settings;
use super::draws::Draw;
use super::node_rows::{Finder, Order};
use super::training_set::Cell;
use crate::Result;
use crate::memory::{self, Scratch};
use crate::parallel::{CancellationCheck, ThreadPool};

/// The weight of some rows, in all and by class.
#[derive(Clone)]
pub struct Sums {
    pub weight: f64,
    pub by_class: Vec<f64>,
}

impl Sums {
    pub fn new(classes: usize) -> Result<Self> {
        Ok(Self { weight: 0.0, by_class: memory::zeroed(classes)? })
    }

    pub fn clear(&mut self) {
        self.weight = 0.0;
        self.by_class.fill(0.0);
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.weight = other.weight;
        self.by_class.copy_from_slice(&other.by_class);
    }
}

/// A tree's settings and its rows' weights.
pub struct Problem<'a> {
    pub settings: Settings,
    pub labels: &'a [u32],
    pub weights: &'a [f64],
    pub least_leaf_weight: f64,
}

impl Problem<'_> {
    /// Adds the rows' weights in order, or takes them away if `sign` is -1.
    #[inline(always)]
    pub fn add(&self, sums: &mut Sums, rows: impl Iterator<Item = u32>, sign: f64) {
        let mut total = sums.weight;
        for row in rows {
            let weight = sign * self.weights[row as usize];
            sums.by_class[self.labels[row as usize] as usize] += weight;
            total += weight;
        }
        sums.weight = total;
    }

    #[inline(always)]
    fn impurity(&self, by_class: impl Iterator<Item = f64>, weight: f64) -> f64 {
        if !self.settings.is_entropy {
            return gini(by_class.fold(0.0, |squares, sum| squares + sum * sum), weight);
        }
        let shares = by_class.filter(|&sum| sum > 0.0).map(|sum| sum / weight);
        shares.fold(0.0, |entropy, share| entropy - share * (share.ln() / LN_2))
    }

    /// Whether values are so close that no cut falls between them.
    #[inline(always)]
    pub fn are_close(&self, low: f32, high: f32) -> bool {
        high <= low + self.settings.least_gap
    }
}

#[inline(always)]
pub fn gini(squares: f64, weight: f64) -> f64 {
    1.0 - squares / (weight * weight)
}

/// The merit of a cut, from the weights and impurities of its sides in either order.
#[inline(always)]
pub fn merit(weights: [f64; 2], impurities: [f64; 2]) -> f64 {
    -weights[1] * impurities[1] - weights[0] * impurities[0]
}

#[inline(always)]
pub fn midpoint(low: f32, high: f32) -> f64 {
    f64::from(low) / 2.0 + f64::from(high) / 2.0
}

/// The node that is being searched.
pub struct Parent {
    pub rows: Range<usize>,
    pub sums: Sums,
    /// The classes that it has. The others add nothing to any sum.
    pub classes: Vec<u32>,
}

impl Parent {
    pub fn new(classes: usize) -> Result<Self> {
        Ok(Self { rows: 0..0, sums: Sums::new(classes)?, classes: memory::with_capacity(classes)? })
    }

    /// Call this once `sums` is set.
    pub fn list_classes(&mut self) {
        let sums = self.sums.by_class.iter().zip(0..);
        self.classes.clear();
        self.classes.extend(sums.filter(|&(&sum, _)| sum != 0.0).map(|(_, class)| class));
    }

    pub fn impurity(&self, problem: &Problem) -> f64 {
        problem.impurity(self.sums.by_class.iter().copied(), self.sums.weight)
    }

    /// The weights and impurities of one side of a cut, and of the other.
    #[inline(always)]
    pub fn sides(&self, problem: &Problem, side: &Sums) -> ([f64; 2], [f64; 2]) {
        let classes = || self.classes.iter().map(|&class| class as usize);
        let one = classes().map(|class| side.by_class[class]);
        let other = classes().map(|class| self.sums.by_class[class] - side.by_class[class]);
        let weights = [side.weight, self.sums.weight - side.weight];
        (weights, [problem.impurity(one, weights[0]), problem.impurity(other, weights[1])])
    }

    #[inline(always)]
    pub fn has_rows_for(&self, problem: &Problem, side_rows: usize) -> bool {
        side_rows.min(self.rows.len() - side_rows) >= problem.settings.least_leaf_rows
    }

    #[inline(always)]
    pub fn has_weight_for(&self, problem: &Problem, side_weight: f64) -> bool {
        let least = problem.least_leaf_weight;
        !(side_weight < least || self.sums.weight - side_weight < least)
    }

    /// The lowest and highest value of a feature, given some cells that include those of its
    /// `stored` cells. Returns `None` if the feature counts as constant.
    #[inline(always)]
    pub fn span(&self, problem: &Problem, cells: &[Cell], stored: usize) -> Option<(f32, f32)> {
        let first = if stored < self.rows.len() { 0.0 } else { cells[0].value };
        let (low, high) = cells.iter().fold((first, first), |(low, high), &Cell { value, .. }| {
            (if value < low { value } else { low }, if value > high { value } else { high })
        });
        (!problem.are_close(low, high)).then_some((low, high))
    }
}

/// Rows whose value of the feature is at most the threshold go left.
#[derive(Clone, Copy)]
pub struct Cut {
    pub feature: u32,
    pub threshold: f64,
    pub merit: f64,
}

impl Cut {
    pub const NONE: Self = Self { feature: u32::MAX, threshold: 0.0, merit: f64::NEG_INFINITY };
}

/// A way to find a node's best cut.
pub trait Search: Sized {
    /// Whether the weights are whole, so that their sums are the same in any order.
    const IS_WHOLE: bool;

    fn new(problem: &Problem, classes: usize) -> Result<Self>;

    /// Forgets the best cut, and turns to another node.
    fn start(&mut self, problem: &Problem, parent: &Parent);

    /// Tries the cuts of a feature, given its one or more cells, and returns whether it varies.
    fn examine(&mut self, at: &mut Site, draw: Draw, cells: &[Cell]) -> Result<bool>;

    /// Does the same for features that are known to vary.
    fn examine_all(
        &mut self,
        at: &mut Site,
        draws: &[Draw],
        cells: &mut Scratch<Cell>,
    ) -> Result<()>;

    fn best(&self) -> Cut;

    /// Moves the rows to their sides of the best cut, sets `left`, and returns where the right side
    /// starts. `is_last` says that no other feature has been drawn since the best.
    fn divide(
        &mut self,
        at: &mut Site,
        cells: &[Cell],
        is_last: bool,
        left: &mut Sums,
    ) -> Result<usize>;
}

/// Where a search is at work.
pub struct Site<'a> {
    pub problem: &'a Problem<'a>,
    pub parent: &'a Parent,
    pub finder: &'a Finder<'a>,
    pub order: &'a mut Order,
    pub pool: &'a ThreadPool<'a>,
    pub cancel: &'a CancellationCheck<'a>,
}

/// Columns are fetched this many features ahead.
pub const FEATURES_AHEAD: usize = 4;
