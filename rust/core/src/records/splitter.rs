//! Where the records and cells of delimited text start and end.
//!
//! A stray quote does not swallow the rows after it. Its record is reported as bad, and splitting
//! goes on at the next line.

use std::collections::VecDeque;

use memchr::{memchr, memchr_iter, memchr2, memrchr};

use super::footer::{FOOTER_BYTES, earliest_footer};
use super::{
    BOM, Block, Row, StringColumn, count_lines, is_blank, leading, trim_end, without_returns,
};
use crate::parallel::CancellationCheck;
use crate::{Error, Result, memory};

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    /// Whether quotes enclose cells. If not, they are text.
    pub quotes: bool,
    /// Whether, inside quotes, a backslash may stand before a quote or another backslash.
    pub backslashes: bool,
}

/// What a cell's text must be freed of.
#[derive(Clone, Copy, Default, PartialEq)]
enum Escapes {
    #[default]
    None,
    /// Each quote is written twice.
    Doubled,
    /// Quotes are written twice or after a backslash, and so may backslashes be.
    Backslashes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum QuoteFault {
    Unclosed = 1,
    /// A quote inside a quoted cell is neither doubled nor at the end of the cell.
    Stray = 2,
}

/// The text of a cell, without any enclosing quotes.
#[derive(Clone, Copy, Default)]
pub struct Cell<'a> {
    text: &'a [u8],
    escapes: Escapes,
}

impl<'a> Cell<'a> {
    pub(super) fn plain(text: &'a [u8]) -> Self {
        Self { text, escapes: Escapes::None }
    }

    pub fn to_vec(self) -> Result<Vec<u8>> {
        let mut bytes = memory::with_capacity(self.text.len())?;
        bytes.extend(self.bytes());
        Ok(bytes)
    }

    pub(super) fn bytes(self) -> impl Iterator<Item = u8> + 'a {
        let mut rest = self.text;
        std::iter::from_fn(move || {
            let is_escape = match rest {
                [b'"', ..] => self.escapes != Escapes::None,
                [b'\\', b'"' | b'\\', ..] => self.escapes == Escapes::Backslashes,
                _ => false,
            };
            let byte;
            (byte, rest) = rest.get(usize::from(is_escape)..)?.split_first()?;
            Some(*byte)
        })
    }

    pub(super) fn is_blank(self) -> bool {
        is_blank(self.text)
    }

    /// Whether it was written with a doubled quote.
    pub(super) fn has_escapes(self) -> bool {
        self.escapes != Escapes::None
    }

    pub(super) fn trimmed(self, test: impl Fn(u8) -> bool + Copy) -> Self {
        Self { text: trim_end(&self.text[leading(self.text, test)..], test), ..self }
    }

    /// Adds the cell to a column, and returns whether it is UTF-8.
    #[inline]
    pub(super) fn push_to(self, column: &mut StringColumn) -> Result<bool> {
        let mut copied = 0;
        if self.escapes == Escapes::Backslashes {
            column.write(&self.to_vec()?)?;
            copied = self.text.len();
        } else if self.escapes == Escapes::Doubled {
            for second in memchr_iter(b'"', self.text).skip(1).step_by(2) {
                column.write(&self.text[copied..second])?;
                copied = second + 1;
            }
        }
        column.write(&self.text[copied..])?;
        column.end_string()
    }
}

/// Where a cell is. It takes half the room of a [`Cell`], as a record can have millions.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
    escapes: Escapes,
}

impl Span {
    fn new(start: usize, len: usize, escapes: Escapes) -> Self {
        Self { start: start as u32, end: (start + len) as u32, escapes }
    }
}

pub struct Record<'a> {
    /// The record as it is written, with its line ending.
    pub raw: &'a [u8],
    pub line: usize,
    /// The number of the line after the record's last.
    pub next_line: usize,
    /// If this is set, the record is only one line, and its quotes are taken as text.
    pub fault: Option<QuoteFault>,
}

/// Walks through the records of a block.
pub struct Splitter<'a, 'c> {
    data: &'a [u8],
    dialect: Dialect,
    cancel: &'c CancellationCheck<'c>,
    /// Whether more data follows, so that a quote that is open at the end may yet be closed.
    has_more: bool,
    keeps_cells: bool,
    position: usize,
    line: usize,
    cells: Vec<Span>,
    /// For each place where a cell starts, the fault that its record was found to run into, or 0.
    /// Without this, each of many bad lines could scan all the rest. It is empty until needed.
    known_faults: Vec<u8>,
}

