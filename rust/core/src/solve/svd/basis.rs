//! Dense matrices of many rows and few columns, and their products.

use std::ops::Range;

use super::Normals;
use super::square::Square;
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::simd::{Simd, prefetch_at};
use crate::solve::lanes::{LINE, Lanes, Panel};
use crate::sparse::Float;
use crate::{Error, Result, memory};

pub type Line = Lanes<LINE>;

/// So many rows of all the panels stay in the cache together.
const BLOCK: usize = 32 * LINE;
/// A sum over the rows has up to this many parts, whatever the number of threads.
const MOST_PARTS: usize = 16;

/// Columns in panels that are a cache line wide. Zeros fill up the rows and the columns to a
/// multiple of that.
pub struct Basis {
    lines: Panel<LINE>,
    height: usize,
    width: usize,
}

impl Basis {
    pub fn zeroed(height: usize, width: usize) -> Result<Self> {
        let len = height.next_multiple_of(LINE).checked_mul(width.div_ceil(LINE));
        Ok(Self { lines: Panel::zeroed(len.ok_or(Error::OutOfMemory)?)?, height, width })
    }

    /// The first `width` columns of a matrix of `drawn` columns, which is drawn row after row and
    /// rounded to `T`.
    pub fn random<T: Float>(
        normals: &mut Normals,
        [height, width, drawn]: [usize; 3],
        simd: Simd,
        cancel: &CancellationCheck,
    ) -> Result<Self> {
        let mut basis = Self::zeroed(height, width)?;
        let mut numbers: Vec<f64> = memory::zeroed(drawn.saturating_mul(LINE))?;
        let mut panels = basis.panels_mut();
        for first in (0..height).step_by(LINE) {
            let numbers = &mut numbers[..drawn * LINE.min(height - first)];
            simd.run(
                #[inline(always)]
                || {
                    normals.fill(numbers);
                    numbers.iter_mut().for_each(|number| *number = T::from_f64(*number).to_f64());
                },
            );
            for (number, panel) in panels.iter_mut().enumerate() {
                for (line, row) in panel[first..].iter_mut().zip(numbers.chunks(drawn)) {
                    *line = Line::padded(&row[number * LINE..width]);
                }
            }
            cancel.check(8 * numbers.len())?;
        }
        Ok(basis)
    }

    #[inline(always)]
    fn stride(&self) -> usize {
        self.height.next_multiple_of(LINE)
    }

    pub fn panels(&self) -> Vec<&[Line]> {
        self.lines.chunks(self.stride()).collect()
    }

    pub fn panels_mut(&mut self) -> Vec<&mut [Line]> {
        let stride = self.stride();
        self.lines.chunks_mut(stride).collect()
    }

    /// Each block's rows, and its stretch of every panel.
    fn blocks_mut(&mut self) -> impl Iterator<Item = (Range<usize>, Vec<&mut [Line]>)> + Send {
        let height = self.stride();
        let mut panels = Vec::from_iter(self.panels_mut().into_iter().map(|p| p.chunks_mut(BLOCK)));
        (0..height).step_by(BLOCK).map(move |first| {
            let stretches = panels.iter_mut().filter_map(Iterator::next);
            (first..height.min(first + BLOCK), stretches.collect())
        })
    }

    /// The upper triangle of `selfᵀ * other`.
    pub fn cross(&self, pool: &ThreadPool, other: &Self) -> Result<Square> {
        let (lefts, rights, simd) = (self.panels(), other.panels(), pool.simd);
        // A part has at least as many rows as its sums do, which bounds their memory.
        let part = self.height.div_ceil(MOST_PARTS).max(self.width).next_multiple_of(BLOCK);
        let threads = pool.threads_for(self.height.saturating_mul(self.width.pow(2)) / 64);
        let parts = pool.map(threads, (0..self.height).step_by(part), |start, cancel| {
            let mut sums = Square::zeroed(self.width)?;
            for first in (start..self.height.min(start + part)).step_by(BLOCK) {
                let rows = first..self.height.min(first + BLOCK);
                for (p, left) in lefts.iter().enumerate() {
                    for (q, right) in rights.iter().enumerate().skip(p) {
                        let tile = simd.run(
                            #[inline(always)]
                            || cross_tile(&left[rows.clone()], &right[rows.clone()]),
                        );
                        for (row, line) in (p * LINE..self.width).zip(tile) {
                            sums.lines_mut(row)[q] += line;
                        }
                    }
                    cancel.check(BLOCK * rights.len())?;
                }
            }
            Ok(sums)
        })?;
        let mut sums = Square::zeroed(self.width)?;
        parts.iter().for_each(|part| sums.add(part));
        Ok(sums)
    }

    /// Sets this to `source * weights`.
    pub fn combine(&mut self, pool: &ThreadPool, source: &Self, weights: &Square) -> Result<()> {
        let blocks = self.blocks_mut();
        source.combine_into(pool, weights, source.width, blocks, |panels, panel, row, tile| {
            panels[panel][row..][..LINE].copy_from_slice(tile);
        })
    }

