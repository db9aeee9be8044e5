//! Replacing words by their *forms*, which are stems or lemmas.
//!
//! Forms come from the host, which is slow to call. So each distinct word's form is cached, and
//! documents are held here as word ids until a whole group has been read. One call then resolves
//! all the group's new words.

use std::ops::Range;

use super::first_surrogate;
use super::negation::PREFIX;
use super::window::WINDOW;
use crate::intern::{NONE, PADDING, Span, StringList, WordTable, check_length};
use crate::memory::{self, Scratch};
use crate::simd::Simd;
use crate::{Error, Result};

/// The cache is emptied once it passes this many words or bytes, so that vectorizing by hashing
/// needs only bounded memory.
const MOST_WORDS: usize = 1 << 22;
const MOST_TEXT: usize = 1 << 28;

/// The form of a stop word. No real form starts at 0, because a prefix comes before each.
const DROPPED: Span = Span { start: 0, len: 0 };

/// The host's stemmer or lemmatizer, which returns one form for each word.
pub type Rewrite<'a> = &'a (dyn Fn(&StringList) -> Result<StringList> + Sync);

pub(super) struct FormCache {
    words: WordTable,
    /// For each word id, the span of its form in `text`. The negation prefix is stored just before
    /// every form, so widening the span negates it.
    forms: Scratch<Span>,
    text: Scratch<u8>,
    has_surrogates: bool,
    has_stop_words: bool,
    /// The id that the consumer gave each form, or nothing if it gives none. With negation there is
    /// one for each entry, and otherwise one for each word.
    ids: Scratch<u32>,
    /// The number of words whose forms the consumer has been shown.
    shown: usize,
    negates: bool,
    /// The words that still need a form, and their ids.
    unresolved: StringList,
    unresolved_ids: Scratch<u32>,
    /// The words of the current group, in order. Each *entry* is twice the word's id, plus one if
    /// it is negated.
    pub pending: Scratch<u32>,
    fresh: Vec<usize>,
}

impl FormCache {
    pub fn new(negates: bool) -> Result<Self> {
        let (forms, text, ids, unresolved, unresolved_ids, pending, fresh) = Default::default();
        Ok(Self {
            words: WordTable::new()?,
            forms,
            text,
            has_surrogates: false,
            has_stop_words: false,
            ids,
            shown: 0,
            negates,
            unresolved,
            unresolved_ids,
            pending,
            fresh,
        })
    }

    pub fn start_group(&mut self) -> Result<()> {
        if self.forms.len() > MOST_WORDS || self.text.len() > MOST_TEXT {
            *self = Self::new(self.negates)?;
        }
        self.pending.clear();
        Ok(())
    }

    /// Appends `words` to the pending ones, and returns their entries so that the caller can mark
    /// the negated ones.
    pub fn add(
        &mut self,
        text: &[u8],
        words: &[Span],
        stop_words: Option<&WordTable>,
        simd: Simd,
    ) -> Result<&mut [u32]> {
        let (first, known) = (self.pending.len(), self.forms.len());
        let (ids, fresh) = (self.pending.spare(words.len())?, &mut self.fresh);
        fresh.clear();
        self.words.intern_all(text, words, ids, simd, |at| {
            fresh.push(at);
            (known + fresh.len() - 1) as u32
        })?;
        ids.iter_mut().for_each(|id| *id <<= 1);
        for &at in &self.fresh {
            let mut stop_id = [NONE];
            stop_words.inspect(|stop_words| {
                stop_words.find_all(text, &words[at..=at], &mut stop_id, simd)
            });
            self.has_stop_words |= stop_id != [NONE];
            if stop_id == [NONE] {
                self.unresolved.push(words[at].of(text))?;
                self.unresolved_ids.push(self.forms.len() as u32)?;
            }
            self.forms.push(DROPPED)?;
        }
        self.pending.advance(words.len());
        Ok(&mut self.pending[first..])
    }

    /// Asks the host for the forms of all words that lack one.
    pub fn resolve(&mut self, rewrite: Rewrite) -> Result<()> {
        let words = std::mem::take(&mut self.unresolved);
        let forms = if words.is_empty() { words } else { rewrite(&words)? };
        if forms.len() != self.unresolved_ids.len() {
            return Err(Error::invalid(
                "A stemmer or lemmatizer must give one form for each word.",
            ));
        }
        self.has_surrogates |= first_surrogate(forms.parts().0).is_some();
        for (at, &id) in self.unresolved_ids.iter().enumerate() {
            self.text.extend(PREFIX)?;
            let start = self.text.len();
            self.text.extend(forms.get(at))?;
            check_length(self.text.len())?;
            self.forms[id as usize] = Span::new(start, self.text.len());
        }
        self.unresolved_ids.clear();
        self.text.spare(PADDING).map(drop)
    }

    /// Shows the forms that are new to `identify`, which may write an id for each. The text of a
    /// form is then looked up only once.
    pub fn identify(
        &mut self,
        mut identify: impl FnMut((&[u8], bool), &[Span], &mut Scratch<u32>) -> Result<()>,
    ) -> Result<()> {
        let entries = 2 * self.shown as u32..2 * self.forms.len() as u32;
        let entries = entries.step_by(if self.negates { 1 } else { 2 });
        let (forms, mut ids) =
            (memory::collect(entries.map(|at| self.form(at)))?, Scratch::default());
        self.shown = self.forms.len();
        for forms in forms.chunks(WINDOW) {
            ids.clear();
            identify(self.text(), forms, &mut ids)?;
            self.ids.extend(&ids)?;
        }
        Ok(())
    }

    /// Returns the text of the forms, and whether it has surrogates.
    pub fn text(&self) -> (&[u8], bool) {
        (self.text.with_spare(), self.has_surrogates)
    }

    /// Drops the stop words among these pending entries, and returns where the rest now are.
    pub fn drop_stop_words(&mut self, places: Range<usize>) -> Range<usize> {
        if !self.has_stop_words {
            return places;
        }
        let (entries, mut count) = (&mut self.pending[places.clone()], 0);
        for at in 0..entries.len() {
            let entry = entries[at];
            entries[count] = entry;
            count += usize::from(self.forms[entry as usize / 2].start != DROPPED.start);
        }
        places.start..places.start + count
    }

    /// Replaces `ids` by those of some pending entries or, if there are no ids, `units` by their
    /// forms.
    pub fn look_up(
        &self,
        places: Range<usize>,
        units: &mut Scratch<Span>,
        ids: &mut Scratch<u32>,
    ) -> Result<()> {
        let (entries, known) = (&self.pending[places], &self.ids[..]);
        let units = units.reset(if known.is_empty() { entries.len() } else { 0 })?;
        let ids = ids.reset(entries.len() - units.len())?;
        units.iter_mut().zip(entries).for_each(|(unit, &entry)| *unit = self.form(entry));
        let shift = u32::from(!self.negates);
        ids.iter_mut().zip(entries).for_each(|(id, &entry)| *id = known[(entry >> shift) as usize]);
        Ok(())
    }

    #[inline(always)]
    fn form(&self, entry: u32) -> Span {
        let Span { start, len } = self.forms[entry as usize / 2];
        let prefix = start.min(entry % 2 * PREFIX.len() as u32);
        Span { start: start - prefix, len: len + prefix }
    }
}

#[cfg(test)]
mod tests;
