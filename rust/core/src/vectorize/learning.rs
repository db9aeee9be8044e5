//! Counting while the vocabulary is being learned.

use super::counter::add_counts;
use super::tally::Tally;
use super::{Counts, Pass, Task};
use crate::intern::NONE;
use crate::memory::Scratch;
use crate::parallel::{Crew, Pulse};
use crate::simd::{FETCH_AHEAD, SORT_GROUP, Simd, prefetch_at};
use crate::sparse::{Block, Entry, RowWriter, Rows, first_group};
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
    let (first_dropped, count_mask) = (NONE << count_bits, (1 << count_bits) - 1);
    let (mut keys, mut sorted) = (Scratch::default(), Scratch::default());
    let (mut later_lengths, mut read, mut written) = (&mut block.lengths[..], 0, 0);
    while !later_lengths.is_empty() {
        let (rows, len) = first_group(later_lengths);
        let lengths = later_lengths.split_off_mut(..rows).expect("a group of these rows");
        let (keys, cells) = (keys.reset(len + SORT_GROUP)?, &mut block.cells[..]);
        let (mut all_counts, mut highest) = (0, 0);
        let mut pack = |key: &mut u32, cell: &Entry| {
            *key = columns[cell.column as usize] << count_bits | cell.count as u32;
            all_counts |= cell.count as u32;
        };
        let (group, later) =
            (&cells[read..read + len], cells.get(read + FETCH_AHEAD..).unwrap_or_default());
        for ((key, cell), later) in keys.iter_mut().zip(group).zip(later) {
            prefetch_at(columns, later.column as usize);
            pack(key, cell);
        }
        keys.iter_mut().zip(group).skip(later.len()).for_each(|(key, cell)| pack(key, cell));

        if may_share || all_counts > count_mask {
            for len in lengths {
                let row = written..written + *len as usize;
                cells.copy_within(read..read + row.len(), written);
                read += row.len();
                *len = relabel_unpacked(&mut cells[row], columns)? as u32;
                written += *len as usize;
            }
            continue;
        }
        keys[..len].iter().for_each(|&key| highest = key.max(highest));
        let (sorted, mut start, mut kept) = (sorted.reset(len + SORT_GROUP)?, 0, 0);
        for len in lengths {
            let row = &mut sorted[kept..][..(*len as usize).next_multiple_of(SORT_GROUP)];
            for (to, from) in
                row.as_chunks_mut::<SORT_GROUP>().0.iter_mut().zip(keys[start..].as_chunks().0)
            {
                *to = *from;
            }
            simd.sort(row, *len as usize);
            start += *len as usize;
            if highest >= first_dropped {
                *len = row.partition_point(|&key| key < first_dropped) as u32;
            }
            kept += *len as usize;
        }
        for (cell, &key) in cells[written..].iter_mut().zip(&sorted[..kept]) {
            *cell = Entry { column: key >> count_bits, count: (key & count_mask) as i32 };
        }
        (read, written) = (read + len, written + kept);
    }
    block.cells.truncate(written);
    Ok(())
}

/// For the rare row whose counts must be added or are too large to pack. Returns its new length.
fn relabel_unpacked(row: &mut [Entry], columns: &[u32]) -> Result<usize> {
    row.iter_mut().for_each(|entry| entry.column = columns[entry.column as usize]);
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
