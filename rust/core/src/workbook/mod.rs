//! Reading the sheets of a workbook with calamine, as rows of text.

mod binary;
mod open_document;
mod rows;
mod spaces;
mod values;

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::io::{Read, Seek};

use calamine::{Data, DataRef, Dimensions, Reader, SheetType, SheetVisible, Sheets};
pub use rows::{KeptColumn, Rows, SheetRow};
use values::Code;
pub use values::{Kind, Value};

use crate::parallel::CancellationCheck;
use crate::{Error, Result, memory};

/// A row and a column, from 0.
pub type Place = (u32, u32);
/// Cells that are merged downwards: the top left one, and the last row.
pub type Merged = (Place, u32);
/// The formats of the cells that show a number as a code.
type Codes = HashMap<Place, Code>;
/// Gives the next cell that is stored, which may have no value.
type Cells<'a> = Box<dyn FnMut() -> Result<Option<(Place, Option<Value>)>> + Send + 'a>;

/// The work of reading one cell, for a [`CancellationCheck`].
const CELL_WORK: usize = 300;

pub trait File: Read + Seek + Send {}
impl<T: Read + Seek + Send> File for T {}

fn damaged(error: impl Display) -> Error {
    Error::invalid(error.to_string())
}

/// What must be known of a whole sheet before its first row is read.
#[derive(Clone, Default)]
pub struct Survey {
    /// In the order of their top rows.
    pub merged: Vec<Merged>,
    /// The cells that show an error, such as `#N/A`.
    pub errors: Vec<Place>,
    /// The formulas that were saved without their values.
    pub uncomputed: Vec<Place>,
}

/// What calamine does not tell of a sheet.
#[derive(Default)]
struct Extras {
    survey: Survey,
    codes: Codes,
}

pub struct Workbook {
    sheets: Sheets<Box<dyn File>>,
    extras: HashMap<String, Extras>,
}

impl Workbook {
    /// `format` is the usual extension of such a file.
    pub fn open(mut file: Box<dyn File>, format: &str) -> Result<Self> {
        let (mut extras, mut codes) = (HashMap::new(), Vec::new());
        let sheets = match format {
            "xls" => {
                codes = binary::xls_codes(&mut file)?;
                Sheets::Xls(Reader::new(file).map_err(damaged)?)
            }
            "xlsb" => {
                codes = binary::xlsb_codes(&mut file)?;
                Sheets::Xlsb(Reader::new(file).map_err(damaged)?)
            }
            "ods" => {
                extras = open_document::extras(&mut file)?;
                Sheets::Ods(Reader::new(file).map_err(damaged)?)
            }
            _ => {
                let file = spaces::marked_copy(&mut file).map_err(damaged)?.unwrap_or(file);
                Sheets::Xlsx(Reader::new(file).map_err(damaged)?)
            }
        };
        for (sheet, codes) in sheets.sheets_metadata().iter().zip(codes) {
            extras.insert(sheet.name.clone(), Extras { codes, ..Extras::default() });
        }
        if sheets.sheets_metadata().is_empty() {
            return Err(Error::invalid("it lists no sheets"));
        }
        Ok(Self { sheets, extras })
    }

    /// The title of each sheet of cells, and whether it is visible.
    pub fn titles(&self) -> Vec<(String, bool)> {
        let sheets = self.sheets.sheets_metadata().iter().filter(|s| s.typ == SheetType::WorkSheet);
        sheets.map(|sheet| (sheet.name.clone(), sheet.visible == SheetVisible::Visible)).collect()
    }

