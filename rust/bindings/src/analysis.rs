//! The analyzer, built from plain Python values.

use std::sync::Arc;

use fastbow_core::simd::ByteSet;
use fastbow_core::text::{self, CharacterSource, Edges, Mapping, TokenPattern, Unit};
use fastbow_core::vocab::WordTable;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::{OrRaise, from_python};
use crate::vocabulary::gather_terms;

/// Takes the GIL, on whichever thread meets a new page of characters.
struct Interpreter {
    mapping: Py<PyAny>,
    casing: Py<PyAny>,
}

impl CharacterSource for Interpreter {
    fn mapping(&self, first: u32) -> fastbow_core::Result<Mapping> {
        let ask = |py: Python| self.mapping.call1(py, (first, text::PAGE_LEN))?.extract(py);
        let (text, symbols, lengths) = Python::attach(ask).map_err(from_python)?;
        Ok(Mapping { text, symbols, lengths })
    }

    fn casing(&self, first: u32) -> fastbow_core::Result<Vec<u8>> {
        Python::attach(|py| self.casing.call1(py, (first, text::PAGE_LEN))?.extract(py))
            .map_err(from_python)
    }
}

#[pyclass(frozen, module = "fastbow.engine._native")]
pub struct Alphabet(Arc<text::Alphabet>);

#[pymethods]
impl Alphabet {
    #[new]
    fn new(lowercase: bool, mapping: Py<PyAny>, casing: Py<PyAny>) -> Self {
        Self(Arc::new(text::Alphabet::new(lowercase, Box::new(Interpreter { mapping, casing }))))
    }
}

/// Mirrors `fastbow.engine.patterns.Runs`.
#[derive(FromPyObject)]
struct Runs {
    body: Vec<u8>,
    head: Option<Vec<u8>>,
    single: Option<Vec<u8>>,
    shortest: usize,
    longest: Option<usize>,
    edges: String,
    word: Vec<u8>,
    listed: Vec<(u32, u32)>,
}

impl From<Runs> for TokenPattern {
    fn from(runs: Runs) -> Self {
        let set = |symbols: Vec<u8>| {
            ByteSet::new(std::array::from_fn(|symbol| symbols.contains(&(symbol as u8))))
        };
        Self {
            body: set(runs.body),
            head: runs.head.map(set),
            single: runs.single.map(set),
            length: runs.shortest..=runs.longest.unwrap_or(usize::MAX),
            edges: match runs.edges.as_str() {
                "whole" => Edges::Whole(set(runs.word)),
                "trimmed" => Edges::Trimmed(set(runs.word)),
                _ => Edges::Free,
            },
            listed: runs.listed.into_iter().map(|(first, last)| first..=last).collect(),
        }
    }
}

#[pyclass(frozen, module = "fastbow.engine._native")]
pub struct Analyzer {
    pub inner: text::Analyzer,
    pub reads_tokens: bool,
}

#[pymethods]
impl Analyzer {
    #[new]
    fn new(
        alphabet: &Alphabet,
        unit: &str,
        pattern: Option<Runs>,
        orders: (usize, usize),
        stop_words: &Bound<PyAny>,
    ) -> PyResult<Self> {
        let unit = match (unit, pattern) {
            ("word", Some(runs)) => Unit::Word(Box::new(runs.into())),
            ("char", None) => Unit::Character,
            ("char_wb", None) => Unit::CharacterInWord,
            ("tokens", None) => Unit::Token,
            _ => {
                return Err(PyValueError::new_err(format!(
                    "{unit:?} is not a unit, or does not go with the pattern."
                )));
            }
        };
        let stop_words =
            gather_terms(stop_words, &stop_words.py().None().into_bound(stop_words.py()))?;
        let stop_words = (!stop_words.is_empty())
            .then(|| WordTable::from_words(&stop_words, |_| 0))
            .transpose()
            .or_raise()?;
        let reads_tokens = matches!(unit, Unit::Token);
        let inner = text::Analyzer::new(alphabet.0.clone(), unit, orders.0..=orders.1, stop_words)
            .or_raise()?;
        Ok(Self { inner, reads_tokens })
    }

    #[getter]
    fn chain_separator(&self) -> Option<&'static [u8]> {
        self.inner.chain_separator()
    }
}
