//! The counts of a corpus, and their conversion to a CSR matrix.

use super::Weighting;
use super::count_cells::{Cell, CountWriter, with_cells};
use crate::Result;
use crate::parallel::ThreadPool;
use crate::sparse::{CsrBuffers, Float, Number, RowBlocks};

/// Rows of counts, each sorted by column, that are still in the blocks that threads wrote them to.
pub struct CountMatrix(pub(super) RowBlocks<u32>);

impl CountMatrix {
    pub(super) fn new(writers: Vec<CountWriter>) -> Self {
        Self(RowBlocks::new(writers.into_iter().flat_map(CountWriter::into_blocks)))
    }

    /// With `binary`, every stored value is 1.
    pub fn into_csr<T: Number>(self, pool: &ThreadPool, binary: bool) -> Result<CsrBuffers<T>> {
        self.0.into_csr(pool, |cells, _, columns, values| {
            with_cells!(cells, columns.len(), unzip(cells, binary, columns, values));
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
        self.0.into_csr(pool, |cells, lengths, columns, values| {
            simd.run(
                #[inline(always)]
                || {
                    with_cells!(cells, columns.len(), unzip(cells, binary, columns, values));
                    weighting.apply(lengths, columns, values)
                },
            )
        })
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
