//! Training n-gram language models, and scoring documents with them.

use fastbow_core::score;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::matrices::{Rows, csr_to_python, with_csr};
use crate::threads::detached;

#[pyfunction]
pub fn count_ngrams<'py>(
    py: Python<'py>,
    documents: Rows,
    classes: PyReadonlyArray1<i64>,
    order: usize,
    discount: f64,
) -> PyResult<Bound<'py, PyTuple>> {
    let (documents, classes) = (documents.structure()?, classes.as_slice()?);
    let (keys, weights) =
        detached(py, 1, |pool| score::count_ngrams(pool, &documents, classes, order, discount))?;
    (keys.into_pyarray(py), csr_to_python(py, weights)?).into_pyobject(py)
}

#[pyclass(frozen, module = "fastbow.core.native")]
pub struct LanguageModel(score::LanguageModel);

#[pymethods]
impl LanguageModel {
    #[new]
    fn new(py: Python, keys: PyReadonlyArray1<u64>, weights: Rows, order: usize) -> PyResult<Self> {
        let keys = keys.as_slice()?;
        with_csr!(weights, [f64], |csr| detached(py, 1, |pool| score::LanguageModel::new(
            pool, keys, &csr, order
        ))
        .map(Self))
    }

    fn log_likelihoods<'py>(
        &self,
        py: Python<'py>,
        documents: Rows,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let documents = documents.structure()?;
        Ok(detached(py, threads, |pool| self.0.log_likelihoods(pool, &documents))?.into_pyarray(py))
    }
}
