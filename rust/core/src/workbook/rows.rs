//! Gathering a sheet's cells into rows, and its rows into columns.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::vec;

use super::{CELL_WORK, Cells, Merged, Place, Value, Workbook};
use crate::parallel::CancellationCheck;
use crate::records::{Row, StringColumn, may_be_subtotal};
use crate::{Error, Result, memory};

const MOST_ROWS: u32 = 1 << 20;
const MOST_COLUMNS: u32 = 1 << 14;

/// A row that is not empty. It holds only its filled cells, so one that is far away costs nothing.
pub struct SheetRow {
    /// From 1, as a spreadsheet shows it.
    pub number: usize,
    /// In the order of their columns. The last is not blank.
    cells: Vec<(u32, Value)>,
}

impl SheetRow {
    pub fn width(&self) -> usize {
        self.cells.last().map_or(0, |&(column, _)| column as usize + 1)
    }

    /// About how many bytes it holds.
    pub fn size(&self) -> usize {
        self.cells.iter().map(|(_, value)| value.text.len() + 32).sum()
    }

    pub fn get(&self, column: usize) -> Option<&Value> {
        let at = self.cells.binary_search_by_key(&column, |&(at, _)| at as usize).ok()?;
        Some(&self.cells[at].1)
    }

    fn text(&self, column: usize) -> &[u8] {
        self.get(column).map_or(&[], |value| value.text.as_bytes())
    }

    /// Gives it in the form from which a table's layout is found.
    pub fn to_row(&self) -> Result<Row> {
        let cells = memory::collect((0..self.width()).map(|at| self.text(at).to_vec()))?;
        Ok(Row { cells, line: self.number, next_line: self.number + 1 })
    }

    /// The table has `width` columns, of which the one at `text` holds the texts.
    pub fn is_subtotal(&self, width: usize, text: usize) -> Result<bool> {
        Ok(may_be_subtotal(self.text(text).iter().copied())
            && self.to_row()?.is_subtotal(width, text))
    }

    /// In a table of one column, a row that equals the header may be a document.
    pub fn repeats(&self, header: &[&[u8]]) -> bool {
        let is_same = |(at, name): (usize, &&[u8])| {
            self.text(at).trim_ascii().eq_ignore_ascii_case(name.trim_ascii())
        };
        header.len() > 1 && self.width() <= header.len() && header.iter().enumerate().all(is_same)
    }
}

/// The rows of a sheet that are not empty. Cells that are merged downwards get the top one's value.
pub struct Rows<'a> {
    cells: Cells<'a>,
    /// The first cell of the next row, if it has been read.
    ahead: Option<(Place, Value)>,
    is_done: bool,
    merged: Peekable<vec::IntoIter<Merged>>,
    /// For each column that is within merged cells, their last row and their value.
    repeated: BTreeMap<u32, (u32, Value)>,
}

impl<'a> Rows<'a> {
    pub fn new(book: &'a mut Workbook, title: &str, merged: Vec<Merged>) -> Result<Self> {
        let (cells, merged) = (book.cells(title)?, merged.into_iter().peekable());
        Ok(Self { cells, ahead: None, is_done: false, merged, repeated: BTreeMap::new() })
    }

    pub fn next_row(&mut self, cancel: &CancellationCheck) -> Result<Option<SheetRow>> {
        while let Some(((at, column), value)) = self.next_cell(cancel)? {
            let mut row = SheetRow { number: at as usize + 1, cells: vec![(column, value)] };
            while let Some(((next, column), value)) = self.next_cell(cancel)? {
                if next != at {
                    self.ahead = Some(((next, column), value));
                    break;
                }
                put(&mut row.cells, column, value)?;
            }
            while row.cells.pop_if(|(_, value)| value.text.trim().is_empty()).is_some() {}
            if !row.cells.is_empty() {
                self.fill_merged(at, &mut row)?;
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    fn next_cell(&mut self, cancel: &CancellationCheck) -> Result<Option<(Place, Value)>> {
        while self.ahead.is_none() && !self.is_done {
            match (self.cells)()? {
                None => self.is_done = true,
                Some(((MOST_ROWS.., _) | (_, MOST_COLUMNS..), _)) => {
                    return Err(Error::invalid("a cell lies beyond XFD1048576, where sheets end"));
                }
                Some((place, value)) => self.ahead = value.map(|value| (place, value)),
            }
            cancel.check(CELL_WORK)?;
        }
        Ok(self.ahead.take())
    }

    fn fill_merged(&mut self, at: u32, row: &mut SheetRow) -> Result<()> {
        self.repeated.retain(|_, (last, _)| at <= *last);
        for (&column, (_, value)) in &self.repeated {
            put(&mut row.cells, column, value.clone())?;
        }
        while let Some(((top, column), last)) = self.merged.next_if(|((top, _), _)| *top <= at) {
            let value = row.get(column as usize).filter(|v| top == at && !v.text.trim().is_empty());
            self.repeated.extend(value.map(|value| (column, (last, value.clone()))));
        }
        Ok(())
    }
}

fn put(cells: &mut Vec<(u32, Value)>, column: u32, value: Value) -> Result<()> {
    cells.try_reserve(1)?;
    match cells.binary_search_by_key(&column, |&(at, _)| at) {
        Ok(at) => cells[at].1 = value,
        Err(at) => cells.insert(at, (column, value)),
    }
    Ok(())
}

/// The cells of one column, each with the name of its kind.
pub struct KeptColumn {
    pub texts: StringColumn,
    pub kinds: StringColumn,
    pub is_present: Vec<bool>,
}

impl KeptColumn {
    pub fn new() -> Result<Self> {
        let (texts, kinds) = (StringColumn::with_capacity(0)?, StringColumn::with_capacity(0)?);
        Ok(Self { texts, kinds, is_present: Vec::new() })
    }

    pub fn push(&mut self, value: Option<&Value>) -> Result<()> {
        let (text, kind) = value.map_or(("", ""), |value| (&value.text, value.kind.name()));
        self.texts.push_valid(text.as_bytes())?;
        self.kinds.push_valid(kind.as_bytes())?;
        memory::push(&mut self.is_present, value.is_some())
    }
}
