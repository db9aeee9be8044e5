//! The inverted index of one segment of a BM25 index.
//!
//! A posting's *impact* is `count / (count + saturation)`, rounded up to a number of 255ths. It
//! bounds the posting's part of a score, so integer sums can rule out nearly every row.

use crate::parallel::ThreadPool;
use crate::sparse::{Csr, filling_offsets};
use crate::{Result, memory};

/// Rows are scored this many at a time.
pub(super) const CHUNK: usize = 64;
/// A term that more than one row in this many has gets an impact for every row, with no list.
const DENSE_SHARE: usize = 32;

/// BM25's `k1` and `b`, and the mean length of a document.
#[derive(Clone, Copy)]
pub struct Saturation {
    pub k1: f64,
    pub b: f64,
    pub mean_length: f64,
}

impl Saturation {
    #[inline(always)]
    pub(super) fn of(self, length: f64) -> f64 {
        self.k1 * (1.0 - self.b + self.b * length / self.mean_length)
    }
}

pub(super) enum Impacts<'a> {
    /// The rows that have the term, in order, and their impacts.
    Listed(&'a [u32], &'a [u8]),
    /// An impact for each row, padded to whole chunks.
    Dense(&'a [u8]),
}

pub struct ImpactIndex {
    /// What the impacts were computed with. Its mean length is that of this segment alone.
    pub(super) saturation: Saturation,
    pub(super) lengths: Vec<f64>,
    pub(super) frequencies: Vec<u64>,
    offsets: Vec<usize>,
    rows: Vec<u32>,
    impacts: Vec<u8>,
    /// The terms that have no list, in order, and a block of impacts for each.
    dense_terms: Vec<u32>,
    dense: Vec<u8>,
    /// For each of those terms, its highest impact.
    dense_peaks: Vec<u8>,
}

impl ImpactIndex {
    pub fn new(pool: &ThreadPool, counts: &Csr<f32>, k1: f64, b: f64) -> Result<Self> {
        let (height, frequencies) = (counts.height(), counts.column_counts(pool)?);
        let length_of = |row| counts.row(row).1.iter().map(|&count| f64::from(count)).sum::<f64>();
        let lengths = memory::collect((0..height).map(length_of))?;
        let mean_length = (lengths.iter().sum::<f64>() / height.max(1) as f64).max(1e-9);
        let saturation = Saturation { k1, b, mean_length };

        let (padded, mut listed) =
            (height.next_multiple_of(CHUNK), memory::collect(frequencies.iter().copied())?);
        let mut dense_terms = Vec::new();
        for (term, frequency) in (0..).zip(&mut listed) {
            if *frequency as usize * DENSE_SHARE > padded.max(16 * CHUNK) {
                memory::push(&mut dense_terms, term)?;
                *frequency = 0;
            }
        }
        let (mut offsets, stored) =
            (filling_offsets(&listed)?, listed.iter().sum::<u64>() as usize);
        let mut blocks = memory::filled(counts.width(), u32::MAX)?;
        (0..).zip(&dense_terms).for_each(|(block, &term)| blocks[term as usize] = block);
        let (mut rows, mut impacts) = (memory::zeroed(stored)?, memory::zeroed(stored)?);
        let (mut dense, cancel) =
            (memory::zeroed(padded * dense_terms.len())?, pool.cancellation_check());
        for (row, &length) in lengths.iter().enumerate() {
            let ((terms, counts), saturation) = (counts.row(row), saturation.of(length) as f32);
            for (&term, &count) in terms.iter().zip(counts) {
                let impact = ((255.001 * count / (count + saturation)) as u8).saturating_add(1);
                match blocks[term as usize] {
                    u32::MAX => {
                        let next = &mut offsets[term as usize + 1];
                        (rows[*next], impacts[*next]) = (row as u32, impact);
                        *next += 1;
                    }
                    block => dense[block as usize * padded + row] = impact,
                }
            }
            cancel.check(4 * terms.len())?;
        }
        let peak = |block: &[u8]| block.iter().fold(0, |peak, &impact| impact.max(peak));
        let dense_peaks = memory::collect(dense.chunks(padded.max(1)).map(peak))?;
        Ok(Self {
            saturation,
            lengths,
            frequencies,
            offsets,
            rows,
            impacts,
            dense_terms,
            dense,
            dense_peaks,
        })
    }

    /// The term's impacts, and a bound on the highest of them.
    pub(super) fn of(&self, term: u32) -> (Impacts<'_>, u8) {
        match self.dense_terms.binary_search(&term) {
            Ok(block) => {
                let padded = self.lengths.len().next_multiple_of(CHUNK);
                (Impacts::Dense(&self.dense[block * padded..][..padded]), self.dense_peaks[block])
            }
            Err(_) => {
                let cells = self.offsets[term as usize]..self.offsets[term as usize + 1];
                (Impacts::Listed(&self.rows[cells.clone()], &self.impacts[cells]), u8::MAX)
            }
        }
    }
}
