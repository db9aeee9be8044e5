//! The window: a slice of a document's units, which is how later stages receive text.

use std::ops::RangeInclusive;

use super::{Analyzer, Unit};
use crate::intern::Span;
use crate::simd::Simd;

/// The usual number of units in a window, not counting its overlap. It is small enough for a
/// window's data to stay in the cache.
pub(super) const WINDOW: usize = 2048;

/// Consecutive units of a document. A long document comes as several windows. They overlap, so that
/// each n-gram lies wholly in the window that *owns* its first unit.
#[derive(Clone)]
pub struct Window<'a> {
    pub text: &'a [u8],
    pub units: &'a [Span],
    /// Either empty, or the id that the consumer gave each unit in `prepare_bundle`. A window that
    /// has ids may leave out its `units`.
    pub ids: &'a [u32],
    /// The number of units that this window owns. The later ones only complete its n-grams.
    pub owned: usize,
    /// Whether empty units are gaps between words, which no n-gram crosses.
    pub has_gaps: bool,
    pub has_surrogates: bool,
    pub orders: RangeInclusive<usize>,
    /// The text between the units of an n-gram.
    pub separator: &'static [u8],
    pub simd: Simd,
}

/// Where in a window some n-grams of one order come from.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub order: usize,
    /// If the window has gaps, an owned unit in each n-gram's word, or the gap before that word.
    pub starts: Option<&'a [u32]>,
}

impl<'a> Window<'a> {
    pub fn origin<'b>(&self, order: usize, starts: &'b [u32]) -> Origin<'b> {
        Origin { order, starts: self.has_gaps.then_some(starts) }
    }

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
