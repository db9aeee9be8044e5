//! Numbering the labels in a list, an array or an Arrow column, in order of appearance.

use fastbow_core::intern::number_keys;
use fastbow_core::memory;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict, PyList, PyString};

use crate::arrow::{ArrowStream, all_texts};
use crate::errors::OrRaise;

type Numbers<'py> = Bound<'py, PyArray1<isize>>;

/// A prime, so that addresses spread over all the slots.
const RECENT_OBJECTS: usize = 251;

/// Returns the distinct objects, by Python's equality, and each object's place among them.
#[pyfunction]
pub fn number_objects<'py>(
    labels: &Bound<'py, PyList>,
) -> PyResult<(Bound<'py, PyList>, Numbers<'py>)> {
    let places = PyDict::new(labels.py());
    let mut numbers = memory::with_capacity(labels.len()).or_raise()?;
    // A list often holds a few objects many times each, and these need not be hashed again.
    let mut recent = [const { None::<(Bound<PyAny>, isize)> }; RECENT_OBJECTS];
    for label in labels {
        let slot = &mut recent[label.as_ptr().addr() % RECENT_OBJECTS];
        if let Some((_, place)) = slot.as_ref().filter(|(seen, _)| seen.is(&label)) {
            numbers.push(*place);
            continue;
        }
        let next = places.len() as isize;
        let place = match places.get_item(&label)? {
            Some(place) => place.extract()?,
            None => places.set_item(&label, next).map(|()| next)?,
        };
        numbers.push(place);
        *slot = Some((label, place));
    }
    Ok((places.keys(), numbers.into_pyarray(labels.py())))
}

/// Takes cells of `width` bytes. Returns each distinct cell's first row, and each cell's place.
#[pyfunction]
pub fn number_cells<'py>(
    cells: PyReadonlyArray1<'py, u8>,
    width: usize,
) -> PyResult<(Numbers<'py>, Numbers<'py>)> {
    let (py, bytes) = (cells.py(), cells.as_slice()?);
    let (firsts, numbers) = match width {
        8 => number_keys(bytes.as_chunks().0.iter().map(|&cell| u64::from_ne_bytes(cell))),
        _ => number_keys(bytes.chunks_exact(width.max(1))),
    }
    .or_raise()?;
    Ok((firsts.into_pyarray(py), numbers.into_pyarray(py)))
}

/// Like `number_objects`, for a stream of Arrow strings. A null becomes `None`.
#[pyfunction]
pub fn number_texts<'py>(
    stream: &Bound<'py, PyCapsule>,
) -> PyResult<(Vec<Option<Bound<'py, PyString>>>, Numbers<'py>)> {
    let (py, chunks) = (stream.py(), ArrowStream::new(stream)?.next_chunks(usize::MAX)?);
    let texts = all_texts(&chunks)?;
    let (firsts, numbers) = number_keys(texts.iter().copied()).or_raise()?;
    let decoded = |&row| texts[row as usize].map(|text| PyString::from_bytes(py, text)).transpose();
    Ok((firsts.iter().map(decoded).collect::<PyResult<_>>()?, numbers.into_pyarray(py)))
}
