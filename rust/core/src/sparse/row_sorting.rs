//! Sorting the rows of a matrix by column.

use super::{Csr, CsrBuffers, Number};
use crate::Result;
use crate::memory::{self, Scratch};
use crate::parallel::ThreadPool;
use crate::simd::{SORT_GROUP, Simd};

impl<T: Number> Csr<'_, T> {
    /// A copy of the matrix in `f64` with sorted rows. Cells of one column keep their order.
    pub fn sorted_as_doubles(&self, pool: &ThreadPool) -> Result<CsrBuffers<f64>> {
        let stored = self.columns().len();
        let (mut columns, mut values) = (pool.zeroed::<i32>(stored)?, pool.zeroed::<f64>(stored)?);
        let ((ranges, threads), simd) = (self.ranges(pool, 8, 10), pool.simd);
        let lengths = || ranges.iter().map(|rows| self.cells(rows.clone()).len());
        let pieces =
            memory::split(&mut columns, lengths()).zip(memory::split(&mut values, lengths()));
        pool.map(
            threads,
            ranges.iter().cloned().zip(pieces),
            |(rows, (columns, values)), cancel| {
                let (mut places, mut cells) = (Scratch::default(), columns.iter_mut().zip(values));
                for (row_columns, row_values) in rows.map(|row| self.row(row)) {
                    let places = sorted_places(row_columns, self.width(), &mut places, simd)?;
                    for (&at, (column, value)) in places.iter().zip(&mut cells) {
                        *column = row_columns[at as usize] as i32;
                        *value = row_values[at as usize].to_f64();
                    }
                    cancel.check(8 * places.len())?;
                }
                Ok(())
            },
        )?;
        let offsets = (0..self.height() + 1).map(|row| self.cells(0..row).end as i64);
        Ok(CsrBuffers { offsets: memory::collect(offsets)?, columns, values })
    }
}

/// The places in a row, in the order of their columns, which are all below `width`.
fn sorted_places<'a>(
    columns: &[u32],
    width: usize,
    buffer: &'a mut Scratch<u32>,
    simd: Simd,
) -> Result<&'a [u32]> {
    let (len, place_bits) = (columns.len(), (width.max(1) as u32).leading_zeros());
    let keys = buffer.reset(len.next_multiple_of(SORT_GROUP))?;
    if len <= 1 << place_bits {
        // Each place is packed into the bits below its column, so that plain `u32`s are sorted.
        for ((key, &column), at) in keys.iter_mut().zip(columns).zip(0..) {
            *key = column << place_bits | at;
        }
        simd.sort(keys, len);
        keys.iter_mut().for_each(|key| *key &= (1 << place_bits) - 1);
    } else {
        keys.iter_mut().zip(0..).for_each(|(key, at)| *key = at);
        keys[..len].sort_unstable_by_key(|&at| (columns[at as usize], at));
    }
    Ok(&keys[..len])
}
