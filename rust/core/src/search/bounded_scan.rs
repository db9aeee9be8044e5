//! Finding the best rows of one segment for one BM25 query.
//!
//! Rows are taken a span at a time. Sums of impacts, in 16 bits, give each row an upper bound that is
//! never far above its score. Rows are then scored exactly, highest bounds first, until no bound
//! that is left reaches the best scores.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice_mut};

use super::impacts::{ImpactIndex, Impacts, LANES, Saturation, TILE, TOP_LEVEL};
use super::top_k::TopK;
use crate::parallel::CancellationCheck;
use crate::simd::prefetch_at;
use crate::{Result, bits, memory};

/// The bounds of this many tiles stay in the fastest cache.
const SPAN: usize = 128;
/// The bound of a row that has every term of the query at its highest impact.
const FULL_SCALE: f64 = 60_000.0;
/// The weakest terms are taken at their peaks while those sum to less than a winning bound over this.
const SKIPPED_SHARE: u16 = 16;
/// Rows are scored together if their bounds fall short of the highest by less than it over this.
const BAND_SHARE: u16 = 8;

/// One term of a query that a segment has.
pub(super) struct QueryTerm<'a> {
    impacts: &'a Impacts,
    count: f64,
    idf: f64,
    /// What a bound gains from a listed term's highest possible impact, or a dense term's one level.
    factor: u16,
    /// The places of the current span's rows in the term's list.
    listed: Range<usize>,
}

impl<'a> QueryTerm<'a> {
    pub fn new(impacts: &'a Impacts, count: f64, idf: f64) -> Self {
        Self { impacts, count, idf, factor: 0, listed: 0..0 }
    }

    /// Moves on to the span that starts at `first`, and adds any listed impacts to its bounds.
    #[inline(always)]
    fn add_listed(&mut self, first: usize, bounds: &mut [u16]) {
        let (Impacts { rows, impacts, .. }, start) = (self.impacts, self.listed.end);
        let mut end = start;
        if impacts.is_empty() {
            end += rows[start..].partition_point(|&row| (row as usize) < first + bounds.len());
        } else {
            let factor = u32::from(self.factor) * 257;
            for (&row, &impact) in rows[start..].iter().zip(&impacts[start..]) {
                let Some(bound) = bounds.get_mut(row as usize - first) else { break };
                *bound = bound.saturating_add(((u32::from(impact) * factor) >> 16) as u16 + 1);
                end += 1;
            }
        }
        self.listed = start..end;
    }

    #[inline(always)]
    fn add_dense(&self, first_tile: usize, bounds: &mut [Bounds]) {
        let levels = &self.impacts.levels[first_tile..];
        for (at, (Bounds(tile), nibbles)) in bounds.iter_mut().zip(levels).enumerate() {
            prefetch_at(levels, at + SPAN);
            let nibbles = *nibbles;
            for (part, bounds) in tile.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                for (lane, bound) in bounds.iter_mut().enumerate() {
                    *bound = bound.saturating_add(nibbles.get(part * LANES + lane) * self.factor);
                }
            }
        }
    }

    /// The term's count in a row of the current span.
    #[inline(always)]
    fn count_in(&self, row: u32) -> f32 {
        let Impacts { rows, counts, small_counts, .. } = self.impacts;
        match small_counts.get(row as usize / TILE).map(|tile| tile.get(row as usize)) {
            Some(count) if count < TOP_LEVEL => count.into(),
            _ => (rows[self.listed.clone()].binary_search(&row))
                .map_or(0.0, |at| counts[self.listed.start + at]),
        }
    }
}

/// What is asked of one segment.
pub(super) struct Query<'a, 'b> {
    pub index: &'a ImpactIndex,
    pub terms: &'b mut [QueryTerm<'a>],
    /// A row can match only if each of these allows it.
    pub masks: &'a [&'a [bool]],
    /// It has the mean length of all the live rows.
    pub saturation: Saturation,
    /// The number that the segment's first row has among the matches.
    pub first_row: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Bounds([u16; TILE]);

/// One thread's buffers.
#[derive(Default)]
pub(super) struct BoundedScan {
    /// The bounds of a span, which are zero between spans.
    bounds: Vec<Bounds>,
    /// The places of the query's dense terms, weakest first.
    dense: Vec<usize>,
    /// The rows to score next.
    band: Vec<u32>,
}

impl BoundedScan {
    /// Offers every row that `best` could keep.
    #[inline(always)]
    pub fn offer_best(
        &mut self,
        mut query: Query,
        best: &mut TopK<f64>,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let scale = self.prepare(&mut query)?;
        let needed = |best: &TopK<f64>| ((best.floor() * scale) as u16).max(1);
        let (tiles, mut peaks) = (query.index.postings.height().div_ceil(TILE), [0; SPAN]);
        self.bounds.resize(self.bounds.len().max(SPAN.min(tiles)), Bounds::zeroed());
        for first_tile in (0..tiles).step_by(SPAN) {
            let (first, count) = (first_tile * TILE, SPAN.min(tiles - first_tile));
            let Some(skipped) = self.bound(&mut query, first_tile, count, needed(best), cancel)?
            else {
                continue;
            };
            let (bounds, peaks) = (&mut self.bounds[..count], &mut peaks[..count]);
            peaks.iter_mut().zip(&*bounds).for_each(|(peak, tile)| *peak = highest(&tile.0));
            while let (top, needed) = (highest(peaks), needed(best) - skipped)
                && top >= needed
            {
                let lowest = needed.max(top - top / BAND_SHARE);
                for (start, peaks) in (0..).step_by(64).zip(peaks.chunks_mut(64)) {
                    for at in bits::ones(reaching(peaks, lowest)) {
                        let Bounds(tile) = &mut bounds[start + at];
                        take(tile, first + (start + at) * TILE, lowest, &mut self.band);
                        peaks[at] = highest(tile);
                    }
                }
                query.score(&self.band, best, cancel)?;
                self.band.clear();
            }
            bounds.fill(Bounds::zeroed());
        }
        Ok(())
    }

