//! Tables that give ids to words and to pairs of ids, many lookups at a time.

mod grams;
mod span;
mod strings;
mod table;
mod words;

pub(crate) use grams::{Gram, GramTable, gram, gram_parts};
pub use span::{LONGEST_DOCUMENT, PADDING, Span};
pub(crate) use span::{LOW_BYTES, check_length};
pub use strings::Strings;
pub(crate) use table::Slot;
pub(crate) use words::SHORT;
pub use words::WordTable;

/// The id of what is not there. It sorts after every other.
pub const NONE: u32 = u32::MAX;
