//! The standard tokenizer: words of any length and script, numbers with their signs, and symbols.
//!
//! It reads text from a standard [`Alphabet`](super::Alphabet), which has made all digits and all
//! punctuation ASCII. Any other character that is not in a word is therefore a symbol or an emoji.

use super::alphabet::{IDEOGRAPH, MARK, SPACE_SYMBOL};
use super::normalize::Normalized;
use super::scripts::is_southeast_asian;
use super::utf8;
use super::window::WINDOW;
use crate::Result;
use crate::intern::Span;
use crate::memory::Scratch;

#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum Kind {
    Word,
    Number,
    Symbol,
    /// One letter, with its marks, of a script in which spaces do not mark the ends of words.
    Unspaced,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Letter,
    Digit,
    Gap,
    /// Punctuation that is a symbol, or part of a number, only beside certain characters.
    Doubtful,
    Symbol,
    Mark,
    OtherLetter,
    OtherSymbol,
}

const CLASSES: [Class; 256] = {
    let (mut classes, mut symbol) = ([Class::Gap; 256], 0u8);
    while symbol < u8::MAX {
        classes[symbol as usize] = match symbol {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => Class::Letter,
            b'0'..=b'9' => Class::Digit,
            b'-' | b'.' | b'!' | b':' | b';' => Class::Doubtful,
            b'#'..=b'&' | b'*' | b'+' | b'/' | b'<'..=b'>' | b'@' => Class::Symbol,
            b'\\' | b'^' | b'|' | b'~' => Class::Symbol,
            ..0x80 | SPACE_SYMBOL => Class::Gap,
            0x80 => Class::OtherSymbol,
            _ if symbol & MARK != 0 => Class::Mark,
            _ => Class::OtherLetter,
        };
        symbol += 1;
    }
    classes
};

