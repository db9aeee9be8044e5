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
/// A term's impacts are added for a whole block unless at most this many rows could need them.
const FEW_ROWS: usize = 64;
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
    /// A row can match only if each of these allows it. The strictest should come first.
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
    rows: Vec<u32>,
    candidates: Candidates,
}

/// A term of the query that has an impact for every row.
struct DenseTerm<'a> {
    impacts: &'a [u8],
    factor: u16,
    /// The most that it and all the later terms can add to a bound.
    peak: u16,
}

/// The rows that could be among the best, with their bounds.
#[derive(Default)]
struct Candidates {
    rows: Vec<(u32, u16)>,
    count: usize,
    /// The highest `count` bounds so far, with the lowest of them on top.
    highest: BinaryHeap<Reverse<u16>>,
    /// The bound that a row needs.
    needed: u16,
    /// A score is at least its bound less `rounding`, times `share`, in the bound's units.
    rounding: f64,
    share: f64,
}

impl Candidates {
    #[inline(always)]
    fn offer(&mut self, row: u32, bound: u16) -> Result<()> {
        if bound < self.needed {
            return Ok(());
        }
        if self.highest.len() < self.count {
            self.highest.try_reserve(1)?;
            self.highest.push(Reverse(bound));
        } else if let Some(mut lowest) = self.highest.peek_mut().filter(|lowest| lowest.0 < bound) {
            *lowest = Reverse(bound);
        }
        if let Some(lowest) = self.highest.peek().filter(|_| self.highest.len() == self.count) {
            self.needed =
                self.needed.max(((f64::from(lowest.0) - self.rounding) * self.share) as u16);
        }
        memory::push(&mut self.rows, (row, bound))
    }

    /// Offers the rows of a block, once the `rest` of the terms are added to their bounds.
    #[inline(always)]
    fn offer_all(
        &mut self,
        rows: &mut Vec<u32>,
        first: usize,
        bounds: &[u16],
        rest: &[DenseTerm],
        masks: &[&[bool]],
    ) -> Result<()> {
        rows.retain(|&row| masks.iter().all(|mask| mask.get(row as usize) == Some(&true)));
        for term in rest {
            rows.iter().for_each(|&row| prefetch_at(term.impacts, row as usize));
        }
        for row in rows.drain(..) {
            let add = |bound: u16, term: &DenseTerm| {
                bound.saturating_add(bound_of(term.impacts[row as usize], term.factor))
            };
            self.offer(row, rest.iter().fold(bounds[row as usize - first], add))?;
        }
        Ok(())
    }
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
        let Buffers { terms, bounds, rows, candidates } = buffers;
        let (index, mut listed, mut dense) = (segment.index, Vec::new(), Vec::new());
        let scale = FULL_SCALE / terms.iter().map(|term| term.count * term.idf).sum::<f64>();
        for term in terms.iter() {
            let factor = (term.count * term.idf * scale) as u16 + 2;
            match index.of(term.column) {
                (Impacts::Listed(rows, impacts), _) => {
                    memory::push(&mut listed, (rows, impacts, factor))?
                }
                (Impacts::Dense(impacts), peak) => memory::push(
                    &mut dense,
                    DenseTerm { impacts, factor, peak: bound_of(peak, factor) },
                )?,
            }
        }
        dense.sort_unstable_by_key(|term| Reverse(term.peak));
        for at in (1..dense.len()).rev() {
            dense[at - 1].peak = dense[at - 1].peak.saturating_add(dense[at].peak);
        }
        // The mean length has drifted since the impacts were computed, and may scale each this much.
        let drift = index.saturation.mean_length / self.saturation.mean_length;
        let (least, most) = (1.0 / drift.max(1.0), 1.0 / drift.min(1.0));
        candidates.rows.clear();
        candidates.highest.clear();
        (candidates.count, candidates.share) = (self.count, least / most);
        candidates.rounding = FULL_SCALE / 250.0 + 4.0 * terms.len() as f64;
        candidates.needed = ((floor / (self.saturation.k1 + 1.0) * scale / most) as u16).max(1);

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
            let lowest_with = |rest: &[DenseTerm], needed: u16| {
                needed.saturating_sub(rest.first().map_or(0, |term| term.peak))
            };
            if postings == 0 && lowest_with(&dense, candidates.needed) > 0 {
                continue;
            }
            let (allowed, mut rest) =
                (segment.masks.first().map(|mask| &mask[first..]), &dense[..]);
            while let [term, later @ ..] = rest
                && count_reaching(bounds, lowest_with(rest, candidates.needed), allowed) > FEW_ROWS
            {
                for (bound, &impact) in bounds.iter_mut().zip(&term.impacts[first..]) {
                    *bound = bound.saturating_add(bound_of(impact, term.factor));
                }
                rest = later;
            }
            for (start, chunk) in (first..).step_by(CHUNK).zip(bounds.as_chunks::<CHUNK>().0) {
                let lowest = lowest_with(rest, candidates.needed);
                let mut reaching = bits(chunk, |bound| bound >= lowest);
                if reaching == 0 {
                    continue;
                }
                if let Some(mask) = allowed.and_then(|mask| mask[start - first..].first_chunk()) {
                    reaching &= bits(mask, |is_allowed| is_allowed);
                }
                while reaching != 0 {
                    rows.push(start as u32 + reaching.trailing_zeros());
                    reaching &= reaching - 1;
                }
                if rows.len() >= FEW_ROWS {
                    candidates.offer_all(rows, first, bounds, rest, &segment.masks)?;
                }
            }
            candidates.offer_all(rows, first, bounds, rest, &segment.masks)?;
            bounds.fill(0);
        }
        let needed = candidates.needed;
        candidates.rows.retain(|&(_, bound)| bound >= needed);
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
        for batch in buffers.candidates.rows.chunks(16) {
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

/// A bit for each item that passes the test.
#[inline(always)]
fn bits<T: Copy>(items: &[T; CHUNK], test: impl Fn(T) -> bool) -> u64 {
    (0..).zip(items).fold(0, |bits, (at, &item)| bits | u64::from(test(item)) << at)
}

#[inline(always)]
fn count_reaching(bounds: &[u16], lowest: u16, allowed: Option<&[bool]>) -> usize {
    let count: u16 = match allowed {
        None => bounds.iter().map(|&bound| u16::from(bound >= lowest)).sum(),
        Some(mask) => bounds
            .iter()
            .zip(mask)
            .map(|(&bound, &is_allowed)| u16::from((bound >= lowest) & is_allowed))
            .sum(),
    };
    count.into()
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
