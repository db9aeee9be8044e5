//! A smaller matrix that gives the same linear model under an L2 penalty.
//!
//! Most n-grams occur in one document only. The columns that only one row has are multiples of each
//! other, so their weights always are too, and one column with their joint length can stand for
//! them all. The same goes for columns that are equal. Empty columns are dropped. The rest are
//! ordered by frequency, which keeps the weights that are used most together in the cache.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use super::Solution;
use super::equal_columns::first_equals;
use super::sparse_rows::SparseRows;
use crate::parallel::ThreadPool;
use crate::simd::{PREFETCH_DISTANCE, prefetch_at};
use crate::sparse::{Csr, Number};
use crate::{Error, Result, memory};

const EMPTY: u32 = u32::MAX;
const SINGLE: u32 = u32::MAX - 1;
/// With fewer outputs, finding the equal columns takes longer than it saves.
const MANY_OUTPUTS: usize = 4;

/// Where each original column went. Threads fill these in, each for the columns of its own rows.
pub struct MergedColumns {
    /// The merged column of each original one, or `EMPTY`.
    targets: Vec<AtomicU32>,
    /// The bits of each original column's share of its merged one, if that is not among the first
    /// `even`, whose shares are all alike. The squares of a merged column's shares add up to one.
    shares: Vec<AtomicU64>,
    even: usize,
    /// The largest magnitude among each merged column's shares.
    pub largest_shares: Vec<f64>,
}

impl MergedColumns {
    /// `outputs` is the number of weights that each column is to get.
    pub fn new<T: Number>(
        pool: &ThreadPool,
        matrix: &Csr<T>,
        outputs: usize,
    ) -> Result<(Self, SparseRows)> {
        let (targets, shared) = by_frequency(pool, matrix)?;
        if outputs < MANY_OUTPUTS {
            return Self::with_targets(pool, matrix, targets, memory::filled(shared, 1.0)?);
        }
        let firsts = first_equals(pool, matrix, &targets, shared)?;
        let (mut numbers, mut sizes) = (memory::zeroed::<u32>(shared)?, Vec::<f64>::new());
        for (old, &first) in firsts.iter().enumerate() {
            if first as usize == old {
                numbers[old] = sizes.len() as u32;
                memory::push(&mut sizes, 0.0)?;
            }
            sizes[numbers[first as usize] as usize] += 1.0;
        }
        // The first of some equal columns stands for them all, so the rest are left out of the rows.
        let mut left_out = Vec::new();
        for (column, target) in targets.iter().enumerate() {
            let old = target.load(Relaxed);
            let Some(&first) = firsts.get(old as usize) else { continue };
            target.store(if first == old { numbers[old as usize] } else { EMPTY }, Relaxed);
            if first != old {
                memory::push(&mut left_out, (column, numbers[first as usize]))?;
            }
        }
        sizes.iter_mut().for_each(|size| *size = size.sqrt().recip());
        let (merged, rows) = Self::with_targets(pool, matrix, targets, sizes)?;
        left_out.into_iter().for_each(|(column, own)| merged.targets[column].store(own, Relaxed));
        Ok((merged, rows))
    }

    /// Leaves every column where it is, for weights that do not start at zero.
    pub fn none<T: Number>(pool: &ThreadPool, matrix: &Csr<T>) -> Result<(Self, SparseRows)> {
        let targets = memory::collect((0..matrix.width() as u32).map(AtomicU32::new))?;
        Self::with_targets(pool, matrix, targets, memory::filled(matrix.width(), 1.0)?)
    }

