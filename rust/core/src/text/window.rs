//! A run of a document's units, and the n-grams in it as text.

use std::ops::RangeInclusive;

use super::{Analyzer, Unit};
use crate::Result;
use crate::intern::{PADDING, Span, check_length};
use crate::memory::Scratch;
use crate::simd::Simd;

/// Units in a window, beyond its overlap: few enough to stay in the cache.
pub(super) const WINDOW: usize = 2048;

/// Consecutive units of a document. A long document comes as several windows,
/// which overlap so that each n-gram lies whole in the one that owns its start.
#[derive(Clone)]
pub struct Window<'a> {
    pub text: &'a [u8],
    pub units: &'a [Span],
    /// If not empty: a number below `key_count` for each unit, which stands for the same text
    /// in all windows of one thread with the same `era`.
    pub keys: &'a [u32],
    pub key_count: usize,
    pub era: usize,
    /// If not empty: the id that the listener has already given each unit.
    pub ids: &'a [u32],
    /// N-grams start at the first this many units; the rest only finish them.
    pub owned: usize,
    /// Whether empty units are gaps between words, which no n-gram crosses.
    pub has_gaps: bool,
    pub has_surrogates: bool,
    pub orders: RangeInclusive<usize>,
    /// What stands between the units of an n-gram.
    pub separator: &'static [u8],
    pub simd: Simd,
}

impl<'a> Window<'a> {
    /// A window that owns all of its units.
    pub(super) fn new(
        analyzer: &Analyzer,
        (text, has_surrogates): (&'a [u8], bool),
        units: &'a [Span],
        simd: Simd,
    ) -> Self {
        Self {
            text,
            units,
            keys: &[],
            key_count: 0,
            era: 0,
            ids: &[],
            owned: units.len(),
            has_gaps: matches!(analyzer.unit, Unit::CharacterInWord),
            has_surrogates,
            orders: analyzer.orders.clone(),
            separator: analyzer.separator(),
            simd,
        }
    }
}

/// Writes n-grams out, for those who need their text and not just an id.
#[derive(Default)]
pub struct Speller {
    joined: Scratch<u8>,
    units: Scratch<Span>,
    terms: Scratch<Span>,
}

impl Speller {
    /// Calls `take` with a text and the spans of terms in it, until it has had all.
    pub fn spell(
        &mut self,
        window: &Window,
        mut take: impl FnMut(&[u8], &[Span]) -> Result<()>,
    ) -> Result<()> {
        let (lowest, highest) = (*window.orders.start(), *window.orders.end());
        if highest == 1 && !window.has_gaps {
            return take(window.text, &window.units[..window.owned]);
        }
        self.join(window)?;
        let (text, units) = (self.joined.with_spare(), &self.units[..]);
        let term = |first: Span, last: Span| Span::new(first.start as usize, last.end());

        for order in lowest..=highest.min(units.len()) {
            let terms = self.terms.reset(window.owned)?;
            let (mut count, mut unbroken) = (0, 0);
            for (last, unit) in units.iter().enumerate().take(window.owned + order - 1) {
                unbroken = if window.has_gaps & (unit.len == 0) { 0 } else { unbroken + 1 };
                if let Some(first) = (last + 1).checked_sub(order) {
                    terms[count] = term(units[first], *unit);
                    count += usize::from(unbroken >= order);
                }
            }
            if count == 0 {
                break;
            }
            take(text, &terms[..count])?;
        }

        // A word too short for any n-gram counts once, whole.
        self.terms.clear();
        if window.has_gaps {
            for gap in (0..window.owned).filter(|&at| units[at].len == 0) {
                let len =
                    units[gap + 1..].iter().take(lowest).take_while(|unit| unit.len > 0).count();
                if len < lowest {
                    self.terms.push(term(units[gap + 1], units[gap + len]))?;
                }
            }
        }
        take(text, &self.terms)
    }

    /// Copies the units side by side, so that every n-gram is one span.
    fn join(&mut self, window: &Window) -> Result<()> {
        let separator = window.separator.len();
        let len = window.units.iter().map(|unit| unit.len as usize + separator).sum();
        check_length(len)?;
        let joined = self.joined.reset(len + PADDING)?;
        let mut at = 0;
        for (place, unit) in self.units.reset(window.units.len())?.iter_mut().zip(window.units) {
            let end = at + unit.len as usize;
            if unit.len <= 16 {
                joined[at..at + 16].copy_from_slice(&unit.front(window.text));
            } else {
                joined[at..end].copy_from_slice(unit.of(window.text));
            }
            joined[end] = window.separator.first().copied().unwrap_or(0);
            *place = Span::new(at, end);
            at = end + separator;
        }
        Ok(())
    }
}
