//! The solvers for logistic regression and linear SVMs.

use fastbow_core::solve::logistic::Ending;
use fastbow_core::solve::{Block, BlockMatrix, Solution, StreamedRows, Visit, logistic, svm};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::errors::from_python;
use crate::matrices::{Rows, with_csr};
use crate::threads::{detached, detached_with_progress};

type Floats<'py> = PyReadonlyArray1<'py, f64>;

/// The weights (terms by outputs, flat), the intercepts, and each problem's outcome.
type Solved<'py, O> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<f64>>, Vec<O>);

/// The rows to learn from.
#[derive(FromPyObject)]
pub enum TrainingRows<'py> {
    InMemory(Rows<'py>),
    /// Mirrors `fastbow.core.solvers.StreamedRows`.
    Streamed {
        blocks: Py<PyAny>,
        width: usize,
    },
}

/// Mirrors `fastbow.core.solvers.RowBlock`.
#[derive(FromPyObject)]
struct RowBlock<'py> {
    rows: Rows<'py>,
    columns: PyReadonlyArray1<'py, i32>,
}

/// Visits each block that `blocks()` yields. The GIL is held only to fetch them.
fn read_blocks(blocks: &Bound<PyAny>, threads: usize, visit: Visit) -> PyResult<()> {
    for item in blocks.call0()?.try_iter()? {
        let RowBlock { rows, columns } = item?.extract()?;
        let terms = bytemuck::cast_slice(columns.as_slice()?);
        let mut visit_matrix = |matrix: BlockMatrix| {
            detached(blocks.py(), threads, |pool| visit(pool, &Block { matrix, terms }))
        };
        match rows.values.extract::<PyReadonlyArray1<f32>>() {
            Ok(values) => visit_matrix(BlockMatrix::Single(rows.csr(&values)?))?,
            Err(_) => with_csr!(rows, [f64], |csr| visit_matrix(BlockMatrix::Double(csr)))?,
        }
    }
    Ok(())
}

/// Evaluates the `solve` or the `solve_streamed` of a solver's module, whichever suits the rows.
macro_rules! solve {
    ($solver:ident, $py:expr, $rows:expr, $problems:expr, $settings:expr, $threads:expr, $report:expr) => {
        match $rows {
            TrainingRows::InMemory(rows) => with_csr!(rows, [f64, i64, f32], |csr| {
                detached_with_progress($py, $threads, $report.as_ref(), |pool, done| {
                    $solver::solve(pool, &csr, &$problems, $settings, done)
                })
            }),
            TrainingRows::Streamed { blocks, width } => {
                detached_with_progress($py, $threads, $report.as_ref(), |pool, done| {
                    let read = |visit: Visit| {
                        Python::attach(|py| read_blocks(blocks.bind(py), $threads, visit))
                            .map_err(from_python)
                    };
                    let height = $problems.first().map_or(0, |problem| problem.labels.len());
                    let rows = StreamedRows { read: &read, height, width };
                    $solver::solve_streamed(pool, &rows, &$problems, $settings, done)
                })
            }
        }
    };
}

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

/// Each outcome is a number of iterations.
#[pyfunction]
pub fn solve_svm<'py>(
    py: Python<'py>,
    rows: TrainingRows,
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
    let solution = solve!(svm, py, rows, problems, settings, threads, report)?;
    Ok(to_python(py, solution, |iterations| iterations))
}

/// Each outcome is a number of iterations and, unless it converged, why the solver stopped.
#[pyfunction]
pub fn solve_logistic<'py>(
    py: Python<'py>,
    rows: TrainingRows,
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
    let LogisticSettings { penalty, has_intercept, tolerance, most_iterations, .. } = settings;
    let settings = logistic::Settings { penalty, has_intercept, tolerance, most_iterations };
    let solution = solve!(logistic, py, rows, problems, settings, threads, report)?;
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
