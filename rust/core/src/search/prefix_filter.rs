//! The kernel that uses upper bounds to skip rows that cannot beat the best scores so far.
//!
//! Terms are ranked from rare to common, and a query goes through its own terms in that order. If
//! `t` is the first term that it shares with a row, their dot product is at most the product of
//! their *suffix norms*: the norms of their terms from `t` on. Postings are sorted by falling
//! suffix norm, so most of a long list is never read.
//!
//! Each posting also has a Bloom signature of the row's later terms, and the largest of their
//! weights. These show which of the query's terms the row cannot have, and how little the others
//! can add, so they tighten the bound without touching the row. The few rows that pass are scored
//! in full.
//!
//! Bounds are in single precision, for rows scaled to a norm of at most 1. They are only ever
//! compared with a floor that has been lowered to cover rounding.

use bytemuck::Zeroable;

use super::measure::{Measure, Pairs};
use super::top_k::TopK;
use crate::Result;
use crate::memory::{self, Scratch};
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::simd::prefetch;
use crate::sparse::{Csr, Float};

/// The number of postings that are tested together.
const GROUP: usize = 16;

/// Rough costs in nanoseconds, of building one posting and of scoring one row.
pub(super) const POSTING_BUILT: usize = 50;
const ROW_SCORED: usize = 25;

/// The range of norms for which scaling to single precision is safe.
const SAFE_NORMS: std::ops::RangeInclusive<f64> = 1e-12..=1e12;

type Signature = u64;

#[inline(always)]
fn bits_of(column: u32) -> Signature {
    let hash = u64::from(column).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    1 << (hash >> 58) | 1 << (hash >> 40 & 63)
}

/// One term of a row, with a summary of the row's later terms in rank order.
#[derive(Clone, Copy, Default, Zeroable)]
struct Term {
    /// In a postings list this is the row. In a row's list of terms it is the column.
    owner: u32,
    weight: f32,
    /// The norm of the later terms' weights, and the largest of those weights.
    rest: f32,
    peak: f32,
    signature: Signature,
}

impl Term {
    #[inline(always)]
    fn squared_suffix_norm(&self) -> f32 {
        self.weight * self.weight + self.rest * self.rest
    }
}

#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
struct PostingGroup {
    weights: [f32; GROUP],
    rests: [f32; GROUP],
    peaks: [f32; GROUP],
    signatures: [Signature; GROUP],
    rows: [u32; GROUP],
}

impl PostingGroup {
    #[inline(always)]
    fn prefetch(&self) {
        [&self.weights, &self.rests, &self.peaks].into_iter().for_each(prefetch);
        self.signatures.iter().step_by(8).for_each(prefetch);
    }
}

pub(super) struct PrefixIndex {
    /// For each column, where its postings start. A list may start in the middle of a group.
    offsets: Vec<usize>,
    groups: Vec<PostingGroup>,
    largest_norm: f64,
}

fn norm<T: Float>(values: &[T]) -> f64 {
    values.iter().map(|value| value.to_f64().powi(2)).sum::<f64>().sqrt()
}

/// Writes a row's terms in rank order, scaled by `scale`.
fn rank_terms<T: Float>(
    (columns, values): (&[u32], &[T]),
    scale: f64,
    frequencies: &[u64],
    terms: &mut Scratch<Term>,
) -> Result<()> {
    let terms = terms.reset(columns.len())?;
    for ((term, &owner), value) in terms.iter_mut().zip(columns).zip(values) {
        let weight = (value.to_f64().abs() * scale) as f32;
        *term = Term {
            owner,
            weight,
            rest: 0.0,
            peak: 0.0,
            signature: frequencies[owner as usize] << 32 | u64::from(owner),
        };
    }
    // The signature field holds the term's rank until the terms have been sorted.
    terms.sort_unstable_by_key(|term| term.signature);
    let (mut later, mut peak, mut signature) = (0.0_f64, 0.0, 0);
    for term in terms.iter_mut().rev() {
        (term.rest, term.peak, term.signature) = (later.sqrt() as f32, peak, signature);
        peak = term.weight.max(peak);
        later += f64::from(term.weight).powi(2);
        signature |= bits_of(term.owner);
    }
    Ok(())
}

