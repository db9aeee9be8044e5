//! Reading documents from a Python iterable or from Arrow streams, and passing them to the core in
//! batches of a few megabytes.

use fastbow_core::intern::StringList;
use fastbow_core::parallel::ThreadPool;
use fastbow_core::text::{Document, Reader, Unit};
use fastbow_core::vectorize::{Pass, Task};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyIterator, PyList, PyString, PyTuple};

use crate::analyzer::Analyzer;
use crate::arrow::ArrowStream;
use crate::batch::Batch;
use crate::decode::decode;
use crate::encode::{encode_strings, prefetch_ahead};
use crate::errors::{OrRaise, from_python};
use crate::threads::detached;

/// A batch ends when it has this many bytes, or this many documents, for each thread.
const BATCH_SIZE: usize = 2 << 20;
const BATCH_DOCUMENTS: usize = 8192;
const MOST_BATCH_THREADS: usize = 16;
/// The first batch is this many times smaller, because the threads are idle until it is ready.
const FIRST_BATCH_DIVISOR: usize = 4;

/// Mirrors `fastbow.analysis.reader.DocumentSource`.
pub struct DocumentSource<'py> {
    items: Bound<'py, PyAny>,
    are_streams: bool,
    convert: Bound<'py, PyAny>,
    encode_other: Bound<'py, PyAny>,
    rewrite: Option<Py<PyAny>>,
    pub threads: usize,
    report: Option<Bound<'py, PyAny>>,
}

impl<'py> FromPyObject<'_, 'py> for DocumentSource<'py> {
    type Error = PyErr;

    fn extract(tuple: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (items, are_streams, convert, encode_other, rewrite, threads, report) =
            tuple.extract()?;
        Ok(Self { items, are_streams, convert, encode_other, rewrite, threads, report })
    }
}

pub type SideTask<'a> = &'a mut (dyn FnMut() -> fastbow_core::Result<()> + Send);

/// A pass over documents, whatever its task.
pub trait BatchReader: Send {
    fn read_batch(
        &mut self,
        pool: &ThreadPool,
        batch: &[Document],
        side_task: SideTask,
    ) -> fastbow_core::Result<()>;
}

impl<T: Task> BatchReader for Pass<'_, T> {
    fn read_batch(
        &mut self,
        pool: &ThreadPool,
        batch: &[Document],
        side_task: SideTask,
    ) -> fastbow_core::Result<()> {
        self.read(pool, batch, side_task)
    }
}

type Readers<'a, 'b> = &'a mut [&'b mut dyn BatchReader];

#[derive(Clone, Copy)]
struct BatchLimit {
    documents: usize,
    size: usize,
}

impl BatchLimit {
    fn divided(self, divisor: usize) -> Self {
        Self { documents: self.documents / divisor, size: self.size / divisor }
    }

    fn is_reached(self, documents: usize, size: usize) -> bool {
        documents >= self.documents || size >= self.size
    }
}

/// Fills batches from a Python iterator, and remembers which row comes next.
struct Batcher {
    items: Py<PyIterator>,
    /// What the iterator goes through, if that is a list.
    list: Option<Py<PyList>>,
    convert: Py<PyAny>,
    encode_other: Py<PyAny>,
    as_tokens: bool,
    row: usize,
}

