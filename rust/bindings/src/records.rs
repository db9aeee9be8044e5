//! Finding the layout of a table, and splitting text into records, with the GIL released.

use fastbow_core::memory;
use fastbow_core::records::{self, Doubt, Fault, Notice, QuoteFault, Row, Sample, TableLayout};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBool, PyDict, PyString};

use crate::blocks::{Block, Dialect};
use crate::columns::Columns;
use crate::errors::OrRaise;
use crate::threads::detached;

pub const LIKE_A_FOOTER: &str = "may be a total or a note below the table. Delete it if it is, \
    and move it above another record if it is not";
pub const LIKE_A_SUBTOTAL: &str = "may be a subtotal. Delete it if it is, and give it a text if it \
    is not";
pub const LIKE_A_HEADER: &str = "may be a second row of the header. Delete it if it is, and move \
    it below another record if it is not";

/// Mirrors what the reading of a table needs of `fastbow.corpus.formats.text.Layout`.
#[derive(FromPyObject)]
pub struct Layout {
    pub width: usize,
    pub header: Vec<PyBackedBytes>,
    pub subheaders: Vec<Vec<Vec<u8>>>,
    pub caption_line: usize,
}

/// The places of the cells to read, the text's first, how many cells a record must have, and
/// whether the blocks that are read go on to the end of the file.
#[derive(FromPyObject)]
pub struct Wanted(Vec<usize>, usize, bool);

/// Mirrors what the search for a header needs of `fastbow.corpus.formats.source.Options`.
#[derive(FromPyObject)]
pub struct Options {
    delimiter: Option<char>,
    #[pyo3(from_py_with = is_not_false)]
    quotes: bool,
    backslash_escapes: bool,
    #[pyo3(from_py_with = PyAnyMethods::is_truthy)]
    header: bool,
    #[pyo3(attribute("text_names"), from_py_with = called_for_names)]
    pub texts: Vec<String>,
}

fn is_not_false(value: &Bound<PyAny>) -> PyResult<bool> {
    Ok(!value.is(PyBool::new(value.py(), false)))
}

/// A name from a command line may have lone surrogates, and then it matches no column.
fn called_for_names(method: &Bound<PyAny>) -> PyResult<Vec<String>> {
    let names: Vec<Bound<PyString>> = method.call0()?.extract()?;
    Ok(names.iter().map(|name| name.to_string_lossy().into_owned()).collect())
}

impl Options {
    fn sample(&self, py: Python, start: &Block) -> PyResult<Sample<'_>> {
        let (quotes, backslashes) = (self.quotes, self.backslash_escapes);
        let dialect = |delimiter| records::Dialect { delimiter, quotes, backslashes };
        let given = self.delimiter.map(|delimiter| delimiter as u8);
        detached(py, 1, |pool| {
            Sample::of_text(start.view(), given, dialect, &self.texts, &pool.cancellation_check())
        })
    }
}

#[pyfunction]
pub fn looks_like_a_table(py: Python, start: &Block, options: Options) -> PyResult<bool> {
    let sample = options.sample(py, start)?;
    detached(py, 1, |_| Ok(sample.looks_like_a_table()))
}

/// Returns the layout of a CSV or TSV.
#[pyfunction]
pub fn text_layout(py: Python, start: &Block, options: Options) -> PyResult<Py<PyDict>> {
    layout_of(py, &options.sample(py, start)?, options.header)
}

/// Returns the layout of a sheet. Each row comes with its number.
#[pyfunction]
pub fn sheet_layout(rows: &Bound<PyAny>, options: Options) -> PyResult<Py<PyDict>> {
    let sample = Sample::of_sheet(sheet_rows(rows, records::SAMPLE_ROWS)?, &options.texts);
    layout_of(rows.py(), &sample.or_raise()?, options.header)
}

fn sheet_rows(rows: &Bound<PyAny>, most: usize) -> PyResult<Vec<Row>> {
    let row = |(line, cells): (usize, _)| Row { cells, line, next_line: line + 1 };
    rows.try_iter()?.take(most).map(|pair| pair?.extract().map(row)).collect()
}

