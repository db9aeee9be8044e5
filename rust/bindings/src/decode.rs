//! Turning the core's text into Python strings.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

/// The first byte of the placeholder for a feature that is not a string. This byte never occurs in
/// UTF-8.
const PLACEHOLDER: u8 = 0xFE;

/// Returns a term as a string, or as bytes if it is a placeholder.
pub fn decode_term<'py>(py: Python<'py>, term: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    match term {
        [PLACEHOLDER, ..] => Ok(PyBytes::new(py, term).into_any()),
        _ => decode(py, term).map(Bound::into_any),
    }
}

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
