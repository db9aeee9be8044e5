//! Fitting linear models on rows that are on disk or on other machines.

use std::path::PathBuf;

use fastbow_core::solve::{self, Block, Labels, Output, Sum, logistic, svm};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::matrices::{Rows, with_csr};
use crate::solvers::{
    Floats, LogisticSettings, Solved, SvmSettings, described, optional, to_python,
};
use crate::threads::{detached, detached_telling};

const SUMS: [(Sum, &str); 6] = [
    (Sum::Multinomial, "multinomial"),
    (Sum::Logistic, "logistic"),
    (Sum::SquaredHinge, "squared hinge"),
    (Sum::CurvedValues, "curved values"),
    (Sum::CurvedSquares, "curved squares"),
    (Sum::LargestScore, "largest score"),
];

/// The name of a sum, and the weights under which it is wanted.
type Request<'py> = (&'static str, Bound<'py, PyArray1<f64>>);

/// Where each row's class numbers start, the numbers, and any weight for each class's rows.
type RowLabels<'py> = (PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, i32>, Option<Floats<'py>>);

fn labels_of<'a>(
    (offsets, classes, weights): &'a RowLabels,
    height: usize,
) -> PyResult<Labels<'a>> {
    let (classes, weights) = (bytemuck::cast_slice(classes.as_slice()?), optional(weights)?);
    Labels::new(offsets.as_slice()?, classes, weights.unwrap_or_default(), height).or_raise()
}

/// Mirrors `fastbow.core.solvers.Output`.
#[derive(FromPyObject)]
pub struct GivenOutput<'py> {
    positive: u32,
    costs: [f64; 2],
    term_scales: Option<Floats<'py>>,
}

fn problems<'a>(given: &'a [GivenOutput]) -> PyResult<Vec<svm::ScaledOutput<'a>>> {
    let problem = |own: &'a GivenOutput| {
        Ok((Output { positive: own.positive, costs: own.costs }, optional(&own.term_scales)?))
    };
    given.iter().map(problem).collect()
}

/// Adds a block's part to `gradient`, and returns its values. The block is its rows, the term of
/// each of their columns, and their labels.
#[pyfunction]
pub fn add_sums(
    py: Python,
    block: (Rows, PyReadonlyArray1<i32>, RowLabels),
    request: (String, Floats),
    outputs: Vec<GivenOutput>,
    mut gradient: PyReadwriteArray1<f64>,
    threads: usize,
) -> PyResult<Vec<f64>> {
    let (rows, terms) = (&block.0, bytemuck::cast_slice(block.1.as_slice()?));
    let sum = SUMS.iter().find(|sum| sum.1 == request.0);
    let sum = sum.ok_or_else(|| PyValueError::new_err("There is no such sum."))?.0;
    let outputs = Vec::from_iter(problems(&outputs)?.into_iter().map(|problem| problem.0));
    let (weights, gradient) = (request.1.as_slice()?, gradient.as_slice_mut()?);
    with_csr!(rows, [f32, f64], |matrix| {
        let block = Block { matrix, terms, labels: labels_of(&block.2, matrix.height())? };
        detached(py, threads, |pool| block.add_sums(pool, (sum, &outputs), weights, gradient))
    })
}

#[pyclass(module = "fastbow.core.native")]
pub struct Search(Box<dyn solve::Search>);

#[pymethods]
impl Search {
    #[staticmethod]
    fn logistic(
        totals: Vec<f64>,
        width: usize,
        outputs: usize,
        settings: LogisticSettings,
    ) -> PyResult<Self> {
        let search = logistic::StreamedSearch::new(&totals, width, outputs.max(1), settings.core());
        Ok(Self(Box::new(search.or_raise()?)))
    }

    #[staticmethod]
    fn svm(
        given: Vec<(f64, Option<Floats>)>,
        width: usize,
        settings: SvmSettings,
        start: Option<Floats>,
    ) -> PyResult<Self> {
        let given = given.iter().map(|(divisor, scales)| Ok((*divisor, optional(scales)?)));
        let given = given.collect::<PyResult<Vec<_>>>()?;
        let search = svm::StreamedSearch::new(&given, width, settings.core(), optional(&start)?);
        Ok(Self(Box::new(search.or_raise()?)))
    }

    fn request<'py>(&mut self, py: Python<'py>, threads: usize) -> PyResult<Option<Request<'py>>> {
        let request = detached(py, threads, |pool| self.0.request(pool))?;
        Ok(request.map(|(sum, weights)| (SUMS[sum as usize].1, weights.into_pyarray(py))))
    }

    /// Returns the share of the work that seems to be done.
    fn answer(&mut self, values: Vec<f64>, gradient: Floats, threads: usize) -> PyResult<f64> {
        let (py, gradient) = (gradient.py(), gradient.as_slice()?);
        detached(py, threads, |pool| self.0.answer(pool, &values, gradient))?;
        Ok(self.0.share_done())
    }

    fn solution<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<Solved<'py, (usize, Option<&'static str>)>> {
        Ok(to_python(py, self.0.solution().or_raise()?, described))
    }
}

#[pyclass(module = "fastbow.core.native")]
pub struct RowFile(svm::RowFile);

#[pymethods]
impl RowFile {
    #[new]
    fn new(folder: PathBuf, width: usize) -> PyResult<Self> {
        svm::RowFile::new(folder, width).map(Self).or_raise()
    }

    fn append(
        &mut self,
        py: Python,
        rows: Rows,
        labels: RowLabels,
        threads: usize,
    ) -> PyResult<()> {
        with_csr!(rows, [f32, f64], |matrix| {
            let labels = labels_of(&labels, matrix.height())?;
            detached(py, threads, |pool| self.0.append(pool, &matrix, labels))
        })
    }

    /// `report` is called now and then, with the passes so far and the share that seems done.
    fn solve<'py>(
        &self,
        outputs: Vec<GivenOutput>,
        settings: SvmSettings,
        cache: usize,
        threads: usize,
        report: Bound<'py, PyAny>,
    ) -> PyResult<Solved<'py, usize>> {
        let (py, report, problems) = (report.py(), report.unbind(), problems(&outputs)?);
        let fit = svm::DiskFit::new(&self.0, &problems);
        let tell = |py: Python| report.call1(py, fit.progress()).map(drop);
        let solution =
            detached_telling(py, threads, tell, |pool| fit.solve(pool, settings.core(), cache))?;
        Ok(to_python(py, solution, |iterations| iterations))
    }
}
