//! Where a text's units and negation scopes lie, for a host that goes on with the analysis itself.
//!
//! Positions count characters of the normalised text. They are those of the host's own text only if
//! the alphabet changes nothing.

use super::normalize::Normalized;
use super::tokenizer::Tokenizer;
use super::window::WINDOW;
use super::{Alphabet, Analyzer, Document, Negation, utf8};
use crate::memory::{self, Scratch};
use crate::parallel::CancellationCheck;
use crate::simd::Simd;
use crate::{Error, Result};

/// Turns offsets into numbers of characters. It is quick if each offset is near the one before.
#[derive(Default)]
struct Cursor {
    offset: usize,
    characters: usize,
}

impl Cursor {
    fn move_to(&mut self, offset: usize, document: &Normalized) -> usize {
        let between = &document.text()[offset.min(self.offset)..offset.max(self.offset)];
        let count = between.iter().filter(|&&byte| !utf8::is_continuation(byte)).count();
        self.characters =
            if offset < self.offset { self.characters - count } else { self.characters + count };
        self.offset = offset;
        self.characters
    }
}

impl Analyzer {
    /// Returns the start and the end of each word, before any is dropped or changed.
    pub fn word_spans(
        &self,
        mut document: Document,
        simd: Simd,
        cancel: &CancellationCheck,
    ) -> Result<Vec<(usize, usize)>> {
        if !self.unit.is_word() {
            return Err(Error::invalid("Only words have spans."));
        }
        let (mut tokenizer, mut cursor) = (Tokenizer::default(), Cursor::default());
        let (mut words, mut spans, mut has_ended) = (Scratch::default(), Vec::new(), false);
        tokenizer.start(self, document, &mut [], simd, cancel)?;
        while !has_ended {
            words.clear();
            has_ended = tokenizer.advance(self, &mut document, simd, &mut words)?;
            for word in words.iter() {
                let start = cursor.move_to(word.start as usize, &tokenizer.document);
                memory::push(&mut spans, (start, cursor.move_to(word.end(), &tokenizer.document)))?;
            }
            cancel.check(WINDOW)?;
        }
        Ok(spans)
    }
}

impl Negation {
    /// Returns the positions at which scopes open and close, alternating. A scope that reaches the
    /// end of the text is not closed.
    pub fn scope_edges(
        &self,
        document: Document,
        alphabet: &Alphabet,
        simd: Simd,
        cancel: &CancellationCheck,
    ) -> Result<Vec<usize>> {
        let (mut text, mut cursor) = (Normalized::default(), Cursor::default());
        let (mut scan, mut scopes) = Default::default();
        text.read(document, alphabet, simd, cancel)?;
        self.find(&mut text, &mut scan, simd, cancel, &mut scopes)?;
        let mut edges = Vec::new();
        for scope in scopes.ranges.iter() {
            memory::push(&mut edges, cursor.move_to(scope.start as usize, &text))?;
            if scope.end() < text.len() {
                memory::push(&mut edges, cursor.move_to(scope.end(), &text))?;
            }
        }
        Ok(edges)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parallel::ThreadPool;
    use crate::text::Unit;
    use crate::text::testing::{Tables, analyzer, negation};

    #[test]
    fn positions_count_characters_and_bigrams_overlap() {
        let (pool, text) = (ThreadPool::for_tests(1), Document::Utf8("été 去海边 ab".as_bytes()));
        let words = analyzer(Unit::words_of_any_script(true), 1..=1);
        let spans =
            words.word_spans(text, Simd::available().next().unwrap(), &pool.cancellation_check());
        assert_eq!(spans.unwrap(), [(0, 3), (4, 6), (5, 7), (8, 10)]);
    }

    #[test]
    fn the_last_scope_may_stay_open() {
        let (pool, text) = (ThreadPool::for_tests(1), Document::Utf8("é not é. not é".as_bytes()));
        let (alphabet, cancel) = (Tables::LOWERCASE.alphabet(), pool.cancellation_check());
        let edges = negation().unwrap().scope_edges(
            text,
            &alphabet,
            Simd::available().next().unwrap(),
            &cancel,
        );
        assert_eq!(edges.unwrap(), [5, 7, 12]);
    }
}
