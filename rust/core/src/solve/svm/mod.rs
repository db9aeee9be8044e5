//! Linear support vector machines with an L2 penalty.
//!
//! Each problem minimises `|w|² / 2 + Σ cost * loss(sign * score)`, where the intercept is the
//! weight of one more, constant, feature. Problems on the same matrix are solved in groups, one in
//! each SIMD lane, and threads take a group each.
//!
//! Coordinate descent on the dual is the quickest method for most text. It crawls on badly scaled
//! rows, so with the squared hinge, Newton's method on the primal then finishes the work.
//! Newton's method needs no random order of rows, so it alone solves problems on streamed rows.

mod averaging;
mod coordinate_descent;
mod group;
mod newton;
mod passes;

use std::sync::atomic::AtomicUsize;

use super::lanes::{Aligned, with_lanes};
use super::merged_columns::MergedColumns;
use super::sparse_rows::SparseRows;
use super::{Solution, StreamedRows, check_len};
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::simd::Simd;
use crate::sparse::{Csr, Number};
use crate::{Error, Result, memory};
use group::Group;
use newton::{Newton, Patience};
use passes::{InMemory, Streamed};

const MOST_LANES: usize = 16;

/// One class against the rest.
pub struct Problem<'a> {
    /// Each row's class.
    pub labels: &'a [i32],
    pub positive: i32,
    /// The cost of an error on a row of the other classes, and on a row of the positive class.
    pub costs: [f64; 2],
    /// These multiply the costs. A row whose cost is zero is left out.
    pub row_weights: Option<&'a [f64]>,
    /// This problem sees each value of the matrix multiplied by its row's and its term's scale.
    pub row_scales: Option<&'a [f64]>,
    pub term_scales: Option<&'a [f64]>,
}

impl Problem<'_> {
    /// The row's cost, which is negative outside the positive class.
    fn signed_cost(&self, row: usize) -> f64 {
        let [negative, positive] = self.costs;
        let cost = if self.labels[row] == self.positive { positive } else { -negative };
        cost * self.row_weights.map_or(1.0, |weights| weights[row])
    }
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub is_squared: bool,
    /// The value of the constant feature. With zero, there is no intercept.
    pub bias: f64,
    /// The spread that the dual's projected gradient may have, in units of the scores.
    pub tolerance: f64,
    /// The limit on passes of coordinate descent and Newton steps together.
    pub most_iterations: usize,
    /// With the squared hinge, the limit on passes of coordinate descent.
    pub most_passes: usize,
    /// Seeds the order in which rows are visited.
    pub seed: u64,
}

/// What one thread needs to solve a group.
struct Worker<'a> {
    settings: Settings,
    simd: Simd,
    cancel: &'a CancellationCheck<'a>,
    iterations_done: &'a AtomicUsize,
}

/// Solves the problems. Each outcome is a number of iterations, which is `most_iterations` if the
/// problem may not have converged. A problem's weights apply to the matrix as it sees it.
pub fn solve<T: Number>(
    pool: &ThreadPool,
    matrix: &Csr<T>,
    problems: &[Problem],
    settings: Settings,
    iterations_done: &AtomicUsize,
) -> Result<Solution<usize>> {
    for problem in problems {
        check_len("labels", Some(problem.labels), matrix.height())?;
        check_len("row weights", problem.row_weights, matrix.height())?;
        check_len("row scales", problem.row_scales, matrix.height())?;
        check_len("term scales", problem.term_scales, matrix.width())?;
    }
    let (merged, rows) = MergedColumns::new(pool, matrix)?;
    let groups = problems.chunks(group_size(problems.len()));
    let (threads, simd) = (pool.threads_for(rows.size().saturating_mul(32)), pool.simd);
    let solved = pool.map(threads, groups, |problems, cancel| {
        let worker = Worker { settings, simd, cancel, iterations_done };
        with_lanes!(problems.len(), [1, 2, 4, 8, 12, 16], |L| {
            worker.solve::<L>(&rows, &merged, problems)
        })
    })?;
    drop(rows);

    let mut solution = merged.expand(pool, solved)?;
    if problems.iter().any(|problem| problem.term_scales.is_some()) {
        let cancel = pool.cancellation_check();
        for (term, weights) in solution.weights.chunks_exact_mut(problems.len()).enumerate() {
            for (weight, problem) in weights.iter_mut().zip(problems) {
                *weight *= problem.term_scales.map_or(1.0, |scales| scales[term]);
            }
            cancel.check(problems.len())?;
        }
    }
    Ok(solution)
}

