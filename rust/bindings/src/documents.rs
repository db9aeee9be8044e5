//! Gathering documents into batches of a few megabytes.

use std::ops::Range;

use fastbow_core::memory::{self, Scratch};
use fastbow_core::text::{Document, LONGEST_DOCUMENT, PADDING, Reader, Span, Unit};
use fastbow_core::vectorize::{Pass, Task};
use fastbow_core::vocab::Strings;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList, PyString, PyTuple};

use crate::analysis::Analyzer;
use crate::arrow::ArrowStream;
use crate::call::{OrRaise, detached, from_python};
use crate::strings::{self, TermWriter};
use crate::vocabulary::gather_strings;

/// Per thread, a batch ends at this much text or this many documents.
const BATCH_SIZE: usize = 4 << 20;
const BATCH_DOCUMENTS: usize = 16_384;
const MOST_BATCH_THREADS: usize = 16;

/// Mirrors `fastbow.engine.documents.Source`.
#[derive(FromPyObject)]
pub struct Source<'py> {
    items: Bound<'py, PyAny>,
    are_streams: bool,
    convert: Bound<'py, PyAny>,
    encode_other: Bound<'py, PyAny>,
    report: Option<Bound<'py, PyAny>>,
    rewrite: Option<Py<PyAny>>,
    pub threads: usize,
}

/// A document that has been gathered, with its text in the batch's buffers.
enum Gathered<'py> {
    Ascii(Bound<'py, PyString>),
    CodePoints(Range<usize>),
    Tokens { start: usize, tokens: Range<usize>, has_surrogates: bool },
    Missing,
}

#[derive(Default)]
struct Batch<'py> {
    documents: Vec<Gathered<'py>>,
    size: usize,
    code_points: Scratch<u32>,
    terms: TermWriter,
    tokens: Scratch<Span>,
}

impl<'py> Batch<'py> {
    fn add_text(&mut self, string: Bound<'py, PyString>) -> PyResult<Gathered<'py>> {
        if let Some(bytes) = strings::ascii(&string)? {
            self.size += bytes.len();
            return Ok(Gathered::Ascii(string));
        }
        let start = self.code_points.len();
        strings::append_code_points(&string, &mut self.code_points)?;
        self.size += 4 * (self.code_points.len() - start);
        Ok(Gathered::CodePoints(start..self.code_points.len()))
    }

    fn add_tokens(
        &mut self,
        tokens: &Bound<PyAny>,
        encode_other: &Bound<PyAny>,
        row: usize,
    ) -> PyResult<Gathered<'py>> {
        let (start, first) = (self.terms.text.len(), self.tokens.len());
        self.terms.met_surrogate = false;
        for token in tokens.try_iter()? {
            let token_start = self.terms.text.len() - start;
            self.terms.append(&token?, encode_other).inspect_err(|error| {
                let _ = error
                    .add_note(tokens.py(), format!("This happened in the document in row {row}."));
            })?;
            let token_end = self.terms.text.len() - start;
            if token_end > LONGEST_DOCUMENT {
                return Err(PyValueError::new_err(format!(
                    "the document in row {row} is longer than the limit of 2 GiB"
                )));
            }
            self.tokens.push(Span::new(token_start, token_end)).or_raise()?;
            if self.tokens.len().is_multiple_of(1 << 16) {
                tokens.py().check_signals()?;
            }
        }
        self.size +=
            self.terms.text.len() - start + size_of::<Span>() * (self.tokens.len() - first);
        Ok(Gathered::Tokens {
            start,
            tokens: first..self.tokens.len(),
            has_surrogates: self.terms.met_surrogate,
        })
    }

    fn borrow(&mut self) -> PyResult<Vec<Document<'_>>> {
        self.terms.text.spare(PADDING).or_raise()?;
        let mut documents = memory::with_capacity(self.documents.len()).or_raise()?;
        for document in &self.documents {
            documents.push(match document {
                Gathered::Ascii(string) => Document::Utf8(string.to_str()?.as_bytes()),
                Gathered::CodePoints(range) => {
                    Document::CodePoints(&self.code_points[range.clone()])
                }
                Gathered::Tokens { start, tokens, has_surrogates } => Document::Tokens {
                    text: &self.terms.text.with_spare()[*start..],
                    tokens: &self.tokens[tokens.clone()],
                    has_surrogates: *has_surrogates,
                },
                Gathered::Missing => Document::Missing,
            });
        }
        Ok(documents)
    }

    fn clear(&mut self) {
        self.documents.clear();
        self.code_points.clear();
        self.terms.text.clear();
        self.tokens.clear();
        self.size = 0;
    }
}

