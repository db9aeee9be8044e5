//! Splitting blocks of a text file into records, and gathering their cells into columns.
//!
//! The host reads the file and words the messages. Every function here takes whole lines, takes
//! time in proportion to their length, and gives a bad record a row like any other.

mod blocks;
mod column;
mod footer;
pub mod json;
mod layout;
mod lines;
mod splitter;
mod table;
#[cfg(test)]
mod tests;

pub use blocks::{LineCutter, LineTooLong, OwnedBlock, RecordCutter, ends_lines_in_returns};
pub use column::{Columns, StringColumn};
pub use footer::{Footer, find_footer, may_be_subtotal};
pub use layout::{Doubt, Layout, Row, SAMPLE_ROWS, Sample};
pub use lines::{count_lines, read_fasttext, read_lines};
pub use splitter::{Cell, Dialect, QuoteFault, Record, Splitter, block_ends};
pub use table::{Fault, Notice, QuoteEvidence, Table, TableLayout, quote_evidence, read_table};

const BOM: &[u8] = b"\xef\xbb\xbf";

/// Whole lines of a file. The last one ends with a line feed too.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub data: &'a [u8],
    /// The number of the first line.
    pub line: usize,
}

/// Whether two names of columns differ at most in case and outer spaces.
///
/// This agrees with Python's `strip` and `casefold`, by which the host then chooses the columns.
fn is_same_name(one: &str, other: &str) -> bool {
    fn folded(name: &str) -> impl Iterator<Item = char> {
        let letters = name.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\x1c'..'\x20'));
        // The way through capitals joins ß with ss, but it would join the dotless ı with i too.
        let capitals = letters.chars().flat_map(char::to_lowercase).flat_map(|letter| {
            letter.to_uppercase().map(move |capital| if letter == 'ı' { letter } else { capital })
        });
        capitals.flat_map(char::to_lowercase)
    }
    folded(one).eq(folded(other))
}

/// Tells what Python's `bytes.strip` removes. Rust's ASCII whitespace lacks the vertical tab.
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn is_blank(text: &[u8]) -> bool {
    text.iter().copied().all(is_space)
}

/// Counts the bytes at the start of `text` that pass the test.
fn leading(text: &[u8], test: impl Fn(u8) -> bool) -> usize {
    text.iter().take_while(|&&byte| test(byte)).count()
}

fn trim_end(text: &[u8], test: impl Fn(u8) -> bool) -> &[u8] {
    &text[..text.iter().rposition(|&byte| !test(byte)).map_or(0, |last| last + 1)]
}

fn without_returns(line: &[u8]) -> &[u8] {
    trim_end(line, |byte| byte == b'\r')
}