impl PrefixIndex {
    /// `least_share` is the lowest floor that it will be used with, as a share of the highest
    /// possible score. A term whose suffix norm is below that is left out.
    pub fn new<T: Float>(
        pool: &ThreadPool,
        rows: &Csr<T>,
        frequencies: &[u64],
        least_share: f32,
    ) -> Result<Self> {
        let largest_norm = (0..rows.height()).map(|row| norm(rows.row(row).1)).fold(0.0, f64::max);
        let scale = if SAFE_NORMS.contains(&largest_norm) { largest_norm.recip() } else { 0.0 };
        let (ranges, threads) = rows.ranges(pool, POSTING_BUILT / 2, 10);
        // Each thread fills one long list, as many short ones would each take a whole huge page.
        let shares = ranges.chunks(ranges.len().div_ceil(threads).max(1));
        let ranked = pool.map(threads, shares, |ranges, cancel| {
            let (mut terms, mut kept, mut row_lengths) = (Scratch::default(), vec![], vec![]);
            for row in ranges.iter().cloned().flatten() {
                rank_terms(rows.row(row), scale, frequencies, &mut terms)?;
                let len = terms.partition_point(|term| {
                    term.squared_suffix_norm() >= least_share * least_share
                });
                memory::extend(&mut kept, &terms[..len])?;
                memory::push(&mut row_lengths, len)?;
                cancel.check(POSTING_BUILT * terms.len())?;
            }
            Ok((kept, row_lengths))
        })?;
        let (mut lengths, cancel) =
            (memory::zeroed::<u64>(rows.width())?, pool.cancellation_check());
        ranked.iter().flat_map(|(kept, _)| kept).for_each(|term| lengths[term.owner as usize] += 1);
        let mut offsets = crate::sparse::filling_offsets(&lengths)?;
        let mut postings: Vec<Term> = memory::zeroed(lengths.iter().sum::<u64>() as usize)?;
        let mut row = 0;
        for (mut kept, row_lengths) in ranked {
            for terms in memory::split(&mut kept, row_lengths) {
                for term in &*terms {
                    let next = &mut offsets[term.owner as usize + 1];
                    (postings[*next], *next) = (Term { owner: row, ..*term }, *next + 1);
                }
                row += 1;
                cancel.check(10 * terms.len())?;
            }
        }

        let (ranges, threads) =
            pool.ranges(rows.width(), |column| offsets[column] * POSTING_BUILT / 2 + column);
        let pieces = memory::split(
            &mut postings,
            ranges.iter().map(|range| offsets[range.end] - offsets[range.start]),
        );
        pool.map(threads, ranges.iter().cloned().zip(pieces), |(columns, postings), _| {
            for list in memory::split(postings, lengths[columns].iter().map(|&len| len as usize)) {
                list.sort_unstable_by_key(|term| !term.squared_suffix_norm().to_bits());
            }
            Ok(())
        })?;

        let mut groups: Vec<PostingGroup> = memory::zeroed(postings.len().div_ceil(GROUP))?;
        for (group, terms) in groups.iter_mut().zip(postings.chunks(GROUP)) {
            for (at, term) in terms.iter().enumerate() {
                (group.rows[at], group.weights[at]) = (term.owner, term.weight);
                (group.rests[at], group.peaks[at]) = (term.rest, term.peak);
                group.signatures[at] = term.signature;
            }
        }
        Ok(Self { offsets, groups, largest_norm })
    }
}

/// One thread's buffers.
pub(super) struct FilterBuffers<T> {
    /// The current query as a dense vector. It is all zeros between queries.
    query: Vec<T>,
    /// For each row, one plus the number of the last query that scored it, so that no query scores
    /// a row twice.
    scored_by: Vec<u32>,
    terms: Scratch<Term>,
    later_terms: Vec<QueryTerm>,
    candidates: Vec<u32>,
}