impl Batcher {
    /// Refills `batch` with the next documents, and returns whether more may follow.
    fn fill(&mut self, py: Python, batch: &mut Batch, limit: BatchLimit) -> PyResult<bool> {
        batch.clear();
        for item in self.items.bind(py).clone() {
            self.list.iter().for_each(|list| prefetch_ahead(list.bind(py), self.row));
            let mut item = item?;
            let is_ready = if self.as_tokens {
                item.is_instance_of::<PyList>() || item.is_instance_of::<PyTuple>()
            } else {
                item.is_instance_of::<PyString>()
            };
            if !is_ready {
                item = self.convert.bind(py).call1((item, self.row))?;
            }
            match self.as_tokens {
                _ if item.is_none() => batch.add_missing(),
                true => batch.add_tokens(&item, self.encode_other.bind(py), self.row)?,
                false => batch.add_text(item.cast_into()?)?,
            }
            self.row += 1;
            if limit.is_reached(batch.len(), batch.size) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl<'py> DocumentSource<'py> {
    /// Has `task` read every document, and then calls `finish` with the pass.
    pub fn run<T: Task, R>(
        &self,
        analyzer: &Analyzer,
        task: T,
        finish: impl FnOnce(Pass<T>) -> PyResult<R>,
    ) -> PyResult<R> {
        let rewrite = self.rewriter();
        let reader =
            Reader::new(&analyzer.0, rewrite.as_ref().map(|rewrite| rewrite as _)).or_raise()?;
        let mut pass = Pass::new(reader, task);
        self.feed(analyzer, &mut [&mut pass])?;
        finish(pass)
    }

    /// The function that gives words their stems or lemmas, if there is one.
    pub fn rewriter(
        &self,
    ) -> Option<impl Fn(&StringList) -> fastbow_core::Result<StringList> + Sync + use<>> {
        self.rewrite.as_ref().map(|function| {
            let function = function.clone_ref(self.items.py());
            move |words: &StringList| {
                Python::attach(|py| word_forms(function.bind(py), words)).map_err(from_python)
            }
        })
    }

    /// Gives every batch to each of the readers, which take the same documents as `analyzer`.
    pub fn feed(&self, analyzer: &Analyzer, readers: Readers) -> PyResult<()> {
        if !self.are_streams {
            return self.read_objects(readers, matches!(analyzer.0.unit, Unit::Token));
        }
        let mut row = 0;
        for capsule in self.items.try_iter()? {
            self.read_arrow(readers, ArrowStream::new(capsule?.cast::<PyCapsule>()?)?, &mut row)?;
        }
        Ok(())
    }

    fn limit(&self) -> BatchLimit {
        let threads = self.threads.min(MOST_BATCH_THREADS);
        BatchLimit { documents: BATCH_DOCUMENTS * threads, size: BATCH_SIZE * threads }
    }

    fn read(&self, readers: Readers, batch: &[Document], side_task: SideTask) -> PyResult<()> {
        detached(self.items.py(), self.threads, |pool| {
            let Some((first, others)) = readers.split_first_mut() else { return side_task() };
            first.read_batch(pool, batch, side_task)?;
            others.iter_mut().try_for_each(|other| other.read_batch(pool, batch, &mut || Ok(())))
        })?;
        self.report.as_ref().map_or(Ok(()), |report| report.call1((batch.len(),)).map(drop))
    }

    /// The calling thread fills the next batch while the other threads start on the current one.
    fn read_objects(&self, readers: Readers, as_tokens: bool) -> PyResult<()> {
        let mut batcher = Batcher {
            items: self.items.try_iter()?.unbind(),
            list: self.items.cast_exact().ok().cloned().map(Bound::unbind),
            convert: self.convert.clone().unbind(),
            encode_other: self.encode_other.clone().unbind(),
            as_tokens,
            row: 0,
        };
        let (limit, mut batch, mut next) = (self.limit(), Batch::default(), Batch::default());
        let first_limit = limit.divided(FIRST_BATCH_DIVISOR);
        let mut outcome =
            unless_interrupted(batcher.fill(self.items.py(), &mut batch, first_limit))?;
        while let Ok(true) = outcome {
            self.read(readers, &batch.borrow()?, &mut || {
                let fill_next = |py: Python| unless_interrupted(batcher.fill(py, &mut next, limit));
                outcome = Python::attach(fill_next).map_err(from_python)?;
                Ok(())
            })?;
            std::mem::swap(&mut batch, &mut next);
        }
        self.read(readers, &batch.borrow()?, &mut || Ok(()))?;
        outcome.map(drop)
    }

    fn read_arrow(
        &self,
        readers: Readers,
        mut stream: ArrowStream,
        next_row: &mut usize,
    ) -> PyResult<()> {
        loop {
            let chunks = stream.next_chunks(BATCH_DOCUMENTS)?;
            if chunks.is_empty() {
                return Ok(());
            }
            let (mut batch, mut size) = (Vec::new(), 0);
            for text in chunks.iter().flat_map(|chunk| chunk.texts()) {
                let row = *next_row;
                *next_row += 1;
                let document = text
                    .map_err(|fault| fault.in_row(row))?
                    .map_or(Document::Missing, Document::Utf8);
                if matches!(document, Document::Missing) {
                    self.convert.call1((self.convert.py().None(), row))?;
                }
                size += document.size();
                batch.push(document);
                if self.limit().is_reached(batch.len(), size) {
                    self.read(readers, &batch, &mut || Ok(()))?;
                    batch.clear();
                    size = 0;
                }
            }
            self.read(readers, &batch, &mut || Ok(()))?;
        }
    }
}

/// Fails at once on an interrupt such as Ctrl-C, but returns any ordinary exception as a value. The
/// caller first reads the documents before the bad one, so that the earliest error is the one
/// reported.
fn unless_interrupted<T>(outcome: PyResult<T>) -> PyResult<PyResult<T>> {
    match outcome {
        Err(error) if Python::attach(|py| !error.is_instance_of::<PyException>(py)) => Err(error),
        other => Ok(other),
    }
}

/// Calls the Python stemmer or lemmatizer once for a whole list of words.
fn word_forms(function: &Bound<PyAny>, words: &StringList) -> PyResult<StringList> {
    let list = PyList::empty(function.py());
    (0..words.len()).try_for_each(|at| list.append(decode(function.py(), words.get(at))?))?;
    encode_strings(&function.call1((list,))?)
}
