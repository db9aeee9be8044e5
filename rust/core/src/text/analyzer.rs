//! The settings that decide which terms a document has.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{Alphabet, Negation, TokenPattern};
use crate::intern::WordTable;

/// What n-grams are made of.
pub enum Unit {
    Word(Box<TokenPattern>),
    /// Words in any script. The pattern finds runs of word characters and marks, and Chinese and
    /// Japanese within those runs are split into bigrams.
    WordOfAnyScript(Box<TokenPattern>),
    Character,
    /// Characters, within words padded by a space on each side.
    CharacterInWord,
    /// Tokens that the host supplies.
    Token,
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
            _ if *self.orders.end() == 1 || self.has_free_forms => false,
            Unit::Word(pattern) | Unit::WordOfAnyScript(pattern) => pattern.joins_unambiguously(),
            Unit::Character => true,
            // From order 4 up, a padded word can be too short for any n-gram, and is then a term of
            // its own.
            Unit::CharacterInWord => *self.orders.start() <= 3,
            Unit::Token => false,
        };
        chains.then_some(self.separator())
    }

    /// Whether joining documents with spaces leaves their units unchanged, so that they can be
    /// tokenized together.
    pub(super) fn splits_at_spaces(&self) -> bool {
        let (Unit::Word(pattern) | Unit::WordOfAnyScript(pattern)) = &self.unit else {
            return false;
        };
        self.negation.is_none() && pattern.joins_unambiguously()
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
