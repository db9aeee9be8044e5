//! The task that counts documents while it builds their vocabulary.

use super::count_cells::CountWriter;
use super::dense_counter::DenseCounter;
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
}

/// All that a pass learned.
pub struct Learned {
    pub sorted_terms: SortedTerms,
    pub frequencies: Vec<u64>,
    pub totals: Option<Vec<u64>>,
    pub rows: UnsortedRows,
}

impl Learning {
    /// `separator` is the analyzer's `chain_separator`. Without `keeps_rows`, only the statistics
    /// of terms are kept, so memory use does not grow with the number of documents.
    pub fn new(
        separator: Option<&'static [u8]>,
        with_totals: bool,
        keeps_rows: bool,
    ) -> Result<Self> {
        Ok(Self {
            local: LocalVocabulary::new(separator)?,
            ids: TermIds::default(),
            counter: DenseCounter::new(with_totals),
            rows: keeps_rows.then(CountWriter::default),
        })
    }
}

impl Task for Learning {
    fn for_new_thread(&self) -> Result<Self> {
        Self::new(self.local.separator(), self.counter.has_totals(), self.rows.is_some())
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
        self.ids.find(window, &mut self.local, cancel, |ids, local| {
            if *window.orders.end() > 1 {
                self.counter.prefetch(ids);
            }
            self.counter.add(ids, local.id_count(), window.simd)
        })?;
        if is_last {
            let row = self.counter.finish_row()?;
            self.rows.iter_mut().try_for_each(|rows| rows.push(number, row))?;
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
        let parts = pool.map(threads, Vec::from_iter(self.into_tasks()), |task, _| {
            let (frequencies, totals) = task.counter.into_sums()?;
            Ok((task.local.with_sums(frequencies, totals), task.rows.unwrap_or_default()))
        })?;
        let (locals, writers) = parts.into_iter().unzip();
        let (sorted_terms, sums) = SortedTerms::merge(pool, locals)?;
        let rows = UnsortedRows { writers, positions: sums.positions, terms: sorted_terms.len() };
        Ok(Learned { sorted_terms, frequencies: sums.frequencies, totals: sums.totals, rows })
    }
}
