//! Matrices in compressed sparse row (CSR) form. SciPy accepts arrays that do not fit together, so
//! a view can be made only by checking them.

use std::ops::{Deref, Range};

use crate::parallel::ThreadPool;
use crate::simd::{Simd, prefetch};
use crate::{Error, Result, memory};

/// The positions of a matrix's stored cells, without their values. Rows may be unsorted and may
/// repeat a column.
#[derive(Clone, Copy)]
pub struct Structure<'a> {
    offsets: &'a [i64],
    columns: &'a [u32],
    width: usize,
}

impl<'a> Structure<'a> {
    pub fn new(offsets: &'a [i64], columns: &'a [i32], width: usize, simd: Simd) -> Result<Self> {
        let malformed = |cause: String| {
            Err(Error::invalid(format!("The sparse matrix is malformed: {cause}.")))
        };
        let (Some(0), Some(&stored)) = (offsets.first(), offsets.last()) else {
            return malformed("indptr does not start at 0".into());
        };
        if let Some(row) = offsets.windows(2).position(|pair| pair[0] > pair[1]) {
            return malformed(format!("indptr decreases at row {row}"));
        }
        let Some(columns) = bytemuck::cast_slice::<_, u32>(columns).get(..stored as usize) else {
            return malformed(format!(
                "indptr ends at {stored}, but there are {} indices",
                columns.len()
            ));
        };
        let is_outside = |column: u32| column as usize >= width.min(1 << 31);
        let largest = simd.run(
            #[inline(always)]
            || columns.iter().fold(0, |largest, &column| column.max(largest)),
        );
        if is_outside(largest)
            && let Some(at) = columns.iter().position(|&column| is_outside(column))
        {
            let (row, column) =
                (offsets.partition_point(|&offset| offset <= at as i64) - 1, columns[at] as i32);
            return malformed(format!(
                "row {row} has the index {column}, but there are {width} columns"
            ));
        }
        Ok(Self { offsets, columns, width })
    }

    pub fn height(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The column of every stored cell.
    pub fn columns(&self) -> &'a [u32] {
        self.columns
    }

    /// The columns of a row's cells and of all later ones.
    #[inline(always)]
    pub fn columns_from(&self, row: usize) -> &'a [u32] {
        &self.columns[self.offsets[row] as usize..]
    }

    /// Returns the range that the cells of `rows` take up among all stored cells.
    #[inline(always)]
    pub fn cells(&self, rows: Range<usize>) -> Range<usize> {
        self.offsets[rows.start] as usize..self.offsets[rows.end] as usize
    }

    #[inline(always)]
    pub fn prefetch_offset(&self, row: usize) {
        prefetch(&self.offsets[row]);
    }

    /// Whether every row is sorted and has each column once.
    pub fn is_canonical(&self) -> bool {
        (0..self.height()).all(|row| {
            let pairs = self.columns[self.cells(row..row + 1)].windows(2);
            pairs.fold(true, |rises, pair| rises & (pair[0] < pair[1]))
        })
    }

    /// Splits the rows into tasks as [`ThreadPool::ranges`] does, given the work for each cell and
    /// for each row.
    pub fn ranges(
        &self,
        pool: &ThreadPool,
        per_cell: usize,
        per_row: usize,
    ) -> (Vec<Range<usize>>, usize) {
        pool.ranges(self.height(), |row| {
            (self.offsets[row] as usize)
                .saturating_mul(per_cell)
                .saturating_add(row.saturating_mul(per_row))
        })
    }

    /// The number of stored cells in each column.
    pub fn column_counts(&self, pool: &ThreadPool) -> Result<Vec<u64>> {
        let (mut counts, cancel) = (memory::zeroed::<u64>(self.width)?, pool.cancellation_check());
        for columns in self.columns.chunks(1 << 16) {
            columns.iter().for_each(|&column| counts[column as usize] += 1);
            cancel.check(columns.len())?;
        }
        Ok(counts)
    }
}

#[derive(Clone, Copy)]
pub struct Csr<'a, T> {
    structure: Structure<'a>,
    values: &'a [T],
}

impl<'a, T> Csr<'a, T> {
    pub fn new(structure: Structure<'a>, values: &'a [T]) -> Result<Self> {
        let values = values.get(..structure.columns.len());
        let too_few =
            || Error::invalid("The sparse matrix is malformed: it has fewer values than indices.");
        Ok(Self { structure, values: values.ok_or_else(too_few)? })
    }

    pub fn to_buffers(&self) -> Result<CsrBuffers<T>>
    where
        T: Copy,
    {
        Ok(CsrBuffers {
            offsets: memory::collect(self.offsets.iter().copied())?,
            columns: memory::collect(self.columns.iter().map(|&column| column as i32))?,
            values: memory::collect(self.values.iter().copied())?,
        })
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> (&'a [u32], &'a [T]) {
        let cells = self.cells(row..row + 1);
        (&self.structure.columns[cells.clone()], &self.values[cells])
    }
}

impl<'a, T> Deref for Csr<'a, T> {
    type Target = Structure<'a>;

    fn deref(&self) -> &Structure<'a> {
        &self.structure
    }
}

/// A private copy of a matrix. Nobody else can change it, so it never needs checking again.
pub struct OwnedCsr<T> {
    buffers: CsrBuffers<T>,
    width: usize,
}

impl<T: Copy> OwnedCsr<T> {
    pub fn new(matrix: &Csr<T>) -> Result<Self> {
        Ok(Self { buffers: matrix.to_buffers()?, width: matrix.width })
    }

    /// The buffers must be well formed, with every column below `width`.
    pub(crate) fn of(buffers: CsrBuffers<T>, width: usize) -> Self {
        Self { buffers, width }
    }

    pub fn view(&self) -> Csr<'_, T> {
        let CsrBuffers { offsets, columns, values } = &self.buffers;
        Csr {
            structure: Structure {
                offsets,
                columns: bytemuck::cast_slice(columns),
                width: self.width,
            },
            values,
        }
    }
}

/// The three arrays of a CSR matrix, in the types that the host takes over without a copy.
#[derive(Clone)]
pub struct CsrBuffers<T> {
    pub offsets: Vec<i64>,
    pub columns: Vec<i32>,
    pub values: Vec<T>,
}

impl<T: Copy> CsrBuffers<T> {
    pub(crate) fn empty() -> Self {
        Self { offsets: vec![0], columns: Vec::new(), values: Vec::new() }
    }

    /// Appends these cells, and ends the row.
    pub(crate) fn push_row(&mut self, columns: &[u32], values: &[T]) -> Result<()> {
        memory::extend(&mut self.columns, bytemuck::cast_slice(columns))?;
        memory::extend(&mut self.values, values)?;
        memory::push(&mut self.offsets, self.values.len() as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_each_fault() {
        let fault = |offsets: &[i64], columns: &[i32]| {
            Structure::new(offsets, columns, 3, Simd::best())
                .err()
                .map(|error| error.to_string())
                .unwrap_or_default()
        };
        assert_eq!(fault(&[0, 1, 1, 2], &[2, 0, 99]), "");
        assert!(fault(&[], &[]).contains("start at 0"));
        assert!(fault(&[0, 2, 1], &[0, 1]).contains("decreases at row 1"));
        assert!(fault(&[0, 3], &[0, 1]).contains("ends at 3"));
        assert!(fault(&[0, 0, 1, 2], &[3, 0]).contains("row 1 has the index 3"));
        assert!(fault(&[0, 1], &[-1]).contains("row 0 has the index -1"));
    }
}
