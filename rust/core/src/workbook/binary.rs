//! What calamine does not tell of an `.xls` or `.xlsb` file: which numbers are shown as codes.
//!
//! Each function gives the codes of every sheet, in the workbook's order. A record that is cut
//! short is passed over, since calamine then refuses the file with a better message.

use std::collections::HashMap;
use std::io::{self, BufReader, Read};

use quick_xml::events::Event;
use zip::ZipArchive;

use super::open_document::attribute;
use super::values::Code;
use super::{Codes, File, Place, damaged};
use crate::{Result, memory};

/// The start of a record holds all that is needed of it.
const LONGEST_RECORD: u64 = 1 << 12;

// The numbers of the records of [MS-XLS].
const BEGIN: usize = 0x0809;
const END: usize = 0x000A;
const FORMAT: usize = 0x041E;
const STYLE: usize = 0x00E0;
const SHEET: usize = 0x0085;
const NUMBERS: [usize; 3] = [0x0006, 0x0203, 0x027E];
const RUN_OF_NUMBERS: usize = 0x00BD;
const BIFF8: usize = 0x0600;

// The numbers of the records of [MS-XLSB]. A short cell lies to the right of the one before it.
const BRT_ROW: usize = 0x00;
const BRT_CELLS: std::ops::RangeInclusive<usize> = 0x01..=0x0B;
const BRT_SHORT_CELLS: std::ops::RangeInclusive<usize> = 0x0C..=0x12;
const BRT_FORMAT: usize = 0x2C;
const BRT_STYLE: usize = 0x2F;
const BRT_SHEET: usize = 0x9C;
const BRT_CELL_STYLES: usize = 0x0269;

#[derive(Default)]
struct Styles {
    formats: HashMap<usize, Code>,
    /// The number of each style's format.
    styles: Vec<usize>,
}

impl Styles {
    fn add_format(&mut self, record: &[u8], text: &str) {
        self.formats.extend(Code::of(text).map(|code| (number(record, 0, 2), code)));
    }

    fn note(&self, codes: &mut Codes, place: Place, style: usize) -> Result<()> {
        if let Some(code) = self.styles.get(style).and_then(|format| self.formats.get(format)) {
            codes.try_reserve(1)?;
            codes.insert(place, code.clone());
        }
        Ok(())
    }
}

fn number(data: &[u8], at: usize, length: usize) -> usize {
    let bytes = data.iter().skip(at).take(length);
    bytes.rev().fold(0, |sum, &byte| (sum << 8) | usize::from(byte))
}

/// The `count` characters from `at` on, which have `size` bytes each.
fn text(data: &[u8], at: usize, count: usize, size: usize) -> String {
    let units = data.get(at..).unwrap_or_default().chunks(size).take(count);
    String::from_utf16_lossy(&Vec::from_iter(units.map(|unit| number(unit, 0, size) as u16)))
}

pub(super) fn xls_codes(file: &mut dyn File) -> Result<Vec<Codes>> {
    let mut container = cfb::CompoundFile::open(file).map_err(damaged)?;
    let Ok(mut stream) = container.open_stream("Workbook").or(container.open_stream("Book")) else {
        return Ok(Vec::new());
    };
    let mut book = Vec::new();
    stream.read_to_end(&mut book).map_err(damaged)?;
    let (mut styles, mut starts) = (Styles::default(), Vec::new());
    for (kind, data) in xls_records(&book) {
        match kind {
            FORMAT if number(&book, 4, 2) == BIFF8 => {
                let size = 1 + number(data, 4, 1) % 2;
                styles.add_format(data, &text(data, 5, number(data, 2, 2), size));
            }
            FORMAT => styles.add_format(data, &text(data, 3, number(data, 2, 1), 1)),
            STYLE => memory::push(&mut styles.styles, number(data, 2, 2))?,
            SHEET => memory::push(&mut starts, number(data, 0, 4))?,
            _ => {}
        }
    }
    // A sheet ends where the next begins, so a damaged list cannot have the stream read many times.
    let mut ends = starts.clone();
    ends.sort_unstable();
    let codes_from = |&start: &usize| {
        let (mut codes, at) = (Codes::new(), ends.partition_point(|&end| end < start));
        let end = ends.get(at + 1).map_or(book.len(), |&end| end.min(book.len()));
        for (kind, data) in xls_records(book.get(start..end).unwrap_or_default()) {
            let count = match kind {
                RUN_OF_NUMBERS => data.len().saturating_sub(6) / 6,
                _ => usize::from(NUMBERS.contains(&kind)),
            };
            for at in 0..count {
                let place = (number(data, 0, 2) as u32, (number(data, 2, 2) + at) as u32);
                styles.note(&mut codes, place, number(data, 4 + 6 * at, 2))?;
            }
        }
        Ok(codes)
    };
    starts.iter().filter(|_| !styles.formats.is_empty()).map(codes_from).collect()
}

