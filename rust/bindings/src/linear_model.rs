//! What linear classifiers need from the core: sums by class for training, and scores for matrices
//! or for raw text.

use fastbow_core::memory;
use fastbow_core::score::{LabelledRows, LinearModel, best_class};
use fastbow_core::sparse::Float;
use fastbow_core::vectorize::{
    Counting, HashedFeatures, RowScorer, ScoredFeatures, VocabularyFeatures,
};
use numpy::ndarray::Array2;
use numpy::{
    Element, IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use crate::analyzer::Analyzer;
use crate::document_source::DocumentSource;
use crate::errors::OrRaise;
use crate::matrices::{Rows, csr_to_python, with_csr};
use crate::simd_level::simd;
use crate::threads::detached;
use crate::vocabulary::Index;
use crate::weights::Weights;

/// Adds up the rows of each class. Returns a flat array with one class after another or, if
/// `is_sparse`, the parts of a CSR matrix.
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
        let rows = LabelledRows::new(csr, classes.as_slice()?, class_count, weights).or_raise()?;
        Ok(if is_sparse {
            csr_to_python(py, detached(py, threads, |pool| rows.sparse_sums(pool))?)?.into_any()
        } else {
            detached(py, threads, |pool| rows.dense_sums(pool))?.into_pyarray(py).into_any()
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
        Ok(detached(py, threads, |pool| model.score(pool, &csr))?.into_pyarray(py))
    })
}

/// The number of the best class for each row of `scores`.
#[pyfunction]
pub fn best_classes<'py>(
    scores: PyReadonlyArray2<'py, f64>,
    classes: usize,
) -> PyResult<Bound<'py, PyArray1<isize>>> {
    let rows = scores.as_slice()?.chunks_exact(scores.shape()[1].max(1));
    let best = memory::collect(rows.map(|row| best_class(row, classes) as isize)).or_raise()?;
    Ok(PyArray1::from_slice(scores.py(), &best))
}

/// What decides a term's column: a vocabulary's index, or a hash with its width and whether it has
/// a sign.
pub enum Columns<'py> {
    Known(Bound<'py, Index>),
    Hashed(u32, bool),
}

impl<'py> FromPyObject<'_, 'py> for Columns<'py> {
    type Error = PyErr;

    // The derived form would build an exception for each variant that does not match.
    fn extract(columns: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match columns.cast::<Index>() {
            Ok(index) => Ok(Self::Known(index.to_owned())),
            Err(_) => columns.extract().map(|(width, is_signed)| Self::Hashed(width, is_signed)),
        }
    }
}

/// What a count becomes: whether the result is a float32, whether the count is first capped at one,
/// and its weights.
type Values<'py> = (bool, bool, Weights<'py>);

/// A linear model: its weights (terms by classes), its intercepts and, if it only sees whether a
/// term is present, the threshold for that.
type Linear<'py> = (PyReadonlyArray2<'py, f64>, PyReadonlyArray1<'py, f64>, Option<f64>);

#[pyfunction]
pub fn score_texts<'py>(
    py: Python<'py>,
    analyzer: &Analyzer,
    source: DocumentSource,
    columns: Columns,
    values: Values,
    linear: Linear,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    fn score<T: Element + Float>(
        analyzer: &Analyzer,
        source: &DocumentSource,
        columns: &Columns,
        &(_, binary, ref weights): &Values,
        linear: &Linear,
    ) -> PyResult<Vec<f64>> {
        let terms = match columns {
            Columns::Known(index) => index.get().0.width(),
            Columns::Hashed(width, _) => *width as usize,
        };
        let model =
            LinearModel::new(linear.0.as_slice()?, linear.1.as_slice()?, terms).or_raise()?;
        weights.with::<T, _>(|weighting| {
            let scorer = RowScorer { binary, weighting, binarize: linear.2, model, simd: simd() };
            match *columns {
                Columns::Known(ref index) => {
                    let scoring = ScoredFeatures::new(
                        VocabularyFeatures::new(&index.get().0, false, false).or_raise()?,
                        scorer,
                    );
                    source.run(analyzer, Counting::new(scoring, scorer.simd), |pass| {
                        pass.finish().or_raise()
                    })
                }
                Columns::Hashed(width, is_signed) => {
                    let scoring = ScoredFeatures::new(
                        HashedFeatures::new(width, is_signed, scorer.simd).or_raise()?,
                        scorer,
                    );
                    source.run(analyzer, Counting::new(scoring, scorer.simd), |pass| {
                        pass.finish().or_raise()
                    })
                }
            }
        })
    }
    let score = if values.0 { score::<f32> } else { score::<f64> };
    let (scores, classes) = (score(analyzer, &source, &columns, &values, &linear)?, linear.1.len());
    let table = Array2::from_shape_vec((scores.len() / classes, classes), scores);
    Ok(table.expect("a row of scores for each document").into_pyarray(py))
}
