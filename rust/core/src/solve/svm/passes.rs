//! The passes over the rows that Newton's method needs, for rows in memory and for streamed ones.

use bytemuck::{cast_slice, cast_slice_mut};

use super::group::Group;
use crate::parallel::CancellationCheck;
use crate::solve::StreamedRows;
use crate::solve::lanes::Lanes;
use crate::solve::streamed::Values;
use crate::{Result, memory};

/// Each method reads the rows once. Every slice is a matrix with a column for each problem, and a
/// row either for each of the rows, or for each term and then the constant feature.
pub trait Passes {
    /// A number for each problem. If this is an array, sums in it can stay in registers.
    type Sums: AsMut<[f64]> + Into<Vec<f64>>;

    fn zero_sums(&self) -> Result<Self::Sums>;

    /// The number of problems.
    fn outputs(&self) -> usize;

    fn score(&self, weights: &[f64], scores: &mut [f64]) -> Result<()>;

    /// Adds the rows times their pulls to the first sums, and their squares times their curvatures
    /// to the second. A row with no curvature has no pull.
    fn add_slopes(&self, by_row: [&[f64]; 2], sums: [&mut [f64]; 2]) -> Result<()>;

    /// Adds each row, times its curvature and its score under `direction`, to `product`.
    fn add_curved(&self, curvatures: &[f64], direction: &[f64], product: &mut [f64]) -> Result<()>;
}

pub struct InMemory<'a, const L: usize> {
    pub group: &'a Group<'a, L>,
    pub cancel: &'a CancellationCheck<'a>,
}

impl<const L: usize> Passes for InMemory<'_, L> {
    type Sums = [f64; L];

    #[inline(always)]
    fn zero_sums(&self) -> Result<[f64; L]> {
        Ok([0.0; L])
    }

    #[inline(always)]
    fn outputs(&self) -> usize {
        L
    }

    #[inline(always)]
    fn score(&self, weights: &[f64], scores: &mut [f64]) -> Result<()> {
        let weights = cast_slice(weights);
        for (row, score) in cast_slice_mut(scores).iter_mut().enumerate() {
            *score = self.group.score_in_order(row, weights);
            self.cancel.check(self.group.work(row))?;
        }
        Ok(())
    }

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

pub struct Streamed<'a> {
    pub rows: &'a StreamedRows<'a>,
    pub outputs: usize,
}

impl Passes for Streamed<'_> {
    type Sums = Vec<f64>;

    fn zero_sums(&self) -> Result<Vec<f64>> {
        memory::zeroed(self.outputs)
    }

    fn outputs(&self) -> usize {
        self.outputs
    }

    fn score(&self, weights: &[f64], scores: &mut [f64]) -> Result<()> {
        let outputs = self.outputs;
        self.rows.pass(outputs, |pool, block, places| {
            scores[places].copy_from_slice(&block.scores(pool, weights, outputs)?);
            Ok(())
        })
    }

    fn add_slopes(&self, by_row: [&[f64]; 2], sums: [&mut [f64]; 2]) -> Result<()> {
        let (outputs, [downhill, diagonal]) = (self.outputs, sums);
        self.rows.pass(outputs, |pool, block, places| {
            let [pulls, curvatures] = by_row.map(|factors| (&factors[places.clone()], outputs));
            block.add_rows(pool, Values::Plain, pulls, downhill)?;
            block.add_rows(pool, Values::Squared, curvatures, diagonal)
        })
    }

    fn add_curved(&self, curvatures: &[f64], direction: &[f64], product: &mut [f64]) -> Result<()> {
        let (outputs, values) = (self.outputs, Values::TimesScore(direction));
        self.rows.pass(outputs, |pool, block, places| {
            block.add_rows(pool, values, (&curvatures[places], outputs), product)
        })
    }
}