    /// `even_shares` has a share for each column that `targets` names.
    fn with_targets<T: Number>(
        pool: &ThreadPool,
        matrix: &Csr<T>,
        targets: Vec<AtomicU32>,
        even_shares: Vec<f64>,
    ) -> Result<(Self, SparseRows)> {
        if matrix.height() > i32::MAX as usize {
            return Err(Error::invalid(format!("A solver takes at most {} rows.", i32::MAX)));
        }
        let (shares, even) = (memory::zeroed(targets.len())?, even_shares.len());
        let mut merged = Self { targets, shares, even, largest_shares: even_shares };
        let has_equals = merged.largest_shares.iter().any(|&share| share < 1.0);
        let (ranges, threads) = matrix.ranges(pool, 4, 8);
        let added = pool.map(threads, ranges.iter().cloned(), |rows, _| {
            let is_single = |&column: &u32| merged.targets[column as usize].load(Relaxed) == SINGLE;
            Ok(rows.filter(|&row| matrix.row(row).0.iter().any(is_single)).count())
        })?;

        let (size, width) = (matrix.columns().len(), even + added.iter().sum::<usize>());
        let mut rows = SparseRows {
            spans: memory::filled(matrix.height(), 0..0)?,
            columns: memory::zeroed(size)?,
            values: memory::zeroed(size)?,
            width,
            may_repeat: !matrix.is_canonical(),
        };
        let mut largest_shares = memory::zeroed(width - even)?;
        let sizes = || ranges.iter().map(|rows| matrix.cells(rows.clone()).len());
        let mut spans = memory::split(&mut rows.spans, ranges.iter().map(Range::len));
        let mut cells =
            memory::split(&mut rows.columns, sizes()).zip(memory::split(&mut rows.values, sizes()));
        let mut largest = memory::split(&mut largest_shares, added.iter().copied());
        let mut next_column = even;
        let pieces = ranges.iter().map_while(|rows| {
            let (spans, (columns, values)) = (spans.next()?, cells.next()?);
            let (largest_shares, first_column) = (largest.next()?, next_column);
            next_column += largest_shares.len();
            Some(Piece { rows: rows.clone(), spans, columns, values, first_column, largest_shares })
        });
        pool.map(threads, pieces, |piece, _| merged.fill(matrix, piece, has_equals))?;
        drop((spans, cells, largest));
        memory::extend(&mut merged.largest_shares, &largest_shares)?;
        Ok((merged, rows))
    }

    fn fill<T: Number>(&self, matrix: &Csr<T>, piece: Piece, has_equals: bool) -> Result<()> {
        let Piece { rows, spans, columns, values, first_column, largest_shares } = piece;
        let start = matrix.cells(rows.clone()).start;
        let (mut end, mut added) = (0, 0);
        let mut singles = memory::Scratch::<(u32, f64)>::default();
        for (row, span) in rows.zip(spans) {
            let (row_start, (given_columns, given_values)) = (end, matrix.row(row));
            let later = &matrix.columns()[matrix.cells(row..row + 1).start..];
            let (singles, mut count) = (singles.reset(given_columns.len())?, 0);
            for (at, (&column, value)) in given_columns.iter().zip(given_values).enumerate() {
                if let Some(&column) = later.get(at + PREFETCH_DISTANCE) {
                    prefetch_at(&self.targets, column as usize);
                }
                // The cell is written to both lists, as a branch here would often be mispredicted.
                let (target, value) = (self.targets[column as usize].load(Relaxed), value.to_f64());
                (columns[end], values[end], singles[count]) = (target, value, (column, value));
                end += usize::from(target < SINGLE);
                count += usize::from(target == SINGLE);
            }
            for at in (row_start..end).take_while(|_| has_equals) {
                values[at] /= self.largest_shares[columns[at] as usize];
            }
            if count > 0 {
                let target = (first_column + added) as u32;
                (values[end], largest_shares[added]) = self.merge(&singles[..count], target);
                columns[end] = target;
                (end, added) = (end + 1, added + 1);
            }
            *span = start + row_start..start + end;
        }
        Ok(())
    }

    /// Records that these cells' columns became `target`. Returns its value and its largest share.
    fn merge(&self, cells: &[(u32, f64)], target: u32) -> (f64, f64) {
        // Dividing by the largest value first keeps the squares from overflowing or vanishing.
        let largest = cells.iter().fold(f64::MIN_POSITIVE, |most, cell| most.max(cell.1.abs()));
        let squares: f64 = cells.iter().map(|cell| (cell.1 / largest).powi(2)).sum();
        let length = (largest * squares.sqrt()).max(largest);
        for &(column, value) in cells {
            self.targets[column as usize].store(target, Relaxed);
            self.shares[column as usize].store((value / length).to_bits(), Relaxed);
        }
        (length, largest / length)
    }

