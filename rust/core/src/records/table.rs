//! Reading the wanted columns of a CSV or TSV, and judging its rows.

use memchr::{memchr, memmem};

use super::{Block, Cell, Columns, Dialect, QuoteFault, Splitter, StringColumn, is_space};
use crate::parallel::CancellationCheck;
use crate::{Result, memory};

/// A row whose first cell is longer than this is never taken for a header.
const LONGEST_NAME: usize = 1000;

pub struct TableLayout<'a> {
    pub dialect: Dialect,
    pub width: usize,
    pub text: usize,
    /// The places of the other cells to read.
    pub others: &'a [usize],
    /// A record with fewer cells is bad. Any other cell that it lacks is empty.
    pub fewest_cells: usize,
    /// The cells of the header, or none if the table has no header.
    pub header: &'a [&'a [u8]],
    pub largest_record: usize,
}

/// Why a record is bad. Its cells are left empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    TooLarge,
    Quote(QuoteFault),
    /// It cannot be split, and has a quote after a backslash, which is the likely cause.
    Backslash,
    /// The record has this many cells, and some beyond the table's width are not blank.
    TooManyCells(usize),
    /// The record has this many cells, and a wanted one is missing.
    TooFewCells(usize),
}

/// Something about a line that the user must be told.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Notice {
    /// In a table of one column, an empty row was left out that may be a document.
    EmptyRow,
    /// In a table of one column, a row was kept that may be a repeated header.
    LikeTheHeader,
    /// A later header has the columns in another order, so reading stopped there.
    ReorderedHeader,
}

pub struct Table {
    pub columns: Columns,
    /// The bad rows, apart from those that are only undecodable.
    pub faults: Vec<(usize, Fault)>,
    /// The notice that stopped the reading, or else the first one, with its line.
    pub notice: Option<(Notice, usize)>,
}

/// Reads a block of whole records. Empty rows and repeated headers are left out.
pub fn read_table(block: Block, layout: &TableLayout, cancel: &CancellationCheck) -> Result<Table> {
    let mut columns = Columns::with_capacity(block.data.len())?;
    for _ in layout.others {
        memory::push(&mut columns.others, StringColumn::with_capacity(0)?)?;
    }
    let (header, is_one_column) = (Header::new(layout.header)?, layout.width == 1);
    let (mut faults, mut notice, mut empty_line) = (Vec::new(), None, None);
    let mut splitter = Splitter::new(block, layout.dialect, cancel)?;
    while let Some(record) = splitter.next_record()? {
        // In a table of one column, an empty text is written as two quotes.
        if splitter.is_blank() && !(is_one_column && record.raw.starts_with(b"\"")) {
            empty_line = empty_line.or(Some(record.line));
            continue;
        }
        if is_one_column {
            notice = notice.or(empty_line.map(|line| (Notice::EmptyRow, line)));
        }
        match header.compare(&splitter)? {
            Likeness::Different => {}
            Likeness::Same if !is_one_column => continue,
            Likeness::Same => notice = notice.or(Some((Notice::LikeTheHeader, record.line))),
            Likeness::Reordered => {
                notice = Some((Notice::ReorderedHeader, record.line));
                break;
            }
        }
        let fault = if record.raw.len() > layout.largest_record {
            Some(Fault::TooLarge)
        } else {
            let fault = record.fault.map(Fault::Quote).or_else(|| layout.width_fault(&splitter));
            let may_be_escaped = layout.dialect.quotes && !layout.dialect.backslashes;
            fault.map(|fault| match memmem::find(record.raw, b"\\\"") {
                Some(_) if may_be_escaped => Fault::Backslash,
                _ => fault,
            })
        };
        if let Some(fault) = fault {
            memory::push(&mut faults, (columns.lines.len(), fault))?;
        }
        let mut is_valid = true;
        let others = layout.others.iter().zip(&mut columns.others);
        for (&place, column) in [(&layout.text, &mut columns.texts)].into_iter().chain(others) {
            let cell = splitter.cell(place).filter(|_| fault.is_none()).unwrap_or_default();
            is_valid &= cell.trimmed(|byte| header.is_padded && byte == b' ').push_to(column)?;
        }
        columns.end_row(record.line, is_valid)?;
    }
    columns.texts.free_spare_room()?;
    Ok(Table { columns, faults, notice })
}

