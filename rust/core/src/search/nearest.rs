//! Each query's best rows, by whichever kernel is cheapest.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::best::{Best, Match};
use super::panel::{self, Panel};
use super::prefixes::{self, Prefixes, Probe};
use super::scatter::{SCANS_PER_POSTING, Scatter};
use super::{Collection, Measure};
use crate::parallel::{Crew, Padded, per_thread};
use crate::sparse::{Csr, CsrBuffers, Float, RowWriter, Rows};
use crate::{Result, memory};

/// The cost of a query beyond that of its postings, in nanoseconds.
const QUERY_OVERHEAD: usize = 300;

/// Queries that try pruning before it is trusted with the rest.
const TRIAL: usize = 256;

/// Rows up to this long, on average, have signatures that rule rows out.
const SHORT_ROW: usize = 48;

pub struct Search<'a, T> {
    pub collection: Collection<'a, T>,
    pub queries: Csr<'a, T>,
    pub measure: Measure<'a>,
    /// The most matches for a query, and the lowest score that counts.
    pub count: usize,
    pub threshold: f64,
    /// Whether query `i` is row `i`, and is not to match itself.
    pub is_self_join: bool,
    /// Counts the queries as they are answered.
    pub answered: &'a AtomicUsize,
}

/// Receives one thread's answers.
pub(super) trait Sink<T>: Default + Send {
    fn take(&mut self, query: u32, matches: &mut [Match<T>]) -> Result<()>;
}

/// Keeps answers as rows, sorted best first or else by the matched row.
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

