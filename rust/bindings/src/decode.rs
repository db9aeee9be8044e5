//! Turning the core's text into Python strings.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

/// Decodes UTF-8 that may contain lone surrogates, as Python strings may.
pub fn decode<'py>(py: Python<'py>, text: &[u8]) -> PyResult<Bound<'py, PyString>> {
    PyString::from_bytes(py, text).or_else(|_| {
        PyString::from_encoded_object(
            &PyBytes::new(py, text),
            Some(c"utf-8"),
            Some(c"surrogatepass"),
        )
    })
}
