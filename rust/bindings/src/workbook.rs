//! Reading a workbook from a Python file, with the GIL released.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use fastbow_core::parallel::CancellationCheck;
use fastbow_core::records::{SAMPLE_ROWS, find_footer};
use fastbow_core::workbook::{self, KeptColumn, Merged, Place, Rows, SheetRow};
use fastbow_core::{Result, memory};
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use self_cell::{MutBorrow, self_cell};

use crate::columns::{Columns, mixed, strings, validity};
use crate::records::{LIKE_A_FOOTER, LIKE_A_HEADER, LIKE_A_SUBTOTAL, Layout};
use crate::threads::detached;

const BUFFER_SIZE: usize = 1 << 16;
/// So many rows are read ahead, since the last ones may be a footer.
const HELD_ROWS: usize = 32;
const TOO_WIDE: &str = "has a cell to the right of the table, with no column to keep";

/// calamine would reword or ignore a file's exception, so it is kept here to be raised again.
type Failure = Arc<OnceLock<PyErr>>;

/// Each read looks for Ctrl-C, which is how calamine's own loops are stopped.
struct PythonFile {
    file: Py<PyAny>,
    size: u64,
    position: u64,
    failure: Failure,
}

impl Read for PythonFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A damaged workbook can point beyond its end, which is no failure of the file.
        if self.position >= self.size || self.failure.get().is_some() {
            return Ok(0);
        }
        let bytes = Python::attach(|py| -> PyResult<PyBackedBytes> {
            py.check_signals()?;
            self.file.call_method1(py, "seek", (self.position,))?;
            Ok(self.file.call_method1(py, "read", (buffer.len(),))?.extract(py)?)
        });
        let bytes = bytes.map_err(|error| {
            self.failure.get_or_init(|| error);
            io::ErrorKind::Other
        })?;
        (&*bytes).read(buffer).inspect(|&count| self.position += count as u64)
    }
}

impl Seek for PythonFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// Runs `work` without the GIL. If the file raised an exception meanwhile, that is the outcome.
fn reading<R: Send>(
    py: Python,
    failure: &Failure,
    work: impl FnOnce(&CancellationCheck) -> Result<R> + Send,
) -> PyResult<R> {
    let outcome = detached(py, 1, |pool| work(&pool.cancellation_check()));
    failure.get().map_or(outcome, |error| Err(error.clone_ref(py)))
}

fn open(
    py: Python,
    file: Py<PyAny>,
    size: u64,
    format: &str,
) -> PyResult<(workbook::Workbook, Failure)> {
    let failure = Failure::default();
    let file = PythonFile { file, size, position: 0, failure: failure.clone() };
    let file = Box::new(BufReader::with_capacity(BUFFER_SIZE, file));
    Ok((reading(py, &failure, |_| workbook::Workbook::open(file, format))?, failure))
}

/// Python may use an object on any thread, so its contents need a mutex. None is ever locked.
fn inside<T>(mutex: &mut Mutex<T>) -> &mut T {
    mutex.get_mut().unwrap_or_else(PoisonError::into_inner)
}

/// A workbook that is open for finding its table.
#[pyclass(module = "fastbow.core.native")]
pub struct Workbook {
    book: Mutex<workbook::Workbook>,
    failure: Failure,
}

#[pymethods]
impl Workbook {
    #[new]
    fn new(py: Python, file: Py<PyAny>, size: u64, format: &str) -> PyResult<Self> {
        open(py, file, size, format).map(|(book, failure)| Self { book: book.into(), failure })
    }

    fn titles(&mut self) -> Vec<(String, bool)> {
        inside(&mut self.book).titles()
    }

    /// Returns the merged cells, the error cells and the formulas that have no value.
    fn survey(
        &mut self,
        py: Python,
        title: &str,
        stale: bool,
    ) -> PyResult<(Vec<Merged>, Vec<Place>, Vec<Place>)> {
        let book = inside(&mut self.book);
        let found = reading(py, &self.failure, |cancel| book.survey(title, stale, cancel))?;
        Ok((found.merged, found.errors, found.uncomputed))
    }

    /// Returns the first rows that are not empty, with their numbers.
    fn first_rows(
        &mut self,
        py: Python,
        title: &str,
        merged: Vec<Merged>,
        skipped: usize,
    ) -> PyResult<Vec<(usize, Vec<Vec<u8>>)>> {
        let book = inside(&mut self.book);
        reading(py, &self.failure, |cancel| {
            let (mut rows, mut first) = (Rows::new(book, title, merged)?, Vec::new());
            while first.len() < SAMPLE_ROWS
                && let Some(row) = rows.next_row(cancel)?
            {
                if row.number > skipped {
                    first.push((row.number, row.to_row()?.cells));
                }
            }
            Ok(first)
        })
    }
}

