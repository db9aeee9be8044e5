//! Reading the wanted columns of a CSV or TSV, and judging its rows.

use memchr::{memchr, memmem};

use super::{Block, Cell, Columns, Dialect, Footer, QuoteFault, Row, Splitter, StringColumn};
use super::{find_footer, is_blank, is_space, may_be_subtotal, without_returns};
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
    /// The cells of the rows below the header that belong to it.
    pub subheaders: &'a [Vec<Vec<u8>>],
    /// The line of a first record that looks like one more row of the header, or else 0.
    pub caption_line: usize,
    /// Whether the block has the last few rows of the table.
    pub may_have_footer: bool,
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
    /// It cannot be told from a footer.
    LikeAFooter,
    LikeASubtotal,
    LikeAHeader,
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
    /// The footer that was left out.
    pub footer: Option<Footer>,
}

/// Reads a block of whole records. Empty rows, repeated headers and a footer are left out.
pub fn read_table(block: Block, layout: &TableLayout, cancel: &CancellationCheck) -> Result<Table> {
    let mut columns = Columns::with_capacity(block.data.len())?;
    for _ in layout.others {
        memory::push(&mut columns.others, StringColumn::with_capacity(0)?)?;
    }
    let (header, is_one_column) = (Header::new(layout.header)?, layout.width == 1);
    let (mut faults, mut notice, mut empty_line) = (Vec::new(), None, None);
    let mut splitter = Splitter::new(block, layout.dialect, cancel)?;
    let subheaders = layout.subheaders.iter().filter(|_| !is_one_column);
    let subheaders = subheaders.map(|cells| Header::new(cells)).collect::<Result<Vec<_>>>()?;
    let last_rows = if layout.may_have_footer { usize::MAX } else { 0 };
    let last_rows = Splitter::new(block, layout.dialect, cancel)?.rows(last_rows)?;
    let footer = find_footer(&last_rows, block.line, layout.width, layout.text);
    let (footer_line, is_sure) = footer.map_or((usize::MAX, false), |at| (at.line, at.is_sure));
    'records: while let Some(record) = splitter.next_record()? {
        if is_sure && record.line >= footer_line {
            break;
        }
        for subheader in &subheaders {
            if matches!(subheader.compare(&splitter)?, Likeness::Same) {
                continue 'records;
            }
        }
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
        } else if record.line >= footer_line {
            Some(Fault::LikeAFooter)
        } else if record.line == layout.caption_line {
            Some(Fault::LikeAHeader)
        } else if layout.is_subtotal(&splitter)? {
            Some(Fault::LikeASubtotal)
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
    Ok(Table { columns, faults, notice, footer: footer.filter(|footer| footer.is_sure) })
}

impl TableLayout<'_> {
    #[inline]
    fn is_subtotal(&self, splitter: &Splitter) -> Result<bool> {
        if !may_be_subtotal(splitter.cell(self.text).unwrap_or_default().bytes()) {
            return Ok(false);
        }
        let cells = splitter.cells().take(self.width).map(Cell::to_vec).collect::<Result<_>>()?;
        Ok(Row { cells, line: 0, next_line: 0 }.is_subtotal(self.width, self.text))
    }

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
    fn new(cells: &[impl AsRef<[u8]>]) -> Result<Self> {
        let names = || names_of(cells.iter().map(|cell| Cell::plain(cell.as_ref())));
        let mut sorted_names = names()?;
        sorted_names.sort_unstable();
        let is_padded =
            cells.len() > 1 && cells[1..].iter().all(|cell| cell.as_ref().starts_with(b" "));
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
    /// How many records have quotes that do not pair.
    pub broken: usize,
    /// How many records are as only a program that quotes cells would write them.
    pub quoted: usize,
    /// The first and last line of the first record whose lines would each be a full row too.
    pub full_rows: Option<(usize, usize)>,
    /// The same for any record whose lines would each be a row with a text, however short.
    pub rows: Option<(usize, usize)>,
    /// How many such records there are.
    pub doubtful: usize,
}

/// The table has `width` columns, of which the one at `text` holds the texts.
pub fn quote_evidence(
    block: Block,
    (width, text): (usize, usize),
    cancel: &CancellationCheck,
) -> Result<QuoteEvidence> {
    let mut evidence = QuoteEvidence::default();
    if memchr(b'"', block.data).is_none() {
        return Ok(evidence);
    }
    let dialect = Dialect { delimiter: b'\t', quotes: true, backslashes: false };
    let mut splitter = Splitter::new(block, dialect, cancel)?;
    while let Some(record) = splitter.next_record()? {
        evidence.broken += usize::from(record.fault.is_some());
        if record.fault.is_some() || memchr(b'"', record.raw).is_none() {
            continue;
        }
        // A lone return ends a line too.
        let lines = || record.raw.split(|byte| b"\r\n".contains(byte)).filter(|l| !is_blank(l));
        let widths = || lines().map(|line| memchr::memchr_iter(b'\t', line).count() + 1);
        let breaks = memchr::memchr3_iter(
            b'\t',
            b'\r',
            b'\n',
            without_returns(&record.raw[..record.raw.len() - 1]),
        );
        let (tabs, all) = breaks
            .fold((0, 0), |(tabs, all), at| (tabs + usize::from(record.raw[at] == b'\t'), all + 1));
        let (has_lines, hides_tabs) = (all > tabs, tabs >= splitter.cells().len());
        let is_rows = (hides_tabs || (has_lines && width == 1))
            && widths().all(|cells| text < cells && cells <= width);
        if is_rows {
            let place = Some((record.line, record.next_line - 1));
            let are_full = has_lines && width > 1 && widths().all(|cells| cells == width);
            evidence.full_rows = evidence.full_rows.or(place.filter(|_| are_full));
            evidence.rows = evidence.rows.or(place);
            evidence.doubtful += 1;
        }
        let is_all_quoted = || {
            let joints = || record.raw.windows(3).filter(|&bytes| bytes == b"\"\t\"").count();
            // A lone text may be a quotation, but a column's name is none.
            (width > 1 || record.line == 1)
                && record.raw.starts_with(b"\"")
                && joints() + 1 == width
        };
        let needs_quotes = has_lines || hides_tabs || splitter.cells().any(Cell::has_escapes);
        let is_whole = !is_rows && splitter.cells().len() == width;
        evidence.quoted += usize::from(is_whole && (needs_quotes || is_all_quoted()));
    }
    Ok(evidence)
}
