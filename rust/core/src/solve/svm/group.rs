//! Problems that are solved together, and the matrix as each of them sees it.

use super::Problem;
use crate::parallel::CancellationCheck;
use crate::solve::lanes::{Lanes, Panel};
use crate::solve::merged_columns::MergedColumns;
use crate::solve::sparse_rows::{CACHED_BYTES, SparseRows};
use crate::sparse::Number;
use crate::{Result, memory};

/// What differs between the problems of a group, with a lane for each.
pub struct Panels<const L: usize> {
    signed_costs: Panel<L>,
    row_scales: Option<Panel<L>>,
    column_scales: Option<Panel<L>>,
}

impl<const L: usize> Panels<L> {
    pub fn new(
        rows: &SparseRows,
        merged: &MergedColumns,
        problems: &[Problem],
        cancel: &CancellationCheck,
    ) -> Result<Self> {
        let by_row = |value: &dyn Fn(&Problem, usize) -> f64| -> Result<Panel<L>> {
            let mut panel = Panel::zeroed(rows.height())?;
            for (row, lanes) in panel.iter_mut().enumerate() {
                *lanes = Lanes::from_fn(|lane| problems.get(lane).map_or(0.0, |p| value(p, row)));
                cancel.check(4 * L)?;
            }
            Ok(panel)
        };
        let signed_costs = by_row(&|problem, row| problem.signed_cost(row))?;
        let row_scales = (problems.iter().any(|problem| problem.row_scales.is_some()))
            .then(|| by_row(&|problem, row| or_one(problem.row_scales, row)))
            .transpose()?;
        let column_scales = (problems.iter().find_map(|problem| problem.term_scales))
            .map(|scales| merged_scales(merged, problems, scales.len(), rows.width, cancel))
            .transpose()?;
        Ok(Self { signed_costs, row_scales, column_scales })
    }

    pub fn group<'a>(&'a self, rows: &'a SparseRows, bias: f64) -> Group<'a, L> {
        let scales = [self.row_scales.as_deref(), self.column_scales.as_deref()];
        Group::new(rows, &self.signed_costs, scales, bias)
    }
}

/// Weights for a group have a row for each column, and a last one for the constant feature.
pub struct Group<'a, const L: usize, V = f64> {
    pub rows: &'a SparseRows<V>,
    /// Each row's cost, which is negative outside the positive class. Spare lanes have zeros.
    pub signed_costs: &'a [Lanes<L>],
    row_scales: Option<&'a [Lanes<L>]>,
    column_scales: Option<&'a [Lanes<L>]>,
    bias: f64,
}

