//! Searching the segments of a BM25 index.

use fastbow_core::search::{self, Bm25Search, InverseFrequency, Saturation, Segment};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::matrices::{Rows, csr_to_python, with_csr};
use crate::threads::{detached, detached_with_progress};
use crate::vocabulary::{Index, Vocabulary};

#[pyclass(frozen, module = "fastbow.core.native")]
pub struct ImpactIndex(search::ImpactIndex);

#[pymethods]
impl ImpactIndex {
    #[new]
    fn new(py: Python, counts: Rows, k1: f64, b: f64) -> PyResult<Self> {
        with_csr!(counts, [f32], |csr| detached(py, 1, |pool| search::ImpactIndex::new(
            pool, &csr, k1, b
        ))
        .map(Self))
    }
}

/// Mirrors `fastbow.similarity.segments.SegmentView`.
#[derive(FromPyObject)]
pub struct SegmentView<'py>(
    Bound<'py, ImpactIndex>,
    Bound<'py, Index>,
    PyReadonlyArray1<'py, i64>,
    PyReadonlyArray1<'py, i32>,
    PyReadonlyArray1<'py, f32>,
    Option<PyReadonlyArray1<'py, i64>>,
    Vec<PyReadonlyArray1<'py, bool>>,
);

impl SegmentView<'_> {
    fn borrow(&self) -> PyResult<Segment<'_>> {
        let Self(index, terms, offsets, columns, counts, removed, masks) = self;
        Ok(Segment {
            index: &index.get().0,
            terms: &terms.get().0,
            offsets: offsets.as_slice()?,
            columns: bytemuck::cast_slice(columns.as_slice()?),
            counts: counts.as_slice()?,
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
