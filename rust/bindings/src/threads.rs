//! Running work on the core's thread pool with the GIL released.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastbow_core::Result;
use fastbow_core::parallel::ThreadPool;
use pyo3::prelude::*;

use crate::errors::{OrRaise, PanicError, from_python};
use crate::simd_level::simd;

#[pyfunction]
pub fn available_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Calls `function` with each number below `count`, on several threads. This is only faster than a
/// loop if `function` releases the GIL.
#[pyfunction]
pub fn parallel_for(py: Python, function: Py<PyAny>, count: usize, threads: usize) -> PyResult<()> {
    let call = |number| Python::attach(|py| function.call1(py, (number,)).map(drop));
    detached(py, threads, |pool| {
        pool.map(threads, 0..count, |number, _| call(number).map_err(from_python)).map(drop)
    })
}

/// Runs `work` without the GIL, taking it back now and then to check for Ctrl-C.
pub fn detached<R: Send>(
    py: Python,
    threads: usize,
    work: impl FnOnce(&ThreadPool) -> Result<R> + Send,
) -> PyResult<R> {
    detached_telling(py, threads, |_| Ok(()), work)
}

/// Like [`detached`], for work that counts its finished steps. `report` is called now and then with
/// the number finished since its last call.
pub fn detached_with_progress<R: Send>(
    py: Python,
    threads: usize,
    report: Option<&Py<PyAny>>,
    work: impl FnOnce(&ThreadPool, &AtomicUsize) -> Result<R> + Send,
) -> PyResult<R> {
    let steps = AtomicUsize::new(0);
    let tell = |py: Python| {
        report.map_or(Ok(()), |report| report.call1(py, (steps.swap(0, Relaxed),)).map(drop))
    };
    detached_telling(py, threads, tell, |pool| work(pool, &steps))
}

/// Like [`detached`], and calls `tell` whenever it checks for Ctrl-C.
pub fn detached_telling<R: Send>(
    py: Python,
    threads: usize,
    tell: impl Fn(Python) -> PyResult<()> + Sync,
    work: impl FnOnce(&ThreadPool) -> Result<R> + Send,
) -> PyResult<R> {
    let check_and_report = |py: Python| py.check_signals().and_then(|()| tell(py));
    py.check_signals()?;
    let poll = || Python::attach(check_and_report).map_err(from_python);
    let work = AssertUnwindSafe(|| work(&ThreadPool::new(threads, simd(), &poll)));
    // Another Python thread can write to an array after the core has checked it, which may make the
    // core panic. That must reach Python as an ordinary exception.
    let outcome = py.detach(|| catch_unwind(work)).map_err(|_| {
        PanicError::new_err(
            "An input was changed by another thread during the call, or else fastbow has a fault.",
        )
    })?;
    let result = outcome.or_raise()?;
    check_and_report(py).map(|()| result)
}