    /// The merged column of an original one, and its share of that, unless it is empty.
    #[inline(always)]
    pub fn target(&self, column: usize) -> Option<(usize, f64)> {
        let target = self.targets[column].load(Relaxed);
        let own = f64::from_bits(self.shares[column].load(Relaxed));
        let share = *self.largest_shares[..self.even].get(target as usize).unwrap_or(&own);
        (target != EMPTY).then_some((target as usize, share))
    }

    /// Joins solutions for the merged columns into one for the original columns.
    pub fn expand<O>(&self, pool: &ThreadPool, parts: Vec<Solution<O>>) -> Result<Solution<O>> {
        let blocks = Vec::from_iter(parts.iter().map(|p| (&*p.weights, p.intercepts.len())));
        let intercepts = Vec::from_iter(parts.iter().flat_map(|part| &part.intercepts).copied());
        let (width, outputs) = (self.targets.len(), intercepts.len());
        let mut weights = memory::zeroed(width.saturating_mul(outputs))?;
        let (ranges, threads) = pool.ranges(width, |column| column * (4 + outputs));
        let pieces = memory::split(&mut weights, ranges.iter().map(|range| range.len() * outputs));
        pool.map(threads, ranges.iter().cloned().zip(pieces), |(columns, weights), _| {
            let mut first = 0;
            for &(block, count) in &blocks {
                for (column, weights) in columns.clone().zip(weights.chunks_exact_mut(outputs)) {
                    if let Some(later) = self.targets.get(column + PREFETCH_DISTANCE / 2) {
                        let start = later.load(Relaxed) as usize * count;
                        prefetch_at(block, start);
                        prefetch_at(block, start + count - 1);
                    }
                    let Some((target, share)) = self.target(column) else { continue };
                    let merged = &block[target * count..][..count];
                    for (weight, merged) in weights[first..].iter_mut().zip(merged) {
                        *weight = share * merged;
                    }
                }
                first += count;
            }
            Ok(())
        })?;
        let outcomes = parts.into_iter().flat_map(|part| part.outcomes).collect();
        Ok(Solution { weights, intercepts, outcomes })
    }
}

/// One task's rows, and the parts of the merged matrix that it writes.
struct Piece<'a> {
    rows: Range<usize>,
    spans: &'a mut [Range<usize>],
    columns: &'a mut [u32],
    values: &'a mut [f64],
    /// The number of the first merged column that these rows add.
    first_column: usize,
    largest_shares: &'a mut [f64],
}

/// Numbers the columns that have two cells or more, commonest first, and returns how many they are.
fn by_frequency<T>(pool: &ThreadPool, matrix: &Csr<T>) -> Result<(Vec<AtomicU32>, usize)> {
    // Counts stop at 255, since bytes fit in the cache and the order of common terms hardly matters.
    let (mut counts, cancel) = (memory::zeroed::<u8>(matrix.width())?, pool.cancellation_check());
    for columns in matrix.columns().chunks(1 << 16) {
        for &column in columns {
            counts[column as usize] = counts[column as usize].saturating_add(1);
        }
        cancel.check(2 * columns.len())?;
    }
    let mut next = [0u32; 256];
    counts.iter().for_each(|&count| next[usize::from(count)] += 1);
    let mut numbered = 0;
    for first in next[2..].iter_mut().rev() {
        numbered += std::mem::replace(first, numbered);
    }
    (next[0], next[1]) = (EMPTY, SINGLE);
    let targets = counts.iter().map(|&count| {
        let target = next[usize::from(count)];
        next[usize::from(count)] += u32::from(count > 1);
        AtomicU32::new(target)
    });
    Ok((memory::collect(targets)?, numbered as usize))
}
