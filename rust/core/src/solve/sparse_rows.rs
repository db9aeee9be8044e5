//! The solvers' own copy of a sparse matrix, and the two operations on a row that they repeat.

use std::ops::Range;

use super::lanes::{LINE, Lanes};
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::simd::{PREFETCH_DISTANCE, prefetch_at};
use crate::sparse::Number;
use crate::{Result, memory};

/// Panels of up to this many bytes stay in the cache well enough without prefetching.
pub const CACHED_BYTES: usize = 3 << 20;
/// When rows are visited in order, a panel's row is prefetched this many cells before its use.
const CELLS_AHEAD: usize = 24;

/// Like CSR, except that there may be gaps between rows, so that threads can write rows whose
/// lengths they do not know beforehand.
pub struct SparseRows<V = f64> {
    pub spans: Vec<Range<usize>>,
    pub columns: Vec<u32>,
    pub values: Vec<V>,
    pub width: usize,
    /// Whether some row may have a column twice.
    pub may_repeat: bool,
}

/// One row's cells. They are in no order.
#[derive(Clone, Copy)]
pub struct Row<'a, V = f64> {
    pub columns: &'a [u32],
    pub values: &'a [V],
}

impl<V> SparseRows<V> {
    pub fn height(&self) -> usize {
        self.spans.len()
    }

    /// The number of cells, counting the gaps. It serves to estimate work.
    pub fn size(&self) -> usize {
        self.columns.len()
    }

    /// The work of a pass over the rows before this one.
    #[inline(always)]
    pub fn work_before(&self, row: usize) -> usize {
        4 * row + self.spans[..row].last().map_or(0, |span| span.end)
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> Row<'_, V> {
        let span = &self.spans[row];
        Row { columns: &self.columns[span.clone()], values: &self.values[span.clone()] }
    }
}

impl SparseRows {
    /// The row's product with a panel, when the rows are visited in order.
    #[inline(always)]
    pub fn dot_in_order<const L: usize>(&self, row: usize, panel: &[Lanes<L>]) -> Lanes<L> {
        let Some(later) = self.later_columns(row, panel) else {
            return self.row(row).dot(|column| panel[column]);
        };
        let mut later = later.iter();
        self.row(row).dot(|column| {
            later.next().inspect(|&&later| Lanes::prefetch(panel, later as usize));
            panel[column]
        })
    }

    /// Adds a multiple of the row to `sums`, when the rows are visited in order.
    #[inline(always)]
    pub fn add_in_order<const L: usize>(
        &self,
        row: usize,
        factor: Lanes<L>,
        sums: &mut [Lanes<L>],
    ) {
        let cells = self.row(row);
        let later = self.later_columns(row, sums).unwrap_or_default().as_chunks::<4>().0;
        let next_cells = cells.columns.len() + 16 * LINE;
        let fetch = |group: usize, sums: &[Lanes<L>]| {
            prefetch_at(cells.columns, 4 * group + next_cells);
            prefetch_at(cells.values, 4 * group + next_cells);
            if let Some(columns) = later.get(group) {
                columns.iter().for_each(|&column| Lanes::prefetch(sums, column as usize));
            }
        };
        cells.add_while(sums, |_| factor, fetch);
    }

    /// The columns to prefetch while the row is visited, if the panel is large. With one lane, the
    /// processor runs far enough ahead by itself.
    #[inline(always)]
    fn later_columns<const L: usize>(&self, row: usize, panel: &[Lanes<L>]) -> Option<&[u32]> {
        if L == 1 || size_of_val(panel) <= CACHED_BYTES {
            return None;
        }
        self.columns.get(self.spans[row].start + CELLS_AHEAD..)
    }

    pub fn transposed(&self, pool: &ThreadPool) -> Result<Self> {
        let cancel = pool.cancellation_check();
        let mut lengths: Vec<usize> = memory::zeroed(self.width)?;
        for row in 0..self.height() {
            let columns = self.row(row).columns;
            columns.iter().for_each(|&column| lengths[column as usize] += 1);
            cancel.check(columns.len())?;
        }
        let mut size = 0;
        let spans = memory::collect(lengths.into_iter().map(|length| {
            size += length;
            size - length..size
        }))?;
        let (mut columns, mut values) = (memory::zeroed(size)?, memory::zeroed(size)?);
        type Task<'a> = &'a mut (dyn FnMut(&CancellationCheck) -> Result<()> + Send);
        let tasks: [Task; 2] = [
            &mut |cancel| self.scatter(&spans, &mut values, |_, at| self.values[at], cancel),
            &mut |cancel| self.scatter(&spans, &mut columns, |row, _| row as u32, cancel),
        ];
        pool.map(pool.threads_for(8 * size), tasks, |task, cancel| task(cancel))?;
        Ok(Self { spans, columns, values, width: self.height(), may_repeat: self.may_repeat })
    }

    /// Writes `item(row, place)` for each cell, in the order of the transposed matrix.
    fn scatter<T>(
        &self,
        spans: &[Range<usize>],
        items: &mut [T],
        item: impl Fn(usize, usize) -> T,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let mut ends = memory::collect(spans.iter().map(|span| span.start))?;
        for (row, span) in self.spans.iter().enumerate() {
            for at in span.clone() {
                if let Some(later) = self.columns.get(at..=at + 2 * PREFETCH_DISTANCE) {
                    prefetch_at(&ends, later[2 * PREFETCH_DISTANCE] as usize);
                    prefetch_at(
                        items,
                        ends.get(later[PREFETCH_DISTANCE] as usize).map_or(0, |&e| e),
                    );
                }
                let end = &mut ends[self.columns[at] as usize];
                items[*end] = item(row, at);
                *end += 1;
            }
            cancel.check(8 * span.len())?;
        }
        Ok(())
    }
}

