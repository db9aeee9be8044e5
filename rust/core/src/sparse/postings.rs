//! The inverted index of a matrix.

use super::{Csr, Number};
use crate::parallel::ThreadPool;
use crate::{Result, memory};

/// A matrix by column: for each term, the rows that hold it, in order.
pub struct Postings<T> {
    offsets: Vec<usize>,
    rows: Vec<u32>,
    values: Vec<T>,
}

/// Returns offsets for filling lists of these lengths. Entry `list + 1` is where that list's next
/// item goes, and the caller increments it. Once all lists are full, these are ordinary CSR
/// offsets.
pub fn filling_offsets(lengths: &[u64]) -> Result<Vec<usize>> {
    let mut offsets: Vec<usize> = memory::zeroed(lengths.len() + 1)?;
    let mut stored = 0;
    for (offset, &len) in offsets[1..].iter_mut().zip(lengths) {
        *offset = stored;
        stored += len as usize;
    }
    Ok(offsets)
}

impl<T: Number> Postings<T> {
    /// `frequencies` are the matrix's column counts.
    pub fn new(pool: &ThreadPool, matrix: &Csr<T>, frequencies: &[u64]) -> Result<Self> {
        let (mut offsets, stored) = (filling_offsets(frequencies)?, matrix.columns().len());
        let (mut rows, mut values) = (memory::zeroed(stored)?, memory::zeroed(stored)?);
        let cancel = pool.cancellation_check();
        for row in 0..matrix.height() {
            let (columns, row_values) = matrix.row(row);
            for (&column, &value) in columns.iter().zip(row_values) {
                let next = &mut offsets[column as usize + 1];
                (rows[*next], values[*next]) = (row as u32, value);
                *next += 1;
            }
            cancel.check(4 * columns.len())?;
        }
        Ok(Self { offsets, rows, values })
    }

    #[inline(always)]
    pub fn of(&self, column: u32) -> (&[u32], &[T]) {
        let cells = self.offsets[column as usize]..self.offsets[column as usize + 1];
        (&self.rows[cells.clone()], &self.values[cells])
    }
}