pub(super) struct PrefixFilter<'a, T> {
    pub prefix_index: &'a PrefixIndex,
    pub rows: Csr<'a, T>,
    pub frequencies: &'a [u64],
    pub measure: Measure<'a>,
}

impl<T: Float> PrefixFilter<'_, T> {
    pub fn buffers(&self) -> Result<FilterBuffers<T>> {
        let (query, scored_by) =
            (memory::zeroed(self.rows.width())?, memory::zeroed(self.rows.height())?);
        Ok(FilterBuffers {
            query,
            scored_by,
            terms: Scratch::default(),
            later_terms: Vec::new(),
            candidates: Vec::new(),
        })
    }

    /// Offers `best` every row that could be a match, and returns true. Returns false if the work
    /// exceeds `budget` or the norms are too extreme, and another kernel must then answer the
    /// query.
    #[inline(always)]
    pub fn search(
        &self,
        query: usize,
        terms: (&[u32], &[T]),
        budget: usize,
        buffers: &mut FilterBuffers<T>,
        best: &mut TopK<T>,
        cancel: &CancellationCheck,
    ) -> Result<bool> {
        let query_norm = norm(terms.1);
        if terms.0.is_empty() {
            return Ok(true);
        }
        if !SAFE_NORMS.contains(&query_norm)
            || !SAFE_NORMS.contains(&self.prefix_index.largest_norm)
        {
            return Ok(false);
        }
        rank_terms(terms, query_norm.recip(), self.frequencies, &mut buffers.terms)?;
        terms
            .0
            .iter()
            .zip(terms.1)
            .for_each(|(&column, &value)| buffers.query[column as usize] = value);
        let is_complete = self.walk(query, query_norm, budget, buffers, best, cancel);
        terms.0.iter().for_each(|&column| buffers.query[column as usize] = T::default());
        is_complete
    }

    #[inline(always)]
    fn walk(
        &self,
        query: usize,
        query_norm: f64,
        budget: usize,
        buffers: &mut FilterBuffers<T>,
        best: &mut TopK<T>,
        cancel: &CancellationCheck,
    ) -> Result<bool> {
        let PrefixIndex { offsets, groups, largest_norm } = self.prefix_index;
        let scale = (query_norm * largest_norm).recip();
        let slack = (buffers.terms.len() + 100) as f32 * f32::EPSILON;
        let floor_of = |best: &TopK<T>| ((best.floor().to_f64() * scale) as f32 - slack).max(0.0);
        let (mut floor, mut spent) = (floor_of(best), 0);

        for term in buffers.terms.iter().take(GROUP) {
            groups.get(offsets[term.owner as usize] / GROUP).inspect(|group| group.prefetch());
        }
        for at in 0..buffers.terms.len() {
            let term = buffers.terms[at];
            if term.squared_suffix_norm() < floor * floor {
                break;
            }
            let list = offsets[term.owner as usize]..offsets[term.owner as usize + 1];
            if list.is_empty() {
                continue;
            }
            list_later_terms(&buffers.terms[at + 1..], &mut buffers.later_terms);
            spent += buffers.terms.len() - at;
            let numbers = list.start / GROUP..list.end.div_ceil(GROUP);
            for (number, group) in numbers.clone().zip(&groups[numbers]) {
                groups.get(number + 2).inspect(|group| group.prefetch());
                let first = list.start.saturating_sub(number * GROUP);
                let squared_norm = group.weights[first].powi(2) + group.rests[first].powi(2);
                if squared_norm * term.squared_suffix_norm() < floor * floor {
                    break;
                }
                let in_list =
                    (u32::MAX << first) & !(u32::MAX << (list.end - number * GROUP).min(GROUP));
                let mut passed =
                    in_list & may_reach(group, term.weight, &buffers.later_terms, floor);
                while passed != 0 {
                    let row = group.rows[passed.trailing_zeros() as usize];
                    self.rows.prefetch_offset(row as usize);
                    prefetch(&buffers.scored_by[row as usize]);
                    buffers.candidates.push(row);
                    passed &= passed - 1;
                }
                spent += 4 + buffers.later_terms.len() / 2;
                if buffers.candidates.len() >= GROUP {
                    spent += self.score_candidates(query, buffers, best, cancel)?;
                    floor = floor_of(best);
                }
                if spent > budget {
                    buffers.candidates.clear();
                    return Ok(false);
                }
            }
            spent += self.score_candidates(query, buffers, best, cancel)?;
            floor = floor_of(best);
        }
        cancel.check(spent).map(|()| true)
    }

    /// Scores the candidate rows exactly, offers them to `best`, and returns the work that took.
    #[inline(always)]
    fn score_candidates(
        &self,
        query: usize,
        buffers: &mut FilterBuffers<T>,
        best: &mut TopK<T>,
        cancel: &CancellationCheck,
    ) -> Result<usize> {
        let FilterBuffers { query: weights, scored_by, candidates, .. } = buffers;
        let stamp = query as u32 + 1;
        candidates.retain(|&row| std::mem::replace(&mut scored_by[row as usize], stamp) != stamp);
        for &row in &*candidates {
            let (columns, values) = self.rows.row(row as usize);
            [columns.first(), columns.last()].into_iter().flatten().for_each(prefetch);
            [values.first(), values.last()].into_iter().flatten().for_each(prefetch);
        }
        let mut cost = 0;
        for row in candidates.drain(..) {
            let (columns, values) = self.rows.row(row as usize);
            let mut score = [T::default()];
            columns
                .iter()
                .zip(values)
                .for_each(|(&column, &value)| score[0] += weights[column as usize] * value);
            self.measure.score(Pairs::Along { query, first_row: row as usize }, &mut score);
            best.offer(row, score[0])?;
            cost += ROW_SCORED + columns.len();
        }
        cancel.check(cost).map(|()| cost)
    }
}

