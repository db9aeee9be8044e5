//! Counting one row by sorting its keys and measuring the runs of equal ones. This needs no array
//! as wide as the vocabulary, so a short document costs little.

use crate::memory::Scratch;
use crate::simd::{PAIR_GROUP, SORT_GROUP, Simd};
use crate::sparse::Entry;
use crate::{Error, Result};

/// Keys are folded into the row once there are this many, so that memory use depends on the
/// distinct terms and not on the document's length.
const MOST_PENDING: usize = 1 << 20;

pub struct SortingCounter {
    simd: Simd,
    /// If true, a key is twice its column, plus one if it counts as -1. Otherwise a key is just its
    /// column.
    is_signed: bool,
    /// Keys from this value up are ignored.
    limit: u32,
    keys: Scratch<u32>,
    row: Scratch<Entry>,
    merged: Scratch<Entry>,
}

impl SortingCounter {
    pub fn new(simd: Simd, is_signed: bool, limit: u32) -> Self {
        let (keys, row, merged) = Default::default();
        Self { simd, is_signed, limit, keys, row, merged }
    }

    pub fn start(&mut self) {
        self.keys.clear();
        self.row.clear();
    }

    #[inline]
    pub fn add(&mut self, keys: &[u32]) -> Result<()> {
        self.keys.extend(keys)?;
        if self.keys.len() > MOST_PENDING.max(self.row.len() / 4) { self.fold() } else { Ok(()) }
    }

    /// The keys that were added, unless some have been counted already.
    pub fn unsorted_keys(&self) -> Option<&[u32]> {
        self.row.is_empty().then_some(&self.keys)
    }

    /// Returns the row's counts, sorted by column.
    pub fn finish(&mut self) -> Result<&[Entry]> {
        self.fold()?;
        Ok(&self.row)
    }

    fn fold(&mut self) -> Result<()> {
        let len = self.keys.len();
        let keys = self.keys.reset((len + PAIR_GROUP).next_multiple_of(SORT_GROUP))?;
        self.simd.sort(keys, len);
        let len = keys[..len].partition_point(|&key| key < self.limit);
        let earlier = self.row.len();
        let entries = self.row.spare(len + PAIR_GROUP)?;
        let mut count = self.simd.count_runs(keys, len, bytemuck::cast_slice_mut(entries));
        if self.is_signed {
            count = self.simd.run(
                #[inline(always)]
                || apply_signs(&mut entries[..count]),
            );
        }
        self.row.advance(count);
        self.keys.clear();
        if earlier > 0 { self.merge(earlier) } else { Ok(()) }
    }

    /// Merges the two sorted parts of the row, which meet at `middle`.
    fn merge(&mut self, middle: usize) -> Result<()> {
        let (mut earlier, later) = self.row.split_at(middle);
        self.merged.clear();
        for &(mut entry) in later {
            while let Some(&next) = earlier.first().filter(|next| next.column <= entry.column) {
                earlier = &earlier[1..];
                if next.column < entry.column {
                    self.merged.push(next)?;
                } else {
                    entry.count = add_counts(entry.count, next.count)?;
                }
            }
            self.merged.push(entry)?;
        }
        self.merged.extend(earlier)?;
        std::mem::swap(&mut self.row, &mut self.merged);
        Ok(())
    }
}

pub fn add_counts(a: i32, b: i32) -> Result<i32> {
    a.checked_add(b).ok_or_else(count_overflow)
}

pub fn count_overflow() -> Error {
    Error::invalid("counts one column more than 2,147,483,647 times")
}

/// Turns the counts of signed keys into those of their columns, and returns how many there are.
#[inline(always)]
fn apply_signs(entries: &mut [Entry]) -> usize {
    for Entry { column, count } in &mut *entries {
        (*column, *count) = (*column >> 1, if *column & 1 == 0 { *count } else { -*count });
    }
    let pairs = entries.iter().zip(entries.iter().skip(1));
    if !pairs.fold(false, |any, (a, b)| any | (a.column == b.column)) {
        return entries.len();
    }
    let mut last = 0;
    for at in 1..entries.len() {
        if entries[at].column == entries[last].column {
            entries[last].count += entries[at].count;
        } else {
            last += 1;
            entries[last] = entries[at];
        }
    }
    last + 1
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_row_longer_than_one_fold_agrees_with_a_map() {
        let mut random = fastrand::Rng::with_seed(5);
        let keys: Vec<u32> = (0..MOST_PENDING * 5 / 2).map(|_| random.u32(..3_000_000)).collect();
        let mut expected = BTreeMap::new();
        for key in keys.iter().filter(|&&key| key < 2_900_000) {
            *expected.entry(key / 2).or_insert(0) += if key % 2 == 0 { 1 } else { -1 };
        }
        let mut counter = SortingCounter::new(Simd::best(), true, 2_900_000);
        keys.chunks(1000).for_each(|keys| counter.add(keys).unwrap());
        assert!(
            counter.finish().unwrap().iter().map(|entry| (entry.column, entry.count)).eq(expected)
        );
    }
}
