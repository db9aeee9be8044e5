//! Converting errors between the core and Python.

use fastbow_core::{Error, Result, text};
use pyo3::exceptions::{
    PyMemoryError, PyOSError, PyRuntimeError, PyUnicodeEncodeError, PyValueError,
};
use pyo3::prelude::*;

use crate::decode::decode;

pyo3::create_exception!(fastbow.core.native, PanicError, PyRuntimeError, "The core panicked.");

/// Wraps a Python exception, so that it can pass through the core and be raised again unchanged.
pub fn from_python(error: PyErr) -> Error {
    Error::Host(Box::new(error))
}

pub fn to_python(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Invalid(_) => PyValueError::new_err(message),
        Error::OutOfMemory => PyMemoryError::new_err(message),
        Error::Io(cause) => PyOSError::new_err((cause.raw_os_error(), cause.kind().to_string())),
        Error::Surrogate { code_point, .. } => Python::attach(|py| {
            let (bytes, len) = text::encode(code_point);
            match decode(py, &bytes[..len]) {
                Ok(text) => PyUnicodeEncodeError::new_err(("utf-8", text.unbind(), 0, 1, message)),
                Err(error) => error,
            }
        }),
        Error::Host(cause) => {
            cause.downcast().map_or_else(|_| PyRuntimeError::new_err(message), |error| *error)
        }
        Error::Stopped => PyRuntimeError::new_err(message),
    }
}

/// Turns the core's `Result` into a `PyResult`, so that `?` can raise its error.
pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(to_python)
    }
}
