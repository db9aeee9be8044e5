//! Finding the non-zeros of a dense matrix.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{CsrBuffers, Number};
use crate::parallel::ThreadPool;
use crate::{Result, memory};

/// Cells are tested this many at a time, without a branch.
const RUN: usize = 64;

/// Returns the rows of `cells`, each `width` long, as a sparse matrix. NaN counts as a non-zero.
/// Returns `None` as soon as more than `most` non-zeros have been found.
pub fn non_zeros<T: Number>(
    pool: &ThreadPool,
    cells: &[T],
    width: usize,
    most: usize,
) -> Result<Option<CsrBuffers<T>>> {
    let height = cells.len().checked_div(width).unwrap_or(0);
    let (tasks, threads) = pool.ranges(height, |row| row * (width / 4 + 4));
    let (simd, found) = (pool.simd, AtomicUsize::new(0));
    let parts = pool.map(threads, tasks, |rows, cancel| {
        let mut part = CsrBuffers { offsets: Vec::new(), columns: Vec::new(), values: Vec::new() };
        for row in cells[rows.start * width..rows.end * width].chunks(width) {
            if found.load(Relaxed) + part.columns.len() > most {
                break;
            }
            simd.run(
                #[inline(always)]
                || push_row(&mut part, row),
            )?;
            cancel.check(width / 4)?;
        }
        found.fetch_add(part.columns.len(), Relaxed);
        Ok(part)
    })?;
    let stored = found.into_inner();
    if stored > most {
        return Ok(None);
    }
    let mut whole = CsrBuffers {
        offsets: memory::with_capacity(height + 1)?,
        columns: memory::with_capacity(stored)?,
        values: memory::with_capacity(stored)?,
    };
    whole.offsets.push(0);
    for part in parts {
        let earlier = whole.columns.len() as i64;
        whole.offsets.extend(part.offsets.iter().map(|end| earlier + end));
        whole.columns.extend(part.columns);
        whole.values.extend(part.values);
    }
    Ok(Some(whole))
}

/// Appends a row's non-zeros, and the offset of its end.
#[inline(always)]
fn push_row<T: Number>(part: &mut CsrBuffers<T>, row: &[T]) -> Result<()> {
    let (runs, rest) = row.as_chunks::<RUN>();
    for (number, run) in runs.iter().enumerate() {
        push_run(part, run, number * RUN)?;
    }
    push_run(part, rest, runs.len() * RUN)?;
    memory::push(&mut part.offsets, part.columns.len() as i64)
}

#[inline(always)]
fn push_run<T: Number>(part: &mut CsrBuffers<T>, run: &[T], first_column: usize) -> Result<()> {
    let mut mask = 0;
    for (at, &value) in run.iter().enumerate() {
        mask |= u64::from(value != T::default()) << at;
    }
    while mask != 0 {
        let at = mask.trailing_zeros() as usize;
        memory::push(&mut part.columns, (first_column + at) as i32)?;
        memory::push(&mut part.values, run[at])?;
        mask &= mask - 1;
    }
    Ok(())
}
