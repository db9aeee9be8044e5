//! Searching the segments of a BM25 index.

use std::sync::Arc;

use fastbow_core::search::{self, Bm25Search, InverseFrequency, Saturation, Segment};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::matrices::{Rows, csr_to_python, with_csr};
use crate::threads::{detached, detached_with_progress};
use crate::vocabulary::{Index, Vocabulary};

#[pyclass(frozen, module = "fastbow.core.native")]
pub struct PackedPostings(Arc<search::PackedPostings>);

#[pymethods]
impl PackedPostings {
    #[new]
    fn new(
        py: Python,
        lists: PyReadonlyArray1<u8>,
        sizes: PyReadonlyArray1<u64>,
        lengths: PyReadonlyArray1<u64>,
    ) -> PyResult<Self> {
        let (lists, sizes, lengths) = (lists.as_slice()?, sizes.as_slice()?, lengths.as_slice()?);
        let postings =
            detached(py, 1, |_| search::PackedPostings::from_parts(lists, sizes, lengths));
        Ok(Self(Arc::new(postings?)))
    }

    #[staticmethod]
    fn of(py: Python, counts: Rows) -> PyResult<Self> {
        let postings = with_csr!(counts, [f32], |counts| detached(py, 1, |pool| {
            search::PackedPostings::of(pool, &counts)
        }));
        Ok(Self(Arc::new(postings?)))
    }

    /// Returns the constructor's arguments, which docs/model-file.md describes.
    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let (lists, sizes, lengths) = detached(py, 1, |_| self.0.parts())?;
        (lists.into_pyarray(py), sizes.into_pyarray(py), lengths.into_pyarray(py)).into_pyobject(py)
    }

    /// Returns the counts by row, as SciPy's `(data, indices, indptr)`.
    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        csr_to_python(py, detached(py, 1, |pool| self.0.rows(pool))?)
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.0.height(), self.0.width())
    }

    fn occurrences(&self) -> f64 {
        self.0.occurrences()
    }
}

#[pyclass(frozen, module = "fastbow.core.native")]
pub struct ImpactIndex(search::ImpactIndex);

#[pymethods]
impl ImpactIndex {
    #[new]
    fn new(py: Python, postings: &PackedPostings, k1: f64, b: f64) -> PyResult<Self> {
        detached(py, 1, |_| search::ImpactIndex::new(postings.0.clone(), k1, b)).map(Self)
    }
}

/// Mirrors `fastbow.similarity.segments.SegmentView`.
#[derive(FromPyObject)]
pub struct SegmentView<'py>(
    Bound<'py, ImpactIndex>,
    Bound<'py, Index>,
    Option<PyReadonlyArray1<'py, i64>>,
    Vec<PyReadonlyArray1<'py, bool>>,
);

impl SegmentView<'_> {
    fn borrow(&self) -> PyResult<Segment<'_>> {
        let Self(index, terms, removed, masks) = self;
        Ok(Segment {
            index: &index.get().0,
            terms: &terms.get().0,
            removed: removed.as_ref().map_or(Ok(&[][..]), |removed| removed.as_slice())?,
            masks: masks.iter().map(|mask| mask.as_slice()).collect::<Result<_, _>>()?,
        })
    }
}

/// `k1`, `b` and the mean length, and then the fields of any idf.
type Weights = ([f64; 3], Option<[f64; 4]>);

/// The most matches for a query, the threshold, the threads, and the function that shows progress.
type Request = (Option<usize>, f64, usize, Option<Py<PyAny>>);

#[pyfunction]
pub fn search_bm25<'py>(
    py: Python<'py>,
    segments: Vec<SegmentView>,
    weights: Weights,
    terms: &Vocabulary,
    queries: Rows,
    request: Request,
) -> PyResult<Bound<'py, PyTuple>> {
    let (([k1, b, mean_length], idf), (most, threshold, threads, report)) = (weights, request);
    let (saturation, count) = (Saturation { k1, b, mean_length }, most.unwrap_or(usize::MAX));
    let idf = idf.map(|[documents, more_frequency, ln_base, plus]| InverseFrequency {
        documents,
        more_frequency,
        ln_base,
        plus,
    });
    let segments = segments.iter().map(SegmentView::borrow).collect::<PyResult<_>>()?;
    let matches = with_csr!(queries, [f64], |queries| {
        detached_with_progress(py, threads, report.as_ref(), |pool, answered| {
            Bm25Search { segments, saturation, idf, count, threshold, answered }
                .matches(pool, &terms.0, &queries)
        })
    });
    csr_to_python(py, matches?)
}
