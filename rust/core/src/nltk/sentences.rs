//! The sentences that NLTK's `PunktSentenceTokenizer` finds.
//!
//! This file finds the marks that might end a sentence, and decides where the sentences around a
//! true end begin and stop. [`super::punkt`] decides which of the marks are true ends.

use std::ops::Range;

use super::characters::{Characters, Class};
use super::punkt::{Punkt, PunktTables, is_curly_quote};
use crate::Result;
use crate::parallel::CancellationCheck;

/// The ways in which releases of NLTK differ.
#[derive(Clone, Copy)]
pub struct SentenceRules {
    /// Whether curly quotes and guillemets count as straight quotes do.
    pub(super) knows_curly_quotes: bool,
}

/// A period, question mark or exclamation mark that might end a sentence.
struct Candidate {
    mark: usize,
    /// The word before the mark, the mark, and the word or punctuation after it.
    context: Range<usize>,
    /// Where the next sentence would start.
    next_start: usize,
}

impl SentenceRules {
    pub fn of_release(release: (u8, u8, u8)) -> Self {
        Self { knows_curly_quotes: release >= (3, 10, 2) }
    }

    /// Calls `emit` with each sentence of `text`.
    pub fn split(
        self,
        text: &str,
        characters: Characters,
        tables: &dyn PunktTables,
        cancel: &CancellationCheck,
        emit: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let punkt = Punkt { rules: self, characters, tables, cancel };
        let mut sentences = Sentences { text, punkt: &punkt, emit, waiting: None };
        let mut start = 0;
        let mut judge = |candidate: Candidate| -> Result<()> {
            if punkt.holds_an_end(&text[candidate.context])? {
                sentences.add(start..candidate.mark + 1)?;
                start = candidate.next_start;
            }
            Ok(())
        };
        let mut previous: Option<Candidate> = None;
        for mark in memchr::memchr3_iter(b'.', b'?', b'!', text.as_bytes()) {
            cancel.check(32)?;
            let Some(next) = following(text, mark + 1, &punkt) else { continue };
            let word = previous.as_ref().map_or(0..0, |last| last.context.start..last.mark);
            // NLTK overlooks a space that is the very first character of the text.
            let space = text.as_bytes()[word.end..mark].iter().rposition(is_ascii_space);
            let word_start = space.filter(|&at| at > 0).map_or(word.start, |at| word.end + at + 1);
            let candidate =
                Candidate { mark, context: word_start..next.end, next_start: next.start };
            // Of several marks in one word, only the last is judged.
            if let Some(last) = previous.replace(candidate)
                && word.end <= word_start
            {
                judge(last)?;
            }
        }
        previous.map_or(Ok(()), judge)?;
        let end = text.trim_end_matches(characters.of(Class::StandardSpace)).len();
        sentences.add(start..end.max(start))?;
        sentences.flush()
    }
}

/// Unlike `u8::is_ascii_whitespace`, this includes the vertical tab.
fn is_ascii_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// The punctuation that stands at `at`, or else the word after the spaces that stand there.
fn following(text: &str, at: usize, punkt: &Punkt) -> Option<Range<usize>> {
    let (rest, is_space) = (&text[at..], punkt.characters.of(Class::Space));
    let first = rest.chars().next()?;
    if punkt.is_never_in_a_word(first) {
        return Some(at..at + first.len_utf8());
    }
    let word = rest.strip_prefix(is_space)?.trim_start_matches(is_space);
    let start = text.len() - word.len();
    (!word.is_empty()).then(|| start..start + word.find(is_space).unwrap_or(word.len()))
}

/// Holds each sentence back until the next is known, since closing quotes and brackets at the start
/// of a sentence move to the one before it.
struct Sentences<'a, F> {
    text: &'a str,
    punkt: &'a Punkt<'a>,
    emit: F,
    waiting: Option<Range<usize>>,
}

impl<F: FnMut(&str) -> Result<()>> Sentences<'_, F> {
    fn add(&mut self, mut sentence: Range<usize>) -> Result<()> {
        let closers = self.leading_closers(&self.text[sentence.clone()]);
        if let Some(waiting) = &mut self.waiting
            && !closers.is_empty()
        {
            let is_space = self.punkt.characters.of(Class::StandardSpace);
            waiting.end = sentence.start + closers.trim_end_matches(is_space).len();
            sentence.start += closers.len();
        }
        self.flush()?;
        self.waiting = Some(sentence);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let sentence = self.waiting.take().filter(|sentence| !sentence.is_empty());
        sentence.map_or(Ok(()), |sentence| (self.emit)(&self.text[sentence]))
    }

    /// The closing quotes and brackets at the start of `sentence`, with the spaces after them. They
    /// count only if a space, a double hyphen or the end follows.
    fn leading_closers<'t>(&self, sentence: &'t str) -> &'t str {
        let after_closers = sentence.trim_start_matches(|character| {
            matches!(character, '"' | '\'' | ')' | ']' | '}')
                || self.punkt.rules.knows_curly_quotes && is_curly_quote(character)
        });
        let rest = after_closers.trim_start_matches(self.punkt.characters.of(Class::Space));
        let stand_apart =
            rest.len() < after_closers.len() || rest.is_empty() || rest.starts_with("--");
        let has_closers = after_closers.len() < sentence.len();
        if has_closers && stand_apart { &sentence[..sentence.len() - rest.len()] } else { "" }
    }
}
