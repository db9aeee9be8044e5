//! The solvers for logistic regression and linear SVMs.

use fastbow_core::solve::logistic::Ending;
use fastbow_core::solve::{Solution, logistic, svm};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::matrices::{Rows, with_csr};
use crate::threads::{detached, detached_with_progress};

pub type Floats<'py> = PyReadonlyArray1<'py, f64>;

/// The weights (terms by outputs, flat), the intercepts, and each problem's outcome.
pub type Solved<'py, O> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<f64>>, Vec<O>);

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

impl SvmSettings {
    pub fn core(&self) -> svm::Settings {
        let Self { is_squared, bias, tolerance, most_iterations, most_passes, seed } = *self;
        svm::Settings { is_squared, bias, tolerance, most_iterations, most_passes, seed }
    }
}

/// Mirrors `fastbow.core.solvers.Target`.
#[derive(FromPyObject)]
pub struct Target<'py> {
    labels: PyReadonlyArray1<'py, i32>,
    class_weights: Floats<'py>,
    row_weights: Option<Floats<'py>>,
}

/// Mirrors `fastbow.core.solvers.LogisticSettings`.
#[derive(FromPyObject)]
pub struct LogisticSettings<'py> {
    start: Option<Floats<'py>>,
    penalty: f64,
    has_intercept: bool,
    tolerance: f64,
    most_iterations: usize,
}

impl LogisticSettings<'_> {
    pub fn core(&self) -> logistic::Settings {
        let Self { penalty, has_intercept, tolerance, most_iterations, .. } = *self;
        logistic::Settings { penalty, has_intercept, tolerance, most_iterations }
    }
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
    let solution = with_csr!(rows, [f64, i64, f32], |csr| {
        detached_with_progress(py, threads, report.as_ref(), |pool, done| {
            svm::solve(pool, &csr, &problems, settings.core(), done)
        })
    })?;
    Ok(to_python(py, solution, |iterations| iterations))
}

/// Each outcome is a number of iterations and, unless it converged, why the solver stopped.
#[pyfunction]
pub fn solve_logistic<'py>(
    py: Python<'py>,
    rows: Rows,
    problems: Vec<Target>,
    settings: LogisticSettings,
    threads: usize,
    report: Option<Py<PyAny>>,
) -> PyResult<Solved<'py, (usize, Option<&'static str>)>> {
    let problems = problems.iter().map(|problem| {
        Ok(logistic::Problem {
            labels: problem.labels.as_slice()?,
            class_weights: problem.class_weights.as_slice()?,
            row_weights: optional(&problem.row_weights)?,
            start: optional(&settings.start)?,
        })
    });
    let problems = problems.collect::<PyResult<Vec<_>>>()?;
    let settings = settings.core();
    let solution = with_csr!(rows, [f64, i64, f32], |csr| {
        detached_with_progress(py, threads, report.as_ref(), |pool, done| {
            logistic::solve(pool, &csr, &problems, settings, done)
        })
    })?;
    Ok(to_python(py, solution, described))
}

pub fn described(outcome: logistic::Outcome) -> (usize, Option<&'static str>) {
    let failure = match outcome.ending {
        Ending::Converged => None,
        Ending::IterationLimit => Some("iterations"),
        Ending::EvaluationLimit => Some("evaluations"),
        Ending::LineSearchFailed => Some("line search"),
    };
    (outcome.iterations, failure)
}

pub fn optional<'a>(values: &'a Option<Floats>) -> PyResult<Option<&'a [f64]>> {
    Ok(values.as_ref().map(|values| values.as_slice()).transpose()?)
}

pub fn to_python<O, P>(py: Python, solution: Solution<O>, convert: impl Fn(O) -> P) -> Solved<P> {
    let outcomes = solution.outcomes.into_iter().map(convert).collect();
    (solution.weights.into_pyarray(py), solution.intercepts.into_pyarray(py), outcomes)
}

#[pyfunction]
pub fn fit_sigmoids(
    scores: PyReadonlyArray1<f64>,
    is_positive: PyReadonlyArray1<bool>,
    weights: PyReadonlyArray1<f64>,
    threads: usize,
) -> PyResult<Vec<Option<[f64; 2]>>> {
    let py = scores.py();
    let (scores, is_positive) = (scores.as_slice()?, is_positive.as_slice()?);
    let weights = weights.as_slice()?;
    detached(py, threads, |pool| {
        fastbow_core::solve::fit_sigmoids(pool, scores, is_positive, weights)
    })
}
