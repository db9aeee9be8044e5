//! The inner steps of k-means and of non-negative matrix factorisation.

use fastbow_core::clustering::{Lloyd, Sweep};
use fastbow_core::memory;
use fastbow_core::sparse::{Csr, Float, Number, OwnedCsr};
use numpy::{Element, IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::errors::{OrRaise, from_python};
use crate::matrices::{Rows, with_csr};
use crate::threads::detached;

/// Returns the fields of `Clusters`. `limits` are the last three fields of `Lloyd`.
#[pyfunction]
pub fn lloyd<'py>(
    rows: Rows<'py>,
    weights: &Bound<'py, PyAny>,
    start: &Bound<'py, PyAny>,
    limits: (usize, f64, usize),
    host_step: Py<PyAny>,
    threads: usize,
) -> PyResult<Bound<'py, PyTuple>> {
    fn fit<'py, T: Element + Float>(
        rows: Csr<T>,
        weights: PyReadonlyArray1<'py, T>,
        start: PyReadonlyArray2<T>,
        (most_steps, tolerance, runs): (usize, f64, usize),
        host_step: &Py<PyAny>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let (py, weights, start) = (weights.py(), weights.as_slice()?, start.as_slice()?);
        let step = |py: Python, centres: Vec<T>| {
            let next = host_step.bind(py).call1((centres.into_pyarray(py),))?;
            let next = next.extract::<PyReadonlyArray2<T>>()?;
            memory::collect(next.as_slice()?.iter().copied()).or_raise()
        };
        let step = |centres| Python::attach(|py| step(py, centres)).map_err(from_python);
        let lloyd = Lloyd { rows, weights, most_steps, tolerance, runs };
        let found = detached(py, threads, |pool| lloyd.fit(pool, start, step))?;
        let (centres, squares) = (found.centres.into_pyarray(py), found.squares.into_pyarray(py));
        (found.labels.into_pyarray(py), centres, squares, found.steps).into_pyobject(py)
    }
    with_csr!(rows, [f64, f32], |csr| {
        fit(csr, weights.extract()?, start.extract()?, limits, &host_step, threads)
    })
}

enum Either {
    Single(OwnedCsr<f32>),
    Double(OwnedCsr<f64>),
}

/// A private copy of the rows to factorise, so that they are checked once and not for each pass.
#[pyclass(frozen, module = "fastbow.core.native")]
pub struct FactorRows(Either);

#[pymethods]
impl FactorRows {
    #[new]
    fn new(rows: Rows) -> PyResult<Self> {
        let copy = match rows.values.extract::<PyReadonlyArray1<f32>>() {
            Ok(values) => OwnedCsr::new(&rows.csr(&values)?).map(Either::Single),
            Err(_) => OwnedCsr::new(&rows.csr(&rows.values.extract()?)?).map(Either::Double),
        };
        copy.map(Self).or_raise()
    }
}

/// Improves `factor` in place, and returns the size of its projected gradient. `grams` are the Gram
/// matrix of `fixed`, and room for that of the improved factor, which may be empty.
#[pyfunction]
pub fn improve_factor<'py>(
    rows: &FactorRows,
    factor: &Bound<'py, PyAny>,
    fixed: &Bound<'py, PyAny>,
    grams: (Bound<'py, PyAny>, Bound<'py, PyAny>),
    l1_penalty: f64,
    order: Vec<usize>,
    threads: usize,
) -> PyResult<f64> {
    fn improve<T: Element + Float>(
        rows: Csr<T>,
        [mut factor, mut new_gram]: [PyReadwriteArray2<T>; 2],
        [fixed, gram]: [PyReadonlyArray2<T>; 2],
        (l1_penalty, order): (f64, &[usize]),
        threads: usize,
    ) -> PyResult<f64> {
        let (fixed, gram) = (fixed.as_slice()?, gram.as_slice()?);
        let sweep = Sweep { rows, fixed, gram, l1_penalty, order };
        let (py, factor) = (factor.py(), factor.as_slice_mut()?);
        let new_gram = new_gram.as_slice_mut()?;
        detached(py, threads, |pool| sweep.improve(pool, factor, new_gram)).map(Number::to_f64)
    }
    let (gram, new_gram, settings) = (grams.0, grams.1, (l1_penalty, &order[..]));
    macro_rules! call {
        ($rows:ident) => {{
            let changed = [factor.extract()?, new_gram.extract()?];
            improve($rows.view(), changed, [fixed.extract()?, gram.extract()?], settings, threads)
        }};
    }
    match &rows.0 {
        Either::Single(rows) => call!(rows),
        Either::Double(rows) => call!(rows),
    }
}
