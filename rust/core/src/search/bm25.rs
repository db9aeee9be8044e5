//! BM25 over segments of raw counts, whose weights follow from the live rows at query time.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Measure;
use super::bounded_scan::{BoundedScan, Query, QueryTerm};
use super::impacts::{ImpactIndex, Saturation};
use super::nearest::collect_matches;
use super::top_k::{Match, TopK};
use crate::intern::{NONE, PADDING, Span};
use crate::parallel::{Padded, ThreadPool, per_thread};
use crate::simd::Simd;
use crate::sparse::{Csr, CsrBuffers, RowWriter};
use crate::vocab::{Dictionary, TermIndex, Vocabulary};
use crate::{Error, Result, memory};

pub struct Segment<'a> {
    pub index: &'a ImpactIndex,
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

impl Bm25Search<'_> {
    /// For each query, the best rows, numbered through all the segments, and their scores.
    pub fn matches(
        &self,
        pool: &ThreadPool,
        terms: &Vocabulary,
        queries: &Csr<f64>,
    ) -> Result<CsrBuffers<f64>> {
        let rows: usize = self.segments.iter().map(|segment| segment.index.postings.height()).sum();
        if rows > i32::MAX as usize
            || terms.width() != queries.width()
            || !self.segments.iter().all(Segment::is_consistent)
        {
            return Err(Error::invalid("The parts of the index do not fit each other."));
        }
        let (columns, simd) = (self.columns_of(terms, pool.simd)?, pool.simd);
        let mut idfs = memory::zeroed(terms.width())?;
        for (term, idf) in idfs.iter_mut().enumerate() {
            *idf = self.idf_of(&columns, term)?;
        }
        let (ranges, threads) = pool.ranges(queries.height(), |at| at * (1000 + rows / 8));
        let mut states =
            per_thread(threads, || Ok((BoundedScan::default(), RowWriter::default())))?;
        pool.run(&mut states, ranges, |Padded((scan, writer)), range, cancel| {
            let (mut best, mut known) = (TopK::new(self.count, false), Vec::new());
            for query in range.clone() {
                best.start(None, self.threshold * (1.0 - 1e-12_f64.copysign(self.threshold)));
                let ((terms, counts), mut first_row) = (queries.row(query), 0);
                for (Segment { index, masks, .. }, columns) in self.segments.iter().zip(&columns) {
                    known.clear();
                    for (&term, &count) in terms.iter().zip(counts) {
                        let (column, idf) = (columns[term as usize], idfs[term as usize]);
                        if column != NONE && idf > 0.0 {
                            let impacts = index.of(column as usize, cancel)?;
                            memory::push(&mut known, QueryTerm::new(impacts, count, idf))?;
                        }
                    }
                    if !known.is_empty() {
                        let (terms, saturation) = (&mut known, self.saturation);
                        let query = Query { index, terms, masks, saturation, first_row };
                        simd.run(
                            #[inline(always)]
                            || scan.offer_best(query, &mut best, cancel),
                        )?;
                    }
                    first_row += index.postings.height() as u32;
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
    fn idf_of(&self, columns: &[Vec<u32>], term: usize) -> Result<f64> {
        let mut frequency = 0.0;
        for (segment, columns) in self.segments.iter().zip(columns) {
            if columns[term] != NONE {
                let column = columns[term] as usize;
                frequency += segment.index.postings.frequency(column)? as f64
                    - segment.removed.get(column).copied().unwrap_or(0) as f64;
            }
        }
        Ok(match (frequency, self.idf) {
            (0.0, _) => 0.0,
            (_, None) => 1.0,
            (_, Some(idf)) => {
                (idf.documents / (frequency + idf.more_frequency)).ln() / idf.ln_base + idf.plus
            }
        })
    }
}

impl Segment<'_> {
    fn is_consistent(&self) -> bool {
        self.terms.width() == self.index.postings.width()
            && !self.terms.is_chained()
            && self.masks.iter().all(|mask| mask.len() == self.index.postings.height())
    }
}
