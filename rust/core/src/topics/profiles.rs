//! Texts as distributions over stems, with each distinct text once.

use std::cmp::Reverse;

use super::log2;
use crate::hashing::absorb;
use crate::parallel::ThreadPool;
use crate::sparse::Csr;
use crate::vocab::Vocabulary;
use crate::{Error, Result, memory};

/// Words that start with the same five characters have one stem, which needs no language's rules.
/// A word with a digit is a code or a number, and stays whole.
const STEM_LENGTH: usize = 5;
/// Only the commonest stems are kept, which bounds the memory of the groups.
const MOST_STEMS: usize = 1 << 16;
const PREFETCH_DISTANCE: usize = 24;
const DROPPED: u32 = u32::MAX;

/// A stem, and its share of a text's weight.
pub(super) type Cell = (u32, f32);

/// The distinct texts that share a stem with another record. They are in the order of their hashes,
/// so the order of the records does not change the topics.
pub struct Profiles {
    offsets: Vec<usize>,
    cells: Vec<Cell>,
    /// The square root of each text's number of copies, so that no text outweighs a whole topic.
    pub weights: Vec<f32>,
    pub(super) width: usize,
    /// For each record, its profile, if it has one.
    pub of_record: Vec<Option<u32>>,
}

impl Profiles {
    /// Takes sorted rows of counts, whose columns are the sorted terms of `vocabulary`.
    pub fn of_terms(pool: &ThreadPool, counts: &Csr<f32>, vocabulary: &Vocabulary) -> Result<Self> {
        Self::new(pool, counts, &stems(vocabulary)?)
    }

    /// `stems` has each column's stem. Columns with one stem are next to each other.
    pub(super) fn new(pool: &ThreadPool, counts: &Csr<f32>, stems: &[u32]) -> Result<Self> {
        if stems.len() != counts.width() || counts.height() > u32::MAX as usize {
            return Err(Error::invalid("the rows do not fit the terms"));
        }
        let (cancel, hashed) = (pool.cancellation_check(), hashed_rows(pool, counts)?);
        let copies = || hashed.chunk_by(|a, b| a.0 == b.0 && counts.row(a.1) == counts.row(b.1));

        // A text with copies counts twice, which is enough to keep its stems.
        let mut frequencies = memory::zeroed::<u32>(stems.len())?;
        let (mut texts, mut cell_count) = (0, 0);
        for copies in copies() {
            let row = counts.row(copies[0].1);
            let times = copies.len().min(2);
            by_stem(row, stems, |stem, _| frequencies[stem] += times as u32);
            (texts, cell_count) = (texts + times, cell_count + row.0.len());
            cancel.check(3 * row.0.len())?;
        }
        let (columns, width) = kept_stems(&frequencies, texts)?;

        let (mut of_record, mut weights) = (memory::filled(counts.height(), None)?, Vec::new());
        let (mut offsets, mut cells) = (vec![0], memory::with_capacity::<Cell>(cell_count)?);
        for copies in copies() {
            let (row, start) = (counts.row(copies[0].1), cells.len());
            by_stem(row, stems, |stem, count| match columns[stem] {
                (DROPPED, _) => {}
                (column, idf) if count == 1.0 => cells.push((column, idf)),
                (column, idf) => {
                    cells.push((column, idf * (1.0 + std::f32::consts::LN_2 * log2(count))));
                }
            });
            if cells.len() > start {
                let total: f32 = cells[start..].iter().map(|cell| cell.1).sum();
                cells[start..].iter_mut().for_each(|cell| cell.1 /= total);
                copies.iter().for_each(|copy| of_record[copy.1] = Some(offsets.len() as u32 - 1));
                memory::push(&mut weights, (copies.len() as f32).sqrt())?;
                memory::push(&mut offsets, cells.len())?;
            }
            cancel.check(10 * row.0.len())?;
        }
        Ok(Self { offsets, cells, weights, width, of_record })
    }

    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Each topic needs two records, and a text that no other topic has.
    pub fn most_topics(&self) -> usize {
        self.len().min(self.of_record.iter().flatten().count() / 2)
    }