/// The records of the part that starts the stream, without those of any chart inside it.
fn xls_records(mut stream: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut depth = 0;
    std::iter::from_fn(move || {
        loop {
            let kind = number(stream, 0, 2);
            let (data, rest) = stream.get(4..)?.split_at_checked(number(stream, 2, 2))?;
            (stream, depth) = (rest, depth + i64::from(kind == BEGIN) - i64::from(kind == END));
            if depth <= 1 {
                return (depth == 1).then_some((kind, data));
            }
        }
    })
}

type Archive<'a> = ZipArchive<&'a mut dyn File>;

pub(super) fn xlsb_codes(file: &mut dyn File) -> Result<Vec<Codes>> {
    let (mut archive, mut styles) = (ZipArchive::new(file).map_err(damaged)?, Styles::default());
    xlsb_records(&mut archive, "xl/styles.bin", |kind, data| {
        match kind {
            BRT_FORMAT => styles.add_format(data, &text(data, 6, number(data, 2, 4), 2)),
            // The styles before this are not those of cells.
            BRT_CELL_STYLES => styles.styles.clear(),
            BRT_STYLE => memory::push(&mut styles.styles, number(data, 2, 2))?,
            _ => {}
        }
        Ok(())
    })?;
    if styles.formats.is_empty() {
        return Ok(Vec::new());
    }
    let (mut targets, mut parts) = (targets(&mut archive)?, Vec::new());
    xlsb_records(&mut archive, "xl/workbook.bin", |kind, data| match number(data, 8, 4) {
        count if kind == BRT_SHEET && count != u32::MAX as usize => {
            memory::push(&mut parts, targets.remove(&text(data, 12, count, 2)).unwrap_or_default())
        }
        _ => Ok(()),
    })?;
    let codes_in = |part: String| {
        let (mut codes, mut row, mut next) = (Codes::new(), 0, 0);
        xlsb_records(&mut archive, &format!("xl/{part}"), |kind, data| {
            let (column, style) = match kind {
                BRT_ROW => {
                    (row, next) = (number(data, 0, 4) as u32, 0);
                    return Ok(());
                }
                _ if BRT_CELLS.contains(&kind) => (number(data, 0, 4) as u32, number(data, 4, 3)),
                _ if BRT_SHORT_CELLS.contains(&kind) => (next, number(data, 0, 3)),
                _ => return Ok(()),
            };
            next = column.saturating_add(1);
            styles.note(&mut codes, (row, column), style)
        })?;
        Ok(codes)
    };
    parts.into_iter().map(codes_in).collect()
}

/// The workbook's parts, by the ids with which it refers to them.
fn targets(archive: &mut Archive) -> Result<HashMap<String, String>> {
    let part = archive.by_name("xl/_rels/workbook.bin.rels").map_err(damaged)?;
    let mut reader = quick_xml::Reader::from_reader(BufReader::new(part));
    let (mut targets, mut buffer) = (HashMap::new(), Vec::new());
    loop {
        match reader.read_event_into(&mut buffer).map_err(damaged)? {
            Event::Start(tag) | Event::Empty(tag) => {
                targets.extend(attribute(&tag, "Id")?.zip(attribute(&tag, "Target")?));
            }
            Event::Eof => return Ok(targets),
            _ => buffer.clear(),
        }
    }
}

/// Visits the records of a part. One that is missing has none.
fn xlsb_records(
    archive: &mut Archive,
    part: &str,
    mut visit: impl FnMut(usize, &[u8]) -> Result<()>,
) -> Result<()> {
    let Ok(part) = archive.by_name(part) else { return Ok(()) };
    let (mut part, mut data) = (BufReader::new(part), Vec::new());
    while let (Some(kind), Some(length)) = (seven_bits(&mut part), seven_bits(&mut part)) {
        let mut record = part.by_ref().take(length as u64);
        data.clear();
        record.by_ref().take(LONGEST_RECORD).read_to_end(&mut data).map_err(damaged)?;
        if record.limit() > 0 {
            io::copy(&mut record, &mut io::sink()).map_err(damaged)?;
        }
        visit(kind, &data)?;
    }
    Ok(())
}

/// Reads a number that has seven bits in each byte, and the eighth set if more follow.
fn seven_bits(part: &mut impl Read) -> Option<usize> {
    let (mut sum, mut byte) = (0, [0]);
    for shift in [0, 7, 14, 21] {
        part.read_exact(&mut byte).ok()?;
        sum |= usize::from(byte[0] & 0x7f) << shift;
        if byte[0] < 0x80 {
            break;
        }
    }
    Some(sum)
}