    /// Sets the terms' factors. Returns the least bound that a row with a score of 1 can have.
    fn prepare(&mut self, query: &mut Query) -> Result<f64> {
        let scale = FULL_SCALE / query.terms.iter().map(|term| term.count * term.idf).sum::<f64>();
        self.dense.clear();
        for (at, term) in query.terms.iter_mut().enumerate() {
            let mut factor = term.count * term.idf * scale;
            if !term.impacts.levels.is_empty() {
                factor *= f64::from(term.impacts.peak) / f64::from(255 * TOP_LEVEL);
                memory::push(&mut self.dense, at)?;
            }
            term.factor = factor as u16 + 2;
        }
        self.dense.sort_unstable_by_key(|&at| query.terms[at].factor);
        // If the live rows are longer than the segment's, an impact may have grown by this much.
        let drift = query.saturation.mean_length / query.index.saturation.mean_length;
        Ok(scale / (query.saturation.k1 + 1.0) / drift.max(1.0))
    }

    /// Bounds the rows of `count` tiles. Returns the most that the terms which were left out could
    /// add, or `None` if no row can have the bound that is `needed`.
    #[inline(always)]
    fn bound(
        &mut self,
        query: &mut Query,
        first_tile: usize,
        count: usize,
        needed: u16,
        cancel: &CancellationCheck,
    ) -> Result<Option<u16>> {
        let (bounds, first, mut postings) = (&mut self.bounds[..count], first_tile * TILE, 0);
        for term in query.terms.iter_mut() {
            term.add_listed(first, cast_slice_mut(bounds));
            postings += term.listed.len();
        }
        cancel.check(postings + query.terms.len() + 2 * count * (1 + self.dense.len()))?;
        let dense = self.dense.iter().map(|&at| &query.terms[at]);
        let peak = |term: &QueryTerm| term.factor * TOP_LEVEL;
        if postings == 0 && dense.clone().map(peak).fold(0, u16::saturating_add) < needed {
            return Ok(None);
        }
        let mut skipped = 0;
        for term in dense {
            match peak(term).saturating_add(skipped) {
                more if more < needed / SKIPPED_SHARE => skipped = more,
                _ => term.add_dense(first_tile, bounds),
            }
        }
        for mask in query.masks {
            let pairs = cast_slice_mut::<_, u16>(bounds).iter_mut().zip(&mask[first..]);
            pairs.for_each(|(bound, &is_allowed)| *bound *= u16::from(is_allowed));
        }
        Ok(Some(skipped))
    }
}

impl Query<'_, '_> {
    /// Offers some rows of the current span with their exact scores.
    #[inline(always)]
    fn score(&self, rows: &[u32], best: &mut TopK<f64>, cancel: &CancellationCheck) -> Result<()> {
        let lengths = self.index.postings.lengths();
        for rows in rows.chunks(16) {
            for row in rows.iter().map(|&row| row as usize) {
                prefetch_at(lengths, row);
                for term in self.terms.iter().filter(|term| !term.impacts.levels.is_empty()) {
                    prefetch_at(&term.impacts.small_counts, row / TILE);
                }
            }
            for &row in rows {
                let (saturation, mut score) = (self.saturation.of(lengths[row as usize]), 0.0);
                for term in self.terms.iter() {
                    let count = f64::from(term.count_in(row));
                    let weight = count * (self.saturation.k1 + 1.0) / (count + saturation);
                    score += if count > 0.0 { term.count * (weight * term.idf) } else { 0.0 };
                }
                best.offer(self.first_row + row, score)?;
            }
            cancel.check(20 * rows.len() * self.terms.len())?;
        }
        Ok(())
    }
}

/// Moves the rows whose bounds reach `lowest` from the tile to `rows`, and zeroes those bounds.
#[inline(always)]
fn take(tile: &mut [u16; TILE], first: usize, lowest: u16, rows: &mut Vec<u32>) {
    for (start, half) in (first..).step_by(64).zip(tile.as_chunks::<64>().0) {
        rows.extend(bits::ones(reaching(half, lowest)).map(|at| (start + at) as u32));
    }
    tile.iter_mut().for_each(|bound| *bound *= u16::from(*bound < lowest));
}

#[inline(always)]
fn highest(bounds: &[u16]) -> u16 {
    bounds.iter().fold(0, |highest, &bound| bound.max(highest))
}

/// A bit for each of up to 64 bounds that reaches `lowest`.
#[inline(always)]
fn reaching(bounds: &[u16], lowest: u16) -> u64 {
    (0..).zip(bounds).fold(0, |bits, (at, &bound)| bits | u64::from(bound >= lowest) << at)
}
