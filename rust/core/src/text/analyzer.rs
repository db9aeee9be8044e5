//! How documents are to be read.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{Alphabet, Negation, TokenPattern};
use crate::intern::WordTable;

/// What n-grams are made of.
pub enum Unit {
    Word(Box<TokenPattern>),
    /// The words and bigrams within the pattern's runs of word characters and marks.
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
    /// The lengths of n-grams. It starts at 1 or more.
    pub orders: RangeInclusive<usize>,
    pub stop_words: Option<WordTable>,
    pub negation: Option<Negation>,
    /// Whether words may be rewritten to forms with spaces in them.
    pub has_free_forms: bool,
}

impl Analyzer {
    /// The separator, if an n-gram can be known by the ids of its units.
    /// Otherwise, only its text tells which term it is and where it sorts.
    pub fn chain_separator(&self) -> Option<&'static [u8]> {
        let chains = match &self.unit {
            _ if *self.orders.end() == 1 || self.has_free_forms => false,
            Unit::Word(pattern) | Unit::WordOfAnyScript(pattern) => pattern.joins_unambiguously(),
            Unit::Character => true,
            // From order 4, a padded word can be too short for any n-gram.
            Unit::CharacterInWord => *self.orders.start() <= 3,
            Unit::Token => false,
        };
        chains.then_some(self.separator())
    }

    /// Whether documents joined by spaces have the units that they have apart.
    pub(super) fn splits_at_spaces(&self) -> bool {
        let (Unit::Word(pattern) | Unit::WordOfAnyScript(pattern)) = &self.unit else {
            return false;
        };
        self.negation.is_none() && pattern.joins_unambiguously()
    }

    pub(super) fn separator(&self) -> &'static [u8] {
        if matches!(self.unit, Unit::Character | Unit::CharacterInWord) { b"" } else { b" " }
    }

    /// Roughly the nanoseconds that a byte of text takes.
    pub fn work_per_byte(&self) -> usize {
        let per_order = if self.separator().is_empty() { 10 } else { 2 };
        per_order * (*self.orders.end()).min(16)
    }
}
