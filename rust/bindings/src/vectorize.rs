//! The functions that count or hash a corpus, and the `Learned` and `Counts` classes that hold
//! their results.

use fastbow_core::intern::NONE;
use fastbow_core::memory;
use fastbow_core::sparse::Float;
use fastbow_core::vectorize::{
    self, Counting, HashedFeatures, Learning, Sequences, TermLists, UnsortedRows,
    VocabularyFeatures,
};
use fastbow_core::vocab::SortedTerms;
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::analyzer::Analyzer;
use crate::decode::decode_term;
use crate::dicts::as_column;
use crate::document_source::DocumentSource;
use crate::encode::SIGNAL_INTERVAL;
use crate::errors::OrRaise;
use crate::matrices::csr_to_python;
use crate::simd_level::simd;
use crate::threads::detached;
use crate::vocabulary::{Index, Vocabulary};
use crate::weights::Weights;

type Sums = Py<PyArray1<i64>>;
type Columns = Py<PyArray1<i32>>;

fn sums_to_python(py: Python, sums: Vec<u64>) -> Sums {
    bytemuck::cast_vec::<u64, i64>(sums).into_pyarray(py).unbind()
}

fn already_taken() -> PyErr {
    PyValueError::new_err("The rows have already been taken.")
}

#[pyclass(module = "fastbow.core.native")]
pub struct Learned {
    #[pyo3(get)]
    documents: usize,
    #[pyo3(get)]
    units: (usize, usize),
    #[pyo3(get)]
    frequencies: Sums,
    #[pyo3(get)]
    totals: Option<Sums>,
    sorted_terms: SortedTerms,
    rows: Option<UnsortedRows>,
    order: Option<Vec<u32>>,
}

#[pymethods]
impl Learned {
    /// All the terms, in sorted order.
    fn terms<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let columns = memory::collect(0..self.sorted_terms.len() as u32).or_raise()?;
        Vocabulary(detached(py, 1, |_| self.sorted_terms.vocabulary(&columns))?).terms(py, None)
    }

    /// The rows, with the columns that `find` gives for `terms`. It gives `None` to drop a term.
    fn take_counts(
        &mut self,
        terms: &Bound<PyList>,
        find: &Bound<PyAny>,
        width: usize,
        threads: usize,
    ) -> PyResult<Counts> {
        let (py, rows) = (terms.py(), self.rows.take().ok_or_else(already_taken)?);
        let mut columns = memory::with_capacity(terms.len()).or_raise()?;
        for term in terms {
            let value = find.call1((&term,))?;
            let column = if value.is_none() { NONE } else { as_column(&value)? };
            if column != NONE && column as usize >= width {
                return Err(PyValueError::new_err(format!(
                    "The column of {} is {column}, but the vocabulary has only {width} terms.",
                    term.repr()?
                )));
            }
            columns.push(column);
            if columns.len().is_multiple_of(SIGNAL_INTERVAL) {
                py.check_signals()?;
            }
        }
        let counts = detached(py, threads, |pool| rows.into_counts(pool, &columns, || Ok(())))?;
        Ok(Counts(Some(counts)))
    }

    /// Makes the vocabulary and the rows for these columns at the same time, on different threads.
    /// If the order of the terms was learned, the rows follow it, and the last result lists the
    /// columns in that order.
    fn select(
        &mut self,
        py: Python,
        columns: PyReadonlyArray1<i32>,
        threads: usize,
    ) -> PyResult<(Vocabulary, Counts, Option<Columns>)> {
        let rows = self.rows.take().ok_or_else(already_taken)?;
        let (columns, mut vocabulary) = (bytemuck::cast_slice(columns.as_slice()?), None);
        let side_task =
            || self.sorted_terms.vocabulary(columns).map(|made| vocabulary = Some(made));
        let (counts, order) = detached(py, threads, |pool| match &self.order {
            None => Ok((rows.into_counts(pool, columns, side_task)?, None)),
            Some(order) => rows
                .into_counts_in_order(pool, (columns, order), side_task)
                .map(|(counts, order)| (counts, Some(order))),
        })?;
        let order = order.map(|order| bytemuck::cast_vec(order).into_pyarray(py).unbind());
        Ok((Vocabulary(vocabulary.expect("the side task has run")), Counts(Some(counts)), order))
    }
}

#[pyclass(module = "fastbow.core.native")]
pub struct Counts(Option<vectorize::CountMatrix>);