impl TableLayout<'_> {
    fn width_fault(&self, splitter: &Splitter) -> Option<Fault> {
        let count = splitter.cells().len();
        if count == self.width {
            None
        } else if !splitter.cells().skip(self.width).all(Cell::is_blank) {
            Some(Fault::TooManyCells(count))
        } else {
            (count < self.fewest_cells).then_some(Fault::TooFewCells(count))
        }
    }
}

enum Likeness {
    Different,
    Same,
    Reordered,
}

/// Recognizes a repeated header, as is found in files that were joined.
struct Header {
    names: Vec<Vec<u8>>,
    sorted_names: Vec<Vec<u8>>,
    /// A space after each delimiter of the header shows that all cells are padded.
    is_padded: bool,
}

impl Header {
    fn new(cells: &[&[u8]]) -> Result<Self> {
        let names = || names_of(cells.iter().map(|cell| Cell::plain(cell)));
        let mut sorted_names = names()?;
        sorted_names.sort_unstable();
        let is_padded = cells.len() > 1 && cells[1..].iter().all(|cell| cell.starts_with(b" "));
        Ok(Self { names: names()?, sorted_names, is_padded })
    }

    #[inline]
    fn compare(&self, splitter: &Splitter) -> Result<Likeness> {
        let first = splitter.cell(0).unwrap_or_default();
        let trimmed = first.trimmed(is_space);
        let order = |name: &Vec<u8>| name.iter().copied().cmp(lowercase(trimmed));
        if splitter.cells().len() != self.names.len()
            || self.sorted_names.binary_search_by(order).is_err()
            || first.bytes().nth(LONGEST_NAME).is_some()
        {
            return Ok(Likeness::Different);
        }
        let mut names = names_of(splitter.cells())?;
        if names == self.names {
            return Ok(Likeness::Same);
        }
        names.sort_unstable();
        Ok(if names == self.sorted_names { Likeness::Reordered } else { Likeness::Different })
    }
}

fn lowercase(cell: Cell) -> impl Iterator<Item = u8> {
    cell.bytes().map(|byte| byte.to_ascii_lowercase())
}

fn names_of<'a>(cells: impl ExactSizeIterator<Item = Cell<'a>>) -> Result<Vec<Vec<u8>>> {
    let mut names = memory::with_capacity(cells.len())?;
    for cell in cells {
        let mut name = cell.trimmed(is_space).to_vec()?;
        name.make_ascii_lowercase();
        names.push(name);
    }
    Ok(names)
}

/// What a block of a TSV shows about its quotes. Some programs quote cells, and others do not.
#[derive(Debug, Default, PartialEq)]
pub struct QuoteEvidence {
    /// Whether some quotes do not pair, so that they must be text.
    pub has_fault: bool,
    /// The first and last line of the first record whose lines would each be a full row too.
    pub ambiguous: Option<(usize, usize)>,
}

pub fn quote_evidence(
    block: Block,
    width: usize,
    cancel: &CancellationCheck,
) -> Result<QuoteEvidence> {
    let mut evidence = QuoteEvidence::default();
    if memchr(b'"', block.data).is_none() {
        return Ok(evidence);
    }
    let dialect = Dialect { delimiter: b'\t', quotes: true, backslashes: false };
    let mut splitter = Splitter::new(block, dialect, cancel)?;
    while let Some(record) = splitter.next_record()? {
        if record.fault.is_some() {
            evidence.has_fault = true;
            break;
        }
        if evidence.ambiguous.is_none() && is_several_rows(record.raw, width) {
            evidence.ambiguous = Some((record.line, record.next_line - 1));
        }
    }
    Ok(evidence)
}

/// Whether the text has several lines, each of `width` cells. A lone return ends a line too.
fn is_several_rows(mut text: &[u8], width: usize) -> bool {
    let mut rows = 0;
    while let Some(end) = memchr::memchr2(b'\n', b'\r', text) {
        if memchr::memchr_iter(b'\t', &text[..end]).count() + 1 != width {
            return false;
        }
        text = &text[end + if text[end..].starts_with(b"\r\n") { 2 } else { 1 }..];
        rows += 1;
    }
    rows > 1
}
