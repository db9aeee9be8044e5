//! Finding words in any script. Combining marks stay in their words, and Chinese and Japanese,
//! which put no spaces between words, become character bigrams.

use super::alphabet::{IDEOGRAPH, MARK, is_word};
use super::normalize::Normalized;
use super::utf8;
use crate::Result;
use crate::intern::Span;
use crate::memory::Scratch;

/// Splits `runs` of word characters and marks into tokens, and appends those.
pub(super) fn split(
    document: &Normalized,
    runs: &[Span],
    tokens: &mut Scratch<Span>,
) -> Result<()> {
    let (text, symbols) = (document.text(), document.symbols());
    let has = |at: usize, flag: u8| symbols[at] & (0x80 | flag) == 0x80 | flag;
    let next = |at: usize| at + utf8::width(text[at]);
    for &run in runs {
        let (mut at, end) = (run.start as usize, run.end());
        let skip = |from: usize, test: &dyn Fn(usize) -> bool| {
            (from..end).find(|&at| !test(at)).unwrap_or(end)
        };
        let past_marks = |at: usize| skip(next(at), &|at| has(at, MARK));
        while at < end {
            let start = at;
            if has(at, IDEOGRAPH) {
                let mut previous = at;
                at = past_marks(at);
                while at < end && has(at, IDEOGRAPH) {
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
                    (at..end).find(|&at| has(at, IDEOGRAPH)).unwrap_or(end)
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
