//! Adding rows up by class. A class belongs to one thread, which keeps its sums in row order.

use crate::memory::{self, Scratch};
use crate::parallel::{Crew, Padded, Pulse, per_thread};
use crate::simd::prefetch;
use crate::sparse::{Csr, CsrBuffers, Number, RowWriter, Rows};
use crate::{Error, Result};

/// Rows with a class each, and perhaps a weight.
pub struct Labelled<'a, T> {
    matrix: Csr<'a, T>,
    weights: Option<&'a [f64]>,
    /// The rows of each class.
    members: Vec<Vec<usize>>,
}

impl<'a, T: Number> Labelled<'a, T> {
    pub fn new(
        matrix: Csr<'a, T>,
        classes: &[i64],
        class_count: usize,
        weights: Option<&'a [f64]>,
    ) -> Result<Self> {
        if classes.len() != matrix.height()
            || weights.is_some_and(|weights| weights.len() != matrix.height())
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

    /// The sums of each class, one after another.
    pub fn dense_sums(&self, crew: &Crew) -> Result<Vec<f64>> {
        let width = self.matrix.width();
        let size = width.checked_mul(self.members.len()).ok_or(Error::OutOfMemory)?;
        let mut sums = memory::zeroed(size)?;
        let tasks = sums.chunks_mut(width.max(1)).enumerate();
        crew.map(self.threads(crew), tasks, |(class, sums), pulse| {
            self.each_cell(class, pulse, |column, value| sums[column] += value)
        })?;
        Ok(sums)
    }

    /// A sorted row for each class, with the columns that any of its rows has.
    pub fn sparse_sums(&self, crew: &Crew) -> Result<CsrBuffers<f64>> {
        let width = self.matrix.width();
        let mut states = per_thread(self.threads(crew), || {
            let (sums, met) = (memory::zeroed(width)?, memory::zeroed(width.div_ceil(64))?);
            Ok(Tally { sums, met, row: Scratch::default(), rows: RowWriter::default() })
        })?;
        crew.run(&mut states, 0..self.members.len(), |Padded(tally), class, pulse| {
            self.each_cell(class, pulse, |column, value| {
                tally.sums[column] += value;
                tally.met[column / 64] |= 1 << (column % 64);
            })?;
            tally.finish_row(class)
        })?;
        let rows = Rows::new(states.into_iter().flat_map(|Padded(tally)| tally.rows.blocks));
        rows.into_csr(crew, |cells, _, columns, values| {
            for ((&cell, column), value) in cells.iter().zip(columns).zip(values) {
                (*column, *value) = cell;
            }
            Ok(())
        })
    }

    fn threads(&self, crew: &Crew) -> usize {
        crew.threads_for(2 * self.matrix.columns().len()).min(self.members.len().max(1))
    }

    #[inline(always)]
    fn each_cell(
        &self,
        class: usize,
        pulse: &Pulse,
        mut add: impl FnMut(usize, f64),
    ) -> Result<()> {
        let rows = &self.members[class];
        for (at, &row) in rows.iter().enumerate() {
            // A class's rows are scattered, so the processor cannot see the next one coming.
            if let Some((columns, values)) = rows.get(at + 1).map(|&next| self.matrix.row(next)) {
                columns.iter().step_by(16).take(16).for_each(prefetch);
                values.iter().step_by(8).take(32).for_each(prefetch);
            }
            let (columns, values) = self.matrix.row(row);
            let weight = self.weights.map_or(1.0, |weights| weights[row]);
            for (&column, value) in columns.iter().zip(values) {
                add(column as usize, value.to_f64() * weight);
            }
            pulse.beat(columns.len())?;
        }
        Ok(())
    }
}

/// One thread's sums for the class in hand, and its finished rows.
struct Tally {
    sums: Vec<f64>,
    /// A bit for each column.
    met: Vec<u64>,
    row: Scratch<(u32, f64)>,
    rows: RowWriter<(u32, f64)>,
}

impl Tally {
    fn finish_row(&mut self, class: usize) -> Result<()> {
        self.row.clear();
        for (group, bits) in self.met.iter_mut().enumerate() {
            while *bits != 0 {
                let column = group * 64 + bits.trailing_zeros() as usize;
                self.row.push((column as u32, std::mem::take(&mut self.sums[column])))?;
                *bits &= *bits - 1;
            }
        }
        self.rows.push(class, &self.row)
    }
}
