//! Comparing rows: all pairs, the best pairs, and an index that is kept.

use fastbow_core::search::{self, Collection, Indexes, Measure, Search};
use fastbow_core::sparse::{Csr, Float, OwnedCsr};
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::call::{detached, detached_with_progress};
use crate::matrices::{Rows, csr_to_python, with_csr};

/// Mirrors `fastbow.engine.search.Metric`.
#[derive(FromPyObject)]
pub struct Metric<'py> {
    name: String,
    norms: Option<(PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, f64>)>,
    single: bool,
}

impl Metric<'_> {
    fn measure(&self) -> PyResult<Measure<'_>> {
        Ok(match (self.name.as_str(), &self.norms) {
            ("dot", _) => Measure::Dot,
            ("cosine", _) => Measure::Cosine,
            ("cosine_distance", _) => Measure::CosineDistance,
            ("squared_distance", Some((queries, rows))) => Measure::SquaredDistance {
                queries: queries.as_slice()?,
                rows: rows.as_slice()?,
                single: self.single,
            },
            (name, _) => return Err(PyValueError::new_err(format!("{name:?} is not a metric."))),
        })
    }
}

/// Mirrors `fastbow.engine.search.Request`.
#[derive(FromPyObject)]
pub struct Request<'py> {
    metric: Metric<'py>,
    most: Option<usize>,
    threshold: f64,
    is_self_join: bool,
    best_first: bool,
    threads: usize,
    report: Option<Py<PyAny>>,
}

impl Request<'_> {
    fn run<T: Float, R: Send>(
        &self,
        py: Python,
        queries: Csr<T>,
        collection: Collection<T>,
        work: impl FnOnce(&Search<T>, &fastbow_core::parallel::Crew) -> fastbow_core::Result<R> + Send,
    ) -> PyResult<R> {
        let (measure, count) = (self.metric.measure()?, self.most.unwrap_or(usize::MAX));
        let (threshold, is_self_join) = (self.threshold, self.is_self_join);
        detached_with_progress(py, self.threads, self.report.as_ref(), |crew, answered| {
            work(
                &Search { collection, queries, measure, count, threshold, is_self_join, answered },
                crew,
            )
        })
    }

    fn matches<'py, T: Element + Float>(
        &self,
        queries: &Rows<'py>,
        collection: Collection<T>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let (py, values, best_first) =
            (queries.values.py(), queries.values.extract()?, self.best_first);
        let matches = self.run(py, queries.csr(&values)?, collection, |search, crew| {
            if best_first { search.matches::<true>(crew) } else { search.matches::<false>(crew) }
        })?;
        csr_to_python(py, matches)
    }
}

#[pyfunction]
pub fn squared_norms<'py>(py: Python<'py>, rows: Rows) -> PyResult<Bound<'py, PyArray1<f64>>> {
    with_csr!(rows, [f64], |csr| Ok(
        detached(py, 1, |_| search::squared_norms(&csr))?.into_pyarray(py)
    ))
}

#[pyfunction]
pub fn compare_all(
    queries: Rows,
    rows: Rows,
    metric: Metric,
    takes_root: bool,
    results: &Bound<PyAny>,
    threads: usize,
) -> PyResult<()> {
    let (py, measure) = (results.py(), metric.measure()?);
    macro_rules! fill {
        ($out:ty, $rows:expr) => {{
            let (values, mut results) =
                (queries.values.extract()?, results.extract::<PyReadwriteArray1<$out>>()?);
            let (queries, results) = (queries.csr(&values)?, results.as_slice_mut()?);
            let collection = Collection { rows: $rows, indexes: &Indexes::default() };
            detached(py, threads, |crew| {
                collection.compare_all(crew, &queries, measure, takes_root, results)
            })
        }};
    }
    if results.is_instance_of::<PyArray1<f32>>() {
        with_csr!(rows, [f32, f64], |csr| fill!(f32, csr))
    } else {
        with_csr!(rows, [f64], |csr| fill!(f64, csr))
    }
}

#[pyfunction]
pub fn best_matches<'py>(
    queries: Rows<'py>,
    rows: Rows,
    request: Request,
) -> PyResult<Bound<'py, PyTuple>> {
    with_csr!(rows, [f64, f32], |rows| request
        .matches(&queries, Collection { rows, indexes: &Indexes::default() }))
}

struct Kept<T> {
    rows: OwnedCsr<T>,
    indexes: Indexes<T>,
}

impl<T: Float> Kept<T> {
    fn new(py: Python, rows: Csr<T>) -> PyResult<Self> {
        detached(py, 1, |crew| {
            let kept = Self { rows: OwnedCsr::new(&rows)?, indexes: Indexes::default() };
            kept.collection().prepare(crew).map(|()| kept)
        })
    }

    fn collection(&self) -> Collection<'_, T> {
        Collection { rows: self.rows.view(), indexes: &self.indexes }
    }
}

enum AnyKept {
    Single(Kept<f32>),
    Double(Kept<f64>),
}

/// Evaluates `$body` with `$collection` in the precision of the index.
macro_rules! with_collection {
    ($index:expr, |$collection:ident| $body:expr) => {
        match &$index.0 {
            AnyKept::Single(kept) => {
                let $collection = kept.collection();
                $body
            }
            AnyKept::Double(kept) => {
                let $collection = kept.collection();
                $body
            }
        }
    };
}

#[pyclass(frozen, module = "fastbow.engine._native")]
pub struct SearchIndex(AnyKept);

#[pymethods]
impl SearchIndex {
    #[new]
    fn new(py: Python, rows: Rows) -> PyResult<Self> {
        Ok(Self(if rows.values.is_instance_of::<PyArray1<f32>>() {
            AnyKept::Single(with_csr!(rows, [f32], |csr| Kept::new(py, csr))?)
        } else {
            AnyKept::Double(with_csr!(rows, [f64], |csr| Kept::new(py, csr))?)
        }))
    }

    fn best_matches<'py>(
        &self,
        queries: Rows<'py>,
        request: Request,
    ) -> PyResult<Bound<'py, PyTuple>> {
        with_collection!(self, |collection| request.matches(&queries, collection))
    }

    fn leaders<'py>(
        &self,
        py: Python<'py>,
        request: Request,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let leaders = with_collection!(self, |collection| {
            request.run(py, collection.rows, collection, |search, crew| search.leaders(crew))
        });
        Ok(leaders?.into_pyarray(py))
    }

    /// A copy of SciPy's `(data, indices, indptr)`.
    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        with_collection!(self, |collection| csr_to_python(
            py,
            detached(py, 1, |_| collection.rows.to_buffers())?
        ))
    }
}
