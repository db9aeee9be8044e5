//! BM25 over segments of raw counts, whose weights follow from the live rows at query time.
//!
//! A segment is searched in two steps. Sums of impacts, in 16 bits, give each row an upper bound that
//! is never far above its score. Only the rows whose bounds come near the best are scored exactly.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Measure;
use super::impacts::{CHUNK, ImpactIndex, Impacts, Saturation};
use super::nearest::collect_matches;
use super::top_k::{Match, TopK};
use crate::intern::{NONE, PADDING, Span};
use crate::parallel::{CancellationCheck, Padded, ThreadPool, per_thread};
use crate::simd::{Simd, prefetch_at};
use crate::sparse::{Csr, CsrBuffers, RowWriter};
use crate::vocab::{Dictionary, TermIndex, Vocabulary};
use crate::{Error, Result, memory};

/// The bounds of this many rows stay in the fastest cache.
const BLOCK: usize = 8192;
/// The bound of a row that has every term of the query at its highest impact.
const FULL_SCALE: f64 = 60_000.0;

pub struct Segment<'a> {
    pub index: &'a ImpactIndex,
    /// The counts that `index` was built from, as the arrays of a CSR matrix with sorted rows.
    pub offsets: &'a [i64],
    pub columns: &'a [u32],
    pub counts: &'a [f32],
    /// It must find a term by its whole text.
    pub terms: &'a TermIndex,
    /// For each term, the number of removed rows that have it. It may be empty.
    pub removed: &'a [i64],
    /// A row can match only if each of these allows it.
    pub masks: Vec<&'a [bool]>,
}

/// A term's idf is `ln(documents / (frequency + more_frequency)) / ln_base + plus`.
#[derive(Clone, Copy)]
pub struct InverseFrequency {
    pub documents: f64,
    pub more_frequency: f64,
    pub ln_base: f64,
    pub plus: f64,
}

pub struct Bm25Search<'a> {
    pub segments: Vec<Segment<'a>>,
    pub saturation: Saturation,
    pub idf: Option<InverseFrequency>,
    pub count: usize,
    pub threshold: f64,
    pub answered: &'a AtomicUsize,
}

/// One term of a query that a segment has.
struct QueryTerm {
    column: u32,
    count: f64,
    idf: f64,
}

/// One thread's buffers.
#[derive(Default)]
struct Buffers {
    terms: Vec<QueryTerm>,
    bounds: Vec<u16>,
    /// The highest bounds so far, with the lowest of them on top.
    highest: BinaryHeap<Reverse<u16>>,
    candidates: Vec<(u32, u16)>,
}

/// A term's part of a row's bound. It is above zero whenever the impact is.
#[inline(always)]
fn bound_of(impact: u8, factor: u16) -> u16 {
    let impact = u16::from(impact);
    ((u32::from(impact * 257) * u32::from(factor)) >> 16) as u16 + impact.min(1)
}

