//! Comparing every query with every row, which gives a dense matrix.

use super::measure::Pairs;
use super::term_at_a_time::add_products;
use super::{Collection, Measure, tile};
use crate::parallel::{Padded, ThreadPool, per_thread};
use crate::sparse::{Csr, Float};
use crate::{Error, Result, memory};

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

        if let Some(cost) = self.sweep_cost(pool, queries, &all, work[all.len()])? {
            let (share, threads) = tile::shares(pool, all.len(), cost + results.len());
            let tasks = all.chunks(share).zip(results.chunks_mut(share * rows.height()));
            pool.map(threads, tasks, |(chosen, results), cancel| {
                tile::sweep(
                    measure,
                    (queries, chosen),
                    &rows,
                    simd,
                    cancel,
                    #[inline(always)]
                    |at, first_row, scores| {
                        measure.to_values(takes_root, scores);
                        let results = &mut results[at * rows.height() + first_row..];
                        for (result, score) in results.iter_mut().zip(scores) {
                            *result = Out::from_f64(score.to_f64());
                        }
                        Ok(())
                    },
                )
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
                            measure.to_values(takes_root, sums);
                            for (result, sum) in results.iter_mut().zip(sums.iter_mut()) {
                                *result = Out::from_f64(std::mem::take(sum).to_f64());
                            }
                        },
                    );
                }
                Ok(())
            },
        )?;
        sums.into_iter().for_each(|Padded(sums)| self.return_sums(sums));
        Ok(())
    }
}
