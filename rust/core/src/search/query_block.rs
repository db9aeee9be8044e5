//! The kernel that compares each row with a block of queries at once, one in each SIMD lane.
//!
//! The block is stored densely for the terms that its queries have. A row's other terms are
//! filtered out first, and its dot products with the whole block then build up in registers.

use bytemuck::{Pod, Zeroable};

use super::measure::{Measure, Pairs};
use super::top_k::TopK;
use crate::parallel::CancellationCheck;
use crate::sparse::{Csr, Float};
use crate::{Result, bits, memory};

/// One value for each query of a block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Line([u8; 256]);

pub(super) const fn lanes<T>() -> usize {
    size_of::<Line>() / size_of::<T>()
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

pub(super) struct QueryBlock {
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
    pub fn load<T: Float>(&mut self, queries: &Csr<T>, chosen: &[u32]) -> Result<()> {
        self.columns.drain(..).for_each(|column| self.line_of[column as usize] = 0);
        self.lines.truncate(1);
        for (lane, &query) in chosen.iter().enumerate() {
            let (columns, values) = queries.row(query as usize);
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

    /// The score of each of the `chosen` queries with one row.
    #[inline(always)]
    pub fn scores<T: Float>(
        &self,
        measure: Measure,
        chosen: &[u32],
        rows: &Csr<T>,
        row: usize,
    ) -> Line {
        let (columns, values) = rows.row(row);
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
        let mut scores = sums;
        measure.score(Pairs::Across { queries: chosen, row }, scores.values_mut::<T>());
        scores
    }

    /// Offers every row that could be a match to each query's collector in `bests`.
    #[inline(always)]
    pub fn search<T: Float>(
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
            let scores = self.scores(measure, chosen, rows, row);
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
