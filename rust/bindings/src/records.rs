//! Splitting blocks of text files into records, with the GIL released.

use fastbow_core::memory;
use fastbow_core::records::{self, Fault, Notice, QuoteFault, Splitter, TableLayout};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyString};

use crate::columns::Columns;
use crate::errors::OrRaise;
use crate::threads::detached;

/// Mirrors `fastbow.corpus.formats.blocks.Block`.
#[derive(FromPyObject)]
pub struct Block {
    data: PyBackedBytes,
    line: usize,
}

impl Block {
    fn view(&self) -> records::Block<'_> {
        records::Block { data: &self.data, line: self.line }
    }
}

/// Mirrors `fastbow.corpus.formats.delimited.Dialect`.
#[derive(FromPyObject)]
pub struct Dialect {
    delimiter: [u8; 1],
    quotes: bool,
    backslashes: bool,
}

impl Dialect {
    fn view(&self) -> records::Dialect {
        let Self { delimiter: [delimiter], quotes, backslashes } = *self;
        records::Dialect { delimiter, quotes, backslashes }
    }
}

/// Mirrors `fastbow.corpus.formats.delimited.Layout`.
#[derive(FromPyObject)]
pub struct Layout {
    width: usize,
    text: usize,
    others: Vec<usize>,
    fewest_cells: usize,
    header: Option<Vec<PyBackedBytes>>,
}

#[pyfunction]
pub fn count_lines(py: Python, data: &[u8]) -> PyResult<usize> {
    detached(py, 1, |_| Ok(records::count_lines(data)))
}

/// Makes a column of texts from cells that should be UTF-8.
#[pyfunction]
pub fn decode_cells(py: Python, cells: Vec<PyBackedBytes>) -> PyResult<Columns> {
    let columns = detached(py, 1, |pool| {
        let mut columns = records::Columns::with_capacity(cells.iter().map(|c| c.len()).sum())?;
        let cancel = pool.cancellation_check();
        for (cell, number) in cells.iter().zip(1..) {
            columns.push_text(cell, number)?;
            cancel.check(10 + cell.len())?;
        }
        Ok(columns)
    })?;
    Columns::new(py, columns)
}

#[pyfunction]
pub fn read_lines(py: Python, block: Block) -> PyResult<Columns> {
    let block = block.view();
    Columns::new(
        py,
        detached(py, 1, |pool| records::read_lines(block, &pool.cancellation_check()))?,
    )
}

#[pyfunction]
pub fn read_fasttext(py: Python, block: Block) -> PyResult<Columns> {
    let columns =
        detached(py, 1, |pool| records::read_fasttext(block.view(), &pool.cancellation_check()))?;
    Columns::new(py, columns)
}

#[pyfunction]
pub fn read_table(
    py: Python,
    block: Block,
    layout: Layout,
    dialect: Dialect,
    largest_record: usize,
    file_size: usize,
) -> PyResult<Columns> {
    let Layout { width, text, others, fewest_cells, header } = layout;
    let header = header.unwrap_or_default();
    let layout = TableLayout {
        dialect: dialect.view(),
        width,
        text,
        others: &others,
        fewest_cells,
        header: &memory::collect(header.iter().map(|cell| &**cell)).or_raise()?,
        largest_record,
    };
    let table = detached(py, 1, |pool| {
        records::read_table(block.view(), &layout, &pool.cancellation_check())
    })?;
    let delimiter =
        PyString::new(py, &char::from(dialect.delimiter[0]).to_string()).repr()?.to_string();
    let faults = table.faults.iter().map(|&(row, fault)| {
        let keyword = helpful_keyword(fault, table.columns.lines[row], &layout);
        (row, cause(fault, &layout, &delimiter, file_size), keyword)
    });
    let faults = memory::collect(faults).or_raise()?;
    let mut columns = Columns::new(py, table.columns)?;
    columns.faults = faults;
    columns.notice = table.notice.map(|(notice, line)| match notice {
        Notice::EmptyRow => ("empty row", line),
        Notice::LikeTheHeader => ("like the header", line),
        Notice::ReorderedHeader => ("reordered header", line),
    });
    Ok(columns)
}

