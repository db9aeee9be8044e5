//! Cutting the pieces in which a file is read into blocks of whole lines, or of whole records.

use memchr::{memchr, memchr_iter, memrchr};

use super::{Block, Dialect, block_ends, count_lines};
use crate::parallel::CancellationCheck;
use crate::{Result, memory};

/// A [`Block`] that holds its data, and knows its place in the file.
#[derive(Debug, Default, PartialEq)]
pub struct OwnedBlock {
    pub data: Vec<u8>,
    /// The number of the first line, and of the line after the last.
    pub line: usize,
    pub next_line: usize,
    /// How many bytes of the file were read for the block.
    pub size: usize,
    /// Where the block ends in the file, if the file is plain UTF-8.
    pub end: usize,
    /// Whether it has the last few rows that were read, among which a footer may begin.
    pub may_be_footer: bool,
}

impl OwnedBlock {
    pub fn view(&self) -> Block<'_> {
        Block { data: &self.data, line: self.line }
    }

    fn drop_lines_above(&mut self, first: usize) {
        let count = first.min(self.next_line).saturating_sub(self.line);
        let last = memchr_iter(b'\n', &self.data).take(count).last();
        self.data.drain(..last.map_or(0, |at| at + 1));
        self.line += count;
    }
}

/// Whether lines end in a carriage return, as on old Macs. An occasional one is only text.
pub fn ends_lines_in_returns(start: &[u8]) -> bool {
    let (mut returns, mut feeds, mut previous, mut at) = (0, 0, 0, 0);
    while let Some(&byte) = start.get(at) {
        at += 1;
        if byte == b'"'
            && let Some(length) = memchr(b'"', &start[at..])
        {
            at += length + 1;
            continue;
        }
        match byte {
            b'\r' => returns += 1,
            b'\n' => (returns, feeds) = (returns - usize::from(previous == b'\r'), feeds + 1),
            _ => {}
        }
        previous = byte;
    }
    returns > feeds
}

/// The line with this number is longer than the limit.
#[derive(Debug, PartialEq)]
pub struct LineTooLong(pub usize);

#[derive(Default)]
pub struct LineCutter {
    /// The number of the next line.
    pub line: usize,
    /// The byte of the file from which the size of the next block is counted.
    pub position: usize,
    /// The lines above this one are left out.
    pub first_line: usize,
    /// Whether a carriage return that no line feed follows ends a line.
    pub returns_end_lines: bool,
    pub longest_line: usize,
    /// The start of a line whose end has not been read.
    pub pending: Vec<u8>,
    /// Whether the last piece ended in a return, which a line feed may yet follow.
    pub holds_a_return: bool,
}

impl LineCutter {
    /// Takes the next piece of the file, which was read up to the byte `reached`, and returns any
    /// lines that are now whole. The last piece is empty.
    pub fn feed(
        &mut self,
        piece: &[u8],
        reached: usize,
    ) -> Result<std::result::Result<Option<OwnedBlock>, LineTooLong>> {
        let rewritten = self.returns_end_lines.then(|| self.with_line_feeds(piece)).transpose()?;
        let text: &[u8] = match piece.is_empty() && !self.pending.is_empty() {
            true => b"\n",
            false => rewritten.as_deref().unwrap_or(piece),
        };
        if self.pending.len() + memchr(b'\n', text).unwrap_or(text.len()) > self.longest_line {
            return Ok(Err(LineTooLong(self.line)));
        }
        let Some(last) = memrchr(b'\n', text) else {
            return memory::extend(&mut self.pending, text).map(|()| Ok(None));
        };
        let (lines, rest) = text.split_at(last + 1);
        let mut data = std::mem::replace(&mut self.pending, memory::collect(rest.iter().copied())?);
        memory::extend(&mut data, lines)?;
        let mut block = OwnedBlock {
            data,
            line: self.line,
            next_line: self.line + count_lines(lines),
            size: reached.saturating_sub(self.position),
            end: reached.saturating_sub(rest.len()),
            may_be_footer: false,
        };
        block.drop_lines_above(self.first_line);
        self.line = block.next_line;
        if block.data.is_empty() {
            return Ok(Ok(None));
        }
        self.position = reached;
        Ok(Ok(Some(block)))
    }

    /// A return before a line feed is part of a text, even if the two are in separate pieces.
    fn with_line_feeds(&mut self, piece: &[u8]) -> Result<Vec<u8>> {
        let mut text = memory::with_capacity(piece.len() + 1)?;
        text.extend(self.holds_a_return.then_some(b'\r'));
        self.holds_a_return = piece.ends_with(b"\r");
        text.extend_from_slice(piece);
        let length = text.len() - usize::from(self.holds_a_return);
        for at in 0..length {
            if text[at] == b'\r' && text.get(at + 1) != Some(&b'\n') {
                text[at] = b'\n';
            }
        }
        text.truncate(length);
        Ok(text)
    }
}

/// Gathers the lines of a CSV or TSV into blocks of whole records.
pub struct RecordCutter {
    pub dialect: Dialect,
    /// The first line after the header.
    pub first_line: usize,
    pub block_size: usize,
    pub largest_record: usize,
    /// The lines of a record whose quote is still open, and the size that no block has got yet.
    pub pending: OwnedBlock,
}

impl RecordCutter {
    /// Takes the next lines, or `None` at the end of the file.
    pub fn feed(
        &mut self,
        lines: Option<OwnedBlock>,
        cancel: &CancellationCheck,
    ) -> Result<Vec<OwnedBlock>> {
        let (pending, has_more) = (&mut self.pending, lines.is_some());
        if let Some(lines) = lines {
            if pending.data.is_empty() {
                (pending.data, pending.line) = (lines.data, lines.line);
            } else {
                memory::extend(&mut pending.data, &lines.data)?;
            }
            (pending.next_line, pending.end) = (lines.next_line, lines.end);
            pending.size += lines.size;
        }
        pending.drop_lines_above(self.first_line);
        let Self { dialect, block_size, largest_record, .. } = *self;
        let pending = &mut self.pending;
        let (ends, has_footer) =
            block_ends(&pending.data, dialect, has_more, block_size, largest_record, cancel)?;
        if ends == [pending.data.len()] {
            return Ok(vec![OwnedBlock { may_be_footer: has_footer, ..std::mem::take(pending) }]);
        }
        let (mut blocks, mut start) = (memory::with_capacity(ends.len())?, 0);
        for end in ends {
            let data = memory::collect(pending.data[start..end].iter().copied())?;
            let (line, left) = (pending.line, pending.data.len() - start);
            let size = (pending.size as u128 * data.len() as u128 / left as u128) as usize;
            (pending.line, pending.size) = (line + count_lines(&data), pending.size - size);
            let end_in_file = pending.end.saturating_sub(pending.data.len() - end);
            let may_be_footer = has_footer && end == pending.data.len();
            let next_line = pending.line;
            blocks.push(OwnedBlock {
                data,
                line,
                next_line,
                size,
                end: end_in_file,
                may_be_footer,
            });
            start = end;
        }
        pending.data.drain(..start);
        Ok(blocks)
    }
}
