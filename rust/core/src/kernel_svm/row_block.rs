//! Dot products between one row and a block of rows, one in each SIMD lane.
//!
//! The block is stored densely for the terms that its rows have. The one row's other terms are
//! filtered out first, and its products with the whole block then build up in registers.

use bytemuck::{Pod, Zeroable};

use crate::solve::Lanes;
use crate::sparse::Csr;
use crate::{Result, bits, memory};

/// The number of rows in a block.
pub(super) const BLOCK: usize = 32;

/// One term's value in each row of a block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f64; BLOCK]);

pub(super) struct RowBlock {
    /// For each column, the index of its values in `lines`, or 0 if no row has the term.
    line_of: Vec<u32>,
    lines: Vec<Line>,
    columns: Vec<u32>,
}

impl RowBlock {
    pub fn new(width: usize) -> Result<Self> {
        let (line_of, lines) = (memory::zeroed(width)?, vec![Line::zeroed()]);
        Ok(Self { line_of, lines, columns: Vec::new() })
    }

    /// Replaces the rows with at most [`BLOCK`] others.
    pub fn load(&mut self, matrix: &Csr<f64>, chosen: impl Iterator<Item = usize>) -> Result<()> {
        self.columns.drain(..).for_each(|column| self.line_of[column as usize] = 0);
        self.lines.truncate(1);
        for (lane, row) in chosen.enumerate() {
            let (columns, values) = matrix.row(row);
            for (&column, &value) in columns.iter().zip(values) {
                let line = &mut self.line_of[column as usize];
                if *line == 0 {
                    *line = self.lines.len() as u32;
                    memory::push(&mut self.lines, Line::zeroed())?;
                    memory::push(&mut self.columns, column)?;
                }
                self.lines[*line as usize].0[lane] = value;
            }
        }
        Ok(())
    }

    /// The dot product of each lane with one row.
    #[inline(always)]
    pub fn products(&self, (columns, values): (&[u32], &[f64])) -> Lanes<BLOCK> {
        let mut sums = [0.0; BLOCK];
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
                let (Line(weights), value) = (&lines[places[at] as usize], values[at]);
                sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight * value);
            }
        }
        Lanes(sums)
    }
}
