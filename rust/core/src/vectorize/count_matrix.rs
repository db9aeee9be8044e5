//! The counts of a corpus, and their conversion to a CSR matrix.

use super::Weighting;
use super::count_cells::{Cell, CountWriter, with_cells};
use crate::Result;
use crate::parallel::ThreadPool;
use crate::sparse::{CsrBuffers, Float, Number, RowBlocks};

/// Rows of counts that are still in the blocks that threads wrote them to.
pub struct CountMatrix {
    /// Each row is sorted by the numbers in its cells.
    pub(super) rows: RowBlocks<u32>,
    /// The column that each of those numbers stands for, unless they are columns themselves.
    pub(super) columns: Option<Vec<u32>>,
}

impl CountMatrix {
    pub(super) fn new(writers: Vec<CountWriter>) -> Self {
        let rows = RowBlocks::new(writers.into_iter().flat_map(CountWriter::into_blocks));
        Self { rows, columns: None }
    }

    /// With `binary`, every stored value is 1.
    pub fn into_csr<T: Number>(self, pool: &ThreadPool, binary: bool) -> Result<CsrBuffers<T>> {
        self.rows.into_csr(pool, |cells, _, columns, values| {
            with_cells!(cells, columns.len(), unzip(cells, binary, columns, values));
            relabel(columns, self.columns.as_deref());
            Ok(())
        })
    }

    /// Like [`Self::into_csr`], but also weights each row while it is still in the cache.
    pub fn into_weighted_csr<T: Float>(
        self,
        pool: &ThreadPool,
        binary: bool,
        weighting: &Weighting<T>,
    ) -> Result<CsrBuffers<T>> {
        let simd = pool.simd;
        self.rows.into_csr(pool, |cells, lengths, columns, values| {
            simd.run(
                #[inline(always)]
                || {
                    with_cells!(cells, columns.len(), unzip(cells, binary, columns, values));
                    relabel(columns, self.columns.as_deref());
                    weighting.apply(lengths, columns, values)
                },
            )
        })
    }
}

#[inline(always)]
fn relabel(numbers: &mut [u32], columns: Option<&[u32]>) {
    if let Some(columns) = columns {
        numbers.iter_mut().for_each(|number| *number = columns[*number as usize]);
    }
}

#[inline(always)]
pub(super) fn unzip<T: Number>(
    row: &[impl Cell],
    binary: bool,
    columns: &mut [u32],
    values: &mut [T],
) {
    let (row, values) = (&row[..columns.len()], &mut values[..columns.len()]);
    for at in 0..columns.len() {
        let entry = row[at].entry();
        (columns[at], values[at]) = (entry.column, T::from_count(entry.count));
    }
    if binary {
        values.fill(T::from_count(1));
    }
}
