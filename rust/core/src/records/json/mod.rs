//! JSON objects as records, whether they stand on lines or in one array.
//!
//! jiter does the parsing. An array is first rewritten with one item on each line, so that one
//! reader serves both forms.

mod array;
mod columns;
mod keys;
#[cfg(test)]
mod tests;
mod value;

pub use array::{ArrayFault, ItemCutter};
pub use columns::{Field, JsonColumns, JsonFault, Role, ValueColumn, read_json};
pub use keys::{Scalar, holds_a_whole_table, key_paths, scalar_at, take_records};
pub use value::{Excerpt, SyntaxFault};

use super::lines::lines;
use super::{Block, is_blank};

/// Yields each line that is not blank, and its number.
fn records(block: Block<'_>) -> impl Iterator<Item = (&[u8], usize)> {
    lines(block).filter(|(text, _)| !is_blank(text))
}
