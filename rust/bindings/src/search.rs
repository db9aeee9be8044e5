//! Similarity search: comparing all pairs of rows, finding the best matches, and the reusable
//! `SearchIndex` class.

use fastbow_core::search::{
    self, Collection, Indexes, Measure, OnePass, Search, UncheckedRows, Values,
};
use fastbow_core::sparse::{Csr, Float, OwnedCsr};
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::matrices::{Rows, csr_to_python, with_csr};
use crate::threads::{detached, detached_with_progress};

/// Mirrors `fastbow.core.search.Metric`.
#[derive(FromPyObject)]
pub struct Metric<'py> {
    name: String,
    norms: Option<(PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, f64>)>,
    single: bool,
}

impl Metric<'_> {
    fn measure(&self) -> PyResult<Measure<'_>> {
        Ok(match (self.name.as_str(), &self.norms) {
            ("dot" | "cosine_unclipped", _) => Measure::Dot,
            ("cosine", _) => Measure::Cosine,
            ("cosine_distance", _) => Measure::CosineDistance,
            ("squared_distance", Some((queries, rows))) => Measure::SquaredDistance {
                queries: queries.as_slice()?,
                rows: rows.as_slice()?,
                single: self.single,
            },
            ("squared_distance", None) => {
                Measure::SquaredDistance { queries: &[], rows: &[], single: self.single }
            }
            (name, _) => return Err(PyValueError::new_err(format!("{name:?} is not a metric."))),
        })
    }
}

/// Mirrors `fastbow.core.search.Request`.
#[derive(FromPyObject)]
pub struct Request<'py> {
    metric: Metric<'py>,
    most: Option<usize>,
    threshold: f64,
    is_self_join: bool,
    best_first: bool,
    allowed: Option<PyReadonlyArray1<'py, bool>>,
    threads: usize,
    report: Option<Py<PyAny>>,
}

