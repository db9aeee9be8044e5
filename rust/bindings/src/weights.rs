//! Term weighting, such as tf-idf and BM25: Python's description of it, and applying it to a matrix
//! in place.

use bytemuck::cast_slice;
use fastbow_core::sparse::Float;
use fastbow_core::vectorize::{Idf, Norm, Tf, Weighting};
use numpy::{Element, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::matrices::{Rows, csr_to_python, with_csr};
use crate::threads::detached;

pub enum FloatArray<'py> {
    Double(PyReadonlyArray1<'py, f64>),
    Single(PyReadonlyArray1<'py, f32>),
}

impl<'py> FromPyObject<'_, 'py> for FloatArray<'py> {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(match array.is_instance_of::<PyArray1<f32>>() {
            true => Self::Single(array.extract()?),
            false => Self::Double(array.extract()?),
        })
    }
}

/// Mirrors `fastbow.text_model.weighting.NativeWeights`.
#[derive(Default, FromPyObject)]
pub struct Weights<'py> {
    #[pyo3(item(0))]
    tf: Option<(String, Option<FloatArray<'py>>, [f64; 3])>,
    #[pyo3(item(1))]
    idf: Option<FloatArray<'py>>,
    #[pyo3(item(2))]
    norm: Option<String>,
}

impl Weights<'_> {
    /// The core's view of these weights.
    pub fn weighting<T: Float>(&self) -> PyResult<Weighting<'_, T>> {
        Ok(Weighting {
            tf: match self.tf.as_ref().map(|(name, logs, numbers)| (name.as_str(), logs, *numbers))
            {
                None => Tf::Raw,
                Some(("binary", ..)) => Tf::Binary,
                Some(("bm25", _, [k1, b, mean_length])) => Tf::Bm25 { k1, b, mean_length },
                Some((_, logs, [inner, outer, ln_base])) => {
                    let table = match (logs, size_of::<T>()) {
                        (Some(FloatArray::Double(logs)), 8) => cast_slice(logs.as_slice()?),
                        (Some(FloatArray::Single(logs)), 4) => cast_slice(logs.as_slice()?),
                        _ => {
                            return Err(PyValueError::new_err(
                                "The logarithms have another dtype.",
                            ));
                        }
                    };
                    Tf::Log { table, inner, outer, ln_base }
                }
            },
            idf: match &self.idf {
                Some(FloatArray::Double(idf)) => Some(Idf::Double(idf.as_slice()?)),
                Some(FloatArray::Single(idf)) => Some(Idf::Single(idf.as_slice()?)),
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

/// The CSR arrays of a matrix of counts as float64 with sorted rows, ready to be weighted.
#[pyfunction]
pub fn sorted_as_doubles(rows: Rows, threads: usize) -> PyResult<Bound<PyTuple>> {
    let py = rows.values.py();
    with_csr!(rows, [i64], |csr| {
        csr_to_python(py, detached(py, threads, |pool| csr.sorted_as_doubles(pool))?)
    })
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
        let weighting = weights.weighting()?;
        detached(rows.values.py(), threads, |pool| weighting.apply_to(pool, structure, values))
    }
    if rows.values.is_instance_of::<PyArray1<f32>>() {
        in_place::<f32>(&rows, &weights, threads)
    } else {
        in_place::<f64>(&rows, &weights, threads)
    }
}
