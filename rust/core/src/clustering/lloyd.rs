//! Lloyd's algorithm: each row joins its nearest centre, and each centre moves to its rows' mean.

use std::cmp::Reverse;
use std::mem::replace;

use super::centres::{Centre, Centres, Moved, Sums};
use super::estimate::Estimate;
use crate::parallel::{CancellationCheck, Padded, ThreadPool, per_thread};
use crate::simd::prefetch;
use crate::sparse::{Csr, Float, row_product};
use crate::{Error, Result, memory};

/// scikit-learn deals rows to its threads in chunks of this many.
const CHUNK: usize = 256;
/// Going back from estimates to exact centres costs about what this many estimated steps save.
const COST_OF_DOUBT: usize = 2;

pub struct Lloyd<'a, T> {
    pub rows: Csr<'a, T>,
    pub weights: &'a [T],
    /// With no steps, the rows only join the given centres.
    pub most_steps: usize,
    /// The fit ends when the centres' squared shifts add up to no more than this.
    pub tolerance: f64,
    /// The number of scikit-learn's threads. Each sums a run of rows, and those sums are then
    /// added, which affects their rounding.
    pub runs: usize,
}

pub struct Clusters<T> {
    pub labels: Vec<i32>,
    /// A row-major matrix, which is empty if no step was taken.
    pub centres: Vec<T>,
    /// The centres' squared norms, by which the host can check that its own have the same bits.
    pub squares: Vec<T>,
    pub steps: usize,
}

struct Progress {
    /// The labels before the latest step.
    previous: Vec<i32>,
    labels: Vec<i32>,
    steps: usize,
    /// Estimates are given up once they have cost more than they saved, as when rows always tie.
    credit: usize,
    largest_square: Option<f64>,
}

