//! Matching the rows of two tables, and grouping the duplicates in one.

use fastbow_core::linking::Matching;
use fastbow_core::memory;
use fastbow_core::search::{
    Collection, Grouping, Groups, HashSets, Indexes, Outlines, Outlining, separated,
};
use fastbow_core::vectorize::Shingles;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::analyzer::{Alphabet, Analyzer};
use crate::arrow::{ArrowStream, all_texts};
use crate::document_source::DocumentSource;
use crate::errors::OrRaise;
use crate::matrices::{Rows, with_csr};
use crate::search::Request;
use crate::threads::detached;

type Array<'py, T> = Bound<'py, PyArray1<T>>;
type Linked<'py> = (Array<'py, i64>, Array<'py, i64>, Array<'py, f64>);

/// `cells` is an Arrow stream of texts. The fields of [`Matching`] describe the arguments.
#[pyfunction]
pub fn match_rows<'py>(
    alphabet: &Alphabet,
    cells: &Bound<'py, PyCapsule>,
    tables: (usize, Vec<f32>, PyReadonlyArray1<u64>),
    limits: (usize, f64, bool),
    threads: usize,
) -> PyResult<Linked<'py>> {
    let ((left, weights, blocks), (count, threshold, is_one_to_one)) = (tables, limits);
    let (py, chunks) = (cells.py(), ArrowStream::new(cells)?.next_chunks(usize::MAX)?);
    let texts = all_texts(&chunks)?.into_iter().map(Option::unwrap_or_default);
    let texts = memory::collect(texts).or_raise()?;
    let (alphabet, cells, weights, blocks) = (&alphabet.0, &texts, &weights, blocks.as_slice()?);
    let matching =
        Matching { alphabet, cells, left, weights, blocks, count, threshold, is_one_to_one };
    let links = detached(py, threads, |pool| matching.links(pool))?;
    Ok((links.left.into_pyarray(py), links.right.into_pyarray(py), links.scores.into_pyarray(py)))
}

/// Returns where each document's hashes start, and the hashes.
#[pyfunction]
pub fn outlines<'py>(
    py: Python<'py>,
    analyzer: &Analyzer,
    source: DocumentSource,
    keeps_units: bool,
) -> PyResult<(Array<'py, i64>, Array<'py, u32>)> {
    let rows = source.run(analyzer, Outlining::new(keeps_units), |pass| {
        detached(py, source.threads, |pool| pass.finish(pool))
    })?;
    Ok((rows.offsets.into_pyarray(py), rows.values.into_pyarray(py)))
}

/// Mirrors `fastbow.core.search.Grouping`.
#[derive(FromPyObject)]
pub struct GroupingRules<'py> {
    chains: bool,
    references: Option<usize>,
    blocks: Option<PyReadonlyArray1<'py, u64>>,
    outlines: Option<(PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, u32>)>,
}

impl GroupingRules<'_> {
    fn of(&self, height: usize) -> PyResult<Grouping<'_>> {
        let outlines = match &self.outlines {
            Some((at, all)) => Some(Outlines::new(at.as_slice()?, all.as_slice()?, height)),
            None => None,
        };
        let blocks = self.blocks.as_ref().map(|blocks| blocks.as_slice()).transpose()?;
        let outlines = outlines.transpose().or_raise()?;
        Grouping::new(height, self.chains, self.references, blocks, outlines).or_raise()
    }
}

/// For each row, the row to keep in its place, and their score.
type GroupArrays<'py> = (Array<'py, u32>, Array<'py, f64>);

fn group_arrays(py: Python<'_>, groups: Groups) -> GroupArrays<'_> {
    (groups.kept.into_pyarray(py), groups.scores.into_pyarray(py))
}

/// Groups sorted rows of unit norm by their cosines.
#[pyfunction]
pub fn cosine_groups<'py>(
    py: Python<'py>,
    rows: Rows,
    request: Request,
    rules: GroupingRules,
) -> PyResult<GroupArrays<'py>> {
    let groups = with_csr!(rows, [f64, f32], |rows| {
        let grouping = rules.of(rows.height())?;
        let apart = detached(py, 1, |pool| {
            let blocks = grouping.blocks.as_ref();
            blocks.map(|blocks| separated(&rows, blocks, &pool.cancellation_check())).transpose()
        })?;
        let rows = apart.as_ref().map_or(rows, |apart| apart.view());
        let collection = Collection { rows, indexes: &Indexes::default() };
        request.run(py, rows, collection, |search, pool| search.groups(pool, &grouping))
    });
    Ok(group_arrays(py, groups?))
}

/// Groups rows by the Jaccard similarity of their runs of `length` words. The documents are the
/// cells of `height` rows, one column after another.
#[pyfunction]
pub fn jaccard_groups<'py>(
    py: Python<'py>,
    analyzer: &Analyzer,
    source: DocumentSource,
    length: usize,
    threshold: f64,
    height: usize,
    rules: GroupingRules,
) -> PyResult<GroupArrays<'py>> {
    if !(threshold > 0.0 && threshold <= 1.0) {
        return Err(PyValueError::new_err("threshold must be above 0 and at most 1."));
    }
    let grouping = rules.of(height)?;
    let groups = source.run(analyzer, Shingles::new(length), |pass| {
        detached(py, source.threads, |pool| {
            HashSets::new(pool, pass.finish(pool)?, height, threshold)?.groups(pool, &grouping)
        })
    });
    Ok(group_arrays(py, groups?))
}
