//! The `Vocabulary` class, which holds the fitted terms, and the `Index` class, which finds their
//! columns.

use fastbow_core::intern::StringList;
use fastbow_core::{Error, memory, vocab};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};

use crate::analyzer::Alphabet;
use crate::decode::decode_term;
use crate::encode::{SIGNAL_INTERVAL, encode_terms};
use crate::errors::OrRaise;
use crate::threads::detached;

type Numbers<'py> = Bound<'py, PyArray1<u32>>;
type Parts<'py> =
    (Option<&'static [u8]>, Bound<'py, PyBytes>, Numbers<'py>, Numbers<'py>, Numbers<'py>, usize);

#[pyclass(frozen, module = "fastbow.core.native")]
pub struct Vocabulary(pub vocab::Vocabulary);

#[pymethods]
impl Vocabulary {
    #[new]
    fn new(
        separator: Option<&[u8]>,
        text: &[u8],
        lengths: PyReadonlyArray1<u32>,
        prefixes: PyReadonlyArray1<u32>,
        lasts: PyReadonlyArray1<u32>,
        width: usize,
    ) -> PyResult<Self> {
        let (py, lengths) = (lengths.py(), lengths.as_slice()?);
        let (prefixes, lasts) = (prefixes.as_slice()?, lasts.as_slice()?);
        detached(py, 1, |_| {
            if prefixes.len() != lasts.len() {
                return Err(Error::invalid("the parts of a vocabulary do not fit each other"));
            }
            let mut end = 0;
            let ends = memory::collect(lengths.iter().map(|&length| {
                end += u64::from(length);
                end
            }))?;
            let words = StringList::from_parts(memory::collect(text.iter().copied())?, ends)?;
            let nodes = prefixes
                .iter()
                .zip(lasts)
                .map(|(&prefix, &last)| u64::from(prefix.wrapping_sub(1)) << 32 | u64::from(last));
            vocab::Vocabulary::from_parts(separator, words, memory::collect(nodes)?, width)
                .map(Self)
        })
    }

    /// Returns the constructor's arguments, which docs/model-file.md describes.
    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Parts<'py>> {
        let (separator, words, nodes) = self.0.parts();
        let lengths = (0..words.len()).map(|at| words.get(at).len() as u32);
        // A word has the prefix `u32::MAX`, which becomes a small number when 1 is added.
        let prefixes = nodes.iter().map(|node| ((node >> 32) as u32).wrapping_add(1));
        let lasts = nodes.iter().map(|&node| node as u32);
        Ok((
            separator,
            PyBytes::new(py, words.parts().0),
            memory::collect(lengths).or_raise()?.into_pyarray(py),
            memory::collect(prefixes).or_raise()?.into_pyarray(py),
            memory::collect(lasts).or_raise()?.into_pyarray(py),
            self.0.width(),
        ))
    }

    fn __len__(&self) -> usize {
        self.0.width()
    }

    #[pyo3(signature = (columns=None))]
    pub fn terms<'py>(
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
            terms.append(decode_term(py, self.0.term_text(column, &mut buffer).or_raise()?)?)?;
            if column.is_multiple_of(SIGNAL_INTERVAL) {
                py.check_signals()?;
            }
        }
        Ok(terms)
    }

    fn have_words<'py>(
        &self,
        py: Python<'py>,
        alphabet: &Alphabet,
    ) -> PyResult<Bound<'py, PyArray1<bool>>> {
        Ok(detached(py, 1, |_| self.0.have_words(&alphabet.0))?.into_pyarray(py))
    }

    /// Adds the terms of `columns` to the dict, each with the next of `values`.
    fn add_to(
        &self,
        dict: &Bound<PyDict>,
        columns: PyReadonlyArray1<i32>,
        values: &Bound<PyAny>,
        threads: usize,
    ) -> PyResult<()> {
        let (py, columns) = (dict.py(), bytemuck::cast_slice(columns.as_slice()?));
        let (mut values, mut entries) = (values.try_iter()?, Vec::new());
        for piece in detached(py, threads, |pool| self.0.term_texts(pool, columns))? {
            for (at, value) in (0..piece.len()).zip(&mut values) {
                let term = decode_term(py, piece.get(at))?;
                // A string remembers its hash. Without that work between them, the insertions can
                // wait for memory at the same time.
                term.hash()?;
                entries.push((term, value?));
            }
            entries.drain(..).try_for_each(|(term, value)| dict.set_item(term, value))?;
            py.check_signals()?;
        }
        Ok(())
    }

    fn positions_in<'py>(&self, py: Python<'py>, whole: &Self) -> PyResult<Columns<'py>> {
        let found =
            detached(py, 1, |pool| self.0.positions_in(&whole.0, &pool.cancellation_check()))?;
        Ok(bytemuck::cast_vec(found).into_pyarray(py))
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

#[pyclass(frozen, module = "fastbow.core.native")]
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