self_cell!(
    struct OwnedRows {
        owner: MutBorrow<workbook::Workbook>,
        #[not_covariant]
        dependent: Rows,
    }
);

/// A sheet that is being read from top to bottom.
#[pyclass(module = "fastbow.core.native")]
pub struct Sheet {
    rows: Mutex<OwnedRows>,
    held: VecDeque<SheetRow>,
    failure: Failure,
}

#[pymethods]
impl Sheet {
    #[new]
    fn new(
        py: Python,
        file: Py<PyAny>,
        size: u64,
        format: &str,
        title: &str,
        merged: Vec<Merged>,
    ) -> PyResult<Self> {
        let (book, failure) = open(py, file, size, format)?;
        let rows = reading(py, &failure, |_| {
            OwnedRows::try_new(MutBorrow::new(book), |b| Rows::new(b.borrow_mut(), title, merged))
        })?;
        Ok(Self { rows: rows.into(), held: VecDeque::new(), failure })
    }

    /// Reads about `size` bytes of the records from the row `first` on, and gives their columns at
    /// `places`, the text's first. If `keeps_all`, a row that is wider than the table is a fault.
    fn read(
        &mut self,
        py: Python,
        layout: Layout,
        first: usize,
        places: Vec<usize>,
        keeps_all: bool,
        size: usize,
    ) -> PyResult<Columns> {
        let (width, text) = (layout.width, places.first().copied().unwrap_or(0));
        let mut headers = vec![Vec::from_iter(layout.header.iter().map(|name| &**name))];
        headers.extend(layout.subheaders.iter().map(|row| row.iter().map(|c| &**c).collect()));
        let (rows, held) = (inside(&mut self.rows), &mut self.held);
        let (mut lines, mut faults, mut footer) = (Vec::new(), Vec::new(), None);
        let columns = reading(py, &self.failure, |cancel| {
            let (mut records, mut taken) = (Vec::new(), 0);
            while taken < size {
                let Some(row) = rows.with_dependent_mut(|_, rows| rows.next_row(cancel))? else {
                    let mut last = held.iter().map(SheetRow::to_row).collect::<Result<Vec<_>>>()?;
                    for row in &mut last {
                        row.cells.resize(width.max(row.cells.len()), Vec::new());
                    }
                    footer = find_footer(&last, first, width, text);
                    let end = footer.filter(|f| f.is_sure).map_or(usize::MAX, |f| f.line);
                    records.extend(held.drain(..).filter(|row| row.number < end));
                    break;
                };
                if row.number >= first && !headers.iter().any(|header| row.repeats(header)) {
                    held.push_back(row);
                }
                if held.len() > HELD_ROWS
                    && let Some(row) = held.pop_front()
                {
                    taken += row.size() + 16 * places.len();
                    memory::push(&mut records, row)?;
                }
            }
            let mut columns =
                places.iter().map(|_| KeptColumn::new()).collect::<Result<Vec<_>>>()?;
            for row in records {
                let causes = [
                    (footer.is_some_and(|footer| row.number >= footer.line), LIKE_A_FOOTER),
                    (row.number == layout.caption_line, LIKE_A_HEADER),
                    (row.is_subtotal(width, text)?, LIKE_A_SUBTOTAL),
                    (keeps_all && row.width() > width, TOO_WIDE),
                ];
                if let Some((_, cause)) = causes.into_iter().find(|&(holds, _)| holds) {
                    memory::push(&mut faults, (lines.len(), cause.to_owned(), None))?;
                }
                for (column, &place) in columns.iter_mut().zip(&places) {
                    column.push(row.get(place))?;
                }
                memory::push(&mut lines, row.number)?;
            }
            Ok(columns)
        })?;
        let footer = footer.filter(|f| f.is_sure).map(|f| (f.top, f.line));
        let array = |KeptColumn { texts, kinds, is_present }| {
            let texts = strings(py, texts, validity(py, &is_present)?)?;
            mixed(texts, kinds, &is_present)
        };
        let cells = columns.into_iter().map(array).collect::<PyResult<_>>()?;
        let lines = lines.into_pyarray(py).unbind();
        Ok(Columns { cells, lines, undecodable: Vec::new(), faults, notice: None, footer })
    }
}
