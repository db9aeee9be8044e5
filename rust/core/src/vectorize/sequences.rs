//! The task that turns each document into the sequence of its units' columns, for language models.

use super::{Pass, Task};
use crate::Result;
use crate::memory::Scratch;
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::sparse::{CsrBuffers, RowBlocks, RowWriter};
use crate::text::{Window, WindowConsumer};
use crate::vocab::{Dictionary, TermIndex};

pub struct Sequences<'a> {
    index: &'a TermIndex,
    ids: Scratch<u32>,
    rows: RowWriter<u32>,
}

impl<'a> Sequences<'a> {
    pub fn new(index: &'a TermIndex) -> Self {
        Self { index, ids: Scratch::default(), rows: RowWriter::default() }
    }
}

impl Task for Sequences<'_> {
    fn for_new_thread(&self) -> Result<Self> {
        Ok(Self::new(self.index))
    }
}

impl WindowConsumer for Sequences<'_> {
    fn consume(
        &mut self,
        row: usize,
        window: &Window,
        is_last: bool,
        _: &CancellationCheck,
    ) -> Result<()> {
        let (ids, unknown) = (self.ids.spare(window.owned)?, self.index.width() as u32);
        self.index.word_ids(window.text, &window.units[..window.owned], ids, window.simd)?;
        ids.iter_mut().for_each(|id| *id = unknown.min(*id));
        self.ids.advance(window.owned);
        if is_last {
            self.rows.push(row, &self.ids)?;
            self.ids.clear();
        }
        Ok(())
    }
}

impl Pass<'_, Sequences<'_>> {
    /// Returns the sequences as CSR rows without values. An unknown unit gets the column after the
    /// vocabulary's last.
    pub fn finish(self, pool: &ThreadPool) -> Result<CsrBuffers<()>> {
        RowBlocks::new(self.into_tasks().flat_map(|task| task.rows.blocks)).into_csr(
            pool,
            |ids, _, columns, _| {
                columns.copy_from_slice(ids);
                Ok(())
            },
        )
    }
}
