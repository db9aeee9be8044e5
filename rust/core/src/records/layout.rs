//! Finding a table's delimiter and header from its first rows.

use std::cmp::Reverse;

use super::{Block, Dialect, Splitter, is_blank, is_same_name, leading, trim_end};
use crate::Result;
use crate::parallel::CancellationCheck;

/// How many rows are searched for the header.
pub const SAMPLE_ROWS: usize = 50;

const DELIMITERS: &[u8] = b",\t;|";
/// A table of one column gets this delimiter, since a comma in it can only be text.
const NO_DELIMITER: u8 = 0x1f;
/// Only this many bytes of a cell are compared with a name.
const LONGEST_NAME: usize = 1000;
/// These stand for a missing value in a column of figures.
const NULLS: &str = "na nan nat nil null none unknown missing pending tbd inf true false";

pub struct Row {
    pub cells: Vec<Vec<u8>>,
    /// The row's first line, and the line after its last.
    pub line: usize,
    pub next_line: usize,
}

impl Row {
    pub(super) fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !is_blank(cell)).count()
    }

    fn has_name(&self, name: &str) -> bool {
        let starts = self.cells.iter().map(|cell| &cell[..cell.len().min(LONGEST_NAME)]);
        starts.map(String::from_utf8_lossy).any(|cell| is_same_name(&cell, name))
    }

    /// Whether it has several cells, each of at most two short words.
    fn is_header_like(&self) -> bool {
        let is_word = |word: &[u8], longest| {
            word.len() <= longest
                && word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(byte))
        };
        let is_name = |cell: &Vec<u8>| {
            let name = trim_end(&cell[leading(cell, |byte| byte == b' ')..], |byte| byte == b' ');
            name.splitn(2, |&byte| byte == b' ').zip([30, 15]).all(|(w, most)| is_word(w, most))
        };
        self.filled() > 1 && self.cells.iter().all(is_name)
    }

    /// Whether it is the row of JSON with which Qualtrics ends its header.
    fn has_import_ids(&self) -> bool {
        let is_id = |cell: &Vec<u8>| cell.starts_with(b"{") && key(cell).starts_with(b"importid");
        self.cells.iter().filter(|cell| is_id(cell)).count() * 2 > self.filled()
    }

    /// Counts the rows `below` this header that a survey tool or a database adds to it.
    fn count_subheaders(&self, below: &[Row]) -> usize {
        if let Some(at) = below.iter().take(2).position(Row::has_import_ids) {
            return at + 1;
        }
        let Some(second) = below.first() else { return 0 };
        let pairs = || self.cells.iter().zip(&second.cells);
        let under = |names: &'static [&str]| {
            let is_named = move |name: &[u8]| names.iter().any(|n| n.as_bytes() == key(name));
            pairs().filter(move |(name, _)| is_named(name))
        };
        // Qualtrics describes each of its own columns, in the user's language.
        let is_caption = |cell: &[u8]| !is_blank(cell) && !cell.iter().any(u8::is_ascii_digit);
        let dates = || under(&["startdate", "enddate", "recordeddate", "responseid"]);
        let is_qualtrics = dates().any(|(name, cell)| key(name) == key(cell))
            || dates().filter(|(_, cell)| is_caption(cell)).count() == 4
            || under(&["v1"]).any(|(_, cell)| key(cell) == b"responseid");
        // SurveyMonkey leaves its own columns empty, and gives each question's kind or choices.
        let own = || under(&["respondentid", "collectorid", "startdate", "datecreated"]);
        let lacks_id = under(&["respondentid"]).count() > 0 && own().all(|(_, c)| is_blank(c));
        let is_open = |cell: &&Vec<u8>| key(cell) == b"openendedresponse";
        let kinds = second.cells.iter().filter(|c| is_open(c) || key(c) == b"response").count();
        let has_choices = pairs().any(|(name, cell)| is_blank(name) && !is_blank(cell));
        let next_has_id = below.get(1).is_some_and(|row| !is_blank(&row.cells[0]));
        let is_monkey = match lacks_id {
            true => kinds > 0 || has_choices || (own().count() > 2 && next_has_id),
            false if second.cells.iter().any(|cell| is_open(&cell)) => {
                is_blank(&second.cells[0]) || has_choices || kinds == second.filled()
            }
            false => false,
        };
        // sqlcmd and SQL*Plus underline each name.
        let is_underlined = pairs().all(|(name, cell)| {
            let dashes = cell.trim_ascii();
            dashes.len() >= name.trim_ascii().len().max(2) && dashes.iter().all(|&b| b == b'-')
        });
        usize::from(is_qualtrics || is_monkey || is_underlined)
    }

    /// Whether the first of the `records` below this header looks like a header too.
    ///
    /// It does if it mostly spells the names in another way, or has words where the others have
    /// figures. One such word may be a value, unless it is in the first column, where ids are.
    fn has_captions(&self, records: &[Row]) -> bool {
        let Some((first, others)) = records.split_first() else { return false };
        let is_figure = |cell: &[u8]| {
            let letters = cell.iter().filter(|b| b.is_ascii_alphabetic() || **b > 127);
            cell.iter().any(u8::is_ascii_digit) && letters.count() <= 3
        };
        let is_caption = |cell: &[u8]| {
            let key = key(cell);
            !key.is_empty() && !NULLS.split(' ').any(|null| null.as_bytes() == key)
        };
        let has_figures = |&(at, _): &(usize, &Vec<u8>)| {
            let below = others.iter().take(20).filter_map(|row| row.cells.get(at));
            let filled = below.filter(|cell| !is_blank(cell));
            filled.clone().count() >= 3 && filled.clone().all(|cell| is_figure(cell))
        };
        let mut above_figures = first.cells.iter().enumerate().filter(has_figures);
        let captions = above_figures.clone().filter(|(_, cell)| is_caption(cell));
        let weight: usize = captions.map(|(at, _)| if at == 0 { 2 } else { 1 }).sum();
        let pairs = self.cells.iter().zip(&first.cells);
        let names = pairs.filter(|(name, cell)| is_caption(name) && key(name) == key(cell)).count();
        let is_respelled = names > 1 && names * 2 > self.cells.len();
        self.cells.len() > 1
            && (is_respelled || (weight > 1 && !above_figures.any(|(_, cell)| is_figure(cell))))
    }
}