/// Like [`solve`], for the squared hinge with a bias of one, and without scales.
pub fn solve_streamed(
    pool: &ThreadPool,
    rows: &StreamedRows,
    problems: &[Problem],
    settings: Settings,
    iterations_done: &AtomicUsize,
) -> Result<Solution<usize>> {
    let has_scales = problems.iter().any(|p| p.row_scales.or(p.term_scales).is_some());
    if problems.is_empty() || has_scales || !settings.is_squared || settings.bias != 1.0 {
        return Err(Error::invalid("These problems cannot be solved on streamed rows."));
    }
    let (outputs, cancel) = (problems.len(), &pool.cancellation_check());
    let mut signed_costs = Aligned::zeroed(rows.height, outputs)?;
    for (output, problem) in problems.iter().enumerate() {
        check_len("labels", Some(problem.labels), rows.height)?;
        check_len("row weights", problem.row_weights, rows.height)?;
        for (row, costs) in signed_costs.chunks_exact_mut(outputs).enumerate() {
            costs[output] = problem.signed_cost(row);
        }
        cancel.check(4 * rows.height)?;
    }
    let worker = Worker { settings, simd: pool.simd, cancel, iterations_done };
    let mut weights = memory::zeroed(rows.width.saturating_add(1).saturating_mul(outputs))?;
    let mut outcomes = memory::filled(outputs, settings.most_iterations)?;
    let passes = Streamed { rows, outputs };
    Newton::new(&worker, passes, &signed_costs, Patience::STREAMED)?.run(
        &mut weights,
        0,
        &mut outcomes,
    )?;
    let intercepts = weights.split_off(rows.width * outputs);
    Ok(Solution { weights, intercepts, outcomes })
}

/// A group stops when its last problem converges, so its size must not depend on the threads. An
/// even number of groups keeps two threads busy.
fn group_size(problems: usize) -> usize {
    let groups = if problems <= 2 { 1 } else { problems.div_ceil(MOST_LANES).next_multiple_of(2) };
    problems.div_ceil(groups).max(1)
}

impl Worker<'_> {
    /// Returns the weights of the merged columns, divided by those columns' scales.
    fn solve<const L: usize>(
        &self,
        rows: &SparseRows,
        merged: &MergedColumns,
        problems: &[Problem],
    ) -> Result<Solution<usize>> {
        let group = Group::<L>::new(rows, merged, problems, self.settings.bias, self.cancel)?;
        let mut weights = group.zero_weights()?;
        let descent = coordinate_descent::run(self, &group, &mut weights)?;
        let mut iterations = descent.iterations;
        if self.settings.is_squared && !descent.has_converged {
            let passes = InMemory { group: &group, cancel: self.cancel };
            let signed_costs = bytemuck::cast_slice(&group.signed_costs);
            Newton::new(self, passes, signed_costs, Patience::IN_MEMORY)?.run(
                bytemuck::cast_slice_mut(&mut weights),
                descent.passes,
                &mut iterations,
            )?;
        }
        let (weights, intercepts) = group.unscaled(&weights, problems.len())?;
        Ok(Solution { weights, intercepts, outcomes: iterations[..problems.len()].to_vec() })
    }
}

#[cfg(test)]
mod tests;
