//! Passing sparse matrices between NumPy arrays and the core.

use fastbow_core::sparse::{self, Csr, CsrBuffers, Number, Structure};
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::errors::OrRaise;
use crate::simd_level::simd;
use crate::threads::detached;

/// Mirrors `fastbow.core.csr.Rows`.
#[derive(FromPyObject)]
pub struct Rows<'py> {
    pub offsets: PyReadonlyArray1<'py, i64>,
    pub columns: PyReadonlyArray1<'py, i32>,
    pub values: Bound<'py, PyAny>,
    pub width: usize,
}

impl Rows<'_> {
    pub fn structure(&self) -> PyResult<Structure<'_>> {
        Structure::new(self.offsets.as_slice()?, self.columns.as_slice()?, self.width, simd())
            .or_raise()
    }

    pub fn csr<'a, T: Element>(&'a self, values: &'a PyReadonlyArray1<T>) -> PyResult<Csr<'a, T>> {
        Csr::new(self.structure()?, values.as_slice()?).or_raise()
    }
}

/// Evaluates `$body` with `$csr` as the checked view of `$rows`, for whichever
/// of the listed types its values have.
macro_rules! with_csr {
    ($rows:expr, [$($number:ty),*], |$csr:ident| $body:expr) => {
        $(if let Ok(values) = $rows.values.extract::<numpy::PyReadonlyArray1<$number>>() {
            let $csr = $rows.csr(&values)?;
            $body
        } else)* {
            Err(pyo3::exceptions::PyTypeError::new_err("The values have an unsupported dtype."))
        }
    };
}
pub(crate) use with_csr;

/// Returns SciPy's `(data, indices, indptr)`. NumPy takes over the buffers without a copy.
pub fn csr_to_python<T: Element>(py: Python, csr: CsrBuffers<T>) -> PyResult<Bound<PyTuple>> {
    (csr.values.into_pyarray(py), csr.columns.into_pyarray(py), csr.offsets.into_pyarray(py))
        .into_pyobject(py)
}

#[pyfunction]
pub fn check_structure(rows: Rows) -> PyResult<()> {
    rows.structure().map(drop)
}

#[pyfunction]
pub fn column_counts<'py>(py: Python<'py>, rows: Rows) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let structure = rows.structure()?;
    let counts = detached(py, 1, |pool| structure.column_counts(pool))?;
    Ok(bytemuck::cast_vec::<u64, i64>(counts).into_pyarray(py))
}

/// The CSR arrays of a dense matrix, or `None` if it has more than `most` non-zeros.
#[pyfunction]
pub fn non_zeros<'py>(
    cells: &Bound<'py, PyAny>,
    width: usize,
    most: usize,
    threads: usize,
) -> PyResult<Option<Bound<'py, PyTuple>>> {
    fn find<'py, T: Element + Number>(
        array: &Bound<'py, PyAny>,
        width: usize,
        most: usize,
        threads: usize,
    ) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let (py, array) = (array.py(), array.extract::<PyReadonlyArray1<T>>()?);
        let cells = array.as_slice()?;
        let found = detached(py, threads, |pool| sparse::non_zeros(pool, cells, width, most))?;
        found.map(|csr| csr_to_python(py, csr)).transpose()
    }
    if cells.is_instance_of::<PyArray1<f32>>() {
        find::<f32>(cells, width, most, threads)
    } else if cells.is_instance_of::<PyArray1<i64>>() {
        find::<i64>(cells, width, most, threads)
    } else {
        find::<f64>(cells, width, most, threads)
    }
}
