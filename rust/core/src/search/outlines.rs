//! What a bag of words cannot show: a text's numbers and symbols, and the order of its words.

use crate::hashing::{absorb, hash_bytes};
use crate::memory::{self, Scratch};
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::sparse::{CsrBuffers, RowBlocks, RowWriter};
use crate::text::{Window, WindowConsumer, utf8};
use crate::vectorize::{Pass, Task};
use crate::{Error, Result};

/// Hashes of a text's figures in order, of its bag of units, and of all its units in order. A
/// *figure* is a symbol, a unit that has a digit, or an English negator. Indexes store these, so
/// they must not change.
pub type Outline = [u32; 4];

fn is_figure(unit: &[u8]) -> bool {
    let starts_word = char::from_u32(utf8::decode(unit).0).is_some_and(char::is_alphabetic);
    // The tokenizer leaves a "t" of "n't".
    let negates = matches!(unit, b"not" | b"no" | b"never" | b"cannot" | b"t");
    negates || !(starts_word || unit[0] == b'_') || unit.iter().any(u8::is_ascii_digit)
}

/// Makes each document its [`Outline`], followed by a hash of each unit if it `keeps_units`.
#[derive(Default)]
pub struct Outlining {
    keeps_units: bool,
    sums: [u64; 3],
    row: Scratch<u32>,
    rows: RowWriter<u32>,
}

impl Outlining {
    pub fn new(keeps_units: bool) -> Self {
        Self { keeps_units, ..Self::default() }
    }
}

impl Task for Outlining {
    fn for_new_thread(&self) -> Result<Self> {
        Ok(Self::new(self.keeps_units))
    }
}

impl WindowConsumer for Outlining {
    fn consume(
        &mut self,
        row: usize,
        window: &Window,
        is_last: bool,
        _: &CancellationCheck,
    ) -> Result<()> {
        if self.row.is_empty() {
            self.row.extend(&Outline::default())?;
        }
        let [mut figures, mut bag, mut order] = self.sums;
        for unit in window.units[..window.owned].iter().map(|unit| unit.of(window.text)) {
            let hash = hash_bytes(unit);
            (bag, order) = (bag.wrapping_add(hash), absorb(order, hash));
            if is_figure(unit) {
                figures = absorb(figures, hash);
            }
            if self.keeps_units {
                self.row.push(hash as u32)?;
            }
        }
        self.sums = if is_last { [0; 3] } else { [figures, bag, order] };
        if is_last {
            let outline = [figures, figures >> 32, bag, order].map(|hash| hash as u32);
            self.row[..outline.len()].copy_from_slice(&outline);
            self.rows.push(row, &self.row)?;
            self.row.clear();
        }
        Ok(())
    }
}

impl Pass<'_, Outlining> {
    /// The hashes are the rows' values. The columns are not used.
    pub fn finish(self, pool: &ThreadPool) -> Result<CsrBuffers<u32>> {
        RowBlocks::new(self.into_tasks().flat_map(|task| task.rows.blocks)).into_values(pool)
    }
}

/// The outlines of a table's cells, one column after another.
#[derive(Clone, Copy)]
pub struct Outlines<'a> {
    offsets: &'a [i64],
    hashes: &'a [u32],
    height: usize,
}

impl<'a> Outlines<'a> {
    pub fn new(offsets: &'a [i64], hashes: &'a [u32], height: usize) -> Result<Self> {
        let is_whole = offsets.first() == Some(&0)
            && offsets.last() == Some(&(hashes.len() as i64))
            && offsets.windows(2).all(|ends| ends[1].saturating_sub(ends[0]) >= 4)
            && (offsets.len() - 1).is_multiple_of(height);
        let outlines = is_whole.then_some(Self { offsets, hashes, height });
        outlines.ok_or_else(|| Error::invalid("The outlines do not fit the rows."))
    }

    fn cells(self, row: u32) -> impl Iterator<Item = (&'a Outline, &'a [u32])> {
        (row as usize..self.offsets.len() - 1).step_by(self.height).filter_map(move |cell| {
            self.hashes[self.offsets[cell] as usize..self.offsets[cell + 1] as usize]
                .split_first_chunk()
        })
    }

    /// A hash that differs between rows whose figures differ.
    pub fn figures(self, row: u32) -> u64 {
        let whole = |&[low, high, ..]: &Outline| u64::from(high) << 32 | u64::from(low);
        self.cells(row).fold(0, |hash, (outline, _)| absorb(hash, whole(outline)))
    }

    pub(super) fn order(self, row: u32) -> u64 {
        self.cells(row).fold(0, |hash, (&[.., order], _)| absorb(hash, order.into()))
    }

    /// Whether two rows have the same units in another order, which takes no time to tell.
    pub(super) fn are_shuffled(self, a: u32, b: u32) -> bool {
        self.cells(a).zip(self.cells(b)).any(|((a, _), (b, _))| a[2] == b[2] && a[3] != b[3])
    }

    /// Whether the units that two rows have equally often come in the same order in both.
    pub(super) fn agree(self, a: u32, b: u32) -> Result<bool> {
        if self.are_shuffled(a, b) {
            return Ok(false);
        }
        for ((_, a), (_, b)) in self.cells(a).zip(self.cells(b)) {
            let start = a.iter().zip(b).take_while(|(a, b)| a == b).count();
            let (a, b) = (&a[start..], &b[start..]);
            let end = a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count();
            let (a, b) = (&a[..a.len() - end], &b[..b.len() - end]);
            let mut signed = memory::with_capacity(a.len() + b.len())?;
            signed.extend(a.iter().map(|&unit| (unit, 1)).chain(b.iter().map(|&unit| (unit, -1))));
            signed.sort_unstable();
            let mut even = memory::with_capacity(a.len())?;
            for same in signed.chunk_by(|a, b| a.0 == b.0) {
                if same.iter().map(|&(_, sign)| sign).sum::<i64>() == 0 {
                    even.push(same[0].0);
                }
            }
            let is_even = |unit: &&u32| even.binary_search(unit).is_ok();
            if !a.iter().filter(is_even).eq(b.iter().filter(is_even)) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
