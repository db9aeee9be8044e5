//! The kernel that scores one query against all rows by walking the postings of each of its terms
//! in turn.

use super::measure::{Measure, Pairs};
use super::top_k::TopK;
use crate::Result;
use crate::parallel::CancellationCheck;
use crate::simd::Simd;
use crate::sparse::{Float, Postings};

/// The number of sums that are scored and tested together.
const CHUNK: usize = 64;

/// Scanning this many sums costs as much as revisiting one posting.
pub(super) const SCANS_PER_POSTING: usize = 12;

/// Adds the query's dot product with each row to `sums`, and returns the number of postings that it
/// read.
#[inline]
pub(super) fn add_products<T: Float>(
    (columns, values): (&[u32], &[T]),
    postings: &Postings<T>,
    sums: &mut [T],
    cancel: &CancellationCheck,
) -> Result<usize> {
    let mut count = 0;
    for (&column, &value) in columns.iter().zip(values) {
        let (rows, weights) = postings.of(column);
        for (&row, &weight) in rows.iter().zip(weights) {
            sums[row as usize] += value * weight;
        }
        count += rows.len();
        cancel.check(rows.len())?;
    }
    Ok(count)
}

pub(super) struct TermAtATime<'a, T> {
    pub postings: &'a Postings<T>,
    pub measure: Measure<'a>,
    pub simd: Simd,
}

impl<T: Float> TermAtATime<'_, T> {
    /// Offers `best` every row that could be a match. `sums` must be all zeros, and is left that
    /// way.
    pub fn search(
        &self,
        query: usize,
        terms: (&[u32], &[T]),
        sums: &mut [T],
        best: &mut TopK<T>,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let (measure, takes_zero) = (self.measure, self.measure.is_distance());
        let postings = add_products(terms, self.postings, sums, cancel)?;
        if !takes_zero && postings * SCANS_PER_POSTING < sums.len() {
            for &row in terms.0.iter().flat_map(|&column| self.postings.of(column).0) {
                let mut score = [std::mem::take(&mut sums[row as usize])];
                measure.score(Pairs::Along { query, first_row: row as usize }, &mut score);
                best.offer(row, score[0])?;
            }
            return Ok(());
        }
        cancel.check(sums.len())?;
        self.simd.run(
            #[inline(always)]
            || {
                let (whole, rest) = sums.as_chunks_mut::<CHUNK>();
                let first_of_rest = whole.len() * CHUNK;
                for (number, scores) in whole.iter_mut().enumerate() {
                    offer_chunk(measure, query, number * CHUNK, scores, best)?;
                }
                offer_chunk(measure, query, first_of_rest, rest, best)
            },
        )
    }
}

#[inline(always)]
fn offer_chunk<T: Float>(
    measure: Measure,
    query: usize,
    first_row: usize,
    sums: &mut [T],
    best: &mut TopK<T>,
) -> Result<()> {
    measure.score(Pairs::Along { query, first_row }, sums);
    best.offer_later_rows(first_row, sums)?;
    sums.fill(T::default());
    Ok(())
}
