//! Writing out the text of the n-grams in a window.

use super::{Origin, Window};
use crate::Result;
use crate::intern::{PADDING, Span, check_length};
use crate::memory::Scratch;

/// Buffers for writing out n-grams, which is needed for hashing and wherever the ids of its units
/// do not identify an n-gram.
#[derive(Default)]
pub struct NgramWriter {
    joined: Scratch<u8>,
    units: Scratch<Span>,
    terms: Scratch<Span>,
    starts: Scratch<u32>,
}

impl NgramWriter {
    /// Calls `take`, perhaps several times, with a text and the spans of terms in it. Together the
    /// calls cover every term that the window owns.
    pub fn write(
        &mut self,
        window: &Window,
        mut take: impl FnMut(&[u8], &[Span]) -> Result<()>,
    ) -> Result<()> {
        self.write_with_origins(window, |text, terms, _| take(text, terms))
    }

    /// Like [`Self::write`], but `take` also learns where the terms come from.
    #[inline]
    pub fn write_with_origins(
        &mut self,
        window: &Window,
        mut take: impl FnMut(&[u8], &[Span], Origin) -> Result<()>,
    ) -> Result<()> {
        let (lowest, highest) = (*window.orders.start(), *window.orders.end());
        if highest == 1 && !window.has_gaps {
            return take(window.text, &window.units[..window.owned], window.origin(1, &[]));
        }
        self.join(window)?;
        let (text, units) = (self.joined.with_spare(), &self.units[..]);
        let term = |first: Span, last: Span| Span::new(first.start as usize, last.end());

        for order in lowest..=highest.min(units.len()) {
            let terms = self.terms.reset(window.owned)?;
            let mut count = window.owned.min(units.len() + 1 - order);
            for ((place, &first), &last) in terms.iter_mut().zip(units).zip(&units[order - 1..]) {
                *place = term(first, last);
            }
            if window.has_gaps {
                let (end, mut unbroken) = (std::mem::take(&mut count) + order - 1, 0);
                let starts = self.starts.reset(window.owned)?;
                for (last, unit) in units[..end].iter().enumerate() {
                    unbroken = if unit.len == 0 { 0 } else { unbroken + 1 };
                    if let Some(first) = (last + 1).checked_sub(order) {
                        (terms[count], starts[count]) = (terms[first], first as u32);
                        count += usize::from(unbroken >= order);
                    }
                }
            }
            if count == 0 {
                break;
            }
            take(text, &terms[..count], window.origin(order, &self.starts))?;
        }

        // A word too short for any n-gram counts once, whole.
        self.terms.clear();
        self.starts.clear();
        if window.has_gaps {
            for gap in (0..window.owned).filter(|&at| units[at].len == 0) {
                let len =
                    units[gap + 1..].iter().take(lowest).take_while(|unit| unit.len > 0).count();
                if len < lowest {
                    self.terms.push(term(units[gap + 1], units[gap + len]))?;
                    self.starts.push(gap as u32)?;
                }
            }
        }
        take(text, &self.terms, window.origin(lowest, &self.starts))
    }

    /// Copies the units side by side, so that every n-gram is one span.
    fn join(&mut self, window: &Window) -> Result<()> {
        let separator = window.separator.len();
        let len = window.units.iter().map(|unit| unit.len as usize + separator).sum();
        check_length(len)?;
        let joined = self.joined.reset(len + PADDING)?;
        let (text, between, mut at) = (window.text, *window.separator.first().unwrap_or(&0), 0);
        for (place, &unit) in self.units.reset(window.units.len())?.iter_mut().zip(window.units) {
            let end = at + unit.len as usize;
            if unit.len <= 16 {
                joined[at..at + 16].copy_from_slice(&unit.front(text));
            } else {
                joined[at..end].copy_from_slice(unit.of(text));
            }
            joined[end] = between;
            *place = Span::new(at, end);
            at = end + separator;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
