//! The functions that find near-copies among texts.

use fastbow_core::copies::{self, Signature, Signing};
use fastbow_core::parallel::ThreadPool;
use fastbow_core::text::Document;
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use crate::analyzer::Analyzer;
use crate::document_source::{BatchReader, DocumentSource, SideTask};
use crate::threads::detached;

impl BatchReader for Signing<'_> {
    fn read_batch(
        &mut self,
        pool: &ThreadPool,
        batch: &[Document],
        side_task: SideTask,
    ) -> fastbow_core::Result<()> {
        self.read(pool, batch, side_task)
    }
}

/// Uses only the analyzer's alphabet.
#[pyfunction]
pub fn signatures<'py>(
    py: Python<'py>,
    analyzer: &Analyzer,
    source: DocumentSource,
) -> PyResult<Bound<'py, PyArray2<u64>>> {
    let mut signing = Signing::new(&analyzer.0.alphabet);
    source.feed(analyzer, &mut [&mut signing])?;
    let rows = signing.finish();
    let shape = [rows.len() / Signature::WIDTH, Signature::WIDTH];
    rows.into_pyarray(py).reshape(shape)
}

/// The array must be in C order.
#[pyfunction]
pub fn copy_groups<'py>(
    py: Python<'py>,
    signatures: PyReadonlyArray2<u64>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<u64>>> {
    let (rows, width) = (signatures.as_slice()?, signatures.shape()[1]);
    Ok(detached(py, threads, |pool| copies::groups(pool, rows, width))?.into_pyarray(py))
}