impl<V: Number> Row<'_, V> {
    /// The work of one [`Self::dot`] or [`Self::add_to`].
    #[inline(always)]
    pub fn work(&self) -> usize {
        4 + 2 * self.columns.len()
    }

    /// The sum of `value * weight(column)` over the cells.
    #[inline(always)]
    pub fn dot<const L: usize>(&self, mut weight: impl FnMut(usize) -> Lanes<L>) -> Lanes<L> {
        // With two sums, an addition need not wait for the one before it.
        let (mut even, mut odd) = (Lanes::ZERO, Lanes::ZERO);
        let ((columns, last_column), (values, last_value)) =
            (self.columns.as_chunks::<2>(), self.values.as_chunks::<2>());
        for (columns, values) in columns.iter().zip(values) {
            even += weight(columns[0] as usize) * values[0].to_f64();
            odd += weight(columns[1] as usize) * values[1].to_f64();
        }
        if let (&[column], &[value]) = (last_column, last_value) {
            even += weight(column as usize) * value.to_f64();
        }
        whole(even + odd)
    }

    /// The sum of the squares of the values.
    #[inline(always)]
    pub fn squared_length(&self) -> f64 {
        let (whole, rest) = self.values.as_chunks::<LINE>();
        let mut sums =
            Lanes::<LINE>::from_fn(|at| rest.get(at).map_or(0.0, |v| v.to_f64().powi(2)));
        for values in whole {
            let values = Lanes::from_fn(|at| values[at].to_f64());
            sums += values * values;
        }
        sums.0.iter().sum()
    }

    /// Adds `value * factor(column)` to each cell's column of `sums`.
    #[inline(always)]
    pub fn add_to<const L: usize>(
        &self,
        sums: &mut [Lanes<L>],
        factor: impl Fn(usize) -> Lanes<L>,
    ) {
        self.add_while(sums, factor, |_, _| ());
    }

    /// Like [`Self::add_to`], while it calls `fetch` before each group of four cells.
    #[inline(always)]
    fn add_while<const L: usize>(
        &self,
        sums: &mut [Lanes<L>],
        factor: impl Fn(usize) -> Lanes<L>,
        fetch: impl Fn(usize, &[Lanes<L>]),
    ) {
        let ((columns, last_columns), (values, last_values)) =
            (self.columns.as_chunks::<4>(), self.values.as_chunks::<4>());
        // Four columns are read before any sum is written, so that their loads overlap.
        for (group, (&columns, &values)) in columns.iter().zip(values).enumerate() {
            fetch(group, sums);
            for at in 0..4 {
                sums[columns[at] as usize] += factor(columns[at] as usize) * values[at].to_f64();
            }
        }
        for (&column, &value) in last_columns.iter().zip(last_values) {
            sums[column as usize] += factor(column as usize) * value.to_f64();
        }
    }

    /// Like [`Self::dot`], while it starts to load what the next two rows will need: it calls `fetch`
    /// on the columns of the first, and loads the cells of the second.
    #[inline(always)]
    pub fn dot_ahead<const L: usize>(
        &self,
        [next, later]: [Self; 2],
        fetch: impl Fn(usize),
        weight: impl Fn(usize) -> Lanes<L>,
    ) -> Lanes<L> {
        let ((columns, last_columns), (values, last_values)) =
            (self.columns.as_chunks::<LINE>(), self.values.as_chunks::<LINE>());
        let (mut even, mut odd) = (Lanes::ZERO, Lanes::ZERO);
        for (step, (columns, values)) in columns.iter().zip(values).enumerate() {
            look_ahead(step, [next, later], &fetch);
            for at in (0..LINE / 2).map(|pair| 2 * pair) {
                even += weight(columns[at] as usize) * values[at].to_f64();
                odd += weight(columns[at + 1] as usize) * values[at + 1].to_f64();
            }
        }
        for step in columns.len()..next.columns.len().max(later.columns.len()).div_ceil(LINE) {
            look_ahead(step, [next, later], &fetch);
        }
        next.columns.as_chunks::<LINE>().1.iter().for_each(|&column| fetch(column as usize));
        whole(even + odd) + Row { columns: last_columns, values: last_values }.dot(weight)
    }
}

/// Does the part of [`Row::dot_ahead`]'s loading that belongs to one cache line of values.
#[inline(always)]
fn look_ahead<V>(step: usize, [next, later]: [Row<V>; 2], fetch: &impl Fn(usize)) {
    if step * LINE < later.columns.len() {
        prefetch_at(later.columns, step * LINE);
        prefetch_at(later.values, step * LINE);
    }
    if let Some(columns) = next.columns.as_chunks::<LINE>().0.get(step) {
        columns.iter().for_each(|&column| fetch(column as usize));
    }
}

/// Makes the compiler store a sum as one array. Otherwise what the caller does with single lanes
/// can lead it to split the sum across registers, inside the loop.
#[inline(always)]
fn whole<const L: usize>(sum: Lanes<L>) -> Lanes<L> {
    if L == 1 { sum } else { std::hint::black_box(sum) }
}
