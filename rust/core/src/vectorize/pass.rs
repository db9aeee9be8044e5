//! One pass over a corpus, with its documents divided among threads.

use crate::parallel::{Padded, ThreadPool};
use crate::text::{Document, Reader, WindowConsumer};
use crate::{Result, memory};

/// The fixed cost of a document, expressed as a number of bytes of text.
const DOCUMENT_OVERHEAD: usize = 32;

/// What one thread does with the documents that it reads.
pub trait Task: WindowConsumer + Send + Sized {
    /// Returns a task with the same settings and no results yet.
    fn for_new_thread(&self) -> Result<Self>;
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

    /// Returns the number of units found so far, and how many of them were not stop words.
    pub fn units(&self) -> (usize, usize) {
        let readers = self.workers.iter().map(|Padded((reader, _))| reader);
        readers.fold((0, 0), |(found, kept), next| (found + next.found, kept + next.kept))
    }

    /// Reads the next batch. The calling thread also runs `side_task`, which the host uses to
    /// prepare the batch after this one.
    pub fn read(
        &mut self,
        pool: &ThreadPool,
        batch: &[Document],
        side_task: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (first, simd) = (self.documents, pool.simd);
        let mut bytes_before = memory::with_capacity(batch.len() + 1)?;
        bytes_before.push(0);
        for (at, document) in batch.iter().enumerate() {
            bytes_before.push(bytes_before[at] + document.size() + DOCUMENT_OVERHEAD);
        }
        let work_per_byte = self.workers[0].0.0.analyzer().work_per_byte();
        let (ranges, threads) = pool.ranges(batch.len(), |at| bytes_before[at] * work_per_byte);
        while self.workers.len() < threads {
            let Padded((reader, task)) = &self.workers[0];
            self.workers.push(Padded((reader.for_new_thread()?, task.for_new_thread()?)));
        }
        let workers = &mut self.workers[..threads];
        pool.run_with_side_task(
            side_task,
            workers,
            ranges,
            |Padded((reader, task)), range, cancel| {
                reader.read(&batch[range.clone()], first + range.start, simd, cancel, task)
            },
        )?;
        self.documents += batch.len();
        Ok(())
    }

    pub(crate) fn into_tasks(self) -> impl Iterator<Item = T> {
        self.workers.into_iter().map(|Padded((_, task))| task)
    }
}