/// A later term of the query, or all of them lumped together. A row can have it only if the row's
/// signature has all of `bits`.
struct QueryTerm {
    bits: Signature,
    weight: f32,
    square: f32,
}

#[inline(always)]
fn list_later_terms(terms: &[Term], later_terms: &mut Vec<QueryTerm>) {
    later_terms.clear();
    if terms.len() <= Signature::BITS as usize {
        later_terms.extend(terms.iter().map(|&Term { owner, weight, .. }| QueryTerm {
            bits: bits_of(owner),
            weight,
            square: weight * weight,
        }));
    } else {
        // So many terms are not worth testing one by one.
        let total =
            |power| terms.iter().map(|term| f64::from(term.weight).powi(power)).sum::<f64>() as f32;
        later_terms.push(QueryTerm { bits: 0, weight: total(1), square: total(2) });
    }
}

/// Returns a bit for each posting whose row could reach `floor`, assuming that this term is the
/// first that it shares with the query.
#[inline(always)]
fn may_reach(group: &PostingGroup, weight: f32, later_terms: &[QueryTerm], floor: f32) -> u32 {
    let (mut weights, mut squares) = ([0.0_f32; GROUP], [0.0_f32; GROUP]);
    for later_term in later_terms {
        for at in 0..GROUP {
            // This multiplies by 0 or 1, because an `if` would compile to a slow masked store.
            let may_have = f32::from(group.signatures[at] & later_term.bits == later_term.bits);
            weights[at] += may_have * later_term.weight;
            squares[at] += may_have * later_term.square;
        }
    }
    (0..GROUP).fold(0, |passed, at| {
        let lacking = (floor - weight * group.weights[at]).max(0.0);
        let by_norms = squares[at] * group.rests[at] * group.rests[at] >= lacking * lacking;
        let by_peak = weights[at] * group.peaks[at] >= lacking;
        passed | u32::from(by_norms & by_peak) << at
    })
}
