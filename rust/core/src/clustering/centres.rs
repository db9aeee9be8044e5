//! The centres of k-means. A centre of texts has few of the terms, so only those are worked on.

use std::mem::take;
use std::ops::Range;

use crate::bits::{GROUP, mask, ones};
use crate::parallel::{ThreadPool, per_thread};
use crate::simd::prefetch_at;
use crate::sparse::Float;
use crate::{Error, Result, memory};

/// The cells of the table that one task rewrites, which fit in a core's own cache.
const TILE: usize = 1 << 15;
/// NumPy's `einsum` adds up squares in vectors of this many bytes.
const VECTOR_BYTES: usize = 16;
/// It takes this many vectors at a time, the last one first.
const UNROLLED: usize = 4;

/// A centre's non-zero cells in the order of their columns, and its squared norm.
#[derive(Clone, Default)]
pub struct Centre<T> {
    cells: Vec<(u32, T)>,
    square: T,
}

/// New positions of centres, with their numbers.
pub type Moved<T> = Vec<(usize, Centre<T>)>;

impl<T> Centre<T> {
    fn within(&self, columns: &Range<usize>) -> &[(u32, T)] {
        let before = |column| self.cells.partition_point(|cell| (cell.0 as usize) < column);
        &self.cells[before(columns.start)..before(columns.end)]
    }
}

/// A dense row of sums, with a flag for each group of columns that has been touched.
pub struct Sums<T> {
    groups: Vec<[T; GROUP]>,
    is_touched: Vec<bool>,
    width: usize,
}

impl<T: Float> Sums<T> {
    pub fn new(width: usize) -> Result<Self> {
        let len = width.div_ceil(GROUP);
        Ok(Self { groups: memory::zeroed(len)?, is_touched: memory::zeroed(len)?, width })
    }

    /// Adds a multiple of a row, and starts loading the sums of the row that will come next.
    #[inline(always)]
    pub fn add(&mut self, (columns, values): (&[u32], &[T]), factor: T, next: &[u32]) {
        let (sums, is_touched) = (self.groups.as_flattened_mut(), &mut self.is_touched[..]);
        next.iter().for_each(|&column| prefetch_at(sums, column as usize));
        for (&column, &value) in columns.iter().zip(values) {
            sums[column as usize] += value * factor;
            is_touched[column as usize / GROUP] = true;
        }
    }

    /// Adds the other sums to these, and clears them.
    #[inline(always)]
    pub fn absorb(&mut self, other: &mut Self) {
        let ours = self.groups.iter_mut().zip(&mut self.is_touched);
        let theirs = other.groups.iter_mut().zip(&mut other.is_touched);
        for ((sums, is_touched), (more, has_more)) in ours.zip(theirs) {
            if take(has_more) {
                *is_touched = true;
                sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += take(more));
            }
        }
    }

    fn load(&mut self, row: &[T]) {
        self.groups.as_flattened_mut()[..row.len()].copy_from_slice(row);
        self.is_touched.fill(true);
    }

    /// Scales the sums into a centre, and clears them.
    #[inline(always)]
    pub fn take_centre(&mut self, scale: T) -> Result<Centre<T>> {
        let (mut cells, mut squares) = (Vec::new(), [T::default(); 4]);
        let groups = self.groups.iter_mut().zip(&mut self.is_touched);
        for (first, (values, is_touched)) in (0..).step_by(GROUP).zip(groups) {
            if take(is_touched) {
                let mut flags = [0; GROUP];
                for (value, flag) in values.iter_mut().zip(&mut flags) {
                    *value = *value * scale;
                    *flag = u8::from(*value != T::default());
                }
                add_squares(&mut squares, values, self.width - first);
                cells.try_reserve(GROUP)?;
                for at in ones(mask(&flags)) {
                    cells.push(((first + at) as u32, values[at]));
                }
                *values = [T::default(); GROUP];
            }
        }
        Ok(Centre { cells, square: (squares[0] + squares[1]) + (squares[2] + squares[3]) })
    }
}

/// Adds in NumPy's order. `rest` is the number of columns from the first of these to the row's end.
#[inline(always)]
fn add_squares<T: Float>(squares: &mut [T; 4], values: &[T; GROUP], rest: usize) {
    let lanes = VECTOR_BYTES / size_of::<T>();
    for block in 0..GROUP / (UNROLLED * lanes) {
        let is_whole = (block + 1) * UNROLLED * lanes <= rest;
        for turn in 0..UNROLLED {
            let vector = block * UNROLLED + if is_whole { UNROLLED - 1 - turn } else { turn };
            for (square, &value) in squares.iter_mut().zip(&values[vector * lanes..][..lanes]) {
                *square += value * value;
            }
        }
    }
}