/// The tokens of a padded text, from a given place on.
#[derive(Clone)]
pub(crate) struct Tokens<'a> {
    text: &'a [u8],
    symbols: &'a [u8],
    at: usize,
    end: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(document: &'a Normalized, at: usize) -> Self {
        Self { text: document.text(), symbols: document.symbols(), at, end: document.len() }
    }

    #[inline(always)]
    fn class(&self, at: usize) -> Class {
        if at < self.end { CLASSES[self.symbols[at] as usize] } else { Class::Gap }
    }

    fn is_in_word(&self, at: usize) -> bool {
        use Class::*;
        matches!(self.class(at), Letter | Digit | Mark | OtherLetter)
    }

    fn is_unspaced(&self, at: usize) -> bool {
        // Korean has spaces, but writes its particles on the ends of words.
        let is_hangul = || matches!(utf8::decode(&self.text[at..]).0, 0xAC00..=0xD7A3);
        self.class(at) == Class::OtherLetter
            && (self.symbols[at] & IDEOGRAPH != 0
                || is_southeast_asian(&self.text[at..])
                || is_hangul())
    }

    #[inline(always)]
    fn past(&self, mut at: usize, test: impl Fn(Class) -> bool) -> usize {
        while test(self.class(at)) {
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn past_word(&self, mut at: usize) -> usize {
        loop {
            at = self.past(at, |class| matches!(class, Class::Letter | Class::Digit));
            match self.class(at) {
                Class::Mark | Class::OtherLetter if !self.is_unspaced(at) => {
                    at += utf8::width(self.text[at]);
                }
                _ => return at,
            }
        }
    }

    fn past_number(&self, mut at: usize) -> usize {
        loop {
            at = self.past(at, |class| class == Class::Digit);
            if !matches!(self.text[at], b'.' | b',') || self.class(at + 1) != Class::Digit {
                return self.past(at, |class| class == Class::Mark);
            }
            at += 1;
        }
    }

    /// The end and the kind of any token that starts with the punctuation at `at`.
    fn doubtful(&self, at: usize) -> Option<(usize, Kind)> {
        let before = at.checked_sub(1);
        // Chinese and Japanese put no space before a sign.
        let follows_word = before.is_some_and(|before| {
            self.is_in_word(before) && self.symbols[before] & (0x80 | IDEOGRAPH) != 0x80 | IDEOGRAPH
        });
        let is_repeated = before.is_some_and(|before| self.text[before] == self.text[at]);
        let may_be_sign = !follows_word && !is_repeated;
        let rest = &self.text[at..self.end.min(at + 3)];
        let number = |digits: usize| Some((self.past_number(at + digits), Kind::Number));
        let symbol = |len: usize| Some((at + len, Kind::Symbol));
        match rest {
            [b'-' | b'.', b'0'..=b'9', ..] if may_be_sign => number(1),
            [b'-', b'.', b'0'..=b'9'] if may_be_sign => number(2),
            // As in "-$5", "->", "-x" and "A-".
            [b'-', ..] if may_be_sign && self.class(at + 1) == Class::Letter => symbol(1),
            [b'-', ..] if matches!(self.class(at + 1), Class::Symbol | Class::OtherSymbol) => {
                symbol(1)
            }
            [b'-', b'-', ..] => None,
            [b'-', ..] if follows_word && !self.is_in_word(at + 1) => symbol(1),
            [b'!', b'=', ..] | [b':' | b';', b'(' | b')', ..] => symbol(2),
            [b':' | b';', b'-', b'(' | b')'] => symbol(3),
            _ => None,
        }
    }
}

impl Iterator for Tokens<'_> {
    type Item = (Span, Kind);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        while self.at < self.end {
            let start = self.at;
            self.at += 1;
            let past_marks =
                || self.past(start + utf8::width(self.text[start]), |class| class == Class::Mark);
            let (end, kind) = match self.class(start) {
                Class::Gap | Class::Mark => continue,
                Class::OtherLetter if self.is_unspaced(start) => (past_marks(), Kind::Unspaced),
                Class::Letter | Class::OtherLetter => (self.past_word(start), Kind::Word),
                Class::Digit => (self.past_number(start), Kind::Number),
                Class::OtherSymbol => (past_marks(), Kind::Symbol),
                Class::Symbol => {
                    let run = self.text[start..self.end].iter();
                    (start + run.take_while(|&&b| b == self.text[start]).count(), Kind::Symbol)
                }
                Class::Doubtful => match self.doubtful(start) {
                    Some(token) => token,
                    None => continue,
                },
            };
            self.at = end;
            return Some((Span::new(start, end), kind));
        }
        None
    }
}

/// Appends the units from `at` on, up to a window of them, and returns whether the text has ended.
///
/// Unspaced letters give their pairs. One is a unit itself if it could be a word: if it stands
/// alone, has a vowel sign or another mark, or is an ideograph or a Korean syllable.
pub(super) fn advance(
    document: &Normalized,
    at: &mut usize,
    units: &mut Scratch<Span>,
) -> Result<bool> {
    let (mut tokens, first) = (Tokens::new(document, *at), units.len());
    let mut continues_run = false;
    while continues_run || units.len() - first < WINDOW {
        let Some((span, kind)) = tokens.next() else { return Ok(true) };
        if kind != Kind::Unspaced {
            units.push(span)?;
            continue;
        }
        let has_next = tokens.is_unspaced(span.end());
        let (code_point, len) = utf8::decode(span.of(tokens.text));
        let is_alphabetic = matches!(code_point, ..0x3000 | 0x3040..=0x31FF);
        if !is_alphabetic || len < span.len as usize || !(continues_run || has_next) {
            units.push(span)?;
        }
        if has_next && let Some((next, _)) = tokens.clone().next() {
            units.push(Span::new(span.start as usize, next.end()))?;
        }
        continues_run = has_next;
    }
    *at = tokens.at;
    Ok(false)
}

#[cfg(test)]
mod tests;
