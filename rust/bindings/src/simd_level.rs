//! The choice of SIMD instruction set, which Python can read and lower for the whole process.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastbow_core::simd::Simd;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// The index, among the available levels, of the highest one that may be used.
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