pub struct Centres<T> {
    each: Vec<Centre<T>>,
    /// Terms by centres, so that one pass over a row compares it with all of them.
    table: Vec<T>,
    width: usize,
}

impl<T: Float> Centres<T> {
    pub fn at_origin(pool: &ThreadPool, count: usize, width: usize) -> Result<Self> {
        let table = pool.zeroed(count.checked_mul(width).ok_or(Error::OutOfMemory)?)?;
        Ok(Self { each: memory::filled(count, Centre::default())?, table, width })
    }

    pub fn table(&self) -> &[T] {
        &self.table
    }

    /// After any edit, [`Self::restore_table`] must come before the centres move.
    pub fn table_mut(&mut self) -> &mut [T] {
        &mut self.table
    }

    pub fn restore_table(&mut self, pool: &ThreadPool) -> Result<()> {
        pool.map(pool.threads_for(self.table.len()), self.table.chunks_mut(TILE), |tile, _| {
            tile.fill(T::default());
            Ok(())
        })?;
        let centres = memory::collect(self.each.iter_mut().map(take).enumerate())?;
        self.move_to(pool, centres).map(drop)
    }

    /// The squared norms.
    pub fn squares(&self) -> Result<Vec<T>> {
        memory::collect(self.each.iter().map(|centre| centre.square))
    }

    /// Moves some centres, and returns the sum of their squared shifts.
    pub fn move_to(&mut self, pool: &ThreadPool, moved: Moved<T>) -> Result<f64> {
        let count = self.each.len();
        // Each tile searches every centre, so it must not be too short when there are many.
        let terms = (TILE / count).max(256);
        let work = moved.iter().map(|(_, centre)| 4 * centre.cells.len()).sum();
        let tiles = self.table.chunks_mut(terms * count).enumerate();
        let shifts = pool.map(pool.threads_for(work), tiles, |(number, tile), _| {
            let (columns, mut shift) = (number * terms..(number + 1) * terms, 0.0);
            for (place, centre) in &moved {
                let cell = |column: u32| (column as usize - columns.start) * count + place;
                let (old, new) = (self.each[*place].within(&columns), centre.within(&columns));
                // Clearing the cells that are in both leaves those that the centre has lost.
                for &(column, value) in new {
                    shift += (value - take(&mut tile[cell(column)])).to_f64().powi(2);
                }
                for &(column, _) in old {
                    shift += take(&mut tile[cell(column)]).to_f64().powi(2);
                }
                new.iter().for_each(|&(column, value)| tile[cell(column)] = value);
            }
            Ok(shift)
        })?;
        moved.into_iter().for_each(|(place, centre)| self.each[place] = centre);
        Ok(shifts.iter().sum())
    }

    /// Like [`Self::move_to`], for a row-major matrix of all the centres.
    pub fn move_to_dense(&mut self, pool: &ThreadPool, dense: &[T]) -> Result<f64> {
        if dense.len() != self.table.len() {
            return Err(Error::invalid("The centres have the wrong shape."));
        }
        let threads = pool.threads_for(dense.len()).min(self.each.len());
        let mut sums = per_thread(threads, || Sums::new(self.width))?;
        let (rows, simd) = (dense.chunks(self.width).enumerate(), pool.simd);
        let moved = pool.run(&mut sums, rows, |sums, (place, row), _| {
            sums.0.load(row);
            let centre = simd.run(
                #[inline(always)]
                || sums.0.take_centre(T::from_count(1)),
            );
            Ok((place, centre?))
        })?;
        self.move_to(pool, moved)
    }

    pub fn to_dense(&self, pool: &ThreadPool) -> Result<Vec<T>> {
        let mut dense = pool.zeroed(self.table.len())?;
        let rows = dense.chunks_mut(self.width).zip(&self.each);
        pool.map(pool.threads_for(self.table.len()), rows, |(row, centre), _| {
            centre.cells.iter().for_each(|&(column, value)| row[column as usize] = value);
            Ok(())
        })?;
        Ok(dense)
    }
}
