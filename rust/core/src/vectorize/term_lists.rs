//! The task that writes out each document's terms, for explaining a text.

use super::{Pass, Task};
use crate::intern::StringList;
use crate::parallel::CancellationCheck;
use crate::text::{NgramWriter, Window, WindowConsumer};
use crate::{Result, memory};

#[derive(Default)]
pub struct TermLists {
    ngram_writer: NgramWriter,
    current: StringList,
    rows: Vec<(usize, StringList)>,
}

impl Task for TermLists {
    fn for_new_thread(&self) -> Result<Self> {
        Ok(Self::default())
    }
}

impl WindowConsumer for TermLists {
    fn consume(
        &mut self,
        row: usize,
        window: &Window,
        is_last: bool,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        self.ngram_writer.write(window, |text, terms| {
            terms.iter().try_for_each(|term| self.current.push(term.of(text)))?;
            cancel.check(8 * terms.len() * window.orders.start())
        })?;
        if is_last {
            memory::push(&mut self.rows, (row, std::mem::take(&mut self.current)))?;
        }
        Ok(())
    }
}

impl Pass<'_, TermLists> {
    /// Returns each document's terms, with repeats. Those of one length are in order of position.
    pub fn finish(self) -> Result<impl Iterator<Item = StringList> + use<>> {
        let mut rows = memory::with_capacity(self.documents())?;
        rows.extend(self.into_tasks().flat_map(|task| task.rows));
        rows.sort_unstable_by_key(|&(row, _)| row);
        Ok(rows.into_iter().map(|(_, terms)| terms))
    }
}
