//! The order in which one reader, going through the documents in turn, first meets each term.
//!
//! That reader takes a document's shortest n-grams first, then the next longer ones, and so on. For
//! characters within words, it does so word by word. A document or such a word is a *passage* here.

use crate::Result;
use crate::intern::NONE;
use crate::memory::{self, Scratch};
use crate::parallel::CancellationCheck;
use crate::sparse::Entry;
use crate::text::{Origin, Window};

/// A meeting's *time* is its passage's number, followed by this many bits for the n-gram's order.
const ORDER_BITS: u32 = 24;

/// One thread's terms in the order in which it met them. It reads its rows in rising order.
#[derive(Default)]
pub(super) struct FirstMeetings {
    /// An id may be listed again after its first meeting.
    ids: Scratch<u32>,
    /// Each row in which terms were met, and where they end among `ids`.
    rows: Vec<(usize, usize)>,
    /// Whether this row's terms arrive out of order, so that they must be timed and sorted.
    is_timing: bool,
    passages: u64,
    /// The passage of each unit, if the window has gaps.
    passage_of_unit: Scratch<u64>,
    /// For each id, its earliest time with the bits inverted, so that 0 means never.
    earliest: Scratch<u64>,
    /// The time, the place in the order of arrival, and the id of each of this row's meetings.
    timed: Vec<(u64, usize, u32)>,
}

impl FirstMeetings {
    #[inline]
    pub fn start_window(&mut self, window: &Window, is_last: bool) -> Result<()> {
        self.is_timing |=
            window.has_gaps || (!is_last && window.orders.start() != window.orders.end());
        if window.has_gaps {
            for (passage, unit) in
                self.passage_of_unit.reset(window.owned)?.iter_mut().zip(window.units)
            {
                self.passages += u64::from(unit.len == 0);
                *passage = self.passages;
            }
        }
        Ok(())
    }

    /// Notes some of the window's terms, whose ids are all below `id_count`.
    #[inline]
    pub fn add(&mut self, ids: &[u32], origin: Origin, id_count: usize) -> Result<()> {
        if !self.is_timing {
            return Ok(());
        }
        let order = origin.order.min((1 << ORDER_BITS) - 1) as u64;
        let earliest = self.earliest.reset(id_count)?;
        for (at, &id) in ids.iter().enumerate() {
            let passage =
                origin.starts.map_or(self.passages, |all| self.passage_of_unit[all[at] as usize]);
            let time = passage << ORDER_BITS | order;
            if !time > earliest[id as usize] {
                earliest[id as usize] = !time;
                let arrival = self.timed.len();
                memory::push(&mut self.timed, (time, arrival, id))?;
            }
        }
        Ok(())
    }

    /// `row` has its terms in the order of their arrival. `is_new` says if no earlier row had one.
    #[inline]
    pub fn finish_row(
        &mut self,
        number: usize,
        row: &[Entry],
        is_new: impl Fn(u32) -> bool,
    ) -> Result<()> {
        let before = self.ids.len();
        if std::mem::take(&mut self.is_timing) {
            self.timed.sort_unstable();
            self.timed.drain(..).try_for_each(|(.., id)| self.ids.push(id))?;
        } else {
            let (spare, mut count) = (self.ids.spare(row.len())?, 0);
            for entry in row {
                spare[count] = entry.column;
                count += usize::from(is_new(entry.column));
            }
            self.ids.advance(count);
        }
        self.passages += 1;
        if self.ids.len() > before {
            memory::push(&mut self.rows, (number, self.ids.len()))?;
        }
        Ok(())
    }
}

/// Lists the positions of all `terms` terms in the order in which they were first met. `positions`
/// has, for each thread, the position of each of its ids.
pub(super) fn merge(
    threads: &[FirstMeetings],
    positions: &[Vec<u32>],
    terms: usize,
    cancel: &CancellationCheck,
) -> Result<Vec<u32>> {
    let mut rows = memory::with_capacity(threads.iter().map(|thread| thread.rows.len()).sum())?;
    for (thread, positions) in threads.iter().zip(positions) {
        let mut start = 0;
        for &(number, end) in &thread.rows {
            rows.push((number, &thread.ids[std::mem::replace(&mut start, end)..end], positions));
        }
    }
    rows.sort_unstable_by_key(|&(number, ..)| number);
    let mut are_met: Vec<u64> = memory::zeroed(terms.div_ceil(64))?;
    let (mut order, mut count) = (memory::filled(terms + 1, NONE)?, 0);
    for (_, ids, positions) in rows {
        for &id in ids {
            let position = positions[id as usize];
            let (bits, bit) = (&mut are_met[position as usize / 64], 1 << (position % 64));
            order[count] = position;
            count += usize::from(*bits & bit == 0);
            *bits |= bit;
        }
        cancel.check(ids.len())?;
    }
    order.truncate(count);
    Ok(order)
}
