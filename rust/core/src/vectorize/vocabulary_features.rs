//! Features whose columns are the terms of a fixed vocabulary.

use super::sorting_counter::SortingCounter;
use super::{CountMatrix, Counting, Features, Pass};
use crate::memory::Scratch;
use crate::parallel::CancellationCheck;
use crate::simd::Simd;
use crate::sparse::Entry;
use crate::text::Window;
use crate::vocab::{Dictionary, TermIds, TermIndex};
use crate::{Error, Result, memory};

pub struct VocabularyFeatures<'a> {
    index: &'a TermIndex,
    ids: TermIds,
    /// For each column, the number of documents that contain its term, if that was requested.
    frequencies: Option<Vec<u64>>,
    occurrences: u64,
    keeps_rows: bool,
}

impl<'a> VocabularyFeatures<'a> {
    pub fn new(index: &'a TermIndex, with_frequencies: bool, keeps_rows: bool) -> Result<Self> {
        let frequencies = with_frequencies.then(|| memory::zeroed(index.width())).transpose()?;
        Ok(Self { index, ids: TermIds::default(), frequencies, occurrences: 0, keeps_rows })
    }
}

impl Features for VocabularyFeatures<'_> {
    fn for_new_thread(&self) -> Result<Self> {
        Self::new(self.index, self.frequencies.is_some(), self.keeps_rows)
    }

    fn counter(&self, simd: Simd) -> SortingCounter {
        SortingCounter::new(simd, false, self.index.first_part())
    }

    fn add(
        &mut self,
        window: &Window,
        row: &mut SortingCounter,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        self.ids.find(window, &mut self.index, cancel, |ids, _, _| row.add(ids))
    }

    fn prepare_bundle(&mut self, bundle: &Window, ids: &mut Scratch<u32>) -> Result<()> {
        self.index.prepare_bundle(bundle, ids)
    }

    fn finish_row(&mut self, _number: usize, row: &[Entry]) -> Result<bool> {
        let width = self.index.width();
        if let Some(Entry { column, .. }) = row.last().filter(|last| last.column as usize >= width)
        {
            return Err(Error::invalid(format!(
                "has a term whose column is {column}, but the vocabulary has only {width} terms"
            )));
        }
        if let Some(frequencies) = &mut self.frequencies {
            row.iter().for_each(|entry| frequencies[entry.column as usize] += 1);
            self.occurrences += row.iter().map(|entry| entry.count as u64).sum::<u64>();
        }
        Ok(self.keeps_rows)
    }
}

impl Pass<'_, Counting<VocabularyFeatures<'_>>> {
    /// The rows and, if they were asked for, the document frequencies and the sum of all counts.
    pub fn finish(self) -> (CountMatrix, Option<Vec<u64>>, u64) {
        let (threads, writers): (Vec<_>, Vec<_>) = self.into_parts().unzip();
        let occurrences = threads.iter().map(|thread| thread.occurrences).sum();
        let add = |mut sums: Vec<u64>, more: Vec<u64>| {
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
            sums
        };
        (
            CountMatrix::new(writers),
            threads.into_iter().filter_map(|thread| thread.frequencies).reduce(add),
            occurrences,
        )
    }
}
