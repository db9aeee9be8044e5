//! Finding each query's best matches, with whichever kernel is estimated to be cheapest.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::prefix_filter::{self, PrefixFilter, PrefixIndex};
use super::term_at_a_time::{SCANS_PER_POSTING, TermAtATime};
use super::top_k::{Match, TopK};
use super::{Collection, Measure, tile};
use crate::parallel::{Padded, ThreadPool, per_thread};
use crate::sparse::{Csr, CsrBuffers, Float, RowBlocks, RowWriter};
use crate::{Error, Result, memory};

/// The cost of a query beyond that of its postings, in nanoseconds.
const QUERY_OVERHEAD: usize = 300;

/// The number of queries on which the prefix filter is tried before it is used for the rest.
const TRIAL: usize = 256;

/// The prefix filter's signatures rule out rows well only up to this average row length.
const SHORT_ROW: usize = 48;

pub struct Search<'a, T> {
    pub collection: Collection<'a, T>,
    pub queries: Csr<'a, T>,
    pub measure: Measure<'a>,
    /// The most matches to return for a query, and the lowest score that counts as a match.
    pub count: usize,
    pub threshold: f64,
    /// Whether query `i` is row `i`, and is not to match itself.
    pub is_self_join: bool,
    /// If set, only these rows can match.
    pub allowed: Option<&'a [bool]>,
    /// Whether any `count` matches will do in place of the best.
    pub takes_any: bool,
    /// Counts the queries as they are answered.
    pub answered: &'a AtomicUsize,
}

/// Receives one thread's answers.
pub(super) trait Sink<T>: Default + Send {
    fn take(&mut self, query: u32, matches: &mut [Match<T>]) -> Result<()>;
}

/// Stores each query's matches as a row, sorted best first or else by row number.
#[derive(Default)]
struct Sorted<T, const BEST_FIRST: bool>(RowWriter<Match<T>>);

impl<T: Float, const BEST_FIRST: bool> Sink<T> for Sorted<T, BEST_FIRST> {
    fn take(&mut self, query: u32, matches: &mut [Match<T>]) -> Result<()> {
        if BEST_FIRST {
            matches.sort_unstable()
        } else {
            matches.sort_unstable_by_key(|found| found.row)
        }
        self.0.push(query as usize, matches)
    }
}

/// Stores each match as its query and its row.
impl<T> Sink<T> for Vec<(u32, u32)> {
    fn take(&mut self, query: u32, matches: &mut [Match<T>]) -> Result<()> {
        matches.iter().try_for_each(|found| memory::push(self, (query, found.row)))
    }
}

/// Joins the threads' matches into a row for each query.
pub(super) fn collect_matches<T: Float>(
    pool: &ThreadPool,
    writers: impl Iterator<Item = RowWriter<Match<T>>>,
    measure: Measure,
) -> Result<CsrBuffers<T>> {
    RowBlocks::new(writers.flat_map(|writer| writer.blocks)).into_csr(
        pool,
        |matches, _, rows, values| {
            for (found, (row, value)) in matches.iter().zip(rows.iter_mut().zip(values)) {
                (*row, *value) = (found.row, measure.value(found.score));
            }
            Ok(())
        },
    )
}

