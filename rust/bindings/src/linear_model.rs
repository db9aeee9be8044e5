//! What linear classifiers need from the core: sums by class for training, and scores for matrices
//! or for raw text.

use fastbow_core::memory;
use fastbow_core::score::{self, LabelledRows, LinearModel, ModelWeights, best_class};
use fastbow_core::sparse::Float;
use fastbow_core::text::Reader;
use fastbow_core::vectorize::{
    Counting, Features, HashedFeatures, Pass, RowScorer, ScoredFeatures, VocabularyFeatures,
};
use numpy::ndarray::Array2;
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::analyzer::Analyzer;
use crate::document_source::{BatchReader, DocumentSource};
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

#[pyclass(frozen, module = "fastbow.core.native")]
pub struct SparseWeights(score::SparseWeights);

#[pymethods]
impl SparseWeights {
    #[new]
    fn new(
        cells: Rows,
        class_bases: PyReadonlyArray1<f64>,
        term_bases: PyReadonlyArray1<f64>,
        class_factors: PyReadonlyArray1<f64>,
    ) -> PyResult<Self> {
        let (py, bases) = (class_bases.py(), class_bases.as_slice()?);
        let (by_term, factors) = (term_bases.as_slice()?, class_factors.as_slice()?);
        with_csr!(cells, [f64], |csr| {
            detached(py, 1, |pool| score::SparseWeights::new(pool, &csr, bases, by_term, factors))
                .map(Self)
        })
    }

    /// Returns a flat array with one term's weights after another's.
    fn of_terms<'py>(
        &self,
        terms: PyReadonlyArray1<'py, u32>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (py, terms) = (terms.py(), terms.as_slice()?);
        Ok(detached(py, 1, |_| self.0.of_terms(terms))?.into_pyarray(py))
    }
}

#[pyclass(frozen, module = "fastbow.core.native")]
pub struct RoundedWeights(Option<score::RoundedWeights>);

#[pymethods]
impl RoundedWeights {
    #[new]
    fn new(
        weights: PyReadonlyArray2<f64>,
        intercepts: PyReadonlyArray1<f64>,
        threads: usize,
    ) -> PyResult<Self> {
        let (py, weights, intercepts) = (weights.py(), weights.as_slice()?, intercepts.as_slice()?);
        detached(py, threads, |pool| score::RoundedWeights::new(pool, weights, intercepts))
            .map(Self)
    }
}

/// A model's weights, as an array of terms by classes or in sparse form.
pub enum AnyWeights<'py> {
    Dense(PyReadonlyArray2<'py, f64>),
    Sparse(Bound<'py, SparseWeights>),
}

impl<'py> FromPyObject<'_, 'py> for AnyWeights<'py> {
    type Error = PyErr;

    fn extract(weights: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match weights.cast::<SparseWeights>() {
            Ok(sparse) => Ok(Self::Sparse(sparse.to_owned())),
            Err(_) => Ok(Self::Dense(weights.extract()?)),
        }
    }
}

impl AnyWeights<'_> {
    fn model<'a>(&'a self, intercepts: &'a [f64], terms: usize) -> PyResult<LinearModel<'a>> {
        let weights = match self {
            Self::Dense(weights) => ModelWeights::Dense(weights.as_slice()?),
            Self::Sparse(weights) => ModelWeights::Sparse(&weights.get().0),
        };
        LinearModel::with(weights, intercepts, terms).or_raise()
    }
}

#[pyfunction]
pub fn linear_scores<'py>(
    py: Python<'py>,
    rows: Rows,
    weights: AnyWeights,
    intercepts: PyReadonlyArray1<f64>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    with_csr!(rows, [f64, i64, f32], |csr| {
        let model = weights.model(intercepts.as_slice()?, csr.width())?;
        Ok(detached(py, threads, |pool| model.score(pool, &csr))?.into_pyarray(py))
    })
}

