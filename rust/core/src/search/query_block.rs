//! The kernel that compares each row with a block of queries at once, one in each SIMD lane.
//!
//! The block is stored densely for the terms that its queries have. A row's other terms are
//! filtered out first, and its dot products with the whole block then build up in registers.
//!
//! The products are added in the order of the row that is not in the block. Unless both sides are
//! sorted, that must be the query's, so a *sweep* puts the rows in the blocks instead.

use bytemuck::{Pod, Zeroable};

use super::measure::{Measure, Pairs};
use super::top_k::TopK;
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::sparse::{Csr, Float};
use crate::{Result, bits, memory};

/// One value for each query of a block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Line([u8; 256]);

pub(crate) const fn lanes<T>() -> usize {
    size_of::<Line>() / size_of::<T>()
}

/// The most queries in one sweep. Each sweep loads every block again.
pub(super) const SWEEP: usize = 2048;

/// Splits `count` queries evenly into sweeps. Returns their size, and the threads to use.
pub(super) fn shares(pool: &ThreadPool, count: usize, cost: usize) -> (usize, usize) {
    let threads = pool.threads_for(cost).min(count);
    (count.div_ceil(count.div_ceil(SWEEP).next_multiple_of(threads)), threads)
}

impl Line {
    #[inline(always)]
    pub fn values<T: Float>(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }

    #[inline(always)]
    pub fn values_mut<T: Float>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

pub(crate) struct QueryBlock {
    /// For each column, the index of its weights in `lines`, or 0 if no query has the term.
    line_of: Vec<u32>,
    lines: Vec<Line>,
    columns: Vec<u32>,
}

impl QueryBlock {
    pub fn new(width: usize) -> Result<Self> {
        Ok(Self {
            line_of: memory::zeroed(width)?,
            lines: vec![Line::zeroed()],
            columns: Vec::new(),
        })
    }

    /// Replaces the queries with at most [`lanes`] others.
    pub fn load<T: Float>(
        &mut self,
        queries: &Csr<T>,
        chosen: impl Iterator<Item = usize>,
    ) -> Result<()> {
        self.columns.drain(..).for_each(|column| self.line_of[column as usize] = 0);
        self.lines.truncate(1);
        for (lane, query) in chosen.enumerate() {
            let (columns, values) = queries.row(query);
            for (&column, &value) in columns.iter().zip(values) {
                let line = &mut self.line_of[column as usize];
                if *line == 0 {
                    *line = self.lines.len() as u32;
                    memory::push(&mut self.lines, Line::zeroed())?;
                    memory::push(&mut self.columns, column)?;
                }
                self.lines[*line as usize].values_mut()[lane] = value;
            }
        }
        Ok(())
    }

    /// The dot product of each lane with one row.
    #[inline(always)]
    pub fn products<T: Float>(&self, (columns, values): (&[u32], &[T])) -> Line {
        let mut sums = Line::zeroed();
        let (line_of, lines, mut places) = (&self.line_of[..], &self.lines[..], [0; bits::GROUP]);
        for (columns, values) in columns.chunks(bits::GROUP).zip(values.chunks(bits::GROUP)) {
            // No lookup waits for the one before it, as it would if the found ones were packed.
            for (place, &column) in places.iter_mut().zip(columns) {
                *place = line_of[column as usize];
            }
            let mut are_shared = [0; bits::GROUP];
            are_shared.iter_mut().zip(places).for_each(|(flag, place)| *flag = (place != 0).into());
            let in_chunk = u64::MAX >> (bits::GROUP - columns.len());
            for at in bits::ones(bits::mask(&are_shared) & in_chunk) {
                let (weights, value) = (lines[places[at] as usize].values::<T>(), values[at]);
                for (sum, &weight) in sums.values_mut::<T>().iter_mut().zip(weights) {
                    *sum += weight * value;
                }
            }
        }
        sums
    }

    /// Loads each block of `rows` in turn. For each of the `chosen` queries, it gives `take` the
    /// query's place among them, the block's first row, and their scores.
    #[inline(always)]
    pub(super) fn sweep<T: Float>(
        &mut self,
        measure: Measure,
        (queries, chosen): (&Csr<T>, &[u32]),
        rows: &Csr<T>,
        cancel: &CancellationCheck,
        mut take: impl FnMut(usize, usize, &mut [T]) -> Result<()>,
    ) -> Result<()> {
        for first_row in (0..rows.height()).step_by(lanes::<T>()) {
            let loaded = first_row..rows.height().min(first_row + lanes::<T>());
            self.load(rows, loaded.clone())?;
            cancel.check(4 * rows.cells(loaded.clone()).len())?;
            for (at, &query) in chosen.iter().enumerate() {
                let (query, terms) = (query as usize, queries.row(query as usize));
                let mut line = self.products(terms);
                let scores = line.values_mut::<T>();
                measure.score(Pairs::Along { query, first_row }, scores);
                // A length that is known when compiling saves the loops in `take` their tails.
                if loaded.len() == lanes::<T>() {
                    take(at, first_row, scores)?;
                } else {
                    take(at, first_row, &mut scores[..loaded.len()])?;
                }
                cancel.check(2 * terms.0.len() + 10)?;
            }
        }
        Ok(())
    }

    /// Offers every row that could be a match to each query's collector in `bests`.
    #[inline(always)]
    pub(super) fn search<T: Float>(
        &self,
        measure: Measure,
        chosen: &[u32],
        rows: &Csr<T>,
        bests: &mut [TopK<T>],
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let (takes_zero, mut floors) = (measure.is_distance(), Line::zeroed());
        // An unused lane gets a floor of NaN, which no score can reach.
        floors.values_mut().fill(T::from_f64(f64::NAN));
        for (floor, best) in floors.values_mut().iter_mut().zip(&*bests) {
            *floor = best.floor();
        }
        for row in 0..rows.height() {
            let mut scores = self.products(rows.row(row));
            measure.score(Pairs::Across { queries: chosen, row }, scores.values_mut::<T>());
            let pairs = scores.values::<T>().iter().zip(floors.values::<T>());
            let mut lanes = (0..).zip(pairs).fold(0_u64, |lanes, (lane, (&score, &floor))| {
                lanes | u64::from(TopK::may_take(takes_zero, floor, score)) << lane
            });
            while lanes != 0 {
                let lane = lanes.trailing_zeros() as usize;
                bests[lane].offer(row as u32, scores.values()[lane])?;
                floors.values_mut()[lane] = bests[lane].floor_for_later_rows();
                lanes &= lanes - 1;
            }
            cancel.check(2 * rows.cells(row..row + 1).len() + 10)?;
        }
        Ok(())
    }
}
