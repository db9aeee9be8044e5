//! Finding the ids of all the terms in a window of units.

use crate::Result;
use crate::intern::{Gram, NONE, Span};
use crate::memory::Scratch;
use crate::parallel::CancellationCheck;
use crate::simd::{PAIR_GROUP, Simd};
use crate::text::{NgramWriter, Origin, Window};

/// Gives ids to words and grams, or [`NONE`] to those it does not know.
pub trait Dictionary {
    /// Whether n-grams are stored as pairs of ids, and not as text.
    fn is_chained(&self) -> bool;
    fn word_ids(&mut self, text: &[u8], words: &[Span], ids: &mut [u32], simd: Simd) -> Result<()>;
    fn gram_ids(&mut self, order: usize, grams: &[Gram], ids: &mut [u32], simd: Simd)
    -> Result<()>;

    /// Implements [`crate::text::WindowConsumer::prepare_bundle`]. It looks up the bundle's units,
    /// unless n-grams are stored as text and so have no use for those ids.
    fn prepare_bundle(&mut self, bundle: &Window, ids: &mut Scratch<u32>) -> Result<()> {
        if *bundle.orders.end() > 1 && !self.is_chained() {
            return Ok(());
        }
        self.word_ids(bundle.text, bundle.units, ids.reset(bundle.units.len())?, bundle.simd)
    }
}

/// One thread's buffers for finding the ids of terms.
#[derive(Default)]
pub struct TermIds {
    ngram_writer: NgramWriter,
    units: Scratch<u32>,
    /// The n-grams of the current order, where each starts, and the unit that follows it.
    ids: Scratch<u32>,
    starts: Scratch<u32>,
    next_units: Scratch<u32>,
    grams: Scratch<Gram>,
}

impl TermIds {
    /// Calls `take`, perhaps several times, with the ids of all the terms that `window` owns. An id
    /// is [`NONE`] only if the dictionary does not know the term.
    #[inline]
    pub fn find<D: Dictionary>(
        &mut self,
        window: &Window,
        dictionary: &mut D,
        cancel: &CancellationCheck,
        mut take: impl FnMut(&[u32], Origin, &D) -> Result<()>,
    ) -> Result<()> {
        if *window.orders.end() == 1 && !window.ids.is_empty() {
            return take(&window.ids[..window.owned], window.origin(1, &[]), dictionary);
        }
        if !dictionary.is_chained() {
            return self.ngram_writer.write_with_origins(window, |text, terms, origin| {
                let ids = self.ids.reset(terms.len())?;
                dictionary.word_ids(text, terms, ids, window.simd)?;
                cancel.check(8 * terms.len() * window.orders.start())?;
                take(ids, origin, dictionary)
            });
        }

        let len = window.units.len().max(window.ids.len());
        let units = self.units.reset(len + 1)?;
        if window.ids.is_empty() {
            dictionary.word_ids(window.text, window.units, units, window.simd)?;
        } else {
            units[..len].copy_from_slice(window.ids);
        }
        units[len] = NONE;
        if window.has_gaps {
            for (id, unit) in units.iter_mut().zip(window.units) {
                *id |= if unit.len == 0 { NONE } else { 0 };
            }
        }
        let (mut count, room) = (window.owned, window.owned + PAIR_GROUP);
        let (ids, grams) = (self.ids.reset(room)?, self.grams.reset(room)?);
        let (starts, next_units) = (self.starts.reset(room)?, self.next_units.reset(room)?);
        if window.has_gaps && *window.orders.start() == 1 {
            count = 0;
            for (&id, start) in units[..window.owned].iter().zip(0..) {
                (ids[count], starts[count]) = (id, start);
                count += usize::from(id != NONE);
            }
        } else {
            ids[..count].copy_from_slice(&units[..count]);
            starts.iter_mut().zip(0..).for_each(|(start, at)| *start = at);
        }

        // All n-grams are extended by one unit at a time, so that their lookups can be batched.
        for order in 1..=*window.orders.end() {
            if order > 1 {
                pick(units.get(order - 1..).unwrap_or_default(), &starts[..count], next_units);
                next_units[count..count + PAIR_GROUP].fill(NONE);
                let padded = count.next_multiple_of(PAIR_GROUP);
                count = window.simd.pair_up(&ids[..padded], next_units, starts, grams);
                if count == 0 {
                    break;
                }
                dictionary.gram_ids(order, &grams[..count], &mut ids[..count], window.simd)?;
                cancel.check(8 * count)?;
            }
            if order >= *window.orders.start() {
                take(&ids[..count], window.origin(order, starts), dictionary)?;
            }
        }
        Ok(())
    }
}

/// Copies `units[places[i]]` to `picked[i]`. The places must be strictly increasing.
#[inline(never)]
fn pick(units: &[u32], places: &[u32], picked: &mut [u32]) {
    let len = places.len();
    if places.last().is_some_and(|&last| last as usize + 1 == len) {
        return picked[..len].copy_from_slice(&units[..len]);
    }
    picked.iter_mut().zip(places).for_each(|(picked, &place)| *picked = units[place as usize]);
}
