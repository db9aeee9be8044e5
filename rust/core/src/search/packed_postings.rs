//! Counts by term, in the form that a model file stores. A search unpacks only its own terms.
//!
//! A term's list is whole numbers of seven bits to a byte, lowest first, in which a set top bit means
//! that more follow. The first is how many rows have the term. Each row then has twice the number of
//! rows skipped before it, plus one if its count is not 1 and so comes next.

use crate::parallel::{CancellationCheck, ThreadPool};
use crate::sparse::{Csr, CsrBuffers, filling_offsets};
use crate::{Error, Result, memory};

pub struct PackedPostings {
    bytes: Vec<u8>,
    /// Where each term's list starts, and where the last one ends.
    offsets: Vec<usize>,
    /// The sum of each row's counts.
    lengths: Vec<u64>,
}

impl PackedPostings {
    /// The counts must be whole numbers.
    pub fn of(pool: &ThreadPool, counts: &Csr<f32>) -> Result<Self> {
        let cancel = pool.cancellation_check();
        // For each term, its frequency, its next row, and the size or else the end of its list.
        let mut lists = memory::zeroed::<(u32, u32, usize)>(counts.width())?;
        let mut lengths = memory::zeroed::<u64>(counts.height())?;
        let code = |skipped: u32, count: u64| 2 * u64::from(skipped) + u64::from(count != 1);
        for (row, length) in (0..).zip(&mut lengths) {
            let ((terms, counts), mut sum) = (counts.row(row as usize), 0_u64);
            for (&term, &count) in terms.iter().zip(counts) {
                let ((frequency, next, size), count) = (&mut lists[term as usize], whole(count));
                let skipped = u32::checked_sub(row, *next).ok_or_else(malformed)?;
                *size += size_of_number(code(skipped, count))
                    + usize::from(count != 1) * size_of_number(count);
                (*frequency, *next, sum) = (*frequency + 1, row + 1, sum.saturating_add(count));
            }
            *length = sum;
            cancel.check(4 * terms.len())?;
        }
        let sizes =
            lists.iter().map(|&(frequency, _, size)| size + size_of_number(frequency.into()));
        let offsets = offsets_of(sizes)?;
        let mut bytes = memory::zeroed(offsets[lists.len()])?;
        for ((frequency, next, end), &start) in lists.iter_mut().zip(&offsets) {
            (*next, *end) = (0, write(&mut bytes, start, (*frequency).into()));
        }
        for row in 0..counts.height() as u32 {
            let (terms, counts) = counts.row(row as usize);
            for (&term, &count) in terms.iter().zip(counts) {
                let ((_, next, end), count) = (&mut lists[term as usize], whole(count));
                let mut at = write(&mut bytes, *end, code(row - *next, count));
                if count != 1 {
                    at = write(&mut bytes, at, count);
                }
                (*next, *end) = (row + 1, at);
            }
            cancel.check(8 * terms.len())?;
        }
        Ok(Self { bytes, offsets, lengths })
    }

    /// Takes what [`Self::parts`] gave. A list is checked when it is read.
    pub fn from_parts(bytes: &[u8], sizes: &[u64], lengths: &[u64]) -> Result<Self> {
        let total = sizes.iter().try_fold(0_u64, |total, &size| total.checked_add(size));
        if total != Some(bytes.len() as u64) || lengths.len() > i32::MAX as usize {
            return Err(malformed());
        }
        Ok(Self {
            bytes: memory::collect(bytes.iter().copied())?,
            offsets: offsets_of(sizes.iter().map(|&size| size as usize))?,
            lengths: memory::collect(lengths.iter().copied())?,
        })
    }

    /// The lists, the size of each, and the length of each row.
    pub fn parts(&self) -> Result<(Vec<u8>, Vec<u64>, Vec<u64>)> {
        Ok((
            memory::collect(self.bytes.iter().copied())?,
            memory::collect(self.offsets.windows(2).map(|pair| (pair[1] - pair[0]) as u64))?,
            memory::collect(self.lengths.iter().copied())?,
        ))
    }

