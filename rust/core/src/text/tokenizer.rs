//! Splitting one document into units, whatever their kind. This goes in steps, so that a long
//! document never has all its units in memory.

use memchr::memmem::Finder;

use super::automaton::Search;
use super::char_tokenizer::CharTokenizer;
use super::document::wrong_kind;
use super::negation::Scopes;
use super::normalize::Normalized;
use super::pattern::Scan;
use super::window::WINDOW;
use super::{Analyzer, Document, Unit, scripts, standard};
use crate::Result;
use crate::intern::{Span, StringList};
use crate::memory::Scratch;
use crate::parallel::CancellationCheck;
use crate::simd::Simd;

#[derive(Default)]
pub struct Tokenizer {
    pub document: Normalized,
    scan: Scan,
    search: Search,
    /// Where the next field, or the search for the next standard token, starts.
    at: usize,
    chars: CharTokenizer,
    pub scopes: Scopes,
    runs: Scratch<Span>,
}

impl Tokenizer {
    /// Returns the text that the units' spans point into, and whether it has surrogates.
    pub fn text<'a>(&'a self, document: Document<'a>) -> (&'a [u8], bool) {
        match document {
            Document::Tokens { text, has_surrogates, .. } => (text, has_surrogates),
            _ => (self.document.text(), self.document.has_surrogates),
        }
    }

    /// Goes to the start of a new text. The `kept` units of the one before are copied, and stay valid.
    pub fn start(
        &mut self,
        analyzer: &Analyzer,
        document: Document,
        kept: &mut [Span],
        simd: Simd,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        match (document, &analyzer.unit) {
            (Document::Tokens { .. }, Unit::Token) => return Ok(()),
            (Document::Utf8(_) | Document::CodePoints(_) | Document::Long(_), Unit::Token) => {
                return Err(wrong_kind());
            }
            _ => {}
        }
        let (mut copies, had_surrogates) = (StringList::default(), self.document.has_surrogates);
        kept.iter().try_for_each(|unit| copies.push(unit.of(self.document.text())))?;
        self.document.read(document, &analyzer.alphabet, simd, cancel)?;
        for (at, unit) in kept.iter_mut().enumerate() {
            *unit = self.document.prefixed(copies.get(at), Span::default())?;
            self.document.has_surrogates |= had_surrogates;
        }
        self.rewind(analyzer, simd, cancel)
    }

    /// Goes to the start of the text that is already in `self.document`.
    pub fn rewind(
        &mut self,
        analyzer: &Analyzer,
        simd: Simd,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let normalized = &mut self.document;
        if let Some(negation) = &analyzer.negation {
            negation.find(normalized, &mut self.scan, simd, cancel, &mut self.scopes)?;
        }
        match &analyzer.unit {
            Unit::Word(pattern) | Unit::WordOfAnyScript(pattern, _) => {
                pattern.start(normalized, &mut self.scan);
            }
            Unit::Match(automaton) => automaton.start(normalized, &mut self.search)?,
            _ => self.at = 0,
        }
        self.chars.rewind();
        Ok(())
    }

    /// Appends the next units, and returns whether the document has ended.
    pub fn advance(
        &mut self,
        analyzer: &Analyzer,
        given: &mut Document,
        simd: Simd,
        units: &mut Scratch<Span>,
    ) -> Result<bool> {
        match (&analyzer.unit, given) {
            (Unit::Word(pattern), _) => {
                pattern.advance(&self.document, &mut self.scan, simd, units)
            }
            (Unit::WordOfAnyScript(pattern, cuts_southeast_asian), _) => {
                self.runs.clear();
                let has_ended =
                    pattern.advance(&self.document, &mut self.scan, simd, &mut self.runs)?;
                scripts::split(&self.document, &self.runs, *cuts_southeast_asian, units)
                    .map(|()| has_ended)
            }
            (Unit::Standard, _) => standard::advance(&self.document, &mut self.at, units),
            // An empty text may have an empty token, but a missing one has none.
            (Unit::Match(_) | Unit::Field(_), Document::Missing) if self.document.len() == 0 => {
                Ok(true)
            }
            (Unit::Match(automaton), _) => {
                automaton.advance(&self.document, &mut self.search, units)
            }
            (Unit::Field(separator), _) => self.next_fields(separator, units),
            (Unit::Character, _) => simd.run(
                #[inline(always)]
                || self.chars.advance(&self.document, simd, units),
            ),
            (Unit::CharacterInWord, _) => simd.run(
                #[inline(always)]
                || self.chars.advance_in_words(&self.document, simd, units),
            ),
            (Unit::Token, Document::Tokens { tokens, .. }) => {
                units.extend(tokens.split_off(..tokens.len().min(WINDOW)).unwrap_or_default())?;
                Ok(tokens.is_empty())
            }
            (Unit::Token, _) => Ok(true),
        }
    }

    fn next_fields(&mut self, separator: &Finder, fields: &mut Scratch<Span>) -> Result<bool> {
        let text = &self.document.text()[..self.document.len()];
        for _ in 0..WINDOW {
            let (start, rest) = (self.at, &text[self.at..]);
            let Some(len) = separator.find(rest) else {
                return fields.push(Span::new(start, text.len())).map(|()| true);
            };
            fields.push(Span::new(start, start + len))?;
            self.at += len + separator.needle().len();
        }
        Ok(false)
    }
}
