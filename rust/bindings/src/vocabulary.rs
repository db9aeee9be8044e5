//! The `Vocabulary` class, which holds the fitted terms, and the `Index` class, which finds their
//! columns.

use fastbow_core::intern::StringList;
use fastbow_core::memory;
use fastbow_core::vocab;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};

use crate::decode::decode;
use crate::encode::{SIGNAL_INTERVAL, encode_terms};
use crate::errors::OrRaise;
use crate::threads::detached;

/// The first byte of the placeholder for a feature that is not a string. This byte never occurs in
/// UTF-8.
const PLACEHOLDER: u8 = 0xFE;

type Parts<'py> = (
    Option<&'static [u8]>,
    Bound<'py, PyBytes>,
    Bound<'py, PyArray1<u64>>,
    Bound<'py, PyArray1<u64>>,
    usize,
);

#[pyclass(frozen, module = "fastbow.engine.native")]
pub struct Vocabulary(pub vocab::Vocabulary);

#[pymethods]
impl Vocabulary {
    #[new]
    fn new(
        separator: Option<&[u8]>,
        text: &[u8],
        ends: PyReadonlyArray1<u64>,
        nodes: PyReadonlyArray1<u64>,
        width: usize,
    ) -> PyResult<Self> {
        let copy = |numbers: &[u64]| memory::collect(numbers.iter().copied());
        let (py, ends, nodes) = (ends.py(), ends.as_slice()?, nodes.as_slice()?);
        detached(py, 1, |_| {
            let words =
                StringList::from_parts(memory::collect(text.iter().copied())?, copy(ends)?)?;
            vocab::Vocabulary::from_parts(separator, words, copy(nodes)?, width).map(Self)
        })
    }

    /// Returns the constructor arguments that would rebuild this vocabulary.
    fn parts<'py>(&self, py: Python<'py>) -> Parts<'py> {
        let (separator, words, nodes) = self.0.parts();
        let (text, ends) = words.parts();
        (
            separator,
            PyBytes::new(py, text),
            PyArray1::from_slice(py, ends),
            PyArray1::from_slice(py, nodes),
            self.0.width(),
        )
    }

    fn __len__(&self) -> usize {
        self.0.width()
    }

    #[pyo3(signature = (columns=None))]
    fn terms<'py>(
        &self,
        py: Python<'py>,
        columns: Option<Vec<usize>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (terms, mut buffer) = (PyList::empty(py), Vec::new());
        let all = 0..if columns.is_none() { self.0.width() } else { 0 };
        for column in all.chain(columns.unwrap_or_default()) {
            if column >= self.0.width() {
                return Err(PyIndexError::new_err(format!("There is no column {column}.")));
            }
            match self.0.term_text(column, &mut buffer).or_raise()? {
                term @ [PLACEHOLDER, ..] => terms.append(PyBytes::new(py, term))?,
                term => terms.append(decode(py, term)?)?,
            }
            if column.is_multiple_of(SIGNAL_INTERVAL) {
                py.check_signals()?;
            }
        }
        Ok(terms)
    }

    fn index(&self, py: Python, chain_separator: Option<&[u8]>) -> PyResult<Index> {
        detached(py, 1, |pool| {
            vocab::TermIndex::new(&self.0, chain_separator, &pool.cancellation_check())
        })
        .map(Index)
    }
}

type Columns<'py> = Bound<'py, PyArray1<i32>>;

#[pyfunction]
pub fn merge_vocabularies<'py>(
    py: Python<'py>,
    parts: Vec<(PyRef<Vocabulary>, PyReadonlyArray1<bool>)>,
    threads: usize,
) -> PyResult<(Vocabulary, Vec<Columns<'py>>)> {
    let parts = parts.iter().map(|(part, is_kept)| Ok((&part.0, is_kept.as_slice()?)));
    let parts = parts.collect::<PyResult<Vec<_>>>()?;
    let (merged, columns) = detached(py, threads, |pool| vocab::Vocabulary::merge(pool, &parts))?;
    let columns = columns.into_iter().map(|part| bytemuck::cast_vec(part).into_pyarray(py));
    Ok((Vocabulary(merged), columns.collect()))
}

#[pyclass(frozen, module = "fastbow.engine.native")]
pub struct Index(pub vocab::TermIndex);

#[pymethods]
impl Index {
    #[new]
    fn new(
        terms: &Bound<PyAny>,
        columns: PyReadonlyArray1<u32>,
        width: usize,
        encode_other: &Bound<PyAny>,
    ) -> PyResult<Self> {
        let (encoded, columns) = (encode_terms(terms, encode_other)?, columns.as_slice()?);
        detached(terms.py(), 1, |_| vocab::TermIndex::from_terms(&encoded, columns, width))
            .map(Self)
    }
}