    pub fn width(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn height(&self) -> usize {
        self.lengths.len()
    }

    pub(super) fn lengths(&self) -> &[u64] {
        &self.lengths
    }

    pub fn occurrences(&self) -> f64 {
        self.lengths.iter().map(|&length| length as f64).sum()
    }

    /// The number of rows that have the term.
    pub(super) fn frequency(&self, term: usize) -> Result<usize> {
        self.list(term).map(|(frequency, _)| frequency)
    }

    fn list(&self, term: usize) -> Result<(usize, &[u8])> {
        let mut list = &self.bytes[self.offsets[term]..self.offsets[term + 1]];
        let frequency = read(&mut list).filter(|&frequency| frequency <= list.len() as u64);
        Ok((frequency.ok_or_else(malformed)? as usize, list))
    }

    /// Sets `rows` to those that have the term, in order, and `counts` to its count in each.
    pub(super) fn read(
        &self,
        term: usize,
        rows: &mut Vec<u32>,
        counts: &mut Vec<f32>,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let ((frequency, mut list), mut next) = (self.list(term)?, 0);
        rows.clear();
        counts.clear();
        rows.try_reserve_exact(frequency)?;
        counts.try_reserve_exact(frequency)?;
        for _ in 0..frequency {
            let code = read(&mut list).ok_or_else(malformed)?;
            let (row, count) =
                (next + code / 2, if code & 1 == 1 { read(&mut list) } else { Some(1) });
            let count = count.filter(|_| row < self.height() as u64).ok_or_else(malformed)?;
            rows.push(row as u32);
            counts.push(count as i64 as f32);
            next = row + 1;
        }
        if list.is_empty() { cancel.check(16 * frequency + 8) } else { Err(malformed()) }
    }

    /// The counts by row again.
    pub fn rows(&self, pool: &ThreadPool) -> Result<CsrBuffers<f32>> {
        let (mut sizes, cancel) = (memory::zeroed(self.height())?, pool.cancellation_check());
        let (mut rows, mut counts) = (Vec::new(), Vec::new());
        for term in 0..self.width() {
            self.read(term, &mut rows, &mut counts, &cancel)?;
            rows.iter().for_each(|&row| sizes[row as usize] += 1);
        }
        let (mut offsets, stored) = (filling_offsets(&sizes)?, sizes.iter().sum::<u64>() as usize);
        let (mut columns, mut values) = (memory::zeroed(stored)?, memory::zeroed(stored)?);
        for term in 0..self.width() {
            self.read(term, &mut rows, &mut counts, &cancel)?;
            for (&row, &count) in rows.iter().zip(&counts) {
                let next = &mut offsets[row as usize + 1];
                (columns[*next], values[*next]) = (term as i32, count);
                *next += 1;
            }
        }
        let offsets = memory::collect(offsets.iter().map(|&offset| offset as i64))?;
        Ok(CsrBuffers { offsets, columns, values })
    }
}

#[cold]
fn malformed() -> Error {
    Error::invalid("The index is damaged: its counts do not fit its texts.")
}

#[inline(always)]
fn whole(count: f32) -> u64 {
    (count as i64).max(0) as u64
}

fn offsets_of(sizes: impl ExactSizeIterator<Item = usize>) -> Result<Vec<usize>> {
    let mut offsets = memory::zeroed(sizes.len() + 1)?;
    sizes.enumerate().for_each(|(at, size)| offsets[at + 1] = offsets[at] + size);
    Ok(offsets)
}

#[inline(always)]
fn size_of_number(number: u64) -> usize {
    ((number | 1).ilog2() / 7 + 1) as usize
}

/// Returns where the number ends.
#[inline(always)]
fn write(bytes: &mut [u8], mut at: usize, mut number: u64) -> usize {
    while number >= 128 {
        bytes[at] = number as u8 | 128;
        (at, number) = (at + 1, number >> 7);
    }
    bytes[at] = number as u8;
    at + 1
}

/// Takes a number of up to 63 bits off the front.
#[inline(always)]
fn read(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for place in 0..9 {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 127) << (7 * place);
        if byte < 128 {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sparse::OwnedCsr;

    fn random_counts(random: &mut fastrand::Rng, height: usize) -> OwnedCsr<f32> {
        let mut rows = CsrBuffers::empty();
        for _ in 0..height {
            let terms = Vec::from_iter((0..16).filter(|&term| random.u32(..1 << term) == 0));
            let count = |_| [1.0, 1.0, 2.0, 127.0, 128.0, 3e9][random.usize(..6)];
            rows.push_row(&terms, &Vec::from_iter(terms.iter().map(count))).unwrap();
        }
        OwnedCsr::of(rows, 17)
    }

    #[test]
    fn the_rows_come_back_from_the_parts() {
        let (pool, mut random) = (ThreadPool::for_tests(1), fastrand::Rng::with_seed(1));
        for height in [0, 1, 64, 40_000] {
            let counts = random_counts(&mut random, height);
            let (bytes, sizes, lengths) =
                PackedPostings::of(&pool, &counts.view()).unwrap().parts().unwrap();
            let found = PackedPostings::from_parts(&bytes, &sizes, &lengths).unwrap();
            let (found, expected) =
                (found.rows(&pool).unwrap(), counts.view().to_buffers().unwrap());
            assert_eq!((found.offsets, found.columns), (expected.offsets, expected.columns));
            assert_eq!(found.values, expected.values);
        }
    }

    #[test]
    fn a_list_that_does_not_fit_is_refused() {
        let rows = |list: &[u8]| {
            PackedPostings::from_parts(list, &[list.len() as u64], &[1, 1])?
                .rows(&ThreadPool::for_tests(1))
        };
        assert_eq!(rows(&[2, 0, 1, 5]).unwrap().values, [1.0, 5.0]);
        let lists: [&[u8]; 7] = [&[], &[1], &[1, 4], &[1, 1], &[1, 128], &[1, 0, 0], &[255; 12]];
        assert!(lists.into_iter().all(|list| rows(list).is_err()));
        assert!(PackedPostings::from_parts(&[0], &[u64::MAX, 2], &[]).is_err());
    }
}
