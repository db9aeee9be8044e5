//! Sparse matrices to and from NumPy, and their weighting.

use fastbow_core::sparse::{Csr, CsrBuffers, Float, Structure};
use fastbow_core::vectorize::{Idf, Norm, Tf, Weighting};
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::call::{OrRaise, detached, simd};

/// Mirrors `fastbow.engine.matrices.Rows`.
#[derive(FromPyObject)]
pub struct Rows<'py> {
    offsets: PyReadonlyArray1<'py, i64>,
    columns: PyReadonlyArray1<'py, i32>,
    pub values: Bound<'py, PyAny>,
    width: usize,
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

/// SciPy's `(data, indices, indptr)`, without a copy.
pub fn csr_to_python<T: Element>(py: Python, csr: CsrBuffers<T>) -> PyResult<Bound<PyTuple>> {
    (csr.values.into_pyarray(py), csr.columns.into_pyarray(py), csr.offsets.into_pyarray(py))
        .into_pyobject(py)
}

#[derive(FromPyObject)]
pub enum IdfArray<'py> {
    Double(PyReadonlyArray1<'py, f64>),
    Single(PyReadonlyArray1<'py, f32>),
}

/// Mirrors `fastbow.engine.weights.Weights`.
#[derive(Default, FromPyObject)]
pub struct Weights<'py> {
    #[pyo3(item(0))]
    tf: Option<(String, Bound<'py, PyAny>, [f64; 3])>,
    #[pyo3(item(1))]
    idf: Option<IdfArray<'py>>,
    #[pyo3(item(2))]
    norm: Option<String>,
}

impl<'py> Weights<'py> {
    /// Calls `take` with the core's view of these weights.
    pub fn with<T: Element + Float, R>(
        &self,
        take: impl FnOnce(&Weighting<T>) -> PyResult<R>,
    ) -> PyResult<R> {
        let table: PyReadonlyArray1<T>;
        take(&Weighting {
            tf: match self.tf.as_ref().map(|(name, logs, numbers)| (name.as_str(), logs, *numbers))
            {
                None => Tf::Raw,
                Some(("binary", ..)) => Tf::Binary,
                Some(("bm25", _, [k1, b, mean_length])) => Tf::Bm25 { k1, b, mean_length },
                Some((_, logs, [inner, outer, ln_base])) => {
                    table = logs.extract()?;
                    Tf::Log { table: table.as_slice()?, inner, outer, ln_base }
                }
            },
            idf: match &self.idf {
                Some(IdfArray::Double(idf)) => Some(Idf::Double(idf.as_slice()?)),
                Some(IdfArray::Single(idf)) => Some(Idf::Single(idf.as_slice()?)),
                None => None,
            },
            norm: match self.norm.as_deref() {
                Some("l1") => Some(Norm::L1),
                Some("l2") => Some(Norm::L2),
                Some(other) => {
                    return Err(PyValueError::new_err(format!(
                        "norm must be 'l1', 'l2' or None, not '{other}'."
                    )));
                }
                None => None,
            },
        })
    }
}

#[pyfunction]
pub fn check_structure(rows: Rows) -> PyResult<()> {
    rows.structure().map(drop)
}

#[pyfunction]
pub fn column_counts<'py>(py: Python<'py>, rows: Rows) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let structure = rows.structure()?;
    let counts = detached(py, 1, |crew| structure.column_counts(crew))?;
    Ok(bytemuck::cast_vec::<u64, i64>(counts).into_pyarray(py))
}

#[pyfunction]
pub fn weight(rows: Rows, weights: Weights, threads: usize) -> PyResult<()> {
    fn in_place<T: Element + Float>(
        rows: &Rows,
        weights: &Weights,
        threads: usize,
    ) -> PyResult<()> {
        let mut values: PyReadwriteArray1<T> = rows.values.extract()?;
        let (structure, values) = (rows.structure()?, values.as_slice_mut()?);
        weights.with(|weighting| {
            detached(rows.values.py(), threads, |crew| weighting.apply_to(crew, structure, values))
        })
    }
    if rows.values.is_instance_of::<PyArray1<f32>>() {
        in_place::<f32>(&rows, &weights, threads)
    } else {
        in_place::<f64>(&rows, &weights, threads)
    }
}
