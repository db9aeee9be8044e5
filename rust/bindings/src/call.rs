//! Running the core with the GIL released, and turning its errors into Python's.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastbow_core::parallel::Crew;
use fastbow_core::simd::Simd;
use fastbow_core::{Error, Result, text};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyUnicodeEncodeError, PyValueError};
use pyo3::prelude::*;

use crate::strings;

/// The position, among the available levels, of the highest that may be used.
static HIGHEST_LEVEL: AtomicUsize = AtomicUsize::new(usize::MAX);

pub fn simd() -> Simd {
    Simd::available().nth(HIGHEST_LEVEL.load(Relaxed)).unwrap_or_else(Simd::best)
}

#[pyfunction]
pub fn simd_levels() -> Vec<&'static str> {
    Simd::available().map(Simd::name).collect()
}

#[pyfunction]
pub fn simd_level() -> &'static str {
    simd().name()
}

#[pyfunction]
pub fn use_simd(level: &str) -> PyResult<()> {
    let levels = simd_levels();
    let position = levels.iter().position(|name| *name == level).ok_or_else(|| {
        PyValueError::new_err(format!(
            "The SIMD level {level:?} is not among this processor's: {levels:?}."
        ))
    })?;
    HIGHEST_LEVEL.store(position, Relaxed);
    Ok(())
}

#[pyfunction]
pub fn available_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Calls `function` with each number below `count`. Threads help if it lets go of the GIL.
#[pyfunction]
pub fn share_out(py: Python, function: Py<PyAny>, count: usize, threads: usize) -> PyResult<()> {
    let call = |number| Python::attach(|py| function.call1(py, (number,)).map(drop));
    detached(py, threads, |crew| {
        crew.map(threads, 0..count, |number, _| call(number).map_err(from_python)).map(drop)
    })
}

/// Runs `work` without the GIL, taking it back now and then to look for Ctrl-C.
pub fn detached<R: Send>(
    py: Python,
    threads: usize,
    work: impl FnOnce(&Crew) -> Result<R> + Send,
) -> PyResult<R> {
    detached_with_progress(py, threads, None, |crew, _| work(crew))
}

/// Like [`detached`], for work that counts the steps it has done. Each rise in
/// the count is passed to `report`.
pub fn detached_with_progress<R: Send>(
    py: Python,
    threads: usize,
    report: Option<&Py<PyAny>>,
    work: impl FnOnce(&Crew, &AtomicUsize) -> Result<R> + Send,
) -> PyResult<R> {
    let steps = AtomicUsize::new(0);
    let attend = |py: Python| {
        py.check_signals()?;
        report.map_or(Ok(()), |report| report.call1(py, (steps.swap(0, Relaxed),)).map(drop))
    };
    py.check_signals()?;
    let poll = || Python::attach(attend).map_err(from_python);
    let work = AssertUnwindSafe(|| work(&Crew::new(threads, simd(), &poll), &steps));
    // Nothing stops Python from writing to an array that the core has checked and still reads.
    let outcome = py.detach(|| catch_unwind(work)).map_err(|_| {
        PyRuntimeError::new_err(
            "An input was changed by another thread during the call, or else fastbow has a fault.",
        )
    })?;
    let result = outcome.or_raise()?;
    attend(py).map(|()| result)
}

pub fn from_python(error: PyErr) -> Error {
    Error::Host(Box::new(error))
}

pub fn to_python(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Invalid(_) => PyValueError::new_err(message),
        Error::OutOfMemory => PyMemoryError::new_err(message),
        Error::Surrogate { code_point, .. } => Python::attach(|py| {
            let (bytes, len) = text::encode(code_point);
            match strings::decode(py, &bytes[..len]) {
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

/// `?` for the core's results, in a function that returns Python's.
pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(to_python)
    }
}