impl<'a, 'c> Splitter<'a, 'c> {
    pub fn new(block: Block<'a>, dialect: Dialect, cancel: &'c CancellationCheck) -> Result<Self> {
        let Block { data, line } = block;
        if data.last().is_some_and(|&byte| byte != b'\n') || u32::try_from(data.len()).is_err() {
            return Err(Error::invalid("a block must be whole lines, and less than 4 GiB"));
        }
        Ok(Self {
            data,
            dialect,
            cancel,
            has_more: false,
            keeps_cells: true,
            position: 0,
            line,
            cells: Vec::new(),
            known_faults: Vec::new(),
        })
    }

    /// The cells of the latest record.
    pub fn cells(&self) -> impl ExactSizeIterator<Item = Cell<'a>> {
        self.cells.iter().map(|&span| self.cell_at(span))
    }

    #[inline]
    pub(super) fn cell(&self, column: usize) -> Option<Cell<'a>> {
        self.cells.get(column).map(|&span| self.cell_at(span))
    }

    #[inline]
    fn cell_at(&self, span: Span) -> Cell<'a> {
        let text = &self.data[span.start as usize..span.end as usize];
        Cell { text, escapes: span.escapes }
    }

    /// Whether the latest record has nothing but whitespace in its cells.
    pub fn is_blank(&self) -> bool {
        self.cells().all(Cell::is_blank)
    }

    /// Copies the next rows that are not empty, up to `most` of them.
    pub(super) fn rows(&mut self, most: usize) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        while rows.len() < most
            && let Some(Record { line, next_line, .. }) = self.next_record()?
        {
            if !self.is_blank() {
                let mut cells = memory::with_capacity(self.cells.len())?;
                for cell in self.cells() {
                    cells.push(cell.to_vec()?);
                    self.cancel.check(30)?;
                }
                memory::push(&mut rows, Row { cells, line, next_line })?;
            }
        }
        Ok(rows)
    }

    pub fn next_record(&mut self) -> Result<Option<Record<'a>>> {
        let (data, first, line) = (self.data, self.position, self.line);
        // Files that were joined have a BOM at the start of each.
        let start = first + if data[first..].starts_with(BOM) { BOM.len() } else { 0 };
        let Some(length) = memchr(b'\n', &data[start..]) else { return Ok(None) };
        let text = without_returns(&data[start..][..length]);
        let (mut end, mut fault) = (start + length + 1, None);
        let has_quotes = self.dialect.quotes && memchr(b'"', text).is_some();
        if has_quotes {
            match self.split_with_quotes(start)? {
                Ok(after) if after > end => {
                    self.line += count_lines(&data[end..after]);
                    end = after;
                }
                Ok(_) => {}
                Err(found) => fault = Some(found),
            }
        }
        if self.keeps_cells && (!has_quotes || fault.is_some()) {
            self.split_without_quotes(start, text)?;
        }
        (self.position, self.line) = (end, self.line + 1);
        self.cancel.check(20 + end - first)?;
        Ok(Some(Record { raw: &data[first..end], line, next_line: self.line, fault }))
    }

    fn split_without_quotes(&mut self, start: usize, text: &[u8]) -> Result<()> {
        self.cells.clear();
        let mut at = 0;
        for end in memchr_iter(self.dialect.delimiter, text).chain([text.len()]) {
            memory::push(&mut self.cells, Span::new(start + at, end - at, Escapes::None))?;
            at = end + 1;
            self.cancel.check(10)?;
        }
        Ok(())
    }

    /// Returns where the record ends, or its fault.
    fn split_with_quotes(&mut self, start: usize) -> Result<Outcome<usize>> {
        self.cells.clear();
        let mut at = start;
        loop {
            let (span, next) = match self.read_cell(at) {
                Ok(found) => found,
                Err(fault) => return self.remember(start, fault).map(|()| Err(fault)),
            };
            if self.keeps_cells {
                memory::push(&mut self.cells, span)?;
            }
            if self.data[next - 1] == b'\n' {
                return Ok(Ok(next));
            }
            at = next;
            self.cancel.check(10)?;
        }
    }

    /// Marks the cells from `at` to the one that has the fault.
    fn remember(&mut self, mut at: usize, fault: QuoteFault) -> Result<()> {
        if self.known_faults.is_empty() {
            self.known_faults = memory::zeroed(self.data.len())?;
        }
        loop {
            let outcome = self.read_cell(at);
            self.known_faults[at] = fault as u8;
            let Ok((_, next)) = outcome else { return Ok(()) };
            at = next;
            self.cancel.check(10)?;
        }
    }

    /// Returns the cell that starts at `at`, and the place after its delimiter or line ending.
    #[inline]
    fn read_cell(&self, at: usize) -> Outcome<(Span, usize)> {
        match self.known_faults.get(at) {
            None | Some(0) => {}
            Some(&code) if code == QuoteFault::Unclosed as u8 => return Err(QuoteFault::Unclosed),
            Some(_) => return Err(QuoteFault::Stray),
        }
        let opening = self.after_padding(at);
        if self.data[opening] == b'"' {
            match self.read_quoted(opening + 1) {
                // After spaces, a quote that does not enclose the cell is only text.
                Err(QuoteFault::Stray) if opening > at => {}
                Err(QuoteFault::Unclosed) if opening > at && !self.has_more => {}
                outcome => return outcome,
            }
        }
        let rest = &self.data[at..];
        let length = memchr2(self.dialect.delimiter, b'\n', rest).unwrap_or(rest.len() - 1);
        let text = &rest[..length];
        let text = if rest[length] == b'\n' { without_returns(text) } else { text };
        Ok((Span::new(at, text.len(), Escapes::None), at + length + 1))
    }

    #[inline]
    fn read_quoted(&self, start: usize) -> Outcome<(Span, usize)> {
        let (data, mut closing, mut escapes) = (self.data, start, Escapes::None);
        let (other, found) = match self.dialect.backslashes {
            true => (b'\\', Escapes::Backslashes),
            false => (b'"', Escapes::Doubled),
        };
        loop {
            closing += memchr2(b'"', other, &data[closing..]).ok_or(QuoteFault::Unclosed)?;
            if data[closing] == b'"' && data[closing + 1] != b'"' {
                break;
            }
            (closing, escapes) = (closing + 2, found);
        }
        let mut last = self.after_padding(closing + 1);
        if data[last] != self.dialect.delimiter {
            last += leading(&data[last..], |byte| byte == b'\r');
            if data[last] != b'\n' {
                return Err(QuoteFault::Stray);
            }
        }
        Ok((Span::new(start, closing - start, escapes), last + 1))
    }

    #[inline]
    fn after_padding(&self, at: usize) -> usize {
        at + leading(&self.data[at..], |byte| byte == b' ' && byte != self.dialect.delimiter)
    }
}