    pub(super) fn cells_before(&self, row: usize) -> usize {
        self.offsets[row]
    }

    /// The cells from a little way into that row, up to the end of the last one.
    pub(super) fn ahead(&self, row: usize) -> &[Cell] {
        self.cells.get(self.offsets[row] + PREFETCH_DISTANCE..).unwrap_or_default()
    }

    /// The shares add up to one.
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &[Cell] {
        &self.cells[self.offsets[row]..self.offsets[row + 1]]
    }
}

/// Numbers each term's stem by the first term that has it.
fn stems(vocabulary: &Vocabulary) -> Result<Vec<u32>> {
    let mut stems = memory::with_capacity(vocabulary.width())?;
    let (mut buffer, mut previous, mut first) = (Vec::new(), Vec::new(), 0);
    for column in 0..vocabulary.width() {
        let term = vocabulary.term_text(column, &mut buffer)?;
        let mut starts = (0..term.len()).filter(|&at| term[at] & 0xC0 != 0x80);
        let end = starts.nth(STEM_LENGTH).filter(|_| !term.iter().any(u8::is_ascii_digit));
        let stem = &term[..end.unwrap_or(term.len())];
        if stem != previous {
            stem.clone_into(&mut previous);
            first = column as u32;
        }
        stems.push(first);
    }
    Ok(stems)
}

/// The hash and the number of each row, sorted.
fn hashed_rows(pool: &ThreadPool, counts: &Csr<f32>) -> Result<Vec<(u64, usize)>> {
    let mut hashed = memory::collect((0..counts.height()).map(|row| (0, row)))?;
    let (ranges, threads) = counts.ranges(pool, 2, 10);
    let pieces = memory::split(&mut hashed, ranges.iter().map(ExactSizeIterator::len));
    pool.map(threads, pieces, |piece, _| {
        for (hash, row) in piece {
            let (columns, values) = counts.row(*row);
            for (&column, count) in columns.iter().zip(values) {
                *hash = absorb(*hash, u64::from(column) << 32 | u64::from(count.to_bits()));
            }
        }
        Ok(())
    })?;
    hashed.sort_unstable();
    Ok(hashed)
}

/// Calls `visit` with each stem of a row, and the sum of its words' counts.
#[inline(always)]
fn by_stem(row: (&[u32], &[f32]), stems: &[u32], mut visit: impl FnMut(usize, f32)) {
    let ((columns, counts), mut sum) = (row, 0.0);
    for (at, (&column, &count)) in columns.iter().zip(counts).enumerate() {
        let stem = stems[column as usize];
        sum += count;
        if columns.get(at + 1).is_none_or(|&next| stems[next as usize] != stem) {
            visit(stem as usize, std::mem::take(&mut sum));
        }
    }
}

/// Gives each stem a column and an idf, and returns how many are kept. The commonest come first, so
/// that they share the cache.
fn kept_stems(frequencies: &[u32], texts: usize) -> Result<(Vec<(u32, f32)>, usize)> {
    let mut kept = memory::collect(0..frequencies.len())?;
    kept.retain(|&stem| frequencies[stem] > 1);
    kept.sort_unstable_by_key(|&stem| (Reverse(frequencies[stem]), stem));
    kept.truncate(MOST_STEMS);
    let mut columns = memory::filled(frequencies.len(), (DROPPED, 0.0))?;
    for (column, &stem) in kept.iter().enumerate() {
        let idf = log2((texts + 1) as f32 / frequencies[stem] as f32);
        // Among millions of texts, the idf of a stem that all have rounds to zero.
        columns[stem] = (column as u32, idf.max(f32::EPSILON));
    }
    Ok((columns, kept.len()))
}
