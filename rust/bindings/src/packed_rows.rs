//! Unpacking or summing the rows that `Counts.take_packed` gave.

use fastbow_core::score::LabelledRows;
use fastbow_core::sparse::Float;
use fastbow_core::vectorize::{PackedRows, Selection, WeightedRows};
use numpy::{Element, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::errors::OrRaise;
use crate::matrices::csr_to_python;
use crate::simd_level::simd;
use crate::threads::detached;
use crate::weights::Weights;

/// Mirrors `fastbow.text_model.packed_rows.PackedRows`.
#[derive(FromPyObject)]
pub struct Packed<'py> {
    offsets: PyReadonlyArray1<'py, i64>,
    cells: PyReadonlyArray1<'py, u32>,
    width: u32,
    large_places: PyReadonlyArray1<'py, i64>,
    large_counts: PyReadonlyArray1<'py, i64>,
    rows: PyReadonlyArray1<'py, i64>,
    columns: Option<PyReadonlyArray1<'py, i32>>,
}

impl Packed<'_> {
    fn selection(&self) -> PyResult<Selection<'_>> {
        let packed = PackedRows {
            offsets: self.offsets.as_slice()?,
            cells: self.cells.as_slice()?,
            width: self.width,
            large_places: self.large_places.as_slice()?,
            large_counts: self.large_counts.as_slice()?,
        };
        let columns = self.columns.as_ref().map(|columns| columns.as_slice()).transpose()?;
        Ok(Selection {
            packed,
            rows: self.rows.as_slice()?,
            columns: columns.map(bytemuck::cast_slice),
        })
    }

    fn weighted<'py, T: Element + Float>(
        &self,
        py: Python<'py>,
        binary: bool,
        weights: &Weights,
        threads: usize,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let (selection, weighting) = (self.selection()?, weights.weighting::<T>()?);
        let csr =
            detached(py, threads, |pool| selection.to_weighted_csr(pool, binary, &weighting))?;
        csr_to_python(py, csr)
    }
}

/// Does for packed rows what `Counts.take_csr` does.
#[pyfunction]
pub fn unpack_rows<'py>(
    py: Python<'py>,
    packed: Packed,
    dtype: &str,
    binary: bool,
    weights: Option<Weights>,
    threads: usize,
) -> PyResult<Bound<'py, PyTuple>> {
    match (dtype, weights.unwrap_or_default()) {
        ("float64", weights) => packed.weighted::<f64>(py, binary, &weights, threads),
        ("float32", weights) => packed.weighted::<f32>(py, binary, &weights, threads),
        _ => {
            let selection = packed.selection()?;
            csr_to_python(py, detached(py, threads, |pool| selection.to_csr::<i64>(pool, binary))?)
        }
    }
}

/// The sparse sums, by class, of the rows that `unpack_rows` would give as float64.
#[pyfunction]
pub fn packed_class_sums<'py>(
    py: Python<'py>,
    packed: Packed,
    binary: bool,
    weights: Option<Weights>,
    classes: PyReadonlyArray1<i64>,
    shape: (usize, usize),
    threads: usize,
) -> PyResult<Bound<'py, PyTuple>> {
    let (weights, (class_count, width)) = (weights.unwrap_or_default(), shape);
    let rows =
        WeightedRows::new(packed.selection()?, binary, weights.weighting::<f64>()?, width, simd());
    let rows =
        LabelledRows::new(rows.or_raise()?, classes.as_slice()?, class_count, None).or_raise()?;
    csr_to_python(py, detached(py, threads, |pool| rows.sparse_sums(pool))?)
}