impl<T: Float> Search<'_, T> {
    /// For each query, its matches' rows and their similarities or distances.
    pub fn matches<const BEST_FIRST: bool>(&self, crew: &Crew) -> Result<CsrBuffers<T>> {
        self.measure.check(&self.queries, &self.collection.rows)?;
        let sinks: Vec<Sorted<T, BEST_FIRST>> =
            self.answer(crew, memory::collect(0..self.queries.height() as u32)?)?;
        Rows::new(sinks.into_iter().flat_map(|sink| sink.0.blocks)).into_csr(
            crew,
            |matches, _, rows, values| {
                for (found, (row, value)) in matches.iter().zip(rows.iter_mut().zip(values)) {
                    (*row, *value) = (found.row, self.measure.value(found.score));
                }
                Ok(())
            },
        )
    }

    pub(super) fn answer<S: Sink<T>>(&self, crew: &Crew, mut chosen: Vec<u32>) -> Result<Vec<S>> {
        let mut sinks = Vec::new();
        let (mut work, mut panel_cost) = self.costs(crew, &chosen)?;
        if self.is_worth_pruning(panel_cost.unwrap_or(work[chosen.len()])) {
            let most = panel_cost.map_or(usize::MAX, |cost| cost / chosen.len());
            let step = chosen.len().div_ceil(TRIAL);
            let share = |is_trial: bool| {
                let mut share = memory::with_capacity(chosen.len())?;
                let picked = (0..chosen.len()).filter(|at| (at % step == 0) == is_trial);
                share.extend(picked.map(|at| (chosen[at], most.min(work[at + 1] - work[at]))));
                Result::Ok(share)
            };
            let (trial, rest) = (share(true)?, share(false)?);
            chosen = self.by_pruning(crew, &trial, &mut sinks)?;
            let rest = if 2 * chosen.len() < trial.len() {
                self.by_pruning(crew, &rest, &mut sinks)?
            } else {
                memory::collect(rest.iter().map(|&(query, _)| query))?
            };
            memory::extend(&mut chosen, &rest)?;
            chosen.sort_unstable();
            (work, panel_cost) = self.costs(crew, &chosen)?;
        }
        sinks.extend(match panel_cost {
            _ if chosen.is_empty() => Vec::new(),
            Some(cost) => self.by_panels(crew, &chosen, cost)?,
            None => self.by_scattering(crew, &chosen, &work)?,
        });
        Ok(sinks)
    }

    /// The work before each query when scattering, and the cost by panels if lower.
    fn costs(&self, crew: &Crew, chosen: &[u32]) -> Result<(Vec<usize>, Option<usize>)> {
        let scan = if self.measure.is_distance() {
            self.collection.rows.height() / SCANS_PER_POSTING
        } else {
            0
        };
        let work =
            self.collection.work_before(crew, &self.queries, chosen, QUERY_OVERHEAD + scan)?;
        let panel_cost =
            self.collection.panel_cost(&self.queries, chosen.len(), work[chosen.len()]);
        Ok((work, panel_cost))
    }

    fn is_worth_pruning(&self, cost: usize) -> bool {
        let Collection { rows, indexes } = self.collection;
        let stored = rows.columns().len();
        let building =
            if indexes.prefixes.get().is_some() { 0 } else { prefixes::POSTING_BUILT * stored };
        let has_high_floor = self.threshold > 0.0
            || (self.count <= rows.height() / 100 && stored <= SHORT_ROW * rows.height());
        // Each thread first makes arrays as long as the rows and the columns.
        has_high_floor
            && cost > 2 * (building + rows.height() + rows.width())
            && !self.measure.is_distance()
            && self.collection.is_canonical()
            && self.queries.is_canonical()
    }

    fn best(&self) -> Best<T> {
        Best::new(self.count, self.measure.is_distance())
    }

    /// A score may fall short of the threshold by what rounding could explain.
    fn start(&self, query: u32, best: &mut Best<T>) {
        let terms = self.queries.row(query as usize).0.len();
        let epsilon = T::from_count(1).next_up().to_f64() - 1.0;
        let least = if size_of::<T>() == size_of::<f32>() { 1e-6 } else { 1e-12 };
        let tolerance = (terms as f64 * epsilon).clamp(least, 0.5);
        let lowest = self.threshold * (1.0 - tolerance.copysign(self.threshold));
        best.start(self.is_self_join.then_some(query), T::from_f64(lowest));
    }

    fn deliver(&self, query: u32, best: &mut Best<T>, sink: &mut impl Sink<T>) -> Result<()> {
        best.finish(|matches| sink.take(query, matches))
    }

    /// Answers the queries that stay within their budgets, and returns the others.
    fn by_pruning<S: Sink<T>>(
        &self,
        crew: &Crew,
        budgets: &[(u32, usize)],
        sinks: &mut Vec<S>,
    ) -> Result<Vec<u32>> {
        let (rows, frequencies, simd) =
            (self.collection.rows, self.collection.frequencies(crew)?, crew.simd);
        let prefixes = self
            .collection
            .indexes
            .prefixes
            .get_or_try_init(|| Prefixes::new(crew, &rows, frequencies).map(Box::new))?;
        let probe = Probe { prefixes, rows, frequencies, measure: self.measure };
        let (ranges, threads) = crew.ranges(budgets.len(), |at| at * 10 * QUERY_OVERHEAD);
        let mut states = per_thread(threads, || Ok((probe.prober()?, self.best(), S::default())))?;
        let given_up =
            crew.run(&mut states, ranges, |Padded((prober, best, sink)), range, pulse| {
                let mut given_up = Vec::new();
                for &(query, budget) in &budgets[range.clone()] {
                    self.start(query, best);
                    let terms = self.queries.row(query as usize);
                    let is_complete = simd.run(
                        #[inline(always)]
                        || probe.search(query as usize, terms, budget, prober, best, pulse),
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

    fn by_panels<S: Sink<T>>(&self, crew: &Crew, chosen: &[u32], cost: usize) -> Result<Vec<S>> {
        let (rows, lanes, simd) = (self.collection.rows, panel::lanes::<T>(), crew.simd);
        let threads = crew.threads_for(cost).min(chosen.len().div_ceil(lanes));
        let bests = || Vec::from_iter((0..lanes).map(|_| self.best()));
        let mut states =
            per_thread(threads, || Ok((Panel::new(rows.width())?, bests(), S::default())))?;
        crew.run(
            &mut states,
            chosen.chunks(lanes),
            |Padded((panel, bests, sink)), chosen, pulse| {
                let bests = &mut bests[..chosen.len()];
                bests.iter_mut().zip(chosen).for_each(|(best, &query)| self.start(query, best));
                panel.load(&self.queries, chosen)?;
                simd.run(
                    #[inline(always)]
                    || panel.search(self.measure, chosen, &rows, bests, pulse),
                )?;
                self.answered.fetch_add(chosen.len(), Relaxed);
                bests
                    .iter_mut()
                    .zip(chosen)
                    .try_for_each(|(best, &query)| self.deliver(query, best, sink))
            },
        )?;
        Ok(states.into_iter().map(|Padded((.., sink))| sink).collect())
    }

    fn by_scattering<S: Sink<T>>(
        &self,
        crew: &Crew,
        chosen: &[u32],
        work: &[usize],
    ) -> Result<Vec<S>> {
        let scatter = Scatter {
            postings: self.collection.postings(crew)?,
            measure: self.measure,
            simd: crew.simd,
        };
        let (ranges, threads) = crew.ranges(chosen.len(), |at| work[at]);
        let mut states = per_thread(threads.min(chosen.len()), || {
            Ok((self.collection.borrow_sums()?, self.best(), S::default()))
        })?;
        crew.run(&mut states, ranges, |Padded((sums, best, sink)), range, pulse| {
            for &query in &chosen[range.clone()] {
                self.start(query, best);
                scatter.search(
                    query as usize,
                    self.queries.row(query as usize),
                    sums,
                    best,
                    pulse,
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
