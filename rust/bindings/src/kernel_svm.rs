//! Fitting and using support vector classifiers with a kernel.

use fastbow_core::kernel_svm::{self, Answer, Kernel, KernelRows, Machine, Settings};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::matrices::Rows;
use crate::threads::detached;

type Floats<'py> = PyReadonlyArray1<'py, f64>;
type NewFloats<'py> = Bound<'py, PyArray1<f64>>;
/// The fields of [`kernel_svm::Fit`].
type Fit<'py> = (NewFloats<'py>, Vec<f64>, Vec<usize>, Vec<[f64; 2]>, bool);

fn kernel((name, gamma, offset, degree): (String, f64, f64, u32)) -> PyResult<Kernel> {
    match name.as_str() {
        "linear" => Ok(Kernel::Linear),
        "poly" => Ok(Kernel::Polynomial { gamma, offset, degree }),
        "rbf" => Ok(Kernel::Rbf { gamma }),
        "sigmoid" => Ok(Kernel::Sigmoid { gamma, offset }),
        _ => Err(PyValueError::new_err(format!("There is no kernel '{name}'."))),
    }
}

/// Returns `None` if the rows are not fit for the kernel.
#[pyfunction]
#[pyo3(signature = (rows, function, sizes, costs, *, squares, limits, shrinks, draws, threads))]
#[expect(clippy::too_many_arguments)]
pub fn fit_kernel_svm<'py>(
    rows: Rows<'py>,
    function: (String, f64, f64, u32),
    sizes: Vec<usize>,
    costs: Floats<'py>,
    squares: Option<Floats>,
    limits: (f64, usize, usize),
    shrinks: bool,
    draws: Option<PyReadonlyArray1<u32>>,
    threads: usize,
) -> PyResult<Option<Fit<'py>>> {
    let (py, values, kernel) = (costs.py(), rows.values.extract()?, kernel(function)?);
    let (matrix, costs) = (rows.csr(&values)?, costs.as_slice()?);
    let squares = squares.as_ref().map(Floats::as_slice).transpose()?;
    let draws = draws.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
    let (tolerance, most_steps, cache_bytes) = limits;
    let settings = Settings { tolerance, most_steps, shrinks, cache_bytes, draws };
    let fit = detached(py, threads, |pool| {
        let rows = KernelRows::new(kernel, matrix, squares)?;
        rows.map(|rows| kernel_svm::train(pool, &rows, &sizes, costs, settings)).transpose()
    })?;
    Ok(fit.map(|fit| {
        (fit.weights.into_pyarray(py), fit.intercepts, fit.steps, fit.sigmoids, fit.is_cut_short)
    }))
}

/// Gives probabilities if there are `sigmoids`, and otherwise classes or scores. Returns `None` if
/// the rows or the support vectors are not fit for the kernel.
#[pyfunction]
pub fn kernel_svm_answers<'py>(
    rows: Rows<'py>,
    function: (String, f64, f64, u32),
    machine: (Rows, Vec<usize>, Floats, Floats),
    sigmoids: Option<(Floats, Floats)>,
    votes: bool,
    threads: usize,
) -> PyResult<Option<NewFloats<'py>>> {
    let (py, kernel, (vectors, sizes, weights, intercepts)) =
        (rows.values.py(), kernel(function)?, &machine);
    let values = (rows.values.extract()?, vectors.values.extract()?);
    let (rows, vectors) = (rows.csr(&values.0)?, vectors.csr(&values.1)?);
    let (weights, intercepts) = (weights.as_slice()?, intercepts.as_slice()?);
    let kind = match &sigmoids {
        Some((slopes, offsets)) => Answer::Probabilities(slopes.as_slice()?, offsets.as_slice()?),
        None if votes => Answer::Class,
        None => Answer::Scores,
    };
    let answers = detached(py, threads, |pool| {
        let sides =
            KernelRows::new(kernel, rows, None)?.zip(KernelRows::new(kernel, vectors, None)?);
        let Some((rows, vectors)) = &sides else { return Ok(None) };
        Machine { vectors, sizes, weights, intercepts }.answer(pool, rows, kind).map(Some)
    })?;
    Ok(answers.map(|answers| answers.into_pyarray(py)))
}
