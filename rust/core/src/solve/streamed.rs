//! Fitting on rows that the solver never holds: they are on disk, or on other machines.
//!
//! A [`Search`] asks for sums at some weights. The host has each [`Block`] of rows add its part,
//! and hands back the totals. Weights and gradients are laid out terms by outputs, with the
//! intercepts as one more term.

use super::logistic::{Ending, Outcome, binomial, multinomial};
use super::{Solution, check_len};
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::sparse::{Csr, Number};
use crate::{Error, Result, memory};

/// A block's rows are cut into at most this many parts, each with sums of its own.
const MOST_PARTS: usize = 8;
/// Adding and subtracting this rounds a number to a multiple of 2⁻⁴⁸. Sums of those are exact up to
/// 32, so a mean gradient does not depend on which machine added which blocks.
const ROUNDER: f64 = 24.0;

/// The classes of each row. A row may have any number of them.
#[derive(Clone, Copy)]
pub struct Labels<'a> {
    offsets: &'a [i64],
    classes: &'a [u32],
    /// A row's costs are multiplied by the weight of its first class, if that has one.
    weights: &'a [f64],
}

impl<'a> Labels<'a> {
    pub fn new(
        offsets: &'a [i64],
        classes: &'a [u32],
        weights: &'a [f64],
        height: usize,
    ) -> Result<Self> {
        check_len("offsets of labels", Some(offsets), height + 1)?;
        if offsets[0] != 0 || !offsets.is_sorted() || offsets[height] as usize > classes.len() {
            return Err(Error::invalid("The labels do not fit their offsets."));
        }
        Ok(Self { offsets, classes, weights })
    }

    pub(super) fn weight(&self, row: usize) -> f64 {
        self.of(row).first().and_then(|&class| self.weights.get(class as usize)).map_or(1.0, |&w| w)
    }

    pub(super) fn of(&self, row: usize) -> &'a [u32] {
        &self.classes[self.offsets[row] as usize..self.offsets[row + 1] as usize]
    }
}

/// One class, set against the rest.
#[derive(Clone, Copy)]
pub struct Output {
    pub positive: u32,
    /// The cost of an error on a row of the other classes, and on a row of this one.
    pub costs: [f64; 2],
}

impl Output {
    /// The row's cost, which is negative outside the positive class.
    #[inline(always)]
    pub(super) fn signed_cost(&self, classes: &[u32]) -> f64 {
        if classes.contains(&self.positive) { self.costs[1] } else { -self.costs[0] }
    }
}

/// What a pass over the rows finds for each output.
#[derive(Clone, Copy, PartialEq)]
pub enum Sum {
    /// The loss, which goes to the first output, and its gradient.
    Multinomial,
    Logistic,
    /// Only the gradient.
    SquaredHinge,
    /// In place of a gradient, the rows' values times the squared hinge's curvature, or their squares.
    CurvedValues,
    CurvedSquares,
    /// Only the largest magnitude of any row's score.
    LargestScore,
}

/// Consecutive rows. They have a column only for each term that they use, so their weights are few.
pub struct Block<'a, T> {
    pub matrix: Csr<'a, T>,
    /// The term of each column.
    pub terms: &'a [u32],
    pub labels: Labels<'a>,
}