/// The first letters and digits of a cell, in lower case.
fn key(cell: &[u8]) -> Vec<u8> {
    let kept = cell.iter().take(40).filter(|byte| byte.is_ascii_alphanumeric() || **byte > 127);
    kept.map(u8::to_ascii_lowercase).collect()
}

/// The commonest number of cells, and how many rows have it. Of equals, the first is taken.
fn usual_width(rows: &[Row]) -> (usize, usize) {
    let count = |width| rows.iter().filter(|row| row.cells.len() == width).count();
    let counts = rows.iter().map(|row| (row.cells.len(), count(row.cells.len())));
    counts.min_by_key(|&(_, count)| Reverse(count)).unwrap_or_default()
}

/// The share of rows that have the usual width, or 0 if the usual row is not split at all.
fn evenness(rows: &[Row]) -> f64 {
    let (width, count) = usual_width(rows);
    if width > 1 { count as f64 / rows.len() as f64 } else { 0.0 }
}

fn is_number(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_digit())
}

/// The first rows that are not empty, as one delimiter splits them. There is at least one.
struct Split {
    delimiter: u8,
    rows: Vec<Row>,
}

/// Why the user must say more before a table can be read.
#[derive(Debug, PartialEq)]
pub enum Doubt {
    /// No row names the text's column. The layout has the likeliest header.
    NoHeader,
    /// The layout has the first row, but the row on this line names the text's column.
    HeaderBelow(usize),
    /// The layout has a header of one cell, but a wider one on this line names the column too.
    WiderHeaderBelow(usize),
    /// The table has no header, and these delimiters split it equally well.
    Delimiters(Vec<u8>),
}

pub struct Layout<'a> {
    pub delimiter: u8,
    pub width: usize,
    pub header: Option<&'a Row>,
    /// The rows below the header that belong to it.
    pub subheaders: &'a [Row],
    /// The line of the first record if it looks like one more such row, or else 0.
    pub caption_line: usize,
    pub doubt: Option<Doubt>,
}

/// The start of a table, split in each way that is possible.
pub struct Sample<'a> {
    splits: Vec<Split>,
    /// The names that a column of texts may have.
    texts: &'a [String],
    is_delimiter_given: bool,
}

impl<'a> Sample<'a> {
    /// Splits the block at the delimiter that is given, or else at each of the usual ones.
    pub fn of_text(
        start: Block,
        delimiter: Option<u8>,
        dialect: impl Fn(u8) -> Dialect,
        texts: &'a [String],
        cancel: &CancellationCheck,
    ) -> Result<Self> {
        let mut splits = Vec::new();
        for &delimiter in if delimiter.is_some() { delimiter.as_slice() } else { DELIMITERS } {
            let rows = Splitter::new(start, dialect(delimiter), cancel)?.rows(SAMPLE_ROWS)?;
            splits.extend((!rows.is_empty()).then_some(Split { delimiter, rows }));
        }
        let is_filler = |byte: &u8| {
            b" \r\n".contains(byte) || splits.iter().any(|split| split.delimiter == *byte)
        };
        if start.data.iter().all(is_filler) {
            splits.clear();
        }
        Ok(Self { splits, texts, is_delimiter_given: delimiter.is_some() })
    }

    /// Takes the rows of a sheet, and gives them all the width of the widest.
    pub fn of_sheet(mut rows: Vec<Row>, texts: &'a [String]) -> Result<Self> {
        let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
        for row in &mut rows {
            row.cells.try_reserve(width - row.cells.len())?;
            row.cells.resize(width, Vec::new());
        }
        let splits = Vec::from_iter((width > 0).then_some(Split { delimiter: b',', rows }));
        Ok(Self { splits, texts, is_delimiter_given: true })
    }

