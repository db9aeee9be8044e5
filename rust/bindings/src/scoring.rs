//! Class counts, linear scores and pairwise products.

use fastbow_core::score::{self, Finish, LinearModel};
use fastbow_core::sparse::{Csr, Float, Postings};
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::call::{OrRaise, detached};
use crate::matrices::{Rows, csr_to_python, with_csr};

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

#[pyfunction]
pub fn squared_norms<'py>(py: Python<'py>, rows: Rows) -> PyResult<Bound<'py, PyArray1<f64>>> {
    with_csr!(rows, [f64], |csr| Ok(
        detached(py, 1, |_| score::squared_norms(&csr))?.into_pyarray(py)
    ))
}

/// The squared norms of the left and right rows, and whether to leave distances squared.
type Euclidean<'py> = (PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, f64>, bool);

#[pyfunction]
pub fn dense_products(
    left: Rows,
    right: Rows,
    results: &Bound<PyAny>,
    cosine_distance: bool,
    euclidean: Option<Euclidean>,
    threads: usize,
) -> PyResult<()> {
    fn fill<T: Element + Float, Out: Element + Float>(
        left: &Csr<T>,
        right: &Rows,
        results: &Bound<PyAny>,
        finish: Finish,
        threads: usize,
    ) -> PyResult<()> {
        let (values, mut array) =
            (right.values.extract()?, results.extract::<PyReadwriteArray1<Out>>()?);
        let (right, cells) = (right.csr::<T>(&values)?, array.as_slice_mut()?);
        detached(results.py(), threads, |crew| {
            score::dense_products(crew, left, &Postings::new(crew, &right)?, finish, cells)
        })
    }
    let finish = match &euclidean {
        Some((left, right, squared)) => Finish::Euclidean {
            left: left.as_slice()?,
            right: right.as_slice()?,
            squared: *squared,
        },
        None if cosine_distance => Finish::CosineDistance,
        None => Finish::Product,
    };
    if results.is_instance_of::<PyArray1<f32>>() {
        with_csr!(left, [f32, f64], |csr| fill::<_, f32>(&csr, &right, results, finish, threads))
    } else {
        with_csr!(left, [f64], |csr| fill::<_, f64>(&csr, &right, results, finish, threads))
    }
}

#[pyfunction]
pub fn sparse_products<'py>(
    py: Python<'py>,
    left: Rows,
    right: Rows,
    threads: usize,
) -> PyResult<Bound<'py, PyTuple>> {
    with_csr!(left, [f64, f32], |left| {
        let values = right.values.extract()?;
        let right = right.csr(&values)?;
        csr_to_python(
            py,
            detached(py, threads, |crew| {
                score::sparse_products(crew, &left, &Postings::new(crew, &right)?)
            })?,
        )
    })
}
