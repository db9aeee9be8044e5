//! Packing NumPy arrays for a model file, and unpacking them.

use std::borrow::Cow;
use std::collections::HashMap;

use fastbow_core::packing::{self, ArrayLayout, Dtype, Packed};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyUntypedArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::OrRaise;
use crate::threads::detached;

type Array<'py> = Bound<'py, PyUntypedArray>;

fn layout<'a>(array: &Array, shape: &'a [usize]) -> PyResult<ArrayLayout<'a>> {
    let dtype = Dtype::new(array.dtype().kind(), array.dtype().itemsize()).or_raise()?;
    Ok(ArrayLayout { dtype, shape, is_column_major: !array.is_c_contiguous() })
}

/// Views the array's memory as bytes, without a copy.
fn bytes_of<'py>(array: &Array<'py>) -> PyResult<Bound<'py, PyArray1<u8>>> {
    if !array.is_contiguous() {
        return Err(PyValueError::new_err("The array is not contiguous."));
    }
    Ok(array.call_method1("ravel", ("A",))?.call_method1("view", ("u1",))?.cast_into()?)
}

/// Returns the tensors that describe a contiguous array, by name.
#[pyfunction]
pub fn pack_array<'py>(py: Python<'py>, array: Array<'py>) -> PyResult<Bound<'py, PyDict>> {
    let (shape, whole) = (array.shape().to_vec(), bytes_of(&array)?.try_readonly()?);
    let (layout, bytes) = (layout(&array, &shape)?, whole.as_slice()?);
    let tensors = PyDict::new(py);
    for tensor in detached(py, 1, |pool| packing::pack(bytes, layout, &pool.cancellation_check()))?
    {
        let bytes = match tensor.bytes {
            Cow::Borrowed(_) => (*whole).clone(),
            Cow::Owned(bytes) => bytes.into_pyarray(py),
        };
        tensors.set_item(tensor.name, bytes.call_method1("view", (tensor.dtype.code(),))?)?;
    }
    Ok(tensors)
}

/// Fills a contiguous array from its tensors, which must have the types that [`Packed`] names.
#[pyfunction]
pub fn unpack_array(py: Python, tensors: HashMap<String, Array>, array: Array) -> PyResult<()> {
    let parts: HashMap<&str, PyReadonlyArray1<u8>> = tensors
        .iter()
        .map(|(name, tensor)| Ok((name.as_str(), bytes_of(tensor)?.try_readonly()?)))
        .collect::<PyResult<_>>()?;
    let part = |name| parts.get(name).map(|bytes| bytes.as_slice()).transpose();
    let packed = Packed {
        values: part("values")?.unwrap_or_default(),
        repeats: part("repeats")?,
        places: part("places")?,
        fills: part("fills")?,
        mask: part("mask")?,
    };
    let (shape, mut whole) = (array.shape().to_vec(), bytes_of(&array)?.try_readwrite()?);
    let (layout, bytes) = (layout(&array, &shape)?, whole.as_slice_mut()?);
    detached(py, 1, |pool| packing::unpack(packed, bytes, layout, &pool.cancellation_check()))
}
