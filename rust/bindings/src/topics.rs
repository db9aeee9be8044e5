//! The `Profiles` class, which groups texts into topics.

use fastbow_core::{memory, topics};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::matrices::Rows;
use crate::threads::{detached, detached_with_progress};
use crate::vocabulary::Vocabulary;

type Array<'py, T> = Bound<'py, PyArray1<T>>;

#[pyclass(frozen, module = "fastbow.core.native")]
pub struct Profiles(topics::Profiles);

#[pymethods]
impl Profiles {
    /// How many steps `topics` reports.
    #[classattr]
    const STEPS: usize = topics::STEPS;

    #[new]
    fn new(py: Python, rows: Rows, terms: &Vocabulary, threads: usize) -> PyResult<Self> {
        let values = rows.values.extract::<PyReadonlyArray1<f32>>()?;
        let counts = rows.csr(&values)?;
        detached(py, threads, |pool| topics::Profiles::of_terms(pool, &counts, &terms.0)).map(Self)
    }

    fn most_topics(&self) -> usize {
        self.0.most_topics()
    }

    /// Each record's profile, or -1.
    fn of_records<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, i64>> {
        let numbers = self.0.of_record.iter().map(|profile| profile.map_or(-1, i64::from));
        Ok(memory::collect(numbers).or_raise()?.into_pyarray(py))
    }

    /// Each profile's topic, and how typical of that it is.
    fn topics<'py>(
        &self,
        py: Python<'py>,
        wanted: Option<usize>,
        threads: usize,
        report: Option<Py<PyAny>>,
    ) -> PyResult<(Array<'py, u32>, Array<'py, f32>)> {
        let found = detached_with_progress(py, threads, report.as_ref(), |pool, steps| {
            topics::find(pool, &self.0, wanted, steps)
        })?;
        Ok((found.topics.into_pyarray(py), found.typicality.into_pyarray(py)))
    }
}