impl<T: Float> Lloyd<'_, T> {
    /// `start` is a row-major matrix of centres. A step that leaves a cluster without weight is
    /// given to `host_step`, which takes such a matrix to the next one: the host's way of breaking
    /// ties decides which row fills that cluster.
    pub fn fit(
        &self,
        pool: &ThreadPool,
        start: &[T],
        host_step: impl Fn(Vec<T>) -> Result<Vec<T>>,
    ) -> Result<Clusters<T>> {
        let (height, width) = (self.rows.height(), self.rows.width());
        let count = start.len().checked_div(width).unwrap_or(0);
        if count == 0 || count.max(height) > i32::MAX as usize || self.weights.len() != height {
            return Err(Error::invalid("The centres or the weights do not fit the rows."));
        }
        let mut centres = Centres::at_origin(pool, count, width)?;
        centres.move_to_dense(pool, start)?;
        let threads = pool.threads_for(2 * self.rows.columns().len()).min(count);
        let mut sums = per_thread(threads, || Ok([Sums::new(width)?, Sums::new(width)?]))?;
        let (previous, labels) = (Vec::new(), self.nearest_exactly(pool, &centres)?);
        // In single precision, rounding could change nearly every step.
        let credit = if size_of::<T>() < size_of::<f64>() { 0 } else { 3 * COST_OF_DOUBT };
        let mut run = Progress { previous, labels, steps: 0, credit, largest_square: None };
        // Whether the centres are the means of the previous labels.
        let mut are_means = false;
        while run.steps < self.most_steps {
            if are_means && run.credit > 0 && self.is_worth_estimating(&run) {
                let averaged = memory::collect(run.previous.iter().copied())?;
                self.step_by_estimates(pool, &mut centres, &mut run)?;
                centres.restore_table(pool)?;
                let moved = self.means(pool, Some(&averaged), &run.previous, count, &mut sums)?;
                centres.move_to(pool, moved.ok_or(Error::invalid("A cluster has no weight."))?)?;
            }
            run.steps += 1;
            let averaged = are_means.then_some(&run.previous[..]);
            let moved = self.means(pool, averaged, &run.labels, count, &mut sums)?;
            are_means = moved.is_some();
            let shift = match moved {
                Some(moved) => centres.move_to(pool, moved)?,
                None => centres.move_to_dense(pool, &host_step(centres.to_dense(pool)?)?)?,
            };
            if run.previous == run.labels {
                break;
            }
            run.previous = replace(&mut run.labels, self.nearest_exactly(pool, &centres)?);
            if shift <= self.tolerance {
                break;
            }
        }
        let Progress { labels, steps, .. } = run;
        let dense = if steps == 0 { Vec::new() } else { centres.to_dense(pool)? };
        Ok(Clusters { labels, centres: dense, squares: centres.squares()?, steps })
    }

    /// Whether few rows have moved, and the next step is not known to be the last.
    fn is_worth_estimating(&self, run: &Progress) -> bool {
        let moved = run.previous.iter().zip(&run.labels).filter(|(old, new)| old != new).count();
        run.steps + 1 < self.most_steps && (1..=run.labels.len() / 8).contains(&moved)
    }

    /// Takes steps for as long as estimates settle them. That spoils the centres' table.
    fn step_by_estimates(
        &self,
        pool: &ThreadPool,
        centres: &mut Centres<T>,
        run: &mut Progress,
    ) -> Result<()> {
        let largest = run.largest_square.map_or_else(|| self.largest_square(pool), Ok)?;
        run.largest_square = Some(largest);
        let (problem, cancel) = ((self.rows, self.weights), pool.cancellation_check());
        let mut estimate = Estimate::new(problem, &run.previous, &centres.squares()?, largest)?;
        while self.is_worth_estimating(run) {
            let shift =
                estimate.follow(centres.table_mut(), [&run.previous, &run.labels], &cancel)?;
            if shift.is_none_or(|shift| shift <= self.tolerance) {
                break;
            }
            let (labels, lead) =
                self.nearest(pool, centres.table(), &estimate.squares_and_scales()?)?;
            if lead <= estimate.slack() {
                break;
            }
            run.previous = replace(&mut run.labels, labels);
            (run.steps, run.credit) = (run.steps + 1, run.credit + 1);
        }
        run.credit = run.credit.saturating_sub(COST_OF_DOUBT);
        Ok(())
    }

    fn largest_square(&self, pool: &ThreadPool) -> Result<f64> {
        let square = |row| self.rows.row(row).1.iter().map(|value| value.to_f64().powi(2)).sum();
        let (ranges, threads) = self.rows.ranges(pool, 1, 1);
        let largest =
            pool.map(threads, ranges, |rows, _| Ok(rows.map(square).fold(0.0, f64::max)))?;
        Ok(largest.into_iter().fold(0.0, f64::max))
    }

    fn nearest_exactly(&self, pool: &ThreadPool, centres: &Centres<T>) -> Result<Vec<i32>> {
        let unscaled = centres.squares()?.into_iter().map(|square| (square, T::from_count(1)));
        Ok(self.nearest(pool, centres.table(), &memory::collect(unscaled)?)?.0)
    }

    /// Each row's nearest centre, or the first of those that tie, and the least lead that any has
    /// over the next nearest. `centres` has a squared norm and a factor for each column of `table`.
    fn nearest(
        &self,
        pool: &ThreadPool,
        table: &[T],
        centres: &[(T, T)],
    ) -> Result<(Vec<i32>, f64)> {
        let (rows, simd, far) = (&self.rows, pool.simd, T::from_f64(f64::INFINITY));
        let mut labels = memory::zeroed(rows.height())?;
        let (ranges, threads) = rows.ranges(pool, 1 + centres.len() / 8, centres.len());
        let pieces = memory::split(&mut labels, ranges.iter().map(|range| range.len()));
        let leads =
            pool.map(threads, ranges.iter().cloned().zip(pieces), |(range, labels), _| {
                let (mut products, mut lead) = (memory::zeroed(centres.len())?, f64::INFINITY);
                simd.run(
                    #[inline(always)]
                    || {
                        for (row, label) in range.zip(labels) {
                            row_product(
                                rows.columns_from(row),
                                rows.row(row).1,
                                table,
                                &mut products,
                            );
                            let (mut best, mut second) = ((far, 0), far);
                            for ((&(square, scale), &product), place) in
                                centres.iter().zip(&products).zip(0..)
                            {
                                let distance = square - (product + product) * scale;
                                let loser = if distance < best.0 { best.0 } else { distance };
                                second = if loser < second { loser } else { second };
                                best = if distance < best.0 { (distance, place) } else { best };
                            }
                            (*label, lead) = (best.1, lead.min((second - best.0).to_f64()));
                        }
                    },
                );
                Ok(lead)
            })?;
        Ok((labels, leads.into_iter().fold(f64::INFINITY, f64::min)))
    }

    /// The means of the clusters that differ from those of `averaged`, or `None` if one of them has
    /// no weight.
    fn means(
        &self,
        pool: &ThreadPool,
        averaged: Option<&[i32]>,
        labels: &[i32],
        count: usize,
        sums: &mut [Padded<[Sums<T>; 2]>],
    ) -> Result<Option<Moved<T>>> {
        let mut is_stale = memory::filled(count, averaged.is_none())?;
        for (&old, &new) in
            averaged.into_iter().flatten().zip(labels).filter(|(old, new)| old != new)
        {
            (is_stale[old as usize], is_stale[new as usize]) = (true, true);
        }
        let mut members = memory::filled(count, Vec::new())?;
        for (row, &label) in labels.iter().enumerate() {
            if is_stale[label as usize] {
                memory::push(&mut members[label as usize], row)?;
            }
        }
        let mut stale = memory::collect(0..count)?;
        stale.retain(|&place| is_stale[place]);
        // With the largest first, the threads end at about the same time.
        stale.sort_unstable_by_key(|&place| (Reverse(members[place].len()), place));
        let simd = pool.simd;
        let means = pool.run(sums, stale, |sums, place, cancel| {
            let mean = simd.run(
                #[inline(always)]
                || self.mean(&members[place], &mut sums.0, cancel),
            )?;
            Ok(mean.map(|centre| (place, centre)))
        })?;
        Ok(means.into_iter().collect())
    }

    #[inline(always)]
    fn mean(
        &self,
        members: &[usize],
        [total, partial]: &mut [Sums<T>; 2],
        cancel: &CancellationCheck,
    ) -> Result<Option<Centre<T>>> {
        let (mut weight, mut rest) = (T::default(), members);
        for (number, end) in self.ends_of_runs().enumerate() {
            let run;
            (run, rest) = rest.split_at(rest.partition_point(|&row| row < end));
            let (sums, mut run_weight) =
                (if number == 0 { &mut *total } else { &mut *partial }, T::default());
            for (at, &row) in run.iter().enumerate() {
                if let Some(&ahead) = run.get(at + 2) {
                    self.prefetch(ahead);
                }
                let next = run.get(at + 1).map_or(&[][..], |&next| self.rows.row(next).0);
                let cells = self.rows.row(row);
                sums.add(cells, self.weights[row], next);
                run_weight += self.weights[row];
                cancel.check(2 * cells.0.len())?;
            }
            if number > 0 && !run.is_empty() {
                total.absorb(partial);
            }
            weight += run_weight;
        }
        let centre = total.take_centre(T::from_f64(1.0 / weight.to_f64()))?;
        Ok((weight > T::default()).then_some(centre))
    }

    #[inline(always)]
    fn prefetch(&self, row: usize) {
        let (columns, values) = self.rows.row(row);
        columns.iter().step_by(16).take(16).for_each(prefetch);
        values.iter().step_by(64 / size_of::<T>()).take(32).for_each(prefetch);
    }

    /// OpenMP gives each thread equally many chunks, and the first threads any that are left over.
    fn ends_of_runs(&self) -> impl Iterator<Item = usize> {
        let chunks = self.rows.height().div_ceil(CHUNK);
        let runs = self.runs.min(chunks).max(1);
        (1..=runs).map(move |run| CHUNK * (run * (chunks / runs) + run.min(chunks % runs)))
    }
}
