//! Class counts and linear scores.

use fastbow_core::score::{self, LinearModel};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

use crate::call::{OrRaise, detached};
use crate::matrices::{Rows, with_csr};

#[pyfunction]
pub fn add_class_counts(
    py: Python,
    rows: Rows,
    classes: PyReadonlyArray1<i64>,
    weights: Option<PyReadonlyArray1<f64>>,
    mut counts: PyReadwriteArray1<f64>,
    threads: usize,
) -> PyResult<()> {
    let (classes, counts) = (classes.as_slice()?, counts.as_slice_mut()?);
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    with_csr!(rows, [f64, i64, f32], |csr| {
        detached(py, threads, |crew| score::add_class_counts(crew, &csr, classes, weights, counts))
    })
}

#[pyfunction]
pub fn linear_scores<'py>(
    py: Python<'py>,
    rows: Rows,
    weights: PyReadonlyArray1<f64>,
    intercepts: PyReadonlyArray1<f64>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    with_csr!(rows, [f64, i64, f32], |csr| {
        let model = LinearModel::new(weights.as_slice()?, intercepts.as_slice()?, csr.width())
            .or_raise()?;
        Ok(detached(py, threads, |crew| model.score(crew, &csr))?.into_pyarray(py))
    })
}
