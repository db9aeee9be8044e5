//! Comparing a few rows with many, in one pass over the many.
//!
//! A program that answers queries in a loop gives the same large matrix each time, and may have
//! edited it, so nothing can be kept. Each of its rows is therefore checked, measured and compared
//! while it is in the cache. Whatever is unusual, such as a NaN or a repeated column, makes the pass
//! give up, and the caller then takes the general way, which also names any fault.

use super::measure::{Measure, Pairs};
use super::unchecked_rows::{RowReader, UncheckedRows, at_least};
use crate::bits::{self, GROUP};
use crate::parallel::{CancellationCheck, Padded, ThreadPool, per_thread};
use crate::simd::{Simd, prefetch_at};
use crate::sparse::Float;
use crate::{Result, memory};

/// The number of the many rows that a query is multiplied by at once, one in each SIMD lane.
const LANES: usize = 8;
const EVERY_LANE: [u32; LANES] = [0, 1, 2, 3, 4, 5, 6, 7];

/// Beyond this many rows, or as many cells as this many of the other side's rows have, it pays to
/// index the other side.
const MOST_FEW: usize = 64;

/// The pass has a table with an entry for each column, which a small matrix cannot repay.
const WIDEST_FOR_FREE: usize = 1 << 22;

/// The processor's own prefetching falls behind, because the pass reads in bursts.
const CELLS_AHEAD: usize = 512;

/// Rough costs in nanoseconds.
const ROW_OVERHEAD: usize = 16;
const CELL_CONVERTED: usize = 3;

pub struct OnePass<'a> {
    pub few: UncheckedRows<'a>,
    pub many: UncheckedRows<'a>,
    /// Whether the few are the queries. A pair's products are added in the order of its query.
    pub few_are_queries: bool,
    /// Any norms that it has are ignored, because the pass computes them.
    pub measure: Measure<'a>,
    /// Whether each row is first divided by its norm.
    pub scales_rows: bool,
    pub takes_root: bool,
}

/// The few rows, with a *place* from 1 up for each column that any of them has.
struct Few<T> {
    place_of: Vec<u16>,
    places: usize,
    /// A bit for each column, set if it has a place or is past the width. It fits the fastest cache.
    is_wanted: Vec<u64>,
    /// Each row's places and values, in the order in which they are added.
    rows: Vec<Vec<(u16, T)>>,
    squared_norms: Vec<f64>,
    /// For each place, every row's value. It is filled only if the sums follow the many.
    by_place: Vec<T>,
}

/// One thread's buffers.
#[derive(Default)]
struct Buffers<T> {
    reader: RowReader<T>,
    /// A bit for each cell of a row, set if its column has a place.
    masks: Vec<u64>,
    /// For each place, the values that a tile of the many rows has there.
    tile: Vec<[T; LANES]>,
}

