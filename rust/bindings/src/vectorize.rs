//! Passes over documents, and what they return.

use fastbow_core::sparse::Float;
use fastbow_core::vectorize::{self, Counting, Hashing, Learning, Lookup, Sequences, UnsortedRows};
use fastbow_core::vocab::Census;
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::analysis::Analyzer;
use crate::call::{OrRaise, detached, simd};
use crate::documents::Feed;
use crate::matrices::{Weights, csr_to_python};
use crate::vocabulary::{Index, Vocabulary};

type Sums = Py<PyArray1<i64>>;

fn sums_to_python(py: Python, sums: Vec<u64>) -> Sums {
    bytemuck::cast_vec::<u64, i64>(sums).into_pyarray(py).unbind()
}

fn already_taken() -> PyErr {
    PyValueError::new_err("The rows have already been taken.")
}

#[pyclass(module = "fastbow.engine._native")]
pub struct Learned {
    #[pyo3(get)]
    documents: usize,
    #[pyo3(get)]
    units: (usize, usize),
    #[pyo3(get)]
    frequencies: Sums,
    #[pyo3(get)]
    totals: Option<Sums>,
    census: Census,
    rows: Option<UnsortedRows>,
}

#[pymethods]
impl Learned {
    fn vocabulary(&self, py: Python, columns: PyReadonlyArray1<i32>) -> PyResult<Vocabulary> {
        let columns = bytemuck::cast_slice(columns.as_slice()?);
        detached(py, 1, |_| self.census.vocabulary(columns)).map(Vocabulary)
    }

    fn take_counts(
        &mut self,
        py: Python,
        columns: PyReadonlyArray1<i32>,
        threads: usize,
    ) -> PyResult<Counts> {
        let (rows, columns) = (
            self.rows.take().ok_or_else(already_taken)?,
            bytemuck::cast_slice(columns.as_slice()?),
        );
        detached(py, threads, |crew| rows.into_counts(crew, columns, || Ok(())))
            .map(Some)
            .map(Counts)
    }

    /// Both `vocabulary` and `take_counts`, side by side.
    fn select(
        &mut self,
        py: Python,
        columns: PyReadonlyArray1<i32>,
        threads: usize,
    ) -> PyResult<(Vocabulary, Counts)> {
        let rows = self.rows.take().ok_or_else(already_taken)?;
        let (columns, mut vocabulary) = (bytemuck::cast_slice(columns.as_slice()?), None);
        let errand = || self.census.vocabulary(columns).map(|made| vocabulary = Some(made));
        let counts = detached(py, threads, |crew| rows.into_counts(crew, columns, errand))?;
        Ok((Vocabulary(vocabulary.expect("the errand is done")), Counts(Some(counts))))
    }
}

#[pyclass(module = "fastbow.engine._native")]
pub struct Counts(Option<vectorize::Counts>);

#[pymethods]
impl Counts {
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
            counts: vectorize::Counts,
            binary: bool,
            weights: &Weights,
            threads: usize,
        ) -> PyResult<Bound<'py, PyTuple>> {
            let csr = weights.with(|weighting| {
                detached(py, threads, |crew| counts.into_weighted_csr::<T>(crew, binary, weighting))
            })?;
            csr_to_python(py, csr)
        }
        match (dtype, weights.unwrap_or_default()) {
            ("float64", weights) => weighted::<f64>(py, counts, binary, &weights, threads),
            ("float32", weights) => weighted::<f32>(py, counts, binary, &weights, threads),
            _ => csr_to_python(
                py,
                detached(py, threads, |crew| counts.into_csr::<i64>(crew, binary))?,
            ),
        }
    }
}

#[pyfunction]
pub fn learn(
    py: Python,
    analyzer: &Analyzer,
    feed: Feed,
    with_totals: bool,
    keeps_rows: bool,
) -> PyResult<Learned> {
    let learning =
        Learning::new(analyzer.0.chain_separator(), with_totals, keeps_rows).or_raise()?;
    feed.run(analyzer, learning, |pass| {
        let (documents, units) = (pass.documents(), pass.units());
        let learned = detached(py, feed.threads, |crew| pass.finish(crew))?;
        Ok(Learned {
            documents,
            units,
            frequencies: sums_to_python(py, learned.frequencies),
            totals: learned.totals.map(|totals| sums_to_python(py, totals)),
            census: learned.census,
            rows: Some(learned.rows),
        })
    })
}

#[pyfunction]
pub fn count(
    py: Python,
    analyzer: &Analyzer,
    feed: Feed,
    index: &Index,
    with_frequencies: bool,
    keeps_rows: bool,
) -> PyResult<(usize, Counts, Option<Sums>, u64)> {
    let lookup = Lookup::new(&index.0, with_frequencies, keeps_rows).or_raise()?;
    feed.run(analyzer, Counting::new(lookup, simd()), |pass| {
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
    feed: Feed,
    width: u32,
    is_signed: bool,
) -> PyResult<(usize, Counts)> {
    let hashing = Hashing::new(width, is_signed, simd()).or_raise()?;
    feed.run(analyzer, Counting::new(hashing, simd()), |pass| {
        Ok((pass.documents(), Counts(Some(pass.finish()))))
    })
}

#[pyfunction]
pub fn sequences<'py>(
    py: Python<'py>,
    analyzer: &Analyzer,
    feed: Feed,
    index: &Index,
) -> PyResult<Bound<'py, PyTuple>> {
    feed.run(analyzer, Sequences::new(&index.0), |pass| {
        let rows = detached(py, feed.threads, |crew| pass.finish(crew))?;
        (rows.offsets.into_pyarray(py), rows.columns.into_pyarray(py)).into_pyobject(py)
    })
}