#[pymethods]
impl Counts {
    /// Returns the first fields of `fastbow.text_model.packed_rows.PackedRows`.
    fn take_packed<'py>(
        &mut self,
        py: Python<'py>,
        width: u32,
        threads: usize,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let counts = self.0.take().ok_or_else(already_taken)?;
        let packed = detached(py, threads, |pool| counts.into_packed(pool, width))?;
        let [offsets, places, large] = [packed.offsets, packed.large_places, packed.large_counts]
            .map(|numbers| numbers.into_pyarray(py));
        (offsets, packed.cells.into_pyarray(py), width, places, large).into_pyobject(py)
    }

    fn take_csr<'py>(
        &mut self,
        py: Python<'py>,
        dtype: &str,
        binary: bool,
        weights: Option<Weights>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let counts = self.0.take().ok_or_else(already_taken)?;
        fn weighted<'py, T: Element + Float>(
            py: Python<'py>,
            counts: vectorize::CountMatrix,
            binary: bool,
            weights: &Weights,
            threads: usize,
        ) -> PyResult<Bound<'py, PyTuple>> {
            let weighting = weights.weighting()?;
            let csr = detached(py, threads, |pool| {
                counts.into_weighted_csr::<T>(pool, binary, &weighting)
            })?;
            csr_to_python(py, csr)
        }
        match (dtype, weights.unwrap_or_default()) {
            ("float64", weights) => weighted::<f64>(py, counts, binary, &weights, threads),
            ("float32", weights) => weighted::<f32>(py, counts, binary, &weights, threads),
            _ => csr_to_python(
                py,
                detached(py, threads, |pool| counts.into_csr::<i64>(pool, binary))?,
            ),
        }
    }
}

#[pyfunction]
#[pyo3(signature = (analyzer, source, with_totals, keeps_rows, with_order=false))]
pub fn learn(
    py: Python,
    analyzer: &Analyzer,
    source: DocumentSource,
    with_totals: bool,
    keeps_rows: bool,
    with_order: bool,
) -> PyResult<Learned> {
    let learning = Learning::new(analyzer.0.chain_separator(), with_totals, keeps_rows, with_order)
        .or_raise()?;
    source.run(analyzer, learning, |pass| {
        let (documents, units) = (pass.documents(), pass.units());
        let learned = detached(py, source.threads, |pool| pass.finish(pool))?;
        Ok(Learned {
            documents,
            units,
            frequencies: sums_to_python(py, learned.frequencies),
            totals: learned.totals.map(|totals| sums_to_python(py, totals)),
            sorted_terms: learned.sorted_terms,
            rows: Some(learned.rows),
            order: learned.order,
        })
    })
}

#[pyfunction]
pub fn count(
    py: Python,
    analyzer: &Analyzer,
    source: DocumentSource,
    index: &Index,
    with_frequencies: bool,
    keeps_rows: bool,
) -> PyResult<(usize, Counts, Option<Sums>, u64)> {
    let lookup = VocabularyFeatures::new(&index.0, with_frequencies, keeps_rows).or_raise()?;
    source.run(analyzer, Counting::new(lookup, simd()), |pass| {
        let (documents, (counts, frequencies, occurrences)) = (pass.documents(), pass.finish());
        Ok((
            documents,
            Counts(Some(counts)),
            frequencies.map(|sums| sums_to_python(py, sums)),
            occurrences,
        ))
    })
}

#[pyfunction]
pub fn hash(
    analyzer: &Analyzer,
    source: DocumentSource,
    width: u32,
    is_signed: bool,
) -> PyResult<(usize, Counts)> {
    let hashing = HashedFeatures::new(width, is_signed, simd()).or_raise()?;
    source.run(analyzer, Counting::new(hashing, simd()), |pass| {
        Ok((pass.documents(), Counts(Some(pass.finish()))))
    })
}

#[pyfunction]
pub fn sequences<'py>(
    py: Python<'py>,
    analyzer: &Analyzer,
    source: DocumentSource,
    index: &Index,
) -> PyResult<Bound<'py, PyTuple>> {
    source.run(analyzer, Sequences::new(&index.0), |pass| {
        let rows = detached(py, source.threads, |pool| pass.finish(pool))?;
        (rows.offsets.into_pyarray(py), rows.columns.into_pyarray(py)).into_pyobject(py)
    })
}

#[pyfunction]
pub fn list_terms<'py>(
    py: Python<'py>,
    analyzer: &Analyzer,
    source: DocumentSource,
) -> PyResult<Bound<'py, PyList>> {
    source.run(analyzer, TermLists::default(), |pass| {
        let documents = PyList::empty(py);
        for terms in pass.finish().or_raise()? {
            let list = PyList::empty(py);
            for at in 0..terms.len() {
                list.append(decode_term(py, terms.get(at))?)?;
                if at.is_multiple_of(SIGNAL_INTERVAL) {
                    py.check_signals()?;
                }
            }
            documents.append(list)?;
        }
        Ok(documents)
    })
}
