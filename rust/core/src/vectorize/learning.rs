//! Counting while the vocabulary is being learned.

use super::counter::{RowCounter, add_counts, add_up_runs, sorted};
use super::{Counting, Counts, Features, Pass};
use crate::memory::Scratch;
use crate::parallel::{Crew, Pulse};
use crate::simd::Simd;
use crate::sparse::{Block, Entry, RowWriter, Rows};
use crate::text::{Analyzer, Window};
use crate::vocab::{Census, Lexicon, NONE, TermIds};
use crate::{Error, Result};

pub struct Learning {
    lexicon: Lexicon,
    ids: TermIds,
    keeps_rows: bool,
}

/// All that a pass learned.
pub struct Learned {
    pub census: Census,
    pub frequencies: Vec<u64>,
    pub totals: Option<Vec<u64>>,
    pub rows: UnsortedRows,
}

impl Learning {
    /// Without `keeps_rows`, memory follows the vocabulary alone.
    pub fn new(analyzer: &Analyzer, with_totals: bool, keeps_rows: bool) -> Result<Self> {
        let lexicon = Lexicon::new(analyzer.chain_separator(), with_totals)?;
        Ok(Self { lexicon, ids: TermIds::default(), keeps_rows })
    }
}

impl Features for Learning {
    fn sibling(&self) -> Result<Self> {
        Ok(Self {
            lexicon: self.lexicon.sibling()?,
            ids: TermIds::default(),
            keeps_rows: self.keeps_rows,
        })
    }

    fn counter(&self, simd: Simd) -> RowCounter {
        RowCounter::new(simd, false, NONE)
    }

    fn add(&mut self, window: &Window, row: &mut RowCounter, pulse: &Pulse) -> Result<()> {
        self.ids.find(window, &mut self.lexicon, pulse, |ids| row.add(ids))
    }

    fn finish_row(&mut self, _number: usize, row: &[Entry]) -> Result<bool> {
        self.lexicon.add(row).map(|()| self.keeps_rows)
    }
}

impl Pass<'_, Counting<Learning>> {
    pub fn finish(self, crew: &Crew) -> Result<Learned> {
        let (threads, writers) = self.into_parts();
        let (census, sums) =
            Census::merge(crew, threads.into_iter().map(|thread| thread.lexicon).collect())?;
        let rows = UnsortedRows { writers, positions: sums.positions, terms: census.len() };
        Ok(Learned { census, frequencies: sums.frequencies, totals: sums.totals, rows })
    }
}

/// Rows that still have each thread's own ids in place of columns.
pub struct UnsortedRows {
    writers: Vec<RowWriter<Entry>>,
    /// For each thread, by id: the term's position in the census.
    positions: Vec<Vec<u32>>,
    terms: usize,
}

impl UnsortedRows {
    /// Moves each term to its column, which terms may share; [`NONE`] drops it.
    pub fn into_counts(mut self, crew: &Crew, columns: &[u32]) -> Result<Counts> {
        if columns.len() != self.terms {
            return Err(Error::invalid("the columns do not fit the terms"));
        }
        if !columns.iter().zip(0..).all(|(&column, position)| column == position) {
            crew.map(crew.threads_for(2 * self.terms), &mut self.positions, |positions, _| {
                positions
                    .iter_mut()
                    .for_each(|at| *at = columns.get(*at as usize).copied().unwrap_or(NONE));
                Ok(())
            })?;
        }
        let width = columns.iter().map(|column| column.wrapping_add(1)).max().unwrap_or(0);

        let blocks: Vec<_> = (self.writers.iter_mut().zip(&self.positions))
            .flat_map(|(writer, columns)| {
                writer.blocks.iter_mut().map(move |block| (block, columns))
            })
            .collect();
        let threads = crew.threads_for(blocks.iter().map(|(block, _)| 3 * block.cells.len()).sum());
        let simd = crew.simd;
        crew.map(threads, blocks, |(block, columns), _| {
            simd.run(
                #[inline(always)]
                || relabel(block, columns, width, simd),
            )
        })?;
        Ok(Counts(Rows::new(self.writers.into_iter().flat_map(|writer| writer.blocks))))
    }
}

/// Replaces ids by columns below `width`, and sorts each row, in place.
#[inline(always)]
fn relabel(block: &mut Block<Entry>, columns: &[u32], width: u32, simd: Simd) -> Result<()> {
    // One pass over the whole block lets the cache misses overlap.
    block.cells.iter_mut().for_each(|entry| entry.column = columns[entry.column as usize]);

    // A count rides through the sort in the bits that the column leaves free.
    let count_bits = width.leading_zeros().min(20);
    let (mut keys, mut read, mut written) = (Scratch::default(), 0, 0);
    for len in &mut block.lengths {
        let row = read..read + *len as usize;
        read = row.end;
        let (mut kept, mut all_counts) = (0, 0);
        let packed = keys.reset(row.len())?;
        for entry in &block.cells[row.clone()] {
            packed[kept] = entry.column << count_bits | entry.count as u32;
            kept += usize::from(entry.column != NONE);
            all_counts |= entry.count as u32;
        }
        keys.truncate(kept);

        let new_len = if all_counts >> count_bits == 0 && kept < 1 << (31 - count_bits) {
            let unpack = |key: u32| (key >> count_bits, (key & ((1 << count_bits) - 1)) as i32);
            add_up_runs(sorted(&mut keys, simd)?, &mut block.cells[written..], unpack)
        } else {
            block.cells.copy_within(row.clone(), written);
            sort_unpacked(&mut block.cells[written..written + row.len()])?
        };
        *len = new_len as u32;
        written += new_len;
    }
    block.cells.truncate(written);
    Ok(())
}

/// For the rare row whose counts are too large to pack. Returns its new length.
fn sort_unpacked(row: &mut [Entry]) -> Result<usize> {
    row.sort_unstable_by_key(|entry| entry.column);
    let mut len = 0;
    for at in 0..row.partition_point(|entry| entry.column != NONE) {
        if len > 0 && row[len - 1].column == row[at].column {
            row[len - 1].count = add_counts(row[len - 1].count, row[at].count)?;
        } else {
            row[len] = row[at];
            len += 1;
        }
    }
    Ok(len)
}
