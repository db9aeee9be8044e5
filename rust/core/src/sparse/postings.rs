use super::{Csr, Number};
use crate::parallel::Crew;
use crate::{Error, Result, memory};

/// A matrix by column: for each term, the rows that hold it, in order.
pub struct Postings<T> {
    offsets: Vec<usize>,
    rows: Vec<u32>,
    values: Vec<T>,
    height: usize,
}

impl<T: Number> Postings<T> {
    pub fn new(crew: &Crew, matrix: &Csr<T>) -> Result<Self> {
        if matrix.height() > i32::MAX as usize {
            return Err(Error::invalid(
                "A matrix to be searched can have at most 2,147,483,647 rows.",
            ));
        }
        // While filling, entry `column + 1` is where the column's next posting goes.
        let mut offsets: Vec<usize> = memory::zeroed(matrix.width() + 1)?;
        let mut stored = 0;
        for (offset, count) in offsets[1..].iter_mut().zip(matrix.column_counts(crew)?) {
            *offset = stored;
            stored += count as usize;
        }
        let (mut rows, mut values) = (memory::zeroed(stored)?, memory::zeroed(stored)?);
        let pulse = crew.pulse();
        for row in 0..matrix.height() {
            let (columns, row_values) = matrix.row(row);
            for (&column, &value) in columns.iter().zip(row_values) {
                let next = &mut offsets[column as usize + 1];
                (rows[*next], values[*next]) = (row as u32, value);
                *next += 1;
            }
            pulse.beat(4 * columns.len())?;
        }
        Ok(Self { offsets, rows, values, height: matrix.height() })
    }

    pub fn height(&self) -> usize {
        self.height
    }

    pub fn width(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline(always)]
    pub fn of(&self, column: u32) -> (&[u32], &[T]) {
        let cells = self.offsets[column as usize]..self.offsets[column as usize + 1];
        (&self.rows[cells.clone()], &self.values[cells])
    }
}