/// Gives the fields of a `fastbow.corpus.formats.text.Layout`. An empty table has none.
fn layout_of(py: Python, sample: &Sample, has_header: bool) -> PyResult<Py<PyDict>> {
    let fields = PyDict::new(py);
    let Some(layout) = detached(py, 1, |_| Ok(sample.layout(has_header)))? else {
        return Ok(fields.unbind());
    };
    fields.set_item("delimiter", char::from(layout.delimiter))?;
    fields.set_item("width", layout.width)?;
    if let Some(Row { cells, line, next_line }) = layout.header {
        fields.set_item("header", cells)?;
        fields.set_item("header_line", line)?;
        fields.set_item("caption_line", layout.caption_line)?;
        fields
            .set_item("subheaders", Vec::from_iter(layout.subheaders.iter().map(|r| &r.cells)))?;
        fields
            .set_item("first_line", layout.subheaders.last().map_or(*next_line, |r| r.next_line))?;
    }
    let doubt = match layout.doubt {
        None => None,
        Some(Doubt::NoHeader) => Some("no header"),
        Some(Doubt::HeaderBelow(line)) => {
            fields.set_item("rival_line", line).map(|()| Some("header below"))?
        }
        Some(Doubt::WiderHeaderBelow(line)) => {
            fields.set_item("rival_line", line).map(|()| Some("wider header below"))?
        }
        Some(Doubt::Delimiters(all)) => fields
            .set_item("delimiter", String::from_utf8_lossy(&all))
            .map(|()| Some("delimiter"))?,
    };
    fields.set_item("doubt", doubt)?;
    Ok(fields.unbind())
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
pub fn read_lines(py: Python, block: &Block) -> PyResult<Columns> {
    let block = block.view();
    Columns::new(
        py,
        detached(py, 1, |pool| records::read_lines(block, &pool.cancellation_check()))?,
    )
}

#[pyfunction]
pub fn read_fasttext(py: Python, block: &Block, prefix: &[u8]) -> PyResult<Columns> {
    let columns = detached(py, 1, |pool| {
        records::read_fasttext(block.view(), prefix, &pool.cancellation_check())
    })?;
    Columns::new(py, columns)
}

#[pyfunction]
pub fn read_table(
    py: Python,
    block: &Block,
    layout: Layout,
    wanted: Wanted,
    dialect: Dialect,
    largest_record: usize,
    file_size: usize,
) -> PyResult<Columns> {
    let Layout { width, header, subheaders, caption_line } = layout;
    let Wanted(places, fewest_cells, ends_file) = wanted;
    let (&text, others) = places.split_first().unwrap_or((&0, &[]));
    let layout = TableLayout {
        dialect: dialect.view(),
        width,
        text,
        others,
        fewest_cells,
        header: &memory::collect(header.iter().map(|cell| &**cell)).or_raise()?,
        subheaders: &subheaders,
        caption_line,
        may_have_footer: ends_file && block.0.may_be_footer,
        largest_record,
    };
    let table = detached(py, 1, |pool| {
        records::read_table(block.view(), &layout, &pool.cancellation_check())
    })?;
    let delimiter =
        PyString::new(py, &char::from(layout.dialect.delimiter).to_string()).repr()?.to_string();
    let faults = table.faults.iter().map(|&(row, fault)| {
        let keyword = helpful_keyword(fault, table.columns.lines[row], &layout);
        (row, cause(fault, &layout, &delimiter, file_size), keyword)
    });
    let faults = memory::collect(faults).or_raise()?;
    let mut columns = Columns::new(py, table.columns)?;
    columns.faults = faults;
    columns.footer = table.footer.map(|footer| (footer.top, footer.line));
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
        Fault::LikeAFooter => LIKE_A_FOOTER.into(),
        Fault::LikeASubtotal => LIKE_A_SUBTOTAL.into(),
        Fault::LikeAHeader => LIKE_A_HEADER.into(),
        Fault::Backslash => "has a backslash before a quote".into(),
        Fault::TooManyCells(count) => {
            format!("{}. A text with {delimiter} in it needs quotes", counted(count))
        }
        Fault::TooFewCells(count) => counted(count),
    }
}

type Lines = Option<(usize, usize)>;

/// Returns the fields of a `QuoteEvidence`, given a TSV's width and the place of its texts.
#[pyfunction]
pub fn quote_evidence(
    py: Python,
    block: &Block,
    shape: (usize, usize),
) -> PyResult<([usize; 3], Lines, Lines)> {
    let found = detached(py, 1, |pool| {
        records::quote_evidence(block.view(), shape, &pool.cancellation_check())
    })?;
    Ok(([found.broken, found.quoted, found.doubtful], found.full_rows, found.rows))
}
