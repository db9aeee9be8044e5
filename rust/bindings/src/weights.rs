//! Term weighting, such as tf-idf and BM25: Python's description of it, and applying it to a matrix
//! in place.

use fastbow_core::sparse::Float;
use fastbow_core::vectorize::{Idf, Norm, Tf, Weighting};
use numpy::{Element, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::matrices::Rows;
use crate::threads::detached;

#[derive(FromPyObject)]
pub enum IdfArray<'py> {
    Double(PyReadonlyArray1<'py, f64>),
    Single(PyReadonlyArray1<'py, f32>),
}

/// Mirrors `fastbow.features.weighting.NativeWeights`.
#[derive(Default, FromPyObject)]
pub struct Weights<'py> {
    #[pyo3(item(0))]
    tf: Option<(String, Bound<'py, PyAny>, [f64; 3])>,
    #[pyo3(item(1))]
    idf: Option<IdfArray<'py>>,
    #[pyo3(item(2))]
    norm: Option<String>,
}

impl<'py> Weights<'py> {
    /// Calls `take` with the core's view of these weights.
    pub fn with<T: Element + Float, R>(
        &self,
        take: impl FnOnce(&Weighting<T>) -> PyResult<R>,
    ) -> PyResult<R> {
        let table: PyReadonlyArray1<T>;
        take(&Weighting {
            tf: match self.tf.as_ref().map(|(name, logs, numbers)| (name.as_str(), logs, *numbers))
            {
                None => Tf::Raw,
                Some(("binary", ..)) => Tf::Binary,
                Some(("bm25", _, [k1, b, mean_length])) => Tf::Bm25 { k1, b, mean_length },
                Some((_, logs, [inner, outer, ln_base])) => {
                    table = logs.extract()?;
                    Tf::Log { table: table.as_slice()?, inner, outer, ln_base }
                }
            },
            idf: match &self.idf {
                Some(IdfArray::Double(idf)) => Some(Idf::Double(idf.as_slice()?)),
                Some(IdfArray::Single(idf)) => Some(Idf::Single(idf.as_slice()?)),
                None => None,
            },
            norm: match self.norm.as_deref() {
                Some("l1") => Some(Norm::L1),
                Some("l2") => Some(Norm::L2),
                Some(other) => {
                    return Err(PyValueError::new_err(format!(
                        "norm must be 'l1', 'l2' or None, not '{other}'."
                    )));
                }
                None => None,
            },
        })
    }
}

#[pyfunction]
pub fn weight(rows: Rows, weights: Weights, threads: usize) -> PyResult<()> {
    fn in_place<T: Element + Float>(
        rows: &Rows,
        weights: &Weights,
        threads: usize,
    ) -> PyResult<()> {
        let mut values: PyReadwriteArray1<T> = rows.values.extract()?;
        let (structure, values) = (rows.structure()?, values.as_slice_mut()?);
        weights.with(|weighting| {
            detached(rows.values.py(), threads, |pool| weighting.apply_to(pool, structure, values))
        })
    }
    if rows.values.is_instance_of::<PyArray1<f32>>() {
        in_place::<f32>(&rows, &weights, threads)
    } else {
        in_place::<f64>(&rows, &weights, threads)
    }
}