impl<'a, const L: usize, V: Number> Group<'a, L, V> {
    pub fn new(
        rows: &'a SparseRows<V>,
        signed_costs: &'a [Lanes<L>],
        [row_scales, column_scales]: [Option<&'a [Lanes<L>]>; 2],
        bias: f64,
    ) -> Self {
        Self { rows, signed_costs, row_scales, column_scales, bias }
    }

    pub fn zero_weights(&self) -> Result<Panel<L>> {
        Panel::zeroed(self.rows.width + 1)
    }

    /// The work of one [`Self::score`] or [`Self::add`].
    #[inline(always)]
    pub fn work(&self, row: usize) -> usize {
        self.rows.row(row).work() * L.div_ceil(4)
    }

    /// The row's score. It also starts to load what the two `coming` rows will need.
    #[inline(always)]
    pub fn score(&self, row: usize, coming: [usize; 2], weights: &[Lanes<L>]) -> Lanes<L> {
        let (cells, coming) = (self.rows.row(row), coming.map(|row| self.rows.row(row)));
        let sum = match self.column_scales {
            None if L == 1 && size_of_val(weights) <= CACHED_BYTES => {
                cells.dot_ahead(coming, |_| (), |at| weights[at])
            }
            None => cells.dot_ahead(coming, |at| Lanes::prefetch(weights, at), |at| weights[at]),
            Some(scales) => cells.dot_ahead(
                coming,
                |at| [weights, scales].into_iter().for_each(|panel| Lanes::prefetch(panel, at)),
                |at| weights[at] * scales[at],
            ),
        };
        self.scaled(row, sum) + weights[self.rows.width] * self.bias
    }

    /// Like [`Self::score`], when the rows are visited in order.
    #[inline(always)]
    pub fn score_in_order(&self, row: usize, weights: &[Lanes<L>]) -> Lanes<L> {
        self.score(row, [1, 2].map(|ahead| (row + ahead).min(self.rows.height() - 1)), weights)
    }

    /// Adds a multiple of the row to the weights.
    #[inline(always)]
    pub fn add(&self, row: usize, factor: Lanes<L>, weights: &mut [Lanes<L>]) {
        weights[self.rows.width] += factor * self.bias;
        self.add_terms(row, factor, weights);
    }

    /// Like [`Self::add`], without the constant feature.
    #[inline(always)]
    pub fn add_terms(&self, row: usize, factor: Lanes<L>, weights: &mut [Lanes<L>]) {
        let (cells, factor) = (self.rows.row(row), self.scaled(row, factor));
        match self.column_scales {
            None => cells.add_to(weights, |_| factor),
            Some(scales) => cells.add_to(weights, |column| factor * scales[column]),
        }
    }

    /// Adds a multiple of the squares of the row's values to `sums`.
    #[inline(always)]
    pub fn add_squares(&self, row: usize, factor: Lanes<L>, sums: &mut [Lanes<L>]) {
        sums[self.rows.width] += factor * (self.bias * self.bias);
        let (cells, scales) = (self.rows.row(row), self.column_scales);
        let factor = self.scaled(row, self.scaled(row, factor));
        for (&column, &value) in cells.columns.iter().zip(cells.values) {
            let value =
                scales.map_or(Lanes::ONE, |scales| scales[column as usize]) * value.to_f64();
            sums[column as usize] += factor * value * value;
        }
    }

    /// The row's squared length, without the constant. `zeros` is used to add up any repeats of a
    /// column, and is left as it was.
    #[inline(always)]
    pub fn squared_length(&self, row: usize, zeros: &mut [f64]) -> Lanes<L> {
        let (cells, scales) = (self.rows.row(row), self.column_scales);
        let may_repeat = self.rows.may_repeat;
        if may_repeat {
            cells.add_to(bytemuck::cast_slice_mut(zeros), |_| Lanes::<1>::ONE);
        }
        let squares = cells.columns.iter().zip(cells.values).map(|(&column, &value)| {
            let total = if may_repeat {
                std::mem::take(&mut zeros[column as usize])
            } else {
                value.to_f64()
            };
            (column as usize, total * total)
        });
        let mut sum = Lanes::ZERO;
        match scales {
            None if !may_repeat => sum = Lanes([cells.squared_length(); L]),
            None => sum = Lanes([squares.map(|(_, square)| square).sum(); L]),
            Some(scales) => {
                for (column, square) in squares {
                    sum += scales[column] * scales[column] * square;
                }
            }
        }
        self.scaled(row, self.scaled(row, sum))
    }

    #[inline(always)]
    fn scaled(&self, row: usize, value: Lanes<L>) -> Lanes<L> {
        match self.row_scales {
            None => value,
            Some(scales) => value * scales[row],
        }
    }

    /// The first `count` lanes' weights, divided by their columns' scales, and their intercepts.
    pub fn unscaled(&self, weights: &[Lanes<L>], count: usize) -> Result<(Vec<f64>, Vec<f64>)> {
        let mut unscaled = memory::with_capacity(self.rows.width * count)?;
        let scales = self.column_scales;
        for (column, &lanes) in weights[..self.rows.width].iter().enumerate() {
            let lanes = scales.map_or(lanes, |scales| lanes.div_or_zero(scales[column]));
            unscaled.extend_from_slice(&lanes.0[..count]);
        }
        Ok((unscaled, (weights[self.rows.width] * self.bias).0[..count].to_vec()))
    }
}

fn or_one(values: Option<&[f64]>, at: usize) -> f64 {
    values.map_or(1.0, |values| values[at])
}

/// The scale of a merged column is the root mean square of its terms' scales, by their shares.
fn merged_scales<const L: usize>(
    merged: &MergedColumns,
    problems: &[Problem],
    terms: usize,
    width: usize,
    cancel: &CancellationCheck,
) -> Result<Panel<L>> {
    let mut squares = Panel::zeroed(width)?;
    for term in 0..terms {
        let Some((column, share)) = merged.target(term) else { continue };
        let scale =
            |lane| problems.get(lane).map_or(0.0, |p: &Problem| or_one(p.term_scales, term));
        let scales = Lanes::from_fn(scale) * share;
        squares[column] += scales * scales;
        cancel.check(4 * L)?;
    }
    squares.iter_mut().for_each(|lanes| *lanes = lanes.map(f64::sqrt));
    Ok(squares)
}