impl<T: Number> Block<'_, T> {
    /// Adds the rows' part to `gradient`, and returns their value for each output.
    pub fn add_sums(
        &self,
        pool: &ThreadPool,
        (sum, outputs): (Sum, &[Output]),
        weights: &[f64],
        gradient: &mut [f64],
    ) -> Result<Vec<f64>> {
        let (matrix, count, simd) = (&self.matrix, outputs.len(), pool.simd);
        check_len("terms", Some(self.terms), matrix.width())?;
        check_len("gradients", Some(&*gradient), weights.len())?;
        let constant = weights.len().checked_div(count).and_then(|terms| terms.checked_sub(1));
        let constant = constant.filter(|&last| self.terms.iter().all(|&t| (t as usize) < last));
        let constant =
            constant.ok_or_else(|| Error::invalid("The weights do not fit the block."))?;
        let places = || self.terms.iter().map(|&term| term as usize).chain([constant]);
        let mut own = memory::with_capacity((self.terms.len() + 1).saturating_mul(count))?;
        places().for_each(|term| own.extend(weights[term * count..][..count].iter().copied()));

        let parts = (matrix.columns().len() / (8 * matrix.width() + 8)).clamp(2, MOST_PARTS) & !1;
        let threads = pool.threads_for(matrix.columns().len().saturating_mul(2 * count));
        let all = pool.map(threads, 0..parts, |part, cancel| {
            let rows = matrix.height() * part / parts..matrix.height() * (part + 1) / parts;
            simd.run(
                #[inline(always)]
                // With a number of outputs that the compiler knows, the inner loops vanish.
                || match outputs {
                    [_] => self.sums(rows, sum, &outputs[..1], &own, &mut [0.0], cancel),
                    _ => self.sums(rows, sum, outputs, &own, &mut memory::zeroed(count)?, cancel),
                },
            )
        })?;
        for (column, term) in places().enumerate().filter(|_| sum != Sum::LargestScore) {
            for output in 0..count {
                let total: f64 = all.iter().map(|(sums, _)| sums[column * count + output]).sum();
                gradient[term * count + output] += (total + ROUNDER) - ROUNDER;
            }
        }
        let join = |a: f64, b: f64| if sum == Sum::LargestScore { a.max(b) } else { a + b };
        memory::collect((0..count).map(|at| all.iter().map(|part| part.1[at]).fold(0.0, join)))
    }

    /// Returns the gradient in the block's own columns, and the values.
    #[inline(always)]
    fn sums(
        &self,
        rows: std::ops::Range<usize>,
        sum: Sum,
        outputs: &[Output],
        weights: &[f64],
        scores: &mut [f64],
        cancel: &CancellationCheck,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let (count, last) = (scores.len(), weights.len() - scores.len());
        let mut gradient: Vec<f64> = memory::zeroed(weights.len())?;
        let mut values: Vec<[f64; 2]> = memory::zeroed(count)?;
        for row in rows {
            let (columns, cells) = self.matrix.row(row);
            scores.copy_from_slice(&weights[last..]);
            if let [score] = scores {
                *score += dot(columns, cells, weights);
            } else {
                for (&column, cell) in columns.iter().zip(cells) {
                    add(scores, &weights[column as usize * count..][..count], cell.to_f64());
                }
            }
            to_slopes(
                sum,
                outputs,
                (self.labels.of(row), self.labels.weight(row)),
                scores,
                &mut values,
            )?;
            if scores.iter().any(|&slope| slope != 0.0) {
                for (&column, cell) in columns.iter().zip(cells) {
                    let value = cell.to_f64();
                    let value = if sum == Sum::CurvedSquares { value * value } else { value };
                    add(&mut gradient[column as usize * count..][..count], scores, value);
                }
                add(&mut gradient[last..], scores, 1.0);
            }
            cancel.check(4 + 2 * columns.len() * count)?;
        }
        Ok((gradient, memory::collect(values.iter().map(|&[value, _]| value))?))
    }
}

