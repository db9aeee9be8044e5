//! The solvers for logistic regression and linear SVMs.

use fastbow_core::solve::logistic::Ending;
use fastbow_core::solve::{Solution, logistic, svm};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::matrices::{Rows, with_csr};
use crate::threads::{detached, detached_with_progress};

type Floats<'py> = PyReadonlyArray1<'py, f64>;

/// The weights (terms by outputs, flat), the intercepts, and each problem's outcome.
type Solved<'py, O> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<f64>>, Vec<O>);

/// Mirrors `fastbow.core.solvers.SvmProblem`.
#[derive(FromPyObject)]
pub struct SvmProblem<'py> {
    labels: PyReadonlyArray1<'py, i32>,
    positive: i32,
    costs: [f64; 2],
    row_weights: Option<Floats<'py>>,
    row_scales: Option<Floats<'py>>,
    term_scales: Option<Floats<'py>>,
}

/// Mirrors `fastbow.core.solvers.SvmSettings`.
#[derive(FromPyObject)]
pub struct SvmSettings {
    is_squared: bool,
    bias: f64,
    tolerance: f64,
    most_iterations: usize,
    most_passes: usize,
    seed: u64,
}

/// Mirrors `fastbow.core.solvers.LogisticProblem`.
#[derive(FromPyObject)]
pub struct LogisticProblem<'py> {
    labels: PyReadonlyArray1<'py, i32>,
    class_weights: Floats<'py>,
    row_weights: Option<Floats<'py>>,
    start: Option<Floats<'py>>,
}

/// Mirrors `fastbow.core.solvers.LogisticSettings`.
#[derive(FromPyObject)]
pub struct LogisticSettings {
    penalty: f64,
    has_intercept: bool,
    tolerance: f64,
    most_iterations: usize,
}

/// Each outcome is a number of iterations.
#[pyfunction]
pub fn solve_svm<'py>(
    py: Python<'py>,
    rows: Rows,
    problems: Vec<SvmProblem>,
    settings: SvmSettings,
    threads: usize,
    report: Option<Py<PyAny>>,
) -> PyResult<Solved<'py, usize>> {
    let problems = problems.iter().map(|problem| {
        Ok(svm::Problem {
            labels: problem.labels.as_slice()?,
            positive: problem.positive,
            costs: problem.costs,
            row_weights: optional(&problem.row_weights)?,
            row_scales: optional(&problem.row_scales)?,
            term_scales: optional(&problem.term_scales)?,
        })
    });
    let problems = problems.collect::<PyResult<Vec<_>>>()?;
    let SvmSettings { is_squared, bias, tolerance, most_iterations, most_passes, seed } = settings;
    let settings =
        svm::Settings { is_squared, bias, tolerance, most_iterations, most_passes, seed };
    let solution = with_csr!(rows, [f64, i64, f32], |csr| {
        detached_with_progress(py, threads, report.as_ref(), |pool, done| {
            svm::solve(pool, &csr, &problems, settings, done)
        })
    })?;
    Ok(to_python(py, solution, |iterations| iterations))
}

/// Each outcome is a number of iterations and, unless it converged, why the solver stopped.
#[pyfunction]
pub fn solve_logistic<'py>(
    py: Python<'py>,
    rows: Rows,
    problems: Vec<LogisticProblem>,
    settings: LogisticSettings,
    threads: usize,
    report: Option<Py<PyAny>>,
) -> PyResult<Solved<'py, (usize, Option<&'static str>)>> {
    let problems = problems.iter().map(|problem| {
        Ok(logistic::Problem {
            labels: problem.labels.as_slice()?,
            class_weights: problem.class_weights.as_slice()?,
            row_weights: optional(&problem.row_weights)?,
            start: optional(&problem.start)?,
        })
    });
    let problems = problems.collect::<PyResult<Vec<_>>>()?;
    let LogisticSettings { penalty, has_intercept, tolerance, most_iterations } = settings;
    let settings = logistic::Settings { penalty, has_intercept, tolerance, most_iterations };
    let solution = with_csr!(rows, [f64, i64, f32], |csr| {
        detached_with_progress(py, threads, report.as_ref(), |pool, done| {
            logistic::solve(pool, &csr, &problems, settings, done)
        })
    })?;
    Ok(to_python(py, solution, |outcome| {
        let failure = match outcome.ending {
            Ending::Converged => None,
            Ending::IterationLimit => Some("iterations"),
            Ending::EvaluationLimit => Some("evaluations"),
            Ending::LineSearchFailed => Some("line search"),
        };
        (outcome.iterations, failure)
    }))
}

fn optional<'a>(values: &'a Option<Floats>) -> PyResult<Option<&'a [f64]>> {
    Ok(values.as_ref().map(|values| values.as_slice()).transpose()?)
}

fn to_python<O, P>(py: Python, solution: Solution<O>, convert: impl Fn(O) -> P) -> Solved<P> {
    let outcomes = solution.outcomes.into_iter().map(convert).collect();
    (solution.weights.into_pyarray(py), solution.intercepts.into_pyarray(py), outcomes)
}

#[pyfunction]
pub fn row_sums<'py>(
    py: Python<'py>,
    rows: Rows,
    factors: PyReadonlyArray1<f64>,
    outputs: usize,
    direction: Option<PyReadonlyArray1<f64>>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (factors, direction) =
        (factors.as_slice()?, direction.as_ref().map(|array| array.as_slice()).transpose()?);
    with_csr!(rows, [f64, f32], |csr| {
        let sums = detached(py, threads, |pool| {
            fastbow_core::solve::row_sums(pool, &csr, factors, outputs, direction)
        })?;
        Ok(sums.into_pyarray(py))
    })
}