    /// A program that cannot compute formulas may save 0 for each. If the workbook says that its
    /// values are `stale`, a 0 counts only in a column where another formula gave another number.
    pub fn survey(
        &mut self,
        title: &str,
        stale: bool,
        cancel: &CancellationCheck,
    ) -> Result<Survey> {
        let mut survey = self.extras.get(title).map(|e| e.survey.clone()).unwrap_or_default();
        let areas = match &mut self.sheets {
            Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(title).map_err(damaged)?,
            Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(title).map_err(damaged)?,
            Sheets::Xls(book) => book.merge_cells_by_sheet_name(title).map_err(damaged)?,
            Sheets::Ods(_) => Vec::new(),
        };
        for Dimensions { start, end } in areas.into_iter().filter(|a| a.end.0 > a.start.0) {
            memory::push(&mut survey.merged, (start, end.0))?;
        }
        survey.merged.sort_unstable();

        if let Sheets::Xls(book) = &mut self.sheets {
            // xlwt saves an empty text for every formula.
            let formulas = book.worksheet_formula(title).map_err(damaged)?;
            if let Some((top, left)) = formulas.start() {
                let values = book.worksheet_range(title).map_err(damaged)?;
                for (row, column, _) in formulas.used_cells() {
                    let place = (top + row as u32, left + column as u32);
                    if values.get_value(place).is_none_or(|value| *value != "") {
                        survey.uncomputed.clear();
                        break;
                    }
                    memory::push(&mut survey.uncomputed, place)?;
                }
            }
        }
        let Sheets::Xlsx(book) = &mut self.sheets else {
            let mut cells = self.cells(title)?;
            while let Some((place, value)) = cells()? {
                if value.is_some_and(|value| value.kind == Kind::Error) {
                    memory::push(&mut survey.errors, place)?;
                }
                cancel.check(CELL_WORK)?;
            }
            return Ok(survey);
        };
        let mut cells = book.worksheet_cells_reader(title).map_err(damaged)?;
        let (mut zeros, mut computed) = (Vec::new(), HashSet::new());
        while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
            match cell.value {
                DataRef::Error(_) => memory::push(&mut survey.errors, cell.pos)?,
                _ if cell.formula.is_none() => {}
                DataRef::Empty => memory::push(&mut survey.uncomputed, cell.pos)?,
                _ if !stale => {}
                ref value => match values::number_in(value) {
                    Some(0.0) => memory::push(&mut zeros, cell.pos)?,
                    Some(_) => drop(computed.insert(cell.pos.1)),
                    None => {}
                },
            }
            cancel.check(CELL_WORK)?;
        }
        zeros.retain(|(_, column)| !computed.contains(column));
        memory::extend(&mut survey.uncomputed, &zeros)?;
        Ok(survey)
    }

    fn cells(&mut self, title: &str) -> Result<Cells<'_>> {
        let codes = self.extras.get(title).map(|extras| &extras.codes);
        let code_at = move |place| codes.and_then(|codes| codes.get(&place));
        Ok(match &mut self.sheets {
            Sheets::Xlsx(book) => {
                let mut cells = book.worksheet_cells_reader(title).map_err(damaged)?;
                let formats = cells.styles().iter().map(|style| style.number_format.as_ref());
                let codes = memory::collect(formats.map(|f| Code::of(&f?.format_code)))?;
                Box::new(move || {
                    Ok(cells.next_cell_with_style_id().map_err(damaged)?.map(|(cell, style)| {
                        let code = codes.get(style).and_then(Option::as_ref);
                        (cell.get_position(), Value::of(cell.get_value().clone().into(), code))
                    }))
                })
            }
            Sheets::Xlsb(book) => {
                let mut cells = book.worksheet_cells_reader(title).map_err(damaged)?;
                Box::new(move || {
                    Ok(cells.next_cell().map_err(damaged)?.map(|cell| {
                        let place = cell.get_position();
                        (place, Value::of(cell.get_value().clone().into(), code_at(place)))
                    }))
                })
            }
            // calamine has read these formats whole.
            sheets => {
                let range = sheets.worksheet_range(title).map_err(damaged)?;
                let (top, left) = range.start().unwrap_or_default();
                let mut cells = range.into_rows().zip(top..).flat_map(move |(cells, row)| {
                    let filled = cells.into_iter().zip(left..).filter(|(c, _)| *c != Data::Empty);
                    filled.map(move |(data, column)| {
                        ((row, column), Value::of(data, code_at((row, column))))
                    })
                });
                Box::new(move || Ok(cells.next()))
            }
        })
    }
}
