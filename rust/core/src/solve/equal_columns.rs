//! Finding the columns that have the same value in every row.
//!
//! The character n-grams of one word often do, and so do the word n-grams of a passage that is
//! quoted. Columns are compared by a sum of 128-bit hashes of their cells.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::hashing::absorb;
use crate::parallel::ThreadPool;
use crate::simd::{PREFETCH_DISTANCE, prefetch_at};
use crate::sparse::{Csr, Number};
use crate::{Result, memory};

/// Compares the columns whose `numbers` are under `count`. For each of those numbers, it returns the
/// lowest one whose column is equal.
pub fn first_equals<T: Number>(
    pool: &ThreadPool,
    matrix: &Csr<T>,
    numbers: &[AtomicU32],
    count: usize,
) -> Result<Vec<u32>> {
    let (mut sums, cancel) = (memory::zeroed::<[u64; 2]>(count + 1)?, pool.cancellation_check());
    // The other columns share the last place, so that there is no branch to mispredict.
    let place = |column: u32| count.min(numbers[column as usize].load(Relaxed) as usize);
    for row in 0..matrix.height() {
        let seeds = [1, 2].map(|half| absorb(absorb(half, 0), row as u64));
        let ((columns, values), start) = (matrix.row(row), matrix.cells(row..row + 1).start);
        for (at, (&column, value)) in (start..).zip(columns.iter().zip(values)) {
            if let Some(later) = matrix.columns().get(at..=at + 2 * PREFETCH_DISTANCE) {
                prefetch_at(numbers, later[2 * PREFETCH_DISTANCE] as usize);
                prefetch_at(&sums, place(later[PREFETCH_DISTANCE]));
            }
            for (sum, seed) in sums[place(column)].iter_mut().zip(seeds) {
                *sum = sum.wrapping_add(absorb(absorb(seed, value.to_f64().to_bits()), 0));
            }
        }
        cancel.check(4 + 4 * columns.len())?;
    }
    let mut firsts: Vec<u32> = memory::zeroed(count)?;
    let size = (2 * count).next_power_of_two();
    let mut table = memory::filled(size, u32::MAX)?;
    for (number, first) in firsts.iter_mut().enumerate() {
        let mut slot = sums[number][0] as usize % size;
        while table[slot] != u32::MAX && sums[table[slot] as usize] != sums[number] {
            slot = (slot + 1) % size;
        }
        table[slot] = table[slot].min(number as u32);
        *first = table[slot];
        cancel.check(16)?;
    }
    Ok(firsts)
}
