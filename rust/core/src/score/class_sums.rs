//! Adding up the rows of each class. One thread sums a whole class in row order, so the result does
//! not depend on the number of threads.

use crate::memory::{self, Scratch};
use crate::parallel::{CancellationCheck, Padded, ThreadPool, per_thread};
use crate::simd::prefetch;
use crate::sparse::{Csr, CsrBuffers, Number, RowBlocks, RowWriter};
use crate::{Error, Result};

/// Room for the columns and the values of a row that has to be made.
pub type RowBuffers<T> = (Scratch<u32>, Scratch<T>);

/// Sparse rows that can be read in any order.
pub trait RowSource: Sync {
    type Value: Number;

    /// The numbers of rows, of columns and, roughly, of stored cells.
    fn size(&self) -> (usize, usize, usize);
    fn prefetch_row(&self, row: usize);
    fn read_row<'a>(
        &'a self,
        row: usize,
        buffers: &'a mut RowBuffers<Self::Value>,
    ) -> Result<(&'a [u32], &'a [Self::Value])>;
}

impl<T: Number> RowSource for Csr<'_, T> {
    type Value = T;

    fn size(&self) -> (usize, usize, usize) {
        (self.height(), self.width(), self.columns().len())
    }

    fn prefetch_row(&self, row: usize) {
        let (columns, values) = self.row(row);
        columns.iter().step_by(16).take(16).for_each(prefetch);
        values.iter().step_by(8).take(32).for_each(prefetch);
    }

    fn read_row<'a>(&'a self, row: usize, _: &mut RowBuffers<T>) -> Result<(&'a [u32], &'a [T])> {
        Ok(self.row(row))
    }
}

/// Rows with a class each, and perhaps a weight.
pub struct LabelledRows<'a, R> {
    matrix: R,
    weights: Option<&'a [f64]>,
    /// The rows of each class.
    members: Vec<Vec<usize>>,
}

impl<'a, R: RowSource> LabelledRows<'a, R> {
    pub fn new(
        matrix: R,
        classes: &[i64],
        class_count: usize,
        weights: Option<&'a [f64]>,
    ) -> Result<Self> {
        if classes.len() != matrix.size().0
            || weights.is_some_and(|weights| weights.len() != classes.len())
            || classes.iter().any(|&class| class as usize >= class_count)
        {
            return Err(Error::invalid("The classes or the weights do not fit the rows."));
        }
        let mut members = memory::filled(class_count, Vec::new())?;
        for (row, &class) in classes.iter().enumerate() {
            memory::push(&mut members[class as usize], row)?;
        }
        Ok(Self { matrix, weights, members })
    }

    /// Returns a row-major matrix of sums, with one row for each class.
    pub fn dense_sums(&self, pool: &ThreadPool) -> Result<Vec<f64>> {
        let width = self.matrix.size().1;
        let size = width.checked_mul(self.members.len()).ok_or(Error::OutOfMemory)?;
        let mut sums = memory::zeroed(size)?;
        let tasks = sums.chunks_mut(width.max(1)).enumerate();
        pool.map(self.threads(pool), tasks, |(class, sums), cancel| {
            self.each_cell(class, cancel, |column, value| sums[column] += value)
        })?;
        Ok(sums)
    }

    /// Returns a sorted sparse row for each class, which stores every column that any of its rows
    /// stores.
    pub fn sparse_sums(&self, pool: &ThreadPool) -> Result<CsrBuffers<f64>> {
        let width = self.matrix.size().1;
        let mut states = per_thread(self.threads(pool), || {
            let (sums, is_present) = (memory::zeroed(width)?, memory::zeroed(width.div_ceil(64))?);
            Ok(SparseAccumulator {
                sums,
                is_present,
                row: Scratch::default(),
                rows: RowWriter::default(),
            })
        })?;
        pool.run(&mut states, 0..self.members.len(), |Padded(accumulator), class, cancel| {
            self.each_cell(class, cancel, |column, value| {
                accumulator.sums[column] += value;
                accumulator.is_present[column / 64] |= 1 << (column % 64);
            })?;
            accumulator.finish_row(class)
        })?;
        let rows = RowBlocks::new(
            states.into_iter().flat_map(|Padded(accumulator)| accumulator.rows.blocks),
        );
        rows.into_csr(pool, |cells, _, columns, values| {
            for ((&cell, column), value) in cells.iter().zip(columns).zip(values) {
                (*column, *value) = cell;
            }
            Ok(())
        })
    }

    fn threads(&self, pool: &ThreadPool) -> usize {
        pool.threads_for(2 * self.matrix.size().2).min(self.members.len().max(1))
    }

    #[inline(always)]
    fn each_cell(
        &self,
        class: usize,
        cancel: &CancellationCheck,
        mut add: impl FnMut(usize, f64),
    ) -> Result<()> {
        let (rows, mut buffers) = (&self.members[class], RowBuffers::default());
        for (at, &row) in rows.iter().enumerate() {
            // A class's rows are scattered, so the processor cannot see the next one coming.
            rows.get(at + 1).inspect(|&&next| self.matrix.prefetch_row(next));
            let (columns, values) = self.matrix.read_row(row, &mut buffers)?;
            let weight = self.weights.map_or(1.0, |weights| weights[row]);
            for (&column, value) in columns.iter().zip(values) {
                add(column as usize, value.to_f64() * weight);
            }
            cancel.check(columns.len())?;
        }
        Ok(())
    }
}

/// One thread's sums for its current class, and the rows that it has finished.
struct SparseAccumulator {
    sums: Vec<f64>,
    /// A bit for each column, set once the current class has a cell there.
    is_present: Vec<u64>,
    row: Scratch<(u32, f64)>,
    rows: RowWriter<(u32, f64)>,
}

impl SparseAccumulator {
    fn finish_row(&mut self, class: usize) -> Result<()> {
        self.row.clear();
        for (group, bits) in self.is_present.iter_mut().enumerate() {
            while *bits != 0 {
                let column = group * 64 + bits.trailing_zeros() as usize;
                self.row.push((column as u32, std::mem::take(&mut self.sums[column])))?;
                *bits &= *bits - 1;
            }
        }
        self.rows.push(class, &self.row)
    }
}

#[cfg(test)]
mod tests;
