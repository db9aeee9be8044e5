//! The `Analyzer` and `Alphabet` classes, which say how text becomes terms.

use std::sync::Arc;

use fastbow_core::intern::WordTable;
use fastbow_core::text::{self, CharacterSource, Cue, Mapping, Negation, Unit};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::batch::Batch;
use crate::encode::encode_strings;
use crate::errors::{OrRaise, from_python};
use crate::pattern::Pattern;
use crate::simd_level::simd;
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
pub struct Alphabet(pub Arc<text::Alphabet>);

#[pymethods]
impl Alphabet {
    #[new]
    fn new(lowercase: bool, mapping: Py<PyAny>, casing: Py<PyAny>, is_standard: bool) -> Self {
        let new = if is_standard { text::Alphabet::standard } else { text::Alphabet::new };
        Self(Arc::new(new(lowercase, Box::new(Interpreter { mapping, casing }))))
    }
}

/// The attributes of a `fastbow.analysis.reader.AnalysisSettings` that the core needs.
#[derive(FromPyObject)]
struct Settings<'py> {
    alphabet: PyRef<'py, Alphabet>,
    unit: String,
    pattern: Option<Bound<'py, PyString>>,
    matcher: Option<PyRef<'py, Pattern>>,
    ngram_range: (Bound<'py, PyAny>, Bound<'py, PyAny>),
    stop_words: Bound<'py, PyAny>,
    spelled_cues: Option<Vec<SpelledCue<'py>>>,
}

impl Settings<'_> {
    fn unit(&self) -> PyResult<Option<Unit>> {
        Ok(match (self.unit.as_str(), &self.pattern) {
            ("word", _) => self.matcher.as_ref().map(|matcher| matcher.0.clone()),
            ("field", Some(separator)) => Unit::field(&utf8_of(separator)?),
            ("unicode", None) => Some(Unit::words_of_any_script(true)),
            ("unicode 1", None) => Some(Unit::words_of_any_script(false)),
            ("standard", None) => Some(Unit::Standard),
            ("char", None) => Some(Unit::Character),
            ("char_wb", None) => Some(Unit::CharacterInWord),
            ("tokens", None) => Some(Unit::Token),
            _ => None,
        })
    }
}

/// Mirrors `fastbow.analysis.word_forms.SpelledCue`.
#[derive(FromPyObject)]
struct SpelledCue<'py> {
    text: Bound<'py, PyString>,
    last_piece: Bound<'py, PyString>,
    opens: bool,
    is_suffix: bool,
}

fn negation_of(cues: &[SpelledCue]) -> PyResult<Negation> {
    let encode = |cue: &SpelledCue| {
        let (text, last_piece) = (utf8_of(&cue.text)?, utf8_of(&cue.last_piece)?);
        Ok(Cue { text, last_piece, opens: cue.opens, is_suffix: cue.is_suffix })
    };
    Negation::new(cues.iter().map(encode).collect::<PyResult<_>>()?).or_raise()
}

fn utf8_of(text: &Bound<PyString>) -> PyResult<Vec<u8>> {
    text.call_method1("encode", ("utf-8", "surrogatepass"))?.extract()
}

/// No text has an n-gram of a length near the limit, so a greater one changes nothing.
fn order_of(order: &Bound<PyAny>) -> PyResult<usize> {
    const LIMIT: usize = usize::MAX / 4;
    if order.gt(LIMIT)? { Ok(LIMIT) } else { order.extract() }
}

#[pyclass(frozen, module = "fastbow.core.native")]
pub struct Analyzer(pub text::Analyzer);

#[pymethods]
impl Analyzer {
    #[new]
    fn new(settings: Settings, has_free_forms: bool) -> PyResult<Self> {
        let orders = order_of(&settings.ngram_range.0)?..=order_of(&settings.ngram_range.1)?;
        let unit = settings.unit()?.filter(|_| !orders.is_empty() && !orders.contains(&0));
        let stop_words = encode_strings(&settings.stop_words)?;
        Ok(Self(text::Analyzer {
            alphabet: settings.alphabet.0.clone(),
            unit: unit.ok_or_else(|| {
                PyValueError::new_err("The unit, pattern and orders do not go together.")
            })?,
            orders,
            stop_words: (!stop_words.is_empty())
                .then(|| WordTable::from_words(&stop_words, |_| 0))
                .transpose()
                .or_raise()?,
            negation: settings.spelled_cues.as_deref().map(negation_of).transpose()?,
            has_free_forms,
        }))
    }

    #[getter]
    fn chain_separator(&self) -> Option<&'static [u8]> {
        self.0.chain_separator()
    }

    fn word_spans(&self, text: Bound<PyString>) -> PyResult<Vec<(usize, usize)>> {
        let (py, mut batch) = (text.py(), Batch::default());
        batch.add_text(text)?;
        let document = batch.borrow()?[0];
        detached(py, 1, |pool| self.0.word_spans(document, simd(), &pool.cancellation_check()))
    }

    /// `alphabet` replaces the analyzer's own, so that a text need not be normalised again.
    fn scope_edges(&self, text: Bound<PyString>, alphabet: &Alphabet) -> PyResult<Vec<usize>> {
        let Some(negation) = &self.0.negation else { return Ok(Vec::new()) };
        let (py, mut batch) = (text.py(), Batch::default());
        batch.add_text(text)?;
        let document = batch.borrow()?[0];
        detached(py, 1, |pool| {
            negation.scope_edges(document, &alphabet.0, simd(), &pool.cancellation_check())
        })
    }
}
