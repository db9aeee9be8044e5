//! Counting while the vocabulary is being learned.

use super::counter::{add_counts, add_up_runs, sorted};
use super::tally::Tally;
use super::{Counts, Pass, Task};
use crate::intern::NONE;
use crate::memory::Scratch;
use crate::parallel::{Crew, Pulse};
use crate::simd::{FETCH_AHEAD, Simd, prefetch_at};
use crate::sparse::{Block, Entry, RowWriter, Rows};
use crate::text::{Listener, Window};
use crate::vocab::{Census, Dictionary, Lexicon, TermIds};
use crate::{Error, Result};

pub struct Learning {
    lexicon: Lexicon,
    ids: TermIds,
    tally: Tally,
    rows: Option<RowWriter<Entry>>,
}

/// All that a pass learned.
pub struct Learned {
    pub census: Census,
    pub frequencies: Vec<u64>,
    pub totals: Option<Vec<u64>>,
    pub rows: UnsortedRows,
}

impl Learning {
    /// `separator` is the analyzer's for chains. Without `keeps_rows`, memory follows the
    /// vocabulary alone.
    pub fn new(
        separator: Option<&'static [u8]>,
        with_totals: bool,
        keeps_rows: bool,
    ) -> Result<Self> {
        Ok(Self {
            lexicon: Lexicon::new(separator)?,
            ids: TermIds::default(),
            tally: Tally::new(with_totals),
            rows: keeps_rows.then(RowWriter::default),
        })
    }
}

impl Task for Learning {
    fn sibling(&self) -> Result<Self> {
        Self::new(self.lexicon.separator(), self.tally.has_totals(), self.rows.is_some())
    }
}

impl Listener for Learning {
    fn take(&mut self, number: usize, window: &Window, is_last: bool, pulse: &Pulse) -> Result<()> {
        self.ids.find(window, &mut self.lexicon, pulse, |ids, lexicon| {
            if window.ids.is_empty() || *window.orders.end() > 1 {
                self.tally.prefetch(ids);
            }
            self.tally.add(ids, lexicon.id_count())
        })?;
        if is_last {
            let row = self.tally.finish_row()?;
            self.rows.iter_mut().try_for_each(|rows| rows.push(number, row))?;
        }
        Ok(())
    }

    fn foresee(&mut self, bundle: &Window, ids: &mut Scratch<u32>) -> Result<()> {
        self.lexicon.foresee(bundle, ids).map(|()| self.tally.prefetch(ids))
    }
}

impl Pass<'_, Learning> {
    pub fn finish(self, crew: &Crew) -> Result<Learned> {
        let threads = crew.threads_for(self.units().1);
        let parts = crew.map(threads, Vec::from_iter(self.into_tasks()), |task, _| {
            let (frequencies, totals) = task.tally.into_sums()?;
            Ok((task.lexicon.with_sums(frequencies, totals), task.rows.unwrap_or_default()))
        })?;
        let (lexicons, writers) = parts.into_iter().unzip();
        let (census, sums) = Census::merge(crew, lexicons)?;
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
    /// Moves each term to its column, which terms may share; [`NONE`] drops it. The calling
    /// thread does an `errand` meanwhile.
    pub fn into_counts(
        mut self,
        crew: &Crew,
        columns: &[u32],
        errand: impl FnOnce() -> Result<()>,
    ) -> Result<Counts> {
        if columns.len() != self.terms {
            return Err(Error::invalid("the columns do not fit the terms"));
        }
        let (mut width, mut may_share, mut moves) = (0, false, false);
        for (&column, position) in columns.iter().zip(0..) {
            moves |= column != position;
            may_share |= column < width;
            width = width.max(column.wrapping_add(1));
        }
        if moves {
            crew.map(crew.threads_for(2 * self.terms), &mut self.positions, |positions, _| {
                positions
                    .iter_mut()
                    .for_each(|at| *at = columns.get(*at as usize).copied().unwrap_or(NONE));
                Ok(())
            })?;
        }

        let blocks: Vec<_> = (self.writers.iter_mut().zip(&self.positions))
            .flat_map(|(writer, columns)| {
                writer.blocks.iter_mut().map(move |block| (block, columns))
            })
            .collect();
        let threads = crew.threads_for(blocks.iter().map(|(block, _)| 3 * block.cells.len()).sum());
        let simd = crew.simd;
        crew.run_beside(errand, &mut vec![(); threads], blocks, |(), (block, columns), _| {
            simd.run(
                #[inline(always)]
                || relabel(block, columns, width, may_share, simd),
            )
        })?;
        Ok(Counts(Rows::new(self.writers.into_iter().flat_map(|writer| writer.blocks))))
    }
}

/// Replaces ids by columns below `width`, and sorts each row, in place.
#[inline(always)]
fn relabel(
    block: &mut Block<Entry>,
    columns: &[u32],
    width: u32,
    may_share: bool,
    simd: Simd,
) -> Result<()> {
    // A count rides through the sort in the bits that the column leaves free.
    let count_bits = width.leading_zeros().min(20);
    let unpack = |key: u32| (key >> count_bits, (key & ((1 << count_bits) - 1)) as i32);
    let (mut keys, mut read, mut written) = (Scratch::default(), 0, 0);
    for len in &mut block.lengths {
        let row = read..read + *len as usize;
        read = row.end;
        let cells = &mut block.cells[row.start..];
        let fetched = row.len().min(cells.len().saturating_sub(FETCH_AHEAD));
        for at in 0..fetched {
            prefetch_at(columns, cells[at + FETCH_AHEAD].column as usize);
            cells[at].column = columns[cells[at].column as usize];
        }
        for entry in &mut cells[fetched..row.len()] {
            entry.column = columns[entry.column as usize];
        }
        let (mut kept, mut all_counts) = (0_u32, 0);
        for (key, entry) in keys.reset(row.len())?.iter_mut().zip(&block.cells[row.clone()]) {
            let is_kept = entry.column != NONE;
            *key = if is_kept { entry.column << count_bits | entry.count as u32 } else { NONE };
            kept += u32::from(is_kept);
            all_counts |= entry.count as u32;
        }

        let new_len = if all_counts >> count_bits == 0 && kept < 1 << (31 - count_bits) {
            let (keys, cells) =
                (&sorted(&mut keys, simd)?[..kept as usize], &mut block.cells[written..]);
            if may_share {
                add_up_runs(keys, cells, unpack)
            } else {
                for (cell, &key) in cells.iter_mut().zip(keys) {
                    (cell.column, cell.count) = unpack(key);
                }
                keys.len()
            }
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
