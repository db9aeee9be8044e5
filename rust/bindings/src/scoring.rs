//! Class counts, linear scores and language models.

use fastbow_core::score::{self, Labelled, LinearModel};
use fastbow_core::sparse::Float;
use fastbow_core::vectorize::{Counting, Hashing, Lookup, Scorer, Scoring};
use numpy::ndarray::Array2;
use numpy::{
    Element, IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::analysis::Analyzer;
use crate::call::{OrRaise, detached, simd};
use crate::documents::Feed;
use crate::matrices::{Rows, Weights, csr_to_python, with_csr};
use crate::vocabulary::Index;

/// A flat array with each class's sums in turn or, if `is_sparse`, the parts of a CSR matrix.
#[pyfunction]
pub fn class_sums<'py>(
    py: Python<'py>,
    rows: Rows,
    classes: PyReadonlyArray1<i64>,
    class_count: usize,
    weights: Option<PyReadonlyArray1<f64>>,
    is_sparse: bool,
    threads: usize,
) -> PyResult<Bound<'py, PyAny>> {
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    with_csr!(rows, [f64, i64, f32], |csr| {
        let rows = Labelled::new(csr, classes.as_slice()?, class_count, weights).or_raise()?;
        Ok(if is_sparse {
            csr_to_python(py, detached(py, threads, |crew| rows.sparse_sums(crew))?)?.into_any()
        } else {
            detached(py, threads, |crew| rows.dense_sums(crew))?.into_pyarray(py).into_any()
        })
    })
}

#[pyfunction]
pub fn linear_scores<'py>(
    py: Python<'py>,
    rows: Rows,
    weights: PyReadonlyArray1<f64>,
    intercepts: PyReadonlyArray1<f64>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    with_csr!(rows, [f64, i64, f32], |csr| {
        let model = LinearModel::new(weights.as_slice()?, intercepts.as_slice()?, csr.width())
            .or_raise()?;
        Ok(detached(py, threads, |crew| model.score(crew, &csr))?.into_pyarray(py))
    })
}

/// Mirrors `fastbow.engine.counting.Columns`.
#[derive(FromPyObject)]
pub struct Columns<'py>(Option<Bound<'py, Index>>, u32, bool, bool, Weights<'py>, bool);

/// Weights by term, intercepts, and the threshold of a model that sees only presence.
type Linear<'py> = (PyReadonlyArray2<'py, f64>, PyReadonlyArray1<'py, f64>, Option<f64>);

#[pyfunction]
pub fn score_texts<'py>(
    py: Python<'py>,
    analyzer: &Analyzer,
    feed: Feed,
    columns: Columns,
    linear: Linear,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    fn score<T: Element + Float>(
        analyzer: &Analyzer,
        feed: &Feed,
        columns: &Columns,
        linear: &Linear,
    ) -> PyResult<Vec<f64>> {
        let &Columns(ref index, width, is_signed, binary, ref weights, _) = columns;
        let index = index.as_ref().map(|index| &index.get().0);
        let terms = index.map_or(width as usize, |index| index.width());
        let model =
            LinearModel::new(linear.0.as_slice()?, linear.1.as_slice()?, terms).or_raise()?;
        weights.with::<T, _>(|weighting| {
            let scorer = Scorer { binary, weighting, binarize: linear.2, model, simd: simd() };
            if let Some(index) = index {
                let scoring = Scoring::new(Lookup::new(index, false, false).or_raise()?, scorer);
                feed.run(analyzer, Counting::new(scoring, scorer.simd), |pass| {
                    pass.finish().or_raise()
                })
            } else {
                let scoring =
                    Scoring::new(Hashing::new(width, is_signed, scorer.simd).or_raise()?, scorer);
                feed.run(analyzer, Counting::new(scoring, scorer.simd), |pass| {
                    pass.finish().or_raise()
                })
            }
        })
    }
    let Columns(.., is_single) = columns;
    let score = if is_single { score::<f32> } else { score::<f64> };
    let (scores, classes) = (score(analyzer, &feed, &columns, &linear)?, linear.1.len());
    let table = Array2::from_shape_vec((scores.len() / classes, classes), scores);
    Ok(table.expect("a row of scores for each document").into_pyarray(py))
}

#[pyfunction]
pub fn count_ngrams<'py>(
    py: Python<'py>,
    documents: Rows,
    classes: PyReadonlyArray1<i64>,
    order: usize,
    discount: f64,
) -> PyResult<Bound<'py, PyTuple>> {
    let (documents, classes) = (documents.structure()?, classes.as_slice()?);
    let (keys, weights) =
        detached(py, 1, |crew| score::count_ngrams(crew, &documents, classes, order, discount))?;
    (keys.into_pyarray(py), csr_to_python(py, weights)?).into_pyobject(py)
}

#[pyclass(frozen, module = "fastbow.engine._native")]
pub struct LanguageModel(score::LanguageModel);

#[pymethods]
impl LanguageModel {
    #[new]
    fn new(py: Python, keys: PyReadonlyArray1<u64>, weights: Rows, order: usize) -> PyResult<Self> {
        let keys = keys.as_slice()?;
        with_csr!(weights, [f64], |csr| detached(py, 1, |crew| score::LanguageModel::new(
            crew, keys, &csr, order
        ))
        .map(Self))
    }

    fn log_likelihoods<'py>(
        &self,
        py: Python<'py>,
        documents: Rows,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let documents = documents.structure()?;
        Ok(detached(py, threads, |crew| self.0.log_likelihoods(crew, &documents))?.into_pyarray(py))
    }
}