impl<'py> Source<'py> {
    /// Has `task` read every document, and then calls `finish` with the pass.
    pub fn run<T: Task, R>(
        &self,
        analyzer: &Analyzer,
        task: T,
        finish: impl FnOnce(Pass<T>) -> PyResult<R>,
    ) -> PyResult<R> {
        let rewrite = self.rewrite.as_ref().map(|function| {
            move |words: &Strings| {
                Python::attach(|py| rewritten(function.bind(py), words)).map_err(from_python)
            }
        });
        let reader =
            Reader::new(&analyzer.0, rewrite.as_ref().map(|rewrite| rewrite as _)).or_raise()?;
        let mut pass = Pass::new(reader, task);
        if self.are_streams {
            for capsule in self.items.try_iter()? {
                self.feed_arrow(&mut pass, ArrowStream::new(capsule?.cast::<PyCapsule>()?)?)?;
            }
        } else {
            self.feed_objects(&mut pass, matches!(analyzer.0.unit, Unit::Token))?;
        }
        finish(pass)
    }

    fn is_full(&self, documents: usize, size: usize) -> bool {
        let threads = self.threads.min(MOST_BATCH_THREADS);
        documents >= BATCH_DOCUMENTS * threads || size >= BATCH_SIZE * threads
    }

    fn read<T: Task>(&self, pass: &mut Pass<T>, batch: &[Document]) -> PyResult<()> {
        detached(self.items.py(), self.threads, |crew| pass.read(crew, batch))?;
        self.report.as_ref().map_or(Ok(()), |report| report.call1((batch.len(),)).map(drop))
    }

    fn feed_objects<T: Task>(&self, pass: &mut Pass<T>, as_tokens: bool) -> PyResult<()> {
        let mut batch = Batch::default();
        for (row, item) in self.items.try_iter()?.enumerate() {
            let mut item = item?;
            let is_ready = if as_tokens {
                item.is_instance_of::<PyList>() || item.is_instance_of::<PyTuple>()
            } else {
                item.is_instance_of::<PyString>()
            };
            if !is_ready {
                item = self.convert.call1((item, row))?;
            }
            let document = match as_tokens {
                _ if item.is_none() => Gathered::Missing,
                true => batch.add_tokens(&item, &self.encode_other, row)?,
                false => batch.add_text(item.cast_into()?)?,
            };
            batch.documents.push(document);
            if self.is_full(batch.documents.len(), batch.size) {
                self.read(pass, &batch.borrow()?)?;
                batch.clear();
            }
        }
        self.read(pass, &batch.borrow()?)
    }

    fn feed_arrow<T: Task>(&self, pass: &mut Pass<T>, mut stream: ArrowStream) -> PyResult<()> {
        loop {
            let chunks = stream.next_chunks(BATCH_DOCUMENTS)?;
            if chunks.is_empty() {
                return Ok(());
            }
            let (mut batch, mut size) = (Vec::new(), 0);
            for text in chunks.iter().flat_map(|chunk| chunk.texts()) {
                let row = pass.documents() + batch.len();
                let document = text
                    .map_err(|fault| fault.in_row(row))?
                    .map_or(Document::Missing, Document::Utf8);
                if matches!(document, Document::Missing) {
                    self.convert.call1((self.convert.py().None(), row))?;
                }
                size += document.size();
                batch.push(document);
                if self.is_full(batch.len(), size) {
                    self.read(pass, &batch)?;
                    batch.clear();
                    size = 0;
                }
            }
            self.read(pass, &batch)?;
        }
    }
}

fn rewritten(function: &Bound<PyAny>, words: &Strings) -> PyResult<Strings> {
    let list = PyList::empty(function.py());
    (0..words.len())
        .try_for_each(|at| list.append(strings::decode(function.py(), words.get(at))?))?;
    gather_strings(&function.call1((list,))?)
}
