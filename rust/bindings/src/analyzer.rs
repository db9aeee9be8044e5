//! The `Analyzer` and `Alphabet` classes, which Python builds from plain values to say how text
//! becomes terms.

use std::sync::Arc;

use fastbow_core::intern::WordTable;
use fastbow_core::simd::ByteSet;
use fastbow_core::text::{
    self, CharacterSource, Cue, Edges, Mapping, Negation, TokenPattern, Unit,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::encode::encode_strings;
use crate::errors::{OrRaise, from_python};
use crate::threads::detached;

/// Fetches character tables from the running interpreter. Whichever thread first needs a page of
/// characters takes the GIL to ask for it.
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

#[pyclass(frozen, module = "fastbow.core.native")]
pub struct Alphabet(Arc<text::Alphabet>);

#[pymethods]
impl Alphabet {
    #[new]
    fn new(lowercase: bool, mapping: Py<PyAny>, casing: Py<PyAny>) -> Self {
        Self(Arc::new(text::Alphabet::new(lowercase, Box::new(Interpreter { mapping, casing }))))
    }
}

/// Mirrors `fastbow.analysis.patterns.Runs`.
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

/// Mirrors `fastbow.analysis.automata.Description`.
#[derive(FromPyObject)]
struct Description {
    ranges: Vec<(u32, u8)>,
    states: Vec<Vec<Vec<(u8, usize)>>>,
    trim: (usize, usize),
    joins_unambiguously: bool,
    splits_at_spaces: bool,
}

#[pyclass(frozen, module = "fastbow.core.native")]
pub struct Automaton(Arc<text::Automaton>);

#[pymethods]
impl Automaton {
    #[new]
    fn new(py: Python, description: Description) -> PyResult<Self> {
        let Description { ranges, states, trim, joins_unambiguously, splits_at_spaces } =
            description;
        let description =
            text::Description { ranges, states, trim, joins_unambiguously, splits_at_spaces };
        detached(py, 1, |_| text::Automaton::new(description)).map(|built| Self(Arc::new(built)))
    }
}

/// What finds the units in a text.
#[derive(FromPyObject)]
enum Pattern<'py> {
    Automaton(PyRef<'py, Automaton>),
    Separator(Bound<'py, PyBytes>),
    Runs(Runs),
}

/// Mirrors `fastbow.analysis.negation.NativeCues`.
#[derive(FromPyObject)]
struct Cues<'py> {
    pieces: Runs,
    last_pieces: Bound<'py, PyAny>,
    groups: Vec<Vec<(Vec<u8>, bool, bool)>>,
}

impl Cues<'_> {
    fn into_negation(self) -> PyResult<Negation> {
        let cue = |(text, opens, is_suffix)| Cue { text, opens, is_suffix };
        let cues = self.groups.into_iter().map(|group| group.into_iter().map(cue).collect());
        Negation::new(self.pieces.into(), &encode_strings(&self.last_pieces)?, cues.collect())
            .or_raise()
    }
}

#[pyclass(frozen, module = "fastbow.core.native")]
pub struct Analyzer(pub text::Analyzer);

#[pymethods]
impl Analyzer {
    #[new]
    fn new(
        alphabet: &Alphabet,
        unit: &str,
        pattern: Option<Pattern>,
        orders: (usize, usize),
        stop_words: &Bound<PyAny>,
        negation: Option<Cues>,
        has_free_forms: bool,
    ) -> PyResult<Self> {
        let orders = orders.0..=orders.1;
        let unit = match (unit, pattern) {
            _ if orders.is_empty() || orders.contains(&0) => None,
            ("word", Some(Pattern::Runs(runs))) => Some(Unit::Word(Box::new(runs.into()))),
            ("word", Some(Pattern::Automaton(automaton))) => Some(Unit::Match(automaton.0.clone())),
            ("field", Some(Pattern::Separator(separator))) => Unit::field(separator.as_bytes()),
            ("unicode" | "unicode 1", Some(Pattern::Runs(runs))) => {
                Some(Unit::WordOfAnyScript(Box::new(runs.into()), unit == "unicode"))
            }
            ("char", None) => Some(Unit::Character),
            ("char_wb", None) => Some(Unit::CharacterInWord),
            ("tokens", None) => Some(Unit::Token),
            _ => None,
        };
        let stop_words = encode_strings(stop_words)?;
        Ok(Self(text::Analyzer {
            alphabet: alphabet.0.clone(),
            unit: unit.ok_or_else(|| {
                PyValueError::new_err("The unit, pattern and orders do not go together.")
            })?,
            orders,
            stop_words: (!stop_words.is_empty())
                .then(|| WordTable::from_words(&stop_words, |_| 0))
                .transpose()
                .or_raise()?,
            negation: negation.map(Cues::into_negation).transpose()?,
            has_free_forms,
        }))
    }

    #[getter]
    fn chain_separator(&self) -> Option<&'static [u8]> {
        self.0.chain_separator()
    }
}