impl<T: Float> Search<'_, T> {
    /// For each query, its matches' rows and their similarities or distances.
    pub fn matches<const BEST_FIRST: bool>(&self, pool: &ThreadPool) -> Result<CsrBuffers<T>> {
        self.measure.check(&self.queries, &self.collection.rows)?;
        if self.allowed.is_some_and(|rows| rows.len() != self.collection.rows.height()) {
            return Err(Error::invalid("The filter does not fit the rows."));
        }
        let sinks: Vec<Sorted<T, BEST_FIRST>> =
            self.answer(pool, memory::collect(0..self.queries.height() as u32)?)?;
        collect_matches(pool, sinks.into_iter().map(|sink| sink.0), self.measure)
    }

    /// The matches of the `chosen` queries, as pairs of a query and a row, in rising order.
    pub(crate) fn pairs(&self, pool: &ThreadPool, chosen: Vec<u32>) -> Result<Vec<(u32, u32)>> {
        let mut pairs = Vec::new();
        for part in self.answer::<Vec<(u32, u32)>>(pool, chosen)? {
            memory::extend(&mut pairs, &part)?;
        }
        pairs.sort_unstable();
        Ok(pairs)
    }

    pub(super) fn answer<S: Sink<T>>(
        &self,
        pool: &ThreadPool,
        mut chosen: Vec<u32>,
    ) -> Result<Vec<S>> {
        let mut sinks = Vec::new();
        let (mut work, mut sweep_cost) = self.costs(pool, &chosen)?;
        if self.is_worth_pruning(sweep_cost.unwrap_or(work[chosen.len()])) {
            let most = sweep_cost.map_or(usize::MAX, |cost| cost / chosen.len());
            let step = chosen.len().div_ceil(TRIAL);
            let share = |is_trial: bool| {
                let mut share = memory::with_capacity(chosen.len())?;
                let picked = (0..chosen.len()).filter(|at| (at % step == 0) == is_trial);
                share.extend(picked.map(|at| (chosen[at], most.min(work[at + 1] - work[at]))));
                Result::Ok(share)
            };
            let (trial, rest) = (share(true)?, share(false)?);
            chosen = self.by_prefix_filter(pool, &trial, &mut sinks)?;
            let rest = if 2 * chosen.len() < trial.len() {
                self.by_prefix_filter(pool, &rest, &mut sinks)?
            } else {
                memory::collect(rest.iter().map(|&(query, _)| query))?
            };
            memory::extend(&mut chosen, &rest)?;
            chosen.sort_unstable();
            (work, sweep_cost) = self.costs(pool, &chosen)?;
        }
        sinks.extend(match sweep_cost {
            _ if chosen.is_empty() => Vec::new(),
            Some(cost) => self.by_sweeps(pool, &chosen, cost)?,
            None => self.by_term_at_a_time(pool, &chosen, &work)?,
        });
        Ok(sinks)
    }

    /// Returns the running total of work for going term at a time, and the cost of sweeps if
    /// that is lower.
    fn costs(&self, pool: &ThreadPool, chosen: &[u32]) -> Result<(Vec<usize>, Option<usize>)> {
        let scan = if self.measure.is_distance() {
            self.collection.rows.height() / SCANS_PER_POSTING
        } else {
            0
        };
        let work =
            self.collection.work_before(pool, &self.queries, chosen, QUERY_OVERHEAD + scan)?;
        let sweep_cost =
            self.collection.sweep_cost(pool, &self.queries, chosen, work[chosen.len()])?;
        Ok((work, sweep_cost))
    }

    fn is_worth_pruning(&self, cost: usize) -> bool {
        let Collection { rows, indexes } = self.collection;
        let stored = rows.columns().len();
        let building = if indexes.prefix_index.get().is_some() {
            0
        } else {
            prefix_filter::POSTING_BUILT * stored
        };
        let has_high_floor = self.threshold > 0.0
            || (self.count <= rows.height() / 100 && stored <= SHORT_ROW * rows.height());
        // The filter must also repay the arrays that each thread allocates, with an entry for every
        // row and column.
        has_high_floor
            && cost > 2 * (building + rows.height() + rows.width())
            && !self.measure.is_distance()
            && self.collection.is_canonical()
            && self.queries.is_canonical()
    }

    fn best(&self) -> TopK<'_, T> {
        let mut best = TopK::new(self.count, self.measure.is_distance());
        (best.allowed, best.takes_any) = (self.allowed, self.takes_any);
        best
    }

    /// The threshold, lowered slightly so that rounding cannot lose a match that lies exactly on it.
    pub(super) fn lowest_score(&self, query: u32) -> f64 {
        let terms = self.queries.row(query as usize).0.len();
        let epsilon = T::from_count(1).next_up().to_f64() - 1.0;
        let least = if size_of::<T>() == size_of::<f32>() { 1e-6 } else { 1e-12 };
        let tolerance = (terms as f64 * epsilon).clamp(least, 0.5);
        self.threshold * (1.0 - tolerance.copysign(self.threshold))
    }

    fn start(&self, query: u32, best: &mut TopK<T>) {
        best.start(self.is_self_join.then_some(query), T::from_f64(self.lowest_score(query)));
    }

    fn deliver(&self, query: u32, best: &mut TopK<T>, sink: &mut impl Sink<T>) -> Result<()> {
        best.finish(|matches| sink.take(query, matches))
    }

    /// Answers the queries that stay within their budgets, and returns the others.
    fn by_prefix_filter<S: Sink<T>>(
        &self,
        pool: &ThreadPool,
        budgets: &[(u32, usize)],
        sinks: &mut Vec<S>,
    ) -> Result<Vec<u32>> {
        let (rows, frequencies, simd) =
            (self.collection.rows, self.collection.frequencies(pool)?, pool.simd);
        let prefix_index = self.collection.indexes.prefix_index.get_or_try_init(|| {
            PrefixIndex::new(pool, &rows, frequencies, self.collection.indexes.least_share)
                .map(Box::new)
        })?;
        let filter = PrefixFilter { prefix_index, rows, frequencies, measure: self.measure };
        let (ranges, threads) = pool.ranges(budgets.len(), |at| at * 10 * QUERY_OVERHEAD);
        let mut states =
            per_thread(threads, || Ok((filter.buffers()?, self.best(), S::default())))?;
        let given_up =
            pool.run(&mut states, ranges, |Padded((buffers, best, sink)), range, cancel| {
                let mut given_up = Vec::new();
                for &(query, budget) in &budgets[range.clone()] {
                    self.start(query, best);
                    let terms = self.queries.row(query as usize);
                    let is_complete = simd.run(
                        #[inline(always)]
                        || filter.search(query as usize, terms, budget, buffers, best, cancel),
                    )?;
                    if is_complete {
                        self.deliver(query, best, sink)?
                    } else {
                        given_up.push(query)
                    }
                }
                self.answered.fetch_add(range.len() - given_up.len(), Relaxed);
                Ok(given_up)
            })?;
        sinks.extend(states.into_iter().map(|Padded((.., sink))| sink));
        Ok(given_up.concat())
    }

    fn by_sweeps<S: Sink<T>>(
        &self,
        pool: &ThreadPool,
        chosen: &[u32],
        cost: usize,
    ) -> Result<Vec<S>> {
        let (rows, simd) = (self.collection.rows, pool.simd);
        let (share, threads) = tile::shares(pool, chosen.len(), cost);
        pool.map(threads, chosen.chunks(share), |chosen, cancel| {
            let mut bests = Vec::from_iter(chosen.iter().map(|_| self.best()));
            bests.iter_mut().zip(chosen).for_each(|(best, &query)| self.start(query, best));
            let mut counted = 0;
            let mut count_to = |done: usize| {
                self.answered.fetch_add(done - std::mem::replace(&mut counted, done), Relaxed);
            };
            tile::sweep(
                self.measure,
                (&self.queries, chosen),
                &rows,
                simd,
                cancel,
                #[inline(always)]
                |at, first_row, scores| {
                    // A sweep answers all of its queries at once, so its progress goes by the rows.
                    if at == 0 {
                        count_to(chosen.len() * first_row / rows.height());
                    }
                    bests[at].offer_later_rows(first_row, scores)
                },
            )?;
            count_to(chosen.len());
            let mut sink = S::default();
            (bests.into_iter().zip(chosen))
                .try_for_each(|(mut best, &query)| self.deliver(query, &mut best, &mut sink))?;
            Ok(sink)
        })
    }

    fn by_term_at_a_time<S: Sink<T>>(
        &self,
        pool: &ThreadPool,
        chosen: &[u32],
        work: &[usize],
    ) -> Result<Vec<S>> {
        let kernel = TermAtATime {
            postings: self.collection.postings(pool)?,
            measure: self.measure,
            simd: pool.simd,
        };
        let (ranges, threads) = pool.ranges(chosen.len(), |at| work[at]);
        let mut states = per_thread(threads.min(chosen.len()), || {
            Ok((self.collection.borrow_sums()?, self.best(), S::default()))
        })?;
        pool.run(&mut states, ranges, |Padded((sums, best, sink)), range, cancel| {
            for &query in &chosen[range.clone()] {
                self.start(query, best);
                kernel.search(
                    query as usize,
                    self.queries.row(query as usize),
                    sums,
                    best,
                    cancel,
                )?;
                self.deliver(query, best, sink)?;
            }
            self.answered.fetch_add(range.len(), Relaxed);
            Ok(())
        })?;
        let finish = |Padded((sums, _, sink))| {
            self.collection.return_sums(sums);
            sink
        };
        Ok(states.into_iter().map(finish).collect())
    }
}

#[cfg(test)]
mod tests;
