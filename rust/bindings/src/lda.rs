//! The steps of latent Dirichlet allocation. Matrices are in C order.

use fastbow_core::lda::{self, Inference, Update, Workspace};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use numpy::{PyReadwriteArray1, PyReadwriteArray2};
use pyo3::prelude::*;

use crate::matrices::Rows;
use crate::threads::detached;

type Matrix<'py> = PyReadonlyArray2<'py, f64>;
type MatrixMut<'py> = PyReadwriteArray2<'py, f64>;

fn inference((prior, most_rounds, tolerance): (f64, usize, f64)) -> Inference {
    Inference { prior, most_rounds, tolerance }
}

#[pyfunction]
pub fn lda_infer(
    rows: Rows,
    weights: Matrix,
    mut mixtures: MatrixMut,
    settings: (f64, usize, f64),
    threads: usize,
) -> PyResult<()> {
    let (py, values) = (rows.values.py(), rows.values.extract()?);
    let (rows, weights) = (rows.csr(&values)?, weights.as_slice()?);
    let mixtures = mixtures.as_slice_mut()?;
    detached(py, threads, |pool| lda::infer(pool, rows, weights, mixtures, inference(settings)))
}

/// Takes the steps of one fit, and keeps their memory between them.
#[pyclass(module = "fastbow.core.native")]
#[derive(Default)]
pub struct LdaLearner(Workspace);

#[pymethods]
impl LdaLearner {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[expect(clippy::too_many_arguments)]
    fn learn(
        &mut self,
        rows: Rows,
        mut topics: (MatrixMut, PyReadwriteArray1<f64>),
        weights: Option<Matrix>,
        mut mixtures: MatrixMut,
        settings: (f64, usize, f64),
        update: (f64, f64, f64),
        threads: usize,
    ) -> PyResult<()> {
        let (py, values, (kept, base, gain)) = (rows.values.py(), rows.values.extract()?, update);
        let (rows, mixtures) = (rows.csr(&values)?, mixtures.as_slice_mut()?);
        let topics = (topics.0.as_slice_mut()?, topics.1.as_slice_mut()?);
        let weights = weights.as_ref().map(Matrix::as_slice).transpose()?;
        let settings = (inference(settings), Update { kept, base, gain });
        detached(py, threads, |pool| {
            lda::learn(pool, &mut self.0, rows, topics, weights, mixtures, settings)
        })
    }
}

#[pyfunction]
pub fn lda_weights<'py>(
    topics: Matrix<'py>,
    totals: PyReadonlyArray1<f64>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (py, topics, totals) = (topics.py(), topics.as_slice()?, totals.as_slice()?);
    Ok(detached(py, threads, |pool| lda::weights(pool, topics, totals))?.into_pyarray(py))
}

#[pyfunction]
pub fn lda_bound(
    rows: Rows,
    topics: Matrix,
    mixtures: Matrix,
    priors: (f64, f64),
    threads: usize,
) -> PyResult<(f64, f64)> {
    let (py, values) = (rows.values.py(), rows.values.extract()?);
    let (rows, topics, mixtures) = (rows.csr(&values)?, topics.as_slice()?, mixtures.as_slice()?);
    detached(py, threads, |pool| lda::bound(pool, rows, topics, mixtures, priors))
}
