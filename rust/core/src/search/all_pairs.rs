//! Comparing every query with every row, which gives a dense matrix.

use bytemuck::Zeroable;

use super::measure::Pairs;
use super::query_block::{self, Line, QueryBlock};
use super::term_at_a_time::add_products;
use super::{Collection, Measure};
use crate::parallel::{Padded, ThreadPool, per_thread};
use crate::sparse::{Csr, Float};
use crate::{Error, Result, memory};

/// The number of rows whose scores are transposed together, from SIMD lanes into the result.
const TILE: usize = 32;

impl<T: Float> Collection<'_, T> {
    /// Fills `results` query by query with similarities or distances, or with
    /// their square roots.
    pub fn compare_all<Out: Float>(
        &self,
        pool: &ThreadPool,
        queries: &Csr<T>,
        measure: Measure,
        takes_root: bool,
        results: &mut [Out],
    ) -> Result<()> {
        let (rows, simd) = (self.rows, pool.simd);
        measure.check(queries, &rows)?;
        if Some(results.len()) != queries.height().checked_mul(rows.height()) {
            return Err(Error::invalid("The result does not fit the matrices."));
        }
        if results.is_empty() {
            return Ok(());
        }
        let all = memory::collect(0..queries.height() as u32)?;
        let work = self.work_before(pool, queries, &all, rows.height() / 4)?;

        if let Some(cost) = self.block_cost(queries, all.len(), work[all.len()]) {
            let lanes = query_block::lanes::<T>();
            let threads = pool.threads_for(cost + results.len()).min(all.len().div_ceil(lanes));
            let mut blocks = per_thread(threads, || QueryBlock::new(rows.width()))?;
            let tasks = all.chunks(lanes).zip(results.chunks_mut(lanes * rows.height()));
            pool.run(&mut blocks, tasks, |Padded(block), (chosen, results), cancel| {
                block.load(queries, chosen)?;
                let mut tile = [Line::zeroed(); TILE];
                for first in (0..rows.height()).step_by(TILE) {
                    let tiled = first..rows.height().min(first + TILE);
                    simd.run(
                        #[inline(always)]
                        || {
                            for (line, row) in tile.iter_mut().zip(tiled.clone()) {
                                *line = block.scores(measure, chosen, &rows, row);
                                to_values::<T>(measure, takes_root, line.values_mut());
                            }
                        },
                    );
                    for (lane, results) in results.chunks_mut(rows.height()).enumerate() {
                        for (result, line) in results[tiled.clone()].iter_mut().zip(&tile) {
                            *result = Out::from_f64(line.values::<T>()[lane].to_f64());
                        }
                    }
                    cancel.check(2 * rows.cells(tiled).len() + TILE * lanes)?;
                }
                Ok(())
            })?;
            return Ok(());
        }

        let postings = self.postings(pool)?;
        let (ranges, threads) = pool.ranges(all.len(), |query| work[query]);
        let mut sums = per_thread(threads, || self.borrow_sums())?;
        let pieces = memory::split(results, ranges.iter().map(|range| range.len() * rows.height()));
        pool.run(
            &mut sums,
            ranges.iter().cloned().zip(pieces),
            |Padded(sums), (range, results), cancel| {
                for (query, results) in range.zip(results.chunks_mut(rows.height())) {
                    add_products(queries.row(query), postings, sums, cancel)?;
                    simd.run(
                        #[inline(always)]
                        || {
                            measure.score(Pairs::Along { query, first_row: 0 }, sums);
                            to_values(measure, takes_root, sums);
                            for (result, sum) in results.iter_mut().zip(sums.iter_mut()) {
                                *result = Out::from_f64(std::mem::take(sum).to_f64());
                            }
                        },
                    );
                }
                Ok(())
            },
        )?;
        Ok(())
    }
}

#[inline(always)]
fn to_values<T: Float>(measure: Measure, takes_root: bool, scores: &mut [T]) {
    if measure.is_distance() {
        scores.iter_mut().for_each(|score| *score = measure.value(*score));
    }
    if takes_root {
        scores.iter_mut().for_each(|value| *value = T::from_f64(value.to_f64().sqrt()));
    }
}
