//! The task that hashes each document's units a few at a time, for the Jaccard similarity.

use super::{Pass, Task};
use crate::Result;
use crate::hashing::absorb;
use crate::intern::Span;
use crate::memory::Scratch;
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::sparse::{CsrBuffers, RowBlocks, RowWriter};
use crate::text::{Window, WindowConsumer};

#[inline(always)]
fn absorb_unit(hash: u64, text: &[u8], unit: Span) -> u64 {
    let blocks = unit.of(text).as_chunks::<8>().0;
    let hash = blocks.iter().fold(hash, |hash, &block| absorb(hash, u64::from_le_bytes(block)));
    let rest = &text[unit.start as usize + 8 * blocks.len()..];
    let (tail, bits) = (rest.first_chunk().expect("padded text"), 8 * (unit.len % 8));
    // The bit above the tail marks where the unit ends.
    absorb(hash, u64::from_le_bytes(*tail) & !(u64::MAX << bits) | 1 << bits)
}

/// Makes each document the set of hashes of its runs of `length` units. A shorter document is one run.
pub struct Shingles {
    length: usize,
    hashes: Scratch<u64>,
    rows: RowWriter<u64>,
}

impl Shingles {
    pub fn new(length: usize) -> Self {
        Self { length: length.max(1), hashes: Scratch::default(), rows: RowWriter::default() }
    }
}

impl Task for Shingles {
    fn for_new_thread(&self) -> Result<Self> {
        Ok(Self::new(self.length))
    }
}

impl WindowConsumer for Shingles {
    fn consume(
        &mut self,
        row: usize,
        window: &Window,
        is_last: bool,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let units = self.hashes.spare(window.owned)?.iter_mut().zip(window.units);
        units.for_each(|(hash, &unit)| *hash = absorb(absorb_unit(0, window.text, unit), 0));
        self.hashes.advance(window.owned);
        if !is_last {
            return Ok(());
        }
        let (hashes, mut count) = (&mut *self.hashes, 0);
        let length = self.length.min(hashes.len()).max(1);
        let runs = hashes.len() + 1 - length;
        for at in 0..runs {
            hashes[at] = hashes[at..at + length].iter().fold(0, |hash, &unit| absorb(hash, unit));
            cancel.check(length)?;
        }
        hashes[..runs].sort_unstable();
        for at in 0..runs {
            hashes[count] = hashes[at];
            count += usize::from(count == 0 || hashes[count] != hashes[count - 1]);
        }
        self.rows.push(row, &hashes[..count])?;
        self.hashes.clear();
        Ok(())
    }
}

impl Pass<'_, Shingles> {
    /// The hashes are the rows' values, in rising order. The columns are not used.
    pub fn finish(self, pool: &ThreadPool) -> Result<CsrBuffers<u64>> {
        RowBlocks::new(self.into_tasks().flat_map(|task| task.rows.blocks)).into_values(pool)
    }
}
