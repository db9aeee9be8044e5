//! Growing classification trees, and predicting with them.

use fastbow_core::trees::{self, Sapling, Settings, TrainingSet, Voter};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::from_python;
use crate::matrices::{Rows, with_csr};
use crate::threads::detached;

/// Mirrors `fastbow.acceleration.trees.Settings`.
#[derive(FromPyObject)]
pub struct TreeSettings {
    is_entropy: bool,
    is_random: bool,
    is_dense: bool,
    most_features: usize,
    least_split_rows: usize,
    least_leaf_rows: usize,
    most_depth: usize,
    most_leaves: Option<usize>,
    least_gain: f64,
}

/// A private copy of the training set, from which trees are grown a batch at a time.
#[pyclass(frozen, module = "fastbow.core.native")]
pub struct TreeGrower(TrainingSet);

#[pymethods]
impl TreeGrower {
    #[new]
    fn new(
        py: Python,
        transposed: Rows,
        labels: PyReadonlyArray1<u32>,
        classes: usize,
        most_depth: usize,
    ) -> PyResult<Self> {
        let labels = labels.as_slice()?;
        with_csr!(transposed, [f32], |csr| {
            detached(py, 1, |pool| {
                TrainingSet::new(pool, &csr, labels, classes, most_depth).map(Self)
            })
        })
    }

    /// Each sapling is the rows' weights, the least weight of a leaf, and a seed.
    ///
    /// `take` is called on any thread with each one's number, the bytes of its nodes and of their
    /// shares, and its depth.
    fn grow(
        &self,
        py: Python,
        settings: TreeSettings,
        habits: (f32, Option<usize>),
        saplings: Vec<(PyReadonlyArray1<f64>, f64, u32)>,
        take: Py<PyAny>,
        threads: usize,
    ) -> PyResult<()> {
        let settings = Settings {
            is_entropy: settings.is_entropy,
            is_random: settings.is_random,
            is_dense: settings.is_dense,
            most_features: settings.most_features,
            most_depth: settings.most_depth,
            most_leaves: settings.most_leaves,
            least_split_rows: settings.least_split_rows,
            least_leaf_rows: settings.least_leaf_rows,
            least_gain: settings.least_gain,
            least_gap: habits.0,
            short_sort: habits.1,
        };
        let saplings = saplings.iter().map(|&(ref weights, least_leaf_weight, seed)| {
            Ok(Sapling { weights: weights.as_slice()?, least_leaf_weight, seed })
        });
        let saplings = saplings.collect::<PyResult<Vec<_>>>()?;
        let hand_over = |number: usize, tree: &trees::Tree| {
            Python::attach(|py| {
                let nodes = as_bytes(py, bytemuck::cast_slice(&tree.nodes))?;
                let shares = as_bytes(py, bytemuck::cast_slice(&tree.shares))?;
                take.call1(py, (number, nodes, shares, tree.depth)).map(drop)
            })
            .map_err(from_python)
        };
        detached(py, threads, |pool| trees::grow(pool, &self.0, settings, &saplings, hand_over))
    }
}

/// Unlike `PyBytes::new`, this raises an error if memory runs out.
fn as_bytes<'py>(py: Python<'py>, data: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, data.len(), |bytes| {
        bytes.copy_from_slice(data);
        Ok(())
    })
}

/// Each tree is a row of words for each node, and its shares. `abstentions` is empty, or has a
/// list of bits for each tree.
#[pyfunction]
pub fn sum_votes<'py>(
    py: Python<'py>,
    rows: Rows,
    trees: Vec<(PyReadonlyArray2<i64>, PyReadonlyArray3<f64>)>,
    abstentions: Vec<PyReadonlyArray1<u8>>,
    classes: usize,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let voters = trees.iter().enumerate().map(|(number, (words, shares))| {
        Ok(Voter {
            words: words.as_slice()?,
            words_per_node: words.as_array().ncols(),
            shares: shares.as_slice()?,
            abstentions: abstentions.get(number).map(|bits| bits.as_slice()).transpose()?,
        })
    });
    let voters = voters.collect::<PyResult<Vec<_>>>()?;
    let sums = with_csr!(rows, [f32], |csr| {
        detached(py, threads, |pool| trees::sum_votes(pool, &csr, &voters, classes))
    })?;
    Ok(sums.into_pyarray(py))
}