/// Names the keyword of `corpus.read` that may make the record on `line` good.
fn helpful_keyword(fault: Fault, line: usize, layout: &TableLayout) -> Option<&'static str> {
    match fault {
        Fault::Quote(_) => Some("quotes"),
        Fault::Backslash => Some("backslash_escapes"),
        Fault::TooFewCells(_) if layout.header.is_empty() && line < 10 => Some("skip_rows"),
        _ => None,
    }
}

/// Says what is wrong with a record.
fn cause(fault: Fault, layout: &TableLayout, delimiter: &str, file_size: usize) -> String {
    let (limit, width) = (layout.largest_record >> 20, layout.width);
    let counted = |count| {
        format!("has {count} cell{}, but the table has {width}", if count > 1 { "s" } else { "" })
    };
    match fault {
        Fault::TooLarge => format!("is longer than the limit of {limit} MiB"),
        Fault::Quote(QuoteFault::Unclosed) if file_size > layout.largest_record => {
            format!("opens a quote that is never closed within {limit} MiB")
        }
        Fault::Quote(QuoteFault::Unclosed) => "opens a quote that is never closed".into(),
        Fault::Quote(QuoteFault::Stray) => {
            "has a quote that is not doubled inside a quoted cell, or is never closed".into()
        }
        Fault::Backslash => "has a backslash before a quote".into(),
        Fault::TooManyCells(count) => {
            format!("{}. A text with {delimiter} in it needs quotes", counted(count))
        }
        Fault::TooFewCells(count) => counted(count),
    }
}

type Record<'py> = (Vec<Bound<'py, PyBytes>>, usize, usize);

/// Returns the cells, the line and the next line of the first `count` records that are not blank.
#[pyfunction]
pub fn first_records(
    py: Python,
    block: Block,
    dialect: Dialect,
    count: usize,
) -> PyResult<Vec<Record>> {
    let found = detached(py, 1, |pool| {
        let (cancel, dialect) = (pool.cancellation_check(), dialect.view());
        let (mut splitter, mut found) =
            (Splitter::new(block.view(), dialect, &cancel)?, Vec::new());
        while found.len() < count
            && let Some(record) = splitter.next_record()?
        {
            if !splitter.is_blank() {
                let cells = memory::collect(splitter.cells())?;
                memory::push(&mut found, (cells, record.line, record.next_line))?;
            }
        }
        Ok(found)
    })?;
    let mut records = memory::with_capacity(found.len()).or_raise()?;
    for (cells, line, next_line) in found {
        let mut texts = memory::with_capacity(cells.len()).or_raise()?;
        for cell in cells {
            texts.push(PyBytes::new(py, &cell.to_vec().or_raise()?));
            py.check_signals()?;
        }
        records.push((texts, line, next_line));
    }
    Ok(records)
}

#[pyfunction]
pub fn block_ends(
    py: Python,
    data: &[u8],
    dialect: Dialect,
    has_more: bool,
    limits: (usize, usize),
) -> PyResult<Vec<usize>> {
    let (block_size, largest_record) = limits;
    let dialect = dialect.view();
    detached(py, 1, |pool| {
        let cancel = pool.cancellation_check();
        records::block_ends(data, dialect, has_more, block_size, largest_record, &cancel)
    })
}

/// Returns whether a TSV's quotes fail to pair, and the lines of a record that reads both ways.
#[pyfunction]
pub fn quote_evidence(
    py: Python,
    block: Block,
    width: usize,
) -> PyResult<(bool, Option<(usize, usize)>)> {
    let found = detached(py, 1, |pool| {
        records::quote_evidence(block.view(), width, &pool.cancellation_check())
    })?;
    Ok((found.has_fault, found.ambiguous))
}