impl Bm25Search<'_> {
    /// For each query, the best rows, numbered through all the segments, and their scores.
    pub fn matches(
        &self,
        pool: &ThreadPool,
        terms: &Vocabulary,
        queries: &Csr<f64>,
    ) -> Result<CsrBuffers<f64>> {
        let rows: usize = self.segments.iter().map(|segment| segment.index.lengths.len()).sum();
        if rows > i32::MAX as usize
            || terms.width() != queries.width()
            || !self.segments.iter().all(Segment::is_consistent)
        {
            return Err(Error::invalid("The parts of the index do not fit each other."));
        }
        let (columns, simd) = (self.columns_of(terms, pool.simd)?, pool.simd);
        let idfs = memory::collect((0..terms.width()).map(|term| self.idf_of(&columns, term)))?;
        let (ranges, threads) = pool.ranges(queries.height(), |at| at * (1000 + rows / 8));
        let mut states = per_thread(threads, || Ok((Buffers::default(), RowWriter::default())))?;
        pool.run(&mut states, ranges, |Padded((buffers, writer)), range, cancel| {
            let mut best = TopK::new(self.count, false);
            for query in range.clone() {
                best.start(None, self.threshold * (1.0 - 1e-12_f64.copysign(self.threshold)));
                let ((terms, counts), mut first_row) = (queries.row(query), 0);
                for (segment, columns) in self.segments.iter().zip(&columns) {
                    buffers.terms.clear();
                    for (&term, &count) in terms.iter().zip(counts) {
                        let (column, idf) = (columns[term as usize], idfs[term as usize]);
                        if column != NONE && idf > 0.0 {
                            memory::push(&mut buffers.terms, QueryTerm { column, count, idf })?;
                        }
                    }
                    if !buffers.terms.is_empty() {
                        simd.run(
                            #[inline(always)]
                            || self.find_candidates(segment, buffers, best.floor(), cancel),
                        )?;
                        self.score_candidates(segment, buffers, first_row, &mut best, cancel)?;
                    }
                    first_row += segment.index.lengths.len() as u32;
                }
                best.finish(|matches: &mut [Match<f64>]| {
                    matches.sort_unstable();
                    writer.push(query, matches)
                })?;
            }
            self.answered.fetch_add(range.len(), Relaxed);
            Ok(())
        })?;
        collect_matches(pool, states.into_iter().map(|Padded((_, writer))| writer), Measure::Dot)
    }

    /// For each segment, the column of each of the queries' terms.
    fn columns_of(&self, terms: &Vocabulary, simd: Simd) -> Result<Vec<Vec<u32>>> {
        let (mut text, mut spans, mut buffer) =
            (Vec::new(), memory::with_capacity(terms.width())?, Vec::new());
        for term in 0..terms.width() {
            let start = text.len();
            memory::extend(&mut text, terms.term_text(term, &mut buffer)?)?;
            spans.push(Span::new(start, text.len()));
        }
        if text.len() > i32::MAX as usize {
            return Err(Error::invalid(
                "The queries' terms take over 2 GiB. Search for fewer at a time.",
            ));
        }
        memory::extend(&mut text, &[0; PADDING])?;
        let in_segment = |segment: &Segment| {
            let (mut index, mut columns) = (segment.terms, memory::zeroed(spans.len())?);
            index.word_ids(&text, &spans, &mut columns, simd)?;
            columns
                .iter_mut()
                .filter(|column| **column as usize >= index.width())
                .for_each(|column| *column = NONE);
            Ok(columns)
        };
        self.segments.iter().map(in_segment).collect()
    }

    /// It is zero for a term that no live row has.
    fn idf_of(&self, columns: &[Vec<u32>], term: usize) -> f64 {
        let in_segment = |(segment, columns): (&Segment, &Vec<u32>)| {
            let column = columns[term] as usize;
            let all = segment.index.frequencies.get(column).copied().unwrap_or(0);
            all as f64 - segment.removed.get(column).copied().unwrap_or(0) as f64
        };
        match (self.segments.iter().zip(columns).map(in_segment).sum(), self.idf) {
            (0.0, _) => 0.0,
            (_, None) => 1.0,
            (frequency, Some(idf)) => {
                (idf.documents / (frequency + idf.more_frequency)).ln() / idf.ln_base + idf.plus
            }
        }
    }

    /// Lists the rows that could be among the best and reach `floor`.
    #[inline(always)]
    fn find_candidates(
        &self,
        segment: &Segment,
        buffers: &mut Buffers,
        floor: f64,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let Buffers { terms, bounds, highest, candidates } = buffers;
        let (index, mut listed, mut dense, mut dense_peak) =
            (segment.index, Vec::new(), Vec::new(), 0_u16);
        let scale = FULL_SCALE / terms.iter().map(|term| term.count * term.idf).sum::<f64>();
        for term in terms.iter() {
            let factor = (term.count * term.idf * scale) as u16 + 2;
            match index.of(term.column) {
                (Impacts::Listed(rows, impacts), _) => {
                    memory::push(&mut listed, (rows, impacts, factor))?
                }
                (Impacts::Dense(impacts), peak) => {
                    memory::push(&mut dense, (impacts, factor))?;
                    dense_peak = dense_peak.saturating_add(bound_of(peak, factor));
                }
            }
        }
        // The mean length has drifted since the impacts were computed, and may scale each by this much.
        let drift = index.saturation.mean_length / self.saturation.mean_length;
        let (least, most) = (1.0 / drift.max(1.0), 1.0 / drift.min(1.0));
        let rounding = FULL_SCALE / 250.0 + 4.0 * terms.len() as f64;
        // A row with a lower bound than this must score below any row that has the given bound.
        let beaten_by = |bound: u16| ((f64::from(bound) - rounding) * least / most) as u16;
        let mut needed = ((floor / (self.saturation.k1 + 1.0) * scale / most) as u16).max(1);

        highest.clear();
        candidates.clear();
        let height = index.lengths.len();
        bounds.resize(bounds.len().max(BLOCK.min(height.next_multiple_of(CHUNK))), 0);
        for first in (0..height).step_by(BLOCK) {
            let bounds = &mut bounds[..BLOCK.min((height - first).next_multiple_of(CHUNK))];
            let mut postings = 0;
            for (rows, impacts, factor) in &mut listed {
                let mut used = 0;
                for (&row, &impact) in rows.iter().zip(*impacts) {
                    let Some(bound) = bounds.get_mut(row as usize - first) else { break };
                    (*bound, used) = (bound.saturating_add(bound_of(impact, *factor)), used + 1);
                }
                (*rows, *impacts, postings) = (&rows[used..], &impacts[used..], postings + used);
            }
            cancel.check(postings + listed.len() + bounds.len() / 32 * (1 + dense.len()))?;
            if postings == 0 && dense_peak < needed {
                continue;
            }
            for (start, chunk) in (first..).step_by(CHUNK).zip(bounds.as_chunks_mut::<CHUNK>().0) {
                let mut sums = std::mem::replace(chunk, [0; CHUNK]);
                if !reaches(&sums, needed.saturating_sub(dense_peak)) {
                    continue;
                }
                for &(impacts, factor) in &dense {
                    let impacts: &[u8; CHUNK] =
                        impacts[start..].first_chunk().expect("whole chunks");
                    for at in 0..CHUNK {
                        sums[at] = sums[at].saturating_add(bound_of(impacts[at], factor));
                    }
                }
                if !reaches(&sums, needed) {
                    continue;
                }
                for mask in &segment.masks {
                    sums.iter_mut()
                        .zip(&mask[start..])
                        .for_each(|(sum, &is_allowed)| *sum *= u16::from(is_allowed));
                }
                let mut reaching =
                    (0..CHUNK).fold(0_u64, |bits, at| bits | u64::from(sums[at] >= needed) << at);
                while reaching != 0 {
                    let at = reaching.trailing_zeros() as usize;
                    reaching &= reaching - 1;
                    memory::push(candidates, ((start + at) as u32, sums[at]))?;
                    if highest.len() < self.count {
                        highest.try_reserve(1)?;
                        highest.push(Reverse(sums[at]));
                    } else if let Some(mut lowest) =
                        highest.peek_mut().filter(|lowest| lowest.0 < sums[at])
                    {
                        *lowest = Reverse(sums[at]);
                    }
                }
                if let Some(lowest) = highest.peek().filter(|_| highest.len() == self.count) {
                    needed = needed.max(beaten_by(lowest.0));
                }
            }
        }
        candidates.retain(|&(_, bound)| bound >= needed);
        Ok(())
    }

    fn score_candidates(
        &self,
        segment: &Segment,
        buffers: &Buffers,
        first_row: u32,
        best: &mut TopK<f64>,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        for batch in buffers.candidates.chunks(16) {
            for &(row, _) in batch {
                let start = segment.offsets[row as usize] as usize;
                (0..4).for_each(|line| prefetch_at(segment.columns, start + 16 * line));
                (0..4).for_each(|line| prefetch_at(segment.counts, start + 16 * line));
            }
            for &(row, _) in batch {
                let cells = segment.offsets[row as usize] as usize
                    ..segment.offsets[row as usize + 1] as usize;
                let (columns, counts) = (&segment.columns[cells.clone()], &segment.counts[cells]);
                let (saturation, mut score) =
                    (self.saturation.of(segment.index.lengths[row as usize]), 0.0);
                for term in &buffers.terms {
                    if let Ok(at) = columns.binary_search(&term.column) {
                        let count = f64::from(counts[at]);
                        score += term.count
                            * (count * (self.saturation.k1 + 1.0) / (count + saturation)
                                * term.idf);
                    }
                }
                best.offer(first_row + row, score)?;
            }
            cancel.check(20 * batch.len() * buffers.terms.len())?;
        }
        Ok(())
    }
}

#[inline(always)]
fn reaches(sums: &[u16; CHUNK], needed: u16) -> bool {
    sums.iter().fold(false, |any, &sum| any | (sum >= needed))
}

impl Segment<'_> {
    fn is_consistent(&self) -> bool {
        let height = self.index.lengths.len();
        self.offsets.len() == height + 1
            && self.terms.width() == self.index.frequencies.len()
            && !self.terms.is_chained()
            && self.masks.iter().all(|mask| mask.len() == height)
    }
}
