//! Splitting documents into *units*, the words or characters that n-grams are made of.
//!
//! Text is held as UTF-8 in which a lone surrogate takes three bytes. It can therefore represent
//! any Python string, and still sorts in code point order.

mod alphabet;
mod analyzer;
mod automaton;
mod char_tokenizer;
mod character_classes;
mod document;
mod form_cache;
mod negation;
mod ngram_writer;
mod normalize;
mod pattern;
mod positions;
mod program;
mod reader;
mod runs;
mod scripts;
mod standard;
pub mod syntax;
#[cfg(test)]
mod testing;
mod tokenizer;
pub(crate) mod utf8;
mod window;

pub use alphabet::{Alphabet, CharacterSource, Mapping, PAGE_LEN};
pub(crate) use alphabet::{DIGIT_SYMBOL, LETTER_SYMBOL, MARK, SPACE_SYMBOL};
pub use analyzer::{Analyzer, Unit};
pub use automaton::Automaton;
pub use document::{Document, LongText};
pub use form_cache::Rewrite;
pub use negation::{Cue, Negation};
pub use ngram_writer::NgramWriter;
pub(crate) use normalize::Normalized;
pub use pattern::{Edges, TokenPattern};
pub use reader::{Reader, WindowConsumer};
pub(crate) use standard::{Kind, Tokens};
pub use utf8::{encode, first_surrogate, is_well_formed};
pub use window::{Origin, Window};
