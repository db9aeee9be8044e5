//! Vocabularies, their terms as Python strings, and their indexes.

use fastbow_core::intern::Strings;
use fastbow_core::memory;
use fastbow_core::vocab::{self};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};

use crate::call::{OrRaise, detached};
use crate::strings::{self, TermWriter};

/// Starts the stand-in for a feature that is not a string. No UTF-8 has it.
const STAND_IN: u8 = 0xFE;

/// Terms handled between two looks for Ctrl-C.
const SIGNAL_INTERVAL: usize = 1 << 16;

pub fn gather_strings(strings: &Bound<PyAny>) -> PyResult<Strings> {
    gather_terms(strings, strings.py().None().bind(strings.py()))
}

fn gather_terms(terms: &Bound<PyAny>, encode_other: &Bound<PyAny>) -> PyResult<Strings> {
    let (mut gathered, mut writer) = (Strings::default(), TermWriter::default());
    for term in terms.try_iter()? {
        writer.text.clear();
        writer.append(&term?, encode_other)?;
        gathered.push(&writer.text).or_raise()?;
        if gathered.len().is_multiple_of(SIGNAL_INTERVAL) {
            terms.py().check_signals()?;
        }
    }
    Ok(gathered)
}

type Parts<'py> = (
    Option<&'static [u8]>,
    Bound<'py, PyBytes>,
    Bound<'py, PyArray1<u64>>,
    Bound<'py, PyArray1<u64>>,
    usize,
);

#[pyclass(frozen, module = "fastbow.engine._native")]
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
            let words = Strings::from_parts(memory::collect(text.iter().copied())?, copy(ends)?)?;
            vocab::Vocabulary::from_parts(separator, words, copy(nodes)?, width).map(Self)
        })
    }

    /// The arguments that rebuild it.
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
            match self.0.spell(column, &mut buffer).or_raise()? {
                term @ [STAND_IN, ..] => terms.append(PyBytes::new(py, term))?,
                term => terms.append(strings::decode(py, term)?)?,
            }
            if column.is_multiple_of(SIGNAL_INTERVAL) {
                py.check_signals()?;
            }
        }
        Ok(terms)
    }

    fn index(&self, py: Python, chain_separator: Option<&[u8]>) -> PyResult<Index> {
        detached(py, 1, |crew| vocab::Index::new(&self.0, chain_separator, &crew.pulse()))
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
    let (merged, columns) = detached(py, threads, |crew| vocab::Vocabulary::merge(crew, &parts))?;
    let columns = columns.into_iter().map(|part| bytemuck::cast_vec(part).into_pyarray(py));
    Ok((Vocabulary(merged), columns.collect()))
}

#[pyclass(frozen, module = "fastbow.engine._native")]
pub struct Index(pub vocab::Index);

#[pymethods]
impl Index {
    #[new]
    fn new(
        terms: &Bound<PyAny>,
        columns: PyReadonlyArray1<u32>,
        width: usize,
        encode_other: &Bound<PyAny>,
    ) -> PyResult<Self> {
        let (gathered, columns) = (gather_terms(terms, encode_other)?, columns.as_slice()?);
        detached(terms.py(), 1, |_| vocab::Index::from_terms(&gathered, columns, width)).map(Self)
    }
}
