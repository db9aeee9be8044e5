//! One reading of a corpus, shared among threads.

use super::counter::RowCounter;
use crate::memory::Scratch;
use crate::parallel::{Crew, Padded, Pulse};
use crate::simd::Simd;
use crate::sparse::{Entry, RowWriter};
use crate::text::{Document, Listener, Reader, Window};
use crate::{Result, memory};

/// The cost of a document beyond that of its text, in bytes of text.
const DOCUMENT_OVERHEAD: usize = 32;

/// What one thread does with the documents that it reads.
pub trait Task: Listener + Send + Sized {
    /// The same task, with nothing done yet, for another thread.
    fn sibling(&self) -> Result<Self>;
}

pub struct Pass<'a, T> {
    workers: Vec<Padded<(Reader<'a>, T)>>,
    documents: usize,
}

impl<'a, T: Task> Pass<'a, T> {
    pub fn new(reader: Reader<'a>, task: T) -> Self {
        Self { workers: vec![Padded((reader, task))], documents: 0 }
    }

    pub fn documents(&self) -> usize {
        self.documents
    }

    /// The units met so far, and how many of them were not stop words.
    pub fn units(&self) -> (usize, usize) {
        let readers = self.workers.iter().map(|Padded((reader, _))| reader);
        readers.fold((0, 0), |(found, kept), next| (found + next.found, kept + next.kept))
    }

    /// Reads the next batch. The calling thread can spend an `errand` on gathering the one after.
    pub fn read(
        &mut self,
        crew: &Crew,
        batch: &[Document],
        errand: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (first, simd) = (self.documents, crew.simd);
        let mut bytes_before = memory::with_capacity(batch.len() + 1)?;
        bytes_before.push(0);
        for (at, document) in batch.iter().enumerate() {
            bytes_before.push(bytes_before[at] + document.size() + DOCUMENT_OVERHEAD);
        }
        let work_per_byte = self.workers[0].0.0.analyzer().work_per_byte();
        let (ranges, threads) = crew.ranges(batch.len(), |at| bytes_before[at] * work_per_byte);
        while self.workers.len() < threads {
            let Padded((reader, task)) = &self.workers[0];
            self.workers.push(Padded((reader.sibling()?, task.sibling()?)));
        }
        let workers = &mut self.workers[..threads];
        crew.run_beside(errand, workers, ranges, |Padded((reader, task)), range, pulse| {
            reader.read(&batch[range.clone()], first + range.start, simd, pulse, task)
        })?;
        self.documents += batch.len();
        Ok(())
    }

    pub(crate) fn into_tasks(self) -> impl Iterator<Item = T> {
        self.workers.into_iter().map(|Padded((_, task))| task)
    }
}

/// One thread's way of turning terms into columns.
pub trait Features: Send + Sized {
    /// The same way, with nothing learned, for another thread.
    fn sibling(&self) -> Result<Self>;

    fn counter(&self, simd: Simd) -> RowCounter;

    /// Adds the key of every term in `window` to the row.
    fn add(&mut self, window: &Window, row: &mut RowCounter, pulse: &Pulse) -> Result<()>;

    /// As in [`Listener::foresee`].
    fn foresee(&mut self, _bundle: &Window, _ids: &mut Scratch<u32>) -> Result<()> {
        Ok(())
    }

    /// Sees each finished row, and says whether it should be kept.
    fn finish_row(&mut self, number: usize, row: &[Entry]) -> Result<bool>;
}

/// The task of counting each document's features.
pub struct Counting<F> {
    features: F,
    counter: RowCounter,
    rows: RowWriter<Entry>,
    simd: Simd,
}

impl<F: Features> Counting<F> {
    pub fn new(features: F, simd: Simd) -> Self {
        Self { counter: features.counter(simd), features, rows: RowWriter::default(), simd }
    }
}

impl<F: Features> Task for Counting<F> {
    fn sibling(&self) -> Result<Self> {
        Ok(Self::new(self.features.sibling()?, self.simd))
    }
}

impl<F: Features> Listener for Counting<F> {
    fn take(&mut self, number: usize, window: &Window, is_last: bool, pulse: &Pulse) -> Result<()> {
        self.features.add(window, &mut self.counter, pulse)?;
        if is_last {
            let row = self.counter.finish()?;
            if self.features.finish_row(number, row)? {
                self.rows.push(number, row)?;
            }
            self.counter.start();
        }
        Ok(())
    }

    fn foresee(&mut self, bundle: &Window, ids: &mut Scratch<u32>) -> Result<()> {
        self.features.foresee(bundle, ids)
    }
}

impl<F: Features> Pass<'_, Counting<F>> {
    /// What each thread has learned, and the rows that it kept.
    pub(super) fn into_parts(self) -> (Vec<F>, Vec<RowWriter<Entry>>) {
        self.into_tasks().map(|task| (task.features, task.rows)).unzip()
    }
}
