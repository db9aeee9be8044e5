//! Finding words in any script. Combining marks stay in their words, and scripts that put no
//! spaces between words, such as Chinese and Thai, become character bigrams.

use super::alphabet::{IDEOGRAPH, MARK, is_word};
use super::normalize::Normalized;
use super::utf8;
use crate::Result;
use crate::intern::Span;
use crate::memory::Scratch;

/// The symbol of a word character that is not ASCII, a digit or an ideograph.
const LETTER: u8 = 0x83;

/// Whether the UTF-8 starts with a character of the Thai, Lao, Myanmar or Khmer block.
pub(super) fn is_southeast_asian(text: &[u8]) -> bool {
    matches!(
        text,
        [0xE0, 0xB8..=0xBB, ..] | [0xE1, 0x80 | 0x81 | 0x9E | 0x9F, ..] | [0xE1, 0x82, ..0xA0, ..]
    )
}

/// Splits `runs` of word characters and marks into tokens, and appends those.
pub(super) fn split(
    document: &Normalized,
    runs: &[Span],
    cuts_southeast_asian: bool,
    tokens: &mut Scratch<Span>,
) -> Result<()> {
    let (text, symbols) = (document.text(), document.symbols());
    let has = |at: usize, flag: u8| symbols[at] & (0x80 | flag) == 0x80 | flag;
    let is_unspaced = |at: usize| {
        let is_letter = symbols[at] == LETTER;
        has(at, IDEOGRAPH) || (cuts_southeast_asian && is_letter && is_southeast_asian(&text[at..]))
    };
    let next = |at: usize| at + utf8::width(text[at]);
    for &run in runs {
        let (mut at, end) = (run.start as usize, run.end());
        let skip = |from: usize, test: &dyn Fn(usize) -> bool| {
            (from..end).find(|&at| !test(at)).unwrap_or(end)
        };
        let past_marks = |at: usize| skip(next(at), &|at| has(at, MARK));
        while at < end {
            let start = at;
            if is_unspaced(at) {
                let mut previous = at;
                at = past_marks(at);
                while at < end && is_unspaced(at) {
                    tokens.push(Span::new(previous, past_marks(at)))?;
                    (previous, at) = (at, past_marks(at));
                }
                if previous == start {
                    tokens.push(Span::new(start, at))?;
                }
            } else if is_word(symbols[at]) {
                at = if document.was_ascii {
                    end
                } else {
                    (at..end).find(|&at| is_unspaced(at)).unwrap_or(end)
                };
                if at > next(start) {
                    tokens.push(Span::new(start, at))?;
                }
            } else {
                at = next(at);
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