/// The place of the highest of each row's `linear_scores`.
#[pyfunction]
pub fn linear_classes<'py>(
    py: Python<'py>,
    rows: Rows,
    weights: AnyWeights,
    intercepts: PyReadonlyArray1<f64>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<isize>>> {
    with_csr!(rows, [f64, i64, f32], |csr| {
        let model = weights.model(intercepts.as_slice()?, csr.width())?;
        Ok(detached(py, threads, |pool| model.best_classes(pool, &csr))?.into_pyarray(py))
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

/// A linear model: its weights, its intercepts and, if it only sees whether a term is present, the
/// threshold for that.
type Linear<'py> = (AnyWeights<'py>, PyReadonlyArray1<'py, f64>, Option<f64>);

/// One set of features, and the model that scores it.
type Part<'py> = (Bound<'py, Analyzer>, Columns<'py>, Values<'py>, Linear<'py>);

trait ScoringPass: BatchReader {
    fn into_scores(self: Box<Self>) -> fastbow_core::Result<Vec<f64>>;
}

impl<F: Features, T: Float> ScoringPass for Pass<'_, Counting<ScoredFeatures<'_, F, T>>> {
    fn into_scores(self: Box<Self>) -> fastbow_core::Result<Vec<f64>> {
        self.finish()
    }
}

fn scoring_pass<'a, T: Float>(
    reader: Reader<'a>,
    (_, columns, (_, binary, weights), linear): &'a Part,
    rounded: Option<&'a score::RoundedWeights>,
) -> PyResult<Box<dyn ScoringPass + 'a>> {
    let terms = match columns {
        Columns::Known(index) => index.get().0.width(),
        Columns::Hashed(width, _) => *width as usize,
    };
    let (model, simd) = (linear.0.model(linear.1.as_slice()?, terms)?, simd());
    let weighting = weights.weighting::<T>()?;
    let has_sound_columns =
        matches!(columns, Columns::Known(index) if !index.get().0.has_stray_columns());
    let rounded =
        rounded.filter(|rounded| has_sound_columns && rounded.shape() == (terms, model.classes()));
    let scorer = RowScorer { binary: *binary, weighting, binarize: linear.2, model, rounded, simd };
    Ok(match *columns {
        Columns::Known(ref index) => {
            let features = VocabularyFeatures::new(&index.get().0, false, false).or_raise()?;
            Box::new(Pass::new(reader, Counting::new(ScoredFeatures::new(features, scorer), simd)))
        }
        Columns::Hashed(width, is_signed) => {
            let features = HashedFeatures::new(width, is_signed, simd).or_raise()?;
            Box::new(Pass::new(reader, Counting::new(ScoredFeatures::new(features, scorer), simd)))
        }
    })
}

/// Reads the documents once, and adds up the parts' scores. The parts must take the same kind of
/// document as `analyzer`, and give words the same forms.
///
/// `rounded` may be given for a single part that scores plain counts. The scores are then good only
/// for finding each document's best class.
#[pyfunction]
#[pyo3(signature = (analyzer, source, parts, rounded=None))]
pub fn score_texts<'py>(
    py: Python<'py>,
    analyzer: &Analyzer,
    source: DocumentSource,
    parts: Vec<Part>,
    rounded: Option<&RoundedWeights>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let classes = parts.first().map_or(0, |part| part.3.1.len());
    if classes == 0 || parts.iter().any(|part| part.3.1.len() != classes) {
        return Err(PyValueError::new_err("Every part of a model must score the same classes."));
    }
    let (rewrite, mut passes) = (source.rewriter(), Vec::new());
    for part in &parts {
        let reader = Reader::new(&part.0.get().0, rewrite.as_ref().map(|rewrite| rewrite as _));
        let start = if part.2.0 { scoring_pass::<f32> } else { scoring_pass::<f64> };
        passes.push(start(
            reader.or_raise()?,
            part,
            rounded.and_then(|weights| weights.0.as_ref()),
        )?);
    }
    let mut readers =
        Vec::from_iter(passes.iter_mut().map(|pass| &mut **pass as &mut dyn BatchReader));
    source.feed(analyzer, &mut readers)?;

    let mut scores = passes.remove(0).into_scores().or_raise()?;
    for pass in passes {
        scores
            .iter_mut()
            .zip(pass.into_scores().or_raise()?)
            .for_each(|(sum, score)| *sum += score);
    }
    let table = Array2::from_shape_vec((scores.len() / classes, classes), scores);
    Ok(table.expect("a row of scores for each document").into_pyarray(py))
}
