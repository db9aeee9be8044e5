//! Counting documents whose columns are fixed in advance, by a vocabulary or by hashing.

use super::count_cells::CountWriter;
use super::sorting_counter::SortingCounter;
use super::{Pass, Task};
use crate::Result;
use crate::memory::Scratch;
use crate::parallel::CancellationCheck;
use crate::simd::Simd;
use crate::sparse::Entry;
use crate::text::{Window, WindowConsumer};

/// Maps terms to columns. Each thread has an instance of its own.
pub trait Features: Send + Sized {
    /// Returns an instance with the same settings and no results yet.
    fn for_new_thread(&self) -> Result<Self>;

    fn counter(&self, simd: Simd) -> SortingCounter;

    /// Adds the key of every term in `window` to the row.
    fn add(
        &mut self,
        window: &Window,
        row: &mut SortingCounter,
        cancel: &CancellationCheck,
    ) -> Result<()>;

    /// As in [`WindowConsumer::prepare_bundle`].
    fn prepare_bundle(&mut self, _bundle: &Window, _ids: &mut Scratch<u32>) -> Result<()> {
        Ok(())
    }

    /// Receives all of a row's keys before they are sorted, unless they were too many to hold.
    /// Returns whether that is enough, in which case the row is not counted.
    fn finish_early(&mut self, _number: usize, _keys: &[u32]) -> Result<bool> {
        Ok(false)
    }

    /// Receives each finished row, and returns whether it should be stored.
    fn finish_row(&mut self, number: usize, row: &[Entry]) -> Result<bool>;
}

/// The task of counting each document's features.
pub struct Counting<F> {
    features: F,
    counter: SortingCounter,
    rows: CountWriter,
    simd: Simd,
}

impl<F: Features> Counting<F> {
    pub fn new(features: F, simd: Simd) -> Self {
        Self { counter: features.counter(simd), features, rows: CountWriter::default(), simd }
    }
}

impl<F: Features> Task for Counting<F> {
    fn for_new_thread(&self) -> Result<Self> {
        Ok(Self::new(self.features.for_new_thread()?, self.simd))
    }
}

impl<F: Features> WindowConsumer for Counting<F> {
    fn consume(
        &mut self,
        number: usize,
        window: &Window,
        is_last: bool,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        self.features.add(window, &mut self.counter, cancel)?;
        if !is_last {
            return Ok(());
        }
        let keys = self.counter.unsorted_keys();
        if !keys.map_or(Ok(false), |keys| self.features.finish_early(number, keys))? {
            let row = self.counter.finish()?;
            if self.features.finish_row(number, row)? {
                self.rows.push(number, row)?;
            }
        }
        self.counter.start();
        Ok(())
    }

    fn prepare_bundle(&mut self, bundle: &Window, ids: &mut Scratch<u32>) -> Result<()> {
        self.features.prepare_bundle(bundle, ids)
    }
}

impl<F: Features> Pass<'_, Counting<F>> {
    /// Returns each thread's features, and the rows that it stored.
    pub(super) fn into_parts(self) -> impl Iterator<Item = (F, CountWriter)> {
        self.into_tasks().map(|task| (task.features, task.rows))
    }
}