    /// The first `width` columns of `self * weights`, row after row.
    pub fn combined<T: Float>(
        &self,
        pool: &ThreadPool,
        weights: &Square,
        width: usize,
    ) -> Result<Vec<T>> {
        let mut cells = pool.zeroed(self.height * width)?;
        let blocks = cells.chunks_mut(BLOCK * width).enumerate();
        let blocks =
            blocks.map(|(at, cells)| (at * BLOCK..at * BLOCK + cells.len() / width, cells));
        self.combine_into(pool, weights, width, blocks, |cells, panel, row, tile| {
            for (cells, line) in cells[row * width..].chunks_mut(width).zip(tile) {
                let (cells, values) = (&mut cells[panel * LINE..], line.0.map(T::from_f64));
                match cells.first_chunk_mut() {
                    Some(whole) => *whole = values,
                    None => cells.copy_from_slice(&values[..cells.len()]),
                }
            }
        })?;
        Ok(cells)
    }

    /// Calls `write` with a block, a panel, a row within the block, and the product's tile there.
    /// Zeros at the foot of the weights' columns cost nothing, which halves the work for a triangle.
    fn combine_into<B: Send>(
        &self,
        pool: &ThreadPool,
        weights: &Square,
        width: usize,
        blocks: impl Iterator<Item = (Range<usize>, B)> + Send,
        write: impl Fn(&mut B, usize, usize, &[Line; LINE]) + Sync,
    ) -> Result<()> {
        let (sources, simd) = (self.panels(), pool.simd);
        let columns = (0..width.div_ceil(LINE)).map(|panel| weights.panel(panel));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let threads = pool.threads_for(self.height.saturating_mul(self.width.pow(2)) / 64);
        pool.map(threads, blocks, |(rows, mut block), cancel| {
            simd.run(
                #[inline(always)]
                || {
                    for first in rows.clone().step_by(LINE) {
                        for (panel, weights) in columns.iter().enumerate() {
                            (0..LINE).for_each(|at| prefetch_at(sources[panel], first + LINE + at));
                            let tile = combined_tile(&sources, first, weights);
                            write(&mut block, panel, first - rows.start, &tile);
                        }
                        cancel.check(self.width * columns.len())?;
                    }
                    Ok(())
                },
            )
        })
        .map(drop)
    }
}

#[inline(always)]
fn cross_tile(left: &[Line], right: &[Line]) -> [Line; LINE] {
    let mut tile = [Line::ZERO; LINE];
    for (row, left) in left.iter().enumerate() {
        add_multiples(&mut tile, right[row], |at| left.0[at]);
    }
    tile
}

#[inline(always)]
fn combined_tile(sources: &[&[Line]], first: usize, weights: &[Line]) -> [Line; LINE] {
    let mut tile = [Line::ZERO; LINE];
    for (panel, weights) in weights.chunks(LINE).enumerate() {
        let rows = &sources[panel][first..][..LINE];
        for (lane, &weight) in weights.iter().enumerate() {
            add_multiples(&mut tile, weight, |at| rows[at].0[lane % LINE]);
        }
    }
    tile
}

/// Given a loop here, the compiler would vectorize across the lines, with gathers and scatters.
#[inline(always)]
fn add_multiples(tile: &mut [Line; LINE], line: Line, factor: impl Fn(usize) -> f64) {
    macro_rules! each {
        ($($at:literal)*) => { $(tile[$at] += line * factor($at);)* };
    }
    each!(0 1 2 3 4 5 6 7);
}

/// Makes the largest magnitude in each column of `deciding` positive, and turns the columns of
/// `following` with them. Returns each column's lead over the other sign's largest, as a share.
pub fn orient<T: Float>(
    pool: &ThreadPool,
    deciding: &mut [T],
    following: &mut [T],
    width: usize,
) -> Result<Vec<f64>> {
    let (threads, simd) = (pool.threads_for(deciding.len() + following.len()), pool.simd);
    let piece = width * (1_usize << 18).div_ceil(width).max(BLOCK);
    let extremes = pool.map(threads, deciding.chunks(piece), |cells, _| {
        let (mut highs, mut lows) = (memory::zeroed::<T>(width)?, memory::zeroed::<T>(width)?);
        simd.run(
            #[inline(always)]
            || {
                for row in cells.chunks(width) {
                    for ((high, low), &cell) in highs.iter_mut().zip(&mut lows).zip(row) {
                        *high = if cell > *high { cell } else { *high };
                        *low = if cell < *low { cell } else { *low };
                    }
                }
            },
        );
        Ok([highs, lows])
    })?;
    let leads = memory::collect((0..width).map(|column| {
        let [high, low] = [0, 1].map(|side| {
            extremes.iter().fold(0.0, |most, piece| piece[side][column].to_f64().abs().max(most))
        });
        (high - low) / high.max(low)
    }))?;
    let signs = memory::collect(leads.iter().map(|lead| T::from_f64(lead.signum())))?;
    pool.map(
        threads,
        deciding.chunks_mut(piece).chain(following.chunks_mut(piece)),
        |cells, _| {
            simd.run(
                #[inline(always)]
                || {
                    for row in cells.chunks_mut(width) {
                        row.iter_mut().zip(&signs).for_each(|(cell, &sign)| *cell = *cell * sign);
                    }
                },
            );
            Ok(())
        },
    )?;
    memory::collect(leads.into_iter().map(f64::abs))
}
