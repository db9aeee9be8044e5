//! The settings that decide which terms a document has.

use std::ops::RangeInclusive;
use std::sync::Arc;

use memchr::memmem::Finder;

use super::alphabet::{MARK, is_word};
use super::{Alphabet, Automaton, Negation, TokenPattern};
use crate::intern::WordTable;
use crate::simd::ByteSet;

/// A chained n-gram needs an id for each of its prefixes. If the lowest order is above this, those
/// take more memory than the n-gram's text does.
const LONGEST_UNUSED_CHAIN: usize = 8;

/// What n-grams are made of.
#[derive(Clone)]
pub enum Unit {
    Word(Box<TokenPattern>),
    /// Words in any script. The pattern finds runs of word characters and marks, and Chinese and
    /// Japanese within those runs are split into bigrams.
    /// The flag says whether Thai, Lao, Myanmar and Khmer become bigrams, as Chinese does.
    WordOfAnyScript(Box<TokenPattern>, bool),
    /// The words, numbers and symbols of `standard.rs`. The alphabet must be a standard one.
    Standard,
    /// The matches of a pattern that has no simpler form.
    Match(Arc<Automaton>),
    /// The text between separators, as `str.split` gives it.
    Field(Box<Finder<'static>>),
    Character,
    /// Characters, within words padded by a space on each side.
    CharacterInWord,
    /// Tokens that the host supplies.
    Token,
}

impl Unit {
    pub fn words_of_any_script(cuts_southeast_asian: bool) -> Self {
        let body = ByteSet::of(|symbol| is_word(symbol) || symbol == 0x80 | MARK);
        let runs = TokenPattern { body, ..TokenPattern::words(1) };
        Self::WordOfAnyScript(Box::new(runs), cuts_southeast_asian)
    }

    pub(super) fn is_word(&self) -> bool {
        matches!(self, Self::Word(_) | Self::Standard | Self::WordOfAnyScript(..) | Self::Match(_))
    }

    pub fn field(separator: &[u8]) -> Option<Self> {
        (!separator.is_empty()).then(|| Self::Field(Box::new(Finder::new(separator).into_owned())))
    }
}

pub struct Analyzer {
    pub alphabet: Arc<Alphabet>,
    pub unit: Unit,
    /// The lengths of n-grams, of which the lowest is at least 1.
    pub orders: RangeInclusive<usize>,
    pub stop_words: Option<WordTable>,
    pub negation: Option<Negation>,
    /// Whether a stemmer or lemmatizer may return forms that contain spaces.
    pub has_free_forms: bool,
}

impl Analyzer {
    /// Returns the separator between units, if n-grams can be *chained*: identified and sorted by
    /// the ids of their units alone. Otherwise each n-gram's text must be written out, as when a
    /// token can contain a space.
    pub fn chain_separator(&self) -> Option<&'static [u8]> {
        let chains = match &self.unit {
            _ if *self.orders.start() > LONGEST_UNUSED_CHAIN => false,
            _ if *self.orders.end() == 1 || self.has_free_forms => false,
            Unit::Word(pattern) | Unit::WordOfAnyScript(pattern, _) => {
                pattern.joins_unambiguously()
            }
            Unit::Match(automaton) => automaton.description.joins_unambiguously,
            Unit::Character | Unit::Standard => true,
            // From order 4 up, a padded word can be too short for any n-gram, and is then a term of
            // its own.
            Unit::CharacterInWord => *self.orders.start() <= 3,
            Unit::Field(_) | Unit::Token => false,
        };
        chains.then_some(self.separator())
    }

    /// Whether joining documents with spaces leaves their units unchanged, so that they can be
    /// tokenized together.
    pub(super) fn splits_at_spaces(&self) -> bool {
        let splits = match &self.unit {
            Unit::Word(pattern) | Unit::WordOfAnyScript(pattern, _) => {
                pattern.joins_unambiguously()
            }
            Unit::Match(automaton) => automaton.description.splits_at_spaces,
            Unit::Standard => true,
            _ => false,
        };
        splits && self.negation.is_none()
    }

    pub(super) fn separator(&self) -> &'static [u8] {
        if matches!(self.unit, Unit::Character | Unit::CharacterInWord) { b"" } else { b" " }
    }

    /// Estimates the nanoseconds that one byte of text takes to process.
    pub fn work_per_byte(&self) -> usize {
        let per_order = if self.separator().is_empty() { 10 } else { 2 };
        per_order * (*self.orders.end()).min(16)
    }
}