    /// Returns `None` if the table is empty.
    pub fn layout(&self, has_header: bool) -> Option<Layout<'_>> {
        let mut layout = match has_header {
            true => self.layout_by_header().or_else(|| self.likeliest_header())?,
            false => self.numbered_layout()?,
        };
        if layout.width == 1 && !self.is_delimiter_given {
            layout.delimiter = NO_DELIMITER;
        }
        Some(layout)
    }

    /// Whether a file with no known extension seems to have a header.
    pub fn looks_like_a_table(&self) -> bool {
        let has_header = self.headers().any(|(split, at)| {
            let (header, rows) = (&split.rows[at], &split.rows[at + 1..]);
            if header.filled() == 1 || rows.is_empty() {
                return at == 0;
            }
            // Prose can have "text" between commas, but then the next lines split unevenly.
            evenness(rows) > 0.5 || header.has_name("label")
        });
        let is_regular = |Split { rows, .. }: &Split| {
            rows.len() > 2 && rows[0].is_header_like() && evenness(rows) == 1.0
        };
        has_header || self.splits.iter().any(is_regular)
    }

    /// A number is more likely a value than a name, unless it is in the first row.
    fn names_a_text(&self, row: &Row, is_first: bool) -> bool {
        self.texts.iter().any(|name| (is_first || !is_number(name)) && row.has_name(name))
    }

    /// Yields each split that has a row that names a column of texts, and the first such row.
    fn headers(&self) -> impl Iterator<Item = (&Split, usize)> {
        self.splits.iter().filter_map(|split| {
            let mut rows = split.rows.iter().enumerate();
            Some((split, rows.position(|(at, row)| self.names_a_text(row, at == 0))?))
        })
    }

    fn layout_by_header(&self) -> Option<Layout<'_>> {
        let rank = |row: &Row| (row.line, Reverse(row.cells.len()));
        let (split, at) = self.headers().min_by_key(|&(split, at)| rank(&split.rows[at]))?;
        let (above, header) = (&split.rows[..at], &split.rows[at]);
        let filled = header.filled();
        // A title is narrower than the table, or stands apart from it.
        let stands_apart = filled > 1 && above.last().is_some_and(|r| r.next_line < header.line);
        let is_question = split.rows.get(at + 1).is_some_and(Row::has_import_ids);
        if !stands_apart && !is_question && above.iter().any(|row| row.filled() >= filled) {
            return Some(split.layout(&above[0], Some(Doubt::HeaderBelow(header.line))));
        }
        let wider = if filled == 1 { self.wider_header_below(header) } else { None };
        Some(split.layout(header, wider.map(|row| Doubt::WiderHeaderBelow(row.line))))
    }

    fn wider_header_below(&self, title: &Row) -> Option<&Row> {
        self.splits.iter().find_map(|Split { rows, .. }| {
            let below = &rows[rows.partition_point(|row| row.line <= title.line)..];
            let is_even = below.len() > 1 && evenness(below) > 0.9;
            below.first().filter(|r| is_even && r.is_header_like() && self.names_a_text(r, true))
        })
    }

    fn likeliest_header(&self) -> Option<Layout<'_>> {
        let split = *self.most_even().first()?;
        let rank = |row: &&Row| Reverse((row.is_header_like(), row.filled()));
        let (first, widest) = (&split.rows[0], split.rows.iter().take(10).min_by_key(rank)?);
        let is_lower = (widest.is_header_like() || first.filled() < 2)
            && !self.texts.first().is_some_and(|name| is_number(name));
        Some(split.layout(if is_lower { widest } else { first }, Some(Doubt::NoHeader)))
    }

    fn numbered_layout(&self) -> Option<Layout<'_>> {
        let best = self.most_even();
        let Split { delimiter, ref rows } = **best.first()?;
        let doubt = (best.len() > 1 && delimiter != b'\t')
            .then(|| Doubt::Delimiters(best.iter().map(|split| split.delimiter).collect()));
        let width = usual_width(rows).0;
        Some(Layout { delimiter, width, header: None, subheaders: &[], caption_line: 0, doubt })
    }

    /// Finds the splits whose rows are most even. A tab's comes first, as tabs are rare in text.
    fn most_even(&self) -> Vec<&Split> {
        let most = self.splits.iter().map(|split| evenness(&split.rows)).fold(0.0, f64::max);
        let mut best = Vec::from_iter(self.splits.iter().filter(|s| evenness(&s.rows) == most));
        if most == 0.0 {
            best.truncate(1);
        }
        best.sort_by_key(|split| split.delimiter != b'\t');
        best
    }
}

impl Split {
    fn layout<'a>(&'a self, header: &'a Row, doubt: Option<Doubt>) -> Layout<'a> {
        let below = &self.rows[self.rows.partition_point(|row| row.line <= header.line)..];
        let (subheaders, records) = below.split_at(header.count_subheaders(below));
        let caption_line = if header.has_captions(records) { records[0].line } else { 0 };
        let (delimiter, width) = (self.delimiter, header.cells.len());
        Layout { delimiter, width, header: Some(header), subheaders, caption_line, doubt }
    }
}
