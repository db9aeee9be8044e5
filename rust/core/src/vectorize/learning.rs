//! The task that counts documents while it builds their vocabulary.

use super::count_cells::CountWriter;
use super::dense_counter::DenseCounter;
use super::first_meetings::{self, FirstMeetings};
use super::{Pass, Task, UnsortedRows};
use crate::Result;
use crate::memory::Scratch;
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::text::{Window, WindowConsumer};
use crate::vocab::{Dictionary, LocalVocabulary, SortedTerms, TermIds};

pub struct Learning {
    local: LocalVocabulary,
    ids: TermIds,
    counter: DenseCounter,
    rows: Option<CountWriter>,
    meetings: Option<FirstMeetings>,
}

/// All that a pass learned.
pub struct Learned {
    pub sorted_terms: SortedTerms,
    pub frequencies: Vec<u64>,
    pub totals: Option<Vec<u64>>,
    pub rows: UnsortedRows,
    /// If it was asked for, the positions of the terms in the order in which they were first met.
    pub order: Option<Vec<u32>>,
}

impl Learning {
    /// `separator` is the analyzer's `chain_separator`. Without `keeps_rows`, only the statistics
    /// of terms are kept, so memory use does not grow with the number of documents.
    pub fn new(
        separator: Option<&'static [u8]>,
        with_totals: bool,
        keeps_rows: bool,
        with_order: bool,
    ) -> Result<Self> {
        Ok(Self {
            local: LocalVocabulary::new(separator)?,
            ids: TermIds::default(),
            counter: DenseCounter::new(with_totals),
            rows: keeps_rows.then(CountWriter::default),
            meetings: with_order.then(FirstMeetings::default),
        })
    }
}

impl Task for Learning {
    fn for_new_thread(&self) -> Result<Self> {
        let (keeps_rows, with_order) = (self.rows.is_some(), self.meetings.is_some());
        Self::new(self.local.separator(), self.counter.has_totals(), keeps_rows, with_order)
    }
}

impl WindowConsumer for Learning {
    fn consume(
        &mut self,
        number: usize,
        window: &Window,
        is_last: bool,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        self.meetings.iter_mut().try_for_each(|all| all.start_window(window, is_last))?;
        self.ids.find(window, &mut self.local, cancel, |ids, origin, local| {
            if *window.orders.end() > 1 {
                self.counter.prefetch(ids);
            }
            self.meetings.iter_mut().try_for_each(|all| all.add(ids, origin, local.id_count()))?;
            self.counter.add(ids, local.id_count(), window.simd)
        })?;
        if is_last {
            let row = self.counter.finish_row()?;
            self.rows.iter_mut().try_for_each(|rows| rows.push(number, row))?;
            if let Some(meetings) = &mut self.meetings {
                let is_new = |id| self.counter.frequency(id) == 1;
                meetings.finish_row(number, self.counter.row(), is_new)?;
            }
        }
        Ok(())
    }

    fn prepare_bundle(&mut self, bundle: &Window, ids: &mut Scratch<u32>) -> Result<()> {
        self.local.prepare_bundle(bundle, ids).map(|()| self.counter.prefetch(ids))
    }
}

impl Pass<'_, Learning> {
    pub fn finish(self, pool: &ThreadPool) -> Result<Learned> {
        let threads = pool.threads_for(self.units().1);
        let mut tasks = Vec::from_iter(self.into_tasks());
        let meetings: Option<Vec<_>> = tasks.iter_mut().map(|task| task.meetings.take()).collect();
        let parts = pool.map(threads, tasks, |task, _| {
            let (frequencies, totals) = task.counter.into_sums()?;
            Ok((task.local.with_sums(frequencies, totals), task.rows.unwrap_or_default()))
        })?;
        let (locals, writers) = parts.into_iter().unzip();
        let (sorted_terms, sums) = SortedTerms::merge(pool, locals)?;
        let (positions, terms, cancel) =
            (sums.positions, sorted_terms.len(), pool.cancellation_check());
        let order = meetings
            .map(|all| first_meetings::merge(&all, &positions, terms, &cancel))
            .transpose()?;
        let rows = UnsortedRows { writers, positions, terms };
        Ok(Learned {
            sorted_terms,
            frequencies: sums.frequencies,
            totals: sums.totals,
            rows,
            order,
        })
    }
}
