//! From a document to its units: the words or characters that n-grams are made of.
//!
//! Text is held as UTF-8 in which lone surrogates take three bytes, so that it
//! can stand for any Python string and still sorts in code point order.

mod analyzer;
mod characters;
mod cutter;
mod document;
mod forms;
mod letters;
mod negation;
mod normalize;
mod pattern;
mod reader;
mod scripts;
mod utf8;
mod window;

pub use analyzer::{Analyzer, Unit};
pub use characters::{Alphabet, CharacterSource, Mapping, PAGE_LEN};
pub use document::Document;
pub use forms::Rewrite;
pub use negation::{Cue, Negation};
pub use pattern::{Edges, TokenPattern};
pub use reader::{Listener, Reader};
pub use utf8::{encode, first_surrogate};
pub use window::{Speller, Window};
