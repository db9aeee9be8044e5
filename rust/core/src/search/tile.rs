//! The kernel that scores many queries against one *tile* of rows at a time.
//!
//! A tile's postings and one query's sums stay in the cache. A term that many of the tile's rows
//! have is stored as a dense *line*, and added with SIMD. A *sweep* loads every tile in turn for one
//! share of the queries, and leaves out the terms that none of them has.

use std::ops::Range;

use super::measure::{Measure, Pairs};
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::simd::{Simd, prefetch_at};
use crate::sparse::{Csr, Float};
use crate::{Error, Result, bits, memory};

/// The number of rows in a tile.
pub(super) const TILE: usize = 2048;
/// A term is dense if at least one row in this many has it.
pub(super) const DENSITY: usize = 8;
/// The most queries in one sweep.
pub(super) const SWEEP: usize = 4096;
const GROUP: usize = 4;

/// Splits `count` queries evenly into sweeps. Returns their size, and the threads to use.
pub(super) fn shares(pool: &ThreadPool, count: usize, cost: usize) -> (usize, usize) {
    let threads = pool.threads_for(cost).min(count);
    (count.div_ceil(count.div_ceil(SWEEP).next_multiple_of(threads)), threads)
}

/// One value for each row of a tile.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line<T>([T; TILE]);

/// A line of sums, and a spare line for the unused places of groups.
#[repr(C, align(64))]
struct Sums<T>([T; 2 * TILE]);

/// A few postings of one term.
#[derive(Clone, Copy)]
struct Group<T> {
    rows: [u16; GROUP],
    weights: [T; GROUP],
}

/// Where a term's weights are: in `groups` groups from `start`, or in the line `start`.
#[derive(Clone, Copy, Default)]
struct Place {
    start: u32,
    groups: u32,
}

const DENSE: u32 = u32::MAX;

struct Tile<T> {
    /// For each column, its number among the queries' terms, or 0 if no query has it.
    term_of: Vec<u32>,
    places: Vec<Place>,
    lines: Vec<Line<T>>,
    groups: Vec<Group<T>>,
    /// While the tile is loaded, the term of each of its cells, and a count for each term.
    cell_terms: Vec<u32>,
    counts: Vec<u32>,
}

/// For each tile and each of the `chosen` queries, gives `take` the query's place among them, the
/// tile's first row, and their scores. No row may have a column twice.
pub(super) fn sweep<T: Float>(
    measure: Measure,
    (queries, chosen): (&Csr<T>, &[u32]),
    rows: &Csr<T>,
    simd: Simd,
    cancel: &CancellationCheck,
    mut take: impl FnMut(usize, usize, &mut [T]) -> Result<()>,
) -> Result<()> {
    let (mut tile, all_terms) = Tile::new(queries, chosen, cancel)?;
    let mut sums = Box::new(Sums([T::default(); 2 * TILE]));
    for first_row in (0..rows.height()).step_by(TILE) {
        let loaded = TILE.min(rows.height() - first_row);
        tile.load(rows, first_row..first_row + loaded, cancel)?;
        let mut later_terms = &all_terms[..];
        for (at, &query) in chosen.iter().enumerate() {
            let (query, values) = (query as usize, queries.row(query as usize).1);
            let terms = later_terms.split_off(..values.len()).expect("a term for each value");
            simd.run(
                #[inline(always)]
                || {
                    sums.0[..loaded].fill(T::default());
                    tile.add_products(terms, values, loaded, &mut sums);
                    measure.score(Pairs::Along { query, first_row }, &mut sums.0[..loaded]);
                    take(at, first_row, &mut sums.0[..loaded])
                },
            )?;
            cancel.check(20 * terms.len() + 100)?;
        }
    }
    Ok(())
}

impl<T: Float> Tile<T> {
    /// An empty tile, and the terms of the `chosen` queries' cells.
    fn new(
        queries: &Csr<T>,
        chosen: &[u32],
        cancel: &CancellationCheck,
    ) -> Result<(Self, Vec<u32>)> {
        let (mut term_of, mut count) = (memory::zeroed::<u32>(queries.width())?, 0);
        let columns = || chosen.iter().map(|&query| queries.row(query as usize).0);
        let mut terms = memory::with_capacity(columns().map(<[u32]>::len).sum())?;
        for columns in columns() {
            terms.extend(columns.iter().map(|&column| {
                let term = &mut term_of[column as usize];
                if *term == 0 {
                    count += 1;
                    *term = count;
                }
                *term
            }));
            cancel.check(4 * columns.len())?;
        }
        let places = memory::filled(count as usize + 1, Place::default())?;
        let (counts, (lines, groups, cell_terms)) =
            (memory::zeroed(places.len())?, Default::default());
        Ok((Self { term_of, places, lines, groups, cell_terms, counts }, terms))
    }

