//! What calamine does not tell of an `.ods` file: merged cells, codes, and formulas with no value.

use std::collections::HashMap;
use std::io::BufReader;

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

use super::values::Code;
use super::{Extras, File, Place, damaged};
use crate::{Error, Result, memory};

/// calamine holds a sheet as a full rectangle. That may have this many cells, and some more for
/// each cell that the file spells out.
const FREE_AREA: u64 = 1 << 21;
const AREA_PER_CELL: u64 = 32;

#[derive(Default)]
struct Sheet {
    title: String,
    extras: Extras,
    /// The cell that is being read, and how many equal rows and columns it stands for.
    place: Place,
    repeats: (u32, u32),
    cell: Cell,
    filled: u64,
    width: u32,
}

#[derive(Default)]
struct Cell {
    has_value: bool,
    has_formula: bool,
    number: Option<u64>,
    /// The paragraph that the cell shows, if it has one.
    shown: Option<String>,
}

pub(super) fn extras(file: &mut dyn File) -> Result<HashMap<String, Extras>> {
    let mut archive = ZipArchive::new(file).map_err(damaged)?;
    let content = BufReader::new(archive.by_name("content.xml").map_err(damaged)?);
    let mut reader = quick_xml::Reader::from_reader(content);
    reader.config_mut().expand_empty_elements = true;
    let (mut sheets, mut sheet, mut buffer) = (HashMap::new(), Sheet::default(), Vec::new());
    loop {
        match reader.read_event_into(&mut buffer).map_err(damaged)? {
            Event::Start(tag) => match tag.local_name().as_ref() {
                "table" => sheet.title = attribute(&tag, "table:name")?.unwrap_or_default(),
                "table-row" => sheet.repeats.0 = count(&tag, "table:number-rows-repeated")?,
                "table-cell" | "covered-table-cell" => sheet.start_cell(&tag)?,
                "p" => sheet.cell.shown = Some(String::new()),
                _ => {}
            },
            Event::Text(text) if sheet.cell.number.is_some() => {
                sheet.cell.shown.iter_mut().for_each(|shown| shown.push_str(&text));
            }
            Event::End(tag) => match tag.local_name().as_ref() {
                "table" => {
                    let Sheet { title, extras, .. } = std::mem::take(&mut sheet);
                    sheets.insert(title, extras);
                }
                "table-row" => sheet.place = (sheet.place.0.saturating_add(sheet.repeats.0), 0),
                "table-cell" | "covered-table-cell" => sheet.end_cell()?,
                _ => {}
            },
            Event::Eof => return Ok(sheets),
            _ => {}
        }
        buffer.clear();
    }
}

impl Sheet {
    fn start_cell(&mut self, tag: &BytesStart) -> Result<()> {
        self.repeats.1 = count(tag, "table:number-columns-repeated")?;
        self.cell = Cell {
            has_value: attribute(tag, "office:value-type")?.is_some(),
            has_formula: attribute(tag, "table:formula")?.is_some(),
            number: attribute(tag, "office:value")?.and_then(|value| value.parse().ok()),
            shown: None,
        };
        if let below @ 1.. = count(tag, "table:number-rows-spanned")?.saturating_sub(1) {
            let merged = (self.place, self.place.0.saturating_add(below));
            memory::push(&mut self.extras.survey.merged, merged)?;
        }
        Ok(())
    }

    fn end_cell(&mut self) -> Result<()> {
        let (cell, (top, left)) = (std::mem::take(&mut self.cell), self.place);
        let (bottom, right) =
            (top.saturating_add(self.repeats.0), left.saturating_add(self.repeats.1));
        self.place.1 = right;
        if !cell.has_value && !cell.has_formula {
            return Ok(());
        }
        (self.filled, self.width) = (self.filled + 1, self.width.max(right));
        if u64::from(bottom) * u64::from(self.width) > FREE_AREA + AREA_PER_CELL * self.filled {
            return Err(Error::invalid(format!(
                "the few cells of its sheet '{}' reach as far as row {bottom} and column {}. \
                 Delete the stray ones, or save it as .xlsx",
                self.title, self.width
            )));
        }
        if !cell.has_value && cell.shown.is_none() {
            memory::push(&mut self.extras.survey.uncomputed, (top, left))?;
        }
        if let Some(code) = cell.code() {
            for place in (top..bottom).flat_map(|row| (left..right).map(move |at| (row, at))) {
                self.extras.codes.try_reserve(1)?;
                self.extras.codes.insert(place, code.clone());
            }
        }
        Ok(())
    }
}

impl Cell {
    /// The format of a whole number that is shown with leading zeros, or with dashes or brackets.
    fn code(&self) -> Option<Code> {
        let (number, shown) = (self.number?, self.shown.as_ref()?.trim());
        let digits = shown.replace(|c: char| !c.is_ascii_digit(), "");
        let is_code = digits.parse() == Ok(number) && shown != number.to_string();
        is_code.then(|| Code::of(&shown.replace(|c: char| c.is_ascii_digit(), "0")))?
    }
}

pub fn attribute(tag: &BytesStart, name: &str) -> Result<Option<String>> {
    let Some(found) = tag.try_get_attribute(name).map_err(damaged)? else { return Ok(None) };
    Ok(Some(found.normalized_value(XmlVersion::Implicit1_0).map_err(damaged)?.into_owned()))
}

fn count(tag: &BytesStart, name: &str) -> Result<u32> {
    attribute(tag, name)?.map_or(Ok(1), |count| count.parse().map_err(damaged))
}