impl Request<'_> {
    pub fn run<T: Float, R: Send>(
        &self,
        py: Python,
        queries: Csr<T>,
        collection: Collection<T>,
        work: impl FnOnce(&Search<T>, &fastbow_core::parallel::ThreadPool) -> fastbow_core::Result<R>
        + Send,
    ) -> PyResult<R> {
        let (measure, count) = (self.metric.measure()?, self.most.unwrap_or(usize::MAX));
        let (threshold, is_self_join) = (self.threshold, self.is_self_join);
        let allowed = self.allowed.as_ref().map(|rows| rows.as_slice()).transpose()?;
        detached_with_progress(py, self.threads, self.report.as_ref(), |pool, answered| {
            work(
                &Search {
                    collection,
                    queries,
                    measure,
                    count,
                    threshold,
                    is_self_join,
                    allowed,
                    takes_any: false,
                    answered,
                },
                pool,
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
        let matches = self.run(py, queries.csr(&values)?, collection, |search, pool| {
            if best_first { search.matches::<true>(pool) } else { search.matches::<false>(pool) }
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

impl Metric<'_> {
    fn compare_all<T: Element + Float>(
        &self,
        queries: &Rows,
        collection: Collection<T>,
        takes_root: bool,
        results: &Bound<PyAny>,
        threads: usize,
    ) -> PyResult<()> {
        let (py, measure, values) = (results.py(), self.measure()?, queries.values.extract()?);
        let queries = queries.csr(&values)?;
        macro_rules! fill {
            ($out:ty) => {{
                let mut results = results.extract::<PyReadwriteArray1<$out>>()?;
                let results = results.as_slice_mut()?;
                detached(py, threads, |pool| {
                    collection.compare_all(pool, &queries, measure, takes_root, results)
                })
            }};
        }
        if results.is_instance_of::<PyArray1<f32>>() { fill!(f32) } else { fill!(T) }
    }
}

/// `rows` may be a `SearchIndex`, which keeps what it builds for later calls.
#[pyfunction]
pub fn compare_all(
    queries: Rows,
    rows: &Bound<PyAny>,
    metric: Metric,
    takes_root: bool,
    results: &Bound<PyAny>,
    threads: usize,
) -> PyResult<()> {
    if let Ok(index) = rows.cast::<SearchIndex>() {
        return with_collection!(index.get(), |collection| metric
            .compare_all(&queries, collection, takes_root, results, threads));
    }
    let rows: Rows = rows.extract()?;
    with_csr!(rows, [f32, f64], |rows| {
        let collection = Collection { rows, indexes: &Indexes::default() };
        metric.compare_all(&queries, collection, takes_root, results, threads)
    })
}

#[derive(FromPyObject)]
enum AnyValues<'py> {
    Double(PyReadonlyArray1<'py, f64>),
    Single(PyReadonlyArray1<'py, f32>),
    Whole(PyReadonlyArray1<'py, i64>),
}

fn unchecked<'a>(
    (rows, is_converted): &'a (Rows, bool),
    values: &'a AnyValues,
) -> PyResult<UncheckedRows<'a>> {
    Ok(UncheckedRows {
        offsets: rows.offsets.as_slice()?,
        columns: bytemuck::cast_slice(rows.columns.as_slice()?),
        values: match values {
            AnyValues::Double(values) => Values::Double(values.as_slice()?),
            AnyValues::Single(values) => Values::Single(values.as_slice()?),
            AnyValues::Whole(values) => Values::Whole(values.as_slice()?),
        },
        width: rows.width,
        is_converted: *is_converted,
    })
}

/// Each of the two sides, the few and then the many, comes with whether it must be converted. The
/// sums are in float32 only if neither must, and their values are.
#[pyfunction]
pub fn compare_in_one_pass<'py>(
    py: Python<'py>,
    sides: [(Rows, bool); 2],
    few_are_queries: bool,
    metric: Metric,
    scales_rows: bool,
    takes_root: bool,
    threads: usize,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let values = (sides[0].0.values.extract()?, sides[1].0.values.extract()?);
    let (few, many) = (unchecked(&sides[0], &values.0)?, unchecked(&sides[1], &values.1)?);
    let measure = metric.measure()?;
    let pass = OnePass { few, many, few_are_queries, measure, scales_rows, takes_root };
    Ok(if matches!(few.values, Values::Single(_)) && !few.is_converted {
        detached(py, threads, |pool| pass.compare::<f32>(pool))?
            .map(|all| all.into_pyarray(py).into_any())
    } else {
        detached(py, threads, |pool| pass.compare::<f64>(pool))?
            .map(|all| all.into_pyarray(py).into_any())
    })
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

/// A private copy of the rows, with the indexes that searches have built over them.
struct OwnedIndex<T> {
    rows: OwnedCsr<T>,
    indexes: Indexes<T>,
}

impl<T: Float> OwnedIndex<T> {
    fn new(py: Python, rows: Csr<T>) -> PyResult<Self> {
        detached(py, 1, |pool| {
            let owned = Self { rows: OwnedCsr::new(&rows)?, indexes: Indexes::default() };
            owned.collection().prepare(pool).map(|()| owned)
        })
    }

    fn collection(&self) -> Collection<'_, T> {
        Collection { rows: self.rows.view(), indexes: &self.indexes }
    }
}

enum AnyIndex {
    Single(OwnedIndex<f32>),
    Double(OwnedIndex<f64>),
}

/// Evaluates `$body` with `$collection` in the precision of the index.
macro_rules! with_collection {
    ($index:expr, |$collection:ident| $body:expr) => {
        match &$index.0 {
            AnyIndex::Single(owned) => {
                let $collection = owned.collection();
                $body
            }
            AnyIndex::Double(owned) => {
                let $collection = owned.collection();
                $body
            }
        }
    };
}

use with_collection;

#[pyclass(frozen, module = "fastbow.core.native")]
pub struct SearchIndex(AnyIndex);

#[pymethods]
impl SearchIndex {
    #[new]
    fn new(py: Python, rows: Rows) -> PyResult<Self> {
        Ok(Self(if rows.values.is_instance_of::<PyArray1<f32>>() {
            AnyIndex::Single(with_csr!(rows, [f32], |csr| OwnedIndex::new(py, csr))?)
        } else {
            AnyIndex::Double(with_csr!(rows, [f64], |csr| OwnedIndex::new(py, csr))?)
        }))
    }

    fn best_matches<'py>(
        &self,
        queries: Rows<'py>,
        request: Request,
    ) -> PyResult<Bound<'py, PyTuple>> {
        with_collection!(self, |collection| request.matches(&queries, collection))
    }

    /// Returns a copy of the rows as SciPy's `(data, indices, indptr)`.
    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        with_collection!(self, |collection| csr_to_python(
            py,
            detached(py, 1, |_| collection.rows.to_buffers())?
        ))
    }
}
