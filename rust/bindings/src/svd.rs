//! The randomized singular value decomposition, and the product that projects rows with it.

use fastbow_core::solve::svd::{self, Settings};
use fastbow_core::sparse::{self, Float};
use numpy::{Element, IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::matrices::{Rows, with_csr};
use crate::threads::detached;

/// `dense` has the dtype of the rows' values.
#[pyfunction]
pub fn product<'py>(
    rows: Rows<'py>,
    dense: &Bound<'py, PyAny>,
    outputs: usize,
    threads: usize,
) -> PyResult<Bound<'py, PyAny>> {
    with_csr!(rows, [f64, f32], |matrix| {
        let (py, dense) = (dense.py(), dense.extract::<PyReadonlyArray1<_>>()?);
        let dense = dense.as_slice()?;
        let sums = detached(py, threads, |pool| sparse::product(pool, &matrix, dense, outputs))?;
        Ok(sums.into_pyarray(py).into_any())
    })
}

#[pyclass(frozen, module = "fastbow.core.native")]
pub struct Gram(svd::Gram);

#[pymethods]
impl Gram {
    #[new]
    fn new(py: Python, rows: Rows) -> PyResult<Self> {
        with_csr!(rows, [f64, f32, i64], |matrix| {
            detached(py, 1, |pool| svd::Gram::new(pool, &matrix)).map(Self)
        })
    }

    /// The fields of [`svd::Decomposition`], with vectors in float32 if `is_single`.
    fn decompose<'py>(
        &self,
        start: PyReadonlyArray1<'py, f64>,
        settings: (usize, usize, bool),
        is_single: bool,
        threads: usize,
    ) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let (components, rounds, projects) = settings;
        let decompose = if is_single { decompose::<f32> } else { decompose::<f64> };
        decompose(&self.0, start, Settings { components, rounds, projects }, threads)
    }
}

fn decompose<'py, T: Float + Element>(
    gram: &svd::Gram,
    start: PyReadonlyArray1<'py, f64>,
    settings: Settings,
    threads: usize,
) -> PyResult<Option<Bound<'py, PyTuple>>> {
    let (py, start) = (start.py(), start.as_slice()?);
    let found = detached(py, threads, |pool| svd::decompose::<T>(pool, gram, start, settings))?;
    let fields = found.map(|found| {
        let [left, right] = [found.left, found.right].map(|cells| cells.into_pyarray(py));
        let [values, leads] = [found.values, found.leads].map(|cells| cells.into_pyarray(py));
        (left, right, values, leads, found.loss).into_pyobject(py)
    });
    fields.transpose()
}
