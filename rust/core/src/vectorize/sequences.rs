//! Documents as the columns of their units, in order, for language models.

use super::{Pass, Task};
use crate::Result;
use crate::memory::Scratch;
use crate::parallel::{Crew, Pulse};
use crate::sparse::{CsrBuffers, RowWriter, Rows};
use crate::text::{Listener, Window};
use crate::vocab::{Dictionary, Index};

pub struct Sequences<'a> {
    index: &'a Index,
    ids: Scratch<u32>,
    rows: RowWriter<u32>,
}

impl<'a> Sequences<'a> {
    pub fn new(index: &'a Index) -> Self {
        Self { index, ids: Scratch::default(), rows: RowWriter::default() }
    }
}

impl Task for Sequences<'_> {
    fn sibling(&self) -> Result<Self> {
        Ok(Self::new(self.index))
    }
}

impl Listener for Sequences<'_> {
    fn take(&mut self, row: usize, window: &Window, is_last: bool, _: &Pulse) -> Result<()> {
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
    /// An unknown unit has the column after the last. There are no values.
    pub fn finish(self, crew: &Crew) -> Result<CsrBuffers<()>> {
        Rows::new(self.into_tasks().flat_map(|task| task.rows.blocks)).into_csr(
            crew,
            |ids, _, columns, _| {
                columns.copy_from_slice(ids);
                Ok(())
            },
        )
    }
}
