//! The solvers' own copy of a sparse matrix, and the two operations on a row that they repeat.

use std::ops::Range;

use super::lanes::{CACHE_LINE, Lanes};
use crate::parallel::ThreadPool;
use crate::simd::prefetch_at;
use crate::{Result, memory};

/// The number of values in a cache line.
const STEP: usize = CACHE_LINE / size_of::<f64>();

/// Like CSR, except that there may be gaps between rows, so that threads can write rows whose
/// lengths they do not know beforehand.
pub struct SparseRows {
    pub spans: Vec<Range<usize>>,
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
    pub width: usize,
}

/// One row's cells. They are in no order, and may repeat a column.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub columns: &'a [u32],
    pub values: &'a [f64],
}

impl SparseRows {
    pub fn height(&self) -> usize {
        self.spans.len()
    }

    /// The number of cells, counting the gaps. It serves to estimate work.
    pub fn size(&self) -> usize {
        self.columns.len()
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> Row<'_> {
        let span = &self.spans[row];
        Row { columns: &self.columns[span.clone()], values: &self.values[span.clone()] }
    }

    pub fn transposed(&self, pool: &ThreadPool) -> Result<Self> {
        let cancel = pool.cancellation_check();
        let mut ends: Vec<usize> = memory::zeroed(self.width)?;
        for row in 0..self.height() {
            let columns = self.row(row).columns;
            columns.iter().for_each(|&column| ends[column as usize] += 1);
            cancel.check(columns.len())?;
        }
        let mut size = 0;
        let spans = memory::collect(ends.iter_mut().map(|end| {
            let start = size;
            size += std::mem::replace(end, start);
            start..size
        }))?;
        let (mut columns, mut values) = (memory::zeroed(size)?, memory::zeroed(size)?);
        for row in 0..self.height() {
            let cells = self.row(row);
            for (&column, &value) in cells.columns.iter().zip(cells.values) {
                let end = &mut ends[column as usize];
                (columns[*end], values[*end]) = (row as u32, value);
                *end += 1;
            }
            cancel.check(8 * cells.columns.len())?;
        }
        Ok(Self { spans, columns, values, width: self.height() })
    }
}

impl Row<'_> {
    /// The work of one [`Self::dot`] or [`Self::add_to`].
    #[inline(always)]
    pub fn work(&self) -> usize {
        4 + 2 * self.columns.len()
    }

    /// The sum of `value * weight(column)` over the cells.
    #[inline(always)]
    pub fn dot<const L: usize>(&self, weight: impl Fn(usize) -> Lanes<L>) -> Lanes<L> {
        // With two sums, an addition need not wait for the one before it.
        let (mut even, mut odd) = (Lanes::ZERO, Lanes::ZERO);
        let ((columns, last_column), (values, last_value)) =
            (self.columns.as_chunks::<2>(), self.values.as_chunks::<2>());
        for (columns, values) in columns.iter().zip(values) {
            even += weight(columns[0] as usize) * values[0];
            odd += weight(columns[1] as usize) * values[1];
        }
        if let (&[column], &[value]) = (last_column, last_value) {
            even += weight(column as usize) * value;
        }
        even + odd
    }

    /// Adds `value * factor(column)` to each cell's column of `sums`.
    #[inline(always)]
    pub fn add_to<const L: usize>(
        &self,
        sums: &mut [Lanes<L>],
        factor: impl Fn(usize) -> Lanes<L>,
    ) {
        for (&column, &value) in self.columns.iter().zip(self.values) {
            sums[column as usize] += factor(column as usize) * value;
        }
    }

    /// Like [`Self::dot`], while it starts to load what the next two rows will need: it calls `fetch`
    /// on the columns of the first, and loads the cells of the second.
    #[inline(always)]
    pub fn dot_ahead<const L: usize>(
        &self,
        [next, later]: [Row; 2],
        fetch: impl Fn(usize),
        weight: impl Fn(usize) -> Lanes<L>,
    ) -> Lanes<L> {
        let ((columns, last_columns), (values, last_values)) =
            (self.columns.as_chunks::<STEP>(), self.values.as_chunks::<STEP>());
        let (mut even, mut odd) = (Lanes::ZERO, Lanes::ZERO);
        for (step, (columns, values)) in columns.iter().zip(values).enumerate() {
            look_ahead(step, [next, later], &fetch);
            for at in (0..STEP / 2).map(|pair| 2 * pair) {
                even += weight(columns[at] as usize) * values[at];
                odd += weight(columns[at + 1] as usize) * values[at + 1];
            }
        }
        for step in columns.len()..next.columns.len().max(later.columns.len()).div_ceil(STEP) {
            look_ahead(step, [next, later], &fetch);
        }
        next.columns.as_chunks::<STEP>().1.iter().for_each(|&column| fetch(column as usize));
        even + odd + Row { columns: last_columns, values: last_values }.dot(weight)
    }
}

/// Does the part of [`Row::dot_ahead`]'s loading that belongs to one cache line of values.
#[inline(always)]
fn look_ahead(step: usize, [next, later]: [Row; 2], fetch: &impl Fn(usize)) {
    if step * STEP < later.columns.len() {
        prefetch_at(later.columns, step * STEP);
        prefetch_at(later.values, step * STEP);
    }
    if let Some(columns) = next.columns.as_chunks::<STEP>().0.get(step) {
        columns.iter().for_each(|&column| fetch(column as usize));
    }
}
