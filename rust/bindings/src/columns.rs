//! Handing the columns of records to pyarrow, without a copy.
//!
//! Arrays are made from buffers, because `pyarrow.array` imports pandas, which takes longer than a
//! small job.

use fastbow_core::memory;
use fastbow_core::records::{self, StringColumn};
use numpy::{Element, IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::errors::OrRaise;

/// Consecutive records.
#[pyclass(frozen, get_all, module = "fastbow.core.native")]
pub struct Columns {
    texts: Py<PyAny>,
    labels: Option<Py<PyAny>>,
    others: Vec<Py<PyAny>>,
    lines: Py<PyArray1<usize>>,
    undecodable: Vec<usize>,
    /// The other bad rows, each with a phrase that follows the words "the record", and with the
    /// keyword of `corpus.read` that may help.
    pub faults: Vec<(usize, String, Option<&'static str>)>,
    /// The name of a notice about a table, and its line.
    pub notice: Option<(&'static str, usize)>,
}

impl Columns {
    pub fn new(py: Python, columns: records::Columns) -> PyResult<Self> {
        let labels = columns.labels.map(|labels| match columns.label_offsets {
            Some(offsets) => label_sets(py, labels, offsets),
            None => strings(py, labels, None),
        });
        let others = columns.others.into_iter().map(|c| strings(py, c, None).map(Bound::unbind));
        Ok(Self {
            texts: strings(py, columns.texts, None)?.unbind(),
            labels: labels.transpose()?.map(Bound::unbind),
            others: others.collect::<PyResult<_>>()?,
            lines: columns.lines.into_pyarray(py).unbind(),
            undecodable: columns.undecodable,
            faults: Vec::new(),
            notice: None,
        })
    }
}

fn buffer<T: Element>(py: Python<'_>, items: Vec<T>) -> PyResult<Bound<'_, PyAny>> {
    py.import("pyarrow")?.call_method1("py_buffer", (items.into_pyarray(py),))
}

/// Makes a `large_string` array. Rows whose bit is not set in `validity` are null.
fn strings<'py>(
    py: Python<'py>,
    column: StringColumn,
    validity: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (arrow, rows) = (py.import("pyarrow")?, column.rows());
    let buffers = [validity, Some(buffer(py, column.offsets)?), Some(buffer(py, column.bytes)?)];
    let arguments = (arrow.call_method0("large_string")?, rows, buffers);
    arrow.getattr("Array")?.call_method1("from_buffers", arguments)
}

/// Makes an array of lists if any row has several labels, and else of strings. A row that has no
/// label is null.
fn label_sets(py: Python, labels: StringColumn, offsets: Vec<i32>) -> PyResult<Bound<PyAny>> {
    let (arrow, rows) = (py.import("pyarrow")?, offsets.len() - 1);
    let (mut validity, mut most) = (memory::zeroed::<u8>(rows.div_ceil(8)).or_raise()?, 0);
    for (row, ends) in offsets.windows(2).enumerate() {
        validity[row / 8] |= u8::from(ends[1] > ends[0]) << (row % 8);
        most = most.max(ends[1] - ends[0]);
    }
    let (validity, string) = (buffer(py, validity)?, arrow.call_method0("string")?);
    if most <= 1 {
        let starts = offsets.iter().map(|&label| labels.offsets[label as usize]);
        let column = StringColumn { offsets: memory::collect(starts).or_raise()?, ..labels };
        return strings(py, column, Some(validity))?.call_method1("cast", (string,));
    }
    let children = [strings(py, labels, None)?.call_method1("cast", (&string,))?];
    let (list, buffers) =
        (arrow.call_method1("list_", (string,))?, [validity, buffer(py, offsets)?]);
    let (unknown_null_count, offset) = (-1, 0);
    let arguments = (list, rows, buffers, unknown_null_count, offset, children);
    arrow.getattr("Array")?.call_method1("from_buffers", arguments)
}
