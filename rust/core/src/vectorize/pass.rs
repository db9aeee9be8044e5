//! One reading of a corpus, shared among threads.

use super::counter::RowCounter;
use crate::parallel::{Crew, Pulse};
use crate::simd::Simd;
use crate::sparse::{Entry, RowWriter};
use crate::text::{Analyzer, Document, Window, Workspace};
use crate::{Result, memory};

/// The cost of a document beyond that of its text, in bytes of text.
const DOCUMENT_OVERHEAD: usize = 32;

/// One thread's way of turning terms into columns.
pub trait Features: Send + Sized {
    /// The same way, with nothing learned, for another thread.
    fn sibling(&self) -> Result<Self>;

    fn counter(&self, simd: Simd) -> RowCounter;

    /// Adds the key of every term in `window` to the row.
    fn add(&mut self, window: &Window, row: &mut RowCounter, pulse: &Pulse) -> Result<()>;

    /// Sees each finished row, and says whether the pass should keep it.
    fn finish_row(&mut self, row: &[Entry]) -> Result<bool>;
}

/// Aligned so that two threads never write to one cache line.
#[repr(align(128))]
struct Worker<F> {
    features: F,
    workspace: Workspace,
    counter: RowCounter,
    rows: RowWriter<Entry>,
}

impl<F: Features> Worker<F> {
    fn new(features: F, simd: Simd) -> Self {
        let counter = features.counter(simd);
        Self { features, workspace: Workspace::default(), counter, rows: RowWriter::default() }
    }

    fn read(
        &mut self,
        analyzer: &Analyzer,
        number: usize,
        document: Document,
        simd: Simd,
        pulse: &Pulse,
    ) -> Result<()> {
        let Self { features, workspace, counter, rows } = self;
        counter.start();
        analyzer.analyze(document, workspace, simd, pulse, |window| {
            features.add(window, counter, pulse)
        })?;
        let row = counter.finish()?;
        if features.finish_row(row)? { rows.push(number, row) } else { Ok(()) }
    }
}

pub struct Pass<'a, F> {
    analyzer: &'a Analyzer,
    workers: Vec<Worker<F>>,
    documents: usize,
}

impl<'a, F: Features> Pass<'a, F> {
    pub fn new(analyzer: &'a Analyzer, features: F, simd: Simd) -> Self {
        Self { analyzer, workers: vec![Worker::new(features, simd)], documents: 0 }
    }

    pub fn documents(&self) -> usize {
        self.documents
    }

    /// The units met so far, and how many of them were not stop words.
    pub fn units(&self) -> (usize, usize) {
        let workspaces = self.workers.iter().map(|worker| &worker.workspace);
        workspaces.fold((0, 0), |(found, kept), next| (found + next.found, kept + next.kept))
    }

    /// Reads the next batch.
    pub fn read(&mut self, crew: &Crew, batch: &[Document]) -> Result<()> {
        let (analyzer, first, simd) = (self.analyzer, self.documents, crew.simd);
        let mut bytes_before = memory::with_capacity(batch.len() + 1)?;
        bytes_before.push(0);
        for (at, document) in batch.iter().enumerate() {
            bytes_before.push(bytes_before[at] + document.size() + DOCUMENT_OVERHEAD);
        }
        let work_per_byte = analyzer.work_per_byte();
        let (ranges, threads) = crew.ranges(batch.len(), |at| bytes_before[at] * work_per_byte);
        while self.workers.len() < threads {
            self.workers.push(Worker::new(self.workers[0].features.sibling()?, simd));
        }
        crew.run(&mut self.workers[..threads], ranges, |worker, range, pulse| {
            for at in range {
                batch.iter().skip(at + 1).take(1).for_each(Document::prefetch);
                worker
                    .read(analyzer, first + at, batch[at], simd, pulse)
                    .map_err(|error| error.in_row(first + at))?;
            }
            Ok(())
        })?;
        self.documents += batch.len();
        Ok(())
    }

    /// What each thread has learned, and the rows that it kept.
    pub(super) fn into_parts(self) -> (Vec<F>, Vec<RowWriter<Entry>>) {
        self.workers.into_iter().map(|worker| (worker.features, worker.rows)).unzip()
    }
}
