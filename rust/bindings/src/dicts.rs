//! Reading the dicts from terms to columns that users hold and may edit.

#![allow(unsafe_code)]

use std::ptr::null_mut;

use fastbow_core::memory;
use fastbow_core::vocab::MOST_TERMS;
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyList};

use crate::errors::OrRaise;

/// The objects that a dict held at one time. They are kept alive, so that no other object can have
/// the address of one.
#[pyclass(frozen, module = "fastbow.core.native")]
pub struct Entries(Vec<[Py<PyAny>; 2]>);

#[pymethods]
impl Entries {
    #[new]
    fn new(dict: &Bound<PyDict>) -> PyResult<Self> {
        let mut entries = memory::with_capacity(dict.len()).or_raise()?;
        entries.extend(dict.iter().map(|(key, value)| [key.unbind(), value.unbind()]));
        Ok(Self(entries))
    }

    /// Whether the dict holds the very same objects, in the same order. Only addresses are
    /// compared, because counting references would write to the memory of every object.
    fn are_in(&self, dict: &Bound<PyDict>) -> bool {
        let (mut place, mut key, mut value) = (0, null_mut(), null_mut());
        dict.len() == self.0.len()
            && self.0.iter().all(|entry| {
                // SAFETY: the GIL is held and no Python code runs, so the dict is live and does not
                // change. The pointers that the call gives are never followed.
                let found =
                    unsafe { ffi::PyDict_Next(dict.as_ptr(), &mut place, &mut key, &mut value) };
                found != 0 && [key, value] == [entry[0].as_ptr(), entry[1].as_ptr()]
            })
    }
}

/// Checks one value of a vocabulary, which may be a whole number of any type.
pub fn as_column(value: &Bound<PyAny>) -> PyResult<u32> {
    let number = match value.cast_exact::<PyInt>() {
        Ok(whole) => whole.extract::<u32>().map(f64::from),
        Err(_) => value.extract::<f64>(),
    };
    match number {
        Ok(number) if f64::from(number as u32) == number && (number as usize) < MOST_TERMS => {
            Ok(number as u32)
        }
        _ => Err(PyValueError::new_err(
            "The values of vocabulary_ must be column numbers, from 0 up.",
        )),
    }
}

#[pyfunction]
pub fn as_columns<'py>(values: &Bound<'py, PyList>) -> PyResult<Bound<'py, PyArray1<u32>>> {
    let mut columns = memory::with_capacity(values.len()).or_raise()?;
    for value in values {
        columns.push(as_column(&value)?);
    }
    Ok(columns.into_pyarray(values.py()))
}
