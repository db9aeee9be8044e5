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
    /// An array for each column that was asked for.
    pub cells: Vec<Py<PyAny>>,
    pub lines: Py<PyArray1<usize>>,
    pub undecodable: Vec<usize>,
    /// The other bad rows, each with a phrase that follows the words "the record", and with the
    /// keyword of `corpus.read` that may help.
    pub faults: Vec<(usize, String, Option<&'static str>)>,
    /// The name of a notice about a table, and its line.
    pub notice: Option<(&'static str, usize)>,
    /// For a footer that was left out, its first line with and without the empty ones above it.
    pub footer: Option<(usize, usize)>,
}

impl Columns {
    pub fn new(py: Python, columns: records::Columns) -> PyResult<Self> {
        let mut cells = vec![strings(py, columns.texts, None)?.unbind()];
        if let (Some(labels), Some(offsets)) = (columns.labels, columns.label_offsets) {
            cells.push(label_sets(py, labels, offsets)?.unbind());
        }
        for column in columns.others {
            cells.push(strings(py, column, None)?.unbind());
        }
        Ok(Self {
            cells,
            lines: columns.lines.into_pyarray(py).unbind(),
            undecodable: columns.undecodable,
            faults: Vec::new(),
            notice: None,
            footer: None,
        })
    }
}

fn buffer<T: Element>(py: Python<'_>, items: Vec<T>) -> PyResult<Bound<'_, PyAny>> {
    py.import("pyarrow")?.call_method1("py_buffer", (items.into_pyarray(py),))
}

/// Makes a `large_string` array. Rows whose bit is not set in `validity` are null.
pub fn strings<'py>(
    py: Python<'py>,
    column: StringColumn,
    validity: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (arrow, rows) = (py.import("pyarrow")?, column.rows());
    let buffers = [validity, Some(buffer(py, column.offsets)?), Some(buffer(py, column.bytes)?)];
    let arguments = (arrow.call_method0("large_string")?, rows, buffers);
    arrow.getattr("Array")?.call_method1("from_buffers", arguments)
}

/// Makes Arrow's bitmap of the rows that are not null. If all are, there is none.
pub fn validity<'py>(py: Python<'py>, is_present: &[bool]) -> PyResult<Option<Bound<'py, PyAny>>> {
    if !is_present.contains(&false) {
        return Ok(None);
    }
    let byte = |rows: &[bool]| rows.iter().rfold(0u8, |byte, &row| byte << 1 | u8::from(row));
    buffer(py, memory::collect(is_present.chunks(8).map(byte)).or_raise()?).map(Some)
}

/// Makes an array of the pyarrow type that is named `kind`, or of lists of that type. Row `i` has
/// the items from `offsets[i]` to `offsets[i + 1]`, and at most one unless the rows `are_lists`.
pub fn rows_of<'py>(
    py: Python<'py>,
    items: StringColumn,
    offsets: Vec<i32>,
    is_present: &[bool],
    are_lists: bool,
    kind: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let (arrow, validity) = (py.import("pyarrow")?, validity(py, is_present)?);
    let kind = arrow.call_method0(kind)?;
    if !are_lists {
        let starts = offsets.iter().map(|&item| items.offsets[item as usize]);
        let column = StringColumn { offsets: memory::collect(starts).or_raise()?, ..items };
        return strings(py, column, validity)?.call_method1("cast", (kind,));
    }
    let children = vec![strings(py, items, None)?.call_method1("cast", (&kind,))?];
    let buffers = vec![validity, Some(buffer(py, offsets)?)];
    nested(arrow.call_method1("list_", (kind,))?, is_present.len(), buffers, children)
}

/// Makes an array of the type `fastbow.corpus.cells.MIXED`.
pub fn mixed(texts: Bound<PyAny>, kinds: StringColumn, is_present: &[bool]) -> PyResult<Py<PyAny>> {
    let py = texts.py();
    let children = vec![texts, strings(py, kinds, None)?.call_method1("cast", ("string",))?];
    let fields = [("text", "large_string"), ("kind", "string")];
    let mixed = py.import("pyarrow")?.call_method1("struct", (fields,))?;
    Ok(nested(mixed, is_present.len(), vec![validity(py, is_present)?], children)?.unbind())
}

/// Makes an array of lists or of structs.
fn nested<'py>(
    kind: Bound<'py, PyAny>,
    rows: usize,
    buffers: Vec<Option<Bound<'py, PyAny>>>,
    children: Vec<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (arrow, unknown_null_count, offset) = (kind.py().import("pyarrow")?, -1, 0);
    let arguments = (kind, rows, buffers, unknown_null_count, offset, children);
    arrow.getattr("Array")?.call_method1("from_buffers", arguments)
}

/// Makes an array of lists if any row has several labels, and else of strings. A row that has no
/// label is null.
fn label_sets(py: Python, labels: StringColumn, offsets: Vec<i32>) -> PyResult<Bound<PyAny>> {
    let counts = offsets.windows(2).map(|ends| ends[1] - ends[0]);
    let is_present = memory::collect(counts.clone().map(|count| count > 0)).or_raise()?;
    let are_lists = counts.max() > Some(1);
    rows_of(py, labels, offsets, &is_present, are_lists, "string")
}