    fn load(
        &mut self,
        matrix: &Csr<T>,
        rows: Range<usize>,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let Self { term_of, places, lines, groups, cell_terms, counts } = self;
        cell_terms.clear();
        cell_terms.try_reserve(matrix.cells(rows.clone()).len())?;
        counts.fill(0);
        for row in rows.clone() {
            let (columns, start) = (matrix.row(row).0, cell_terms.len());
            cell_terms.extend(columns.iter().map(|&column| term_of[column as usize]));
            for &term in &cell_terms[start..] {
                counts[term as usize] = counts[term as usize].wrapping_add(1);
            }
            cancel.check(4 * columns.len())?;
        }
        // The terms that no query has all go to one line, which is never read.
        counts[0] = TILE as u32;
        let (mut line_count, mut group_count) = (0, 0_u32);
        for (place, count) in places.iter_mut().zip(counts.iter_mut().map(std::mem::take)) {
            if count as usize >= TILE / DENSITY {
                *place = Place { start: line_count, groups: DENSE };
                line_count += 1;
            } else {
                *place = Place { start: group_count, groups: count.div_ceil(GROUP as u32) };
                group_count = group_count.checked_add(place.groups).ok_or(Error::OutOfMemory)?;
            }
        }
        let spare_rows = std::array::from_fn(|at| (TILE + at) as u16);
        let unused = Group { rows: spare_rows, weights: [T::default(); GROUP] };
        refill(lines, line_count as usize, Line([T::default(); TILE]))?;
        refill(groups, group_count as usize, unused)?;

        let mut cell_terms = cell_terms.iter();
        for (row, values) in rows.map(|row| matrix.row(row).1).enumerate() {
            for (&value, &term) in values.iter().zip(&mut cell_terms) {
                let (place, count) = (places[term as usize], &mut counts[term as usize]);
                if place.groups == DENSE {
                    lines[place.start as usize].0[row % TILE] = value;
                } else {
                    let at = std::mem::replace(count, *count + 1) as usize;
                    let group = &mut groups[place.start as usize + at / GROUP];
                    (group.rows[at % GROUP], group.weights[at % GROUP]) = (row as u16, value);
                }
            }
            cancel.check(4 * values.len())?;
        }
        Ok(())
    }

    /// Adds one query's dot product with each of the `loaded` rows to `sums`.
    #[inline(always)]
    fn add_products(&self, terms: &[u32], values: &[T], loaded: usize, Sums(sums): &mut Sums<T>) {
        let (all_places, lines, groups) = (&self.places[..], &self.lines[..], &self.groups[..]);
        for (terms, values) in terms.chunks(bits::GROUP).zip(values.chunks(bits::GROUP)) {
            // The loads start together here, since each would otherwise wait for a branch below.
            let mut places = [Place::default(); bits::GROUP];
            for (place, &term) in places.iter_mut().zip(terms) {
                *place = all_places[term as usize];
                prefetch_at(groups, place.start as usize);
            }
            let mut flags = [0; bits::GROUP];
            flags.iter_mut().zip(&places).for_each(|(flag, at)| *flag = (at.groups != 0).into());
            for at in bits::ones(bits::mask(&flags)) {
                let (place, value) = (places[at], values[at]);
                if place.groups == DENSE {
                    let line = &lines[place.start as usize].0[..loaded];
                    for (sum, &weight) in sums.iter_mut().zip(line) {
                        *sum += weight * value;
                    }
                    continue;
                }
                for &group in &groups[place.start as usize..][..place.groups as usize] {
                    // All four sums are loaded first, so that no load waits for a store's address.
                    let (mut rows, mut new) = ([0; GROUP], group.weights);
                    for lane in 0..GROUP {
                        rows[lane] = usize::from(group.rows[lane]) % sums.len();
                        new[lane] = sums[rows[lane]] + new[lane] * value;
                    }
                    rows.into_iter().zip(new).for_each(|(row, sum)| sums[row] = sum);
                }
            }
        }
    }
}

fn refill<T: Clone>(items: &mut Vec<T>, len: usize, item: T) -> Result<()> {
    items.clear();
    items.try_reserve(len)?;
    items.resize(len, item);
    Ok(())
}
