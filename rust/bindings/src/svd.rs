//! The randomized singular value decomposition, and the product that projects rows with it.

use fastbow_core::solve::svd::{self, Normals, Settings};
use fastbow_core::sparse::{self, Float};
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::errors::OrRaise;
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

/// A Mersenne twister's words, how many of them are used, and any normal number that it has spare.
type Twister = (Vec<u32>, usize, Option<f64>);

/// Returns the fields of [`svd::Decomposition`], and the twister's state after the draws.
#[pyfunction]
pub fn randomized_svd<'py>(
    rows: Rows<'py>,
    twister: Twister,
    settings: (usize, usize, usize, bool),
    threads: usize,
) -> PyResult<Option<(Bound<'py, PyTuple>, Twister)>> {
    let (components, extra, rounds, projects) = settings;
    let settings = Settings { components, extra, rounds, projects };
    let mut normals = Normals::new(&twister.0, twister.1, twister.2).or_raise()?;
    let is_single = rows.values.is_instance_of::<PyArray1<f32>>();
    let decompose = if is_single { decompose::<f32> } else { decompose::<f64> };
    let found = decompose(&rows, &mut normals, settings, threads)?;
    let (words, used, spare) = normals.state();
    Ok(found.map(|found| (found, (words.to_vec(), used, spare))))
}

fn decompose<'py, T: Float + Element>(
    rows: &Rows<'py>,
    normals: &mut Normals,
    settings: Settings,
    threads: usize,
) -> PyResult<Option<Bound<'py, PyTuple>>> {
    let (py, values) = (rows.values.py(), rows.values.extract::<PyReadonlyArray1<T>>()?);
    let matrix = rows.csr(&values)?;
    let found = detached(py, threads, |pool| svd::decompose(pool, &matrix, normals, settings))?;
    let fields = found.map(|found| {
        let [left, right] = [found.left, found.right].map(|cells| cells.into_pyarray(py));
        let [values, leads] = [found.values, found.leads].map(|cells| cells.into_pyarray(py));
        (left, right, values, leads, found.loss, found.variance).into_pyobject(py)
    });
    fields.transpose()
}