/// With four sums, an addition need not wait for the one before it.
#[inline(always)]
fn dot<T: Number>(columns: &[u32], cells: &[T], weights: &[f64]) -> f64 {
    let ((columns, last_columns), (cells, last)) =
        (columns.as_chunks::<4>(), cells.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (columns, cells) in columns.iter().zip(cells) {
        (0..4).for_each(|at| sums[at] += weights[columns[at] as usize] * cells[at].to_f64());
    }
    let rest =
        last_columns.iter().zip(last).map(|(&at, cell)| weights[at as usize] * cell.to_f64());
    rest.chain(sums).sum()
}

#[inline(always)]
fn add(sums: &mut [f64], values: &[f64], factor: f64) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

/// Replaces a row's scores by the slopes of its loss. Each value comes with the bits that it lost.
#[inline(always)]
fn to_slopes(
    sum: Sum,
    outputs: &[Output],
    (classes, weight): (&[u32], f64),
    scores: &mut [f64],
    values: &mut [[f64; 2]],
) -> Result<()> {
    // Convergence is judged by the last few bits of the loss, so the sum is Kahan's.
    let add_loss = |[total, lost_bits]: &mut [f64; 2], loss: f64| {
        let (before, term) = (*total, loss - *lost_bits);
        *total += term;
        *lost_bits = (*total - before) - term;
    };
    if sum == Sum::Multinomial {
        let class = classes.first().map(|&class| class as usize).filter(|&at| at < outputs.len());
        let class = class.ok_or_else(|| Error::invalid("A row has no class."))?;
        let cost = weight * outputs[class].costs[1];
        add_loss(&mut values[0], cost * multinomial(scores, class));
        scores.iter_mut().for_each(|slope| *slope *= cost);
        return Ok(());
    }
    for ((score, output), value) in scores.iter_mut().zip(outputs).zip(values) {
        let cost = weight * output.signed_cost(classes);
        if sum == Sum::Logistic {
            add_loss(value, cost.abs() * binomial(score, cost.is_sign_positive().into()));
            *score *= cost.abs();
        } else if sum == Sum::SquaredHinge {
            *score = -2.0 * cost * (1.0 - 1f64.copysign(cost) * *score).max(0.0);
        } else if sum != Sum::LargestScore {
            *score = if 1f64.copysign(cost) * *score < 1.0 { 2.0 * cost.abs() } else { 0.0 };
        } else {
            (value[0], *score) = (value[0].max(score.abs().min(f64::INFINITY)), 0.0);
        }
    }
    Ok(())
}

/// A way to the minimum of several problems, which share each pass over the rows.
pub trait Search: Send + Sync {
    /// What to sum next, and under which weights. None once every problem has ended.
    fn request(&mut self, pool: &ThreadPool) -> Result<Option<(Sum, Vec<f64>)>>;

    /// Takes the totals for the last request.
    fn answer(&mut self, pool: &ThreadPool, values: &[f64], gradient: &[f64]) -> Result<()>;

    /// An estimate, from 0 to 1.
    fn share_done(&self) -> f64;

    fn solution(&self) -> Result<Solution<Outcome>>;
}

/// How far an error has come from `first` to `goal`, if it falls by the same factor in each pass.
pub(super) fn share_done(first: f64, now: f64, goal: f64) -> f64 {
    if now <= goal { 1.0 } else { ((first / now).ln() / (first / goal).ln()).max(0.0) }
}

/// Puts matrices of `height` rows side by side.
pub(super) fn side_by_side(parts: &[impl AsRef<[f64]>], height: usize) -> Result<Vec<f64>> {
    let mut all = memory::with_capacity(parts.iter().map(|part| part.as_ref().len()).sum())?;
    for row in 0..height {
        for part in parts.iter().map(AsRef::as_ref) {
            all.extend(part[row * (part.len() / height)..][..part.len() / height].iter().copied());
        }
    }
    Ok(all)
}

/// Joins the problems' weights, each of which ends with its intercepts.
pub(super) fn solution_of(
    parts: &[impl AsRef<[f64]>],
    width: usize,
    outcomes: impl Iterator<Item = (usize, Option<Ending>)>,
) -> Result<Solution<Outcome>> {
    let mut weights = side_by_side(parts, width + 1)?;
    let intercepts = weights.split_off(weights.len() / (width + 1) * width);
    let outcome = |(iterations, ending): (_, Option<_>)| Outcome {
        iterations,
        ending: ending.unwrap_or(Ending::IterationLimit),
    };
    Ok(Solution { weights, intercepts, outcomes: outcomes.map(outcome).collect() })
}

/// Runs a search on rows of one class each, cut into blocks that number their terms backwards.
#[cfg(test)]
pub(super) fn run_search(
    pool: &ThreadPool,
    search: &mut dyn Search,
    (rows, width): (&[crate::testing::Row], usize),
    (classes, outputs): (&[i32], &[Output]),
) -> Solution<Outcome> {
    let flip = |row: &Vec<(usize, f64)>| row.iter().map(|&(at, x)| (width - 1 - at, x)).collect();
    let block = |rows: &[_]| crate::testing::matrix(&Vec::from_iter(rows.iter().map(flip)), width);
    let blocks = Vec::from_iter(rows.chunks(170).map(block));
    let (terms, offsets) = (&Vec::from_iter((0..width as u32).rev()), Vec::from_iter(0..=170));
    while let Some((sum, weights)) = search.request(pool).unwrap() {
        let (mut values, mut gradient) = (vec![0.0; outputs.len()], vec![0.0; weights.len()]);
        for (block, classes) in blocks.iter().zip(classes.chunks(170)) {
            let (matrix, height) = (block.view(), classes.len());
            let labels =
                Labels::new(&offsets[..=height], bytemuck::cast_slice(classes), &[], height);
            let block = Block { matrix, terms, labels: labels.unwrap() };
            let own = block.add_sums(pool, (sum, outputs), &weights, &mut gradient).unwrap();
            add(&mut values, &own, 1.0);
        }
        search.answer(pool, &values, &gradient).unwrap();
    }
    search.solution().unwrap()
}