impl OnePass<'_> {
    /// For each of the many rows, its similarity or distance to each of the few. There is no result
    /// if the pass gives up, or if another way would be quicker.
    pub fn compare<T: Float>(&self, pool: &ThreadPool) -> Result<Option<Vec<T>>> {
        if !self.suits() {
            return Ok(None);
        }
        let Some(few) = self.read_few::<T>(pool.simd)? else { return Ok(None) };
        let (height, count, simd) = (self.many.height(), few.rows.len(), pool.simd);
        let per_cell = if self.many.is_converted { CELL_CONVERTED } else { 1 };
        let per_row = ROW_OVERHEAD + count + self.few.columns.len() / LANES;
        let (ranges, threads) = pool.ranges(height, |row| {
            (self.many.offsets[row] as usize).min(self.many.columns.len()) * per_cell
                + row * per_row
        });
        let mut results = memory::zeroed(height * count)?;
        let pieces = memory::split(&mut results, ranges.iter().map(|range| range.len() * count));
        let mut buffers = per_thread(threads, || Ok(Buffers::default()))?;
        let tasks = ranges.iter().zip(pieces);
        let outcomes =
            pool.run(&mut buffers, tasks, |Padded(buffers), (rows, results), cancel| {
                simd.run(
                    #[inline(always)]
                    || {
                        if self.adds_in_order_of_few() {
                            self.by_tiles(&few, rows.start, results, buffers, simd, cancel)
                        } else {
                            self.by_rows(&few, rows.start, results, buffers, simd, cancel)
                        }
                    },
                )
            })?;
        Ok(outcomes.iter().all(|&is_done| is_done).then_some(results))
    }

    fn suits(&self) -> bool {
        let (few, many) = (&self.few, &self.many);
        (1..=MOST_FEW).contains(&few.height())
            && (1..=i32::MAX as usize).contains(&many.height())
            && few.has_no_spare_cells()
            && many.has_no_spare_cells()
            && few.width == many.width
            && (1..=WIDEST_FOR_FREE + many.columns.len()).contains(&many.width)
            && few.columns.len() <= MOST_FEW * (many.columns.len() / many.height() + ROW_OVERHEAD)
            && few.columns.len() < usize::from(u16::MAX)
    }

    /// Queries that are converted are added in column order, into which the few can be put instead.
    fn adds_in_order_of_few(&self) -> bool {
        self.few_are_queries || self.many.is_converted
    }

    /// What a row's values are divided by.
    #[inline(always)]
    fn divisor(&self, squared_norm: f64) -> f64 {
        if self.scales_rows && squared_norm != 0.0 { squared_norm.sqrt() } else { 1.0 }
    }

    fn read_few<T: Float>(&self, simd: Simd) -> Result<Option<Few<T>>> {
        let mut few = Few {
            place_of: memory::zeroed(self.few.width)?,
            places: 1,
            is_wanted: memory::zeroed(self.few.width / GROUP + 1)?,
            rows: Vec::new(),
            squared_norms: Vec::new(),
            by_place: Vec::new(),
        };
        few.is_wanted[self.few.width / GROUP] = u64::MAX << (self.few.width % GROUP);
        let mut reader = RowReader::<T>::default();
        for row in 0..self.few.height() {
            let Some((columns, values)) = reader.read(&self.few, row, false, simd)? else {
                return Ok(None);
            };
            let squared_norm =
                values.iter().fold(0.0, |sum, &value| sum + (value * value).to_f64());
            if !squared_norm.is_finite() {
                return Ok(None);
            }
            let (mut cells, divisor) =
                (memory::with_capacity(columns.len())?, self.divisor(squared_norm));
            for (&column, value) in columns.iter().zip(values) {
                let Some(place) = few.place_of.get_mut(column as usize) else { return Ok(None) };
                if *place == 0 {
                    *place = few.places as u16;
                    few.places += 1;
                    few.is_wanted[column as usize / GROUP] |= 1 << (column as usize % GROUP);
                }
                cells.push((column, *place, T::from_f64(value.to_f64() / divisor)));
            }
            if !self.few_are_queries {
                cells.sort_by_key(|&(column, ..)| column);
            }
            few.rows.push(memory::collect(cells.iter().map(|&(_, place, value)| (place, value)))?);
            few.squared_norms.push(squared_norm);
        }
        if !self.adds_in_order_of_few() {
            few.by_place = memory::zeroed(few.places * few.rows.len())?;
            for (row, cells) in few.rows.iter().enumerate() {
                for &(place, value) in cells {
                    let cell = &mut few.by_place[usize::from(place) * few.rows.len() + row];
                    if std::mem::replace(cell, value) != T::default() {
                        return Ok(None);
                    }
                }
            }
        }
        Ok(Some(few))
    }

    /// Gives `take` the place and scaled value of each cell that one of the many rows shares with
    /// the few, in the row's order. Returns its squared norm, or nothing if the row has a fault.
    #[inline(always)]
    fn read_shared<T: Float>(
        &self,
        few: &Few<T>,
        (columns, values): (&[u32], &[T]),
        masks: &mut Vec<u64>,
        mut take: impl FnMut(usize, T),
    ) -> Result<Option<f64>> {
        let len = columns.len();
        let (values, is_wanted, place_of) = (&values[..len], &few.is_wanted[..], &few.place_of[..]);
        let (masks, mut sum) = (at_least(masks, len.div_ceil(GROUP))?, 0.0);
        for (group, mask) in masks.iter_mut().enumerate() {
            let (start, end) = (group * GROUP, len.min(group * GROUP + GROUP));
            for line in (0..GROUP).step_by(8) {
                prefetch_at(values, start + CELLS_AHEAD + line);
                prefetch_at(columns, start + CELLS_AHEAD + line);
            }
            let mut flags = 0_u64;
            // Each addition to the norm waits for the last, and the lookups fill that time.
            for at in start..end {
                let column = columns[at] as usize;
                let Some(&word) = is_wanted.get(column / GROUP) else { return Ok(None) };
                flags = 2 * flags + (word >> (column % GROUP) & 1);
                sum += (values[at] * values[at]).to_f64();
            }
            *mask = flags.reverse_bits() >> (GROUP - (end - start));
        }
        let (divisor, scales) = (self.divisor(sum), self.scales_rows);
        for (group, &mask) in masks.iter().enumerate() {
            for at in bits::ones(mask) {
                let (column, value) = (columns[group * GROUP + at], values[group * GROUP + at]);
                let Some(&place) = place_of.get(column as usize) else { return Ok(None) };
                take(
                    place.into(),
                    if scales { T::from_f64(value.to_f64() / divisor) } else { value },
                );
            }
        }
        Ok(sum.is_finite().then_some(sum))
    }

    /// Turns one row's dot products with some of the other side's rows into the results.
    #[inline(always)]
    fn finish<T: Float>(&self, norm: f64, is_query: bool, other_norms: &[f64], sums: &mut [T]) {
        let own = &[norm][..];
        let (queries, rows, pairs) = if is_query {
            (own, other_norms, Pairs::Along { query: 0, first_row: 0 })
        } else {
            (other_norms, own, Pairs::Across { queries: &EVERY_LANE, row: 0 })
        };
        let measure = match self.measure {
            Measure::SquaredDistance { single, .. } => {
                Measure::SquaredDistance { queries, rows, single }
            }
            other => other,
        };
        measure.score(pairs, sums);
        measure.to_values(self.takes_root, sums);
    }

    /// Adds in the order of the few: it spreads out a tile of rows, and walks each of the few over it.
    #[inline(always)]
    fn by_tiles<T: Float>(
        &self,
        few: &Few<T>,
        first_row: usize,
        results: &mut [T],
        Buffers { reader, masks, tile }: &mut Buffers<T>,
        simd: Simd,
        cancel: &CancellationCheck,
    ) -> Result<bool> {
        let (tile, count, zero) = (at_least(tile, few.places)?, few.rows.len(), T::default());
        for (first_row, results) in
            (first_row..).step_by(LANES).zip(results.chunks_mut(LANES * count))
        {
            bytemuck::fill_zeroes(tile);
            let (mut norms, mut has_repeats) = ([0.0; LANES], false);
            for (lane, norm) in norms.iter_mut().enumerate().take(results.len() / count) {
                let Some(row) = reader.read(&self.many, first_row + lane, true, simd)? else {
                    return Ok(false);
                };
                let spread = |place: usize, value| {
                    has_repeats |= std::mem::replace(&mut tile[place][lane], value) != zero;
                };
                match self.read_shared(few, row, masks, spread)? {
                    Some(squared_norm) if !has_repeats => *norm = squared_norm,
                    _ => return Ok(false),
                }
                cancel.check(row.0.len())?;
            }
            for (query, cells) in few.rows.iter().enumerate() {
                let mut sums = [zero; LANES];
                for &(place, weight) in cells {
                    let values = &tile[usize::from(place)];
                    for lane in 0..LANES {
                        sums[lane] += weight * values[lane];
                    }
                }
                let mut scores = sums;
                self.finish(few.squared_norms[query], self.few_are_queries, &norms, &mut scores);
                let results = results[query..].iter_mut().step_by(count);
                results.zip(scores).for_each(|(result, score)| *result = score);
            }
        }
        Ok(true)
    }

    /// Adds in the order of the many, each of which is a query.
    #[inline(always)]
    fn by_rows<T: Float>(
        &self,
        few: &Few<T>,
        first_row: usize,
        results: &mut [T],
        Buffers { reader, masks, .. }: &mut Buffers<T>,
        simd: Simd,
        cancel: &CancellationCheck,
    ) -> Result<bool> {
        let count = few.rows.len();
        for (row, sums) in (first_row..).zip(results.chunks_mut(count)) {
            let Some(row) = reader.read(&self.many, row, false, simd)? else { return Ok(false) };
            // A lone sum stays in a register.
            let norm = if let [result] = sums {
                let mut sum = T::default();
                let add = |place: usize, value: T| sum += value * few.by_place[place];
                let norm = self.read_shared(few, row, masks, add)?;
                *result = sum;
                norm
            } else {
                self.read_shared(few, row, masks, |place, value| {
                    let weights = &few.by_place[place * count..][..count];
                    sums.iter_mut().zip(weights).for_each(|(sum, &weight)| *sum += value * weight);
                })?
            };
            let Some(norm) = norm else { return Ok(false) };
            self.finish(norm, true, &few.squared_norms, sums);
            cancel.check(row.0.len())?;
        }
        Ok(true)
    }
}
