//! Blocks of a text file, which stay in the core's memory from their cutting to their decoding.

use fastbow_core::records::{self, LineCutter, LineTooLong, OwnedBlock, RecordCutter};
use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;

use crate::threads::detached;

/// Whole lines of a file.
#[pyclass(frozen, module = "fastbow.core.native")]
pub struct Block(pub OwnedBlock);

impl Block {
    pub fn view(&self) -> records::Block<'_> {
        self.0.view()
    }
}

#[pymethods]
impl Block {
    /// Makes an empty block.
    #[new]
    fn new() -> Self {
        Self(OwnedBlock { line: 1, next_line: 1, ..OwnedBlock::default() })
    }

    #[getter]
    fn data(&self) -> &[u8] {
        &self.0.data
    }

    #[getter]
    fn line(&self) -> usize {
        self.0.line
    }

    #[getter]
    fn next_line(&self) -> usize {
        self.0.next_line
    }

    #[getter]
    fn size(&self) -> usize {
        self.0.size
    }

    #[getter]
    fn end(&self) -> usize {
        self.0.end
    }
}

/// Mirrors `fastbow.corpus.formats.blocks.Dialect`.
#[derive(FromPyObject)]
pub struct Dialect {
    delimiter: char,
    quotes: bool,
    backslashes: bool,
    first_line: usize,
}

impl Dialect {
    pub fn view(&self) -> records::Dialect {
        let Self { delimiter, quotes, backslashes, .. } = *self;
        records::Dialect { delimiter: delimiter as u8, quotes, backslashes }
    }
}

/// Mirrors `fastbow.corpus.formats.blocks.Span`.
#[derive(FromPyObject)]
pub struct Span {
    start: usize,
    line: usize,
    has_more: bool,
}

#[pyfunction]
pub fn ends_lines_in_returns(start: &[u8]) -> bool {
    records::ends_lines_in_returns(start)
}

/// Cuts the pieces of a span into blocks of whole lines or, given a dialect, of whole records.
#[pyclass(module = "fastbow.core.native")]
pub struct BlockCutter {
    lines: LineCutter,
    records: Option<RecordCutter>,
    has_more: bool,
}

#[pymethods]
impl BlockCutter {
    #[new]
    fn new(
        span: Span,
        first_line: usize,
        returns_end_lines: bool,
        dialect: Option<Dialect>,
        block_size: usize,
        largest_record: usize,
    ) -> Self {
        let lines = LineCutter {
            line: span.line,
            position: span.start,
            first_line,
            returns_end_lines,
            longest_line: largest_record,
            ..LineCutter::default()
        };
        let records = dialect.map(|dialect| RecordCutter {
            dialect: dialect.view(),
            first_line: dialect.first_line,
            block_size,
            largest_record,
            pending: OwnedBlock::default(),
        });
        Self { lines, records, has_more: span.has_more }
    }

    /// Takes the next piece, which ends at the byte `reached` of the file. The last one is empty.
    /// A line that is too long raises an `OverflowError` that holds its number.
    fn feed(&mut self, py: Python, piece: &[u8], reached: usize) -> PyResult<Vec<Block>> {
        let lines = detached(py, 1, |_| self.lines.feed(piece, reached))?
            .map_err(|LineTooLong(line)| PyOverflowError::new_err(line))?;
        let Some(records) = &mut self.records else { return Ok(Vec::from_iter(lines.map(Block))) };
        let ends_the_file = piece.is_empty() && !self.has_more;
        detached(py, 1, |pool| {
            let mut blocks = Vec::new();
            for lines in lines.map(Some).into_iter().chain(ends_the_file.then_some(None)) {
                blocks.extend(
                    records.feed(lines, &pool.cancellation_check())?.into_iter().map(Block),
                );
            }
            Ok(blocks)
        })
    }
}
