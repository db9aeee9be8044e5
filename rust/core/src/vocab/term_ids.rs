//! From a window of units to the ids of its terms.

use crate::Result;
use crate::intern::{Gram, NONE, Span, gram};
use crate::memory::Scratch;
use crate::parallel::Pulse;
use crate::simd::Simd;
use crate::text::{Speller, Window};

/// Gives ids to words and grams, or [`NONE`] to those it does not know.
pub trait Dictionary {
    /// Whether it holds n-grams as grams, and not as spelled-out words.
    fn is_chained(&self) -> bool;
    fn word_ids(&mut self, text: &[u8], words: &[Span], ids: &mut [u32], simd: Simd) -> Result<()>;
    fn gram_ids(&mut self, order: usize, grams: &[Gram], ids: &mut [u32], simd: Simd)
    -> Result<()>;

    /// For [`crate::text::Listener::foresee`]: the ids of the units, if terms are made from those.
    fn foresee(&mut self, bundle: &Window, ids: &mut Scratch<u32>) -> Result<()> {
        if *bundle.orders.end() > 1 && !self.is_chained() {
            return Ok(());
        }
        self.word_ids(bundle.text, bundle.units, ids.reset(bundle.units.len())?, bundle.simd)
    }
}

/// The ids of units that come with keys, so that each is looked up only once.
#[derive(Default)]
struct Memo {
    era: usize,
    /// By key: the id plus two, which leaves zero for a key not yet met.
    ids: Vec<u32>,
}

impl Memo {
    fn unit_ids(
        &mut self,
        window: &Window,
        dictionary: &mut impl Dictionary,
        ids: &mut [u32],
    ) -> Result<()> {
        if !window.ids.is_empty() {
            ids[..window.ids.len()].copy_from_slice(window.ids);
            return Ok(());
        }
        let Some(&highest) = window.keys.iter().max() else {
            return dictionary.word_ids(window.text, window.units, ids, window.simd);
        };
        if std::mem::replace(&mut self.era, window.era) != window.era {
            self.ids.clear();
        }
        let more = (highest as usize + 1).saturating_sub(self.ids.len());
        self.ids.try_reserve(more)?;
        self.ids.resize(self.ids.len() + more, 0);
        for ((&key, unit), id) in window.keys.iter().zip(window.units).zip(ids) {
            let known = &mut self.ids[key as usize];
            if *known == 0 {
                dictionary.word_ids(
                    window.text,
                    &[*unit],
                    std::slice::from_mut(known),
                    window.simd,
                )?;
                *known = known.wrapping_add(2);
            }
            *id = known.wrapping_sub(2);
        }
        Ok(())
    }
}

/// One thread's buffers.
#[derive(Default)]
pub struct TermIds {
    speller: Speller,
    memo: Memo,
    units: Scratch<u32>,
    /// The n-grams of the current order, and the unit that follows each.
    ids: Scratch<u32>,
    next_units: Scratch<u32>,
    grams: Scratch<Gram>,
}

impl TermIds {
    /// Calls `take` until it has had the id of every term that `window` owns.
    /// An id is [`NONE`] only if the dictionary does not know the term.
    #[inline]
    pub fn find<D: Dictionary>(
        &mut self,
        window: &Window,
        dictionary: &mut D,
        pulse: &Pulse,
        mut take: impl FnMut(&[u32], &D) -> Result<()>,
    ) -> Result<()> {
        if *window.orders.end() == 1 && !window.ids.is_empty() {
            return take(window.ids, dictionary);
        }
        if *window.orders.end() == 1 && !window.keys.is_empty() {
            let ids = self.ids.reset(window.units.len())?;
            self.memo.unit_ids(window, dictionary, ids)?;
            return take(&ids[..window.owned], dictionary);
        }
        if !dictionary.is_chained() {
            return self.speller.spell(window, |text, terms| {
                let ids = self.ids.reset(terms.len())?;
                dictionary.word_ids(text, terms, ids, window.simd)?;
                pulse.beat(8 * terms.len() * window.orders.start())?;
                take(ids, dictionary)
            });
        }

        let units = self.units.reset(window.units.len() + 1)?;
        self.memo.unit_ids(window, dictionary, units)?;
        units[window.units.len()] = NONE;
        let mut count = window.owned;
        let (ids, grams) = (self.ids.reset(count)?, self.grams.reset(count)?);
        let next_units = self.next_units.reset(count)?;
        if window.has_gaps {
            for (id, unit) in units.iter_mut().zip(window.units) {
                *id |= if unit.len == 0 { NONE } else { 0 };
            }
            count = 0;
            for (&id, next) in units[..window.owned].iter().zip(1..) {
                (ids[count], next_units[count]) = (id, next);
                count += usize::from(id != NONE);
            }
        } else {
            ids.copy_from_slice(&units[..count]);
            next_units.iter_mut().zip(1..).for_each(|(next, at)| *next = at);
        }

        // All n-grams grow by one unit at a time, so their lookups overlap.
        for order in 1..=*window.orders.end() {
            if order > 1 {
                count =
                    lengthen(&ids[..count], &mut next_units[..count], units, &mut grams[..count]);
                if count == 0 {
                    break;
                }
                dictionary.gram_ids(order, &grams[..count], &mut ids[..count], window.simd)?;
                pulse.beat(8 * count)?;
            }
            if order >= *window.orders.start() {
                take(&ids[..count], dictionary)?;
            }
        }
        Ok(())
    }
}

/// Writes the gram of each n-gram and the unit after it, if both are known. Returns how many.
#[inline(never)]
fn lengthen(ids: &[u32], next_units: &mut [u32], units: &[u32], grams: &mut [Gram]) -> usize {
    let (next_units, grams, mut count) = (&mut next_units[..ids.len()], &mut grams[..ids.len()], 0);
    for (at, &prefix) in ids.iter().enumerate() {
        let next = next_units[at];
        let last = units[next as usize];
        (grams[count], next_units[count]) = (gram(prefix, last), next + 1);
        count += usize::from(prefix.max(last) != NONE);
    }
    count
}
