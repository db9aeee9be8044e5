//! Cutting a document into characters, for `char` and `char_wb` n-grams.

use super::characters::SPACE_SYMBOL;
use super::normalize::Normalized;
use super::utf8;
use crate::Result;
use crate::intern::Span;
use crate::memory::Scratch;

/// Bytes cut in one step.
const STRETCH: usize = 2048;

/// Python's `\s`, which has four more controls than Rust's.
#[inline(always)]
fn is_space(symbol: u8) -> bool {
    matches!(symbol, b'\t'..=b'\r' | 0x1C..=b' ' | SPACE_SYMBOL)
}

/// Where the cutting has got to. Both methods append the next units, and
/// return whether the document has ended.
#[derive(Default)]
pub(super) struct Letters {
    at: usize,
    after_space: bool,
    in_word: bool,
}

impl Letters {
    /// Every character, with one space for each run of two or more.
    pub fn advance(&mut self, document: &Normalized, units: &mut Scratch<Span>) -> Result<bool> {
        let (len, text, symbols) = (document.len(), document.text(), document.symbols());
        let end = len.min(self.at + STRETCH);
        let spare = units.spare(end - self.at)?;
        let (mut at, mut after_space, mut count) = (self.at, self.after_space, 0);
        while at < end {
            let next = at + utf8::width(text[at]);
            let space = is_space(symbols[at]);
            let starts_run = space & (next < len) & is_space(symbols[next]);
            spare[count] = if starts_run { Span::new(len, len + 1) } else { Span::new(at, next) };
            count += usize::from(!(space & after_space));
            (at, after_space) = (next, space);
        }
        units.advance(count);
        (self.at, self.after_space) = (at, after_space);
        Ok(at >= len)
    }

    /// The characters of each word between two spaces, after an empty span.
    pub fn advance_in_words(
        &mut self,
        document: &Normalized,
        units: &mut Scratch<Span>,
    ) -> Result<bool> {
        let (len, text, symbols) = (document.len(), document.text(), document.symbols());
        let (gap, space) = (Span::new(len, len), Span::new(len, len + 1));
        let end = len.min(self.at + STRETCH);
        let spare = units.spare(3 * (end - self.at) + 3)?;
        let (mut at, mut in_word, mut count) = (self.at, self.in_word, 0);
        while at < end {
            let next = at + utf8::width(text[at]);
            let is_letter = !is_space(symbols[at]);
            spare[count..count + 2].copy_from_slice(&[gap, space]);
            count += 2 * usize::from(is_letter & !in_word);
            spare[count] = std::hint::select_unpredictable(is_letter, Span::new(at, next), space);
            count += usize::from(is_letter | in_word);
            (at, in_word) = (next, is_letter);
        }
        spare[count] = space;
        units.advance(count + usize::from(in_word && at >= len));
        (self.at, self.in_word) = (at, in_word);
        Ok(at >= len)
    }
}
