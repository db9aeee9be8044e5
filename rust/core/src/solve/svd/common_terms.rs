//! The cells of the commonest terms, document by document.
//!
//! A few thousand terms have most of the cells. A table with a place for each of those stays in the
//! cache while the documents stream past it.

use super::basis::Line;
use crate::parallel::CancellationCheck;
use crate::simd::prefetch_at;
use crate::{Result, memory};

/// The places in a table. The last one takes the zeros that fill up a document's last group.
pub const PLACES: usize = 4096;
const GROUP: usize = 4;
/// A group is prefetched this many turns before its use.
const AHEAD: usize = 64;
const DOCUMENTS_AHEAD: usize = 16;

/// For each place, its line of `P` panels.
pub type Table<const P: usize> = [[Line; P]; PLACES];

#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Group {
    places: [u16; GROUP],
    values: [f64; GROUP],
}

pub struct CommonTerms {
    /// Where each document's groups start, and where the last one's end.
    offsets: Vec<usize>,
    groups: Vec<Group>,
}

impl CommonTerms {
    /// Makes room for so many documents, with so many cells in all.
    pub fn with_capacity(documents: usize, cells: usize) -> Result<Self> {
        let mut offsets = memory::with_capacity(documents + 1)?;
        offsets.push(0);
        Ok(Self { offsets, groups: memory::with_capacity(cells / GROUP + documents)? })
    }

    /// Adds a document, given the place and the value of each of its cells.
    pub fn push(&mut self, cells: &[(u32, f64)]) {
        let group = |cells: &[(u32, f64); GROUP]| Group {
            places: cells.map(|cell| cell.0 as u16),
            values: cells.map(|cell| cell.1),
        };
        let (whole, rest) = cells.as_chunks();
        self.groups.extend(whole.iter().map(group));
        if !rest.is_empty() {
            let cell = |at| rest.get(at).copied().unwrap_or((PLACES as u32 - 1, 0.0));
            self.groups.push(group(&std::array::from_fn(cell)));
        }
        self.offsets.push(self.groups.len());
    }

    pub fn size(&self) -> usize {
        GROUP * self.groups.len()
    }

    #[inline(always)]
    fn documents(&self) -> impl Iterator<Item = &[Group]> {
        self.offsets.windows(2).map(|span| &self.groups[span[0]..span[1]])
    }

    /// Adds each document's lines, times its value of a term, to that term's place in the table.
    #[inline(always)]
    pub fn spread<const P: usize>(
        &self,
        panels: [&[Line]; P],
        table: &mut Table<P>,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        for (document, groups) in self.documents().enumerate() {
            let mut lines = [Line::ZERO; P];
            for panel in 0..P {
                prefetch_at(panels[panel], document + DOCUMENTS_AHEAD);
                lines[panel] = panels[panel][document];
            }
            // A group's places are read before any sum is written, so that their loads overlap.
            for (at, &Group { places, values }) in groups.iter().enumerate() {
                prefetch_at(groups, at + AHEAD);
                for at in 0..GROUP {
                    let sums = &mut table[usize::from(places[at]) % PLACES];
                    for panel in 0..P {
                        sums[panel] += lines[panel] * values[at];
                    }
                }
            }
            cancel.check(1 + GROUP * groups.len())?;
        }
        Ok(())
    }

    /// Sets a document's lines in `images` to the sum of its terms' places in the table, each times
    /// its value, and of its own lines times its cell of the diagonal.
    #[inline(always)]
    pub fn gather<const P: usize>(
        &self,
        table: &Table<P>,
        (panels, diagonal): ([&[Line]; P], &[f64]),
        images: &mut [&mut [Line]],
        cancel: &CancellationCheck,
    ) -> Result<()> {
        for (document, groups) in self.documents().enumerate() {
            let mut sums = [Line::ZERO; P];
            for (at, &Group { places, values }) in groups.iter().enumerate() {
                prefetch_at(groups, at + AHEAD);
                for panel in 0..P {
                    let mut terms = [Line::ZERO; GROUP];
                    for at in 0..GROUP {
                        terms[at] = table[usize::from(places[at]) % PLACES][panel] * values[at];
                    }
                    sums[panel] += (terms[0] + terms[1]) + (terms[2] + terms[3]);
                }
            }
            for panel in 0..P {
                prefetch_at(panels[panel], document + DOCUMENTS_AHEAD);
                prefetch_at(images[panel], document + DOCUMENTS_AHEAD);
                images[panel][document] =
                    sums[panel] + panels[panel][document] * diagonal[document];
            }
            cancel.check(1 + GROUP * groups.len())?;
        }
        Ok(())
    }
}