type Outcome<T> = std::result::Result<T, QuoteFault>;

/// Returns where to cut `data` into blocks of whole records, each of about `block_size` at most.
///
/// If more data follows, a record with an open quote is left after the last cut to wait for it,
/// unless it is already longer than `largest_record`. So are rows that may begin a footer.
/// If no data follows, those are the last block, and the flag that is returned is set.
pub fn block_ends(
    data: &[u8],
    dialect: Dialect,
    has_more: bool,
    block_size: usize,
    largest_record: usize,
    cancel: &CancellationCheck,
) -> Result<(Vec<usize>, bool)> {
    let splitter = Splitter::new(Block { data, line: 1 }, dialect, cancel)?;
    let mut splitter = Splitter { has_more, keeps_cells: false, ..splitter };
    let (mut ends, mut start, mut end) = (Vec::new(), 0, 0);
    if data.len() <= block_size && !(dialect.quotes && memchr(b'"', data).is_some()) {
        // Every line is a record, so there is no need to look at any but the last.
        let above = &data[..data.len().saturating_sub(FOOTER_BYTES)];
        end = memrchr(b'\n', above).map_or(0, |at| at + 1);
        splitter.position = end;
    }
    let mut last_starts = VecDeque::new();
    while let Some(record) = splitter.next_record()? {
        let may_wait = has_more && data.len() - end <= largest_record;
        if may_wait && record.fault == Some(QuoteFault::Unclosed) {
            break;
        }
        if end - start >= block_size {
            memory::push(&mut ends, end)?;
            start = end;
        }
        if last_starts.len() == FOOTER_BYTES {
            last_starts.pop_front();
        }
        last_starts.push_back(end);
        end += record.raw.len();
    }
    let footer = earliest_footer(&data[..end], last_starts.into_iter(), dialect, cancel)?;
    let records_end = footer.unwrap_or(end);
    ends.retain(|&at| at < records_end);
    let has_footer = footer.is_some() && !has_more;
    for at in [(records_end > 0).then_some(records_end), has_footer.then_some(end)] {
        memory::extend(&mut ends, at.as_slice())?;
    }
    Ok((ends, has_footer))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parallel::ThreadPool;
    use crate::simd::Simd;

    #[test]
    fn bad_lines_are_not_scanned_again_and_again() {
        // Each line closes the quote of the one before it, and opens another.
        let (data, pool) = (b"a\",\"b\n".repeat(50), ThreadPool::new(1, Simd::best(), &|| Ok(())));
        let (dialect, cancel) = (
            Dialect { delimiter: b',', quotes: true, backslashes: false },
            pool.cancellation_check(),
        );
        let mut splitter = Splitter::new(Block { data: &data, line: 1 }, dialect, &cancel).unwrap();
        assert!(splitter.read_cell(9).is_ok());
        splitter.next_record().unwrap();
        // The second line's quoted cell is now known to lead to the fault.
        assert!(matches!(splitter.read_cell(9), Err(QuoteFault::Unclosed)));
    }
}
