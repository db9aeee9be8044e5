//! A run of a document's units, and the n-grams in it as text.

use std::ops::RangeInclusive;

use super::{Analyzer, Unit};
use crate::intern::Span;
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
    /// in all windows of one thread with the same `generation`.
    pub keys: &'a [u32],
    pub key_count: usize,
    pub generation: usize,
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
            generation: 0,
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
