//! Linear support vector machines with an L2 penalty.
//!
//! Each problem minimises `|w|² / 2 + Σ cost * loss(sign * score)`, where the intercept is the
//! weight of one more, constant, feature. Problems on the same matrix are solved in groups, one in
//! each SIMD lane, and threads take a group each.
//!
//! Coordinate descent on the dual is the quickest method for most text. It crawls on badly scaled
//! rows, so with the squared hinge, Newton's method on the primal then finishes the work.
//! On rows that stay on disk, `windows` runs the same descent. `quasi_newton` needs only sums over
//! the rows, so it serves on a cluster, and finishes the work on disk.

mod averaging;
mod coordinate_descent;
mod group;
mod newton;
mod quasi_newton;
mod row_file;
mod windows;

use std::sync::atomic::AtomicUsize;

use super::lanes::with_lanes;
use super::merged_columns::MergedColumns;
use super::sparse_rows::SparseRows;
use super::{Solution, check_len};
use crate::Result;
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::simd::Simd;
use crate::sparse::{Csr, Number};
use coordinate_descent::InMemory;
use group::Panels;
use newton::Newton;
pub use quasi_newton::StreamedSearch;
pub use row_file::RowFile;
pub use windows::{DiskFit, ScaledOutput};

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
    let (merged, rows) = MergedColumns::new(pool, matrix, problems.len())?;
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
        let panels = Panels::<L>::new(rows, merged, problems, self.cancel)?;
        let group = panels.group(rows, self.settings.bias);
        let mut weights = group.zero_weights()?;
        let descent =
            coordinate_descent::run(self, &mut InMemory::new(self, &group)?, &mut weights)?;
        let mut iterations = descent.iterations;
        if !descent.has_converged {
            descent.late_weights.replace_where_better(self, &group, &mut weights)?;
        }
        if self.settings.is_squared && !descent.has_converged {
            Newton::new(self, &group)?.run(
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
