//! Hash tables that give ids to words and to pairs of ids, and the text types that they read.

mod gram_table;
mod hash_table;
mod numbering;
mod span;
mod string_list;
mod word_table;

pub(crate) use gram_table::{Gram, GramTable, gram, gram_parts};
pub(crate) use hash_table::Slot;
pub use numbering::number_keys;
pub use span::{LONGEST_DOCUMENT, PADDING, Span};
pub(crate) use span::{LOW_BYTES, check_length};
pub use string_list::StringList;
pub(crate) use word_table::SHORT;
pub use word_table::WordTable;

/// The id of something that is not in a table. It sorts after every real id.
pub const NONE: u32 = u32::MAX;
