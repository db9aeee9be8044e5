//! Cutting one long JSON array into blocks that have an item on each line.

use super::SyntaxFault;
use super::value::{Tree, mended};
use crate::parallel::CancellationCheck;
use crate::records::{OwnedBlock, is_blank, is_space, leading};
use crate::{Result, memory};

/// Why the rest of an array cannot be read.
#[derive(Debug, PartialEq)]
pub enum ArrayFault {
    /// A comma or a bracket is missing.
    Punctuation,
    Item(SyntaxFault),
    TextAfterTheEnd,
}

pub struct ItemCutter {
    /// What has been read, from the end of the last whole item.
    pending: Vec<u8>,
    /// The number of the next item.
    item: usize,
    is_closed: bool,
    /// How far the file had been read when the last block was cut.
    position: usize,
    largest_item: usize,
    tree: Tree,
}

/// What comes next in the array. Places are in the pending text.
enum Step {
    Item { start: usize, end: usize },
    Closed { end: usize },
    Stuck(ArrayFault),
}

impl ItemCutter {
    pub fn new(largest_item: usize) -> Self {
        let tree = Tree::default();
        Self { pending: Vec::new(), item: 1, is_closed: false, position: 0, largest_item, tree }
    }

    pub fn next_item(&self) -> usize {
        self.item
    }

    /// Takes the next piece of the file, which was read up to the byte `reached`. The last piece is
    /// empty. Returns any items that are now whole, and then any fault that ends the reading.
    pub fn feed(
        &mut self,
        piece: &[u8],
        reached: usize,
        cancel: &CancellationCheck,
    ) -> Result<(Option<OwnedBlock>, Option<ArrayFault>)> {
        memory::extend(&mut self.pending, piece)?;
        let (mut data, line) = (memory::with_capacity(self.pending.len())?, self.item);
        let (mut at, mut is_mended, mut stuck) = (0, false, None);
        while !self.is_closed && stuck.is_none() {
            match self.step(at, !piece.is_empty(), cancel)? {
                Step::Item { start, end } => {
                    let written = data.len();
                    memory::extend(&mut data, &self.pending[start..end])?;
                    // A valid item has line feeds only between its tokens.
                    for byte in &mut data[written..] {
                        *byte = if *byte == b'\n' { b' ' } else { *byte };
                    }
                    memory::push(&mut data, b'\n')?;
                    (at, self.item) = (end, self.item + 1);
                }
                Step::Closed { end } => (at, self.is_closed) = (end, true),
                Step::Stuck(_) if !is_mended => {
                    (self.pending, at, is_mended) = (mended(&self.pending[at..], cancel)?, 0, true);
                }
                Step::Stuck(fault) => stuck = Some(fault),
            }
        }
        self.pending.drain(..at);
        let block = (!data.is_empty()).then(|| {
            let size = reached.saturating_sub(std::mem::replace(&mut self.position, reached));
            OwnedBlock {
                data,
                line,
                next_line: self.item,
                size,
                end: reached,
                may_be_footer: false,
            }
        });
        Ok((block, self.final_fault(stuck, piece.is_empty())))
    }

    fn step(&mut self, at: usize, has_more: bool, cancel: &CancellationCheck) -> Result<Step> {
        let (text, is_first) = (&self.pending, self.item == 1);
        let after_spaces = |at: usize| at + leading(&text[at..], is_space);
        let sign = after_spaces(at);
        let start = match text.get(sign) {
            Some(b'[') if is_first => after_spaces(sign + 1),
            Some(b',') if !is_first => after_spaces(sign + 1),
            Some(b']') if !is_first => return Ok(Step::Closed { end: sign + 1 }),
            _ => text.len(),
        };
        Ok(match text.get(start) {
            None => Step::Stuck(ArrayFault::Punctuation),
            Some(b']') if is_first => Step::Closed { end: start + 1 },
            _ => match self.tree.parse_strictly(&text[start..], false, cancel)? {
                // A number at the end of the text may go on in the next piece.
                Ok(length) if has_more && start + length == text.len() => {
                    Step::Stuck(ArrayFault::Punctuation)
                }
                Ok(length) => Step::Item { start, end: start + length },
                Err(fault) => Step::Stuck(ArrayFault::Item(fault)),
            },
        })
    }

    /// An item that cannot be read may only be cut off, so it waits for more as long as it may.
    fn final_fault(&mut self, stuck: Option<ArrayFault>, is_last: bool) -> Option<ArrayFault> {
        if str::from_utf8(&self.pending).is_err_and(|e| is_last || e.error_len().is_some()) {
            return Some(ArrayFault::Item(SyntaxFault::Undecodable));
        }
        if self.is_closed {
            let rest = std::mem::take(&mut self.pending);
            return (!is_blank(&rest)).then_some(ArrayFault::TextAfterTheEnd);
        }
        stuck.filter(|_| is_last || self.pending.len() > self.largest_item)
    }
}
